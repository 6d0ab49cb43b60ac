"""Scan integers one by one, since the best lag or period may stand alone."""

import numpy as np

from priorbounds._core.refinement import Cuts
from priorbounds._types import Array, Mask
from priorbounds.integrate.axis import axis_of
from priorbounds.integrate.grid import Grid
from priorbounds.integrate.integrand import Integrand
from priorbounds.integrate.islands import heights_at, line_through
from priorbounds.integrate.layout import Layout

_NEAR, _MOST = 2**14, 2**20
_UNLIKELY, _NEGLIGIBLE = 12, 40  # depths under the top: of the prior, and of the posterior
_RISE = 0.05  # in a log density, which rounding could not explain


@np.errstate(invalid="ignore")
def needles(integrand: Integrand, top: Array, axis: int) -> Array:
    """The peaks that have some mass, highest first, along an axis of integers through a point.

    The scan takes all that the prior thinks likely or, if those are too many, the integers around
    the top, and more of them if they show several peaks.
    """
    if abs(middle := top[axis]) > 2.0**40:
        return np.empty(0)
    first, last = _likely(integrand, top, axis)
    for most in [last + 1 - first] if last - first < _MOST else [_NEAR, _MOST]:
        low = max(first, min(middle - most // 2, last + 1 - most))
        x = np.arange(low, min(low + most, last + 1))
        peaks = _peaks(f := heights_at(integrand, line_through(top, axis, x)))
        if np.count_nonzero(peaks, axis=1).max() < 2:
            break
    depths = np.where(peaks, f.max(axis=1, keepdims=True) - f[:, 1:-1], np.inf).min(axis=0)
    held = np.flatnonzero(depths < _NEGLIGIBLE)
    return np.asarray(x[1 + held[depths[held].argsort()]])


def with_needles(layout: Layout, grid: Grid) -> Grid:
    """A line's grid, with a node at each integer amid its `needles` if it has missed any."""
    nodes = grid.inner.mesh.x
    held = needles(layout.integrand, nodes[[grid.inner.f[-1].argmax()]], 0)
    if np.isin(held, nodes).all():
        return grid
    cuts = Cuts(grid.inner.mesh)
    cuts.singly(held.min() - _NEAR, held.max() + _NEAR)
    return grid.refined(cuts, None)


def _likely(integrand: Integrand, top: Array, axis: int) -> tuple[float, float]:
    """The ends of a stretch that holds the top with room to spare, and the prior's mass."""
    x = axis_of(integrand.pair.space.axes[axis], (), (), (), 1, 18).x
    (f,) = heights_at(integrand.before_data(), line_through(top, axis, x))
    held = np.flatnonzero(f >= f.max() - _UNLIKELY)
    first, last = x.take([held[0] - 1, held[-1] + 1], mode="clip")
    return min(first, max(top[axis] - 512, x[0])), max(last, min(top[axis] + 512, x[-1]))


def _peaks(f: Array) -> Mask:
    """Which of the heights are peaks, leaving out each row's first and last."""
    before, at, after = f[:, :-2], f[:, 1:-1], f[:, 2:]
    return np.asarray((at >= np.maximum(before, after)) & (at - _RISE > np.minimum(before, after)))
