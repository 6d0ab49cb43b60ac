"""The first grid of an integrand: survey it again until nothing shows more mass, or a pole."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from priorbounds._types import Array
from priorbounds.errors import AccuracyError
from priorbounds.integrate import islands, rugged, sums
from priorbounds.integrate.cliffs import borders_mass, refuse_underflow
from priorbounds.integrate.grid import Grid
from priorbounds.integrate.integrand import Integrand, NoMassError, UndefinedError
from priorbounds.integrate.layout import Layout, first_lines, first_plane, layout_of
from priorbounds.integrate.needles import needles
from priorbounds.integrate.poles import find_pole
from priorbounds.integrate.regions import Regions
from priorbounds.integrate.slivers import slivers
from priorbounds.integrate.spines import Spine, lost
from priorbounds.measures.pair import Pair
from priorbounds.measures.supports import Integer

_MOST_POLES, _MOST_PEAKS, _MOST_MARCHES = 8, 16, 12


def first_grid(
    integrand: Integrand, rtol: float, swept: islands.Sweep | None = None, inner: int | None = None
) -> tuple[Layout, Grid, Array]:
    """A grid that resolves the mass of both measures, and the relative error of that mass.

    ``swept`` is a sweep that has been made already, and has found no islands. ``inner``
    is the axis along which a plane's inner lines must run, if that matters.
    """
    try:
        return _first_grid(integrand, rtol, swept, inner)
    except UndefinedError as error:  # as from 0 log(1 - p), in a tail where p has rounded to 1
        if error.saturated and integrand.likelihood is None and not integrand.flat:
            with contextlib.suppress(ValueError, AccuracyError):
                found = _first_grid(replace(integrand, forgiving=True), rtol, swept, inner)
                if not borders_mass(integrand, found[1], found[0].coordinates(found[1])):
                    return found
        raise


def _first_grid(
    integrand: Integrand, rtol: float, swept: islands.Sweep | None, inner: int | None
) -> tuple[Layout, Grid, Array]:
    pair, regions = integrand.pair, regions_of(integrand.pair)
    leads, finest = _Leads(integrand, rtol, regions.seeds, swept), 4 if integrand.fineness else 1
    fineness = integrand.fineness + integrand.flat
    while True:
        layout = layout_of(
            integrand, rtol, fineness, regions, leads.seeds, leads.breaks, inner, leads.spines
        )
        if pair.space.size == 2:
            grid, error = first_plane(layout)
        else:
            grid, error = first_lines(layout, layout.field(None), rtol)
            grid = replace(grid, layout=layout)
        if (checked := leads.follow(layout, grid, error)) is None:
            continue
        grid, error = checked
        if fineness >= finest or not _missing(layout, grid):
            break
        fineness = finest
    if np.any(grid.log_masses[-1] == -np.inf):
        nodes = layout.coordinates(grid)
        raise NoMassError.at(pair.space.points(nodes), len(nodes) // 3)
    return layout, grid, error


def _missing(layout: Layout, grid: Grid) -> bool:
    """Whether a measure that should have a density has shown none."""
    pair = layout.integrand.pair
    if not pair.atoms:
        return bool(np.any(grid.log_masses[int(pair.gap == np.inf) * -1 :] == -np.inf))
    seen = [row[~np.isin(grid.inner.mesh.x, pair.atoms)].max() > -np.inf for row in grid.logs]
    return not all(
        own or m.is_atomic() for own, m in zip(seen, (pair.lower, pair.upper), strict=False)
    )


@dataclass
class _Leads:
    """What the surveys so far have shown that the next one must look at."""

    integrand: Integrand
    rtol: float
    seeds: list[Array]
    swept: islands.Sweep | None
    poles: list[float] = field(default_factory=list)
    peaks: list[float] = field(default_factory=list)
    spans: list[Array] = field(default_factory=list)  # of the peaks of a plane
    spines: list[Spine] = field(default_factory=list)
    marches: int = 0
    scanned: bool = False
    parted: bool = False  # whether slivers have been found
    many: bool = False  # whether peaks abound
    closer: int = 1
    last: Array | float = np.inf  # the log masses that the last survey found

    @property
    def breaks(self) -> list[float]:
        return self.poles + self.peaks

    def follow(self, layout: Layout, grid: Grid, error: Array) -> tuple[Grid, Array] | None:
        """The grid, perhaps refined, and its error; or None if there is more to survey."""
        integrand = self.integrand
        if integrand.fineness and len(self.poles) < _MOST_POLES:
            pole = find_pole(integrand, grid.inner, layout.axes[0], error[0] > 1e3 * self.rtol)
            if pole is not None and pole not in self.poles:
                self.poles.append(pole)
                return None
        if grid.outer is not None and self._too_thin(layout, grid):
            return None
        alone = integrand.likelihood is None and not integrand.flat
        if alone and integrand.pair.space.has_integers:
            summed = sums.on_line if grid.outer is None else sums.on_plane
            grid, error = summed(layout, grid, error)
        nodes = layout.coordinates(grid)
        if alone:
            refuse_underflow(integrand, nodes, grid.logs[-1], self.rtol)
        proper = not grid.verdicts[0].any() and np.isfinite(grid.log_masses).all()
        if alone and not proper:
            self._check_tails(nodes[grid.logs[0].argmax()])
        if not (alone and proper and (masses := islands.masses_of(grid, integrand.pair.atoms))):
            return grid, error
        if not self.swept and self._rugged(nodes[masses[-1].argmax()]):
            return None
        if grid.outer is None:
            return self._on_line(grid, error, masses[0])
        return self._on_plane(grid, error, nodes, masses[0])

    def _too_thin(self, layout: Layout, grid: Grid) -> bool:
        """Whether some of a plane's support was missed, which the next survey will now cross."""
        found = [
            x for row in range(len(grid.logs)) for x in lost(grid, row, partial(layout.live, row))
        ]
        if found and self.marches == _MOST_MARCHES:
            raise AccuracyError(
                "The support is too thin, or in too many pieces, for quadrature to follow. Take "
                "parameters in which its edges lie along the axes."
            )
        self.spines, self.marches = self.spines + found, self.marches + bool(found)
        return bool(found)

    def _check_tails(self, top: Array) -> None:
        """Under a proper prior, a rugged likelihood leaves the last probes of a tail to chance."""
        prior = self.integrand.before_data()
        updated = len(prior.pair.upper.factors) < len(self.integrand.pair.upper.factors)
        if updated and (axes := rugged.rugged_axes(self.integrand, top)):
            with contextlib.suppress(ValueError):
                if not first_grid(prior, 1e-3)[1].verdicts.any():
                    raise rugged.too_many(self.integrand, axes[0])

    def _rugged(self, top: Array) -> bool:
        """Whether the lines through the top have turns for the next survey to probe."""
        if self.scanned:
            return False
        found = [rugged.turns(self.integrand, top, axis) for axis in range(len(top))]
        more = [np.vstack(own[: len(top)]).ravel() for own in found]  # on a line, only its peaks
        for axis, support in enumerate(self.integrand.pair.space.axes if len(top) > 1 else []):
            if isinstance(support, Integer):
                own = needles(self.integrand, top, axis)[: 4 * _MOST_PEAKS]
                more[axis] = (own[own != top[axis], None] + [-1, 0, 1]).ravel()
        self.seeds, self.scanned = list(map(np.union1d, self.seeds, more)), True
        return any(map(len, more))

    def _on_line(self, grid: Grid, error: Array, masses: Array) -> tuple[Grid, Array] | None:
        sweep = self.swept or islands.around_grid(self.integrand, grid, masses, self.closer)
        self.many = len(self.peaks) >= _MOST_PEAKS
        if not (self.swept or self.many) and (more := islands.on_line(grid, *sweep)):
            self.peaks += more
            return None
        if not self.parted and len(thin := slivers(self.integrand, *sweep)):
            self.seeds, self.parted = [np.union1d(self.seeds[0], thin)], True
            return None
        grid, error, crowded = islands.fitted(grid, error, self.rtol, *sweep)
        if not self._look_closer(grid, error, crowded, 64):
            return grid, error
        # This sweep becomes probes, and a closer one checks them.
        self.seeds = [np.union1d(self.seeds[0], islands.with_mass(grid, *sweep))]
        self.swept = None
        return None

    def _on_plane(
        self, grid: Grid, error: Array, nodes: Array, masses: Array
    ) -> tuple[Grid, Array] | None:
        if not self.swept:
            self.spans, peaks = islands.on_plane(self.integrand, nodes, masses)
            self.swept, self.many = islands.ON_PLANE, peaks >= _MOST_PEAKS // 2
            if not peaks:
                return grid, error
        elif self._look_closer(grid, error, False, 16):
            self.spans = [
                np.interp(np.arange(4 * len(x) - 3) / 4, np.arange(len(x)), x) for x in self.spans
            ]
        else:
            return grid, error
        self.seeds = list(map(np.union1d, self.seeds, self.spans))
        return None

    def _look_closer(self, grid: Grid, error: Array, crowded: bool, closest: int) -> bool:
        """Where peaks abound, some may fit between any steps, so the mass must stand still."""
        moved = np.abs(grid.log_masses - self.last).max() > self.rtol + error[0]
        if not (crowded or (moved and self.many)):
            return False
        if self.closer >= closest:
            raise AccuracyError(
                "The density has more peaks or jumps than quadrature can resolve, or is noisy. "
                "Smooth it, or condition on a smaller set with .given(...)."
            )
        self.closer, self.last = 4 * self.closer, grid.log_masses
        return True


def regions_of(pair: Pair) -> Regions:
    return Regions(pair, _likely_points(pair) if pair.events else None)


def _likely_points(pair: Pair) -> Array | None:
    """Where the measures have mass before they are restricted, which is where to seek a set."""
    try:
        layout, grid, _ = first_grid(Integrand(pair.unrestricted()), 1e-3)
        grid = grid.divided(256 if grid.outer is None else 1, 1e-20)
        return layout.coordinates(grid)[grid.notable | (grid.outer is None)]
    except (ValueError, AccuracyError):  # outside the set, the density owes us nothing
        return None
