"""An integrand as a `Field`: its log densities along a batch of parallel lines."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from priorbounds._types import Array, Indices, Mask
from priorbounds.integrate.integrand import Integrand
from priorbounds.integrate.regions import crossings
from priorbounds.integrate.spines import Spine, crossed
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
        line, x = self._of_events()
        if not self.spines or self.place is None:
            return line, x
        more, places = crossed(self.spines, self.place, self.problem)
        whole = isinstance(self.integrand.pair.space.axes[self.axis], Integer)
        places = np.round(places) if whole else places
        both = np.unique(np.append(line + 1j * x, more + 1j * places))
        return both.real.astype(np.intp), both.imag.copy()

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
