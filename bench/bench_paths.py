"""Every question from every source, cold. Most have no peer, so a floor stands beside them."""

import timeit
import warnings

import numpy as np
import pytest
from racing import NOTES
from scipy import stats

import priorbounds as pb

CUTS = np.linspace(1, 3, 10)


def squared(d, p):
    return (d - p["a"]) ** 2


QUESTIONS = {
    "mean": lambda post: post.mean("a"),
    "ratio": lambda post: post.ratio("a", lambda p: 1 + p["a"] ** 2),
    "probability": lambda post: post.probability(lambda p: p["a"] > 2),
    "integral": lambda post: post.integral("a"),
    "variance": lambda post: post.variance("a"),
    "quantile": lambda post: post.quantile(0.9, "a"),
    "10 cdf": lambda post: post.cdf(CUTS, "a"),
    "interval": lambda post: post.credible_interval(0.9, "a"),
    "tipping_k": lambda post: post.tipping_k("a", 2.5),
    "summary": lambda post: post.summary("a"),
}
UNRESTRICTED = {
    "10 density": lambda post: post.density(CUTS, "a"),
    "extreme": lambda post: post.extreme("a", "upper"),
    "approximate": lambda post: post.approximate_mean("a"),
    "risk of 10": lambda post: post.bayes_risk(squared, CUTS),
    "real risk": lambda post: post.bayes_risk(squared, pb.Real()),
    "decide": lambda post: post.decide(squared, CUTS),
}


def draws(n, **options):
    rng = np.random.default_rng(0)
    a = rng.gamma(2, size=n)
    points = {"a": a, "b": a + rng.normal(size=n)}
    return lambda: pb.from_draws(points, k=4, **options), lambda: np.argsort(a)


def weights(n):
    a, l = np.random.default_rng(0).gamma(2, size=(2, n))
    return lambda: pb.from_weights({"a": a}, lower=l, upper=l + 1), lambda: np.argsort(a)


def model(others):
    def log_density(p):
        rest = np.square(p["z"] - p["a"][:, None] / 3).sum(axis=1) if others else 0
        return stats.gamma.logpdf(p["a"], 2) - rest

    measure = pb.Measure(
        log_density, {"a": pb.Real(0)} | ({"z": pb.Real(shape=others)} if others else {})
    )
    points = {"a": np.ones(2**15), "z": np.ones((2**15, others))}
    return lambda: pb.MeasureInterval.around(measure, k=4).using(rng=0), lambda: log_density(points)


SOURCES = {
    "4000 draws, against one argsort": lambda: draws(4000),
    "1e6 draws, against one argsort": lambda: draws(10**6),
    "4000 draws with vary, against one argsort": lambda: draws(4000, vary="b"),
    "1e6 weighted points, against one argsort": lambda: weights(10**6),
    "1 parameter, against 2^15 densities": lambda: model(0),
    "2 parameters, against 2^15 densities": lambda: model(1),
    "5 parameters, against 2^15 densities": lambda: model(4),
}


def milliseconds(function):
    return 1e3 * min(timeit.repeat(function, number=1, repeat=2))


@pytest.mark.parametrize("source", SOURCES)
def test_paths(source):
    make, floor = SOURCES[source]()
    questions = QUESTIONS if "vary" in source else QUESTIONS | UNRESTRICTED
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pb.ReliabilityWarning)
        times = {name: milliseconds(lambda q=ask: q(make())) for name, ask in questions.items()}
    each = ", ".join(f"{name} {time:.3g}" for name, time in times.items())
    NOTES.append(f"{source} ({milliseconds(floor):.2g} ms), in ms: {each}")
