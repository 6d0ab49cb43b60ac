"""Theorem 4.1 on bare arrays: exact, in place, and with no Monte Carlo error."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import ArrayLike

from priorbounds import _checks
from priorbounds._core import roots
from priorbounds._types import Array
from priorbounds.bounds.ratio import LEAST_SIZE, TIE, ratio
from priorbounds.points.payoffs import Payoffs
from priorbounds.points.weights import check_weights, class_ratio, weights_of
from priorbounds.results import Bounds

Axis = int | tuple[int, ...] | None


def mean_bounds(
    b: ArrayLike,
    *,
    k: float | None = None,
    lower: ArrayLike | None = None,
    upper: ArrayLike | None = None,
    log: bool = False,
    axis: Axis = None,
) -> Bounds:
    """The least and greatest weighted mean of ``b``, over all weights from lower to upper.

    This is Theorem 4.1 of DeRobertis and Hartigan (1981). With a constant ``k`` the bounds are
    the expectiles at 1 / (k + 1) and k / (k + 1).

    Parameters
    ----------
    b
        Finite values. float32 and float64 arrays are read in place, whatever their layout.
    k
        The ratio of the upper weights to the lower, at least 1.
    lower, upper
        Weights, shaped like ``b`` or like its reduced axes. Give ``k``, with ``lower`` ones by
        default, or both of these. An upper weight may be infinite.
    log
        Whether ``lower`` and ``upper`` are logarithms. ``k`` never is.
    axis
        The axes to reduce, as in `numpy.average`. By default, all.

    Examples
    --------
    >>> mean_bounds([0, 1, 2, 3], k=3)
    Bounds([1, 2])
    """
    return _bounds(_checks.kernel_input(b, "b"), None, k, lower, upper, log, axis)


def ratio_bounds(
    b: ArrayLike,
    c: ArrayLike,
    *,
    k: float | None = None,
    lower: ArrayLike | None = None,
    upper: ArrayLike | None = None,
    log: bool = False,
    axis: Axis = None,
) -> Bounds:
    """The least and greatest Q(b) / Q(c), over all weights Q from lower to upper.

    ``c`` has the shape of ``b`` or of its reduced axes. It may change sign, but Q(c) must be
    positive for every Q. The other arguments are those of `mean_bounds`.

    Examples
    --------
    >>> ratio_bounds([1, 3], [1, 1], lower=[1, 1], upper=[3, 1])
    Bounds([1.5, 2])
    """
    b, c = _checks.kernel_input(b, "b"), _checks.kernel_input(c, "c")
    return _bounds(b, c, k, lower, upper, log, axis)


class _Layout:
    """Views of arrays with the kept axes first and the reduced ones last, in memory order."""

    def __init__(self, b: Array, axis: Axis) -> None:
        self.shape, self.axes = b.shape, tuple(range(b.ndim))
        self.kept: tuple[int, ...] = ()
        if axis is not None:
            self.axes = normalize_axis_tuple(axis, b.ndim, "axis")
            self.kept = tuple(i for i in range(b.ndim) if i not in self.axes)
        reduced = self.axes
        if len(reduced) > 1:
            reduced = tuple(sorted(reduced, key=lambda i: -abs(b.strides[i])))
        self.order = self.kept + reduced

    def view(self, array: Array, name: str) -> Array:
        """``array`` rearranged. One with the shape of the reduced axes is left without rows."""
        if array.shape == self.shape:
            return array.transpose(self.order)
        wanted = tuple(self.shape[i] for i in self.axes)
        if array.shape != wanted:
            other = f", or {wanted} along the reduced axes" if self.kept else ""
            raise ValueError(
                f"{name} has shape {array.shape}, but needs the shape of b, {self.shape}{other}."
            )
        return array.transpose([self.axes.index(i) for i in self.order[len(self.kept) :]])


def _bounds(
    b: Array, c: Array | None, k: Any, lower: Any, upper: Any, log: bool, axis: Axis
) -> Bounds:
    k = class_ratio(k, lower, upper)
    if b.size == 0:
        raise ValueError(f"b is empty, with shape {b.shape}. Bounds need at least one point.")
    lower = None if lower is None else _checks.kernel_input(lower, "lower")
    upper = None if upper is None else _checks.kernel_input(upper, "upper")
    layout = _Layout(b, axis)
    rows = layout.view(b, "b")
    given = ((c, "c"), (lower, "lower"), (upper, "upper"))
    views = [None if array is None else layout.view(array, name) for array, name in given]
    shape = rows.shape[: len(layout.kept)]
    found = _in_place(rows, views, len(shape), k, log)
    if found is None:  # bad input, a degenerate class, or sums beyond the range of float64
        _checks.finite(b, "b")
        if c is not None:
            _checks.finite(c, "c")
        alike = upper is None or upper.shape == lower.shape  # then indices are the user's own
        check_weights(lower if alike else views[1], upper if alike else views[2], log)
        found = _with_care(rows, views, math.prod(shape), k, log)
    if not shape:
        return Bounds(found.item(0), found.item(1))
    low, high = found[0].reshape(shape), found[1].reshape(shape)
    return Bounds(low, high, np.zeros(shape), np.zeros(shape), np.ones(shape, bool))


def _in_place(
    b: Array, views: list[Array | None], row_axes: int, k: float, log: bool
) -> Array | None:
    """The bounds, if the kernel can find them without help. It checks the input as it reads."""
    _, lower, upper = views
    shift = float(lower.max()) if log and lower is not None else None
    if k == np.inf or (log and lower is not None and upper is not None and (upper < lower).any()):
        return None
    c, lower, upper = (
        w if w is None or w.shape == b.shape else np.broadcast_to(w, b.shape) for w in views
    )
    found = np.empty((4, math.prod(b.shape[:row_axes])))
    if c is not None:
        roots.signed_sums(c, lower, upper, row_axes, shift, found)
        if not np.all(found[0] / k > found[3] * (1 + TIE) + LEAST_SIZE):
            return None
    solved = roots.ratio_roots(b, c, lower, upper, row_axes, k, shift, LEAST_SIZE, found)
    return found if solved else None


def _with_care(b: Array, views: list[Array | None], rows: int, k: float, log: bool) -> Array:
    c, lower, upper = views
    if c is not None:
        c = np.broadcast_to(c, b.shape).reshape(rows, -1).astype(np.float64, copy=False)
    b = b.reshape(rows, -1).astype(np.float64, copy=False)
    optima = ratio(Payoffs(b, weights_of(lower, upper, k, log, b.shape[1]), c))
    return np.array([optimum.value for optimum in optima])
