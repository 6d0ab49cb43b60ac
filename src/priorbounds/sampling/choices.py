"""The modes of a product of sums, as when each of several parameters has a spike and a slab.

Each choice of one term from every sum is a smooth measure, which is climbed alone. The search
changes one term at a time, and goes on from the choices that have some mass.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from priorbounds._types import Array
from priorbounds.errors import AccuracyError
from priorbounds.measures.factors import Factor, Product, expanded
from priorbounds.measures.measure import Measure
from priorbounds.measures.pair import Pair
from priorbounds.sampling.modes import Mode, climb
from priorbounds.sampling.target import Target
from priorbounds.sampling.tempering import ADVICE
from priorbounds.sampling.walls import rounded

_MOST_CHOICES, _SLIGHT = 1024, 10
_Choice: TypeAlias = tuple[int, ...]


def over_choices(
    target: Target, measure: Measure, sums: Sequence[Factor], search: Callable[[Target], list[Mode]]
) -> list[Mode]:
    """The modes of every choice that matters: any failed climbs first, and then the widest."""
    rest = tuple(factor for factor in measure.factors if factor not in sums)
    options = [expanded([factor]) for factor in sums]

    def chosen(choice: _Choice) -> tuple[float, Target]:
        terms: list[Product] = [own[i] for own, i in zip(options, choice, strict=True)]
        factors = tuple(itertools.chain(*(factors for _, factors in terms), rest))
        pair = Pair.around(measure._with(factors=factors, log_constant=0.0), 1.0)
        return sum(c for c, _ in terms), Target(replace(target.integrand, pair=pair))

    def modes_of(choice: _Choice, near: list[Mode]) -> list[Mode]:
        constant, own = chosen(choice)
        found = [x for mode in near for x in _moved(own, mode.place)] or search(own)
        found = [rounded(own.row(0), mode) for mode in found]
        return [replace(mode, height=mode.height + constant) for mode in found]

    last = tuple(len(own) - 1 for own in options)
    seen = {choice: modes_of(choice, []) for choice in ((0,) * len(sums), last)}
    waiting, top = {choice: _mass(modes) for choice, modes in seen.items()}, -np.inf
    while waiting and waiting[choice := max(waiting, key=waiting.__getitem__)] >= top - _SLIGHT:
        if (mass := waiting.pop(choice)) < np.inf:
            top = max(top, mass)
        for place, own in enumerate(options):
            for other in ((*choice[:place], i, *choice[place + 1 :]) for i in range(len(own))):
                if other not in seen:
                    seen[other] = modes_of(other, seen[choice][:4])
                    waiting[other] = _mass(seen[other])
        if len(seen) > _MOST_CHOICES:
            raise AccuracyError(
                f"Over {_MOST_CHOICES} choices of terms in the prior's sums may matter. {ADVICE}"
            )
    modes = [mode for own in seen.values() for mode in own]
    return sorted(modes, key=lambda mode: (mode.converged, mode.height - mode.log_mass))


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
