"""Look around the mass that was found for more, of a kind that no slope leads to.

The first probes are spaced by their distance from 0. These are spaced by their distance from the
median, so what they find does not depend on where the origin lies.
"""

from __future__ import annotations

import numpy as np

from priorbounds.integrate.grid import Grid
from priorbounds.integrate.integrand import Integrand

# In interquartile ranges. Each step is 0.4% of its distance, out to 1500.
_OFFSETS = np.sinh((np.arange(-2048, 2048) + 0.3819660) / 256)
_MOST = 8


@np.errstate(all="ignore")
def islands(integrand: Integrand, grid: Grid) -> list[float]:
    """Peaks of a single line that hold some mass, and stand above the nodes on either side."""
    mesh, support = grid.inner.mesh, integrand.pair.space.axes[0]
    if np.any(grid.verdicts[0]) or not np.isfinite(grid.log_masses).all():
        return []
    masses = np.cumsum(np.exp(grid.logs[0] - grid.log_masses[0]))
    low, median, high = mesh.x[np.searchsorted(masses, [0.25, 0.5, 0.75])]
    x = median + (high - low) * _OFFSETS
    x = np.unique(np.round(x)) if mesh.integer else x
    x = x[(x > max(support.low, mesh.x[0])) & (x < min(support.high, mesh.x[-1]))]
    if len(x) < 3 or high == low:
        return []
    f = integrand(x[:, None], np.zeros(len(x), np.intp))
    before, here, after = f[:, :-2], f[:, 1:-1], f[:, 2:]
    row, peak = np.nonzero((here > before) & (here >= after) & (here < np.inf))
    heights, places = here[row, peak], x[peak + 1]
    node = np.searchsorted(mesh.x, places)
    excess = heights - np.maximum(grid.inner.f[row, node - 1], grid.inner.f[row, node])
    sharp = heights - np.minimum(before[row, peak], after[row, peak]) > 0.01
    shares = heights + np.log(x[peak + 2] - places) - grid.log_masses[row, 0]
    unseen = (excess > np.where(sharp, 0.01, 0.5)) & (shares > -30)
    return list(dict.fromkeys(places[unseen][np.argsort(-shares[unseen])].tolist()))[:_MOST]
