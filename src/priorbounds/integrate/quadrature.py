"""Answer a query by quadrature: solve on a grid, refine where the answer needs it, and repeat."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from priorbounds._lazy import lazy
from priorbounds._types import Array, Mask
from priorbounds.bounds.ratio import ratio
from priorbounds.errors import AccuracyError
from priorbounds.integrate import margins, sums
from priorbounds.integrate.extremes import climbed
from priorbounds.integrate.first import first_grid
from priorbounds.integrate.grid import Grid, Review, converge
from priorbounds.integrate.integrand import Integrand
from priorbounds.integrate.islands import Sweep
from priorbounds.integrate.layout import Layout
from priorbounds.integrate.lines import Verdict
from priorbounds.integrate.nodes import Nodes
from priorbounds.integrate.settings import attainable
from priorbounds.integrate.steps import Steps
from priorbounds.integrate.survey import Density
from priorbounds.integrate.tails import GridTails, OpenEnds, SumTails
from priorbounds.measures.pair import Pair
from priorbounds.points.functions import Term, Values
from priorbounds.points.payoffs import Answers, Optimum, Payoffs
from priorbounds.points.source import Query

_MOST_GRADED = 1000  # cuts on a line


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
        """The coordinates of the nodes that hold U's mass, if that is finite and on the reals."""
        layout, grid, _ = self.first
        sound = not (grid.verdicts[-1].any() or self.integrand.pair.space.has_integers)
        held = sound & (grid.logs[-1] > grid.log_masses[-1, 0] - 20)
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
            return self.supports[1].solve_over_support(query, self._amid_mass)
        nodes = Nodes(*((layout, grid) if graded else self._first_for(query)), query)
        rtol = attainable(self.rtol, self.loosest, np.nan_to_num(grid.log_masses[0, 0], neginf=0))
        run = _Run(self, nodes, max(rtol, 1e-3 * query.rough, query.noise))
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

    def solve_over_support(self, query: Query, starts: Array) -> Solution:
        """Where a member may sit on any one point, only the bet's least and greatest matter."""
        layout, grid, _ = self.first
        run = _Run(self, Nodes(layout, grid, query), self.rtol, void=True)
        grid = run.nodes.grid
        last = np.array(np.nan)
        for _ in range(40):
            review = Review(grid, np.ones(grid.count, bool))
            run.solve(grid)
            found = run.answers()
            with np.errstate(invalid="ignore"):
                moved, last = np.nan_to_num(np.abs(found.values - last)), found.values
            run.look_at_extremes(review)
            if (grid := review.refined() or grid) is review.grid:
                break
        if len(starts):
            run.climb(starts)
            found = run.answers()
        spacing = np.spacing(np.abs(found.values))
        errors = np.where(np.isfinite(found.values), moved + run.settling + 64 * spacing, 0.0)
        return Solution(replace(found, errors=errors), run.payoffs, np.zeros(grid.count))


