"""Quadrature nodes for a batch of problems in one or two coordinates, and their refinement.

In two coordinates the rule is iterated: each node of an outer line is a whole inner line, which
finds its own mass. So a thin ridge or a funnel is no harder than a round hill.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from priorbounds._core.estimates import errors
from priorbounds._core.logs import log_sums
from priorbounds._core.refinement import Cuts
from priorbounds._core.tips import beyond_tips
from priorbounds._lazy import lazy
from priorbounds._types import Array, Indices, Mask
from priorbounds.integrate.lines import Lines, Verdict
from priorbounds.integrate.survey import Density


class Layout(Protocol):
    """Where a grid's lines lie, and how to evaluate or make more of them."""

    def field(self, outer: Lines | None) -> Density: ...

    def inner_lines(self, x: Array, problem: Indices) -> tuple[Lines, Indices]:
        """New lines, refined for their mass, and which of them lies at each outer place."""


@dataclass(frozen=True, eq=False)
class Grid:
    """``inner`` has a line for each node of ``outer`` or, without that, for each problem."""

    layout: Layout
    inner: Lines
    outer: Lines | None = None

    @property
    def count(self) -> int:
        return (self.outer or self.inner).mesh.lines

    @lazy
    def line_problem(self) -> Indices:
        return np.arange(self.count) if self.outer is None else self.outer.mesh.line

    @lazy
    def problem(self) -> Indices:
        """The problem of each node."""
        return (
            self.inner.mesh.line if self.outer is None else self.line_problem[self.inner.mesh.line]
        )

    @lazy
    def starts(self) -> Indices:
        """Where each problem's nodes begin, and where the last one's end."""
        starts = self.inner.mesh.starts
        return starts if self.outer is None else starts[self.outer.mesh.starts]

    @lazy
    def logs(self) -> Array:
        """The log mass of each node under each measure."""
        logs = self.inner.f + self.inner.log_weights
        if self.outer is not None:
            logs += self.outer.log_weights.take(self.inner.mesh.line, axis=1)
        if len(logs) > 1:  # each measure's ends have their own rates
            np.minimum(logs[0], logs[1], out=logs[0])
        return np.asarray(logs)

    @lazy
    def log_masses(self) -> Array:
        return log_sums(self.logs, self.starts)

    @lazy
    def verdicts(self) -> Indices:
        """The verdict on each measure's mass in each problem."""
        if self.outer is None:
            return self.inner.verdicts
        within = np.maximum.reduceat(self.inner.verdicts, self.outer.mesh.starts[:-1], axis=1)
        return np.asarray(np.maximum(within, self.outer.verdicts))

    @lazy
    def notable(self) -> Mask:
        """The nodes where the upper density is within a factor 1e-11 of its greatest."""
        f = self.inner.f[-1]
        on_line = f > self.inner.f[-1, self.inner.heaviest(f)][self.inner.mesh.line] - 25
        if self.outer is None:
            return np.asarray(on_line)
        across = self.outer.f[-1]
        lines = across > across[self.outer.heaviest(across)][self.line_problem] - 25
        return np.asarray(on_line & lines[self.inner.mesh.line])

    def by_problem(self, values: Array) -> Array:
        return np.add.reduceat(values, self.starts[:-1], axis=-1)

    def refined(self, inner_cuts: Cuts, outer_cuts: Cuts | None) -> Grid:
        inner = self.inner.refined(inner_cuts, self.layout.field(self.outer))
        if self.outer is None or outer_cuts is None:
            return Grid(self.layout, inner)
        mesh = self.outer.mesh
        if outer_cuts.count:
            mesh, new = self.outer.cut(outer_cuts)
            chosen = mesh.origin.copy()
            lines, copies = self.layout.inner_lines(mesh.x[new], mesh.line[new])
            chosen[new] = inner.mesh.lines + copies
            inner = inner.gathered(lines, chosen)
        return Grid(
            self.layout, inner, Lines(mesh, inner.log_masses, self.outer.noise, self.outer.failures)
        )

    def divided(self, parts: int, least_share: float = 1e-9, outer_too: bool = True) -> Grid:
        """With every element that has some share of the mass cut evenly, or made a cell."""
        review = Review(self, np.ones(self.count, bool))
        for lines, cuts in review.levels[: 2 if outer_too else 1]:
            cuts.divide(carrying(lines, least_share), parts)
        return review.refined() or self


