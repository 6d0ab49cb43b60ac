"""The range of a variance: Example 4.4, without its symmetry or its single mode."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from priorbounds._core import variances
from priorbounds._types import Array
from priorbounds.bounds.hulls import widest_mixture
from priorbounds.bounds.ratio import solve
from priorbounds.points.payoffs import Optimum, Payoffs
from priorbounds.points.weights import CAP, Weights


def variance(payoffs: Payoffs, root: bool = False) -> list[Optimum]:
    """The least and greatest variance of b, or its ``root``."""
    ordered, weights, b = payoffs.ordered, payoffs.scaled, payoffs.b
    x, means = ordered.values, solve(b, None, weights)[:2]
    # Values whose squares might leave the range of float64 are scaled by a power of two.
    power = np.frexp(np.maximum(-x[:, 0], x[:, -1]))[1]
    power = np.where(power > 200, power - 200, np.where(power < -100, power, 0))
    if power.any():
        x, b, means = (
            np.ldexp(x, -power[:, None]),
            np.ldexp(b, -power[:, None]),
            np.ldexp(means, -power),
        )
    found = np.empty((6, len(x)))
    variances.variances(x, ordered.lower, ordered.upper, ordered.k, means, found)
    single = weights.upper is None and weights.k == 1
    found[0] = found[1] if single else np.minimum(found[0], found[1])

    def optimum(side: int) -> Optimum:
        spread, mean, mass = found[side::2]

        def unscaled(y: Array) -> Array:
            with np.errstate(over="ignore"):
                return np.ldexp(y, power if root else 2 * power)

        def gain() -> Array:
            squares: Array = np.square(b - mean[:, None])
            squares -= spread[:, None]
            return squares if side else -squares

        slope = mass * 2 * np.sqrt(spread) if root else mass
        value = unscaled(np.sqrt(spread) if root else spread)
        own = Optimum(value, weights, gain, lambda noise: unscaled(noise / slope))
        return replace(own, mixed=True, among=widest) if side else own

    def widest(members: Sequence[Array]) -> Optimum:
        return variance(replace(payoffs, weights=Weights(widest_mixture(b, members))), root)[1]

    least = optimum(0).unless(found[4] >= CAP, 0.0)  # its member sits on a point of infinite weight
    if payoffs.tails is None:
        return [least, optimum(1)]
    infinite = np.asarray(payoffs.tails.diverging(2).any(axis=1))
    return [least.unless(infinite[0], np.inf), optimum(1).unless(infinite[1], np.inf)]
