"""What the families share: their likelihoods' form, and checks on data and parameters."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from priorbounds import _checks
from priorbounds._progress import Progress
from priorbounds._types import Array, Indices

# A call of a kernel takes about a twentieth of a second, so that Ctrl-C is seen promptly.
_WORK_PER_CALL = 4e9


@dataclass(frozen=True, eq=False, repr=False)
class LogLikelihood:
    """``varying(points, *arguments) + log_constant``. Integrators use the two parts apart."""

    name: str
    varying: Callable[..., Array]
    arguments: tuple[Any, ...]
    log_constant: float

    def __call__(self, points: Any) -> Any:
        return (self.without_constant(points) + self.log_constant)[()]

    def without_constant(self, points: Any) -> Array:
        with np.errstate(all="ignore"):
            return np.asarray(self.varying(points, *self.arguments))

    def __repr__(self) -> str:
        return self.name

    @property
    def __name__(self) -> str:
        return self.name


@dataclass(frozen=True, eq=False)
class Batch:
    """Many log likelihoods of one family: ``arguments`` hold an entry for each problem."""

    varying: Callable[..., Array]
    arguments: tuple[Any, ...]

    def __call__(self, points: Any, problem: Indices) -> Array:
        with np.errstate(all="ignore"):
            return self.varying(points, *(x.take(problem) for x in self.arguments))


def in_pieces(evaluate: Callable[[slice], Array], points: int, work_each: float) -> Array:
    """``evaluate`` on slices of the points, each short enough to interrupt."""
    step = max(8, int(_WORK_PER_CALL / max(work_each, 1)) // 8 * 8)
    if points <= step:
        return evaluate(slice(None)) if points else np.empty(0)
    parts = []
    with Progress("likelihood", points, "point") as progress:
        for start in range(0, points, step):
            parts.append(evaluate(slice(start, start + step)))
            progress.advance(len(parts[-1]))
    return np.concatenate(parts)


def observations(data: Any, name: str = "data") -> Array:
    """A private copy of one or more finite numbers, or of none."""
    x = np.array(_checks.floats(data, name), ndmin=1)
    if x.ndim != 1:
        raise ValueError(f"{name} has shape {x.shape}, but must be a list of observations.")
    if not np.isfinite(x).all():
        _checks.finite(x, name)
    return x


def whole_numbers(data: Any, most: float | Array, name: str = "data") -> Array:
    x = observations(data, name)
    top = "the number of trials" if np.ndim(most) else f"{most:g}"
    remedy = f"Each must be a whole number from 0 to {top}."
    _checks.refuse((x < 0) | (x > most) | (x != np.round(x)), x, f"{name} is impossible", remedy)
    return x


def positive(value: Any, name: str) -> float:
    number = _checks.number(value, name)
    if not 0 < number < np.inf:
        raise ValueError(f"{name} is {number:g}, but must be positive and finite.")
    return number


def only_parameter(points: Any) -> Array:
    """The parameter of a family that has one, whether or not the prior gave it a name."""
    if isinstance(points, Mapping):
        if len(points) != 1:
            raise ValueError(
                f"This family has one parameter, but the points have {list(points)}. Pick it out, "
                'as in lambda p: log_likelihood(p["mu"]).'
            )
        (points,) = points.values()
    return _checks.floats(points, "The parameter")


def with_scale(points: Any, first: str, scale: float | None) -> tuple[Array, Array]:
    """A location or coefficients, and the scale: the given one, or the parameter "sigma"."""
    if scale is not None:
        return only_parameter(points), np.array(scale)
    if not isinstance(points, Mapping) or first not in points or "sigma" not in points:
        raise ValueError(
            f'With no scale given, this family has the parameters "{first}" and "sigma". Give the '
            f"prior those names, as in pb.product({first}=..., sigma=...), or give scale=."
        )
    return _checks.floats(points[first], first), _checks.floats(points["sigma"], "sigma")


def one_value(value: Array, name: str, low: float = -np.inf, high: float = np.inf) -> float:
    """The value of a parameter at which to sample."""
    number = _checks.number(value, name)
    if not (low <= number <= high and np.isfinite(number)):
        raise ValueError(f"{name} is {number:g}, outside the family's range [{low:g}, {high:g}].")
    return number
