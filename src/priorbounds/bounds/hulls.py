"""Answers over the mixtures of a few members, for questions that no one of them decides.

Each member is an array of weights shaped like the bet, (row, point).
"""

from collections.abc import Sequence

import numpy as np

from priorbounds._types import Array
from priorbounds.points.payoffs import sizes_of


def widest_mixture(b: Array, members: Sequence[Array]) -> Array:
    """The mixture of some members' weights under which b has the greatest variance.

    Two members suffice. With shares 1 - t and t of the probability, and means a gap apart, the
    variance is (1 - t) v + t v' + t (1 - t) gap^2.
    """
    weights, rows = np.array(members), np.arange(len(b))
    x = b - b[:, :1]
    x /= sizes_of(x)
    mass, first, second = (np.einsum("mrp,rp->mr", weights, x**power) for power in range(3))
    mean = first / mass
    spread, gaps = second / mass - mean**2, np.square(mean - mean[:, None])
    rise = spread - spread[:, None]
    with np.errstate(divide="ignore", invalid="ignore"):
        t = np.clip(np.nan_to_num(0.5 + rise / (2 * gaps)), 0, 1)
    mixed = spread[:, None] + t * rise + t * (1 - t) * gaps
    one, other = np.divmod(mixed.reshape(-1, len(b)).argmax(axis=0), len(members))
    share = t[one, other, rows] * mass[one, rows]
    share /= share + (1 - t[one, other, rows]) * mass[other, rows]
    return np.asarray(
        weights[one, rows] * (1 - share[:, None]) + weights[other, rows] * share[:, None]
    )


class Coverage:
    """The intervals of one row's sorted values that hold a probability under every member."""

    def __init__(self, values: Array, members: Array) -> None:
        self._values = np.append(values, np.inf)
        running = np.cumsum(members, axis=1)
        self._below = np.column_stack([np.zeros(len(members)), running / running[:, -1:]])

    def _ends(self, level: float) -> tuple[Array, Array]:
        """The shortest from each value that any starts at."""
        count = min(below[:-1].searchsorted(1 - level, "right") for below in self._below)
        last = np.max([x.searchsorted(x[:count] + level - 1e-12) for x in self._below], axis=0)
        return self._values[:count], self._values[np.maximum(last - 1, np.arange(count))]

    def shortest(self, level: float) -> tuple[float, float]:
        low, high = self._ends(min(max(level, 0), 1))
        best = np.argmin(high - low)
        return low[best], high[best]

    def errors(self, level: float, noise: float) -> Array:
        """Those of both ends, given one in the probability. The interval may grow, and slide."""
        noise = min(noise, level)
        less, own, more = (np.ptp(self.shortest(level + z * noise)) for z in (-1.96, 0, 1.96))
        low, high = self._ends(level - noise)
        close = high - low <= own
        slide = np.array([np.ptp(low[close]), np.ptp(high[close])]) / 4
        return np.asarray(np.hypot(slide, (more - less) / (2 * 1.96) * 0.7))