def carrying(lines: Lines, least_share: float) -> Mask:
    """The elements that hold more than some share of their line's mass, under either measure."""
    with np.errstate(invalid="ignore"):
        shares = lines.f + lines.log_weights - lines.log_masses.take(lines.mesh.line, axis=1)
    most = np.fmax.reduceat(np.fmax.reduce(shares), lines.mesh.firsts)
    return (
        np.asarray(most > (np.log(least_share) if least_share else -np.inf))
        & lines.mesh.inside_ends()
    )


class Review:
    """Judges sums over a grid, and gathers the cuts that would improve them."""

    def __init__(self, grid: Grid, active: Mask) -> None:
        self.grid, self.active = grid, active
        self.levels = [(lines, Cuts(lines.mesh)) for lines in (grid.inner, grid.outer) if lines]

    def refined(self) -> Grid | None:
        """The finer grid, or None if nothing is to be cut."""
        cuts = [cuts for _, cuts in self.levels]
        if not any(level.count for level in cuts):
            return None
        return self.grid.refined(cuts[0], cuts[1] if cuts[1:] else None)

    def judge(
        self,
        terms: Array,
        rtol: float | Array,
        switch: Array | None = None,
        mass: Array | None = None,
        spare: Array | float = 0.0,
    ) -> tuple[Array, Array]:
        """The error in each problem's sum of terms, and the sum of their sizes.

        Where the error is over ``rtol`` of that and ``spare`` more, cuts are planned. The terms
        have a kink where ``switch`` changes sign, given the member's ``mass``, and else a jump.
        """
        grid, inner, outer = self.grid, self.grid.inner, self.grid.outer
        noise, size = totals = np.zeros((2, grid.count))
        found = errors(inner.mesh, terms, inner.f, grid.line_problem, totals)
        if outer is not None:
            sums, problems, more = (
                inner.by_line(terms),
                np.arange(grid.count),
                np.zeros_like(totals),
            )
            across = errors(outer.mesh, sums, outer.f, problems, more)
            noise += more[0]
        allowed = rtol * size + spare
        wanted = self.active & (noise > allowed)
        if not np.count_nonzero(wanted):
            return noise, size
        allowed = np.where(wanted, allowed / len(self.levels), np.inf)
        margin = None if mass is None else noise / mass
        self.levels[0][1].where_needed(
            found, None, terms, switch, grid.line_problem, allowed, margin
        )
        if outer is not None:  # the error of an inner line is not for the outer rule to cure
            floor = 4 * np.add.reduceat(
                np.bincount(inner.mesh.element_line, found), outer.mesh.firsts
            )
            switch = None if switch is None else self._constant(switch)
            self.levels[1][1].where_needed(across, floor, sums, switch, problems, allowed, margin)
        return noise, size

    def hidden(self, error: Array, allowed: Array, switch: Array) -> Array:
        """The part of a suspected error that is real, because the cut lies on a boundary.

        There it is in neither element, so neither's rule sees it. Cuts are planned for it too.
        """
        grid, over = self.grid, self.active & (error > allowed)
        found = np.zeros(grid.count, bool)
        for level, (_, cuts) in enumerate(self.levels if over.any() else []):
            owner = grid.line_problem if level else grid.problem
            tied = (self._constant(switch) if level else switch) == 0
            found[owner[cuts.beside(tied & over[owner])]] = True
        return np.asarray(error * (found | (error <= allowed)))

    def pinned(self, shares: Array, switch: Array, rtol: float) -> Array:
        """The relative error of a bound that mixes two members, from the nodes at its cuts.

        Such a bound can stick where a node changes sides, off by the square of that node's share.
        """
        grid, total = self.grid, np.zeros(self.grid.count)
        for level, (lines, cuts) in enumerate(self.levels):
            sign = np.sign(self._constant(switch) if level else switch)
            change = np.abs(np.diff(sign)) > 0
            near = (np.append(change, False) | np.append(False, change)) & (lines.mesh.share < 1)
            owner = grid.line_problem if level else grid.problem
            weights = grid.inner.by_line(shares) if level else shares
            error = 4 * np.bincount(owner, near * weights, grid.count) ** 2
            cuts.around(
                near & (self.active & (error > rtol / 2))[owner] & (weights > 1e-4 * rtol**0.5)
            )
            total += error
        return total

    def _constant(self, switch: Array) -> Array:
        """The switch on each inner line along which it is constant, and NaN on the rest."""
        starts = self.grid.inner.mesh.starts[:-1]
        least = np.minimum.reduceat(switch, starts)
        return np.where(least == np.maximum.reduceat(switch, starts), least, np.nan)

    def descents(self, capped: Mask) -> None:
        """Plan to resolve each place where U falls from past the range of weights to within it.

        A bound lies on that slope, where U has come down to L, and one step may leap over it.
        """
        logs, line = self.grid.logs[-1], self.grid.inner.mesh.line
        with np.errstate(invalid="ignore"):
            fall = np.abs(np.diff(logs))
        leaps = (
            (capped[1:] != capped[:-1]) & (line[1:] == line[:-1]) & (fall > 100) & (fall < np.inf)
        )
        self.levels[0][1].around(np.append(leaps, False) & self.active[self.grid.problem])

    def near_misses(self, switch: Array) -> None:
        """Plan to look wherever the switch may change sign between two nodes that matter."""
        grid, cuts = self.grid, self.levels[0][1]
        switch = np.where(grid.notable & self.active[grid.problem], switch, np.nan)
        cuts.at_near_misses(switch)
        if grid.outer is None:
            return
        if not (np.any(switch > 0) and np.any(switch <= 0)):
            self._close_in(np.nan_to_num(np.abs(switch), nan=np.inf, posinf=np.inf))
        if not grid.inner.mesh.integer:
            cuts.at(*beyond_tips(grid.inner.mesh, switch, grid.line_problem))

    @np.errstate(invalid="ignore")
    def _close_in(self, gaps: Array) -> None:
        """A whole region may lie between two lines of a plane, in a pit of the gaps to the cut."""
        (inner, cuts), (_, across) = self.levels
        lowest = inner.heaviest(-gaps)
        floors, best = gaps[lowest], int(gaps[lowest].argmin())
        walls = gaps.take(lowest + np.array([[-2], [-1], [1], [2]]), mode="clip").max(axis=0)
        rims = floors[max(best - 2, 0) : best + 3].max()
        if not max(rims, walls[best]) < np.inf:  # it is only lowest at the edge of the mass
            return
        chosen = np.zeros(len(gaps), bool)
        chosen[lowest] = (walls > 1.05 * floors) & (2 * floors - walls < floors[best])
        cuts.around(chosen)
        across.around((np.arange(len(floors)) == best) & (rims > 1.05 * floors[best]))


