"""One penalised log-spline, fitted to the draws of every window at once.

It maximises the product of the windows' conditional likelihoods, so there are no joins to align.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from priorbounds._types import Array
from priorbounds.errors import AccuracyError

_BINS = 2000
_BATCHES = 20
_STEPS = 2048
_UPDATES = 4  # of the penalty's weights; more would fit them to noise


def _even_by_window(windows: Array, count: int) -> Array:
    """Edges that give each stretch between two window ends about its share of ``count`` parts."""
    ends = np.unique(windows)
    inside = (windows[:, :1] <= ends[:-1]) & (ends[1:] <= windows[:, 1:])
    shares = np.diff(ends) * np.max(inside / np.diff(windows), axis=0)
    totals = np.append(0, np.cumsum(shares))
    return np.interp(np.linspace(0, totals[-1], count + 1), totals, ends)


class _Counts:
    """The draws of each window, counted by batch in the bins between ``edges``.

    A window's bins run from its ``first``, and are padded to the longest with no width.
    """

    def __init__(self, draws: Sequence[Array], windows: Array, edges: Array) -> None:
        self.first, last = np.searchsorted(edges, windows.T)
        width = int((last - self.first).max())
        self.bins = np.minimum(self.first[:, None] + np.arange(width), len(edges) - 2)
        self.widths = np.diff(edges)[self.bins] * (np.arange(width) < (last - self.first)[:, None])
        self.batches, sums, spreads = np.empty((len(draws), _BATCHES, width)), [], []
        for i, chain in enumerate(draws):
            # Bins are found through a table of even steps, which is quicker than a search.
            low, high = windows[i]
            steps = np.clip((chain - low) * (_STEPS / (high - low)), 0, _STEPS - 1).astype(np.intp)
            own = edges[self.first[i] + 1 : last[i]]
            index = np.searchsorted(own, low + (high - low) / _STEPS * np.arange(_STEPS))[steps]
            for _ in range(2):
                index += chain >= np.append(own, np.inf)[index]
            cuts = np.arange(_BATCHES + 1) * len(chain) // _BATCHES
            index += np.repeat(np.arange(_BATCHES) * width, np.diff(cuts))
            self.batches[i] = np.bincount(index, minlength=_BATCHES * width).reshape(
                _BATCHES, width
            )
            sums.append(np.add.reduceat(chain - chain.mean(), cuts[:-1]))
            spreads.append(len(chain) * chain.var())
        totals = np.array(sums)
        squares = np.maximum(np.square(totals).sum(axis=1), 1e-300)
        # Batches that are themselves correlated understate the variance.
        memory = 1.6 * np.clip(
            np.sum(totals[:, 1:] * totals[:, :-1], axis=1) / squares - 0.3, 0, 0.6
        )
        self.inflation = (1 + memory) / (1 - memory)
        shares = np.clip(spreads / squares / self.inflation, 1e-6, 1)
        # Each window's effective share of draws is noisy, so it is used only if far under the rest.
        self.efficiency = np.minimum(np.median(shares), 3 * shares)


class Spline:
    """``values`` is the fit on the grid ``x``, and ``errors`` gives errors that it might have."""

    def __init__(self, draws: Sequence[Array], windows: Array) -> None:
        from scipy.interpolate import BSpline

        inner = _even_by_window(
            windows, int(np.clip(sum(map(len, draws)) ** 0.4, 8, max(120, 1.5 * len(windows))))
        )
        knots, size = np.concatenate([[inner[0]] * 3, inner, [inner[-1]] * 3]), len(inner) + 2
        even, ends = _even_by_window(windows, max(_BINS, 40 * len(windows))), np.unique(windows)
        apart = np.abs(
            ends[np.searchsorted((ends[1:] + ends[:-1]) / 2, even)] - even
        ) > 1e-9 * np.ptp(ends)
        self.x = np.union1d(even[apart], ends)
        self._on_grid = BSpline.design_matrix(self.x, knots, 3)
        self._counts = counts = _Counts(draws, windows, self.x)
        basis = BSpline.design_matrix((self.x[1:] + self.x[:-1]) / 2, knots, 3)
        # Each window meets only a few ``columns`` of the basis.
        starts = basis.indices[::4][counts.bins]
        columns = starts[:, :1] + np.arange((starts[:, -1] - starts[:, 0]).max() + 4)
        self._columns = np.minimum(columns, size - 1)
        self._basis = (
            basis.toarray()[counts.bins[:, :, None], self._columns[:, None]]
            * (columns < size)[:, None]
        )
        # Third derivatives, each in units of its own knots, are penalised: a normal costs nothing.
        self._third = (
            BSpline(knots, np.eye(size), 3)((inner[1:] + inner[:-1]) / 2, 3)
            * np.diff(inner)[:, None] ** 3
        )
        self._fit(size)
        self.values: Array = np.asarray(self._on_grid @ self._coefficients)

    def _assembled(self, blocks: Array) -> Array:
        """The sum of a matrix for each window, each in its own columns."""
        size = self._third.shape[1]
        places = self._columns[:, :, None] * size + self._columns[:, None]
        sums = np.bincount(places.ravel(), blocks.ravel(), size * size)
        return np.asarray(sums, float).reshape(size, size)

    def _moments(
        self, coefficients: Array, totals: Array, sums: Array
    ) -> tuple[float, Array, Array]:
        """The log likelihood, its gradient and minus its Hessian, given each window's effective
        number of draws and their sums of the basis."""
        own, widths = coefficients[self._columns], self._counts.widths
        logs = np.where(widths > 0, (self._basis @ own[:, :, None])[..., 0], -np.inf)
        top = logs.max(axis=1)
        chances = np.exp(logs - top[:, None]) * widths
        mass = chances.sum(axis=1)
        weighted = (self._basis * (chances / mass[:, None])[..., None]).transpose(0, 2, 1)
        means = weighted @ np.ones(widths.shape[1])
        gradient = np.bincount(
            self._columns.ravel(), (sums - totals[:, None] * means).ravel(), len(coefficients)
        )
        spreads = weighted @ self._basis - means[:, :, None] * means[:, None]
        value = np.sum(sums * own) - totals @ (top + np.log(mass))
        return value, np.asarray(gradient, float), self._assembled(totals[:, None, None] * spreads)

    def _fit(self, size: int) -> None:
        """Newton's method. Fellner and Schall's update sets the penalty's weight along the curve,
        so that a sharp bend in one place does not leave the rest rough."""
        counts = self._counts.batches.sum(axis=1) * self._counts.efficiency[:, None]
        data = counts.sum(axis=1), (counts[:, None] @ self._basis)[:, 0]
        coefficients, weights, third = np.zeros(size), np.ones(size - 3), self._third
        fixed = 1 / size + 1e-9 * np.eye(size)  # holds the constant, which nothing else does
        nearby = np.exp(-np.abs(np.subtract.outer(*[np.arange(size - 3)] * 2)) / 1.5)
        (value, gradient, hessian), updates = self._moments(coefficients, *data), 0
        for _ in range(200):
            self._prior = (third.T * weights) @ third
            self._inverse = np.linalg.inv(hessian + self._prior + fixed)
            slope = gradient - self._prior @ coefficients
            step, before = (
                self._inverse @ slope,
                value - coefficients @ self._prior @ coefficients / 2,
            )
            decrement = slope @ step
            for _ in range(40):
                trial = coefficients + step
                value, gradient, hessian = self._moments(trial, *data)
                if value - trial @ self._prior @ trial / 2 >= before - 1e-6:
                    break
                step /= 2
            coefficients = self._coefficients = trial
            if decrement < 5 and updates == _UPDATES:
                return
            if decrement < 1000 and updates < _UPDATES:
                freedom = 1 - weights * np.einsum("ij,ij->i", third @ self._inverse, third)
                weights = np.clip(
                    nearby @ freedom / (nearby @ np.square(third @ coefficients) + 1e-300),
                    1e-4,
                    1e4,
                )
                updates += 1
        raise AccuracyError(
            "The spline did not converge. Use narrower windows, or more draws in each."
        )

    def errors(self, count: int, rng: np.random.Generator) -> Array:
        """From the sandwich of the batches' scores, with the penalty's own share for its bias."""
        counts = self._counts
        scores, sizes = counts.batches @ self._basis, counts.batches.sum(axis=2, keepdims=True)
        scores -= sizes / sizes.sum(axis=1, keepdims=True) * scores.sum(axis=1, keepdims=True)
        scale = counts.efficiency**2 * counts.inflation * _BATCHES / (_BATCHES - 3)
        spread = self._prior + self._assembled(
            scale[:, None, None] * (scores.transpose(0, 2, 1) @ scores)
        )
        root = np.linalg.cholesky(spread + 1e-9 * np.diag(np.diag(spread)))
        return np.asarray(
            (self._on_grid @ (self._inverse @ root @ rng.standard_normal((len(root), count)))).T
        )
