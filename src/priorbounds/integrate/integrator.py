"""One pair of measures under quadrature: every answer is accurate, or there is an error."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from priorbounds._lazy import lazy
from priorbounds._types import Array
from priorbounds.bounds.density import Densities
from priorbounds.bounds.ratio import ratio
from priorbounds.errors import ImproperError, improper
from priorbounds.integrate.densities import densities
from priorbounds.integrate.hills import Hills
from priorbounds.integrate.integrand import Integrand, NoMassError
from priorbounds.integrate.lines import Verdict
from priorbounds.integrate.mistakes import vetted
from priorbounds.integrate.quadrature import Quadrature, Solution
from priorbounds.integrate.regions import SPECK, speck
from priorbounds.integrate.settings import Settings
from priorbounds.measures.measure import Measure
from priorbounds.measures.pair import Pair
from priorbounds.points.finite import align
from priorbounds.points.functions import Term
from priorbounds.points.named import Points
from priorbounds.points.payoffs import Answers, Payoffs, side_by_side
from priorbounds.points.source import Query


@dataclass(eq=False)
class Integrator:
    pair: Pair
    settings: Settings

    def __post_init__(self) -> None:
        if self.pair.space.size > 2:
            raise ValueError(
                f"Quadrature takes one or two parameters, not {self.pair.space.size}. "
                'Use method="auto" or "sampling".'
            )

    @lazy
    def hills(self) -> Hills:
        size, settings = self.pair.space.size, self.settings
        integrand = Integrand(self.pair)  # on a line, a hill's nodes all come in one call
        return Hills(
            vetted(integrand) if size > 1 else integrand,
            settings.wanted(size),
            settings.accepted(size) / 20,
        )

    @lazy
    def quadrature(self) -> Quadrature:
        hills = self.hills
        integrand = vetted(hills.integrand) if self.pair.space.size == 1 else hills.integrand
        return Quadrature(integrand, hills.rtol, hills.swept, hills.loosest)

    def answer(self, query: Query) -> Answers:
        if query.question is ratio and query.c is None and (found := self.hills.lone_mean(query.b)):
            values, errors = found.table[:2, :, 0], found.table[2:, :, 0]
            faults = np.zeros(values.shape, np.int8)
            return Answers(values, errors, faults, found.bet.shape, found.bet.labels)
        if isinstance(query.question, Densities):
            return densities(self.quadrature, self.answer, query.b, query.question.places)
        if self._needs_tilting(query):
            return self._tilted_answer(query)
        solution = self._solve(query)
        if query.b.event and self.pair.space.size == 2 and not self.pair.space.has_integers:
            return self._with_specks(query, solution)
        return solution.answers

    def _with_specks(self, query: Query, solution: Solution) -> Answers:
        """An event that is the same at every node of a plane may still differ between two lines."""
        layout, grid, _ = self.quadrature.first
        if grid.verdicts.any() or (varies := np.ptp(b := solution.payoffs.b, axis=1) > 0).all():
            return solution.answers
        likely, rows = layout.coordinates(grid)[grid.notable], np.flatnonzero(~varies).tolist()
        hints = np.vstack([speck(self.pair, query.b.entry(i), b[i, 0], likely) for i in rows])
        if len(hints):
            solution = replace(self, pair=self.pair.hinted(hints))._solve(query)
        doubt = min(SPECK * (self.pair.k or np.exp(np.ptp(grid.log_masses))), 1)
        errors = solution.answers.errors + doubt * (np.ptp(solution.payoffs.b, axis=1) == 0)
        return replace(solution.answers, errors=errors)

    def payoffs(self, query: Query) -> Payoffs:
        return self._solve(query, graded=True).payoffs

    def _solve(self, query: Query, graded: bool = False) -> Solution:
        layout, grid, (error,) = self.quadrature.first
        verdict = grid.verdicts[0, 0]
        if verdict == Verdict.INFINITE and query.needs != "sums":
            raise improper(layout.where_infinite(grid, 0), self.pair.k is None)
        solution = self.quadrature.solve(query, graded=graded)
        answers = solution.answers
        if (doubt := grid.verdicts[:, 0] == Verdict.UNDETERMINED).any():
            raise answers.inaccurate(
                f"float64 cannot tell whether the mass is finite as "
                f"{layout.where_infinite(grid, int(np.argmax(doubt)))}. Condition on a set that "
                "stops short of that with .given(...), or take the parameter's logarithm."
            )
        if np.isinf(answers.errors).any() and (self.pair.k == np.inf or grid.verdicts[-1, 0]):
            raise answers.inaccurate(
                "A member may put all its mass at an end of the support, and float64 cannot tell "
                "how far the bet goes there. Condition on a bounded set with .given(...)."
            )
        needed = self.settings.accepted(self.pair.space.size)
        with np.errstate(invalid="ignore"):  # an error may be large for the spread, yet nothing
            width = np.nan_to_num(np.ptp(answers.values[:2], axis=0), posinf=0.0)
        resolved = np.all(answers.errors <= 2.0**-44 * np.abs(answers.values) + 1e-11 * width)
        resolved &= grid.outer is None or error < 0.05  # on a plane, a pole may look like a peak
        if not (solution.relative[0] <= needed or resolved or query.rough):
            raise answers.inaccurate(
                f"Quadrature stopped at a relative error of {solution.relative[0]:.1e}, short of "
                f"{needed:.0e}. The functions may be noisy, or have poles that need hints, or "
                "the mass may lie where floats are too sparse: centre or transform the parameter. "
                "To accept less, call .using(rtol=...)."
            )
        return solution

    def _needs_tilting(self, query: Query) -> bool:
        """Whether the mass says nothing of where an integral or a ratio of integrals lies."""
        if query.needs != "sums" and query.c is None:
            return False
        if self.quadrature.grid.verdicts[-1 if query.c is None else 0, 0]:
            return True
        return query.c is not None and self.quadrature.diverges(query.c)

    def _tilted_answer(self, query: Query) -> Answers:
        """Q(b) is (wQ)(b / w), with w = |b| + |c|. That has finite mass if the integrals exist."""
        values, parts = self.quadrature.shape_of(query), []
        for row in range(len(values.labels)):
            tilt = _Tilt(query, row)
            model = replace(self, pair=self.pair.both(tilt.applied))
            scalar = replace(query, b=Term(tilt.share(0)), c=query.c and Term(tilt.share(1)))
            try:
                parts.append(model._solve(scalar).answers)
            except NoMassError:  # the bet is zero wherever there is mass
                parts.append(self.quadrature.solve(replace(scalar, b=Term(0.0))).answers)
            except ImproperError as error:
                if query.c is None:
                    raise
                raise ImproperError(f"b or c is not integrable. Times |b| + |c|: {error}") from None
        return side_by_side(parts, values.shape, values.labels)


@dataclass(frozen=True)
class _Tilt:
    """One scalar of a query's bets, as a size and each bet's share of it."""

    query: Query
    row: int

    def _bets(self, points: Points) -> Array:
        values = self.query.b.on(points)
        if self.query.c is None:
            return values.rows[self.row, None]
        divisor = self.query.c.on(points)
        return np.array(
            [x[self.row] for x in align(values, values.rows, divisor, divisor.rows)[1:]]
        )

    def applied(self, measure: Measure) -> Measure:
        return measure.given(self.positive).update(self.log_size)

    def positive(self, points: Points) -> Any:
        return np.any(self._bets(points) != 0, axis=0)

    def log_size(self, points: Points) -> Array:
        return np.asarray(np.log(np.abs(self._bets(points)).sum(axis=0)))

    def share(self, which: int) -> Callable[[Points], Array]:
        def bet(points: Points) -> Array:
            bets = self._bets(points)
            return np.asarray(np.nan_to_num(bets[which] / np.abs(bets).sum(axis=0)))

        return bet
