"""Find the narrow terms of a sum or an envelope of measures, such as the spike beside a slab.

In the whole, no slope need lead to one. Alone, each term can be climbed, and its mode is a hint.
"""

from __future__ import annotations

from weakref import WeakKeyDictionary

import numpy as np

from priorbounds._types import Array
from priorbounds.integrate.integrand import Integrand
from priorbounds.measures.distributions import DistributionDensity
from priorbounds.measures.factors import Factor, Inside, Part, Pooled, expanded
from priorbounds.measures.measure import Measure
from priorbounds.measures.pair import Pair, bare
from priorbounds.measures.space import Space
from priorbounds.sampling.modes import Mode, first_modes
from priorbounds.sampling.target import Target
from priorbounds.sampling.walls import rounded

_NARROW, _FAR = 0.05, 6  # in the standard deviations of another term
_known: WeakKeyDictionary[Pooled, tuple[str, Array]] = WeakKeyDictionary()


def with_spikes(pair: Pair) -> Pair:
    """The pair, with a hint at each term that is much narrower than another, or far from it."""
    hints = [_hints(pair.upper, factor) for factor in dict.fromkeys(pair.pools)]
    return pair.hinted(np.vstack(hints)) if hints else pair


def spiked(measure: Measure) -> list[Factor]:
    """The sums and upper envelopes among a measure's factors that have such terms."""
    pools = [
        factor
        for factor in dict.fromkeys(Pair.around(measure, 1.0).pools)
        if getattr(bare(factor), "how", "") != "min"
    ]
    return [factor for factor in pools if len(_hints(measure, factor))]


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


def _places(measure: Measure, pool: Pooled) -> Array:
    d, target = measure.space.size, Target(Integrand(Pair.around(measure, 1.0)))
    modes = [mode for _, term in expanded([pool]) for mode in _modes(measure._with(factors=term))]
    apart = [m.place for m in modes if m.converged and not all(_covers(x, m) for x in modes)]
    return target.coordinates(np.reshape(apart, (-1, d)))[0]


def _modes(term: Measure) -> list[Mode]:
    """One mode of a term, if it has any density."""
    target, functions = (
        Target(Integrand(Pair.around(term, 1.0))),
        [getattr(f, "function", None) for f in term.factors],
    )
    medians = [x for f in functions if isinstance(f, DistributionDensity) for x in f.medians()]
    boxes = [[(x.low, x.high) for x in f.space.axes] for f in term.factors if isinstance(f, Inside)]
    middles = [[low / 2 + high / 2 for low, high in box] for box in boxes]
    starts = target.unconstrained(np.reshape(medians or middles, (-1, target.size)))
    found = first_modes(f := target.row(0), starts, np.random.default_rng(0))
    return [rounded(f, mode) for mode in found[:1]]


def _covers(other: Mode, mode: Mode) -> bool:
    if not other.converged:  # it may be flat
        return False
    widths = np.linalg.svd(np.linalg.solve(other.frame, mode.frame), compute_uv=False)
    return bool(widths[-1] > _NARROW and other.normal(mode.place) > other.height - _FAR**2 / 2)
