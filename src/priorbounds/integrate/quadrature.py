"""Answer a query by quadrature: solve on a grid, refine where the answer needs it, and repeat."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from priorbounds._lazy import lazy
from priorbounds._types import Array, Mask
from priorbounds.bounds.ratio import ratio
from priorbounds.errors import AccuracyError
from priorbounds.integrate import extremes, margins
from priorbounds.integrate.first import first_grid
from priorbounds.integrate.grid import Grid, converge
from priorbounds.integrate.integrand import Integrand
from priorbounds.integrate.islands import Sweep
from priorbounds.integrate.layout import Layout
from priorbounds.integrate.nodes import Nodes
from priorbounds.integrate.run import Run
from priorbounds.integrate.settings import attainable
from priorbounds.integrate.survey import Density
from priorbounds.integrate.tails import SumTails
from priorbounds.measures.pair import Pair
from priorbounds.points.functions import Term, Values
from priorbounds.points.payoffs import Answers, Payoffs
from priorbounds.points.source import Query


@dataclass(frozen=True)
class Solution:
    """Answers, the points they came from, and each problem's worst error relative to its spread."""

    answers: Answers
    payoffs: Payoffs
    relative: Array


@dataclass(frozen=True, eq=False)
class Quadrature:
    """Every query starts from one first grid, so none depends on those before it."""

    integrand: Integrand
    rtol: float
    swept: Sweep | None = None
    loosest: float = 0.0  # to which a single problem's tolerance may yield to rounding

    @lazy
    def first(self) -> tuple[Layout, Grid, Array]:
        return first_grid(self.integrand, self.rtol, self.swept)

    @property
    def grid(self) -> Grid:
        return self.first[1]

    @lazy
    def supports(self) -> list[Quadrature]:
        """The quadratures that see only where L, and U, have mass."""
        pair = self.integrand.pair
        upper = pair.lower if pair.k is not None else pair.upper
        return [
            Quadrature(
                replace(self.integrand, pair=Pair.around(measure, 1.0), flat=True), self.rtol
            )
            for measure in (pair.lower, upper)
        ]

    @lazy
    def _amid_mass(self) -> Array:
        """The nodes that hold U's mass, if it is finite, on the reals and alone."""
        layout, grid, _ = self.first
        sound = not (grid.verdicts[-1].any() or self.integrand.pair.space.has_integers)
        held = (sound and self.integrand.likelihood is None) & (
            grid.logs[-1] > grid.log_masses[-1, 0] - 20
        )
        return layout.coordinates(grid).compress(held, axis=0)

    def _first_for(self, query: Query) -> tuple[Layout, Grid]:
        """The first grid or, where that serves as well, the margin of it that a bet lies along."""
        layout, grid, error = self.first
        space = self.integrand.pair.space
        if grid.outer is None or grid.count > 1 or query.c or grid.verdicts.any():
            return layout, grid
        axis = margins.axis_of_bet(query.b, space)
        if axis == 1 - layout.inner_axis:
            return margins.collapsed(layout, grid, error[0])
        return (axis is not None and self._other_margin) or (layout, grid)

    def margin(self, term: Term) -> tuple[int, Density] | None:
        """The coordinate that a bet is, and the log densities of its marginal measures."""
        layout, grid = self._first_for(Query(ratio, term))
        axis = margins.axis_of_bet(term, self.integrand.pair.space)
        return None if axis is None or grid.outer is not None else (axis, layout.field(None))

    @lazy
    def _other_margin(self) -> tuple[Layout, Grid] | None:
        """That of the inner coordinate, if the plane can as well be integrated the other way."""
        layout, grid, error = self.first
        if any(axis.integer for axis in layout.axes):
            return None
        try:
            layout, other, more = first_grid(
                self.integrand, self.rtol, self.swept, 1 - layout.inner_axis
            )
        except (AccuracyError, ValueError):
            return None
        same = np.allclose(other.log_masses, grid.log_masses, 0, 2 * self.rtol)
        sound = same and not other.verdicts.any() and more[0] <= max(error[0], self.rtol)
        return margins.collapsed(layout, other, more[0]) if sound else None

    def shape_of(self, query: Query) -> Values:
        return Nodes(self.first[0], self.grid, query).raw[0]

    def diverges(self, term: Term) -> bool:
        """Whether U gives any entry of a bet an infinite integral."""
        b = self.shape_of(Query(ratio, term)).rows
        return bool(SumTails(self.grid, b, np.empty).diverging(1)[1].any())

    def solve(self, query: Query, active: Mask | None = None, graded: bool = False) -> Solution:
        """Problems that are not ``active`` are solved on the first grid, and no better.

        ``graded`` points thin out gradually from each cut, and so serve bets with nearby cuts too.
        """
        layout, grid, _ = self.first
        void = grid.log_masses[0].max() == -np.inf
        if query.needs == "members" and (void or self.integrand.pair.k == np.inf):
            run = self._over_support(query, 1)
            return Solution(
                extremes.solved(run, self._amid_mass), run.payoffs, np.zeros(grid.count)
            )
        nodes = Nodes(*((layout, grid) if graded else self._first_for(query)), query)
        rtol = attainable(self.rtol, self.loosest, np.nan_to_num(grid.log_masses[0, 0], neginf=0))
        run = Run(
            nodes, max(rtol, 1e-3 * query.rough, query.noise), cache(partial(self._ends, query))
        )
        if isinstance(nodes.layout, margins.Margin):
            run.rtol, run.rounding = run.rtol / 2, nodes.layout.error
        _, relative = converge(
            run.nodes.grid,
            run.step,
            np.ones(grid.count, bool) if active is None else active,
            9 if query.rough else 150,
        )
        answers = run.answers()
        for _ in range(3 * graded):
            run.grade()
        return Solution(answers, run.payoffs, relative)

    def _over_support(self, query: Query, measure: int) -> Run:
        layout, grid, _ = self.supports[measure].first
        return Run(Nodes(layout, grid, query), self.rtol, None)

    def _ends(self, query: Query, measure: int) -> Array:
        run = self._over_support(replace(query, question=ratio), measure)
        return extremes.solved(run, self._amid_mass).values
