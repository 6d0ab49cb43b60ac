"""A narrow term of a sum or an envelope is found, however the whole is integrated."""

import numpy as np
import pytest
from scipy import stats

import priorbounds as pb

SLAB = pb.Measure(stats.norm(0, 10).logpdf)


def assert_near(found, truth):
    assert abs(found.upper - truth) <= 4 * found.upper_error < 0.1


@pytest.mark.parametrize(
    "measure",
    [
        SLAB + stats.norm(3, 1e-5),
        SLAB + stats.t(3, 3, 1e-6),
        SLAB + stats.laplace(3, 1e-5),
        SLAB + pb.Measure(lambda t: stats.logistic.logpdf(t, 3, 1e-6)),
        SLAB + stats.norm(-2, 1e-4) + stats.gamma(1e6, scale=6.5e-6),
        stats.Mixture([stats.Normal(mu=0, sigma=10), stats.Normal(mu=3, sigma=1e-5)]),
    ],
)
def test_a_spike_beside_a_slab(measure):
    assert_near(pb.MeasureInterval.around(measure, k=1).mean(), 1.5)


@pytest.mark.parametrize("others", [1, 3])
def test_a_spike_in_one_parameter_of_several(others):
    prior = pb.product(a=SLAB + stats.norm(3, 1e-3), b=stats.norm(np.zeros(others)))
    assert_near(pb.MeasureInterval.around(prior, k=1).using(rng=0).mean("a"), 1.5)


def test_a_spike_in_five_dimensions():
    slab = pb.Measure(stats.multivariate_normal(np.zeros(5), 100).logpdf, pb.Real(shape=5))
    post = pb.MeasureInterval.around(slab + stats.multivariate_normal(np.full(5, 3), 1e-4), k=1)
    assert_near(post.using(rng=0).mean(lambda t: t[:, 0]), 1.5)


def test_a_spike_in_an_envelope_or_on_a_flat_prior():
    upper = pb.MeasureInterval.envelope([SLAB, stats.norm(3, 1e-7)]).upper
    assert pb.log_mass(upper).value == pytest.approx(np.log(2), abs=1e-6)
    post = (pb.lebesgue() + stats.norm(3, 1e-7)).update(stats.norm(1).logpdf)
    assert pb.log_mass(post).value == pytest.approx(np.log1p(stats.norm.pdf(2)), abs=1e-7)


def test_a_study_meets_the_spike():
    prior = pb.MeasureInterval.around(SLAB + stats.norm(3, 1e-7), k=1)
    flat = pb.MeasureInterval.around(pb.lebesgue(), k=1)
    found, x = (
        pb.simulate(p, pb.families.Normal(1), 2.0, sizes=[1], replicates=5, rng=0).mean
        for p in (prior, flat)
    )
    spike, slab = stats.norm.pdf(x, 3), stats.norm.pdf(x, 0, 101**0.5)
    assert found == pytest.approx((3 * spike + slab * x * 100 / 101) / (spike + slab), abs=1e-6)


@pytest.mark.parametrize(
    ("size", "spike"),
    [
        (3, stats.norm(0, 1e-6)),
        (6, stats.norm(0, 1e-5)),
        (3, stats.laplace(0, 1e-5)),
        (3, stats.uniform(-1e-5, 2e-5)),
    ],
)
def test_a_spike_and_a_slab_for_each_of_several_parameters(size, spike):
    data, slab = dict(zip("abcdef", np.linspace(-1, 2.5, size), strict=False)), stats.norm(0, 2)
    prior = pb.product(**dict.fromkeys(data, 0.5 * pb.Measure(slab.logpdf) + spike))
    post = prior.update(lambda p: -sum((p[name] - y) ** 2 for name, y in data.items()) / 2)
    y = np.array([*data.values()])
    exact = np.log(np.exp(-y * y / 2) + 0.5 * np.exp(-y * y / 10) / 5**0.5).sum()
    found = pb.log_mass(post, rng=0)
    assert abs(found.value - exact) < 4 * found.error < 0.05


@pytest.mark.parametrize("bend", [0, 0.3])
@pytest.mark.parametrize("width", [1e-3, 1e-6])
def test_a_spike_along_a_curve_of_a_plane(bend, width):
    def ridge(p):
        return stats.norm.logpdf(p["a"]) + stats.norm.logpdf(
            p["b"], np.polyval([bend, 0.7, 1], p["a"]), width
        )

    slab = pb.product(a=stats.norm(), b=stats.norm(0, 3))
    prior = pb.MeasureInterval.around(slab + pb.Measure(ridge, slab.support), k=1)
    assert prior.mean(lambda p: p["b"]).upper == pytest.approx((1 + bend) / 2, abs=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_each_of_several_models_has_a_mode_of_its_own(seed):
    rng = np.random.default_rng(seed)
    centres, logs = 10 * rng.normal(size=(12, 2)), rng.normal(size=12)
    scales = 10 ** rng.uniform(-1.5, 0.5, 12)

    def log_density(p):
        j = p["model"].astype(int)
        squares = np.square((p["x"] - centres[j]) / scales[j, None]).sum(axis=1)
        return logs[j] - squares / 2 - 2 * np.log(scales[j])

    measure = pb.Measure(log_density, {"model": pb.Integer(0, 11), "x": pb.Real(shape=2)})
    found = pb.MeasureInterval.around(measure, k=2).using(rng=0).mean("model")
    exact = pb.mean_bounds(np.arange(12), k=2, lower=logs, log=True)
    assert abs(found.upper - exact.upper) < 4 * found.upper_error < 0.1


def test_a_flat_prior_on_a_coefficient_that_an_indicator_switches_off():
    prior = pb.product(on=stats.bernoulli(0.5), a=stats.norm(), b=pb.lebesgue())
    post = prior.update(lambda p: -np.square(p["a"] + p["on"] * p["b"] - 1))
    assert pb.propriety(post).verdict == "improper"
