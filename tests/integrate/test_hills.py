"""The short way is right where it answers, and declines where a posterior is no plain hill."""

import numpy as np
import pytest
from scipy import optimize, special, stats

import priorbounds as pb
from priorbounds.points.functions import Term

PLANE = {"a": pb.Real(), "b": pb.Real()}


def short_way(post, bet=None):
    found = post._source.integrator.hills.lone_mean(Term(bet))
    return None if found is None else found.table.ravel()


def around(log_density, support=None, k=3):
    return pb.MeasureInterval.around(pb.Measure(log_density, support), k=k)


def expectiles(mean, above, k, spread):
    """From ``above(t)``, the mean of (b - t)+."""
    ends = mean - 30 * spread, mean + 30 * spread
    return [
        optimize.brentq(lambda t, r=r: (r - 1) * above(t) + mean - t, *ends, xtol=1e-15 * spread)
        for r in (1 / k, k)
    ]


def gamma_expectiles(shape, k):
    def above(t):
        return shape * stats.gamma.sf(t, shape + 1) - t * stats.gamma.sf(t, shape)

    return np.array(expectiles(shape, above, k, shape**0.5 + 1))


def assert_within(table, truth):
    assert table is not None
    assert np.all(np.abs(table[:2] - truth) <= table[2:])


@pytest.mark.parametrize("shape", [0.6, 1, 4, 300])
@pytest.mark.parametrize("k", [1.1, 50])
def test_gamma_means_are_within_their_errors(isa, shape, k):
    post = around(lambda t: special.xlogy(shape - 1, t) - 1e4 * t, pb.Real(0), k)
    assert_within(short_way(post), gamma_expectiles(shape, k) / 1e4)


def test_a_bet_that_turns_is_cut_twice(isa):
    found = short_way(around(lambda t: -0.5 * (t - 7) ** 2), lambda t: (t - 7) ** 2)
    assert_within(found, 2 * gamma_expectiles(0.5, 3))


@pytest.mark.parametrize(("weights", "sd"), [((1, 0), 1), ((0, 1), 1.25**0.5), ((1, 2), 8**0.5)])
def test_a_cut_may_run_along_or_across_the_lines_of_a_plane(weights, sd):
    post = around(lambda p: -0.5 * (p["a"] ** 2 + (p["b"] - p["a"] / 2) ** 2), PLANE)
    found = short_way(post, lambda p: weights[0] * p["a"] + weights[1] * p["b"])
    assert_within(found, sd * pb.asymptotic.gamma(3) * np.array([-1, 1]))


def test_measures_of_different_shapes():
    def excess(t, sign):  # L is a standard normal, and U adds one of sd 2
        wide = 2 * stats.norm.pdf(t / 2) - sign * t * stats.norm.sf(sign * t / 2)
        return wide - sign * t

    lower = pb.Measure(stats.norm().logpdf)
    post = pb.MeasureInterval(lower, lower + stats.norm(0, 2))
    assert_within(short_way(post), [optimize.brentq(excess, -2, 2, (s,), 1e-15) for s in (-1, 1)])


def normal(t):
    return -0.5 * (t - 1) ** 2


@pytest.mark.parametrize(
    ("log_density", "support", "bet"),
    [
        (lambda t: np.logaddexp(normal(t), -90), None, None),  # a flat tail
        (lambda t: np.logaddexp(normal(t), -90 - np.log1p(t * t)), None, None),  # with no mean
        (lambda t: np.logaddexp(normal(t), -5 - 9 * (t - 40) ** 2), None, None),
        (lambda t: normal(t) + 0.01 * (np.abs(t) < 1e-3), None, None),
        (lambda t: normal(t) + 1e-4 * np.exp(-(((t - 2.2) / 0.01) ** 2)), None, None),
        (lambda t: normal(t) - 1e-3 * np.abs(t - 2), None, None),
        (lambda t: -0.6 * np.log(t - 50) - t, pb.Real(50), None),  # floats are too sparse there
        (normal, None, lambda t: np.abs(t - 1.7) < 1e-3),
        (normal, None, lambda t: np.exp(0.5 * (t - 1) ** 2 - 60) + t),
        (lambda p: normal(p["a"]) + normal(p["b"]) + 0.1 * (abs(p["a"]) < 1e-3), PLANE, "b"),
        (lambda p: np.logaddexp(normal(p["a"]), -60) + normal(p["b"]), PLANE, "b"),
        (lambda p: -np.log1p(p["a"] ** 2) + normal(p["b"]), PLANE, "a"),
    ],
)
def test_anything_else_is_left_to_a_grid(log_density, support, bet):
    assert short_way(around(log_density, support), bet) is None


@pytest.mark.parametrize("seed", range(8))
def test_a_narrow_bump_or_notch_is_integrated_either_way(seed):
    rng = np.random.default_rng(seed)
    at, width, size = (
        rng.normal(),
        10 ** rng.uniform(-2, -1),
        (-1) ** seed * 0.1 ** (seed / 2 + 0.1),
    )
    post = around(
        lambda t: np.log1p(size * np.exp(-0.5 * ((t - at) / width) ** 2)) - t * t / 2, k=1
    )
    shrink = 1 / (1 + width**2)
    mass = size * width * shrink**0.5 * np.exp(-at * at * shrink / 2)
    mean = mass * at * shrink / (1 + mass)
    square = (1 + mass * shrink * (width**2 + at * at * shrink)) / (1 + mass)
    assert post.mean().lower == pytest.approx(mean, abs=1e-9)
    assert post.variance().lower == pytest.approx(square - mean**2, abs=1e-9)


def test_a_bet_may_overflow_before_a_remote_posterior_has_begun_to_fall():
    post = around(lambda t: -0.5 * (t / 1e4 + 900) ** 2, k=1)
    found = (
        post.ratio(lambda t: np.exp(t / 1e4 + 900) / 2, 1.0),
        post.std(lambda t: np.exp(0.6 * (t / 1e4 + 900))),
    )
    assert found[0].upper == pytest.approx(np.exp(0.5) / 2)
    assert found[1].upper == pytest.approx(np.sqrt(np.exp(0.72) - np.exp(0.36)))


@pytest.mark.parametrize("k", [3, 5, 9, 20])
def test_a_bet_that_flattens_as_it_crosses_its_cut(k):
    def excess(cut, shift):
        """k E(b - cut)+ - E(cut - b)+, for b = (t - shift)^3, from the normal's partial moments."""
        z = shift + np.cbrt(cut)
        above = (z * z + 2 - 3 * shift * z + 3 * shift**2) * stats.norm.pdf(z)
        mean = -3 * shift - shift**3
        return (k - 1) * (above + (mean - cut) * stats.norm.sf(z)) + mean - cut

    post = pb.MeasureInterval.around(stats.norm(), k=k)
    for cut in (1e-6, -1e-5, 1e-4, -1e-3, 1e-2):
        shift = optimize.brentq(lambda x, cut=cut: excess(cut, x), 0, 3, xtol=1e-15)
        found = post.mean(lambda t, shift=shift: (t - shift) ** 3)
        assert abs(found.upper - cut) <= found.upper_error + 1e-14
