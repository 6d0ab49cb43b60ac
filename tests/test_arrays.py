import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import (
    assert_exact,
    corners,
    dot,
    exact,
    exact_means,
    lp_upper_ratio,
    small_spaces,
    sorted_means,
)
from scipy import stats

import priorbounds as pb

SHAPES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "ties": lambda rng, n: rng.integers(0, 4, n).astype(float),
    "sorted": lambda rng, n: np.sort(rng.lognormal(size=n)),
    "periodic": lambda rng, n: np.resize(rng.normal(size=rng.choice([2, 8, 64])), n),
    "outlier": lambda rng, n: rng.normal(size=n) + 1e9 * (np.arange(n) == rng.integers(n)),
    "cauchy": lambda rng, n: rng.standard_cauchy(n),
    "constant": lambda rng, n: np.full(n, 0.1),
}


@given(
    seed=st.integers(0, 2**32),
    n=st.integers(1, 90),
    shape=st.sampled_from(list(SHAPES)),
    scale=st.sampled_from([1e-150, 1e-12, 1, 1e12, 1e200]),
    offset=st.sampled_from([0, 0, 1e6, -1e15]),
    k=st.sampled_from([1, 1 + 1e-9, 2, 10, 1e4, 1e16]),
    weight=st.sampled_from([1, 1e-200, 1e200]),
)
def test_means_match_fractions(isa, seed, n, shape, scale, offset, k, weight):
    rng = np.random.default_rng(seed)
    b = (SHAPES[shape](rng, n) + offset) * scale
    l = weight * rng.lognormal(0, 3, n) * ((rng.random(n) < 0.8) | (np.arange(n) == 0))
    u = l + weight * k ** rng.random(n) * (rng.random(n) < 0.8)
    assert_exact(pb.mean_bounds(b, k=k), exact_means(b, k=k), b)
    assert_exact(pb.mean_bounds(b, k=k, lower=l), exact_means(b, l, k=k), b)
    truth = exact_means(b, l, u)
    assert_exact(pb.mean_bounds(b, lower=l, upper=u), truth, b)
    with np.errstate(divide="ignore"):
        assert_exact(pb.mean_bounds(b, lower=np.log(l), upper=np.log(u), log=True), truth, b)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("k", [2, 1e4, 1e16])
def test_long_rows_match_a_sort(isa, shape, k):
    rng = np.random.default_rng(1)
    b = SHAPES[shape](rng, 140_001) + 1000
    l = rng.random(len(b))
    u = l * k ** rng.random(len(b))
    assert_exact(pb.mean_bounds(b, k=k), sorted_means(b, 1, k), b)
    assert_exact(pb.mean_bounds(b, lower=l, upper=u), sorted_means(b, l, u), b)
    assert_exact(pb.mean_bounds(b, k=k, lower=np.log(l), log=True), sorted_means(b, l, k * l), b)


@pytest.mark.parametrize("burst", [0, 0.5, 1e3])
def test_very_long_rows_solve_the_theorem_whatever_a_sample_of_blocks_misses(isa, burst):
    rng = np.random.default_rng(4)
    b, l = rng.normal(size=2_000_003), rng.random(2_000_003)
    b[70_000:100_000] += burst
    for low, high, found in [
        (1, 3, pb.mean_bounds(b, k=3)),
        (l, l + 1, pb.mean_bounds(b, lower=l, upper=l + 1)),
    ]:
        for t, sign in zip(found, (-1, 1), strict=True):
            gain = sign * (b - t)
            terms = np.where(gain > 0, high, low) * gain
            assert abs(terms.sum()) < 1e-13 * np.abs(terms).sum()


def test_a_long_ratio_with_a_positive_denominator_is_a_weighted_mean(isa):
    rng = np.random.default_rng(2)
    b, c = rng.normal(size=300_000), rng.random(300_000) + 0.1
    assert_exact(pb.ratio_bounds(b, c, k=3), sorted_means(b / c, c, 3 * c), b / c)


def test_a_long_ratio_with_mixed_signs_solves_the_theorem(isa):
    c = np.random.default_rng(3).normal(1, 1, 300_000)
    for t, sign in zip(pb.ratio_bounds(c**2, c, k=3), (-1, 1), strict=True):
        gain = sign * (c**2 - t * c)
        assert 3 * gain[gain > 0].sum() == pytest.approx(-gain[gain < 0].sum(), rel=1e-12)