class _Run:
    """One query on its way through finer and finer grids."""

    def __init__(
        self, quadrature: Quadrature, nodes: Nodes, rtol: float, void: bool = False
    ) -> None:
        self.steps = Steps(nodes)
        nodes = self.steps.in_view()
        self.nodes, self.rtol, self.void, self.ceiling = nodes, rtol, void, nodes.ceiling()
        query, b = nodes.query, nodes.raw[1]
        self.constant = nodes.constant().repeat(nodes.grid.count)
        lower, upper = nodes.grid.verdicts[[0, -1]] == Verdict.INFINITE
        self.opens = void or (query.needs == "members" and bool(np.any(upper & ~lower)))

        @cache
        def ends(measure: int) -> Array:
            return (
                quadrature.supports[measure]
                .solve_over_support(replace(query, question=ratio), quadrature._amid_mass)
                .answers.values
            )

        kind = SumTails if query.needs == "sums" else GridTails
        self.tails = None if void else kind(nodes.grid, b, ends)
        self.noises: list[Array] = []
        self.settling, self.rounding = 0.0, 2e-15  # the relative error of the weights

    def solve(self, grid: Grid) -> None:
        nodes = self.nodes = (
            self.nodes if grid is self.nodes.grid else replace(self.nodes, grid=grid)
        )
        _, b, c = nodes.raw
        b, self.beyond = nodes.usable(b, self.ceiling)
        c = None if c is None else nodes.usable(c, np.full_like(self.ceiling, 1e300))[0]
        ends = OpenEnds(grid, self.void) if self.opens else None
        if ends is not None and c is None:
            b = b.copy()
            doubt = max(map(ends.extend, b, self.ceiling[:, 0]))
            self.settling = doubt if self.settling < np.inf else np.inf
        self.payoffs = nodes.payoffs(b, c, ends, self.tails)
        self.optima: Sequence[Optimum] = nodes.query.question(self.payoffs)

    def step(self, review: Review) -> Array:
        self.solve(review.grid)
        self.steps.plan(review, self.nodes)
        if self.payoffs.scaled.infinite is not None:
            review.descents(self.nodes.unpadded(self.payoffs.scaled.infinite)[0])
        doubtful = sums.doubtful(review.grid) if self.steps.jagged else None
        judged = [self._judge(review, optimum, doubtful) for optimum in self.optima]
        self.noises = [noise + self.rounding * size for noise, size in judged]
        relative = np.array([noise / np.maximum(size, 1e-300) for noise, size in judged])
        return np.asarray(relative.reshape(-1, review.grid.count).max(axis=0))

    def _judge(
        self, review: Review, optimum: Optimum, doubtful: Array | None
    ) -> tuple[Array, Array]:
        """The error and the size of an optimum's sum of gains, for each row."""
        if not optimum.judged:
            return np.zeros(len(optimum.value)), np.zeros(len(optimum.value))
        nodes, gain = self.nodes, optimum.gain()
        member = optimum.weights.member(optimum.smooth or gain > 0)
        terms, jumps, grid = member * gain, optimum.switch is not None, review.grid
        if optimum.normalised and not (jumps or optimum.smooth) and not gain.all():
            _restore_lost_term(terms, gain, optimum, self.payoffs.weights.upper)
        members = nodes.unpadded(np.broadcast_to(member, gain.shape))
        masses = grid.by_problem(members)
        rows = nodes.unpadded(terms)
        switches = (
            rows if optimum.smooth else nodes.unpadded(optimum.switch() if optimum.switch else gain)
        )
        noises, sizes, spares = [], [], self._spares(optimum).reshape(len(rows), -1)
        for i, (row, switch, mass) in enumerate(zip(rows, switches, masses, strict=True)):
            noise, size = review.judge(
                row,
                self.rtol,
                None if optimum.smooth else switch,
                None if jumps else mass,
                spares[i],
            )
            if jumps:  # a quantile rests on a node, and the sum misses zero by up to its term
                noise += review.hidden(np.abs(grid.by_problem(row)), self.rtol * size, switch)
            elif optimum.mixed:
                noise += size * review.pinned(members[i] / mass[grid.problem], switch, self.rtol)
            if jumps or (self.rtol < 3e-6 and not optimum.smooth):
                review.near_misses(switch)
            if self.beyond is not None and not jumps:
                noise += review.grid.by_problem(np.abs(row) * self.beyond[i])
            if doubtful is not None:
                noise += np.abs(row) @ doubtful
            noises.append(noise)
            sizes.append(size + spares[i] / self.rtol)
        return np.concatenate(noises), np.concatenate(sizes)

    def _spares(self, optimum: Optimum) -> Array:
        """The error that is left in each sum of gains, where a bet is constant but for rounding.

        The mixture that solves a game often is, and no cut would lower its error.
        """
        if optimum.switch is not None or not self.constant.any():
            return np.zeros(len(optimum.value))
        rounding = (2.0**-48 + 1e-3 * self.nodes.query.noise) * np.abs(optimum.value)
        with np.errstate(all="ignore"):
            spares = rounding / optimum.error(np.ones(len(rounding)))
        return np.where((spares < np.inf) & self.constant, spares, 0.0)

    def grade(self) -> None:
        grid, review = self.nodes.grid, Review(self.nodes.grid, np.ones(1, bool))
        above = np.concatenate([optimum.gain() > 0 for optimum in self.optima])
        cuts = np.append(np.any(above[:, 1:] != above[:, :-1], axis=0), False) & grid.notable
        if np.count_nonzero(cuts) < _MOST_GRADED * grid.inner.mesh.lines:
            review.levels[0][1].around(cuts)
        self.solve(review.refined() or grid)

    def look_at_extremes(self, review: Review) -> None:
        grid, payoffs = review.grid, self.payoffs
        with np.errstate(divide="ignore", invalid="ignore"):
            b = self.nodes.unpadded(payoffs.b if payoffs.c is None else payoffs.b / payoffs.c)
        b = np.where(grid.logs[-1] > -np.inf, b, np.nan)
        chosen = np.zeros(b.shape[1], bool)
        for row in b:
            for node in (np.nanargmin(row), np.nanargmax(row)):
                near = row[max(node - 3, 0) : node + 4]
                chosen[node] |= (
                    np.sum(near == row[node]) < 3 and abs(row[node]) < self.ceiling.min()
                )
        chosen[grid.inner.mesh.ends[0]] = False  # the bet there is its limit already
        review.levels[0][1].around(chosen)
        if grid.outer is not None:
            review.levels[1][1].around(grid.inner.by_line(chosen * 1.0) > 0)

    def climb(self, starts: Array) -> None:
        """Solve again, with the most extreme node of each row given any value found beyond it."""
        nodes, b, c = self.nodes, self.payoffs.b.copy(), self.payoffs.c
        usable = (nodes.grid.logs[-1] > -np.inf) & (c is None or c > 0)
        with np.errstate(all="ignore"):
            quotients = np.where(usable, b if c is None else b / c, np.nan)
        for (row, own), sign in itertools.product(enumerate(quotients), (-1, 1)):
            node = np.nan_to_num(sign * own, nan=-np.inf).argmax()
            if sign * own[node] < self.ceiling.min():
                best = climbed(nodes.layout.integrand, nodes.query, row, sign, starts)
                if sign * own[node] < best < self.ceiling.min():
                    b[row, node] = sign * best * (1 if c is None else c[row, node])
        self.payoffs = replace(self.payoffs, b=b)
        self.optima = nodes.query.question(self.payoffs)

    def answers(self) -> Answers:
        values = np.array([optimum.value for optimum in self.optima])
        errors = np.zeros(values.shape)
        with np.errstate(all="ignore"):
            for i, noise in enumerate(self.noises):
                errors[i] = np.where(noise > 0, self.optima[i].error(noise), 0.0)
            if self.opens:
                limit = 1e-20 * np.repeat(self.ceiling, self.nodes.grid.count)
                values = np.where(np.abs(values) > limit, np.copysign(np.inf, values), values)
            errors = np.where(
                np.isfinite(values),
                errors + self.settling + 4 * np.spacing(np.abs(values)) + 1e-300,
                0.0,
            )
        bet = self.nodes.raw[0]
        return Answers(values, errors, np.zeros(values.shape, np.int8), bet.shape, bet.labels)


def _restore_lost_term(
    terms: Array, gain: Array, optimum: Optimum, log_upper: Array | None
) -> None:
    """A bound may round onto the heavy node that holds it, whose term must still be judged.

    A node that stands for an end of infinite mass holds its bound exactly.
    """
    total = terms.sum(axis=1)
    for row in np.flatnonzero(np.abs(total) > 1e-3 * np.abs(terms).sum(axis=1)):
        upper = np.broadcast_to(optimum.weights.member(True), gain.shape)[row]
        tied = np.flatnonzero((gain[row] == 0) & (upper > 0))
        at_end = (
            log_upper is not None
            and np.isposinf(np.broadcast_to(log_upper, gain.shape)[row, tied]).any()
        )
        if 0 < len(tied) <= 2 and not at_end:
            terms[row, tied[np.argmax(upper[tied])]] -= total[row]
