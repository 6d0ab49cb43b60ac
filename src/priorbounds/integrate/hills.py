"""A short way to the bounds on a mean, for the commonest posteriors: one smooth hill each.

A hill's tails need only be bounded, and polynomials follow it across a cut, so one set of nodes
serves. Any doubt leaves a problem to `Quadrature`, which answers every question on any shape.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cache

import numpy as np

from priorbounds._core.polynomials import Rule
from priorbounds._lazy import lazy
from priorbounds._types import Array, Indices, Mask
from priorbounds.integrate import islands
from priorbounds.integrate.along import Along
from priorbounds.integrate.axis import axis_of
from priorbounds.integrate.covers import Cover, Rough, Searched
from priorbounds.integrate.integrand import Integrand, bet_on
from priorbounds.integrate.settings import attainable
from priorbounds.measures.supports import Real
from priorbounds.points.functions import Term, Values

#: The nodes on a panel at each attempt, and the mass left outside as a share of the tolerance.
_LOOSE, _TIGHT = [(40, 5e-6), (96, 1e-8)], [(64, 1e-6), (128, 1e-10)]
_ON_PLANE = [(48, 1e-4), (96, 1e-8)]
_FIRST, _ONE_LINE = np.zeros(1, np.intp), np.ones(1)
_rule = cache(Rule)


@dataclass(frozen=True)
class Means:
    """For the ``solved`` problems, a ``table`` shaped (field, scalar of the bet, problem).

    The fields are both bounds, with ``moments`` b_N, sigma_N and k_N, and the bounds' errors.
    """

    table: Array
    solved: Mask
    bet: Values


@dataclass(frozen=True, eq=False)
class Hills:
    integrand: Integrand
    rtol: float
    loosest: float = 0.0  # to which a single problem's tolerance may yield to rounding
    _covers: dict[tuple[int, float], Cover] = field(default_factory=dict)

    @lazy
    def searched(self) -> Searched | None:
        """The first probes, unless the densities are known not to be smooth."""
        pair, count = self.integrand.pair, self.integrand.count
        axes, along = pair.space.axes, Along(self.integrand, 0, np.arange(count))
        smooth = all(isinstance(axis, Real) for axis in axes) and pair.gap < 10
        if not smooth or pair.events or pair.atoms or len(pair.hints):
            return None
        if len(axes) == 1:
            return Searched.of(axis_of(axes[0], (), (), (), self.integrand.fineness), count, along)
        rough = Rough(along, axis_of(axes[1], (), (), (), 0))
        return Searched.of(axis_of(axes[0], (), (), (), 0, 80), count, rough)

    @lazy
    @np.errstate(all="ignore")
    def swept(self) -> islands.Sweep | None:
        """A sweep around a single problem, if that is one hill and nothing else."""
        if self.searched is None or not self.searched.plain[0]:
            return None
        cover = self._cover(self._attempts[0], _FIRST)
        if not cover.plane:
            sweep = islands.along_line(self.integrand, cover.top.rough[1:4, 0])
            return sweep if islands.one_peak(*sweep, cover.top.rough[0, 0]) else None
        masses = (cover.densities[0] * np.outer(*[cover.rule.weights] * 2)).ravel()
        lone = masses.sum() > 0 and not islands.on_plane(self.integrand, cover.coordinates, masses)
        return (np.empty(0), np.empty(0)) if lone else None

    @property
    def _attempts(self) -> list[tuple[int, float]]:
        usual = _LOOSE if self.integrand.pair.space.size == 1 else _ON_PLANE
        return _TIGHT if self.rtol < 1e-8 else usual

    def _cover(self, attempt: tuple[int, float], problems: Indices) -> Cover:
        known = self._covers.get(attempt)
        if known is None or not np.array_equal(known.top.lines, problems):
            assert self.searched is not None
            nodes, share = attempt
            share *= self.rtol / (self.integrand.pair.k or 1)
            known = self._covers[attempt] = Cover(self.searched, problems, _rule(nodes), share)
        return known

    def lone_mean(self, term: Term) -> Means | None:
        """The answer to a single problem, if that is one hill and the tolerance is reached."""
        found = self.means(term) if self.swept else None
        return found if found is not None and found.solved[0] else None

    @np.errstate(all="ignore")
    def means(self, term: Term, moments: bool = False) -> Means | None:
        """The answers that reach the tolerance, if any problem is worth an attempt."""
        if self.searched is None:
            return None
        found, left = None, self.searched.plain.nonzero()[0]
        for attempt in self._attempts:
            if not len(left):
                break
            bet, table, good = self._attempt(self._cover(attempt, left), term, 1 + moments)
            if found is None:
                count = self.integrand.count
                found = Means(np.empty((*table.shape[:2], count)), np.zeros(count, bool), bet)
            found.table[..., left], found.solved[left], left = table, good, left[~good]
        return found

    def _attempt(self, cover: Cover, term: Term, power: int) -> tuple[Values, Array, Mask]:
        bet = bet_on(term, self.integrand.pair.space, cover.coordinates)
        k = self.integrand.pair.k or 1.0
        rtol = attainable(self.rtol, self.loosest, cover.top.rough[0, 0])
        b = bet.rows.reshape(len(bet.rows), len(cover.top.lines), -1)
        origin = b[..., b.shape[2] // 2]  # at the medians
        parts = [
            _solve(cover, (row - centre[:, None]).reshape(cover.inner.x.shape), power, k, rtol)
            for row, centre in zip(b, origin, strict=True)
        ]
        (cuts, slopes, spreads, noise), (totals, errors) = (
            np.concatenate([x[..., None, :] for x in same], axis=-2)
            for same in zip(*parts, strict=True)
        )
        errors = errors.sum(axis=0)  # over the measures
        floor = np.maximum(np.abs(cuts[0]), np.abs(cuts[1])) + spreads[1]
        outside = cover.beyond(term, np.array([origin, floor]), power)
        if self.integrand.fineness and self.swept:  # which shows what lies between the nodes
            outside += 4 * cover.misfit(*self.swept) * floor**power
        for p in range(power, -1, -1):
            errors[p] += outside
            outside = outside / floor
        noise += errors[1] + np.abs(cuts) * errors[0] + 1e-14 * floor * totals[-1, 0]
        error = noise / slopes + 1e-2 * rtol * spreads
        good = ((error <= rtol * spreads) & (spreads > 1e-140)).all(axis=(0, 1))
        cuts += origin
        rows = [cuts, error + 4 * np.spacing(np.abs(cuts))]
        if power == 2:
            moments, noise = _moments(origin, totals, errors, k)
            good &= (noise <= rtol).all(axis=0)
            rows.insert(1, moments)
        return bet, np.concatenate(rows), good


def _moments(origin: Array, totals: Array, errors: Array, k: float) -> tuple[Array, Array]:
    """b_N, sigma_N and k_N from the totals of b's powers, and the variance's relative error."""
    lower, upper = totals[0, 0], totals[-1, 0]
    mean, square = totals[-1, 1:] / upper
    std = np.sqrt(square - mean * mean)
    noise = (errors[2] + 2 * np.abs(mean) * errors[1] + square * errors[0]) / (std * std * lower)
    return np.array([origin + mean, std, np.maximum(k * upper / lower, 1)]), noise


def _solve(cover: Cover, b: Array, power: int, k: float, rtol: float) -> tuple[Array, Array]:
    """`Rule.bounds` with the noise from its kinks, and the totals and errors of b's powers."""
    rule, (measures, *shape) = cover.rule, cover.densities.shape
    terms = np.empty((measures, power + 1, *shape))
    terms[:, 0] = cover.densities
    for p in range(power):
        np.multiply(terms[:, p], b, out=terms[:, p + 1])
    on_lines, whole = cover.integrals(terms.reshape(-1, *shape))
    crossing = cover.plane and (b != b[:, :1]).any()
    if cover.plane and not crossing:  # the bet depends on the outer coordinate alone
        terms = on_lines.reshape(measures, power + 1, *cover.top.x.shape)
        b = b[:, 0].reshape(cover.top.x.shape).copy()
    found, gains = rule.bounds(terms, b, rule.weights if crossing else _ONE_LINE, k, rtol / k)
    kinks = cover.across(gains)[1:] if crossing else np.zeros((1, *found.shape[1:]))
    return np.concatenate([found, kinks]), whole.reshape(2, measures, power + 1, -1)
