"""Look around the mass that was found for more, of a kind that no slope leads to.

The first probes are spaced by their distance from 0. These are spaced by their distance from the
median, so what they find does not depend on where the origin lies.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import TypeAlias

import numpy as np

from priorbounds._core import sweeps
from priorbounds._core.estimates import misfits
from priorbounds._core.logs import all_finite
from priorbounds._core.refinement import Cuts
from priorbounds._types import Array
from priorbounds.integrate.grid import Grid, for_mass
from priorbounds.integrate.integrand import Integrand
from priorbounds.measures.supports import Integer

#: Rising places on a line, and each measure's log density at them. That of a plane is not kept.
Sweep: TypeAlias = tuple[Array, Array]
ON_PLANE: Sweep = np.empty(0), np.empty((0, 0))
Quartiles: TypeAlias = Array | list[float]


@lru_cache(maxsize=4)
def _offsets(closer: int) -> Array:
    """In interquartile ranges. Each step is 0.4% of its distance, divided by ``closer``."""
    return np.sinh((np.arange(-2048 * closer, 2048 * closer) + 0.3819660) / (256 * closer))


_ACROSS = _offsets(1)[768:-768:16].copy()
_QUARTILES, _TWENTIETHS = np.array([0.25, 0.5, 0.75]), np.arange(1, 20) / 20
_MOST = 8
_NEGLIGIBLE = -30  # the log of a share of the mass
_SHARP = 0.01  # a peak that stands this far above the next step may fit between a grid's nodes


def masses_of(grid: Grid, atoms: tuple[float, ...]) -> list[Array]:
    """Each node's share of the density of L and of U, for those that have a finite mass."""
    logs = np.where(np.isin(grid.inner.mesh.x, atoms), -np.inf, grid.logs) if atoms else grid.logs
    return [
        np.exp(own - own.max())
        for own, verdict in zip(logs, grid.verdicts[:, 0], strict=True)
        if not verdict and np.isfinite(own.max())
    ]


def _quantiles(nodes: Array, masses: Array, levels: Array = _QUARTILES) -> Array:
    some = (masses > 1e-6 * masses.max()).nonzero()[0]
    order = some[nodes[some].argsort()]
    below = masses[order].cumsum()
    return np.asarray(nodes[order[below.searchsorted(below[-1] * levels)]])


def _sweep(integrand: Integrand, axis: int, quartiles: Quartiles, offsets: Array) -> Array:
    """Rising places inside the support of one axis."""
    support, (low, median, high) = integrand.pair.space.axes[axis], quartiles
    x = sweeps.places(offsets, median, high - low, support.low, support.high)
    if isinstance(support, Integer) or high - low < 1e-12 * abs(median):
        x = np.unique(np.round(x) if isinstance(support, Integer) else x)
        return np.asarray(x[(x > support.low) & (x < support.high)])
    return x


def line_through(point: Array, axis: int, x: Array) -> Array:
    """The coordinates of places along one axis through a point."""
    return np.where(np.arange(len(point)) == axis, x[:, None], point)


def zoomed(
    heights: Callable[[Array], Array], low: Array, high: Array, count: int, rounds: int
) -> tuple[Array, Array]:
    """The highest place in each bracket, and its height, from ``count`` even places a round."""
    each = np.arange(len(low))
    for _ in range(rounds):
        f = heights(places := np.linspace(low, high, count, axis=1))
        best = f.argmax(axis=1).clip(1, count - 2)
        low, high = places[each, best - 1], places[each, best + 1]
    return places[each, best], f[each, best]


def cross(integrand: Integrand, nodes: Array, masses: Array, closer: int = 1) -> list[Array]:
    """For each axis, the coordinates of a sweep along it through the medians, amid the mass."""
    quartiles = np.array([_quantiles(x, masses) for x in nodes.T])
    held, lines = nodes[masses > 1e-13 * masses.max()], []
    for axis, own in enumerate(quartiles):
        x = _sweep(integrand, axis, own, _offsets(closer))
        x = x[(x > held[:, axis].min()) & (x < held[:, axis].max())]
        lines.append(line_through(quartiles[:, 1], axis, x))
    return lines


