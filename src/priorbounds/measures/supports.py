"""Where a parameter lives."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np

from priorbounds import _checks

MAX_SCALARS = 10**6


@dataclass(frozen=True)
class Real:
    """The reals from ``low`` to ``high``, or an array of them of the given ``shape``."""

    low: float = -math.inf
    high: float = math.inf
    shape: tuple[int, ...] = field(default=(), kw_only=True)

    def __init__(
        self, low: float = -math.inf, high: float = math.inf, *, shape: int | tuple[int, ...] = ()
    ) -> None:
        low, high = _checks.number(low, "low"), _checks.number(high, "high")
        if not low < high:
            raise ValueError(f"low is {low:g} and high is {high:g}. A support needs low < high.")
        sizes = tuple(_checks.count(size, "shape") for size in np.atleast_1d(shape).tolist())
        if math.prod(sizes) > MAX_SCALARS:
            raise ValueError(f"shape is {sizes}, past the limit of {MAX_SCALARS:,} scalars.")
        vars(self).update(low=low, high=high, shape=sizes)

    def __repr__(self) -> str:
        ends = [] if (self.low, self.high) == (-math.inf, math.inf) else [self.low, self.high]
        parts = [f"{end:.15g}" for end in ends] + [f"shape={self.shape}"] * bool(self.shape)
        return f"Real({', '.join(parts)})"


@dataclass(frozen=True)
class Integer:
    """The integers from ``low`` to ``high``, both included."""

    low: float = 0
    high: float = math.inf

    def __post_init__(self) -> None:
        for name in ("low", "high"):
            end = _checks.number(getattr(self, name), name)
            if not (math.isinf(end) or end.is_integer()):
                raise ValueError(f"{name} is {end:g}, but must be a whole number or infinite.")
            vars(self)[name] = end
        if not (self.low <= self.high and self.low < math.inf and self.high > -math.inf):
            raise ValueError(f"There is no integer from {self.low:g} to {self.high:g}.")

    @property
    def shape(self) -> tuple[int, ...]:
        return ()

    def __repr__(self) -> str:
        return f"Integer({self.low:.15g}, {self.high:.15g})"
