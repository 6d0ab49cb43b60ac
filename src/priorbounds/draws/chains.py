"""Markov chains as a source of points: Monte Carlo errors, and whether to believe them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from priorbounds import _checks
from priorbounds._core import chains
from priorbounds._types import Array, Faults, Mask
from priorbounds.draws import tails
from priorbounds.draws.containers import Draws
from priorbounds.draws.copies import widening
from priorbounds.points.finite import FiniteSpace
from priorbounds.points.payoffs import Optimum, Payoffs
from priorbounds.points.weights import Scaled, weights_of
from priorbounds.results import Fault

MAX_RHAT = 1.05
MIN_EFFECTIVE = 50
#: Effective draws needed on each side of a bound. Coverage fails at about 5.
MIN_BEYOND = 10


@dataclass(frozen=True, eq=False)
class Chains(FiniteSpace):
    """Weighted draws. ``base`` holds the weights that make them the fitted posterior, if any.

    Under another prior, ``unseen`` holds the mass that is missing beside each, over its weight.
    """

    draws: Draws
    base: Array | None
    unseen: Array | None

    def judge(self, payoffs: Payoffs, optima: Sequence[Optimum]) -> tuple[Array, Faults]:
        errors, faults = super().judge(payoffs, optima)
        rhat = np.empty(len(payoffs.b))
        chains.mixing(np.ascontiguousarray(payoffs.b), self.draws.starts, rhat)
        shared = np.where(rhat > MAX_RHAT, Fault.DISAGREE, Fault.NONE)
        if self.draws.divergences:
            shared[:] = Fault.DIVERGENT
        for i, optimum in enumerate(optima):
            noise, own = self.noise(optimum, payoffs.b)
            with np.errstate(divide="ignore", invalid="ignore"):
                errors[i] = optimum.error(noise)
            faults[i] = np.maximum(own, shared)
            faults[i, (rhat == 0) & (own > 0)] = Fault.CONSTANT
        return errors, faults

    def noise(self, optimum: Optimum, b: Array) -> tuple[Array, Faults]:
        """The standard error of an optimum's sum of gains, and the fault of each row."""
        gain, w = np.ascontiguousarray(optimum.gain()), optimum.weights
        found = np.empty((12, len(gain)))
        chains.chain_noise(gain, w.lower, w.upper, w.k, self.base, self.draws.starts, found)
        noise, independent, rhat = found[:3]
        if self.draws.copies is not None:
            noise = noise * widening(gain * w.member(gain > 0), self.draws.copies)
        largest, total, count, effective = found[3:11].reshape(4, 2, -1)
        with np.errstate(divide="ignore", invalid="ignore"):
            efficiency = np.nan_to_num((independent / noise) ** 2, nan=1.0)
        faults = np.zeros(len(gain), np.int8)
        beyond = effective.min(axis=0) if optimum.normalised else effective.sum(axis=0)
        faults[beyond * np.minimum(efficiency, 1) < MIN_BEYOND] = Fault.FEW_BEYOND
        if optimum.mixed and optimum.switch is None and w.upper is not None:
            faults[_rests_on_few(gain, w)] = Fault.FEW_BEYOND
        for side, row in zip(*np.nonzero(tails.stands_out(largest, total, count)), strict=True):
            terms = (
                gain[row]
                * np.broadcast_to(w.member(bool(side == 0)), gain.shape)[row]
                * (-1 if side else 1)
            )
            if tails.heavy(terms, b[row]):
                faults[row] = Fault.HEAVY_TAILS
        if self.unseen is not None:
            missing = np.einsum("ij,j", np.abs(gain) * w.member(gain > 0), self.unseen)
            faults[missing > noise] = Fault.UNSEEN
            noise = np.hypot(noise, missing)
        faults[efficiency * gain.shape[1] < MIN_EFFECTIVE] = Fault.SLOW
        faults[rhat > MAX_RHAT] = Fault.DISAGREE
        # The variance is itself an estimate, and is too small just when the bound is too narrow.
        return noise * (1 + 1.2 / np.maximum(found[11] * np.minimum(efficiency, 1), 2)), faults

    def fixing(self, values: Mapping[str, Any]) -> Self:
        fixed = super().fixing(values)
        if fixed.weights.live is not None and not fixed.weights.live.any():
            raise ValueError(
                f"No draw has exactly {values}. Draws can fix only a discrete parameter: "
                "condition on a narrow range of a continuous one instead."
            )
        return fixed

    def shared(self) -> dict[str, Any]:
        """The fields, for another class on the same draws."""
        return {field.name: getattr(self, field.name) for field in fields(Chains)}

    def describe(self) -> str:
        return f"{self.draws}, {self._class()}"


def _rests_on_few(gain: Array, weights: Scaled) -> Mask:
    """Whether a mixture may put much of its mass on one draw at its cut, which shows no gain."""
    tied = np.abs(gain) < 1e-6 * np.abs(gain).mean(axis=1, keepdims=True)
    heaviest = (weights.member(True) * tied).max(axis=1)
    return np.asarray(heaviest * MIN_EFFECTIVE > weights.member(gain > 0).sum(axis=1))


def chains_of(draws: Draws, k: float, log_weights: Any) -> Chains:
    """The class from the fitted posterior, as a probability measure, to k times it."""
    n = int(draws.starts[-1])
    log_weights = draws.log_weights if log_weights is None else log_weights
    logs = None if log_weights is None else _log_weights(draws, log_weights)
    weights = weights_of(logs, None, k, logs is not None, n)
    scaled = weights.base.scaled
    total = n if scaled.lower is None else scaled.lower.sum()
    base = None if logs is None or scaled.lower is None else scaled.lower / total
    log_scale = -float(np.log(total) + scaled.log_scale[0])
    return Chains(draws.points, replace(weights, log_scale=log_scale), draws, base, None)


def _log_weights(draws: Draws, log_weights: Any) -> Array:
    logs, n = _checks.floats(log_weights, "log_weights"), int(draws.starts[-1])
    shapes = [(n,), (len(draws.starts) - 1, int(draws.starts[1]))]
    if logs.shape not in shapes or logs.size != n:
        raise ValueError(
            f"log_weights has shape {logs.shape}, but needs a value for each draw: "
            f"shape {shapes[1]} or {shapes[0]}."
        )
    remedy = "Each must be a number, or -inf for no weight."
    _checks.refuse(~(logs < np.inf), logs, "log_weights is NaN or infinite", remedy)
    return logs.ravel() if draws.order is None else logs.ravel()[draws.order]