@given(small_spaces(), st.data())
def test_ratios_match_corners_and_an_lp(isa, space, data):
    b, l, u = space
    c = np.array(data.draw(st.lists(st.integers(-1, 9), min_size=len(b), max_size=len(b))), float)
    if min(dot(q, exact(c)) for q in corners(l, u)) <= 0:
        with pytest.raises(ValueError, match="positive"):
            pb.ratio_bounds(b, c, lower=l, upper=u)
        return
    ratios = [dot(q, exact(b)) / dot(q, exact(c)) for q in corners(l, u)]
    low, high = pb.ratio_bounds(b, c, lower=l, upper=u)
    assert (low, high) == pytest.approx((min(ratios), max(ratios)), rel=1e-13, abs=1e-12)
    assert high == pytest.approx(lp_upper_ratio(b, c, l, u), rel=1e-8, abs=1e-8)


def test_means_match_an_lp_and_expectiles():
    rng = np.random.default_rng(4)
    b, l = rng.normal(size=200), rng.random(200)
    low, high = pb.mean_bounds(b, k=5, lower=l)
    assert high == pytest.approx(lp_upper_ratio(b, np.ones(200), l, 5 * l), abs=1e-9)
    assert low == pytest.approx(stats.expectile(b, 1 / 6, weights=l), abs=1e-9)


@pytest.mark.parametrize("offset", [0, -0.7, 1e6])
def test_a_heavy_atom_does_not_stall_the_search(isa, offset):
    b, l, u = np.array([0, 0.7, 1]) + offset, [1, 1, 1], [1, 1e17, 10]
    assert_exact(pb.mean_bounds(b, lower=l, upper=u), exact_means(b, l, u), b)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"k": np.inf}, (0, 5)),
        ({"k": np.inf, "lower": [0, 1, 1, 0]}, (1, 2)),
        ({"lower": [0, 0, 0, 0], "upper": [0, 1, 1e-300, 0]}, (1, 2)),
        ({"lower": [-np.inf] * 4, "upper": [0, -9000, 0, -5000], "log": True}, (0, 5)),
        ({"lower": [0, 1, 0, 0], "upper": [1, 1, 1, 1]}, (0.5, 3)),
        ({"lower": [1, 1, 1, 1], "upper": [np.inf, 1, 1, 2]}, (0, 2.6)),
        (
            {"lower": [-2000] * 4, "upper": [-2000, 0, -2000, -2000 + np.log(2)], "log": True},
            (1, 2.6),
        ),
    ],
)
def test_degenerate_classes(arguments, expected):
    assert tuple(pb.mean_bounds([0, 1, 2, 5], **arguments)) == pytest.approx(expected, rel=1e-12)


def test_degenerate_ratios():
    assert tuple(pb.ratio_bounds([1, 6], [2, 3], lower=[0, 0], upper=[1, 1])) == (0.5, 2)
    assert tuple(pb.ratio_bounds([1, 6], [2, 0], k=np.inf)) == (0.5, np.inf)
    with pytest.raises(pb.ImproperError, match="no member is proper"):
        pb.mean_bounds([1, 2], lower=[1, np.inf], k=2)


def test_values_at_the_ends_of_float64():
    assert tuple(pb.mean_bounds([-1.6e308, 1.6e308], k=3)) == pytest.approx((-8e307, 8e307))
    assert tuple(pb.mean_bounds([0, 4e-320], k=3)) == (1e-320, 3e-320)


@pytest.mark.parametrize("axis", [None, 0, 1, -1, (0, 2), (2, 0), (1, 2), ()])
@pytest.mark.parametrize("layout", ["C", "F", "strided", "float32", "int", "bool", "swapped"])
def test_any_axis_and_layout(isa, axis, layout):
    rng = np.random.default_rng(5)
    b = {
        "C": lambda x: x[:, :, :19].copy(),
        "F": lambda x: np.asfortranarray(x[:, :, :19]),
        "strided": lambda x: x[::-1, :, ::2],
        "float32": lambda x: x[:, :, :19].astype(np.float32),
        "int": lambda x: (9 * x[:, :, :19]).astype(np.int8),
        "bool": lambda x: x[:, :, :19] > 0,
        "swapped": lambda x: x[:, :, :19].astype(">f8"),
    }[layout](rng.normal(size=(3, 10, 38)))
    b.flags.writeable = False
    axes = [a % 3 for a in (range(3) if axis is None else np.atleast_1d(axis).astype(int))]
    shared, full = rng.random([b.shape[a] for a in axes]), rng.random(b.shape) + 1
    found = pb.mean_bounds(b, lower=shared, upper=full, axis=axis)
    moved = [np.moveaxis(x, axes, range(-len(axes), 0)) for x in (b, full)]
    assert np.shape(found.lower) == np.shape(found.reliable) == np.shape(np.average(b, axis=axis))
    for index in list(np.ndindex(np.shape(found.lower)))[::7]:
        row, upper = (np.ravel(x[index]) for x in moved)
        pair = [np.asarray(x)[index] for x in found]
        assert_exact(pair, exact_means(row, shared.ravel(), upper), row)


