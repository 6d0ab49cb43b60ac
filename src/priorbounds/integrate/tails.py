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

_WINDOWS = np.outer([1e5, 1e11], np.sqrt(np.arange(257, 513)) / 16)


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
                    log_size = power * np.log(np.abs(b))
                    for measure, marks in enumerate(found[:, :, quantity]):
                        self._along(marks, b, log_size, measure)
                        self._across(marks, b, log_size, measure)
            self._known[power] = found[[0, -1]].reshape(2, 2, -1)
        return self._known[power]

    def _along(self, found: Mask, b: Array, log_size: Array, measure: int) -> None:
        """Mark the integrals that diverge at an end of an inner line."""
        grid, inner, outer = self.grid, self.grid.inner, self.grid.outer
        nodes, verdicts = inner.end_verdicts(inner.f[measure] + log_size)
        infinite = verdicts == Verdict.INFINITE
        if not infinite.any():
            return
        # Where the mass itself is infinite, a bet that settles there still has a mean.
        finite = inner.end_verdicts(inner.f[measure])[1] < Verdict.INFINITE
        infinite &= finite | self._excused(inner, b)
        # The bet may overflow before the density's tail begins, where neither has any mass.
        early = inner.end_verdicts(inner.f[measure] + 0 * b)[1] == Verdict.INFINITE
        mass = grid.log_masses[measure, grid.problem[nodes]]
        infinite &= ~(early & finite & (grid.logs[measure, nodes] + log_size[nodes] < mass - 700))
        if outer is not None:  # a remote line may only be wider than float64
            infinite &= (outer.f + outer.log_weights)[measure, inner.mesh.line[nodes]] > mass - 40
        found[(b[nodes[infinite]] < 0).astype(int), grid.problem[nodes[infinite]]] = True

    def _across(self, found: Mask, b: Array, log_size: Array, measure: int) -> None:
        """Mark those that diverge at an end of an outer line."""
        inner, outer = self.grid.inner, self.grid.outer
        if outer is None:
            return
        logs = inner.f[measure] + inner.log_weights[measure]
        lost = np.isnan(b) & (logs - inner.log_masses[measure, inner.mesh.line] > -40)
        parts = log_sums(np.where([b > 0, b < 0], logs + log_size, -np.inf), inner.mesh.starts)
        parts[:, inner.by_line(lost * 1.0) > 0] = np.nan
        finite = outer.end_verdicts(outer.f[measure])[1] < Verdict.INFINITE
        # One part may seem to grow only because the bet's sign swings, so the whole must grow too.
        whole = decay.verdicts(outer.mesh, np.logaddexp(*parts), outer.noise + 0.01)[1]
        for sign, sums in enumerate(parts):
            nodes, verdicts = decay.verdicts(outer.mesh, sums, outer.noise + 0.01)
            infinite = np.minimum(verdicts, whole) == Verdict.INFINITE
            means = np.exp(sums - inner.log_masses[measure])
            limit, step = limits(outer, means)
            settled = np.isfinite(limit) & (step < 1e-4 * limit)  # so it is only the mass again
            infinite &= np.where(finite, ~settled, self._excused(outer, means))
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
    """For each end, the limit of b towards it, and a bound on how far beyond that b may go.

    If b's slope falls as s^-p in the log distance s, it has a limit for p > 1: for log t, p = 0.
    """
    values, back, depth = decay.last_values(lines.mesh, b)
    steps, widths, s = -np.diff(values, axis=0), np.diff(back, axis=0), np.fmax(depth, 20) - back
    steps[np.abs(steps) < 1e-12 * np.abs(values[1:])] = 0
    slopes, middles = steps / widths, np.sqrt(s[1:] * s[:-1])
    powers = np.log(slopes[1:] / slopes[:-1]) / np.log(middles[:-1] / middles[1:])
    (step, before), p = steps[:2], np.where(powers[0] > -np.inf, powers[0], np.nan)
    # Where p itself rises, b is near a small power of the distance, and may well have a limit.
    growing = (p < 0.65) & ~(p > np.maximum(powers[2], 0) + 0.1)
    doubt = np.where(
        p < 1.3, np.inf, np.fmax(np.abs(step), np.abs(slopes[0]) * s[0] * 1.3 / (p - 1))
    )
    # Over even distances, shrinking steps are summed as a geometric series (Aitken).
    ratio = step / before
    even = (np.abs(widths[0] / widths[1] - 1) < 1e-2) & (ratio > 0) & (ratio < 0.4)
    limit = values[0] + np.where(even, step * ratio / (1 - ratio), 0.0)
    swings, span = _swings(values, steps)
    limit = np.where(swings, values[0], np.where(growing, np.copysign(np.inf, step), limit))
    return limit, np.where(swings, span, np.nan_to_num(doubt, posinf=np.inf))


