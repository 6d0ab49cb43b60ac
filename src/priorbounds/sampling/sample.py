"""A sample in independent groups, as a source of points."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from priorbounds._core import roots
from priorbounds._threads import R, T
from priorbounds._types import Array, Faults, Mask
from priorbounds.draws import tails
from priorbounds.points.finite import FiniteSpace
from priorbounds.points.payoffs import Optimum, Payoffs
from priorbounds.results import Fault
from priorbounds.sampling.importance import GROUPS, MAX_SHAPE

_FEW_GROUPS = 1.21  # Student's t on 7 degrees of freedom over the normal, at 95%
_MIN_BEYOND = 30
_UNEVEN = 25  # the mean square of terms over their squared mean size, which is 1.6 for a normal


@dataclass(frozen=True, eq=False)
class Sample(FiniteSpace):
    """`GROUPS` equal runs of points. ``relative`` gathers each judged error over its spread.

    If a better sample is ``in_reach``, no term may have a tail that leaves its variance infinite.
    """

    relative: list[float]
    widening: float
    in_reach: bool

    @staticmethod
    def _over_chunks(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
        """In turn: a question may call the user's bet, which need not be safe for threads."""
        return list(map(function, items))

    def judge(self, payoffs: Payoffs, optima: Sequence[Optimum]) -> tuple[Array, Faults]:
        errors, faults = super().judge(payoffs, optima)
        constant = np.all(payoffs.b == payoffs.b[:, :1], axis=1)
        for i, optimum in enumerate(optima):
            gain, scaled = optimum.gain(), optimum.weights
            shape = (len(gain), GROUPS, -1)
            lower, upper = (w if w is None else w.reshape(shape) for w in scaled.arrays(gain.shape))
            sums = np.empty((4, len(gain) * GROUPS))
            roots.signed_sums(gain.reshape(shape), lower, upper, 2, None, sums)
            gains, losses = (scaled.k * sums[2]).reshape(-1, GROUPS), sums[1].reshape(-1, GROUPS)
            size = np.maximum(gains.sum(axis=1) + losses.sum(axis=1), 1e-300)
            relative = (
                self.widening
                * _FEW_GROUPS
                * np.sqrt(GROUPS)
                * np.std((gains - losses) / size[:, None], axis=1, ddof=1)
            )
            terms, noise = gain * scaled.member(gain > 0) / size[:, None], relative
            if optimum.mixed and optimum.switch:  # thin slices place it, which are hardly more even
                noise = np.maximum(noise, np.linalg.norm(terms, axis=1))
            with np.errstate(divide="ignore", invalid="ignore"):
                errors[i] = np.where(relative > 0, optimum.error(noise * size), 0.0)
            uneven = np.einsum("ij,ij->i", terms, terms) * terms.shape[1] > _UNEVEN
            strict = self.in_reach | (uneven & (self.widening == 1))  # tempering is better then
            faults[i] = _faults(terms, optimum.normalised, strict)
            faults[i, constant & (optimum.switch is None)] = Fault.NONE
            self.relative.append(float(relative.max()))
        return errors, faults


def _faults(terms: Array, both_signs: bool, strict: Mask) -> Faults:
    steepest = np.where(strict, tails.MAX_SHAPE, MAX_SHAPE)
    faults, counts = np.zeros(len(terms), np.int8), []
    for part in (np.maximum(terms, 0), np.maximum(-terms, 0)):
        total, count = part.sum(axis=1), np.count_nonzero(part, axis=1)
        counts.append(total**2 / np.maximum(np.einsum("ij,ij->i", part, part), 1e-300))
        for row in np.flatnonzero(
            tails.stands_out(part.max(axis=1), total, count) & (part.max(axis=1) > 0.002)
        ):
            if tails.pareto_shape(part[row]) > steepest[row]:
                faults[row] = Fault.HEAVY_TAILS
    few = (np.min(counts, axis=0) if both_signs else np.sum(counts, axis=0)) < _MIN_BEYOND
    return np.where(few & (faults == 0), Fault.FEW_BEYOND, faults).astype(np.int8)
