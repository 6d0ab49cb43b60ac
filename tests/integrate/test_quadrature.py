"""Questions of every kind under quadrature, against closed forms and SciPy's distributions."""

import math
import pickle

import numpy as np
import pytest
from models import scattered_normals
from scipy import optimize, special, stats

import priorbounds as pb
from priorbounds.asymptotic import deltas, gamma

around = pb.MeasureInterval.around
NORMAL = around(stats.norm(), k=2)
PLANE = pb.lebesgue({"a": pb.Real(), "b": pb.Real()})
HILL = around(PLANE, k=2).update(lambda p: -(p["a"] ** 2 + p["b"] ** 2) / 2)


def assert_holds(found, truth, tolerance=1e-9):
    """Within the tolerance, and within the reported error but for the truth's own rounding."""
    errors = found.lower_error, found.upper_error
    for value, error, true in zip(found, errors, truth, strict=True):
        same = np.asarray(value == true)
        miss = np.abs(np.where(same, 0, value) - np.where(same, 0, true))
        assert np.all(
            miss
            <= np.minimum(tolerance * np.maximum(np.abs(true), 1), error + 1e-13 * np.abs(true))
        ), (found, truth)


def chances(p, k=2):
    return p / (p + k * (1 - p)), k * p / (k * p + 1 - p)


def quantiles(distribution, q, k=2):
    return tuple(map(distribution.ppf, chances(np.asarray(q), k)))


@pytest.mark.parametrize("k", [1, 1.25, 2, 10, 1e4])
def test_examples_4_2_and_4_4(k):
    post = around(pb.lebesgue(), k=k).update(lambda t: stats.norm.logpdf(1.5, t, 2))
    assert_holds(post.mean(), (1.5 - 2 * gamma(k), 1.5 + 2 * gamma(k)))
    assert_holds(post.std(), 2 * np.array(deltas(k)))
    risk = post.bayes_risk(lambda d, t: (d - t) ** 2, pb.Real())
    assert tuple(risk) == pytest.approx(4 * np.array(deltas(k)) ** 2, rel=1e-9)


@pytest.mark.parametrize(
    "distribution",
    [
        stats.norm(1e5, 1e-2),
        stats.norm(-3e60, 1e57),
        stats.norm(0, 1e-40),
        stats.cauchy(7, 1e-4),
        stats.expon(scale=1e9),
        stats.gamma(0.05),
        stats.gamma(1e6),
        stats.beta(0.3, 0.4),
        stats.laplace(0.3),
        stats.lognorm(9),
        stats.triang(0.3, -1, 5),
        stats.uniform(2, 1e-3),
        stats.invgamma(0.2),
        stats.gumbel_r(40, 3),
        stats.weibull_min(40),
        stats.dweibull(3),
    ],
    ids=lambda d: f"{d.dist.name}{d.args}",
)
def test_quantiles_and_probabilities_of_distributions(distribution):
    post, q = around(distribution, k=2), [0.01, 0.3, 0.9]
    found, truth = post.quantile(q), quantiles(distribution, q)
    assert np.array(tuple(found)) == pytest.approx(np.array(truth), rel=1e-7, abs=0)
    assert tuple(post.cdf(distribution.ppf(0.3))) == pytest.approx(chances(0.3), abs=1e-7)
    assert pb.log_mass(distribution).value == pytest.approx(0, abs=1e-7)


@pytest.mark.parametrize(
    "distribution",
    [
        stats.poisson(3),
        stats.poisson(1e7),
        stats.binom(20, 0.3),
        stats.geom(1e-6),
        stats.zipf(3.5),
        stats.dlaplace(0.01),
    ],
    ids=lambda d: f"{d.dist.name}{d.args}",
)
def test_sums_over_integers(distribution):
    assert around(distribution, k=1).mean().upper == pytest.approx(
        distribution.mean(), rel=1e-8, abs=1e-8
    )
    assert tuple(around(distribution, k=2).quantile(0.9)) == quantiles(distribution, 0.9)


def test_a_function_of_parity_and_a_short_integer_range():
    odd = around(stats.poisson(2000), k=2).probability(lambda n: n % 2 == 1)
    assert tuple(odd) == pytest.approx(chances(0.5), abs=1e-9)
    assert_holds(around(pb.counting(pb.Integer(0, 3)), k=3).mean(), (1, 2))
    assert_holds(around(pb.counting(pb.Integer(5, 5)), k=3).mean(), (5, 5))


def test_new_style_distributions():
    assert_holds(
        around(stats.Normal(mu=1, sigma=2), k=2).mean(), (1 - 2 * gamma(2), 1 + 2 * gamma(2))
    )
    if hasattr(stats, "Binomial"):
        assert around(stats.Binomial(n=10, p=0.3), k=1).mean().lower == pytest.approx(3)


