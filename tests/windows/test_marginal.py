import models
import numpy as np
import pytest
from scipy import special, stats

import priorbounds as pb


def assert_within_band(found, truth, widest):
    x = np.linspace(*found.between, 333)
    low, high = found.band(x)
    assert np.max(low - truth(x)) <= np.min(high - truth(x))
    assert np.max(high - low) < widest


def test_a_monotone_bet_is_on_its_own_scale():
    found = pb.marginal(stats.gamma(3), lambda t: -np.log(t), between=(-3, 40))
    assert_within_band(found, lambda x: -3 * x - np.exp(-x), 1e-2)
    with pytest.raises(ValueError, match="outside"):
        found.log_density(41)


@pytest.mark.parametrize(
    ("law", "between"),
    [
        (stats.t(3, 2, 0.01), (-1e18, 1e18)),
        (stats.gamma(0.3), (1e-30, 40)),
        (stats.gamma(0.3), (0, 40)),
        (stats.invgamma(2, scale=0.01), (1e-4, 1e12)),
        (stats.beta(2, 0.5), (0, 1)),
    ],
)
@pytest.mark.parametrize("plane", [False, True])
def test_a_range_that_is_vast_or_ends_near_a_pole(law, between, plane):
    measure = pb.product(a=law, b=stats.norm()) if plane else law
    found = pb.marginal(measure, "a" if plane else None, between=between)
    tails = np.geomspace(1e-12, 0.5, 400)
    x = np.append(law.ppf(tails), law.isf(tails))
    x = x[(x > between[0]) & (x < between[1])]
    low, high = found.band(x) - law.logpdf(x)
    assert low.max() <= high.min()
    x = law.ppf([0.01, 0.3, 0.9])
    assert np.ptp(found.log_density(x) - law.logpdf(x)) < 1e-3
    again = pb.MeasureInterval.around(found.as_measure(), k=1).using(rtol=1e-5)
    median = again.given(lambda t: (t > between[0]) & (t < between[1])).quantile(0.5)
    assert law.cdf(median.lower) == pytest.approx(0.5, abs=1e-4)


def test_an_end_is_judged_at_its_own_scale():
    found = pb.marginal(stats.invgamma(2, scale=0.01), between=(1e-4, 1e4))
    assert found.ends == ("falling", "falling")


def test_a_narrow_term_and_a_jump_are_traced():
    def stepped(t):
        return 2 * (t > 0.7) - np.abs(t)

    spike = stats.norm(1.234, 1e-7)
    found = pb.marginal(pb.Measure(stepped) + spike, between=(-50, 50))
    x = np.append(1.234 + 1e-7 * np.arange(-9, 10), 0.7 + np.array([-1e-7, -1e-11, 1e-11, 1e-7]))
    truth = np.logaddexp(stepped(x), spike.logpdf(x))
    assert np.ptp(found.log_density(x) - truth) < 1e-3


def test_a_bet_that_is_flat_has_no_density_there():
    with pytest.raises(ValueError, match="flat at 0"):
        pb.marginal(stats.norm(), lambda t: t - np.clip(t, -1, 1), between=(-2, 2))
    found = pb.marginal(stats.norm(), lambda t: t - np.clip(t, -1, 1), between=(0, 2))
    assert_within_band(found, lambda x: -((x + 1) ** 2) / 2, 1e-3)


def test_two_parameters_by_quadrature():
    def density(p):
        return -9 * np.log(p["sigma"]) - (7 + 4 * (p["mu"] - 1.25) ** 2) / p["sigma"] ** 2

    measure = pb.Measure(density, {"mu": pb.Real(), "sigma": pb.Real(0)})
    assert_within_band(
        pb.marginal(measure, "mu", between=(-50, 50)), stats.t(7, 1.25, 0.5).logpdf, 1e-2
    )
    assert_within_band(
        pb.marginal(measure, "sigma", between=(0.3, 99)), lambda s: -8 * np.log(s) - 7 / s**2, 1e-2
    )


def test_many_parameters_by_windows():
    def density(t):  # the others shift and narrow along the tail
        scale = np.exp(-t[:, :1] / 10)
        return models.plateau(t[:, 0]) + stats.norm.logpdf(t[:, 1:], t[:, :1] / 2, scale).sum(
            axis=1
        )

    found = pb.marginal(pb.Measure(density, pb.Real(shape=3)), "theta[0]", between=(-2, 18), rng=0)
    assert_within_band(found, models.plateau, 1.3)
    assert found.ends == ("falling", "flat")


def test_a_bet_of_two_parameters_is_sampled():
    measure = pb.product(a=stats.norm(), b=stats.norm())
    found = pb.marginal(measure, lambda p: p["a"] + p["b"], between=(-9, 9), size=50_000, rng=0)
    assert_within_band(found, lambda x: -x * x / 4, 1.5)


SCHOOLS = {"mu": pb.Real(), "tau": pb.Real(0)}


