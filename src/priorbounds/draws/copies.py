"""Draws that are copies of others, which no autocorrelation shows.

Chains that were given one seed are twins, and resampling scatters copies, as in Pathfinder and SMC.
Either way, m copies of a draw count once and weigh m.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import compress, islice, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from priorbounds._types import Array, Indices
from priorbounds.points.named import Points, as_named
from priorbounds.points.payoffs import sizes_of

_SCALARS = 16  # that are compared
_FEWEST = 8  # distinct draws, from which their order can be told from a curve


def copies_of(points: Points, starts: Indices) -> Array | None:
    """How many times each draw stands, if any does more than once."""
    rows = list(islice(_varying(points), _SCALARS))
    found = _resampled(rows) if rows else None
    return _twins(rows, starts) if found is None and rows else found


def _varying(points: Points) -> Iterator[Array]:
    """Two scalars of each parameter. A constant, as in a Cholesky factor, tells nothing."""
    for name, array in as_named(points).items():
        varies = np.any(array[:: 1 + len(array) // 7] != array[0], axis=0)
        for index in [] if name.endswith("__") else np.argwhere(varies)[:2].tolist():
            yield array[:, *index]


def widening(terms: Array, copies: Array) -> Array:
    """The factor by which copies raise the standard error of each row's sum."""
    squares = np.square(terms / sizes_of(terms))
    return np.asarray(np.sqrt(np.einsum("ij,j", squares, copies) / squares.sum(axis=1).clip(1)))


def _twins(rows: list[Array], starts: Indices) -> Array | None:
    spans = list(pairwise(starts.tolist()))
    for most in (16, None):  # their first draws nearly always tell them apart
        keys = [b"".join(row[start:end][:most].tobytes() for row in rows) for start, end in spans]
        if len(counts := Counter(keys)) == len(spans):
            return None
    return np.repeat([float(counts[key]) for key in keys], np.diff(starts))


def _resampled(rows: list[Array]) -> Array | None:
    """A run of equal draws, as rejected moves leave, is for the autocorrelation to count.

    Draws from a grid repeat too, but then no two unrelated scalars each tell the distinct draws
    apart. So do those of a discrete parameter, but then a whole number does.
    """
    head = 16 * int(len(rows[0]) ** 0.5)  # in so many, any resampling shows
    whole = [np.all(row[:head] == np.round(row[:head])) for row in rows]
    counts, rows = list(compress(rows, whole)), list(compress(rows, np.logical_not(whole)))
    if len(rows) < 2 or not _scattered(rows[0][:head] + 1j * rows[1][:head]):
        return None
    _, firsts, own, copies = np.unique_all(rows[0] + 1j * rows[1])
    telling = max(0.9 * len(firsts), _FEWEST)
    discrete, free = (
        [row[firsts] for row in kind if len(np.unique(row[firsts])) > telling]
        for kind in (counts, rows)
    )
    turns = [np.mean(np.diff(np.diff(x[free[0].argsort()]) > 0)) for x in free[1:]]
    if discrete or max(turns, default=0) < 0.3:
        return None
    runs = np.diff(np.flatnonzero(np.diff(own, prepend=-1, append=-1)))
    return np.asarray(copies[own] / runs.repeat(runs))


def _scattered(row: NDArray[Any]) -> bool:
    """Whether some value comes back after another."""
    return bool(len(np.unique(row)) <= np.count_nonzero(row[1:] != row[:-1]))
