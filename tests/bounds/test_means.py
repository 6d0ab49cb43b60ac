"""Means, probabilities, integrals and conditioning on a finite space."""

import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from oracles import corners, dot, exact, small_spaces

import priorbounds as pb


@given(small_spaces())
def test_mean_and_probability_match_corners(space):
    b, l, u = space
    post = pb.from_weights(b, lower=l, upper=u)
    for found, values in [(post.mean(), b), (post.probability(lambda t: t > 0), b > 0)]:
        means = [dot(q, exact(values)) for q in corners(l, u)]
        assert tuple(found) == pytest.approx((min(means), max(means)), rel=1e-13, abs=1e-13)
        assert (found.lower_error, found.upper_error, found.reliable) == (0, 0, True)


@given(small_spaces())
def test_integral_and_accepts_follow_section_2(space):
    b, l, u = space
    least, most = np.minimum(l * b, u * b).sum(), np.maximum(l * b, u * b).sum()
    with np.errstate(divide="ignore"):
        in_logs = pb.from_weights(b, lower=np.log(l), upper=np.log(u), log=True)
    for post in (pb.from_weights(b, lower=l, upper=u), in_logs):
        assert tuple(post.integral(None)) == pytest.approx((least, most), rel=1e-12, abs=1e-11)
        assert post.accepts(None) is bool(least >= 0)
        assert post.accepts(None, strict=True) is bool(least > 0)


def test_integrals_of_degenerate_classes():
    assert tuple(
        pb.from_weights([-1, 2], lower=[0, 0], upper=[3, 4]).integral(None)
    ) == pytest.approx((-3, 8))
    assert tuple(pb.from_weights([1, 2], k=np.inf).integral(None)) == pytest.approx((3, np.inf))
    assert not pb.from_weights([1, 2], lower=[1, 1], upper=[1, np.inf]).accepts(None)


def test_an_integral_beyond_float64_stays_in_logs():
    post = pb.from_weights([1, 3], lower=[-5000, -5000], upper=[-3000, -3000], log=True)
    assert tuple(post.integral(None, log=True)) == pytest.approx(
        np.log(4) + np.array([-5000, -3000])
    )
    with pytest.raises(ValueError, match="log=True"):
        post.integral(None)


def test_a_tiny_probability_keeps_its_digits():
    found = pb.from_weights([0, 1], k=10, lower=[1, 1e-30]).probability(lambda t: t == 1)
    assert tuple(found) == pytest.approx((1e-31, 1e-29), rel=1e-14, abs=0)


def test_probability_where_the_lower_measure_is_void():
    post = pb.from_weights([0, 1, 2], lower=[0, 0, 0], upper=[1, 1, 0])
    found = post.probability(lambda t: np.stack([t > 0, t < 2, t == 2], axis=1))
    assert (found.lower.tolist(), found.upper.tolist()) == ([0, 1, 0], [1, 1, 0])


def test_update_and_given_commute_and_equal_new_weights():
    t, l, u = np.arange(1.0, 6), np.array([1, 0, 2, 1, 3.0]), np.array([2, 4, 2, 9, 5.0])
    prior = pb.from_weights(t, lower=l, upper=u)
    factor = np.exp(-t) * (t > 1)
    direct = pb.from_weights(t, lower=l * factor, upper=u * factor)
    for post in (
        prior.update(lambda t: -t).given(lambda t: t > 1),
        prior.given(lambda t: t > 1).update(lambda t: -900 * t).update(lambda t: 899 * t),
    ):
        assert tuple(post.mean()) == pytest.approx(tuple(direct.mean()), rel=1e-11)
        assert tuple(post.integral(1)) == pytest.approx(tuple(direct.integral(1)), rel=1e-11)


def test_a_bet_need_not_be_finite_outside_the_event():
    post = pb.from_weights([-1, 0, 1, np.e], k=3).given(lambda t: t > 0)
    assert tuple(post.mean(np.log)) == pytest.approx((0.25, 0.75))


