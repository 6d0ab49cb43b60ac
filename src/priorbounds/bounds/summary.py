"""The usual questions about every parameter, from one sort, as a table."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from priorbounds.bounds.quantile import shortest
from priorbounds.bounds.ratio import ratio
from priorbounds.bounds.tipping import tipping
from priorbounds.bounds.variance import variance
from priorbounds.points.payoffs import Answers, Optimum, Payoffs
from priorbounds.results import reasons, warn_of

if TYPE_CHECKING:
    import pandas as pd

# The columns of each answer, in the order of `summary`.
_COLUMNS = {
    "mean": ["mean_lower", "mean_upper"],
    "sd": ["sd_lower", "sd_upper"],
    "interval": ["interval_lower", "interval_upper"],
    "tipping_k": ["tipping_k"],
}


def summary(payoffs: Payoffs, level: float) -> list[Optimum]:
    """The mean under L, or under U if L has no mass, and then the answers in `_COLUMNS`."""
    void = payoffs.scaled.void.any()
    base = Payoffs(payoffs.b, payoffs.weights.top if void else payoffs.weights.base)
    return [
        ratio(base)[0],
        *ratio(payoffs),
        *variance(payoffs, root=True),
        *shortest(payoffs, level),
        *tipping(payoffs, 0.0),
    ]


def table(answers: Answers) -> pd.DataFrame:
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
