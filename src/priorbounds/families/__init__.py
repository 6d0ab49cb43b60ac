"""Likelihoods for common models.

A family has ``likelihood(data)``, which returns a vectorised log likelihood, constants included,
and ``sample(theta, size, rng)``. Your own needs only those two methods. A family's only parameter
has no name; where the scale is not given, the parameters are named.
"""

from priorbounds.families.counts import Bernoulli, Binomial, Exponential, Poisson
from priorbounds.families.location import Cauchy, Normal, StudentT
from priorbounds.families.regression import LinearRegression, LogisticRegression, PoissonRegression

__all__ = [
    "Bernoulli",
    "Binomial",
    "Cauchy",
    "Exponential",
    "LinearRegression",
    "LogisticRegression",
    "Normal",
    "Poisson",
    "PoissonRegression",
    "StudentT",
]
