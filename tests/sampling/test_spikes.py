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
