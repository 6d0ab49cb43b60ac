"""The density of a bet lies between l_b(x) / U(1) and u_b(x) / L(1)."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from priorbounds._types import Array
from priorbounds.bounds.quantile import quantile
from priorbounds.points.payoffs import Optimum, Payoffs, by_slope


def shares(payoffs: Payoffs, weigh: list[tuple[Array, Array | None]]) -> list[Optimum]:
    """L(g) / U(1) and U(g) / L(1), for each function g, given with any switch at which it jumps."""
    scaled, optima = payoffs.scaled, []
    lower, _, upper, _ = scaled.signed_sums(np.ones_like(payoffs.b))
    for g, switch in weigh:
        sums = scaled.signed_sums(g)
        for sign, part, total in [(-1, sums[0], upper), (1, sums[2], lower)]:
            jump = None if switch is None else partial(np.multiply, switch, sign)
            gain = partial(np.multiply, g, sign)
            optima.append(Optimum(part / total, scaled, gain, by_slope(total), jump, False))
    return optima


@dataclass(frozen=True, eq=False)
class Densities:
    """The `Question` of the density at some places, which on points is smoothed by a normal kernel.

    Quadrature knows the measures between its points, and answers it in its own way.
    """

    places: Array

    def __call__(self, payoffs: Payoffs) -> list[Optimum]:
        b, top = payoffs.b, payoffs.weights.top
        low, _, high, _ = quantile(replace(payoffs, weights=top), np.array([0.25, 0.75]))
        if np.any(high.value == low.value):
            raise ValueError("The bet has no density: half its mass is at one value.")
        weights = np.broadcast_to(top.scaled.member(True), b.shape)
        effective = weights.sum(axis=1) ** 2 / np.square(weights).sum(axis=1)
        # Narrower than Silverman's rule, so that the bias is small beside the error.
        width = (0.45 * (high.value - low.value) * effective**-0.2)[:, None]
        kernels = [np.exp(-0.5 * ((b - x) / width) ** 2) for x in self.places]
        return shares(
            payoffs, [(kernel / (width * np.sqrt(2 * np.pi)), None) for kernel in kernels]
        )
