"""How an interval of measures is to be integrated."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from priorbounds import _checks

MAX_SIZE = 2**24


def fresh_seed(rng: Any = None) -> int:
    """A seed drawn once, so that every later question sees the same sample."""
    return int.from_bytes(np.random.default_rng(rng).bytes(16), "little")


@dataclass(frozen=True)
class Settings:
    method: str = "auto"
    size: int | None = None
    rtol: float | None = None
    seed: int = field(default_factory=fresh_seed)

    def changed(self, method: Any, size: Any, rtol: Any, rng: Any) -> Settings:
        """With those of the arguments of `MeasureInterval.using` that were given."""
        changes: dict[str, Any] = {}
        if method is not None:
            changes["method"] = _checks.one_of(method, "method", ["auto", "quadrature", "sampling"])
        if size is not None:
            changes["size"] = _checks.count(size, "size", 64)
            if changes["size"] > MAX_SIZE:
                raise ValueError(f"size is {size:g}, past the limit of {MAX_SIZE:,} points.")
        if rtol is not None:
            changes["rtol"] = _checks.number(rtol, "rtol")
            if not 0 < changes["rtol"] < 1:
                raise ValueError(f"rtol is {rtol:g}, but must lie between 0 and 1.")
        if rng is not None:
            changes["seed"] = fresh_seed(rng)
        return replace(self, **changes)

    def integrates(self, coordinates: int) -> bool:
        """Whether the method is quadrature."""
        return self.method == "quadrature" or (self.method == "auto" and coordinates <= 2)

    def wanted(self, coordinates: int) -> float:
        """The relative error that quadrature works towards."""
        return max(self.rtol / 2, 1e-14) if self.rtol else 2e-10 if coordinates == 1 else 1e-6

    def accepted(self, coordinates: int) -> float:
        """The relative error past which it refuses, if rounding stops it short."""
        return self.rtol or (2e-5 if coordinates == 1 else 2e-4)


def attainable(rtol: float, loosest: float, log_mass: float) -> float:
    """A tolerance, loosened as far as allowed to the rounding in log densities of this size."""
    return max(rtol, min(loosest, 2e-15 * abs(log_mass)))
