"""Theorem 4.1: the range of a mean, or of a ratio of integrals."""

import numpy as np

from priorbounds._core import roots
from priorbounds._types import Array, Mask
from priorbounds.errors import AccuracyError, ImproperError
from priorbounds.points.payoffs import Optimum, Payoffs, Tails, by_slope
from priorbounds.points.weights import Scaled

#: Sums under this may have lost digits to underflow.
LEAST_SIZE = 1e-280
#: Two sums that differ by less than this share of their size are taken as equal.
TIE = 1e-14


def ratio(payoffs: Payoffs) -> list[Optimum]:
    """The least and greatest Q(b) / Q(c), with c = 1 where there is no denominator."""
    b, c, weights = payoffs.b, payoffs.c, payoffs.scaled
    if c is not None:
        _check_positive(c, weights)
    lower, upper, *slopes = solve(b, c, weights)

    def gain(bound: Array, sign: int) -> Array:
        cut = np.where(np.isfinite(bound), bound, 0)[:, None]
        paid = cut if c is None else cut * c
        return b - paid if sign > 0 else paid - b

    least = Optimum(lower, weights, lambda: gain(lower, -1), by_slope(slopes[0]))
    most = Optimum(upper, weights, lambda: gain(upper, 1), by_slope(slopes[1]))
    return [least, most] if payoffs.tails is None else with_infinities([least, most], payoffs.tails)


def with_infinities(optima: list[Optimum], tails: Tails) -> list[Optimum]:
    """The bounds on a mean or an integral, made infinite where the tails say that they are."""
    if not tails.diverging(1).any():
        return optima
    (least, most), ((always_up, always_down), (up, down)) = optima, diverging(tails)
    return [
        least.unless(always_up | down, np.where(always_up, np.inf, -np.inf)),
        most.unless(always_down | up, np.where(always_down, -np.inf, np.inf)),
    ]


def diverging(tails: Tails) -> Mask:
    """`Tails.diverging` for the bet itself, which must have an integral under some member."""
    found = tails.diverging(1)
    if np.any(found[0, 0] & found[0, 1]):
        raise ImproperError(
            "The positive and the negative part of the bet both have infinite integrals, so no "
            "member gives it a mean. Ask for a quantile, or condition on a bounded set with "
            ".given(...)."
        )
    return found


def solve(b: Array, c: Array | None, weights: Scaled) -> Array:
    """Both bounds and then their members' Q(c), shaped (4, row)."""
    lower, upper = weights.arrays(b.shape)
    if weights.infinite is None:
        return _solve_finite(b, c, lower, upper, weights.k)
    # A member can put nearly all its mass on a point of infinite weight, so a bound is at least
    # as far out as that point. Beyond it the point has a negative gain, and takes its l.
    assert lower is not None
    assert upper is not None
    found = _solve_finite(b, c, lower, np.where(weights.infinite, lower, upper), 1.0)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        alone = b if c is None else b / np.abs(c)
    found[0] = np.fmin(found[0], np.fmin.reduce(alone, 1, initial=np.inf, where=weights.infinite))
    found[1] = np.fmax(found[1], np.fmax.reduce(alone, 1, initial=-np.inf, where=weights.infinite))
    return found


def _solve_finite(
    b: Array, c: Array | None, lower: Array | None, upper: Array | None, k: float
) -> Array:
    found = np.empty((4, len(b)))
    if roots.ratio_roots(b, c, lower, upper, 1, k, None, LEAST_SIZE, found):
        return found
    # Some sum overflowed or underflowed. Scaling by a power of two cures that, and is exact.
    b, power = _near_one(b)
    c, c_power = (None, 0) if c is None else _near_one(c)
    again = np.empty_like(found)
    roots.ratio_roots(b, c, lower, upper, 1, k, None, 0.0, again)
    with np.errstate(over="ignore"):
        again[:2], again[2:] = np.ldexp(again[:2], power - c_power), np.ldexp(again[2:], c_power)
    found = np.where(np.isnan(found[0]), again, found)
    if np.isnan(found[0]).any():
        raise AccuracyError("The values and weights span more than float64 can hold in one sum.")
    return found


def _near_one(rows: Array) -> tuple[Array, Array]:
    power = np.frexp(np.abs(rows).max(axis=1))[1]
    return np.ldexp(rows, -power[:, None]), power


def _check_positive(c: Array, weights: Scaled) -> None:
    gain, _, _, loss = weights.signed_sums(_near_one(c)[0])
    positive = gain > loss * (1 + TIE)
    if weights.void.any():  # a member may then sit on any one point
        positive &= ~weights.void | np.all((c > 0) | (weights.lower == 0), axis=1)
    if not positive.all():
        row = f" in row {np.argmin(positive)}" if len(c) > 1 else ""
        raise ValueError(
            f"The denominator c is not I(L, U)-positive{row}: some member has Q(c) <= 0, so the "
            "ratio has no bounds. It needs L(c+) > U((-c)+); negate b and c if c is negative, "
            "or narrow the class."
        )
