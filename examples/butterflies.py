"""The counterpart of Figure 1 of Taraldsen, Tufto and Lindqvist (2021), from SIMULATED data.

Usage: python examples/butterflies.py IMAGE [MONTHS]

The field data are not public. These are 260 animals with a 30-day life, among 25 traps.
"""

import sys

import numpy as np

import priorbounds as pb
from priorbounds.butterflies import Survey

months = int(sys.argv[2]) if sys.argv[2:] else 120
groups = np.array([[0, 0], [300, 0], [0, 700], [1200, 300], [1500, 1400]])
traps = (groups[:, None] + 40 * np.array([[0, 0], [1, 0], [0, 1], [-1, 0], [0, -1]])).reshape(-1, 2)
survey = Survey(traps, (30 * np.arange(months)[:, None] + np.arange(5)).ravel())
histories = survey.simulate(260, sigma=50, radius=12, lifetime=30, rng=2021)
print(f"Simulated data: {len(histories)} marked, {sum(len(h) - 1 for h in histories)} recaptures")

ranges = {"sigma": (28, 100), "radius": (6, 19)}
prior = pb.product(
    lifetime=pb.scale_invariant(),
    **{name: pb.Measure(lambda x: -np.log(x), pb.Real(*ends)) for name, ends in ranges.items()},
)
posterior = prior.update(survey.likelihood(histories, **ranges))
print(pb.propriety(posterior).reason)
shape = pb.marginal(posterior, lambda p: np.log10(p["lifetime"]), between=(0.5, 6), rng=0)
print(shape)


def plain_chains(steps, rng):
    """The log10 lifetimes of 100 random-walk Metropolis chains."""

    def log_density(z):
        return posterior.log_density(dict(zip(posterior.support, np.exp(z), strict=True))) + z.sum(
            0
        )

    z, kept = np.log([[30], [50], [12]]) + np.zeros(100), []
    f = log_density(z)
    for _ in range(steps):
        trial = z + [[0.4], [0.15], [0.15]] * rng.standard_normal(z.shape)
        taken = (new := log_density(trial)) - f > np.log(rng.random(100))
        z, f = np.where(taken, trial, z), np.where(taken, new, f)
        kept.append(z[0] / np.log(10))
    return np.ravel(kept)


plain = plain_chains(2000, np.random.default_rng(0))
print(f"In {len(plain)} plain draws, the longest lifetime is {10 ** plain.max():.0f} days")
within = pb.MeasureInterval.around(posterior, k=2).given(lambda p: p["lifetime"] < 365)
lifetime = within.using(rng=0).mean("lifetime")
print("Mean lifetime in days, given that it is under a year, at k = 2:", lifetime)

ax = shape.plot()
ax.axvspan(plain.min(), plain.max(), color="0.9", zorder=0, label="where plain chains went")
ax.set(xlabel="log10 of the expected lifetime in days", title="Simulated butterflies")
ax.legend(frameon=False)
ax.figure.savefig(sys.argv[1], dpi=110)