@pytest.mark.parametrize(
    ("low", "high"), [(0.3, 0.31), (1.2345, 1.2346), (-0.01, 0.02), (9, 9.01), (-30, -29)]
)
def test_narrow_and_remote_events(low, high):
    def inside(t):
        return (t > low) & (t < high)

    p = stats.norm.sf(min(abs(low), abs(high)) * np.sign(low * high)) - stats.norm.sf(
        max(abs(low), abs(high))
    )
    assert tuple(NORMAL.probability(inside)) == pytest.approx(chances(p), rel=1e-8, abs=0)
    assert around(stats.norm(), k=1).given(inside).mean().lower == pytest.approx(
        stats.truncnorm(low, high).mean()
    )


def test_a_small_island_beside_a_large_one():
    def event(t):
        return ((t > 1) & (t < 1.01)) | (t > 2)

    p = stats.norm.sf(1) - stats.norm.sf(1.01) + stats.norm.sf(2)
    assert_holds(NORMAL.probability(event), chances(p))
    assert pb.log_mass(NORMAL.lower.given(event)).value == pytest.approx(math.log(p), abs=1e-9)


def test_impossible_and_certain_events():
    assert tuple(around(stats.expon(), k=5).probability(lambda t: t < 0)) == (0, 0)
    assert tuple(NORMAL.probability(np.isfinite)) == (1, 1)


@pytest.mark.parametrize(("k", "half_width"), [(2, 2.231606), (10, 2.792169)])
def test_the_normal_credible_interval(k, half_width):
    exact = stats.norm.isf(0.05 / (0.05 + 0.95 * k) / 2)
    assert exact == pytest.approx(half_width, abs=1e-6)
    assert_holds(around(stats.norm(), k=k).credible_interval(0.95), (-exact, exact), 1e-6)


def test_skewed_and_one_sided_credible_intervals():
    tails, shape = 0.1 / (0.1 + 0.9 * 2), stats.gamma(3)
    left = optimize.brentq(
        lambda p: shape.pdf(shape.ppf(p)) - shape.pdf(shape.isf(tails - p)),
        1e-9,
        tails / 2,
        xtol=1e-16,
    )
    assert_holds(
        around(shape, k=2).credible_interval(0.9), (shape.ppf(left), shape.isf(tails - left)), 1e-5
    )
    assert_holds(around(stats.expon(), k=2).credible_interval(0.9), (0, -math.log(tails)))
    equal = around(shape, k=2).credible_interval(0.9, kind="equal-tailed")
    assert_holds(equal, (quantiles(shape, 0.05)[0], quantiles(shape, 0.95)[1]))


@pytest.mark.parametrize("shape", [stats.lognorm(2), stats.gamma(1.2), stats.beta(5, 1.3)])
@pytest.mark.parametrize(("k", "level"), [(1, 0.5), (3, 0.9)])
def test_a_shortest_interval_that_all_but_reaches_an_end(shape, k, level):
    tails = (1 - level) / (1 - level + level * k)

    def ends(logit):
        return shape.ppf(tails * special.expit(logit)), shape.isf(tails * special.expit(-logit))

    logit = optimize.brentq(lambda z: np.diff(shape.logpdf(ends(z)))[0], -30, 30)
    found = around(shape, k=k).credible_interval(level)
    errors = np.array([found.lower_error, found.upper_error])
    assert np.all(np.abs(np.subtract(tuple(found), ends(logit))) <= errors)
    assert errors.max() < 1e-5


def test_levels_0_and_1_are_the_ends_of_the_supports():
    found = (
        pb.MeasureInterval.stable_estimation(-1, 2, beta=0, gamma=1)
        .update(stats.norm.logpdf)
        .quantile([0, 1])
    )
    assert np.array(tuple(found)) == pytest.approx(np.array([[-np.inf, 2], [-1, np.inf]]), abs=1e-9)


def test_an_infinite_k_gives_the_essential_range():
    post = around(stats.norm(), k=np.inf)
    assert tuple(post.mean()) == (-np.inf, np.inf)
    assert_holds(post.mean(lambda t: t * np.exp(-t * t / 2)), np.exp(-0.5) * np.array([-1, 1]))
    assert_holds(post.mean(lambda t: t / (1 + t * t)), (-0.5, 0.5))
    assert_holds(
        HILL.with_k(np.inf).mean(lambda p: 1 / (1 + (p["a"] - 2) ** 2 + (p["b"] - 1) ** 2)),
        (0, 1),
        1e-6,
    )
    assert tuple(post.probability(lambda t: t > 50)) == (0, 1)
    assert tuple(post.given(lambda t: abs(t - 1) < 2).variance()) == pytest.approx((0, 4), abs=1e-9)