def test_eight_schools_under_one_over_tau():
    flat = pb.Measure(models.schools_likelihood, SCHOOLS)
    measure = flat.update(lambda p: -np.log(p["tau"]))
    assert (pb.propriety(flat).verdict, pb.propriety(measure).reason) == (
        "proper",
        "The mass is infinite as tau -> 0.",
    )
    assert pb.marginal(measure, lambda p: np.log(p["tau"]), between=(-12, 5)).ends == (
        "flat",
        "falling",
    )
    full = pb.Measure(lambda p: models.non_centred(p) - np.log(p["tau"]), models.SCHOOLS)
    for posterior in (measure, full):
        with pytest.raises(pb.ImproperError, match=r"no marginal.*tau -> 0"):
            pb.marginal(posterior, "mu", between=(0, 10), rng=0)


def test_bass_removals():
    """Maceina et al. (1995)."""
    catches = np.array([23, 12, 13, 14, 9, 7])

    def likelihood(n):
        missed = 6 * n - np.cumsum(catches).sum()
        return special.gammaln(n + 1) - special.gammaln(n - 77) + special.betaln(79, missed + 1)

    flat = pb.counting(pb.Integer(78)).update(likelihood)
    assert pb.propriety(flat).verdict == "improper"
    found = pb.marginal(flat, np.log, between=(np.log(78), np.log(1e8)))
    assert found.ends[1] == "flat"
    assert -found.log_density(np.log(1e8)) / np.log(10) == pytest.approx(2.3, abs=0.06)
    assert np.exp(found.x[np.argmax(found.values)]) == pytest.approx(107)
    reciprocal = pb.MeasureInterval.around(flat.update(lambda n: -np.log(n)), k=2)
    assert (pb.propriety(reciprocal.lower).verdict, *reciprocal.mean()) == (
        "proper",
        np.inf,
        np.inf,
    )


def weighted_share(drawn, event, given):
    weights = np.exp(drawn.log_weights - drawn.log_weights[given(drawn.points)].max())
    return (
        weights[event(drawn.points) & given(drawn.points)].sum()
        / weights[given(drawn.points)].sum()
    )


def test_samples_of_improper_measures():
    zero_count = pb.sample(pb.scale_invariant().update(np.negative), 2**15, rng=0)
    found = weighted_share(zero_count, lambda t: t > 1, lambda t: t > 1e-6)
    assert found == pytest.approx(special.exp1(1) / special.exp1(1e-6), rel=0.02)
    tail = pb.sample(pb.Measure(models.plateau), 2**15, rng=0)
    assert weighted_share(tail, lambda t: t > 100, lambda t: t < 1e7) == pytest.approx(
        1e-6 / 2.5066, rel=0.05
    )


def test_samples_keep_their_mass_and_atoms():
    drawn = pb.sample(3 * pb.Measure(stats.norm.logpdf) + pb.point_mass(2), 5000, rng=0)
    weights = np.exp(drawn.log_weights)
    assert (len(drawn.points), weights.sum(), weights[drawn.points == 2].sum()) == pytest.approx(
        (5000, 4, 1), rel=0.01
    )


@pytest.mark.parametrize(
    ("shape", "between"), [(stats.lognorm(1), (0.005, 180)), (stats.gamma(0.6), (1e-3, 14))]
)
def test_windows_follow_a_density_to_the_end_of_its_support(shape, between):
    measure = pb.Measure(
        lambda p: shape.logpdf(p["a"]) - np.sum(p["b"] ** 2, axis=1),
        {"a": pb.Real(0), "b": pb.Real(shape=2)},
    )
    x = np.geomspace(*between, 100)
    low, high = pb.marginal(measure, "a", between=between, rng=0).band(x) - shape.logpdf(x)
    assert low.max() < high.min()
    assert np.max(high - low) < 3


def test_a_peak_that_no_window_can_cover_is_refused():
    measure = pb.Measure(lambda x: -np.log1p(x * x).sum(axis=1), pb.Real(shape=3))
    with pytest.raises(pb.AccuracyError, match="chains did not"):
        pb.marginal(measure, "theta[0]", between=(-700, 1e9), size=20_000, rng=0)


def test_modes_that_no_chain_passes_between_are_refused():
    centres, scales = np.array([[0, 0, 0], [0.5, 9, 5]]), np.array([[1], [0.5]])
    apart = pb.Measure(
        lambda x: special.logsumexp(stats.norm.logpdf(x[:, None], centres, scales).sum(axis=2), 1),
        pb.Real(shape=3),
    )
    with pytest.raises(pb.AccuracyError, match="several modes"):
        pb.marginal(apart, "theta[0]", between=(-3, 3), size=20_000, rng=0)
    spiked = pb.Measure(stats.norm(0, 1e-5).logpdf) + stats.norm(0, 2)
    with pytest.raises(pb.AccuracyError, match="a spike and a slab"):
        pb.marginal(pb.product(a=spiked, b=stats.norm(), c=stats.norm()), "b", between=(-3, 3))
