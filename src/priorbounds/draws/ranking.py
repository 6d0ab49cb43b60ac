"""Rank parameters by how far each one's prior alone can move an answer."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from priorbounds._types import Bet
from priorbounds.bounds.ratio import ratio
from priorbounds.draws.chains import Chains
from priorbounds.draws.varied import varying
from priorbounds.points.functions import Parameters, Term
from priorbounds.points.payoffs import side_by_side
from priorbounds.points.source import Query, Source

if TYPE_CHECKING:
    import pandas as pd


def ranking(source: Source, bet: Bet, among: Sequence[str] | None) -> pd.DataFrame:
    import pandas as pd

    if not isinstance(source, Chains) or source.weights.upper is not None:
        raise ValueError("Priors can be ranked only in an interval from from_draws(draws, k=...).")
    if len(entries := Term(bet).on(source.points).labels) > 1:
        raise ValueError(f'The bet has {len(entries)} entries. Choose one, as in "{entries[0]}".')
    labels = Term(Parameters(among)).on(source.points).labels
    parts = [varying(source, [label]).answer(Query(ratio, Term(bet))) for label in labels]
    found = side_by_side(
        parts, (len(labels),), [f"{entries[0]} varying {x}" for x in labels]
    ).bounds()
    columns = {"width": np.asarray(found.upper - found.lower)} | vars(found)
    table = pd.DataFrame(columns, pd.Index(labels, name="varied")).rename(
        columns={"reason": "note"}
    )
    return table.sort_values("width", ascending=False, kind="stable")