def test_an_upper_measure_with_infinite_mass_at_infinity():
    post = pb.MeasureInterval(stats.expon(), pb.lebesgue(pb.Real(0)))
    lower = optimize.brentq(lambda t: t * t / 2 - math.exp(-t), 0, 2, xtol=1e-15)
    assert_holds(post.mean(), (lower, np.inf))
    assert post.quantile(0.5).upper == post.variance().upper == np.inf
    assert 0.3 < post.variance().lower < 1
    assert_holds(post.mean(np.tanh), (post.mean(np.tanh).lower, 1))
    assert_holds(post.probability(lambda t: t < 1), (0, 1 / (1 + math.exp(-1))))


@pytest.mark.parametrize(
    ("distribution", "ask", "truth"),
    [
        (stats.t(2), lambda post: post.variance(), (np.inf, np.inf)),
        (stats.cauchy(), lambda post: post.variance(), (np.inf, np.inf)),
        (stats.cauchy(), lambda post: post.mean(np.exp), (np.inf, np.inf)),
        (stats.expon(), lambda post: post.mean(np.exp), (np.inf, np.inf)),
        (stats.expon(), lambda post: post.mean(lambda t: -1 / t), (-np.inf, -np.inf)),
        (stats.expon(), lambda post: post.mean(np.log), (-np.euler_gamma,) * 2),
        (stats.expon(), lambda post: post.mean(lambda t: np.exp(t / 2)), (2, 2)),
        (stats.norm(), lambda post: post.mean(lambda t: np.exp(9 * t)), (math.exp(40.5),) * 2),
        (stats.norm(), lambda post: post.mean(lambda t: np.cos(9 * t)), (0, 0)),
        (stats.t(2.2), lambda post: post.variance(), (11, 11)),
        (stats.pareto(1.1), lambda post: post.mean(), (11, 11)),
    ],
)
def test_moments_at_the_edge_of_existence(distribution, ask, truth):
    assert tuple(ask(around(distribution, k=1))) == pytest.approx(truth, rel=1e-8, abs=1e-9)


@pytest.mark.parametrize("n", [1e3, 1e5, 1e8])
def test_an_upper_measure_that_outweighs_the_lower_by_more_than_any_float(n):
    """Members lie between the end of L's support and its mirror image in the data."""
    prior = pb.MeasureInterval(pb.lebesgue(pb.Real(-1, 1)), pb.lebesgue())
    post, near = prior.update(lambda t: -n / 2 * (t - 3) ** 2), 20 / n
    assert tuple(post.mean()) == pytest.approx((1, 5), abs=near)
    assert tuple(post.quantile(0.5)) == pytest.approx((1, 5), abs=near)
    assert tuple(post.std()) == pytest.approx((0, 2), abs=near)
    assert tuple(post.credible_interval(0.5)) == pytest.approx((1, 5), abs=near)


def test_no_member_has_a_mean():
    with pytest.raises(pb.ImproperError, match="no member"):
        around(stats.cauchy(), k=2).mean()
    assert not around(stats.cauchy(), k=2).accepts(lambda t: t * t)


def test_integrals_and_ratios_under_an_improper_measure():
    flat = around(pb.lebesgue(), k=2)

    def bump(t):
        return np.exp(-((t - 500) ** 2) / 2)

    assert_holds(flat.integral(bump), math.sqrt(2 * math.pi) * np.array([1, 2]))
    assert_holds(flat.ratio(lambda t: (t - 500) * bump(t), bump), (-gamma(2), gamma(2)))
    assert_holds(
        flat.ratio(lambda t: (t > 0) & (t < 1), lambda t: (t > 0) & (t < 4)), chances(0.25)
    )
    assert tuple(flat.integral(1)) == (np.inf, np.inf)
    assert tuple(flat.integral(0)) == (0, 0)
    assert flat.accepts(bump, strict=True)
    assert not flat.accepts(1)
    with pytest.raises(
        pb.ImproperError, match=r"theta -> -inf and as theta -> inf.*given.*marginal"
    ):
        flat.mean()
    with pytest.raises(pb.ImproperError, match="not integrable"):
        flat.ratio(bump, 1)


def test_integrals_keep_their_constants():
    post = around(3 * pb.lebesgue(), k=2).update(lambda t: -5000 - t * t / 2)
    assert_holds(post.integral(1, log=True), np.log([3, 6]) - 5000 + math.log(2 * math.pi) / 2)
    assert_holds(NORMAL.integral(None), stats.norm.pdf(0) * np.array([-1, 1]))


