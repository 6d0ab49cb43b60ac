"""Take a line's jumps apart. One may be a leap up and a fall, with the greatest density between.

That happens where a threshold or a period lets one observation in just before it lets another out.
"""

import numpy as np

from priorbounds._types import Array
from priorbounds.integrate.integrand import Integrand
from priorbounds.integrate.islands import heights_at

_JUMP, _DEPTH = 0.5, 25.0  # in the log density
_MOST_JUMPS, _HALVINGS = 2**14, 30


@np.errstate(invalid="ignore")
def slivers(integrand: Integrand, x: Array, f: Array) -> Array:
    """Places between those of a sweep, each higher than both sides of a jump and near the top."""
    if len(x) < 4 or integrand.pair.space.has_integers:
        return np.empty(0)
    steps = np.nan_to_num(np.abs(np.diff(f := f[-1])), posinf=0)
    beside = np.minimum(np.append(steps[1:], np.inf), np.append(np.inf, steps[:-1]))
    if len(jumps := np.flatnonzero(steps > _JUMP + 4 * beside)) < 2:
        return np.empty(0)
    top, reach = f.max(), 3 * np.quantile(steps[jumps], 0.9) + _DEPTH
    sides = np.arange(2)[:, None] + np.flatnonzero(steps > _JUMP)
    ends, heights, found = x[sides], f[sides], []
    for _ in range(_HALVINGS):
        tops = np.where(np.abs(heights[1] - heights[0]) > _JUMP, heights.max(axis=0), -np.inf)
        if not len(kept := np.argsort(-tops)[: min(np.sum(tops > top - reach), _MOST_JUMPS)]):
            break
        ends, heights = ends[:, kept], heights[:, kept]
        new = heights_at(integrand, (middles := ends.mean(axis=0))[:, None])[-1]
        found.append(middles[(new > tops[kept] + _JUMP) & (new > top - _DEPTH)])
        ends, heights = _halves(ends, middles), _halves(heights, new)
    return np.concatenate([[], *found])


def _halves(sides: Array, middles: Array) -> Array:
    return np.hstack([[sides[0], middles], [middles, sides[1]]])
