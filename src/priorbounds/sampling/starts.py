"""The places around which to sample one measure: its modes, or the middle of its funnel."""

from __future__ import annotations

import contextlib
import itertools
from dataclasses import replace

import numpy as np

from priorbounds._types import Array
from priorbounds.errors import AccuracyError
from priorbounds.integrate import rugged
from priorbounds.integrate.islands import line_through
from priorbounds.integrate.needles import needles
from priorbounds.measures.supports import Integer
from priorbounds.sampling import funnels
from priorbounds.sampling.choices import over_integers, over_terms, short_integers
from priorbounds.sampling.importance import from_modes
from priorbounds.sampling.mixture import Mixture
from priorbounds.sampling.modes import Mode, find_modes
from priorbounds.sampling.spikes import spiked
from priorbounds.sampling.target import Target
from priorbounds.sampling.walls import chords

_MOST_NEEDLES = 12


def starts(target: Target, row: int, rng: np.random.Generator) -> list[Mode]:
    """A set given is a wall that stops a climb, so the first search is without it."""
    hints = target.unconstrained(np.unique((pair := target.integrand.pair).hints, axis=0))
    if pair.events:
        free = Target(replace(target.integrand, pair=pair.unrestricted()))
        with contextlib.suppress(AccuracyError):  # the set may be what keeps the modes few
            if modes := [mode for mode in _modes(free, 0, hints, rng) if mode.converged]:
                return _near_set(target, row, modes, rng)
    modes = _modes(target, row, hints, rng)
    if modes and not modes[0].converged:
        modes[0] = funnels.recentred(target.row(row), modes[0], target.constrained)
        if modes[0].central and len(turns := _turns(target, modes[0])):  # a funnel at each peak
            heights = target(turns)[row]
            near = np.flatnonzero(heights > modes[0].height - 12).tolist()
            modes += [replace(modes[0], place=turns[i], height=heights[i]) for i in near]
    return modes + _on_needles(target, row, modes)


def _modes(target: Target, row: int, hints: Array, rng: np.random.Generator) -> list[Mode]:
    measure = (target.integrand.pair.lower, target.integrand.pair.upper)[row]
    if sums := spiked(measure):
        return over_terms(target, measure, sums, lambda own: _searched(own, 0, hints, rng))
    return _searched(target, row, hints, rng)


def _searched(target: Target, row: int, hints: Array, rng: np.random.Generator) -> list[Mode]:
    def search(starts: Array) -> list[Mode]:
        if short_integers(target):
            return over_integers(target, target.row(row), starts, rng)
        return find_modes(target.row(row), starts, target.swaps, rng)

    modes = search(hints)
    if modes and modes[0].converged:
        top = max(modes, key=lambda mode: (mode.converged, mode.log_mass))
        if len(turns := _turns(target, top)):
            return search(np.vstack([hints, top.place, turns]))
    return modes


def _turns(target: Target, mode: Mode) -> Array:
    """Places to climb from, on any rugged axes through a mode."""
    top, found = target.coordinates(mode.place[None])[0][0], []
    for axis in range(len(top)):
        peaks, troughs = rugged.turns(target.integrand, top, axis)
        found.append(line_through(top, axis, np.append(peaks[:3, 1], troughs[:2, 1])))
    return target.unconstrained(np.vstack(found))


def _on_needles(target: Target, row: int, modes: list[Mode]) -> list[Mode]:
    """Copies of the first mode at the peaks of a long integer, which no climb would end on."""
    found: list[Mode] = []
    for axis, support in enumerate(target.integrand.pair.space.axes if modes else []):
        if not isinstance(support, Integer) or axis in short_integers(target):
            continue
        top = target.coordinates(modes[0].place[None])[0][0]
        x = line_through(top, axis, needles(target.integrand, top, axis)[:_MOST_NEEDLES])
        step = np.eye(target.size)[axis] / 3
        for before, place, after in zip(
            *map(target.unconstrained, (x - step, x, x + step)), strict=True
        ):
            widths = np.where(step > 0, after - before, 1 / modes[0].precisions.clip(0.1))
            mode = Mode(place, np.diag(widths), target(place[None])[row, 0], converged=True)
            if all(mode.height > 1 + other.normal(place) for other in modes if other.converged):
                found.append(mode)
    return found


def _near_set(target: Target, row: int, modes: list[Mode], rng: np.random.Generator) -> list[Mode]:
    """The modes, less those far outside the set given if as heavy a one is inside it."""
    spread = np.vstack([np.zeros(target.size), 2 * rng.standard_normal((255, target.size))])
    met = np.array([target(mode.place + spread @ mode.frame.T)[row] > -np.inf for mode in modes])
    masses = np.array([mode.log_mass for mode in modes])
    kept = met.any(axis=1) | (masses > masses.max(where=met[:, 0], initial=-np.inf) + 2)
    return [modes[i] for i in np.flatnonzero(kept)]


def wide_start(target: Target, modes: list[list[Mode]]) -> Mixture:
    """That of tempering: around each mode, and if a climb failed, which may end anywhere, the
    origin too."""
    d, wide = target.size, list[tuple[Array, Array]]()
    for mode in itertools.chain(*modes):
        if mode.central:
            wide.append((mode.place, 3 * mode.frame))
            continue
        place = np.where(target.constrained, np.clip(mode.place, -3, None), mode.place)
        widths = np.clip(np.linalg.norm(mode.frame, axis=1), 3, 3 + np.abs(place))
        wide += [(x, np.diag(widths)) for x in (place, np.zeros(d))]
        centre, room = chords(target.row(-1), mode.place)
        wide += [(centre, np.diag(np.minimum(room, widths)))] * bool(np.any(room < 1))
    alike = [Mode(x, frame, -np.linalg.slogdet(frame)[1]) for x, frame in wide]  # in their masses
    return from_modes([alike]).with_df(3.0)
