import warnings

import numpy as np
import pytest
from oracles import ar1
from scipy import special, stats

import priorbounds as pb

SHAPES = {
    "normal": lambda z: z,
    "skewed": lambda z: (z + 3) ** 2,
    "lognormal": np.exp,
}
QUESTIONS = {
    "mean": lambda post: post.mean(),
    "probability": lambda post: post.probability(lambda t: t > np.array(1.0)),
    "variance": lambda post: post.variance(),
    "quantile": lambda post: post.quantile(0.6),
}
NORMAL = special.ndtri((np.arange(400_000) + 0.5) / 400_000)


def quietly(ask, *arguments):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pb.ReliabilityWarning)
        return ask(*arguments)


def assert_covers(found, truth):
    """Each entry of the bet is an independent replicate."""
    assert found.reliable.mean() > 0.9
    errors = found.lower_error, found.upper_error
    for estimate, error, true in zip(found, errors, truth, strict=True):
        assert 0.92 <= np.mean((abs(estimate - true) < 1.96 * error)[found.reliable]) <= 0.98


@pytest.mark.parametrize("k", [2, 10])
@pytest.mark.parametrize(("rho", "chains"), [(0.9, 4), (-0.4, 1)])
@pytest.mark.parametrize(
    ("question", "shape"),
    [
        *[("mean", shape) for shape in SHAPES],
        *[
            (question, shape)
            for question in ("variance", "quantile")
            for shape in ("normal", "skewed")
        ],
        ("probability", "normal"),
    ],
)
def test_errors_cover(question, shape, rho, chains, k):
    ask, transform = QUESTIONS[question], SHAPES[shape]
    draws = transform(ar1(np.random.default_rng(1), rho, (chains, 4000 // chains, 1000)))
    assert_covers(
        quietly(ask, pb.from_draws(draws, k=k)), ask(pb.from_weights(transform(NORMAL), k=k))
    )


def test_errors_cover_with_weights_updates_and_conditions():
    def ask(post):
        post = post.update(lambda t: -0.1 * t**2).given(lambda t: t > -1)
        return np.array(
            [
                (*b, b.lower_error, b.upper_error)
                for b in (post.integral(None), post.ratio(None, lambda t: 2 + t))
            ]
        )

    truth = ask(pb.from_weights(NORMAL + 0.5, k=3, lower=np.full(len(NORMAL), 1 / len(NORMAL))))
    chains = ar1(np.random.default_rng(2), 0.5, (300, 4000))
    found = np.array([quietly(ask, pb.from_draws(x, k=3, log_weights=x / 2)) for x in chains])
    covered = np.mean(abs(found[..., :2] - truth[:, :2]) < 1.96 * found[..., 2:], axis=0)
    assert np.isfinite(found).mean() > 0.97
    assert np.all((covered >= 0.92) & (covered <= 0.985))


def test_the_error_of_a_mean_of_independent_draws():
    x = np.random.default_rng(3).normal(size=100_000)
    for scale in (1, 1e-170, 1e170):
        assert pb.from_draws(x * scale, k=1).mean().upper_error == pytest.approx(
            scale / 100_000**0.5, rel=0.1, abs=0
        )


def healthy():
    return np.random.default_rng(4).normal(size=(4, 1000))


CHAIN = np.arange(4)[:, None]


@pytest.mark.parametrize(
    ("draws", "arguments", "reason"),
    [
        (healthy(), {"k": 1e6}, "beyond the bound"),
        (healthy(), {"k": np.inf}, "beyond the bound"),
        (healthy() + (CHAIN == 0), {}, "disagree"),
        (healthy() * (1 + 9 * (CHAIN == 0)), {}, "disagree"),
        (healthy() * (CHAIN > 0), {}, "disagree"),
        (healthy()[0] + np.linspace(0, 3, 1000), {}, "drift"),
        (np.cumsum(healthy(), axis=1), {}, "disagree"),
        (np.repeat(healthy()[:, :6], 150, axis=1), {}, "disagree|too few effective"),
        (healthy()[0, :20], {}, "disagree|too few effective"),
        ([1.0], {}, "the same"),
        (np.ones((4, 1000)), {}, "the same"),
        (stats.cauchy.ppf(stats.norm.cdf(healthy())), {}, "heavy"),
        (healthy() + 1e3 * (healthy() == healthy().max()), {}, "heavy"),
        (healthy(), {"log_weights": 0.48 * healthy() ** 2}, "heavy"),
    ],
)
def test_draws_that_cannot_support_a_mean(draws, arguments, reason):
    with pytest.warns(pb.ReliabilityWarning, match=reason) as caught:
        found = pb.from_draws(draws, **{"k": 2} | arguments).mean()
    assert [warning.filename for warning in caught] == [__file__]
    assert (found.reliable, found.lower_error, found.upper_error) == (False, np.inf, np.inf)
    assert found.reason in repr(found)


@pytest.mark.parametrize("cut", [3.3, 9])
def test_an_event_that_the_draws_hardly_see(cut):
    with pytest.warns(pb.ReliabilityWarning):
        assert not pb.from_draws(healthy(), k=2).probability(lambda t: t > cut).reliable


def test_a_verdict_within_the_error_warns():
    post = pb.from_draws(healthy(), k=2)
    assert post.accepts(lambda t: t + 1)
    with pytest.warns(pb.ReliabilityWarning, match="either way"):
        post.accepts(lambda t: t - post.mean().lower + 1e-3)


def test_log_weights_matter_only_up_to_a_shift():
    x = healthy()
    near, far = (pb.from_draws(x, k=2, log_weights=x / 3 + shift).mean() for shift in (0, -1000))
    assert (*near, near.upper_error) == pytest.approx((*far, far.upper_error), rel=1e-10)
    assert tuple(near) == pytest.approx(tuple(pb.mean_bounds(x, k=2, lower=np.exp(x / 3))))
    assert tuple(pb.from_draws(x, k=2, log_weights=x - 1000).integral(1)) == pytest.approx((1, 2))


def test_summary_agrees_with_each_question():
    x = np.random.default_rng(5).normal(1, 1, (4, 1000, 2, 2))
    post = pb.from_draws(
        {"w": x, "lp__": x[..., 0, 0], "log_lik": x[..., 0], "lprior": x[..., 0, 0]}, k=2
    )
    table = post.summary()
    assert list(table.index) == ["w[0,0]", "w[0,1]", "w[1,0]", "w[1,1]"]
    assert table["mean"].to_numpy() == pytest.approx(x.mean(axis=(0, 1)).ravel())
    asked = {
        "mean": post.mean("w"),
        "sd": post.std("w"),
        "interval": post.credible_interval(0.95, "w"),
    }
    for name, found in asked.items():
        for field in ("lower", "upper", "lower_error", "upper_error"):
            assert table[f"{name}_{field}"].tolist() == getattr(found, field).ravel().tolist()
    assert table["tipping_k"].tolist() == post.tipping_k("w", 0).value.ravel().tolist()
    assert list(post.summary(["lp__", "w[1,0]"]).index) == ["lp__", "w[1,0]"]


def test_summary_spares_the_finite_quantities():
    bad = healthy()
    bad[2, 17] = np.nan
    post = pb.from_draws({"good": healthy(), "bad": bad, "fixed": np.ones((4, 1000))}, k=2)
    with pytest.warns(
        pb.ReliabilityWarning, match="2 of 3 .* fixed: .* bad: draws are not finite"
    ) as caught:
        table = post.summary()
    assert len(caught) == 1
    assert table["reliable"].tolist() == [True, False, False]
    assert np.isnan(table.loc["bad", "mean_lower"])
    assert table.loc["good", "mean_upper"] == pb.mean_bounds(healthy(), k=2).upper
    with pytest.raises(ValueError, match=r"bad is NaN .* index 2017"):
        post.mean("bad")


def test_tipping_k_of_a_normal_and_its_error():
    draws = ar1(np.random.default_rng(6), 0.5, (4, 1000, 500)) + 1
    found = pb.from_draws(draws, k=2).tipping_k(None, 0)
    truth = 1 + 1 / (stats.norm.pdf(1) - stats.norm.sf(1))
    assert 0.92 <= np.mean(abs(found.value - truth) < 1.96 * found.error) <= 0.98
    assert pb.from_weights(NORMAL + 1.96, k=1).tipping_k(None, 0).value == pytest.approx(
        208.516, rel=1e-3
    )
    assert pb.from_weights(NORMAL + 1.96, k=1).tipping_k(
        lambda t: t > 0, 0.95
    ).value == pytest.approx(2.0528, rel=1e-3)


def test_risks_from_draws_have_errors():
    post = pb.from_draws(healthy(), k=2)
    risk, variance = post.bayes_risk(lambda d, t: (d - t) ** 2, pb.Real()), post.variance()
    assert (*risk, risk.upper_error) == pytest.approx((*variance, variance.upper_error), rel=1e-2)
    assert 0 < post.decide(lambda d, t: abs(d - t), [-1, 0, 1]).minimax_risk_error < 0.03


@pytest.mark.parametrize(
    ("parts", "x"),
    [
        ([stats.norm()], [-2, 0, 1]),
        ([stats.expon()], [0.01, 0.1, 1]),
        ([stats.norm(-10, 0.1), stats.norm(10, 2)], [-10, -9.9, 11]),
    ],
    ids=["smooth", "cut off", "narrow and wide"],
)
def test_the_errors_of_a_density_cover_its_bias(parts, x):
    truth, held = np.mean([part.pdf(x) for part in parts], axis=0), []
    for rng in map(np.random.default_rng, range(100)):
        draws = np.choose(rng.integers(len(parts), size=4000), [p.rvs(4000, rng) for p in parts])
        found = pb.from_draws(draws, k=2).density(x)
        held.append(np.abs(found.upper - 2 * truth) < 1.96 * found.upper_error)
        assert np.all(found.upper_error < 0.25 * 2 * truth)
    assert np.all(np.mean(held, axis=0) > 0.88)


@pytest.mark.parametrize("sign", [1, -1])
def test_an_infinite_variance_seldom_passes_and_a_finite_one_seldom_fails(sign):
    with pytest.warns(pb.ReliabilityWarning, match="tails too heavy"):
        heavy, light = (
            pb.from_draws(sign * shape.rvs((4, 1000, 300), 0), k=2).mean().reliable.mean()
            for shape in (stats.pareto(1.5), stats.pareto(3))
        )
    assert heavy < 0.03
    assert light > 0.9
