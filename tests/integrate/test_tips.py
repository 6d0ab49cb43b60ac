"""Where a bet passes its cut, or a set is met, only between the nodes that the mass needs."""

import numpy as np
import pytest
from scipy import integrate, optimize, stats

import priorbounds as pb

around = pb.MeasureInterval.around
PLANE = pb.Measure(lambda t: -np.square(t).sum(axis=1) / 2, pb.Real(shape=2))


def assert_within_errors(found, truth):
    errors = np.array([found.lower_error, found.upper_error])
    assert np.all(np.abs(np.subtract(tuple(found), truth)) <= errors + 1e-13)
    assert np.all(errors < 1e-4 * np.abs(truth))


def crests(pace, cut):
    """The normal integral of (cos(pace t) - cut)+, crest by crest."""
    half, centres = np.arccos(cut) / pace, np.arange(-40, 41)[:, None] * 2 * np.pi / pace
    return integrate.fixed_quad(
        lambda t: (np.cos(pace * t) - cut) * stats.norm.pdf(centres + t).sum(axis=0),
        -half,
        half,
        n=40,
    )[0]


@pytest.mark.parametrize("pace", [1.3, 2.0, 5.0])
def test_a_bet_that_passes_its_cut_only_at_its_crests(pace):
    k, mean = 1e5, np.exp(-(pace**2) / 2)
    post = around(stats.norm(), k=k)
    top = optimize.brentq(lambda x: (k - 1) * crests(pace, x) + mean - x, 0, 1, xtol=1e-15)
    found = post.mean(lambda t: np.cos(pace * t))
    assert abs(found.upper - top) <= found.upper_error + 1e-14
    tipping = post.tipping_k(lambda t: np.cos(pace * t), 0.9995)
    assert tipping.value == pytest.approx(1 + (0.9995 - mean) / crests(pace, 0.9995), rel=1e-7)


def test_a_bet_is_swept_where_only_the_upper_measure_has_mass():
    prior = pb.MeasureInterval.stable_estimation(1.7, 2.0, beta=0.1, gamma=5)
    post = prior.update(lambda t: -np.square(t + 0.6))
    assert not post.accepts(lambda t: np.where(t > -2.06, t, 0) + 1.96)
    assert post.accepts(lambda t: np.where(t > -2.06, t, 0) + 2.06)


@pytest.mark.parametrize("radius", [0.02, 0.1])
def test_a_small_disc(radius):
    def squares(t):
        return np.square(t - [1, 0.3]).sum(axis=1)

    post, law = around(PLANE, k=30), stats.ncx2(2, 1.09)
    p = law.cdf(radius**2)
    truth = p / (p + 30 * (1 - p)), 30 * p / (30 * p + 1 - p)
    assert_within_errors(post.probability(lambda t: squares(t) < radius**2), truth)
    assert_within_errors(post.cdf(radius**2, squares), truth)
    hinge = 2 * np.pi * integrate.fixed_quad(law.cdf, 0, radius**2, n=20)[0]
    found = post.integral(lambda t: np.maximum(radius**2 - squares(t), 0))
    assert_within_errors(found, (hinge, 30 * hinge))
    mass = pb.log_mass(PLANE.given(lambda t: squares(t) < radius**2))
    assert abs(mass.value - np.log(2 * np.pi * p)) <= mass.error < 1e-5


def test_an_extreme_member_has_no_points_so_remote_that_a_bet_overflows():
    post = around(stats.norm(), k=3)
    member = post.extreme(np.exp, "upper")
    mean = np.exp(member.log_weights) @ np.exp(member.points)
    assert mean == pytest.approx(post.mean(np.exp).upper, rel=1e-8)


def test_a_narrow_peak_and_a_slanted_corner_bound_a_mean_where_k_is_infinite():
    def z(t):
        return (t - [30, -20]) @ np.array([[10, 4], [0, 0.5]])

    post = around(
        pb.Measure(lambda t: -np.square(z(t)).sum(axis=1) / 2, pb.Real(shape=2)), k=np.inf
    )
    peak = post.mean(lambda t: np.exp(-np.square(z(t) - 0.3).sum(axis=1)))
    assert tuple(peak) == pytest.approx((0, 1), abs=1e-12)
    box = post.given(lambda t: np.abs(z(t)).max(axis=1) < 1)
    assert tuple(box.mean(lambda t: z(t).sum(axis=1))) == pytest.approx((-2, 2), abs=1e-9)


@pytest.mark.parametrize("axis", [0, 1])
def test_a_bound_is_not_where_an_infinite_strip_underflows(axis):
    post = pb.MeasureInterval(PLANE, pb.Measure(lambda t: -(t[:, axis] ** 2) / 2, pb.Real(shape=2)))
    assert tuple(post.mean(lambda t: np.tanh(t[:, axis]))) == pytest.approx((-1, 1))
    with pytest.raises(pb.AccuracyError, match="how far the bet goes"):
        post.mean(lambda t: t[:, axis])


def test_a_density_at_a_pole_and_just_beside_it():
    post = around(stats.norm(), k=2)
    assert tuple(post.density(1e3, lambda t: 1e3 + t * t)) == (np.inf, np.inf)
    assert post.density(1e-7, np.square).upper == pytest.approx(2 * stats.chi2.pdf(1e-7, 1), 1e-3)


@pytest.mark.parametrize("centre", [(0.83, -0.4), (-1.21, 0.7), (0.37, 1.3)])
def test_a_slanted_region_that_lies_between_two_lines(centre):
    found = around(PLANE, k=2).cdf(
        1e-5, lambda t: np.square((t - centre) @ np.array([[1, 2], [0, 1]])).sum(axis=1)
    )
    p = 1e-5 / 2 * np.exp(-np.square(centre).sum() / 2)  # its area times the density
    assert tuple(found) == pytest.approx((p / 2, 2 * p), rel=1e-4)


@pytest.mark.parametrize(("radius", "complement"), [(3e-3, False), (4e-3, True), (1e-5, False)])
def test_an_event_that_fits_between_the_lines_of_a_plane(radius, complement):
    centre = np.array([0.437, -0.861])
    normal = pb.Measure(lambda t: -np.square(t - 3).sum(axis=1) / 2, pb.Real(shape=2))
    found = pb.MeasureInterval.around(normal, k=2).probability(
        lambda t: (np.square(t - 3 - centre).sum(axis=1) < radius**2) != complement
    )
    chance = abs(complement - stats.ncx2.cdf(radius**2, 2, centre @ centre))
    assert abs(found.upper - 2 * chance / (1 + chance)) <= found.upper_error
    assert found.upper_error < (1e-9 if radius > 1e-3 else 3e-5)
