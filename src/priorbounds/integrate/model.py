"""Measures that the user wrote down, as a source of points."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from priorbounds._lazy import lazy
from priorbounds._types import Array, Bet, Function
from priorbounds.errors import ImproperError
from priorbounds.integrate.integrand import Integrand, NoMassError
from priorbounds.integrate.lines import Verdict
from priorbounds.integrate.quadrature import Quadrature, Solution
from priorbounds.integrate.settings import Settings
from priorbounds.integrate.verdicts import where_infinite
from priorbounds.measures.pair import Pair
from priorbounds.points.finite import align
from priorbounds.points.functions import Term
from priorbounds.points.named import Points
from priorbounds.points.payoffs import Answers, Payoffs, side_by_side
from priorbounds.points.source import Query


def improper(where: str, what: str = "The posterior") -> ImproperError:
    return ImproperError(
        f"{what} has infinite mass as {where}, so it cannot be normalised. Condition on a set of "
        "finite mass with .given(...), or view its shape with pb.marginal(...)."
    )


@dataclass(frozen=True, eq=False)
class Model:
    """The `Source` of a pair of measures. Nothing is evaluated until the first question."""

    pair: Pair
    settings: Settings

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.pair, self.settings)  # without the points, which it can make again

    @property
    def adaptive(self) -> bool:
        return True

    @lazy
    def quadrature(self) -> Quadrature:
        return Quadrature(Integrand(self.pair), self.settings.wanted(self.pair.space.size))

    def update(self, log_likelihood: Function, hints: Any) -> Model:
        return replace(self, pair=self.pair.both(lambda m: m.update(log_likelihood, hints=hints)))

    def given(self, event: Bet) -> Model:
        return replace(self, pair=self.pair.both(lambda m: m.given(event)))

    def fixing(self, values: Mapping[str, Any]) -> Model:
        return replace(self, pair=self.pair.both(lambda m: m.given(**values)))

    def describe(self) -> str:
        if self.pair.k is not None:
            return f"{self.pair.lower}, k = {self.pair.k:g}"
        return f"{self.pair.lower}, {self.pair.upper}"

    def answer(self, query: Query) -> Answers:
        if self._needs_tilting(query):
            return self._tilted_answer(query)
        return self._solve(query).answers

    def payoffs(self, query: Query) -> Payoffs:
        return self._solve(query, graded=True).payoffs

    def _solve(self, query: Query, graded: bool = False) -> Solution:
        layout, grid, _ = self.quadrature.first
        verdict = grid.verdicts[0, 0]
        if verdict == Verdict.INFINITE and query.needs != "sums":
            what = "The measure" if self.pair.k is not None else "The lower measure"
            raise improper(where_infinite(layout, grid, 0), what)
        solution = self.quadrature.solve(query, graded=graded)
        answers = solution.answers
        if (doubt := grid.verdicts[:, 0] == Verdict.UNDETERMINED).any():
            raise answers.inaccurate(
                f"float64 cannot tell whether the mass is finite as "
                f"{where_infinite(layout, grid, int(np.argmax(doubt)))}. Condition on a set that "
                "stops short of that with .given(...), or take the parameter's logarithm."
            )
        needed = self.settings.accepted(self.pair.space.size)
        resolved = np.all(answers.errors <= 2.0**-44 * np.abs(answers.values))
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
            model = self.given(tilt.positive).update(tilt.log_size, None)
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

    def positive(self, points: Points) -> Any:
        return np.any(self._bets(points) != 0, axis=0)

    def log_size(self, points: Points) -> Array:
        return np.asarray(np.log(np.abs(self._bets(points)).sum(axis=0)))

    def share(self, which: int) -> Callable[[Points], Array]:
        def bet(points: Points) -> Array:
            bets = self._bets(points)
            return np.nan_to_num(bets[which] / np.abs(bets).sum(axis=0))

        return bet
