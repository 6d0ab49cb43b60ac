"""Section 5 of the 1981 paper, by simulation."""

import numpy as np
import pytest
from scipy import special, stats

import priorbounds as pb
from priorbounds import families
from priorbounds.asymptotic import gamma

around = pb.MeasureInterval.around
DESIGN = np.random.default_rng(0).normal(size=(20_000, 3))


def tilted(support):
    """u / l = 2 + |t|^2."""

    def upper(t):
        return np.log(2 + np.sum(np.reshape(t * t, (len(t), -1)), axis=1))

    return pb.MeasureInterval(pb.lebesgue(support), pb.Measure(upper, support))


@pytest.mark.parametrize(
    ("family", "support", "truth", "largest"),
    [
        (families.Normal(1), pb.Real(), 1.5, 1e9),
        (families.Bernoulli(), pb.Real(0, 1), 0.3, 1e9),
        (families.Poisson(), pb.Real(0), 2.0, 1e9),
        (families.Exponential(), pb.Real(0), 2.0, 1e9),
        (families.Cauchy(1), pb.Real(), 1.0, 1e5),
        (families.LogisticRegression(DESIGN[:, :1]), pb.Real(shape=1), [0.8], 2e4),
        (families.LogisticRegression(DESIGN), pb.Real(shape=3), [0.8, 0, -1], 2e4),
    ],
)
def test_theorems_5_2_and_5_4(family, support, truth, largest):
    def bet(t):
        return np.sinh(np.reshape(t, (len(t), -1))[:, 0] / 4) if np.ndim(truth) else t**3

    several = np.size(truth) > 1
    prior = tilted(support).using(size=4096)
    study = pb.simulate(
        prior, family, truth, sizes=[200, largest], replicates=2 if several else 12, bet=bet, rng=0
    )
    early, late = study.summary().to_dict("records")
    assert late["gamma"] == pytest.approx(gamma(2 + np.sum(np.square(truth))))
    assert late["half_width_over_sd"] == pytest.approx(late["gamma"], rel=0.02)
    assert late["approximation_error"] < (0.02 if several else early["approximation_error"] / 5)
    assert late["distance"] < early["distance"] / 3
    assert late["solved"] == len(study.lower)


def test_bounds_are_exact_and_the_statistics_are_those_of_one_stream():
    study = pb.simulate(
        around(pb.lebesgue(), k=3),
        families.Normal(2),
        1.0,
        sizes=[1, 4, 1e9],
        replicates=600,
        rng=1,
    )
    sd = 2 / np.sqrt([1, 4, 1e9])
    assert np.abs([study.upper - study.mean - gamma(3) * sd, study.std - sd]).max(
        axis=1
    ) / sd == pytest.approx(0, abs=1e-6)
    assert stats.kstest((study.mean[:, 2] - 1) / sd[2], "norm").pvalue > 0.01
    assert np.corrcoef(study.mean[:, :2].T)[0, 1] == pytest.approx(0.5, abs=0.1)
    assert study.summary()["coverage"].tolist() == pytest.approx(
        [2 * stats.norm.cdf(gamma(3)) - 1] * 3, abs=0.06
    )


def test_two_parameters_and_a_vector_bet():
    prior = around(pb.product(mu=pb.lebesgue(), sigma=pb.scale_invariant()), k=2)
    study = pb.simulate(
        prior,
        families.Normal(),
        {"mu": 1, "sigma": 2},
        sizes=[1, 1e6],
        replicates=3,
        rng=2,
        bet=lambda p: np.column_stack([p["mu"], p["sigma"]]),
    )
    assert study.improper[:, 0].all()
    assert study.std[:, 1] == pytest.approx(np.tile(2e-3 / np.sqrt([1, 2]), (3, 1)), rel=5e-3)
    assert (study.upper - study.mean)[:, 1] == pytest.approx(gamma(2) * study.std[:, 1], rel=2e-3)
    assert list(study.summary().index)[-1] == (10**6, "bet[1]")


def test_consistency_fails_where_the_lower_density_is_zero():
    prior = pb.MeasureInterval(pb.lebesgue(pb.Real(-1, 1)), pb.lebesgue())
    study = pb.simulate(prior, families.Normal(1), 3.0, sizes=[100, 1e5], replicates=3, rng=3)
    assert (
        pytest.approx(np.array([[1, 5]] * 3), abs=0.02)
        == np.array([study.lower[:, 1], study.upper[:, 1]]).T
    )


class Laplace:
    def sample(self, theta, size, rng):
        return rng.laplace(theta, 1, size)

    def likelihood(self, data):
        self.last = data
        return lambda t: -np.abs(t[:, None] - data).sum(axis=1)


