"""A query's bets on the nodes of a grid, as the weighted points that questions take."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from priorbounds._lazy import lazy
from priorbounds._types import Array, Indices, Mask
from priorbounds.integrate.grid import Grid
from priorbounds.integrate.integrand import bet_on
from priorbounds.integrate.layout import Layout
from priorbounds.integrate.tails import OpenEnds
from priorbounds.points.finite import align
from priorbounds.points.functions import Term, Values
from priorbounds.points.named import Points
from priorbounds.points.payoffs import Payoffs, Tails
from priorbounds.points.source import Query
from priorbounds.points.weights import Weights

#: A bet is held within this many times its usual size, so that squares stay finite.
HEADROOM = 1e140


@dataclass(frozen=True, eq=False)
class Nodes:
    """A batch's problems have unequal numbers of nodes, so their rows are padded with no weight."""

    layout: Layout
    grid: Grid
    query: Query

    @lazy
    def coordinates(self) -> Array:
        return self.layout.coordinates(self.grid)

    @lazy
    def points(self) -> Points:
        return self.layout.integrand.pair.space.points(self.coordinates)

    def _evaluate(self, term: Term) -> Values:
        return bet_on(term, self.layout.integrand.pair.space, self.coordinates)

    @lazy
    def raw(self) -> tuple[Values, Array, Array | None]:
        """The bet, and its rows and the denominator's as the user's functions returned them."""
        values = self._evaluate(self.query.b)
        if self.query.c is None:
            return values, values.rows, None
        divisor = self._evaluate(self.query.c)
        return align(values, values.rows, divisor, divisor.rows)

    @lazy
    def shares(self) -> Array:
        """The log of each node's mass over the greatest of its problem, under L if that has any."""
        logs = self.grid.logs[0 if self.grid.log_masses[0].min() > -np.inf else -1]
        return np.asarray(
            logs - np.maximum.reduceat(logs, self.grid.starts[:-1])[self.grid.problem]
        )

    def ceiling(self) -> Array:
        """For each quantity, the size past which the bet is taken to have overflowed."""
        proper = self.grid.verdicts[0] == self.grid.verdicts[0].min()
        b = np.abs(self.raw[1][:, (self.shares > -3) & proper[self.grid.problem]])
        usual = np.max(b, axis=1, initial=1.0, where=b < np.inf)
        return np.asarray(HEADROOM * np.minimum(usual, 1e160))[:, None]

    @np.errstate(all="ignore")
    def constant(self) -> Mask:
        """Which quantities agree to ten digits amid the mass, unless that is at a point."""

        def within(rows: Array, share: float) -> Mask:
            rows = rows[:, self.grid.notable]
            low, high = rows.min(axis=1, initial=np.inf), rows.max(axis=1, initial=-np.inf)
            return np.asarray(high - low < share * np.abs(high))

        found = within(self.raw[1], 1e-10)
        return found & (found.any() and not within(self.coordinates.T, 1e-6).any())

    def usable(self, rows: Array, ceiling: Array) -> tuple[Array, Mask | None]:
        """Finite rows, and where they were not: where the bet overflowed, at nodes we chose."""
        beyond = ~(np.abs(rows) < ceiling)
        if not beyond.any():
            return rows, None
        if not np.isfinite(rows).all():
            undefined = np.isnan(rows) & (self.shares > -30) | np.isinf(rows) & (self.shares > -3)
            if undefined.any():
                self.raw[0]._replace(rows=rows).refuse_non_finite(undefined, self.points)
            rows = np.where(np.isnan(rows), 0.0, rows)
        return np.minimum(np.maximum(rows, -ceiling), ceiling), beyond

    @lazy
    def _places(self) -> tuple[Indices, int]:
        """Where each node lies in a padded table of problems, and that table's width."""
        starts = self.grid.starts
        width = int(np.diff(starts).max())
        shifts = np.arange(self.grid.count) * width - starts[:-1]
        return np.arange(starts[-1]) + np.repeat(shifts, np.diff(starts)), width

    def padded(self, rows: Array, fill: float) -> Array:
        """From (row, node) to (row * problems + problem, node of that problem)."""
        if self.grid.count == 1:
            return rows
        places, width = self._places
        table = np.full((len(rows), self.grid.count * width), fill)
        for row, values in zip(table, rows, strict=True):
            row[places] = values
        return table.reshape(-1, width)

    def unpadded(self, table: Any) -> Any:
        if self.grid.count == 1:
            return table
        places, width = self._places
        return table.reshape(-1, self.grid.count * width).take(places, axis=1, mode="clip")

    def payoffs(
        self, b: Array, c: Array | None, ends: OpenEnds | None, tails: Tails | None
    ) -> Payoffs:
        """The weights are those of the grid, but infinite under U at any open ``ends``."""
        pair, logs, k = (
            self.layout.integrand.pair,
            list(self.grid.logs),
            self.layout.integrand.pair.k,
        )
        if ends is not None and ends.every:
            logs = [np.full_like(logs[0], -np.inf), logs[-1]]
        elif ends is not None:
            logs = [logs[0], ends.upper_logs()]
        copies = 1 if self.grid.count == 1 else len(b)
        lower, *upper = (
            self.padded(np.broadcast_to(row, (copies, len(row))), -np.inf) for row in logs
        )
        weights = Weights(
            lower,
            upper[0] if upper else None,
            1.0 if upper or k is None else k,
            True,
            pair.log_scale,
        )
        return Payoffs(
            self.padded(b, 0.0),
            weights,
            None if c is None else self.padded(c, 0.0),
            self.points,
            tails,
        )
