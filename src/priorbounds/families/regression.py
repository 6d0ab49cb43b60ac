"""Linear, logistic and Poisson regression on a design matrix.

Data of length N go with the first N rows of the design, and no more than it has.
"""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from priorbounds import _checks
from priorbounds._core import likelihoods
from priorbounds._threads import serial_blas
from priorbounds._types import Array
from priorbounds.families.common import (
    LogLikelihood,
    in_pieces,
    observations,
    one_value,
    only_parameter,
    positive,
    whole_numbers,
    with_scale,
)
from priorbounds.families.counts import saturated
from priorbounds.families.location import normal_constant, normal_varying


class _Regression:
    def __init__(self, X: Any) -> None:
        self.X = np.array(_checks.floats(X, "X"), order="C")
        if self.X.ndim != 2 or not self.X.size:
            raise ValueError(
                f"X has shape {self.X.shape}, but needs a row for each observation and a column "
                "for each coefficient. For one predictor, pass x[:, None]."
            )
        _checks.finite(self.X, "X")
        self.X.flags.writeable = False

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self.X)} x {self.X.shape[1]})"

    def head(self, size: int) -> Any:
        """The same family on the first rows of the design."""
        if _checks.count(size, "size") > len(self.X):
            raise ValueError(f"X has {len(self.X)} rows, too few for {size:g} observations.")
        head = copy.copy(self)
        head.X = self.X[: int(size)]
        return head

    def _matching(self, y: Array) -> Array:
        if len(y) != len(self.X):
            raise ValueError(
                f"y has {len(y)} observations, but X has {len(self.X)} rows. "
                "For the first rows alone, use family.head(n)."
            )
        return y

    def _coefficients(self, beta: Array) -> Array:
        """Points, with their coefficients along the last axis."""
        columns = self.X.shape[1]
        if columns == 1 and beta.ndim < 2:
            return beta[..., None]
        if beta.shape[-1:] != (columns,):
            raise ValueError(
                f"The coefficients have shape {beta.shape}, but X has {columns} columns. "
                f"The prior needs the support pb.Real(shape={columns})."
            )
        return beta

    def _predictor(self, beta: Array, size: int) -> Array:
        _checks.finite(beta, "theta")
        return np.asarray(self.head(size).X @ self._coefficients(beta).reshape(self.X.shape[1]))

    def _likelihood(self, y: Array, log_y: Array | None, constant: float) -> LogLikelihood:
        return LogLikelihood(
            f"{self}.likelihood", self._varying, (self._matching(y), log_y), constant
        )

    def _varying(self, points: Any, y: Array, log_y: Array | None) -> Array:
        beta = self._coefficients(only_parameter(points))
        rows = np.ascontiguousarray(beta.reshape(-1, beta.shape[-1]))
        work = len(y) * (25 + self.X.shape[1])
        values = in_pieces(
            lambda part: likelihoods.regression(self.X, y, log_y, rows[part]), len(rows), work
        )
        return values.reshape(beta.shape[:-1])


class LogisticRegression(_Regression):
    """Ones and zeros with log odds ``X @ theta``. The parameter is ``Real(shape=X.shape[1])``."""

    def likelihood(self, y: Any) -> LogLikelihood:
        return self._likelihood(2 * whole_numbers(y, 1, "y") - 1, None, 0.0)

    def sample(self, theta: Any, size: int, rng: Any = None) -> Any:
        """Observations for the first ``size`` rows of X."""
        eta = self._predictor(only_parameter(theta), size)
        return (np.random.default_rng(rng).logistic(size=len(eta)) < eta).astype(np.int64)


class PoissonRegression(_Regression):
    """Counts with log means ``X @ theta``. The parameter is ``Real(shape=X.shape[1])``."""

    def likelihood(self, y: Any) -> LogLikelihood:
        counts = whole_numbers(y, np.inf, "y")
        return self._likelihood(
            counts, np.log(np.maximum(counts, 1)), float(saturated(counts).sum())
        )

    def sample(self, theta: Any, size: int, rng: Any = None) -> Any:
        """Observations for the first ``size`` rows of X."""
        return np.random.default_rng(rng).poisson(
            np.exp(self._predictor(only_parameter(theta), size))
        )


class LinearRegression(_Regression):
    """Normal data with means ``X @ beta``.

    With a ``scale`` the parameter is ``Real(shape=X.shape[1])``; without, "beta" and "sigma".
    """

    def __init__(self, X: Any, scale: float | None = None) -> None:
        super().__init__(X)
        self.scale = scale if scale is None else positive(scale, "scale")

    def likelihood(self, y: Any) -> LogLikelihood:
        values, columns = self._matching(observations(y, "y")), self.X.shape[1]
        # The triangle of [X, y] = QR holds all that matters, and is built a block at a time.
        triangle = np.zeros((columns + 1, columns + 1))
        for start in range(0, len(values), 2**15):
            block = np.column_stack([self.X[start : start + 2**15], values[start : start + 2**15]])
            triangle = np.asarray(np.linalg.qr(np.vstack([triangle, block]), mode="r"))
        return self._reduced(triangle[:-1, :-1], triangle[:-1, -1], abs(triangle[-1, -1]))

    def from_statistics(self, estimate: Any, rss: float) -> LogLikelihood:
        """The likelihood given the least-squares ``estimate`` and residual sum of squares."""
        triangle = np.asarray(np.linalg.qr(self.X, mode="r"))
        fitted = triangle @ self._coefficients(observations(estimate, "estimate")).ravel()
        return self._reduced(triangle, fitted, np.sqrt(one_value(np.asarray(rss), "rss", 0)))

    def _reduced(self, triangle: Array, fitted: Array, residual: float) -> LogLikelihood:
        constant = normal_constant(len(self.X), residual, self.scale)
        return LogLikelihood(
            f"{self}.likelihood", self._normal, (triangle, fitted, residual), constant
        )

    @serial_blas()
    def _normal(self, points: Any, triangle: Array, fitted: Array, residual: float) -> Array:
        beta, sigma = with_scale(points, "beta", self.scale)
        misfit = np.linalg.norm(self._coefficients(beta) @ triangle.T - fitted, axis=-1)
        return normal_varying(misfit, 1, sigma, len(self.X), residual, self.scale is not None)

    def sample(self, theta: Any, size: int, rng: Any = None) -> Array:
        """Observations for the first ``size`` rows of X."""
        beta, sigma = with_scale(theta, "beta", self.scale)
        return np.random.default_rng(rng).normal(
            self._predictor(beta, size), positive(sigma, "sigma")
        )
