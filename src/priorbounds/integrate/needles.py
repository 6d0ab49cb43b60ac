"""Scan a line's integers one by one, since the best lag or period may stand alone."""

from dataclasses import replace

import numpy as np

from priorbounds._core.refinement import Cuts
from priorbounds._types import Array, Mask
from priorbounds.integrate.grid import Grid
from priorbounds.integrate.islands import heights_at
from priorbounds.integrate.layout import Layout

_NEAR, _MOST = 2**14, 2**20
_UNLIKELY, _NEGLIGIBLE = 12, 40  # depths under the top: of the prior, and of the posterior
_RISE = 0.05  # in a log density, which rounding could not explain


def with_needles(layout: Layout, grid: Grid) -> Grid:
    """With a node at each integer amid the peaks, if the grid has missed any of those.

    The scan takes all that the prior thinks likely or, if those are too many, the integers around
    the top, and more of them if they show several peaks.
    """
    nodes, integrand = grid.inner.mesh.x, layout.integrand
    top, support = nodes[grid.inner.f[-1].argmax()], integrand.pair.space.axes[0]
    if abs(top) > 2.0**40:
        return grid
    first, last = _likely(layout, top)
    for most in [last + 1 - first] if last - first < _MOST else [_NEAR, _MOST]:
        low = max(first, min(top - most // 2, last + 1 - most))
        x = np.arange(max(low, support.low), min(low + most, support.high + 1))
        peaks = _peaks(f := heights_at(integrand, x[:, None]))
        if np.count_nonzero(peaks[:, 1:-1], axis=1).max() < 2:
            break
    held = x[np.any(peaks & (f > f.max(axis=1, keepdims=True) - _NEGLIGIBLE), axis=0)]
    if np.isin(held := held[(held > x[0]) & (held < x[-1])], nodes).all():
        return grid
    cuts = Cuts(grid.inner.mesh)
    cuts.singly(max(held[0] - _NEAR, x[0]), min(held[-1] + _NEAR, x[-1]) + 1)
    return grid.refined(cuts, None)


def _likely(layout: Layout, top: float) -> tuple[float, float]:
    """The ends of a stretch that holds the top with room to spare, and the prior's mass."""
    x, integrand = layout.axes[0].x, layout.integrand
    (f,) = heights_at(replace(integrand, pair=integrand.pair.before_data()), x[:, None])
    held = np.flatnonzero(f >= f.max() - _UNLIKELY)
    first, last = x.take([held[0] - 1, held[-1] + 1], mode="clip")
    return min(first, max(top - 512, x[0])), max(last, min(top + 512, x[-1]))


def _peaks(f: Array) -> Mask:
    padded = np.pad(f, [(0, 0), (1, 1)], constant_values=-np.inf)
    before, after = padded[:, :-2], padded[:, 2:]
    return np.asarray((f >= np.maximum(before, after)) & (f - _RISE > np.minimum(before, after)))
