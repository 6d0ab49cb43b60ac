"""What a study is to compute, and the computing of some of its replicates."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from priorbounds._types import Array, Bet, Function, Indices, Mask
from priorbounds.bounds.asymptote import moments
from priorbounds.bounds.ratio import ratio
from priorbounds.errors import AccuracyError, ImproperError
from priorbounds.families import StudentT
from priorbounds.integrate.hills import Hills
from priorbounds.integrate.integrand import Integrand
from priorbounds.integrate.lines import Verdict
from priorbounds.integrate.quadrature import Quadrature
from priorbounds.model import Model
from priorbounds.points.functions import Parameters, Term, call_scalar
from priorbounds.points.named import Points, size_of, take
from priorbounds.points.payoffs import Optimum, Payoffs, Tails
from priorbounds.points.source import Query
from priorbounds.study.results import FIELDS, Status

_RTOL = 1e-6
# Statistics are drawn for this many replicates from one seed, since seeding a generator costs more
# than solving a posterior. It is part of what a checkpoint's seed means.
_BLOCK = 64

#: The log likelihood at each point, in the problem that it belongs to.
Likelihoods: TypeAlias = Callable[[Points, Indices], Array]


@dataclass(frozen=True)
class _Sparing:
    """`Tails` that keep quiet about the rows that have no mean, which would raise."""

    tails: Tails

    def lost(self) -> Mask:
        return np.asarray(self.tails.diverging(1)[0].all(axis=0))

    def diverging(self, power: int) -> Mask:
        found = self.tails.diverging(power).copy()
        found[0, :, self.lost()] = False
        return found

    def ends(self, measure: int) -> Array:
        return self.tails.ends(measure)


def _question(payoffs: Payoffs) -> list[Optimum]:
    """The bounds, b_N, sigma_N and k_N, with NaN for bounds where no member has a mean."""
    if payoffs.tails is None:
        return [*ratio(payoffs), *moments(payoffs)]
    tails = _Sparing(payoffs.tails)
    bounds = ratio(replace(payoffs, tails=tails))
    return [*(bound.unless(tails.lost(), np.nan) for bound in bounds), *moments(payoffs)]


@dataclass(frozen=True)
class _EachAlone:
    """A batch of likelihoods that can only be called one at a time."""

    likelihoods: Sequence[Function]

    def __call__(self, points: Points, problem: Indices) -> Array:
        order, values = np.argsort(problem, kind="stable"), np.empty(len(problem))
        for own in np.split(order, np.flatnonzero(np.diff(problem[order])) + 1):
            function = self.likelihoods[problem[own[0]]]
            function = getattr(function, "without_constant", function)
            values[own] = call_scalar(function, take(points, own), "The family's likelihood")
        return values


@dataclass(frozen=True)
class _Some:
    """Some of a batch's problems, numbered afresh."""

    batch: Likelihoods
    chosen: Indices

    def __call__(self, points: Points, problem: Indices) -> Array:
        return self.batch(points, self.chosen[problem])


