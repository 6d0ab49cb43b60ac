"""Densities under quadrature: a parameter's own, or else the slope of the mass beyond a cut."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from priorbounds._types import Array
from priorbounds.bounds.density import shares
from priorbounds.bounds.quantile import quantile
from priorbounds.integrate.quadrature import Quadrature
from priorbounds.measures.supports import Real
from priorbounds.points.functions import Term
from priorbounds.points.payoffs import Answers, Optimum, Payoffs
from priorbounds.points.source import Query

_OFFSETS = np.array([-2.0, -1, 1, 2])
_MOST_SHRINKS = 7


def densities(
    quadrature: Quadrature, answer: Callable[[Query], Answers], term: Term, places: Array
) -> Answers:
    quartiles = answer(Query(partial(quantile, levels=np.array([0.25, 0.75])), term, rough=True))
    found = np.empty((2, len(places), 2, len(quartiles.labels)))  # values and errors
    for row, (_, low, high, _) in enumerate(quartiles.values.T):
        own = _evaluated(quadrature, term.entry(row), places)
        if own is None:
            spread = np.ptp(np.nan_to_num(quartiles.values[:, row], posinf=high, neginf=low))
            if not 0 < spread < np.inf:
                raise ValueError(
                    f"{quartiles.labels[row]} has no density: half its mass is at one value."
                )
            ask = partial(_slopes, answer, term.entry(row), (low + high) / 2)
            own = np.stack([_differenced(ask, x, spread / 500) for x in places.tolist()], axis=1)
        found[..., row] = own
    values, errors = found.reshape(2, -1, found.shape[-1])
    return Answers(
        values, errors, np.zeros(values.shape, np.int8), quartiles.shape, quartiles.labels
    )


@np.errstate(all="ignore")
def _evaluated(quadrature: Quadrature, term: Term, places: Array) -> Array | None:
    """Values and errors, shaped (2, place, side), if the bet is a coordinate with a density."""
    pair, (_, grid, (error,)) = quadrature.integrand.pair, quadrature.first
    log_k = np.log(pair.k or 1)
    if (
        np.isin(places, pair.atoms).any()
        or grid.verdicts.any()
        or not np.isfinite(grid.log_masses + log_k).all()
    ):
        return None
    if (margin := quadrature.margin(term)) is None:
        return None
    axis, density = margin
    if not isinstance(support := pair.space.axes[axis], Real):
        return None
    # At an end of the support, two places just inside it show the limit.
    inward = (places == support.low) * 1.0 - (places == support.high)
    x = places + inward * np.maximum(np.spacing(np.abs(places)), 1e-200) * np.array([[1], [1024]])
    f, inside = (
        np.full((len(grid.log_masses), *x.shape), -np.inf),
        (x > support.low) & (x < support.high),
    )
    if inside.any():
        distinct, copies = np.unique(x[inside], return_inverse=True)
        f[:, inside] = density(distinct, np.zeros(len(distinct), np.intp))[:, copies]
    if np.isnan(f).any():
        return None
    f = np.where(np.abs(f[:, 0] - f[:, 1]) > 1e-6, np.inf * (f[:, 0] - f[:, 1]), f[:, 0])[[0, -1]].T
    values = np.exp(f - grid.log_masses[[-1, 0], 0] + [-log_k, log_k])
    sizes = 100 + np.abs(np.nan_to_num(f, posinf=0, neginf=0)) + np.abs(grid.log_masses).max()
    relative = error + quadrature.rtol * (pair.space.size > 1) + 1e-15 * sizes
    return np.array([values, np.where(values < np.inf, values * relative, 0.0)])


def _slopes(
    answer: Callable[[Query], Answers], term: Term, middle: float, x: float, step: float
) -> tuple[Array, Array]:
    """The slopes of the nearer tail's mass before, across and after x, and the noise in those."""
    side = 1.0 if x < middle else -1.0

    def tails(payoffs: Payoffs) -> list[Optimum]:
        switches = [side * (cut - payoffs.b) for cut in x + step * _OFFSETS]
        return shares(payoffs, [((switch > 0) * 1.0, switch) for switch in switches])

    found = answer(Query(tails, term))
    widths = np.diff(x + step * _OFFSETS)[:, None]
    with np.errstate(invalid="ignore"):
        slopes = np.abs(np.diff(found.values.reshape(4, 2), axis=0)) / widths
    return np.nan_to_num(slopes, nan=np.inf, posinf=np.inf), found.errors.reshape(4, 2).sum(
        0
    ) / step


@np.errstate(invalid="ignore")
def _differenced(
    slopes: Callable[[float, float], tuple[Array, Array]], x: float, step: float
) -> Array:
    """Values and errors of both bounds, from steps that shrink until the density is straight."""
    last = np.full(2, np.nan)
    for attempt in range(_MOST_SHRINKS + 1):
        (before, across, after), noise = slopes(x, step)
        bend, tilt = np.nan_to_num([before + after - 2 * across, after - before])
        steep = np.abs(tilt) > 0.05 * across + 2 * noise  # as at a jump, which no step resolves
        if not np.any(steep | (np.abs(bend) > 1e-3 * across + 2 * noise)):
            break
        if attempt == _MOST_SHRINKS or step < 1e-11 * abs(x):
            if np.all(across >= 2 * last):  # a pole or an atom
                return np.array([np.where(across > 0, np.inf, 0.0), np.zeros(2)])
            break
        last, step = across, step / 8
    return np.array(
        [np.maximum(across - bend / 12, 0), np.abs(bend) / 4 + np.abs(tilt) * steep + noise]
    )
