import io
import tracemalloc

import models
import numpy as np
import pytest
from cases import CASES, Problem
from models import scattered_normals
from scipy import special, stats

import priorbounds as pb
from priorbounds import _progress, families
from priorbounds.asymptotic import deltas, gamma

around = pb.MeasureInterval.around


def scores(found, truth):
    errors = np.array([found.lower_error, found.upper_error])
    return np.abs(np.array(tuple(found)) - np.array(tuple(truth))) / errors


def normal(d, k=2, seed=0):
    return around(pb.Measure(lambda t: -np.sum(t * t, axis=1) / 2, pb.Real(shape=d)), k=k).using(
        rng=seed
    )


@pytest.mark.parametrize("name", [n for n, c in CASES.items() if c["support"][1:] and "lower" in c])
def test_the_two_parameter_cases(name):
    found = Problem(CASES[name]).answer(method="sampling", rng=1)
    assert np.all(scores(found, (CASES[name]["lower"], CASES[name]["upper"])) < 3.5)
    assert found.upper_error < 0.03


@pytest.mark.parametrize(
    "name",
    [
        "normal_flat_mean",
        "haldane_mean",
        "binomial_n_mean",
        "remote_spike_mean",
        "stable_mean",
        "ratio_mixed_sign",
    ],
)
def test_one_parameter_on_request(name):
    found = Problem(CASES[name]).answer(method="sampling", rng=1)
    assert np.all(scores(found, (CASES[name]["lower"], CASES[name]["upper"])) < 3.5)


@pytest.mark.parametrize(("d", "seeds"), [(10, 25), (50, 5)])
def test_linear_regression_and_the_coverage_of_its_errors(d, seeds):
    rng = np.random.default_rng(d)
    X = (rng.normal(size=(200, d)) + rng.normal(size=(200, 1))) * 10 ** rng.uniform(-3, 3, d)
    y = rng.normal(5, 2, 200)
    mean, sd = np.linalg.lstsq(X, y)[0], 2 * np.sqrt(np.diag(np.linalg.inv(X.T @ X)))
    likelihood = families.LinearRegression(X, 2).likelihood(y)
    post = around(pb.lebesgue(pb.Real(shape=d)), k=4).update(likelihood)
    found = [post.using(rng=seed).mean() for seed in range(seeds)]
    assert (
        np.mean([scores(x, (mean - gamma(4) * sd, mean + gamma(4) * sd)) < 1.96 for x in found])
        >= 0.92
    )
    assert np.all(found[0].upper_error < 0.01 * sd)
    evidence = pb.log_mass(post.lower, rng=0)
    truth = likelihood(mean) - np.linalg.slogdet(X.T @ X / (8 * np.pi))[1] / 2
    assert abs(evidence.value - truth) < 3.5 * evidence.error < 0.03


def test_every_question_from_one_sample():
    post = normal(3)
    assert np.all(scores(post.std(), np.array(deltas(2))[:, None]) < 4)
    assert np.all(scores(post.quantile(0.5), stats.norm.ppf([[1 / 3], [2 / 3]])) < 4)
    assert np.all(scores(post.probability(lambda t: t[:, 0] > t[:, 1]), (1 / 3, 2 / 3)) < 4)
    assert np.all(scores(post.integral(1), (2 * np.pi) ** 1.5 * np.array([1, 2])) < 4)
    assert (
        post.summary()["mean_upper"].tolist()
        == post.mean().upper.tolist()
        == normal(3).mean().upper.tolist()
    )
    unseeded = around(post.lower, k=2)
    assert unseeded.mean("theta[0]").upper == -unseeded.mean(lambda t: -t[:, 0]).lower


SCHOOLS = around(pb.Measure(models.schools_marginal, {"mu": pb.Real(), "tau": pb.Real(0)}), k=4)


@pytest.mark.parametrize("density", [models.non_centred, models.centred])
def test_eight_schools(density):
    post = around(pb.Measure(density, models.SCHOOLS), k=4).using(rng=0)
    for name in ("mu", "tau"):
        assert np.all(scores(post.mean(name), SCHOOLS.mean(name)) < 3)
        assert post.mean(name).upper_error < 0.15


def test_a_banana():
    found = (
        around(pb.Measure(models.banana, pb.Real(shape=10)), k=4)
        .using(rng=0)
        .mean(lambda t: t[:, :2])
    )
    assert np.all(
        scores(found, around(pb.Measure(models.banana, pb.Real(shape=2)), k=4).mean()) < 3
    )


