"""The least k for which the class from L to kL lets a mean reach a threshold."""

import numpy as np

from priorbounds._types import Array
from priorbounds.bounds.ratio import diverging
from priorbounds.points.payoffs import Answers, Optimum, Payoffs
from priorbounds.results import Estimate


def tipping(payoffs: Payoffs, threshold: float) -> list[Optimum]:
    """Theorem 4.1 solved for k: the larger of L((b - t)+) and L((t - b)+), over the smaller.

    It is NaN where L has no mass.
    """
    weights, b = payoffs.weights.base.scaled, payoffs.b - threshold
    above = b > 0 if payoffs.score is None else payoffs.score > threshold
    if payoffs.score is None:
        over, under = weights.signed_sums(b)[:2]
    else:
        over, under = weights.totals(b * above), -weights.totals(b * ~above)
    needed, available = np.maximum(over, under), np.maximum(np.minimum(over, under), 0)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        k = np.where(weights.void, np.nan, np.where(needed > 0, needed / available, 1.0))

    held = np.where(k < np.inf, k, 1)

    def gain() -> Array:
        """The weights are those of L alone, so the losses are divided by k."""
        falling, loss = (over > under)[:, None], 1 / held[:, None]
        high, low = np.where(falling, -loss, 1.0), np.where(falling, -1.0, loss)
        return np.asarray(b * (above * high + ~above * low))  # np.where would branch at random

    optimum = Optimum(k, weights, gain, lambda noise: noise / available * held)
    if payoffs.tails is None:
        return [optimum]
    return [optimum.unless(diverging(payoffs.tails)[0].any(axis=0), np.inf)]


def found(answers: Answers) -> Estimate:
    if np.isnan(answers.values).any():
        raise ValueError("The lower measure L has no mass, so no class from L to kL has a mean.")
    return answers.estimate()
