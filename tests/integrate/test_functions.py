"""Functions as people write them: some raise far from the mass, and some mix their points."""

import math

import numpy as np
import pytest
from scipy import interpolate, linalg, special, stats

import priorbounds as pb

X = np.linspace(0, 5, 8)
Y = np.sin(X)
PRIOR = pb.MeasureInterval.around(stats.norm(0, 2), k=2)
METHODS = ["quadrature", "sampling"]


def process(length):
    factor = linalg.cho_factor(np.exp(-(((X - X[:, None]) / length) ** 2) / 2) + 0.01 * np.eye(8))
    return -Y @ linalg.cho_solve(factor, Y) / 2 - np.log(np.diag(factor[0])).sum()


def normal(t):
    return -((t - 1) ** 2)


def test_a_gaussian_process_whose_solver_refuses_absurd_scales():
    likelihood = np.vectorize(lambda length: process(length * length / length))
    found = pb.MeasureInterval.around(stats.lognorm(0.5), k=2).update(likelihood).mean()
    logs = np.linspace(-4, 4, 2001)
    weights = likelihood(np.exp(logs)) - 2 * logs**2
    exact = pb.mean_bounds(np.exp(logs), k=2, lower=weights, log=True)
    assert tuple(found) == pytest.approx(tuple(exact), rel=1e-5)


@pytest.mark.parametrize("method", METHODS)
def test_a_function_may_raise_where_there_is_no_mass(method):
    likelihood = np.vectorize(lambda t: math.log(math.exp(normal(t))))
    found = PRIOR.using(method=method, rng=0).update(likelihood).mean()
    exact = 8 / 9 + pb.asymptotic.gamma(2) * 2 / 3
    assert abs(found.upper - exact) < 4 * found.upper_error + 1e-12


def test_and_so_may_a_bet():
    post = PRIOR.update(normal)
    found = post.std(np.vectorize(lambda t: math.log(math.exp(t))))
    assert tuple(found) == pytest.approx(tuple(post.std()), rel=1e-9)


@pytest.mark.parametrize("method", METHODS)
def test_but_not_amid_the_mass(method):
    places = np.linspace(-1, 2.5, 9)
    table = interpolate.interp1d(places, normal(places), "cubic")
    with pytest.raises(ValueError, match=r"cannot be evaluated at .* interpolation range"):
        PRIOR.using(method=method, rng=0).update(table).mean()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "bet",
    [
        lambda t: (t - t.mean()) ** 2,
        lambda t: t > np.median(t),
        lambda t: t / t.std(),
        special.softmax,
        np.random.default_rng(0).normal,
    ],
)
def test_a_bet_that_is_no_function_of_one_point(bet, method):
    with pytest.raises(ValueError, match="bet gave other values"):
        PRIOR.using(method=method, rng=0).mean(bet)


def test_a_random_event_under_sampling():
    rng = np.random.default_rng(0)
    post = pb.MeasureInterval.around(stats.norm(5000, 1), k=2).using(method="sampling", rng=0)
    with pytest.raises(ValueError, match="must not be random"):
        post.probability(lambda t: rng.normal(t) > 5002)


@pytest.mark.parametrize("size", [1, 2, 3])
def test_a_likelihood_less_its_greatest_value(size):
    def centred(t):
        logs = normal(t).sum(axis=1)
        return logs - logs.max()

    prior = pb.MeasureInterval.around(pb.lebesgue(pb.Real(shape=size)), k=2)
    with pytest.raises(ValueError, match="likelihood gave other values"):
        prior.update(centred).std()


@pytest.mark.parametrize("count", [3000, 40_000])
@pytest.mark.parametrize("method", METHODS)
def test_a_table_of_points_by_observations_stays_small(count, method):
    data, sizes = np.random.default_rng(0).normal(size=count), []

    def likelihood(t):
        squares = np.square(data - t[:, None])
        sizes.append(squares.nbytes)
        return -squares.sum(axis=1) / 2

    prior = pb.MeasureInterval.around(pb.lebesgue(), k=2).using(method=method, size=2048, rng=0)
    found = prior.update(likelihood).mean()
    exact = data.mean() + pb.asymptotic.gamma(2) / count**0.5
    assert abs(found.upper - exact) < 4 * found.upper_error + 1e-14
    assert max(sizes) < 2**26
    assert max(sizes[1:]) < 2**23


def test_a_large_array_of_the_data_alone_costs_no_batches():
    data, calls = np.random.default_rng(0).normal(size=9_000_000), []

    def likelihood(t):
        calls.append(len(t))
        return -np.square(t - (data + 1).mean()) / 2

    found = pb.MeasureInterval.around(pb.lebesgue(), k=2).update(likelihood).mean()
    assert found.upper == pytest.approx(data.mean() + 1 + pb.asymptotic.gamma(2), abs=1e-9)
    assert len(calls) < 8


@pytest.mark.parametrize(
    "measure",
    [
        pb.Measure(stats.poisson(3).logpmf),
        pb.Measure(stats.poisson(5000).logpmf, pb.Real(0)),
        pb.lebesgue(pb.Real(0)).update(lambda n: stats.binom.logpmf(400, n, 0.5)),
        pb.product(p=stats.beta(2, 2), n=pb.Measure(stats.poisson(3).logpmf)),
        pb.Measure(stats.norm(1, 2).logpdf).given(lambda t: t % 1 == 0),
    ],
)
def test_a_mass_function_on_the_reals(measure):
    with pytest.raises(ValueError, match="is a whole number"):
        pb.log_mass(measure)


def test_a_box_of_unequal_sides_is_sampled():
    box = stats.uniform([0, 10, -7], [1, 5, 0.01])
    found = pb.MeasureInterval.around(box, k=4).using(rng=0).mean()
    exact = box.ppf(2 / 3)  # the expectile of a uniform, at root k over 1 + root k
    assert np.all(np.abs(found.upper - exact) < 4 * found.upper_error)
    assert np.all(found.upper_error < 0.02 * box.std())


@pytest.mark.parametrize("other", [stats.wishart(5, np.eye(2)), stats.dirichlet([2, 3])])
def test_other_multivariate_distributions_are_refused(other):
    with pytest.raises(TypeError, match="the normal and the t"):
        pb.log_mass(other)


@pytest.mark.parametrize("slope", [0, 1])
@pytest.mark.parametrize("seed", range(4))
def test_a_bet_with_crowded_steps_that_undo_each_other(seed, slope):
    rng = np.random.default_rng(seed)
    edges = np.sort(rng.normal(size=200).round(2) + 1e-4 * rng.normal(size=200))
    post = pb.MeasureInterval.around(stats.norm(), k=1)
    found = post.mean(lambda t: edges.searchsorted(t) % 2 + slope * t)
    exact = np.diff(special.ndtr(edges))[::2].sum()
    assert abs(found.upper - exact) < found.upper_error < 2e-5