def test_two_modes_and_a_varying_ratio():
    def modes(t):
        return np.logaddexp(
            -np.sum((t - 6) ** 2, axis=1) / 2, -np.sum((t + 6) ** 2, axis=1) / 2 + np.log(3)
        )

    post = around(pb.Measure(modes, pb.Real(shape=4)), k=1).using(rng=0)
    assert post.mean("theta[0]").upper == pytest.approx(-3, abs=0.02)
    lower = pb.Measure(lambda t: -(t[:, 0] ** 2) / 2, pb.Real(shape=3))
    post = pb.MeasureInterval(lower, pb.lebesgue(pb.Real(shape=3))).using(rng=0)
    found = post.update(lambda t: -np.sum((t - 1.5) ** 2, axis=1) / 2).mean("theta[0]")
    assert np.all(
        scores(found, (CASES["normal_flat_mean"]["lower"], CASES["normal_flat_mean"]["upper"]))
        < 3.5
    )


@pytest.mark.parametrize("cut", [0, 5])
def test_a_set_given(cut):
    found = normal(3, k=1).given(lambda t: t[:, 0] > cut).mean("theta[0]")
    assert abs(found.upper - stats.truncnorm(cut, np.inf).mean()) < 3.5 * found.upper_error < 0.03


def test_size_and_rtol():
    assert len(normal(3).using(size=1024).extreme("theta[0]", "upper").points) == 1024
    found = normal(3).using(rtol=1e-4).mean()
    assert np.all(found.upper_error < 1e-4)
    assert found.upper == pytest.approx(gamma(2), abs=4e-4)
    with pytest.raises(pb.AccuracyError, match="relative error") as caught:
        normal(3).using(rtol=1e-12).mean()
    assert caught.value.estimate.upper == pytest.approx(gamma(2), abs=0.01)


def test_what_a_sample_cannot_show_is_refused():
    with pytest.raises(pb.AccuracyError, match="too few"):
        normal(3).using(size=4096).probability(lambda t: t[:, 0] > 40)
    heavy = around(pb.product(a=stats.cauchy(), b=stats.norm(), c=stats.norm()), k=2).using(rng=0)
    with pytest.raises(pb.AccuracyError, match="may be infinite"):
        heavy.mean("a")
    found = [heavy.using(rng=seed).mean("b") for seed in range(12)]
    assert np.mean([scores(x, (-gamma(2), gamma(2))) < 1.96 for x in found]) > 0.85


def test_errors_cover_where_a_bet_magnifies_a_tail():
    post = around(pb.product(a=stats.t(3), b=stats.t(4), c=stats.laplace()), k=4)
    found = [post.using(rng=seed).mean("a") for seed in range(20)]
    truth = around(stats.t(3), k=4).mean()
    assert np.mean([scores(x, truth) < 1.96 for x in found]) > 0.85
    assert np.median([x.upper_error for x in found]) < 0.008


def design(n=60, d=4):
    return np.column_stack([np.ones(n), np.random.default_rng(1).normal(size=(n, d - 1))])


X = design()
COLLINEAR = np.column_stack([X, X[:, 1] - 0.7 * X[:, 2]])
NOISY = np.random.default_rng(2).random(60) < special.expit(X[:, 1])
FLAGGED = np.column_stack([X, NOISY & (np.arange(60) < 9)])


@pytest.mark.parametrize(
    ("d", "likelihood"),
    [
        (4, families.LogisticRegression(X).likelihood(X @ [0.3, 1, -2, 0.5] > 0)),
        (5, families.LogisticRegression(FLAGGED).likelihood(NOISY)),
        (5, families.LogisticRegression(COLLINEAR).likelihood(NOISY)),
        (5, families.LinearRegression(COLLINEAR, 1).likelihood(NOISY)),
        (3, lambda t: np.logaddexp(-(t[:, 0] ** 2), -30) - t[:, 1] ** 2 - t[:, 2] ** 2),
        (3, lambda t: -1.5 * np.log1p(np.sum(t * t, axis=1))),
    ],
)
def test_improper_in_many_dimensions(d, likelihood):
    post = around(pb.lebesgue(pb.Real(shape=d)), k=2).update(likelihood)
    assert pb.propriety(post.lower).verdict == "improper"
    with pytest.raises(pb.ImproperError, match="infinite mass as"):
        post.mean()


def test_proper_in_many_dimensions():
    logistic = pb.lebesgue(pb.Real(shape=4)).update(
        families.LogisticRegression(X).likelihood(NOISY)
    )
    vague = pb.Measure(lambda t: -np.sum(t * t, axis=1) / 2e8, pb.Real(shape=5))
    for measure in (
        logistic,
        vague.update(families.LinearRegression(COLLINEAR, 1).likelihood(NOISY)),
    ):
        assert pb.propriety(measure).verdict == "proper"


def test_a_hierarchy_under_one_over_tau():
    measure = pb.Measure(lambda p: models.non_centred(p) - np.log(p["tau"]), models.SCHOOLS)
    assert pb.propriety(measure).reason == "The mass is infinite as tau -> 0."
    funnel = pb.Measure(lambda p: models.centred(p) - np.log(p["tau"]), models.SCHOOLS)
    assert pb.propriety(funnel).verdict != "proper"


