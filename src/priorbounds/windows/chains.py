"""Run many chains at once in windows of a bet, each from the density over a pilot estimate."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np

from priorbounds._progress import Progress
from priorbounds._types import Array
from priorbounds.errors import AccuracyError
from priorbounds.sampling.modes import Mode
from priorbounds.sampling.target import Target
from priorbounds.windows.curve import Marginal
from priorbounds.windows.glue import glue, with_weights

_WINDOWS = 40
_MAX_RHAT = 1.15


class _Walkers:
    """Chains shaped (window, chain). Each moves by a difference of two in the other half of its
    window's chains, so that steps take the local shape."""

    def __init__(
        self,
        target: Target,
        bet: Callable[[Array], Array],
        windows: Array,
        start: Mode,
        rng: np.random.Generator,
    ) -> None:
        self.target, self.bet, self.windows, self.rng = target, bet, windows, rng
        self.pilot: Callable[[Array], Array] = np.zeros_like
        self.pull = 0.0
        d = len(start.place)
        self.z = (
            start.place
            + 0.5 * rng.standard_normal((len(windows), 20 * (2 + d // 5), d)) @ start.frame.T
        )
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
            if not (
                missing := self.outside(self.b).any(axis=1) | np.isinf(self.f).any(axis=1)
            ).any():
                self.pull = np.inf
                return
        low, high = self.windows[np.argmax(missing)]
        raise AccuracyError(
            f"No chain could reach the window ({low:g}, {high:g}). The bet may have no mass there: "
            "narrow the range between."
        )

    def run(self, draws: int, thin: int, progress: Progress) -> tuple[Array, float]:
        """The bets, shaped (window, chain, draw), and the worst R-hat of them or any coordinate."""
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
            return bets, float(np.sqrt(1 + np.nanmax(means.var(axis=1) / within)))


def by_windows(
    target: Target,
    bet: Callable[[Array], Array],
    between: tuple[float, float],
    start: Mode,
    size: int,
    rng: np.random.Generator,
) -> Marginal:
    edges = np.linspace(*between, _WINDOWS + 2)
    windows = np.column_stack([edges[:-2], edges[2:]])  # each overlaps the next by half
    walkers, thin = _Walkers(target, bet, windows, start, rng), 1 + len(start.place) // 2

    def glued(bets: Array) -> Marginal:
        """Chains lie end to end, so that the batches of a window are whole chains."""
        found = glue(bets.reshape(_WINDOWS, -1), windows)
        values = found.values + walkers.pilot(found.x)
        return with_weights(replace(found, values=values - values.max()), windows)

    with Progress("windows", None, "step") as progress:
        walkers.enter(progress)
        for _ in range(3):
            walkers.run(30, thin, progress)
            walkers.replace_stragglers()
            pilot = glued(walkers.run(30, thin, progress)[0])
            walkers.pilot = cast(Any, partial(np.interp, xp=pilot.x, fp=pilot.values))
        walkers.run(30, thin, progress)
        for slower in (6, 24):
            bets, rhat = walkers.run(max(size // walkers.b.size, 20), slower * thin, progress)
            if rhat < _MAX_RHAT:
                return glued(bets)
    raise AccuracyError(
        f"The chains did not mix: R-hat reached {rhat:.2f}. Raise size, or run a sampler of your "
        "own in each window and pass its chains to pb.glue.",
        glued(bets),
    )
