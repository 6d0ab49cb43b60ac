"""Sum over the integers of a single problem one by one, wherever that can be afforded or is needed.

A rule assumes that its terms are smooth. Those of an even count are not, and may not show it.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from priorbounds._core.refinement import Cuts
from priorbounds._types import Array, Mask
from priorbounds.errors import AccuracyError
from priorbounds.integrate.grid import Grid, Review, for_mass
from priorbounds.integrate.layout import Layout
from priorbounds.integrate.needles import with_needles

_USUAL, _MOST, _MOST_LINES = 2**16, 2**22, 2**14
_JAGGED = (
    "The density jumps from one integer to the next, over too many to sum. Condition on a bounded "
    "set with .given(...), or count only the values that have mass."
)
#: A change in a log density, from one integer to the next, that rounding could explain.
NOISE = 0.05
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


def _outermost(grid: Grid) -> Grid:
    return grid if grid.outer is None else Grid(grid.layout, grid.outer)


def one_by_one(grid: Grid, most: int = _MOST) -> Grid:
    """With a node, or an inner line, at each integer that matters, up to ``most`` of them.

    Each stretch may show that the mass goes on, past nodes that all happened to have none.
    """
    done = 0.0
    while (ends := _stretch(_outermost(grid), most))[1] - ends[0] > 1.05 * done:
        review, done = Review(grid, np.ones(1, bool)), ends[1] - ends[0]
        review.levels[-1][1].singly(*ends)
        grid = review.refined() or grid
    return grid


def doubtful(grid: Grid, most: int = _MOST) -> Array:
    """Weights under which the sizes of jagged terms sum to a bound on the error of the rest.

    Nodes that stand for many integers may miss every term, so the last tenth summed counts too.
    """
    x, (low, high) = grid.inner.mesh.x, _stretch(grid, most)
    tenth = (high - low) / 10
    edges = (x < low + tenth) & (low > x[0]) | (x > high - tenth) & (high <= x[-1])
    return np.asarray(4.0 * _by_rule(grid) + 50.0 * edges)


def on_line(layout: Layout, grid: Grid, _: Array) -> tuple[Grid, Array]:
    """A line's grid with its integers summed as the density needs, and the error of its mass."""
    grid = one_by_one(with_needles(layout, grid), _USUAL)
    if is_jagged(grid, layout.integrand, NOISE):
        return _whole(grid, _MOST, layout.rtol)
    return for_mass(grid, layout.rtol)


def on_plane(layout: Layout, grid: Grid, error: Array) -> tuple[Grid, Array]:
    """The same for a plane, whose outer lines are of integers, and perhaps its inner ones."""
    if grid.verdicts.any():
        return grid, error
    outer, inner = (_zigzags(layout, grid, i) for i in (1 - layout.inner_axis, layout.inner_axis))
    if outer:
        grid, left = _whole(grid, _MOST_LINES, layout.rtol)
        grid, error = for_mass(grid, layout.rtol)
        error = error + left
    if inner:
        held, cuts = grid.inner.mesh.x[_notable(grid)], Cuts(grid.inner.mesh)
        if np.ptp(held) * grid.inner.mesh.lines > _MOST:
            raise AccuracyError(_JAGGED)
        cuts.singly(held.min() - np.ptp(held) // 4, held.max() + np.ptp(held) // 4)
        grid = grid.refined(cuts, Cuts(_outermost(grid).inner.mesh))
    return grid, error


def _whole(grid: Grid, most: int, rtol: float) -> tuple[Grid, Array]:
    top = _outermost(grid := one_by_one(grid, most))
    error = np.max(np.exp(top.logs - top.log_masses[0]) @ doubtful(top, most), keepdims=True)
    if not error < 50 * rtol:
        raise AccuracyError(_JAGGED)
    return grid, error


@np.errstate(invalid="ignore")
def _zigzags(layout: Layout, grid: Grid, axis: int) -> bool:
    """Whether a plane's density turns twice within seven integers, at many nodes with mass."""
    support, nodes = layout.integrand.pair.space.axes[axis], layout.coordinates(grid)
    nodes = nodes[(grid.logs[-1] > grid.log_masses[-1] - 15) & (np.abs(nodes[:, axis]) < 2.0**40)]
    nodes = nodes[(nodes[:, axis] >= support.low + 3) & (nodes[:, axis] <= support.high - 3)]
    if not (layout.axes[axis].integer and len(nodes := nodes[:: 1 + len(nodes) // 300])):
        return False
    runs = nodes + np.arange(-3, 4)[:, None, None] * np.eye(2)[axis]
    f = np.maximum(layout.integrand(runs.reshape(-1, 2))[-1].reshape(7, -1), -1e300)
    rises, falls = np.diff(f, axis=0) > NOISE, np.diff(f, axis=0) < -NOISE
    valley = (np.maximum.accumulate(falls) & rises).any(axis=0)
    return bool(np.mean(valley | ((f[2] == -1e300) & (f[4] == -1e300))) > 0.3)


def at_steps(grid: Grid, function: Callable[[Array], Array]) -> Grid:
    """With nodes beside each step of a cheap function, such as an event that holds one integer."""
    x, cuts = np.arange(*_stretch(grid, _MOST)), Cuts(grid.inner.mesh)
    if len(x) <= _USUAL:
        return grid
    parts = np.array_split(x, 1 + len(x) // _USUAL)
    rows = (function(np.append(part, min(part[-1] + 1, x[-1]))[:, None]) for part in parts)
    steps = x[np.concatenate([(own[:, 1:] != own[:, :-1]).any(axis=0) for own in rows])]
    if len(steps) > 1000:
        return one_by_one(grid)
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