#: A step of refinement. It judges a grid, and returns each problem's worst relative error.
Step = Callable[[Review], Array]


def converge(
    grid: Grid, step: Step, active: Mask, most: int = 150, minor: Mask | bool = False
) -> tuple[Grid, Array]:
    """Refine until no step asks for more, the error stops falling, or there are too many nodes.

    Far fewer are too many for a ``minor`` problem.
    """
    limit = np.where(minor, 1500, 600_000 if grid.outer is None else 6_000_000)
    best, nodes_at_best = np.array(np.inf), np.array(0)
    for rounds in range(1, most + 1):
        review = Review(grid, active)
        relative = step(review)
        finer = review.refined() if rounds < most else None
        if finer is None:
            break
        nodes = grid.starts[1:] - grid.starts[:-1]
        active = active & (finer.starts[1:] - finer.starts[:-1] < limit)
        if rounds > 2:  # rounding in the user's function is a floor that more nodes do not lower
            better = (relative < best / 2) | (relative > 1e-2)  # or something new has been found
            best, nodes_at_best = (
                np.where(better, relative, best),
                np.where(better, nodes, nodes_at_best),
            )
            active &= (relative > 1e-4) | (nodes < 5 * nodes_at_best)
        grid = finer
    return grid, relative


def for_mass(grid: Grid, rtol: float, minor: Mask | bool = False) -> tuple[Grid, Array]:
    """The grid refined for the mass of each measure, and the relative error of that."""

    def step(review: Review) -> Array:
        grid, worst = review.grid, np.zeros(review.grid.count)
        shares = np.empty_like(grid.logs)
        masses = np.abs(log_sums(grid.logs, grid.starts, shares))
        # Where the mass is infinite, or the density has no digits left, nothing is refined.
        usable = (grid.verdicts < Verdict.INFINITE) & (masses < 1e12)
        for sign, terms, mass, used in zip((-1, 1), shares, masses, usable, strict=False):
            tolerance = np.where(used, rtol + 4e-15 * mass, 1e200)
            noise, size = review.judge(terms * sign, tolerance)
            noise *= used
            worst = np.maximum(worst, noise / np.maximum(size, 1e-300))
        return worst

    return converge(grid, step, np.ones(grid.count, bool), minor=minor)
