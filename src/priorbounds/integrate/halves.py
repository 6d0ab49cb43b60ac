"""Find the points on which a user's function raises, so that the rest still get their values."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from priorbounds._types import Array
from priorbounds.points.functions import CallError

#: Pure Python and LAPACK raise these where NumPy would return inf.
OVERFLOWS = ArithmeticError, np.linalg.LinAlgError
FAILURES = *OVERFLOWS, CallError
_MOST_CALLS = 400_000
T = TypeVar("T")


def by_halves(evaluate: Callable[[slice], T], n: int) -> list[tuple[slice, T]]:
    """``evaluate`` on the longest runs of n points on which it does not raise."""
    parts, waiting = list[tuple[slice, T]](), [slice(0, n)]
    for _ in range(_MOST_CALLS):
        if not waiting:
            return parts
        part = waiting.pop()
        try:
            parts.append((part, evaluate(part)))
        except (*OVERFLOWS, ValueError):  # by chance, a part may be as long as the data
            middle = (part.start + part.stop) // 2
            waiting += [slice(part.start, middle), slice(middle, part.stop)] * (middle > part.start)
    return [(slice(0, n), evaluate(slice(0, n)))]


def joined(parts: list[tuple[slice, Array]], rows: int, n: int, fill: float) -> Array:
    values = np.full((rows, n), fill)
    for part, found in parts:
        values[:, part] = found
    return values
