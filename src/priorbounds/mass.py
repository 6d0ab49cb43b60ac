"""Whether a measure has finite mass, and how much."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from priorbounds.bounds.integral import integral
from priorbounds.errors import AccuracyError
from priorbounds.integrate.lines import Verdict
from priorbounds.integrate.settings import Settings, fresh_seed
from priorbounds.measures.pair import Pair
from priorbounds.model import Model
from priorbounds.points.functions import Term
from priorbounds.points.source import Query
from priorbounds.results import Estimate


@dataclass(frozen=True)
class Propriety:
    """``verdict`` is "proper", "improper" or "undetermined", and ``reason`` says why."""

    verdict: str
    reason: str


def _examine(model: Model) -> tuple[Propriety, float, float]:
    """The verdict, the log mass and its error."""
    return _integrated(model) if model.adaptive else _sampled(model)


def _sampled(model: Model) -> tuple[Propriety, float, float]:
    try:
        if where := model.sampler.probes[0].infinite:
            return Propriety("improper", f"The mass is infinite as {where}."), np.inf, 0.0
        found = model.answer(Query(partial(integral, log=True), Term(1.0), needs="sums"))
    except AccuracyError as failure:
        return Propriety("undetermined", str(failure)), np.nan, np.inf
    if model.sampler.probes[0].doubtful:
        verdict = Propriety(
            "undetermined", "The density has no clear mode, or stays level along a narrowing ridge."
        )
    else:
        verdict = Propriety(
            "proper", "The mass falls along every ray probed, and a sample converged."
        )
    return verdict, found.values.item(0), found.errors.item(0)


def _integrated(model: Model) -> tuple[Propriety, float, float]:
    try:
        layout, grid, (error,) = model.integrator.quadrature.first
    except AccuracyError as failure:
        return Propriety("undetermined", str(failure)), np.nan, np.inf
    value = float(grid.log_masses[0, 0] + model.pair.log_scale)
    if grid.verdicts[0, 0] == Verdict.INFINITE:
        reason = f"The mass is infinite as {layout.where_infinite(grid, 0)}."
        return Propriety("improper", reason), np.inf, 0.0
    if grid.verdicts[0, 0] == Verdict.UNDETERMINED:
        reason = f"The density falls too slowly to tell, as {layout.where_infinite(grid, 0)}."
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
    accepted = model.settings.accepted(model.pair.space.size) if model.adaptive else 0.5
    if not error <= accepted + 1e-14 * abs(value):
        raise AccuracyError(
            f"The log mass is {value:.6g}, but only to within {error:.1g}. {verdict.reason}",
            Estimate(value, error, False, reason="not converged"),
        )
    return Estimate(value, error)
