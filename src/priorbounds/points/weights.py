"""The lower and upper weights of points, as given and as the kernels want them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from priorbounds import _checks
from priorbounds._core import roots
from priorbounds._lazy import lazy
from priorbounds._types import Array, Mask
from priorbounds.errors import ImproperError

#: Stands for an infinite weight where the largest lower weight is about 1.
CAP = 2.0**600


@dataclass(frozen=True)
class Scaled:
    """Finite weights, shaped (1 or rows, points), with the largest lower weight of a row near 1.

    None stands for ones as ``lower``, and for ``lower`` as ``upper``. The upper measure is ``k``
    times ``upper``, and the true weights are ``exp(log_scale)`` times these. Where L has no mass
    (``void``), every measure on the support of U is a member but for a factor, so ``lower`` is 1
    there and ``upper`` infinite.
    """

    lower: Array | None
    upper: Array | None
    k: float
    log_scale: Array
    void: Mask
    infinite: Mask | None = None

    def arrays(self, shape: tuple[int, ...]) -> tuple[Array | None, Array | None]:
        """``lower`` and ``upper`` with a row for each row of a bet."""
        lower, upper = (
            w if w is None or w.shape == shape else np.broadcast_to(w, shape)
            for w in (self.lower, self.upper)
        )
        return lower, upper

    def member(self, at_upper: Mask | bool) -> Array:
        """The weights of the measure that is U on the given points and L on the rest."""
        lower = 1.0 if self.lower is None else self.lower
        upper = self.k * (lower if self.upper is None else self.upper)
        if isinstance(at_upper, bool):
            return np.asarray(upper if at_upper else lower)
        return np.where(at_upper, upper, lower)

    def narrowed(self, mix: float) -> Scaled:
        """The class whose upper measure is mix U + (1 - mix) L."""
        if mix == 1:
            return self
        if self.upper is None:
            return replace(self, k=mix * self.k + (1 - mix))
        return replace(self, upper=mix * self.member(True) + (1 - mix) * self.member(False), k=1.0)

    def totals(self, b: Array) -> Array:
        """L(b) for each row. Points of no weight, added at the end, change no bit of it."""
        sums = self.signed_sums(b)
        return np.asarray(sums[0] - sums[1])

    def signed_sums(self, b: Array) -> Array:
        """L(b+), L((-b)+), U(b+) and U((-b)+) for each row."""
        sums = np.empty((4, len(b)))
        roots.signed_sums(b, *self.arrays(b.shape), 1, None, sums)
        with np.errstate(over="ignore"):
            sums[2:] *= self.k
        if self.infinite is not None:
            sums[2, np.any(self.infinite & (b > 0), axis=1)] = np.inf
            sums[3, np.any(self.infinite & (b < 0), axis=1)] = np.inf
        return sums


@dataclass(frozen=True)
class Weights:
    """L and U on points, shaped (1 or rows, points), and as logarithms if ``log``.

    None stands for ones as ``lower``, and for ``k`` times ``lower`` as ``upper``. Both are
    multiplied by ``exp(log_scale)``.
    """

    lower: Array | None
    upper: Array | None = None
    k: float = 1.0
    log: bool = False
    log_scale: float | Array = 0.0

    @lazy
    def base(self) -> Weights:
        """L alone."""
        return replace(self, upper=None, k=1.0)

    @lazy
    def top(self) -> Weights:
        """U alone, less the factor k and any infinite weights."""
        if self.upper is None:
            return self.base
        finite = np.where(np.isposinf(self.upper), -np.inf if self.log else 0.0, self.upper)
        return replace(self.base, lower=finite)

    @lazy
    def live(self) -> Mask | None:
        """The points that some member weighs, or None if that is all of them."""
        top = self.lower if self.upper is None else self.upper
        if top is None:
            return None
        live = top > (-np.inf if self.log else 0)
        return None if live.all() else live

    def logs(self, n: int) -> tuple[Array, Array]:
        """log l and log u, less ``log_scale``."""
        with np.errstate(divide="ignore"):
            lower, upper = (
                w if w is None or self.log else np.log(w) for w in (self.lower, self.upper)
            )
        lower = np.zeros((1, n)) if lower is None else lower
        if upper is None:
            upper = np.add(lower, np.log(self.k), out=lower.copy(), where=lower > -np.inf)
        return lower, upper

    def tilted(self, log_factor: Array) -> Weights:
        """Both measures times ``exp(log_factor)``: Bayes' theorem."""
        peak = np.max(
            log_factor, initial=-np.inf, where=True if self.live is None else self.live[0]
        )
        peak = np.nan_to_num(peak, neginf=0.0)
        with np.errstate(invalid="ignore"):  # an infinite weight times zero is zero
            lower, upper = (
                np.where(log_factor > -np.inf, w + (log_factor - peak), -np.inf)
                for w in self.logs(len(log_factor))
            )
        return Weights(
            lower, None if self.upper is None else upper, self.k, True, self.log_scale + peak
        )

    def restricted(self, event: Mask) -> Weights:
        """Both measures on an event alone. Plain weights stay plain, and so exact."""
        nothing = -np.inf if self.log else 0.0
        lower = np.where(event, float(not self.log) if self.lower is None else self.lower, nothing)
        upper = None if self.upper is None else np.where(event, self.upper, nothing)
        return replace(self, lower=np.atleast_2d(lower), upper=upper)

    @lazy
    def scaled(self) -> Scaled:
        lower, upper, shift, void = self._near_one()
        log_scale = self.log_scale + shift
        if upper is None and self.k < np.inf:
            return Scaled(lower, None, self.k, log_scale, void)
        assert lower is not None  # `weights_of` spells out the ones where k is infinite
        live = np.ones_like(lower, bool) if self.live is None else self.live
        if upper is None:
            upper = np.where(live, np.inf, 0.0)
        if void.any():
            lower = np.where(void[:, None], live, lower)
            upper = np.where(void[:, None] & live, np.inf, upper)
        if upper.max() < CAP:
            return Scaled(lower, upper, 1.0, log_scale, void)
        return Scaled(lower, np.minimum(upper, CAP), 1.0, log_scale, void, upper >= CAP)

    def _near_one(self) -> tuple[Array | None, Array | None, Array, Mask]:
        if self.lower is None:
            return None, None, np.zeros(1), np.zeros(1, bool)
        peak = self.lower.max(axis=1, keepdims=True)
        void = peak == (-np.inf if self.log else 0)
        with np.errstate(over="ignore"):
            if self.log:
                shift = np.where(void, 0.0, peak)
                lower, upper = (
                    w if w is None else np.exp(w - shift) for w in (self.lower, self.upper)
                )
            else:  # by a power of two, which is exact
                power = np.frexp(peak)[1]
                shift = power * np.log(2)
                lower, upper = (
                    w if w is None else np.ldexp(w, -power) for w in (self.lower, self.upper)
                )
        return lower, upper, shift[:, 0], void[:, 0]


