"""Sequential Monte Carlo, for shapes that a few Student-t components cannot cover.

Particles are tempered from a wide start to the target. A mixture with many components is fitted
to them as they go, and shapes their moves: jumps drawn from it, and steps in the frame of a nearby
component, which is what follows a banana or goes down a funnel. The particles live on `GROUPS`
islands that never exchange any, so the islands' spread gives the errors.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from priorbounds._progress import Progress
from priorbounds._types import Array, Indices
from priorbounds.errors import AccuracyError
from priorbounds.sampling.importance import GROUPS, Weighted
from priorbounds.sampling.mixture import Mixture
from priorbounds.sampling.target import Target

_PARTICLES = 8192
# The islands share the mixture, and so all miss the far end of a funnel. There that is worth about
# one standard error, by which the errors are widened.
_SHARED_BIAS = 1.5
ADVICE = "Fit the model with an MCMC sampler, and pass its draws to pb.from_draws."


@dataclass
class _Particles:
    """Points with the log densities of L and U, and that of the start. They aim at a ``blend``
    of the two measures, each divided by its mass, to the power ``heat``."""

    target: Target
    start: Mixture
    rng: np.random.Generator
    z: Array
    f: Array
    log_start: Array
    blend: Array
    heat: float = 0.0

    def aim(self, f: Array) -> Array:
        return np.asarray(np.logaddexp.reduce(f - self.blend[:, None]))

    def _tempered(self, f: Array, log_start: Array) -> Array:
        return self.heat * self.aim(f) + (1 - self.heat) * log_start

    def resample(self, log_weights: Array) -> None:
        weights = log_weights.reshape(GROUPS, -1)
        if not np.isfinite(weights.max(axis=1)).all():
            raise AccuracyError(f"The sampler could not find the mass. Give hints. {ADVICE}")
        totals = np.cumsum(np.exp(weights - weights.max(axis=1, keepdims=True)), axis=1)
        n = totals.shape[1]
        places = (np.arange(GROUPS * n) + np.repeat(self.rng.random(GROUPS), n)) / n
        chosen: Indices = np.searchsorted(
            (totals / totals[:, -1:] + np.arange(GROUPS)[:, None]).ravel(), places
        )
        self.z, self.f, self.log_start = self.z[chosen], self.f[:, chosen], self.log_start[chosen]

    def move(self, mixture: Mixture, sweeps: int) -> None:
        """Metropolis-Hastings, by jumps and by steps in turn."""
        n, d = self.z.shape
        density, shares = mixture.parts(mixture.squares(self.z))
        for sweep in range(sweeps):
            if sweep % 2:
                near = np.argmax(
                    np.cumsum(shares, axis=1) >= self.rng.random((n, 1)) * (1 - 1e-12), axis=1
                )
                steps = (
                    self.rng.standard_normal((n, d))
                    * np.exp(self.rng.uniform(-1.5, 1, (n, 1)))
                    / np.sqrt(d)
                )
                z = self.z.copy()
                for c, frame in enumerate(mixture.frames):
                    z[near == c] += steps[near == c] @ frame.T
            else:
                z = mixture.draw(self.rng.uniform(2.0**-53, 1, (n, d + 2)))
            f, (new_density, new_shares) = self.target(z), mixture.parts(mixture.squares(z))
            log_start = self.start.log_density(z) if self.heat < 1 else self.log_start
            with np.errstate(divide="ignore", invalid="ignore"):
                back = (
                    np.log(new_shares[np.arange(n), near] / shares[np.arange(n), near])
                    if sweep % 2
                    else density - new_density
                )
                odds = self._tempered(f, log_start) - self._tempered(self.f, self.log_start) + back
            taken = np.flatnonzero(odds > -self.rng.standard_exponential(n))
            self.z[taken], self.f[:, taken], self.log_start[taken] = (
                z[taken],
                f[:, taken],
                log_start[taken],
            )
            density[taken], shares[taken] = new_density[taken], new_shares[taken]

    def refit(self, mixture: Mixture, most: int, weights: Array) -> Mixture:
        if len(mixture.shares) < most:
            mixture = mixture.split(self.z, weights, min(4, most - len(mixture.shares)))
        return mixture.refitted(self.z, weights).refitted(self.z, weights)


def _next_heat(heat: float, gaps: Array) -> float:
    """The greatest rise that keeps half of the live particles' effective number."""
    live, rise = gaps[np.isfinite(gaps)], 1 - heat
    while len(live) and rise > 1e-300:
        weights = np.exp(rise * (live - live.max()))
        if weights.sum() ** 2 >= 0.5 * len(live) * np.square(weights).sum():
            break
        rise *= 0.7
    return min(heat + rise, 1.0)


