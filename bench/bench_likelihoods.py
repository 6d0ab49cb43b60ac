"""1e8 likelihood terms: 1000 points against 100,000 observations."""

import jax
import jax.numpy as jnp
import numba
import numpy as np
from racing import race

from priorbounds import families

jax.config.update("jax_enable_x64", True)
N, POINTS = 100_000, 1000


def in_blocks(terms, points):
    """NumPy is quickest on a few points at a time, whose terms stay in the cache."""
    return np.concatenate([terms(points[i : i + 2]) for i in range(0, len(points), 2)])


@numba.njit(fastmath=True, parallel=True)
def numba_student(x, theta, df):
    out = np.empty(len(theta))
    for p in numba.prange(len(theta)):
        total = 0.0
        for i in range(len(x)):
            total += np.log(1 + (x[i] - theta[p]) ** 2 / df)
        out[p] = total
    return out


def student(df):
    family = families.StudentT(df, 1)
    x, theta = family.sample(0, N, 0), np.linspace(-1, 1, POINTS)
    ours, compiled = (
        family.likelihood(x),
        jax.jit(lambda t: jnp.log(1 + (x - t[:, None]) ** 2 / df).sum(axis=1)),
    )

    def terms(t):
        z = x - t[:, None]
        np.multiply(z, z, out=z)
        return np.log(np.add(z, df, out=z), out=z).sum(axis=1) - N * np.log(df)

    return {
        "priorbounds": lambda: ours.without_constant(theta) * -2 / (df + 1),
        "numpy": lambda: in_blocks(terms, theta),
        "numba": lambda: numba_student(x, theta, float(df)),
        "jax": lambda: np.asarray(compiled(theta)),
    }


@race("1e8 Cauchy terms", atol=1e-5, numpy=10, numba=10, jax=10)
def test_cauchy():
    return student(1)


@race("1e8 Student-t terms", atol=1e-5, numpy=10, numba=10, jax=10)
def test_student():
    return student(4)


@numba.njit(fastmath=True, parallel=True)
def numba_logistic(signed, beta):
    out = np.empty(len(beta))
    for p in numba.prange(len(beta)):
        total = 0.0
        for i in range(len(signed)):
            margin = 0.0
            for j in range(signed.shape[1]):
                margin += signed[i, j] * beta[p, j]
            total += min(margin, 0.0) - np.log(1 + np.exp(-abs(margin)))
        out[p] = total
    return out


@race("1e8 logistic terms, d = 10", atol=1e-5, numpy=3, numba=3, jax=3)
def test_logistic():
    rng = np.random.default_rng(0)
    family, beta = (
        families.LogisticRegression(rng.normal(size=(N, 10))),
        rng.normal(0, 0.3, (POINTS, 10)),
    )
    y = family.sample(beta[0], N, rng)
    ours, signed = family.likelihood(y), family.X * (2 * y[:, None] - 1)
    compiled = jax.jit(lambda b: jax.nn.log_sigmoid(b @ signed.T).sum(axis=1))

    def with_numpy():
        total = np.zeros(POINTS)
        for start in range(0, N, 50):
            z = signed[start : start + 50] @ -beta.T
            total -= np.log1p(np.exp(z, out=z), out=z).sum(axis=0)
        return total

    return {
        "priorbounds": lambda: ours(beta),
        "numpy": with_numpy,
        "numba": lambda: numba_logistic(signed, beta),
        "jax": lambda: np.asarray(compiled(beta)),
    }
