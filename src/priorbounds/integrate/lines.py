"""A batch of lines with their log densities: weights, masses, and how their ends behave."""

from __future__ import annotations

import enum
from dataclasses import dataclass

import numpy as np

from priorbounds._core import decay
from priorbounds._core.logs import log_sums
from priorbounds._core.mesh import Mesh
from priorbounds._core.refinement import Cuts
from priorbounds._lazy import lazy
from priorbounds._types import Array, Indices
from priorbounds.integrate.survey import Density, Survey, screened


class Verdict(enum.IntEnum):
    """Whether an integral exists. The greatest over its ends is its own."""

    FINITE = 0
    UNDETERMINED = 1
    INFINITE = 2


@dataclass(frozen=True)
class Lines(Survey):
    """A `Survey` whose gaps may have become cells."""

    def end_verdicts(self, f: Array) -> Indices:
        """At each end: the outermost node where a log density is not NaN, and its `Verdict`."""
        return decay.verdicts(self.mesh, f, self.noise)

    @lazy
    def _weighed(self) -> tuple[Array, Indices]:
        return decay.weights(self.mesh, self.f, self.noise)

    @property
    def log_weights(self) -> Array:
        """Each measure's log weights, by which its density is multiplied."""
        return self._weighed[0]

    @property
    def verdicts(self) -> Indices:
        """The verdict on each measure's mass along each line."""
        return self._weighed[1]

    @lazy
    def log_masses(self) -> Array:
        return log_sums(self.f + self.log_weights, self.mesh.starts)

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

    def refined(self, cuts: Cuts, field: Density) -> Lines:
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
