"""Where the lines of a grid lie, and the grid that one survey of them gives."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from priorbounds._core.refinement import Cuts
from priorbounds._types import Array, Indices, Mask
from priorbounds.integrate.along import NO_BOUNDARIES, Along
from priorbounds.integrate.axis import Axis, axis_of
from priorbounds.integrate.grid import Grid, carrying, for_mass
from priorbounds.integrate.integrand import Integrand
from priorbounds.integrate.lines import Lines, Verdict
from priorbounds.integrate.regions import Regions
from priorbounds.integrate.spines import Spine, past_ends
from priorbounds.integrate.survey import NOISE, Field, survey
from priorbounds.measures.supports import Integer

_MINOR, _DEAD = 35, 700  # how far under the heaviest line's log mass


@dataclass(frozen=True)
class _Across:
    """The `Field` of the outer lines, whose density is the mass of an inner line.

    If ``wary``, an inner line that seems to have infinite mass is NaN: far out, it may only be
    wider than float64.
    """

    layout: Layout
    wary: bool
    undefined: list[tuple[Array, int]] = field(default_factory=list)
    doubts: list[bool] = field(default_factory=list)

    def __call__(self, x: Array, line: Indices) -> Array:
        along = self.layout.lines_at(x, line)
        grid, error = first_lines(self.layout, along, self.layout.rtol)
        failed, doubted = ~np.isnan(grid.inner.failures), grid.verdicts.any(axis=0)
        for i in np.flatnonzero(failed)[np.argsort(np.abs(np.log(np.abs(x[failed]) + 1e-300)))][:1]:
            self.undefined.append(
                (along.coordinates(grid.inner.failures[[i]], np.array([i]))[0], line[i])
            )
        self.doubts.append(bool(doubted.any()))
        vague = (error > 1e-3) & ~doubted & (grid.log_masses[-1] > -1e6)
        vague = vague & ~self.layout.minor(grid.inner, along) | _too_narrow(grid.inner, along)
        vague |= past_ends(self.layout.spines, x, line) & (grid.log_masses[-1] == -np.inf)
        masses = np.where(failed | vague | (doubted & self.wary), np.nan, grid.log_masses)
        self.layout.tops[:] = _heaviest(self.layout.tops, line, masses)
        return masses

    def boundaries(self) -> tuple[Indices, Array]:
        return NO_BOUNDARIES  # they are among the probes of the axis

    def is_artefact(self, x: float, lines: Indices, row: int, distance: float, kind: str) -> Mask:
        return np.full(len(lines), abs(np.log10(distance)) > (5 if kind == "nan" else 100))


def _heaviest(tops: Array, problem: Indices, log_masses: Array) -> Array:
    """The greatest log masses so far, by measure and problem, once those of more lines are in."""
    np.fmax.at((tops := tops.copy()).T, problem, log_masses.T)
    return tops


def _too_narrow(lines: Lines, along: Along) -> Mask:
    """The lines whose peak lies between two floats, and so may be far higher than it looks."""
    tops, line = lines.heaviest(lines.f[-1]), np.arange(lines.mesh.lines)
    x, f = lines.mesh.x[tops], lines.f[-1, tops]
    beside = along(np.concatenate([x - x * 2.0**-46, x + x * 2.0**-46]), np.tile(line, 2))[-1]
    with np.errstate(invalid="ignore"):
        change = np.nan_to_num(np.abs(beside.reshape(2, -1) - f).min(axis=0))
    return np.asarray((change > np.maximum(1, 1e-4 * np.abs(f))) & (not lines.mesh.integer))


@dataclass(frozen=True)
class _OnField:
    """The layout of lines that are problems of their own."""

    along: Along

    def field(self, outer: Lines | None) -> Field:
        return self.along

    def inner_lines(self, x: Array, problem: Indices) -> tuple[Lines, Indices]:
        raise NotImplementedError("a single line has no inner lines")


@dataclass(frozen=True)
class Layout:
    """An integrand with an `Axis` for each coordinate. The inner lines run along ``inner_axis``."""

    integrand: Integrand
    axes: list[Axis]
    inner_axis: int
    rtol: float
    dense: Array | None
    spines: list[Spine]
    tops: Array  # by measure and problem, the log mass of the survey's heaviest inner line

    def minor(self, lines: Lines, along: Along, depth: float = _MINOR) -> Mask | bool:
        """The inner lines with next to no mass, where functions are often noisy by rounding."""
        if along.place is None:
            return False
        tops = _heaviest(self.tops, along.problem, lines.log_masses)
        return np.asarray((lines.log_masses <= tops[:, along.problem] - depth).all(axis=0))

    def field(self, outer: Lines | None) -> Along:
        if outer is None:
            return Along(self.integrand, 0, np.arange(self.integrand.count))
        return self.lines_at(outer.mesh.x, outer.mesh.line)

    def lines_at(self, x: Array, problem: Indices) -> Along:
        return Along(self.integrand, self.inner_axis, problem, x, self.dense, self.spines)

    def live(self, row: int, x: Array, places: Array, problem: Indices) -> Mask:
        """`Live`, for one of the measures."""
        line = np.arange(len(x)).repeat(places.shape[1])
        coordinates = self.lines_at(x, problem).coordinates(places.ravel(), line)
        return self.integrand.positive(coordinates, problem[line], row).reshape(places.shape)

    def inner_lines(self, x: Array, problem: Indices) -> tuple[Lines, Indices]:
        distinct, copies = np.unique(problem + 1j * x, return_inverse=True)  # gaps share their ends
        along = self.lines_at(distinct.imag, distinct.real.astype(np.intp))
        return first_lines(self, along, self.rtol)[0].inner, copies

    def where_infinite(self, grid: Grid, measure: int) -> str:
        """The limits in which a measure's verdict is at its worst, as in "rate -> 0"."""
        worst, places = grid.verdicts[measure].max(), []
        for lines, axis in [(grid.inner, self.inner_axis), (grid.outer, 1 - self.inner_axis)]:
            if lines is not None:
                nodes, sides = lines.mesh.ends[:, lines.end_verdicts(lines.f[measure])[1] == worst]
                pieces = self.axes[axis].pieces
                piece = np.searchsorted(pieces[:, 0], lines.mesh.x[nodes]) - 1
                label = self.integrand.pair.space.labels[axis]
                places += [
                    f"{label} -> {end:g}" for end in np.unique(pieces[piece, (sides > 0) * 1])
                ]
        return " and as ".join(places)

    def coordinates(self, grid: Grid) -> Array:
        """Every node, shaped (node, coordinate). Raises if the density was undefined at one."""
        along, failed = self.field(grid.outer), np.flatnonzero(~np.isnan(grid.inner.failures))[:1]
        if len(failed):
            place = along.coordinates(grid.inner.failures[failed], failed)[0]
            raise self.integrand.undefined(place, int(along.problem[failed[0]]))
        return along.coordinates(grid.inner.mesh.x, grid.inner.mesh.line)


