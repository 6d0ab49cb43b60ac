"""Find modes, and the normal approximation at each, from values of the density alone.

Newton's method runs on differences taken in the frame of the last approximation, and so is blind
to the parameters' scales and correlations. Each step is one call of the vectorised density.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from priorbounds._types import Array

LogDensity = Callable[[Array], Array]
_STEP = 0.25  # of a difference, in standard deviations
_RADII = np.geomspace(2, 80, 16)  # of the search for other modes, in standard deviations
_LENGTHS = np.array([0, 1e-9, 1e-6, 1e-4, 1e-3, 1e-2, 0.1, 0.3, 0.6, 1, 1.6, 3, 10, 30, 100, 1e4])


@dataclass(frozen=True)
class Mode:
    """Near ``place`` the density is about that of place + frame @ z, with z standard normal."""

    place: Array
    frame: Array
    height: float
    converged: bool = False

    @property
    def log_mass(self) -> float:
        return self.height + float(np.linalg.slogdet(self.frame)[1])

    def holds(self, place: Array) -> bool:
        """Whether a point is so near that a climb from it would end here."""
        z = np.linalg.lstsq(self.frame, place - self.place)[0]
        return bool(z @ z < 2)


@cache
def _stencil(d: int, cross: bool) -> Array:
    eye = np.eye(d)
    pairs = [eye[i] + eye[j] for i, j in itertools.combinations(range(d), 2)] if cross else []
    half = np.vstack([eye, *pairs])
    return np.vstack([_STEP * half, -_STEP * half])


def _derivatives(f: LogDensity, mode: Mode, cross: bool) -> tuple[Array, Array]:
    """The gradient and minus the Hessian in the mode's frame; of that only the diagonal unless
    ``cross``. Entries that met a zero density are not finite."""
    d = len(mode.place)
    ahead, behind = f(mode.place + _stencil(d, cross) @ mode.frame.T).reshape(2, -1)
    with np.errstate(invalid="ignore", over="ignore"):
        bends = (2 * mode.height - ahead - behind) / _STEP**2
        bends[np.abs(bends) < 1e-13 * abs(mode.height)] = 0
        hessian, (i, j) = np.diag(bends[:d]), np.triu_indices(d, 1)
        if cross:
            hessian[i, j] = hessian[j, i] = (bends[d:] - bends[i] - bends[j]) / 2
        return (ahead[:d] - behind[:d]) / (2 * _STEP), hessian


def climb(f: LogDensity, mode: Mode, known: list[Mode]) -> Mode | None:
    """The mode above a start, or where the climb gave up; None if it is among those ``known``."""
    d, walls, scaled = len(mode.place), 0, bool(known)
    for step in range(80):
        cross = scaled and (not known or step > 5)
        gradient, hessian = _derivatives(f, mode, cross)
        if not np.isfinite(hessian).all():
            blocked = ~np.isfinite(np.diag(hessian))
            mode = replace(mode, frame=mode.frame * np.where(blocked | ~blocked.any(), 0.1, 1))
            if (walls := walls + 1) > 12:
                break
            continue
        curvature, axes = np.linalg.eigh(hessian) if cross else (np.diag(hessian), np.eye(d))
        scales = np.clip(np.abs(curvature), 1e-3, 1e6) ** -0.5
        slope = scales * (gradient @ axes)
        frame = mode.frame @ axes * scales
        trials = mode.place + np.outer(_LENGTHS, frame @ slope)
        heights = f(trials)
        best = int(np.argmax(heights))
        gained, mode = heights[best] - mode.height, Mode(trials[best], frame, float(heights[best]))
        if any(other.holds(mode.place) for other in known):
            return None
        if cross and gained < 0.02 and curvature.min() > 0.3 and curvature.max() < 3:
            return replace(mode, converged=True)
        scaled |= step >= 5 or bool(np.all(np.abs(np.log(scales)) < 2))
        extent = np.linalg.svd(frame, compute_uv=False)
        if (
            extent[0] > 1e13 * extent[-1]
            and np.linalg.cond(frame / np.linalg.norm(frame, axis=1)[:, None]) > 1e11
        ):
            break
        if not 1e-100 < extent[-1] <= extent[0] < 1e100 or (gained < 1e-3 and step > 25):
            break
    return mode


def _past_valleys(f: LogDensity, mode: Mode, rng: np.random.Generator) -> Array:
    """The few highest points at which the density rises again, along rays that leave a mode."""
    directions = rng.standard_normal((512, len(mode.place)))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    radii = _RADII[:, None] * rng.uniform(1, _RADII[1] / _RADII[0], len(directions))
    points = mode.place + radii[..., None] * (directions @ mode.frame.T)
    heights = f(points.reshape(-1, len(mode.place))).reshape(radii.shape)
    rising = heights[1:] > heights[:-1]
    return np.asarray(points[1:][rising][np.argsort(-heights[1:][rising])[:4]])


def _climb_from(f: LogDensity, places: Array, frame: Array, modes: list[Mode]) -> None:
    """Add to ``modes`` any others that lie above these places."""
    for place, height in zip(places, f(places) if len(places) else (), strict=True):
        if height > -np.inf and (mode := climb(f, Mode(place, frame, height), modes)):
            modes += [mode] * mode.converged


def find_modes(f: LogDensity, hints: Array, rng: np.random.Generator) -> list[Mode]:
    """Modes reached from the origin, from the hints, and from scattered starts; the heaviest first.

    The list is empty if the density is zero at every start.
    """
    d = hints.shape[1]
    starts = np.vstack([hints, np.zeros(d)])
    if not np.isfinite(heights := f(starts)).any():
        starts = rng.standard_normal((4096, d)) * 10 ** rng.uniform(-2, 4, (4096, 1))
        starts[::2] = np.abs(starts[::2])
        starts = starts[[np.argmax(f(starts))]]
        heights = f(starts)
    modes: list[Mode] = []
    for place, height in zip(starts, heights, strict=True):
        if height > -np.inf and (mode := climb(f, Mode(place, np.eye(d), height), [])):
            modes += [] if any(other.holds(mode.place) for other in modes) else [mode]
    if modes and modes[0].converged:
        first = modes[0]
        spread = rng.standard_normal((2, d))
        far = [
            -first.place,
            *(first.place + 8 * spread @ first.frame.T),
            *(3 * spread),
            *(-3 * spread),
        ]
        _climb_from(f, np.array(far), first.frame, modes)
        for mode in itertools.islice(modes, 4):  # the list grows as further modes are found
            if mode.converged:
                _climb_from(f, _past_valleys(f, mode, rng), mode.frame, modes)
    return sorted(modes, key=lambda mode: (mode.converged, mode.log_mass), reverse=True)