@dataclass(frozen=True, eq=False)
class Plan:
    """All that a worker needs. A replicate's data depend on the seed and its own number alone."""

    prior: Model
    family: Any
    truth: Any
    sizes: Indices
    bet: Bet | Parameters
    seed: int

    @property
    def _rtol(self) -> float:
        return self.prior.settings.rtol or _RTOL

    @property
    def _batch_size(self) -> int:
        """The posteriors whose nodes fit in the cache together."""
        return 2048 if self.prior.pair.space.size == 1 else 24

    def chunk_size(self) -> int:
        """How many replicates are solved together. It never depends on the workers."""
        if not self.prior.adaptive:
            return 1
        by_nodes = self._batch_size // len(self.sizes)
        return max(1, min(by_nodes, 2**21 // int(self.sizes[-1]) if self.holds_data else by_nodes))

    @property
    def holds_data(self) -> bool:
        """Whether each stream is drawn in full, for want of sufficient statistics."""
        return isinstance(self.family, StudentT) or not self._has_streams()

    def _has_streams(self) -> bool:
        """Whether the family is one of ours, and not a user's that inherits from one."""
        return hasattr(self.family, "streams") and type(self.family).__module__.startswith(
            "priorbounds."
        )

    def _batch(self, replicates: range) -> Likelihoods:
        """The likelihoods of the problems, numbered replicate * len(sizes) + size."""
        each = 1 if self.holds_data else _BLOCK
        first, skipped = divmod(replicates.start, each)
        blocks = range(first, -(-replicates.stop // each))
        rngs = [np.random.default_rng([self.seed, block]) for block in blocks]
        if self._has_streams():
            batch: Likelihoods = self.family.streams(self.truth, self.sizes, rngs, each)
            problems = np.arange(len(replicates) * len(self.sizes))
            return _Some(batch, problems + skipped * len(self.sizes)) if skipped else batch
        likelihoods = []
        for rng in rngs:
            data = self.family.sample(self.truth, int(self.sizes[-1]), rng)
            if len(data) != self.sizes[-1]:
                raise ValueError(
                    f"The family's sample returned {len(data)} observations when asked for "
                    f"{self.sizes[-1]}. They must run along the first axis."
                )
            for n in self.sizes.tolist():
                family = self.family.head(n) if hasattr(self.family, "head") else self.family
                likelihoods.append(family.likelihood(data[:n]))
        return _EachAlone(likelihoods)

    def run(self, replicates: range, quantities: int) -> Array:
        """The `FIELDS` of some replicates, shaped (field, replicate, size, quantity)."""
        batch, count = self._batch(replicates), len(replicates) * len(self.sizes)
        found = np.full((len(FIELDS), count, quantities), np.nan)
        found[-1] = Status.UNRESOLVED
        if self.prior.adaptive:
            self._as_hills(batch, found)
            left, step = np.flatnonzero(found[-1, :, 0] == Status.UNRESOLVED), self._batch_size // 3
            for start in range(0, len(left), step):
                own = left[start : start + step]
                found[:, own] = self._together(_Some(batch, own), found[:, own])
        for problem in np.flatnonzero(found[-1, :, 0] == Status.UNRESOLVED).tolist():
            replicate, size = divmod(problem, len(self.sizes))
            self._alone(batch, problem, [self.seed, replicates[replicate], size], found[:, problem])
        lost = np.isnan(found[0]) & (found[-1] == Status.SOLVED)
        found[-1, lost] = Status.IMPROPER
        found[:-1, found[-1] != Status.SOLVED] = np.nan
        return found.reshape(len(FIELDS), len(replicates), len(self.sizes), quantities)

    def _as_hills(self, batch: Likelihoods, found: Array) -> None:
        integrand = Integrand(self.prior.pair, found.shape[1], batch)
        if means := Hills(integrand, self._rtol / 2).means(Term(self.bet), moments=True):
            found[:-1], found[-1, means.solved] = means.table.transpose(0, 2, 1), Status.SOLVED

    def _together(self, batch: Likelihoods, found: Array) -> Array:
        rtol, count = self._rtol, found.shape[1]
        quadrature = Quadrature(Integrand(self.prior.pair, count, batch), rtol / 2)
        try:
            verdicts = quadrature.grid.verdicts
            proper = verdicts[0] == Verdict.FINITE
            solution = quadrature.solve(Query(_question, Term(self.bet)), proper)
        except AccuracyError:
            return found
        rows = np.vstack([solution.answers.values, solution.answers.errors[:2]])
        found[:-1] = rows.reshape(len(rows), -1, count).transpose(0, 2, 1)
        found[-1, proper & (verdicts[-1] != Verdict.UNDETERMINED) & (solution.relative <= rtol)] = (
            Status.SOLVED
        )
        found[-1, verdicts[0] == Verdict.INFINITE] = Status.IMPROPER
        return found

    def _alone(self, batch: Likelihoods, problem: int, key: list[int], found: Array) -> None:
        """One problem by itself: by sampling, or with all of quadrature's care."""

        def likelihood(points: Points) -> Array:
            return batch(points, np.full(size_of(points), problem))

        settings = self.prior.settings.changed(
            None, None, self.prior.settings.rtol or (_RTOL if self.prior.adaptive else None), key
        )
        try:
            answers = (
                replace(self.prior, settings=settings)
                .update(likelihood, None)
                .answer(Query(_question, Term(self.bet)))
            )
        except (ImproperError, AccuracyError) as error:
            found[-1] = Status.IMPROPER if isinstance(error, ImproperError) else Status.UNRESOLVED
        else:
            found[:-1], found[-1] = np.vstack([answers.values, answers.errors[:2]]), Status.SOLVED
