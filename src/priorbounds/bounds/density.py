"""The density of a bet lies between l_b(x) / U(1) and u_b(x) / L(1)."""

from dataclasses import replace
from functools import partial

import numpy as np

from priorbounds._types import Array
from priorbounds.bounds.quantile import quantile
from priorbounds.points.functions import Term
from priorbounds.points.payoffs import Answers, Optimum, Payoffs, by_slope, side_by_side
from priorbounds.points.source import Query, Source

_OFFSETS = np.array([-2.0, -1, 1, 2])


def density(source: Source, term: Term, places: Array) -> Answers:
    """Smoothed by a normal kernel on given points. Quadrature differentiates the masses."""
    if not source.adaptive:
        return source.answer(Query(partial(_smoothed, places=places), term))
    quartiles = source.answer(
        Query(partial(quantile, levels=np.array([0.25, 0.75])), term, rough=True)
    )
    parts = []
    for row, (_, low, high, _) in enumerate(quartiles.values.T):
        spread = np.ptp(np.nan_to_num(quartiles.values[:, row], posinf=high, neginf=low))
        if not 0 < spread < np.inf:
            raise ValueError(
                f"{quartiles.labels[row]} has no density: half its mass is at one value."
            )
        parts.append(_differenced(source, term.entry(row), places, spread / 500, (low + high) / 2))
    return side_by_side(parts, quartiles.shape, quartiles.labels)


def _shares(payoffs: Payoffs, weigh: list[tuple[Array, Array | None]]) -> list[Optimum]:
    """L(g) / U(1) and U(g) / L(1), for each function g, given with any switch at which it jumps."""
    scaled, optima = payoffs.scaled, []
    lower, _, upper, _ = scaled.signed_sums(np.ones_like(payoffs.b))
    for g, switch in weigh:
        sums = scaled.signed_sums(g)
        for sign, part, total in [(-1, sums[0], upper), (1, sums[2], lower)]:
            jump = None if switch is None else partial(np.multiply, switch, sign)
            optima.append(
                Optimum(
                    part / total,
                    scaled,
                    partial(np.multiply, g, sign),
                    by_slope(total),
                    jump,
                    False,
                )
            )
    return optima


def _smoothed(payoffs: Payoffs, places: Array) -> list[Optimum]:
    b, top = payoffs.b, np.broadcast_to(payoffs.weights.top.scaled.member(True), payoffs.b.shape)
    low, high = (
        x.value
        for x in quantile(replace(payoffs, weights=payoffs.weights.top), np.array([0.25, 0.75]))[
            ::2
        ]
    )
    if np.any(high == low):
        raise ValueError("The bet has no density: half its mass is at one value.")
    # Narrower than Silverman's rule, so that the bias is small beside the error.
    width = (0.45 * (high - low) * (top.sum(axis=1) ** 2 / np.square(top).sum(axis=1)) ** -0.2)[
        :, None
    ]
    return _shares(
        payoffs,
        [
            (np.exp(-0.5 * ((b - x) / width) ** 2) / (width * np.sqrt(2 * np.pi)), None)
            for x in places
        ],
    )


def _differenced(source: Source, term: Term, places: Array, step: float, middle: float) -> Answers:
    """Central differences over two widths, of the mass of the nearer tail."""
    sides = np.repeat(np.where(places < middle, 1.0, -1.0), 4)
    cuts = (places[:, None] + step * _OFFSETS).ravel()

    def tails(payoffs: Payoffs) -> list[Optimum]:
        switches = [side * (cut - payoffs.b) for side, cut in zip(sides, cuts, strict=True)]
        return _shares(payoffs, [((switch > 0) * 1.0, switch) for switch in switches])

    found = source.answer(Query(tails, term))
    masses, errors = (x.reshape(len(places), 4, 2) for x in (found.values, found.errors))
    with np.errstate(invalid="ignore"):
        near, far = (
            np.abs(masses[:, 2] - masses[:, 1]) / (2 * step),
            np.abs(masses[:, 3] - masses[:, 0]) / (4 * step),
        )
        values = np.nan_to_num(np.maximum(near + (near - far) / 3, 0), nan=np.inf, posinf=np.inf)
        error = np.nan_to_num(np.abs(near - far)) + errors.sum(axis=1) / step
    return replace(
        found,
        values=values.reshape(-1, 1),
        errors=error.reshape(-1, 1),
        faults=found.faults.reshape(-1, 4, 2).max(axis=1).reshape(-1, 1),
    )
