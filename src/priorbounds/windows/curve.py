"""`Marginal`: a log density on a range, with its error, and as a measure."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from priorbounds import _checks
from priorbounds._lazy import lazy
from priorbounds._types import Array
from priorbounds.measures.estimated import EstimatedDensity
from priorbounds.measures.measure import Measure
from priorbounds.measures.supports import Real

_ENDS = (0.08, 0.01)  # shares of the range by which an end is judged: the last that can tell


@dataclass(frozen=True, eq=False, repr=False)
class Marginal:
    """The log density of a bet on a range, up to a constant. Its total mass may be infinite.

    Attributes
    ----------
    x, values
        A grid over the range, and the log density on it.
    half_widths
        Those of a simultaneous 95% band, on the grid.
    coarse, wiggles
        A coarser grid, and random errors that the values might have on it, shaped (error, grid).
    window_log_weights
        The log of each window's share of the mass in the range, if there were windows.
    reached
        How far all but a few of any draws went. Past that the density may be any lower.
    """

    x: Array
    values: Array
    half_widths: Array
    coarse: Array
    wiggles: Array
    window_log_weights: Array | None = None
    label: str = "bet"
    support: Real = field(default_factory=Real)
    reached: tuple[float, float] = (-math.inf, math.inf)

    @property
    def between(self) -> tuple[float, float]:
        return float(self.x[0]), float(self.x[-1])

    @property
    def _seen(self) -> tuple[float, float]:
        return max(self.between[0], self.reached[0]), min(self.between[1], self.reached[1])

    def _inside(self, x: ArrayLike) -> Array:
        places, (low, high) = _checks.places(x, "x"), self.between
        slack = 1e-9 * (high - low)
        remedy = f"The marginal is known from {low:g} to {high:g}; as_measure() extrapolates."
        _checks.refuse(
            (places < low - slack) | (places > high + slack), places, "x is outside", remedy
        )
        return places

    def log_density(self, x: ArrayLike) -> Any:
        """The natural log of the density, up to a constant."""
        return np.interp(self._inside(x), self.x, self.values)

    def band(self, x: ArrayLike) -> tuple[Any, Any]:
        """Curves that hold the whole log density, for some constant, 95 times in 100."""
        places, values = self._inside(x), self.log_density(x)
        half = np.interp(places, self.x, self.half_widths)
        seen = (places >= self.reached[0]) & (places <= self.reached[1])
        return np.where(seen, values - half, -np.inf)[()], values + half

    def _outward_slopes(self, x: Array, curves: Array, share: float) -> Array:
        """The least-squares slope of each curve over each end, shaped (curve, end)."""
        low, high = self.between
        slopes = []
        for end, sign in [(low, -1), (high, 1)]:
            steps = np.linspace(-1, 1, 33) * share * (high - low) / 2
            places = end + sign * (steps - steps[-1])
            slopes.append(
                [np.interp(places, x, curve) @ steps / (steps @ steps) for curve in curves]
            )
        return np.array(slopes).T

    @lazy
    def _slopes(self) -> Array:
        """Those of the estimate, with zero for one that is within its error, or under 2% in all."""
        found, shares = np.zeros(2), list(_ENDS)
        finest = np.diff(self.coarse)[[0, -1]].min() / np.ptp(self.x)
        while shares[-1] > 128 * finest:  # steps are far finer where the curve bends sharply
            shares.append(shares[-1] / 8)
        for share in shares:
            slopes = self._outward_slopes(self.x, self.values[None], share)[0]
            noise = self._outward_slopes(self.coarse, self.wiggles, share)
            least = 4 * np.sqrt(np.mean(np.square(noise), axis=0)) + 0.02 / (share * np.ptp(self.x))
            found = np.where(np.abs(slopes) > least, slopes, found)
        return found

    @property
    def ends(self) -> tuple[str, str]:
        """Whether the density looks "falling", "flat" or "rising", going out of each end."""
        low, high = (
            ("falling", "flat", "rising")[int(np.sign(slope)) + 1] for slope in self._slopes
        )
        return low, high

    def __repr__(self) -> str:
        depths = (self.values.max() - self.log_density(self._seen)) / math.log(10)
        ends = (
            f"{shape if place == end else 'the draws end'} at {place:g}, {depth:.1f} orders down"
            for shape, end, place, depth in zip(
                self.ends, self.between, self._seen, depths, strict=True
            )
        )
        mode = self.x[np.argmax(self.values)]
        return f"Marginal({self.label}: mode at {mode:.3g}; {'; '.join(ends)})"

    def as_measure(self) -> Measure:
        """This density, with each tail continued in a straight line on the log scale.

        Answers from it include the band's error, and are unreliable where the tails decide them,
        or a stretch that no draws reached.
        """
        low, high = np.clip(self._seen, *self.x[self.half_widths < np.inf][[0, -1]]).tolist()
        density = EstimatedDensity(
            self.x, self.values, self.coarse, self.wiggles, self._slopes, (low, high)
        )
        return Measure(density, self.support, hints=[*self.between, low, high])

    def plot(self, ax: Any = None) -> Any:
        """The density on a log scale, with its band. Takes and returns matplotlib Axes."""
        from priorbounds.plots import marginal

        return marginal(self, ax)
