"""A finite space: points and weights that are given, on which every answer is exact."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from priorbounds import _checks
from priorbounds._threads import in_parallel
from priorbounds._types import Array, Bet, Faults, Function, Mask
from priorbounds.points.functions import Values, call_scalar, event_on, refuse_at
from priorbounds.points.named import Named, Points, size_of
from priorbounds.points.payoffs import Answers, Optimum, Payoffs
from priorbounds.points.source import Query
from priorbounds.points.weights import Weights
from priorbounds.results import Fault

# Rows are solved about this many values at a time, which bounds the working memory.
_CHUNK_VALUES = 2**19


@dataclass(frozen=True, eq=False)
class FiniteSpace:
    """The `Source` of fixed points. Sources that sample add their errors in `judge`."""

    points: Points
    weights: Weights
    adaptive = False
    restricted = False
    _over_chunks = staticmethod(in_parallel)

    def answer(self, query: Query) -> Answers:
        values, b, c, broken = self._evaluate(query)
        step = max(1, _CHUNK_VALUES // b.shape[1])

        def chunk(start: int) -> tuple[Array, Array, Faults]:
            rows = slice(start, start + step)
            own = None if c is None else c[rows]
            return self.solve(query, Payoffs(b[rows], self.weights, own, self.points))

        parts = self._over_chunks(chunk, range(0, len(b), step))
        found, errors, faults = (np.concatenate(part, axis=1) for part in zip(*parts, strict=True))
        found[:, broken], faults[:, broken] = np.nan, Fault.NON_FINITE
        return Answers(found, errors, faults, values.shape, values.labels)

    def solve(self, query: Query, payoffs: Payoffs) -> tuple[Array, Array, Faults]:
        """Values, errors and faults for some rows, each shaped (optimum, row)."""
        optima = query.question(payoffs)
        found = np.array([optimum.value for optimum in optima]).reshape(-1, len(payoffs.b))
        errors, faults = np.zeros(found.shape), np.zeros(found.shape, np.int8)
        if not query.rough:
            judged = [i for i, optimum in enumerate(optima) if optimum.judged]
            errors[judged], faults[judged] = self.judge(payoffs, [optima[i] for i in judged])
        return found, errors, faults

    def judge(self, payoffs: Payoffs, optima: Sequence[Optimum]) -> tuple[Array, Faults]:
        """The errors and faults of optima, of which a finite space has none."""
        shape = len(optima), len(payoffs.b)
        return np.zeros(shape), np.zeros(shape, np.int8)

    def payoffs(self, query: Query) -> Payoffs:
        _, b, c, _ = self._evaluate(query)
        return Payoffs(b, self.weights, c, self.points)

    def update(self, log_likelihood: Function, hints: Any) -> Self:
        values = call_scalar(log_likelihood, self.points, "log_likelihood")
        if self.weights.live is not None:
            values = np.where(self.weights.live[0], values, -np.inf)
        remedy = "It must be a number or -inf wherever there is mass."
        refuse_at(~(values < np.inf), values, self.points, "log_likelihood", remedy)
        return replace(self, weights=self.weights.tilted(values))

    def given(self, event: Bet) -> Self:
        return replace(self, weights=self.weights.restricted(event_on(event, self.points)))

    def fixing(self, values: Mapping[str, Any]) -> Self:
        if not isinstance(self.points, Named):
            raise ValueError(f"The parameter has no name, so {', '.join(values)} cannot be fixed.")
        inside = np.ones(size_of(self.points), bool)
        for name, value in values.items():
            equal = self.points[name] == _checks.floats(value, name)
            inside &= equal.reshape(len(inside), -1).all(axis=1)
        return replace(self, weights=self.weights.restricted(inside))

    def with_k(self, k: float) -> Self:
        lower = self.weights.logs(size_of(self.points))[0] if k == np.inf else self.weights.lower
        log = self.weights.log or k == np.inf
        return replace(self, weights=replace(self.weights, lower=lower, upper=None, k=k, log=log))

    def describe(self) -> str:
        return f"{size_of(self.points)} weighted points, {self._class()}"

    def _class(self) -> str:
        return f"k = {self.weights.k:g}" if self.weights.upper is None else "with l and u"

    def _evaluate(self, query: Query) -> tuple[Values, Array, Array | None, Mask]:
        """The bet, its rows and the denominator's made finite, and the rows that were not."""
        if self.weights.live is not None and not self.weights.live.any():
            raise ValueError(
                "No mass is left: the event given, or the likelihood, is zero at every weighted "
                "point. Condition on a set that holds some of them."
            )
        values = query.b.on(self.points)
        b, broken = self._finite_rows(values, query.lenient)
        if query.c is None:
            return values, b, None, broken
        divisor = query.c.on(self.points)
        values, b, c = align(values, b, divisor, self._finite_rows(divisor, False)[0])
        return values, b, c, np.zeros(len(b), bool)

    def _finite_rows(self, values: Values, lenient: bool) -> tuple[Array, Mask]:
        rows, live = values.rows, self.weights.live
        if live is not None:  # what a bet pays where no member has mass cannot matter
            rows = np.where(live, rows, rows[:, np.argmax(live), None])
        broken = np.asarray(~np.isfinite(rows).all(axis=1))
        if broken.any():
            if not lenient:
                bad = ~np.isfinite(values.rows)
                values.refuse_non_finite(bad if live is None else bad & live, self.points)
            rows = np.where(broken[:, None], 0.0, rows)
        return rows, broken


def align(values: Values, b: Array, divisor: Values, c: Array) -> tuple[Values, Array, Array]:
    """Broadcast the rows of a ratio's two bets against each other."""
    if values.shape == divisor.shape:
        return values, b, c
    try:
        b, c = np.broadcast_arrays(b.reshape(*values.shape, -1), c.reshape(*divisor.shape, -1))
    except ValueError:
        raise ValueError(
            f"b has shape {values.shape} at each point and c has {divisor.shape}. "
            "They must broadcast against each other."
        ) from None
    shape, n = b.shape[:-1], b.shape[-1]
    values = values if shape == values.shape else Values(values.rows, shape, "ratio")
    return values, b.reshape(-1, n), c.reshape(-1, n)
