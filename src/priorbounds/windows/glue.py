"""Glue chains that were run in windows into one log density (the 2021 paper's section 4.3)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from priorbounds import _checks
from priorbounds._core.logs import log_sums
from priorbounds._threads import serial_blas
from priorbounds._types import Array
from priorbounds.errors import AccuracyError
from priorbounds.windows.curve import Marginal
from priorbounds.windows.spline import Mesh, Spline, first_mesh

MAX_WINDOWS = 2000
_ERRORS, _KEPT = 200, 32  # errors simulated for the band, and those that go with the marginal
_FEWEST_MOVES = 5
_STRAYS = 5  # so few draws say nothing of how fast a density falls
_STRIDE = 8  # the band is found at every so many points of the grid


def glue(draws: Any, windows: Any, *, method: str = "spline") -> Marginal:
    """The density over a range, from a chain in each of some windows that cover it.

    Parameters
    ----------
    draws
        For each window, a one-dimensional chain from the density restricted to that window.
    windows
        Their ``(low, high)`` ends. They may overlap, which is more accurate, or adjoin.
    method
        ``"spline"`` fits one penalised log-spline to them all. ``"kde"`` is the method of
        Taraldsen, Tufto and Lindqvist (2021): reflected kernel estimates, aligned at the joins.
    """
    _checks.one_of(method, "method", ["spline", "kde"])
    return glued(*_checked(draws, windows), method)[0]


@serial_blas()
def glued(
    chains: list[Array], ends: Array, method: str = "spline", mesh: Mesh | None = None
) -> tuple[Marginal, Mesh]:
    """`glue`, from some mesh, which is made finer wherever the spline misses the draws."""
    finer: Mesh | None = mesh or first_mesh(ends, sum(map(len, chains)))
    while finer is not None:
        binned = Spline(chains, ends, mesh := finer)
        _check_draws(chains, ends, binned)
        noise = _noise(max(128, len(mesh.knots) + 2) + len(ends))
        spline, wiggle, missed = binned.fit(noise)
        finer = mesh.finer(missed) if missed.any() else None
    assert mesh is not None
    if missed.any():
        raise AccuracyError(
            f"The density near {mesh.knots[np.argmax(missed)]:g} is too rough for a spline. "
            "Glue a narrower range, or the draws on another scale."
        )
    values, coarse = spline(x := mesh.x), np.append(x[:-1:_STRIDE], x[-1])
    gaps, steps = _join_errors(binned.extents, ends, x, values, noise[-len(ends) :])
    errors = wiggle(coarse)
    if len(gaps):
        errors += np.clip((coarse[:, None] - gaps[:, 0]) / np.diff(gaps).T, 0, 1) @ steps
    errors -= _shares(coarse) @ errors
    sd, wiggles = np.sqrt(np.einsum("ij,ij->i", errors, errors) / _ERRORS), errors[:, :_KEPT].T
    worst = np.sort(np.abs(errors / sd[:, None]).max(axis=0))[int(0.97 * _ERRORS)]
    half = np.interp(x, coarse, worst * sd)
    if method == "kde":  # its bias is most of its error, and shows in its distance from the spline
        gap = _kernel_estimates(chains, ends, x) - values
        gap -= gap @ _shares(x)
        values, half = values + gap, half + np.abs(gap)
        wiggles = wiggles + np.interp(coarse, x, gap) * (-1.0) ** np.arange(_KEPT)[:, None]
    reached = _reached(chains, binned.extents, coarse)
    found = Marginal(x, values - values.max(), half, coarse, wiggles.copy(), reached=reached)
    return with_weights(found, ends), mesh


def _reached(chains: Sequence[Array], extents: Array, grid: Array) -> tuple[float, float]:
    """How far all but the outermost few draws went; infinite if that is a step from the end."""

    def outermost(side: int) -> float:
        sign, reach = 1 - 2 * side, np.inf
        for i in np.argsort(sign * extents[:, side]).tolist():
            if sign * extents[i, side] >= reach or reach <= sign * grid[1 - 3 * side]:
                break
            reach = min(reach, np.partition(sign * chains[i], _STRAYS)[_STRAYS])
        return sign * reach

    low, high = outermost(0), outermost(1)
    return float(low if low > grid[1] else -np.inf), float(high if high < grid[-2] else np.inf)


@lru_cache(maxsize=1)
def _noise(rows: int) -> Array:
    """Fixed, since they only find the band's width, which is no random matter."""
    return np.random.default_rng(0).standard_normal((rows, _ERRORS))


def _shares(x: Array) -> Array:
    """The weights that average over a grid."""
    edges = np.concatenate([x[:1], (x[1:] + x[:-1]) / 2, x[-1:]])
    return np.asarray((edges[1:] - edges[:-1]) / (x[-1] - x[0]))


def with_weights(marginal: Marginal, windows: Array) -> Marginal:
    """With each window's share of the mass (the paper's equation 27)."""
    x, values = marginal.x, marginal.values
    runs = np.append(np.searchsorted(x, windows), [0, len(x) - 1])
    logs = np.logaddexp(values[1:], values[:-1]) + np.log(np.diff(x))
    masses = log_sums(logs[None], runs)[0, ::2]
    return replace(marginal, window_log_weights=masses[:-1] - masses[-1])


