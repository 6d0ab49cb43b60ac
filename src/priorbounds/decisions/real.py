"""Risks and decisions where the decision is a real number.

The searches are exact for a loss that is convex in the decision. For any other they start from
a grid over the decisions that could be best, and refine every promising part of it.
"""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeVar

import numpy as np

from priorbounds._lazy import lazy
from priorbounds._types import Array
from priorbounds.bounds.ratio import ratio
from priorbounds.decisions.game import solve_game
from priorbounds.decisions.losses import (
    Combination,
    Losses,
    LossFunction,
    Randomised,
    mean_query,
    settled,
)
from priorbounds.measures.supports import Real
from priorbounds.points.functions import Term
from priorbounds.points.named import Named
from priorbounds.points.source import Query, Source

T = TypeVar("T")
_POWERS = 10.0 ** np.array([-300, -100, -30, -15, *range(-9, 10), 12, 15, 20, 30, 60, 100, 150])
_MAX_CELLS, _MAX_ROUNDS, _MAX_MIXED = 3000, 40, 96


@dataclass(frozen=True)
class Continuous:
    source: Source
    loss: LossFunction
    support: Real

    def _settled(self, search: Callable[[_Landscape], tuple[T, list[Combination]]]) -> T:
        def on_points(losses: Losses) -> tuple[T, list[Combination]]:
            return search(
                self._first if losses is self._first.losses else _Landscape(losses, self.support)
            )

        return settled(self.source, self._first.losses, on_points)

    @lazy
    def _first(self) -> _Landscape:
        """That on the points that the source chooses for its mass, where every search begins."""
        payoffs = self.source.payoffs(Query(ratio, Term(1.0)))
        return _Landscape(Losses(self.loss, payoffs), self.support)

    def _best(self, side: int) -> float:
        """The decision with the least lower (side 0) or upper mean loss."""

        def search(land: _Landscape) -> tuple[tuple[float, float], list[Combination]]:
            d = land.minimax if side else land.optimist()
            return (d, land.grid[-1] - land.grid[0]), [[(1.0, d)]]

        def risk(d: float) -> float:
            return float(self.source.answer(mean_query(self.loss, [[(1.0, d)]])).values[side, 0])

        best, span = self._settled(search)
        if not self.source.adaptive or not np.isfinite(least := risk(best)):
            return best
        # Any one set of nodes flatters some decisions, so each is given its own.
        low, high = (
            max(best - span / 20, self.support.low),
            min(best + span / 20, self.support.high),
        )
        return _brent(risk, low, high, (least, best), 1e-7)[1]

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
        def search(land: _Landscape) -> tuple[tuple[float, float], list[Combination]]:
            ends = land.outermost(-1), land.outermost(1)
            return ends, [[(1.0, land.near(d, 1)), (-1.0, land.near(d, -1))] for d in ends]

        return self._settled(search)


def _brent(
    function: Callable[[float], float],
    low: float,
    high: float,
    best: tuple[float, float],
    tolerance: float,
) -> tuple[float, float]:
    """The least value in a bracket, and its place, given the ``best`` pair known so far."""
    from scipy.optimize import minimize_scalar

    origin = best[1]  # Brent's precision is relative to the origin, so that is moved here
    result = minimize_scalar(
        lambda x: function(origin + x),
        bounds=(low - origin, high - origin),
        options={"xatol": tolerance * (high - low)},
    )
    return min(best, (float(result.fun), float(origin + result.x)))


def _dips(
    function: Callable[[float], float], grid: Array, on_grid: Array, most: int
) -> list[tuple[float, float]]:
    """The values and places of a function's lowest local minima, from its values on a grid."""
    padded = np.concatenate([[np.inf], on_grid, [np.inf]])
    dips = np.flatnonzero((on_grid < padded[:-2]) & (on_grid <= padded[2:]))
    found = []
    for i in dips[np.argsort(on_grid[dips])][:most]:
        low, high = grid[max(i - 1, 0)], grid[min(i + 1, len(grid) - 1)]
        best = _brent(function, low, high, (float(on_grid[i]), float(grid[i])), 1e-9)
        near = 1e-6 * (high - low)
        found.append(
            _brent(function, max(low, best[1] - near), min(high, best[1] + near), best, 1e-9)
        )
    return found


