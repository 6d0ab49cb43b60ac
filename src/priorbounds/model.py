"""Measures that the user wrote down, as a source of points."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from priorbounds._lazy import lazy
from priorbounds._types import Bet, Function
from priorbounds.errors import AccuracyError
from priorbounds.integrate.settings import Settings
from priorbounds.measures.estimated import CUT_OFF, VARIANTS, EstimatedDensity, variant
from priorbounds.measures.factors import Pooled
from priorbounds.measures.pair import Pair
from priorbounds.points.payoffs import Answers, Payoffs
from priorbounds.points.source import Query
from priorbounds.results import Fault

if TYPE_CHECKING:  # each is imported when first used, which draws never do
    from priorbounds.integrate.integrator import Integrator
    from priorbounds.sampling.sampler import Sampler


@cache
def _integrator() -> type[Integrator]:
    from priorbounds.integrate.integrator import Integrator

    return Integrator


@dataclass(frozen=True, eq=False)
class Model:
    """The `Source` of a pair of measures. Nothing is evaluated until the first question."""

    pair: Pair
    settings: Settings
    restricted = False

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.pair, self.settings)  # without the points, which it can make again

    @property
    def adaptive(self) -> bool:
        return self.settings.integrates(self.pair.space.size)

    @property
    def hinted(self) -> Pair:
        """The pair, with a hint at each narrow term of a sum."""
        if Pooled not in self.pair.kinds:
            return self.pair
        from priorbounds.sampling.spikes import with_spikes

        return with_spikes(self.pair)

    @lazy
    def integrator(self) -> Integrator:
        return _integrator()(self.hinted, self.settings)

    @lazy
    def sampler(self) -> Sampler:
        from priorbounds.integrate.integrand import Integrand
        from priorbounds.sampling.sampler import Sampler

        return Sampler(Integrand(self.hinted), self.settings)

    def answer(self, query: Query) -> Answers:
        answers, estimated = self._answer(query), EstimatedDensity in self.pair.kinds
        return self._with_band(query, answers) if estimated and not query.rough else answers

    @lazy
    def _variants(self) -> dict[int, Model]:
        settings = self.settings.changed(None, None, 1e-6 if self.adaptive else None, None)
        return {which: Model(self.pair, settings) for which in range(CUT_OFF, VARIANTS)}

    def _with_band(self, query: Query, answers: Answers) -> Answers:
        """Ask again with each error that an estimated density might have, and without its tails."""
        changes = []
        for which, model in self._variants.items():
            with variant(which), np.errstate(invalid="ignore"):
                try:
                    values = model._answer(query).values
                except (ValueError, AccuracyError):  # nothing is left without the tails
                    values = np.full_like(answers.values, np.nan)
                changes.append(
                    np.where(values == answers.values, 0.0, np.abs(values - answers.values))
                )
        cut, band = changes[0], 1.1 * np.sqrt(np.mean(np.square(changes[1:]), axis=0))
        with np.errstate(invalid="ignore"):
            spread = np.nan_to_num(
                np.minimum(np.ptp(answers.values, axis=0), np.abs(answers.values)), posinf=0
            )
        decided = ~(
            cut
            <= band
            + 1e-2 * spread
            + 1e-5 * np.abs(np.nan_to_num(answers.values, posinf=0, neginf=0))
        )
        faults = np.maximum(answers.faults, decided * np.int8(Fault.EXTRAPOLATED))
        return replace(answers, errors=answers.errors + np.hypot(band, cut), faults=faults)

    def _answer(self, query: Query) -> Answers:
        return self.integrator.answer(query) if self.adaptive else self.sampler.solve(query)[0]

    def payoffs(self, query: Query) -> Payoffs:
        if self.adaptive:
            return self.integrator.payoffs(query)
        try:
            _, sample = self.sampler.solve(query)
        except AccuracyError:  # a search can do with the first sample
            sample = self.sampler.points(self.sampler.first_size)
        return sample.payoffs(query)

    def update(self, log_likelihood: Function, hints: Any) -> Model:
        return Model(self.pair.both(lambda m: m.update(log_likelihood, hints=hints)), self.settings)

    def given(self, event: Bet) -> Model:
        return replace(self, pair=self.pair.both(lambda m: m.given(event)))

    def fixing(self, values: Mapping[str, Any]) -> Model:
        return replace(self, pair=self.pair.both(lambda m: m.given(**values)))

    def with_k(self, k: float) -> Model:
        return replace(self, pair=Pair.around(self.pair.lower, k))

    def describe(self) -> str:
        if self.pair.k is not None:
            return f"{self.pair.lower}, k = {self.pair.k:g}"
        return f"{self.pair.lower}, {self.pair.upper}"
