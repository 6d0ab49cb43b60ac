"""Refuse a function whose value at one point depends on the others, as t - t.mean() does.

On points that we choose it would give a number that looks sound, and means nothing.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from priorbounds._types import Array
from priorbounds.measures.space import Space, Support
from priorbounds.measures.supports import Integer
from priorbounds.points.functions import Term
from priorbounds.points.named import Points, take

_SIZES = np.geomspace(0.011, 310, 16)
_FEW = 6


@lru_cache(maxsize=16)
def _coordinates(axes: tuple[Support, ...]) -> Array:
    """The coordinates of some points inside the support, at many scales."""
    rng, columns = np.random.default_rng(0), []
    for axis in axes:
        if np.isfinite(width := axis.high - axis.low):
            x = axis.low + width * np.linspace(0.013, 0.981, 2 * len(_SIZES))
        elif np.isfinite(end := min(axis.low, axis.high, key=abs)):
            x = end + (1 if end == axis.low else -1) * np.append(_SIZES, 1.4 * _SIZES)
        else:
            x = np.append(-_SIZES, 1.4 * _SIZES)
        columns.append(rng.permutation(np.round(x) if isinstance(axis, Integer) else x))
    return np.column_stack(columns)


def trials(space: Space) -> Points:
    return space.points(_coordinates(tuple(space.axes)))


@np.errstate(all="ignore")
def check_pointwise(rows: Callable[[Points], Array], points: Points, name: str) -> None:
    """Compare some high values with the same when their points come without the rest."""
    try:
        together = rows(points)[-1]
        highest = np.argsort(-together)
        for some in (highest[1 : 1 + _FEW], highest[8 : 8 + _FEW]):
            before, after = together[some], rows(take(points, some))[-1]
            if np.sum(np.abs(after - before) > 0.02 * np.abs(before) + 1e-6) >= _FEW // 2:
                break
        else:
            return
    except (ArithmeticError, LookupError, ValueError):  # there may be no mass at these points
        return
    raise ValueError(
        f"{name} gave other values when it was called again on some of the same points. It must "
        "not be random, or use one point for another: give each sum, mean, max or softmax an axis "
        "that is not the first."
    )


def checked(term: Term, where: Space | Points) -> Term:
    if callable(term.bet):
        points = trials(where) if isinstance(where, Space) else where
        check_pointwise(lambda some: term.on(some).rows, points, term.name)
    return term
