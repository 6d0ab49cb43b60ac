"""A loss function, evaluated on weighted points and asked about through their source."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from priorbounds._lazy import lazy
from priorbounds._types import Array, Mask
from priorbounds.bounds.ratio import TIE, ratio, solve
from priorbounds.points.functions import Term, call_scalar, refuse_at
from priorbounds.points.named import Points
from priorbounds.points.payoffs import Payoffs
from priorbounds.points.source import Query, Source

LossFunction: TypeAlias = Callable[[Any, Any], Any]
#: A sum of losses, as pairs of a coefficient and a decision.
Combination: TypeAlias = Sequence[tuple[float, Any]]
T = TypeVar("T")
NOISE = 1e-8  # in the difference of the losses of two neighbouring decisions


class Randomised(NamedTuple):
    """The best mixture of decisions. Unless it is exact, no other's risk is under ``floor``."""

    mixture: Combination
    floor: float | None = None


def _loss_at(loss: LossFunction, decision: Any, points: Points) -> Array:
    return call_scalar(lambda p: loss(decision, p), points, f"loss({decision!r}, points)")


def mean_query(loss: LossFunction, combinations: Sequence[Combination]) -> Query:
    """The query for bounds on the mean of each combination."""

    def bet(points: Points) -> Array:
        rows = [sum(c * _loss_at(loss, d, points) for c, d in terms) for terms in combinations]
        return np.array(rows).T

    names = [f"loss({terms[0][1]!r}, points)" for terms in combinations]
    return Query(ratio, Term(bet, "loss", labels=names))


@dataclass(frozen=True)
class Losses:
    """A loss on one set of weighted points."""

    loss: LossFunction
    payoffs: Payoffs

    @lazy
    def _live(self) -> Mask | None:
        """Where a loss counts. Quadrature also has nodes so remote that their weights are zero."""
        payoffs = self.payoffs
        return payoffs.weights.live if payoffs.tails is None else payoffs.scaled.member(True) > 0

    def unchecked(self, decision: Any) -> Array:
        assert self.payoffs.points is not None
        values = _loss_at(self.loss, decision, self.payoffs.points)
        return values if self._live is None else np.where(self._live[0], values, 0.0)

    def of(self, decision: Any) -> Array:
        assert self.payoffs.points is not None
        values, name = self.unchecked(decision), f"loss({decision!r}, points)"
        remedy = "A loss must be finite wherever there is mass."
        refuse_at(~np.isfinite(values), values, self.payoffs.points, name, remedy)
        return values

    def means(self, rows: Array) -> Array:
        """The lower and the upper mean of each row."""
        return solve(np.atleast_2d(rows), None, self.payoffs.scaled)[:2]

    def advantage(self, rivals: Array, row: Array) -> Array:
        """How surely each rival's loss is less than that in ``row``: positive if it always is."""
        saved = row - np.atleast_2d(rivals)
        gain, _, _, loss = self.payoffs.scaled.signed_sums(saved)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray(np.nan_to_num(1 - 2 / (1 + gain / loss), nan=-1.0) - TIE)


def settled(
    source: Source, losses: Losses, search: Callable[[Losses], tuple[T, Sequence[Combination]]]
) -> T:
    """The result of a search of the source's points.

    Quadrature and sampling choose points for the bets in hand, so the search is repeated on those
    chosen for the combinations that it found, until their bounds stand still.
    """
    last = np.array(np.nan)
    for _ in range(4):
        result, combinations = search(losses)
        refined = source.payoffs(replace(mean_query(losses.loss, combinations), noise=NOISE))
        if refined.points is losses.payoffs.points:
            break
        bounds = solve(refined.b, None, refined.scaled)[:2]
        room = NOISE * np.abs(bounds).max(axis=0)
        if bounds.shape == last.shape and np.all(np.abs(bounds - last) <= room):
            break
        losses, last = Losses(losses.loss, refined), bounds
    return result
