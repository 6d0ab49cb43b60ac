"""Look along rays from a mode for directions in which the mass is infinite.

A density that stays level along a ray proves nothing alone: it does so down the neck of a funnel.
So the test is on a tube of fixed width, which has infinite mass if its mean density falls no
faster than 1 / r. A cone has, if that falls no faster than r^-d.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from priorbounds._types import Array, Mask
from priorbounds.sampling import funnels
from priorbounds.sampling.modes import Mode
from priorbounds.sampling.target import Target

_RUNGS = 14
_CONES = 16
_LEVEL = -0.02  # a slope, on log scales, above which the mass does not fall


@dataclass(frozen=True)
class Rays:
    """``places`` is (ray, rung, coordinate), and ``heights`` the log mass for each log radius."""

    places: Array
    log_radii: Array
    heights: Array

    def slopes(self, heights: Array | None = None) -> Array:
        """Over the last three rungs that have values, the lesser slope; -inf if there are none."""
        heights = self.heights if heights is None else heights
        last = (
            np.argmax(np.cumsum(np.isfinite(heights), axis=1), axis=1)[:, None] - np.arange(3)[::-1]
        )
        values, radii = (
            np.take_along_axis(x, np.maximum(last, 0), 1) for x in (heights, self.log_radii)
        )
        after = np.take_along_axis(heights, np.minimum(last[:, -1:] + 1, _RUNGS - 1), 1)[:, 0]
        with np.errstate(all="ignore"):
            slopes = np.min(np.diff(values) / np.diff(radii), axis=1)
        return np.where((last[:, 0] >= 0) & (after != -np.inf) & ~np.isnan(slopes), slopes, -np.inf)


def _rays(target: Target, row: int, origin: Array, directions: Array, unit: Array) -> Rays:
    """Rungs out to 1e10 of the narrowest width, or until a constrained parameter is e^+-600."""
    directions = directions / np.abs(directions / unit).max(axis=1, keepdims=True)
    pace = np.abs(directions[:, target.constrained]).max(axis=1, initial=1e-300)
    log_radii = np.linspace(0.2, 1, _RUNGS) * np.log(np.clip(600 / pace, 30, 1e10))[:, None]
    places = origin + np.exp(log_radii)[..., None] * directions[:, None]
    heights = target.raw(places.reshape(-1, len(origin)))[row].reshape(log_radii.shape)
    return Rays(places, log_radii, heights + log_radii)


@dataclass(frozen=True)
class Probe:
    """``infinite`` names a direction of infinite mass, if one was found. ``doubtful`` says whether
    the climb failed, or there is a level ray that could not be shown to have it."""

    infinite: str | None
    doubtful: bool
    rays: Rays


def probe(
    target: Target,
    row: int,
    mode: Mode,
    rng: np.random.Generator,
    among: Callable[[Array], Mask] | None = None,
) -> Probe:
    """``among`` says, from the places at which rays end, which of them count."""
    d = len(mode.place)
    axes = np.linalg.svd(mode.frame).U
    # The width along each coordinate with the others fixed. A flat one has none, so gets 1.
    unit = 1 / mode.precisions.clip(1e-100)
    unit = unit if mode.central else np.minimum(unit, 1.0)
    straight = np.vstack([np.eye(d), axes.T, mode.place + 1e-300])
    scattered = rng.standard_normal((_CONES, d)) * unit
    directions = np.vstack([straight, -straight, scattered])
    rays = _rays(target, row, mode.place, directions, unit)
    slopes = (
        rays.slopes()
        if among is None
        else np.where(among(rays.places[:, -1]), rays.slopes(), -np.inf)
    )
    if not target.constrained.any() and np.median(slopes[-_CONES:]) + d - 1 > _LEVEL:
        return Probe("the parameters grow, in any direction", False, rays)
    # A ray shows nothing unless it goes well past the mode's own width or, where a climb failed
    # and may have ended deep in a funnel, past any ordinary width.
    moved = rays.places[:, -1] - mode.place
    if mode.central:
        far = np.linalg.norm(np.linalg.solve(mode.frame, moved.T), axis=0) > 20
    else:
        far = np.any(np.abs(moved) > np.where(target.constrained, 30, 1e4), axis=1)
    # Nor does one that soars far under the mode, as when it nears another branch of a ridge.
    soars = (rays.slopes(-rays.heights) < -3) & ~(rays.heights - rays.log_radii > mode.height).any(
        axis=1
    )
    level = np.flatnonzero((slopes > _LEVEL) & far & ~soars)
    for ray in level[np.argsort(-slopes[level])][:12]:
        offsets = 0.3 * rng.standard_normal((8, d)) * unit / np.sqrt(d)
        tube = target.raw((rays.places[ray] + offsets[:, None]).reshape(-1, d))[row].reshape(8, -1)
        heights = rays.heights.copy()
        heights[ray] = np.median(tube, axis=0) + rays.log_radii[ray]
        if (
            rays.slopes(heights)[ray] > _LEVEL
            and np.isfinite(heights[ray]).sum() > 0.6 * np.isfinite(rays.heights[ray]).sum()
        ):
            return Probe(_describe(target, directions[ray] / unit), False, rays)
    if among is None and d > 1:
        way = funnels.endless(target.row(row), mode, target.constrained)
        if way is not None:
            return Probe(_describe(target, way), False, rays)
    return Probe(None, len(level) > 0 or not mode.converged, rays)


def _describe(target: Target, direction: Array) -> str:
    space, moving = target.integrand.pair.space, np.abs(direction) > 0.05 * np.abs(direction).max()
    limits = []
    for i in np.flatnonzero(moving)[:6].tolist():
        axis, rising = space.axes[i], direction[i] > 0
        rising ^= bool(np.isinf(axis.low) and np.isfinite(axis.high))
        limits.append(f"{space.labels[i]} -> {axis.high if rising else axis.low:g}")
    return " with ".join(limits)


def unbounded_along(rays: Rays, log_sizes: Array) -> Mask:
    """For each row of log |b|^p at the rays' places: whether it outgrows some falling tail."""
    falling = rays.slopes() <= _LEVEL
    with np.errstate(invalid="ignore"):
        sizes = np.where(log_sizes < np.inf, log_sizes, np.nan).reshape(-1, *rays.heights.shape)
        return np.array(
            [np.any(falling & (rays.slopes(rays.heights + size) > _LEVEL)) for size in sizes]
        )
