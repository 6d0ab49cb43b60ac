"""Estimate the expectation of a quantity given one to three others, from draws."""

from __future__ import annotations

import numpy as np

from priorbounds._threads import serial_blas
from priorbounds._types import Array, Indices

_FOLDS = 10
_KNOTS = {1: (7, 33), 2: (4, 8), 3: (3, 5)}  # along each axis, for a smooth fit and a sharp one


def _normal_scores(x: Array) -> Array:
    from scipy.special import ndtri

    _, index, counts = np.unique(x, return_inverse=True, return_counts=True)
    return np.asarray(ndtri((np.cumsum(counts) - counts / 2) / len(x))[index])


def _hats(scores: Array, knots: int) -> tuple[Indices, Array]:
    """Which products of hat functions are not zero at each draw, and their values."""
    columns, values = np.zeros((1, scores.shape[1]), np.intp), np.ones((1, scores.shape[1]))
    for row in scores:
        place = (np.clip(row, -2.5, 2.5) + 2.5) * ((knots - 1) / 5)
        left = np.minimum(place.astype(np.intp), knots - 2)
        columns = np.concatenate([columns * knots + left, columns * knots + left + 1])
        values = np.concatenate([values * (left + 1 - place), values * (place - left)])
    return columns, values


class _Fit:
    """Least squares on one basis, without each fold in turn, and with them all."""

    def __init__(self, scores: Array, knots: int, weights: Array, fold: Indices) -> None:
        from scipy.sparse import csr_array

        (columns, values), size, n = _hats(scores, knots), knots ** len(scores), len(fold)
        own = columns + size * fold  # each fold has a copy of the basis to itself
        layout = values.T.ravel(), own.T.ravel(), np.arange(n + 1) * len(own)
        self._basis = csr_array(layout, shape=(n, _FOLDS * size))
        self._transposed, grams = self._basis.T, np.zeros((_FOLDS, size, size))
        for row, value in zip(own, values, strict=True):
            places, products = row * size + columns, value * weights * values
            grams += np.bincount(places.ravel(), products.ravel(), grams.size).reshape(grams.shape)
        whole = grams.sum(axis=0) + 0.3 * np.eye(size)
        self._inverses = np.linalg.inv(np.concatenate([whole - grams, whole[None]]))

    def __call__(self, weighted: Array) -> Array:
        """Both kinds of fit to columns that have been multiplied by the weights."""
        sums = (self._transposed @ weighted).reshape(_FOLDS, -1, weighted.shape[1])
        total = sums.sum(axis=0)
        crossed, whole = self._inverses[:-1] @ (total - sums), self._inverses[-1] @ total
        both = crossed.reshape(-1, weighted.shape[1]), np.concatenate([whole] * _FOLDS)
        return np.array([(self._basis @ coefficients).T for coefficients in both])


class Smoother:
    """Weighted least squares on linear splines of the ranks.

    A fit that has seen a draw leans towards it, and would make width from noise. So each stretch
    of the chain is predicted from the others.
    """

    @serial_blas()
    def __init__(self, given: Array, weights: Array) -> None:
        n, scores = len(weights), np.array([_normal_scores(row) for row in given])
        self._weights, fold = weights / weights.mean(), np.arange(n) * _FOLDS // n
        self._fits = [_Fit(scores, knots, self._weights, fold) for knots in _KNOTS[len(given)]]

    @serial_blas()
    def __call__(self, rows: Array) -> tuple[Array, Array]:
        """For each row, its cross-fitted expectations, and those from a fit to every draw."""
        centre = (rows @ self._weights / len(self._weights))[:, None]
        centred = rows - centre
        weighted = np.ascontiguousarray((centred * self._weights).T)
        found, other = (fit(weighted) for fit in self._fits)
        smooth, sharp = (np.square(centred - fit[0]) @ self._weights for fit in (found, other))
        found[:, sharp < smooth] = other[:, sharp < smooth]
        found += centre
        return found[0], found[1]
