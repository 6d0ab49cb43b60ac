"""The shortest credible interval, from any source.

On fixed points one sweep finds it. Quadrature is accurate only where it has refined, and width
is flat about its minimum, so there the search is over how the misses divide between the tails.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from priorbounds._types import Array
from priorbounds.bounds.quantile import equal_tailed, shortest, split_intervals
from priorbounds.errors import AccuracyError
from priorbounds.points.functions import Term
from priorbounds.points.payoffs import Answers, side_by_side
from priorbounds.points.source import Query, Source

_LOGITS = np.array([-14, -9, -6, -4, *np.linspace(-3, 3, 9), 4, 6, 9, 14])
_DEEP = np.array([18, 22, 26, np.inf])
_STENCIL = np.arange(-2.0, 3)


def shortest_interval(source: Source, term: Term, level: float, lenient: bool = False) -> Answers:
    if not source.adaptive:
        return source.answer(Query(partial(shortest, level=level), term, lenient=lenient))
    if level in (0, 1):
        return source.answer(Query(partial(equal_tailed, level=level), term))
    tried = source.answer(_query(term, level, _LOGITS, rough=True))
    parts = [_polished(source, term.entry(i), level, x) for i, x in enumerate(_widths(tried).T)]
    return side_by_side(parts, tried.shape, tried.labels)


def _widths(intervals: Answers) -> Array:
    with np.errstate(invalid="ignore"):
        widths = intervals.values[1::2] - intervals.values[::2]
    return np.where(np.isnan(widths), np.inf, widths)


def _query(term: Term, level: float, logits: Array, rough: bool = False) -> Query:
    return Query(
        partial(split_intervals, level=level, shares=1 / (1 + np.exp(-logits))), term, rough=rough
    )


def _polished(source: Source, term: Term, level: float, widths: Array) -> Answers:
    """The shortest interval, from the rough widths at `_LOGITS`."""
    close = widths <= 1.02 * widths.min()  # as far as rough widths can tell
    if not (close[0] or close[-1]):
        return _between(source, term, level, _LOGITS, widths)
    # The density may be greatest at an end of its support, or so near one as to seem it.
    wanted = np.convolve(close, np.ones(3), "same") > 0
    logits = np.concatenate(
        [-_DEEP[::-1][: 4 * int(close[0])], _LOGITS[wanted], _DEEP[: 4 * int(close[-1])]]
    )
    try:
        answers = source.answer(_query(term, level, logits))
        tried = replace(answers, faults=0 * answers.faults).bounds(logits.shape)
    except AccuracyError as error:  # floats are sparse at some ends, which the errors show
        tried = error.estimate
    ends, noise = np.array([tried.lower, tried.upper]), tried.lower_error + tried.upper_error
    with np.errstate(invalid="ignore"):
        widths = np.nan_to_num(ends[1] - ends[0], nan=np.inf, posinf=np.inf)
    least = widths - noise <= (widths + noise).min()
    for order in (np.arange(len(logits)), np.arange(len(logits))[::-1]):
        if least[end := order[0]] and np.isinf(logits[end]):
            found = source.answer(_query(term, level, logits[[end]]))
            wider = order[np.argmin(least[order])]  # the true ends lie short of this one's
            return replace(found, errors=found.errors + np.abs(ends[:, [wider]] - ends[:, [end]]))
    finite = np.isfinite(logits)
    return _between(source, term, level, logits[finite], widths[finite])


def _between(source: Source, term: Term, level: float, logits: Array, widths: Array) -> Answers:
    """Close in on the least width, by a quartic through five where it is smooth."""
    best = int(np.clip(np.argmin(widths), 1, len(widths) - 2))
    centre, step = logits[best], (logits[best + 1] - logits[best - 1]) / 4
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