def test_rows_of_log_weights_may_lie_far_apart():
    b, logs = np.array([[0, 1.0]] * 2), np.array([[0, 0.0], [-5000, -5000]])
    assert pb.mean_bounds(b, k=3, lower=logs, log=True, axis=1).upper.tolist() == [0.75, 0.75]


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("axis", [None, 0, 1, (0, 2)])
def test_float64_is_not_copied(order, axis):
    b = np.asarray(np.random.default_rng(6).random((100, 100, 100)), order=order)
    tracemalloc.start()
    pb.mean_bounds(b, k=2, lower=b, log=True, axis=axis)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < b.nbytes / 10


@pytest.mark.parametrize(
    ("b", "arguments", "message"),
    [
        ([], {"k": 2}, "empty"),
        ([1, np.inf], {"k": 2}, "b is infinite at 1 of 2"),
        ([1, np.nan], {"k": 2, "lower": [1, 0]}, "b is NaN"),
        ([1, 2], {"k": 0.5}, "at least 1"),
        ([1, 2], {"k": np.nan}, "k is NaN"),
        ([1, 2], {}, "Give k"),
        ([1, 2], {"k": 2, "lower": [1, 1], "upper": [2, 2]}, "Give k"),
        ([1, 2], {"k": 2, "lower": [1, -1]}, "lower is negative"),
        ([1, 2], {"lower": [1, 0.5], "upper": [1, 0.2]}, r"index 1: 0.2 < 0.5"),
        ([1, 2], {"lower": [0, -900], "upper": [0, -901], "log": True}, "below lower"),
        ([1, 2], {"lower": [1, 1], "upper": [1, np.nan]}, "upper is NaN"),
        ([1, 2], {"k": 2, "lower": [0, 0]}, "no mass"),
        ([1, 2], {"lower": [0, 0], "upper": [0, 0]}, "no mass"),
        ([1, 2], {"k": 2, "lower": [1, 1, 1]}, r"shape \(3,\)"),
        ([1, 2], {"k": 2, "axis": 1}, "axis"),
        (np.ma.array([1, 2], mask=[0, 1]), {"k": 2}, "masked"),
        ([np.ma.array([1, 2], mask=[0, 1])], {"k": 2}, "masked"),
    ],
)
def test_bad_values(b, arguments, message):
    with pytest.raises(ValueError, match=message):
        pb.mean_bounds(b, **arguments)


@pytest.mark.parametrize("b", [["a"], [1j], [1, None]])
def test_bad_types(b):
    with pytest.raises(TypeError, match="real numbers"):
        pb.mean_bounds(b, k=2)


@pytest.mark.parametrize("name", ["b", "c", "lower", "upper"])
@pytest.mark.parametrize("bad", [np.nan, -np.inf])
def test_a_fault_deep_in_a_long_array_is_found(isa, name, bad):
    b = np.random.default_rng(7).normal(size=200_003)
    arrays = {"b": b, "c": np.ones_like(b), "lower": np.ones_like(b), "upper": np.full_like(b, 2)}
    arrays[name][123_457] = bad
    with pytest.raises(ValueError, match=f"{name} is .* index 123457"):
        pb.ratio_bounds(**arrays)
    if name == "b":
        with pytest.raises(ValueError, match="index 123457"):
            pb.mean_bounds(b, k=2)


def test_bounds_meet_at_k_1():
    b = np.random.default_rng(8).normal(size=(50, 333))
    low, high = pb.mean_bounds(b, k=1, axis=1)
    assert np.array_equal(low, high)
    assert low[0] == pytest.approx(sum(exact(b[0])) / Fraction(333), abs=1e-15)
