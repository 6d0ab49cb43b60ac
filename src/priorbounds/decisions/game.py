"""The sharp upper Bayes risk of finitely many decisions.

It is the least, over randomised decisions, of the upper mean loss. That is a game between the
decisions and the members, which is solved by adding the members that matter one at a time.
"""

import numpy as np

from priorbounds._threads import serial_blas
from priorbounds._types import Array
from priorbounds.bounds.member import greatest
from priorbounds.errors import AccuracyError
from priorbounds.points.weights import Scaled

_GAP = 1e-10  # of the spread of the risks
_MAX_MEMBERS = 5000


class _Master:
    """The game against the members found so far: min v, with v >= risks @ shares for each."""

    def __init__(self, count: int) -> None:
        import highspy

        self.count, self.lp = count, highspy.Highs()  # type: ignore[no-untyped-call]
        self.lp.setOptionValue("output_flag", False)
        self.lp.setOptionValue("presolve", "off")
        self.lp.setOptionValue("small_matrix_value", 1e-12)
        for kind in ("primal", "dual"):
            self.lp.setOptionValue(f"{kind}_feasibility_tolerance", 1e-10)
        self.columns = np.arange(count + 1, dtype=np.int32)
        self.lp.addVars(count + 1, np.append(np.zeros(count), -np.inf), np.full(count + 1, np.inf))
        self.lp.changeColCost(count, 1.0)
        self.lp.addRow(1.0, 1.0, count, self.columns[:-1], np.ones(count))

    def add(self, risks: Array) -> tuple[Array, float]:
        """Add a member, and return the best shares and their value."""
        self.lp.addRow(-np.inf, 0.0, self.count + 1, self.columns, np.append(risks, -1.0))
        self.lp.run()
        *shares, value = self.lp.getSolution().col_value
        positive = np.maximum(shares, 0)
        return positive / positive.sum(), value

    def member_shares(self) -> Array:
        return np.abs(self.lp.getSolution().row_dual[1:])


@serial_blas()
def solve_game(losses: Array, weights: Scaled, start: int) -> tuple[Array, Array]:
    """The best shares for the rows of ``losses``, and the least favourable probabilities.

    ``start`` is the row with the least upper mean, which is the answer unless its own extreme
    member would rather choose another.
    """
    best = np.eye(1, len(losses), start)[0]
    upper, _, chances = greatest(losses[start], weights)
    risks = losses @ chances
    centre, spread = upper, upper - risks.min()
    if spread <= 1e-13 * np.abs(losses[start]) @ chances:
        return best, chances
    master, queried = _Master(len(losses)), [best]
    slack = _GAP * spread + 1e-13 * np.abs(losses[start]) @ chances
    for _ in range(_MAX_MEMBERS):
        shares, value = master.add((risks - centre) / spread)
        lower = centre + spread * value
        # A query short of the master's answer steadies it, and halves the number of members.
        for trial in (0.3 * shares + 0.7 * best, shares):
            bound, _, chances = greatest(trial @ losses, weights)
            risks = losses @ chances
            if bound < upper:
                upper, best = bound, trial
            if risks @ shares > lower + 2 * slack:
                break
        else:
            mixed = zip(master.member_shares(), queried, strict=True)
            members = [p * greatest(q @ losses, weights)[2] for p, q in mixed if p > 0]
            return best, np.sum(members, axis=0)
        queried.append(trial)
    raise AccuracyError(
        f"The upper risk is only known to lie in [{lower:g}, {upper:g}]. Give fewer decisions.",
        upper,
    )
