"""Models that several tests and benchmarks use."""

import numpy as np

import priorbounds as pb

EFFECTS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
ERRORS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])
SCHOOLS = {"mu": pb.Real(), "tau": pb.Real(0), "z": pb.Real(shape=8)}


def _schools(p, theta, z):
    prior = -(p["mu"] ** 2) / 50 - np.log1p(p["tau"] ** 2 / 25) - np.einsum("ij,ij->i", z, z) / 2
    misfit = (theta - EFFECTS) / ERRORS
    return prior - np.einsum("ij,ij->i", misfit, misfit) / 2


def non_centred(p):
    return _schools(p, p["mu"][:, None] + p["tau"][:, None] * p["z"], p["z"])


def centred(p):
    return _schools(p, p["z"], (p["z"] - p["mu"][:, None]) / p["tau"][:, None]) - 8 * np.log(
        p["tau"]
    )


def schools_likelihood(p):
    """With the schools' own effects integrated out."""
    variance = ERRORS**2 + p["tau"][:, None] ** 2
    return -np.sum((EFFECTS - p["mu"][:, None]) ** 2 / variance + np.log(variance), axis=1) / 2


def schools_marginal(p):
    return schools_likelihood(p) - p["mu"] ** 2 / 50 - np.log1p(p["tau"] ** 2 / 25)


def banana(t):
    return (
        -(t[:, 0] ** 2) / 200
        - (t[:, 1] + 0.03 * (t[:, 0] ** 2 - 100)) ** 2 / 2
        - np.sum(t[:, 2:] ** 2, axis=1) / 2
    )


def plateau(t):
    """A mode, and a flat tail 13 orders of magnitude under it."""
    return np.logaddexp(-((t - 3) ** 2) / 2, np.log(1e-13) - np.logaddexp(0, -2 * (t - 3)))


def stretched(t):
    """A lopsided mode, and a tail that is still falling slowly."""
    return np.logaddexp(-((t - 4) ** 2) / (2 + np.tanh(t - 4)), np.log(1e-13) - t / 50)


def windowed(log_density, rng, rho=0.0, overlap=True, between=(-2, 18), count=40, size=5000):
    """Exact draws in each window, made into a chain through a normal copula."""
    from oracles import ar1
    from scipy.special import ndtr

    edges = np.linspace(*between, count + 1 + overlap)
    windows = np.column_stack([edges[: -1 - overlap], edges[1 + overlap :]])
    draws = []
    for (low, high), levels in zip(windows, ndtr(ar1(rng, rho, (count, size))), strict=True):
        x = np.linspace(low, high, 2001)
        mass = np.cumsum(np.exp(log_density((x[1:] + x[:-1]) / 2) - log_density(x).max()))
        draws.append(np.interp(levels, np.append(0, mass / mass[-1]), x))
    return draws, windows


def scattered_normals(seed, count, size):
    """A measure of separate normal modes with equal masses, and their means and sds."""
    rng = np.random.default_rng(seed)
    scale = 10 ** rng.uniform(-1.5, 1.5, size)
    means = scale * (20 * rng.normal(size=size) + 4 * rng.normal(size=(count, size)))
    sds = scale * 10 ** rng.uniform(-0.7, 0.3, (count, size))

    def log_density(x):
        z = (x[:, None] - means) / sds
        return np.logaddexp.reduce(-np.sum(z * z / 2 + np.log(sds), axis=2), axis=1)

    return pb.Measure(log_density, pb.Real(shape=size)), means, sds
