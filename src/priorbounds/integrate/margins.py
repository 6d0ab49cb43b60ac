"""A question about one of two parameters, as a question about its marginal measures.

The members that answer it switch along that parameter alone. So each inner line can stand as one
node with its mass, and the grid that is sorted, judged and refined is a hundred times smaller.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from priorbounds._types import Array, Indices
from priorbounds.integrate.grid import Grid
from priorbounds.integrate.layout import Layout
from priorbounds.integrate.lines import Lines
from priorbounds.measures.space import Space
from priorbounds.points.functions import Parameters, Term


def axis_of_bet(term: Term, space: Space) -> int | None:
    """The coordinate that a bet is, if it was asked for by name."""
    if not (term.bet is None or isinstance(term.bet, str | Parameters)) or term.event:
        return None
    marks = [[1.25, 2.75], [2.75, 1.25]]  # the values of each coordinate at two points
    rows = term.on(space.points(np.array(marks)[:, : space.size])).rows.tolist()
    return marks.index(rows[0]) if len(rows) == 1 and rows[0] in marks else None


@dataclass(frozen=True)
class Margin(Layout):
    """The layout of a plane, for a grid of its outer line alone.

    ``error`` is the relative error of the masses of the inner lines, old and new.
    """

    error: float

    def field(self, outer: Lines | None) -> Margin:  # type: ignore[override]
        return self

    def __call__(self, x: Array, line: Indices) -> Array:
        lines, copies = self.inner_lines(x, line)
        masses = np.where(np.isnan(lines.failures), lines.log_masses, np.nan)
        return masses.take(copies, axis=1)

    def coordinates(self, grid: Grid) -> Array:
        """Every node, with NaN for the coordinate that has been integrated out."""
        if not np.isnan(place := grid.inner.failures[0]):
            raise self.integrand.too_rough(1 - self.inner_axis, place)
        found = np.full((len(grid.inner.mesh.x), 2), np.nan)
        found[:, 1 - self.inner_axis] = grid.inner.mesh.x
        return found


def collapsed(layout: Layout, grid: Grid, error: float) -> tuple[Margin, Grid]:
    assert grid.outer is not None
    margin = Margin(**vars(replace(layout, rtol=layout.rtol / 8)), error=error + layout.rtol / 8)
    return margin, Grid(margin, grid.outer)
