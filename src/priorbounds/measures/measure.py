"""`Measure`: a density and perhaps some atoms, with any total mass."""

from __future__ import annotations

import math
import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from priorbounds import _checks
from priorbounds._types import Array, Bet, Function
from priorbounds.measures import factors
from priorbounds.measures.distributions import distribution_parts
from priorbounds.measures.factors import Evaluation, Factor
from priorbounds.measures.space import Space
from priorbounds.measures.supports import Integer, Real
from priorbounds.points.named import UNNAMED


class Measure:
    """A measure with a log density, which may have infinite mass.

    Measures can be scaled, as in ``3 * m``, and added. They describe, and integrate nothing.

    Parameters
    ----------
    log_density
        A vectorised function of the parameter. It is ``-inf`` where there is no mass.
    support
        A `Real`, an `Integer`, or a dict of them by name. By default, the real line.
    hints
        Points that an integrator must look at: remote modes, poles and jumps.

    Examples
    --------
    >>> 3 * Measure(np.negative, Real(0))
    Measure(3 * negative on Real(0, inf))
    """

    __array_ufunc__ = None  # so that a NumPy scalar times a measure is a measure

    space: Space
    factors: tuple[Factor, ...]
    log_constant: float = 0.0
    atoms: tuple[float, ...] = ()
    hints: Array  # shaped (point, coordinate), with NaN where a hint is silent

    def __init__(self, log_density: Function, support: Any = None, *, hints: Any = None) -> None:
        _check_callable(log_density, "log_density")
        self.space = Space.of(Real() if support is None else support)
        self.factors = (factors.Density(log_density),)
        self.hints = _hints(self.space, hints)

    def _with(self, **changes: Any) -> Measure:
        changed = object.__new__(type(self))
        vars(changed).update(vars(self), **changes)
        return changed

    @property
    def support(self) -> Any:
        return self.space.support

    def __repr__(self) -> str:
        return f"Measure({factors.written(self.log_constant, self.factors)} on {self.space})"

    def log_density(self, points: Any) -> Any:
        """The log density at points, or at one. It leaves out any atoms on the reals."""
        coordinates = self.space.coordinates(points, "points")
        own = self.space.points(coordinates)
        at = Evaluation(own, None if isinstance(self.space.axes[0], Integer) else False)
        values = np.where(
            self.space.contains(own), self.log_constant + at.product(self.factors), -np.inf
        )
        given = points if isinstance(points, Mapping) else dict.fromkeys(self.space.parts, points)
        shapes = [
            np.shape(given[name])[: np.ndim(given[name]) - len(part.shape)]
            for name, part in self.space.parts.items()
        ]
        return values.reshape(max(shapes, key=lambda shape: (math.prod(shape), len(shape))))[()]

    def update(self, log_likelihood: Function, *, hints: Any = None) -> Measure:
        """This measure times a likelihood, whether or not the result is proper."""
        _check_callable(log_likelihood, "log_likelihood")
        # A family's likelihood keeps its constant apart, where it costs the rest no digits.
        constant = getattr(log_likelihood, "log_constant", 0.0)
        varying = getattr(log_likelihood, "without_constant", log_likelihood)
        return self._with(
            factors=(*self.factors, factors.Likelihood(varying)),
            log_constant=self.log_constant + constant,
            hints=self.hints
            if hints is None
            else np.vstack([self.hints, _hints(self.space, hints)]),
        )

    def given(self, event: Bet = None, /, **values: Any) -> Measure:
        """This measure on an event alone, or with named parameters fixed. Neither normalises."""
        _checks.condition(event, values)
        measure = self
        if event is not None:
            measure = self._with(factors=(*self.factors, factors.Event(event)))
        if not values:
            return measure
        space = self.space.fixing(values)
        return measure._with(space=space, hints=self._hints_on(space))

    def _hints_on(self, space: Space) -> Array:
        return np.hstack([self.hints[:, self.space.slices[name]] for name in space.parts])

    def widened(self, space: Space) -> Measure:
        """The same measure on a space that holds its own."""
        hints = self._hints_on(space)
        if dict(space.parts) == dict(self.space.parts) or self.is_atomic():
            return self._with(space=space, hints=hints)
        own = Space({name: self.space.parts[name] for name in space.parts}, space.named)
        ends = [[axis.low for axis in own.axes], [axis.high for axis in own.axes]]
        hints = np.vstack([hints, np.where(np.isfinite(ends), ends, np.nan)])
        return self._with(
            space=space, hints=hints, factors=(factors.Inside(self.space), *self.factors)
        )

    def is_atomic(self) -> bool:
        """Whether it has point masses and no density."""
        return _atomic(self.factors)

    def __mul__(self, factor: float) -> Measure:
        if not isinstance(factor, numbers.Real):
            return NotImplemented
        if not 0 <= factor < math.inf:
            raise ValueError(f"A measure can be scaled by a finite number >= 0, not by {factor}.")
        return self._with(
            log_constant=self.log_constant + (math.log(factor) if factor else -math.inf)
        )

    __rmul__ = __mul__

    def __truediv__(self, divisor: float) -> Measure:
        return self * (1 / divisor)

    def __add__(self, other: Any) -> Measure:
        if isinstance(other, int) and other == 0:  # how the built-in sum starts
            return self
        return pooled("sum", on_one_space([self, as_measure(other, "The other term")]))

    __radd__ = __add__


