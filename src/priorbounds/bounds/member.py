"""The member of the interval that attains a bound on a mean."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from priorbounds._types import Array, Mask
from priorbounds.bounds.ratio import solve
from priorbounds.points.named import take
from priorbounds.points.payoffs import Payoffs
from priorbounds.points.weights import Scaled


@dataclass(frozen=True, eq=False)
class Member:
    """A measure on weighted points that equals U on some of them and L on the rest.

    Attributes
    ----------
    points
        An array, or a mapping of arrays, with points along the first axis.
    log_weights
        The logarithm of the posterior probability of each point.
    at_upper
        Where the measure equals U.
    """

    points: Any
    log_weights: Array
    at_upper: Mask


def greatest(b: Array, weights: Scaled) -> tuple[float, Mask, Array]:
    """For one row: the upper mean, where its member takes U, and that member's probabilities."""
    bound, _, slope = solve(b[None], None, weights)[1:, 0]
    at_upper = b > bound
    member = weights.member(at_upper).ravel()
    if weights.infinite is not None or member.sum() < slope * (1 - 1e-9):
        # Rounding may have put the bound on, or just past, the heavy atom that holds it down.
        edge = np.max(b, initial=-np.inf, where=~at_upper & (weights.member(True).ravel() > 0))
        wider = weights.member(b >= edge).ravel()
        if (b - bound) @ (wider / wider.sum()) > (b - bound) @ (member / member.sum()):
            at_upper, member = b >= edge, wider
    return float(bound), at_upper, member / member.sum()


def extreme(payoffs: Payoffs, side: str) -> Member:
    """Quadrature's nodes of no weight are left out, since a bet may overflow at them."""
    if len(payoffs.b) > 1:
        raise ValueError(
            f"The bet has {len(payoffs.b)} entries, each with its own extreme member. "
            'Choose one, as in "theta[0]".'
        )
    _, at_upper, chances = greatest(payoffs.b[0] * (1 if side == "upper" else -1), payoffs.scaled)
    points = payoffs.points
    if points is not None and payoffs.tails is not None:
        held = chances > 0
        points, chances, at_upper = take(points, held), chances[held], at_upper[held]
    with np.errstate(divide="ignore"):
        return Member(points, np.log(chances), at_upper)