def test_a_point_null():
    prior = around(0.5 * pb.point_mass(0) + 0.5 * pb.Measure(stats.norm(0, 2).logpdf), k=2)
    post = prior.update(lambda t: stats.norm.logpdf(1.5, t))
    null = stats.norm.pdf(1.5) / (stats.norm.pdf(1.5) + stats.norm.pdf(1.5, 0, math.sqrt(5)))
    assert_holds(post.probability(lambda t: t == 0), chances(null))
    assert tuple(post.quantile(0.3)) == (0, 0)
    assert around(post.lower, k=1).mean().upper == pytest.approx((1 - null) * 1.2, rel=1e-10)
    assert_holds(around(pb.point_mass(1) + pb.point_mass(3), k=3).mean(), (1.5, 2.5))
    inflated = around(pb.point_mass(0) + stats.poisson(4), k=1)
    assert inflated.mean().lower == pytest.approx(2)


def test_tipping_k_extreme_and_decisions():
    post = around(stats.norm(1.96), k=2)
    found = post.tipping_k(None, 0)
    assert (
        abs(found.value - (1 + 1.96 / (stats.norm.pdf(1.96) - 1.96 * stats.norm.sf(1.96))))
        <= found.error
        < 1e-6
    )
    member = NORMAL.extreme(None, "upper")
    assert np.exp(member.log_weights) @ member.points == pytest.approx(gamma(2), abs=1e-9)
    assert np.array_equal(member.at_upper, member.points > gamma(2))
    choice = NORMAL.decide(lambda d, t: (d - t) ** 2, [-1, -0.2, 0.1, 0.4, 1])
    assert (choice.minimax, choice.undominated) == (0.1, [-0.2, 0.1, 0.4])
    ends = NORMAL.decide(lambda d, t: (d - t) ** 2, pb.Real()).undominated
    assert ends == pytest.approx((-gamma(2), gamma(2)), abs=1e-6)


def test_summary_marks_what_does_not_exist():
    row = NORMAL.summary().loc["theta"]
    assert (row["mean_upper"], row["sd_lower"]) == pytest.approx((gamma(2), deltas(2)[0]))
    with pytest.warns(pb.ReliabilityWarning, match="no mean"):
        row = around(stats.cauchy(), k=1).summary(level=0.5).loc["theta"]
    assert (row["interval_upper"], row["sd_lower"]) == pytest.approx((1, np.inf), rel=1e-5)


def test_vector_bets():
    found = NORMAL.mean(lambda t: t[:, None] * [1, -2, 0])
    assert_holds(found, gamma(2) * np.array([[-1, -2, 0], [1, 2, 0]]))


@pytest.mark.parametrize(
    ("event", "p"),
    [
        (lambda p: p["a"] > 1, stats.norm.sf(1)),
        (lambda p: p["a"] + p["b"] > 1, stats.norm.sf(0.5**0.5)),
        (lambda p: (p["a"] - 0.7) ** 2 + (p["b"] - 0.4) ** 2 < 0.25, stats.ncx2(2, 0.65).cdf(0.25)),
        (
            lambda p: abs(p["a"] - p["b"] - 0.3) < 0.02,
            np.ptp(stats.norm(0, 2**0.5).cdf([0.28, 0.32])),
        ),
    ],
)
def test_regions_of_the_plane(event, p):
    assert_holds(HILL.probability(event), chances(p), 1e-6)
    found = pb.log_mass(HILL.lower.given(event))
    assert abs(found.value - math.log(2 * math.pi * p)) <= found.error < 1e-5


@pytest.mark.parametrize("bet", ["a", "b", lambda p: 0.6 * p["a"] - 0.8 * p["b"]])
def test_questions_in_the_plane(bet):
    assert_holds(HILL.mean(bet), (-gamma(2), gamma(2)), 1e-6)
    assert_holds(HILL.std(bet), deltas(2), 1e-6)
    assert_holds(HILL.quantile(0.8, bet), quantiles(stats.norm, 0.8), 1e-5)


def test_a_funnel_and_a_vector_parameter():
    def funnel(t):
        return -(t[:, 0] ** 2) / 18 - t[:, 0] / 2 - t[:, 1] ** 2 / np.exp(t[:, 0]) / 2

    post = around(pb.Measure(funnel, pb.Real(shape=2)), k=2)
    assert_holds(post.mean("theta[0]"), 3 * gamma(2) * np.array([-1, 1]), 1e-6)
    assert around(post.lower, k=1).variance("theta[1]").upper == pytest.approx(
        math.exp(4.5), rel=1e-5
    )


def test_an_integer_with_a_real_parameter():
    def likelihood(p):
        return stats.binom.logpmf(4, p["n"], p["p"])

    prior = pb.product(p=stats.beta(2, 2), n=stats.poisson(10))
    n = np.arange(4, 200)
    weights = stats.poisson.pmf(n, 10) * stats.betabinom.pmf(4, n, 2, 2)
    assert_holds(
        around(prior, k=3).update(likelihood).mean("n"), pb.mean_bounds(n, k=3, lower=weights), 1e-6
    )


