"""The range of the Bayes risk, and the decisions that are worth taking."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from priorbounds.decisions.listed import Listed
from priorbounds.decisions.losses import LossFunction, mean_query
from priorbounds.decisions.real import Continuous
from priorbounds.measures.supports import Integer, Real
from priorbounds.points.payoffs import Answers
from priorbounds.points.source import Source
from priorbounds.results import Bounds

_MAX_DECISIONS = 100_000


@dataclass(frozen=True)
class Decision:
    """What to do when the prior is only known to lie in an interval.

    Attributes
    ----------
    minimax
        The decision whose greatest expected loss is least.
    minimax_risk
        That loss, which is the upper value in Theorem 4.3.
    undominated
        The decisions that no other beats under every prior: a list, or for a real decision the
        ``(low, high)`` ends of an interval that holds them.
    minimax_risk_error, reliable
        As in `Bounds`.
    """

    minimax: Any
    minimax_risk: float
    undominated: Any
    minimax_risk_error: float
    reliable: bool


def _problem(source: Source, loss: LossFunction, decisions: Any) -> Listed | Continuous:
    if not callable(loss):
        raise TypeError(f"loss must be a function loss(decision, points), not {loss!r:.60}.")
    if isinstance(decisions, Real) and not decisions.shape:
        return Continuous(source, loss, decisions)
    if isinstance(decisions, Integer):
        low, high = np.clip([decisions.low, decisions.high], -(2.0**62), 2.0**62).astype(int)
        decisions = range(low, high + 1)
    if isinstance(decisions, str) or not isinstance(decisions, Iterable):
        raise TypeError(f"decisions must be a sequence or a scalar pb.Real, not {decisions!r:.60}.")
    listed = list(itertools.islice(decisions, _MAX_DECISIONS + 1))
    if len(listed) > _MAX_DECISIONS:
        raise ValueError(
            f"decisions is past the limit of {_MAX_DECISIONS:,}. For any number, give pb.Real()."
        )
    if not listed:
        raise ValueError("decisions is empty. Give at least one, or pb.Real() for any number.")
    return Listed(source, loss, listed)


def _entries(answers: Answers, index: tuple[Any, Any]) -> Answers:
    """Some (optimum, row) entries, as answers about one scalar."""
    values, errors, faults = (
        x[index][:, None] for x in (answers.values, answers.errors, answers.faults)
    )
    return replace(answers, values=values, errors=errors, faults=faults, shape=(), labels=["risk"])


def bayes_risk(source: Source, loss: LossFunction, decisions: Any) -> Bounds:
    problem = _problem(source, loss, decisions)
    mixture, floor = problem.randomised()
    query = mean_query(loss, [[(1.0, problem.optimist())], mixture])
    found = _entries(source.answer(replace(query, noise=1e-10)), ([0, 1], [0, 1]))
    if floor is not None:
        found.errors[1] += np.abs(found.values[1] - floor)
    return found.bounds()


def decide(source: Source, loss: LossFunction, decisions: Any) -> Decision:
    problem = _problem(source, loss, decisions)
    minimax = problem.minimax()
    risk = _entries(source.answer(mean_query(loss, [[(1.0, minimax)]])), ([1], [0])).estimate()
    return Decision(minimax, risk.value, problem.undominated(), risk.error, risk.reliable)
