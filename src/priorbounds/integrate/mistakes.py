"""Refuse the densities that integration would turn into a number with no meaning."""

import contextlib

import numpy as np

from priorbounds.integrate.halves import FAILURES
from priorbounds.integrate.integrand import Integrand
from priorbounds.measures.pointwise import check_pointwise, trials
from priorbounds.measures.supports import Integer

_WHOLE = np.append(np.arange(-8.0, 24), np.round(np.geomspace(24, 1e7, 32)))


def vetted(integrand: Integrand) -> Integrand:
    pair, space = integrand.pair, integrand.pair.space
    check_pointwise(pair.log_densities, trials(space), "A log density or likelihood")
    for axis, support in enumerate(space.axes[:2]):  # quadrature would take 1e15 for a mode
        if not (isinstance(support, Integer) or pair.atoms) and _counts(integrand, axis):
            raise ValueError(
                f"The density is zero unless {space.labels[axis]} is a whole number, but its "
                f"support is {support}. Give it a pb.Integer, or a discrete prior."
            )
    return integrand


def _counts(integrand: Integrand, axis: int) -> bool:
    """Whether the density is positive at some whole numbers, and beside none of them."""
    space = integrand.pair.space
    points = np.resize(space.coordinates(trials(space), "trials"), (len(_WHOLE), space.size))
    points[:, axis], step = _WHOLE, 1e-6 * np.eye(space.size)[axis]
    with contextlib.suppress(*FAILURES):
        live = points[integrand.positive(points)]
        return len(live) > 1 and not integrand.positive(np.vstack([live - step, live + step])).any()
    return False
