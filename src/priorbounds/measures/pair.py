"""A lower and an upper measure on one space, evaluated together."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from priorbounds import _checks
from priorbounds._core.logs import log_product
from priorbounds._lazy import lazy
from priorbounds._types import Array, Mask
from priorbounds.measures.estimated import EstimatedDensity
from priorbounds.measures.factors import (
    Density,
    Evaluation,
    Event,
    Factor,
    Likelihood,
    Part,
    Pooled,
    expanded,
)
from priorbounds.measures.measure import Measure, as_measure, on_one_space, pooled
from priorbounds.measures.space import Space
from priorbounds.measures.standard import lebesgue
from priorbounds.measures.supports import Integer, Real
from priorbounds.points.named import Points, show


@dataclass(frozen=True, eq=False)
class Pair:
    """L and U. ``k`` is their ratio where that is constant, and else None."""

    lower: Measure
    upper: Measure
    k: float | None
    gap: float  # the log of U's constant over L's, kept apart from what both are multiplied by

    @lazy
    def space(self) -> Space:
        return self.upper.space

    @classmethod
    def of(cls, lower: Any, upper: Any) -> Pair:
        low, high = on_one_space([as_measure(lower, "lower"), as_measure(upper, "upper")])
        if high.log_constant == -math.inf:
            raise ValueError("The upper measure is zero, so there is no mass.")
        pair = cls(low, high, None, high.log_constant - low.log_constant)
        if any(pair._factors[1:]) or not 0 <= pair.gap < 700:
            return pair
        return cls._scaled(low._with(hints=pair.hints), float(f"{math.exp(pair.gap):.15g}"))

    @classmethod
    def around(cls, base: Any, k: float) -> Pair:
        measure = as_measure(base, "base")
        if measure.log_constant == -math.inf:
            raise ValueError("The measure is zero, so there is no mass.")
        return cls._scaled(measure, k)

    @classmethod
    def _scaled(cls, lower: Measure, k: float) -> Pair:
        return cls(
            lower, lower._with(log_constant=lower.log_constant + math.log(k)), k, math.log(k)
        )

    @classmethod
    def envelope(cls, priors: Iterable[Any]) -> Pair:
        measures = [as_measure(prior, "Each prior") for prior in priors]
        if not measures:
            raise ValueError("priors is empty. Give at least one measure.")
        measures = on_one_space(measures)
        return cls.of(pooled("min", measures), pooled("max", measures))

    @classmethod
    def stable(cls, low: float, high: float, beta: Any, gamma: Any) -> Pair:
        beta, gamma = _checks.number(beta, "beta"), _checks.number(gamma, "gamma")
        if not (0 <= beta < math.inf and 0 <= gamma < math.inf):
            raise ValueError(f"beta and gamma must be finite and >= 0, not {beta:g} and {gamma:g}.")
        core = Real(low, high)
        upper = (1 + beta) * lebesgue(core)
        for start, end in [(-math.inf, core.low), (core.high, math.inf)]:
            if start < end and gamma > 0:
                upper += gamma * lebesgue(Real(start, end))
        return cls.of(lebesgue(core), upper)

    def both(self, change: Callable[[Measure], Measure]) -> Pair:
        """The pair after the same change to each measure."""
        if self.k is not None:
            return Pair._scaled(change(self.lower), self.k)
        return Pair(change(self.lower), change(self.upper), None, self.gap)

    def hinted(self, hints: Array) -> Pair:
        """With more hints, shaped (point, coordinate)."""
        return self.both(lambda m: m._with(hints=np.vstack([m.hints, hints])))

    def unrestricted(self) -> Pair:
        """U alone, without the factors that restrict it to a set."""
        return self._upper_with(lambda factor: Event not in _kinds([factor]))

    def before_data(self) -> Pair:
        """U alone, without its likelihoods."""
        return self._upper_with(lambda factor: type(factor) is not Likelihood)

    def _upper_with(self, kept: Callable[[Factor], bool]) -> Pair:
        factors = tuple(filter(kept, self.upper.factors))
        return Pair.around(self.upper._with(factors=factors, log_constant=0.0), 1.0)

    @property
    def _all_factors(self) -> tuple[Factor, ...]:
        return self.lower.factors + self.upper.factors if self.k is None else self.lower.factors

    @lazy
    def kinds(self) -> set[type]:
        """The types of the factors, however deep in sums and products."""
        return _kinds(self._all_factors)

    @property
    def pools(self) -> list[Factor]:
        """The factors that are sums or envelopes, or those of one named parameter."""
        return [f for f in self._all_factors if isinstance(bare(f), Pooled)]

    @lazy
    def joint_terms(self) -> list[Pair]:
        """The terms of sums and envelopes, each alone, but for products of one-parameter ones."""
        pools = [factor for factor in dict.fromkeys(self._all_factors) if type(factor) is Pooled]
        return [
            Pair.around(self.upper._with(factors=term, log_constant=0.0), 1.0)
            for term in dict.fromkeys(term for pool in pools for _, term in expanded([pool]))
            if any(type(factor) in (Density, Likelihood) for factor in term)
        ]

    @property
    def marked(self) -> bool:
        """Whether there are hints, atoms or events, each of which an integrator must attend to."""
        return bool(len(self.lower.hints) or len(self.upper.hints) or Event in self.kinds)

    @lazy
    def hints(self) -> Array:
        return np.concatenate([self.lower.hints, self.upper.hints])

    @lazy
    def atoms(self) -> tuple[float, ...]:
        """The point masses on the reals. On integers they are part of the density."""
        places = {*self.lower.atoms, *self.upper.atoms}
        return () if isinstance(self.space.axes[0], Integer) else tuple(sorted(places))

    @lazy
    def events(self) -> list[Factor]:
        """The sets that either measure has been restricted to."""
        found = _events(_within(self._all_factors))
        return list({event.key: event for event in found}.values())

    @property
    def log_scale(self) -> float:
        """The constant that `log_densities` leaves out."""
        return self.upper.log_constant if self.k is None else self.lower.log_constant

    @lazy
    def _factors(self) -> tuple[list[Factor], list[Factor], list[Factor]]:
        """The factors of both measures, of L alone, and of U alone."""
        if self.k is not None:
            return list(self.lower.factors), [], []
        shared, lower, upper = [], [], list(self.upper.factors)
        for factor in self.lower.factors:
            keys = [other.key for other in upper]
            if factor.key in keys:
                shared.append(upper.pop(keys.index(factor.key)))
            else:
                lower.append(factor)
        return shared, lower, upper

    def log_densities(self, points: Points) -> Array:
        """Rows of log l and log u, or of log l alone under a constant k. They may hold NaN."""
        atoms: Mask | bool | None = None if isinstance(self.space.axes[0], Integer) else False
        if atoms is False and (self.lower.atoms or self.upper.atoms):
            atoms = np.isin(np.asarray(points), self.atoms)
        at = Evaluation(points, atoms)
        shared = at.product(self._factors[0])
        if self.k is not None:
            return shared[None]
        lower = (
            at.product(self._factors[1]) - self.gap
            if self.gap < math.inf
            else np.full_like(shared, -np.inf)
        )
        upper = at.product(self._factors[2])
        if (lower > upper).any():
            _check_order(lower, upper, points, self.upper.log_constant)
            upper = np.maximum(lower, upper)
        return np.array([log_product(shared, lower), log_product(shared, upper)])


def _within(factors: Iterable[Factor]) -> list[Factor]:
    """The factors at the bottom of any sums and products."""
    found: list[Factor] = []
    for factor in factors:
        if isinstance(factor, Pooled):
            found += _within(inner for _, member in factor.members for inner in member)
        elif isinstance(factor, Part):
            found += [Part(factor.name, inner) for inner in _within([factor.factor])]
        else:
            found.append(factor)
    return found


def _kinds(factors: Iterable[Factor]) -> set[type]:
    kinds: set[type] = set()
    for factor in factors:
        estimated = type(getattr(factor, "function", None)) is EstimatedDensity
        kinds.add(EstimatedDensity if estimated else type(factor))
        if type(factor) is Part:
            kinds |= _kinds([factor.factor])
        elif type(factor) is Pooled:
            kinds |= _kinds(inner for _, member in factor.members for inner in member)
    return kinds


def bare(leaf: Factor) -> Factor:
    """The factor itself, whether it acts on all the parameters or on one."""
    return leaf.factor if isinstance(leaf, Part) else leaf


def _events(leaves: Iterable[Factor]) -> list[Factor]:
    return [leaf for leaf in leaves if isinstance(bare(leaf), Event)]


def _check_order(lower: Array, upper: Array, points: Points, log_scale: float) -> None:
    """Raise where l exceeds u by more than rounding, overflow or underflow can explain."""
    with np.errstate(invalid="ignore"):
        above = (lower - upper > 1e-12 * (1 + np.abs(lower))) & (lower < np.inf)
    above &= (upper > -np.inf) | (lower > -700)
    if above.any():
        index = int(np.argmax(np.where(above, lower, -np.inf)))
        raise ValueError(
            f"The lower measure is above the upper at {show(points, index)}, where their log "
            f"densities are {lower[index] + log_scale:.6g} and {upper[index] + log_scale:.6g}. "
            "Every point needs lower <= upper: scale one of them, or use MeasureInterval.envelope."
        )
