"""Find the narrow terms of a sum or an envelope of measures, such as the spike beside a slab.

In the whole, no slope need lead to one. Alone, each term can be climbed, and its mode is a hint.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from weakref import WeakKeyDictionary

import numpy as np

from priorbounds._types import Array
from priorbounds.integrate.integrand import Integrand
from priorbounds.measures.distributions import DistributionDensity
from priorbounds.measures.factors import Factor, Part, Pooled
from priorbounds.measures.measure import Measure
from priorbounds.measures.pair import Pair
from priorbounds.measures.space import Space
from priorbounds.sampling.modes import Mode, first_modes
from priorbounds.sampling.target import Target

_NARROW, _FAR = 0.05, 6  # in the standard deviations of another term
_known: WeakKeyDictionary[Pooled, tuple[str, Array]] = WeakKeyDictionary()


def with_spikes(pair: Pair) -> Pair:
    """The pair, with a hint at each term that is much narrower than another, or far from it."""
    hints = [_hints(pair.upper, factor) for factor in dict.fromkeys(pair.pools)]
    return pair.hinted(np.vstack(hints)) if hints else pair


def _hints(measure: Measure, factor: Factor) -> Array:
    space, columns = measure.space, slice(None)
    if isinstance(factor, Part):
        if factor.name in space.fixed:
            return np.empty((0, space.size))
        columns, space = space.slices[factor.name], Space.of(space.parts[factor.name])
        factor = factor.factor
    assert isinstance(factor, Pooled)
    seen, places = _known.get(factor, ("", np.empty(0)))
    if seen != repr(space):  # every posterior of a prior has the same ones
        _known[factor] = _, places = (
            repr(space),
            _places(measure._with(space=space, log_constant=0.0), factor),
        )
    hints = np.full((len(places), measure.space.size), np.nan)
    hints[:, columns] = places
    return hints


def _terms(factors: Iterable[Factor]) -> Iterator[tuple[Factor, ...]]:
    """The products at the bottom of any sums and envelopes among some factors."""
    pools = [factor for factor in factors if isinstance(factor, Pooled)]
    if not pools:
        yield tuple(factors)
    for pool in pools:
        for _, member in pool.members:
            yield from _terms(member)


def _places(measure: Measure, pool: Pooled) -> Array:
    d, target = measure.space.size, Target(Integrand(Pair.around(measure, 1.0)))
    modes = [mode for term in _terms([pool]) for mode in _modes(measure._with(factors=term))]
    apart = [m.place for m in modes if m.converged and not all(_covers(x, m) for x in modes)]
    return target.coordinates(np.reshape(apart, (-1, d)))[0]


def _modes(term: Measure) -> list[Mode]:
    """One mode of a term, if it has any density."""
    target, functions = (
        Target(Integrand(Pair.around(term, 1.0))),
        [getattr(f, "function", None) for f in term.factors],
    )
    medians = [x for f in functions if isinstance(f, DistributionDensity) for x in f.medians()]
    starts = target.unconstrained(np.reshape(medians, (-1, target.size)))
    return first_modes(target.row(0), starts, np.random.default_rng(0))[:1]


def _covers(other: Mode, mode: Mode) -> bool:
    if not other.converged:  # it may be flat
        return False
    widths = np.linalg.svd(np.linalg.solve(other.frame, mode.frame), compute_uv=False)
    return bool(widths[-1] > _NARROW and other.normal(mode.place) > other.height - _FAR**2 / 2)
