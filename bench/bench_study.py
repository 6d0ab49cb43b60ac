"""Large-N simulations."""

import time
import tracemalloc

import numpy as np
from racing import NOTES, race
from scipy import integrate, optimize

import priorbounds as pb

K, SIZES = 2, [10, 100, 1000, 10_000]
PRIOR = pb.MeasureInterval.around(pb.lebesgue(), k=K)


def normal_study(replicates):
    return pb.simulate(PRIOR, pb.families.Normal(1), 1.0, sizes=SIZES, replicates=replicates, rng=0)


def on_a_grid(means, sds):
    """4000 nodes over 8 sd each way, with the best cut from cumulative sums."""
    found = []
    for start in range(0, len(means), 8):  # a few at a time stay in the cache
        mean, sd = means[start : start + 8, None], sds[start : start + 8, None]
        t = mean + sd * np.linspace(-8, 8, 4000)
        w = np.exp(-0.5 * ((t - mean) / sd) ** 2)
        mass, total = np.cumsum(w, axis=1), np.cumsum(w * t, axis=1)
        all_mass, all_total = mass[:, -1:], total[:, -1:]
        lower = ((all_total + (K - 1) * total) / (all_mass + (K - 1) * mass)).min(axis=1)
        upper = ((K * all_total - (K - 1) * total) / (K * all_mass - (K - 1) * mass)).max(axis=1)
        spread = np.sqrt(np.sum(w * (t - all_total / all_mass) ** 2, axis=1) / all_mass[:, 0])
        found.append((lower, upper, spread))
    return np.hstack(found)[:2]


def in_a_loop(means, sds):
    def bound(mean, sd, up, down):
        def excess(t):
            def term(x):
                return (x - t) * np.exp(-0.5 * ((x - mean) / sd) ** 2)

            above = integrate.quad(term, t, mean + 8 * sd, epsabs=0, epsrel=1e-6)[0]
            return (
                up * above + down * integrate.quad(term, mean - 8 * sd, t, epsabs=0, epsrel=1e-6)[0]
            )

        return optimize.brentq(excess, mean - sd, mean + sd, xtol=1e-6 * sd)

    return [[bound(*both, *ks) for both in zip(means, sds, strict=True)] for ks in [(1, K), (K, 1)]]


@race("a normal study of 4000 posteriors", atol=1e-6, grid=3, quad=100)
def test_normal():
    study = normal_study(1000)
    means, sds = study.mean.ravel(), study.std.ravel()

    def ours():
        found = normal_study(1000)
        return found.lower.ravel(), found.upper.ravel()

    return {
        "priorbounds": ours,
        "grid": lambda: on_a_grid(means, sds),
        "quad": lambda: in_a_loop(means, sds),
    }


@race("a Cauchy study to N = 1e6", drawing=0.5)
def test_cauchy():
    sizes, family = 10 ** np.arange(1, 7), pb.families.Cauchy(1)
    return {
        "priorbounds": lambda: pb.simulate(PRIOR, family, 1.0, sizes=sizes, replicates=20, rng=0),
        "drawing": lambda: [np.random.default_rng(i).standard_cauchy(10**6)[0] for i in range(20)],
    }


def test_growth():
    def study(replicates):
        start = time.perf_counter()
        found = pb.simulate(
            PRIOR, pb.families.Normal(1), 1.0, sizes=[1e9], replicates=replicates, rng=0
        )
        return (time.perf_counter() - start) / replicates * 1e6, found.table.nbytes

    each = {n: study(n)[0] for n in (10**4, 10**5, 10**6)}
    NOTES.append(
        "microseconds a replicate: " + ", ".join(f"{t:.0f} at {n:.0e}" for n, t in each.items())
    )
    for n in (10**4, 10**5):
        tracemalloc.start()
        results = study(n)[1]
        NOTES.append(
            f"memory beyond the results at {n:.0e}: "
            f"{(tracemalloc.get_traced_memory()[1] - results) / 1e6:.0f} MB"
        )
        tracemalloc.stop()
