"""Rows of payoffs in rising order, with their weights and running masses."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from priorbounds._core import quantiles
from priorbounds._lazy import lazy
from priorbounds._types import Array, Indices
from priorbounds.points.weights import CAP, Scaled

#: Nothing, or the last rows that were sorted, with their order.
Sorts: TypeAlias = list[tuple[Array, Indices]]


def order_of(b: Array, sorts: Sorts) -> Indices:
    if not sorts or sorts[0][0] is not b:
        sorts[:] = [(b, np.argsort(np.ascontiguousarray(b), axis=1))]
    return sorts[0][1]


@dataclass(frozen=True, eq=False)
class Ordered:
    """Sorted ``values``, and weights in the same order with the meanings that `Scaled` gives."""

    values: Array
    lower: Array | None
    upper: Array | None
    k: float

    @classmethod
    def of(cls, b: Array, weights: Scaled, sorts: Sorts) -> Ordered:
        k = min(weights.k, CAP)
        if weights.lower is None:
            return cls(np.sort(np.ascontiguousarray(b), axis=1), None, None, k)
        order = order_of(b, sorts)
        flat = order if len(b) == 1 else order + b.shape[1] * np.arange(len(b))[:, None]
        lower, upper = (
            w if w is None else w.ravel().take(order if len(w) == 1 else flat, mode="clip")
            for w in (weights.lower, weights.upper)
        )
        return cls(b.ravel().take(flat, mode="clip"), lower, upper, k)

    @lazy
    def tables(self) -> tuple[Array, Array, Array]:
        """The values, and the masses under L and U below and above each gap between them."""
        n = self.values.shape[1]
        lower = np.ones((1, n)) if self.lower is None else self.lower
        both = np.stack([lower, self.k * (lower if self.upper is None else self.upper)])
        masses = np.empty((2, 2, len(lower), n + 1))
        quantiles.accumulate(both, masses)
        return self.values, masses[0], masses[1]
