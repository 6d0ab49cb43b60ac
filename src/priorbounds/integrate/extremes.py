"""Close in on a bet's least and greatest over a support, which decide where k is infinite."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from priorbounds._types import Array
from priorbounds.integrate.grid import Review
from priorbounds.integrate.integrand import Integrand, quotients
from priorbounds.integrate.run import Run
from priorbounds.points.payoffs import Answers
from priorbounds.points.source import Query

_ROUNDS, _STARTS = 120, 4


@cache
def _lattice(size: int) -> Array:
    """Offsets from -1 to 1, the centre first, so that it wins a tie."""
    offsets = np.reshape(np.meshgrid(*[np.linspace(-1, 1, 33)] * size), (size, -1)).T
    return np.asarray(offsets[np.abs(offsets).max(axis=1).argsort(kind="stable")])


def _climb(height: Callable[[Array], Array], x: Array, reach: Array) -> float:
    """The greatest that a lattice finds, as it follows its best point and shrinks around it."""
    lattice, widest, best = _lattice(len(x)), 16 * reach, -np.inf
    for _ in range(_ROUNDS):
        heights = height(points := x + reach * lattice)
        x, best = points[i := heights.argmax()], heights[i]
        reach = np.minimum(reach * (2 if np.abs(lattice[i]).max() > 0.7 else 0.5), widest)
        if np.all(reach < np.maximum(np.spacing(np.abs(x)), 1e-20 * widest)):
            break
    return float(best)


@np.errstate(all="ignore")
def _climbed(integrand: Integrand, query: Query, row: int, sign: int, starts: Array) -> float:
    """The greatest of sign * b / c in the support of U, from the best of some points in it.

    A grid that sees only the support has no nodes for a narrow peak, or for a slanted corner.
    """
    space = integrand.pair.space

    def height(coordinates: Array) -> Array:
        found = np.full(len(coordinates), -np.inf)
        if (inside := integrand.positive(coordinates)).any():
            found[inside] = sign * quotients(query, space, coordinates[inside])[row]
        return np.where(found < np.inf, found, -np.inf)

    heights, reach = height(starts), np.ptp(starts, axis=0) / 32
    stripes = np.array_split(np.arange(len(starts)), min(_STARTS, len(starts)))
    return max(_climb(height, starts[own[heights[own].argmax()]], reach) for own in stripes)


@np.errstate(all="ignore")
def _ratios(run: Run) -> Array:
    """b / c at the nodes where a member may sit, and NaN at the rest."""
    b, c, nodes = run.payoffs.b, run.payoffs.c, run.nodes
    ratios = nodes.unpadded(b if c is None else np.where(c > 0, b / c, np.nan))
    return np.where(nodes.grid.logs[-1] > -np.inf, ratios, np.nan)


def _look_closer(run: Run, review: Review) -> None:
    grid, b = review.grid, _ratios(run)
    chosen = np.zeros(b.shape[1], bool)
    for row in b:
        for node in (np.nanargmin(row), np.nanargmax(row)):
            near = row[max(node - 3, 0) : node + 4]
            chosen[node] |= np.sum(near == row[node]) < 3 and abs(row[node]) < run.ceiling.min()
    chosen[grid.inner.mesh.ends[0]] = False  # the bet there is its limit already
    review.levels[0][1].around(chosen)
    if grid.outer is not None:
        review.levels[1][1].around(grid.inner.by_line(chosen * 1.0) > 0)


def _with_climbs(run: Run, starts: Array) -> None:
    """Solve again, with the most extreme node of each row given any value found beyond it."""
    nodes, b, c = run.nodes, run.payoffs.b.copy(), run.payoffs.c
    for (row, own), sign in itertools.product(enumerate(_ratios(run)), (-1, 1)):
        node = np.nan_to_num(sign * own, nan=-np.inf).argmax()
        if sign * own[node] < run.ceiling.min():
            best = _climbed(nodes.layout.integrand, nodes.query, row, sign, starts)
            if sign * own[node] < best < run.ceiling.min():
                b[row, node] = sign * best * (1 if c is None else c[row, node])
    run.payoffs = replace(run.payoffs, b=b)
    run.optima = nodes.query.question(run.payoffs)


def solved(run: Run, starts: Array) -> Answers:
    """The answers where a member may sit on any one point, with climbs from any ``starts``."""
    grid, last = run.nodes.grid, np.array(np.nan)
    for _ in range(40):
        review = Review(grid, np.ones(grid.count, bool))
        run.solve(grid)
        found = run.answers()
        with np.errstate(invalid="ignore"):
            moved, last = np.nan_to_num(np.abs(found.values - last)), found.values
        _look_closer(run, review)
        if (grid := review.refined() or grid) is review.grid:
            break
    if len(starts):
        _with_climbs(run, starts)
        found = run.answers()
    errors = moved + run.settling + 64 * np.spacing(np.abs(found.values))
    return replace(found, errors=np.where(np.isfinite(found.values), errors, 0.0))