def test_names_labels_and_fixed_values():
    frame = pd.DataFrame({"z": [0, 0, 1], "w[2]": [1.0, 5, 9], "w[1]": [0.0, 2, 4]})
    post = pb.from_weights(frame, k=3).given(z=0)
    assert post.mean("w").upper.tolist() == [1.5, 4]
    assert post.mean("w[2]").upper == post.mean(lambda p: p["w"][:, 1]).upper == 4
    assert post.ratio("w", "w[2]").upper.tolist() == pytest.approx([Fraction(6, 16), 1])
    assert tuple(pickle.loads(pickle.dumps(post)).mean("w[1]")) == (0.5, 1.5)


def test_later_changes_to_the_input_change_nothing():
    t, l = np.array([0.0, 1]), np.ones(2)
    post = pb.from_weights(t, k=3, lower=l)
    t[:], l[0] = 7, 0
    assert tuple(post.mean()) == (0.25, 0.75)


@given(small_spaces())
def test_the_extreme_member_attains_its_bound(space):
    b, l, u = space
    post = pb.from_weights(b, lower=l, upper=u)
    for side, bound in zip(("lower", "upper"), post.mean(), strict=True):
        member = post.extreme(None, side)
        weights = np.where(member.at_upper, u, l)
        assert np.exp(member.log_weights) == pytest.approx(weights / weights.sum())
        assert np.average(member.points, weights=weights) == pytest.approx(bound, abs=1e-12)


def test_the_extreme_member_keeps_a_heavy_atom():
    member = pb.from_weights([0, 0.7], k=1e20).extreme(None, "upper")
    assert member.at_upper.tolist() == [False, True]


@given(small_spaces())
def test_tipping_k_brings_a_bound_to_the_threshold(space):
    b, l, _ = space
    k = pb.from_weights(b, k=5, lower=l).tipping_k(None, 0.5).value
    if k == np.inf:
        assert not b[l > 0].min() < 0.5 < b[l > 0].max()
    else:
        means = [dot(q, exact(b)) for q in corners(l, k * l)]
        assert min(abs(min(means) - 0.5), abs(max(means) - 0.5)) < 1e-11


POST = pb.from_weights({"a": [1.0, 2, 3], "v": np.ones((3, 2))}, k=2)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda: POST.mean(), "which parameter"),
        (lambda: POST.mean("aa"), "Did you mean 'a'"),
        (lambda: POST.mean("v[2]"), r"labels are v\[0\], v\[1\]"),
        (lambda: POST.mean(lambda p: p["a"].sum()), "vectorised"),
        (lambda: POST.mean(lambda p: 1 if p["a"] > 0 else 0), "vectorised"),
        (lambda: POST.mean(lambda p: np.log(p["a"] - 2)), "NaN at 2 of 3 .* a = 1.0"),
        (lambda: POST.probability("a"), "true or false"),
        (lambda: POST.ratio("a", lambda p: p["a"] - 2), "positive"),
        (lambda: POST.given(lambda p: p["a"] > 5).mean("a"), "No mass"),
        (lambda: POST.given(lambda p: p["v"] > 0), "one truth value"),
        (lambda: POST.update(lambda p: p["a"] * np.nan), "log_likelihood is NaN"),
        (lambda: POST.update(lambda p: p["v"]), "one number for each"),
        (lambda: POST.extreme("v", "upper"), "Choose one"),
        (lambda: POST.extreme("a", "top"), "side must be"),
        (lambda: POST.quantile(95, "a"), r"\[0, 1\]"),
        (lambda: POST.cdf(np.nan, "a"), "x is NaN"),
        (lambda: POST.credible_interval(-0.1, "a"), r"\[0, 1\]"),
        (lambda: POST.credible_interval(0.9, "a", kind="hdi"), "kind must be"),
        (lambda: pb.from_weights([1, 2], k=2, lower=[1]), "each of 2 points"),
        (lambda: pb.from_weights([], k=2), "empty"),
        (lambda: pb.from_weights({"a": [1], "b": [1, 2]}, k=2), "number of points"),
    ],
)
def test_bad_input(ask, message):
    with pytest.raises(ValueError, match=message):
        ask()
