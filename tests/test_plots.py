import sys

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import stats

import priorbounds as pb
from priorbounds.asymptotic import gamma

plt.switch_backend("agg")
PRIOR = pb.MeasureInterval.around(pb.lebesgue(), k=2)
EXACT = PRIOR.update(stats.norm(1).logpdf)
DRAWS = pb.from_draws({"$mu": np.random.default_rng(0).normal(1, 1, (4, 2000))}, k=2)


@pytest.fixture(autouse=True)
def _closed():
    yield
    plt.close("all")


def test_density_bounds():
    x = np.array([-5, 0, 1, 2.5])
    truth = stats.norm.pdf(x, 1) * np.array([[0.5], [2]])
    found = EXACT.density(x)
    assert np.all(
        np.abs(tuple(found) - truth)
        <= np.minimum([found.lower_error, found.upper_error], 1e-6 * truth)
    )
    found = DRAWS.density(x[1:])
    assert np.all(
        np.abs(tuple(found) - truth[:, 1:]) < 3 * np.array([found.lower_error, found.upper_error])
    )


@pytest.mark.parametrize("post", [EXACT, DRAWS])
def test_plots_draw_the_bounds(post):
    ax = plt.subplots()[1]
    assert pb.plots.forest(post, ax=ax) is ax
    assert ax.collections[-1].get_segments()[0][:, 0] == pytest.approx(tuple(post.mean()))
    ax.figure.canvas.draw()
    assert pb.plots.against_k(post, threshold=0).lines[1].get_xdata() == pytest.approx([13], abs=1)
    for plot, upper in [(pb.plots.cdf, 2 / 3), (pb.plots.density, 2 * stats.norm.pdf(0))]:
        assert np.interp(1, *plot(post).lines[1].get_data()) == pytest.approx(upper, rel=0.1)


def test_the_extreme_prior_switches_at_the_bound():
    x, y = pb.plots.extreme_prior(PRIOR, EXACT).lines[2].get_data()
    assert x[np.argmax(np.diff(y))] == pytest.approx(1 + gamma(2), abs=0.02)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match=r"priorbounds\[plot\]"):
        pb.plots.cdf(DRAWS)
