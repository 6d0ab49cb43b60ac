"""The marginal of a bet that rises or falls with one of at most two parameters, by quadrature."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from priorbounds._lazy import lazy
from priorbounds._types import Array
from priorbounds.errors import AccuracyError, no_marginal
from priorbounds.integrate.slices import Slices
from priorbounds.measures.supports import Integer
from priorbounds.sampling.target import Target
from priorbounds.windows.curve import Marginal

# These steps and the later cuts are a little off, so that none lands on a pole at a round number.
_EVEN = (np.arange(256) + 0.381966) / 256
_MOST_NODES, _MOST_PARTS = 30_000, 8
_NEAREST = 1e-30  # to a zero inside the range, as a share of the nearer end's distance
_SHRINKING = 4.0 ** -np.arange(1, 20)[:, None]


@dataclass(frozen=True)
class Monotone:
    """A bet that depends on one coordinate, with its rising ``table`` of values at ``places``."""

    target: Target
    at: Callable[[Array], Array]
    axis: int
    places: Array
    table: Array

    @classmethod
    def found(cls, target: Target, at: Callable[[Array], Array]) -> Monotone | None:
        steps = np.sinh(np.linspace(-690, 690, 20_001) / 100) * 1.3 + 0.01
        for axis in range(target.size):
            reach = steps if target.constrained[axis] else np.sinh(steps / 4)
            tables = []
            for other in (-2.3, 0.2, 1.9)[: 1 + 2 * (target.size - 1)]:
                z = np.full((len(steps), target.size), other)
                z[:, axis] = reach
                x, log_jacobian = target.coordinates(z)
                places, first = np.unique(x[~np.isnan(log_jacobian), axis], return_index=True)
                tables.append(at(x[~np.isnan(log_jacobian)][first]))
            usable = np.isfinite(tables[0])
            table = tables[0][usable]
            changes = np.sign(np.diff(table)) * (np.abs(np.diff(table)) > 1e-15 * np.abs(table[1:]))
            if (
                all(np.array_equal(t, tables[0], True) for t in tables)
                and np.any(changes)
                and np.ptp(changes[changes != 0]) == 0
                and np.mean(changes != 0) > 0.05
            ):
                order = slice(None, None, int(changes[changes != 0][0]))
                rising = np.maximum.accumulate(table[order])
                return cls(target, at, axis, places[usable][order], rising)
        return None

    @lazy
    def slices(self) -> Slices:
        return Slices(self.target.integrand, self.axis)

    @property
    def whole(self) -> bool:
        return isinstance(self.target.integrand.pair.space.axes[self.axis], Integer)

    def __call__(self, x: Array) -> Array:
        origin = self.target.coordinates(np.zeros((1, self.target.size)))[0]
        coordinates = np.repeat(origin, x.size, axis=0)
        coordinates[:, self.axis] = x.ravel()
        return self.at(coordinates).reshape(x.shape)

    def inverse(self, b: Array) -> Array:
        index = np.clip(np.searchsorted(self.table, b), 1, len(self.table) - 1)
        low, high = self.places[index - 1], self.places[index]
        for _ in range(60):
            middle = np.round(low / 2 + high / 2) if self.whole else low / 2 + high / 2
            under = self(middle) < b
            low, high = np.where(under, middle, low), np.where(under, high, middle)
        return np.asarray(high)

    @np.errstate(all="ignore")
    def log_slopes(self, x: Array) -> tuple[Array, Array]:
        """The log size of the derivative and its error, by whichever step makes that least."""
        low, high = np.sort(self.places[[0, -1]])
        near, far = np.abs([x, x - low, high - x]).min(0), np.minimum(np.abs(x) + 1, high - low)
        steps = np.ones((3, 1)) if self.whole else np.vstack([near * _SHRINKING, far * _SHRINKING])
        sides = np.clip([x - steps, x + steps], low, high)
        left, right = self(sides)
        logs = np.log(np.abs(right - left) / (sides[1] - sides[0]))
        rounding = np.spacing(np.abs(left) + np.abs(right)) / np.abs(right - left)
        changes = np.abs(np.diff(logs, axis=0))
        errors = np.nan_to_num(changes[1:] + changes[:-1] + rounding[2:], nan=np.inf)
        best = errors.argmin(axis=0), np.arange(len(x))
        return logs[1:][best], errors[best]

    def curve(self, x: Array) -> Array:
        """Rows of the coordinate, the bet, its log density and the error of that."""
        x = np.unique(np.round(x) if self.whole else x)
        masses, errors, where = self.slices.log_masses(x)
        if where:
            raise no_marginal(where)
        b, (log_slopes, more) = self(x), self.log_slopes(x)
        if not np.all(masses > -np.inf):
            raise ValueError(
                f"The density is zero at {b[np.argmin(masses)]:g}. "
                "Narrow between to where it is not."
            )
        if more.max() > 0.01:
            raise ValueError(
                f"The bet is flat at {b[more.argmax()]:g}, or has too few digits there to have a "
                "density. Narrow between to leave that out."
            )
        if not errors.max() <= 0.01:
            raise AccuracyError(
                f"Quadrature did not converge where the bet is {b[errors.argmax()]:g}."
            )
        return np.array([x, b, masses - log_slopes, errors + more + 1e-15 * np.abs(masses) + 1e-8])


def by_quadrature(bet: Monotone, between: tuple[float, float]) -> Marginal:
    (low, high), span = bet.table[[0, -1]], between[1] - between[0]
    if between[0] < low - 1e-9 * span or between[1] > high + 1e-9 * span:
        raise ValueError(f"between is {between}, but the bet only runs from {low:g} to {high:g}.")
    (_, b, values, errors), misses = _traced(bet, _first_places(bet, np.array(between)))
    half = errors + 2 * np.maximum(np.append(misses, 0), np.append(0, misses))
    shifts = (np.diff(values) / np.diff(b))[[0, -1]] * (between - b[[0, -1]])
    b[[0, -1]] = between
    values[[0, -1]] += shifts
    if not bet.whole:  # at a pole or a zero the curve does not settle, however near the end it is
        half[[0, -1]] += np.where(np.abs(shifts) < 1e-3, 30 * np.abs(shifts), np.inf)
    wiggles = errors * np.array([[1.0], [-1.0]]) * np.linspace(-1, 1, len(b))
    return Marginal(b, values - values.max(), half, b, wiggles)


def _first_places(bet: Monotone, between: Array) -> Array:
    """Even steps of the bet, the probes of a survey, and places just inside both ends."""
    probes, quantiles = bet.slices.probes()
    span, (first, median, last) = between[1] - between[0], np.sort(bet(quantiles))
    scales = np.abs([between, between - median, 1e9 * (between - [first, last])])
    gaps = 1e-9 * np.min(scales, axis=0, where=scales > 0, initial=span)
    least = 4096 * np.spacing(np.where(between, np.abs(between), 1e-90 * span))
    ends = between + np.maximum(gaps, least).clip(0, span / 1e4) * [1, -1]
    even = bet.inverse(np.append(ends, between[0] + span * _EVEN))
    inside = (probes > even.min()) & (probes < even.max())
    return np.append(even, probes[inside & (np.abs(probes) > _NEAREST * np.abs(even[:2]).min())])


def _traced(bet: Monotone, wanted: Array) -> tuple[Array, Array]:
    """The curve, with its steps cut until straight lines follow it, and by how much they miss."""
    table = np.empty((4, 0))
    while True:
        size, table = table.shape[1], np.hstack([table, bet.curve(wanted)])
        table = table[:, np.unique(table[1], return_index=True)[1]]
        x, b, values, errors = table
        if len(x) < 3:
            raise ValueError("The bet takes under three values in the range. Widen between.")
        steps, rises = np.diff(b), np.diff(values)
        both, ratios = steps[1:] + steps[:-1], steps[1:] / steps[:-1]
        bends = np.abs(rises[1:] - rises[:-1] * ratios) / both / 4  # times the later step
        misses = steps * np.maximum(np.append(0, bends), np.append(bends / ratios, 0))
        allowed = 1e-4 + 1e-5 * (values.max() - values[1:]) + 4 * errors[1:]
        least = 1e-13 * np.abs(table[:2, 1:]) + [[_NEAREST * np.abs(x[[0, -1]]).min()], [1e-300]]
        jumps = (misses > allowed) & (np.abs(np.diff(table[:2])) < least).any(axis=0)
        rough = np.flatnonzero((misses > allowed) & ~jumps)
        if not len(rough) or len(x) == size or len(x) > _MOST_NODES:
            return table, np.where(jumps, np.maximum(misses, np.abs(rises)), misses)
        parts = np.ceil(np.sqrt(misses[rough] / allowed[rough])).clip(2, _MOST_PARTS)
        shares = 1.01 * np.arange(1, _MOST_PARTS)[:, None] / parts
        wanted = (x[rough] + np.diff(x)[rough] * shares)[shares < 1]
