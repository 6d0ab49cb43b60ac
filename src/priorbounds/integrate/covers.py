"""Nodes for posteriors that are one smooth hill each, and bounds on all that lies outside them.

The search is that of every grid, but on a plane it needs only the rough mass of each inner line.
"""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from priorbounds._core import slopes
from priorbounds._core.panels import Panels
from priorbounds._core.polynomials import Rule
from priorbounds._core.probes import Probes
from priorbounds._lazy import lazy
from priorbounds._types import Array, Indices, Mask
from priorbounds.integrate.along import Along
from priorbounds.integrate.axis import Axis
from priorbounds.integrate.integrand import bet_on
from priorbounds.integrate.survey import ladders, search
from priorbounds.points.functions import Term


@dataclass(frozen=True, eq=False)
class Searched:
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

    def beyond(self, term: Term, lines: Indices, edges: Indices, about: Array, power: int) -> Array:
        """`slopes.beyond` for each scalar of a bet. ``about`` holds centres and floors."""
        if isinstance(self.density, Rough):
            everywhere = np.ones((*about.shape[:2], self.probes.lines))
            everywhere[..., lines] = about
            whole = self.density.integrals(term, everywhere, power)
            b, about = np.exp((whole - self.probes.f[-1]) / power), np.zeros_like(about)
        else:
            coordinates = self.density.coordinates(self.probes.x, self.probes.line)
            b = bet_on(term, self.density.integrand.pair.space, coordinates).rows
        return np.array(
            [
                slopes.beyond(self.probes, lines, edges, row, centre, floor, power)
                for row, centre, floor in zip(b, *about, strict=True)
            ]
        )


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
        parts = []
        for along, lines in self.seen:
            n, own = len(along.problem), about.take(along.problem, axis=2)
            parts.append(lines.beyond(term, np.arange(n), np.zeros((n, 2), np.intp), own, power))
        return np.concatenate(parts, axis=1).take(self.order, axis=1)


class Cover:
    """`Panels` on the lines of some problems, whose ``densities`` per unit of z sum to about 1.

    On a plane, each outer node is an inner line. A density is NaN where the nodes are in doubt.
    """

    def __init__(self, searched: Searched, problems: Indices, rule: Rule, share: float) -> None:
        self.rule, self.searched, self.lines = rule, searched, searched
        self.inner = self.top = top = Panels(searched.probes, problems, rule.z, share)
        if isinstance(along := searched.density, Rough):
            along, self.lines = along.inner(top.x.ravel(), problems.repeat(top.x.shape[1]))
            self.inner = Panels(self.lines.probes, np.arange(top.x.size), rule.z, share)
        inner = self.inner
        line = inner.lines.repeat(inner.x.shape[1])
        self.coordinates = along.coordinates(inner.x.ravel(), line)
        f = along.integrand(self.coordinates, along.problem_of(line)).reshape(-1, *inner.x.shape)
        self.densities = np.exp(f - inner.rough[0, :, None])
        self.densities *= inner.jacobian
        self.scale = np.where(inner.agree(f) & self.lines.plain[inner.lines], 1.0, np.nan)
        if self.plane:
            masses = np.log(rule.integrals(self.densities, inner.rough[4])[0]) + inner.rough[0]
            scale = np.exp(inner.rough[0].reshape(top.x.shape) - top.rough[0, :, None])
            scale[~top.agree(masses.reshape(-1, *top.x.shape))] = np.nan
            self.scale *= (scale * top.jacobian).ravel()
        self.densities *= self.scale[:, None]

    @property
    def plane(self) -> bool:
        return self.inner is not self.top

    def integrals(self, terms: Array) -> tuple[Array, Array]:
        """The totals of rows of terms on each inner line, and each problem's totals and errors."""
        inner = self.rule.integrals(terms, self.inner.rough[4])
        if not self.plane:
            return inner[0], inner
        whole = self.across(inner[0])
        whole[1] += self._summed(inner[1])
        return inner[0], whole

    def across(self, totals: Array) -> Array:
        """Each problem's integral of values on its inner lines, and the error of that."""
        return self.rule.integrals(totals.reshape(-1, *self.top.x.shape), self.top.rough[4])

    def misfit(self, x: Array, f: Array) -> float:
        """The mass by which a single line's polynomials miss the log densities at rising places."""
        start, end = x.searchsorted(self.top.x[0, [0, -2]]).tolist()
        z, jacobian = self.top.located(x[start:end:3].copy())
        seen = np.exp(f[:, start:end:3] - self.top.rough[0, 0]) * jacobian
        return sum(map(self.rule.misfit, self.densities[:, 0], [z, z], seen))

    def _summed(self, values: Array) -> Array:
        return np.asarray((values.reshape(-1, *self.top.x.shape) * self.rule.weights).sum(axis=-1))

    def beyond(self, term: Term, about: Array, power: int) -> Array:
        """A bound on U((|b - centre| + floor)^power) outside the nodes, by scalar and problem."""

        def outside(searched: Searched, panels: Panels, about: Array) -> Array:
            logs = searched.beyond(term, panels.lines, panels.edges, about, power)
            return np.asarray(np.exp(logs - panels.rough[0]))

        found = outside(self.searched, self.top, about)
        if self.plane:
            about = about.repeat(self.top.x.shape[1], axis=2)
            found += self._summed(outside(self.lines, self.inner, about) * self.scale)
        return found
