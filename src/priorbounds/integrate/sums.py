"""Sum over the integers of a single line one by one, wherever that can be afforded or is needed.

A rule assumes that its terms are smooth. Those of an even count are not, and may not show it.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from priorbounds._core.refinement import Cuts
from priorbounds._types import Array, Mask
from priorbounds.errors import AccuracyError
from priorbounds.integrate.grid import Grid, for_mass
from priorbounds.integrate.integrand import Integrand

_USUAL, _MOST = 2**16, 2**22
_NEGLIGIBLE = -40  # the log of a share of the mass


def _notable(grid: Grid) -> Mask:
    with np.errstate(invalid="ignore"):
        shares = np.fmax.reduce(
            grid.logs - grid.log_masses[0 if grid.log_masses[0, 0] > -np.inf else -1]
        )
    return np.asarray((shares > _NEGLIGIBLE) & (np.abs(grid.inner.mesh.x) < 2.0**40))


def _stretch(grid: Grid, most: int) -> tuple[float, float]:
    """The integers that matter or, if those are more than ``most``, so many about the median."""
    x = grid.inner.mesh.x
    if not len(held := x[_notable(grid)]) or grid.verdicts[0, 0]:
        return 0.0, 0.0
    below = np.exp(grid.logs[-1] - grid.logs[-1].max()).cumsum()
    median, margin = x[below.searchsorted(below[-1] / 2)], (held[-1] - held[0]) // 4 + 64
    high = min(held[-1] + margin, x[-1] + 1)
    low = max(held[0] - margin, x[0], min(median - most // 2, high - most))
    return (low, min(high, low + most)) if abs(median) < 2.0**40 else (0.0, 0.0)


def one_by_one(grid: Grid, jagged: bool = False) -> Grid:
    """With a node at each integer that matters, as far as that can be afforded.

    Each stretch may show that the mass goes on, past nodes that all happened to have none.
    """
    done = 0.0
    while (ends := _stretch(grid, _MOST if jagged else _USUAL))[1] - ends[0] > 1.05 * done:
        cuts, done = Cuts(grid.inner.mesh), ends[1] - ends[0]
        cuts.singly(*ends)
        grid = grid.refined(cuts, None)
    return grid


def doubtful(grid: Grid) -> Array:
    """Weights under which the sizes of jagged terms sum to a bound on the error of the rest.

    Nodes that stand for many integers may miss every term, so the last tenth summed counts too.
    """
    x, (low, high) = grid.inner.mesh.x, _stretch(grid, _MOST)
    tenth = (high - low) / 10
    edges = (x < low + tenth) & (low > x[0]) | (x > high - tenth) & (high <= x[-1])
    return np.asarray(4.0 * _by_rule(grid) + 50.0 * edges)


def for_mass_of(integrand: Integrand, grid: Grid, rtol: float) -> tuple[Grid, Array]:
    """`for_mass`, once the integers are summed as the density needs."""
    grid = one_by_one(grid)
    if not is_jagged(grid, integrand, 0.05):
        return for_mass(grid, rtol)
    grid = one_by_one(grid, jagged=True)
    error = np.max(np.exp(grid.logs - grid.log_masses[0]) @ doubtful(grid), keepdims=True)
    if not error < 50 * rtol:
        raise AccuracyError(
            "The density jumps from one integer to the next, over too many to sum. Condition on a "
            "bounded set with .given(...), or count only the values that have mass."
        )
    return grid, error


def at_steps(grid: Grid, function: Callable[[Array], Array]) -> Grid:
    """With nodes beside each step of a cheap function, such as an event that holds one integer."""
    x, cuts = np.arange(*_stretch(grid, _MOST)), Cuts(grid.inner.mesh)
    if len(x) <= _USUAL:
        return grid
    parts = np.array_split(x, 1 + len(x) // _USUAL)
    rows = (function(np.append(part, min(part[-1] + 1, x[-1]))[:, None]) for part in parts)
    steps = x[np.concatenate([(own[:, 1:] != own[:, :-1]).any(axis=0) for own in rows])]
    if len(steps) > 1000:
        return one_by_one(grid, jagged=True)
    for step in steps.tolist():
        for start in (step - 1, step + 2):
            cuts.singly(start, start + 1)
    return grid.refined(cuts, None)


def _by_rule(grid: Grid) -> Mask:
    """The nodes that stand for more integers than their own."""
    return np.asarray(grid.inner.log_weights[-1] != 0)


@np.errstate(invalid="ignore")
def is_jagged(grid: Grid, function: Callable[[Array], Array], noise: float) -> bool:
    """Whether rows of values step or turn from one integer to the next, where rules sum them."""
    nodes, ruled = grid.inner.mesh.x, _by_rule(grid)
    evenly = np.round(np.linspace(*_stretch(grid, _MOST), 3001)[:-1])
    x = np.union1d(nodes[ruled & _notable(grid)], evenly[~np.isin(evenly, nodes[~ruled])])
    if len(x := x[x >= nodes[0] + 2]) < 9:
        return False
    values = function((x - np.arange(3)[:, None]).reshape(-1, 1))
    a, b, c = np.moveaxis(np.maximum(values, -1e300).reshape(-1, 3, len(x)), 1, 0)
    bends = np.abs(a - b + (c - b)) > 0.5 * np.abs(a - c) + noise + 1e-9 * np.abs(b)
    return bool(np.count_nonzero(bends, axis=1).max() > 8)
