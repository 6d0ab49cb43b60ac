"""Tails that barely converge, or barely fail to: every answer is right, or is refused."""

import contextlib

import numpy as np
import pytest

import priorbounds as pb

around = pb.MeasureInterval.around


def log_power(t, a):
    """Its mass beyond e is 1 / (a - 1), if a > 1."""
    return -np.log(t) - a * np.log(np.log(t))


def beside_a_normal(a, order):
    supports = {"x": pb.Real(), "t": pb.Real(np.e)}
    return pb.Measure(
        lambda p: log_power(p["t"], a) - (p["x"] - 1) ** 2 / 2, {x: supports[x] for x in order}
    )


@pytest.mark.parametrize("a", [0.3, 1])
def test_mass_that_diverges_too_slowly_to_see_has_no_mean(a):
    with pytest.raises((pb.AccuracyError, pb.ImproperError)):
        around(pb.Measure(lambda t: log_power(t, a), pb.Real(np.e)), k=1).mean()


@pytest.mark.parametrize("a", [2, 3, 3.5])
@pytest.mark.parametrize("order", ["t", "xt", "tx"])
def test_the_error_of_a_mass_covers_a_tail_that_keeps_flattening(a, order):
    line = pb.Measure(lambda t: log_power(t, a), pb.Real(np.e))
    try:
        found = pb.log_mass(line if order == "t" else beside_a_normal(a, order))
    except pb.AccuracyError as error:
        found = error.estimate
    truth = -np.log(a - 1) + (order != "t") * np.log(2 * np.pi) / 2
    assert abs(found.value - truth) <= found.error < 0.05


@pytest.mark.parametrize("order", ["xt", "tx"])
def test_a_slow_tail_of_one_parameter_leaves_the_mean_of_another_finite(order):
    try:
        found = around(beside_a_normal(2.1, order), k=1).mean("x")
    except pb.AccuracyError as error:
        found = error.estimate
    assert tuple(found) == pytest.approx((1, 1), abs=1e-4)


def test_the_error_of_a_mean_that_barely_exists():
    def log_density(p):
        return -2.07 * np.log(p["a"]) - 1 / p["a"] - 0.1 * np.log(p["b"]) - np.log1p(-p["b"]) / 2

    found = around(pb.Measure(log_density, {"a": pb.Real(0), "b": pb.Real(0, 1)}), k=1).mean("a")
    assert abs(found.lower - 1 / 0.07) <= found.lower_error < 1e-3


def test_a_pole_across_a_plane_is_not_taken_for_a_peak():
    def log_density(p):
        z = (p["a"] + 0.0019577892241799) / 1.7e-3
        return -3 * np.log(np.abs(z) + 1e-300) - z * z - 2 * np.log(p["b"]) - 1 / p["b"]

    found = None
    with contextlib.suppress(pb.AccuracyError, ValueError):
        found = around(pb.Measure(log_density, {"a": pb.Real(), "b": pb.Real(0)}), k=1).mean("a")
    assert found is None


NORMAL = pb.Measure(lambda t: -t * t / 2)
OPEN = [around(NORMAL, k=np.inf), pb.MeasureInterval(NORMAL, pb.lebesgue())]


@pytest.mark.parametrize("post", OPEN)
@pytest.mark.parametrize("offset", [0, 1e3, -1e5])
@pytest.mark.parametrize(
    "bet", [np.abs, lambda t: np.log1p(np.abs(t)), lambda t: np.arcsinh(t * t) ** 0.5]
)
def test_a_bet_that_grows_slowly_has_no_bound_at_any_offset(post, offset, bet):
    assert post.mean(lambda t: offset + bet(t)).upper == np.inf


@pytest.mark.parametrize("post", OPEN)
@pytest.mark.parametrize("offset", [0, 0.01, -30])
def test_a_bet_that_settles_slowly_has_a_bound(post, offset):
    found = post.mean(lambda t: offset + 1 / np.log(np.e + np.abs(t)))
    assert abs(found.lower - offset) <= found.lower_error < 0.02


@pytest.mark.parametrize("post", OPEN)
@pytest.mark.parametrize("rate", [0.7, 1, 1.3, 1.9, 2.3, 2.9])
def test_an_event_that_keeps_recurring_has_chances_from_0_to_1(post, rate):
    assert tuple(post.mean(lambda t: np.sin(rate * t) > 0.5)) == pytest.approx((0, 1), abs=1e-12)


@pytest.mark.parametrize("rate", [0.7, 1, 1.3, 1.9, 2.3, 2.9])
def test_a_bet_that_swings_is_bounded_or_refused(rate):
    found = OPEN[0].mean(lambda t: np.sin(rate * t))
    assert tuple(found) == pytest.approx((-1, 1))
    with pytest.raises(pb.AccuracyError, match="how far the bet goes"):
        OPEN[0].mean(lambda t: t * np.sin(rate * t))


def test_a_small_power_of_the_distance_from_an_end_is_bounded():
    found = around(pb.lebesgue(pb.Real(0, 1)), k=np.inf).mean(lambda t: 0.01 + (1 - t) ** 0.3)
    assert abs(found.lower - 0.01) <= found.lower_error < 1e-3


def test_a_bounded_bet_whose_scale_on_one_axis_follows_the_other():
    plane = pb.Measure(lambda p: -(p["a"] ** 2) - p["b"] ** 2, {"a": pb.Real(), "b": pb.Real()})
    found = around(plane, k=np.inf).mean(lambda p: p["b"] / np.hypot(1, np.hypot(p["a"], p["b"])))
    assert tuple(found) == pytest.approx((-1, 1))


def test_a_very_wide_or_narrow_scale_is_not_taken_for_rounding():
    for scale in np.geomspace(1e9, 1e26, 150):
        wide = pb.Measure(lambda t, s=scale: -500 - (t / s) ** 2 / 2)
        narrow = pb.Measure(lambda t, s=scale: -1 / (t * s) - 2 * np.log(t), pb.Real(0))
        assert pb.propriety(wide).verdict == pb.propriety(narrow).verdict == "proper"


@pytest.mark.parametrize("post", OPEN)
@pytest.mark.parametrize("rate", [0.3, 1, 1.7, 4.1])
def test_swings_that_the_last_probes_do_not_show(post, rate):
    for grows in (np.abs, lambda t: np.log1p(np.abs(t))):
        with pytest.raises(pb.AccuracyError, match="how far the bet goes"):
            post.mean(lambda t, grows=grows: grows(t) * np.sin(rate * t) ** 2)
    assert post.mean(lambda t: np.abs(t) * (2 + np.sin(rate * t))).upper == np.inf
