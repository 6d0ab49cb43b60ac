"""Solve a query on one grid, judge its errors, and plan the cuts that would lower them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from priorbounds._types import Array
from priorbounds.integrate import sums
from priorbounds.integrate.grid import Grid, Review
from priorbounds.integrate.integrand import quotients
from priorbounds.integrate.lines import Verdict
from priorbounds.integrate.nodes import Nodes
from priorbounds.integrate.steps import Steps
from priorbounds.integrate.tails import GridTails, OpenEnds, SumTails
from priorbounds.points.payoffs import Answers, Optimum

_MOST_GRADED = 1000  # cuts on a line


class Run:
    """One query on its way through finer and finer grids.

    ``ends`` is as in `Tails`. Without it L is void, and the grid shows only the support of U.
    """

    def __init__(self, nodes: Nodes, rtol: float, ends: Callable[[int], Array] | None) -> None:
        void = ends is None
        self.steps = Steps(nodes)
        nodes = self.steps.in_view()
        self.nodes, self.rtol, self.void, self.ceiling = nodes, rtol, void, nodes.ceiling()
        query, b = nodes.query, nodes.raw[1]
        self.constant = nodes.constant().repeat(nodes.grid.count)
        lower, upper = nodes.grid.verdicts[[0, -1]] == Verdict.INFINITE
        self.opens = void or (query.needs == "members" and bool(np.any(upper & ~lower)))

        kind = SumTails if query.needs == "sums" else GridTails
        self.tails = None if ends is None else kind(nodes.grid, b, ends)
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
            b, space = b.copy(), nodes.layout.integrand.pair.space
            doubt = max(map(ends.extend, b, self.ceiling[:, 0]))
            doubt = max(doubt, ends.swinging(partial(quotients, nodes.query, space)))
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
        self.noises = [noise + (self.rounding + self.steps.doubt) * size for noise, size in judged]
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
                noise *= len(review.levels)  # a cut across a plane errs alike on every line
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
