"""Look around the mass that was found for more, of a kind that no slope leads to.

The first probes are spaced by their distance from 0. These are spaced by their distance from the
median, so what they find does not depend on where the origin lies.
"""

from __future__ import annotations

import numpy as np

from priorbounds._types import Array
from priorbounds.integrate.grid import Grid
from priorbounds.integrate.integrand import Integrand
from priorbounds.measures.supports import Integer

# In interquartile ranges. Each step is 0.4% of its distance on a line, and 6% on a plane.
_ON_LINE = np.sinh((np.arange(-2048, 2048) + 0.3819660) / 256)
_ON_PLANE = _ON_LINE[768:-768:16]
_MOST = 8
_NEGLIGIBLE = -30  # the log of a share of the mass


def _sweep(integrand: Integrand, grid: Grid, axis: int, nodes: Array, offsets: Array) -> Array:
    """Places along one axis, on which the grid's nodes lie at ``nodes``."""
    if np.any(grid.verdicts[0]) or not np.isfinite(grid.log_masses).all():
        return np.empty(0)
    order, support = np.argsort(nodes, kind="stable"), integrand.pair.space.axes[axis]
    masses = np.cumsum(np.exp(grid.logs[0] - grid.log_masses[0])[order])
    low, median, high = nodes[order[np.searchsorted(masses, [0.25, 0.5, 0.75])]]
    x = median + (high - low) * offsets
    x = np.unique(np.round(x) if isinstance(support, Integer) else x)
    return np.asarray(x[(x > nodes[order[0]]) & (x < nodes[order[-1]])])


def _heights(integrand: Integrand, points: Array) -> Array:
    """The log densities at points shaped (..., coordinate), with a first axis for the measures."""
    flat = points.reshape(-1, points.shape[-1])
    f = integrand(flat, np.zeros(len(flat), np.intp))
    return np.where(f < np.inf, f, -np.inf).reshape(-1, *points.shape[:-1])


@np.errstate(all="ignore")
def on_line(integrand: Integrand, grid: Grid) -> list[float]:
    """Peaks of a single line that hold some mass, and stand above the nodes on either side."""
    mesh = grid.inner.mesh
    x = _sweep(integrand, grid, 0, mesh.x, _ON_LINE)
    if len(x) < 3:
        return []
    f = _heights(integrand, x[:, None])
    before, here, after = f[:, :-2], f[:, 1:-1], f[:, 2:]
    row, peak = np.nonzero((here > before) & (here >= after))
    heights, places = here[row, peak], x[peak + 1]
    node = np.searchsorted(mesh.x, places)
    excess = heights - np.maximum(grid.inner.f[row, node - 1], grid.inner.f[row, node])
    sharp = heights - np.minimum(before[row, peak], after[row, peak]) > 0.01
    shares = heights + np.log(x[peak + 2] - places) - grid.log_masses[row, 0]
    unseen = (excess > np.where(sharp, 0.01, 0.5)) & (shares > _NEGLIGIBLE)
    return list(dict.fromkeys(places[unseen][np.argsort(-shares[unseen])].tolist()))[:_MOST]


@np.errstate(all="ignore")
def on_plane(integrand: Integrand, grid: Grid, nodes: Array) -> list[Array]:
    """Where valleys part the peaks of a single plane, probes for each axis that span them all."""
    xs = [_sweep(integrand, grid, axis, nodes[:, axis], _ON_PLANE) for axis in range(2)]
    if min(map(len, xs)) < 3:
        return []
    points = np.stack(np.meshgrid(*xs, indexing="ij"), axis=-1)
    f = _heights(integrand, points)[-1]
    around = np.maximum.reduce([f[:-2], f[1:-1], f[2:]])
    around = np.maximum.reduce([around[:, :-2], around[:, 1:-1], around[:, 2:]])
    peaks = np.argwhere((f[1:-1, 1:-1] == around) & (around > f.max() + _NEGLIGIBLE)) + 1
    if not len(peaks):
        return []
    top, places = points[np.unravel_index(np.argmax(f), f.shape)], points[tuple(peaks.T)]
    paths = top + (places - top) * np.linspace(0.05, 0.95, 12)[:, None, None]
    if np.all(_heights(integrand, paths)[-1] > f[tuple(peaks.T)] - 0.01):
        return []
    return [x[max(i.min() - 12, 0) : i.max() + 13] for x, i in zip(xs, peaks.T, strict=True)]
