"""Both bounds on a mean, from bare arrays."""

import numba_peers
import numpy as np
from racing import race
from scipy import stats

import priorbounds as pb


def normal(*shape):
    return np.random.default_rng(0).normal(size=shape)


def expectiles(x, k):
    return stats.expectile(x, 1 / (k + 1)), stats.expectile(x, k / (k + 1))


@race("1e7 values, constant k", atol=1e-9, numba=3, scipy=100, read=0.5)
def test_constant_k():
    x = normal(10**7)

    def read():
        numba_peers.read(x)

    return {
        "priorbounds": lambda: pb.mean_bounds(x, k=2),
        "numba": lambda: numba_peers.constant_k(x, 2.0),
        "scipy": lambda: expectiles(x, 2),
        "read": read,
    }


@race("1e7 values with l and u", atol=1e-9, numba=3)
def test_weighted():
    x, rng = normal(10**7), np.random.default_rng(1)
    l = rng.random(len(x))
    u = l * (1 + 2 * rng.random(len(x)))
    return {
        "priorbounds": lambda: pb.mean_bounds(x, lower=l, upper=u),
        "numba": lambda: numba_peers.weighted(x, l, u),
    }


@race("4000 draws of 2000 quantities, draws on the slow axis", atol=1e-9, numba=2)
def test_slow_axis():
    x = normal(4000, 2000)
    return {
        "priorbounds": lambda: pb.mean_bounds(x, k=2, axis=0),
        "numba": lambda: numba_peers.columns(x, 2.0),
    }


@race("4000 draws of 2000 quantities, draws on the fast axis", atol=1e-9, numba=1)
def test_fast_axis():
    x = normal(2000, 4000)
    return {
        "priorbounds": lambda: pb.mean_bounds(x, k=2, axis=1),
        "numba": lambda: numba_peers.rows(x, 2.0),
    }


@race("one call on 4000 values", atol=1e-9, scipy=15)
def test_small():
    x = normal(4000)
    return {"priorbounds": lambda: pb.mean_bounds(x, k=2), "scipy": lambda: expectiles(x, 2)}


AWKWARD = {
    "skewed": lambda x: (np.exp(x), 2),
    "sorted": lambda x: (np.sort(x), 2),
    "tied": lambda x: (np.round(x), 2),
    "Cauchy": lambda x: (x / np.roll(x, 1), 2),
    "float32": lambda x: (x.astype(np.float32), 2),
    "strided": lambda x: (np.repeat(x, 2)[::2], 2),
    "k = 1e12": lambda x: (x, 1e12),
}


def awkward(kind):
    @race(f"1e7 values, {kind}", numba=1)
    def test():
        x, k = AWKWARD[kind](normal(10**7))
        return {
            "priorbounds": lambda: pb.mean_bounds(x, k=k),
            "numba": lambda: numba_peers.constant_k(x, float(k)),
        }

    return test


globals().update({f"test_awkward_{i}": awkward(kind) for i, kind in enumerate(AWKWARD)})


@race("a BLAS product, and then 1e7 values", numba=1)
def test_beside_blas():
    """OpenBLAS's threads are still spinning when the bounds begin."""
    x, square = normal(10**7), normal(300, 300)
    return {
        "priorbounds": lambda: (square @ square, pb.mean_bounds(x, k=2)),
        "numba": lambda: (square @ square, numba_peers.constant_k(x, 2.0)),
    }
