"""`Study`: the results of a simulation, and their summary."""

from __future__ import annotations

import enum
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from priorbounds._types import Array, Indices
from priorbounds.asymptotic import gamma
from priorbounds.study import storage

if TYPE_CHECKING:
    import pandas as pd

FIELDS = ("lower", "upper", "mean", "std", "k", "lower_error", "upper_error", "status")


class Status(enum.IntEnum):
    SOLVED = 0
    IMPROPER = 1
    UNRESOLVED = 2
    PENDING = 3


def _field(name: str, doc: str) -> property:
    def read(study: Study) -> Array:
        return np.asarray(
            study.table[FIELDS.index(name)].reshape(*study.table.shape[1:3], *study.header["shape"])
        )

    return property(read, doc=doc)


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """The results of `simulate`. Each array is shaped (replicates, sizes), and then as the bet.

    An entry is NaN where the posterior is improper or has no mean, where its integrals could not
    be resolved, or where the study has not got to it. `summary` counts each kind.
    """

    header: dict[str, Any]
    table: Array  # (field, replicate, size, quantity)

    lower = _field("lower", "The exact lower bound on the mean.")
    upper = _field("upper", "The exact upper bound on the mean.")
    lower_error = _field("lower_error", "The numerical error of `lower`.")
    upper_error = _field("upper_error", "The numerical error of `upper`.")
    mean = _field("mean", "b_N, the mean under the upper measure.")
    std = _field("std", "sigma_N, the standard deviation under the upper measure.")
    k = _field("k", "k_N = U_N(1) / L_N(1).")

    @classmethod
    def empty(cls, header: dict[str, Any]) -> Study:
        shape = len(FIELDS), header["replicates"], len(header["sizes"]), len(header["labels"])
        table = np.full(shape, np.nan)
        table[-1] = Status.PENDING
        return cls(header, table)

    @property
    def sizes(self) -> Indices:
        return np.array(self.header["sizes"])

    @property
    def truth(self) -> Any:
        """The bet at the true parameter."""
        return np.reshape(self.header["bet_at_truth"], self.header["shape"])[()]

    @property
    def seed(self) -> int:
        return int(self.header["seed"])

    @property
    def improper(self) -> Any:
        """Where the posterior is improper, or gives the bet no mean."""
        return (self.table[-1] == Status.IMPROPER).reshape(self.lower.shape)

    @property
    def finished(self) -> Any:
        """Which replicates have been run."""
        return self.table[-1, :, 0, 0] != Status.PENDING

    def __repr__(self) -> str:
        done = f"{np.count_nonzero(self.finished)} of " * (not self.finished.all())
        return f"Study({done}{len(self.finished)} replicates at sizes {self.header['sizes']})"

    def summary(self) -> pd.DataFrame:
        """A row for each N, and for each scalar of a vector bet.

        ``distance`` is the greatest distance of a bound from the truth, and ``width`` that between
        the bounds (Theorem 5.2). ``half_width_over_sd`` tends to ``gamma``, which is taken at the
        truth's u / l, and ``approximation_error``, in units of sigma_N, to zero (Theorem 5.4).
        Those are medians over the replicates that were ``solved``, and ``max_distance`` is the
        worst of them. ``coverage`` is the share of them whose bounds hold the truth.
        """
        import pandas as pd

        rows = [self._row(j, q) for j, q in np.ndindex(self.table.shape[2:])]
        index = pd.MultiIndex.from_product([self.sizes, self.header["labels"]], names=["N", "bet"])
        return pd.DataFrame(rows, index=index if self.header["shape"] else index.droplevel("bet"))

    @np.errstate(all="ignore")
    def _row(self, size: int, quantity: int) -> dict[str, Any]:
        *fields, status = self.table[:, :, size, quantity]
        lower, upper, mean, std, k = (x[status == Status.SOLVED] for x in fields[:5])
        truth, half = self.header["bet_at_truth"][quantity], std * gamma(k)
        distance = np.maximum(np.abs(lower - truth), np.abs(upper - truth))

        def typical(x: Array, average: Any = np.median) -> float:
            return float(average(x[~np.isnan(x)])) if not np.isnan(x).all() else np.nan

        k_at_truth = self.header["k_at_truth"]
        return {
            "distance": typical(distance),
            "max_distance": typical(distance, np.max),
            "width": typical(upper - lower),
            "half_width_over_sd": typical((upper - lower) / (2 * std)),
            "gamma": gamma(k_at_truth) if k_at_truth >= 1 else np.nan,
            "approximation_error": typical(
                np.maximum(np.abs(mean - half - lower), np.abs(mean + half - upper)) / std
            ),
            "coverage": typical(1.0 * ((lower <= truth) & (truth <= upper)), np.mean),
        } | {kind.name.lower(): np.count_nonzero(status == kind) for kind in Status}

    def to_frame(self) -> pd.DataFrame:
        """A tidy table, with a row for each replicate, N and scalar of the bet."""
        import pandas as pd

        levels = [range(len(self.finished)), self.sizes, self.header["labels"]]
        index = pd.MultiIndex.from_product(levels, names=["replicate", "N", "bet"])
        frame = pd.DataFrame(self.table[:-1].reshape(len(FIELDS) - 1, -1).T, index, FIELDS[:-1])
        names = [kind.name.lower() for kind in Status]
        status = pd.Categorical.from_codes(
            self.table[-1].ravel().astype(int).tolist(), pd.Index(names)
        )
        return frame.assign(status=status).reset_index()

    def plot(self, axes: Any = None) -> Any:
        """Theorem 5.2 on the first of two matplotlib Axes, and Theorem 5.4 on the second."""
        from priorbounds.plots import convergence

        return convergence(self, axes)

    def save(self, path: storage.PathLike) -> None:
        """Write a file that `load_study` opens, and that serves as a checkpoint."""
        storage.create(path, self.header, self.table)


def load_study(path: storage.PathLike) -> Study:
    """Open a saved study or a checkpoint, finished or not. Its model is not needed."""
    with storage.opened(path) as store:
        study = Study.empty(store.header())
        store.read_into(study.table)
    return study
