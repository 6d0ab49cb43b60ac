"""Time to equal error: seconds times the mean squared error of the upper means at k = 4.

Errors are in posterior sd, over seeds and parameters, against a run 64 times the size. The peers'
draws go through `mean_bounds`, and neither that nor any compilation is counted.
"""

import time

import emcee
import jax
import jax.numpy as jnp
import models
import numpy as np
from numpyro.infer import NUTS, hmc
from racing import NOTES

import priorbounds as pb

jax.config.update("jax_enable_x64", True)
K = 4


def cost(run, seeds, truth, sd):
    """``run(seed)`` returns upper means, or draws."""
    run(99)
    seconds, squares = [], []
    for seed in range(seeds):
        start = time.perf_counter()
        found = run(seed)
        seconds.append(time.perf_counter() - start)
        upper = found if found.ndim == 1 else pb.mean_bounds(found, k=K, axis=0).upper
        squares.append(((upper - truth) / sd) ** 2)
    return np.median(seconds), np.sqrt(np.mean(squares))


def nuts(potential, d, constrain=lambda x: x):
    """Warm-up and 20,000 draws, compiled as a whole."""
    start, step = hmc.hmc(potential, algo=NUTS.__name__)

    @jax.jit
    def chain(key):
        state = start(jnp.zeros(d), num_warmup=500, rng_key=key)
        return jax.lax.scan(lambda s, _: ((n := step(s)), n.z), state, length=20_500)[1][500:]

    return lambda seed: constrain(np.array(chain(jax.random.PRNGKey(seed))))


def compare(work, measure, bet, peers):
    def post(seed, k=K):
        return pb.MeasureInterval.around(measure, k=k).using(rng=seed)

    truth, sd = post(1000).using(size=2**21).mean(bet).upper, post(0, 1).std(bet).upper
    seconds, error = cost(lambda seed: post(seed).mean(bet).upper, 12, truth, sd)
    for name, (run, target) in peers.items():
        theirs, their_error = cost(run, 5, truth, sd)
        ratio = theirs * their_error**2 / (seconds * error**2)
        NOTES.append(
            f"{work}, at equal error: {ratio:.0f}x {name} (target {target}); error {error:.2g} in "
            f"{seconds:.2g} s against {their_error:.2g} in "
            f"{theirs:.2g} s{'  MISSED' * int(ratio < target)}"
        )


def test_logistic():
    rng = np.random.default_rng(0)
    family = pb.families.LogisticRegression(rng.normal(size=(1000, 10)))
    y = family.sample(rng.normal(0, 0.5, 10), 1000, rng)
    likelihood, signed = family.likelihood(y), family.X * (2 * y[:, None] - 1)

    def ensemble(seed):
        """It is given our compiled likelihood."""
        moves = emcee.moves.DEMove()
        sampler = emcee.EnsembleSampler(64, 10, likelihood, moves=moves, vectorize=True)
        sampler.random_state = np.random.RandomState(seed).get_state()
        sampler.run_mcmc(np.random.default_rng(seed).normal(0, 0.3, (64, 10)), 4000)
        return sampler.get_chain(discard=800, flat=True)

    peers = {
        "NUTS": (nuts(lambda b: -jax.nn.log_sigmoid(signed @ b).sum(), 10), 100),
        "emcee": (ensemble, 100),
    }
    compare(
        "logistic, d = 10, N = 1000", pb.lebesgue(pb.Real(shape=10)).update(likelihood), None, peers
    )


def test_eight_schools():
    def potential(x):
        misfit = (x[0] + jnp.exp(x[1]) * x[2:] - models.EFFECTS) / models.ERRORS
        prior = x[0] ** 2 / 50 + jnp.log1p(jnp.exp(2 * x[1]) / 25) - x[1] + x[2:] @ x[2:] / 2
        return prior + misfit @ misfit / 2

    def constrain(x):
        x[:, 1] = np.exp(x[:, 1])
        return x

    measure = pb.Measure(models.non_centred, models.SCHOOLS)
    peers = {"NUTS": (nuts(potential, 10, constrain), 10)}
    compare(
        "non-centred eight schools",
        measure,
        lambda p: np.column_stack([p["mu"], p["tau"], p["z"]]),
        peers,
    )
