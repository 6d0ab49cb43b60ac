"""A class from an expert's ranges for quantiles."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from priorbounds import _checks
from priorbounds._types import Array
from priorbounds.measures.distributions import distribution_parts
from priorbounds.measures.measure import Measure
from priorbounds.measures.pair import Pair
from priorbounds.measures.supports import Real


@dataclass(frozen=True)
class _Moved:
    """A distribution's log density, moved and stretched."""

    shape: Any
    density: Callable[[Array], Array]
    location: float
    scale: float

    def __call__(self, x: Array) -> Array:
        return np.asarray(self.density((x - self.location) / self.scale) - np.log(self.scale))

    def log_tails(self, x: Array) -> Array:
        """The log mass below x, and above."""
        above = self.shape.logsf if hasattr(self.shape, "logsf") else self.shape.logccdf
        return np.array(
            [tail((x - self.location) / self.scale) for tail in (self.shape.logcdf, above)]
        )

    def __repr__(self) -> str:
        return f"{self.location:.4g} + {self.scale:.4g} * {self.density}"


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
    densities, (support, other) = zip(
        *map(distribution_parts, shapes, ("lower", "upper")), strict=True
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
    grid = np.union1d(near, far := far[(far > support.low) & (far < support.high)])

    def placed(v: Array) -> list[_Moved]:
        own = [scale * np.exp(x * stretches) for scale, x in zip(scales, v[2:], strict=True)]
        return [
            _Moved(shape, density, moves * float(np.mean(middle - s * z) + s * x), float(s))
            for shape, density, s, z, x in zip(shapes, densities, own, typical, v, strict=False)
        ]

    @np.errstate(all="ignore")
    def log_factor(v: Array, x: Array = grid) -> float:
        """The least by which the upper shape must be multiplied."""
        (low, high), odds = placed(v), np.log(levels / (1 - levels))
        left = odds + low.log_tails(ends[:, 0])[1] - high.log_tails(ends[:, 0])[0]
        right = low.log_tails(ends[:, 1])[0] - high.log_tails(ends[:, 1])[1] - odds
        below, above = (
            own(np.append(low.location + low.scale * x, 2 * far)) for own in (low, high)
        )
        gaps = (below - above)[(above > -np.inf) | (below > -700)]  # the rest have overflowed
        return float(min(np.nanmax([*left, *right, np.nanmax(gaps)]), 1e300))

    best = np.array([0, 0, 0, 0.05])
    while log_factor(best) > 30 and best[3] < 3:  # U starts with the longer tails, if it can
        best[3] += 0.3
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
