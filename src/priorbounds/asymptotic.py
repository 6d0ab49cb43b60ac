"""The constants of a normal posterior under L <= Q <= kL: Examples 4.2 and 4.4."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from priorbounds import _checks
from priorbounds._types import Array


def gamma(k: ArrayLike) -> Any:
    """The half-range of the mean, in standard deviations (Table 1).

    It solves gamma = (k - 1) E(Z - gamma)+ for a standard normal Z.

    Examples
    --------
    >>> gamma([1, 2, 10]).round(3)
    array([0.   , 0.276, 0.901])
    """
    from scipy.special import erfcx

    def step(x: Array, excess: Array) -> Array:
        mills = np.sqrt(np.pi / 2) * erfcx(x / np.sqrt(2))
        density = excess * np.exp(-x * x / 2) / np.sqrt(2 * np.pi)
        return np.asarray(density / (1 + density * mills))

    return _iterate(step, k, 0.0, np.inf)


def deltas(k: ArrayLike) -> tuple[Any, Any]:
    """The least and greatest standard deviation, in standard deviations (Table 2).

    Examples
    --------
    >>> [round(delta, 3) for delta in deltas(2)]
    [0.84, 1.174]
    """
    from scipy.special import gammainc, gammaincc

    def stepper(share: Callable[..., Any]) -> Callable[[Array, Array], Array]:
        """The root mean square of the member that is U on a share of |Z| cut at delta."""

        def step(delta: Array, excess: Array) -> Array:
            half = delta * delta / 2
            square: Array = (1 + excess * share(1.5, half)) / (1 + excess * share(0.5, half))
            return np.sqrt(square)

        return step

    return _iterate(stepper(gammainc), k, 1.0, 0.0), _iterate(stepper(gammaincc), k, 1.0, np.inf)


def _iterate(
    step: Callable[[Array, Array], Array], k: ArrayLike, start: float, limit: float
) -> Any:
    """Newton's method of Theorem 4.1: each step is the answer of the member cut at the last."""
    ratios = _checks.floats(k, "k")
    if not np.all(ratios >= 1):
        _checks.ratio_k(ratios[~(ratios >= 1)][0])
    finite = ratios < np.inf
    excess, x = np.where(finite, ratios - 1, 0), np.full(ratios.shape, start)
    while True:
        x, last = step(x, excess), x
        if np.all(np.abs(x - last) <= 1e-9 * x):  # the error is squared at each step
            x = np.where(finite, x, limit)
            return x if x.ndim else float(x)
