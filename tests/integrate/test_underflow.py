"""Densities that were not computed on the log scale, and so end where float64 does."""

import numpy as np
import pytest
from scipy import stats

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
