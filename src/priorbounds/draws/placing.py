"""Find each row's chain, and its place in that, from the columns or the index of a table."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from priorbounds import _checks
from priorbounds._types import Indices

if TYPE_CHECKING:
    import pandas as pd

# Columns that place a draw, as R, CmdStanPy and ArviZ name them, in any case of letters.
CHAIN_COLUMNS = (".chain", "chain", "chain__")
_ORDER_COLUMNS = (".iteration", ".draw", "draw", "draw__", "iter__", "iteration")
WIDE = "Give each draw one row and each scalar its own column, as pivot or pivot_wider does."


class Placing(NamedTuple):
    """The ``columns`` that are no parameters, and the ``order`` and ``starts`` of `Draws`."""

    columns: list[str]
    order: Indices | None
    starts: Indices


def _named(frame: pd.DataFrame, names: tuple[str, ...]) -> dict[str, Any]:
    present = {x.lower(): x for x in [*frame.index.names, *frame.columns] if isinstance(x, str)}
    return {
        name: frame[name] if name in frame.columns else frame.index.get_level_values(name)
        for name in (present[name] for name in names if name in present)
    }


def chain_numbers(frame: pd.DataFrame) -> Indices | None:
    """From 0 up, if the table names its chains."""
    for name, labels in _named(frame, CHAIN_COLUMNS).items():
        chain: Indices = labels.factorize()[0]
        blank = np.full(len(chain), np.nan)
        _checks.refuse(chain < 0, blank, f"{name} is missing", "Each draw needs a chain.")
        return chain
    return None


def _counts(column: Any) -> bool:
    """Whether a column may number the draws. The chance of a draw in a match does not."""
    return column.dtype.kind != "f" or not np.any(np.abs(column - np.round(column)) > 0)


def _joined_chains(count: Any) -> Indices:
    """A count that starts again marks chains that were joined."""
    restarts = count[1:] < count[:-1]
    return np.append(0, np.cumsum(restarts) * np.all(count[1:][restarts] == count[:1]))


def placing(frame: pd.DataFrame) -> Placing:
    counts = {name: x for name, x in _named(frame, _ORDER_COLUMNS).items() if _counts(x)}
    keys = [np.asarray(x) for x in counts.values()][:1]
    if (chain := chain_numbers(frame)) is None:
        chain = _joined_chains(keys[0]) if keys and len(frame) else np.zeros(len(frame), np.intp)
    starts, ranked = np.append(0, np.cumsum(np.bincount(chain))), np.lexsort([*keys, chain])
    if (chains := len(starts) - 1) ** 2 > len(frame):
        raise ValueError(
            f"The table has {chains} chains in {len(frame)} rows, which is more chains than draws "
            f"in each. Check its column {[*_named(frame, CHAIN_COLUMNS), *counts][0]!r}."
        )
    for name, count in zip(counts, (key[ranked] for key in keys), strict=False):
        if (twice := (count[1:] == count[:-1]) & (np.diff(chain[ranked]) == 0)).any():
            raise ValueError(
                f"Several rows of one chain have {name} = {count[twice.argmax()]}, so they cannot "
                f"each be a draw. {WIDE} If {name!r} is a parameter, rename it."
            )
    columns = frame.columns.intersection([*_named(frame, CHAIN_COLUMNS), *counts]).tolist()
    return Placing(columns, None if np.all(np.diff(ranked) > 0) else ranked, starts)
