import numpy as np
import pytest
from scipy import stats

import priorbounds as pb

FITTED = stats.norm(0, 1)


def reweighted(prior, y, noise, seed, size=4000):
    """From draws of a normal mean, and by quadrature."""
    variance = 1 / (1 + noise**-2)
    draws = np.random.default_rng(seed).normal(variance * y / noise**2, variance**0.5, size)
    exact = prior.update(lambda t: -0.5 * ((t - y) / noise) ** 2)
    return pb.from_draws(draws, prior=prior, fitted=FITTED), exact


@pytest.mark.parametrize("place", [0, 0.7])
@pytest.mark.parametrize("width", [1e-5, 1e-9])
def test_a_spike_between_the_draws_is_flagged(place, width):
    spiked = pb.Measure(FITTED.logpdf) + stats.norm(place, width)
    post, _ = reweighted(pb.MeasureInterval.around(spiked, k=2), 1.0, 0.5, 0)
    with pytest.warns(pb.ReliabilityWarning, match="places with no draws"):
        assert not post.mean().reliable
    assert post.given(lambda t: t > 1).mean().reliable


def test_a_spike_that_the_data_rule_out_is_harmless():
    spiked = pb.Measure(FITTED.logpdf) + stats.norm(0, 1e-5)
    post, exact = reweighted(pb.MeasureInterval.around(spiked, k=2), 3.0, 0.3, 0)
    found = post.mean()
    assert abs(found.upper - exact.mean().upper) < 3 * found.upper_error < 0.03


@pytest.mark.parametrize("seed", range(6))
def test_a_variance_that_rests_on_the_last_draw_is_flagged(seed):
    envelope = pb.MeasureInterval.envelope([FITTED, stats.t(3)])
    post, _ = reweighted(envelope, 6.0, 1.1, seed, 20_000)
    with pytest.warns(pb.ReliabilityWarning):
        assert not post.std().reliable


@pytest.mark.filterwarnings("ignore::priorbounds.ReliabilityWarning")
def test_errors_cover_under_a_heavier_prior():
    prior, covered = pb.MeasureInterval.around(stats.cauchy(), k=2), []
    for seed in range(200):
        post, exact = reweighted(prior, 1.0, 0.4, seed)
        if (found := post.mean()).reliable:
            covered.append(abs(found.upper - exact.mean().upper) < 1.96 * found.upper_error)
    assert len(covered) > 190
    assert 0.91 < np.mean(covered) < 0.99


def test_a_prior_that_goes_on_where_the_fitted_one_was_cut_off():
    fitted = pb.Measure(FITTED.logpdf).given(lambda t: t > 0)
    prior, x = pb.MeasureInterval.around(FITTED, k=2), np.random.default_rng(0).normal(size=4000)
    with pytest.warns(pb.ReliabilityWarning, match="places with no draws"):
        pb.from_draws(np.abs(x), prior=prior, fitted=fitted).mean()
    assert pb.from_draws(1 + x / 5, prior=prior, fitted=fitted).mean().reliable
