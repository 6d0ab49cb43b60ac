"""Evaluate the user's functions of the parameter on points, and check what comes back."""

import numbers
import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from priorbounds import _checks
from priorbounds._core.operands import copy_rows
from priorbounds._types import Array, Bet, Function, Mask
from priorbounds.points.named import (
    UNNAMED,
    Points,
    as_named,
    is_parameter,
    labels_of,
    show,
    size_of,
)

_VECTORISED = "It must be vectorised, with points along the first axis."


class CallError(ValueError):
    """A user's function raised this, as SciPy and `math` do on numbers that they cannot take."""


_Caller: TypeAlias = Callable[[Function, Points], Any]


def _caller(*trapped: str) -> _Caller:
    errors: dict[str, Any] = {"all": "ignore"} | dict.fromkeys(trapped, "raise")
    return np.errstate(**errors)(operator.call)


_CALLER: ContextVar[_Caller] = ContextVar("caller", default=_caller())  # noqa: B039


@contextmanager
def trapping(*kinds: str) -> Iterator[None]:
    """Make these kinds of floating-point error raise in a user's function. None ever warns."""
    token = _CALLER.set(_caller(*kinds))
    try:
        yield
    finally:
        _CALLER.reset(token)


def call(function: Function, points: Points, name: str) -> NDArray[Any]:
    """What a function returns, as a numeric array with a value for each point."""
    if not callable(function):
        raise TypeError(f"{name} must be a function of the parameter, not {function!r:.60}.")
    n = size_of(points)
    try:
        result = _CALLER.get()(function, points)
    except (TypeError, ValueError) as error:
        if type(error) not in (TypeError, ValueError):
            raise
        where, remedy = (f"on {n} points, the first at", _VECTORISED) if n > 1 else ("at", "")
        message = f"{name} failed {where} {show(points, 0)}: {str(error).rstrip('.')}. {remedy}"
        raise (CallError if type(error) is ValueError else TypeError)(message.strip()) from error
    values = _checks.numeric(result, f"The result of {name}")
    if n == 1 and not values.shape:  # SciPy's multivariate densities squeeze their results
        return values[None]
    if values.shape[:1] != (n,):
        raise ValueError(
            f"{name} returned shape {values.shape} for {n} points, the first at "
            f"{show(points, 0)}. {_VECTORISED}"
        )
    return values


def call_scalar(function: Function, points: Points, name: str) -> Array:
    """One float for each point."""
    values = call(function, points, name)
    if values.ndim != 1:
        raise ValueError(
            f"{name} returned shape {values.shape} for {len(values)} points, the first at "
            f"{show(points, 0)}. It must return one number for each: sum over the other axes."
        )
    return values.astype(np.float64, copy=False)


def as_rows(values: NDArray[Any]) -> Array:
    """An array with points first, as contiguous float64 shaped (quantity, point)."""
    if values.size == 0:
        raise ValueError(f"There is no quantity to bound: the shape is {values.shape}.")
    if values.ndim == 1:
        return np.ascontiguousarray(values, np.float64)[None]
    moved = np.moveaxis(_checks.kernel_input(values, "values"), 0, -1)
    if moved.dtype == np.float64 and moved.flags.c_contiguous:
        return moved.reshape(-1, len(values))
    rows = np.empty((values.size // len(values), len(values)))
    copy_rows(moved, moved.ndim - 1, rows)
    return rows


def refuse_at(bad: Mask, values: Array, points: Points, name: str, remedy: str) -> None:
    """Raise if a function's value is bad at some point, and show the point."""
    if bad.any():
        index = int(np.argmax(bad))
        value = "NaN" if np.isnan(values[index]) else f"{values[index]:g}"
        where = _checks.locate(bad, show(points, index))
        raise ValueError(f"{name} is {value} at {where}. {remedy}")


class Values(NamedTuple):
    """A bet on points: a row for each of its scalars."""

    rows: Array
    shape: tuple[int, ...]
    name: str
    given_labels: Sequence[str] | None = None

    @property
    def labels(self) -> Sequence[str]:
        return self.given_labels or labels_of(self.name, self.shape)

    def refuse_non_finite(self, bad: Mask, points: Points) -> None:
        """Raise for the first row that is marked bad at some point."""
        row = int(np.argmax(bad.any(axis=1)))
        remedy = "It must be finite wherever there is mass; no point is ever dropped."
        refuse_at(bad[row], self.rows[row], points, self.labels[row], remedy)


@dataclass(frozen=True)
class Parameters:
    """The bet on every scalar of the named parameters, or of all that a summary lists."""

    names: Sequence[str] | None = None


@dataclass(frozen=True)
class Term:
    """A bet with the name of its argument, for messages. An event takes only 0 and 1."""

    bet: Bet | Parameters
    name: str = "bet"
    event: bool = False
    labels: Sequence[str] | None = None
    row: int | None = None

    def entry(self, row: int) -> "Term":
        """One scalar of this bet."""
        return replace(self, row=row)

    def on(self, points: Points) -> Values:
        values = self._values(points)
        if self.row is not None:
            values = Values(values.rows[self.row, None], (), values.labels[self.row])
        if self.event:
            other = (values.rows != 0) & (values.rows != 1)
            row = int(np.argmax(other.any(axis=1)))
            remedy = "An event must be true or false at each point, as in lambda t: t > 0."
            refuse_at(other[row], values.rows[row], points, self.name, remedy)
        return values

    def _values(self, points: Points) -> Values:
        bet = self.bet
        if bet is None or isinstance(bet, str):
            return _parameter(points, bet)
        if isinstance(bet, Parameters):
            return _parameters(points, bet.names)
        if callable(bet):
            result = call(bet, points, self.name)
            return Values(as_rows(result), result.shape[1:], self.name, self.labels)
        if isinstance(bet, numbers.Real):
            return Values(np.full((1, size_of(points)), float(bet)), (), self.name)
        raise TypeError(
            f"{self.name} must be a function of the parameter or a parameter's name, "
            f"not {type(bet).__name__}. For arrays of values, use pb.mean_bounds."
        )


def _parameter(points: Points, key: str | None) -> Values:
    if isinstance(points, np.ndarray):
        if key is None:
            return Values(as_rows(points), points.shape[1:], UNNAMED)
        points = as_named(points)
    if key is None:
        if len(points.free) > 1:
            raise ValueError(
                f"Say which parameter you mean: the bet may be {_checks.some(points.free)}, "
                "or a function of them."
            )
        (key,) = points.free
    return Values(as_rows(points[key]), points[key].shape[1:], key, points.labels(key))


def _parameters(points: Points, names: Sequence[str] | None) -> Values:
    named = as_named(points)
    if names is None:
        names = [name for name in named.free if is_parameter(name) and named[name].size]
    if not names:
        raise ValueError(f"There is no parameter to summarise among {_checks.some(list(named))}.")
    parts = [as_rows(named[name]) for name in names]
    labels = [label for name in names for label in named.labels(name)]
    return Values(np.concatenate(parts) if parts[1:] else parts[0], (len(labels),), "", labels)


def event_on(event: Bet, points: Points) -> Mask:
    """Which points lie in a set."""
    values = Term(event, "event", event=True).on(points)
    if values.shape:
        raise ValueError(
            f"event returned shape {values.shape} for each point, but a set needs one truth "
            "value. Combine them with all or any over the last axes."
        )
    inside: Mask = values.rows[0] == 1
    return inside
