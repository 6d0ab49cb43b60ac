import pickle

import mpmath as mp
import numpy as np
import pytest
from scipy import special, stats
from threadpoolctl import threadpool_limits

import priorbounds as pb
from priorbounds import families

RNG = np.random.default_rng(0)
SIZES = [1, 7, 33, 2049, 70_001]


def assert_matches(likelihood, points, expected):
    assert likelihood(points) == pytest.approx(np.array(expected, float), rel=1e-12, abs=0)


@pytest.mark.parametrize("n", SIZES)
@pytest.mark.parametrize(
    ("family", "distribution", "truth", "points"),
    [
        (families.Normal(2), lambda t: stats.norm(t, 2).logpdf, 1e6, 1e6 + np.array([-3, 0, 1e5])),
        (families.Cauchy(2), lambda t: stats.cauchy(t, 2).logpdf, 1, [-3, 1, 1e9]),
        (families.StudentT(4, 2), lambda t: stats.t(4, t, 2).logpdf, 1, [-3, 1, 1e9]),
        (families.StudentT(300, 2), lambda t: stats.t(300, t, 2).logpdf, 1, [-3, 1]),
        (families.Poisson(), lambda t: stats.poisson(t).logpmf, 40, [1e-200, 39, 1e9]),
        (families.Exponential(), lambda t: stats.expon(scale=1 / t).logpdf, 40, [1e-200, 39, 1e9]),
        (families.Bernoulli(), lambda t: stats.bernoulli(t).logpmf, 0.3, [1e-200, 0.31, 1 - 1e-9]),
        (families.Binomial(50), lambda t: stats.binom(50, t).logpmf, 0.3, [1e-200, 0.31, 1 - 1e-9]),
    ],
)
def test_one_parameter_matches_scipy(isa, family, distribution, truth, points, n):
    data = family.sample(truth, n, 1)
    assert_matches(family.likelihood(data), points, [distribution(t)(data).sum() for t in points])


@pytest.mark.parametrize(
    ("family", "distribution"),
    [
        (families.Normal(), stats.norm),
        (families.Cauchy(), stats.cauchy),
        (families.StudentT(3), lambda *a: stats.t(3, *a)),
    ],
)
def test_location_and_scale_match_scipy(family, distribution):
    data = family.sample({"mu": 1, "sigma": 3}, 100, 2)
    mu, sigma = np.array([1, -4, 1e3, 0]), np.array([3, 1e-8, 1e7, -1])
    expected = [
        distribution(m, s).logpdf(data).sum() if s > 0 else -np.inf
        for m, s in zip(mu, sigma, strict=True)
    ]
    assert_matches(family.likelihood(data), {"mu": mu, "sigma": sigma}, expected)


@pytest.mark.parametrize("df", [1, 5, 1e3, 1e9])
@pytest.mark.parametrize("outlier", [1e20, 1e140, 1e300])
def test_outliers_and_many_degrees_of_freedom(isa, df, outlier):
    data, points = RNG.normal(size=300), [0.5, -1e200]
    data[::3] = outlier
    with mp.workdps(50):
        v = mp.mpf(df)
        each = mp.loggamma((v + 1) / 2) - mp.loggamma(v / 2) - mp.log(v * mp.pi) / 2
        expected = [
            sum(each - (v + 1) / 2 * mp.log1p((mp.mpf(x) - t) ** 2 / v) for x in data)
            for t in points
        ]
    assert_matches(families.StudentT(df, 1).likelihood(data), points, expected)


def test_a_normal_outlier_and_huge_counts():
    data = np.array([1e140, 0, 1])
    assert_matches(families.Normal(1).likelihood(data), [0, 1e140], [-5e279, -1e280])
    with mp.workdps(50):
        expected = sum(
            x * mp.log(10**12) - 10**12 - mp.loggamma(x + 1)
            for x in (10**12 + 5 * 10**5, 10**12 - 10**6)
        )
    assert_matches(
        families.Poisson().likelihood([10**12 + 5 * 10**5, 10**12 - 10**6]), 1e12, expected
    )


@pytest.mark.parametrize("n", SIZES)
@pytest.mark.parametrize("d", [1, 3, 10])
def test_regressions_match_scipy(isa, n, d):
    X, beta = (
        RNG.normal(size=(n, d)),
        RNG.normal(size=(11, d)) * np.geomspace(0.01, 30, 11)[:, None] / d**0.5,
    )
    eta = beta @ X.T
    for family, terms in [
        (families.LogisticRegression(X), lambda y: special.log_expit((2 * y - 1) * eta)),
        (families.PoissonRegression(X), lambda y: stats.poisson.logpmf(y, np.exp(eta))),
        (families.LinearRegression(X, 2), lambda y: stats.norm.logpdf(y, eta, 2)),
    ]:
        y = family.sample(beta[5], n, 3)
        assert_matches(family.likelihood(y), beta, terms(y).sum(axis=1))
    unknown = families.LinearRegression(X).likelihood(y)
    assert_matches(unknown, {"beta": beta, "sigma": np.full(11, 2.0)}, terms(y).sum(axis=1))


