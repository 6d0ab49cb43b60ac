"""One penalised log-spline, fitted to the draws of every window at once.

It maximises the product of the windows' conditional likelihoods, so there are no joins to align.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from priorbounds._core.banded import Banded
from priorbounds._core.binned import Binned
from priorbounds._types import Array, Indices, Mask
from priorbounds.errors import AccuracyError

_BINS = 2000
_BATCHES = 20
_MOST_KNOTS, _MISFIT = 4000, 4.5  # the second in standard errors
_UPDATES = 3  # of the penalty's weights; more would fit them to noise
_NEARBY = np.exp(-np.abs(np.arange(-40, 41)) / 3)


class Mesh(NamedTuple):
    """Distinct knots, and the edges of the bins, which include the windows' ends."""

    knots: Array
    x: Array

    def nearby(self, places: Array, weights: Array | Mask) -> Array:
        """For each span, the sum of the weights of the places within two spans of it."""
        spans = self.knots[1:-1].searchsorted(places)
        return np.convolve(np.bincount(spans, weights, len(self.knots) - 1), np.ones(5), "same")

    def finer(self, chosen: Mask) -> Mesh | None:
        """With some spans halved, and their bins too; None past the limits."""
        middles, widths = (self.x[1:] + self.x[:-1]) / 2, np.diff(self.knots)
        span = self.knots[1:-1].searchsorted(middles)
        halves = (self.knots[:-1] + widths / 2)[chosen]
        room = widths[chosen].min() > 1e-12 * np.abs(self.knots[[0, -1]]).max()
        finer = Mesh(np.union1d(self.knots, halves), np.union1d(self.x, middles[chosen[span]]))
        return finer if room and len(finer.knots) <= _MOST_KNOTS else None


def first_mesh(windows: Array, draws: int) -> Mesh:
    """Knots and bins each give a stretch between two window ends about its share."""
    knots = int(min(max(draws**0.4, 8), max(120, 1.5 * len(windows))))
    bins = max(_BINS, 40 * len(windows))
    ends = np.unique(windows)
    inside = (windows[:, :1] <= ends[:-1]) & (ends[1:] <= windows[:, 1:])
    totals = np.append(0, np.cumsum(np.diff(ends) * np.max(inside / np.diff(windows), axis=0)))
    inner, even = (
        np.interp(np.arange(n + 1) / n * totals[-1], totals, ends) for n in (knots, bins)
    )
    nearest = ends[np.searchsorted((ends[1:] + ends[:-1]) / 2, even)]
    apart = np.abs(nearest - even) > 1e-9 * (ends[-1] - ends[0])
    inner[[0, -1]] = ends[[0, -1]]
    return Mesh(inner, np.sort(np.append(even[apart], ends)))


def _third_derivatives(knots: Array) -> Array:
    """Those of the four splines on each span, in units of its width. A normal has none."""
    rows = np.ones((len(knots) - 4, 1))
    for degree in (3, 2, 1):
        first = np.arange(len(rows) - 1) + 4 - degree
        step = np.zeros((len(rows) - 1, 5 - degree))
        step[:, 1:] = rows[1:]
        step[:, :-1] -= rows[:-1]
        rows = step * (degree / (knots[first + degree] - knots[first]))[:, None]
    return np.asarray(rows * np.diff(knots[3:-3])[:, None] ** 3)


def _assembled(blocks: Array, first: Indices, size: int) -> Array:
    """The sum of square blocks, each on the diagonal from its ``first`` column."""
    columns = np.minimum(first[:, None] + np.arange(blocks.shape[1]), size - 1)
    places = columns[:, :, None] * size + columns[:, None]
    return np.asarray(np.bincount(places.ravel(), blocks.ravel(), size**2), float).reshape(size, -1)


