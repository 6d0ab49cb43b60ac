"""Walk along one coordinate with the rest integrated out, which is the way to see into a funnel.

Its density has no mode, and a ray cannot tell a neck with infinite mass from one without. The
marginal shows both. A normal approximation to the rest gives that, but for a factor that settles.
"""

from __future__ import annotations

import itertools
from dataclasses import replace

import numpy as np

from priorbounds._types import Array, Mask
from priorbounds.sampling.modes import LogDensity, Mode, climb

_MOST_WALKS, _MOST_RUNGS = 3, 25
_FALLEN, _GONE = 15, 1000  # depths at which a marginal is left: if it falls steadily, and anyhow
_FARTHEST, _LONGEST_STEP = 600.0, 3.0  # in units of the walk, which for a scale is its log


def recentred(f: LogDensity, mode: Mode, constrained: Mask) -> Mode:
    """For a climb that has failed: the top of the marginal along a neck, if it has one."""
    origin = Mode(0 * mode.place, np.eye(len(mode.place) - 1), 0.0)
    for axis in _necks(f, constrained):
        if (start := _conditional(f, origin, axis, 0.0, 80)) is None:
            continue
        rungs = [rung for sign in (-1, 1) for rung in _walk(f, start, axis, sign)[0]]
        if len(rungs) > 4 and np.ptp([rung.log_volume for rung in rungs]) > 5:
            sound = [r for r in rungs if abs(r.place[axis]) < 100 and _strain(r, axis) < 1e5]
            best = max(sound or rungs, key=lambda rung: rung.log_mass)
            frame = np.insert(np.insert(best.frame, axis, 0, axis=0), axis, 0, axis=1)
            frame[axis, axis] = 1
            return Mode(best.place, frame, best.height, neck=axis)
    return mode


@np.errstate(all="ignore")
def _necks(f: LogDensity, constrained: Mask) -> list[int]:
    """The coordinates that have an end, or that change the most other widths near the origin."""
    eye = np.eye(d := len(constrained))
    places = np.multiply.outer([-3, 9], eye)[:, None, :, None]
    places = places + np.multiply.outer([-1, 0, 1], eye)[:, None]
    bends = np.diff(f(places.reshape(-1, d)).reshape(2, 3, d, d), 2, axis=1)[:, 0]
    changes = np.nan_to_num(np.abs(np.log(bends[1] / bends[0])), posinf=0) * (1 - eye)
    scores = changes.clip(0, 4).sum(axis=1) + 4 * constrained
    return [i for i in np.argsort(-scores)[:_MOST_WALKS].tolist() if scores[i] > 0.01 and d > 1]


def endless(f: LogDensity, mode: Mode, constrained: Mask) -> Array | None:
    """The direction of a coordinate along which the mass is infinite, if one is found."""
    for axis, sign in itertools.product(_scales(f, mode, constrained), (-1, 1)):
        others = np.delete(np.linalg.inv(mode.frame), axis, axis=1)
        start = replace(mode, frame=np.linalg.inv(np.linalg.qr(others, mode="r")))
        unit = 1.0 if constrained[axis] else float(np.linalg.norm(mode.frame[axis]))
        rungs, ended = _walk(f, start, axis, sign * unit)
        distances = np.abs([rung.place[axis] - mode.place[axis] for rung in rungs[-3:]]) / unit
        # An open coordinate that narrows nothing may be no logarithm, and rays go much further.
        if ended and len(rungs) > 2 and (constrained[axis] or _narrows(*rungs[-2:])):
            slopes = np.diff([rung.log_mass for rung in rungs[-3:]]) / np.diff(distances)
            # Mass that falls as a power of the distance is level too, far enough out.
            if slopes.min() > max(-2e-3, -0.5 / distances[-1]) and np.ptp(slopes) < 0.02:
                return np.asarray(sign * np.eye(len(constrained))[axis])
    return None


@np.errstate(all="ignore")
def _scales(f: LogDensity, mode: Mode, constrained: Mask) -> list[int]:
    """The coordinates that have an end, or that most change the others' widths near a mode."""
    if not mode.converged:
        return [] if mode.neck is None else [mode.neck]
    d = len(mode.place)
    along = mode.frame / np.linalg.norm(mode.frame, axis=1)[:, None]
    across = np.cos(np.arange(1, d + 1))
    across = np.tile(across - along * (along @ across)[:, None], (2, 1))
    steps = 4 * np.vstack([-along, along]) + np.multiply.outer([-1, 0, 1], across)
    heights = f(mode.place + steps.reshape(-1, d) @ mode.frame.T).reshape(3, -1)
    bends = -np.diff(heights, 2, axis=0)[0] / np.square(across).sum(axis=1)
    changes = np.nan_to_num(np.abs(np.log(bends)), posinf=0).reshape(2, d).max(axis=0)
    free = (changes >= 1) & (not np.any(changes[constrained] >= 1))  # if no scale accounts for it
    return [i for i in np.argsort(-changes).tolist() if constrained[i] or free[i]][:_MOST_WALKS]


def _conditional(f: LogDensity, near: Mode, axis: int, value: float, steps: int) -> Mode | None:
    """The mode of the other coordinates where one has some value, if the climb converges."""

    def held(rest: Array) -> Array:
        return f(np.insert(rest, axis, value, axis=1))

    rest = np.delete(near.place, axis)
    if (height := held(rest[None])[0]) == -np.inf:
        return None
    found = climb(held, Mode(rest, near.frame, height), [], steps)
    if found is None or not found.converged:
        return None
    return replace(found, place=np.insert(found.place, axis, value))


def _walk(f: LogDensity, start: Mode, axis: int, unit: float) -> tuple[list[Mode], bool]:
    """Conditional modes ever further from one, and whether they go as far as floats allow."""
    rungs, step, distance, slopes = [start], 1.5, 0.0, [np.inf]
    while len(rungs) < _MOST_RUNGS and distance < _FARTHEST and _strain(rungs[-1], axis) < 1e8:
        last, step = rungs[-1], min(step, _FARTHEST - distance)
        found = _conditional(f, last, axis, last.place[axis] + unit * step, 12)
        if found is None:
            if (step := step / 4) < 0.3:
                return rungs, _strain(last, axis) > 1e5
            continue
        rungs.append(found)
        slopes, distance = [*slopes[-2:], (found.log_mass - last.log_mass) / step], distance + step
        depth = max(rung.log_mass for rung in rungs) - found.log_mass
        if depth > (_FALLEN if np.ptp(slopes) < -0.1 * slopes[-1] - 0.01 else _GONE):
            return rungs, False
        step = min(2 * step, _LONGEST_STEP) if _narrows(last, found) else 2 * step
    return rungs, True


def _narrows(one: Mode, other: Mode) -> bool:
    """Whether the volume of the rest differs between two rungs, either way."""
    return abs(one.log_volume - other.log_volume) > 0.1


def _strain(mode: Mode, axis: int) -> float:
    """The most that another coordinate's size is of its width with the rest fixed."""
    sizes = np.abs(np.delete(mode.place, axis)) + np.linalg.norm(mode.frame, axis=1)
    return float(np.max(sizes * mode.precisions))