def test_fixing_a_parameter_commutes_with_updating():
    def likelihood(p):
        return stats.norm.logpdf(1.0, p["mu"], p["sigma"])

    prior = around(pb.product(mu=pb.lebesgue(), sigma=pb.scale_invariant()), k=2)
    assert prior.update(likelihood).given(sigma=3).mean() == prior.given(sigma=3).update(
        likelihood
    ).mean("mu")
    assert_holds(
        prior.given(sigma=3).update(likelihood).mean(), 1 + 3 * gamma(2) * np.array([-1, 1])
    )
    with pytest.raises(pb.ImproperError, match="sigma -> 0"):
        prior.update(likelihood).given(mu=1).mean()


@pytest.mark.parametrize(
    ("log_density", "support", "verdict"),
    [
        (lambda t: -np.log(1 + t * t) / 2, pb.Real(), "improper"),
        (lambda t: np.log(1 / np.sqrt(1 + t**4)) / 2, pb.Real(), "improper"),
        (lambda t: np.log(np.exp(t) / (1 + np.exp(t))), pb.Real(), "improper"),
        (lambda t: t - np.log(1 + np.exp(t)), pb.Real(), "improper"),
        (lambda t: np.log(1 - np.exp(-t)) - 2 * np.log(t) - t, pb.Real(0), "improper"),
        (lambda t: np.logaddexp(-t * t, -2000), pb.Real(), "improper"),
        (lambda n: special.gammaln(n + 1) - special.gammaln(n + 2), pb.Integer(), "improper"),
        (lambda n: special.gammaln(n + 1) - special.gammaln(n + 3), pb.Integer(), "proper"),
        (lambda t: -np.log(abs(t - 0.3)) - t * t, pb.Real(), "improper"),
        (lambda t: -np.log(abs(t - 0.3)) / 2 - t * t, pb.Real(), "proper"),
        (lambda t: np.where(t < 1e20, 0.0, -np.inf), pb.Real(0), "proper"),
        (lambda t: t * np.exp(t) - np.exp(2 * t) + t, pb.Real(), "proper"),
        (np.vectorize(lambda t: t - math.exp(t)), pb.Real(), "proper"),
    ],
)
def test_overflow_and_cancellation_do_not_decide_propriety(log_density, support, verdict):
    assert pb.propriety(pb.Measure(log_density, support)).verdict == verdict


def test_a_set_may_end_where_overflow_would():
    found = pb.log_mass(pb.scale_invariant().given(lambda t: (t > 1e-200) & (t < 1e250)))
    assert found.value == pytest.approx(math.log(450 * math.log(10)), abs=1e-9)


def test_two_narrow_modes_need_no_hint():
    post = around(stats.norm(5, 0.01) + pb.Measure(stats.norm(5.5, 0.01).logpdf), k=1)
    assert post.mean().lower == pytest.approx(5.25, abs=1e-9)


def test_shared_factors_are_evaluated_once_and_the_mass_is_sought_once():
    sizes = []

    def likelihood(t):
        sizes.append((len(t), np.abs(t).max() > 1e100))
        return -t * t

    post = pb.MeasureInterval(stats.norm(), pb.lebesgue()).update(likelihood)
    first = post.mean()
    post.variance()
    assert post.mean() == first
    assert sum(far for _, far in sizes) == 1


def test_settings_survive_and_set_the_error():
    rough = (
        around(pb.lebesgue(), k=2)
        .using(rtol=1e-3)
        .update(stats.laplace(0.3).logpdf)
        .given(lambda t: t > -9)
    )
    fine = rough.using(rtol=1e-12).mean()
    assert (
        fine.upper_error
        < 2e-12
        < abs(rough.mean().upper - fine.upper)
        < rough.mean().upper_error
        < 1e-3
    )


def test_noise_is_refused_with_the_best_estimate():
    post = NORMAL.update(lambda t: 1e-2 * np.sin(1e9 * t))
    with pytest.raises(pb.AccuracyError, match="rtol") as caught:
        post.mean()
    assert caught.value.estimate.upper == pytest.approx(gamma(2), abs=1e-2)
    assert pickle.loads(pickle.dumps(caught.value)).estimate.upper == caught.value.estimate.upper


