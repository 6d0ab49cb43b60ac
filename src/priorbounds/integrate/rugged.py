"""Search a rugged line from end to end, as when the parameter is a frequency.

Around a lesser peak all may look well, though another is higher by thousands. So a line whose
probes show several peaks is scanned until its turns are resolved, wherever the prior has mass.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from priorbounds._core.slopes import prominent
from priorbounds._types import Array
from priorbounds.errors import AccuracyError
from priorbounds.integrate.axis import axis_of
from priorbounds.integrate.integrand import Integrand
from priorbounds.integrate.islands import heights_at, line_through, zoomed
from priorbounds.measures.supports import Real

Heights = Callable[[Array], Array]
_MOST_POINTS, _MOST_TURNS, _ZOOMS = 2**22, 64, 4
_UNLIKELY = 25  # the log of a prior mass, under that beside the best peak, that is not scanned


def _heights(integrand: Integrand, point: Array, axis: int, x: Array) -> Array:
    return np.reshape(heights_at(integrand, line_through(point, axis, x.ravel()))[-1], x.shape)


def _probes(integrand: Integrand, point: Array, axis: int) -> tuple[Array, Array] | None:
    """Those along an axis through a point, and their heights, if they show several peaks."""
    support = integrand.pair.space.axes[axis]
    x = axis_of(type(support)(support.low, support.high), (), (), (), 1, 12).x
    f = _heights(integrand, point, axis, x)
    return (x, f) if prominent(f) > 1 else None


def rugged_axes(integrand: Integrand, point: Array) -> list[int]:
    return [axis for axis in range(len(point)) if _probes(integrand, point, axis)]


def too_many(integrand: Integrand, axis: int) -> AccuracyError:
    return AccuracyError(
        f"The density has more peaks along {integrand.pair.space.labels[axis]} than can be "
        "searched, or is noisy. Narrow its support, or give it a prior with lighter tails."
    )


@np.errstate(all="ignore")
def turns(integrand: Integrand, point: Array, axis: int) -> tuple[Array, Array]:
    """The highest peaks and the lowest troughs along an axis through a point, if it is rugged.

    Each is a row of three places that bracket it. A trough may be a peak where another parameter,
    such as an amplitude, has the other sign.
    """
    real = isinstance(integrand.pair.space.axes[axis], Real)
    if not (real and (probes := _probes(integrand, point, axis))):
        return np.empty((0, 3)), np.empty((0, 3))
    (x, f), heights = probes, partial(_heights, integrand, point, axis)
    prior = integrand.before_data()
    masses = _heights(prior, point, axis, x)
    masses = np.maximum(masses[1:], masses[:-1]) + np.log(np.diff(x))
    found = _scan(heights, x, np.maximum(f[1:], f[:-1]), masses)
    if found is None:
        raise too_many(integrand, axis)
    peaks, troughs = (_best(heights, found[:, found[4] == sign], sign) for sign in (1, -1))
    return peaks, troughs


def _scan(heights: Heights, x: Array, tops: Array, masses: Array) -> Array | None:
    """For each turn: its three places, its height, and 1 for a peak or -1 for a trough.

    Each gap between probes, with its ``tops`` and its prior's log ``masses``, is cut ever finer.
    """
    gaps, count, swing = np.flatnonzero(tops > -np.inf), 32, 0.0
    found = [np.empty((5, 0))]
    while len(gaps):
        if len(gaps) * count > _MOST_POINTS:
            return None
        steps = np.arange(-1.0, count + 2)
        steps += 0.8 * (steps**2 * 0.618034 % 1 - 0.5)  # uneven, so that no wave is aliased
        places = (x[gaps, None] + np.diff(x)[gaps, None] * steps / count).clip(x[0], x[-1])
        f = heights(places)
        rises = np.diff(f)
        sizes = np.nan_to_num(np.minimum(abs(rises[:, 1:]), abs(rises[:, :-1])), posinf=0)
        turning = ((rises[:, 1:] > 0) != (rises[:, :-1] > 0)) & np.isfinite(f[:, 1:-1])
        sharp = turning & (sizes > 0.3 + 1e-9 * np.abs(f[:, 1:-1]))
        resolved = sharp.sum(axis=1) <= count // 4
        turning &= np.abs(rises[:, 1:] - rises[:, :-1]) > 1e-3 + 1e-9 * np.abs(f[:, 1:-1])
        turning &= (places[:, :-2] > x[0]) & (places[:, 2:] < x[-1])
        gap, i = np.nonzero(turning & resolved[:, None])
        signs = np.where(rises[gap, i] > 0, 1, -1)
        found.append(np.array([*(places[gap, i + j] for j in range(3)), f[gap, i + 1], signs]))
        tops[gaps], swing = f.max(axis=1), max(swing, sizes.max(initial=0, where=sharp))
        best, gaps, count = tops.argmax(), gaps[~resolved], 4 * count
        gaps = gaps[
            (masses[gaps] > masses[best] - _UNLIKELY) & (tops[gaps] > tops[best] - 10 * swing - 40)
        ]
    return np.hstack(found)


def _best(heights: Heights, found: Array, sign: int) -> Array:
    """The places of some turns, the most extreme first, as a closer look at each shows."""
    chosen = found[:3, np.argsort(-sign * found[3])[: 4 * _MOST_TURNS]]
    if not chosen.size:
        return np.empty((0, 3))
    _, tops = zoomed(lambda x: sign * heights(x), chosen[0], chosen[2], 17, _ZOOMS)
    return np.asarray(chosen.T[np.argsort(-tops)[:_MOST_TURNS]])
