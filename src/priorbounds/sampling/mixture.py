"""A mixture of multivariate Student-t distributions, the proposal of every sampler here."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from priorbounds._core.logs import log_sums
from priorbounds._lazy import lazy
from priorbounds._threads import serial_blas
from priorbounds._types import Array

_SCORES = np.linspace(-8.3, 8.3, 2**14)
_TABLE = 2**20  # points times components


@cache
def _log_stretches(df: float) -> Array:
    """log sqrt(df / chi-square) at each normal score, since SciPy's own inverse is slow."""
    from scipy.special import gammainccinv, gammaincinv, ndtr

    half = np.where(
        _SCORES < 0, gammaincinv(df / 2, ndtr(_SCORES)), gammainccinv(df / 2, ndtr(-_SCORES))
    )
    return np.asarray(np.log(df / 2 / half) / 2)


@dataclass(frozen=True, eq=False)
class Mixture:
    """Component c is ``centres[c] + frames[c] @ t``, with t standard on ``dfs[c]`` degrees."""

    shares: Array
    centres: Array
    frames: Array
    dfs: Array

    @lazy
    def _inverses(self) -> Array:
        return np.linalg.inv(self.frames).astype(np.float64)

    @lazy
    def _log_constants(self) -> Array:
        from scipy.special import gammaln

        d, half = self.centres.shape[1], self.dfs / 2
        volume = np.linalg.slogdet(self.frames)[1] + d / 2 * np.log(np.pi * self.dfs)
        return np.asarray(np.log(self.shares) + gammaln(half + d / 2) - gammaln(half) - volume)

    def with_defence(self, share: float = 0.06) -> Mixture:
        """With a wide, heavy-tailed twin of each component, which bounds the weights."""
        return self.beside(replace(self, frames=1.5 * self.frames).with_df(3.0), share)

    def beside(self, other: Mixture, share: float = 0.5) -> Mixture:
        """A mixture of two, in which the other has this share."""
        return Mixture(
            np.concatenate([(1 - share) * self.shares, share * other.shares]),
            np.concatenate([self.centres, other.centres]),
            np.concatenate([self.frames, other.frames]),
            np.concatenate([self.dfs, other.dfs]),
        )

    def with_df(self, df: float) -> Mixture:
        return replace(self, dfs=np.full_like(self.dfs, df))

    @serial_blas()
    def draw(self, uniforms: Array) -> Array:
        """Points from uniforms with d + 2 columns: a component, a radius, and a direction."""
        from scipy.special import ndtri

        normals = ndtri(uniforms[:, 1:])
        chosen = np.searchsorted(np.cumsum(self.shares)[:-1], uniforms[:, 0])
        points = np.empty((len(uniforms), self.centres.shape[1]))
        for c, df in enumerate(self.dfs.tolist()):
            own = normals[rows := np.flatnonzero(chosen == c)]
            stretch = np.exp(np.interp(own[:, 0], _SCORES, _log_stretches(df)))
            points[rows] = self.centres[c] + (own[:, 1:] * stretch[:, None]) @ self.frames[c].T
        return points

    @serial_blas()
    def squares(self, points: Array) -> Array:
        """The squared distance of each point from each component, in its frame."""
        found = np.empty((len(points), len(self.shares)))
        for c, (centre, inverse) in enumerate(zip(self.centres, self._inverses, strict=True)):
            z = (points - centre) @ inverse.T
            found[:, c] = np.einsum("ij,ij->i", z, z)
        return found

    def parts(self, squares: Array) -> tuple[Array, Array]:
        """The log density at each point, and each component's share of that."""
        logs = self._log_constants - (self.dfs + self.centres.shape[1]) / 2 * np.log(
            1 + squares / self.dfs
        )
        shares = np.empty((1, logs.size))
        total = log_sums(logs.reshape(1, -1), np.arange(0, logs.size + 1, logs.shape[1]), shares)[0]
        shares = shares.reshape(logs.shape)
        return total, shares / np.einsum("ij->i", shares)[:, None]

    def log_density(self, points: Array) -> Array:
        runs = np.array_split(points, 1 + len(points) * len(self.shares) // _TABLE)
        return np.concatenate([self.parts(self.squares(run))[0] for run in runs])

    @serial_blas()
    def refitted(self, points: Array, weights: Array) -> Mixture:
        """One step of EM. A component with few points stays near where it was, or is dropped."""
        d, squares = points.shape[1], self.squares(points)
        own = self.parts(squares)[1] * (weights / weights.sum())[:, None]
        shares = own.sum(axis=0)
        counts = shares**2 / np.maximum(np.square(own).sum(axis=0), 1e-300)
        kept = (shares > 1e-5) & (counts > 2) | (shares == shares.max())
        centres, frames = self.centres.copy(), self.frames.copy()
        for c in np.flatnonzero(kept):
            rows = np.flatnonzero(own[:, c] > 1e-3 * own[:, c].max() / len(points) ** 0.5)
            w = own[rows, c] * (self.dfs[c] + d) / (self.dfs[c] + squares[rows, c])
            z, trust = (
                (points[rows] - centres[c]) @ self._inverses[c].T,
                counts[c] / (counts[c] + d),
            )
            mean = w @ z / w.sum()
            scatter = ((z - mean).T * w) @ (z - mean) / w.sum()
            size = np.exp(np.mean(np.log(np.diag(scatter) + 1e-6)))
            centres[c] += frames[c] @ (trust * mean)
            frames[c] = frames[c] @ np.linalg.cholesky(
                trust * scatter + (1 - trust) * size * np.eye(d)
            )
        return Mixture(
            shares[kept] / shares[kept].sum(), centres[kept], frames[kept], self.dfs[kept]
        )

    @serial_blas()
    def split(self, points: Array, weights: Array, most: int) -> Mixture:
        """With up to ``most`` heavy components cut in two, along their most skewed axis."""
        own = self.parts(self.squares(points))[1] * weights[:, None]
        chosen = np.argsort(-self.shares)[:most]
        steps = np.empty((len(chosen), points.shape[1]))
        for step, c in zip(steps, chosen, strict=True):
            z = (points - self.centres[c]) @ self._inverses[c].T
            radii = np.minimum(np.einsum("ij,ij->i", z, z), 4 * z.shape[1])
            skew = (own[:, c] * (radii - np.average(radii, weights=own[:, c] + 1e-300))) @ np.clip(
                z, -4, 4
            )
            step[:] = 0.6 * self.frames[c] @ skew / (np.linalg.norm(skew) + 1e-300)
        shares, centres = self.shares.copy(), self.centres.copy()
        shares[chosen] /= 2
        centres[chosen] -= steps
        return Mixture(
            np.append(shares, shares[chosen]),
            np.vstack([centres, centres[chosen] + 2 * steps]),
            np.concatenate([self.frames, self.frames[chosen]]),
            np.append(self.dfs, self.dfs[chosen]),
        )
