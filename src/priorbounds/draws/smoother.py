"""Estimate the expectation of a quantity given one to three others, from draws."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from priorbounds._threads import serial_blas
from priorbounds._types import Array

_FOLDS = 10
_KNOTS = {1: (7, 33), 2: (4, 8), 3: (3, 5)}  # along each axis, for a smooth fit and a sharp one


def _normal_scores(x: Array) -> Array:
    from scipy.special import ndtri

    _, index, counts = np.unique(x, return_inverse=True, return_counts=True)
    return np.asarray(ndtri((np.cumsum(counts) - counts / 2) / len(x))[index])


def _basis(scores: Array, knots: int) -> Array:
    """Products of hat functions, shaped (draw, function)."""
    basis = np.ones((scores.shape[1], 1))
    for row in scores:
        place = (np.clip(row, -2.5, 2.5) + 2.5) * ((knots - 1) / 5)
        hats = np.zeros((len(row), knots))
        left, each = np.minimum(place.astype(np.intp), knots - 2), np.arange(len(row))
        hats[each, left], hats[each, left + 1] = left + 1 - place, place - left
        basis = (
            hats
            if basis.shape[1] == 1
            else np.einsum("ij,ik->ijk", basis, hats).reshape(len(row), -1)
        )
    return basis


@dataclass(frozen=True)
class _Fit:
    basis: Array
    folds: list[slice]
    inverses: Array  # of the Gram matrix without each fold, and then of the whole


class Smoother:
    """Weighted least squares on linear splines of the ranks.

    A fit that has seen a draw leans towards it, and would make width from noise. So each stretch
    of the chain is predicted from the others.
    """

    @serial_blas()
    def __init__(self, given: Array, weights: Array) -> None:
        n, scores = len(weights), np.array([_normal_scores(row) for row in given])
        self._weights, self._fits = weights / weights.mean(), []
        folds = [slice(n * i // _FOLDS, n * (i + 1) // _FOLDS) for i in range(_FOLDS)]
        for knots in _KNOTS[len(given)]:
            basis = _basis(scores, knots)
            grams = np.array(
                [(basis[fold].T * self._weights[fold]) @ basis[fold] for fold in folds]
            )
            whole = grams.sum(axis=0) + 0.3 * np.eye(basis.shape[1])
            self._fits.append(
                _Fit(basis, folds, np.linalg.inv(np.concatenate([whole - grams, whole[None]])))
            )

    @serial_blas()
    def __call__(self, rows: Array) -> tuple[Array, Array]:
        """For each row, its cross-fitted expectations, and those from a fit to every draw."""
        centre = (rows @ self._weights / len(self._weights))[:, None]
        centred = rows - centre
        weighted, found = centred * self._weights, []
        for fit in self._fits:
            sums = np.array([weighted[:, fold] @ fit.basis[fold] for fold in fit.folds])
            coefficients = (sums.sum(axis=0) - sums) @ fit.inverses[:-1]
            crossed = np.hstack(
                [own @ fit.basis[fold].T for own, fold in zip(coefficients, fit.folds, strict=True)]
            )
            found.append((crossed, sums.sum(axis=0) @ fit.inverses[-1] @ fit.basis.T))
        smooth, sharp = (np.square(centred - crossed) @ self._weights for crossed, _ in found)
        crossed, whole = (
            centre + np.where((sharp < smooth)[:, None], b, a) for a, b in zip(*found, strict=True)
        )
        return crossed, whole
