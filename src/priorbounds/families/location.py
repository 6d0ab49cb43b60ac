"""Location and scale families: normal, Student's t and Cauchy."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from priorbounds import _checks
from priorbounds._core import likelihoods
from priorbounds._types import Array, Indices
from priorbounds.families.common import (
    Batch,
    LogLikelihood,
    in_pieces,
    observations,
    one_value,
    positive,
    with_scale,
)

LOG_ROOT_TAU = 0.5 * np.log(2 * np.pi)


def _truth(theta: Any, scale: float | None) -> tuple[float, float]:
    mu, sigma = with_scale(theta, "mu", scale)
    return one_value(mu, "mu"), positive(sigma, "sigma")


def norm(x: Array) -> float:
    """The root sum of squares, which does not overflow before its result does."""
    largest = float(np.abs(x).max(initial=0.0))
    return largest and largest * float(np.sqrt(np.sum(np.square(x / largest))))


def normal_varying(
    misfit: Array, times: Any, sigma: Array, n: Any, residual: Any, known: bool
) -> Array:
    """-n log(sigma) - (times misfit^2 + residual^2) / (2 sigma^2), less `normal_constant`."""
    value = np.square(misfit / sigma) * times * -0.5
    if known:
        return np.asarray(value)
    best = np.where(residual > 0, residual / np.sqrt(n), 1.0)
    excess = best / sigma - 1
    logs = np.where(np.abs(excess) < 0.5, np.log1p(excess), np.log(best) - np.log(sigma))
    spread = n * (logs - np.where(residual > 0, excess * (1 + excess / 2), 0.0))
    return np.where((sigma > 0) & ~np.isnan(spread), value + spread, -np.inf)


def normal_constant(n: float, residual: float, scale: float | None) -> float:
    if scale is not None:
        return float(-n * (LOG_ROOT_TAU + np.log(scale)) - 0.5 * np.square(residual / scale))
    return float(-n * (LOG_ROOT_TAU + (np.log(residual / np.sqrt(n)) + 0.5 if residual else 0)))


@dataclass(frozen=True)
class Normal:
    """Normal data. With a ``scale`` the parameter is the mean; without, "mu" and "sigma"."""

    scale: float | None = None

    def __post_init__(self) -> None:
        vars(self)["scale"] = self.scale if self.scale is None else positive(self.scale, "scale")

    def likelihood(self, data: Any) -> LogLikelihood:
        x = observations(data)
        centre = x.mean() if len(x) else 0.0
        x -= centre
        rest = x.mean() if len(x) else 0.0  # what rounding left out of the mean
        return self._likelihood(len(x), centre, rest, norm(x - rest))

    def from_statistics(self, n: int, mean: float, sd: float | None = None) -> LogLikelihood:
        """The likelihood of n observations with this ``mean`` and ``sd``, whose divisor is n - 1.

        With a known scale the sd changes only the constant, and may be left out.
        """
        size, centre = _checks.count(n, "n"), one_value(np.asarray(mean), "mean")
        if sd is None and self.scale is None and size > 1:
            raise ValueError("sd is needed, since the family's scale is not given.")
        spread = 0.0 if sd is None else one_value(np.asarray(sd), "sd", 0)
        return self._likelihood(size, centre, 0.0, spread * np.sqrt(size - 1))

    def _likelihood(self, n: int, centre: float, rest: float, residual: float) -> LogLikelihood:
        constant = normal_constant(n, residual, self.scale)
        return LogLikelihood(
            f"{self}.likelihood(n={n})", self._varying, (n, centre, residual, rest), constant
        )

    def _varying(
        self, points: Any, n: Any, centre: Any, residual: Any = 0.0, rest: Any = 0.0
    ) -> Array:
        mu, sigma = with_scale(points, "mu", self.scale)
        return normal_varying(mu - centre - rest, n, sigma, n, residual, self.scale is not None)

    def sample(self, theta: Any, size: int, rng: Any = None) -> Array:
        """``size`` observations at the parameter ``theta``."""
        return np.random.default_rng(rng).normal(
            *_truth(theta, self.scale), _checks.count(size, "size", 0)
        )

    def streams(
        self, theta: Any, sizes: Indices, rngs: Sequence[np.random.Generator], each: int
    ) -> Batch:
        """The likelihoods of ``each`` data streams from every generator, from their statistics."""
        (mu, sigma), steps = _truth(theta, self.scale), np.diff(sizes, prepend=0)
        z = np.concatenate([rng.standard_normal((each, len(sizes))) for rng in rngs])
        totals = np.cumsum(z * np.sqrt(steps), axis=1)
        statistics = [np.tile(sizes, len(z)).astype(float), (mu + sigma * totals / sizes).ravel()]
        if self.scale is None:  # squares within each stretch of the stream, and between stretches
            shapes = np.tile((steps - 1) / 2, (each, 1))
            within = 2 * np.concatenate([rng.standard_gamma(shapes) for rng in rngs])
            squares = np.cumsum(within + z * z, axis=1) - totals**2 / sizes
            statistics.append(sigma * np.sqrt(np.maximum(squares, 0) * (sizes > 1)).ravel())
        return Batch(self._varying, tuple(statistics))


@dataclass(frozen=True)
class StudentT:
    """Student's t with ``df`` degrees of freedom. The parameters are as for `Normal`."""

    df: float
    scale: float | None = None

    def __post_init__(self) -> None:
        vars(self)["df"] = positive(self.df, "df")
        vars(self)["scale"] = self.scale if self.scale is None else positive(self.scale, "scale")

    def likelihood(self, data: Any) -> LogLikelihood:
        from scipy.special import gammaln

        x, half = observations(data), self.df / 2
        # log Gamma(half + 1/2) - log Gamma(half) - log(half) / 2, which cancels when df is large.
        series = (-1 / 8 + (1 / 192 - 1 / (640 * half * half)) / (half * half)) / half
        each = series if half > 100 else gammaln(half + 0.5) - gammaln(half) - np.log(half) / 2
        each -= LOG_ROOT_TAU + np.log(self.scale or 1.0)
        name = f"{self}.likelihood(n={len(x)})"
        return LogLikelihood(
            name, self._on(x if len(x) else np.zeros(1)), (0, len(x)), len(x) * float(each)
        )

    def _on(self, x: Array) -> Any:
        return partial(self._varying, x, likelihoods.extents(x))

    def _varying(self, x: Array, blocks: Array, points: Any, first: Any, end: Any) -> Array:
        mu, sigma, first, end = np.broadcast_arrays(
            *with_scale(points, "mu", self.scale), first, end
        )
        inverse = np.where(sigma > 0, 1 / (sigma * np.sqrt(self.df)), 1.0)
        flat = [np.ascontiguousarray(array).ravel() for array in (mu, inverse, first, end)]

        def sums(part: slice) -> Array:
            centre, scaling, start, stop = (array[part] for array in flat)
            return likelihoods.student_t(x, blocks, centre, scaling, start, stop, self.df > 500)

        work = np.max(end - first, initial=0) * (100 if self.df > 500 else 2)
        value = -(self.df + 1) / 2 * in_pieces(sums, mu.size, work).reshape(mu.shape)
        if self.scale is not None:
            return value
        return np.where(sigma > 0, value - (end - first) * np.log(sigma), -np.inf)

    def sample(self, theta: Any, size: int, rng: Any = None) -> Array:
        """``size`` observations at the parameter ``theta``."""
        (mu, sigma), generator = _truth(theta, self.scale), np.random.default_rng(rng)
        n = _checks.count(size, "size", 0)
        x = generator.standard_cauchy(n) if self.df == 1 else generator.standard_t(self.df, n)
        return np.add(np.multiply(x, sigma, out=x), mu, out=x)

    def streams(
        self, theta: Any, sizes: Indices, rngs: Sequence[np.random.Generator], each: int
    ) -> Batch:
        """The likelihoods of ``each`` data streams from every generator, at each size."""
        x = np.concatenate([self.sample(theta, each * sizes[-1], rng) for rng in rngs])
        first = np.repeat(np.arange(0, len(x), sizes[-1]), len(sizes))
        return Batch(self._on(x), (first, first + np.resize(sizes, len(first))))


@dataclass(frozen=True, init=False, repr=False)
class Cauchy(StudentT):
    """Cauchy data. The parameters are as for `Normal`."""

    def __init__(self, scale: float | None = None) -> None:
        super().__init__(1.0, scale)

    def __repr__(self) -> str:
        return f"Cauchy(scale={self.scale})"
