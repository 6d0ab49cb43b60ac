"""Close in on a bet's least and greatest over a support, which decide where k is infinite."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

import numpy as np

from priorbounds._types import Array
from priorbounds.integrate.integrand import Integrand, quotients
from priorbounds.points.source import Query

_ROUNDS, _STARTS = 120, 4


@cache
def _lattice(size: int) -> Array:
    """Offsets from -1 to 1, the centre first, so that it wins a tie."""
    offsets = np.reshape(np.meshgrid(*[np.linspace(-1, 1, 33)] * size), (size, -1)).T
    return np.asarray(offsets[np.abs(offsets).max(axis=1).argsort(kind="stable")])


def _climb(height: Callable[[Array], Array], x: Array, reach: Array) -> float:
    """The greatest that a lattice finds, as it follows its best point and shrinks around it."""
    lattice, widest, best = _lattice(len(x)), 16 * reach, -np.inf
    for _ in range(_ROUNDS):
        heights = height(points := x + reach * lattice)
        x, best = points[i := heights.argmax()], heights[i]
        reach = np.minimum(reach * (2 if np.abs(lattice[i]).max() > 0.7 else 0.5), widest)
        if np.all(reach < np.maximum(np.spacing(np.abs(x)), 1e-20 * widest)):
            break
    return float(best)


@np.errstate(all="ignore")
def climbed(integrand: Integrand, query: Query, row: int, sign: int, starts: Array) -> float:
    """The greatest of sign * b / c in the support of U, from the best of some points in it.

    A grid that sees only the support has no nodes for a narrow peak, or for a slanted corner.
    """
    space = integrand.pair.space

    def height(coordinates: Array) -> Array:
        found = np.full(len(coordinates), -np.inf)
        inside = np.all(
            [
                (x > axis.low) & (x < axis.high)
                for x, axis in zip(coordinates.T, space.axes, strict=True)
            ],
            axis=0,
        )
        if inside.any():
            inside[inside] = integrand(coordinates[inside])[-1] > -np.inf
        if inside.any():
            found[inside] = sign * quotients(query, space, coordinates[inside])[row]
        return np.where(found < np.inf, found, -np.inf)

    heights, reach = height(starts), np.ptp(starts, axis=0) / 32
    stripes = np.array_split(np.arange(len(starts)), min(_STARTS, len(starts)))
    return max(_climb(height, starts[own[heights[own].argmax()]], reach) for own in stripes)
