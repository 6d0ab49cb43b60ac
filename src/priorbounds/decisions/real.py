"""Risks and decisions where the decision is a real number."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import TypeVar

import numpy as np

from priorbounds._lazy import lazy
from priorbounds._types import Array
from priorbounds.bounds.ratio import ratio
from priorbounds.decisions.landscape import Landscape, brent, dips
from priorbounds.decisions.losses import (
    NOISE,
    Combination,
    Losses,
    LossFunction,
    Randomised,
    mean_query,
    settled,
)
from priorbounds.measures.supports import Real
from priorbounds.points.functions import Term
from priorbounds.points.source import Query, Source

T = TypeVar("T")


@dataclass(frozen=True)
class Continuous:
    source: Source
    loss: LossFunction
    support: Real

    def _settled(self, search: Callable[[Landscape], tuple[T, list[Combination]]]) -> T:
        def on_points(losses: Losses) -> tuple[T, list[Combination]]:
            return search(
                self._first if losses is self._first.losses else Landscape(losses, self.support)
            )

        return settled(self.source, self._first.losses, on_points)

    @lazy
    def _first(self) -> Landscape:
        """That on the points that the source chooses for its mass, where every search begins."""
        payoffs = self.source.payoffs(Query(ratio, Term(1.0)))
        return Landscape(Losses(self.loss, payoffs), self.support)

    def _means(self, d: float) -> Array:
        """Both bounds on the mean loss, from points chosen for this decision."""
        return self.source.answer(mean_query(self.loss, [[(1.0, d)]])).values[:, 0]

    @lazy
    def _survey(self) -> tuple[Array, Array]:
        """Decisions and their means. The first points may be too few to show a loss with steps."""
        grid = np.union1d(self._first.grid, self._first.typical)
        return grid, np.array([self._means(d) for d in grid.tolist()]).T

    def _best(self, side: int) -> float:
        """The decision with the least lower (side 0) or upper mean loss."""

        def search(land: Landscape) -> tuple[float, list[Combination]]:
            d = land.minimax if side else land.optimist()
            return d, [[(1.0, d)]]

        def risk(d: float) -> float:
            return float(self._means(d)[side])

        if self.source.adaptive and not self._first.convex:
            grid, means = self._survey
            return min(dips(risk, grid, means[side], 3, 1e-6), default=(0, float(grid[0])))[1]
        best = self._settled(search)
        if not self.source.adaptive or not np.isfinite(least := risk(best)):
            return best
        # Any one set of nodes flatters some decisions, so each is given its own.
        reach = self._first.span / 20
        low, high = max(best - reach, self.support.low), min(best + reach, self.support.high)
        return brent(risk, low, high, (least, best), 1e-7)[1]

    def optimist(self) -> float:
        return self._best(0)

    @lazy
    def _minimax(self) -> float:
        return self._best(1)

    def minimax(self) -> float:
        return self._minimax

    def randomised(self) -> Randomised:
        found = self._settled(lambda land: (own := land.randomised(), [own.mixture]))
        pure = len(found.mixture) == 1
        return found._replace(mixture=[(1.0, self._minimax)]) if pure else found

    def undominated(self) -> tuple[float, float]:
        low, high = (self._first.outermost(side) for side in (-1, 1))
        return (self._edge(low, -1), self._edge(high, 1)) if self.source.adaptive else (low, high)

    def _edge(self, guess: float, side: int) -> float:
        """`Landscape.outermost` near a guess, with points chosen for each decision tried."""
        from scipy.optimize import brentq

        land, safest = self._first, self._minimax
        share = 1e-7 if land.convex else 1e-3  # two steps any closer could go unseen

        @cache
        def beaten(d: float) -> float:
            """The least that a rival saves, for each unit of its distance."""
            pairs = [(land.near(d, side, share), land.near(d, -side, share))]
            if not land.convex and abs(d - safest) > share * land.span:
                pairs.append((d, safest))
            terms = [
                [(1 / abs(own - rival), own), (-1 / abs(own - rival), rival)]
                for own, rival in pairs
            ]
            query = replace(mean_query(self.loss, terms), noise=NOISE)
            return float(np.nan_to_num(self.source.answer(query).values[0]).max())

        grid = land.grid if land.convex else self._survey[0]
        low, high = sorted([safest, float(grid[0 if side < 0 else -1])])
        d, step = min(max(guess, low), high), land.span / 200
        heading = -side if beaten(d) > 0 else side
        while (onward := min(max(d + heading * step, low), high)) != d:
            if (beaten(onward) > 0) != (beaten(d) > 0):
                return float(brentq(beaten, d, onward, xtol=0.1 * share * land.span, disp=False))
            d, step = onward, 2 * step
        return d
