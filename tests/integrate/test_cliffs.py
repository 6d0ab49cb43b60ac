"""Densities that were not computed on the log scale, and so end where float64 does."""

import numpy as np
import pytest
from scipy import special, stats

import priorbounds as pb

around = pb.MeasureInterval.around


@pytest.mark.parametrize(("scale", "y", "sd"), [(1e-3, 5, 0.01), (0.01, 8.5, 0.1), (1, -1000, 1)])
def test_a_laplace_prior_far_from_the_data(scale, y, sd):
    found = around(stats.laplace(scale=scale), k=1).update(stats.norm(y, sd).logpdf).mean()
    assert tuple(found) == pytest.approx([y - np.sign(y) * sd**2 / scale] * 2, rel=1e-9)


@pytest.mark.parametrize("scale", [1e-3, 0.3, 50])
@pytest.mark.parametrize("place", [-45, 38.4])
def test_mass_that_underflow_cuts_off_is_refused(scale, place):
    prior = around(pb.Measure(lambda t: np.log(stats.norm.pdf(t, scale=scale))), k=2)
    with pytest.raises(ValueError, match=r"underflows.*logpdf"):
        prior.update(stats.norm(1.01 * place * scale, scale / 10).logpdf).mean()
    found = prior.with_k(1).update(stats.norm(20 * scale, scale).logpdf).mean()
    assert found.lower == pytest.approx(10 * scale)


def test_so_it_is_under_sampling():
    def log_density(t):
        return np.log(stats.norm.pdf(t[:, 0])) - np.square(t - [60, 0, 0]).sum(axis=1)

    with pytest.raises(ValueError, match="underflows"):
        around(pb.Measure(log_density, pb.Real(shape=3)), k=2).using(rng=0).mean()


def test_true_stairs_at_the_end_of_a_support_are_kept():
    stairs = pb.Measure(lambda t: np.log(np.floor(t) * (t < 20)) - 740, pb.Real(0))
    heights = np.arange(20)
    truth = np.average(heights + 0.5, weights=heights)
    assert around(stairs, k=1).mean().lower == pytest.approx(truth)


def test_a_heavy_term_that_overflows_leaves_a_sum_proper():
    both = pb.Measure(stats.halfcauchy().logpdf, pb.Real(0)) + stats.lomax(3)
    assert pb.log_mass(both).value == pytest.approx(np.log(2))


def test_a_tail_that_underflows_just_past_the_mode():
    assert pb.log_mass(stats.invweibull(10.58, -5303.18, 53.0318)).value == pytest.approx(
        0, abs=1e-9
    )


def regression(columns, n):
    rng = np.random.default_rng(0)
    x = rng.normal(size=n) * 40
    y = rng.random(n) < special.expit(x / 40)
    design = np.column_stack([x, np.ones(n)])[:, :columns]
    prior = around(pb.lebesgue(pb.Real(shape=columns)), k=2)
    return prior, design, y * 1.0


@pytest.mark.parametrize("columns", [1, 2])
@pytest.mark.parametrize(
    "terms",
    [
        lambda y, p: y * np.log(p) + (1 - y) * np.log(1 - p),
        lambda y, p: special.xlogy(y, p) + special.xlog1py(1 - y, -p),
    ],
    ids=["textbook", "xlogy"],
)
def test_a_logistic_likelihood_whose_chances_round_to_1_far_from_the_mass(columns, terms):
    prior, design, y = regression(columns, 50)
    calls = []

    def log_likelihood(t):
        calls.append(len(t))
        return terms(y, special.expit(t @ design.T)).sum(axis=1)

    found = prior.update(log_likelihood).mean("theta[0]")
    truth = prior.update(pb.families.LogisticRegression(design).likelihood(y)).mean("theta[0]")
    assert tuple(found) == pytest.approx(tuple(truth), abs=found.lower_error + found.upper_error)
    assert sum(calls) < 5e6


@pytest.mark.parametrize("log_prior", [lambda t: -t * t / 800, lambda t: -3 * np.log1p(t * t)])
def test_but_not_where_they_do_amid_it_or_in_a_heavy_tail(log_prior):
    def log_density(t):
        return log_prior(t) + np.log(p := special.expit(t / 2)) + 0 * np.log(1 - p)

    with pytest.raises(ValueError, match=r"NaN at .* rounded to 0 or 1"):
        around(pb.Measure(log_density), k=2).mean()


def test_nor_under_sampling():
    rng = np.random.default_rng(2)
    design = rng.normal(size=(25, 3))
    y = design.sum(axis=1) > 0  # separated, so that only the prior holds the mass

    def probit(t):
        return (y * np.log(p := special.ndtr(t @ design.T)) + ~y * np.log(1 - p)).sum(axis=1)

    prior = around(stats.norm(np.zeros(3), 10), k=2)
    with pytest.raises(ValueError, match="NaN at"):
        prior.using(rng=0).update(probit).mean()


def test_overflow_on_a_line_far_from_the_mass_does_not_make_a_plane_improper():
    rng = np.random.default_rng(0)
    design = np.column_stack([np.ones(30), 2 * (rng.normal(size=30) + 3)])
    y = rng.random(30) < 0.5

    def logistic(t):
        return (y * (eta := t @ design.T) - np.log(1 + np.exp(eta))).sum(axis=1)

    prior = around(stats.norm(0, [10, 5]), k=2)
    truth = prior.update(pb.families.LogisticRegression(design).likelihood(y)).std("theta[1]")
    assert tuple(prior.update(logistic).std("theta[1]")) == pytest.approx(tuple(truth), rel=1e-6)


def test_a_censored_outlier_whose_chance_rounds_to_0():
    def log_likelihood(t):
        return -50 * t * t + np.log(1 - special.ndtr(8.5 - t))

    with pytest.raises(ValueError, match=r"underflows.*logsf"):
        around(pb.lebesgue(), k=2).update(log_likelihood).mean()


@pytest.mark.parametrize("rise", [0.5, 3])
def test_one_step_and_a_bend_beyond_an_end_are_no_stairs(rise):
    stepped = pb.Measure(lambda t: np.where(t > 0.5, rise * (t > 2) - t * t / 2, -np.inf))
    truth = np.sqrt(2 * np.pi) * (stats.norm.sf(0.5) + np.expm1(rise) * stats.norm.sf(2))
    assert pb.log_mass(stepped).value == pytest.approx(np.log(truth))
