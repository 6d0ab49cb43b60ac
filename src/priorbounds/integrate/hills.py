"""A short way to the bounds on a mean, for the commonest posteriors: one smooth hill each.

A hill's tails need only be bounded, and polynomials follow it across a cut, so one set of nodes
serves. Any doubt leaves a problem to `Quadrature`, which answers every question on any shape.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import numpy as np

from priorbounds._core.means import Solution
from priorbounds._core.polynomials import Rule
from priorbounds._lazy import lazy
from priorbounds._types import Array, Indices, Mask
from priorbounds.integrate import islands
from priorbounds.integrate.along import Along
from priorbounds.integrate.axis import axis_of
from priorbounds.integrate.covers import LineCover, PlaneCover, Rough, Searched
from priorbounds.integrate.integrand import Integrand, bet_on
from priorbounds.integrate.rugged import rugged_axes
from priorbounds.integrate.settings import attainable
from priorbounds.integrate.steps import standouts
from priorbounds.points.functions import Term, Values

#: The nodes on a panel at each attempt, and the mass left outside as a share of the tolerance.
_LOOSE, _TIGHT = [(40, 5e-6), (96, 1e-8)], [(64, 1e-6), (128, 1e-10)]
_ON_PLANE = [(48, 1e-4), (96, 1e-8)]
_FIRST = np.zeros(1, np.intp)
_rule = cache(Rule)


class Means(NamedTuple):
    """For the ``solved`` problems, a ``table`` shaped (field, scalar of the bet, problem).

    The fields are both bounds, with ``moments`` b_N, sigma_N and k_N, and the bounds' errors.
    """

    table: Array
    solved: Mask
    bet: Values


@dataclass(eq=False)
class Hills:
    integrand: Integrand
    rtol: float
    loosest: float = 0.0  # to which a single problem's tolerance may yield to rounding
    _covers: dict[tuple[int, float], LineCover | PlaneCover] = field(default_factory=dict)

    @lazy
    def searched(self) -> Searched | None:
        """The first probes, unless the densities are known not to be smooth."""
        pair, count = self.integrand.pair, self.integrand.count
        axes, along = pair.space.axes, Along(self.integrand, 0, np.arange(count))
        if pair.space.has_integers or pair.gap >= 10 or pair.marked:
            return None
        if len(axes) == 1:
            return Searched.of(axis_of(axes[0], (), (), (), self.integrand.fineness), count, along)
        rough = Rough(along, axis_of(axes[1], (), (), (), 0))
        return Searched.of(axis_of(axes[0], (), (), (), 0, 80), count, rough)

    @lazy
    def swept(self) -> islands.Sweep | None:
        """A sweep around a single problem, if that is one hill and nothing else."""
        if self.searched is None or not self.searched.plain[0]:
            return None
        cover = self._cover(self._attempts[0], _FIRST)
        if isinstance(cover, PlaneCover):
            nodes, masses = cover.coordinates, cover.masses
            if not (np.isfinite(masses).all() and masses.any()):
                return None
            more = islands.on_plane(self.integrand, nodes, masses)[1]
            lone = not (more or rugged_axes(self.integrand, nodes[masses.argmax()]))
            return islands.ON_PLANE if lone else None
        return cover.sweep if islands.one_peak(*cover.sweep, cover.top.log_mass) else None

    @lazy
    def _attempts(self) -> list[tuple[int, float]]:
        usual = _LOOSE if self.integrand.pair.space.size == 1 else _ON_PLANE
        return _TIGHT if self.rtol < 1e-8 else usual

    def _cover(self, attempt: tuple[int, float], problems: Indices) -> LineCover | PlaneCover:
        known = self._covers.get(attempt)
        if known is None or self.integrand.count > 1:
            assert self.searched is not None
            nodes, share = attempt
            share *= self.rtol / (self.integrand.pair.k or 1)
            given = self.searched, problems, _rule(nodes), share
            if self.integrand.pair.space.size > 1:
                known = PlaneCover(*given)
            else:
                first = attempt is self._attempts[0]
                known = LineCover(*given, first and self.integrand.likelihood is None)
            self._covers[attempt] = known
        return known

    def lone_mean(self, term: Term, moments: bool = False) -> Means | None:
        """The answer to a single problem, if that is one hill and the tolerance is reached."""
        if not self.swept or (callable(term.bet) and self._stands_out(term, self.swept[0])):
            return None
        found = self.means(term, moments)
        return found if found is not None and found.solved[0] else None

    def _stands_out(self, term: Term, x: Array) -> bool:
        """Whether a bet has a step, a kink or a spike among the nodes of a single problem."""
        cover, space = self._cover(self._attempts[0], _FIRST), self.integrand.pair.space
        if isinstance(cover, PlaneCover):
            sweeps = islands.cross(self.integrand, cover.coordinates, cover.masses)
        else:
            sweeps = [x[slice(*x.searchsorted(cover.top.x[0, [0, -2]])), None]]
        return any(standouts([term], space, sweep).any() for sweep in sweeps)

    def means(self, term: Term, moments: bool = False) -> Means | None:
        """The answers that reach the tolerance, if any problem is worth an attempt."""
        if self.searched is None:
            return None
        found, left = None, self.searched.plain.nonzero()[0]
        k, count, power = self.integrand.pair.k or 1.0, self.integrand.count, 1 + moments
        for attempt in self._attempts if len(left) else []:
            cover = self._cover(attempt, left)
            bet = bet_on(term, self.integrand.pair.space, cover.coordinates)
            if found is None:
                table = np.empty((4 + 3 * moments, len(bet.rows), count))
                found = Means(table, np.zeros(count, bool), bet)
            rtol = attainable(self.rtol, self.loosest, cover.top.log_mass)
            solution = Solution(cover.top, cover.inner, bet.rows, power, k, rtol)
            swept = self.integrand.likelihood is None and self.swept  # it sees between the nodes
            misfit = cover.top.misfit(*swept) if swept else 0.0
            outside = cover.beyond(term, solution.about, power)
            if solution.judge(outside, misfit, found.table, found.solved):
                break
            left = left[~found.solved[left]]
        return found
