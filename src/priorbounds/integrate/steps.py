"""Make sure that a grid sees what a bet does between its nodes: steps, as of an event, and spikes.

A bet is cheap to evaluate far more densely than the measures.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from priorbounds._types import Array, Mask
from priorbounds.integrate import islands, sums
from priorbounds.integrate.grid import Grid, Review
from priorbounds.integrate.integrand import Integrand, bet_on
from priorbounds.integrate.nodes import Nodes
from priorbounds.measures.space import Space
from priorbounds.points.functions import Term

_BLOCK = 64  # steps of a sweep


class Steps:
    """Scans each line once. ``jagged`` says whether terms that rules sum over integers are so."""

    def __init__(self, nodes: Nodes) -> None:
        integrand, query = nodes.layout.integrand, nodes.query
        self.first, self.scanned, self.stepped, self.jagged = nodes, np.empty(0), False, False
        self.terms = [term for term in (query.b, query.c) if term and callable(term.bet)]
        if integrand.likelihood is None and callable(query.b.bet):
            notable = nodes.grid.notable
            self.stepped = bool(4 * _fewest_steps(nodes, notable) <= np.count_nonzero(notable))

    def _on_integers(self, grid: Grid, integrand: Integrand) -> Grid:
        bets = [partial(_rows, term, integrand.pair.space) for term in self.terms]
        if any(sums.is_jagged(grid, bet, 0.0) for bet in bets):
            self.jagged = True
            return sums.one_by_one(grid)
        self.jagged = sums.is_jagged(grid, integrand, sums.NOISE)
        return sums.at_steps(grid, bets[0]) if self.stepped else grid

    def _on_reals(self, grid: Grid, integrand: Integrand) -> Grid:
        if not self.terms or (masses := islands.masses_of(grid, integrand.pair.atoms)) is None:
            return grid
        nodes, review = grid.inner.mesh.x, Review(grid, np.ones(1, bool))
        x, held = islands.places_around(integrand, nodes, masses), nodes[grid.notable]
        for term in self.terms:
            places = standouts(term, integrand.pair.space, x[(x > held[0]) & (x < held[-1])])
            review.levels[0][1].at(nodes.searchsorted(places) - 1, places)
        return review.refined() or grid

    def in_view(self) -> Nodes:
        """The first nodes, with more wherever a bet does what they do not show."""
        nodes, integrand = self.first, self.first.layout.integrand
        if integrand.fineness and not integrand.flat:
            look = self._on_integers if integrand.pair.space.has_integers else self._on_reals
            if (grid := look(nodes.grid, integrand)) is not nodes.grid:
                nodes = replace(nodes, grid=grid)
        for depth, budget in [(40, 100_000), (750, 2_000_000)] if self.stepped else []:
            grid = nodes.grid if nodes.grid.outer is None else nodes.grid.divided(2 + depth // 200)
            nodes, review = replace(nodes, grid=grid), Review(grid, np.ones(1, bool))
            _scan(review, nodes, nodes.shares > -depth, budget)
            nodes = replace(nodes, grid=review.refined() or grid)
            if _fewest_steps(nodes, nodes.shares > -depth):
                break
        return nodes

    def plan(self, review: Review, nodes: Nodes) -> None:
        """Scan the lines that are new. The tip of a region crosses them between two nodes."""
        outer, inner = nodes.grid.outer, nodes.grid.inner
        if self.stepped and outer is not None:
            new = ~np.isin(outer.mesh.x, self.scanned)
            _scan(review, nodes, nodes.grid.notable & new[inner.mesh.line], 4000 * int(new.sum()))
            self.scanned = outer.mesh.x


@np.errstate(all="ignore")
def standouts(term: Term, space: Space, x: Array) -> Array:
    """The places of a sweep at which a bet is far less smooth than at most of those nearby."""
    if len(x) < 2 * _BLOCK:
        return x[:0]
    b = _rows(term, space, x[:, None])
    rough = np.abs(np.diff(b, 6))
    blocks = np.pad(rough, [(0, 0), (0, -rough.shape[1] % _BLOCK)], "reflect")
    beside = np.sort(blocks.reshape(len(b), -1, _BLOCK))[..., _BLOCK // 4]
    beside = beside.repeat(_BLOCK, axis=1)[:, : rough.shape[1]]
    usual = np.abs(b[:, 3:-3]) + np.abs(b[:, len(x) // 4, None]) + np.abs(b[:, -len(x) // 4, None])
    return np.asarray(x[3:-3][(rough > 300 * beside + 1e-11 * usual).any(axis=0)])


def _rows(term: Term, space: Space, coordinates: Array) -> Array:
    return bet_on(term, space, coordinates).rows


def _fewest_steps(nodes: Nodes, among: Mask) -> int:
    b = nodes.raw[1][:, among]
    return int(np.count_nonzero(b[:, 1:] != b[:, :-1], axis=1).min())


def _scan(review: Review, nodes: Nodes, among: Mask, budget: int) -> None:
    """Plan cuts around every step between two nodes, from about ``budget`` points."""
    mesh, along = nodes.grid.inner.mesh, nodes.layout.field(nodes.grid.outer)
    x, space = mesh.x, nodes.layout.integrand.pair.space
    within = np.ones(len(x), bool)
    within[mesh.firsts] = False
    left = np.flatnonzero((among[:-1] | among[1:]) & within[1:])
    each = budget // max(len(left) * len(nodes.raw[1]), 1)
    if not len(left) or each < 4:
        return
    places = x[left, None] + (x[left + 1] - x[left])[:, None] * np.linspace(0, 1, each)
    places = np.round(places) if mesh.integer else places
    flat = along.coordinates(places.ravel(), np.repeat(mesh.line[left], each))
    b = _rows(nodes.query.b, space, flat)
    steps = np.abs(np.diff(b.reshape(-1, *places.shape))) > 0
    counts = np.count_nonzero(steps, axis=2, keepdims=True)
    gap, step = np.nonzero(np.any(steps & (counts <= each // 2), axis=0))  # not slopes
    both = places[gap[:, None], step[:, None] + np.arange(2)].ravel()
    review.levels[0][1].at(np.repeat(left[gap], 2), both)
