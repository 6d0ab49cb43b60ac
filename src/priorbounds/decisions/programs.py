"""The two linear programs of a game, each of which grows and is solved again from where it was."""

from typing import Any

import numpy as np

from priorbounds._types import Array

#: Added to centred risks, since HiGHS may fail or cycle on entries that are nearly zero.
_LIFT = np.pi


def _program() -> Any:
    import highspy

    lp = highspy.Highs()  # type: ignore[no-untyped-call]
    lp.setOptionValue("output_flag", False)
    lp.setOptionValue("presolve", "off")
    lp.setOptionValue("small_matrix_value", 1e-12)
    for kind in ("primal", "dual"):
        lp.setOptionValue(f"{kind}_feasibility_tolerance", 1e-10)
    return lp


class OverMembers:
    """The game against the members found so far: min v, with v >= risks @ shares for each."""

    def __init__(self, count: int) -> None:
        self.count, self.lp = count, _program()
        self.columns = np.arange(count + 1, dtype=np.int32)
        self.lp.addVars(count + 1, np.append(np.zeros(count), -np.inf), np.full(count + 1, np.inf))
        self.lp.changeColCost(count, 1.0)
        self.lp.addRow(1.0, 1.0, count, self.columns[:-1], np.ones(count))

    def add(self, risks: Array) -> tuple[Array, float]:
        """Add a member, and return the best shares and their value."""
        self.lp.addRow(-np.inf, 0.0, self.count + 1, self.columns, np.append(risks + _LIFT, -1.0))
        self.lp.run()
        *shares, value = self.lp.getSolution().col_value
        positive = np.maximum(shares, 0)
        return positive / positive.sum(), value - _LIFT

    def member_shares(self) -> Array:
        return np.asarray(np.abs(self.lp.getSolution().row_dual[1:]))


class OverPoints:
    """The game against changes y in some weights of one member, whose losses sum to ``totals``.

    It is max v - t sum(y), with v <= totals + losses @ y. At the game's value t, that is 0.
    """

    def __init__(self, totals: Array) -> None:
        m, self.lp = len(totals), _program()
        self.rows = np.arange(m + 1, dtype=np.int32)
        for total in totals.tolist():
            self.lp.addRow(-total, np.inf, 0, [], [])
        self.lp.addRow(0.0, 0.0, 0, [], [])
        self.lp.addCol(-1.0, -np.inf, np.inf, m, self.rows[:m], -np.ones(m))
        self.lp.addCol(0.0, -np.inf, np.inf, 1, self.rows[m:], -np.ones(1))

    def add(self, losses: Array, least: Array, most: Array) -> None:
        """Let the weights of more points change, within limits."""
        n, entries = len(least), np.vstack([losses, np.ones(len(least))]).T.ravel()
        starts = np.arange(n, dtype=np.int32) * len(self.rows)
        self.lp.addCols(
            n, np.zeros(n), least, most, entries.size, starts, np.tile(self.rows, n), entries
        )

    def solve(self, t: float) -> tuple[Array, Array]:
        """The best shares, and the changes."""
        self.lp.changeColCost(1, t)
        self.lp.run()
        found = self.lp.getSolution()
        return np.abs(found.row_dual[:-1]), np.array(found.col_value[2:])
