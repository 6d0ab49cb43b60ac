"""The marginal of one coordinate at places that the caller chooses, proper or not."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from priorbounds._lazy import lazy
from priorbounds._types import Array
from priorbounds.errors import AccuracyError
from priorbounds.integrate.axis import axis_of
from priorbounds.integrate.first import first_grid, regions_of
from priorbounds.integrate.grid import Grid
from priorbounds.integrate.integrand import Integrand
from priorbounds.integrate.layout import Layout, first_lines, layout_of
from priorbounds.integrate.lines import Verdict


@dataclass(frozen=True, eq=False)
class Slices:
    integrand: Integrand
    axis: int

    @lazy
    def _surveyed(self) -> tuple[Layout, Grid] | None:
        inner = 1 - self.axis if self.integrand.pair.space.size == 2 else None
        try:
            return first_grid(self.integrand, 1e-4, None, inner)[:2]
        except (ValueError, AccuracyError):  # outside the range that is wanted, it owes us nothing
            return None

    @lazy
    def _layout(self) -> Layout:
        regions, spines = (
            regions_of(self.integrand.pair),
            self._surveyed and self._surveyed[0].spines,
        )
        return layout_of(
            self.integrand, 1e-7, 1, regions, list(regions.seeds), [], 1 - self.axis, spines or []
        )

    def probes(self) -> tuple[Array, Array]:
        """Places that show its shape, and three that span its mass.

        Those are its median, between two remote quantiles. Without a finite mass they are all 1.
        """
        if self._surveyed is None:
            return axis_of(self.integrand.pair.space.axes[self.axis], (), (), (), 1).x, np.ones(3)
        grid = self._surveyed[1]
        lines = grid.outer or grid.inner
        with np.errstate(invalid="ignore"):
            moves = np.abs(np.diff(lines.f[0])) > 1e-5
        x = lines.mesh.x[np.append(moves, False) | np.append(False, moves)]
        x = x[np.diff(x, prepend=-np.inf) > 1e-14 * np.abs(x)]  # two cells meet at twin nodes
        if grid.verdicts.any():
            return x, np.ones(3)
        below = np.exp(lines.f[0] + lines.log_weights[0] - lines.log_masses[0]).cumsum()
        return x, lines.mesh.x[below.searchsorted([1e-9, 0.5, 1 - 1e-9])]

    def log_masses(self, x: Array) -> tuple[Array, Array, str]:
        """The log marginal density at x, its error, and where any is infinite."""
        integrand = self.integrand
        if integrand.pair.space.size == 1:
            values = integrand(x[:, None])[0]
            if not np.all(values < np.inf):
                raise integrand.undefined(x[[np.argmin(values < np.inf)]], 0)
            return values, np.zeros(len(x)), ""
        along = self._layout.lines_at(x, np.zeros(len(x), np.intp))
        grid, errors = first_lines(self._layout, along, self._layout.rtol)
        if len(failed := np.flatnonzero(~np.isnan(grid.inner.failures))[:1]):
            raise integrand.undefined(along.coordinates(grid.inner.failures[failed], failed)[0], 0)
        infinite = grid.verdicts.max() == Verdict.INFINITE
        where = self._layout.where_infinite(grid, 0) if infinite else ""
        return grid.log_masses[0], errors + grid.verdicts[0], where
