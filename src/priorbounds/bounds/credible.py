"""The shortest credible interval, from any source.

On fixed points one sweep finds it. Quadrature is accurate only where it has refined, and width
is flat about its minimum, so there the search is over how the misses divide between the tails.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from priorbounds._types import Array
from priorbounds.bounds.quantile import equal_tailed, shortest, split_intervals
from priorbounds.points.functions import Term
from priorbounds.points.payoffs import Answers, side_by_side
from priorbounds.points.source import Query, Source

_LOGITS = np.array([-14, -9, -6, -4, *np.linspace(-3, 3, 9), 4, 6, 9, 14])
_STENCIL = np.arange(-2.0, 3)


def shortest_interval(source: Source, term: Term, level: float, lenient: bool = False) -> Answers:
    if not source.adaptive:
        return source.answer(Query(partial(shortest, level=level), term, lenient=lenient))
    if level in (0, 1):
        return source.answer(Query(partial(equal_tailed, level=level), term))
    tried = source.answer(_query(term, level, _LOGITS, rough=True))
    parts = []
    for row in range(len(tried.labels)):
        with np.errstate(invalid="ignore"):
            widths = np.nan_to_num(tried.values[1::2, row] - tried.values[::2, row], nan=np.inf)
        parts.append(_polished(source, term.entry(row), level, widths))
    return side_by_side(parts, tried.shape, tried.labels)


def _query(term: Term, level: float, logits: Array, rough: bool = False) -> Query:
    shares = (1 + np.tanh(logits / 2)) / 2
    return Query(partial(split_intervals, level=level, shares=shares), term, rough=rough)


def _polished(source: Source, term: Term, level: float, widths: Array) -> Answers:
    """Close in on the least width, by a quartic through five where it is smooth."""
    best = int(np.argmin(widths))
    for end in (0, -1):  # a density that is greatest at an end of its support
        if widths[end] == widths[best]:
            found = source.answer(_query(term, level, np.inf * _LOGITS[[end]]))
            if found.values.item(1) - found.values.item(0) <= widths[end] * (1 + 1e-4):
                return found
    best = int(np.clip(best, 1, len(widths) - 2))
    centre, step = _LOGITS[best], (_LOGITS[best + 1] - _LOGITS[best - 1]) / 4
    for _ in range(40):
        found = source.answer(_query(term, level, centre + step * _STENCIL))
        ends, errors = found.values.reshape(5, 2), found.errors.reshape(5, 2)
        width, noise = ends[:, 1] - ends[:, 0], errors.sum(axis=1).max()
        if not np.isfinite(width).all():
            return source.answer(_query(term, level, np.array([centre])))
        shift, doubt = _least(width, noise)
        centre, blur = centre + step * shift, doubt * np.ptp(ends, axis=0) / 4
        if np.ptp(width) < 300 * noise or blur.max() < 10 * noise:
            break
        step *= 1.0 if abs(shift) == 2 else float(np.clip(2 * doubt, 0.1, 0.5))
    found = source.answer(_query(term, level, np.array([centre])))
    return replace(found, errors=found.errors + blur[:, None])


def _least(width: Array, noise: float) -> tuple[float, float]:
    """Where five widths are least, in steps from the middle one, and how well that is known."""
    best = int(np.argmin(width))
    bend = np.diff(width, 2)
    if best in (0, 4) or bend.min() <= 0.5 * bend.max():
        return float(_STENCIL[best]), 1.0
    slope = np.polynomial.Polynomial.fit(_STENCIL, width - width[best], 4, domain=[-1, 1]).deriv()
    shift = _STENCIL[best]
    for _ in range(5):
        shift -= slope(shift) / slope.deriv()(shift)
    return float(shift), min(1.0, (2 * noise + abs(np.diff(width, 4)[0])) / bend.min())
