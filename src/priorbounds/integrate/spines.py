"""Follow the support of a plane to where it is so thin that an inner line's probes all miss it.

Such a line looks empty, with no error to show for it. A `Spine` gives it a probe inside.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from priorbounds._types import Array, Indices, Mask
from priorbounds.integrate.grid import Grid

#: Whether a measure has a density at inner places shaped (line, place), on lines of some problems.
Live = Callable[[Array, Array, Indices], Mask]
_ACROSS = np.linspace(-1, 1, 257)
_MOST_STEPS, _DEPTH = 200, 100


class Spine(NamedTuple):
    """A path inside the support: rising ``outer`` places, and an ``inner`` one for each.

    ``endless`` says of each end whether the support went on, far out, when the path was left.
    """

    problem: int
    endless: Mask
    outer: Array
    inner: Array


def crossed(spines: Sequence[Spine], x: Array, problem: Indices) -> tuple[Indices, Array]:
    """The lines at x that some spines cross, and where."""
    lines, places = [], []
    for spine in spines:
        own = (problem == spine.problem) & (x >= spine.outer[0]) & (x <= spine.outer[-1])
        lines.append(own.nonzero()[0])
        places.append(np.interp(x[own], spine.outer, spine.inner))
    return np.concatenate(lines), np.concatenate(places)


def past_ends(spines: Sequence[Spine], x: Array, problem: Indices) -> Mask:
    """The lines at x that an endless spine may cross, though it is not known where."""
    found = np.zeros(len(x), bool)
    for own, (before, after), outer, _ in spines:
        found |= (problem == own) & (before & (x < outer[0]) | after & (x > outer[-1]))
    return found


@np.errstate(all="ignore")
def lost(grid: Grid, row: int, live: Live) -> list[Spine]:
    """For each problem, a spine through the heaviest line whose empty neighbour is not so."""
    assert grid.outer is not None
    mesh, masses, problem = grid.outer.mesh, grid.outer.f[row], grid.outer.mesh.line
    heavy = masses > np.maximum.reduceat(masses, mesh.starts[:-1])[problem] - _DEPTH
    heavy &= grid.verdicts[row, problem] == 0  # infinite mass stays so, and lies where floats fail
    empty = masses == -np.inf
    pairs = (empty[1:] & heavy[:-1] | empty[:-1] & heavy[1:]) & (problem[1:] == problem[:-1])
    if not len(before := pairs.nonzero()[0]):
        return []
    full, hollow = before + empty[before], before + ~empty[before]
    middle, half = _chords(grid, row, full)
    whole = bool(mesh.integer)  # then a chord may leap from one line to the next
    half = 2 * half + 2 if whole else half + grid.inner.mesh.integer
    missed = np.any(
        live(mesh.x[hollow], middle[:, None] + half[:, None] * _ACROSS, problem[full]), axis=1
    )
    order = np.argsort(-masses[full])
    order = order[missed[order]]
    if not len(chosen := order[np.unique(problem[full[order]], return_index=True)[1]]):
        return []
    lines = full[chosen]
    x, middle, half = mesh.x[lines], middle[chosen], half[chosen]
    step = np.maximum(np.abs(mesh.x[hollow[chosen]] - x), 1e-3 * np.abs(x))
    march = partial(_march, live, whole, problem[lines], x, middle, half)
    left, right = march(-step), march(step)
    paths = np.concatenate([left[::-1], right]).transpose(2, 1, 0)
    ends = np.array([left[-1, 0], right[-1, 0]])
    moves = np.abs(ends - [left[-9:, 0][0], right[-9:, 0][0]])
    endless = (moves > 1e-4 * np.abs(ends)) & (np.abs(ends) > 1e6)
    return [
        Spine(own, sides, *path[:, np.unique(path[0], return_index=True)[1]])
        for own, path, sides in zip(problem[lines].tolist(), paths, endless.T, strict=True)
    ]


def _chords(grid: Grid, row: int, lines: Indices) -> tuple[Array, Array]:
    """The middle and half the width of the stretch of support around each line's heaviest node."""
    mesh, dead = grid.inner.mesh, np.flatnonzero(grid.inner.f[row] == -np.inf)
    top = grid.inner.heaviest(grid.logs[row])[lines]
    beside = np.concatenate([[-1], dead, [len(mesh.x)]])
    after = beside.searchsorted(top)
    low = mesh.x[np.maximum(beside[after - 1] + 1, mesh.starts[lines])]
    high = mesh.x[np.minimum(beside[after], mesh.starts[lines + 1]) - 1]
    return low / 2 + high / 2, high / 2 - low / 2


def _march(
    live: Live, whole: bool, problem: Indices, x: Array, middle: Array, half: Array, step: Array
) -> Array:
    """Places and middles shaped (step, 2, path). Steps grow while the chord is where expected."""
    path, slope, each = [np.array([x, middle])], np.zeros(len(x)), np.arange(len(x))
    span = np.abs(step)
    for _ in range(_MOST_STEPS):
        step = np.copysign(np.ceil(np.abs(step)), step) if whole else step
        places = (middle + slope * step)[:, None] + 2 * (half[:, None] + whole) * _ACROSS
        inside = live(x + step, places, problem)
        nearest = np.where(inside, np.abs(_ACROSS), np.inf).argmin(axis=1)
        runs = np.cumsum(~inside, axis=1)
        run = inside & (runs == runs[each, nearest, None])
        low, high = places[each, run.argmax(axis=1)], places[each, ~run[:, ::-1].argmax(axis=1)]
        centre = low / 2 + high / 2
        share = np.trunc(step / 2) / step if whole else 0.5
        halfway = (middle + share * (centre - middle))[:, None]
        straight = live(x + share * step, halfway, problem)[:, 0] | (share == 0)
        good = inside.any(axis=1) & straight & (np.abs(step) < 1e9 * span)
        slope = np.where(good, (centre - middle) / step, slope)
        x, middle = np.where(good, [x + step, centre], [x, middle])
        half = np.where(good, (high - low) / 2 + half / 64, half)
        step = step * np.where(good, 2, 0.25)
        path.append(np.array([x, middle]))
        if np.all(np.abs(step) < (0.3 if whole else 1e-10 * span)):
            break
    return np.array(path)
