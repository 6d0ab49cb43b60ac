"""An integrand as a `Field`: its log densities along a batch of parallel lines."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from priorbounds._types import Array, Indices, Mask
from priorbounds.integrate.axis import axis_of
from priorbounds.integrate.integrand import Integrand
from priorbounds.integrate.regions import crossings
from priorbounds.integrate.spines import Spine, crossed
from priorbounds.integrate.survey import ladders, search
from priorbounds.measures.pair import Pair
from priorbounds.measures.supports import Integer

NO_BOUNDARIES = np.empty(0, np.intp), np.empty(0)


class Along(NamedTuple):
    """The `Field` of lines along coordinate ``axis``. Each has a problem and a place across.

    Without places, line i is problem i.
    """

    integrand: Integrand
    axis: int
    problem: Indices
    place: Array | None = None
    dense: Array | None = None  # where to look for the boundaries of a set given
    spines: Sequence[Spine] = ()

    def coordinates(self, x: Array, line: Indices) -> Array:
        if self.place is None:
            return x[:, None]
        return np.array([self.place[line], x] if self.axis else [x, self.place[line]]).T

    def problem_of(self, line: Indices) -> Indices:
        return line if self.place is None else self.problem.take(line)

    def __call__(self, x: Array, line: Indices) -> Array:
        return self.integrand.probed(self.coordinates(x, line), self.problem_of(line))

    def boundaries(self) -> tuple[Indices, Array]:
        if self.place is None:
            return NO_BOUNDARIES
        found = [self._of_events(), *map(self._crest, self.integrand.pair.joint_terms)]
        if self.spines:
            found.append(crossed(self.spines, self.place, self.problem))
        elif len(found) == 1:
            return found[0]
        line, x = map(np.concatenate, zip(*found, strict=True))
        whole = isinstance(self.integrand.pair.space.axes[self.axis], Integer)
        both = np.unique(line + 1j * (np.round(x) if whole else x))
        return both.real.astype(np.intp), both.imag.copy()

    def _crest(self, term: Pair) -> tuple[Indices, Array]:
        """The top of one term of a sum on each line. In the whole, no slope need lead to it."""
        alone, lines = self._replace(integrand=Integrand(term, forgiving=True)), len(self.problem)
        axis = axis_of(term.space.axes[self.axis], (), (), (), 0)
        search(axis, probes := ladders(axis, lines, alone), alone, np.full(lines, np.nan))
        order = np.lexsort([probes.f[0], probes.line])
        tops = order[np.diff(probes.line, append=lines) > 0]
        return probes.line[tops], probes.x[tops]

    def _of_events(self) -> tuple[Indices, Array]:
        if self.dense is None:
            return NO_BOUNDARIES
        lines, n = len(self.problem), len(self.dense)
        coordinates = self.coordinates(np.tile(self.dense, lines), np.repeat(np.arange(lines), n))
        line, index = np.nonzero(crossings(self.integrand.pair, coordinates, lines))
        return line, self.dense[index]

    def is_artefact(self, x: float, lines: Indices, row: int, distance: float, kind: str) -> Mask:
        coordinates, digits = (
            self.coordinates(np.full(len(lines), x), lines),
            abs(np.log10(distance)),
        )
        errors = ["over", *["under"] * (kind != "cliff" or self.integrand.flat)]
        errors += ["divide"] * bool(14 < digits < 18)  # as in log(1 - exp(-t))
        admitted = self.integrand.admitted(coordinates, row + 1)
        if digits > (12 if kind == "nan" else 100) or not admitted.any():
            return admitted
        return admitted & self.integrand.overflows(
            coordinates[admitted], self.problem[lines][admitted], *errors
        )