def test_a_family_of_ones_own_matches_a_single_posterior():
    family, prior = Laplace(), tilted(pb.Real())
    study = pb.simulate(prior, family, 1.0, sizes=[3, 20], replicates=2, rng=4)
    for size, n in enumerate((20, 3)):
        exact = prior.update(family.likelihood(family.last[:n])).mean()
        found = study.lower[1, 1 - size], study.upper[1, 1 - size]
        assert found == pytest.approx(tuple(exact), abs=1e-6 * study.std[1, 1 - size])


def test_improper_replicates_are_recorded_and_counted():
    study = pb.simulate(
        around(pb.haldane(), k=2),
        families.Bernoulli(),
        0.1,
        sizes=[1, 5, 500],
        replicates=200,
        rng=5,
    )
    table, frame = study.summary(), study.to_frame()
    assert table["improper"].tolist() == pytest.approx([200, 200 * 0.9**5, 0], abs=20)
    assert (table["improper"] + table["solved"]).tolist() == [200] * 3
    assert np.array_equal(np.isnan(study.lower), study.improper)
    assert (
        frame.query("N == 5 and status == 'solved'")["upper"].tolist()
        == study.upper[~study.improper[:, 1], 1].tolist()
    )


def test_a_posterior_with_no_mean_does_not_stop_the_study():
    study = pb.simulate(
        around(pb.lebesgue(), k=2), families.Cauchy(1), 0.0, sizes=[1, 2], replicates=4, rng=6
    )
    assert study.summary()["improper"].tolist() == [4, 0]


def test_the_approximation():
    prior = pb.MeasureInterval(stats.norm(), pb.lebesgue())
    post = prior.update(families.Normal(1).from_statistics(1e6, 2))
    found = post.approximate_mean()
    assert (found.mean, found.std, found.k) == pytest.approx(
        (2, 1e-3, 1 / stats.norm(0, (1 + 1e-6) ** 0.5).pdf(2)), rel=1e-9
    )
    assert tuple(found) == pytest.approx(tuple(post.mean()), abs=2e-6)
    assert found.reliable
    with pytest.warns(pb.ReliabilityWarning, match="far from normal"):
        assert (
            not prior.update(families.Normal(1).from_statistics(1e6, 0))
            .approximate_mean(np.square)
            .reliable
        )
    with pytest.raises(pb.ImproperError):
        prior.approximate_mean()
    draws = np.random.default_rng(0).normal(size=4000)
    assert pb.from_draws(draws, k=2).approximate_mean().upper == pytest.approx(
        draws.mean() + gamma(2) * draws.std()
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sizes": [10, 5]}, "larger than the last"),
        ({"sizes": [0.5]}, "whole numbers"),
        ({"sizes": []}, "whole numbers"),
        ({"replicates": 0}, "replicates"),
        ({"replicates": 1e12}, "past the limit"),
        ({"truth": 1.5}, "support"),
        ({"truth": [0.2, 0.3]}, "one point"),
        ({"prior": around(pb.lebesgue(), k=2), "truth": 2}, "family's range"),
        ({"prior": pb.haldane()}, "MeasureInterval"),
        ({"family": families.Bernoulli}, "family must be"),
        ({"family": families.Cauchy(1), "sizes": [1e12]}, "limit"),
        ({"family": families.LogisticRegression(DESIGN[:5, :1])}, "too few"),
    ],
)
def test_bad_studies(changes, message):
    good = {
        "prior": around(pb.haldane(), k=2),
        "family": families.Bernoulli(),
        "truth": 0.5,
        "sizes": [10],
        "replicates": 2,
    }
    with pytest.raises((ValueError, TypeError), match=message):
        pb.simulate(**good | changes)


@pytest.mark.parametrize("scale", [1.0, None])
@pytest.mark.parametrize(("at", "width"), [(1.2, 0.005), (0.9, 0.002), (1.0004, 1e-4)])
def test_a_narrow_spike_in_the_prior_is_seen_by_every_replicate(at, width, scale):
    def study(parts):
        mu = pb.Measure(lambda t: np.logaddexp.reduce([stats.norm.logpdf(t, *x) for x in parts]))
        sigma = pb.Measure(lambda s: -0.5 * ((s - 1) / 1e-5) ** 2, pb.Real(0))
        prior = pb.MeasureInterval.around(mu if scale else pb.product(mu=mu, sigma=sigma), k=1)
        truth, bet = (1.0, None) if scale else ({"mu": 1.0, "sigma": 1.0}, "mu")
        settings = {"sizes": [10, 1e4], "replicates": 40 if scale else 3, "rng": 0, "bet": bet}
        return pb.simulate(prior, pb.families.Normal(scale), truth, **settings)

    parts = [(0, 10), (at, width)]
    found, flat = study(parts), study([(0, 1e6)])
    x, v = flat.mean, 1 / flat.sizes
    weights = [stats.norm.pdf(x, mean, np.sqrt(v + sd**2)) for mean, sd in parts]
    means = [(x / v + mean / sd**2) / (1 / v + 1 / sd**2) for mean, sd in parts]
    assert np.all(np.abs(found.upper - np.average(means, 0, weights)) < 1e-6 * found.std)


