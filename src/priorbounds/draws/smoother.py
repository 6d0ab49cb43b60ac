"""Estimate the expectation of a quantity given one to three others, from draws."""

from __future__ import annotations

from itertools import count

import numpy as np

from priorbounds._threads import serial_blas
from priorbounds._types import Array, Indices, Mask
from priorbounds.points.payoffs import sizes_of

_FOLDS = 10
_KNOTS = {1: (7, 33), 2: (4, 8), 3: (3, 5)}  # along each axis, for a smooth fit and a sharp one
_MAX_KNOTS = 2**18


def _ranks(rows: Array) -> Array:
    """Each value's share of its row that lies below it, with ties at their middle."""
    found = (np.unique(row, return_inverse=True, return_counts=True) for row in rows)
    return np.array([((np.cumsum(n) - n / 2) / len(index))[index] for _, index, n in found])


def _spread(ranks: Array, reach: float = 2.5) -> Array:
    """Places from 0 to 1 that give the tails more knots than their share of the draws.

    They are linear in the normal scores, out to ``reach``.
    """
    from scipy.special import ndtri

    return np.asarray(np.clip(ndtri(ranks) / (2 * reach) + 0.5, 0, 1))


def _decorrelated(given: Array) -> Array:
    """What is left of each row after regression on those before it."""
    centred = given - given.mean(axis=1, keepdims=True)
    return np.asarray(np.linalg.qr(centred.T)[0].T)


def _hats(places: Array, knots: int) -> tuple[Indices, Array]:
    """Which products of hat functions are not zero at each draw, and their values."""
    columns, values = np.zeros((1, places.shape[1]), np.intp), np.ones((1, places.shape[1]))
    for place in places * (knots - 1):
        left = np.minimum(place.astype(np.intp), knots - 2)
        columns = np.concatenate([columns * knots + left, columns * knots + left + 1])
        values = np.concatenate([values * (left + 1 - place), values * (place - left)])
    return columns, values


class _Fit:
    """A fit on one basis, without each fold in turn, and with them all.

    It is by least squares, or if ``local`` by a mean around each knot, which needs no matrix.
    """

    def __init__(self, places: Array, knots: int, weights: Array, local: bool = False) -> None:
        from scipy.sparse import csr_array

        (columns, values), size, n = _hats(places, knots), knots ** len(places), len(weights)
        own = columns + size * (np.arange(n) * _FOLDS // n)  # a copy of the basis for each fold
        layout = values.T.ravel(), own.T.ravel(), np.arange(n + 1) * len(own)
        self._basis = csr_array(layout, shape=(n, _FOLDS * size))
        self._transposed, self._local = self._basis.T, local
        if local:
            self._inverses: Array = 1 / (
                _others((self._transposed @ weights).reshape(_FOLDS, -1, 1)) + 0.5
            )
            return
        grams = np.zeros((_FOLDS, size, size))
        for row, value in zip(own, values, strict=True):
            cells, products = row * size + columns, value * weights * values
            grams += np.bincount(cells.ravel(), products.ravel(), grams.size).reshape(grams.shape)
        self._inverses = np.asarray(np.linalg.inv(_others(grams) + 0.3 * np.eye(size)), float)

    def __call__(self, weighted: Array) -> Array:
        """Both kinds of fit to rows that have been multiplied by the weights."""
        sums = _others((self._transposed @ weighted.T).reshape(_FOLDS, -1, len(weighted)))
        found = self._inverses * sums if self._local else self._inverses @ sums
        both = found[:-1].reshape(-1, len(weighted)), np.concatenate([found[-1]] * _FOLDS)
        return np.array([(self._basis @ coefficients).T for coefficients in both])


def _others(sums: Array) -> Array:
    """From a sum for each fold, those over all other folds, and last that over them all."""
    total = sums.sum(axis=0, keepdims=True)
    return np.concatenate([total - sums, total])


class Smoother:
    """Linear splines of the ranks, each fitted to what the smoother ones have left.

    A fit that has seen a draw leans towards it, and would make width from noise. So each stretch
    of the chain is predicted from the others, and a spline counts as far as that succeeds.
    """

    @serial_blas()
    def __init__(self, given: Array, weights: Array) -> None:
        self._weights, self._ranks = weights / weights.mean(), _ranks(given)
        # A bet may turn on a contrast of parameters that are all but collinear.
        self._apart = _spread(_ranks(_decorrelated(given)) if len(given) > 1 else self._ranks)
        self._smoothest = _Fit(self._apart, _KNOTS[len(given)][0], self._weights)
        self._rungs: dict[int, list[_Fit]] = {}

    def _rung(self, level: int) -> list[_Fit]:
        """The fits at one level, twice as sharp as the last, or none if the draws are too few."""
        (d, n), weights = self._ranks.shape, self._weights
        knots, fits = (_KNOTS[d][1] - 1) * 2**level + 1, []
        if not level:
            whole = _spread(self._ranks, np.sqrt(2 * np.log(n)) - 0.5)  # as far as the draws go
            fits = [_Fit(place[None], _KNOTS[1][1], weights) for place in whole]
            fits += [_Fit(_spread(self._ranks), knots, weights)] if d > 1 else []
        elif knots**d <= min(n * 2**d / 4, _MAX_KNOTS):
            views = [self._apart, self._ranks][:d]
            fits = [_Fit(view, knots, weights, local=True) for view in views]
        return fits

    @serial_blas()
    def __call__(self, rows: Array) -> Array:
        """For each row, its cross-fitted expectations, and those from a fit to every draw.

        They are best near zero, since their sign is what chooses a member.
        """
        size = sizes_of(rows)
        rows = rows / size
        centre = np.average(rows, axis=1, weights=self._weights, keepdims=True)
        found = self._smoothest((rows - centre) * self._weights) + centre
        live = np.arange(len(rows))
        for level in count():
            if level not in self._rungs:
                self._rungs[level] = self._rung(level)
            part = found[:, live]
            helped = [self._add(fit, rows[live], part) for fit in self._rungs[level]]
            found[:, live] = part
            if level or len(self._ranks) == 1:  # interactions can hide from the first rung
                live = live[np.any(helped, axis=0)] if helped else live[:0]
            if not len(live):
                break
        return np.asarray(found * size)

    def _add(self, fit: _Fit, rows: Array, found: Array) -> Mask:
        """Add to ``found`` the share of a fit that predicts best, and say where it beat noise."""
        left = (rows - found[0]) * self._weights
        more, distance = fit(left), np.abs(found[0])
        distance += distance.mean(axis=1, keepdims=True) / 4 + 1e-100
        near = more[0] / np.square(distance)
        gains = left * near
        gain, cost = gains.sum(axis=1), (near * more[0]) @ self._weights
        more *= np.clip(gain / np.where(cost > 0, cost, 1), 0, 1.5)[:, None]
        found += more
        return np.asarray(gain > 1.5 * np.linalg.norm(gains, axis=1))
