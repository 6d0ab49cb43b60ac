"""The log densities that an integrator evaluates, at points that it chose and may be absurd."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from priorbounds._core.logs import log_product
from priorbounds._types import Array, Indices, Mask
from priorbounds.errors import AccuracyError
from priorbounds.integrate.halves import FAILURES, OVERFLOWS, by_halves, joined
from priorbounds.measures.factors import Evaluation, Event, Inside
from priorbounds.measures.pair import Pair
from priorbounds.measures.space import Space
from priorbounds.measures.supports import Integer
from priorbounds.points.finite import align
from priorbounds.points.functions import CallError, Term, Values, trapping
from priorbounds.points.named import Points, show
from priorbounds.points.source import Query

#: The most points in one call. A user's function may make a table of points by observations.
_AT_ONCE = 2**13


class NoMassError(ValueError):
    """The upper density is zero wherever it was evaluated."""

    @classmethod
    def at(cls, points: Points, index: int) -> NoMassError:
        return cls(
            "There is no mass: the log density is -inf at every point tried, such as "
            f"{show(points, index)}. If it is positive only on a small set, or was given one, "
            "pass a point of that in hints. If it is the log of a product, sum the logs instead."
        )


class UndefinedError(ValueError):
    """The density is NaN or infinite. It is ``saturated`` if a number in it reached 0 or inf."""

    def __init__(self, message: str, saturated: bool = False) -> None:
        super().__init__(message)
        self.saturated = saturated


@dataclass(eq=False)
class Integrand:
    """A batch of ``count`` pairs of measures, which differ by a ``likelihood(points, problem)``.

    If ``flat``, every positive density is replaced by 1, which leaves only the supports. If
    ``forgiving``, one that is NaN or infinite is replaced by 0.
    """

    pair: Pair
    count: int = 1
    likelihood: Callable[[Points, Indices], Array] | None = None
    flat: bool = False
    forgiving: bool = False
    _known: dict[bytes, Array] = field(default_factory=dict, init=False, compare=False)
    _worked: bool = field(default=False, init=False)  # on several points at once

    @property
    def fineness(self) -> int:
        """How densely to probe at first. A single line can afford more than a batch of them."""
        return int(self.pair.space.size == 1 and self.likelihood is None)

    def before_data(self) -> Integrand:
        return replace(self, pair=self.pair.before_data())

    def __call__(self, coordinates: Array, problem: Indices | None = None) -> Array:
        """Rows of log l and log u as in `Pair.log_densities`, with NaN where a function raises.

        Only a batch needs to be told each point's ``problem``.
        """
        if len(coordinates) > _AT_ONCE and self.likelihood is None:
            starts = range(0, len(coordinates), _AT_ONCE)
            return np.hstack([self(coordinates[i : i + _AT_ONCE]) for i in starts])
        try:
            return self._values(coordinates, problem)
        except FAILURES:
            own = np.zeros(len(coordinates), np.intp) if problem is None else problem
            parts = by_halves(lambda part: self._values(coordinates[part], own[part]), len(own))
            if not self._worked:
                raise
        return joined(
            parts, 1 + (self.pair.k is None), len(own), -np.inf if self.forgiving else np.nan
        )

    def probed(self, coordinates: Array, problem: Indices) -> Array:
        """The same, but a single problem's first probes are kept: every search begins with them."""
        if self.likelihood is not None or len(problem) > 20_000:
            return self(coordinates, problem)
        if (f := self._known.get(key := coordinates.tobytes())) is None:
            f = self(coordinates, problem)
            if len(self._known) < 8:
                self._known[key] = f = f.copy()
        return f

    def _values(self, coordinates: Array, problem: Indices | None) -> Array:
        points = self.pair.space.points(coordinates)
        f = self.pair.log_densities(points)
        if self.likelihood is not None:
            assert problem is not None
            shared = self.likelihood(points, problem)
            rows = [log_product(row, shared) for row in f]
            f = np.array(rows) if len(rows) > 1 else rows[0][None]
        self._worked |= len(coordinates) > 1
        f = np.where(f < np.inf, f, -np.inf) if self.forgiving else f
        return np.where(np.isfinite(f), 0.0, f) if self.flat else f

    def positive(self, coordinates: Array, problem: Indices | None = None, row: int = -1) -> Mask:
        """Where L (row 0) or U has a density. None is asked for outside the open support."""
        axes = self.pair.space.axes
        whole = np.array([isinstance(axis, Integer) for axis in axes])
        coordinates = np.where(whole, np.round(coordinates), coordinates)
        low, high = np.array([(axis.low, axis.high) for axis in axes]).T
        found = np.all((coordinates > low - whole) & (coordinates < high + whole), axis=1)
        if found.any():
            own = None if problem is None else problem[found]
            found[found] = self(coordinates[found], own)[row] > -np.inf
        return np.asarray(found)

    def admitted(self, coordinates: Array, row: int = -1) -> Mask:
        """Which points lie in the events and the support of L (row 0) or U."""
        measure = self.pair.lower if row == 0 else self.pair.upper
        sets = [factor for factor in measure.factors if isinstance(factor, Event | Inside)]
        return np.asarray(Evaluation(self.pair.space.points(coordinates)).product(sets) == 0)

    def overflows(self, coordinates: Array, problem: Indices, *kinds: str) -> bool:
        """Whether evaluating these points meets one of NumPy's kinds of floating-point error."""
        try:
            with trapping(*kinds):
                self._values(coordinates, problem)
        except OVERFLOWS:
            return True
        except CallError:  # which may as well be the edge of a table, amid the mass
            pass
        return False

    def too_rough(self, axis: int, place: float) -> AccuracyError:
        """The error for a line across one axis of a plane that could not be integrated."""
        return AccuracyError(
            "The density is too narrow or too rough for float64 where "
            f"{self.pair.space.labels[axis]} = {place:g}. Centre and scale the parameters."
        )

    def undefined(self, coordinates: Array, problem: int) -> UndefinedError:
        """The error for a point at which the density is NaN or infinite."""
        point, own, space = coordinates[None], np.array([problem]), self.pair.space
        where = show(space.points(point), 0)
        try:
            value = self._values(point, own).max()
        except FAILURES as failure:
            return UndefinedError(
                f"The log density cannot be evaluated at {where}, where there may be mass. Narrow "
                f"the support, {space}, or return -inf there. It raised: {failure}",
                saturated=True,
            )
        saturated = self.overflows(point, own, "divide", "over")
        return UndefinedError(
            f"The log density, with its likelihoods, is {'NaN' if np.isnan(value) else value} at "
            f"{where}. It must be a number or -inf throughout the support, {space}: narrow that, "
            "or give a pole in hints."
            + " If a chance has rounded to 0 or 1 there, work on the log scale."
            * saturated,
            saturated,
        )


def bet_on(term: Term, space: Space, coordinates: Array) -> Values:
    """A bet at points that we chose, with NaN where it raises."""
    if (n := len(coordinates)) > _AT_ONCE * 8:
        runs = [slice(i, i + _AT_ONCE * 8) for i in range(0, n, _AT_ONCE * 8)]
        found = [bet_on(term, space, coordinates[run]) for run in runs]
        return found[0]._replace(rows=np.hstack([values.rows for values in found]))
    try:
        return term.on(space.points(coordinates))
    except FAILURES:
        parts = by_halves(lambda part: term.on(space.points(coordinates[part])), len(coordinates))
        if all(part.stop - part.start == 1 for part, _ in parts):  # it may not be vectorised
            raise
    first, rows = parts[0][1], [(part, values.rows) for part, values in parts]
    return first._replace(rows=joined(rows, len(first.rows), len(coordinates), np.nan))


def quotients(query: Query, space: Space, coordinates: Array) -> Array:
    """The rows of a query's bet, over its denominator if it has one."""
    b = bet_on(query.b, space, coordinates)
    if query.c is None:
        return b.rows
    c = bet_on(query.c, space, coordinates)
    return np.asarray(np.divide(*align(b, b.rows, c, c.rows)[1:]))
