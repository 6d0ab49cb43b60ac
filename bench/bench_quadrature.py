"""Bounds on a mean by quadrature. The peers are told where the mass and the cut are; we are not."""

import numpy as np
from racing import race
from scipy import integrate, optimize, stats

import priorbounds as pb

K = 2
DATA = np.random.default_rng(0).standard_cauchy(20) + 1


def cauchy(t):
    return -np.log1p(np.subtract.outer(t, DATA) ** 2).sum(axis=-1)


def skewed(t):
    return 3 * np.log(t) - 2 * t


def roots(excess, mean, sd, tolerance):
    """``excess(t, up, down)`` is up * E(b - t)+ - down * E(t - b)+, up to a constant."""
    return (
        optimize.brentq(excess, mean - sd, mean, (1, K), xtol=tolerance * sd),
        optimize.brentq(excess, mean, mean + sd, (K, 1), xtol=tolerance * sd),
    )


def one_parameter(log_likelihood, support, low, high):
    prior = pb.MeasureInterval.around(pb.lebesgue(support), k=K).using(rtol=1e-8)
    row = pb.MeasureInterval.around(prior.lower, k=1).update(log_likelihood)
    mean, sd = row.mean().lower, row.std().lower
    top = log_likelihood(mean)

    def excess(t, up, down):
        def part(a, b):
            return integrate.quad(
                lambda x: (x - t) * np.exp(log_likelihood(x) - top), a, b, epsabs=0, epsrel=1e-8
            )[0]

        return up * part(t, high) + down * part(low, t)

    return {
        "priorbounds": lambda: prior.update(log_likelihood).mean(),
        "quad": lambda: roots(excess, mean, sd, 1e-8),
    }


@race("one parameter to 1e-8 sd, 20 Cauchy observations", atol=1e-8, quad=10)
def test_cauchy():
    return one_parameter(cauchy, pb.Real(), -8, 10)


@race("one parameter to 1e-8 sd, a gamma posterior", atol=1e-8, quad=10)
def test_gamma():
    return one_parameter(skewed, pb.Real(0), 0, 18)


@race("one parameter to 1e-8 sd, 50 logistic observations", atol=1e-8, quad=10)
def test_logistic():
    rng = np.random.default_rng(0)
    x = rng.normal(size=50)
    x *= np.sign(x + rng.logistic(size=50))

    def logistic(t):
        return -np.logaddexp(0, -np.multiply.outer(t, x)).sum(axis=-1) - t * t / 50

    return one_parameter(logistic, pb.Real(), -3, 6)


@race("one parameter to 1e-8 sd, SciPy's normal and t", atol=1e-8, quad=10)
def test_distributions():
    prior, noise = stats.norm(0, 5), stats.t(4)
    return one_parameter(lambda t: prior.logpdf(t) + noise.logpdf(2 - t), pb.Real(), -35, 35)


def location_scale(p):
    return -9 * np.log(p["sigma"]) - (7 + 4 * (p["mu"] - 1.25) ** 2) / p["sigma"] ** 2


@race("two parameters to 1e-5 sd, location and scale", atol=2e-5, cubature=10)
def test_two_parameters():
    prior = pb.MeasureInterval.around(pb.lebesgue({"mu": pb.Real(), "sigma": pb.Real(0)}), k=K)

    def excess(t, up, down):
        def part(a, b):
            def integrand(x):
                return (x[:, 0] - t) * np.exp(location_scale({"mu": x[:, 0], "sigma": x[:, 1]}))

            return integrate.cubature(integrand, [a, 0.3], [b, 30], rtol=1e-5).estimate

        return up * part(t, 31) + down * part(-29, t)

    return {
        "priorbounds": lambda: prior.using(rtol=1e-5).update(location_scale).mean("mu"),
        "cubature": lambda: roots(excess, 1.25, 0.59, 1e-5),
    }
