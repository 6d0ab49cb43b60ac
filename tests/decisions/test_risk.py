import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import corners, dot, exact, lp_upper_risk, small_spaces
from scipy import stats

import priorbounds as pb


def tabled(losses, l, u):
    post = pb.from_weights(np.arange(len(l)), lower=l, upper=u)
    return post, lambda d, t: np.asarray(losses)[d][t], range(len(losses))


@given(small_spaces(most=6), st.integers(1, 5), st.integers(0, 10**6))
def test_listed_decisions_match_corners_and_an_lp(space, count, seed):
    _, l, u = space
    losses = np.random.default_rng(seed).integers(0, 6, (count, len(l)))
    post, loss, decisions = tabled(losses, l, u)
    risks = np.array([[dot(q, exact(row)) for row in losses] for q in corners(l, u)])
    expected = float(risks.min()), lp_upper_risk(losses, l, u)
    assert tuple(post.bayes_risk(loss, decisions)) == pytest.approx(expected, abs=1e-9)
    found = post.decide(loss, decisions)
    assert found.minimax_risk == pytest.approx(risks.max(axis=0).min())
    assert risks[:, found.minimax].max() == risks.max(axis=0).min()
    beaten = (risks[:, :, None] > risks[:, None, :]).all(axis=0).any(axis=1)
    assert found.undominated == np.flatnonzero(~beaten).tolist()


def test_the_theorem_is_not_sharp():
    post, loss, decisions = tabled([[0, 1, 4], [3, 1, 0]], [1, 1, 1], [2, 2, 2])
    assert post.bayes_risk(loss, decisions).upper == pytest.approx(14 / 9, rel=1e-12)
    assert post.decide(loss, decisions).minimax_risk == pytest.approx(7 / 4, rel=1e-12)


def test_many_random_decisions_match_an_lp():
    rng = np.random.default_rng(0)
    losses, l = rng.normal(size=(20, 300)) + 1000, rng.random(300)
    post, loss, decisions = tabled(losses, l, 4 * l)
    expected = lp_upper_risk(losses - 1000, l, 4 * l) + 1000
    assert post.bayes_risk(loss, decisions).upper == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("seed", range(8))
def test_squared_loss_gives_the_variance_and_the_range_of_means(seed):
    rng = np.random.default_rng(seed)
    scale, centre = 10.0 ** rng.integers(-6, 6), rng.choice([0, 1e4])
    b = scale * (centre + rng.choice(rng.normal(0, 5, 3), 40) + rng.normal(0, 0.3, 40))
    post = pb.from_weights(b, k=rng.choice([2, 30]))

    def loss(d, t):
        return (d - 3 * t) ** 2

    expected = 9 * np.array(tuple(post.variance()))
    assert tuple(post.bayes_risk(loss, pb.Real())) == pytest.approx(expected, rel=1e-9, abs=0)
    found = post.decide(loss, pb.Real())
    assert found.minimax_risk == pytest.approx(expected[1], rel=1e-9, abs=0)
    assert found.undominated == pytest.approx(3 * np.array(tuple(post.mean())), abs=1e-5 * scale)


@given(small_spaces(most=5))
def test_absolute_loss_is_least_at_a_point(space):
    b, l, u = space
    losses = np.abs(b[:, None] - b)
    least = min(dot(q, exact(row)) for q in corners(l, u) for row in losses)
    found = pb.from_weights(b, lower=l, upper=u).bayes_risk(lambda d, t: abs(d - t), pb.Real())
    assert tuple(found) == pytest.approx((least, lp_upper_risk(losses, l, u)), abs=1e-8)


def test_a_loss_that_is_not_convex_needs_a_randomised_decision():
    post = pb.from_weights([-5.0, 5.0], k=3)

    def loss(d, t):
        return np.minimum((d - t) ** 2, 1)

    assert tuple(post.bayes_risk(loss, pb.Real())) == pytest.approx((1 / 4, 1 / 2), abs=1e-9)
    assert post.decide(loss, pb.Real()).minimax_risk == pytest.approx(3 / 4, abs=1e-9)


def test_bounded_decisions_and_a_loss_that_overflows_far_away():
    post = pb.from_weights([0.0, 1.0], k=1)
    assert post.decide(lambda d, t: (d - t) ** 2, pb.Real(2, 3)).minimax == 2
    found = post.decide(lambda d, t: np.exp(d - t) - (d - t), pb.Real())
    assert found.minimax == pytest.approx(-np.log((1 + np.exp(-1)) / 2), abs=1e-7)


@pytest.mark.parametrize(
    ("loss", "decisions", "message"),
    [
        (lambda d, t: t, [], "empty"),
        (lambda d, t: t * np.nan, ["stop"], r"loss\('stop', points\) is NaN"),
        (lambda d, t: t * np.nan, pb.Real(), "is NaN"),
        (lambda d, t: d, [1], "vectorised"),
        (lambda d, t: d * t, pb.Real(), "still falls"),
    ],
)
def test_bad_input(loss, decisions, message):
    with pytest.raises(ValueError, match=message):
        pb.from_weights([1.0, 2.0], k=2).bayes_risk(loss, decisions)


