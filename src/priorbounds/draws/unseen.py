"""The mass that another prior would give to places where no draw fell: a spike, or a longer tail.

The weights of the draws cannot show it. But the ratio of the priors is known everywhere, so each
scalar in turn is moved through its fitted distribution, and a little past the last draws.
"""

from collections.abc import Callable

import numpy as np

from priorbounds._types import Array
from priorbounds.measures.pair import Pair
from priorbounds.measures.supports import Real

_SCORES = np.linspace(-6.5, 6.5, 4001)
_LADDER = np.outer([-1, 1], np.geomspace(1e-13, 0.03, 150)).ravel()  # in widths of the bulk
_MOST_SCALARS, _FEWEST_DRAWS = 32, 50


@np.errstate(all="ignore")
def unseen(pair: Pair, coordinates: Array, drawn: Array, tilt: Callable[[Array], Array]) -> Array:
    """For each draw, as a multiple of its weight: the mass beside it whose ``tilt``, the log of
    U over the fitted prior, is more than any that was ``drawn``."""
    found = np.zeros(len(coordinates))
    for axis, support in enumerate(pair.space.axes[:_MOST_SCALARS]):
        x, live = coordinates[:, axis], np.flatnonzero(drawn > -np.inf)
        if not (isinstance(support, Real) and len(x) >= _FEWEST_DRAWS and len(live)):
            continue
        places, chances = _cells(x, support, np.append(pair.hints[:, axis], 0.0))
        live = live[x[live].argsort()]
        nearest = live[x[live].searchsorted(places).clip(0, len(live) - 1)]
        moved = coordinates[nearest]
        moved[:, axis] = places
        logs = tilt(moved)
        # Where the fitted prior is zero there may be any mass, unless the draws ended well before.
        over = (logs > drawn.max()) & ((logs < np.inf) | (chances * len(x) > 1e-4))
        shares = chances * np.exp(np.minimum(logs - drawn[nearest], 200))
        found += len(x) * np.bincount(nearest[over], shares[over], len(x))
    return found


def _cells(x: Array, support: Real, hints: Array) -> tuple[Array, Array]:
    """Places that crowd at the hints, and the chance of each under the distribution of x.

    Its tails are taken as normal, or as lognormal in the distance to an end of the support.
    """
    from scipy.special import ndtr, ndtri

    scores = np.linspace(-1, 1, 13) * ndtri(1 - 4 / len(x))
    knots = np.quantile(x, ndtr(scores))
    edges = np.interp(_SCORES, scores, knots)
    for end, outer, inner in [(support.low, 0, 2), (support.high, -1, -3)]:
        steps = (_SCORES - scores[outer]) / (scores[outer] - scores[inner])
        tail = knots[outer] + steps * (knots[outer] - knots[inner])
        if np.isfinite(end):
            tail = (
                end + (knots[outer] - end) * ((knots[outer] - end) / (knots[inner] - end)) ** steps
            )
        edges = np.where(steps > 0, np.nan_to_num(tail, nan=end), edges)
    more = (hints[:, None] + (knots[8] - knots[4]) * _LADDER).ravel()
    finer = np.union1d(edges, more[(more > edges[0]) & (more < edges[-1])])
    return finer[1:] / 2 + finer[:-1] / 2, np.diff(ndtr(np.interp(finer, edges, _SCORES)))
