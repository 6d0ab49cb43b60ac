"""Draws in which only the marginal prior of a few parameters is in doubt.

A member may then switch between L and U only as a function of those parameters, so the switch
follows the *score*: the expected gain given them. Any question can be answered from its gains
alone. Ask it under one member, switch to U where the score is positive, and ask again. The score
only chooses the weights, and the answer always comes from the raw draws.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from priorbounds._lazy import lazy
from priorbounds._types import Array, Faults, Mask
from priorbounds.draws.chains import Chains
from priorbounds.draws.smoother import Smoother
from priorbounds.points.functions import Parameters, Term
from priorbounds.points.named import UNNAMED, Named, as_named
from priorbounds.points.payoffs import Answers, Optimum, Payoffs
from priorbounds.points.source import Query
from priorbounds.points.weights import Weights

MAX_VARIED = 3
_ROUNDS = 5


@dataclass(frozen=True, eq=False)
class Varied(Chains):
    """``vary`` holds the labels of the scalars. ``tilt`` is the part of log u that they decide."""

    vary: Sequence[str]
    tilt: Array | float = 0.0
    restricted = True

    @property
    def _named(self) -> Named:
        return as_named(self.points)

    @lazy
    def _smoother(self) -> Smoother:
        logs = self.weights.top.logs(int(self.draws.starts[-1]))[0][0]
        logs = np.subtract(logs, self.tilt, out=logs.copy(), where=logs > -np.inf)
        return Smoother(
            np.array([self._named[label] for label in self.vary], float), np.exp(logs - logs.max())
        )

    def _is_own_score(self, query: Query) -> Mask:
        """Which rows depend on the varied scalars alone: shuffling the rest changes nothing."""
        if isinstance(query.b.bet, str) and query.c is None:
            return np.isin(query.b.on(self.points).labels, self.vary)
        named = self._named
        order = np.random.default_rng(0).permutation(int(self.draws.starts[-1]))
        shuffled = named.with_arrays({name: array[order] for name, array in named.items()})
        for label in self.vary:
            shuffled[label][...] = named[label]
        other = replace(self, points=shuffled if self.points is named else shuffled[UNNAMED])
        try:
            _, b, c, _ = other._evaluate(replace(query, lenient=True))
        except ValueError:  # the bet needs the parameters to go together
            return np.zeros(1, bool)
        _, own_b, own_c, _ = self._evaluate(query)
        return np.asarray(np.all(b == own_b, axis=1) & (c is None or np.all(c == own_c, axis=1)))

    def answer(self, query: Query) -> Answers:
        own, every = (
            self._is_own_score(query),
            Chains(self.points, self.weights, self.draws, self.base),
        )
        if own.all():
            return every.answer(query)
        found = super().answer(query)
        if not own.any():
            return found
        exact = every.answer(query)
        fields = {
            name: np.where(own, getattr(exact, name), getattr(found, name))
            for name in ("values", "errors", "faults")
        }
        return replace(found, **fields)

    def solve(self, query: Query, payoffs: Payoffs) -> tuple[Array, Array, Faults]:
        if query.needs == "lower":
            crossed, whole = (
                query.question(replace(payoffs, score=s)) for s in self._smoother(payoffs.b)
            )
        else:
            if payoffs.scaled.infinite is not None:
                raise ValueError("With vary, k must be finite and the lower prior must have mass.")
            single = query.question(replace(payoffs, weights=self.weights.base))
            crossed, whole = zip(
                *(self._follow(query, payoffs, i, optimum) for i, optimum in enumerate(single)),
                strict=True,
            )
        values, seen = (
            np.array([optimum.value for optimum in optima]) for optima in (crossed, whole)
        )
        errors, faults = self.judge(payoffs, crossed)
        if query.needs != "lower" and len(values) % 2 == 0:  # noise alone can make bounds cross
            base = np.array([optimum.value for optimum in single])
            values = np.where(np.repeat(values[0::2] > values[1::2], 2, axis=0), base, values)
        # A fit that is blind to a draw errs inwards, and one that has seen it errs outwards.
        with np.errstate(invalid="ignore"):
            return (
                values,
                np.hypot(errors, np.where(seen == values, 0.0, (seen - values) / 2)),
                faults,
            )

    def _follow(
        self, query: Query, payoffs: Payoffs, index: int, optimum: Optimum
    ) -> tuple[Optimum, Optimum]:
        """One optimum under the member that its cross-fitted score picks, and its other score."""
        scaled, gain = payoffs.scaled, optimum.gain()
        if not optimum.judged:
            return optimum, optimum

        def under(score: Array) -> Optimum:
            member = Weights(scaled.member(score > 0), log_scale=scaled.log_scale)
            return query.question(replace(payoffs, weights=member))[index]

        last = np.zeros(gain.shape, bool)
        for _ in range(_ROUNDS):
            crossed, whole = self._smoother(gain)
            optimum = under(crossed)
            if np.mean(last != (last := crossed > 0), axis=1).max() < 0.01:
                break
            gain = (gain + optimum.gain()) / 2 if optimum.mixed else optimum.gain()
        return optimum, under(whole)

    def describe(self) -> str:
        return f"{super().describe()}, varying {', '.join(self.vary)}"


def varying(chains: Chains, names: Sequence[str], tilt: Array | float = 0.0) -> Chains:
    """The class in which only the prior of the named parameters, or scalars, may change."""
    values = Term(Parameters(list(dict.fromkeys(names)))).on(chains.points)
    if not (finite := np.isfinite(values.rows)).all():
        values.refuse_non_finite(~finite, chains.points)
    named = as_named(chains.points)
    if len(set(values.labels)) == sum(array[0].size for array in named.values()):
        return Chains(chains.points, chains.weights, chains.draws, chains.base)
    if len(values.labels) > MAX_VARIED:
        raise ValueError(
            f"vary names {len(values.labels)} scalars, past the limit of {MAX_VARIED}: no sample "
            'shows an expectation given more. Name fewer, as in "theta[0]", or leave vary out.'
        )
    return Varied(chains.points, chains.weights, chains.draws, chains.base, values.labels, tilt)
