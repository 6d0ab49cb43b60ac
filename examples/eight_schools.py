"""Fit the eight schools model (Rubin 1981), and write four chains of draws as CSV files.

Usage: python examples/eight_schools.py FOLDER

The priors are mu ~ Normal(0, 5) and tau ~ half-Cauchy(5), with theta ~ Normal(mu, tau). Given
tau all else is normal, so the draws are exact: tau from its marginal on a grid, then the rest.
"""

import sys
from pathlib import Path

import numpy as np

EFFECTS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
ERRORS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])


def given_tau(tau):
    """The mean and variance of mu given tau, and the log likelihood of tau."""
    precision = 1 / (ERRORS**2 + tau[:, None] ** 2)
    variance = 1 / (1 / 25 + precision.sum(axis=1))
    mean = variance * (precision @ EFFECTS)
    misfit = precision @ EFFECTS**2 - mean**2 / variance
    return mean, variance, (np.log(variance) + np.log(precision).sum(axis=1) - misfit) / 2


def draw(size, rng):
    """Independent posterior draws of mu, tau and theta."""
    grid = 5 * np.tan(np.pi / 2 * (np.arange(100_000) + 0.5) / 100_000)  # the prior's quantiles
    likelihood = np.exp(given_tau(grid)[2])
    tau = rng.choice(grid, size, p=likelihood / likelihood.sum())
    mean, variance, _ = given_tau(tau)
    mu = rng.normal(mean, np.sqrt(variance))
    pooling = ERRORS**2 / (ERRORS**2 + tau[:, None] ** 2)
    theta = rng.normal(EFFECTS + pooling * (mu[:, None] - EFFECTS), tau[:, None] * np.sqrt(pooling))
    return {"mu": mu, "tau": tau, "theta": theta}


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(1981)
    header = ",".join(["mu", "tau", *(f"theta[{school}]" for school in range(1, 9))])
    for chain in range(1, 5):
        rows = np.column_stack(list(draw(2500, rng).values()))
        path = folder / f"eight_schools_{chain}.csv"
        np.savetxt(path, rows, fmt="%.6g", delimiter=",", header=header, comments="")
