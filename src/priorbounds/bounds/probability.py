"""The range of a probability: from L(A) / (L(A) + U(not A)) to U(A) / (U(A) + L(not A))."""

from collections.abc import Callable

import numpy as np

from priorbounds._types import Array, Mask
from priorbounds.points.payoffs import Optimum, Payoffs, by_slope
from priorbounds.points.weights import Scaled


def probability(payoffs: Payoffs) -> list[Optimum]:
    """Bounds on the probability that b, which is 0 or 1, is 1."""
    masses = payoffs.scaled.signed_sums(2 * payoffs.b - 1)
    return from_masses(masses, payoffs.scaled, lambda: payoffs.b > 0)


def from_masses(
    masses: Array,
    weights: Scaled,
    event: Callable[[], Mask],
    margin: Callable[[], Array] | None = None,
) -> list[Optimum]:
    """Bounds from L(A), L(not A), U(A) and U(not A), whose own sums keep a tiny one's digits.

    ``margin()`` is a continuous function that is positive on the event, if one is known.
    """

    def optimum(inside: Array, outside: Array, sign: int) -> Optimum:
        total = inside + outside
        with np.errstate(invalid="ignore"):
            chance = np.where(np.isinf(inside), 1.0, inside / total)
            rest = np.where(np.isinf(outside), 1.0, outside / total)
        return Optimum(
            chance,
            weights,
            lambda: np.where(event(), sign * rest[:, None], -sign * chance[:, None]),
            by_slope(total),
            margin and (lambda: sign * margin()),
        )

    return [optimum(masses[0], masses[3], -1), optimum(masses[2], masses[1], 1)]
