"""Checks on input, made once at the public edge."""

import numbers
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from priorbounds._types import Array, Mask


def numeric(values: Any, name: str) -> NDArray[Any]:
    """``values`` as an array of Booleans, integers or floats, with nothing masked."""
    if type(values) is not np.ndarray:
        # Only np.ma.asarray keeps the masks of arrays in a list, but it is slow on numbers.
        if _holds_masks(values):
            masked = np.ma.getmaskarray(np.ma.asarray(values))
            if masked.any():
                raise ValueError(
                    f"{name} is masked at {locate(masked)}. No value is ever dropped: "
                    "fill the masked values, or remove them yourself."
                )
        try:
            values = np.asarray(values)
        except ValueError as error:
            raise ValueError(f"{name} is not a rectangular array: {error}") from None
    if values.dtype.kind == "O" and all(isinstance(x, numbers.Real) for x in values.flat):
        values = values.astype(np.float64)
    if values.dtype.kind not in "biuf":
        example = f", such as {values.ravel()[:1].tolist()[0]!r:.60}" if values.size else ""
        raise TypeError(f"{name} must hold real numbers, not {values.dtype} values{example}.")
    result: NDArray[Any] = values
    return result


def _holds_masks(values: Any) -> bool:
    kinds = set(map(type, values)) if isinstance(values, list | tuple) else {type(values)}
    return any(hasattr(kind, "recordmask") for kind in kinds)


def floats(values: Any, name: str) -> Array:
    """``values`` as float64."""
    return numeric(values, name).astype(np.float64, copy=False)


def kernel_input(values: Any, name: str) -> Array:
    """``values`` as the kernels read them, which is in place for float32 and float64."""
    array = numeric(values, name)
    if array.dtype.char in "df" and array.dtype.isnative and array.flags.aligned:
        return array
    return array.astype(np.float64)


def number(value: Any, name: str) -> float:
    """``value`` as one float that is not NaN."""
    if type(value) not in (float, int):
        array = floats(value, name)
        if array.ndim:
            raise TypeError(f"{name} must be one number, not an array of shape {array.shape}.")
        value = array
    if value != value:
        raise ValueError(f"{name} is NaN. Give a number.")
    return float(value)


def count(value: Any, name: str, least: int = 1) -> int:
    """``value`` as a whole number, which may be written as 1e6."""
    size = number(value, name)
    if not (size >= least and size.is_integer()):
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(size)


def ratio_k(k: Any) -> float:
    """The ratio of U to L."""
    value = number(k, "k")
    if value < 1:
        raise ValueError(
            f"k is {value:g}, but it must be at least 1. It is the ratio of the upper measure to "
            "the lower, and k = 1 is a single prior."
        )
    return value


def levels(values: Any, name: str) -> Array:
    """Probabilities."""
    array = places(values, name)
    outside = ~((array >= 0) & (array <= 1))
    if outside.any():
        raise ValueError(
            f"{name} must lie in [0, 1], but holds {array[outside][0]:g}. "
            "Give a probability, such as 0.95, and not a percentage."
        )
    return array


def level(value: Any) -> float:
    return float(levels(number(value, "level"), "level"))


def places(values: Any, name: str) -> Array:
    """Values of a bet, which may be infinite."""
    array = floats(values, name)
    refuse(np.isnan(array), array, f"{name} is NaN", "Give numbers.")
    if array.size == 0:
        raise ValueError(f"{name} is empty. Give at least one number.")
    return array


def condition(event: Any, values: Any) -> None:
    if event is None and not values:
        raise ValueError("Give an event, as in given(lambda t: t > 0), or values to fix.")
    if not (event is None or callable(event) or isinstance(event, str)):
        raise TypeError(f"event must be a function of the parameter, not {event!r:.60}.")


def names(value: Any, name: str) -> list[str] | None:
    """One name or several, or None."""
    if value is None or isinstance(value, str):
        return None if value is None else [value]
    if (
        not isinstance(value, Iterable)
        or not (found := list(value))
        or not all(isinstance(x, str) for x in found)
    ):
        raise TypeError(f"{name} must be a parameter's name or a list of them, not {value!r:.60}.")
    return found


def one_of(value: Any, name: str, choices: Sequence[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}.")
    return value


def locate(bad: Mask, example: str = "") -> str:
    """How many entries are bad, and which is the first."""
    first = tuple(int(i) for i in np.unravel_index(np.argmax(bad), bad.shape))
    index = first[0] if len(first) == 1 else first
    shown = f": {example}" if example else ""
    return f"{np.count_nonzero(bad)} of {bad.size} points (first at index {index}{shown})"


def refuse(bad: Mask, values: Array, fault: str, remedy: str) -> None:
    """Raise if any entry is bad, showing the first."""
    if bad.any():
        example = f"{values.flat[np.argmax(bad)]:g}"
        raise ValueError(f"{fault} at {locate(bad, example)}. {remedy}")


def finite(values: Array, name: str) -> None:
    refuse(np.isnan(values), values, f"{name} is NaN", "Every value must be finite.")
    refuse(np.isinf(values), values, f"{name} is infinite", "Every value must be finite.")


def some(items: Sequence[str], most: int = 6) -> str:
    """The first few of a list, for a message."""
    rest = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest
