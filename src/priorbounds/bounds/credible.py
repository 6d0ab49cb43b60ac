"""The shortest credible interval, from any source.

On fixed points one sweep finds it. Quadrature is accurate only where it has refined, and width
is flat about its minimum, so there the search is over how the misses divide between the tails.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from priorbounds._types import Array, Faults
from priorbounds.bounds.quantile import equal_tailed, shortest, shortest_share, split_intervals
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
    coarse = _query(term, level, _LOGITS, rough=True)
    tried = source.answer(
        replace(coarse, question=lambda p: [*coarse.question(p), *shortest_share(p, level)])
    )
    parts = []
    for row, (*ends, share) in enumerate(tried.values.T):
        own, logits, widths = term.entry(row), _LOGITS, _widths(np.array(ends))
        if 1e-6 < share < 1 - 1e-6:  # a sweep of the nodes sees what lies between the logits
            swept = np.log([share / (1 - share)])
            width = _widths(source.answer(_query(own, level, swept, rough=True)).values)
            if width < widths.min():
                place = logits.searchsorted(swept)
                logits, widths = np.insert(logits, place, swept), np.insert(widths, place, width)
        parts.append(_polished(partial(_Intervals.of, source, own, level), logits, widths))
    return side_by_side(parts, tried.shape, tried.labels)


def _query(term: Term, level: float, logits: Array, rough: bool = False) -> Query:
    shares = 1 / (1 + np.exp(-logits))
    return Query(partial(split_intervals, level=level, shares=shares), term, rough=rough)


def _widths(ends: Array) -> Array:
    with np.errstate(invalid="ignore"):
        widths = ends.ravel()[1::2] - ends.ravel()[::2]
    return np.where(np.isnan(widths), np.inf, widths)


@dataclass(frozen=True)
class _Intervals:
    """Those of one scalar at some logits, shaped (logit, end). Beside a gap in the support, or
    where floats are sparse, quadrature may have ``failed`` on some, whose errors then show it."""

    ends: Array
    errors: Array
    faults: Faults
    failed: AccuracyError | None = None

    @classmethod
    def of(cls, source: Source, term: Term, level: float, logits: Array) -> _Intervals:
        try:
            found = source.answer(_query(term, level, logits))
        except AccuracyError as error:
            if (near := error.estimate) is None:
                raise
            ends, errors = (
                np.column_stack([*near]),
                np.column_stack([near.lower_error, near.upper_error]),
            )
            return cls(ends, errors, np.zeros(ends.shape, np.int8), error)
        return cls(
            found.values.reshape(-1, 2), found.errors.reshape(-1, 2), found.faults.reshape(-1, 2)
        )

    def one(self, index: int, blur: Array) -> Answers:
        ends, errors = self.ends[index], self.errors[index]
        if self.failed and not errors.max() <= 1e-5 * (ends[1] - ends[0]):
            raise self.failed
        return Answers(ends[:, None], (errors + blur)[:, None], self.faults[index, :, None], (), [])


def _polished(at: Callable[[Array], _Intervals], logits: Array, widths: Array) -> Answers:
    """The shortest interval, from the rough widths at some rising logits."""
    close = widths <= 1.02 * widths.min()  # as far as rough widths can tell
    if not (close[0] or close[-1]):
        return _between(at, logits, widths)
    # The density may be greatest at an end of its support, or so near one as to seem it.
    wanted = logits[np.convolve(close, np.ones(3), "same") > 0]
    logits = np.concatenate([-_DEEP[::-1]] * int(close[0]) + [wanted] + [_DEEP] * int(close[-1]))
    tried = at(logits)
    widths, noise = _widths(tried.ends), tried.errors.sum(axis=1)
    least = widths - noise <= (widths + noise).min()
    for order in (np.arange(len(logits)), np.arange(len(logits))[::-1]):
        if least[end := order[0]] and np.isinf(logits[end]):
            wider = order[np.argmin(least[order])]  # the true ends lie short of this one's
            return tried.one(end, np.abs(tried.ends[wider] - tried.ends[end]))
    finite = np.isfinite(logits)
    return _between(at, logits[finite], widths[finite])


def _between(at: Callable[[Array], _Intervals], logits: Array, widths: Array) -> Answers:
    """Close in on the least width, by a quartic through five where it is smooth."""
    best = int(np.clip(np.argmin(widths), 1, len(widths) - 2))
    centre, step = logits[best], (logits[best + 1] - logits[best - 1]) / 4
    for _ in range(40):
        tried = at(centre + step * _STENCIL)
        width, noise = _widths(tried.ends), tried.errors.sum(axis=1)
        if not np.isfinite(width).all():
            return tried.one(2, np.zeros(2))
        if tried.failed:  # the search has closed in on a gap, which one neighbour lies across
            moves = np.abs(np.diff(tried.ends, axis=0))
            best = int(np.argmin(width + 2 * noise))
            return tried.one(best, 2 * np.median(moves, axis=0))
        if _on_atoms(tried.ends, best := _narrowest(width)):
            return tried.one(best, np.zeros(2))
        shift, doubt = _least(width, noise.max())
        centre, blur = centre + step * shift, doubt * np.ptp(tried.ends, axis=0) / 4
        if np.ptp(width) < 300 * noise.max() or blur.max() < 10 * noise.max():
            break
        step *= 1.0 if abs(shift) == 2 else float(np.clip(2 * doubt, 0.1, 0.5))
    last = at(np.array([centre]))
    if _widths(last.ends)[0] > width[best] + noise[best] + last.errors.sum():
        return tried.one(best, blur)
    return last.one(0, blur)


def _narrowest(width: Array) -> int:
    """Of the least of five widths, the nearest to the middle."""
    return int(np.lexsort([np.abs(_STENCIL), width])[0])


def _on_atoms(ends: Array, best: int) -> bool:
    """Whether an interval stays exactly as it is at the next logit."""
    return bool(np.count_nonzero((ends == ends[best]).all(axis=1)) > 1)


def _least(width: Array, noise: float) -> tuple[float, float]:
    """Where five widths are least, in steps from the middle one, and how well that is known."""
    best, bend = _narrowest(width), np.diff(width, 2)
    if best in (0, 4) or bend.min() <= 0.5 * bend.max():
        return float(_STENCIL[best]), 1.0
    slope = np.polynomial.Polynomial.fit(_STENCIL, width - width[best], 4, domain=[-1, 1]).deriv()
    shift = _STENCIL[best]
    for _ in range(5):
        shift -= slope(shift) / slope.deriv()(shift)
    return float(shift), min(1.0, (2 * noise + abs(np.diff(width, 4)[0])) / bend.min())
