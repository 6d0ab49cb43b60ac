"""Whether the terms of a Monte Carlo sum have tails too heavy for its standard error."""

import numpy as np

from priorbounds._types import Array, Mask

#: A Pareto shape above this means an infinite variance.
MAX_SHAPE = 0.5
_MAX_HILL = 0.6


def _tail_length(n: int) -> int:
    return int(min(n / 5, 3 * np.sqrt(n)))


def pareto_shape(terms: Array) -> float:
    """The generalised Pareto shape of the largest positive terms; -inf if they take few values."""
    n = len(terms)
    length = _tail_length(n)
    top = np.partition(terms, n - length - 1)[n - length - 1 :]
    excess = top[top > max(top[0], 0)] - max(top[0], 0)
    if len(np.unique(excess)) < 10:
        return -np.inf
    # ArviZ is slow to import and to fit, so it is spared the tails that moments show to be light.
    excess = np.sort(excess) / excess.max()
    outer = excess @ np.linspace(1, 0, len(excess)) / len(excess)
    if (rough := 2 - excess.mean() / (excess.mean() - 2 * outer)) < 0.3:
        return float(rough)
    from arviz_stats.base import array_stats

    # With so low an efficiency ArviZ fits the top fifth, and zeros make that the excesses alone.
    padded = np.concatenate([np.zeros(4 * len(excess)), excess])
    return float(array_stats.pareto_khat(padded[None], r_eff=1e-12, tail="right"))


def stands_out(largest: Array, total: Array, count: Array) -> Mask:
    """Whether the largest of `count` positive terms is far enough out to call for a fit.

    Under a shape of 1/2 it grows as count^(1/2) times the mean, and is seldom under this line.
    """
    return largest * count > 0.75 * count**0.4 * total


def heavy(terms: Array, bet: Array) -> bool:
    """Whether the positive terms are heavy-tailed, or one of them makes most of the variance."""
    shares = np.maximum(terms, 0) / terms.max()
    if np.count_nonzero(shares) >= 30 and np.sum(shares**2) < 1.5:
        return True
    # Terms such as squares draw on both tails of the bet. Together they would look heavier than
    # either, so the tail that holds the largest is fitted alone.
    high = bet > bet.mean()
    upper = high[np.argmax(terms)]
    shape = pareto_shape(np.where(high == upper, shares, 0))
    return shape > MAX_SHAPE or (shape > 0.25 and _hill(bet if upper else -bet) > _MAX_HILL)


def _hill(values: Array) -> float:
    """Hill's shape of the upper tail, from the median. It runs high, but has half the noise."""
    n = len(values)
    first = n - 1 - _tail_length(n) * 2 // 3
    ordered = np.partition(values, [n // 2, first])
    top = ordered[first:] - ordered[n // 2]
    return float(np.mean(np.log(top[1:] / top[0]))) if len(top) > 30 and top[0] > 0 else 0.0