def _atomic(product: tuple[Factor, ...]) -> bool:
    """Whether a product of factors has atoms and nothing else."""
    return any(
        isinstance(factor, factors.Atom)
        or (isinstance(factor, factors.Pooled) and all(_atomic(f) for _, f in factor.members))
        for factor in product
    )


def _check_callable(function: Any, name: str) -> None:
    if not callable(function):
        raise TypeError(f"{name} must be a function of the parameter, not {function!r:.60}.")


def _hints(space: Space, hints: Any) -> Array:
    if hints is None:
        return np.empty((0, space.size))
    coordinates = space.coordinates(hints, "hints", partial=True)
    _checks.refuse(np.isinf(coordinates), coordinates, "hints is infinite", "Give finite points.")
    return coordinates


def as_measure(measure: Any, name: str = "measure") -> Measure:
    """A `Measure`, from one or from a SciPy distribution."""
    if isinstance(measure, Measure):
        return measure
    if hasattr(measure, "components"):  # the terms of a Mixture stay apart, so that none is missed
        terms = zip(measure.weights.tolist(), measure.components, strict=True)
        return pooled("sum", on_one_space([weight * as_measure(x, name) for weight, x in terms]))
    density, support = distribution_parts(measure, name)
    return Measure(density, support, hints=density.hints())


def on_one_space(measures: Sequence[Measure]) -> list[Measure]:
    """The measures on the least space that holds them all."""
    spaces = [m.space for m in measures if not m.is_atomic()] or [measures[0].space]
    space = spaces[0]
    for other in spaces[1:]:
        space = space.hull(other)
    for place in {place for m in measures for place in m.atoms}:
        part = space.parts.get(UNNAMED)
        if space.named or part is None or part.shape or (isinstance(part, Integer) and place % 1):
            raise ValueError(f"A point mass at {place:g} is no point of {space}.")
        space = Space.of(type(part)(min(part.low, place), max(part.high, place)))
    return [m.widened(space) for m in measures]


def pooled(how: str, measures: Sequence[Measure]) -> Measure:
    """The "sum", "min" or "max" of measures on one space."""
    return measures[0]._with(
        factors=(factors.Pooled(how, tuple((m.log_constant, m.factors) for m in measures)),),
        log_constant=0.0,
        atoms=tuple(sorted({place for m in measures for place in m.atoms})),
        hints=np.vstack([m.hints for m in measures]),
    )
