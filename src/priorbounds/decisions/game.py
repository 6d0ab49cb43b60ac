"""The sharp upper Bayes risk of finitely many decisions.

It is the least, over randomised decisions, of the upper mean loss. That is a game between the
decisions and the members, which is solved by adding the members that matter one at a time.
"""

import numpy as np

from priorbounds._threads import serial_blas
from priorbounds._types import Array
from priorbounds.bounds.member import greatest
from priorbounds.decisions.newton import Crowded
from priorbounds.decisions.programs import OverMembers
from priorbounds.errors import AccuracyError
from priorbounds.points.weights import Scaled

_GAP = 1e-10  # of the spread of the risks
_MAX_MEMBERS = 5000
_CROWD, _MAX_CROWD = 5, 400  # of decisions in play, for which members one at a time are too slow


@serial_blas()
def solve_game(losses: Array, weights: Scaled, start: int, gap: float = 0.0) -> tuple[Array, Array]:
    """The best shares for the rows of ``losses``, and the least favourable probabilities.

    ``start`` is the row with the least upper mean, which is the answer unless its own extreme
    member would rather choose another. The value need be found only to within ``gap``.
    """
    best = np.eye(1, len(losses), start)[0]
    upper, _, chances = greatest(losses[start], weights)
    risks = losses @ chances
    centre, spread = upper, upper - risks.min()
    if spread <= 1e-13 * np.abs(losses[start]) @ chances:
        return best, chances
    master, queried = OverMembers(len(losses)), [best]
    slack = gap / 2 + _GAP * spread + 1e-13 * np.abs(losses[start]) @ chances
    untried = weights.infinite is None
    for _ in range(_MAX_MEMBERS):
        shares, value = master.add((risks - centre) / spread)
        lower = centre + spread * value
        if untried and np.count_nonzero(shares) >= _CROWD:
            untried, rows = False, np.lexsort([risks, -shares])[:_MAX_CROWD]
            found = Crowded((losses[rows] - centre) / spread, weights).solve(2 * slack / spread)
            if found and (losses @ found[1]).argmin() in rows:
                return np.bincount(rows, found[0], len(losses)).astype(float), found[1]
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
