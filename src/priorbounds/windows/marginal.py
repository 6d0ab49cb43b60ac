"""`marginal`: the density of one bet under a measure that may be improper."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from priorbounds import _checks
from priorbounds._types import Array, Bet
from priorbounds.errors import AccuracyError, no_marginal
from priorbounds.integrate.integrand import Integrand, bet_on
from priorbounds.integrate.settings import MAX_SIZE, Settings, fresh_seed
from priorbounds.measures.pair import Pair
from priorbounds.measures.pointwise import checked
from priorbounds.measures.supports import Real
from priorbounds.points.functions import Term
from priorbounds.sampling import rays
from priorbounds.sampling.modes import heavy
from priorbounds.sampling.sampler import Sampler
from priorbounds.sampling.spikes import with_spikes
from priorbounds.windows.chains import ONE_MODE, by_windows
from priorbounds.windows.curve import Marginal
from priorbounds.windows.traced import Monotone, by_quadrature

_OnUnconstrained = Callable[[Array], Array]


def marginal(
    measure: Any, bet: Bet = None, *, between: Any, size: int = 200_000, rng: Any = None
) -> Marginal:
    """The density of a scalar bet over a range, however far under its mode it falls.

    In one or two parameters, a bet that rises or falls with one of them gets its marginal by
    quadrature. Any other is sampled in windows, which are glued.

    Parameters
    ----------
    measure
        A measure, proper or not. The part of it in the range must have finite mass.
    bet
        A parameter's name or label, or a function. The density is on the bet's own scale.
    between
        The ``(low, high)`` range of the bet.
    size, rng
        The number of draws and the seed, if it samples. It may take a fifth more at the ends.

    Examples
    --------
    >>> import priorbounds as pb
    >>> marginal(pb.scale_invariant().update(np.negative), np.log, between=(-30, 3)).ends
    ('flat', 'falling')
    """
    ends, draws = _checks.floats(between, "between"), _checks.count(size, "size", 1000)
    if ends.shape != (2,) or not -np.inf < ends[0] < ends[1] < np.inf:
        raise ValueError(f"between must be a finite (low, high) with low < high, not {between!r}.")
    if draws > MAX_SIZE:
        raise ValueError(f"size is {draws:,}, past the limit of {MAX_SIZE:,} draws.")
    pair, limits = Pair.around(measure, 1.0), (float(ends[0]), float(ends[1]))
    term = checked(Term(bet), pair.space)
    if pair.atoms:
        raise ValueError("The measure has point masses, so it has no density.")
    sampler = Sampler(Integrand(with_spikes(pair)), Settings(seed=fresh_seed(rng)))
    target = sampler.target
    values = term.on(pair.space.points(target.coordinates(np.zeros((1, target.size)))[0]))
    if len(values.labels) > 1:
        raise ValueError(f'The bet has {len(values.labels)} entries. Choose one, as in "theta[0]".')

    def at(x: Array) -> Array:
        return np.asarray(bet_on(term, pair.space, x).rows[0])

    if target.size <= 2 and (monotone := Monotone.found(target, at)):
        found = by_quadrature(monotone, limits)
    else:
        found = _by_sampling(sampler, lambda z: at(target.coordinates(z)[0]), limits, draws)
    label = values.labels[0]
    own = (
        pair.space.axes[pair.space.labels.index(label)]
        if label in pair.space.labels and not callable(bet)
        else Real()
    )
    return replace(found, label=label, support=Real(own.low, own.high))


def _by_sampling(
    sampler: Sampler, bet: _OnUnconstrained, between: tuple[float, float], size: int
) -> Marginal:
    rng, target = np.random.default_rng(sampler.settings.seed), sampler.target
    mode = sampler.modes[0][0]

    def stays(places: Array) -> Any:
        """Whether the bet at the end of a ray is still in the range, or still where it began."""
        b, start = bet(places), bet(mode.place[None])[0]
        return (b >= between[0]) & (b <= between[1]) | (np.abs(b - start) < 1e-6 * np.ptp(between))

    if where := rays.probe(target, 0, mode, rng, stays).infinite:
        raise no_marginal(where)
    modes = [sampler.modes[0][i] for i in heavy(sampler.modes[0])]
    others = [other for other in modes if other is not mode and other.converged]
    if others and np.ptp([x.log_volume for x in modes]) > 4:
        raise AccuracyError(f"No chain would pass between a spike and a slab. {ONE_MODE}".strip())
    if not mode.converged:  # as on a plateau
        mode = replace(mode, frame=np.diag(np.clip(np.linalg.norm(mode.frame, axis=1), 1e-3, 1)))
    return by_windows(target, bet, between, [mode, *others[:7]], size, rng)
