import runpy
import warnings
from pathlib import Path

import models
import numpy as np
import pytest
from oracles import ar1
from scipy import stats

import priorbounds as pb
from priorbounds.asymptotic import deltas, gamma

around = pb.MeasureInterval.around
_DRAW = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "eight_schools.py"))["draw"]
SCHOOLS = {name: x[None] for name, x in _DRAW(20_000, np.random.default_rng(0)).items()}


def assert_within_errors(found, truth, times=3):
    assert np.all(found.reliable)
    assert np.all(
        np.abs(np.subtract(tuple(found), truth))
        <= times * np.array([found.lower_error, found.upper_error])
    )


def pair(rho, seed=0, n=5000):
    a, e = np.random.default_rng(seed).normal(size=(2, 4, n))
    return {"a": a, "b": rho * a + (1 - rho**2) ** 0.5 * e}


@pytest.mark.parametrize(
    ("k", "table"),
    [
        (2, {"mu": (4.3050, 4.4659), "theta[0]": (5.7343, 6.8320), "tau": (2.8310, 4.4933)}),
        (10, {"mu": (3.9929, 4.5600), "theta[0]": (5.0662, 8.8419), "tau": (1.5211, 7.0599)}),
    ],
)
def test_eight_schools_match_quadrature(k, table):
    for label, truth in table.items():
        assert_within_errors(pb.from_draws(SCHOOLS, k=k, vary="tau").mean(label), truth)


def test_an_unrelated_quantity_gets_almost_no_width():
    for seed in range(5):
        low, high = pb.from_draws(pair(0, seed), k=4, vary="a").mean("b")
        assert 0 <= high - low < 0.06


@pytest.mark.parametrize("rho", [0, 0.5])
def test_errors_include_the_fit(rho):
    rng = np.random.default_rng(1)
    held = []
    for _ in range(12):
        a = ar1(rng, 0.5, (4, 1000))
        b = rho * a[..., None] + (1 - rho**2) ** 0.5 * ar1(rng, 0.5, (4, 1000, 40))
        found = pb.from_draws({"a": a, "b": b}, k=4, vary="a").mean("b")
        held.append(np.abs(found.upper - rho * gamma(4)) < 1.96 * found.upper_error)
    assert np.mean(held) >= 0.92


def test_a_bet_of_the_varied_parameter_is_its_own_score():
    draws = pair(0.5)
    some, every = pb.from_draws(draws, k=2, vary="a"), pb.from_draws(draws, k=2)
    assert some.probability(lambda p: p["a"] > -1.2) == every.probability(lambda p: p["a"] > -1.2)
    assert some.summary().loc["a"].equals(every.summary().loc["a"])
    copy = pb.from_draws(draws | {"sign": draws["a"] > -1.2}, k=2, vary="a").probability("sign")
    assert tuple(copy) == pytest.approx(
        tuple(every.probability(lambda p: p["a"] > -1.2)), abs=0.004
    )


def test_other_questions_match_quadrature_of_their_scores():
    post, a = pb.from_draws(pair(0.8), k=3, vary="a"), around(stats.norm(), k=3)

    def below(x):
        return a.mean(lambda t: stats.norm.cdf(x, 0.8 * t, 0.6))

    assert_within_errors(post.cdf(0.5, "b"), tuple(below(0.5)))
    assert_within_errors(post.variance("b"), 0.36 + 0.64 * np.square(deltas(3)))
    low, high = post.quantile(0.8, "b")
    assert (below(low).upper, below(high).lower) == pytest.approx((0.8, 0.8), abs=0.012)
    low, high = post.credible_interval(0.9, "b")
    held = a.mean(lambda t: np.diff(stats.norm.cdf([[low], [high]], 0.8 * t, 0.6), axis=0)[0])
    assert held.lower == pytest.approx(0.9, abs=0.01)
    truth = a.ratio(
        lambda t: stats.norm.pdf(t * 4 / 3) * 0.6 + 0.8 * t * stats.norm.cdf(t * 4 / 3),
        lambda t: stats.norm.cdf(t * 4 / 3),
    )
    assert_within_errors(post.given(lambda p: p["b"] > 0).mean("b"), tuple(truth))
    tipping = post.tipping_k("b", 0.8 * gamma(3))
    assert abs(tipping.value - 3) < 3 * tipping.error < 0.5
    assert post.summary().loc["b", "sd_upper"] == post.std("b").upper


