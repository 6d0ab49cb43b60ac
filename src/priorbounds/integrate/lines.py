"""A batch of lines with their log densities: weights, masses, and how their ends behave."""

from __future__ import annotations

import enum
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from priorbounds._core.mesh import Mesh
from priorbounds._core.refinement import Cuts
from priorbounds._types import Array, Indices
from priorbounds.integrate.survey import Field, Survey, screened


class Verdict(enum.IntEnum):
    """Whether an integral exists. The greatest over its ends is its own."""

    FINITE = 0
    UNDETERMINED = 1
    INFINITE = 2


@dataclass(frozen=True)
class Decay:
    """At each end of a mesh: the outermost usable node, the rate of decay there, and the verdict."""

    node: Indices
    rate: Array
    verdict: Indices


@dataclass(frozen=True)
class Lines(Survey):
    """A `Survey` whose gaps may have become cells."""

    @cached_property
    def ends(self) -> Indices:
        """The node of each end, and whether it is a low (-1) or a high end (1)."""
        return self.mesh.ends()

    @np.errstate(invalid="ignore", over="ignore")
    def decay(self, f: Array) -> Decay:
        """How a log density falls towards each end, from the last three places where it is known.

        The rate is that of the mass per unit of log distance: zero for 1 / t, at 0 or infinity.
        """
        nodes, measures = self.mesh.last_three(f)
        heights, node = f[nodes] + measures[:, :3], nodes[:, 0]
        rate, before = (np.diff(heights, axis=1) / measures[:, 3:]).T
        before = np.where(np.isfinite(before), before, rate)
        rounding = 2e-15 * np.abs(heights[:, 0])
        sparse = 2 * np.spacing(np.abs(self.mesh.x[node])) / np.exp(measures[:, 0])
        slack = 1e-9 + (4 * self.noise[self.mesh.line[node]] + rounding + sparse) / measures[:, 3]
        level = (rate <= slack) | (rate < np.minimum(1e-4, 0.3 * (before - rate)))
        # A rate that is still changing may yet change sign, as that of 1 / (t log t) tends to 0.
        turning = (rate + 3 * (rate - before) > 0) != (rate > 0)
        verdict = np.where(level & ~(turning & (rate < -0.05)), Verdict.INFINITE, level | turning)
        verdict[(rounding > 1e-2) & (heights[:, 0] < 0) | ~(rate > -np.inf) | (before > 1e6)] = (
            Verdict.FINITE
        )
        return Decay(node, rate, verdict)

    @cached_property
    def decays(self) -> list[Decay]:
        return [self.decay(row) for row in self.f]

    @cached_property
    def verdicts(self) -> Indices:
        """The verdict on each measure's mass along each line."""
        verdicts = np.zeros((len(self.f), self.mesh.lines), np.intp)
        for row, decay in zip(verdicts, self.decays, strict=True):
            if decay.verdict.any():
                np.maximum.at(row, self.mesh.line[decay.node], decay.verdict)
        return verdicts

    @cached_property
    def log_weights(self) -> Array:
        """Each measure's log weights, by which its density is multiplied."""
        weights = np.tile(self.mesh.log_weights(self.f[-1]), (len(self.f), 1))
        for row, decay in zip(weights, self.decays, strict=True):
            decays = (decay.verdict < Verdict.INFINITE) & (decay.rate > 0) & (decay.rate < np.inf)
            row[self.ends[0]] -= np.log(np.where(decays, decay.rate, 1.0))
        return weights

    @cached_property
    def log_masses(self) -> Array:
        return log_sums(self.f + self.log_weights, self.mesh.starts, self.mesh.line)

    def heaviest(self, logs: Array) -> Indices:
        """A node of each line at which ``logs`` is greatest."""
        starts = self.mesh.starts[:-1]
        top = logs == np.maximum.reduceat(logs, starts)[self.mesh.line]
        return np.maximum.reduceat(top * np.arange(len(logs)), starts)

    def by_line(self, values: Array) -> Array:
        """The sums of values at the nodes."""
        return np.add.reduceat(values, self.mesh.starts[:-1])

    def cut(self, cuts: Cuts) -> tuple[Mesh, Indices]:
        """The finer mesh, and which of its nodes are new."""
        mesh = cuts.applied(self.f)
        if mesh.integer:
            _fit_integer_rules(mesh)
        return mesh, np.flatnonzero(mesh.origin < 0)

    def refined(self, cuts: Cuts, field: Field) -> Lines:
        if not cuts.count:
            return self
        mesh, new = self.cut(cuts)
        f, failures = self.f.take(mesh.origin, axis=1), self.failures.copy()
        x, line = mesh.x[new], mesh.line[new]
        f[:, new] = screened(field(x, line), x, line, failures)
        return Lines(mesh, f, self.noise, failures)

    def gathered(self, other: Lines, chosen: Indices) -> Lines:
        """Some of these lines and of others, which are numbered on from these."""
        mesh = self.mesh.gathered(other.mesh, chosen)
        if mesh.integer:
            _fit_integer_rules(mesh)
        f = np.concatenate([self.f, other.f], axis=1).take(mesh.origin, axis=1)
        noise = np.append(self.noise, other.noise)[chosen]
        return Lines(mesh, f, noise, np.append(self.failures, other.failures)[chosen])


def log_sums(logs: Array, starts: Indices, run: Indices) -> Array:
    """The log of the sum of exponentials over runs of the last axis."""
    top = np.maximum(np.maximum.reduceat(logs, starts[:-1], axis=-1), -1e308)
    with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
        sums = np.add.reduceat(np.exp(logs - top.take(run, axis=-1)), starts[:-1], axis=-1)
        return np.asarray(top + np.log(sums))


def _fit_integer_rules(mesh: Mesh) -> None:
    """Weights with which a cell's 21 integers sum every polynomial of degree 20 over all of its.

    Gram's polynomials are orthogonal under that sum, so all but the first must sum to zero.
    """
    nodes = np.flatnonzero(np.isnan(mesh.share)).reshape(-1, 21)
    x = mesh.x[nodes]
    width = x[:, -1:] - x[:, :1] + 1
    t = (2 * (x - x[:, :1]) + 1) / width - 1
    gram = [np.ones_like(t), t]
    for n in range(1, 20):
        gram.append(
            ((2 * n + 1) * t * gram[n] - n * (1 - (n / width) ** 2) * gram[n - 1]) / (n + 1)
        )
    mesh.share[nodes] = np.linalg.solve(np.stack(gram, axis=1), np.eye(21)[0])
