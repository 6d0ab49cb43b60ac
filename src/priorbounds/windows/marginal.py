"""`marginal`: the density of one bet under a measure that may be improper."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from priorbounds import _checks
from priorbounds._types import Array, Bet
from priorbounds.errors import AccuracyError, ImproperError
from priorbounds.integrate.first import line_masses
from priorbounds.integrate.integrand import Integrand, bet_on
from priorbounds.integrate.settings import MAX_SIZE, Settings, fresh_seed
from priorbounds.measures.pair import Pair
from priorbounds.measures.supports import Integer, Real
from priorbounds.points.functions import Term
from priorbounds.sampling import rays
from priorbounds.sampling.sampler import Sampler
from priorbounds.sampling.spikes import with_spikes
from priorbounds.sampling.target import Target
from priorbounds.windows.chains import by_windows
from priorbounds.windows.curve import Marginal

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
    pair, term, limits = Pair.around(measure, 1.0), Term(bet), (float(ends[0]), float(ends[1]))
    if pair.atoms:
        raise ValueError("The measure has point masses, so it has no density.")
    sampler = Sampler(Integrand(with_spikes(pair)), Settings(seed=fresh_seed(rng)))
    target = sampler.target
    values = term.on(pair.space.points(target.coordinates(np.zeros((1, target.size)))[0]))
    if len(values.labels) > 1:
        raise ValueError(f'The bet has {len(values.labels)} entries. Choose one, as in "theta[0]".')

    def at(x: Array) -> Array:
        return np.asarray(bet_on(term, pair.space, x).rows[0])

    found = _by_quadrature(target, at, limits) if target.size <= 2 else None
    found = found or _by_sampling(sampler, lambda z: at(target.coordinates(z)[0]), limits, draws)
    label = values.labels[0]
    own = (
        pair.space.axes[pair.space.labels.index(label)]
        if label in pair.space.labels and not callable(bet)
        else Real()
    )
    return replace(found, label=label, support=Real(own.low, own.high))


def _no_marginal(where: str) -> ImproperError:
    return ImproperError(
        f"The bet has no marginal: with it held in the range, the mass is infinite as {where}. "
        "Take the marginal of the parameter that diverges, or bound that with .given(...)."
    )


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
        raise _no_marginal(where)
    if not mode.converged:  # as on a plateau
        mode = replace(mode, frame=np.diag(np.clip(np.linalg.norm(mode.frame, axis=1), 1e-3, 1)))
    return by_windows(target, bet, between, mode, size, rng)


def _deciding_axis(target: Target, at: Callable[[Array], Array]) -> tuple[int, Array, Array] | None:
    """A coordinate in which the bet is monotone, and a table of both, if there is one."""
    steps = np.sinh(np.linspace(-690, 690, 20_001) / 100) * 1.3 + 0.01
    for axis in range(target.size):
        reach = steps if target.constrained[axis] else np.sinh(steps / 4)
        tables = []
        for other in (-2.3, 0.2, 1.9)[: 1 + 2 * (target.size - 1)]:
            z = np.full((len(steps), target.size), other)
            z[:, axis] = reach
            x, log_jacobian = target.coordinates(z)
            places, first = np.unique(x[~np.isnan(log_jacobian), axis], return_index=True)
            tables.append(at(x[~np.isnan(log_jacobian)][first]))
        usable = np.isfinite(tables[0])
        changes = np.sign(np.diff(tables[0][usable]))
        if (
            all(np.array_equal(t, tables[0], True) for t in tables)
            and np.any(changes)
            and np.ptp(changes[changes != 0]) == 0
            and np.mean(changes != 0) > 0.05
        ):
            order = slice(None, None, int(changes[changes != 0][0]))
            return axis, places[usable][order], tables[0][usable][order]
    return None


def _by_quadrature(
    target: Target, at: Callable[[Array], Array], between: tuple[float, float]
) -> Marginal | None:
    if (decided := _deciding_axis(target, at)) is None:
        return None
    axis, places, table = decided
    span, whole = (
        between[1] - between[0],
        isinstance(target.integrand.pair.space.axes[axis], Integer),
    )
    if between[0] < table[0] - 1e-9 * span or between[1] > table[-1] + 1e-9 * span:
        raise ValueError(
            f"between is {between}, but the bet only runs from {table[0]:g} to {table[-1]:g}."
        )
    origin = target.coordinates(np.zeros((1, target.size)))[0]

    def bet(x: Array) -> Array:
        coordinates = np.repeat(origin, len(x), axis=0)
        coordinates[:, axis] = x
        return at(coordinates)

    def inverse(b: Array) -> Array:
        index = np.clip(np.searchsorted(table, b), 1, len(table) - 1)
        low, high = places[index - 1], places[index]
        for _ in range(60):
            middle = np.round(low / 2 + high / 2) if whole else low / 2 + high / 2
            low, high = (
                np.where(under := bet(middle) < b, middle, low),
                np.where(under, high, middle),
            )
        return np.asarray(high)

    def curve(b: Array) -> Array:
        """Rows of the bet, its log density and the error of that."""
        x = inverse(np.clip(b, between[0] + 1e-9 * span, between[1] - 1e-9 * span))
        (low, high), x = np.sort(places[[0, -1]]), np.unique(x)
        step = 1e-5 * np.minimum(
            np.minimum(x - low, high - x),
            np.abs(inverse(bet(x) + span / 50) - x) + np.abs(x - inverse(bet(x) - span / 50)),
        )
        step = np.maximum(step, 1.0 if whole else 4 * np.spacing(np.abs(x)))
        left, right = np.maximum(x - step, low), np.minimum(x + step, high)
        masses, errors, where = line_masses(target.integrand, axis, x)
        if where:
            raise _no_marginal(where)
        return np.array(
            [bet(x), masses - np.log(np.abs(bet(right) - bet(left)) / (right - left)), errors]
        )

    return _traced(curve, between)


def _traced(curve: Callable[[Array], Array], between: tuple[float, float]) -> Marginal:
    """Halve the steps of a grid wherever a straight line would miss the curve."""
    table, wanted = np.empty((3, 0)), np.linspace(*between, 257)
    while len(wanted) and table.shape[1] < 4000:
        size, table = table.shape[1], np.hstack([table, curve(wanted)])
        table = table[:, np.unique(table[0], return_index=True)[1]]
        x, values, errors = table
        if not np.all(values > -np.inf):
            raise ValueError(
                f"The density is zero at {x[np.argmin(values)]:g}. "
                "Narrow between to where it is not."
            )
        slopes = np.diff(values) / np.diff(x)
        bends = np.pad(np.abs(np.diff(slopes)) / (x[2:] - x[:-2]), 1, "edge")
        misses = np.maximum(bends[1:], bends[:-1]) * np.diff(x) ** 2 / 4
        rough = (misses > 1e-4 + 1e-5 * (values.max() - values[1:])) & (
            np.diff(x) > 1e-7 * np.ptp(between)
        )
        wanted = (x[1:] + x[:-1])[rough & (table.shape[1] > size)] / 2
    if errors.max() > 0.01:
        raise AccuracyError(
            f"Quadrature did not converge where the bet is {x[np.argmax(errors)]:g}."
        )
    half = errors + 1e-8 + 2 * np.maximum(np.append(misses, 0), np.append(0, misses))
    values[[0, -1]] += slopes[[0, -1]] * (between - x[[0, -1]])
    x[[0, -1]] = between
    return Marginal(
        x,
        values - values.max(),
        half,
        x,
        (errors + 1e-8) * np.array([[1.0], [-1.0]]) * np.linspace(-1, 1, len(x)),
    )