class Spline:
    """The draws binned on a mesh. `fit` then gives the log density there."""

    def __init__(self, draws: list[Array], windows: Array, mesh: Mesh) -> None:
        from scipy.interpolate import BSpline

        self._mesh, self._draws, self.x = mesh, draws, mesh.x
        self._knots = np.concatenate([mesh.x[[0] * 3], mesh.knots, mesh.x[[-1] * 3]])
        self._size, bins = len(mesh.knots) + 2, np.searchsorted(self.x, windows)
        basis = BSpline.design_matrix((self.x[1:] + self.x[:-1]) / 2, self._knots, 3, True)
        start = basis.indices[::4].astype(np.intp)
        self._binned = Binned(self.x, basis.data.reshape(-1, 4), start, bins)
        self._first = start[bins[:, 0]]
        self._scores, self._sums, facts = self._binned.scores(draws, _BATCHES)
        self._squares, self.moves, self.extents = facts[:, 0], facts[:, 1], facts[:, 2:]
        self.extents[~np.isfinite(self._sums[:, 0])] = np.nan

    def _effective(self) -> tuple[Array, Array]:
        """Each window's effective share of its draws, and how much its batches understate noise."""
        sums = self._sums
        squares = np.maximum(np.square(sums).sum(axis=1), 1e-300)
        memory = 1.6 * np.clip((sums[:, 1:] * sums[:, :-1]).sum(axis=1) / squares - 0.3, 0, 0.6)
        inflation = (1 + memory) / (1 - memory)
        shares = np.clip(self._squares / squares / inflation, 1e-6, 1)
        # Each window's share is noisy, so it is used only if far under the rest.
        return np.minimum(np.sort(shares)[(len(shares) - 1) // 2], 3 * shares), inflation

    def fit(self, noise: Array) -> tuple[Any, Any, Mask]:
        """The spline, errors that it might have, and the spans that are too wide for the draws.

        The errors are made from ``noise``, standard normals shaped (knot, error). They come from
        the sandwich of the batches' scores, and the penalty's share for its bias.
        """
        from scipy.interpolate import BSpline

        (efficiency, inflation), size = self._effective(), self._size
        sizes, totals = self._scores.sum(axis=2), self._scores.sum(axis=1)
        counts = sizes.sum(axis=1)
        columns = self._first[:, None] + np.arange(totals.shape[1])
        sums = np.bincount(columns.ravel(), (efficiency[:, None] * totals).ravel())
        coefficients, prior, curvature = self._maximised(
            efficiency * counts, sums[:size].astype(float)
        )
        scores = self._scores - (sizes / counts[:, None])[..., None] * totals[:, None]
        scores *= (efficiency * np.sqrt(inflation * _BATCHES / (_BATCHES - 3)))[:, None, None]
        spread = prior + _assembled(scores.transpose(0, 2, 1) @ scores, self._first, size)
        spread.flat[:: size + 1] *= 1 + 1e-9
        errors = curvature.solved(Banded(spread, self._binned.band).coloured(noise[:size]))
        spline, error = (BSpline.construct_fast(self._knots, c, 3) for c in (coefficients, errors))
        return spline, error, self._too_wide(efficiency)

    def _too_wide(self, efficiency: Array) -> Mask:
        """Ties, from rounding or from a chain that stuck, count as one draw and so prove little."""
        mesh, misfits = self._mesh, self._binned.misfits(efficiency)
        if not (doubted := misfits > _MISFIT).any():
            return np.zeros(len(mesh.knots) - 1, bool)
        values, counts = np.unique(np.concatenate(self._draws), return_counts=True)
        powers = counts.astype(float) ** 6  # which make a mean of counts about their greatest
        ties = mesh.nearby(values, powers * counts) / (mesh.nearby(values, powers) + 1)
        places = mesh.x[:-1][doubted]
        inflation = efficiency.max() * ties[mesh.knots[1:-1].searchsorted(places)]
        return mesh.nearby(places, misfits[doubted] ** 2 > _MISFIT**2 * inflation) > 0

    def _maximised(self, counts: Array, sums: Array) -> tuple[Array, Array, Banded]:
        """Newton's method. Fellner and Schall's update sets the penalty's weight along the curve,
        so that a sharp bend in one place does not leave the rest rough."""
        size, third = self._size, _third_derivatives(self._knots)
        spans, products = np.arange(size - 3), third[:, :, None] * third[:, None]
        own = spans[:, None] + np.arange(4)
        coefficients, weights, updates = np.zeros(size), np.full(size - 3, 100.0), 0
        prior = _assembled(100 * products, spans, size)
        total, means, hessian = self._binned.normalisers(coefficients, counts)
        for _ in range(200):
            hessian += prior
            hessian.flat[:: size + 1] += 1e-9
            hessian[size // 2, size // 2] += 1  # holds the constant, which nothing else does
            curvature, pull = Banded(hessian, self._binned.band), prior @ coefficients
            slope, before = sums - means - pull, (sums - pull / 2) @ coefficients - total
            step = curvature.solved(slope[:, None])[:, 0]
            decrement = slope @ step
            for _ in range(40):
                trial = coefficients + step
                total, means, hessian = self._binned.normalisers(trial, counts)
                if (sums - prior @ trial / 2) @ trial - total >= before - 1e-6:
                    break
                step /= 2
            coefficients = trial
            if decrement < 5 and updates == _UPDATES:
                return coefficients, prior, curvature
            if decrement < 1000 and updates < _UPDATES:
                near = curvature.inverse()[own[:, :, None], own[:, None]]
                freedom = 1 - weights * (near * products).sum(axis=(1, 2))
                roughness = np.square((third * coefficients[own]).sum(axis=1))
                gain, cost = (np.convolve(x, _NEARBY)[40:-40] for x in (freedom, roughness))
                weights, updates = np.clip(gain / (cost + 1e-300), 1e-4, 1e6), updates + 1
                prior = _assembled(weights[:, None, None] * products, spans, size)
        raise AccuracyError(
            "The spline did not converge. Use narrower windows, or more draws in each."
        )
