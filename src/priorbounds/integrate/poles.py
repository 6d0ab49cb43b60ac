"""Find the poles of a single line's density, so that pieces can end at them."""

from __future__ import annotations

import numpy as np

from priorbounds._types import Array
from priorbounds.integrate.axis import Axis
from priorbounds.integrate.integrand import Integrand
from priorbounds.integrate.lines import Lines


def find_pole(integrand: Integrand, lines: Lines, axis: Axis, unresolved: bool) -> float | None:
    """A place at which the density is infinite or, if its mass is ``unresolved``, too steep."""

    def upper(x: Array) -> Array:
        return np.asarray(integrand(x[:, None])[-1])

    if not np.isnan(place := lines.failures[0]):
        before, here, after = upper(place * np.array([1 - 1e-9, 1, 1 + 1e-9]))
        return float(place) if here == np.inf and before < np.inf and after < np.inf else None
    if axis.integer:
        return None
    # Refinement crowds the nodes around a pole, though none may have hit it.
    x, f = lines.mesh.x, lines.f[-1]
    crowded = (f[1:-1] > f[:-2]) & (f[1:-1] >= f[2:]) & (x[2:] - x[:-2] < 1e-6 * np.abs(x[1:-1]))
    tops = 1 + np.flatnonzero(crowded)
    tops = tops[np.abs(x[tops, None] - axis.pieces.ravel()).min(axis=1) > 1e-6 * np.abs(x[tops])]
    for top in tops[np.argsort(-f[tops])[:4]].tolist():
        ends = x[[max(top - 2, 0), min(top + 2, len(x) - 1)]]
        for _ in range(8):
            places = np.unique(np.linspace(ends[0], ends[1], 129))
            best = int(np.nanargmax(heights := upper(places)))
            ends = places[[max(best - 1, 0), min(best + 1, len(places) - 1)]]
        steep = np.sum(np.abs(x - x[top]) < 1e-13 * abs(x[top])) >= 21
        if heights[best] == np.inf or (unresolved and steep):
            return float(places[best])
    return None
