"""What a bet does beyond the last nodes of a grid, and so which of its integrals exist."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from priorbounds._core import decay
from priorbounds._core.logs import log_sums
from priorbounds._lazy import lazy
from priorbounds._types import Array, Indices, Mask
from priorbounds.integrate.grid import Grid
from priorbounds.integrate.lines import Lines, Verdict


@dataclass(frozen=True)
class GridTails:
    """The `Tails` of a bet with values ``b`` on a grid, which may have overflowed.

    Rows are numbered quantity * problems + problem.
    """

    grid: Grid
    b: Array
    ends: Callable[[int], Array]
    _known: dict[int, Mask] = field(default_factory=dict)

    def diverging(self, power: int) -> Mask:
        if power not in self._known:
            found = np.zeros((len(self.grid.logs), 2, len(self.b), self.grid.count), bool)
            with np.errstate(all="ignore"):
                for quantity, b in enumerate(self.b + 0 * self.b):  # NaN where it is infinite
                    for measure in range(len(found)):
                        self._mark(
                            found[measure, :, quantity], b, power * np.log(np.abs(b)), measure
                        )
            self._known[power] = found[[0, -1]].reshape(2, 2, -1)
        return self._known[power]

    def _mark(self, found: Mask, b: Array, log_size: Array, measure: int) -> None:
        grid, inner, outer = self.grid, self.grid.inner, self.grid.outer
        nodes, verdicts = inner.end_verdicts(inner.f[measure] + log_size)
        infinite = verdicts == Verdict.INFINITE
        if infinite.any():
            # Where the mass itself is infinite, a bet that settles there still has a mean.
            own = inner.end_verdicts(inner.f[measure])[1]
            infinite &= (own < Verdict.INFINITE) | self._excused(inner, b)
            # The bet may overflow before the density's tail begins, where neither has any mass.
            early = inner.end_verdicts(inner.f[measure] + 0 * b)[1] == Verdict.INFINITE
            terms = (
                grid.logs[measure, nodes]
                + log_size[nodes]
                - grid.log_masses[measure, grid.problem[nodes]]
            )
            infinite &= ~(early & (own < Verdict.INFINITE) & (terms < -700))
            if outer is not None:  # a remote line may only be wider than float64
                line = inner.mesh.line[nodes]
                share = (outer.f + outer.log_weights)[measure] - grid.log_masses[
                    measure, outer.mesh.line
                ]
                infinite &= share[line] > -40
            node = nodes[infinite]
            found[(b[node] < 0).astype(int), grid.problem[node]] = True
        for sign in (0, 1) if outer is not None else ():
            logs = inner.f[measure] + inner.log_weights[measure]
            lost = np.isnan(b) & (logs - inner.log_masses[measure, inner.mesh.line] > -40)
            sizes = np.where(b < 0 if sign else b > 0, logs + log_size, -np.inf)
            sums = log_sums(sizes[None], inner.mesh.starts)[0]
            sums[inner.by_line(lost * 1.0) > 0] = np.nan
            assert outer is not None
            nodes, verdicts = decay.verdicts(outer.mesh, sums, outer.noise + 0.01)
            infinite = verdicts == Verdict.INFINITE
            means = np.exp(sums - inner.log_masses[measure])
            infinite &= (
                outer.end_verdicts(outer.f[measure])[1] < Verdict.INFINITE
            ) | self._excused(outer, means)
            found[sign, outer.mesh.line[nodes[infinite]]] = True

    def _excused(self, lines: Lines, b: Array) -> Mask:
        return np.isinf(limits(lines, b)[0])


@dataclass(frozen=True)
class SumTails(GridTails):
    """For a sum that is not normalised, where infinite mass makes any bet's integral infinite."""

    def _excused(self, lines: Lines, b: Array) -> Mask:
        return np.ones(lines.mesh.ends.shape[1], bool)


@np.errstate(all="ignore")
def limits(lines: Lines, b: Array) -> tuple[Array, Array]:
    """For each end, the limit of b towards it, and its last step.

    It is infinite if its steps per unit of log distance have not shrunk: log t's stay level.
    """
    value, step, before, width, width_before = decay.last_steps(lines.mesh, b)
    ratio = step / before
    growing = (ratio * width_before / width >= 0.4) & (step / value > 1e-3)
    # Over even distances, shrinking steps are summed as a geometric series (Aitken).
    even = (np.abs(width / width_before - 1) < 1e-2) & (ratio > 0) & (ratio < 0.4)
    limit = value + np.where(even, step * ratio / (1 - ratio), 0.0)
    return np.where(growing, np.copysign(np.inf, step), limit), np.nan_to_num(np.abs(step))


@dataclass(frozen=True)
class OpenEnds:
    """The nodes that stand for the ends of a grid where the upper measure has infinite mass, or
    for ``every`` end."""

    grid: Grid
    every: bool = False

    @lazy
    def _chosen(self) -> list[tuple[Lines, Mask]]:
        levels = [lines for lines in (self.grid.inner, self.grid.outer) if lines]
        return [
            (
                lines,
                (self.every | (lines.end_verdicts(lines.f[-1])[1] == Verdict.INFINITE))
                & (lines.f[-1, lines.mesh.ends[0]] > -np.inf),
            )
            for lines in levels
        ]

    def _spread(self, level: int, nodes: Indices, values: Array, into: Array) -> None:
        """Write values at nodes of a level. An outer node is every live node of a line."""
        if level == 0:
            into[nodes] = values
            return
        by_line = np.full(self.grid.inner.mesh.lines, np.nan)
        by_line[nodes] = values
        spread = by_line[self.grid.inner.mesh.line]
        chosen = ~np.isnan(spread) & (self.grid.inner.f[-1] > -np.inf)
        into[chosen] = spread[chosen]

    def upper_logs(self) -> Array:
        """U's log masses, infinite at these nodes."""
        logs = self.grid.logs[-1].copy()
        for level, (lines, chosen) in enumerate(self._chosen):
            self._spread(level, lines.mesh.ends[0, chosen], np.full(chosen.sum(), np.inf), logs)
        return np.asarray(logs)

    def extend(self, b: Array, ceiling: float) -> float:
        """Put b at its limit, or at +-ceiling if it has none. Returns its last step if it has."""
        settling, inner = 0.0, self.grid.inner
        for level, (lines, chosen) in enumerate(self._chosen):
            values = np.where(np.abs(b) < ceiling, b, np.nan)
            if level:
                values = values[inner.heaviest(inner.f[-1] + inner.log_weights[-1])]
            limit, step = limits(lines, values)
            moved = chosen & (np.isinf(limit) if level else ~np.isnan(limit))
            self._spread(
                level, lines.mesh.ends[0, moved], np.clip(limit[moved], -ceiling, ceiling), b
            )
            settling = max(settling, step[chosen & np.isfinite(limit)].max(initial=0.0))
        return settling
