"""Find the sets that a measure was restricted to, however small, before integrating over them.

Unlike a density, an event gives no sign of where it is. But it is cheap to evaluate.
"""

from dataclasses import dataclass

import numpy as np

from priorbounds._lazy import lazy
from priorbounds._types import Array, Mask
from priorbounds.integrate.axis import axis_of
from priorbounds.measures.factors import Evaluation
from priorbounds.measures.pair import Pair
from priorbounds.measures.supports import Integer
from priorbounds.points.functions import Term

_ALL = 2**22  # so many integers are scanned one by one
_STEPS = 2500  # of a scan along each line of a plane
SPECK = 1e-5  # the chance of a disc that may fit in a lattice of so many steps


def crossings(pair: Pair, coordinates: Array, lines: int) -> Mask:
    """Which of the points along some lines lie next to a boundary, shaped (line, point)."""
    at = Evaluation(pair.space.points(coordinates))
    inside = np.array([at.product([event]) == 0 for event in pair.events])
    changes = np.diff(inside.reshape(len(inside), lines, -1)).any(axis=0)
    return np.pad(changes, [(0, 0), (0, 1)]) | np.pad(changes, [(0, 0), (1, 0)])


@dataclass(frozen=True)
class Regions:
    """The events of a pair, and the ``likely`` points that have mass without them, if known."""

    pair: Pair
    likely: Array | None

    @lazy
    def seeds(self) -> list[Array]:
        """For each coordinate, places on both sides of each boundary that a dense scan meets."""
        size = self.pair.space.size
        if not self.pair.events:
            return [np.empty(0)] * size
        for fineness, lines in [(3, 9), (4, 1), (5, 1)]:
            seeds = [self._scan(i, fineness, lines) for i in range(size)]
            if any(map(len, seeds)) or len(self.inside):
                break
        if size == 1:
            return seeds
        spread = np.sort(self.inside, axis=0)[:: 1 + len(self.inside) // 9]
        return [np.union1d(own, more) for own, more in zip(seeds, spread.T, strict=True)]

    def dense(self, i: int) -> Array | None:
        """The places at which to scan each line of a plane along coordinate i."""
        if not self.pair.events or self.pair.space.size == 1:
            return None
        x = axis_of(self.pair.space.axes[i], (), (), (), 1).x
        if self.likely is None:
            return x
        places, inside = self._evenly(i, _STEPS), self.inside[:, i]
        x = np.union1d(x, places)
        if len(inside) and not self.pair.space.has_integers:
            low, high = places.searchsorted([inside.min(), inside.max()])
            if high - low < _STEPS // 4:  # a small set, whose tips are smaller yet
                margin = 8 + (high - low) // 4
                ends = places.take([low - margin, high + margin], mode="clip")
                x = np.union1d(x, np.linspace(ends[0], ends[1], _STEPS))
        return x

    def _evenly(self, i: int, count: int) -> Array:
        """Places along coordinate i that are spread as the likely points are."""
        assert self.likely is not None
        places, levels = np.unique(self.likely[:, i]), np.linspace(0, 1, 25)
        evenly = np.interp(np.linspace(0, 1, count), levels, np.quantile(places, levels))
        return np.round(evenly) if np.all(places % 1 == 0) else evenly

    def _within(self, coordinates: Array) -> Array:
        at = Evaluation(self.pair.space.points(coordinates))
        return np.asarray(coordinates[at.product(self.pair.events) == 0])

    @lazy
    def inside(self) -> Array:
        """The likely points that are in the set and, if a plane has few, those of a lattice."""
        if self.likely is None:
            return np.empty((0, self.pair.space.size))
        found = self._within(self.likely)
        for count in (500, _STEPS) if self.pair.space.size == 2 else ():
            if len(found) < 100:
                lattice = np.meshgrid(self._evenly(0, count), self._evenly(1, count))
                found = np.vstack([found, self._within(np.reshape(lattice, (2, -1)).T)])
        return found

    def _scan(self, i: int, fineness: int, lines: int) -> Array:
        """Places beside boundaries along coordinate i, on some lines across the other.

        A set that repeats has them without end. Only 400 are kept, and on a real line the likely.
        """
        axes, likely = self.pair.space.axes, self.likely
        x = axis_of(axes[i], (), (), (), fineness).x
        if isinstance(axes[i], Integer) and axes[i].high - axes[i].low < _ALL // lines ** (
            len(axes) - 1
        ):
            x = np.arange(axes[i].low, axes[i].high + 1.0)
        if likely is not None:
            x = np.union1d(x, likely[:: 1 + len(likely) // 100_000, i])
        coordinates = x[:, None]
        if len(axes) == 2:
            places = axis_of(axes[1 - i], (), (), (), 0).x if likely is None else likely[:, 1 - i]
            others = np.quantile(places, (np.arange(lines) + 1) / (lines + 1), method="nearest")
            coordinates = np.insert(
                np.repeat(others, len(x))[:, None], i, np.tile(x, lines), axis=1
            )
        found = x[crossings(self.pair, coordinates, len(coordinates) // len(x)).any(axis=0)]
        nearest = found[np.argsort(np.abs(np.log(np.abs(found) + 1e-300)))[:400]]
        if len(axes) > 1 or likely is None or self.pair.space.has_integers:
            return np.sort(nearest)
        low, high = np.quantile(likely, [0.01, 0.99])
        return np.union1d(nearest, found[(found >= low) & (found <= high)])


def speck(pair: Pair, event: Term, usual: float, likely: Array) -> Array:
    """A point of a plane, or none, at which an event differs from its usual value."""
    other = pair.unrestricted().both(lambda m: m.given(lambda p: event.on(p).rows[0] != usual))
    found = Regions(other, likely).inside
    return found[len(found) // 2 :][:1]
