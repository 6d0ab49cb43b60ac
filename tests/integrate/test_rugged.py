"""The frequency of a wave, whose likelihood has hundreds of peaks, all but one of them slight."""

import numpy as np
import pytest
from scipy import special, stats

import priorbounds as pb

around = pb.MeasureInterval.around
NOISE = 0.05


def wave(seed, span):
    rng = np.random.default_rng(seed)
    x, frequency = rng.uniform(0, span, 30), rng.uniform(2, 9)
    y = np.sin(frequency * x) + NOISE * rng.normal(size=30)

    def log_likelihood(w, amplitude=1, level=0):
        return (
            -np.square(y - (amplitude * np.sin(np.outer(x, w)) + level).T).sum(axis=1)
            / NOISE**2
            / 2
        )

    return log_likelihood, frequency, NOISE / np.sqrt(x @ x / 2)


@pytest.mark.parametrize("prior", [stats.uniform(0, 10), stats.expon(0, 5)])
@pytest.mark.parametrize("span", [10, 100])
@pytest.mark.parametrize("seed", range(3))
def test_in_one_parameter(prior, span, seed):
    log_likelihood, frequency, sd = wave(seed, span)
    w = frequency + sd * np.linspace(-12, 12, 20_001)
    truth = pb.mean_bounds(w, k=2, lower=log_likelihood(w) + prior.logpdf(w), log=True)
    found = around(prior, k=2).update(log_likelihood).mean()
    assert tuple(found) == pytest.approx(tuple(truth), abs=1e-5 * sd)


@pytest.mark.parametrize("names", ["wa", "aw", "wac"])
@pytest.mark.parametrize("seed", range(3))
def test_with_an_amplitude_and_a_level(names, seed):
    log_likelihood, frequency, sd = wave(seed, 10)
    base = pb.product(**{x: stats.uniform(0, 10) if x == "w" else stats.norm(0, 9) for x in names})
    post = around(base, k=1).update(lambda p: log_likelihood(p["w"], p["a"], p.get("c", 0)))
    assert post.using(rng=0).mean("w").lower == pytest.approx(frequency, abs=4 * sd)


@pytest.mark.parametrize("seed", range(4))
def test_a_prior_too_wide_to_search_is_not_called_improper(seed):
    log_likelihood, _, _ = wave(seed, 100)
    with pytest.raises(pb.AccuracyError, match="more peaks"):
        around(stats.lognorm(3), k=2).update(log_likelihood).mean()


def test_a_step_in_one_parameter_is_not_too_narrow_for_floats():
    x = np.arange(0.5, 10)
    y = np.array([0.1, -0.1, 0, 0.1, 1.1, 0.9, 1, 1.1, 0.9, 1])

    def log_likelihood(p):
        return -50 * np.square(y - p["a"][:, None] * (x > p["b"][:, None])).sum(axis=1)

    post = around(pb.product(a=pb.lebesgue(), b=stats.uniform(0, 9)), k=1).update(log_likelihood)
    assert post.mean("b").lower == pytest.approx(4)


@pytest.mark.parametrize("seed", range(4))
def test_the_period_of_a_square_wave(seed):
    """The likelihood is constant between the periods at which some time meets an edge."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 10, 20)
    y = (x / 0.8 % 1 < 0.2) + NOISE * rng.normal(size=20)

    def log_likelihood(period):
        return -np.square(y - (x / period[:, None] % 1 < 0.2)).sum(axis=1) / NOISE**2 / 2

    edges = np.unique(np.outer(x, 1 / np.add.outer(np.arange(1, 51), [-0.8, 0])).clip(0.2, 1.2))
    middles = edges[1:] / 2 + edges[:-1] / 2
    truth = special.softmax(log_likelihood(middles) + np.log(np.diff(edges))) @ middles
    found = around(stats.uniform(0.2, 1), k=1).update(log_likelihood).mean()
    assert found.lower == pytest.approx(truth, rel=1e-8)


@pytest.mark.parametrize("width", [1e-5, 1e-8])
def test_a_sliver_between_two_jumps(width):
    """Each observation fits on one interval, and two of those only just overlap."""
    starts = np.array([0.05, 0.1, 0.2, 0.4321, 0.8])
    ends = np.array([0.15, 0.3, 0.4321 + width, 0.7, 0.9])
    gains = np.array([4.0, 5, 45, 47, 70])

    def log_likelihood(t):
        return ((t[:, None] > starts) & (t[:, None] < ends)) @ gains

    edges = np.unique([0, *starts, *ends, 1])
    exact = np.log(np.exp(log_likelihood((edges[1:] + edges[:-1]) / 2)) @ np.diff(edges))
    found = pb.log_mass(pb.lebesgue(pb.Real(0, 1)).update(log_likelihood))
    assert found.value == pytest.approx(exact, abs=1e-6)
