"""The density and support of a SciPy distribution, frozen or new-style."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from priorbounds._lazy import lazy
from priorbounds._types import Array
from priorbounds.measures.supports import Integer, Real


@dataclass(frozen=True, eq=False)
class DistributionDensity:
    """Array parameters make independent coordinates, whose log densities are ``summed``."""

    distribution: Any
    method: str
    summed: int

    @lazy
    def _function(self) -> Any:
        """SciPy's Laplace underflows in its tails, but its asymmetric one does not."""
        own = self.distribution
        if getattr(getattr(own, "dist", None), "name", None) == "laplace":
            from scipy.stats import laplace_asymmetric

            own = laplace_asymmetric(1, *own.args, **own.kwds)
        return getattr(own, self.method)

    def __call__(self, points: Array) -> Array:
        values = np.asarray(self._function(points))
        return np.asarray(values.sum(axis=tuple(range(-self.summed, 0))).reshape(len(points)))

    def medians(self) -> list[Array]:
        """That of each coordinate, as a list of one point; or none, if SciPy has no such thing."""
        median = getattr(self.distribution, "median", None)
        return [] if median is None else [np.ravel(median())]

    def hints(self) -> Array | None:
        """Where mass lies that a search of the whole support might pass by."""
        if self.summed and any(len(np.unique(end)) > 1 for end in self.distribution.support()):
            return np.asarray(self.distribution.median())
        return (
            values if len(values := self.listed()) and np.ptp(values) > 100 * len(values) else None
        )

    def listed(self) -> Array:
        """The values of a discrete distribution that was made from a list of them."""
        values = np.asarray(getattr(getattr(self.distribution, "dist", None), "xk", ()), float)
        return values + (self.distribution.support()[0] - values.min()) if len(values) else values

    def __repr__(self) -> str:
        frozen = self.distribution
        if not hasattr(frozen, "kwds"):
            return type(frozen).__name__ if hasattr(frozen, "dim") else str(frozen)
        arguments = [*map(str, frozen.args), *(f"{k}={v}" for k, v in frozen.kwds.items())]
        return f"{frozen.dist.name}({', '.join(arguments)})"


def distribution_parts(distribution: Any, name: str) -> tuple[DistributionDensity, Real | Integer]:
    if type(distribution).__name__ in ("rv_sample", "rv_histogram"):  # which have no parameters
        distribution = distribution.freeze()
    if type(distribution).__name__ in ("multivariate_normal_frozen", "multivariate_t_frozen"):
        return DistributionDensity(distribution, "logpdf", 0), Real(shape=distribution.dim)
    if (
        isinstance(distribution, type)
        or hasattr(distribution, "freeze")
        or not (hasattr(distribution, "ppf") or hasattr(distribution, "icdf"))
    ):
        raise TypeError(
            f"{name} must be a pb.Measure or a SciPy distribution with its parameters given, "
            f"such as scipy.stats.norm(0, 1), not {distribution!r:.60}. Of the multivariate ones, "
            "the normal and the t are taken. For another, write a pb.Measure."
        )
    low, high = np.broadcast_arrays(*distribution.support())
    if np.isnan(low).any():
        raise ValueError(f"{name} has parameters outside their range, so it has no density.")
    # New-style distributions have both logpdf and logpmf, so only their class tells.
    kinds = [kind.__name__ for kind in type(distribution).__mro__]
    if "rv_discrete_frozen" not in kinds and "DiscreteDistribution" not in kinds:
        support = Real(float(low.min()), float(high.max()), shape=low.shape)
        return DistributionDensity(distribution, "logpdf", low.ndim), support
    if low.ndim:
        raise ValueError(f"{name} is discrete with array parameters. Name each in pb.product.")
    density = DistributionDensity(distribution, "logpmf", 0)
    if len(between := (values := density.listed())[values % 1 != 0]):
        raise ValueError(
            f"{name} has mass at {between[0]:g}, which is no integer. Write it as a sum such as "
            "0.3 * pb.point_mass(0.5) + 0.7 * pb.point_mass(1)."
        )
    return density, Integer(float(low), float(high))
