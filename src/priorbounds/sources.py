"""Intervals of measures from points that the user has: a finite space, or draws."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import ArrayLike

from priorbounds import _checks
from priorbounds._types import Array
from priorbounds.draws.chains import chains_of
from priorbounds.draws.containers import draws_of, points_of
from priorbounds.draws.reweighting import reweighted
from priorbounds.draws.varied import varying
from priorbounds.interval import MeasureInterval
from priorbounds.points.finite import FiniteSpace
from priorbounds.points.named import size_of
from priorbounds.points.weights import check_weights, class_ratio, weights_of


def from_weights(
    points: Any,
    *,
    k: float | None = None,
    lower: ArrayLike | None = None,
    upper: ArrayLike | None = None,
    log: bool = False,
) -> MeasureInterval:
    """Every measure on a finite space with weights from lower to upper. Answers are exact.

    Parameters
    ----------
    points
        An array with points along its first axis, a mapping of such arrays, or a DataFrame.
    k, lower, upper, log
        As in `mean_bounds`, with a weight for each point.

    Examples
    --------
    >>> from_weights([0, 1, 2, 3], k=3).probability(lambda t: t >= 2)
    Bounds([0.25, 0.75])
    """
    ratio, own = class_ratio(k, lower, upper), points_of(points)
    n = size_of(own)
    low, high = _one_each(lower, "lower", n), _one_each(upper, "upper", n)
    check_weights(low, high, log)
    return MeasureInterval._of(FiniteSpace(own, weights_of(low, high, ratio, log, n)))


def _one_each(weights: ArrayLike | None, name: str, n: int) -> Array | None:
    array = None if weights is None else _checks.floats(weights, name)
    if array is not None and array.shape != (n,):
        raise ValueError(
            f"{name} has shape {array.shape}, but needs a weight for each of {n} points."
        )
    return array


def from_draws(
    draws: Any,
    *,
    k: float | None = None,
    prior: MeasureInterval | None = None,
    fitted: Any = None,
    vary: str | Sequence[str] | None = None,
    log_weights: ArrayLike | None = None,
) -> MeasureInterval:
    """The posteriors of every prior whose odds differ from the fitted prior's by at most k.

    Parameters
    ----------
    draws
        An array shaped (draw,) or (chain, draw, ...), a mapping of such arrays, a DataFrame, an
        ArviZ DataTree or InferenceData, an xarray Dataset, an emcee sampler, a NumPyro MCMC, or
        the result of `read_draws`.
    k
        The most by which the prior odds between any two sets may change. Half to double the
        density is k = 4.
    prior, fitted
        In place of ``k``: an interval of priors for some parameters, and their marginal prior in
        the fit, as a measure or a SciPy distribution.
    vary
        Up to three scalars whose marginal prior is in doubt. The prior of the others, given those,
        stays as fitted. By default every prior varies or, with ``prior``, its parameters' does.
    log_weights
        Importance weights that turn the draws into the fitted posterior, up to a constant. By
        default, a table's column ``.log_weight``, if it has one.

    Examples
    --------
    >>> import numpy as np
    >>> draws = np.random.default_rng(1).normal(size=(4, 1000))
    >>> from_draws(draws, k=2).mean()
    Bounds([-0.29 ± 0.02, 0.27 ± 0.02])
    """
    if (k is None) == (prior is None) or (prior is None) != (fitted is None):
        raise ValueError(
            "Give k, the most by which the prior odds may change, such as k=2. Or give both prior, "
            "an interval of priors, and fitted, the prior that the draws were made under."
        )
    names = _checks.names(vary, "vary")
    chains = chains_of(draws_of(draws), 1.0 if k is None else _checks.ratio_k(k), log_weights)
    if prior is None:
        return MeasureInterval._of(chains if names is None else varying(chains, names))
    if not isinstance(prior, MeasureInterval):
        raise TypeError(
            f"prior must be a MeasureInterval, not {prior!r:.60}. For one prior, "
            "use MeasureInterval.around(prior, k=1)."
        )
    return MeasureInterval._of(reweighted(chains, prior._model("prior").hinted, fitted, names))