def _checked(draws: Any, windows: Any) -> tuple[list[Array], Array]:
    ends = np.array(_checks.floats(windows, "windows"))
    if ends.size > 2 * MAX_WINDOWS:
        raise ValueError(
            f"There are {ends.size // 2:,} windows, past the limit of {MAX_WINDOWS:,}."
        )
    chains = [
        np.ascontiguousarray(_checks.floats(chain, f"draws[{i}]")) for i, chain in enumerate(draws)
    ]
    if ends.shape != (len(chains), 2) or not np.all(ends[:, 0] < ends[:, 1]):
        raise ValueError(
            f"windows has shape {ends.shape}, but needs a (low, high) with low < high for each of "
            f"the {len(chains)} chains."
        )
    for i, (chain, (low, high)) in enumerate(zip(chains, ends.tolist(), strict=True)):
        if chain.ndim != 1 or len(chain) < 20:
            fault = "is empty" if not chain.size else f"has shape {chain.shape}"
            raise ValueError(f"draws[{i}] {fault}. Each window needs a chain of at least 20 draws.")
        if high - low == np.inf:  # an open window ends where its draws do
            _check_chain(chain, i, low, high)
            ends[i] = chain.min() if np.isinf(low) else low, chain.max() if np.isinf(high) else high
    ordered = ends[np.argsort(ends[:, 0])]
    reached = np.maximum.accumulate(ordered[:-1, 1])
    if np.any(gaps := ordered[1:, 0] - reached > 1e-9 * np.ptp(ends)):
        raise ValueError(
            "There is a gap between the windows, "
            f"from {reached[gaps][0]:g} to {ordered[1:, 0][gaps][0]:g}, "
            "so nothing ties its sides together. Add a window that covers it."
        )
    # Ends that differ by rounding alone are one end.
    distinct = np.unique(ends)
    distinct = distinct[np.append(True, np.diff(distinct) > 1e-9 * np.ptp(ends))]
    return chains, distinct[np.searchsorted(distinct, ends, "right") - 1]


def _check_chain(chain: Array, i: int, low: float, high: float) -> None:
    _checks.finite(chain, f"draws[{i}]")
    remedy = f"Its window is ({low:g}, {high:g}): check the order of the windows."
    outside = (chain < low) | (chain > high)
    _checks.refuse(outside, chain, f"draws[{i}] is outside its window", remedy)
    if np.count_nonzero(chain[1:] != chain[:-1]) < _FEWEST_MOVES:
        raise AccuracyError(
            f"The chain in window {i} has hardly moved. Run it again, with smaller steps."
        )


def _check_draws(chains: Sequence[Array], ends: Array, binned: Spline) -> None:
    """Look again at the chains in which binning met something amiss."""
    inside = (binned.extents - ends) * [1, -1] >= -1e-9 * np.ptp(ends)
    sound = inside.all(axis=1) & (binned.moves >= _FEWEST_MOVES)
    for i in np.flatnonzero(~sound).tolist():
        _check_chain(chains[i], i, *ends[i])


def _join_errors(
    extents: Array, ends: Array, x: Array, values: Array, noise: Array
) -> tuple[Array, Array]:
    """The stretches that no chain entered, across which the fit is a guess, and steps for them."""
    seen = extents[np.argsort(extents[:, 0])]
    left, right = np.maximum.accumulate(seen[:-1, 1]), seen[1:, 0]
    left, right = left[right > left], right[right > left]
    if not len(left):
        return np.empty((0, 2)), noise[:0]
    change = np.ptp(np.interp(np.linspace(left, right, 9), x, values), axis=0)
    sizes = 0.25 * change + 3 * (right - left) / np.median(np.diff(ends))
    return np.column_stack([left, right]), sizes[:, None] * noise[: len(left)]


def _kernel_estimates(chains: Sequence[Array], ends: Array, x: Array) -> Array:
    from scipy.ndimage import gaussian_filter1d

    total, weight = np.zeros(len(x)), np.zeros(len(x))
    for i in np.argsort(ends[:, 0]).tolist():
        chain, (low, high) = chains[i], ends[i]
        counts, edges = np.histogram(chain, 256, (low, high))
        bandwidth = 1.06 * chain.std() * len(chain) ** -0.2 / (edges[1] - edges[0])
        smooth = gaussian_filter1d(counts * 1.0, max(bandwidth, 0.5), mode="reflect", truncate=30)
        inside = (x >= low) & (x <= high)
        own = np.interp(x, (edges[1:] + edges[:-1]) / 2, np.log(np.maximum(smooth, 1e-3)))
        if (shared := inside & (weight > 0)).any():
            own += np.mean(total[shared] / weight[shared] - own[shared])
        taper = inside * (np.minimum(x - low, high - x) / (high - low) + 1e-9)
        total, weight = total + taper * own, weight + taper
    return total / weight
