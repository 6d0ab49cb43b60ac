"""The spatial mark-recapture model of Taraldsen, Tufto and Lindqvist (2021), section 4.2.

Animals move by Brownian motion with variance ``sigma``^2 a day along each axis, and live for
exponential times. On a sampling day, one within ``radius`` of a trap is caught, marked and let go.

The paths are integrated out. With T the chance of being in one trap's disc on one day, from
another's on an earlier day, the chance H that it is the first recapture solves H = T - T H.

Limits: discs must not overlap, and must be small beside a day's movement, since each is treated
as one point. The radius may be at most 0.7 sigma root(shortest gap between days). Traps times the
days in one period of the schedule may be at most 1500; a schedule that does not repeat is one
period.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev

from priorbounds import _checks
from priorbounds._lazy import lazy
from priorbounds._progress import Progress
from priorbounds._types import Array, Indices
from priorbounds.families.common import observations, positive

_MAX_BLOCK = 1500
_MAX_KERNEL = 4e7
_LOG_LIFETIMES = np.linspace(-4, 30, 341)  # in units of the shortest gap between days


@dataclass(frozen=True, eq=False)
class Survey:
    """``traps`` holds an (x, y) for each, and ``days`` the rising times of the checks."""

    traps: Array
    days: Array

    def __post_init__(self) -> None:
        traps, days = np.array(_checks.floats(self.traps, "traps")), observations(self.days, "days")
        _checks.finite(traps, "traps")
        if traps.ndim != 2 or traps.shape[1] != 2 or not len(traps):
            raise ValueError(f"traps has shape {traps.shape}, but needs an (x, y) for each trap.")
        if len(days) < 2 or np.any(np.diff(days) <= 0):
            raise ValueError("days must hold at least two times, each later than the last.")
        vars(self).update(traps=traps, days=days)

    @lazy
    def _squares(self) -> Array:
        return np.asarray(np.square(self.traps[:, None] - self.traps).sum(axis=2))

    @lazy
    def _period(self) -> int:
        """The fewest sampling days after which the gaps between them repeat."""
        gaps = np.diff(self.days)
        return next(
            p
            for p in range(1, len(gaps) + 2)
            if p > len(gaps) or (2 * p <= len(gaps) and np.allclose(gaps[p:], gaps[:-p], 1e-9, 0))
        )

    def _check_discs(self, radius: float) -> None:
        nearest = np.sqrt(np.min(self._squares + np.diag(np.full(len(self.traps), np.inf))))
        if 2 * radius > nearest:
            raise ValueError(
                f"Discs of radius {radius:g} overlap: two traps are {nearest:g} apart."
            )

    def simulate(
        self, animals: int, *, sigma: float, radius: float, lifetime: float, rng: Any = None
    ) -> list[Indices]:
        """A capture history for each marked animal: rows of (index of the day, index of the trap).

        Each is first caught at a trap and on a day chosen at random.
        """
        sigma, radius, lifetime = (
            positive(sigma, "sigma"),
            positive(radius, "radius"),
            positive(lifetime, "lifetime"),
        )
        self._check_discs(radius)
        generator, histories = np.random.default_rng(rng), []
        for _ in range(_checks.count(animals, "animals")):
            day, trap = generator.integers([len(self.days), len(self.traps)])
            last = np.searchsorted(self.days, self.days[day] + generator.exponential(lifetime))
            angle, steps = generator.uniform(0, 2 * np.pi), np.diff(self.days[day:last])[:, None]
            start = self.traps[trap] + radius * np.sqrt(generator.random()) * np.array(
                [np.cos(angle), np.sin(angle)]
            )
            path = start + np.cumsum(
                sigma * np.sqrt(steps) * generator.standard_normal((len(steps), 2)), axis=0
            )
            caught = np.argwhere(np.square(path[:, None] - self.traps).sum(axis=2) < radius**2)
            histories.append(np.vstack([[day, trap], caught + np.array([day + 1, 0])]))
        return histories

    def first_recaptures(self, sigma: float, radius: float) -> Array:
        """H for an animal that never dies, shaped (day in its period, trap, days on from the start
        of that period, trap)."""
        p, traps = self._period, len(self.traps)
        periods = -(-len(self.days) // p)
        later = self.days[:p] + np.arange(periods)[:, None] * (
            self.days[p % len(self.days)] - self.days[0]
        )
        waits = later[:, None, :] - self.days[:p, None]  # (period, from, to)
        variance = (sigma**2 * np.abs(waits) + radius**2 / 2)[:, :, None, :, None]
        direct = radius**2 / (2 * variance) * np.exp(-self._squares[:, None, :] / (2 * variance))
        direct = (direct * (waits > 0)[:, :, None, :, None]).reshape(periods, p * traps, -1)
        # As power series in the period, H = T / (1 + T). Damping keeps long waits from wrapping.
        length, damping = (
            1 if periods == 1 else 2 * periods,
            (1e-4 ** (np.arange(periods) / periods))[:, None, None],
        )
        series = np.fft.rfft(direct * damping, length, axis=0)
        first = (
            np.fft.irfft(np.linalg.solve(np.eye(p * traps) + series, series), length, axis=0)[
                :periods
            ]
            / damping
        )
        first = np.where(direct > 1e-8, np.clip(first, 1e-3 * direct, direct), direct)
        return np.asarray(
            np.moveaxis(first.reshape(periods, p, traps, p, traps), 0, 2).reshape(
                p, traps, -1, traps
            )
        )

    def likelihood(self, histories: Sequence[Any], *, sigma: Any, radius: Any) -> Likelihood:
        """The log likelihood of "lifetime", "sigma" and "radius", given each first capture.

        ``sigma`` and ``radius`` are each a (low, high) range, outside which it is -inf.
        """
        from scipy.interpolate import CubicSpline

        ranges = np.log(
            [
                [positive(end, name) for end in ends]
                for name, ends in [("sigma", sigma), ("radius", radius)]
            ]
        )
        if (
            ranges.shape != (2, 2)
            or np.any(np.diff(ranges) <= 0)
            or np.any(np.diff(ranges) > np.log(6))
        ):
            raise ValueError(
                "sigma and radius must each be a (low, high), with high at most 6 times low."
            )
        self._check_discs(radius[1])
        shortest, block = np.diff(self.days).min(), self._period * len(self.traps)
        if radius[1] > 0.7 * sigma[0] * np.sqrt(shortest):
            raise ValueError(
                f"The radius may reach {radius[1]:g}, "
                f"past the limit of {0.7 * sigma[0] * np.sqrt(shortest):.3g} "
                "for the least sigma and the shortest gap between days. Narrow the ranges."
            )
        if block > _MAX_BLOCK or block * len(self.days) * len(self.traps) > _MAX_KERNEL:
            raise ValueError(
                f"{len(self.traps)} traps on a schedule of "
                f"{len(self.days)} days that repeats after "
                f"{self._period} are past the limit. Use fewer traps or days, "
                "or a regular schedule."
            )
        captures = _Captures(self, histories)
        nodes = [chebyshev.chebpts1(n) for n in (9, 5)]
        sigmas, radii = (
            np.exp(low + (high - low) * (x + 1) / 2)
            for x, (low, high) in zip(nodes, ranges, strict=True)
        )
        table = np.empty((9, 5, len(_LOG_LIFETIMES)))
        with Progress("recapture kernels", 45, "kernel") as progress:
            for i, j in np.ndindex(9, 5):
                table[i, j] = captures.log_chances(
                    self.first_recaptures(sigmas[i], radii[j]), shortest * np.exp(_LOG_LIFETIMES)
                )
                progress.advance(1)
        inverses = [np.linalg.inv(chebyshev.chebvander(x, len(x) - 1)) for x in nodes]
        coefficients = np.einsum("ai,bj,ijl->lab", *inverses, table)
        return Likelihood(
            CubicSpline(_LOG_LIFETIMES + np.log(shortest), coefficients),
            ranges,
            captures.days_alive,
        )


class _Captures:
    """What the likelihood needs of the histories: each recapture, and each last capture."""

    def __init__(self, survey: Survey, histories: Sequence[Any]) -> None:
        own = [_checks.floats(history, "histories") for history in histories]
        for i, history in enumerate(own):
            sound = (
                history.ndim == 2
                and history.shape[1] == 2
                and len(history)
                and np.all(history % 1 == 0)
            )
            if not (
                sound
                and np.all((history >= 0) & (history < [len(survey.days), len(survey.traps)]))
                and np.all(np.diff(history[:, 0]) > 0)
            ):
                raise ValueError(
                    f"histories[{i}] must be rows of (index of the day, index of the trap), "
                    "counted "
                    "from 0, on rising days."
                )
        if not own:
            raise ValueError("histories is empty. Give one for each marked animal.")
        self.survey, self.last = survey, np.array([history[-1] for history in own], np.intp)
        self.moves = np.vstack([np.hstack([history[:-1], history[1:]]) for history in own]).astype(
            np.intp
        )
        self.days_alive = float(
            np.sum(survey.days[self.moves[:, 2]] - survey.days[self.moves[:, 0]])
        )

    def log_chances(self, first: Array, lifetimes: Array) -> Array:
        """Of the recaptures for one that lives through them, and of then never being seen again."""
        days, period, (day, trap, later, other) = self.survey.days, len(first), self.moves.T
        seen = np.log(
            np.maximum(first[day % period, trap, later - day // period * period, other], 1e-300)
        ).sum()
        anywhere, unseen = first.sum(axis=3), np.zeros(len(lifetimes))
        for phase in range(min(period, len(days))):
            day, trap = self.last[self.last[:, 0] % period == phase].T
            left = np.arange(len(days)) < (len(days) - day + phase)[:, None]
            alive = np.exp(-np.maximum(days - days[phase], 0)[:, None] / lifetimes)
            unseen += np.log1p(
                -np.minimum((anywhere[phase, trap, : len(days)] * left) @ alive, 1 - 1e-12)
            ).sum(axis=0)
        return np.asarray(seen + unseen)


@dataclass(frozen=True, eq=False, repr=False)
class Likelihood:
    """A vectorised log likelihood, from a table in the logarithms of its three parameters."""

    table: Any
    ranges: Array
    days_alive: float

    def __call__(self, points: Mapping[str, Any]) -> Array:
        with np.errstate(all="ignore"):
            life, *logs = np.log(
                np.broadcast_arrays(
                    *(np.atleast_1d(points[name]) for name in ("lifetime", "sigma", "radius"))
                )
            )
            x, y = (
                2 * (value - low) / (high - low) - 1
                for value, (low, high) in zip(logs, self.ranges, strict=True)
            )
            terms = self.table(np.clip(life, self.table.x[0], self.table.x[-1]))
            value = np.einsum(
                "na,nab,nb->n", chebyshev.chebvander(x, 8), terms, chebyshev.chebvander(y, 4)
            )
            inside = (np.abs(x) <= 1 + 1e-9) & (np.abs(y) <= 1 + 1e-9) & (life > -np.inf)
            return np.where(inside, value - self.days_alive * np.exp(-life), -np.inf)
