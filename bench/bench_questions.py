"""Variances, summaries and Bayes risks."""

import warnings

import numpy as np
from racing import race
from scipy import optimize, sparse

import priorbounds as pb


@race("variance of 1e6 weighted points", argsort=1 / 3)
def test_variance():
    rng = np.random.default_rng(0)
    x, l = rng.normal(size=10**6), rng.random(10**6)
    post = pb.from_weights(x, lower=l, upper=l * rng.uniform(1, 3, 10**6))
    return {"priorbounds": post.variance, "argsort": lambda: np.argsort(x)}


@race("summary of 4 x 1000 draws of 1000 parameters", arviz=5)
def test_summary():
    import arviz

    draws = {"theta": np.random.default_rng(0).normal(size=(4, 1000, 1000))}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        fit = arviz.convert_to_dataset(draws)
    return {
        "priorbounds": lambda: pb.from_draws(draws, k=2).summary(),
        "arviz": lambda: arviz.summary(fit),
    }


def full_lp(losses, k):
    """The greatest v <= losses @ (s + y) / n, with 0 <= y <= (k - 1) s and s + y summing to n."""
    m, n = losses.shape
    rows = sparse.block_array(
        [
            [sparse.eye_array(n), np.full((n, 1), 1.0 - k), None],
            [-losses / n, -losses.mean(axis=1, keepdims=True), np.ones((m, 1))],
        ]
    )
    cost, total = np.append(np.zeros(n + 1), -1), [np.append(np.ones(n), [n, 0])]
    return [-optimize.linprog(cost, rows, np.zeros(n + m), total, [n], method="highs-ds").fun]


def risks(losses):
    post = pb.from_weights(np.arange(losses.shape[1]), k=2)
    return {
        "priorbounds": lambda: [post.bayes_risk(lambda d, _: losses[d], range(20)).upper],
        "highs": lambda: full_lp(losses, 2),
    }


@race("Bayes risk, 20 squared losses on 4000 points", atol=1e-6, highs=50)
def test_risk():
    x = np.random.default_rng(0).normal(size=4000)
    return risks((np.linspace(-2, 2, 20)[:, None] - x) ** 2)


@race("Bayes risk, 20 unrelated losses on 4000 points", atol=1e-6, highs=50)
def test_risk_with_every_decision_in_play():
    return risks(np.random.default_rng(0).random((20, 4000)))
