"""Whether a sample ends where the mass does, or only where float64 does.

Points are moved outwards to find out, since tempering leaves none past a cliff.
"""

import numpy as np

from priorbounds._types import Array
from priorbounds.integrate.cliffs import refuse_underflow
from priorbounds.sampling.importance import Weighted
from priorbounds.sampling.target import Target

_POINTS, _MOST_LOST = 1000, 1e-4
_WAY = np.linspace(0, 1, 25)[:, None, None]


def check_edges(target: Target, drawn: Weighted) -> None:
    z, logs = (x[:: 1 + len(drawn.z) // _POINTS] for x in (drawn.z, drawn.logs[-1]))
    beyond = 4 * z - 3 * np.median(z, axis=0)
    heights = target.raw(beyond)[-1]
    dead = beyond[heights == -np.inf]
    x, log_jacobian = target.coordinates(np.vstack([z, dead]))
    inside = np.isfinite(log_jacobian)
    masses = np.append(logs, [-np.inf] * len(dead))
    refuse_underflow(target.integrand, x[inside], masses[inside], _MOST_LOST)
    undefined = ~(heights < np.inf) & np.isfinite(logs + target.coordinates(beyond)[1])
    if undefined.any():
        shares = np.exp(logs[undefined] - np.logaddexp.reduce(logs))
        _refuse_undefined(target, z[undefined], beyond[undefined], shares)


def _refuse_undefined(target: Target, z: Array, beyond: Array, shares: Array) -> None:
    """Raise unless the density falls away before it turns to NaN, on the way from each point."""
    ways, each = z + (beyond - z) * _WAY, np.arange(len(z))
    heights = target.raw(ways.reshape(-1, target.size))[-1].reshape(len(ways), -1)
    first = np.argmin(heights < np.inf, axis=0)
    lost = shares * np.exp(np.minimum(heights[first - 1, each] - heights[0], 0))
    if lost.sum() > _MOST_LOST:
        place = ways[first, each][[lost.argmax()]]
        raise target.integrand.undefined(target.coordinates(place)[0][0], 0)
