import re

import numpy as np
import pytest
from models import plateau, stretched, windowed
from scipy import stats

import priorbounds as pb

X = np.linspace(-2, 18, 801)


def misses(marginal, truth=plateau):
    """In log10, with the constant taken out."""
    error = (marginal.log_density(X) - truth(X)) / np.log(10)
    return error - error.mean()


@pytest.mark.parametrize(
    ("truth", "limits"), [(plateau, [0.03, 0.08, 0.1]), (stretched, [0.04, 0.13, 0.1])]
)
def test_accuracy_13_orders_down(truth, limits):
    """The second falls by e^11 across a window, so that neighbours share few draws."""
    scores = []
    for seed in range(41):
        draws, windows = windowed(truth, np.random.default_rng(seed))
        error = misses(pb.glue(draws, windows), truth)
        scores.append(
            [error.std(), np.abs(error).max(), abs(error[-80:].mean() - error[np.argmax(truth(X))])]
        )
    assert np.all(np.median(scores, axis=0) <= limits)


@pytest.mark.parametrize("overlap", [True, False])
def test_ten_times_the_accuracy_of_the_papers_method(overlap):
    def rms(seed, method, overlap):
        return misses(
            pb.glue(*windowed(plateau, np.random.default_rng(seed), overlap=overlap), method=method)
        ).std()

    paper = np.median([rms(seed, "kde", False) for seed in range(9)])
    assert paper >= (10 if overlap else 4) * np.median(
        [rms(seed, "spline", overlap) for seed in range(9)]
    )


@pytest.mark.parametrize(
    ("rho", "overlap", "method"),
    [(0.9, True, "spline"), (0.9, False, "spline"), (0.5, True, "kde")],
)
def test_the_band_covers_on_autocorrelated_chains(rho, overlap, method):
    held = []
    for seed in range(40):
        found = pb.glue(
            *windowed(plateau, np.random.default_rng(seed), rho, overlap, size=2000), method=method
        )
        held.append(
            np.all(np.abs(misses(found)) * np.log(10) <= found.band(X)[1] - found.log_density(X))
        )
    assert np.mean(held) >= 0.9


def test_weights_ends_and_any_order_of_windows():
    draws, windows = windowed(plateau, np.random.default_rng(0))
    found = pb.glue(draws[::-1], windows[::-1])
    truth = np.log(np.diff(stats.norm(3).cdf(windows[:15]))[:, 0])
    assert found.window_log_weights[::-1][:15] == pytest.approx(truth, abs=0.15)
    assert found.ends == ("falling", "flat")
    assert "flat at 18, 13.0 orders down" in repr(found)


def test_windows_that_barely_meet_get_a_wide_band():
    def valley(t):
        return np.logaddexp(-8 * (t + 2) ** 2, -4 * (t - 2) ** 2 - 5)

    found = pb.glue(
        *windowed(valley, np.random.default_rng(1), overlap=False, between=(-4, 4), count=2)
    )
    low, high = found.band([-2, 2])
    assert low[1] - high[0] < -5 < high[1] - low[0]
    assert np.all(high - low > 2)


@pytest.mark.parametrize("sign", [1, -1])
def test_the_band_is_open_below_where_no_draw_went(sign):
    truth, windows = stats.lognorm(0.4, scale=2), np.array([(a, a + 2.0) for a in range(24)])
    x, held = np.linspace(0.01, 25, 999), []
    for rng in map(np.random.default_rng, range(20)):
        draws = [sign * truth.isf(rng.uniform(*truth.sf([b, a]), 3000)) for a, b in windows]
        low, high = pb.glue(draws, np.sort(sign * windows)).band(sign * x)
        held.append(np.max(low - truth.logpdf(x)) <= np.min(high - truth.logpdf(x)))
        assert np.isfinite(low[(x > 0.8) & (x < 24.8)]).all()
    assert np.mean(held) >= 0.9


def test_nothing_is_claimed_of_a_stretch_that_no_draws_reached():
    truth, windows = stats.lognorm(0.4, scale=2), [(a, a + 2.0) for a in range(12)]
    rng = np.random.default_rng(0)
    found = pb.glue([truth.isf(rng.uniform(*truth.sf([b, a]), 3000)) for a, b in windows], windows)
    place, depth = map(float, re.search(r"draws end at (\S+), (\S+) orders", repr(found)).groups())
    assert depth == pytest.approx(np.log10(truth.pdf(1.7) / truth.pdf(place)), abs=0.3)
    prior = pb.MeasureInterval.around(found.as_measure(), k=2)
    assert prior.update(stats.norm(3, 0.5).logpdf).mean().reliable
    with pytest.warns(pb.ReliabilityWarning, match="extrapolated"):
        assert not prior.update(stats.norm(0.2, 0.03).logpdf).mean().reliable


def test_a_marginal_becomes_a_prior_with_its_errors():
    measure = pb.glue(*windowed(plateau, np.random.default_rng(2))).as_measure()
    assert pb.propriety(measure).verdict == "improper"
    prior, exact = (pb.MeasureInterval.around(m, k=2) for m in (measure, pb.Measure(plateau)))
    found, truth = (p.update(stats.norm(4).logpdf).mean() for p in (prior, exact))
    assert 1e-4 < found.upper_error < 0.02
    assert abs(found.upper - truth.upper) < 3 * found.upper_error
    for far in (prior.update(stats.norm(30).logpdf), prior.given(lambda t: t < 1e8)):
        with pytest.warns(pb.ReliabilityWarning, match="extrapolated"):
            assert not far.mean().reliable


U = np.random.default_rng(0).random(100)


@pytest.mark.parametrize(
    ("draws", "windows", "message"),
    [
        ([U, U + 2], [(0, 1), (2, 3)], "gap between the windows, from 1 to 2"),
        ([U, []], [(0, 1), (1, 2)], r"draws\[1\] is empty"),
        ([U, U], [(0, 1), (1, 2)], "outside its window"),
        ([U * np.nan], [(0, 1)], "NaN"),
        ([U], [(1, 0)], "low < high"),
        ([U, U], [(0, 1)], "each of the 2"),
        ([U, 0 * U + 1.5], [(0, 1), (1, 2)], "hardly moved"),
    ],
)
def test_bad_windows(draws, windows, message):
    with pytest.raises((ValueError, pb.AccuracyError), match=message):
        pb.glue(draws, windows)


def test_a_peak_narrower_than_the_first_knots():
    def spiked(t):
        return plateau(t) + np.logaddexp(0, 3 - ((t - 7.3) / 0.02) ** 2 / 2)

    x = np.append(np.linspace(-2, 18, 201), 7.3 + 0.02 * np.linspace(-3, 3, 13))
    error = pb.glue(*windowed(spiked, np.random.default_rng(0))).log_density(x) - spiked(x)
    assert np.ptp(error) < 0.6


@pytest.mark.parametrize(
    "tied", [lambda x: np.round(x, 2), lambda x: np.append(x[:4700], [x[4700]] * 300)]
)
def test_ties_are_not_taken_for_peaks(tied):
    draws, windows = windowed(plateau, np.random.default_rng(1), between=(-2, 18.5))
    found = pb.glue([tied(x) for x in draws], windows)
    assert np.ptp(found.values - plateau(found.x)) < 2
    assert len(found.x) < 2100
