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
from priorbounds.draws.chains import MIN_BEYOND, Chains
from priorbounds.draws.smoother import Smoother
from priorbounds.points.functions import Parameters, Term
from priorbounds.points.named import UNNAMED, Named, as_named
from priorbounds.points.payoffs import Answers, Optimum, Payoffs, sizes_of
from priorbounds.points.source import Query
from priorbounds.points.weights import Scaled, Weights
from priorbounds.results import Fault

MAX_VARIED = 3
_ROUNDS = 20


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
        own, every = (self._is_own_score(query), Chains(**self.shared()))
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
            scores = self._smoother(payoffs.b)
            crossed, whole = (query.question(replace(payoffs, score=score)) for score in scores)
            values = _values(crossed)
            scant = ~np.isfinite(values)
        else:
            if payoffs.scaled.infinite is not None:
                raise ValueError("With vary, k must be finite and the lower prior must have mass.")
            single = query.question(replace(payoffs, weights=self.weights.base))
            followed = (self._follow(query, payoffs, *each) for each in enumerate(single))
            crossed, whole, few = zip(*followed, strict=True)
            values, scant = _values(crossed), np.array(few)
            if len(values) % 2 == 0:  # noise alone can make bounds cross
                crosses = np.repeat(values[0::2] > values[1::2], 2, axis=0)
                values = np.where(crosses, _values(single), values)
        errors, faults = self.judge(payoffs, crossed)
        faults[scant & (faults == Fault.NONE)] = Fault.FEW_BEYOND
        # A fit that is blind to a draw errs inwards, and one that has seen it errs outwards.
        seen = _values(whole)
        gap = np.subtract(seen, values, out=np.zeros(seen.shape), where=seen != values)
        return values, np.hypot(errors, gap), faults

    def _follow(
        self, query: Query, payoffs: Payoffs, index: int, optimum: Optimum
    ) -> tuple[Optimum, Optimum, Mask]:
        """One optimum under the member that its cross-fitted score picks, the same by its other
        score, and the rows where a set too small to be fitted could decide it."""
        scaled, among = payoffs.scaled, optimum.among
        if not optimum.judged:
            return optimum, optimum, np.zeros(len(payoffs.b), bool)

        def under(sets: list[Mask]) -> Optimum:
            if among is not None:
                return among([scaled.member(at_upper) for at_upper in sets])
            member = Weights(scaled.member(sets[-1]), log_scale=scaled.log_scale)
            return query.question(replace(payoffs, weights=member))[index]

        sets, live = [np.zeros((2, *payoffs.b.shape), bool)], np.arange(len(payoffs.b))
        while len(live) and len(sets) <= _ROUNDS:
            gain = (optimum.onward or optimum.gain)()
            sets.append(sets[-1].copy())
            sets[-1][:, live] = self._smoother(gain[live]) > 0
            members = optimum.weights.member(False), scaled.member(sets[-1][0])
            live = live[_improves(gain, *members)[live]]
            optimum = under([crossed for crossed, _ in sets])
        scant = _hangs_on_few(optimum.gain(), scaled, sets[-1][0])
        return optimum, under([whole for _, whole in sets]), scant

    def describe(self) -> str:
        return f"{super().describe()}, varying {', '.join(self.vary)}"


def _values(optima: Sequence[Optimum]) -> Array:
    return np.array([optimum.value for optimum in optima])


def _improves(gain: Array, old: Array, new: Array) -> Mask:
    """Whether the new member's mean gain is above the old one's by more than a little noise."""
    gain = gain / sizes_of(gain)
    before, after = (w / w.sum(axis=1, keepdims=True) * gain for w in np.broadcast_arrays(old, new))
    return np.asarray(np.sum(after - before, axis=1) > np.linalg.norm(after, axis=1) / 2)


def _hangs_on_few(gain: Array, weights: Scaled, at_upper: Mask) -> Mask:
    """Whether raising a few gainful draws from L to U would outweigh a member's noise."""
    gain = gain / sizes_of(gain)
    raised = (weights.member(True) - weights.member(False)) * np.maximum(gain, 0)
    one = np.square(raised).sum(axis=1) / np.maximum(raised.sum(axis=1), np.finfo(float).tiny)
    noise = np.linalg.norm(weights.member(at_upper) * gain, axis=1)
    return np.asarray(noise < one * MIN_BEYOND**0.5)


def varying(chains: Chains, names: Sequence[str], tilt: Array | float = 0.0) -> Chains:
    """The class in which only the prior of the named parameters, or scalars, may change."""
    values = Term(Parameters(list(dict.fromkeys(names)))).on(chains.points)
    if not (finite := np.isfinite(values.rows)).all():
        values.refuse_non_finite(~finite, chains.points)
    named = as_named(chains.points)
    if len(set(values.labels)) == sum(array[0].size for array in named.values()):
        return Chains(**chains.shared())
    if len(values.labels) > MAX_VARIED:
        raise ValueError(
            f"vary names {len(values.labels)} scalars, past the limit of {MAX_VARIED}: no sample "
            'shows an expectation given more. Name fewer, as in "theta[0]", or leave vary out.'
        )
    return Varied(**chains.shared(), vary=values.labels, tilt=tilt)
