"""Hierarchical models, whose mass is finite or not as the prior on the groups' spread decides."""

import numpy as np
import pytest
from scipy import stats

import priorbounds as pb

around = pb.MeasureInterval.around
Y = np.array([101.3, 98.2, 100.4, 103.0])
SUPPORT = {"mu": pb.Real(), "tau": pb.Real(0)}


def groups(log_prior, y, se, centred):
    def log_density(p):
        mu, tau, z = p["mu"][:, None], p["tau"][:, None], p["z"]
        if centred:
            terms = ((y - z) / se) ** 2 + ((z - mu) / tau) ** 2 + 2 * np.log(tau)
        else:
            terms = ((y - mu - tau * z) / se) ** 2 + z * z
        return log_prior(p["tau"]) - terms.sum(axis=1) / 2

    return pb.Measure(log_density, {**SUPPORT, "z": pb.Real(shape=len(y))})


@pytest.mark.parametrize("centred", [False, True])
@pytest.mark.parametrize("scale", [1e-3, 1, 300])
@pytest.mark.parametrize(("power", "count", "end"), [(1, 4, "0"), (2, 4, "0"), (0, 2, "inf")])
def test_infinite_mass_in_a_neck(centred, scale, power, count, end):
    """Under tau^-a, it is finite at 0 if a < 1, and at infinity if a + count > 2."""
    measure = groups(lambda tau: -power * np.log(tau), scale * Y[:count], scale, centred)
    with pytest.raises(pb.ImproperError, match=f"tau -> {end}"):
        around(measure, k=2).using(rng=0).quantile(0.5, "mu")


def test_a_spread_on_the_log_scale():
    named = groups(lambda tau: 0 * tau, Y, 1, True)
    measure = pb.Measure(
        lambda t: named.log_density({"mu": t[:, 0], "tau": np.exp(t[:, 1]), "z": t[:, 2:]}),
        pb.Real(shape=6),
    )
    assert pb.propriety(measure).reason == "The mass is infinite as theta[1] -> -inf."


@pytest.mark.parametrize(("centred", "scale"), [(True, 6), (False, 1)])
def test_a_proper_funnel_far_from_the_origin(centred, scale):
    def log_prior(tau):
        return -np.log1p((tau / scale) ** 2) if centred else 0 * tau

    def collapsed(p):
        sd = np.hypot(scale, p["tau"][:, None])
        return log_prior(p["tau"]) + stats.norm.logpdf(scale * Y, p["mu"][:, None], sd).sum(axis=1)

    post = around(groups(log_prior, scale * Y, scale, centred), k=2).using(rng=0)
    found, truth = (
        p.quantile(0.5, "tau") for p in (post, around(pb.Measure(collapsed, SUPPORT), k=2))
    )
    assert abs(found.upper - truth.upper) < 4 * found.upper_error < 0.05 * truth.upper


def test_a_long_plateau_under_a_vague_prior_is_not_infinite():
    x = np.linspace(0, 5, 12)
    y = 0.5 + np.exp(-x)

    def decay(t):
        misfits = y - t[:, :1] * np.exp(-np.abs(t[:, 1:2]) * x) - t[:, 2:]
        return -np.square(misfits / 0.15).sum(axis=1) / 2

    assert pb.propriety(pb.lebesgue(pb.Real(shape=3)).update(decay)).verdict == "improper"
    vague = pb.Measure(lambda t: -np.square(t / 1e5).sum(axis=1), pb.Real(shape=3))
    assert pb.propriety(vague.update(decay)).verdict != "improper"


@pytest.mark.parametrize("spread", np.geomspace(2, 8, 12))
def test_a_neck_at_the_foot_of_a_steep_fall(spread):
    measure = groups(lambda tau: -np.log(tau), spread * np.array([0.2, 1.1, -0.9]), 1, True)
    assert pb.propriety(measure).reason == "The mass is infinite as tau -> 0."
