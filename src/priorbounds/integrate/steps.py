"""Make sure that a grid sees what a bet does between its nodes: steps, as of an event, and spikes.

A bet is cheap to evaluate far more densely than the measures.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from priorbounds._core.mesh import Mesh
from priorbounds._types import Array, Indices, Mask
from priorbounds.integrate import islands, sums
from priorbounds.integrate.grid import Grid, Review
from priorbounds.integrate.integrand import Integrand, bet_on, quotients
from priorbounds.integrate.nodes import Nodes
from priorbounds.measures.space import Space
from priorbounds.measures.supports import Integer
from priorbounds.points.functions import Term
from priorbounds.points.source import Query

_BLOCK = 64  # steps of a sweep
ONE_STEP = 7  # the most places of a sweep that stand out for one step or kink
_MOST_TURNS = 2**15  # times the entries of the bet
_CLOSER = 64  # where a bet has several steps, two may all but cancel, and leave a sliver
# If some are crowded, two may fit in any sweep. This much is then added to the relative error.
_CLOSEST, _SLIVER = 1024, 1.5e-5


class Steps:
    """Scans each line once. ``jagged`` says whether terms that rules sum over integers are so."""

    def __init__(self, nodes: Nodes) -> None:
        integrand, query = nodes.layout.integrand, nodes.query
        self.first, self.stepped, self.jagged, self.doubt = nodes, False, False, 0.0
        self.scanned: Mesh | None = None  # the last outer mesh whose lines were scanned
        self.inner = np.empty(0)  # where to sweep each inner line, if the bet has spikes on them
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

    def _on_reals(self, nodes: Nodes) -> Grid:
        """With cuts at the bets' standouts and turns on the outermost line, under each measure.

        Inner lines are left to `plan`.
        """
        grid, integrand = nodes.grid, nodes.layout.integrand
        review = Review(grid, np.ones(1, bool))
        lines, cuts = review.levels[-1]
        for masses in islands.masses_of(grid, integrand.pair.atoms) if self.terms else []:
            x = np.sort(self._features(nodes, masses))
            cuts.at(lines.mesh.x.searchsorted(x) - 1, x)
        return review.refined() or grid

    def _features(self, nodes: Nodes, masses: Array) -> Array:
        integrand, space = nodes.layout.integrand, nodes.layout.integrand.pair.space
        sweeps = islands.cross(integrand, nodes.coordinates, masses)
        found = [standouts(self.terms, space, sweep) for sweep in sweeps]
        if nodes.grid.outer is not None:
            inner = nodes.layout.inner_axis
            if found[inner].any() and not (self.stepped and _only_steps(nodes, sweeps[inner])):
                self.inner = np.union1d(self.inner, sweeps[inner][:, inner])
            outer = 1 - inner
            return np.append(
                sweeps[outer][found[outer], outer][::3],
                turns(nodes.query, space, sweeps[outer], outer),
            )
        x = sweeps[0][found[0], 0]
        if len(x) > ONE_STEP:
            (closer,) = islands.cross(integrand, nodes.coordinates, masses, _CLOSER)
            if not self.stepped:
                x = np.union1d(x, closer[standouts(self.terms, space, closer)])
            if _are_crowded(*_jumps(nodes, closer)):
                (closest,) = islands.cross(integrand, nodes.coordinates, masses, _CLOSEST)
                at = _jumps(nodes, closest)[0]
                x, self.doubt = np.union1d(x, closest[np.append(at, at + 1), 0]), _SLIVER
        return np.append(x, turns(nodes.query, space, sweeps[0], 0))

    def in_view(self) -> Nodes:
        """The first nodes, with more wherever a bet does what they do not show."""
        nodes, integrand = self.first, self.first.layout.integrand
        if integrand.likelihood is None and not integrand.flat:
            whole = integrand.fineness and integrand.pair.space.has_integers
            grid = self._on_integers(nodes.grid, integrand) if whole else self._on_reals(nodes)
            nodes = nodes if grid is nodes.grid else replace(nodes, grid=grid)
        for depth, budget in [(40, 100_000), (750, 2_000_000)] if self.stepped else []:
            grid = nodes.grid if nodes.grid.outer is None else nodes.grid.divided(2 + depth // 200)
            nodes, review = replace(nodes, grid=grid), Review(grid, np.ones(1, bool))
            if _scan(review, nodes, nodes.shares > -depth, budget) and grid.outer is None:
                _scan(review, nodes, nodes.shares > -depth, 4_000_000)
            nodes = replace(nodes, grid=review.refined() or grid)
            if _fewest_steps(nodes, nodes.shares > -depth):
                break
        return nodes

    def plan(self, review: Review, nodes: Nodes) -> None:
        """Scan the lines that are new. The tip of a region crosses them between two nodes."""
        outer, inner = nodes.grid.outer, nodes.grid.inner
        if outer is None or outer.mesh is self.scanned or not (self.stepped or len(self.inner)):
            return
        new, self.scanned = (outer.mesh.origin < 0) | (self.scanned is None), outer.mesh
        among = nodes.grid.notable & new[inner.mesh.line]
        if not len(self.inner):
            _scan(review, nodes, among, min(4000 * int(new.sum()), 2**25))
            return
        along, mesh = nodes.layout.field(outer), inner.mesh
        for line in np.unique(mesh.line[among]).tolist():
            sweep = along.coordinates(self.inner, np.full(len(self.inner), line))
            x = self.inner[standouts(self.terms, along.integrand.pair.space, sweep)][::2]
            start, end = mesh.starts[line : line + 2]
            after = mesh.x[start:end].searchsorted(x).clip(1, None)
            review.levels[0][1].at(start + after - 1, x.copy())


@np.errstate(all="ignore")
def standouts(terms: Sequence[Term], space: Space, sweep: Array) -> Mask:
    """Where along a sweep some bet is far less smooth than at most of the places nearby."""
    n, found = len(sweep), np.zeros(len(sweep), bool)
    if n < 2 * _BLOCK:
        return found
    b = np.vstack([_rows(term, space, sweep) for term in terms])
    rough = np.abs(np.diff(b, 6))
    blocks = np.pad(rough, [(0, 0), (0, -rough.shape[1] % _BLOCK)], "reflect")
    beside = np.sort(blocks.reshape(len(b), -1, _BLOCK))[..., _BLOCK // 4]
    beside = beside.repeat(_BLOCK, axis=1)[:, : rough.shape[1]]
    usual = np.abs(b[:, 3:-3]) + np.abs(b[:, n // 4, None]) + np.abs(b[:, -n // 4, None])
    found[3:-3] = (rough > 300 * beside + 1e-11 * usual).any(axis=0)
    return found


@np.errstate(all="ignore")
def turns(query: Query, space: Space, sweep: Array, axis: int) -> Array:
    """Where a bet, over any denominator, has a peak or a trough along a sweep.

    With nodes there it is monotone between nodes, and so cannot pass a cut unseen.
    """
    at = partial(quotients, query, space)
    if len(sweep) < 3 or isinstance(space.axes[axis], Integer):
        return np.empty(0)
    b = at(sweep)
    rise = np.diff(b)
    rise[~(np.abs(rise) > 1e-13 * np.abs(b[:, 1:]))] = 0
    row, before = np.nonzero(np.sign(rise[:, :-1]) * np.sign(rise[:, 1:]) < 0)
    if not 0 < len(row) * len(b) <= _MOST_TURNS:
        return np.empty(0)
    each, sign = np.arange(len(row)), np.sign(rise[row, before])[:, None]

    def heights(places: Array) -> Array:
        rows = at(places.reshape(-1, sweep.shape[1])).reshape(len(b), len(row), -1)
        return np.asarray(sign * rows[row, each])

    return islands.zoomed(heights, sweep[before], sweep[before + 2], 33, 5)[0][:, axis]


def _rows(term: Term, space: Space, coordinates: Array) -> Array:
    return bet_on(term, space, coordinates).rows


@np.errstate(all="ignore")
def _jumps(nodes: Nodes, sweep: Array) -> tuple[Indices, Mask]:
    """The places of a sweep after which some entry of a bet jumps, and whether upwards."""
    b = _rows(nodes.query.b, nodes.layout.integrand.pair.space, sweep)
    sizes = np.abs(rises := np.diff(b))
    beside = np.minimum(sizes[:, :-2], sizes[:, 2:])
    at, row = np.nonzero((sizes[:, 1:-1] > 100 * beside + 1e-9 * np.abs(b[:, 2:-1])).T)
    return at + 1, rises[row, at + 1] > 0


def _are_crowded(at: Indices, upwards: Mask) -> bool:
    """Whether several jumps undo others, at gaps so uneven that two more might lie unseen."""
    gaps = np.diff(at)[upwards[1:] != upwards[:-1]]
    gaps = gaps[gaps > 0]  # between entries of the bet
    return len(gaps) > 4 and bool(gaps.min() < min(300, np.ptp(at) / len(at) / 8))


def _only_steps(nodes: Nodes, sweep: Array) -> bool:
    """Whether a bet that is constant at most nodes is made of steps, and not of remote spikes."""
    b = _rows(nodes.query.b, nodes.layout.integrand.pair.space, sweep)
    changes = b[:, 1:] != b[:, :-1]
    return not np.any(changes[:, 2:] & changes[:, 1:-1] & changes[:, :-2])


def _fewest_steps(nodes: Nodes, among: Mask) -> int:
    b = nodes.raw[1][:, among]
    return int(np.count_nonzero(b[:, 1:] != b[:, :-1], axis=1).min())


def _scan(review: Review, nodes: Nodes, among: Mask, budget: int) -> bool:
    """Plan cuts around every step between two nodes, from about ``budget`` points.

    Returns whether they are few, but two so close that a like pair might have been missed.
    """
    mesh, along = nodes.grid.inner.mesh, nodes.layout.field(nodes.grid.outer)
    x, space = mesh.x, nodes.layout.integrand.pair.space
    within = np.ones(len(x), bool)
    within[mesh.firsts] = False
    left = np.flatnonzero((among[:-1] | among[1:]) & within[1:])
    each = budget // max(len(left) * len(nodes.raw[1]), 1)
    if not len(left) or each < 4:
        return False
    places = x[left, None] + (x[left + 1] - x[left])[:, None] * np.linspace(0, 1, each)
    places = np.round(places) if mesh.integer else places
    flat = along.coordinates(places.ravel(), np.repeat(mesh.line[left], each))
    b = _rows(nodes.query.b, space, flat).reshape(-1, *places.shape)
    steps = np.abs(np.diff(b)) > 1e-11 * np.abs(b[..., 1:])  # a constant may jitter by rounding
    counts = np.count_nonzero(steps, axis=2, keepdims=True)
    gap, step = np.nonzero(np.any(steps & (counts <= each // 2), axis=0))  # not slopes
    both = places[gap[:, None], step[:, None] + np.arange(2)].ravel()
    review.levels[0][1].at(np.repeat(left[gap], 2), both)
    return len(gap) < 100 and bool(np.any(np.diff(gap * each + step) < 8))
