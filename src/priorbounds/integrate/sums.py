"""Sum over the integers of a single line one by one, wherever that can be afforded or is needed.

A rule assumes that its terms are smooth. Those of an even count are not, and may not show it.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from priorbounds._core.refinement import Cuts
from priorbounds._types import Array, Mask
from priorbounds.integrate.grid import Grid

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
    """With a node at each integer that matters, as far as that can be afforded."""
    cuts = Cuts(grid.inner.mesh)
    cuts.singly(*_stretch(grid, _MOST if jagged else _USUAL))
    return grid.refined(cuts, None)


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


def by_rule(grid: Grid) -> Mask:
    """The nodes that stand for more integers than their own."""
    return np.asarray(grid.inner.log_weights[-1] != 0)


@np.errstate(invalid="ignore")
def is_jagged(grid: Grid, function: Callable[[Array], Array], noise: float) -> bool:
    """Whether rows of values step or turn from one integer to the next, where rules sum them."""
    x, held = grid.inner.mesh.x, np.flatnonzero(_notable(grid))
    if not len(held):
        return False
    x = x[held[0] : held[-1] + 1][by_rule(grid)[held[0] : held[-1] + 1]]
    x = np.unique(x[:: 1 + len(x) // 1000, None] - np.arange(0, 12, 3))
    if not len(x := x[x >= grid.inner.mesh.x[0] + 2]):
        return False
    values = function((x - np.arange(3)[:, None]).reshape(-1, 1))
    a, b, c = np.moveaxis(np.maximum(values, -1e300).reshape(-1, 3, len(x)), 1, 0)
    bends = np.abs(a - b + (c - b)) > 0.5 * np.abs(a - c) + noise + 1e-9 * np.abs(b)
    return bool(np.count_nonzero(bends, axis=1).max() > 8)