def _usable(f: Array) -> Array:
    return f if all_finite(f) else np.where(f < np.inf, f, -np.inf)


def heights_at(integrand: Integrand, points: Array) -> Array:
    """The log densities at points shaped (..., coordinate), with a first axis for the measures."""
    return _usable(integrand(points.reshape(-1, points.shape[-1]))).reshape(-1, *points.shape[:-1])


def along_line(
    integrand: Integrand, nodes: Array, *quartiles: Quartiles, closer: int = 1
) -> tuple[Array, Sweep]:
    """Sweeps along a single line and, from the same call, the log densities at some nodes."""
    x = _sweep(integrand, 0, quartiles[0], _offsets(closer))
    for more in quartiles[1:]:
        x = np.union1d(x, _sweep(integrand, 0, more, _offsets(closer)))
    both = integrand(np.concatenate([nodes, x])[:, None])
    f = np.ascontiguousarray(both[:, len(nodes) :]) if len(x) > 2 else np.empty((0, len(x)))
    return both[:, : len(nodes)].copy(), (x, f) if all_finite(f) else _past_gaps(integrand, x, f)


def _past_gaps(integrand: Integrand, x: Array, f: Array) -> Sweep:
    """A sweep whose log densities are not all finite, made finer where it needs to be."""
    f = _usable(f)
    if integrand.pair.events or integrand.pair.space.has_integers:
        return x, f
    # Where the density drops from some height to zero, so may other parts of it, with no slope.
    zero = f[-1] == -np.inf
    edges = np.maximum(f[-1, 1:], f[-1, :-1])[zero[1:] != zero[:-1]]
    if not np.any(edges > f[-1].max() - 1e4):
        return x, f
    empty = np.flatnonzero(f[-1, 1:] < f[-1].max() + _NEGLIGIBLE)
    finer = (x[empty, None] + np.diff(x)[empty, None] * np.arange(1, 8) / 8).ravel()
    x, order = np.unique(np.append(x, finer), return_index=True)
    return x, np.hstack([f, heights_at(integrand, np.append(finer, x[0])[:, None])]).take(order, 1)


def one_peak(x: Array, rows: Array, log_mass: float) -> bool:
    """Whether such a sweep rises to one broad peak, and falls from it, wherever it has mass."""
    return sweeps.one_peak(x, rows, log_mass + _NEGLIGIBLE, _SHARP)


def around_grid(integrand: Integrand, grid: Grid, masses: Array, closer: int) -> Sweep:
    """`along_line`, between the first and the last node of a grid.

    Quartiles may lie in separate modes, so a far denser tenth of the mass gets its own sweep.
    """
    nodes = grid.inner.mesh.x
    places = _quantiles(nodes, masses, _TWENTIETHS)
    widths, centres = places[2:] - places[:-2], [places[4:15:5]]
    if 0 < widths[densest := int(widths.argmin())] < (places[14] - places[4]) / 16:
        centres.append(places[densest : densest + 3])
    x, f = along_line(integrand, nodes[:1], *centres, closer=closer)[1]
    inside = (x > nodes[0]) & (x < nodes[-1])
    return x[inside], f.compress(inside, axis=1)


def _missed(grid: Grid, x: Array, f: Array) -> Array:
    """The share of the mass by which a single line's grid seems wrong, at each step of a sweep."""
    mesh, missed = grid.inner.mesh, np.zeros(len(x))
    node = mesh.x.searchsorted(x).clip(1, len(mesh.x) - 1)
    for own, seen, mass in zip(grid.inner.f, f, grid.log_masses, strict=True):
        above = np.exp(seen - mass) - 2 * np.exp(np.maximum(own[node - 1], own[node]) - mass)
        missed += np.fmax(misfits(mesh, own - mass, x, seen - mass), above)
    return np.asarray(missed[:-1] * (x[1:] - x[:-1]))


