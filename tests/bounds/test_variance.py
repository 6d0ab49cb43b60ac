import itertools
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import corners, dot, exact, lp_upper_ratio, small_spaces
from scipy import optimize

import priorbounds as pb


def exact_variances(b, l, u):
    """The least is at a corner, and the greatest at a mixture of two."""
    b = exact(b)
    moments = {(m := dot(q, b), dot(q, [(x - m) ** 2 for x in b])) for q in corners(l, u)}
    greatest = max(v for _, v in moments)
    for (m, v), (n, w) in itertools.combinations(moments, 2):
        if (m - n) ** 2 > abs(v - w):
            p = Fraction(1, 2) + (v - w) / (2 * (m - n) ** 2)
            greatest = max(greatest, p * v + (1 - p) * w + p * (1 - p) * (m - n) ** 2)
    return float(min(v for _, v in moments)), float(greatest)


@given(
    small_spaces(most=6),
    st.sampled_from([0, 1e8]),
    st.sampled_from([0, 1e12]),
    st.sampled_from([1, 1e17]),
)
def test_variance_matches_corners(isa, space, gap, offset, heavy):
    b, l, u = space
    b, u = b + gap * (np.arange(len(b)) % 2) + offset, l + heavy * (u - l)
    found = pb.from_weights(b, lower=l, upper=u).variance()
    assert tuple(found) == pytest.approx(exact_variances(b, l, u), rel=1e-11, abs=1e-30)


@pytest.mark.parametrize("seed", range(40))
def test_the_lower_variance_of_clusters_is_the_best_of_all_windows(seed):
    rng = np.random.default_rng(seed)
    n, k = 150, rng.choice([2, 20, 1e3, 1e9])
    b = np.sort(rng.choice(rng.normal(0, 5, 4), n) + rng.normal(size=n) * rng.choice([0.1, 1]))
    l = rng.lognormal(0, 1, n) if seed % 2 else np.ones(n)
    i, j = np.triu_indices(n + 1, 1)
    weights = l * np.where((i[:, None] <= np.arange(n)) & (np.arange(n) < j[:, None]), k, 1)
    weights /= weights.sum(axis=1, keepdims=True)
    least = np.sum(weights * (b - (weights @ b)[:, None]) ** 2, axis=1).min()
    order = rng.permutation(n)
    post = pb.from_weights(b[order], k=k, lower=l[order] if seed % 2 else None)
    assert post.variance().lower == pytest.approx(least, rel=1e-11)


@pytest.mark.parametrize("seed", range(3))
def test_the_upper_variance_is_the_minimum_of_an_lp(seed):
    rng = np.random.default_rng(seed)
    b, l = rng.lognormal(size=60), rng.random(60)
    u = l * rng.uniform(1, 9, 60)
    best = optimize.minimize_scalar(
        lambda d: lp_upper_ratio((b - d) ** 2, np.ones(60), l, u),
        bounds=(0, 9),
        options={"xatol": 1e-9},
    )
    assert pb.from_weights(b, lower=l, upper=u).variance().upper == pytest.approx(
        best.fun, rel=1e-7
    )


def test_the_symmetric_centre_is_not_the_minimum():
    found = pb.from_weights([-1, 0, 1], k=20, lower=[3, 1, 3]).variance()
    assert found.lower == pytest.approx(783 / 4096, rel=1e-14)


def test_a_remote_mode_with_no_lower_mass_changes_nothing():
    near = np.random.default_rng(3).normal(size=5000)
    alone = pb.from_weights(near, k=4).variance().lower
    both = pb.from_weights(
        np.concatenate([near, near + 1e8]), lower=np.repeat([1, 0], 5000), upper=np.full(10_000, 4)
    )
    assert both.variance().lower == pytest.approx(alone, rel=1e-12)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_std_at_scales_whose_square_is_no_float(scale):
    b = np.array([0, 1, 2, 7.0])
    expected = scale * np.sqrt(exact_variances(b, [1] * 4, [3] * 4))
    assert tuple(pb.from_weights(b * scale, k=3).std()) == pytest.approx(expected, rel=1e-13, abs=0)


def test_an_unbounded_class_spans_a_point_mass_to_the_two_ends():
    assert tuple(pb.from_weights([0, 1, 6], k=np.inf).variance()) == pytest.approx(
        (0, 9), abs=0, rel=1e-13
    )


def test_remote_points_of_almost_no_weight_cost_no_digits():
    b = np.concatenate([-(10.0 ** np.arange(40, 0, -3)), np.arange(30.0)])
    l = 1 / (1 + b**4)
    mean = np.average(b, weights=l)
    expected = np.average((b - mean) ** 2, weights=l)
    assert pb.from_weights(b, k=1, lower=l).variance().upper == pytest.approx(expected, rel=1e-13)