class Recorded:
    """A user's family that keeps the data that it drew."""

    def __init__(self, draw, terms):
        self.draw, self.terms, self.drawn = draw, terms, []

    def sample(self, theta, size, rng):
        self.drawn.append(self.draw(theta, size, rng))
        return self.drawn[-1]

    def likelihood(self, data):
        return lambda t: self.terms(data, t[:, None]).sum(axis=1)


def test_a_users_likelihood_may_have_many_modes():
    family = Recorded(lambda t, n, rng: rng.vonmises(t, 4, n), lambda x, t: 4 * np.cos(x - t))
    prior = pb.MeasureInterval.around(stats.norm(5, 9), k=2)
    study = pb.simulate(prior, family, 1.0, sizes=[5, 400], replicates=3, rng=0)
    t = np.linspace(-70, 80, 2**18)
    for data, means in zip(family.drawn[-3:], study.mean, strict=True):
        for n, mean in zip(study.sizes, means, strict=True):
            logs = 4 * np.real(np.exp(1j * data[:n]).sum() * np.exp(-1j * t)) - (t - 5) ** 2 / 162
            assert mean == pytest.approx(t @ special.softmax(logs), abs=1e-5)


def test_a_users_likelihood_may_have_a_narrow_support():
    family = Recorded(
        lambda t, n, rng: t + rng.uniform(-0.01, 0.01, n),
        lambda x, t: np.where(np.abs(x - t) < 0.01, 0, -np.inf),
    )
    prior = pb.MeasureInterval.around(pb.lebesgue(), k=2)
    study = pb.simulate(prior, family, 0.734, sizes=[400], replicates=2, rng=0)
    middles = [(data.min() + data.max()) / 2 for data in family.drawn[-2:]]
    assert study.mean.ravel() == pytest.approx(middles, abs=1e-9)


def test_a_prior_of_many_narrow_peaks():
    comb = pb.Measure(lambda t: 300 * np.cos(40 * t))
    found, x = (
        pb.simulate(
            pb.MeasureInterval.around(m, k=1),
            pb.families.Normal(1),
            2.0,
            sizes=[4],
            replicates=4,
            rng=0,
        )
        for m in (comb, pb.lebesgue())
    )
    assert found.mean == pytest.approx(x.mean, abs=1e-6)
    assert found.std == pytest.approx(x.std, abs=1e-6)


@pytest.mark.parametrize("centres", [[2], [2.3], np.linspace(1, 3, 9)])
def test_a_bet_on_a_narrow_event(centres):
    flat = pb.MeasureInterval.around(pb.lebesgue(), k=1)
    found, x = (
        pb.simulate(flat, pb.families.Normal(1), 2.0, sizes=[4], replicates=12, rng=0, bet=bet).mean
        for bet in (lambda t: (np.abs(t[:, None] - centres) < 0.002).any(axis=1), None)
    )
    within = np.diff(stats.norm.cdf(np.add.outer(centres, [-0.002, 0.002]), x[..., None], 0.5))
    assert found == pytest.approx(within.sum(axis=1), abs=1e-7)


@pytest.mark.parametrize("width", [0.002, 0.02])
def test_a_sloping_bet_with_a_spike(width):
    flat = pb.MeasureInterval.around(pb.lebesgue(), k=1)
    found, x = (
        pb.simulate(flat, pb.families.Normal(1), 2.0, sizes=[1], replicates=40, rng=0, bet=bet).mean
        for bet in (lambda t: t + stats.norm.pdf(t, 2.3, width), None)
    )
    assert found == pytest.approx(x + stats.norm.pdf(x, 2.3, np.hypot(1, width)), abs=1e-6)


def test_an_infinite_k_leaves_the_whole_range_at_every_size():
    prior = pb.MeasureInterval.around(stats.uniform(), k=np.inf)
    study = pb.simulate(prior, pb.families.Bernoulli(), 0.3, sizes=[5, 50], replicates=3, rng=0)
    assert study.lower == pytest.approx(np.zeros((3, 2)), abs=1e-9)
    assert study.upper == pytest.approx(np.ones((3, 2)), abs=1e-9)
