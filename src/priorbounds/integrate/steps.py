"""Make sure that a grid sees what a bet does between its nodes: steps, as of an event, and spikes.

A bet is cheap to evaluate far more densely than the measures.
"""

from dataclasses import replace

import numpy as np

from priorbounds._types import Array, Mask
from priorbounds.integrate import islands, sums
from priorbounds.integrate.grid import Review
from priorbounds.integrate.integrand import bet_on
from priorbounds.integrate.nodes import Nodes
from priorbounds.measures.space import Space
from priorbounds.points.functions import Term

_BLOCK = 64  # steps of a sweep


class Steps:
    """Scans each line once, if the bet has steps."""

    def __init__(self, nodes: Nodes) -> None:
        self.first, self.scanned = nodes, np.empty(0)
        self.callable = nodes.layout.integrand.likelihood is None and callable(nodes.query.b.bet)
        self.stepped = False
        if self.callable:
            notable = nodes.grid.notable
            self.stepped = bool(4 * _fewest_steps(nodes, notable) <= np.count_nonzero(notable))

    def in_view(self) -> Nodes:
        """The first nodes, with more if the bet looks constant on them."""
        nodes, space = self.first, self.first.layout.integrand.pair.space
        if self.stepped and space.size == 1 and space.has_integers:
            grid = sums.at_steps(nodes.grid, lambda x: bet_on(self.first.query.b, space, x).rows)
            nodes = replace(nodes, grid=grid)
        if self.callable and space.size == 1 and not space.has_integers:
            nodes = _at_standouts(nodes)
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
    b = bet_on(term, space, x[:, None]).rows
    rough = np.abs(np.diff(b, 6))
    blocks = np.pad(rough, [(0, 0), (0, -rough.shape[1] % _BLOCK)], "reflect").reshape(
        len(b), -1, _BLOCK
    )
    beside = np.sort(blocks)[..., _BLOCK // 4].repeat(_BLOCK, axis=1)[:, : rough.shape[1]]
    usual = np.abs(b[:, 3:-3]) + np.abs(b[:, len(x) // 4, None]) + np.abs(b[:, -len(x) // 4, None])
    return np.asarray(x[3:-3][(rough > 300 * beside + 1e-11 * usual).any(axis=0)])


def _at_standouts(nodes: Nodes) -> Nodes:
    grid, integrand = nodes.grid, nodes.layout.integrand
    if (masses := islands.masses_of(grid, integrand.pair.atoms)) is None or integrand.flat:
        return nodes
    held, review = grid.inner.mesh.x[grid.notable], Review(grid, np.ones(1, bool))
    x = islands.places_around(integrand, grid.inner.mesh.x, masses)
    places = standouts(nodes.query.b, integrand.pair.space, x[(x > held[0]) & (x < held[-1])])
    review.levels[0][1].at(grid.inner.mesh.x.searchsorted(places) - 1, places)
    return replace(nodes, grid=review.refined() or grid)


def _fewest_steps(nodes: Nodes, among: Mask) -> int:
    b = nodes.raw[1][:, among]
    return int(np.count_nonzero(b[:, 1:] != b[:, :-1], axis=1).min())


def _scan(review: Review, nodes: Nodes, among: Mask, budget: int) -> None:
    """Plan cuts wherever several steps lie between two nodes, from about ``budget`` points."""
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
    b = bet_on(nodes.query.b, space, flat).rows
    steps = np.abs(np.diff(b.reshape(-1, *places.shape))) > 0
    counts = np.count_nonzero(steps, axis=2, keepdims=True)
    gap, step = np.nonzero(np.any(steps & (counts <= each // 2), axis=0))  # not slopes
    both = places[gap[:, None], step[:, None] + np.arange(2)].ravel()
    review.levels[0][1].at(np.repeat(left[gap], 2), both)
