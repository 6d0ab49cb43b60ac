"""Run many chains at once in windows of a bet, each from the density over a pilot estimate."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np

from priorbounds._progress import Progress
from priorbounds._types import Array, Mask
from priorbounds.errors import AccuracyError
from priorbounds.sampling.modes import Mode
from priorbounds.sampling.target import Target
from priorbounds.windows.curve import Marginal
from priorbounds.windows.glue import glued, with_weights
from priorbounds.windows.spline import Mesh, first_mesh

_WINDOWS, _NESTED = 40, 4
_MOST_PILOTS, _UNEVEN = 12, 4
_MAX_RHAT = 1.15
ONE_MODE = "There are several modes: keep to one with .given(...), or ask for the bet's density. "


class _Walkers:
    """Chains shaped (window, chain). Each moves by a difference of two in the other half of its
    window's chains, so that steps take the local shape."""

    def __init__(
        self,
        target: Target,
        bet: Callable[[Array], Array],
        windows: Array,
        starts: list[Mode],
        rng: np.random.Generator,
    ) -> None:
        self.target, self.bet, self.windows, self.rng = target, bet, windows, rng
        self.pilot: Callable[[Array], Array] = np.zeros_like
        self.pull = 0.0
        d = len(starts[0].place)
        steps = 0.5 * rng.standard_normal((len(windows), 20 * (2 + d // 5), d))
        self.z = np.empty_like(steps)
        for i, start in enumerate(starts):  # so that modes which do not mix show in R-hat
            self.z[:, i :: len(starts)] = start.place + steps[:, i :: len(starts)] @ start.frame.T
        self.f, self.b = self._evaluate(self.z)

    def _evaluate(self, z: Array) -> tuple[Array, Array]:
        flat = z.reshape(-1, z.shape[-1])
        f, b = self.target(flat)[0], self.bet(flat)
        usable = np.isfinite(b)
        return np.where(usable, f, -np.inf).reshape(z.shape[:2]), np.where(usable, b, 0.0).reshape(
            z.shape[:2]
        )

    def outside(self, b: Array) -> Array:
        """How far from its window each bet is, in windows."""
        low, high = self.windows[:, :1], self.windows[:, 1:]
        return np.asarray(np.maximum(np.maximum(low - b, b - high), 0) / (high - low))

    def _aim(self, f: Array, b: Array) -> Array:
        away = self.outside(b)
        return np.asarray(
            f - self.pilot(b) - np.multiply(self.pull, away, out=away, where=away > 0)
        )

    @np.errstate(invalid="ignore", over="ignore")
    def step(self) -> None:
        windows, chains, d = self.z.shape
        rows, half = np.arange(windows)[:, None], chains // 2
        for own, other in [(slice(0, half), half), (slice(half, None), 0)]:
            first, gap = (
                self.rng.integers(half, size=(windows, half)),
                self.rng.integers(1, half, (windows, half)),
            )
            stride = 1.7 / np.sqrt(d) * np.exp(self.rng.uniform(-1.2, 0.4, (windows, half, 1)))
            z = self.z[:, own] + stride * (
                self.z[rows, other + first] - self.z[rows, other + (first + gap) % half]
            )
            f, b = self._evaluate(z)
            odds = self._aim(f, b) - self._aim(self.f[:, own], self.b[:, own])
            taken = odds > -self.rng.standard_exponential(odds.shape)
            self.z[:, own][taken], self.f[:, own][taken], self.b[:, own][taken] = (
                z[taken],
                f[taken],
                b[taken],
            )

    def replace_stragglers(self) -> None:
        """A chain left far under the rest of its window starts again beside a better one."""
        aim = self._aim(self.f, self.b)
        floor = (
            np.quantile(np.maximum(aim, -1e300), 0.6, axis=1, keepdims=True)
            - 8
            - 2 * self.z.shape[2]
        )
        for window, chain in np.argwhere((aim < floor) | (aim == -np.inf)):
            source = self.rng.choice(np.argsort(aim[window])[-aim.shape[1] // 3 :])
            for array in (self.z, self.f, self.b):
                array[window, chain] = array[window, source]

    def enter(self, progress: Progress) -> None:
        """Pull the chains into their windows, harder and harder."""
        for pull in np.geomspace(0.1, 1e9, 200):
            self.pull = pull
            for _ in range(4 + self.z.shape[2]):
                self.step()
            self.replace_stragglers()
            progress.advance(1)
            missing = np.asarray(((self.outside(self.b) > 0) | np.isinf(self.f)).any(axis=1))
            if not missing.any():
                break
        if missing[:_WINDOWS].any():
            low, high = self.windows[np.argmax(missing)]
            raise AccuracyError(
                f"No chain could reach the window ({low:g}, {high:g}). The bet may have no mass "
                "there: narrow the range between."
            )
        self.pull = np.inf
        self.keep_nested(~missing)

    def keep_nested(self, kept: Mask) -> None:
        """Give up the other nested windows."""
        kept = kept | (np.arange(len(kept)) < _WINDOWS)
        self.windows, self.z, self.f, self.b = (
            x[kept] for x in (self.windows, self.z, self.f, self.b)
        )

    def run(self, draws: int, thin: int, progress: Progress) -> tuple[Array, Array]:
        """The bets, shaped (window, chain, draw), and each window's worst R-hat."""
        bets, sums, squares = np.empty((*self.b.shape, draws)), 0.0, 0.0
        origin = np.dstack([self.z, self.b]).mean(axis=1, keepdims=True)
        for i in range(draws):
            for _ in range(thin):
                self.step()
            bets[..., i], states = self.b, np.dstack([self.z, self.b]) - origin
            sums, squares = sums + states, squares + states**2
            progress.advance(1)
        means = np.asarray(sums) / draws
        within = np.mean(squares / draws - means**2, axis=1)
        with np.errstate(divide="ignore", invalid="ignore"):
            return bets, np.sqrt(1 + np.fmax.reduce(means.var(axis=1) / within, axis=1))


def _estimate(walkers: _Walkers, bets: Array, mesh: Mesh) -> tuple[Marginal, Mesh, float]:
    """The marginal, its mesh, and the log ratio by which some window's draws were uneven.

    Only a mesh as fine as the pilot's can undo its errors. Chains lie end to end, so that the
    batches of a window are whole chains.
    """
    found, mesh = glued(list(bets.reshape(len(bets), -1)), walkers.windows, mesh=mesh)
    uneven = max(np.ptp(found.values[i : j + 1]) for i, j in found.x.searchsorted(walkers.windows))
    values = found.values + walkers.pilot(found.x)
    return replace(found, values=values - values.max()), mesh, uneven


def _windows(low: float, high: float) -> Array:
    """Each overlaps the next by half. Narrower ones close in on each end, since near the end of
    a support a density changes on ever smaller scales."""
    edges = np.linspace(low, high, _WINDOWS + 2)
    widths = (edges[2] - low) / 6.0 ** np.arange(1, 1 + _NESTED)
    starts = np.concatenate([edges[:-2], np.full(_NESTED, low), high - widths])
    return np.column_stack([starts, [*edges[2:], *(low + widths), *[high] * _NESTED]])


def by_windows(
    target: Target,
    bet: Callable[[Array], Array],
    between: tuple[float, float],
    starts: list[Mode],
    size: int,
    rng: np.random.Generator,
) -> Marginal:
    walkers, thin = _Walkers(target, bet, _windows(*between), starts, rng), 1 + target.size // 2
    with Progress("windows", None, "step") as progress:
        walkers.enter(progress)
        # Where a narrow window is a thin curved shell, chains stick, but the density is smooth.
        walkers.run(30, thin, progress)
        excess = walkers.run(30, thin, progress)[1] - 1
        walkers.keep_nested(excess < 1.5 * excess[:_WINDOWS].max())
        mesh = first_mesh(windows := walkers.windows, size)
        for rounds in range(1, _MOST_PILOTS + 1):
            walkers.run(30, thin, progress)
            walkers.replace_stragglers()
            pilot, mesh, uneven = _estimate(walkers, walkers.run(30, thin, progress)[0], mesh)
            walkers.pilot = cast(Any, partial(np.interp, xp=pilot.x, fp=pilot.values))
            if rounds >= 3 and uneven < _UNEVEN:
                break
        walkers.run(30, thin, progress)
        for slower in (6, 24):
            bets, rhats = walkers.run(
                max(size // walkers.b[:_WINDOWS].size, 20), slower * thin, progress
            )
            (found, mesh, uneven), rhat = _estimate(walkers, bets, mesh), rhats.max()
            if rhat < _MAX_RHAT and uneven < _UNEVEN:
                return with_weights(found, windows)
    fault = "cover their windows" if rhat < _MAX_RHAT else f"mix: R-hat reached {rhat:.2f}"
    raise AccuracyError(
        f"The chains did not {fault}. {ONE_MODE * (len(starts) > 1)}Raise size, take the bet on a "
        "scale where its density has no narrow peak, or run a sampler of your own in each window "
        "and pass its chains to pb.glue.",
        found,
    )
