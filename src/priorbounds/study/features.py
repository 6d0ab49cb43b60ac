"""Find the narrow features of a prior, and of a bet, that a study's posteriors may meet.

One posterior is swept for them. Thousands cannot each afford that, but they share their prior and
their bet, so those are swept once at each scale around the truth, and what is found becomes hints.
"""

from __future__ import annotations

import numpy as np

from priorbounds._types import Array
from priorbounds.errors import AccuracyError
from priorbounds.integrate.integrand import bet_on
from priorbounds.integrate.integrator import Integrator
from priorbounds.integrate.islands import line_through
from priorbounds.integrate.settings import Settings
from priorbounds.integrate.steps import ONE_STEP, standouts
from priorbounds.measures.measure import Measure
from priorbounds.measures.pair import Pair
from priorbounds.measures.space import Space
from priorbounds.measures.supports import Real
from priorbounds.points.functions import Term

_ZOOM = 30  # from one scale to the next
_MOST = 12  # hints at one scale


def with_hints(pair: Pair, bet: Term, truth: Array, spreads: Array) -> Pair | None:
    """The pair with hints, or None if its features are too many for that.

    ``spreads`` holds the sds of some typical posteriors, shaped (size, coordinate), or NaN.
    """
    hints = []
    for axis, support in enumerate(pair.space.axes):
        known = spreads[(spreads[:, axis] > 0) & (spreads[:, axis] < np.inf), axis]
        scale = 3 * known.max(initial=0.0) * isinstance(support, Real)
        while scale > known.min(initial=np.inf) / 3:
            measures = [
                _through(pair, row, truth, axis, scale) for row in range(1 + (pair.k is None))
            ]
            found = [_narrow_places(measure, scale) for measure in measures]
            found += [find(pair.space, bet, truth, axis, scale) for find in (_steps, _spikes)]
            for places in found:
                if len(places) > _MOST:
                    return None
                hints += [np.where(np.arange(len(truth)) == axis, x, np.nan) for x in places]
            scale /= _ZOOM
    return pair.hinted(np.reshape(hints, (-1, len(truth))))


def _steps(space: Space, bet: Term, truth: Array, axis: int, scale: float) -> list[float]:
    """Where a bet that is constant in stretches steps along one axis, if more than once."""
    support, near = space.axes[axis], np.geomspace(1e-9, 1e-3, 500)
    x = truth[axis] + scale * np.union1d(np.linspace(-3, 3, 2**15), np.append(-near, near))
    x = x[(x > support.low) & (x < support.high)]
    b = bet_on(bet, space, line_through(truth, axis, x)).rows
    steps = np.abs(np.diff(np.nan_to_num(b / 2))) > 0
    counts = np.count_nonzero(steps, axis=1)
    return list(x[1:][steps[(counts > 1) & (counts < len(x) // 8)].any(axis=0)].tolist())


def _spikes(space: Space, bet: Term, truth: Array, axis: int, scale: float) -> list[float]:
    """Where a bet has spikes or notches along one axis. A lone step or kink needs no hint."""
    support, places = space.axes[axis], list[float]()
    x = truth[axis] + scale * np.linspace(-3, 3, 2**15 if callable(bet.bet) else 0)
    x, wide = x[(x > support.low) & (x < support.high)], False
    for stride in (1, 4, 16):
        own = x[::stride]
        marked = standouts([bet], space, line_through(truth, axis, own))
        for first, end in np.flatnonzero(np.diff(marked)).reshape(-1, 2).tolist():
            wide |= end - first > ONE_STEP
            if not any(own[first] < place < own[end] for place in places):
                places.append(float(own[(first + end + 1) // 2]))
            if len(places) > _MOST:
                return places
    return places if wide or len(places) > 1 else []


def _through(pair: Pair, row: int, truth: Array, axis: int, scale: float) -> Measure:
    """L or U along one axis through the truth, under a normal bell of this scale."""

    def log_density(x: Array) -> Array:
        coordinates = line_through(truth, axis, x)
        f = pair.log_densities(pair.space.points(coordinates))[row]
        bell = -0.5 * np.square((x - truth[axis]) / scale)
        return np.asarray(np.where(bell < -1e4, bell, f + bell))

    return Measure(log_density, Real(pair.space.axes[axis].low, pair.space.axes[axis].high))


def _narrow_places(measure: Measure, scale: float) -> list[float]:
    """Where a single line's grid had to break, or to cut far finer than the bell calls for."""
    integrator = Integrator(Pair.around(measure, 1.0), Settings(rtol=1e-8, seed=0))
    if integrator.hills.lone_mean(Term(None)):
        return []
    try:
        layout, grid, _ = integrator.quadrature.first
    except (ValueError, AccuracyError):  # if the posteriors meet this too, they will say so
        return []
    ends, mesh = np.unique(layout.axes[0].pieces), grid.inner.mesh
    edges = mesh.x[mesh.firsts]
    widths, middles = np.diff(edges), edges[:-1] / 2 + edges[1:] / 2
    room = np.minimum(np.abs(middles[:, None] - ends).min(axis=1), scale)
    fine = np.where((np.diff(mesh.firsts) > 2) & (widths < room / 8), widths, np.inf)
    padded = np.concatenate([[np.inf], fine, [np.inf]])
    finest = np.flatnonzero((fine < padded[:-2]) & (fine <= padded[2:]))
    places = [x for x in ends[1:-1].tolist() if x]
    peaks = len(places)
    for i in finest[np.argsort(fine[finest])].tolist():
        if all(abs(middles[i] - x) > max(4 * fine[i], scale / 100) for x in places):
            places.append(float(middles[i]))
    return places[: max(peaks, _MOST)]  # cells find a jump unaided, but not a peak
