"""Theorem 5.4: the bounds on a mean are about b_N +- sigma_N gamma(k_N)."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from priorbounds._types import Array
from priorbounds.asymptotic import gamma
from priorbounds.errors import ImproperError
from priorbounds.points.payoffs import Answers, Optimum, Payoffs, by_slope
from priorbounds.results import Bounds, Fault

#: The most by which a bet's characteristic function may miss the normal's. A skewness of 1/2 does.
_NOT_NORMAL = 0.1
_FREQUENCIES = (0.5, 1.0, 1.5, 2.0)


@dataclass(frozen=True, repr=False)
class ApproximateBounds(Bounds):
    """`Bounds` with the ``mean`` b_N and ``std`` sigma_N under U, and ``k`` = U(1) / L(1).

    The errors are those of computing the approximation, and not its distance from the truth.
    """

    mean: Any = field(kw_only=True)
    std: Any = field(kw_only=True)
    k: Any = field(kw_only=True)


def moments(payoffs: Payoffs) -> list[Optimum]:
    """b_N, sigma_N and k_N. The first two are NaN where U has infinite mass."""
    weights, b = payoffs.weights, payoffs.b
    top = weights.scaled if weights.upper is None and weights.k < np.inf else weights.top.scaled
    top = replace(top, k=1.0)
    mass, mean = top.totals(np.ones_like(b)), np.zeros(len(b))
    centred = b
    for _ in range(2):  # the second pass recovers what an offset cost the first
        mean = mean + top.totals(centred) / mass
        centred = b - mean[:, None]
    squares = np.square(np.clip(centred, -1e150, 1e150))
    variance = top.totals(squares) / mass
    k, open_ = np.full(len(b), weights.k), np.zeros(len(b), bool)
    if weights.upper is not None:
        base, open_ = weights.base.scaled, open_ | np.isposinf(weights.upper).any(axis=1)
        with np.errstate(divide="ignore", over="ignore"):
            k = mass / base.totals(np.ones_like(b)) * np.exp(top.log_scale - base.log_scale)
        k = np.where(open_, np.inf, np.maximum(k, 1))
    optima = [
        Optimum(mean, top, lambda: centred, by_slope(mass), smooth=True),
        Optimum(
            np.sqrt(variance),
            top,
            lambda: squares - variance[:, None],
            by_slope(2 * mass * np.sqrt(variance)),
            smooth=True,
        ),
    ]
    if payoffs.tails is not None:
        up, down = payoffs.tails.diverging(1)[1]
        optima[0] = optima[0].unless(
            up | down, np.where(up & down, np.nan, np.where(up, np.inf, -np.inf))
        )
        optima[1] = optima[1].unless(payoffs.tails.diverging(2)[1].any(axis=0), np.inf)
    return [
        *(optimum.unless(open_, np.nan) for optimum in optima),
        replace(optima[0], value=k, judged=False),
    ]


def with_normality(payoffs: Payoffs) -> list[Optimum]:
    """`moments`, and how far the standardised bet is from Definition 5.3, with g = exp(i w t)."""
    mean, std, k = moments(payoffs)
    w = np.broadcast_to(mean.weights.member(True), payoffs.b.shape)
    with np.errstate(all="ignore"):
        z = np.nan_to_num(
            (payoffs.b - mean.value[:, None]) / std.value[:, None], posinf=0, neginf=0
        )
    found = [
        np.average(np.exp(1j * f * z), axis=1, weights=w) - np.exp(-f * f / 2) for f in _FREQUENCIES
    ]
    distance: Array = np.abs(found).max(axis=0)
    return [mean, std, k, replace(k, value=np.where(std.value == 0, 0.0, distance))]


def approximation(answers: Answers) -> ApproximateBounds:
    mean, std, k, distance = answers.values
    if not np.isfinite([mean, std]).all():
        raise ImproperError(
            "The approximation needs the bet's mean and variance under the upper measure, and "
            "they do not exist. Use mean(), which is exact."
        )
    with np.errstate(invalid="ignore"):
        half, error = (
            np.where(std > 0, std * gamma(k), 0.0),
            answers.errors[0] + gamma(k) * answers.errors[1],
        )
    faults = np.maximum(
        answers.faults[:2].max(axis=0), (distance > _NOT_NORMAL) * np.int8(Fault.NOT_NORMAL)
    )
    pair = replace(
        answers,
        values=np.array([mean - half, mean + half]),
        errors=np.array([error] * 2),
        faults=np.array([faults] * 2),
    )
    extra = {
        name: x.reshape(answers.shape)[()] for name, x in [("mean", mean), ("std", std), ("k", k)]
    }
    return ApproximateBounds(**vars(pair.bounds()), **extra)
