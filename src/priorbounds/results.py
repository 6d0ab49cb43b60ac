"""What questions return: numbers, their errors, and whether to believe them."""

import enum
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from priorbounds._checks import some
from priorbounds.errors import warn_unreliable


class Fault(enum.IntEnum):
    """Why an answer is unreliable. Where several hold, the greatest is reported."""

    NONE = 0
    NOT_NORMAL = enum.auto()
    EXTRAPOLATED = enum.auto()
    FEW_BEYOND = enum.auto()
    HEAVY_TAILS = enum.auto()
    UNSEEN = enum.auto()
    SLOW = enum.auto()
    DISAGREE = enum.auto()
    DIVERGENT = enum.auto()
    CONSTANT = enum.auto()
    UNRESOLVED = enum.auto()
    NO_MEAN = enum.auto()
    NON_FINITE = enum.auto()


_EXPLANATIONS = {
    Fault.NONE: ("", ""),
    Fault.NOT_NORMAL: ("far from normal", "Use mean(), which is exact."),
    Fault.EXTRAPOLATED: (
        "decided by an extrapolated tail",
        "Widen the range of the marginal, or condition on a set inside it.",
    ),
    Fault.FEW_BEYOND: (
        "too few effective draws beyond the bound",
        "Take more draws, or use a smaller k.",
    ),
    Fault.HEAVY_TAILS: (
        "tails too heavy for the estimate",
        "Ask for a quantile or a probability; if the draws are weighted, refit without weights.",
    ),
    Fault.UNSEEN: (
        "the prior gives weight to places with no draws",
        "Refit under the upper prior, or one like it.",
    ),
    Fault.SLOW: ("too few effective draws", "Run the chains for longer."),
    Fault.DISAGREE: (
        "chains disagree or drift",
        "Run the chains for longer, and check that the posterior is proper.",
    ),
    Fault.DIVERGENT: (
        "the sampler diverged",
        "Refit without divergences, and check that the posterior is proper.",
    ),
    Fault.CONSTANT: (
        "every draw is the same",
        "Unless the quantity is fixed, the draws have not seen it vary: take more.",
    ),
    Fault.UNRESOLVED: ("the integrals did not converge", "Ask for it alone, to see why."),
    Fault.NO_MEAN: ("it has no mean", "Ask for a quantile."),
    Fault.NON_FINITE: ("draws are not finite", "Find out why the fit produced them."),
}
_REASONS = np.array([_EXPLANATIONS[fault][0] for fault in Fault], dtype=object)


def reasons(faults: Any) -> Any:
    """The words for each fault."""
    return _REASONS[faults]


def warn_of(faults: Any, labels: Sequence[str]) -> None:
    """Give one warning for all faults, which are shaped (..., quantity)."""
    if not faults.any():
        return
    worst = np.reshape(faults, (-1, len(labels))).max(axis=0, initial=0)
    parts = []
    for fault in np.unique(worst[worst > 0]):
        reason, remedy = _EXPLANATIONS[Fault(fault)]
        parts.append(
            f"{some([labels[i] for i in np.flatnonzero(worst == fault).tolist()])}: {reason}."
        )
        parts.append(remedy)
    share = f"{np.count_nonzero(worst)} of {len(labels)} quantities"
    opening = f"The answers for {share} are" if len(labels) > 1 else "The answer is"
    warn_unreliable(f"{opening} unreliable. {' '.join(parts)}")


def digits(value: float, error: float) -> str:
    """``value`` down to the place of its error's leading digit."""
    if not math.isfinite(value) or error == 0:
        return f"{value:.15g}"
    if not math.isfinite(error):
        return f"{value:.4g}"
    place = math.floor(math.log10(float(f"{error:.0e}")))
    rounded = round(value, -place) + 0.0
    lead = math.floor(math.log10(abs(rounded))) if rounded else place
    if -5 <= lead < 9 and place <= 3:
        return f"{rounded:.{min(max(-place, 0), 15 - lead)}f}"
    return f"{rounded:.{min(max(lead - place, 0), 15)}e}" if rounded else "0"


def _with_error(value: float, error: float) -> str:
    if error == 0 or not math.isfinite(error):
        return digits(value, error)
    return f"{digits(value, error)} ± {digits(error, error)}"


class _Printed:
    """Prints a line for each entry of a result."""

    reliable: Any
    reason: Any

    def _entry(self, index: tuple[int, ...]) -> str:
        raise NotImplementedError

    def _line(self, index: tuple[int, ...]) -> str:
        if np.asarray(self.reliable)[index]:
            return self._entry(index)
        reason = np.broadcast_to(self.reason, np.shape(self.reliable))[index]
        return f"{self._entry(index)} unreliable: {reason}"

    def __repr__(self) -> str:
        shape, size, name = np.shape(self.reliable), np.size(self.reliable), type(self).__name__
        if not shape:
            return f"{name}({self._line(())})"
        lines = [f"{name} of shape {shape}"]
        for flat in range(size) if size <= 20 else (*range(5), *range(size - 5, size)):
            index = tuple(int(i) for i in np.unravel_index(flat, shape))
            lines.append(f"  {list(index)}  {self._line(index)}")
        if size > 20:
            lines.insert(6, f"  ... ({size - np.count_nonzero(self.reliable)} unreliable in all)")
        return "\n".join(lines)


@dataclass(frozen=True, repr=False)
class Bounds(_Printed):
    """The least and greatest answer over an interval of measures. Unpacks as ``lower, upper``.

    Each field is a scalar, or an array of the bet's shape.

    Attributes
    ----------
    lower, upper
        The bounds. An infinite bound is ``inf``.
    lower_error, upper_error
        A standard error under Monte Carlo, an estimated bound under quadrature, 0 on a finite
        space, and ``inf`` where the answer is unreliable.
    reliable
        Whether the points support the answer and its errors.
    reason
        Why not, where they do not.
    """

    lower: Any
    upper: Any
    lower_error: Any = 0.0
    upper_error: Any = 0.0
    reliable: Any = True
    reason: Any = field(default="", kw_only=True)

    def __iter__(self) -> Iterator[Any]:
        return iter((self.lower, self.upper))

    def _entry(self, index: tuple[int, ...]) -> str:
        fields = (self.lower, self.lower_error, self.upper, self.upper_error)
        low, low_error, high, high_error = (float(np.asarray(x)[index]) for x in fields)
        return f"[{_with_error(low, low_error)}, {_with_error(high, high_error)}]"


@dataclass(frozen=True, repr=False)
class Estimate(_Printed):
    """A ``value`` with an ``error``, ``reliable`` and ``reason`` like those of `Bounds`."""

    value: Any
    error: Any = 0.0
    reliable: Any = True
    reason: Any = field(default="", kw_only=True)

    def __float__(self) -> float:
        return float(self.value)

    def _entry(self, index: tuple[int, ...]) -> str:
        value, error = (float(np.asarray(x)[index]) for x in (self.value, self.error))
        return _with_error(value, error)