class _Landscape:
    """The lower and upper mean loss along a grid that covers every decision worth a look."""

    def __init__(self, losses: Losses, support: Real) -> None:
        self.losses, self.support = losses, support
        means = self._usable(self._seeds())
        for _ in range(60):  # zoom in on the decisions that might be best under some member
            grid = np.array(sorted(means))
            lower, upper = np.array([means[d] for d in grid]).T
            hopeful = np.flatnonzero(lower <= upper.min())
            first, last = max(hopeful[0] - 1, 0), min(hopeful[-1] + 1, len(grid) - 1)
            self.grid, self.lower, self.upper = (x[first : last + 1] for x in (grid, lower, upper))
            if (gaps := np.diff(self.grid)).max() <= gaps.sum() / 16 or gaps.sum() < 1e-13 * abs(
                grid[first]
            ):
                break
            finer = np.linspace(self.grid[0], self.grid[-1], 41)[1:-1]
            means = {d: means[d] for d in self.grid} | {d: self._means(d) for d in finer}
        edge = int(np.argmin(self.upper))
        if abs(self.grid[edge]) >= _POWERS[-1] and np.sum(self.upper == self.upper[edge]) == 1:
            raise ValueError(
                f"The loss still falls at the decision {self.grid[edge]:g}, so none is best. "
                "Bound the decisions, as in pb.Real(0, 10)."
            )

    def _seeds(self) -> Array:
        """Every magnitude, the ends, and values of the parameter, which a decision often is."""
        points, (low, high) = self.losses.payoffs.points, (self.support.low, self.support.high)
        assert points is not None
        mass = np.cumsum(
            self.losses.payoffs.scaled.member(np.zeros(self.losses.payoffs.b.shape[1], bool))
        )
        picked = np.searchsorted(mass, mass[-1] * (np.arange(48) + 0.5) / 48)
        arrays = list(points.values()) if isinstance(points, Named) else [points]
        typical = [array[picked] for array in arrays if array.ndim == 1][:4]
        seeds = np.concatenate(
            [*typical, -_POWERS, [0, low, high], _POWERS, low + _POWERS, high - _POWERS]
        )
        return np.unique(seeds[np.isfinite(seeds) & (seeds >= low) & (seeds <= high)])

    def _usable(self, seeds: Array) -> dict[float, Array]:
        """The means at the seeds, less the outer ones at which the loss overflows."""
        means = {}
        for d in seeds.tolist():
            row = self.losses.unchecked(d)
            if np.abs(row).max() < 1e290:
                means[d] = self.losses.means(row)[:, 0]
        for d in seeds if len(means) < 2 else seeds[(seeds > min(means)) & (seeds < max(means))]:
            if d not in means:
                self.losses.of(float(d))  # raises, and shows the point
        return means

    def _means(self, d: float) -> Array:
        return np.asarray(self.losses.means(self.losses.of(float(d)))[:, 0])

    def _least(self, function: Callable[[float], float], on_grid: Array) -> float:
        """The minimiser of a function, from its best few local minima on the grid."""
        return min(_dips(function, self.grid, on_grid, 4))[1]

    @lazy
    def minimax(self) -> float:
        return self._least(lambda d: self._means(d)[1], self.upper)

    def optimist(self) -> float:
        """The global minimiser of the lower mean, by branch and bound.

        On a cell, a convex loss lies above the lines from its middle value to each end value less
        the second difference. The lower mean along a line is concave, so least at an end.
        """
        best = min(zip(self.lower, self.grid.tolist(), strict=True))
        slack = 1e-12 * (self.upper.min() - best[0]) + 1e-14 * abs(best[0])
        cells = [(-np.inf, a, b) for a, b in itertools.pairwise(self.grid.tolist())]
        of = lru_cache(8)(self.losses.of)  # neighbouring cells share their ends
        for _ in range(_MAX_CELLS):
            if not cells or cells[0][0] >= best[0] - slack:
                break
            _, a, b = heapq.heappop(cells)
            middle = a / 2 + b / 2
            left, centre, right = of(a), of(middle), of(b)
            bend = np.abs(left + right - 2 * centre)
            at_a, here, at_b = (
                self.losses.means(x)[0, 0] for x in (left - bend, centre, right - bend)
            )
            best = min(best, (here, middle))
            if a < middle < b:
                heapq.heappush(cells, (min(at_a, here), a, middle))
                heapq.heappush(cells, (min(at_b, here), middle, b))
        return float(best[1])

    def _convex(self) -> bool:
        rows = map(self.losses.of, np.linspace(self.grid[0], self.grid[-1], 65).tolist())
        left, centre = next(rows), next(rows)
        for right in rows:
            if np.any(left + right - 2 * centre < -1e-9 * (abs(left) + abs(right))):
                return False
            left, centre = centre, right
        return True

    def randomised(self) -> Randomised:
        """The minimax decision if the loss is convex. Else add best replies until none helps.

        The best mixture may be continuous, so the search can end with a gap.
        """
        found, chosen = Randomised([(1.0, self.minimax)]), np.array([self.minimax])
        if self._convex():
            return found
        weights, spread = self.losses.payoffs.scaled, self.upper.min() - self.lower.min()
        floor, upper = self.lower.min() - spread, self._means(self.minimax)[1]
        fine = np.linspace(self.grid[0], self.grid[-1], 129)
        for _ in range(_MAX_ROUNDS):
            rows = np.array([self.losses.of(d) for d in chosen.tolist()])
            shares, chances = solve_game(rows, weights, 0, (upper - floor) / 30)

            def risk(d: float, chances: Array = chances) -> float:
                return float(self.losses.of(float(d)) @ chances)

            grid = np.unique(np.concatenate([self.grid, fine, chosen]))
            values, replies = np.transpose(_dips(risk, grid, np.array([*map(risk, grid)]), 16))
            floor = max(floor, values.min())
            if (bound := self.losses.means(shares @ rows)[1, 0]) < upper:
                mixture = [(p, d) for p, d in zip(shares, chosen.tolist(), strict=True) if p > 0]
                found, upper = Randomised(mixture), bound
            mixed = np.count_nonzero(shares)
            if upper - floor <= 1e-7 * spread + 1e-14 * abs(upper) or mixed > _MAX_MIXED:
                break
            kept = np.lexsort([rows @ chances, -shares])[: mixed + 24]
            chosen = np.append(chosen[kept], np.setdiff1d(replies[values < upper], chosen))
        return found._replace(floor=floor)

    def near(self, d: float, side: int, share: float = 1e-6) -> float:
        step = max(share * (self.grid[-1] - self.grid[0]), 4 * np.spacing(abs(d)))
        return float(np.clip(d + side * step, self.support.low, self.support.high))

    def outermost(self, side: int) -> float:
        """The last decision on one side that neither its neighbours nor the minimax one beat."""
        safest = self.losses.of(self.minimax)

        def beaten(d: float) -> bool:
            outer, inner = (self.losses.of(self.near(d, s, 1e-8)) for s in (side, -side))
            rivals = (
                self.losses.advantage(inner, outer),
                self.losses.advantage(safest, self.losses.of(d)),
            )
            return bool(max(rivals)[0] > 0)

        inside = self.minimax
        for d in self.grid[side * self.grid > side * inside][::side].tolist():
            inside = inside if beaten(d) else d
        beyond = self.grid[side * self.grid > side * inside][::side]
        outside = float(beyond[0]) if len(beyond) else inside
        for _ in range(40):
            middle = inside / 2 + outside / 2
            inside, outside = (inside, middle) if beaten(middle) else (middle, outside)
        return inside
