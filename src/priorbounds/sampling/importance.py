"""Importance sampling on scrambled Sobol points, from a mixture adapted to both measures."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from priorbounds._lazy import lazy
from priorbounds._types import Array
from priorbounds.draws.tails import pareto_shape, stands_out
from priorbounds.sampling.mixture import Mixture
from priorbounds.sampling.modes import Mode
from priorbounds.sampling.target import Target

#: A sample is this many independent replicates, whose spread gives its errors.
GROUPS = 8
MAX_SHAPE = 0.7
MIN_SHARE = 0.05


@dataclass(frozen=True, eq=False)
class Weighted:
    """Unconstrained points, and each measure's log weights, whose mean estimates its mass."""

    z: Array
    logs: Array
    widening: float = 1.0  # of errors, for what the spread between groups cannot show

    @lazy
    def weights(self) -> Array:
        """Each measure's weights, normalised; zeros if it has none."""
        weights = np.exp(self.logs - np.maximum(self.logs.max(axis=1, keepdims=True), -1e308))
        return np.asarray(weights / np.maximum(weights.sum(axis=1, keepdims=True), 1))

    @lazy
    def share(self) -> float:
        """The effective share of the points, under the measure for which that is less."""
        squares = np.square(self.weights).sum(axis=1)
        return float(1 / (squares.max() * len(self.z))) if squares.all() else 0.0

    def trustworthy(self) -> bool:
        """Whether enough points count, and the weights' tail is light."""
        if self.share < MIN_SHARE:
            return False
        remarkable = stands_out(self.weights.max(axis=1), np.ones(1), np.array(len(self.z)))
        return all(pareto_shape(row) < MAX_SHAPE for row in self.weights[remarkable])


def sobol(dimensions: int, size: int, rng: np.random.Generator) -> Array:
    """Scrambled points strictly inside the unit cube."""
    from scipy.stats import qmc

    power = int(np.ceil(np.log2(size)))
    return qmc.Sobol(dimensions, bits=30, rng=rng).random_base2(power)[:size] + 2.0**-31


def weigh(target: Target, proposal: Mixture, uniforms: Array) -> Weighted:
    """Raises if the density is NaN at a point that the proposal does not think remote."""
    z = proposal.draw(uniforms)
    f = target.raw(z)
    if not (f < np.inf).all():
        x, log_jacobian = target.coordinates(z)
        undefined = ~(f < np.inf).all(axis=0) & ~np.isnan(log_jacobian)
        known = np.where(f < np.inf, f, -np.inf)
        squares = proposal.squares(z).min(axis=1)
        near = squares <= squares.max(initial=0, where=known[-1] > known[-1].max() - target.size)
        if (undefined & near).any():
            raise target.integrand.undefined(x[np.argmax(undefined & near)], 0)
        f = known
    return Weighted(z, f - proposal.log_density(z))


def from_modes(modes: list[list[Mode]]) -> Mixture:
    """A component at each mode that has some share of its measure's mass."""
    chosen, shares = [], []
    for own in modes:
        masses = np.array([mode.log_mass for mode in own])
        masses = np.exp(masses - masses.max())
        chosen += [mode for mode, mass in zip(own, masses, strict=True) if mass > 1e-12]
        shares += list(np.maximum(masses / masses.sum(), min(0.02, 0.3 / len(own)))[masses > 1e-12])
    centres, frames = np.array([m.place for m in chosen]), np.array([m.frame for m in chosen])
    return Mixture(np.divide(shares, sum(shares)), centres, frames, np.full(len(chosen), 8.0))


def _best_df(mixture: Mixture, pilot: Weighted, proposal: Mixture) -> Mixture:
    """The degrees of freedom that would have given the pilot's weights the least variance."""
    options = [mixture.with_df(df) for df in (4.0, 8.0, 20.0, 100.0)]
    squares = options[0].with_defence().squares(pilot.z)
    drawn, second = proposal.log_density(pilot.z), np.square(pilot.weights).sum(axis=0)
    with np.errstate(over="ignore", invalid="ignore"):
        variances = [
            np.nansum(second * np.exp(drawn - m.with_defence().parts(squares)[0])) for m in options
        ]
    return options[int(np.argmin(variances))]


def flattened(weights: Array, count: float) -> Array:
    """The weights to a power that leaves about ``count`` effective points, if they have fewer."""
    for _ in range(12):
        if weights.sum() ** 2 >= count * np.square(weights).sum():
            break
        weights = weights**0.7
    return weights


def adapt(target: Target, mixture: Mixture, refit: bool, rng: np.random.Generator) -> Mixture:
    """Fit the tails, and if ``refit`` all else, to pilot samples while their share rises."""
    d, base = (
        target.size,
        sobol(target.size + 2, 2 ** int(np.clip(np.log2(200 * target.size), 11, 14)), rng),
    )
    first, best, best_share, misses = mixture, mixture, -1.0, 0
    for step in range(14):
        proposal = mixture.with_defence()
        pilot = weigh(target, proposal, (base + rng.random(d + 2)) % 1 * (1 - 2.0**-40) + 2.0**-41)
        misses = 0 if pilot.share > 1.08 * best_share else misses + 1
        if pilot.share > best_share:
            best, best_share = mixture, pilot.share
        if misses > (best_share < 0.3) or pilot.share > 0.85 or not pilot.weights.any():
            break
        # A good normal approximation is better than a noisy refit.
        if refit and (step or pilot.share < 0.5):
            weights = flattened(pilot.weights.sum(axis=0), 10 * d)
            if step >= 2 and len(mixture.shares) < 4 and pilot.share * len(base) > 30 * d:
                mixture = mixture.split(pilot.z, weights, 2).refitted(pilot.z, weights)
            mixture = mixture.refitted(pilot.z, weights).refitted(pilot.z, weights)
        mixture = _best_df(mixture, pilot, proposal)
    # A pilot does not miss a mode that has been dropped.
    return best if len(best.shares) >= len(first.shares) else best.beside(first)


def into_tails(
    target: Target, mixture: Mixture, drawn: Weighted, rng: np.random.Generator
) -> Mixture:
    """With components that follow the tails, where a bet may magnify weights that suit the mass.

    They are fitted to the measures times the fourth power of the distance from their centre.
    """
    weights = drawn.weights.sum(axis=0)
    centre = np.average(drawn.z, 0, weights)
    scale = np.sqrt(np.average(np.square(drawn.z - centre), 0, weights))
    both = outer = mixture
    most = int(np.clip(100 // target.size, 4, 12))
    for _ in range(5):
        far = np.square((drawn.z - centre) / scale).max(axis=1)
        weights = flattened(drawn.weights.sum(axis=0) * (1 + far) ** 2, 100 * target.size)
        if not weights.any():
            break
        if len(outer.shares) < most:
            outer = outer.split(drawn.z, weights, min(4, most - len(outer.shares)))
        for _ in range(3):
            outer = outer.refitted(drawn.z, weights)
        both = mixture.beside(outer := outer.with_df(6.0))
        drawn = weigh(target, both.with_defence(), sobol(target.size + 2, 2**13, rng))
    return both


def sample(target: Target, mixture: Mixture, size: int, rng: np.random.Generator) -> Weighted:
    """`GROUPS` scrambles from the frozen mixture, end to end."""
    proposal = mixture.with_defence()
    parts = [
        weigh(target, proposal, sobol(target.size + 2, size // GROUPS, rng)) for _ in range(GROUPS)
    ]
    return Weighted(np.vstack([part.z for part in parts]), np.hstack([part.logs for part in parts]))
