"""The factors that a density is made of, and their evaluation on points, each only once."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeAlias

import numpy as np

from priorbounds._core.logs import log_product
from priorbounds._types import Array, Bet, Function, Mask
from priorbounds.measures.batches import Batched
from priorbounds.measures.space import Space
from priorbounds.points.functions import event_on
from priorbounds.points.named import Named, Points, size_of


class Factor(Protocol):
    """One factor of a density. Those with equal keys are the same function."""

    @property
    def key(self) -> Hashable: ...

    def log_value(self, at: Evaluation) -> Array: ...


#: A log constant and some factors.
Product: TypeAlias = tuple[float, tuple[Factor, ...]]


@dataclass
class Evaluation:
    """Points, and the factors already evaluated on them.

    Where ``atoms`` is true, the value wanted is the mass of that very point. It is None where
    that is wanted everywhere, on integers, and False where it is wanted nowhere.
    """

    points: Points
    atoms: Mask | bool | None = False
    known: dict[Hashable, Array] = field(default_factory=dict)

    def product(self, factors: Iterable[Factor]) -> Array:
        """The sum of log factors. Zero times anything, even NaN, is zero."""
        total = None
        for factor in factors:
            if type(factor) is Flat and not isinstance(self.atoms, np.ndarray):
                continue
            if (value := self.known.get(key := factor.key)) is None:
                value = self.known[key] = factor.log_value(self)
            total = value if total is None else log_product(total, value)
        return np.zeros(size_of(self.points)) if total is None else total


def name_of(function: Any) -> str:
    return function if isinstance(function, str) else getattr(function, "__name__", repr(function))


def _identity(function: Any) -> Hashable:
    """The same for each look-up of one bound method, which makes a new object every time."""
    return id(getattr(function, "__self__", None)), id(getattr(function, "__func__", function))


@dataclass(frozen=True, eq=False)
class Likelihood(Batched):
    """A factor that applies to atoms too."""

    function: Function
    argument = "log_likelihood"

    @property
    def key(self) -> Hashable:
        return self.argument, _identity(self.function)

    def log_value(self, at: Evaluation) -> Array:
        return self.on(at.points)

    def __repr__(self) -> str:
        return name_of(self.function)


class Density(Likelihood):
    """A density with respect to length, or to counting: it puts no atom on the reals."""

    argument = "log_density"

    def log_value(self, at: Evaluation) -> Array:
        values = self.on(at.points)
        return (
            values if at.atoms is None or at.atoms is False else np.where(at.atoms, -np.inf, values)
        )


class Flat(Density):
    """The density 1, which a product passes over unless it has atoms to leave out."""


@dataclass(frozen=True, eq=False)
class Event:
    event: Bet

    @property
    def key(self) -> Hashable:
        return Event, _identity(self.event)

    def log_value(self, at: Evaluation) -> Array:
        return np.where(event_on(self.event, at.points), 0.0, -np.inf)

    def __repr__(self) -> str:
        return f"1[{name_of(self.event)}]"


@dataclass(frozen=True, eq=False)
class Inside:
    """The indicator of a measure's own support, within a wider one."""

    space: Space

    @property
    def key(self) -> Hashable:
        return Inside, repr(self.space)

    def log_value(self, at: Evaluation) -> Array:
        return np.where(self.space.contains(at.points), 0.0, -np.inf)

    def __repr__(self) -> str:
        return f"1[{self.space}]"


@dataclass(frozen=True)
class Atom:
    place: float

    @property
    def key(self) -> Hashable:
        return self

    def log_value(self, at: Evaluation) -> Array:
        here = np.asarray(at.points) == self.place
        return np.where(here if at.atoms is None else here & at.atoms, 0.0, -np.inf)

    def __repr__(self) -> str:
        return f"point_mass({self.place:.15g})"


@dataclass(frozen=True, eq=False)
class Part:
    """A factor that sees one named parameter alone."""

    name: str
    factor: Factor

    @property
    def key(self) -> Hashable:
        return self.name, self.factor.key

    def log_value(self, at: Evaluation) -> Array:
        assert isinstance(at.points, Named)
        return self.factor.log_value(Evaluation(at.points[self.name], at.atoms))

    def __repr__(self) -> str:
        return f"{self.factor}[{self.name}]"


@dataclass(frozen=True, eq=False)
class Pooled:
    """The sum, the least or the greatest of some densities."""

    how: str
    members: tuple[Product, ...]

    @property
    def key(self) -> Hashable:
        return id(self)

    def log_value(self, at: Evaluation) -> Array:
        pool = {"sum": np.logaddexp, "min": np.minimum, "max": np.maximum}[self.how]
        with np.errstate(invalid="ignore"):
            return np.asarray(pool.reduce([c + at.product(factors) for c, factors in self.members]))

    def __repr__(self) -> str:
        return f"{self.how}({', '.join(written(*member) for member in self.members)})"


def expanded(factors: Iterable[Factor]) -> list[Product]:
    """The products that some factors multiply out to, if every envelope is taken for a sum."""
    found: list[Product] = [(0.0, ())]
    for factor in factors:
        terms: list[Product] = [(0.0, (factor,))]
        if isinstance(factor, Pooled):
            terms = [(c + d, term) for c, member in factor.members for d, term in expanded(member)]
        elif isinstance(factor, Part) and isinstance(factor.factor, Pooled):
            inner = expanded([factor.factor])
            terms = [(c, tuple(Part(factor.name, x) for x in term)) for c, term in inner]
        found = [(c + d, one + other) for c, one in found for d, other in terms]
    return found


def written(log_constant: float, factors: tuple[Factor, ...]) -> str:
    """A product of factors, for people."""
    constant = (
        f"{np.exp(log_constant):.6g}" if abs(log_constant) < 30 else f"exp({log_constant:.6g})"
    )
    return " * ".join([constant] * (log_constant != 0) + list(map(repr, factors)))