def test_three_scalars_of_an_array():
    x = np.random.default_rng(2).normal(size=(4, 5000, 4))
    post = pb.from_draws(x, k=3, vary=["theta[0]", "theta[1]", "theta[3]"])
    assert_within_errors(post.mean(lambda t: t.sum(axis=1)), gamma(3) * 3**0.5 * np.array([-1, 1]))


def dependent(shape, scalars, noise, n=20_000):
    """Draws of b around a shape of normal a, and that shape on an even spread of a."""
    rng = np.random.default_rng(3)
    a = rng.normal(size=(4, n // 4, scalars))
    even = stats.norm.ppf(stats.qmc.Sobol(scalars, rng=0).random(2**15))
    return {"a": a, "b": shape(a.T).T + noise * rng.normal(size=a.shape[:2])}, shape(even.T)


SHAPES = {
    "a bowl": (1, lambda a: a[0] ** 2),
    "a step": (1, lambda a: 1.0 * (a[0] > 0.5)),
    "a wave on a slope": (2, lambda a: np.sin(3 * a[0]) + a[1]),
    "an oblique wave": (2, lambda a: np.sin(2 * a[0] + 2 * a[1])),
    "three waves": (3, lambda a: np.sin(3 * a).sum(axis=0)),
}


@pytest.mark.parametrize("name", SHAPES)
def test_a_quantity_that_is_far_from_linear(name):
    scalars, shape = SHAPES[name]
    draws, centres = dependent(shape, scalars, 0.5)
    post, exact = pb.from_draws(draws, k=10, vary="a"), pb.from_weights(centres, k=10)
    assert_within_errors(post.mean("b"), tuple(exact.mean()))
    assert_within_errors(post.variance("b"), np.add(tuple(exact.variance()), 0.25))
    below = exact.mean(lambda t: stats.norm.cdf(0.6, t, 0.5))
    assert_within_errors(post.cdf(0.6, "b"), tuple(below))
    low, high = post.credible_interval(0.9, "b")
    held = exact.mean(lambda t: stats.norm.cdf(high, t, 0.5) - stats.norm.cdf(low, t, 0.5))
    assert held.lower == pytest.approx(0.9, abs=0.025)


def test_the_shortest_interval_suits_members_that_pull_apart():
    draws, _ = dependent(SHAPES["a step"][1], 1, 0.1)
    # Either hill may hold nearly all the mass, so each can spare a tenth of its own.
    reach = stats.norm.isf(0.1, 0, 0.1)
    found = pb.from_draws(draws, k=30, vary="a").credible_interval(0.9, "b")
    assert_within_errors(found, (-reach, 1 + reach))
    assert max(found.lower_error, found.upper_error) < 0.02


def test_a_contrast_of_collinear_parameters():
    draws, _ = dependent(lambda a: a[1], 2, 0.1)
    draws["a"] = draws["a"] @ np.array([[1, 1], [0, 1e-3]])
    found = pb.from_draws(draws, k=4, vary="a").mean("b")
    assert_within_errors(found, gamma(4) * np.array([-1, 1]))


@pytest.mark.parametrize("scale", [1e-150, 1e150])
def test_any_scale(scale):
    draws = pair(0.8, n=500)
    plain, scaled = (
        pb.from_draws({name: x * s for name, x in draws.items()}, k=3, vary="a").summary()
        for s in (1, scale)
    )
    columns = ["mean_upper", "sd_lower", "sd_upper", "interval_lower", "interval_upper_error"]
    np.testing.assert_allclose(scaled[columns] / scale, plain[columns], rtol=1e-6)


def test_an_answer_that_a_few_draws_could_overturn_is_flagged():
    draws, _ = dependent(lambda a: np.floor(2 * a[0]) ** 2, 1, 1.0, 4000)
    with pytest.warns(pb.ReliabilityWarning, match="too few"):
        assert not pb.from_draws(draws, k=1000, vary="a").quantile(0.8, "b").reliable


def test_a_tipping_point_that_noise_hides_is_flagged():
    draws = pair(0.0)
    with pytest.warns(pb.ReliabilityWarning, match="too few"):
        assert not pb.from_draws(draws, k=2, vary="a").tipping_k("b", 0.5).reliable


def test_the_ranking():
    table = pb.from_draws(SCHOOLS, k=2).rank_priors("theta[0]", ["tau", "mu", "theta[0]"])
    assert list(table.index) == ["theta[0]", "mu", "tau"]
    assert (
        table.loc["tau", "upper"] == pb.from_draws(SCHOOLS, k=2, vary="tau").mean("theta[0]").upper
    )


def test_an_envelope_of_named_priors():
    priors = [stats.halfcauchy(0, 5), stats.halfnorm(0, 10), stats.expon(0, 4)]
    envelope = pb.MeasureInterval.envelope(priors)
    post = pb.from_draws(SCHOOLS, prior=envelope, fitted=priors[0], vary="tau")
    both = (pb.product(tau=m, mu=stats.norm(0, 5)) for m in (envelope.lower, envelope.upper))
    assert_within_errors(
        post.mean("tau"),
        tuple(pb.MeasureInterval(*both).update(models.schools_likelihood).mean("tau")),
    )
    named = pb.MeasureInterval.envelope([pb.product(tau=prior) for prior in priors])
    assert pb.from_draws(SCHOOLS, prior=named, fitted=pb.product(tau=priors[0])).mean(
        "mu"
    ) == post.mean("mu")


def test_a_prior_that_the_draws_do_not_cover_is_flagged():
    with pytest.warns(pb.ReliabilityWarning, match="places with no draws"):
        assert (
            not pb.from_draws(
                pair(0.5), prior=around(stats.norm(0, 9), k=2), fitted=stats.norm(), vary="a"
            )
            .mean("b")
            .reliable
        )


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda: pb.from_draws(SCHOOLS, k=2, vary="theta"), "limit of 3"),
        (lambda: pb.from_draws(SCHOOLS, k=2, vary="taux"), "Did you mean 'tau'"),
        (
            lambda: pb.from_draws(SCHOOLS, k=2, vary="tau").extreme("mu", "upper"),
            "cannot keep to vary",
        ),
        (
            lambda: pb.from_draws(SCHOOLS, k=2, vary="tau").bayes_risk(max, [1]),
            "cannot keep to vary",
        ),
        (lambda: pb.from_draws(SCHOOLS, prior=around(stats.expon(), k=2)), "both prior"),
        (
            lambda: pb.from_draws(SCHOOLS, prior=around(stats.expon(), k=2), fitted=stats.expon()),
            "say which",
        ),
        (
            lambda: pb.from_draws(
                SCHOOLS, prior=around(stats.norm(), k=2), fitted=stats.expon(), vary="tau"
            ),
            "no draw",
        ),
        (
            lambda: pb.from_draws(
                SCHOOLS, prior=around(stats.expon(), k=2), fitted=stats.expon(), vary="mu"
            ),
            "every draw",
        ),
    ],
)
def test_bad_input(ask, message):
    with pytest.raises(ValueError, match=message):
        ask()


