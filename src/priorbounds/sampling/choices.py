"""The modes of a measure that is a sum over choices: of spikes and slabs, or of a model's number.

Each choice leaves a smooth measure, which is climbed alone. The search changes one part of a choice
at a time, and goes on from those that have some mass.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np

from priorbounds._types import Array
from priorbounds.errors import AccuracyError
from priorbounds.measures.factors import Factor, expanded
from priorbounds.measures.measure import Measure
from priorbounds.measures.pair import Pair
from priorbounds.measures.supports import Integer
from priorbounds.sampling.modes import LogDensity, Mode, climb, find_modes, first_modes
from priorbounds.sampling.target import Target
from priorbounds.sampling.tempering import ADVICE
from priorbounds.sampling.walls import rounded

_MOST_CHOICES, _MOST_VALUES, _SLIGHT = 1024, 24, 10
_Choice: TypeAlias = tuple[int, ...]


def over_terms(
    target: Target, measure: Measure, sums: Sequence[Factor], search: Callable[[Target], list[Mode]]
) -> list[Mode]:
    """For a choice of one term from each of some sums."""
    rest = tuple(factor for factor in measure.factors if factor not in sums)
    options = [expanded([factor]) for factor in sums]

    def modes_of(choice: _Choice, near: list[Mode]) -> list[Mode]:
        constants, terms = zip(*(x[i] for x, i in zip(options, choice, strict=True)), strict=True)
        alone = measure._with(factors=tuple(itertools.chain(*terms, rest)), log_constant=0.0)
        own = Target(replace(target.integrand, pair=Pair.around(alone, 1.0)))
        found = [x for mode in near for x in _moved(own, mode.place)] or search(own)
        found = [rounded(own.row(0), mode) for mode in found]
        return [replace(mode, height=mode.height + sum(constants)) for mode in found]

    return _explored([len(own) for own in options], modes_of)


def short_integers(target: Target) -> dict[int, Array]:
    """The values of each coordinate that has only a few, unless every coordinate is such."""
    found = {
        i: np.arange(axis.low, axis.high + 1)
        for i, axis in enumerate(target.integrand.pair.space.axes)
        if isinstance(axis, Integer) and axis.high - axis.low < _MOST_VALUES
    }
    return found if len(found) < target.size else {}


def over_integers(
    target: Target, f: LogDensity, hints: Array, rng: np.random.Generator
) -> list[Mode]:
    """For a choice of a value for each of the `short_integers`."""
    values = short_integers(target)
    whole = np.isin(np.arange(target.size), list(values))
    swaps = (np.cumsum(~whole) - 1)[target.swaps[:, ~whole]]

    def modes_of(choice: _Choice, near: list[Mode]) -> list[Mode]:
        x = np.full((3, target.size), np.nan)
        x[:, whole] = [own[i] for own, i in zip(values.values(), choice, strict=True)]
        before, middle, after = target.unconstrained(x + np.array([[-0.3], [0], [0.3]]))

        def whole_place(rest: Array) -> Array:
            z = np.tile(middle, (len(rest), 1))
            z[:, ~whole] = rest
            return z

        def embedded(mode: Mode) -> Mode:
            frame = np.diag(0.6 * (after - before))
            frame[np.ix_(~whole, ~whole)] = mode.frame
            return replace(mode, place=whole_place(mode.place[None])[0], frame=frame)

        starts = np.vstack([hints, *(mode.place for mode in near)])[:, ~whole]
        search = first_modes if near else partial(find_modes, swaps=swaps)
        return list(map(embedded, search(lambda z: f(whole_place(z)), starts, rng=rng)))

    return _explored([len(own) for own in values.values()], modes_of)


def _explored(
    sizes: Sequence[int], modes_of: Callable[[_Choice, list[Mode]], list[Mode]]
) -> list[Mode]:
    """The modes of every choice that matters: any failed climbs first, and then the widest."""
    seen = {x: modes_of(x, []) for x in ((0,) * len(sizes), tuple(size - 1 for size in sizes))}
    waiting, top = {choice: _mass(modes) for choice, modes in seen.items()}, -np.inf
    while waiting and waiting[choice := max(waiting, key=waiting.__getitem__)] >= top - _SLIGHT:
        if (mass := waiting.pop(choice)) < np.inf:
            top = max(top, mass)
        for place, size in enumerate(sizes):
            for other in ((*choice[:place], i, *choice[place + 1 :]) for i in range(size)):
                if other not in seen:
                    seen[other] = modes_of(other, seen[choice])
                    waiting[other] = _mass(seen[other])
        if len(seen) > _MOST_CHOICES:
            raise AccuracyError(
                f"Over {_MOST_CHOICES} choices of spikes, slabs or integers may matter. {ADVICE}"
            )
    modes = [replace(mode, chosen=True) for own in seen.values() for mode in own]
    return sorted(modes, key=lambda mode: (mode.converged, -mode.log_volume))


def _mass(modes: list[Mode]) -> float:
    """The greatest log mass, which is not known where a climb has failed."""
    return max((mode.log_mass if mode.converged else np.inf for mode in modes), default=-np.inf)


def _moved(target: Target, place: Array) -> list[Mode]:
    """The mode above a place, or above the same with a hint's coordinates, if that is higher."""
    hints, f = target.integrand.pair.hints, target.row(0)
    starts = np.vstack([place, np.where(np.isnan(hints), place, target.unconstrained(hints))])
    heights = f(starts)
    if heights[best := heights.argmax()] == -np.inf:
        return []
    found = climb(f, Mode(starts[best], np.eye(len(place)), heights[best]), [])
    return [found] if found else []