@pytest.mark.parametrize("distribution", [stats.gamma(3), stats.poisson(3), stats.lognorm(0.5)])
def test_a_loss_may_overflow_at_remote_nodes_of_no_weight(distribution):
    post = pb.MeasureInterval.around(distribution, k=2)
    found = post.bayes_risk(lambda d, t: (d - t) ** 2, pb.Real())
    assert tuple(found) == pytest.approx(tuple(post.variance()), rel=1e-6)


@pytest.mark.parametrize(
    "make",
    [
        lambda rng: rng.exponential(size=(12, 900)),
        lambda rng: 1.0 * (rng.random((12, 900)) < 0.5),
        lambda rng: 1.0 * (np.arange(12)[:, None] != rng.integers(12, size=900)),
        lambda rng: np.sin(np.arange(1, 13)[:, None] * rng.normal(size=900)),
        lambda rng: rng.random((450, 40)),
        lambda rng: rng.random((12, 7)),
    ],
)
@pytest.mark.parametrize("ratio", [1.01, 3, 1e4])
def test_games_with_many_decisions_in_play_match_an_lp(make, ratio):
    rng = np.random.default_rng(1)
    losses = make(rng)
    l = rng.random(losses.shape[1]) * (rng.random(losses.shape[1]) < 0.9)
    u = np.where(rng.random(len(l)) < 0.9, ratio * (l + 0.01), l)
    post, loss, decisions = tabled(losses, l, u)
    expected = lp_upper_risk(losses, l, u)
    assert post.bayes_risk(loss, decisions).upper == pytest.approx(expected, abs=1e-8)


def test_a_loss_whose_best_mixture_is_nearly_continuous():
    def loss(d, t):
        return np.minimum((d - t) ** 2, 0.25)

    post = pb.from_weights(np.linspace(-1, 1, 41), k=30)
    found = post.bayes_risk(loss, pb.Real())
    assert found.upper_error < 1e-7
    listed = post.bayes_risk(loss, np.linspace(-1, 1, 401).tolist())
    assert listed.upper - 1e-5 < found.upper <= listed.upper + found.upper_error


@pytest.mark.parametrize("seed", range(3))
def test_losses_with_steps_under_quadrature_match_their_cells(seed):
    decisions, half = np.random.default_rng(seed).normal(size=20).tolist(), 0.4

    def loss(d, t):
        return 1.0 * (np.abs(d - t) > half)

    edges = np.sort(np.add.outer([*decisions, -50, 50], [-half, half]).ravel())
    cells = pb.from_weights(
        edges[1:] / 2 + edges[:-1] / 2, k=5, lower=np.diff(stats.norm.cdf(edges))
    )
    post = pb.MeasureInterval.around(stats.norm(), k=5)
    assert post.decide(loss, decisions).undominated == cells.decide(loss, decisions).undominated
    found, exact = (tuple(x.bayes_risk(loss, decisions)) for x in (post, cells))
    assert found == pytest.approx(exact, abs=1e-7)


def test_a_mixture_whose_loss_is_constant_but_for_rounding():
    post = pb.MeasureInterval.around(stats.norm(), k=2)
    risk = post.bayes_risk(lambda d, t: d * np.sin(12 * t) + d * d / 4, [-0.3, 0.1])
    assert risk.upper == pytest.approx((0.25 * 0.3**2 + 0.75 * 0.1**2) / 4, abs=1e-9)


@pytest.mark.parametrize(("k", "half"), [(1, 0.07), (1, 0.4), (2, 0.1)])
def test_a_real_decision_with_a_window_for_its_loss(k, half):
    law = stats.gamma(3)
    best = half * (np.exp(half) + 1) / (np.exp(half) - 1)  # the density is the same at both ends
    p = law.cdf(best + half) - law.cdf(best - half)
    post = pb.MeasureInterval.around(law, k=k)
    found = post.decide(lambda d, t: 1.0 * (np.abs(d - t) > half), pb.Real())
    assert found.minimax == pytest.approx(best, abs=1e-4)
    assert found.minimax_risk == pytest.approx(k * (1 - p) / (k * (1 - p) + p), abs=1e-9)
    low, high = found.undominated
    assert low - 1e-4 <= best <= high + 1e-4
    assert k > 1 or high - low < 0.01


@pytest.mark.parametrize("k", [1, 10])
def test_the_undominated_decisions_of_a_pinball_loss_are_quantiles(k):
    law, q = stats.t(3), 0.3
    found = pb.MeasureInterval.around(law, k=k).decide(
        lambda d, t: np.where(t > d, q * (t - d), (1 - q) * (d - t)), pb.Real()
    )
    ends = law.ppf([q / (q + k * (1 - q)), k * q / (k * q + 1 - q)])
    assert found.undominated == pytest.approx(ends, abs=1e-6)
