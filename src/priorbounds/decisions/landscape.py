"""The mean loss of a real decision, on one set of weighted points.

The searches are exact for a loss that is convex in the decision. For any other they start from
a grid over the decisions that could be best, and refine every promising part of it.
"""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from priorbounds._lazy import lazy
from priorbounds._types import Array
from priorbounds.decisions.game import solve_game
from priorbounds.decisions.losses import Losses, Randomised
from priorbounds.measures.supports import Real
from priorbounds.points.named import Named

_POWERS = 10.0 ** np.array([-300, -100, -30, -15, *range(-9, 10), 12, 15, 20, 30, 60, 100, 150])
_MAX_CELLS, _MAX_ROUNDS, _MAX_MIXED = 3000, 40, 96


def brent(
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


def dips(
    function: Callable[[float], float],
    grid: Array,
    on_grid: Array,
    most: int,
    tolerance: float = 0.0,
) -> list[tuple[float, float]]:
    """The values and places of a function's lowest local minima, from its values on a grid."""
    padded = np.concatenate([[np.inf], on_grid, [np.inf]])
    lows = np.flatnonzero((on_grid < padded[:-2]) & (on_grid <= padded[2:]))
    found = []
    for i in lows[np.argsort(on_grid[lows])][:most]:
        low, high = grid[max(i - 1, 0)], grid[min(i + 1, len(grid) - 1)]
        best = brent(function, low, high, (float(on_grid[i]), float(grid[i])), tolerance or 1e-9)
        if not tolerance:  # to the last digit, for a least value at a corner
            near = 1e-6 * (high - low)
            best = brent(function, max(low, best[1] - near), min(high, best[1] + near), best, 1e-9)
        found.append(best)
    return found


class Landscape:
    """The lower and upper mean loss along a grid that covers every decision worth a look."""

    def __init__(self, losses: Losses, support: Real) -> None:
        self.losses, self.support = losses, support
        means = self._usable(self._seeds(typical := self._typical()))
        self.typical = typical[(typical >= min(means)) & (typical <= max(means))]
        for _ in range(60):  # zoom in on the decisions that might be best under some member
            grid = np.array(sorted(means))
            lower, upper = np.array([means[d] for d in grid]).T
            # Some slack keeps the grid wider than the noise of the points, even where k is 1.
            row = self.losses.of(float(grid[upper.argmin()]))
            slack = self.losses.means(np.abs(row - upper.min()))[0, 0] / 100
            hopeful = np.flatnonzero(lower <= upper.min() + slack)
            first, last = max(hopeful[0] - 1, 0), min(hopeful[-1] + 1, len(grid) - 1)
            self.grid, self.lower, self.upper = (x[first : last + 1] for x in (grid, lower, upper))
            if (gaps := np.diff(self.grid)).max() <= gaps.sum() / 16 or gaps.sum() < 1e-13 * abs(
                grid[first]
            ):
                break
            finer = np.linspace(self.grid[0], self.grid[-1], 41)[1:-1]
            means = {d: means[d] for d in self.grid} | {d: self._means(d) for d in finer}
        self.span = float(self.grid[-1] - self.grid[0])
        edge = int(np.argmin(self.upper))
        if abs(self.grid[edge]) >= _POWERS[-1] and np.sum(self.upper == self.upper[edge]) == 1:
            raise ValueError(
                f"The loss still falls at the decision {self.grid[edge]:g}, so none is best. "
                "Bound the decisions, as in pb.Real(0, 10)."
            )

    def _typical(self) -> Array:
        """Values of the parameter, which a decision often is."""
        points = self.losses.payoffs.points
        assert points is not None
        mass = np.cumsum(
            self.losses.payoffs.scaled.member(np.zeros(self.losses.payoffs.b.shape[1], bool))
        )
        picked = np.searchsorted(mass, mass[-1] * (np.arange(48) + 0.5) / 48)
        arrays = list(points.values()) if isinstance(points, Named) else [points]
        return np.ravel([array[picked] for array in arrays if array.ndim == 1][:4]).astype(float)

    def _seeds(self, typical: Array) -> Array:
        """Those, every magnitude, and the ends."""
        low, high = self.support.low, self.support.high
        seeds = np.concatenate(
            [typical, -_POWERS, [0, low, high], _POWERS, low + _POWERS, high - _POWERS]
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
        return min(dips(function, self.grid, on_grid, 4))[1]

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

    @lazy
    def convex(self) -> bool:
        """Whether the loss is, both on the grid and as far as the typical decisions."""
        wide = np.append(self.typical, self.grid)
        return self._convex(self.grid, 65) and self._convex(wide, 17)

    def _convex(self, among: Array, count: int) -> bool:
        rows = map(self.losses.of, np.linspace(among.min(), among.max(), count).tolist())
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
        if self.convex:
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
            values, replies = np.transpose(dips(risk, grid, np.array([*map(risk, grid)]), 16))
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

    def near(self, d: float, side: int, share: float) -> float:
        step = max(share * self.span, 4 * np.spacing(abs(d)))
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
