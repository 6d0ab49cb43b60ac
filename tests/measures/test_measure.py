import pickle

import numpy as np
import pytest
from scipy import stats

import priorbounds as pb

T = np.array([-1, 0.25, 0.5, 3])


def test_named_densities():
    assert pb.lebesgue().log_density(T).tolist() == [0] * 4
    assert pb.scale_invariant().log_density(T) == pytest.approx([-np.inf, *-np.log(T[1:])])
    assert pb.haldane().log_density(0.25) == pytest.approx(np.log(16 / 3))
    assert pb.counting(pb.Integer(0, 5)).log_density(T).tolist() == [-np.inf] * 3 + [0]


def test_algebra():
    measure = np.float64(3) * pb.lebesgue(pb.Real(0, 1)) + stats.norm() + pb.point_mass(3) / 2
    expected = np.log(3 * ((T > 0) & (T < 1)) + stats.norm.pdf(T))
    assert measure.log_density(T) == pytest.approx(expected)
    assert pb.log_mass(measure).value == pytest.approx(np.log(4.5), abs=1e-10)
    restricted = measure.given(lambda t: t > 0).update(np.log)
    assert restricted.log_density(T) == pytest.approx([-np.inf, *(expected[1:] + np.log(T[1:]))])


def test_products_and_fixing():
    joint = pb.product(mu=stats.norm([0, 1], 2), sigma=2 * pb.scale_invariant())
    expected = stats.norm.logpdf([0.5, 0.5], [0, 1], 2).sum() + np.log(2 / 4)
    assert joint.log_density({"mu": [0.5, 0.5], "sigma": 4}) == pytest.approx(expected)
    assert joint.given(sigma=4).log_density({"mu": np.full((3, 2), 0.5)}) == pytest.approx(
        [expected] * 3
    )
    assert joint.given(sigma=4).support == {"mu": pb.Real(shape=2)}


def test_updating_in_steps_is_updating_at_once():
    prior = pb.MeasureInterval.around(pb.scale_invariant(), k=3)
    steps = prior.update(lambda t: -t).update(lambda t: 2 * np.log(t) - t)
    assert tuple(steps.mean()) == pytest.approx(
        tuple(prior.update(lambda t: 2 * np.log(t) - 2 * t).mean()), rel=1e-10
    )


def test_envelope_and_stable_estimation():
    envelope = pb.MeasureInterval.envelope([stats.norm(), stats.expon()])
    both = np.array([stats.norm.logpdf(T), stats.expon.logpdf(T)])
    assert envelope.lower.log_density(T) == pytest.approx(both.min(axis=0))
    assert envelope.upper.log_density(T) == pytest.approx(both.max(axis=0))
    stable = pb.MeasureInterval.stable_estimation(0, 1, beta=0.05, gamma=100)
    assert np.exp(stable.lower.log_density(T)).tolist() == [0, 1, 1, 0]
    assert np.exp(stable.upper.log_density(T)) == pytest.approx([100, 1.05, 1.05, 100])


def test_intervals_pickle_and_print():
    post = pb.MeasureInterval.around(pb.haldane() + stats.beta(2, 2), k=2).update(
        stats.beta(3, 3).logpdf
    )
    found = post.mean()
    assert pickle.loads(pickle.dumps(post)).mean() == found
    assert (
        repr(post) == "MeasureInterval(Measure(sum(reciprocal_variance, beta(2, 2)) "
        "* logpdf on Real(0, 1)), k = 2)"
    )


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: pb.Real(1, 0), "low < high"),
        (lambda: pb.Integer(0.5), "whole number"),
        (lambda: pb.Measure(3), "must be a function"),
        (lambda: pb.lebesgue((0, 1)), "must be a pb.Real"),
        (lambda: pb.counting(pb.Real()), "Integer"),
        (lambda: -1 * pb.lebesgue(), ">= 0"),
        (lambda: pb.lebesgue() + stats.poisson(1), "different spaces"),
        (lambda: pb.point_mass(0.5) + stats.poisson(1), "no point"),
        (lambda: pb.product(a=pb.point_mass(0)), "point masses"),
        (lambda: pb.product(a=pb.haldane(), b=pb.haldane()).given(a=2), "not a point"),
        (lambda: pb.product(a=pb.haldane()).given(c=2), "no free parameter"),
        (lambda: pb.MeasureInterval.around(stats.norm, k=2), "parameters given"),
        (lambda: pb.MeasureInterval.envelope([]), "empty"),
        (lambda: pb.from_weights([1], k=2).lower, "interval of measures"),
    ],
)
def test_bad_input(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make()


def test_scipy_distributions_that_are_lists_of_values():
    def mean(distribution):
        return pb.MeasureInterval.around(distribution, k=1).mean().lower

    chances = [0.2, 0.5, 0.3]
    sparse = stats.rv_discrete(values=([0, 71_234_567, 10**9], chances))
    assert [mean(sparse), mean(sparse(loc=5)) - 5] == pytest.approx([335_617_283.5] * 2, rel=1e-12)
    assert mean(stats.rv_histogram(([1, 3], [0, 1, 2]), density=False)) == pytest.approx(1.25)
    with pytest.raises(ValueError, match=r"mass at 0\.5.*point_mass"):
        mean(stats.rv_discrete(values=([0, 0.5, 1], chances)))
