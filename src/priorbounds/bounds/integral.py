"""Section 2: the range of Q(b) itself, and whether every member accepts the bet."""

from dataclasses import replace
from typing import Any

import numpy as np

from priorbounds._types import Array
from priorbounds.bounds.ratio import TIE, with_infinities
from priorbounds.errors import warn_unreliable
from priorbounds.points.payoffs import Answers, Optimum, Payoffs
from priorbounds.points.weights import Scaled, Weights


def integral(payoffs: Payoffs, log: bool = False) -> list[Optimum]:
    """From L(b+) - U((-b)+) to U(b+) - L((-b)+), or their logarithms."""
    if log and (payoffs.b < 0).any():
        raise ValueError(
            f"With log=True the bet cannot be negative, but it reaches {payoffs.b.min():g}."
        )
    optima = []
    for sign in (-1, 1):
        excess, _, scale = _largest(sign * payoffs.b, payoffs.weights)
        with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
            size = np.log(np.abs(excess)) + scale
            value = size if log else np.where(excess == 0, 0.0, sign * excess * np.exp(scale))
        if (
            not log
            and (lost := np.isfinite(size) & (np.maximum(abs(size), abs(scale)) > 708)).any()
        ):
            raise ValueError(
                f"The integral is exp({size[lost][0]:.6g}) in size, which float64 cannot hold. "
                "Pass log=True."
            )
        optima.append(_optimum(payoffs, sign, value, size if log else np.zeros(1)))
    return optima if payoffs.tails is None else with_infinities(optima, payoffs.tails)


def margin(payoffs: Payoffs) -> list[Optimum]:
    """The least Q(b) over its Q|b|, which lies in [-1, 1]. It is -1 where U|b| is infinite."""
    excess, size, scale = _largest(-payoffs.b, payoffs.weights)
    unbounded = np.isinf(_largest(np.abs(payoffs.b), payoffs.weights)[0])
    with np.errstate(divide="ignore", invalid="ignore"):
        value = np.where(unbounded, -1.0, np.where(np.abs(excess) > TIE * size, -excess / size, 0))
        optimum = _optimum(payoffs, -1, value, np.log(size) + scale)
    if payoffs.tails is None:
        return [optimum]
    return [optimum.unless(payoffs.tails.diverging(1)[1].any(axis=0), -1.0)]


def accepted(margins: Answers, strict: bool) -> Any:
    """The verdicts, with a warning for any that the error leaves open."""
    margin = margins.estimate()
    if np.any(
        margin.reliable & (np.abs(margin.value) < 1.96 * margin.error) & (margin.error > 1e-6)
    ):
        warn_unreliable(
            "The least value of the bet is within its Monte Carlo error of zero, so the verdict "
            "could go either way. See mean(bet), or take more draws."
        )
    return margin.value > 0 if strict else margin.value >= 0


def _largest(b: Array, weights: Weights) -> tuple[Array, Array, Array]:
    """U(b+) - L((-b)+) and U(b+) + L((-b)+), each over exp(scale), and that scale.

    L and U are summed at scales of their own, since one may be under the other's last digit.
    """
    top, base = weights.top.scaled, weights.base.scaled
    gain = np.where(top.void, 0.0, top.signed_sums(b)[0])
    loss = np.where(base.void, 0.0, base.signed_sums(b)[1])
    scale = np.where(gain > 0, top.log_scale, base.log_scale)
    with np.errstate(over="ignore", invalid="ignore"):
        gain = np.where(gain > 0, gain * weights.k, 0.0)
        loss = np.where(loss > 0, loss * np.exp(base.log_scale - scale), 0.0)
    if weights.upper is not None:
        gain[np.any(np.isposinf(weights.upper) & (b > 0), axis=1)] = np.inf
    return gain - loss, gain + loss, scale


def _optimum(payoffs: Payoffs, sign: int, value: Array, log_unit: Array) -> Optimum:
    """An optimum whose value moves by 1 when Q(b) moves by exp(log_unit)."""
    weights = _unnormalised(payoffs.weights)

    def error(noise: Array) -> Array:
        with np.errstate(all="ignore"):
            return np.where(noise > 0, np.exp(np.log(noise) + weights.log_scale - log_unit), 0.0)

    return Optimum(value, weights, lambda: sign * payoffs.b, error, normalised=False)


def _unnormalised(weights: Weights) -> Scaled:
    """The true weights at the scale of U, where `Weights.scaled` would fill in a void L."""
    top, base = weights.top.scaled, weights.base.scaled
    if top.lower is None or base.lower is None or weights.upper is None:
        return weights.scaled
    share = np.where(base.void, 0.0, np.exp(np.minimum(base.log_scale - top.log_scale, 0)))
    return replace(top, lower=base.lower * share[:, None], upper=top.lower)