FLAT = around(pb.lebesgue(), k=2)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda: FLAT.update(lambda t: -np.sum(t**2)).mean(), "theta = .*vectorised"),
        (lambda: FLAT.update(lambda t: -math.pow(t, 2)).mean(), "theta = .*vectorised"),
        (
            lambda: FLAT.update(lambda t: -np.square(t[:, None] - [1, 2])).mean(),
            "one number for each",
        ),
        (lambda: FLAT.update(lambda t: np.log(t) - t).mean(), "NaN at theta = -"),
        (lambda: NORMAL.update(lambda t: np.where(t > 1, np.nan, 0)).mean(), "NaN at theta = 1"),
        (
            lambda: NORMAL.update(lambda t: np.where(abs(t - 1) < 0.1, np.nan, 0)).mean(),
            "NaN at theta",
        ),
        (lambda: HILL.update(lambda p: np.log(p["b"])).mean("a"), "NaN at a = .*, b = -"),
        (lambda: HILL.update(lambda p: np.log(1 - p["a"])).mean("a"), "NaN at a = "),
        (lambda: NORMAL.mean(np.log), "NaN at .* theta = -"),
        (lambda: FLAT.update(lambda t: t - np.inf).mean(), "-inf at every point .* theta = "),
        (lambda: NORMAL.given(lambda t: t == 1).mean(), "no mass"),
        (lambda: FLAT.given(lambda t: t > 0).mean(), "infinite mass as theta -> inf"),
        (
            lambda: pb.MeasureInterval(stats.norm(), stats.norm(0, 2)).mean(),
            "above the upper at theta = ",
        ),
        (
            lambda: pb.MeasureInterval(2 * FLAT.lower, FLAT.lower).update(stats.norm.logpdf).mean(),
            "above the upper",
        ),
        (lambda: NORMAL.using(method="grid"), "method must be"),
        (lambda: NORMAL.using(rtol=0), "rtol is 0"),
    ],
)
def test_bad_functions_and_sets(ask, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ask()


@pytest.mark.parametrize("seed", range(20))
def test_blocks_of_mass_that_no_slope_leads_to_are_found(seed):
    rng = np.random.default_rng(seed)
    scale = 10 ** rng.uniform(-4, 4)
    origin = scale * rng.uniform(-200, 200)
    gap = rng.choice([-1, 1]) * rng.uniform(3, 40)
    block = stats.uniform(origin + scale * gap, scale * abs(gap) / 100)
    parts = [stats.norm(origin, scale), block]
    measure = pb.Measure(lambda t: np.logaddexp(*(part.logpdf(t) for part in parts)))
    truth = (origin + block.mean()) / 2
    assert tuple(around(measure, k=1).mean()) == pytest.approx((truth, truth), abs=1e-7 * scale)


@pytest.mark.parametrize("seed", range(30))
def test_every_mode_of_a_mixture_on_the_plane_is_found(seed):
    measure, means, sds = scattered_normals(seed, 3, 2)
    found = around(measure, k=1).mean(lambda x: x[:, 0])
    assert found.upper == pytest.approx(means[:, 0].mean(), abs=1e-4 * sds[:, 0].max())


@pytest.mark.parametrize("names", [("mu", "v"), ("v", "mu")])
@pytest.mark.parametrize("df", [1.5, 5])
def test_each_parameter_of_a_plane_has_the_answers_of_its_marginal(names, df):
    supports = {"mu": pb.Real(), "v": pb.Real(0)}
    joint = pb.Measure(
        lambda p: -(df + 3) / 2 * np.log(p["v"]) - (df + (p["mu"] - 3) ** 2) / (2 * p["v"]),
        {name: supports[name] for name in names},
    )
    post = pb.MeasureInterval.around(joint, k=3)
    for name, marginal in [("mu", stats.t(df, 3)), ("v", stats.invgamma(df / 2, scale=df / 2))]:
        found = post.quantile(0.5, name)
        misses = np.abs(np.array(tuple(found)) - marginal.ppf([0.25, 0.75]))
        assert np.all(misses <= [found.lower_error, found.upper_error])
        single = pb.MeasureInterval.around(marginal, k=3)
        for ask in (lambda x, b: x.variance(b), lambda x, b: x.mean(b)):
            assert tuple(ask(post, name)) == pytest.approx(tuple(ask(single, None)), rel=1e-5)


def test_poles_inside_the_support_need_no_hints():
    parts = [stats.gamma(0.9, loc=3.3, scale=3.3 / 7), stats.gamma(0.7, loc=-64.4, scale=2)]
    for some in (parts[:1], parts):
        measure = pb.Measure(lambda t, s=some: np.logaddexp.reduce([x.logpdf(t) for x in s]))
        found = pb.MeasureInterval.around(measure, k=1).mean()
        assert found.upper == pytest.approx(np.mean([x.mean() for x in some]), abs=1e-7)


@pytest.mark.parametrize("scale", [4.46e-5, 3e-7, 2e7])
def test_a_tail_that_falls_ever_faster_between_two_probes_keeps_its_mass(scale):
    measure = pb.product(a=stats.norm(), b=stats.gumbel_r(scale=scale))
    assert pb.log_mass(measure).value == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("names", ["ab", "ba"])
def test_a_ridge_that_outruns_float64_and_a_bet_that_swings(names):
    supports = {"a": pb.Real(0), "b": pb.Real()}
    ridge = pb.Measure(
        lambda p: -np.log(p["a"]) - 4 * np.log(p["a"]) ** 2 - 0.5 * (p["b"] - 2 * p["a"]) ** 2,
        {name: supports[name] for name in names},
    )
    post, a = pb.MeasureInterval.around(ridge, k=1), stats.lognorm(8**-0.5)
    assert post.variance("b").upper == pytest.approx(1 + 4 * a.var(), rel=1e-5)
    truth = a.expect(lambda x: np.sin(2 * x)) * np.exp(-0.5)
    assert post.ratio(lambda p: np.sin(p["b"]), 1.0).upper == pytest.approx(truth, abs=1e-5)


def test_a_line_through_one_mode_counts_the_ridge_of_another():
    parts = [
        (0.2, stats.multivariate_normal([8.4, 15], [[1.4, 7.7], [7.7, 160]])),
        (1.0, stats.multivariate_normal([-5.5, -62], [[6.7, -17.3], [-17.3, 56]])),
    ]
    measure = pb.Measure(
        lambda t: np.logaddexp(*(np.log(w) + x.logpdf(t) for w, x in parts)), pb.Real(shape=2)
    )
    found = pb.log_mass(measure)
    assert abs(found.value - np.log(1.2)) <= found.error


@pytest.mark.parametrize("bet", [None, lambda t: t], ids=["itself", "function"])
def test_a_density_beside_a_jump_and_on_a_narrow_mode(bet):
    parts = stats.uniform(0, 1), stats.norm(0.5, 3), stats.norm(2, 0.01)
    measure = pb.Measure(lambda t: special.logsumexp([p.logpdf(t) for p in parts], axis=0))
    x = np.array([-1e-3, 2e-4, 0.5, 1 - 1e-3, 1.99, 2, 9])
    truth = sum(p.pdf(x) for p in parts) / 3
    assert_holds(
        around(measure, k=2).density(x, bet), (truth / 2, 2 * truth), 1e-4 if bet else 1e-9
    )


def test_a_density_at_and_beyond_the_ends_of_its_support():
    found = [around(stats.gamma(a), k=1).density([-1, 0]).upper for a in (0.5, 1, 3)]
    assert np.array(found) == pytest.approx(np.array([[0, np.inf], [0, 1], [0, 0]]), abs=1e-10)
    assert around(stats.poisson(3), k=1).density([2, 2.5]).upper.tolist() == [np.inf, 0]


@pytest.mark.parametrize("name", ["a", "b"])
def test_marginal_densities_of_measures_of_different_shapes(name):
    lower = pb.product(a=stats.norm(), b=stats.norm())
    post = pb.MeasureInterval(lower, lower + pb.product(a=stats.t(3), b=stats.t(3)))
    x = np.linspace(-6, 6, 30)
    truth = stats.norm.pdf(x) / 2, stats.norm.pdf(x) + stats.t.pdf(x, 3)
    assert_holds(post.density(x, name), truth, 1e-6)


def test_many_levels_keep_their_order_and_shape():
    q = np.random.default_rng(0).random((3, 7))
    assert_holds(NORMAL.quantile(q), quantiles(stats.norm(), q))
    assert_holds(NORMAL.cdf(stats.norm.ppf(q)), chances(q))


def test_a_shortest_interval_may_end_at_a_gap():
    measure = 0.7 * pb.lebesgue(pb.Real(0, 1)) + 0.3 * pb.Measure(stats.expon(3).logpdf, pb.Real(3))
    found = around(measure.update(lambda t: -np.abs(t - 0.9) * (t < 2)), k=1).credible_interval(0.6)
    mass = 0.7 * (2 - np.exp(-0.9) - np.exp(-0.1))
    low = 0.9 + np.log(np.exp(-0.9) + (mass - 0.6 * (mass + 0.3)) / 0.7)
    assert_holds(found, (low, 1), 1e-6)


@pytest.mark.parametrize("threshold", np.geomspace(2, 20, 25))
def test_a_tipping_k_far_out_in_a_tail(threshold):
    under = threshold * stats.gamma.cdf(threshold, 38) - 38 * stats.gamma.cdf(threshold, 39)
    found = around(stats.gamma(38), k=2).tipping_k(None, threshold)
    assert found.value == pytest.approx(1 + (38 - threshold) / under, rel=1e-8)


def test_a_tipping_k_near_the_largest_float():
    found = around(stats.expon(-7.3, 0.013), k=2).tipping_k(None, 0)
    assert np.log(found.value) == pytest.approx(7.3 / 0.013 + np.log(7.287 / 0.013), abs=1e-8)


@pytest.mark.parametrize(
    "log_density",
    [
        stats.jf_skew_t(2.5, 2.5).logpdf,
        lambda t: -6 * np.log(np.hypot(5**0.5, t)) * (t * t < np.inf),
    ],
)
def test_a_tail_that_overflow_revives_is_still_proper(log_density):
    post = around(pb.Measure(log_density), k=1)
    assert_holds(post.variance(), (5 / 3, 5 / 3))


@pytest.mark.parametrize("place", np.linspace(-1.5, 1.5, 7))
def test_a_shortest_interval_finds_a_mode_that_barely_holds_its_level(place):
    measure = 0.88 * pb.Measure(stats.norm().logpdf) + 0.12 * pb.Measure(
        stats.norm(place, 0.01).logpdf
    )
    low, high = around(measure, k=1).credible_interval(0.1)
    assert place - 0.02 < low < high < place + 0.02


@pytest.mark.parametrize(("frequency", "height"), [(230, 80), (120, 315), (30, 3)])
def test_hundreds_of_narrow_peaks(frequency, height):
    post = around(pb.Measure(lambda t: height * np.cos(frequency * t) - (t - 0.3) ** 2 / 2), k=1)
    assert_holds(post.mean(), (0.3, 0.3))
    assert_holds(post.variance(), (1, 1))


def test_a_set_of_hundreds_of_pieces():
    found = around(stats.norm(0.3), k=1).given(lambda t: np.sin(300 * t) > 0.5).variance()
    assert_holds(found, (1, 1), 1e-8)


@pytest.mark.parametrize("slope", [0, 1])
@pytest.mark.parametrize("rtol", [None, 1e-6])
@pytest.mark.parametrize("seed", range(5))
def test_a_bet_with_narrow_steps_or_spikes(slope, rtol, seed):
    places, half = np.linspace(-2, 2, 9) + np.random.default_rng(seed).random(), 0.01
    post = around(stats.norm(), k=1).using(rtol=rtol)

    def mean(shape):
        return post.mean(lambda t: slope * t + shape((t[:, None] - places) / half).sum(axis=1))

    steps = np.sum(stats.norm.cdf(places + half) - stats.norm.cdf(places - half))
    spikes = half * np.sqrt(2 * np.pi) * stats.norm.pdf(places, 0, np.hypot(1, half)).sum()
    assert_holds(mean(lambda u: np.abs(u) < 1), (steps, steps), 1e-6)
    assert_holds(mean(lambda u: np.exp(-u * u / 2)), (spikes, spikes), 1e-6)


@pytest.mark.parametrize("gap", [2e-3, 3e-4, -3e-4])
@pytest.mark.parametrize("place", [-1.07, 0.37, 1.9])
def test_two_steps_of_a_bet_that_all_but_cancel(place, gap):
    ends = np.array([[place - 0.1, place], [place + gap, place + 0.1]])
    found = around(stats.norm(), k=1).mean(
        lambda t: t + 30 * sum((low < t) & (t < high) for low, high in ends)
    )
    assert_holds(found, [30 * np.diff(stats.norm.cdf(ends)).sum()] * 2, 1e-6)


@pytest.mark.parametrize("start", [0.3, 5.91, 37.3])
def test_a_small_density_beside_a_heavy_point_mass(start):
    pieces = stats.uniform(start, 0.1), stats.uniform(start + 1.5, 0.1)
    slab = pb.Measure(lambda t: np.logaddexp(*(piece.logpdf(t) for piece in pieces)))
    post = around(8 * pb.point_mass(0) + slab, k=1)
    assert_holds(post.mean(), [(2 * start + 1.6) / 10] * 2)
    assert_holds(post.density(start + 0.05), (1, 1))


def test_a_denominator_with_a_narrow_step():
    found = around(stats.norm(), k=1).ratio(1.0, lambda t: 1 + t + 50 * (np.abs(t - 0.37) < 0.005))
    assert_holds(found, [1 / (1 + 50 * np.diff(stats.norm.cdf([0.365, 0.375]))[0])] * 2)


@pytest.mark.parametrize("name", ["a", "b"])
@pytest.mark.parametrize("slope", [0, 1])
def test_a_bet_with_narrow_steps_or_spikes_on_a_plane(name, slope):
    places, half = np.array([-1.37, 0.21, 0.93]), 0.012

    def mean(shape):
        return HILL.with_k(1).mean(
            lambda p: slope * p[name] + shape((p[name][:, None] - places) / half).sum(axis=1)
        )

    steps = np.sum(stats.norm.cdf(places + half) - stats.norm.cdf(places - half))
    spikes = half * np.sqrt(2 * np.pi) * stats.norm.pdf(places, 0, np.hypot(1, half)).sum()
    assert_holds(mean(lambda u: np.abs(u) < 1), (steps, steps), 1e-5)
    assert_holds(mean(lambda u: np.exp(-u * u / 2)), (spikes, spikes), 1e-5)
