"""Choosing the class: from alternative priors, or from an expert's ranges for quantiles."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from priorbounds import _checks
from priorbounds._types import Array
from priorbounds.bounds.ratio import ratio
from priorbounds.integrate.settings import Settings
from priorbounds.measures.distributions import distribution_parts
from priorbounds.measures.measure import Measure, as_measure, on_one_space
from priorbounds.measures.pair import Pair
from priorbounds.measures.supports import Real
from priorbounds.model import Model
from priorbounds.points.functions import Term
from priorbounds.points.source import Query

_UNBOUNDED = 700.0  # a log ratio past this is no float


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
    usual: list[float] = []

    def log_ratio(points: Any) -> Array:
        below = base.log_density(points)
        gap = other.log_density(points) - below
        usual.append(float(np.nan_to_num(gap[np.argmax(below)])))
        # Far out, the difference of two huge logarithms is only their rounding.
        noise = (
            (np.abs(below) > 1e7)
            & np.isfinite(gap)
            & (np.abs(gap - usual[0]) < 50 + 1e-13 * np.abs(below))
        )
        return np.asarray(np.clip(np.where(noise | np.isnan(gap), usual[0], gap), -1e6, 1e6))

    model = Model(Pair.around(base + other, np.inf), Settings("quadrature", seed=0))
    return float(np.ptp(model.answer(Query(ratio, Term(log_ratio))).values))


@dataclass(frozen=True)
class _Moved:
    """A distribution's log density, moved and stretched."""

    shape: Any
    location: float
    scale: float

    def __call__(self, x: Array) -> Array:
        return np.asarray(self.shape.logpdf((x - self.location) / self.scale) - np.log(self.scale))

    def log_tails(self, x: Array) -> Array:
        """The log mass below x, and above."""
        above = self.shape.logsf if hasattr(self.shape, "logsf") else self.shape.logccdf
        return np.array(
            [tail((x - self.location) / self.scale) for tail in (self.shape.logcdf, above)]
        )

    def __repr__(self) -> str:
        return (
            f"{self.location:.4g} + {self.scale:.4g} * {distribution_parts(self.shape, 'shape')[0]}"
        )


def _quantile_function(shape: Any) -> Any:
    return shape.ppf if hasattr(shape, "ppf") else shape.icdf


def _ranges(ranges: Any) -> tuple[Array, Array]:
    if not isinstance(ranges, Mapping) or len(ranges) < 2:
        raise ValueError(
            "ranges must map two or more levels to (low, high), as in {0.1: (1, 2), 0.9: (5, 8)}."
        )
    levels, ends = (
        _checks.levels(sorted(ranges), "ranges"),
        _checks.floats([ranges[q] for q in sorted(ranges)], "ranges"),
    )
    _checks.finite(ends, "ranges")
    if (
        ends.shape != (len(levels), 2)
        or np.any(np.diff(ends) < 0)
        or np.any(np.diff(ends, axis=0) < 0)
        or not 0 < levels[0] < levels[-1] < 1
        or not np.ptp(ends.sum(axis=1))
    ):
        raise ValueError(
            f"ranges is {ranges}, but needs levels inside (0, 1), and (low, "
            "high) pairs that rise with them."
        )
    return levels, ends


def pair_from_quantiles(ranges: Any, lower: Any, upper: Any) -> Pair:
    """Fit both shapes' locations and scales so that U(1) / L(1) is least (Rinderknecht, Borsuk and
    Reichert 2011). Shapes on a half-line are only stretched, and bounded ones are left alone."""
    from scipy import optimize, stats

    shapes = [stats.norm() if lower is None else lower]
    shapes.append(shapes[0] if upper is None else upper)
    support, other = (
        distribution_parts(shape, name)[1]
        for shape, name in zip(shapes, ("lower", "upper"), strict=True)
    )
    levels, ends = _ranges(ranges)
    if (
        support != other
        or not isinstance(support, Real)
        or support.shape
        or ends.min() <= support.low
        or ends.max() >= support.high
    ):
        raise ValueError(
            "lower and upper need one real support that holds the ranges, "
            f"not {support} and {other}."
        )
    moves, stretches = support == Real(), support in (Real(), Real(0), Real(high=0))
    typical = [_quantile_function(shape)(levels) for shape in shapes]
    middle = ends.mean(axis=1)
    scales = [
        np.ptp(middle) / np.ptp(z) if moves else np.mean(middle / z) if stretches else 1.0
        for z in typical
    ]
    near = _quantile_function(shapes[0])(1 / (1 + np.exp(np.linspace(-34, 34, 201))))
    far = np.outer([-1, 1], 10.0 ** np.arange(-300, 301, 4)).ravel()
    grid = np.union1d(near, far[(far > support.low) & (far < support.high)])

    def placed(v: Array) -> list[_Moved]:
        own = [scale * np.exp(x * stretches) for scale, x in zip(scales, v[2:], strict=True)]
        return [
            _Moved(shape, moves * float(np.mean(middle - s * z) + s * x), float(s))
            for shape, s, z, x in zip(shapes, own, typical, v, strict=False)
        ]

    @np.errstate(all="ignore")
    def log_factor(v: Array, x: Array = grid) -> float:
        """The least by which the upper shape must be multiplied."""
        (low, high), odds = placed(v), np.log(levels / (1 - levels))
        left = odds + low.log_tails(ends[:, 0])[1] - high.log_tails(ends[:, 0])[0]
        right = low.log_tails(ends[:, 1])[0] - high.log_tails(ends[:, 1])[1] - odds
        x = low.location + low.scale * x
        return float(min(np.nanmax([*left, *right, np.nanmax(low(x) - high(x))]), 1e300))

    best = np.array([0, 0, 0, 0.05])
    for size in (0.3, 0.1, 0.02):  # the function has corners, at which a simplex collapses
        options = {
            "initial_simplex": best + size * np.vstack([np.zeros(4), np.eye(4)]),
            "xatol": 1e-3,
            "fatol": 1e-4,
        }
        best = optimize.minimize(log_factor, best, method="Nelder-Mead", options=options).x  # type: ignore[call-overload]
    factor = (
        log_factor(best, np.interp(np.linspace(0, 1, 10**5), np.linspace(0, 1, len(grid)), grid))
        + 1e-6
    )
    if not factor < 30:
        raise ValueError(
            "No multiple of the upper shape lies above the lower. Give upper the heavier tails."
        )
    low, high = placed(best)
    return Pair.of(Measure(low, support), float(np.exp(factor)) * Measure(high, support))
