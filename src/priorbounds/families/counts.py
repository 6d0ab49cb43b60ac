"""Families whose sufficient statistic is a total: Poisson, binomial and exponential.

Each likelihood is written as its greatest value less a deviance, so that 1e9 observations cost
the part that varies no digits.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from priorbounds import _checks
from priorbounds._types import Array, Indices
from priorbounds.families.common import (
    Batch,
    LogLikelihood,
    observations,
    one_value,
    only_parameter,
    whole_numbers,
)


def deviance(count: Any, mean: Any) -> Array:
    """The log Poisson probability of a count at its own mean, less that at another."""
    with np.errstate(all="ignore"):
        excess = (mean - count) / count
        logs = np.where(np.abs(excess) < 0.5, np.log1p(excess), np.log(mean) - np.log(count))
        value = np.where(count > 0, (mean - count) - count * logs, mean)
    return np.where((mean >= 0) & (mean < np.inf), value, np.inf)


def saturated(count: Any) -> Array:
    """The log Poisson probability of a count at its own mean, by Stirling's series if large."""
    from scipy.special import gammaln, xlogy

    n = np.maximum(count, 30.0)
    series = (1 / 12 - (1 / 360 - (1 / 1260 - 1 / (1680 * n * n)) / (n * n)) / (n * n)) / n
    small = xlogy(count, count) - count - gammaln(count + 1)
    return np.asarray(np.where(count < 30, small, -np.log(2 * np.pi * n) / 2 - series))


def _statistics(n: Any, total: Any, most: float = np.inf) -> tuple[float, float]:
    size, summed = _checks.count(n, "n", 0), _checks.number(total, "total")
    if not 0 <= summed <= (most * size if size else 0) or summed == np.inf:
        raise ValueError(f"total is {summed:g}, which {size} observations cannot add up to.")
    return float(size), summed


class _Totals:
    """A family whose likelihood depends on the data through their number and their total."""

    def _varying(self, points: Any, n: Any, total: Any) -> Array:
        raise NotImplementedError

    def _draw_totals(self, theta: Any, sizes: Indices, rng: np.random.Generator) -> Any:
        """The total of each of several sets of observations."""
        raise NotImplementedError

    def _likelihood(self, n: float, total: Any, log_constant: Any) -> LogLikelihood:
        name = f"{self}.likelihood(n={n:g})"
        return LogLikelihood(name, self._varying, (n, total), float(log_constant))

    def streams(
        self, theta: Any, sizes: Indices, rngs: Sequence[np.random.Generator], each: int
    ) -> Batch:
        """The likelihoods of ``each`` data streams from every generator, from their totals."""
        steps = np.tile(np.diff(sizes, prepend=0), (each, 1))
        drawn = np.concatenate([self._draw_totals(theta, steps, rng) for rng in rngs])
        totals = np.cumsum(drawn, axis=1, dtype=float)
        return Batch(self._varying, (np.tile(sizes, len(totals)).astype(float), totals.ravel()))

    def sample(self, theta: Any, size: int, rng: Any = None) -> Any:
        """``size`` observations at the parameter ``theta``."""
        ones = np.ones(_checks.count(size, "size", 0), np.intp)
        return self._draw_totals(theta, ones, np.random.default_rng(rng))


@dataclass(frozen=True)
class Poisson(_Totals):
    """Counts, whose mean is the parameter."""

    def likelihood(self, data: Any) -> LogLikelihood:
        x = whole_numbers(data, np.inf)
        counts, times = np.unique(x, return_counts=True)
        total = counts @ times
        best = saturated(counts) - deviance(counts, total / max(len(x), 1))
        return self._likelihood(len(x), total, best @ times)

    def from_statistics(self, n: int, total: float) -> LogLikelihood:
        """The likelihood of the ``total`` of n counts."""
        size, summed = _statistics(n, total)
        return self._likelihood(size, summed, saturated(summed))

    def _varying(self, points: Any, n: Any, total: Any) -> Array:
        rate = only_parameter(points)
        return np.where(rate >= 0, -deviance(total, n * rate), -np.inf)

    def _draw_totals(self, theta: Any, sizes: Indices, rng: np.random.Generator) -> Any:
        return rng.poisson(one_value(only_parameter(theta), "The rate", 0) * sizes)


@dataclass(frozen=True)
class Exponential(_Totals):
    """Waiting times, whose rate is the parameter."""

    def likelihood(self, data: Any) -> LogLikelihood:
        x = observations(data)
        _checks.refuse(x < 0, x, "data is negative", "A waiting time is at least 0.")
        return self.from_statistics(len(x), x.sum())

    def from_statistics(self, n: int, total: float) -> LogLikelihood:
        """The likelihood of n times that add up to ``total``."""
        size, summed = _statistics(n, total)
        return self._likelihood(size, summed, size * (np.log(size / summed) - 1) if summed else 0)

    def _varying(self, points: Any, n: Any, total: Any) -> Array:
        rate = only_parameter(points)
        instant = np.where(n > 0, n * np.log(rate), 0.0)
        return np.where(rate > 0, np.where(total > 0, -deviance(n, total * rate), instant), -np.inf)

    def _draw_totals(self, theta: Any, sizes: Indices, rng: np.random.Generator) -> Any:
        return rng.standard_gamma(sizes) / one_value(only_parameter(theta), "The rate", 1e-300)


@dataclass(frozen=True)
class Binomial(_Totals):
    """Numbers of successes, each in ``trials`` trials. The parameter is the chance of one."""

    trials: int

    def __post_init__(self) -> None:
        vars(self)["trials"] = _checks.count(self.trials, "trials")

    def likelihood(self, data: Any) -> LogLikelihood:
        x = whole_numbers(data, self.trials)
        counts, times = np.unique(x, return_counts=True)
        total = counts @ times
        best = _log_binomial(counts, self.trials, total / max(len(x), 1))
        return self._likelihood(len(x), total, best @ times)

    def from_statistics(self, n: int, total: float) -> LogLikelihood:
        """The likelihood of the ``total`` successes in n observations."""
        size, summed = _statistics(n, total, self.trials)
        return self._likelihood(size, summed, _log_binomial(summed, size * self.trials, summed))

    def _varying(self, points: Any, n: Any, total: Any) -> Array:
        p, trials = only_parameter(points), n * self.trials
        both = -deviance(total, trials * p) - deviance(trials - total, trials * (1 - p))
        # With no successes, or no failures, one logarithm is all, and keeps its digits near 0.
        one = trials * np.where(total == 0, np.log1p(-p), np.log(p))
        value = np.where((total == 0) | (total == trials), np.where(trials > 0, one, 0.0), both)
        return np.where((p >= 0) & (p <= 1), value, -np.inf)

    def _draw_totals(self, theta: Any, sizes: Indices, rng: np.random.Generator) -> Any:
        return rng.binomial(
            self.trials * sizes, one_value(only_parameter(theta), "The chance", 0, 1)
        )


@dataclass(frozen=True, init=False, repr=False)
class Bernoulli(Binomial):
    """Ones and zeros, or Booleans. The parameter is the chance of a one."""

    def __init__(self) -> None:
        super().__init__(1)

    def __repr__(self) -> str:
        return "Bernoulli()"


def _log_binomial(count: Any, trials: float, mean: Any) -> Array:
    """Two Poisson counts, given their sum."""
    rest = trials - count
    at_own = saturated(count) + saturated(rest) - saturated(trials)
    return np.asarray(at_own - deviance(count, mean) - deviance(rest, trials - mean))
