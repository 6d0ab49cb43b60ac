"""What a study is to compute, and the computing of some of its replicates."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from priorbounds._types import Array, Bet, Function, Indices, Mask
from priorbounds.bounds.asymptote import moments
from priorbounds.bounds.ratio import ratio
from priorbounds.errors import AccuracyError, ImproperError
from priorbounds.families import StudentT
from priorbounds.integrate.hills import Hills
from priorbounds.integrate.integrand import Integrand, NoMassError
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
_SMALL = 300  # observations, up to which a user's likelihood is always swept
_TABLE = 2**22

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
    sizes: Indices

    def __call__(self, points: Points, problem: Indices) -> Array:
        order, values = np.argsort(problem, kind="stable"), np.empty(len(problem))
        for own in np.split(order, np.flatnonzero(np.diff(problem[order])) + 1):
            values[own] = self.one(int(problem[own[0]]), take(points, own))
        return values

    def one(self, problem: int, points: Points) -> Array:
        """In calls so small that a table of their points by the observations is not huge."""
        function = getattr(own := self.likelihoods[problem], "without_constant", own)
        step = max(_TABLE // int(self.sizes[problem % len(self.sizes)]), 64)
        parts = [take(points, slice(i, i + step)) for i in range(0, size_of(points), step)]
        return np.concatenate([call_scalar(function, x, "The family's likelihood") for x in parts])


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
    crowded: bool = False  # whether the prior or the bet has more features than hints can mark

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

    def _is_ours(self) -> bool:
        """Whether the family is one of ours, and not a user's that inherits from one."""
        return type(self.family).__module__.startswith("priorbounds.")

    def _has_streams(self) -> bool:
        return self._is_ours() and hasattr(self.family, "streams")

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
        return _EachAlone(likelihoods, self.sizes)

    def run(self, replicates: range, quantities: int) -> Array:
        """The `FIELDS` of some replicates, shaped (field, replicate, size, quantity)."""
        batch, count = self._batch(replicates), len(replicates) * len(self.sizes)
        found = np.full((len(FIELDS), count, quantities), np.nan)
        found[-1] = Status.UNRESOLVED
        left = np.arange(count)
        known = self._is_ours() and not (self.crowded or self.prior.pair.space.has_integers)
        if self.prior.adaptive and not known:
            left = left[~self._swept(batch, replicates, found)]
        if self.prior.adaptive and len(left):
            found[:, left] = self._as_hills(
                _Some(batch, left) if len(left) < count else batch, found[:, left]
            )
            left, step = left[found[-1, left, 0] == Status.UNRESOLVED], self._batch_size // 3
            for start in range(0, len(left), step):
                own = left[start : start + step]
                found[:, own] = self._together(_Some(batch, own), found[:, own])
        for problem in left[found[-1, left, 0] == Status.UNRESOLVED].tolist():
            self._alone(self._posterior(batch, replicates, problem), found[:, problem])
        lost = np.isnan(found[0]) & (found[-1] == Status.SOLVED)
        found[-1, lost] = Status.IMPROPER
        found[:-1, found[-1] != Status.SOLVED] = np.nan
        return found.reshape(len(FIELDS), len(replicates), len(self.sizes), quantities)

    def _swept(self, batch: Likelihoods, replicates: range, found: Array) -> Mask:
        """Solve alone the posteriors that may have modes which only a sweep finds, and say which.

        Nothing is known of a user's likelihood, but one hill stays one hill as large N grows.
        """
        swept, plain = np.zeros(found.shape[1], bool), False
        for problem in range(found.shape[1]):
            size = problem % len(self.sizes)
            if size == 0 or self.sizes[size] <= _SMALL or self.crowded or not plain:
                model, swept[problem] = self._posterior(batch, replicates, problem), True
                hills = model.integrator.hills
                plain = hills.swept is not None
                if means := hills.lone_mean(Term(self.bet), moments=True):
                    found[:-1, problem], found[-1, problem] = means.table[..., 0], Status.SOLVED
                else:
                    self._alone(model, found[:, problem])
        return swept

    def _as_hills(self, batch: Likelihoods, found: Array) -> Array:
        integrand = Integrand(self.prior.pair, found.shape[1], batch)
        if means := Hills(integrand, self._rtol / 2).means(Term(self.bet), moments=True):
            found[:-1], found[-1, means.solved] = means.table.transpose(0, 2, 1), Status.SOLVED
        return found

    def _together(self, batch: Likelihoods, found: Array) -> Array:
        rtol, count = self._rtol, found.shape[1]
        quadrature = Quadrature(Integrand(self.prior.pair, count, batch), rtol / 2)
        try:
            verdicts = quadrature.grid.verdicts
            proper = verdicts[0] == Verdict.FINITE
            solution = quadrature.solve(Query(_question, Term(self.bet)), proper)
        except (AccuracyError, NoMassError):
            return found
        rows = np.vstack([solution.answers.values, solution.answers.errors[:2]])
        found[:-1] = rows.reshape(len(rows), -1, count).transpose(0, 2, 1)
        found[-1, proper & (verdicts[-1] != Verdict.UNDETERMINED) & (solution.relative <= rtol)] = (
            Status.SOLVED
        )
        found[-1, verdicts[0] == Verdict.INFINITE] = Status.IMPROPER
        return found

    def _posterior(self, batch: Likelihoods, replicates: range, problem: int) -> Model:
        """One problem by itself, with a seed of its own."""
        replicate, size = divmod(problem, len(self.sizes))
        rtol = self.prior.settings.rtol or (_RTOL if self.prior.adaptive else None)
        key = None if self.prior.adaptive else [self.seed, replicates[replicate], size]
        model = Model(self.prior.pair, self.prior.settings.changed(None, None, rtol, key))
        if isinstance(batch, _EachAlone):
            return model.update(partial(batch.one, problem), None)
        return model.update(lambda points: batch(points, np.full(size_of(points), problem)), None)

    def _alone(self, model: Model, found: Array) -> None:
        """By sampling, or with all of quadrature's care."""
        query = Query(_question, Term(self.bet))
        try:
            try:
                answers = model.answer(query)
            except NoMassError:  # a narrow support holds the truth, at least
                truth = model.pair.space.coordinates(self.truth, "truth")
                answers = Model(model.pair.hinted(truth), model.settings).answer(query)
        except (ImproperError, AccuracyError) as error:
            found[-1] = Status.IMPROPER if isinstance(error, ImproperError) else Status.UNRESOLVED
        else:
            found[:-1], found[-1] = np.vstack([answers.values, answers.errors[:2]]), Status.SOLVED
