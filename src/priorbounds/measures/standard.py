"""Named measures, and products of measures."""

from typing import Any

import numpy as np

from priorbounds import _checks
from priorbounds._types import Array
from priorbounds.measures.factors import Atom, Flat, Part
from priorbounds.measures.measure import Measure, as_measure
from priorbounds.measures.space import Space
from priorbounds.measures.supports import Integer, Real
from priorbounds.points.named import Points, size_of


def flat(points: Points) -> Array:
    return np.zeros(size_of(points))


def reciprocal(t: Array) -> Array:
    return -np.log(t)


def reciprocal_variance(p: Array) -> Array:
    return -np.log(p) - np.log1p(-p)


def lebesgue(support: Any = None) -> Measure:
    """The flat measure on a support, which by default is the real line."""
    return Measure(flat, support)._with(factors=(Flat(flat),))


def counting(support: Any) -> Measure:
    """Mass 1 on each point of an `Integer` support."""
    measure = lebesgue(support)
    if not all(isinstance(part, Integer) for part in measure.space.parts.values()):
        raise ValueError(f"A counting measure needs pb.Integer supports, not {support}.")
    return measure


def scale_invariant() -> Measure:
    """The density 1 / t on t > 0."""
    return Measure(reciprocal, Real(0))


def haldane() -> Measure:
    """The density 1 / (p (1 - p)) on 0 < p < 1."""
    return Measure(reciprocal_variance, Real(0, 1))


def point_mass(at: float) -> Measure:
    """Mass 1 at one number. Added to a density, it makes a point null."""
    place = _checks.number(at, "at")
    _checks.finite(np.array(place), "at")
    return lebesgue()._with(factors=(Atom(place),), atoms=(place,), hints=np.array([[place]]))


def product(**measures: Any) -> Measure:
    """The measure under which the named parameters are independent.

    Examples
    --------
    >>> product(mu=lebesgue(), sigma=scale_invariant()).support
    {'mu': Real(), 'sigma': Real(0, inf)}
    """
    parts = {name: as_measure(measure, name) for name, measure in measures.items()}
    for name, part in parts.items():
        if part.space.named or part.atoms:
            fault = "has point masses" if part.atoms else "has named parameters of its own"
            raise ValueError(f"{name} {fault}. A product takes densities of one parameter each.")
    space = Space.of({name: part.support for name, part in parts.items()})
    hints = []
    for name, part in parts.items():
        hints.append(np.full((len(part.hints), space.size), np.nan))
        hints[-1][:, space.slices[name]] = part.hints
    return lebesgue(space.support)._with(
        factors=tuple(Part(name, factor) for name, m in parts.items() for factor in m.factors),
        log_constant=sum(part.log_constant for part in parts.values()),
        hints=np.vstack(hints),
    )
