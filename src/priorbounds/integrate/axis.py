"""One coordinate cut into pieces, with a ladder of probes that runs to the ends of each."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from priorbounds._core.probes import geometry
from priorbounds._lazy import lazy
from priorbounds._types import Array, Indices, Mask
from priorbounds.measures.space import Support
from priorbounds.measures.supports import Integer

_OUTER = np.array([5, 6, 7, 8, 10, 13, 16, 24, 34, 50, 80, 120, 200, 300])
_INNER = -np.array([4, 6, 9, 13, 16, 24, 50, 120, 200, 300])
_UNROUND = 1.0136529  # so that no probe lands on a pole at a round number


def _distances(fineness: int) -> Array:
    """Powers of ten at which to probe: sparse where parameters seldom live."""
    core = np.log10(2) * np.arange(-10, 15)
    if fineness == 0:
        return np.concatenate([_INNER[::-1], core, _OUTER]).astype(float)
    steps = 4 * 8 ** (fineness - 1)
    near, far = np.arange(-12 * steps, 18 * steps) / steps, np.arange(-54, 56, 4 / steps)
    powers = np.log10(2) * np.union1d(near, far)
    return np.concatenate([_INNER[:4:-1], powers, _OUTER[7:]])


@dataclass(frozen=True, eq=False)
class Axis:
    """Probes ``x`` in rising order, with the ``piece`` of each, and ``pieces`` as (low, high).

    Row e of ``ladders`` holds the probes that lead out to one end of a piece, padded with the
    last of them, and ``distances`` holds how far each is from the piece's finite end.
    """

    integer: bool
    pieces: Array
    x: Array
    piece: Indices
    ladders: Indices
    distances: Array

    @lazy
    def starts(self) -> Indices:
        """Where each piece's probes begin, and where the last one's end."""
        return np.searchsorted(self.piece, np.arange(len(self.pieces) + 1))

    @lazy
    def geometry(self) -> Array:
        return geometry(self.pieces, self.starts, self.x)

    @lazy
    def log_distances(self) -> Array:
        return np.log(self.distances)

    @lazy
    def rung_widths(self) -> Array:
        """The log distance from each rung to the next."""
        return np.diff(self.log_distances)

    @lazy
    def remote(self) -> Mask:
        """Whether the next rung lies where few functions were written to be evaluated."""
        return np.abs(self.log_distances[:, 1:]) > float(np.log(9e6 if self.integer else 9e4))

    @lazy
    def far_rungs(self) -> Mask:
        """Whether the next rung is the last within 1e50 of a piece's end."""
        return np.pad(np.diff(self.distances > 2e50)[:, 1:], [(0, 0), (0, 1)])


@lru_cache(maxsize=16)
def axis_of(
    support: Support,
    breaks: tuple[float, ...],
    atoms: tuple[float, ...],
    seeds: tuple[float, ...],
    fineness: int,
    digits: int = 300,
) -> Axis:
    """Pieces end at 0 and at ``breaks``. ``seeds`` are further probes. None is nearer an
    end, or farther from it, than ``digits`` powers of ten."""
    integer = isinstance(support, Integer)
    powers = _distances(fineness)
    steps = _UNROUND * 10.0 ** np.unique(np.clip(powers, -digits, digits))
    ends = _integer_pieces(support, breaks) if integer else _real_pieces(support, breaks, atoms)
    probes, ladders, distances, start = [], [], [], 0
    for low, high in ends:
        x = _probes(low, high, steps, integer, seeds)
        for ladder, distance in _ladders(low, high, x, integer):
            ladders.append(start + ladder)
            distances.append(distance)
        probes.append(x)
        start += len(x)
    length = max(map(len, ladders), default=1)

    def padded(rows: list[Any]) -> Array:
        return np.array([np.pad(row, (0, length - len(row)), "edge") for row in rows]).reshape(
            -1, length
        )

    piece = np.repeat(np.arange(len(ends)), list(map(len, probes)))
    return Axis(
        integer,
        np.array(ends, float),
        np.concatenate(probes),
        piece,
        padded(ladders).astype(np.intp),
        padded(distances),
    )


def _real_pieces(
    support: Support, breaks: tuple[float, ...], atoms: tuple[float, ...]
) -> list[tuple[float, float]]:
    edges = {support.low, support.high, *atoms}
    for x in (*breaks, 0.0):
        if support.low < x < support.high and all(abs(x - edge) > 1e-9 * abs(x) for edge in edges):
            edges.add(x)
    return sorted([*itertools.pairwise(sorted(edges)), *((x, x) for x in atoms)])


def _integer_pieces(support: Support, breaks: tuple[float, ...]) -> list[tuple[float, float]]:
    """Each piece holds the integers strictly between its two ends."""
    starts = {support.low, *(x for x in np.ceil([*breaks, 0.0]) if support.low < x <= support.high)}
    return [(a - 1, b) for a, b in itertools.pairwise([*sorted(starts), support.high + 1])]


def _probes(
    low: float, high: float, steps: Array, integer: bool, seeds: tuple[float, ...]
) -> Array:
    if low == high:
        return np.array([low])
    width = high - low
    if width < np.inf:
        steps = np.append(
            steps[steps < width / 2] if integer else width * steps[steps < 0.5], width / 2.03
        )
    parts, limits = [np.array(seeds)], [low, high]
    for side, (end, sign) in enumerate([(low, 1), (high, -1)]):
        if np.isfinite(end):
            # Near an end that is not 0, floats are too sparse to show a power law.
            nearest = (
                1.0
                if integer
                else min(max(2**10 * np.spacing(abs(end)), steps[0], 1e-300), width / 999)
            )
            first = [1.0] if integer else nearest * np.array([1, 8, 64])
            parts.append(end + sign * np.append(first, steps[steps > 2 * first[-1]]))
            limits[side] = end + sign * nearest
    x = np.concatenate(parts)
    x = np.round(x) if integer else x
    return np.unique(x[(x >= limits[0]) & (x <= limits[1])])


def _ladders(low: float, high: float, x: Array, integer: bool) -> list[tuple[Indices, Array]]:
    if low == high or (integer and high - low < np.inf):
        return []
    distance = np.minimum(x - low, high - x)
    unit = 1.0 if high - low == np.inf else high - low
    middle = int(np.argmin(np.abs(np.log(distance / unit))))
    down, up = np.arange(middle, -1, -1), np.arange(middle, len(x))
    if integer:  # a finite end is a probe like any other
        whole = np.arange(len(x))[:: 1 if high == np.inf else -1]
        return [(whole, distance[whole])]
    return [(ladder, distance[ladder] / unit) for ladder in (down, up)]
