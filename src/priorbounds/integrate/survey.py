"""Probe a batch of lines until their mass is found, and discard the probes that cannot be trusted.

Far enough out, most functions overflow, or lose all their digits to cancellation. That must
neither fail a sound problem, nor pass for the end of a tail that is really infinite.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from priorbounds._core import mesh as meshes
from priorbounds._core.logs import all_finite
from priorbounds._core.probes import Probes, repeated
from priorbounds._types import Array, Indices, Mask
from priorbounds.integrate.axis import Axis

#: The most that rounding may change a log density by, at a probe that is trusted.
NOISE = 1e-5


class Density(Protocol):
    """Log densities along each of a batch of lines."""

    def __call__(self, x: Array, line: Indices) -> Array:
        """A row for each measure."""


class Field(Density, Protocol):
    """A `Density` that can account for its jumps and failures."""

    def boundaries(self) -> tuple[Indices, Array]:
        """Lines, and rising places on each, that straddle the boundaries of a set given."""

    def is_artefact(self, x: float, lines: Indices, row: int, distance: float, kind: str) -> Mask:
        """Whether a "nan", a "cliff" or an "underflow" at x comes from float64 alone."""


@dataclass(frozen=True)
class Survey:
    """A mesh of gaps and its log densities, and for each line the noise in those.

    ``failures`` holds, for each line, a place at which it is NaN or +inf and should not be, or
    else NaN.
    """

    mesh: meshes.Mesh
    f: Array
    noise: Array
    failures: Array


def ladders(axis: Axis, lines: int, field: Density) -> Probes:
    """The probes of an axis on every line, as they came: NaN and all."""
    x = axis.x if lines == 1 else np.tile(axis.x, lines)
    f = field(x, np.arange(lines).repeat(len(axis.x)))
    return repeated(axis.pieces, axis.integer, axis.starts, axis.geometry, f)


def search(
    axis: Axis,
    probes: Probes,
    field: Density,
    failures: Array,
    given: tuple[Indices, Array] | None = None,
) -> None:
    """Add the ``given`` probes, and then more until no peak can hide between them."""
    for _ in range(60):
        wanted, given = given or probes.wanted(), None
        if wanted is None:
            break
        groups, new = wanted
        owners = groups // len(axis.pieces)
        probes.add(groups, new, screened(field(new, owners), new, owners, failures))


def survey(axis: Axis, lines: int, field: Field) -> Survey:
    probes = ladders(axis, lines, field)
    keep, failures = np.ones((lines, len(axis.x)), bool), np.full(lines, np.nan)
    for row, f in enumerate(probes.f if len(axis.ladders) else [], 1 - probes.measures):
        _trim(axis, field, f.reshape(keep.shape), row, keep)
    noise = np.where(keep.all(axis=1), 0.0, NOISE)
    if noise.any():
        starts = np.append(0, keep.cumsum())[probes.starts]
        probes = Probes(axis.pieces, axis.integer, starts, probes.table.compress(keep.ravel(), 1))
    probes.f[:] = screened(probes.f, probes.x, probes.line, failures)
    search(axis, probes, field, failures, _located(axis, probes, *field.boundaries()))
    mesh = meshes.from_probes(axis.pieces, axis.integer, lines, probes.group, probes.x, probes.f)
    return Survey(mesh, probes.f.take(mesh.origin, axis=1), noise, failures)


def _located(axis: Axis, probes: Probes, line: Indices, new: Array) -> tuple[Indices, Array] | None:
    """New probes as `Probes.add` takes them, less any that are not between two of a piece."""
    if not len(new):
        return None
    group, x = probes.group, probes.x
    groups = line * len(axis.pieces) + np.searchsorted(axis.pieces[:, 1], new)
    places = np.clip(np.searchsorted(group + 1j * x, groups + 1j * new), 1, len(x) - 1)
    fit = (
        (group[places - 1] == groups)
        & (group[places] == groups)
        & (x[places - 1] < new)
        & (new < x[places])
    )
    return (groups[fit], new[fit]) if fit.any() else None


def screened(f: Array, x: Array, line: Indices, failures: Array) -> Array:
    """``f`` with -inf for NaN and +inf, whose least absurd place on each line is recorded."""
    if all_finite(f) or (f < np.inf).all():
        return f
    bad = np.flatnonzero(~(f < np.inf).all(axis=0))
    bad = bad[np.argsort(-np.abs(np.log(np.abs(x[bad]) + 1e-300)))]
    failures[line[bad]] = x[bad]
    return np.where(f < np.inf, f, -np.inf)


@np.errstate(all="ignore")
def _trim(axis: Axis, field: Field, f: Array, row: int, keep: Mask) -> None:
    """Clear ``keep`` from the first untrusted probe of each ladder, or set a dead NaN to -inf.

    ``f`` is shaped (line, probe). Its ``row`` is -1 for L, where that has its own, and else 0.
    """
    heights = _without_revivals(axis, f)
    finite, rungs = np.isfinite(heights), heights.shape[2]
    top = np.max(heights, axis=(1, 2), initial=-np.inf, where=finite, keepdims=True)
    falls = heights[..., :-1] - heights[..., 1:]
    dead = (heights[..., 1:] < top - 700) & (falls > 20) | (heights[..., 1:] < -1e13)
    stop = np.full(heights.shape[:2], rungs)
    # Where the finite values of a living tail give way to something else, ask why.
    breaks = finite[..., :-1] & ~finite[..., 1:]
    breaks[..., 1:] &= ~dead[..., :-1]
    if breaks.any():
        _stop_at_artefacts(axis, field, f, row, breaks, stop)
    if not (heights < np.inf).all():
        gone = np.maximum.accumulate(dead | (heights[..., 1:] == -np.inf), axis=2)
        line, ladder, rung = np.nonzero(gone[..., :-1] & ~(heights[..., 2:] < np.inf))
        far = np.arange(rungs)[rung + 2] < stop[line, ladder]
        f[line[far], axis.ladders[ladder, rung + 2][far]] = -np.inf
        # Numbers that come back after that are no more to be trusted.
        last = rungs - 1 - np.argmax(finite[..., ::-1], axis=2)
        back = far & (rung + 2 < last[line, ladder]) & axis.remote[ladder, rung + 1]
        np.minimum.at(stop, (line[back], ladder[back]), rung[back] + 2)
    # A power law has equal slopes between rungs, or nearer equal with each. Noise does not.
    slopes = falls / axis.rung_widths
    bends = np.abs(
        (slopes[..., 1:] - slopes[..., :-1]) / (axis.rung_widths[:, 1:] + axis.rung_widths[:, :-1])
    )
    doubtful = np.zeros_like(dead)
    doubtful[..., 2:] = (bends[..., 1:] > 2e-7) & (bends[..., 1:] > 0.99 * bends[..., :-1])
    doubtful &= axis.remote & finite[..., 1:] & ~dead & (np.arange(1, rungs) < stop[..., None])
    if doubtful.any():
        _stop_at_noise(axis, field, f, row, doubtful, stop)
    # Infinite mass at infinity is as plain at 1e50 as beyond, where weights would overflow.
    if (falls[:, axis.far_rungs] < 1e-6).any():
        beyond = np.argmax(axis.far_rungs, axis=1) + 1
        rung = np.minimum(stop, np.argmax(axis.distances, axis=1) + 1)[..., None] + np.array(
            [-2, -1]
        )
        before, last = np.moveaxis(np.take_along_axis(heights, rung, 2), 2, 0)
        level = axis.far_rungs.any(axis=1) & (last >= before - 1e-6) & (last > top[..., 0] - 1e4)
        level &= falls[:, np.arange(len(beyond)), beyond - 1] < 1e-6
        stop = np.where(level, np.minimum(stop, beyond + 1), stop)
    if (stop < rungs).any():
        line, ladder, rung = np.nonzero(np.arange(rungs) >= np.maximum(stop, 3)[..., None])
        keep[line, axis.ladders[ladder, rung]] = False


def _without_revivals(axis: Axis, f: Array) -> Array:
    """Heights shaped (line, ladder, rung), once ``f`` is NaN where a tail revives past 1e100.

    That comes of overflow, as when t / sqrt(1 + t^2) drops from 1 to 0.
    """
    heights = f[:, axis.ladders] + axis.log_distances
    before, last, now = heights[..., :-2], heights[..., 1:-1], heights[..., 2:]
    revived = (np.abs(axis.log_distances[:, 2:]) > 230) & (now > last + 1) & (now < np.inf)
    if (revived := revived & ((last < before - 1) | (last == -np.inf))).any():
        line, ladder, rung = np.nonzero(np.maximum.accumulate(revived, axis=2))
        f[line, axis.ladders[ladder, rung + 2]] = heights[line, ladder, rung + 2] = np.nan
    return np.asarray(heights)


def _stop_at_artefacts(
    axis: Axis, field: Field, f: Array, row: int, breaks: Mask, stop: Indices
) -> None:
    for ladder, rung in zip(*np.nonzero(breaks.any(axis=0)), strict=True):
        lines, probes = np.flatnonzero(breaks[:, ladder, rung]), axis.ladders[ladder, rung:]
        last, after = f[lines, probes[0]], f[lines[:, None], probes[1:]]
        ends = ~np.isfinite(after).any(axis=1)
        kinds = {"nan": after[:, 0] != -np.inf, "cliff": ends & (after[:, 0] == -np.inf)}
        before = max(rung - 1, 0)  # what rises faster than any usual power is no tail yet
        rise = last - f[lines, axis.ladders[ladder, before]]
        steep = rise > 30 * np.abs(axis.rung_widths[ladder, before])
        kinds["underflow"] = kinds["cliff"] & (last < -200) & ~steep
        for kind, chosen in kinds.items():
            if chosen.any():
                place, distance = axis.x[probes[1]], axis.distances[ladder, rung + 1]
                false = lines[chosen][field.is_artefact(place, lines[chosen], row, distance, kind)]
                stop[false, ladder] = np.minimum(stop[false, ladder], rung + 1)


def _stop_at_noise(
    axis: Axis, field: Field, f: Array, row: int, doubtful: Mask, stop: Indices
) -> None:
    """The third difference of a smooth function over a millionth of the distance is nothing."""
    line, ladder, rung = np.nonzero(doubtful)
    probe = axis.ladders[ladder, rung + 1]
    x, (low, high) = axis.x[probe], axis.pieces[axis.piece[probe]].T
    step = 2.0 ** np.floor(np.log2(np.minimum(x - low, high - x)) - 20)
    step = np.maximum(step, 1.0 if axis.integer else np.spacing(np.abs(x)))
    twins = field((x + step * np.array([[-1], [1], [2]])).ravel(), np.tile(line, 3))[
        row - 1
    ].reshape(3, -1)
    here = f[line, probe]
    third = np.abs(twins[2] - 3 * twins[1] + 3 * here - twins[0])
    coarse = 16 * np.spacing(np.abs(x)) / step * np.abs(twins[1] - twins[0])
    noisy = np.isfinite(third) & (third > NOISE + 1e-6 * np.abs(here) + coarse)
    # A sum such as 1 + t moves in stairs, on which the slope is unlike that between rungs.
    outward = np.sign(x - axis.x[axis.ladders[ladder, rung]])
    tangent = outward * (twins[1] - twins[0]) / (2 * step) * np.minimum(x - low, high - x)
    rungs = np.maximum(rung + np.array([[1], [0], [-1]]), 0)
    widths = np.abs(axis.rung_widths[ladder, rungs[1:]])
    secant, before = -np.diff(f[line, axis.ladders[ladder, rungs]], axis=0) / widths
    plain = (
        (np.abs(axis.log_distances[ladder, rung + 1]) > 20)
        & (np.abs(secant) < 20)
        & (np.abs(here) < 1e6)
        & (np.abs(secant - before) * widths[0] < 0.02)  # or the slope has really begun to change
    )
    noisy |= (
        plain
        & (np.abs(np.abs(tangent - secant) - 1) < 0.02)
        & (step > 2**12 * np.spacing(np.abs(x)))
    )
    np.minimum.at(stop, (line[noisy], ladder[noisy]), rung[noisy] + 1)
