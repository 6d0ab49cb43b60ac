"""Mixtures, whose posteriors have a mode for each labelling of the components."""

import itertools

import numpy as np
import pytest
from scipy import special, stats

import priorbounds as pb


def test_every_labelling_is_found():
    centres = np.array(list(itertools.permutations([0, 420, 840, 1260])))
    measure = pb.Measure(
        lambda t: special.logsumexp(-np.square((t[:, None] - centres) / 7).sum(axis=2) / 2, axis=1),
        pb.Real(shape=4),
    )
    found = pb.log_mass(measure, rng=0)
    assert abs(found.value - np.log(24 * (2 * np.pi * 49) ** 2)) < 4 * found.error < 0.02


def two_components(scale):
    x = scale * np.append(z := stats.norm.ppf(np.arange(0.5, 30) / 30), z + 8)

    def log_density(p):
        terms = stats.norm.logpdf(x[:, None], p["mu"][:, None], p["sd"][:, None])
        prior = stats.norm.logpdf(p["mu"], 0, 30 * scale) + stats.lognorm.logpdf(
            p["sd"], 0.5, 0, scale
        )
        return np.logaddexp.reduce(terms, axis=2).sum(axis=1) + prior.sum(axis=1)

    return pb.Measure(log_density, {"mu": pb.Real(shape=2), "sd": pb.Real(0, shape=2)})


@pytest.mark.parametrize("scale", [0.7, 2, 20])
def test_a_climb_leaves_the_saddle_between_two_labellings(scale):
    post = pb.MeasureInterval.around(two_components(scale), k=1).using(rng=0)
    assert post.mean("mu").lower / scale == pytest.approx([4, 4], abs=0.05)
    ordered = post.given(lambda p: p["mu"][:, 0] < p["mu"][:, 1])
    assert ordered.mean("mu").lower / scale == pytest.approx([0, 8], abs=0.05)


def test_signs_that_the_data_leave_open():
    prior = pb.MeasureInterval.around(stats.norm(np.zeros(5), 10), k=1).using(rng=0)
    found = prior.update(lambda t: -100 * np.square(t * t - [1, 4, 9, 16, 25]).sum(axis=1)).mean()
    assert np.all(np.abs(found.lower) < 4 * found.lower_error + 1e-3)
    assert found.lower_error.max() < 0.05


@pytest.mark.parametrize("seed", range(3))
def test_both_places_at_given_distances_from_three_points(seed):
    """They are mirror images in the plane of the three, so their mean lies in it."""
    points = np.array([[300, 400, 0], [420, 450, 20], [350, 350, 70]])
    prior = pb.MeasureInterval.around(pb.lebesgue(pb.Real(shape=3)), k=1).using(rng=seed)
    post = prior.update(
        lambda t: -50 * np.square(np.linalg.norm(t[:, None] - points, axis=2) - 100).sum(axis=1)
    )
    assert abs(np.linalg.det(points - post.mean().lower)) < np.linalg.norm(
        np.cross(*np.diff(points, axis=0))
    )


def two_peaks(x):
    """At -3 and 5, with equal masses and an sd of 0.05."""
    return -np.square(np.square(x - 1) - 16) / 0.32


def test_every_combination_of_peaks_in_a_product():
    def log_density(t):
        return -np.square(np.square(t - 1) - [16, 25, 20, 30, 36]).sum(axis=1) / 0.32

    measure = pb.Measure(log_density, pb.Real(shape=5))
    found = pb.MeasureInterval.around(measure, k=1).using(rng=0).mean()
    assert np.all(np.abs(found.upper - 1) < 4 * found.upper_error)
    assert np.all(found.upper_error < 0.1)


def test_two_peaks_beside_a_funnel():
    def log_density(p):
        horseshoe = -np.log1p(p["s"] ** 2) - np.log(p["s"]) - np.square(p["b"] / p["s"]) / 2
        return two_peaks(p["a"]) + horseshoe - np.square(p["b"]) / 2

    measure = pb.Measure(log_density, {"a": pb.Real(), "b": pb.Real(), "s": pb.Real(0)})
    found = pb.MeasureInterval.around(measure, k=1).using(rng=0).mean("a")
    assert abs(found.upper - 1) < 4 * found.upper_error < 1
