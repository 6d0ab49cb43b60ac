"""`sample`: weighted points from any measure (the 2021 paper's equations 23 to 25)."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from priorbounds import _checks
from priorbounds._types import Array
from priorbounds.errors import AccuracyError, ImproperError
from priorbounds.integrate.integrand import Integrand
from priorbounds.integrate.settings import Settings
from priorbounds.measures.pair import Pair
from priorbounds.points.named import size_of
from priorbounds.sampling import importance
from priorbounds.sampling.importance import Weighted
from priorbounds.sampling.mixture import Mixture
from priorbounds.sampling.modes import Mode
from priorbounds.sampling.sampler import Sampler
from priorbounds.sampling.spikes import with_spikes


@dataclass(frozen=True, eq=False)
class WeightedSample:
    """The sum of ``exp(log_weights) * b(points)`` estimates the integral of any integrable b."""

    points: Any
    log_weights: Array

    def __repr__(self) -> str:
        return f"WeightedSample({size_of(self.points)} points)"


def sample(measure: Any, size: int, *, rng: Any = None) -> WeightedSample:
    """A weighted sample of a measure, whose mass may be infinite.

    Ratios of integrals, and probabilities given a set of finite mass, are ratios of weighted sums.
    For an improper measure, half of the points are spread over 12 orders of magnitude around the
    mode, so that every such set gets some.

    Examples
    --------
    >>> import priorbounds as pb
    >>> drawn = sample(pb.lebesgue(), 2**16, rng=0)
    >>> weights, t = np.exp(drawn.log_weights), drawn.points
    >>> print(f"{weights[(t > 0) & (t < 1)].sum() / weights[(t > 0) & (t < 5)].sum():.1f}")
    0.2
    """
    n, pair = _checks.count(size, "size"), Pair.around(measure, 1.0)
    places = np.array(pair.atoms)[:n, None]
    sampler = Sampler(
        Integrand(with_spikes(pair)),
        Settings().changed(None, max(n, 64), None, rng),
        atoms_apart=True,
    )
    drawn = None
    with contextlib.suppress(ImproperError, AccuracyError):
        drawn = sampler.weighted(sampler.first_size)
    drawn, n = drawn or _spread(sampler), n - len(places)
    logs = drawn.logs[0, :n] - np.log(max(n, 1))
    x = sampler.target.coordinates(
        np.where(drawn.logs[0, :, None] > -np.inf, drawn.z, drawn.z[np.argmax(drawn.logs[0])])
    )[0][:n]
    if len(places):
        x, logs = (
            np.vstack([x, places]),
            np.append(logs, sampler.integrand(places)),
        )
    return WeightedSample(pair.space.points(x), logs + pair.log_scale)


def _spread(sampler: Sampler) -> Weighted:
    """Draws around each mode, and from ever wider copies: all round, and along each axis."""
    target, d = sampler.target, sampler.target.size
    modes = [mode for mode in sampler.modes[0] if mode.converged] or [
        Mode(np.zeros(d), np.eye(d), 0.0)
    ]
    core = importance.from_modes([modes]).with_df(3.0)
    widest = np.where(target.constrained, 100 / np.linalg.norm(core.frames[0], axis=1), np.inf)
    stretches = [
        np.minimum(np.where(axes, 10.0**power, 1.0), np.maximum(widest, 1))
        for power in range(1, 13)
        for axes in [np.ones(d, bool), *(np.eye(d, dtype=bool) if 1 < d <= 12 else [])]
    ]
    frames = np.array(stretches)[:, :, None] * core.frames[0]
    mixture = Mixture(
        np.append(core.shares, np.full(len(frames), 1 / len(frames))) / 2,
        np.vstack([core.centres, np.tile(core.centres[0], (len(frames), 1))]),
        np.concatenate([core.frames, frames]),
        np.full(len(core.shares) + len(frames), 3.0),
    )
    uniforms = importance.sobol(
        d + 2, sampler.first_size, np.random.default_rng(sampler.settings.seed)
    )
    z = mixture.draw(uniforms)
    return Weighted(z, target(z) - mixture.log_density(z))
