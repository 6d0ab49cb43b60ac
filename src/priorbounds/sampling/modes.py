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

from priorbounds._lazy import lazy
from priorbounds._types import Array, Indices
from priorbounds.errors import AccuracyError

LogDensity = Callable[[Array], Array]
_STEP = 0.25  # of a difference, in standard deviations
_RADII = np.geomspace(2, 80, 16)  # of the search for other modes, in standard deviations
_RINGS = (5, 10, 15)  # the radii at which the greatest excess is climbed from
_MOST_MODES, _MOST_CROSSED, _NOISY = 150, 24, 1e4
_NEARLY, _SLIGHT = 50, 12  # how far under a mode its likeness may start, and a lesser one matters
_ON_THE_WAY = np.array([0.03, 0.1, 0.25, 0.5])
_LENGTHS = np.array([0, 1e-9, 1e-6, 1e-4, 1e-3, 1e-2, 0.1, 0.3, 0.6, 1, 1.6, 3, 10, 30, 100, 1e4])


@dataclass(frozen=True)
class Mode:
    """Near ``place`` the density is about that of place + frame @ z, with z standard normal."""

    place: Array
    frame: Array
    height: float
    converged: bool = False
    neck: int | None = None  # a coordinate whose marginal is greatest here, though no mode is
    chosen: bool = False  # whether it is that of one choice, which no step leads to from another

    @property
    def central(self) -> bool:
        """Whether it lies amid the mass, with a frame to match. A failed climb may end anywhere."""
        return self.converged or self.neck is not None

    @lazy
    def log_mass(self) -> float:
        return self.height + float(np.linalg.slogdet(self.frame)[1])

    @property
    def log_volume(self) -> float:
        return self.log_mass - self.height

    @lazy
    def precisions(self) -> Array:
        """One over the width along each coordinate, with the others fixed."""
        return np.asarray(np.linalg.norm(np.linalg.pinv(self.frame, rcond=0), axis=0))

    def normal(self, places: Array) -> Array:
        """The log density that the approximation gives, at places shaped (..., coordinate)."""
        z = np.linalg.lstsq(self.frame, (places - self.place).T)[0]
        return np.asarray(self.height - np.square(z).sum(axis=0) / 2)

    def holds(self, other: Mode) -> bool:
        """Whether a climb has come so near, and no higher than expected, that it would end here."""
        return bool(other.height < self.height + 0.2 and self.normal(other.place) > self.height - 1)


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


def climb(f: LogDensity, mode: Mode, known: list[Mode], steps: int = 80) -> Mode | None:
    """The mode above a start, or where the climb gave up; None if it is among those ``known``."""
    d, walls, scaled = len(mode.place), 0, bool(known)
    for step in range(steps):
        cross = scaled and (not known or step > 5 or d <= 8)
        gradient, hessian = _derivatives(f, mode, cross)
        if not np.isfinite(hessian).all():
            blocked = ~np.isfinite(np.diag(hessian))
            mode = replace(mode, frame=mode.frame * np.where(blocked | ~blocked.any(), 0.1, 1))
            if (walls := walls + 1) > 12:
                break
            continue
        hessian = hessian.clip(-1e100, 1e100)
        curvature, axes = np.linalg.eigh(hessian) if cross else (np.diag(hessian), np.eye(d))
        scales = np.clip(np.abs(curvature), 1e-3, 1e6) ** -0.5
        slope = scales * (gradient @ axes)
        if cross and curvature[0] < -0.3 and np.abs(slope).max() < 0.3:
            slope[0] = np.copysign(1, slope[0])  # off a saddle, as where two components coincide
        frame = mode.frame @ axes * scales
        trials = mode.place + np.outer(_LENGTHS, frame @ slope)
        heights = f(trials)
        best = int(np.argmax(heights))
        gained, mode = heights[best] - mode.height, Mode(trials[best], frame, float(heights[best]))
        if any(other.holds(mode) for other in known):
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


def _signs_of_others(
    f: LogDensity, mode: Mode, modes: list[Mode], rng: np.random.Generator
) -> Array:
    """Places on rays from a mode where the density rises again, or most exceeds what is known."""
    d = len(mode.place)
    directions = rng.standard_normal((512, d))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    radii = _RADII[:, None] * rng.uniform(1, _RADII[1] / _RADII[0], len(directions))
    points = mode.place + radii[..., None] * (directions @ mode.frame.T)
    heights = f(points.reshape(-1, d)).reshape(radii.shape)
    rising = heights[1:] > heights[:-1]
    best = np.argsort(-heights[1:][rising])[:256]
    found = [_past_valleys(f, points[1:][rising][best], heights[1:][rising][best], modes)]
    for ring in _RINGS:
        excess = heights[ring] - np.max([other.normal(points[ring]) for other in modes], axis=0)
        found += [points[ring, [excess.argmax()]]] * bool(excess.max() > 2)
    return np.vstack(found)