def _swings(values: Array, steps: Array) -> tuple[Mask, Array]:
    """Whether values keep turning towards each end, and by how much they may pass those seen."""
    signs = np.nan_to_num(np.sign(steps))
    for i in range(1, len(signs)):
        signs[i] = np.where(signs[i] == 0, signs[i - 1], signs[i])
    turns = signs[1:] * signs[:-1] < 0
    outer, inner = (np.fmax.reduce(x) - np.fmin.reduce(x) for x in (values[:5], values[4:]))
    two_valued = np.count_nonzero(np.diff(np.sort(values, axis=0), axis=0) > 0, axis=0) == 1
    span = np.where(two_valued, 0.0, np.where(outer > 10 * inner, np.inf, outer))
    return (turns.sum(axis=0) >= 3) | turns[:4].any(axis=0), span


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

    @lazy
    def _telling(self) -> Mask | bool:
        """The ends that show a limit. On a remote line, b / a has only begun to change by then."""
        if self.grid.outer is None:
            return True
        usual, mesh = _usual(self.grid.outer), self.grid.inner.mesh
        return np.asarray(usual[mesh.line[mesh.ends[0]]] | ~usual.any())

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
        """Put b at its limit, or at +-ceiling if it has none. Returns the doubt in any limit."""
        settling, inner = 0.0, self.grid.inner
        for level, (lines, chosen) in enumerate(self._chosen):
            values = np.where(np.abs(b) < ceiling, b, np.nan)
            if level:
                endless = inner.verdicts[-1, inner.mesh.line] == Verdict.INFINITE
                logs = inner.f[-1] + inner.log_weights[-1] - 1e4 * (endless & ~_usual(inner))
                values = values[inner.heaviest(logs)]
            limit, step = limits(lines, values)
            chosen = chosen if level else chosen & self._telling
            moved = chosen & (np.isinf(limit) if level else ~np.isnan(limit))
            self._spread(
                level, lines.mesh.ends[0, moved], np.clip(limit[moved], -ceiling, ceiling), b
            )
            settling = max(settling, step[chosen & np.isfinite(limit)].max(initial=0.0))
        return max(settling, self._cut_short(b, ceiling))

    @np.errstate(all="ignore")
    def swinging(self, bet: Callable[[Array], Array]) -> float:
        """The doubt from a bet that still swings far out on a line, which few probes may not show.

        It is infinite if the swings grow, unless the bet leaves for infinity all the same.
        """
        (lines, chosen), *plane = self._chosen
        ends, doubt = lines.mesh.x[lines.mesh.ends[0, chosen]], 0.0
        for end in [] if plane else ends[np.abs(ends) > _WINDOWS.max()].tolist():
            b = bet(np.copysign(_WINDOWS, end).reshape(-1, 1)).reshape(-1, *_WINDOWS.shape)
            (near, far), steps = np.ptp(b, axis=2).T, np.diff(b[:, 1])
            size = np.abs(b[:, 1]).max(axis=1)
            turns = np.count_nonzero(steps[:, 1:] * steps[:, :-1] < 0, axis=1)
            two_valued = np.count_nonzero(np.diff(np.sort(b[:, 1])), axis=1) == 1
            grows = far > 1.2 * near
            leaves = grows & (far < 0.9 * size) & (size > 1e3 * np.abs(b[:, 0]).max(axis=1))
            swings = (turns > 8) & (far > 1e-9 * size) & ~leaves & (grows | ~two_valued)
            doubt = max(doubt, np.where(grows, np.inf, far).max(initial=0.0, where=swings))
        return doubt

    def _cut_short(self, b: Array, ceiling: float) -> float:
        """How far b still moves along a plane's infinite mass where the density underflows.

        That is infinite if it has not settled, since the mass may go on where floats do not.
        """
        if self.every or self.grid.outer is None:
            return 0.0
        infinite = self.upper_logs() == np.inf
        seen = infinite & (self.grid.logs[-1] > self.grid.log_masses[0, 0] - 300)
        if not seen.any():
            return 0.0
        whole, part = (np.array([x.min(), x.max()]) for x in (b[infinite], b[seen]))
        moved = np.abs(whole - part)[np.abs(whole) < ceiling].max(initial=0.0)
        return float(moved if moved < 1e-3 * max(np.abs(part).max(), 1) else np.inf)


def _usual(lines: Lines) -> Mask:
    return np.asarray((np.abs(lines.mesh.x) > 1e-8) & (np.abs(lines.mesh.x) < 1e8))