def weights_of(lower: Array | None, upper: Array | None, k: float, log: bool, n: int) -> Weights:
    """`Weights` from checked arrays with their points last, in any layout."""
    if lower is None and k == np.inf:
        lower, log = np.ones(n), False
    lower, upper = (
        w if w is None else np.array(w, np.float64, order="C").reshape(-1, n)
        for w in (lower, upper)
    )
    if lower is not None and upper is not None and lower.shape != upper.shape:
        lower, upper = (np.ascontiguousarray(w) for w in np.broadcast_arrays(lower, upper))
    weights = Weights(lower, upper, k, log)
    if weights.live is not None and not weights.live.any(axis=1).all():
        raise ValueError(
            "The weights are all zero, so there is no mass. Some point needs a positive weight."
        )
    return weights


def class_ratio(k: Any, lower: Any, upper: Any) -> float:
    """k where that is how the class is given, and 1 where it is given by both weights."""
    if k is not None and upper is None:
        return _checks.ratio_k(k)
    if k is None and lower is not None and upper is not None:
        return 1.0
    given = [name for name, x in [("k", k), ("lower", lower), ("upper", upper)] if x is not None]
    raise ValueError(
        "Give k (and lower, if the points differ in weight), or both lower and upper. "
        f"Got {' and '.join(given) or 'none of them'}."
    )


def check_weights(lower: Array | None, upper: Array | None, log: bool) -> None:
    """Raise unless 0 <= lower <= upper, with lower finite."""
    for name, w in [("lower", lower), ("upper", upper)]:
        if w is not None:
            _checks.refuse(np.isnan(w), w, f"{name} is NaN", "Every weight must be a number.")
        if w is not None and not log:
            remedy = "Weights cannot be negative; for logarithms, pass log=True."
            _checks.refuse(w < 0, w, f"{name} is negative", remedy)
    if lower is not None and np.isposinf(lower).any():
        raise ImproperError(
            f"lower is infinite at {_checks.locate(np.isposinf(lower))}, so no member is proper. "
            "Leave those points out, or give them a finite lower weight."
        )
    if lower is not None and upper is not None and (below := upper < lower).any():
        low, high = (w.flat[np.argmax(below)] for w in np.broadcast_arrays(lower, upper))
        raise ValueError(
            f"upper is below lower at {_checks.locate(below, f'{high} < {low}')}. "
            "Every point needs lower <= upper."
        )
