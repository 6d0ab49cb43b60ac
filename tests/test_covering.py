import numpy as np
import pytest
from scipy import stats

import priorbounds as pb


def test_covering_k():
    found = pb.covering_k(stats.halfcauchy(0, 5), [stats.halfcauchy(0, 10), stats.halfcauchy(0, 1)])
    assert (found.k, "alternative 1" in found.reason) == (pytest.approx(25), True)
    assert pb.covering_k(stats.cauchy(), [stats.cauchy(1)]).k == pytest.approx(
        ((1 + 5**0.5) / 2) ** 4
    )
    tilted = pb.Measure(lambda t: stats.norm.logpdf(t) + np.tanh(t))
    assert pb.covering_k(stats.norm(), [tilted, stats.norm()]).k == pytest.approx(np.e**2)


@pytest.mark.parametrize(
    "other", [stats.norm(0.1), stats.norm(0, 1.01), stats.cauchy(), stats.expon()]
)
def test_no_k_covers(other):
    found = pb.covering_k(stats.norm(), [other])
    assert (found.k, "envelope" in found.reason) == (np.inf, True)


@pytest.mark.parametrize(
    ("base", "other", "k"),
    [
        (stats.laplace(0, 2e-3), stats.laplace(3e-3, 2e-3), np.exp(3)),
        (stats.laplace(0, 20), stats.logistic(0, 20), 4),
        (stats.hypsecant(), stats.logistic(), 2),
        (stats.hypsecant(), stats.hypsecant(0, 1.01), np.inf),
        (stats.pareto(2), stats.pareto(2.01), np.inf),
        (stats.halfcauchy(), stats.lomax(3), np.inf),
        (stats.lognorm(0.5), stats.lognorm(1, scale=2), np.inf),
    ],
)
def test_tails_that_float64_cuts_short(base, other, k):
    assert pb.covering_k(base, [other]).k == pytest.approx(k)