def test_memory_does_not_grow_with_observations_times_points():
    X = design(20_000, 3)
    family = families.LogisticRegression(X)
    post = around(pb.lebesgue(pb.Real(shape=3)), k=2).update(
        family.likelihood(family.sample([0, 1, -1], len(X), 0))
    )
    normal(3).mean()  # imports
    tracemalloc.start()
    found = post.using(size=4096, rng=0).mean()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.upper == pytest.approx([0, 1, -1], abs=0.07)
    assert peak < len(X) * 4096 * 8 / 50


@pytest.mark.parametrize("terminal", [True, False])
def test_a_long_run_shows_a_bar_on_a_terminal_only(monkeypatch, terminal):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr("sys.stderr", stream)
    monkeypatch.setattr(_progress, "_DELAY", 0)
    monkeypatch.setattr("priorbounds.families.common._WORK_PER_CALL", 100)
    families.Cauchy(1).likelihood(np.arange(50))(np.arange(100))
    assert ("likelihood" in stream.getvalue()) == terminal


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda: normal(10**6).mean(), "limit of 100"),
        (lambda: normal(3).using(size=1e12), "past the limit"),
        (lambda: normal(90).using(size=1e7).mean(), "past the limit"),
        (lambda: normal(3).using(method="quadrature").mean(), "one or two"),
        (lambda: normal(3).update(lambda t: np.log(t[:, 0] + 1)).mean(), "NaN at theta"),
        (lambda: normal(3).update(lambda t: t[:, 0] - np.inf).mean(), "no mass"),
    ],
)
def test_bad_problems(ask, message):
    with pytest.raises(ValueError, match=message):
        ask()


@pytest.mark.parametrize("seed", range(25))
def test_a_mode_beyond_a_valley_is_found(seed):
    measure, means, _ = scattered_normals(seed, 2, 3)
    found = pb.MeasureInterval.around(measure, k=1).using(rng=seed).mean()
    assert np.all(np.abs(found.upper - means.mean(axis=0)) < 6 * found.upper_error)


def test_tempering_takes_over_where_a_bet_magnifies_uneven_weights():
    def log_density(p):
        return np.log(p["a"]) - p["a"] - np.square(p["z"] - p["a"][:, None] / 3).sum(axis=1)

    measure = pb.Measure(log_density, {"a": pb.Real(0), "z": pb.Real(shape=4)})
    found = pb.MeasureInterval.around(measure, k=4).using(rng=2).variance("a")
    truth = pb.MeasureInterval.around(stats.gamma(2), k=4).variance()
    assert abs(found.upper - truth.upper) < 3 * found.upper_error < 0.6


def test_a_third_mode_is_not_hidden_by_the_second():
    centres, sds = np.array([[0, 0, 0], [7, 0, 0], [0, -9, 6]]), np.array([1, 1.5, 0.5])

    def log_density(t):
        squares = np.square(t[:, None] - centres).sum(axis=2) / sds**2
        return special.logsumexp(-squares / 2 - 3 * np.log(sds), axis=1)

    for seed in range(6):
        post = around(pb.Measure(log_density, pb.Real(shape=3)), k=1).using(rng=seed)
        assert scores(post.mean(), [centres.mean(axis=0)] * 2).max() < 5


def test_the_ends_of_a_shortest_interval_cover():
    half = stats.norm.isf(0.2 / (0.2 + 0.8 * 2) / 2)
    found = [normal(3, seed=seed).credible_interval(0.8) for seed in range(15)]
    assert np.mean([scores(x, [[-half], [half]]) < 1.96 for x in found]) > 0.88


def test_a_banana_that_a_second_mixture_would_seem_to_fit():
    found, truth = (
        around(pb.Measure(models.banana, pb.Real(shape=d)), k=4)
        .using(rng=61)
        .mean(lambda t: t[:, :2])
        for d in (4, 2)
    )
    assert np.all(scores(found, truth) < 3)


def test_a_mixture_of_decisions_is_chosen_on_the_sample_that_judges_it():
    def risk(post, first):
        return (
            post.with_k(100)
            .given(lambda t: first(t) > 1)
            .bayes_risk(lambda d, t: np.abs(d - first(t)), [0, 1, 2])
        )

    truth = risk(pb.MeasureInterval.around(stats.norm(), k=1), lambda t: t).upper
    for seed in (2, 3):
        found = risk(normal(5).using(rng=seed), lambda t: t[:, 0])
        assert abs(found.upper - truth) < 3 * found.upper_error


def test_an_interval_that_ends_at_a_wall_has_an_error_there():
    found = normal(3).with_k(100).given(lambda t: t[:, 0] > 1).credible_interval(0.9, "theta[0]")
    assert 0 < found.lower - 1 < 3 * found.lower_error
