"""A pair of measures on unconstrained coordinates, in which every support is the whole line."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from priorbounds._lazy import lazy
from priorbounds._types import Array, Indices, Mask
from priorbounds.integrate.integrand import Integrand
from priorbounds.measures.supports import Integer

_MOST_LABELS = 12


@dataclass(frozen=True, eq=False)
class Target:
    """A half-line is mapped by the logarithm, and an interval by the logit. An integer is a real
    rounded, so its ends move out by a half."""

    integrand: Integrand

    @lazy
    def _ends(self) -> tuple[Array, Array, Mask]:
        axes = self.integrand.pair.space.axes
        whole = np.array([isinstance(axis, Integer) for axis in axes])
        low, high = np.array([(axis.low, axis.high) for axis in axes]).T
        return low - whole / 2, high + whole / 2, whole

    @property
    def size(self) -> int:
        return self.integrand.pair.space.size

    @lazy
    def constrained(self) -> Mask:
        return np.asarray(np.isfinite(self._ends[:2]).any(axis=0))

    @lazy
    def swaps(self) -> Indices:
        """Orders of the coordinates that exchange two entries in all the vectors of one length."""
        space, orders = self.integrand.pair.space, []
        lengths = {name: part.shape[0] for name, part in space.parts.items() if part.shape}
        for length in sorted({n for n in lengths.values() if n <= _MOST_LABELS}):
            for i, j in itertools.combinations(range(length), 2):
                orders.append(order := np.arange(self.size))
                for name in (name for name, n in lengths.items() if n == length):
                    rows = order[space.slices[name]].reshape(length, -1)
                    rows[[i, j]] = rows[[j, i]]
        return np.array(orders, np.intp).reshape(-1, self.size)

    @np.errstate(all="ignore")
    def coordinates(self, z: Array) -> tuple[Array, Array]:
        """The parameter, and the log Jacobian, which is NaN where float64 reaches the end."""
        (low, high, whole), x, log_jacobian = self._ends, z.copy(), np.zeros(len(z))
        for i in np.flatnonzero(self.constrained):
            if np.isfinite(width := high[i] - low[i]):
                near = width / (1 + np.exp(np.abs(z[:, i])))
                x[:, i] = np.where(z[:, i] < 0, low[i] + near, high[i] - near)
                log_jacobian += np.log(near * (1 - near / width))
            else:
                x[:, i] = (
                    low[i] + np.exp(z[:, i]) if np.isfinite(low[i]) else high[i] - np.exp(z[:, i])
                )
                log_jacobian += z[:, i]
            log_jacobian[~((x[:, i] > low[i]) & (x[:, i] < high[i]) & (np.abs(z[:, i]) < 700))] = (
                np.nan
            )
        x[:, whole] = np.round(x[:, whole])
        return x, log_jacobian

    @np.errstate(all="ignore")
    def unconstrained(self, x: Array) -> Array:
        """The reverse of `coordinates`, with 0 where x is NaN or outside its support."""
        low, high, _ = self._ends
        above = np.where(np.isfinite(low), np.log(x - low), 0.0)
        below = np.where(np.isfinite(high), np.log(high - x), 0.0)
        z = np.where(self.constrained, np.where(np.isfinite(low), above - below, below), x)
        return np.where(np.isfinite(z), z, 0.0)

    def raw(self, z: Array) -> Array:
        """Rows of log densities, as `Integrand` has them: NaN where they are not known."""
        x, log_jacobian = self.coordinates(z)
        inside = ~np.isnan(log_jacobian)
        if inside.all():
            return self.integrand(x) + log_jacobian
        f = np.full((1 + (self.integrand.pair.k is None), len(z)), np.nan)
        if inside.any():
            f[:, inside] = self.raw(z[inside])
        return f

    def row(self, row: int) -> Callable[[Array], Array]:
        """The log density of one measure."""
        return lambda z: self(z)[row]

    def __call__(self, z: Array) -> Array:
        """The same with -inf for what is not known, for a search that may go anywhere."""
        f = self.raw(z)
        return np.where(f < np.inf, f, -np.inf)