def test_linear_predictors_of_1000(isa):
    X, points = np.array([[1.0], [-1], [1]]), np.array([[1000.0], [-1000], [100]])
    assert_matches(
        families.LogisticRegression(X).likelihood([1, 0, 1]), points, [0, -3000, -3 * np.exp(-100)]
    )
    assert_matches(
        families.PoissonRegression(X[:1]).likelihood([2]), points[:2], [-np.inf, -2000 - np.log(2)]
    )


def test_ten_million_observations():
    x = RNG.standard_cauchy(10**7)
    cauchy, logistic = (
        families.Cauchy(1).likelihood(x),
        families.LogisticRegression(x[:, None]).likelihood(x > 1),
    )
    assert_matches(cauchy, [0.3], [-np.sum(np.log(np.pi * (1 + (x - 0.3) ** 2)))])
    assert_matches(logistic, [[0.3]], [special.log_expit(np.where(x > 1, 0.3, -0.3) * x).sum()])
    assert_matches(
        families.Normal(1).likelihood(x), [0.3], [-np.sum((x - 0.3) ** 2 + np.log(2 * np.pi)) / 2]
    )
    bits = set()
    for threads in (1, 3):
        with threadpool_limits(threads, "openmp"):
            bits.add((cauchy([0.1, 2]).tobytes(), logistic([[0.1], [2]]).tobytes()))
    assert len(bits) == 1


def test_statistics_stand_for_the_data():
    x, t = np.array([0.0, 1, 1, 4]), np.array([0.2, 0.7])
    for family in (families.Poisson(), families.Exponential(), families.Binomial(5)):
        assert np.diff(family.from_statistics(4, 6)(t)) == pytest.approx(
            np.diff(family.likelihood(x)(t))
        )
    assert_matches(families.Bernoulli().from_statistics(10, 3), t, stats.binom.logpmf(3, 10, t))
    assert_matches(
        families.Normal(2).from_statistics(4, 1.5, x.std(ddof=1)),
        t,
        families.Normal(2).likelihood(x)(t),
    )
    line = families.LinearRegression(np.vander(np.arange(4.0), 2), 2)
    estimate, (rss,) = np.linalg.lstsq(line.X, x)[:2]
    assert_matches(line.from_statistics(estimate, rss), t, line.likelihood(x)(t))


def test_a_billion_observations_lose_no_digits():
    likelihood = families.Bernoulli().from_statistics(1e9, 3e8)
    post = pb.MeasureInterval.around(pb.haldane(), k=1).update(
        pickle.loads(pickle.dumps(likelihood))
    )
    assert post.std().upper == pytest.approx(stats.beta(3e8, 7e8).std(), rel=1e-9)


def test_edges_of_data_and_parameters():
    assert_matches(
        families.Bernoulli().likelihood([True, True]),
        [0, 0.5, 1, 2],
        [-np.inf, np.log(0.25), 0, -np.inf],
    )
    assert_matches(families.Poisson().likelihood(0), [-1, 0, 2], [-np.inf, 0, -2])
    for family in (
        families.Cauchy(1),
        families.Normal(1),
        families.Poisson(),
        families.Exponential(),
        families.Bernoulli(),
    ):
        assert family.likelihood([])(0.5) == 0


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: families.Poisson().likelihood([1, -1]), "impossible at 1 of 2"),
        (lambda: families.Poisson().likelihood([1.5]), "whole number"),
        (lambda: families.Bernoulli().likelihood([2]), "from 0 to 1"),
        (lambda: families.Exponential().likelihood([-1]), "negative"),
        (lambda: families.Cauchy(1).likelihood([np.nan]), "NaN"),
        (lambda: families.Normal(1).likelihood(np.eye(2)), "list of observations"),
        (lambda: families.Normal(0), "positive"),
        (lambda: families.Normal().likelihood([1])([1.0]), '"mu" and "sigma"'),
        (lambda: families.Binomial(3).from_statistics(2, 7), "cannot add up"),
        (lambda: families.Bernoulli().sample(1.5, 3), "outside"),
        (
            lambda: families.LogisticRegression(np.eye(3)).likelihood([1, 0]),
            "2 observations, but X has 3",
        ),
        (
            lambda: families.LogisticRegression(np.eye(3)).likelihood([1, 0, 1])(np.ones((5, 2))),
            "shape=3",
        ),
        (lambda: families.LinearRegression(np.eye(3), 1).sample(np.ones(3), 4), "too few"),
        (lambda: families.PoissonRegression([1, 2]), r"x\[:, None\]"),
    ],
)
def test_bad_input(make, message):
    with pytest.raises(ValueError, match=message):
        make()
