"""A density that was estimated on a range, and the other densities that it might have been."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import numpy as np

from priorbounds._lazy import lazy
from priorbounds._types import Array

#: The variant that has nothing beyond what was seen. Those from 0 up each have one of the errors.
CUT_OFF = -1
VARIANTS = 12
_VARIANT: ContextVar[int | None] = ContextVar("variant", default=None)


@contextmanager
def variant(which: int) -> Iterator[None]:
    """Evaluate every estimated density as one of its variants, however deep in a measure it is."""
    token = _VARIANT.set(which)
    try:
        yield
    finally:
        _VARIANT.reset(token)


@dataclass(frozen=True, eq=False)
class EstimatedDensity:
    x: Array
    values: Array
    coarse: Array
    wiggles: Array  # on the coarse grid
    slopes: Array  # going out of each end
    seen: tuple[float, float]

    @lazy
    def _splines(self) -> list[Any]:
        """That of the values, and then those of the wiggles."""
        from scipy.interpolate import CubicSpline

        wiggles = (CubicSpline(self.coarse, curve) for curve in self.wiggles[:VARIANTS])
        return [CubicSpline(self.x, self.values), *wiggles]

    def __call__(self, t: Array) -> Array:
        which, inside = _VARIANT.get(), np.clip(t, self.x[0], self.x[-1])
        values = self._splines[0](inside)
        if which is not None and which != CUT_OFF:
            values += self._splines[1 + which % len(self.wiggles)](inside)
        beyond = np.abs(t - inside)
        values += np.where(beyond > 0, beyond * self.slopes[(t > inside) * 1], 0.0)
        unseen = (which == CUT_OFF) & ((t < self.seen[0]) | (t > self.seen[1]))
        return np.where(unseen, -np.inf, values)

    def __repr__(self) -> str:
        return "marginal"