@np.errstate(all="ignore")
def fitted(grid: Grid, error: Array, rtol: float, x: Array, f: Array) -> tuple[Grid, Array, bool]:
    """A single line's grid, refined wherever a sweep shows a bump or a notch between its nodes.

    Last is whether those are too many to be mended one by one.
    """
    for attempt in range(5 if len(x) > 2 else 0):
        missed = _missed(grid, x, f)
        # A bet may magnify a small one. But where the error would not fall, they are noise.
        worst = (missed > (rtol / 1000 if error[0] <= rtol else rtol + error[0])).nonzero()[0]
        if not len(worst) or attempt == 4:
            return grid, error, int(np.sum(missed > rtol + error[0])) > 2
        mesh = grid.inner.mesh
        places, cuts = x[np.sort(worst[np.argsort(-missed[worst])[:16]])], Cuts(mesh)
        cuts.at(mesh.x.searchsorted(places) - 1, places)
        grid, error = for_mass(grid.refined(cuts, None), rtol)
    return grid, error, False


def with_mass(grid: Grid, x: Array, f: Array) -> Array:
    """The places of a sweep, from a little before the first with some mass to after the last."""
    held = np.flatnonzero(f[-1, 1:] + np.log(np.diff(x)) > grid.log_masses[0, 0] + _NEGLIGIBLE)
    margin = (held[-1] - held[0]) // 8
    return x[max(held[0] - margin, 0) : held[-1] + margin + 2]


@np.errstate(all="ignore")
def on_line(grid: Grid, x: Array, f: Array) -> list[float]:
    """The peaks of a sweep that hold some mass, and stand above the nodes on either side."""
    mesh = grid.inner.mesh
    before, here, after = f[:, :-2], f[:, 1:-1], f[:, 2:]
    row, peak = np.nonzero((here > before) & (here >= after))
    heights, places = here[row, peak], x[peak + 1]
    node = np.searchsorted(mesh.x, places)
    excess = heights - np.maximum(grid.inner.f[row, node - 1], grid.inner.f[row, node])
    sharp = heights - np.minimum(before[row, peak], after[row, peak]) > _SHARP
    shares = heights + np.log(x[peak + 2] - places) - grid.log_masses[row, 0]
    unseen = (excess > np.where(sharp, _SHARP, 0.5)) & (shares > _NEGLIGIBLE)
    return list(dict.fromkeys(places[unseen][np.argsort(-shares[unseen])].tolist()))[:_MOST]


@np.errstate(all="ignore")
def on_plane(integrand: Integrand, nodes: Array, masses: Array) -> tuple[list[Array], int]:
    """If valleys part a plane's peaks: probes that span them on each axis, and their count."""
    xs = [_sweep(integrand, i, _quantiles(nodes[:, i], masses), _ACROSS) for i in range(2)]
    if min(map(len, xs)) < 3:
        return [], 0
    points = np.array(np.meshgrid(*xs, indexing="ij", copy=False)).transpose(1, 2, 0)
    f = heights_at(integrand, points)[-1]
    around = np.maximum(np.maximum(f[:-2], f[1:-1]), f[2:])
    around = np.maximum(np.maximum(around[:, :-2], around[:, 1:-1]), around[:, 2:])
    highest = divmod(int(f.argmax()), f.shape[1])
    peaks = np.argwhere((f[1:-1, 1:-1] == around) & (around > f[highest] + _NEGLIGIBLE)) + 1
    if (peaks == highest).all():
        return [], 0
    top, places = points[highest], points[tuple(peaks.T)]
    paths = top + (places - top) * np.linspace(0.05, 0.95, 12)[:, None, None]
    if np.all(heights_at(integrand, paths)[-1] > f[tuple(peaks.T)] - 0.01):
        return [], 0
    # A line through one mode also crosses the ridge of another, well away from that one's peak.
    held = np.nonzero(f > f[highest] + _NEGLIGIBLE)
    spans = zip(xs, peaks.T, held, strict=True)
    return [
        x[max(min(i.min() - 12, j.min()), 0) : max(i.max() + 12, j.max()) + 1] for x, i, j in spans
    ], len(peaks)
