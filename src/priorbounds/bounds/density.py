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
    """The `Question` of the density at some places, which on points is smoothed by a kernel.

    Quadrature knows the measures between its points, and answers it in its own way.
    """

    places: Array

    def __call__(self, payoffs: Payoffs) -> list[Optimum]:
        b, top = payoffs.b, payoffs.weights.top
        low, _, high, _ = quantile(replace(payoffs, weights=top), np.array([0.25, 0.75]))
        if np.any(high.value == low.value):
            raise ValueError("The bet has no density: half its mass is at one value.")
        weights = np.broadcast_to(top.scaled.member(True), b.shape)
        weights = weights / weights.sum(axis=1, keepdims=True)
        # Narrower than Silverman's rule, so that the bias is small beside the error.
        width = 0.45 * (high.value - low.value) * np.square(weights).sum(axis=1) ** 0.2
        ends, optima = np.array([b.min(axis=1), b.max(axis=1)]), []
        for x in self.places.tolist():
            rows = [_kernel(*own, x) for own in zip(b, weights, width, ends.T, strict=True)]
            kernels, bias = map(np.array, zip(*rows, strict=True))
            optima += [_biased(optimum, bias) for optimum in shares(payoffs, [(kernels, None)])]
        return optima


def _kernel(b: Array, weights: Array, width: float, ends: Array, x: float) -> tuple[Array, float]:
    """A kernel that doubling or halving changes by little but noise, and its relative bias.

    It has mass 1 between the outermost points, where the density may well be cut off.
    """
    if not ends[0] <= x <= ends[1]:
        return np.zeros(len(b)), 0.0
    squares = np.square(b - x)

    def of(width: float) -> Array:
        """The biweight, whose sd is its half-width over the root of 7."""
        half = width * 7**0.5
        u = np.minimum(np.abs(ends - x) / half, 1)
        mass = half * np.sum(u - 2 * u**3 / 3 + u**5 / 5)
        return np.asarray(np.square(np.maximum(1 - squares / half**2, 0)) / mass)

    def alike(first: Array, second: Array) -> bool:
        terms = weights * (first - second)
        return bool(abs(terms.sum()) <= 2.2 * np.linalg.norm(terms))

    wide, kernel = of(2 * width), of(width)
    for _ in range(12):
        narrow = of(width := width / 2)
        if alike(wide, kernel) and alike(kernel, narrow):
            break
        wide, kernel = kernel, narrow
    return kernel, abs(float(weights @ (wide - kernel))) / max(2 * float(weights @ kernel), 1e-300)


def _biased(optimum: Optimum, bias: Array) -> Optimum:
    return replace(
        optimum, error=lambda noise: np.hypot(optimum.error(noise), bias * optimum.value)
    )
