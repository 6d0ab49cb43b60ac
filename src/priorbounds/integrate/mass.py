"""Whether a measure has finite mass, and how much."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from priorbounds.errors import AccuracyError
from priorbounds.integrate.lines import Verdict
from priorbounds.integrate.model import Model
from priorbounds.integrate.settings import Settings, fresh_seed
from priorbounds.integrate.verdicts import where_infinite
from priorbounds.measures.pair import Pair
from priorbounds.results import Estimate


@dataclass(frozen=True)
class Propriety:
    """``verdict`` is "proper", "improper" or "undetermined", and ``reason`` says why."""

    verdict: str
    reason: str


def _examine(model: Model) -> tuple[Propriety, float, float]:
    """The verdict, the log mass and its error."""
    try:
        layout, grid, (error,) = model.quadrature.first
    except AccuracyError as failure:
        return Propriety("undetermined", str(failure)), np.nan, np.inf
    value = float(grid.log_masses[0, 0] + model.pair.log_scale)
    if grid.verdicts[0, 0] == Verdict.INFINITE:
        reason = f"The mass is infinite as {where_infinite(layout, grid, 0)}."
        return Propriety("improper", reason), np.inf, 0.0
    if grid.verdicts[0, 0] == Verdict.UNDETERMINED:
        reason = f"The density falls too slowly to tell, as {where_infinite(layout, grid, 0)}."
        return Propriety("undetermined", reason), value, np.inf
    if not error < 0.05:
        return Propriety("undetermined", "Quadrature of the mass did not converge."), value, error
    reason = f"The mass is finite, exp({value:.6g}), and every tail falls fast enough."
    return Propriety("proper", reason), value, float(error + 4 * np.spacing(abs(value)) + 1e-15)


def propriety(measure: Any) -> Propriety:
    """Whether a measure has finite mass and, if not, where the mass diverges.

    Examples
    --------
    >>> import priorbounds as pb
    >>> propriety(pb.scale_invariant().update(lambda rate: -rate))
    Propriety(verdict='improper', reason='The mass is infinite as theta -> 0.')
    """
    return _examine(Model(Pair.around(measure, 1.0), Settings(seed=0)))[0]


def log_mass(measure: Any, *, rng: Any = None) -> Estimate:
    """The logarithm of a measure's total mass, which is ``inf`` if it is improper.

    Of a prior times a likelihood, this is the log marginal likelihood.
    """
    model = Model(Pair.around(measure, 1.0), Settings(seed=fresh_seed(rng)))
    verdict, value, error = _examine(model)
    if not error <= model.settings.accepted(model.pair.space.size) + 1e-14 * abs(value):
        raise AccuracyError(
            f"The log mass is {value:.6g}, but only to within {error:.1g}. {verdict.reason}",
            Estimate(value, error, False, reason="not converged"),
        )
    return Estimate(value, error)
