"""The least k for which a class holds some alternative priors."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from priorbounds._types import Array
from priorbounds.bounds.ratio import ratio
from priorbounds.errors import AccuracyError
from priorbounds.integrate.settings import Settings
from priorbounds.measures.measure import Measure, as_measure, on_one_space
from priorbounds.measures.pair import Pair
from priorbounds.model import Model
from priorbounds.points.functions import Term
from priorbounds.points.source import Query

_UNBOUNDED = 700.0  # a log ratio past this is no float
_DEEP = 600.0  # about so far down, a density may underflow, or a square in it overflow


@dataclass(frozen=True)
class Covering:
    """The least ``k`` that covers some priors, or ``inf`` if none does; and the ``reason``."""

    k: float
    reason: str

    def __float__(self) -> float:
        return self.k


def covering_k(base: Any, alternatives: Iterable[Any]) -> Covering:
    """The least k for which the class around ``base`` holds each of some other priors.

    That is the greatest ratio of an alternative's density to the base's, over the least. The
    priors may have one or two parameters.

    Examples
    --------
    >>> from scipy import stats
    >>> round(covering_k(stats.cauchy(0, 5), [stats.cauchy(0, 10)]).k, 6)
    4.0
    """
    others = [as_measure(prior, "Each alternative") for prior in alternatives]
    if not others:
        raise ValueError("alternatives is empty. Give at least one prior.")
    spans = [_log_span(*on_one_space([as_measure(base, "base"), other])) for other in others]
    worst = int(np.argmax(spans))
    if spans[worst] < _UNBOUNDED:
        return Covering(
            float(np.exp(spans[worst])), f"It is set by alternative {worst}, {others[worst]}."
        )
    return Covering(
        np.inf,
        f"No k covers alternative {worst}, {others[worst]}: its ratio to the base tends to 0 or to "
        "infinity. Use MeasureInterval.envelope of the priors, "
        "or restrict them all with .given(...).",
    )


def _log_span(base: Measure, other: Measure) -> float:
    """The range of the log ratio, which is that of its mean when k is infinite."""
    if base.atoms or other.atoms:
        raise ValueError("Priors with point masses have no ratio of densities.")
    model, log_ratio = (
        Model(Pair.around(base + other, np.inf), Settings("quadrature", seed=0)),
        _LogRatio(base, other),
    )
    try:
        span = float(np.ptp(model.answer(Query(ratio, Term(log_ratio))).values))
    except AccuracyError:
        if log_ratio.unbounded():
            return np.inf
        raise
    return np.inf if log_ratio.unbounded() else span


@dataclass(eq=False)
class _LogRatio:
    """A bet that takes a usual value wherever float64 spoils it, and keeps the rest as ``seen``."""

    base: Measure
    other: Measure
    usual: float | None = None
    tops: Array | float = 0.0
    seen: list[Array] = field(default_factory=list)  # rows of depths, and of log ratios

    def __call__(self, points: Any) -> Array:
        logs = np.array([measure.log_density(points) for measure in (self.base, self.other)])
        gap = logs[1] - logs[0]
        if self.usual is None:
            self.usual = float(np.nan_to_num(gap[logs[0].argmax()]))
            self.tops = np.nan_to_num(logs.max(axis=1, keepdims=True), neginf=0).clip(None, 0)
        depth = (self.tops - logs).min(axis=0)
        spoilt = np.isnan(gap) | (depth > _DEEP) & (np.isinf(gap) | (depth < _DEEP + 200))
        # Far out, the difference of two huge logarithms is only their rounding.
        spoilt |= (depth > 1e7) & (np.abs(gap - self.usual) < 50 + 1e-13 * depth)
        self.seen.append(np.array([depth, gap]).compress(~spoilt, axis=1))
        return np.asarray(np.clip(np.where(spoilt, self.usual, gap), -1e6, 1e6))

    @np.errstate(invalid="ignore")
    def unbounded(self) -> bool:
        """Whether the ratio is past any float, or was on its way where the densities gave out."""
        depth, gap = np.hstack(self.seen)
        growing = depth.max() < 1e5 and np.ptp(gap) > np.ptp(gap[depth < _DEEP / 2]) + 1e-6
        return bool(growing or np.ptp(gap) > _UNBOUNDED)
