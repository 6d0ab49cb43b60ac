"""Glue chains that were run in windows into one log density (the 2021 paper's section 4.3)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from priorbounds import _checks
from priorbounds._threads import serial_blas
from priorbounds._types import Array
from priorbounds.errors import AccuracyError
from priorbounds.windows.curve import Marginal
from priorbounds.windows.spline import Spline


@serial_blas()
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
    chains, ends = _checked(draws, windows)
    fit = Spline(chains, ends)
    rng = np.random.default_rng(0)  # only to find the band's width, which is no random matter
    errors = fit.errors(200, rng) + _join_errors(chains, ends, fit.x, fit.values, rng)
    weights = np.gradient(fit.x) / np.gradient(fit.x).sum()
    errors -= (errors @ weights)[:, None]
    sd = np.sqrt(np.einsum("ij,ij->j", errors, errors) / len(errors))
    half = sd * np.quantile(np.max(np.abs(errors[:, ::8]) / sd[::8], axis=1), 0.97)
    values = fit.values
    if method == "kde":  # its bias is most of its error, and shows in its distance from the spline
        values = _kernel_estimates(chains, ends, fit.x)
        gap = values - fit.values - (values - fit.values) @ weights
        half, errors = half + np.abs(gap), errors + gap * (-1.0) ** np.arange(len(errors))[:, None]
    return with_weights(Marginal(fit.x, values - values.max(), half, errors[:32].copy()), ends)


def with_weights(marginal: Marginal, windows: Array) -> Marginal:
    """With each window's share of the mass (the paper's equation 27)."""
    x, values = marginal.x, marginal.values
    masses = np.logaddexp(values[1:], values[:-1]) + np.log(np.diff(x))
    own = [np.logaddexp.reduce(masses[slice(*np.searchsorted(x, ends))]) for ends in windows]
    return replace(marginal, window_log_weights=np.array(own) - np.logaddexp.reduce(masses))


def _checked(draws: Any, windows: Any) -> tuple[list[Array], Array]:
    ends = np.array(_checks.floats(windows, "windows"))
    chains = [_checks.floats(chain, f"draws[{i}]") for i, chain in enumerate(draws)]
    if ends.shape != (len(chains), 2) or not np.all(ends[:, 0] < ends[:, 1]):
        raise ValueError(
            f"windows has shape {ends.shape}, but needs a (low, high) with low < high for each of "
            f"the {len(chains)} chains."
        )
    for i, (chain, (low, high)) in enumerate(zip(chains, ends, strict=True)):
        if chain.ndim != 1 or len(chain) < 20:
            fault = "is empty" if not chain.size else f"has shape {chain.shape}"
            raise ValueError(f"draws[{i}] {fault}. Each window needs a chain of at least 20 draws.")
        least, most = chain.min(), chain.max()
        if not low <= least <= most <= high or np.isinf(most - least):
            _checks.finite(chain, f"draws[{i}]")
            remedy = f"Its window is ({low:g}, {high:g}): check the order of the windows."
            _checks.refuse(
                (chain < low) | (chain > high), chain, f"draws[{i}] is outside its window", remedy
            )
        if np.count_nonzero(chain[1:] != chain[:-1]) < 5:
            raise AccuracyError(
                f"The chain in window {i} has hardly moved. Run it again, with smaller steps."
            )
        ends[i] = least if np.isinf(low) else low, most if np.isinf(high) else high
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


def _join_errors(
    chains: Sequence[Array], ends: Array, x: Array, values: Array, rng: np.random.Generator
) -> Array:
    """Steps at the stretches that no chain entered, across which the fit is only a guess."""
    seen = np.array([(chain.min(), chain.max()) for chain in chains])
    seen = seen[np.argsort(seen[:, 0])]
    left, right = np.maximum.accumulate(seen[:-1, 1]), seen[1:, 0]
    left, right = left[right > left], right[right > left]
    share = (right - left) / np.median(np.diff(ends))
    change = np.array(
        [
            np.ptp(np.interp(np.linspace(a, b, 9), x, values))
            for a, b in zip(left, right, strict=True)
        ]
    )
    ramps = np.clip((x - left[:, None]) / (right - left)[:, None], 0, 1)
    return np.asarray(rng.standard_normal((200, len(left))) * (0.25 * change + 3 * share) @ ramps)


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
