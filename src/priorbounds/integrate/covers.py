"""Nodes for posteriors that are one smooth hill each, and bounds on all that lies outside them.

The search is that of every grid, but on a plane it needs only the rough mass of each inner line.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from priorbounds._core import slopes
from priorbounds._core.panels import Panels
from priorbounds._core.polynomials import Rule
from priorbounds._core.probes import Probes
from priorbounds._lazy import lazy
from priorbounds._types import Array, Indices, Mask
from priorbounds.integrate import islands
from priorbounds.integrate.along import Along
from priorbounds.integrate.axis import Axis
from priorbounds.integrate.integrand import bet_on
from priorbounds.integrate.survey import ladders, search
from priorbounds.points.functions import Term


class Searched(NamedTuple):
    """The probes of some lines, and which of those lines die away plainly at every end."""

    density: Along | Rough
    probes: Probes
    plain: Mask

    @classmethod
    def of(cls, axis: Axis, lines: int, density: Along | Rough) -> Searched:
        probes = ladders(axis, lines, density)
        failures = slopes.screen(probes)
        search(axis, probes, density, failures)
        return cls(density, probes, np.isnan(failures))

    def bet(self, term: Term) -> Array:
        """Each scalar of a bet at the probes of lines that have no others within them."""
        along, x = self.density, self.probes.x
        assert isinstance(along, Along)
        if term.bet is None and along.place is None:
            return x[None]
        coordinates = x[:, None] if along.place is None else along.coordinates(x, self.probes.line)
        return bet_on(term, along.integrand.pair.space, coordinates).rows


@dataclass(frozen=True, eq=False)
class Rough:
    """The `Density` of outer lines: roughly an inner line's mass, or NaN if that is not plain."""

    along: Along
    axis: Axis
    seen: list[tuple[Along, Searched]] = field(default_factory=list)

    def inner(self, x: Array, problem: Indices) -> tuple[Along, Searched]:
        along = Along(self.along.integrand, 1, problem, x)
        return along, Searched.of(self.axis, len(x), along)

    def __call__(self, x: Array, line: Indices) -> Array:
        self.seen.append(found := self.inner(x, line))
        return np.where(found[1].plain, slopes.log_masses(found[1].probes), np.nan)

    @lazy
    def order(self) -> Indices:
        """That which sorts the lines seen as the outer probes are sorted."""
        return np.lexsort(np.hstack([[along.place, along.problem] for along, _ in self.seen]))

    def integrals(self, term: Term, about: Array, power: int) -> Array:
        """Log bounds on the whole integral along each line seen."""
        parts = [
            slopes.log_integrals(lines.probes, lines.bet(term), about.take(along.problem, 2), power)
            for along, lines in self.seen
        ]
        return np.concatenate(parts, axis=1).take(self.order, axis=1)


def _weigh(panels: Panels, along: Along) -> Array:
    """Give some panels their densities, and return the coordinates of their nodes."""
    line = panels.lines.repeat(panels.x.shape[1])
    coordinates = along.coordinates(panels.x.ravel(), line)
    panels.weigh(along.integrand(coordinates, along.problem_of(line)))
    return coordinates


class LineCover:
    """`Panels` on the lines of some problems, with their densities, and perhaps a ``sweep``."""

    def __init__(
        self, searched: Searched, problems: Indices, rule: Rule, share: float, sweep: bool
    ) -> None:
        along = searched.density
        assert isinstance(along, Along)
        self.searched = searched
        self.top = self.inner = top = Panels(searched.probes, problems, rule, share)
        if sweep:
            f, self.sweep = islands.along_line(along.integrand, top.x[0], top.quartiles)
            self.coordinates = top.x.T
            top.weigh(f)
        else:
            self.coordinates = _weigh(top, along)

    def beyond(self, term: Term, about: Array, power: int) -> Array:
        """A bound on U((|b - centre| + floor)^power) outside the nodes, by scalar and problem."""
        return self.top.beyond(self.searched.bet(term), about, power)


class PlaneCover:
    """Each node of the ``top`` lines is an ``inner`` line, whose densities are scaled to match."""

    @np.errstate(all="ignore")
    def __init__(self, searched: Searched, problems: Indices, rule: Rule, share: float) -> None:
        assert isinstance(searched.density, Rough)
        self.searched, self.rule, self.rough = searched, rule, searched.density
        top = self.top = Panels(searched.probes, problems, rule, share)
        along, self.lines = self.rough.inner(top.x.ravel(), problems.repeat(top.x.shape[1]))
        inner = self.inner = Panels(self.lines.probes, np.arange(top.x.size), rule, share)
        self.coordinates = _weigh(inner, along)
        units, masses = inner.log_masses(), (inner.densities * rule.weights).sum(axis=2)
        top.weigh(np.log(masses) + units)
        self.scale = np.exp(units.reshape(top.x.shape) - top.log_masses()[:, None]) * top.jacobian
        self.scale[np.isnan(top.densities).any(axis=0) | ~self.lines.plain.reshape(top.x.shape)] = (
            np.nan
        )
        inner.densities[:] *= self.scale.reshape(-1, 1)

    @lazy
    def masses(self) -> Array:
        """That of L at each node of a single problem."""
        return np.asarray(self.inner.densities[0] * np.outer(*[self.rule.weights] * 2)).ravel()

    @np.errstate(all="ignore")
    def beyond(self, term: Term, about: Array, power: int) -> Array:
        """As on a line: the inner lines beyond the top's nodes, and the ends of the rest."""
        probes, shape = self.searched.probes, (-1, *self.top.x.shape)
        everywhere = np.ones((*about.shape[:2], probes.lines))
        everywhere[..., self.top.lines] = about
        sizes = np.exp((self.rough.integrals(term, everywhere, power) - probes.f[-1]) / power)
        within = self.inner.beyond(self.lines.bet(term), about.repeat(shape[2], axis=2), power)
        within = (within.reshape(shape) * self.scale * self.rule.weights).sum(axis=2)
        return np.asarray(self.top.beyond(sizes, np.zeros_like(about), power) + within)
