"""The seam between sources of points and questions.

A source hands a question `Payoffs`. The question hands back an `Optimum` for each number that
it found, from which the source works out an error or decides where more points are needed.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from priorbounds._lazy import lazy
from priorbounds._types import Array, Faults, Mask
from priorbounds.errors import AccuracyError
from priorbounds.points.named import Points
from priorbounds.points.ordered import Ordered, Sorts
from priorbounds.points.weights import Scaled, Weights
from priorbounds.results import Bounds, Estimate, reasons, warn_of


class Tails(Protocol):
    """What lies beyond the points, where they stand for a whole measure."""

    def diverging(self, power: int) -> Mask:
        """Whether L (first index 0) or U has an infinite integral of (b+)^power (second index 0)
        or of ((-b)+)^power, for each row."""

    def ends(self, measure: int) -> Array:
        """The essential least and greatest b of each row, under L (0) or U."""


@dataclass(frozen=True, eq=False)
class Payoffs:
    """Finite values of a bet ``b``, shaped (row, point), and of a denominator ``c`` if any.

    A row is one scalar of the bet under one posterior. Rows are solved independently. Where a
    member may switch only as a function of some parameters, ``score`` is b's mean given them.
    """

    b: Array
    weights: Weights
    c: Array | None = None
    points: Points | None = None
    tails: Tails | None = None
    score: Array | None = None
    sorts: Sorts = field(default_factory=list)  # shared by copies that have other weights

    @property
    def scaled(self) -> Scaled:
        return self.weights.scaled

    @lazy
    def ordered(self) -> Ordered:
        """One sort, for all the questions that need it."""
        return Ordered.of(self.b, self.scaled, self.sorts)


@dataclass(frozen=True)
class Optimum:
    """One bound for each row, and the member that attains it.

    That member equals U where ``gain()`` is positive and L elsewhere, and the bound is the value
    at which its sum of gains is zero. ``error`` turns an uncertainty in that sum into one in the
    bound. Where the gain jumps, ``switch()`` is a continuous function with the same sign.
    A bound that is not ``normalised`` is the sum of gains itself. The member of a ``mixed``
    one may lie between L and U where the gain is zero. That of a ``smooth`` one is the same
    on both sides. One that is not ``judged`` is a by-product, and gets no error. Where no one of
    several members need decide the bound over their mixtures, ``among`` finds it from them.
    Where a bound rests on an atom, ``onward()`` is any other gain that would move it further.
    """

    value: Array
    weights: Scaled
    gain: Callable[[], Array]
    error: Callable[[Array], Array]
    switch: Callable[[], Array] | None = None
    normalised: bool = True
    mixed: bool = False
    smooth: bool = False
    judged: bool = True
    among: Callable[[Sequence[Array]], Optimum] | None = None
    onward: Callable[[], Array] | None = None

    def unless(self, rows: Mask, value: Array | float) -> Optimum:
        """This optimum, but for rows whose bound is known exactly from the tails."""
        if not rows.any():
            return self
        return replace(
            self,
            value=np.where(rows, value, self.value),
            gain=lambda: np.where(rows[:, None], 0.0, self.gain()),
            error=lambda noise: np.where(rows, 0.0, self.error(noise)),
        )


Question: TypeAlias = Callable[[Payoffs], Sequence[Optimum]]


def sizes_of(rows: Array) -> Array:
    """A positive column that scales each row into [-1, 1], where its squares cannot overflow."""
    return np.asarray(np.maximum(np.abs(rows).max(axis=1, keepdims=True), np.finfo(float).tiny))


def by_slope(slope: Array) -> Callable[[Array], Array]:
    """The error of a bound that the sum of gains crosses at this slope."""
    return lambda noise: noise / slope


@dataclass(frozen=True)
class Answers:
    """A source's values, errors and faults, shaped (optimum, row), for a bet of ``shape``."""

    values: Array
    errors: Array
    faults: Faults
    shape: tuple[int, ...]
    labels: Sequence[str]

    def bounds(self, levels: tuple[int, ...] = ()) -> Bounds:
        """The optima as pairs of a lower and an upper bound, with one warning for any faults."""
        if not (levels or self.shape or np.count_nonzero(self.faults)):
            return Bounds(*self.values.ravel().tolist(), *self.errors.ravel().tolist())
        faults = np.maximum(self.faults[0::2], self.faults[1::2])
        errors = [np.where(faults > 0, np.inf, self.errors[side::2]) for side in (0, 1)]
        fields = (self.values[0::2], self.values[1::2], *errors, faults == 0, reasons(faults))
        warn_of(faults, self.labels)
        lower, upper, *rest, reason = (_shaped(x, levels + self.shape) for x in fields)
        return Bounds(lower, upper, *rest, reason=reason)

    def inaccurate(self, message: str) -> AccuracyError:
        """The error to raise in place of these answers, which it carries as they stand."""
        kind, sides = (Estimate, 1) if len(self.values) % 2 else (Bounds, 2)
        shape = (len(self.values) // sides,) * (len(self.values) > sides) + self.shape
        fields = [x[side::sides] for x in (self.values, self.errors) for side in range(sides)]
        fields.append(np.zeros(fields[0].shape, bool))
        estimate = kind(*(_shaped(x, shape) for x in fields), reason="not converged")
        return AccuracyError(message, estimate)

    def estimate(self) -> Estimate:
        """The only optimum, with one warning for any faults."""
        errors = np.where(self.faults > 0, np.inf, self.errors)
        fields = (self.values, errors, self.faults == 0, reasons(self.faults))
        warn_of(self.faults, self.labels)
        *rest, reason = (_shaped(x, self.shape) for x in fields)
        return Estimate(*rest, reason=reason)


def side_by_side(
    parts: Sequence[Answers], shape: tuple[int, ...], labels: Sequence[str]
) -> Answers:
    """The answers about a bet, from those about each of its scalars."""
    return Answers(*_joined(parts, 1), shape, labels)


def one_after_another(parts: Sequence[Answers]) -> Answers:
    """The answers to several questions about one bet."""
    return Answers(*_joined(parts, 0), parts[0].shape, parts[0].labels)


def _joined(parts: Sequence[Answers], axis: int) -> tuple[Array, Array, Faults]:
    values, errors, faults = zip(*((x.values, x.errors, x.faults) for x in parts), strict=True)
    return np.concatenate(values, axis), np.concatenate(errors, axis), np.concatenate(faults, axis)


def _shaped(array: NDArray[Any], shape: tuple[int, ...]) -> Any:
    return array.reshape(shape) if shape else array.item()