@dataclass(frozen=True, eq=False)
class Tempered:
    """Particles that have reached the target, and the mixture fitted to them."""

    particles: _Particles
    mixture: Mixture
    sweeps: int  # after which a particle has forgotten where it was

    def sample(self, size: int, rng: np.random.Generator) -> Weighted:
        """Further states of the particles, weighted to give each island its estimated mass."""
        old = self.particles
        moving = _Particles(
            old.target,
            old.start,
            rng,
            old.z.copy(),
            old.f.copy(),
            old.log_start.copy(),
            old.blend,
            1.0,
        )
        places, densities = [], []
        with Progress("tempering", rounds := -(-size // _PARTICLES), "round") as progress:
            for _ in range(rounds):
                moving.move(self.mixture, self.sweeps)
                places.append(moving.z.reshape(GROUPS, -1, moving.z.shape[1]).copy())
                densities.append(moving.f.reshape(len(moving.f), GROUPS, -1).copy())
                progress.advance(1)
        z = np.concatenate(places, axis=1)[:, : size // GROUPS].reshape(-1, moving.z.shape[1])
        f = np.concatenate(densities, axis=2)[..., : size // GROUPS].reshape(len(moving.f), -1)
        aim = moving.aim(f)
        fresh = self.mixture.draw(rng.uniform(2.0**-53, 1, (len(z), z.shape[1] + 2)))
        outside = moving.aim(old.target(fresh)) - self.mixture.log_density(fresh)
        masses = _bridge(
            (aim - self.mixture.log_density(z)).reshape(GROUPS, -1), outside.reshape(GROUPS, -1)
        )
        return Weighted(z, f - aim + np.repeat(masses, len(z) // GROUPS), _SHARED_BIAS)


def _bridge(inside: Array, outside: Array) -> Array:
    """Each island's log mass, from log density ratios at its points and at the mixture's own
    (Meng and Wong 1996)."""
    from scipy.special import expit

    mass = np.median(inside, axis=1, keepdims=True)
    for _ in range(30):
        mass += np.log(expit(outside - mass).mean(axis=1) / expit(mass - inside).mean(axis=1))[
            :, None
        ]
    return np.asarray(mass[:, 0])


def temper(target: Target, start: Mixture, rng: np.random.Generator) -> Tempered:
    d = target.size
    z = start.draw(rng.uniform(2.0**-53, 1, (_PARTICLES, d + 2)))
    f = target(z)
    particles = _Particles(target, start, rng, z, f, start.log_density(z), np.zeros(len(f)))
    mixture, most = start.with_df(6.0), int(np.clip(_PARTICLES / (30 * d), 2, 28))
    with Progress("tempering", None, "stage") as progress:
        for _ in range(400):
            gaps = particles.aim(particles.f) - particles.log_start
            heat = _next_heat(particles.heat, gaps)
            particles.resample((heat - particles.heat) * gaps)
            particles.heat, mixture = heat, particles.refit(mixture, 4, np.ones(_PARTICLES))
            particles.move(mixture, 4 + d // 10 * 2)
            progress.advance(1)
            if heat == 1:
                return _settle(particles, mixture, most, progress)
    raise AccuracyError(f"Tempering did not reach the posterior. {ADVICE}")


def _neglect(scores: Array, log_proposal: Array) -> Array:
    """Weights that favour the particles in the tails, and those that the mixture covers least.

    Fitted to the particles as they are, it stops short of a tail's end, and so then do they.
    """
    from scipy.stats import rankdata

    ranks = (rankdata(scores, axis=0) - 0.5) / len(scores)
    missed = scores[:, -1] - log_proposal
    missed = np.minimum(missed, np.quantile(missed, 0.995)) - np.median(missed)
    return np.asarray(np.max((ranks * (1 - ranks)) ** -0.7, axis=1) * np.exp(0.25 * missed))


def _settle(particles: _Particles, mixture: Mixture, most: int, progress: Progress) -> Tempered:
    """Refit and move until the particles stop drifting and forget where they were."""
    from scipy.stats import rankdata

    def scores() -> Array:
        return np.column_stack([particles.z, particles.aim(particles.f)])

    calm, sweeps = 0, 6
    for stage in range(40):
        if len(particles.f) > 1 and stage < 8:  # give L as many particles as U
            before = particles.aim(particles.f)
            particles.blend = particles.blend + np.log(
                np.exp(particles.f - particles.blend[:, None] - before).mean(axis=1) + 1e-6
            )
            particles.resample(particles.aim(particles.f) - before)
        old = scores()
        mixture = particles.refit(mixture, most, _neglect(old, mixture.log_density(particles.z)))
        particles.move(mixture.with_defence(0.15), sweeps)
        progress.advance(1)
        was, now = np.split(
            rankdata(np.vstack([old, scores()]), axis=0) / (2 * _PARTICLES) - 0.5, 2
        )
        memory = np.max(12 * np.mean(was * now, axis=0))
        ends = [(now > 0.48) * 1.0 - (was > 0.48), (now < -0.48) * 1.0 - (was < -0.48), now - was]
        drift = max(
            np.max(np.abs(x.sum(axis=0)) / np.sqrt(np.square(x).sum(axis=0) + 1)) for x in ends
        )
        sweeps = min(2 * sweeps, 48) if memory > 0.3 and stage > 6 else sweeps
        calm = calm + 1 if drift < 3.3 and memory < 0.3 and stage > 9 else 0
        if calm == 3:
            return Tempered(particles, mixture.with_defence(0.15), sweeps)
    raise AccuracyError(
        "Importance sampling failed its diagnostics, and tempered particles did not settle: the "
        f"posterior may be improper, or too irregular. {ADVICE}"
    )