def _bulk(lines: Lines, rtol: float) -> Cuts:
    """The cuts that make cells of the gaps where the mass lies, before any error is known."""
    cuts = Cuts(lines.mesh)
    narrow = (
        lines.mesh.gaps_within(9.5)
        & (lines.verdicts[0] < Verdict.INFINITE)[lines.mesh.element_line]
    )
    cuts.divide(narrow & carrying(lines, 1e-2 * rtol), 1)
    return cuts


def _cut_short(lines: Lines, axis: Axis) -> Mask:
    """The lines whose mass is in doubt only because they overflow long before they end."""
    nodes, verdicts = lines.end_verdicts(lines.f[-1])
    endless = np.isinf(axis.pieces.ravel()[np.where(lines.mesh.ends[1] > 0, -1, 0)])
    early = endless & (np.abs(np.log(np.abs(lines.mesh.x[nodes]) + 1e-300)) < 20)
    line, count = lines.mesh.line[nodes], lines.mesh.lines
    doubts, others = (np.bincount(line, verdicts * x, count) > 0 for x in (early, ~early))
    return np.asarray(doubts & ~others)


def first_lines(layout: Layout, along: Along, rtol: float) -> tuple[Grid, Array]:
    lines = Lines(**vars(survey(layout.axes[along.axis], len(along.problem), along)))
    if layout.integrand.flat:  # the probes show a support better than cells sized for its mass
        return Grid(_OnField(along), lines), np.zeros(len(along.problem))
    if along.place is not None and lines.verdicts.any():
        lost = layout.minor(lines, along, _DEAD) & _cut_short(lines, layout.axes[along.axis])
        lines = replace(lines, f=np.where(lost[lines.mesh.line], -np.inf, lines.f))
    lines = lines.refined(_bulk(lines, rtol), along)
    return for_mass(Grid(_OnField(along), lines), rtol, layout.minor(lines, along))


def first_plane(layout: Layout) -> tuple[Grid, Array]:
    for wary in (True, False):
        across = _Across(layout, wary)
        found = survey(layout.axes[1 - layout.inner_axis], layout.integrand.count, across)
        if np.isnan(found.failures).all():
            break
        if not (wary and any(across.doubts)):
            if across.undefined:
                raise layout.integrand.undefined(*across.undefined[0])
            raise layout.integrand.too_rough(1 - layout.inner_axis, np.nanmax(found.failures))
    outer = Lines(found.mesh, found.f, found.noise + NOISE, found.failures)
    mesh, _ = outer.cut(Cuts(outer.mesh) if layout.integrand.flat else _bulk(outer, layout.rtol))
    inner, copies = layout.inner_lines(mesh.x, mesh.line)
    inner = inner.gathered(inner, copies)
    # A line that was found empty stays so, though it may have been a NaN in a dead tail.
    empty = (mesh.origin >= 0) & (outer.f[-1].take(mesh.origin) == -np.inf)
    f, failures = (
        np.where(empty[inner.mesh.line], -np.inf, inner.f),
        np.where(empty, np.nan, inner.failures),
    )
    inner = replace(inner, f=f, failures=failures)
    grid = Grid(layout, inner, Lines(mesh, inner.log_masses, outer.noise, outer.failures))
    return (grid, np.zeros(grid.count)) if layout.integrand.flat else for_mass(grid, layout.rtol)


def layout_of(
    integrand: Integrand,
    rtol: float,
    fineness: int,
    regions: Regions,
    seeds: list[Array],
    found_breaks: list[float],
    inner: int | None,
    spines: list[Spine],
) -> Layout:
    pair = integrand.pair
    integer_last = isinstance(pair.space.axes[-1], Integer)  # sums are better left outside
    axes, inner_axis = list[Axis](), 0 if integer_last else pair.space.size - 1
    inner_axis = inner_axis if inner is None else inner
    for support, hints, more in zip(pair.space.axes, pair.hints.T, seeds, strict=True):
        breaks = (*np.unique(hints[~np.isnan(hints)]).tolist(), *found_breaks)
        digits = 300 if len(axes) == inner_axis else 80  # an inner scale may be an outer's cube
        digits = min(digits, 18) if isinstance(support, Integer) else digits  # as int64 allows
        axes.append(axis_of(support, breaks, pair.atoms, tuple(more.tolist()), fineness, digits))
    tops = np.full((1 + (pair.k is None), integrand.count), -np.inf)
    return Layout(integrand, axes, inner_axis, rtol, regions.dense(inner_axis), spines, tops)
