"""Answer queries by sampling: plan once, and draw more points where an answer needs them."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeAlias

import numpy as np

from priorbounds._lazy import lazy
from priorbounds._progress import Progress
from priorbounds._types import Array, Mask
from priorbounds.errors import AccuracyError, improper
from priorbounds.integrate.integrand import Integrand, NoMassError, bet_on
from priorbounds.integrate.mistakes import vetted
from priorbounds.integrate.settings import MAX_SIZE, Settings
from priorbounds.measures.pointwise import checked
from priorbounds.points.functions import Term
from priorbounds.points.named import take
from priorbounds.points.payoffs import Answers, Optimum, Payoffs
from priorbounds.points.source import Query
from priorbounds.points.weights import Weights
from priorbounds.results import Fault, reasons
from priorbounds.sampling import importance, rays
from priorbounds.sampling.edges import check_edges
from priorbounds.sampling.importance import GROUPS, Weighted
from priorbounds.sampling.mixture import Mixture
from priorbounds.sampling.modes import Mode, heavy
from priorbounds.sampling.sample import Sample
from priorbounds.sampling.starts import starts, wide_start
from priorbounds.sampling.target import Target
from priorbounds.sampling.tempering import ADVICE, temper

MAX_PARAMETERS = 100
MAX_VALUES = 2**28  # points times parameters
_DEFAULT_SIZE = 2**15
_MOST_REFITTED = 32  # choices, past which too few points fall in each to fit it, or to keep it
_WELL_FITTED = 0.3  # an effective share
_FEW = 6  # parameters, in which a wider mixture follows tails well enough to be tried early
_Plan: TypeAlias = Callable[[int, np.random.Generator], Weighted]


@dataclass(frozen=True, eq=False)
class Sampler:
    """Every stage has its own stream from the seed, so no answer depends on those before it."""

    integrand: Integrand
    settings: Settings
    atoms_apart: bool = False  # whether the caller adds the point masses, which no draw hits
    _samples: dict[tuple[_Plan, int], Weighted] = field(default_factory=dict)

    def __post_init__(self) -> None:
        pair, d = self.integrand.pair, self.integrand.pair.space.size
        if d > MAX_PARAMETERS:
            raise ValueError(
                f"There are {d} parameters, past the limit of {MAX_PARAMETERS}. Fit the model with "
                "an MCMC sampler, and pass its draws to pb.from_draws."
            )
        if self.first_size * d > MAX_VALUES:
            raise ValueError(
                f"size is {self.first_size:,}, "
                f"past the limit of {MAX_VALUES // d:,} points for {d} parameters."
            )
        if pair.atoms and not self.atoms_apart:
            raise ValueError('Point masses need quadrature: use method="auto".')

    @property
    def first_size(self) -> int:
        return -(-(self.settings.size or _DEFAULT_SIZE) // GROUPS) * GROUPS

    def _rng(self, *stage: int) -> np.random.Generator:
        return np.random.default_rng([self.settings.seed, *stage])

    @lazy
    def target(self) -> Target:
        return Target(vetted(self.integrand))

    @lazy
    def modes(self) -> list[list[Mode]]:
        """The `starts` of each measure."""
        pair = self.integrand.pair
        found = [starts(self.target, row, self._rng(0, row)) for row in range(1 + (pair.k is None))]
        if not found[-1]:
            self._explain_no_mass()
        if not found[0] or pair.k == np.inf:
            raise AccuracyError(
                "With no mass found under L, or an infinite k, the bounds are the bet's least and "
                "greatest values, which a sample cannot show. If L has mass, give a point in hints."
            )
        return found

    def _explain_no_mass(self) -> None:
        x = self.target.coordinates(np.zeros((1, self.target.size)))[0]
        if np.isnan(self.integrand(x)).any():
            raise self.integrand.undefined(x[0], 0)
        raise NoMassError.at(self.integrand.pair.space.points(x), 0)

    @lazy
    def probes(self) -> list[rays.Probe]:
        """For each measure, the most damning probe from any of its modes."""
        found = []
        for row, modes in enumerate(self.modes):
            own = [rays.probe(self.target, row, mode, self._rng(1, row)) for mode in modes[:4]]
            found.append(max(own, key=lambda probe: (probe.infinite is not None, probe.doubtful)))
        return found

    @lazy
    def _plan(self) -> _Plan:
        """How to draw a sample that passes its diagnostics."""
        if where := self.probes[0].infinite:
            raise improper(where, self.integrand.pair.k is None)
        if where := self.probes[-1].infinite:
            raise AccuracyError(
                f"The upper measure has infinite mass as {where}, which a sample cannot stand for. "
                "Condition on a set of finite mass with .given(...)."
            )
        with Progress("sampling", None, "stage"):
            if all(m[0].converged for m in self.modes) and not any(p.doubtful for p in self.probes):
                sound = self._trial(self._adapted).trustworthy()
                if plan := self._adapted if sound else self._wider:
                    return plan
            return self._tempered

    @lazy
    def _mixture(self) -> Mixture:
        sound = [[mode for mode in modes if mode.converged] for modes in self.modes]
        return importance.adapt(
            self.target, importance.from_modes(sound), not self._crowded, self._rng(2)
        )

    def _adapted(self, size: int, rng: np.random.Generator) -> Weighted:
        return importance.sample(self.target, self._mixture, size, rng)

    @lazy
    def _wider(self) -> _Plan | None:
        """A second try, unless the first fitted badly: on a curved ridge it may pass by luck."""
        if self._crowded or (trial := self._trial(self._adapted)).share < _WELL_FITTED:
            return None
        mixture = importance.into_tails(self.target, self._mixture, trial, self._rng(5))
        trial = self._trial(plan := partial(importance.sample, self.target, mixture))
        return plan if trial.share >= _WELL_FITTED and trial.trustworthy() else None

    @property
    def _crowded(self) -> bool:
        return any(own[0].chosen and len(heavy(own)) > _MOST_REFITTED for own in self.modes)

    @lazy
    def _tempered(self) -> _Plan:
        if self._crowded:
            raise AccuracyError(
                f"Importance sampling failed, and tempering cannot follow over {_MOST_REFITTED} "
                f"modes. {ADVICE}"
            )
        return temper(self.target, wide_start(self.target, self.modes), self._rng(4)).sample

    def _trial(self, plan: _Plan) -> Weighted:
        return self.weighted(max(self.first_size, 4096), plan)

    def weighted(self, size: int, plan: _Plan | None = None) -> Weighted:
        plan = plan or self._plan
        if (plan, size) not in self._samples:
            with Progress("sampling", None, "stage"):
                drawn = plan(size, self._rng(3, size))
            check_edges(self.target, drawn)
            self._samples[plan, size] = drawn
        return self._samples[plan, size]

    def points(self, size: int, plan: _Plan | None = None) -> Sample:
        pair, drawn = self.integrand.pair, self.weighted(size, plan)
        # A point with no weight may lie outside the support, where no bet need be defined.
        z = np.where(drawn.logs[-1, :, None] > -np.inf, drawn.z, drawn.z[np.argmax(drawn.logs[-1])])
        upper = drawn.logs[1:] if pair.k is None else None
        weights = Weights(drawn.logs[:1], upper, pair.k or 1.0, True, pair.log_scale - np.log(size))
        points = pair.space.points(self.target.coordinates(z)[0])
        in_reach = self._can_widen(plan) and self.target.size <= _FEW
        return Sample(points, weights, [], drawn.widening, in_reach)

    def _can_widen(self, plan: _Plan | None) -> bool:
        return plan is None and self._plan == self._adapted

    def solve(self, query: Query, plan: _Plan | None = None) -> tuple[Answers, Sample]:
        """Sizes go up fourfold, unless one was given, until the answers are sound and accurate.

        Importance weights that are sound for the mass may still be too uneven in a tail that a bet
        magnifies. A wider mixture then takes over, and last tempering, whose points weigh alike.
        """
        size, rtol = self.first_size, self.settings.rtol
        most = min(MAX_SIZE, MAX_VALUES // self.target.size) if rtol else size * 16
        while True:
            sample = self.points(size, plan)
            checked(query.b, take(sample.points, slice(1024)))  # its noise may show only here
            answers = sample.answer(replace(query, question=partial(self._guarded, query)))
            judged = answers.faults[1:3] if query.lenient else answers.faults  # a summary's means
            error, fault = max(sample.relative, default=0.0), Fault(judged.max())
            if query.b.event and not np.all((answers.values > 0) & (answers.values < 1)):
                fault = Fault.FEW_BEYOND
            if (not fault or fault == Fault.NON_FINITE) and error <= (rtol or np.inf):
                return answers, sample
            if fault == Fault.HEAVY_TAILS and self._can_widen(plan):
                with contextlib.suppress(AccuracyError):
                    return self.solve(query, self._wider or self._tempered)
            last_chance = size == self.first_size * (1 if self.settings.size else 4)
            if fault == Fault.HEAVY_TAILS and last_chance and sample.widening == 1:
                with contextlib.suppress(AccuracyError):
                    return self.solve(query, self._tempered)
            hopeless = not fault and rtol is not None and error / rtol > most / size
            if self.settings.size or 4 * size > most or hopeless:
                if query.lenient and error <= (rtol or np.inf):
                    return answers, sample
                why = (
                    f"there are {reasons(fault)}"
                    if fault
                    else f"the relative error is {error:.1e}, not {rtol:.1e}"
                )
                raise answers.inaccurate(
                    f"With {size:,} points {why.replace('draws', 'points')}. Raise the size with "
                    ".using(size=...), or ask a less extreme question."
                )
            size *= 4

    def _guarded(self, query: Query, payoffs: Payoffs) -> list[Optimum]:
        return list(
            query.question(
                replace(payoffs, tails=_RayTails(self, query.b, query.lenient, len(payoffs.b)))
            )
        )


@dataclass(frozen=True)
class _RayTails:
    """The `Tails` of a bet as far as rays show them. A ray can only cast doubt, so that raises."""

    sampler: Sampler
    term: Term
    lenient: bool
    rows: int

    def diverging(self, power: int) -> Mask:
        found, target = self.sampler.probes[-1].rays, self.sampler.target
        if not self.lenient and np.any(found.slopes() > -50):
            x = target.coordinates(found.places.reshape(-1, target.size))[0]
            b = bet_on(self.term, target.integrand.pair.space, x).rows
            with np.errstate(divide="ignore"):
                if rays.unbounded_along(found, power * np.log(np.abs(b))).any():
                    raise AccuracyError(
                        "The bet grows as fast as a tail of the posterior falls, so the bound may "
                        "be infinite, which a sample cannot show. Ask for a quantile instead."
                    )
        return np.zeros((2, 2, self.rows), bool)

    def ends(self, measure: int) -> Array:
        raise AccuracyError(
            "A sample cannot show the ends of a support. Use a level inside (0, 1)."
        )
