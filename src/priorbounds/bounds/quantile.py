"""The ranges of quantiles and of the distribution function, and credible intervals."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from priorbounds._core import quantiles
from priorbounds._types import Array
from priorbounds.bounds.hulls import Coverage
from priorbounds.bounds.probability import from_masses
from priorbounds.points.functions import Term
from priorbounds.points.ordered import order_of
from priorbounds.points.payoffs import Optimum, Payoffs, one_after_another
from priorbounds.points.source import Query, Source
from priorbounds.points.weights import CAP, Weights
from priorbounds.results import Bounds


def at_each(
    source: Source, question: Callable[[Payoffs, Array], list[Optimum]], term: Term, numbers: Array
) -> Bounds:
    """`cdf` or `quantile` at each of some numbers.

    One sort serves them all, unless the source chooses points or a member for each. Then each would
    slow the others, so they are asked a few at a time.
    """
    size = 8 if source.adaptive else 1 if source.restricted else max(numbers.size, 1)
    parts = [
        source.answer(Query(partial(_at, question, numbers.ravel()[start : start + size]), term))
        for start in range(0, max(numbers.size, 1), size)
    ]
    return one_after_another(parts).bounds(numbers.shape)


def _at(
    question: Callable[[Payoffs, Array], list[Optimum]], numbers: Array, payoffs: Payoffs
) -> list[Optimum]:
    return question(payoffs, numbers)


def cdf(payoffs: Payoffs, cuts: Array) -> list[Optimum]:
    """Bounds on P(b <= x) for each x in ``cuts``."""
    masses = np.empty((len(cuts), 4, len(payoffs.b)))
    quantiles.split(*payoffs.ordered.tables, _for_rows(cuts, payoffs), masses)
    if payoffs.scaled.infinite is not None:
        masses[:, 2:][masses[:, 2:] >= CAP] = np.inf

    def at(x: float, sums: Array) -> list[Optimum]:
        return from_masses(sums, payoffs.scaled, lambda: payoffs.b <= x, lambda: x - payoffs.b)

    return [optimum for x, sums in zip(cuts, masses, strict=True) for optimum in at(x, sums)]


def quantile(payoffs: Payoffs, levels: Array) -> list[Optimum]:
    """Bounds on inf{x : P(b <= x) >= q} for each q in ``levels``."""
    lower, upper = (_one_side(payoffs, levels, side) for side in (0, 1))
    return [optimum for pair in zip(lower, upper, strict=True) for optimum in pair]


def equal_tailed(payoffs: Payoffs, level: float) -> list[Optimum]:
    """The interval that leaves at most (1 - level) / 2 on each side, under every member."""
    tail = np.array([(1 - level) / 2])
    return _one_side(payoffs, tail, 0) + _one_side(payoffs, 1 - tail, 1)


def shortest(payoffs: Payoffs, level: float) -> list[Optimum]:
    """The shortest interval that has probability at least ``level`` under every member."""
    search = partial(_sweep, payoffs, level)
    return _ends(payoffs, level, search(None), search)


def _ends(
    payoffs: Payoffs, level: float, ends: Array, errors: Callable[[Array], Array]
) -> list[Optimum]:
    b, low, high = payoffs.b, ends[0, :, None], ends[1, :, None]

    def switch() -> Array:
        return np.asarray(np.maximum(low - b, b - high))

    def gain() -> Array:
        return np.asarray(level - ((b >= low) & (b <= high)))

    def end(side: int) -> Optimum:
        return Optimum(
            ends[side],
            payoffs.scaled,
            gain,
            lambda noise: errors(noise)[side],
            switch,
            mixed=True,
            among=lambda members: _shortest_among(payoffs, level, np.array(members))[side],
        )

    return [end(0), end(1)]


def _shortest_among(payoffs: Payoffs, level: float, members: Array) -> list[Optimum]:
    """`shortest` for some members, whose weights are those of the one that it suits least."""
    b, order = payoffs.b, order_of(payoffs.b, payoffs.sorts)
    rows = [Coverage(b[i, own], members[:, i, own]) for i, own in enumerate(order)]
    ends = np.array([row.shortest(level) for row in rows]).T
    inside = (b >= ends[0, :, None]) & (b <= ends[1, :, None])
    worst = (np.einsum("mrp,rp->mr", members, inside) / members.sum(axis=2)).argmin(axis=0)
    payoffs = replace(payoffs, weights=Weights(members[worst, np.arange(len(b))]))

    def errors(noise: Array) -> Array:
        shares = noise / payoffs.scaled.member(False).sum(axis=1)
        return np.array([row.errors(level, x) for row, x in zip(rows, shares, strict=True)]).T

    return _ends(payoffs, level, ends, errors)


def shortest_share(payoffs: Payoffs, level: float) -> list[Optimum]:
    """The share at which `split_intervals` gives `shortest`, as a by-product."""
    share = _sweep(payoffs, level, None)[2]
    return [Optimum(share, payoffs.scaled, lambda: 0 * payoffs.b, np.zeros_like, judged=False)]


def _sweep(payoffs: Payoffs, level: float, noise: Array | None) -> Array:
    found = np.empty((3, len(payoffs.b)))
    quantiles.shortest(*payoffs.ordered.tables, np.array([[level]]), noise, found)
    return found


def split_intervals(payoffs: Payoffs, level: float, shares: Array) -> list[Optimum]:
    """The intervals among which `shortest` chooses, by the share of their misses on the left.

    An end with (1 - a) L + a U beyond it equal to p (1 - a) L(1) is a bound on the quantile at
    p (1 - a), in the class whose upper measure is a mixture of U and L.
    """
    return [
        _one_side(payoffs, np.array([1 - tail if side else tail]), side, level / (1 - tail))[0]
        for share in shares
        for side, tail in enumerate((1 - level) * np.array([share, 1 - share]))
    ]


def _for_rows(numbers: Array, payoffs: Payoffs) -> Array:
    return np.repeat(numbers[:, None], len(payoffs.b), axis=1)


def _search(payoffs: Payoffs, levels: Array, side: int, mix: float) -> Array:
    # Where L is void a member may sit on one point, whatever the level.
    levels = np.where(payoffs.scaled.void, float(side), levels)
    found = np.empty_like(levels)
    quantiles.quantiles(*payoffs.ordered.tables, levels, side, found, mix)
    return found


def _one_side(payoffs: Payoffs, levels: Array, side: int, mix: float = 1.0) -> list[Optimum]:
    b, weights, sign = payoffs.b, payoffs.scaled.narrowed(mix), 1 - 2 * side

    def optimum(q: float, x: Array) -> Optimum:
        def error(noise: Array) -> Array:
            """Woodruff's method: the spread of the quantiles at the levels that noise allows."""
            masses = np.empty((1, 4, len(b)))
            quantiles.split(*payoffs.ordered.tables, x[None], masses, mix)
            shift = 1.96 * noise / (masses[0, 2 - 2 * side] + masses[0, 1 + 2 * side])
            low, high = _search(payoffs, np.clip([q - shift, q + shift], 0, 1), side, mix)
            longer = np.maximum(high - x, x - low)  # tails are lopsided, so it counts twice
            return np.asarray((high - low + longer) / (3 * 1.96))

        def gain() -> Array:
            return np.where(b <= x[:, None], sign * (1 - q), -sign * q)

        found = Optimum(
            x,
            weights,
            gain,
            error,
            lambda: sign * (x[:, None] - b),
            among=partial(_quantile_among, payoffs, q, side),
            onward=None if side else lambda: np.where(b < x[:, None], 1 - q, -q),
        )
        if payoffs.tails is None or 0 < q < 1 or weights.void.all():
            return found
        return found.unless(np.ones(len(b), bool), payoffs.tails.ends(int(q == side))[int(q)])

    return list(map(optimum, levels, _search(payoffs, _for_rows(levels, payoffs), side, mix)))


def _quantile_among(payoffs: Payoffs, q: float, side: int, members: Sequence[Array]) -> Optimum:
    """The furthest quantile of some members, the latest of any that tie."""
    latest, level, b = np.array(members[::-1]), np.array([q]), payoffs.b
    each = (replace(payoffs, weights=Weights(member)) for member in latest)
    ends = np.array([_search(own, _for_rows(level, own), side, 1.0)[0] for own in each])
    best = ends.argmax(axis=0) if side else ends.argmin(axis=0)
    weights = Weights(latest[best, np.arange(len(b))])
    return _one_side(replace(payoffs, weights=weights), level, side)[0]
