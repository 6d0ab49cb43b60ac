"""The usual questions about every parameter, from one sort, as a table."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from priorbounds.bounds.credible import shortest_interval
from priorbounds.bounds.quantile import cdf, shortest
from priorbounds.bounds.ratio import diverging, ratio
from priorbounds.bounds.tipping import tipping
from priorbounds.bounds.variance import variance
from priorbounds.errors import AccuracyError, ImproperError
from priorbounds.points.functions import Parameters, Term
from priorbounds.points.payoffs import Answers, Optimum, Payoffs, one_after_another, side_by_side
from priorbounds.points.source import Query, Source
from priorbounds.results import Fault, reasons, warn_of

if TYPE_CHECKING:
    import pandas as pd

# The columns of each answer, in the order of `summary`.
_COLUMNS = {
    "mean": ["mean_lower", "mean_upper"],
    "sd": ["sd_lower", "sd_upper"],
    "interval": ["interval_lower", "interval_upper"],
    "tipping_k": ["tipping_k"],
}


def _base_mean(payoffs: Payoffs) -> list[Optimum]:
    """The mean under L, or under U if L has no mass."""
    if payoffs.scaled.void.any():
        return ratio(replace(payoffs, weights=payoffs.weights.top, tails=None))[:1]
    mean = ratio(replace(payoffs, weights=payoffs.weights.base, tails=None))[0]
    mean = replace(mean, smooth=payoffs.tails is not None, judged=payoffs.tails is not None)
    if payoffs.tails is None:
        return [mean]
    up, down = diverging(payoffs.tails)[0]
    return [mean.unless(up | down, np.where(up, np.inf, -np.inf))]


def _together(payoffs: Payoffs, level: float) -> list[Optimum]:
    """The mean under the base, and then the answers in `_COLUMNS`."""
    return [
        *_base_mean(payoffs),
        *ratio(payoffs),
        *variance(payoffs, root=True),
        *shortest(payoffs, level),
        *tipping(payoffs, 0.0),
    ]


def _apart(source: Source, term: Term, level: float) -> Answers:
    """The same, a question at a time. Under quadrature, any one may have no answer."""
    ask = partial(Query, b=term, lenient=True)
    parts = [
        _or_fault(1, partial(source.answer, ask(_base_mean))),
        _or_fault(2, partial(source.answer, ask(ratio))),
        _or_fault(2, partial(source.answer, ask(partial(variance, root=True)))),
        _or_fault(2, partial(shortest_interval, source, term, level, lenient=True)),
        _or_fault(1, partial(source.answer, ask(partial(tipping, threshold=0.0), needs="lower"))),
    ]
    return one_after_another(parts)


def _or_fault(count: int, ask: Callable[[], Answers]) -> Answers:
    try:
        return ask()
    except (ImproperError, AccuracyError) as error:
        fault = Fault.NO_MEAN if isinstance(error, ImproperError) else Fault.UNRESOLVED
        return Answers(
            np.full((count, 1), np.nan),
            np.zeros((count, 1)),
            np.full((count, 1), fault, np.int8),
            (),
            [],
        )


def summary(source: Source, names: Sequence[str] | None, level: float) -> pd.DataFrame:
    term = Term(Parameters(names))
    if source.adaptive:
        labels = source.answer(
            Query(partial(cdf, cuts=np.array([np.inf])), term, rough=True)
        ).labels
        parts = [_apart(source, term.entry(row), level) for row in range(len(labels))]
        return _table(side_by_side(parts, (len(labels),), labels))
    if source.restricted:
        return _table(_apart(source, term, level))
    return _table(source.answer(Query(partial(_together, level=level), term, lenient=True)))


def _table(answers: Answers) -> pd.DataFrame:
    """``reliable`` and the warning speak of the mean. ``note`` gives the faults of every answer."""
    import pandas as pd

    values: dict[str, Any] = {"mean": answers.values[0]}
    errors, faults, row = {}, {}, 1
    for answer, names in _COLUMNS.items():
        faults[answer] = answers.faults[row : row + len(names)].max(axis=0)
        for name in names:
            values[name] = answers.values[row]
            errors[f"{name}_error"] = np.where(faults[answer] > 0, np.inf, answers.errors[row])
            row += 1
    warn_of(faults["mean"], answers.labels)
    kinds, kind = np.unique(np.array(list(faults.values())), axis=1, return_inverse=True)
    notes = np.array([_note(column) for column in kinds.T], dtype=object)[kind.ravel()]
    verdict = {"reliable": faults["mean"] == 0, "note": notes}
    return pd.DataFrame(values | errors | verdict, index=pd.Index(answers.labels, name="parameter"))


def _note(faults: Any) -> str:
    if faults[0]:
        return str(reasons(faults[0]))
    return "; ".join(f"{name}: {reasons(f)}" for name, f in zip(_COLUMNS, faults, strict=True) if f)