def test_a_real_pymc_fit():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        pm = pytest.importorskip("pymc", reason="in the optional pymc group")
        with pm.Model(coords={"school": list("ABCDEFGH")}):
            mu, tau, z = (
                pm.Normal("mu", 0, 5),
                pm.HalfCauchy("tau", 5),
                pm.Normal("z", dims="school"),
            )
            pm.Normal(
                "y",
                pm.Deterministic("theta", mu + tau * z, dims="school"),
                models.ERRORS,
                observed=models.EFFECTS,
            )
            fit = pm.sample(
                2000, chains=2, cores=1, target_accept=0.99, random_seed=1, progressbar=False
            )
    assert_within_errors(pb.from_draws(fit, k=2, vary="tau").mean("theta[A]"), (5.7343, 6.8320))


@pytest.mark.parametrize("seed", range(4))
def test_the_quantiles_of_a_count(seed):
    rng = np.random.default_rng(seed)
    a, even = rng.normal(size=20_000), stats.norm.ppf((np.arange(5000) + 0.5) / 5000)
    post = pb.from_draws({"a": a, "b": rng.poisson(np.exp(np.tanh(a)))}, k=20, vary="a")
    below = stats.poisson.cdf(np.arange(20)[:, None], np.exp(np.tanh(even)))
    least, most = pb.mean_bounds(below, k=20, axis=1)
    for q in (0.25, 0.5, 0.75):
        assert_within_errors(post.quantile(q, "b"), (np.argmax(most >= q), np.argmax(least >= q)))
