"""A short way through a game in which many decisions are in play.

Over many points the upper mean loss is nearly smooth in the shares, so Newton's method comes close
to its minimum. Only the points near the cut are then in doubt, and a small program settles those.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from priorbounds._lazy import lazy
from priorbounds._types import Array, Indices, Mask
from priorbounds.bounds.member import greatest
from priorbounds.decisions.programs import OverPoints
from priorbounds.points.weights import Scaled


@dataclass(frozen=True, eq=False)
class Crowded:
    """``losses`` are centred near the game's value, and their risks differ by about 1."""

    losses: Array
    weights: Scaled

    @lazy
    def _excess(self) -> Array:
        excess = self.weights.member(True) - self.weights.member(False)
        return np.broadcast_to(excess.ravel(), self.losses.shape[1])

    def _nearest(self, gain: Array, among: Mask | bool, count: int) -> Indices:
        """Some points whose weight can change, and whose gain is nearest zero."""
        distance = np.where(among & (self._excess > 0), np.abs(gain), np.inf)
        near = np.argpartition(distance, min(count, len(gain)) - 1)[:count]
        return np.asarray(near[distance[near] < np.inf])

    def _descend(self) -> Array:
        """Nearly the best shares."""
        m, n = self.losses.shape
        shares, step, least, hope = np.full(m, 1 / m), np.zeros(m), np.inf, np.inf
        for _ in range(20):
            b = (shares + step) @ self.losses
            bound, at_upper, chances = greatest(b, self.weights)
            if bound < least:
                shares, least, risks = shares + step, bound, self.losses @ chances
                near = self._nearest(b - bound, True, max(15 * m, int(n ** (2 / 3))))
                slopes = self.losses[:, near] - risks[:, None]
                width = 2 * np.abs(b[near] - bound).max(initial=0)
                density = self._excess[near] / (width * self.weights.member(at_upper).sum())
                step = _step((slopes * density) @ slopes.T, risks - bound, shares)
                hope = -float(step @ risks)
            else:
                step, hope = step / 3, hope / 3
            if not hope > 0.4 / n:
                break
        return np.asarray(shares + step)

    @np.errstate(all="ignore")
    def solve(self, gap: float) -> tuple[Array, Array] | None:
        """The best shares and the least favourable member, if they can be shown to be that."""
        shares = self._descend()
        b = shares @ self.losses
        bound, at_upper, member = greatest(b, self.weights)
        gain, member = b - bound, member * len(b)
        room = self._excess * (len(b) / self.weights.member(at_upper).sum())
        least, most = -room * at_upper, room * ~at_upper
        program, free = OverPoints(self.losses @ member), np.empty(0, np.intp)
        doubtful = np.ones(len(b), bool)
        for _ in range(10):
            new = self._nearest(gain, doubtful, max(6 * len(shares), len(free)))
            program.add(self.losses[:, new], least[new], most[new])
            free, (shares, changes) = np.append(free, new), program.solve(bound)
            if len(free) > 50 * len(shares) or not abs(shares.sum() - 1) < 1e-6:
                break
            shares, chances = shares / shares.sum(), member.copy()
            chances[free] += np.clip(changes, least[free], most[free])
            chances /= chances.sum()
            bound, wanted, _ = greatest(shares @ self.losses, self.weights)
            if (left := bound - (self.losses @ chances).min()) <= gap:
                return shares, chances
            if left > 0.1:  # the loss was too rough for Newton's method
                break
            doubtful = wanted != at_upper
            doubtful[free] = False
        return None


def _step(hessian: Array, gradient: Array, shares: Array) -> Array:
    """To the least of a quadratic on the simplex, as a problem of non-negative least squares."""
    from scipy.optimize import nnls

    m, size = len(shares), hessian.trace() / len(shares)
    if not 1e-100 < size < 1e100:  # ties, or no weight that can change
        return np.zeros(m)
    # Adding a constant to the Hessian changes nothing along the simplex.
    root = np.linalg.cholesky(hessian / size + 1 + 1e-8 * np.eye(m)).T
    target = root @ shares - np.linalg.solve(root.T, gradient / size)
    heavy = 1e3 * (1 + np.abs(target).max())
    best = nnls(np.vstack([root, np.full(m, heavy)]), np.append(target, heavy), maxiter=100 * m)[0]
    return np.asarray(best / best.sum() - shares)
