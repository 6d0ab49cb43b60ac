import itertools
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import corners, dot, small_spaces
from scipy import stats

import priorbounds as pb

LEVELS = [Fraction(i, 20) for i in (0, 1, 2, 4, 5, 6, 10, 14, 18, 19, 20)] + [Fraction(1, 3)]


def quantile(chances, b, q):
    return min(x for x in b if dot(chances, b <= x) >= q and dot(chances, b <= x) > 0)


@given(small_spaces(most=5))
def test_quantiles_and_cdf_match_corners(space):
    b, l, u = space
    post, members = pb.from_weights(b, lower=l, upper=u), list(corners(l, u))
    for q, low, high in zip(LEVELS, *post.quantile(np.array(LEVELS, float)), strict=True):
        values = [quantile(chances, b, q) for chances in members]
        assert (low, high) == (min(values), max(values))
    cuts = np.concatenate([b, [-np.inf, 0.1, np.inf]])
    for x, low, high in zip(cuts, *post.cdf(cuts), strict=True):
        values = [dot(chances, b <= x) for chances in members]
        assert (low, high) == pytest.approx((min(values), max(values)), rel=1e-14)


@given(small_spaces(most=6), st.sampled_from(LEVELS[1:]))
def test_credible_intervals_match_corners(space, level):
    b, l, u = space
    post, members = pb.from_weights(b, lower=l, upper=u), list(corners(l, u))

    def holds(low, high):
        return min(dot(chances, (b >= low) & (b <= high)) for chances in members) >= level

    low, high = post.credible_interval(float(level))
    assert holds(low, high)
    assert high - low == min(y - x for x, y in itertools.product(b, b) if holds(x, y))
    low, high = post.credible_interval(float(level), kind="equal-tailed")
    assert max(dot(q, tail) for q in members for tail in (b < low, b > high)) <= (1 - level) / 2


def test_k_1_is_the_inverted_cdf():
    b, q = np.random.default_rng(0).normal(size=1000), np.arange(1001) / 1000
    low, high = pb.from_weights(b, k=1).quantile(q)
    assert low.tolist() == high.tolist() == np.sort(b)[[0, *range(1000)]].tolist()


def test_level_axes_come_before_the_bets():
    points = np.random.default_rng(1).normal(size=(50, 2, 3))
    found = pb.from_weights(points, k=2).quantile([[0.1], [0.5], [0.7], [0.9]])
    assert found.lower.shape == found.reliable.shape == (4, 1, 2, 3)
    assert found.upper[2, 0, 1, 2] == pb.from_weights(points[:, 1, 2], k=2).quantile(0.7).upper


@pytest.mark.parametrize(("k", "half_width"), [(2, 2.231606), (10, 2.792169)])
def test_the_normal_credible_interval(k, half_width):
    t = np.linspace(-8, 8, 400_001)
    low, high = pb.from_weights(t, k=k, lower=stats.norm.pdf(t)).credible_interval(0.95)
    assert (high - low) / 2 == pytest.approx(half_width, abs=5e-5)


def test_void_and_infinite_classes():
    void = pb.from_weights([0, 1, 2, 3], lower=[0] * 4, upper=[0, 1, 1e-9, 0])
    assert np.array(tuple(void.quantile([0, 0.5, 1]))).tolist() == [[1, 1, 1], [2, 2, 2]]
    assert tuple(void.credible_interval(0.1)) == (1, 2)
    assert tuple(pb.from_weights([0, 1, 2], k=np.inf).cdf(1)) == (0, 1)


@pytest.mark.parametrize(
    "ask",
    [
        lambda post: post.mean(),
        lambda post: post.variance(),
        lambda post: post.quantile(0.3),
        lambda post: post.cdf(0.3),
        lambda post: post.bayes_risk(lambda d, t: abs(d - t), [-1, 0, 0.5, 1]),
    ],
)
def test_bounds_nest_as_k_grows_and_meet_at_1(ask):
    b = np.random.default_rng(2).normal(size=301)
    low, high = np.array(
        [tuple(ask(pb.from_weights(b, k=k))) for k in (1, 1.01, 2, 9, 1e3, 1e16)]
    ).T
    assert low[0] == high[0]
    assert np.all(np.diff(low) <= 0)
    assert np.all(np.diff(high) >= 0)