def _past_valleys(f: LogDensity, places: Array, heights: Array, modes: list[Mode]) -> Array:
    """The first few places that a valley parts from every known mode."""
    for mode in modes:
        if len(places):
            paths = places + _ON_THE_WAY[:, None, None] * (mode.place - places)
            parted = f(paths.reshape(-1, len(mode.place))).reshape(paths.shape[:2]).min(0) < heights
            places, heights = places[parted], heights[parted]
    return places[:4]


def _climb_from(f: LogDensity, places: Array, frame: Array, modes: list[Mode]) -> None:
    """Add to ``modes`` any others that lie above these places."""
    for place, height in zip(places, f(places) if len(places) else (), strict=True):
        if height > -np.inf and (mode := climb(f, Mode(place, frame, height), modes)):
            modes += [mode] * mode.converged


def first_modes(f: LogDensity, hints: Array, rng: np.random.Generator) -> list[Mode]:
    """Those above the hints and the origin or, failing them, above the best of many starts.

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
            modes += [] if any(other.holds(mode) for other in modes) else [mode]
    return modes


def _mirrored(f: LogDensity, mode: Mode, modes: list[Mode], swaps: Indices) -> None:
    """Add the modes where two components of a mixture have changed places, or a sign has."""
    d = len(mode.place)
    orders = np.vstack([swaps, np.tile(np.arange(d), (d, 1))])
    signs = np.vstack([np.ones(swaps.shape), 1 - 2 * np.eye(d)])
    heights = f(places := signs * mode.place[orders])
    if not len(near := np.flatnonzero(heights > mode.height - _NEARLY)):
        return
    parted = f(places[near] / 2 + mode.place / 2) < heights[near]
    for i in near[parted].tolist():
        start = Mode(places[i], signs[i, :, None] * mode.frame[orders[i]], heights[i])
        _climb_if_new(f, start, modes)


def _crossed(f: LogDensity, mode: Mode, modes: list[Mode]) -> None:
    """Add the modes that differ from this one as others do from the first, as in a product."""
    others = [other for other in modes[1:_MOST_CROSSED] if other.converged and other is not mode]
    if mode is modes[0] or not others:
        return
    heights = f(places := mode.place + np.array([x.place for x in others]) - modes[0].place)
    for i in np.flatnonzero(heights > mode.height - _SLIGHT).tolist():
        _climb_if_new(f, Mode(places[i], mode.frame, heights[i]), modes)


def _climb_if_new(f: LogDensity, start: Mode, modes: list[Mode]) -> None:
    if not any(mode.holds(start) for mode in modes):
        _climb_from(f, np.array([start.place]), start.frame, modes)


def _afar(f: LogDensity, first: Mode, modes: list[Mode], rng: np.random.Generator) -> None:
    """Climb from around the origin and, if rays fall short of its distance, from that far off."""
    spread, widths = rng.standard_normal((2, len(first.place))), np.linalg.norm(first.frame, axis=1)
    starts = [-first.place, 3 * spread, -3 * spread]
    if (reach := np.max(np.abs(first.place) / widths)) > _RADII[-1]:
        steps = rng.standard_normal((6, len(widths))) * np.geomspace(0.1, 1, 6)[:, None]
        starts += [first.place + sign * reach * widths * steps for sign in (-1, 1)]
    _climb_from(f, np.vstack(starts), first.frame, modes)


def heavy(modes: list[Mode]) -> list[int]:
    """Which modes have enough mass to search around, the heaviest first."""
    masses = np.array([mode.log_mass if mode.converged else -np.inf for mode in modes])
    return [i for i in np.argsort(-masses).tolist() if masses[i] > masses.max() - _SLIGHT]


def find_modes(f: LogDensity, hints: Array, swaps: Indices, rng: np.random.Generator) -> list[Mode]:
    """`first_modes`, and any others that a search around those finds; the heaviest first.

    Each row of ``swaps`` is an order of the coordinates under which the density may be the same.
    """
    modes = first_modes(f, hints, rng)
    if modes and modes[0].converged:
        idle, searched = 0, set[int]()
        _afar(f, modes[0], modes, rng)
        while waiting := [i for i in heavy(modes) if i not in searched]:
            if len(searched) > max(_MOST_MODES, len(hints)):
                raise AccuracyError(
                    f"The density has over {_MOST_MODES} modes. If they are one mixture under "
                    "other labels, take a first mean and the positive gaps as its parameters."
                )
            searched.add(waiting[0])
            _mirrored(f, mode := modes[waiting[0]], modes, swaps)
            _crossed(f, mode, modes)
            if idle < 6:
                known = set(heavy(modes))
                _climb_from(f, _signs_of_others(f, mode, modes, rng), mode.frame, modes)
                idle = idle + 1 if known.issuperset(heavy(modes)) else 0
    # Far enough down, rounding makes modes of its own.
    floor = max((mode.height for mode in modes if mode.converged), default=-np.inf) - _NOISY
    modes = [mode for mode in modes if mode.height > floor]
    return sorted(modes, key=lambda mode: (mode.converged, mode.log_mass), reverse=True)
