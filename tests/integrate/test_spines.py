"""Supports that narrow to a tip, as where data are uniform between two unknown ends."""

import numpy as np
import pytest
from scipy import stats

import priorbounds as pb


class Uniform:
    def sample(self, theta, size, rng):
        return theta["start"] + theta["width"] * rng.random(size)

    def likelihood(self, data):
        low, high, n = np.min(data), np.max(data), len(data)
        return lambda p: np.where(
            (p["start"] < low) & (p["start"] + p["width"] > high), -n * np.log(p["width"]), -np.inf
        )


def base(order):
    parts = {"start": pb.lebesgue(), "width": pb.scale_invariant()}
    return pb.product(**{name: parts[name] for name in order})


ORDERS = [("start", "width"), ("width", "start")]


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize(("start", "n"), [(0, 20), (3, 150), (-1000, 20)])
def test_the_width_of_a_uniform(order, start, n):
    """The data's range over the width is Beta(n - 1, 2)."""
    data = start + np.linspace(0.1, 0.9, n)
    found = pb.MeasureInterval.around(base(order), k=3).update(Uniform().likelihood(data))
    truth = np.ptp(data) / stats.beta.isf([0.25, 0.75], n - 1, 2)
    assert tuple(found.quantile(0.5, "width")) == pytest.approx(truth, rel=1e-6)


def test_its_marginal():
    measure = base(ORDERS[1]).update(Uniform().likelihood([100.1, 100.3, 100.5, 100.9]))
    x = np.geomspace(0.81, 5, 50)
    found = pb.marginal(measure, "width", between=(0.81, 5)).log_density(x)
    assert np.ptp(found - np.log(x - 0.8) + 5 * np.log(x)) < 1e-3


def test_a_study_of_it():
    prior, truth = pb.MeasureInterval.around(base(ORDERS[1]), k=1), {"start": 30.0, "width": 1.0}
    study = pb.simulate(prior, Uniform(), truth, sizes=[40], replicates=3, bet="width", rng=0)
    share = stats.beta(39, 2)
    mean, square = (share.expect(lambda t, power=power: t**-power) for power in (1, 2))
    assert (study.std / study.mean).ravel() == pytest.approx(
        [np.sqrt(square / mean**2 - 1)] * 3, 1e-4
    )


@pytest.mark.parametrize("given", [False, True])
@pytest.mark.parametrize(
    ("inner", "reach"), [(pb.Real(), 0.5), (pb.Real(), 0.05), (pb.Integer(-5), 2)]
)
def test_a_support_that_moves_with_an_integer(inner, reach, given):
    def near(p):
        return np.abs(p["a"] - p["n"]) < reach

    measure = pb.Measure(lambda p: -p["n"] / 10, {"a": inner, "n": pb.Integer(0)})
    measure = measure.given(near) if given else measure.update(lambda p: np.log(near(p) * 1.0))
    found = pb.MeasureInterval.around(measure, k=1).mean("n")
    assert found.lower == pytest.approx(1 / np.expm1(0.1), rel=1e-5)


def strip(slope, along):
    """A density on a slanted strip of height 4, as under uniform noise in a sum."""
    return pb.Measure(
        lambda t: np.where(np.abs(t[:, 1] - slope * t[:, 0]) < 2, along(t[:, 0]), -np.inf),
        pb.Real(shape=2),
    )


@pytest.mark.parametrize("slope", [1, -1, 0.3])
def test_a_slanted_strip_is_followed_to_infinity(slope):
    for along in (np.zeros_like, lambda x: -np.log1p(np.abs(x))):
        assert pb.propriety(strip(slope, along)).verdict == "improper"
    found = pb.log_mass(strip(slope, lambda x: -np.log1p(x * x)))
    assert found.value == pytest.approx(np.log(4 * np.pi), abs=1e-6)
    found = pb.log_mass(strip(slope, lambda x: np.where(np.abs(x) < 1e7, 0, -np.inf)))
    assert found.value == pytest.approx(np.log(8e7), abs=1e-5)
