"""An integer parameter, against the same question on all of its values."""

import numpy as np
import pytest
from scipy import special, stats

import priorbounds as pb

around = pb.MeasureInterval.around
QUESTIONS = {
    "mean": lambda post: post.mean(),
    "every third": lambda post: post.probability(lambda n: n % 3 == 1),
    "one value": lambda post: post.probability(lambda n: n == 50_004),
    "quantile": lambda post: post.quantile([0.1, 0.77]),
    "std": lambda post: post.std(),
}


def listed(distribution, k):
    n = np.arange(distribution.isf(1e-15) * 1.3 + 50)
    return pb.from_weights(n, lower=distribution.logpmf(n), k=k, log=True)


@pytest.mark.parametrize("ask", QUESTIONS.values(), ids=QUESTIONS)
@pytest.mark.parametrize("period", [1, 2, 36])
@pytest.mark.parametrize("mean", [2_000, 40_000])
def test_sets_and_bets_that_repeat(ask, period, mean):
    shape = stats.nbinom(3, 3 / (3 + mean))
    found, truth = (
        ask(post.given(lambda n: n % period == 0))
        for post in (around(shape, k=3), listed(shape, 3))
    )
    assert np.array(tuple(found)) == pytest.approx(np.array(tuple(truth)), rel=1e-9, abs=1e-16)


@pytest.mark.parametrize("mean", [7, 300, 2500])
@pytest.mark.parametrize("level", [0.05, 0.5, 0.9])
def test_the_shortest_interval_has_the_fewest_integers(mean, level):
    post = around(stats.poisson(mean), k=5)
    low, high = post.credible_interval(level)
    assert high - low == np.ptp(tuple(listed(stats.poisson(mean), 5).credible_interval(level)))
    assert post.probability(lambda n: (n >= low) & (n <= high)).lower >= level


def test_a_heavy_tail_is_summed_far_enough_or_refused():
    def even(power):
        measure = pb.Measure(lambda n: -power * np.log(n), pb.Integer(1))
        return measure, measure.given(lambda n: n % 2 == 0)

    whole, half = even(3)
    assert pb.log_mass(half).value == pytest.approx(np.log(special.zeta(3) / 8), abs=1e-10)
    assert around(whole, k=1).probability(lambda n: n % 2 == 0).upper == pytest.approx(1 / 8, 1e-10)
    whole, half = even(1.2)
    with pytest.raises(pb.AccuracyError, match="one integer to the next"):
        pb.log_mass(half)
    with pytest.raises(pb.AccuracyError):
        around(whole, k=1).probability(lambda n: n % 2 == 0)


@pytest.mark.parametrize("period", [2, 7])
def test_a_set_that_repeats_on_a_plane(period):
    shape = stats.nbinom(40, 40 / 700)
    post = around(pb.product(n=shape, z=stats.norm()), k=3).given(lambda p: p["n"] % period == 0)
    truth = listed(shape, 3).given(lambda n: n % period == 0).mean()
    assert tuple(post.mean("n")) == pytest.approx(tuple(truth), rel=1e-7)


def test_a_function_that_takes_its_integers_as_int64():
    serials = np.array([19, 40, 42, 60])
    tanks = pb.counting(pb.Integer(1)).update(
        lambda n: stats.randint.logpmf(serials, 1, n[:, None] + 1).sum(axis=1)
    )
    found = pb.MeasureInterval.around(tanks, k=1).mean()
    assert found.lower == pytest.approx(special.zeta(3, 60) / special.zeta(4, 60), rel=1e-9)


def test_a_set_of_two_remote_integers():
    post = around(pb.counting(pb.Integer(0, 10**6)), k=1).given(lambda n: np.isin(n, [5, 777_777]))
    assert post.mean().lower == pytest.approx(388_891)


def as_likelihood(logs):
    return lambda n: np.where(
        n < len(logs), logs[np.clip(n, 0, len(logs) - 1).astype(int)], -np.inf
    )


@pytest.mark.parametrize("size", [700, 40_000, 900_000])
@pytest.mark.parametrize("flat", [True, False])
def test_a_lone_integer_is_found_wherever_the_prior_is(size, flat):
    n, scale = np.arange(size), min(size, 40_000)
    prior = stats.randint(0, size) if flat else stats.geom(1 / scale, loc=-1)
    logs = -np.abs(n - size // 30) / 5
    logs[int(0.777 * size) if flat else int(0.777 * scale)] = 3
    found = pb.MeasureInterval.around(prior, k=2).update(as_likelihood(logs)).mean()
    exact = pb.mean_bounds(n, k=2, lower=logs + prior.logpmf(n), log=True)
    assert tuple(found) == pytest.approx(tuple(exact), rel=1e-10)


@pytest.mark.parametrize("seed", range(3))
def test_a_late_change_point_under_a_geometric_prior(seed):
    n, prior = np.arange(440_000), stats.geom(1e-5, loc=-1)
    y = np.random.default_rng(seed).normal(size=len(n)) + (n >= 430_000)
    logs = -np.cumsum(y - 0.5)
    found = pb.MeasureInterval.around(prior, k=2).update(as_likelihood(logs)).mean()
    exact = pb.mean_bounds(n, k=2, lower=logs + prior.logpmf(n), log=True)
    assert tuple(found) == pytest.approx(tuple(exact), rel=1e-10)


@pytest.mark.parametrize("others", [{}, {"z": stats.norm()}])
def test_a_lone_lag_beside_real_parameters(others):
    lags = np.arange(2600)
    signal = 8 * np.exp(-np.square((lags - 870) / 90) / 2)
    signal[2011] = 10
    prior = pb.product(lag=stats.randint(0, len(lags)), a=stats.norm(), **others)
    post = pb.MeasureInterval.around(prior, k=2).using(rng=0)
    found = post.update(lambda p: p["a"] * signal[p["lag"].astype(int)] - 2 * p["a"] ** 2).mean(
        "lag"
    )
    exact = pb.mean_bounds(lags, k=2, lower=signal**2 / 10, log=True)
    assert abs(found.upper - exact.upper) < 4 * found.upper_error < 30
