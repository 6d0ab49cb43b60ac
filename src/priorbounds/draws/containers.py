"""Turn whatever holds a user's points or draws into arrays with points along the first axis."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from priorbounds import _checks
from priorbounds._lazy import lazy
from priorbounds._types import Array, Indices
from priorbounds.draws.copies import copies_of
from priorbounds.draws.placing import placing
from priorbounds.points.functions import as_rows
from priorbounds.points.named import UNNAMED, Named, Points, as_named, gather

if TYPE_CHECKING:
    import pandas as pd

_LOG_WEIGHT = ".log_weight"  # as R's package posterior names them


@dataclass(frozen=True, repr=False)
class Draws:
    """Draws with their chains end to end: chain c runs from ``starts[c]`` to ``starts[c + 1]``.

    ``order`` gives each draw's row in its source, where the rows had to be rearranged.
    Any ``log_weights`` that the source held are in the order of its rows.
    """

    points: Points
    starts: Indices
    divergences: int = 0
    order: Indices | None = None
    log_weights: Array | None = None

    @lazy
    def copies(self) -> Array | None:
        return copies_of(self.points, self.starts)

    def __repr__(self) -> str:
        chains = len(self.starts) - 1
        return f"{self.starts[-1]} draws in {chains} chain{'s' * (chains > 1)}"


def draws_of(source: Any) -> Draws:
    """Draws from any container that `from_draws` takes."""
    if isinstance(source, Draws):
        return source
    if _is_pandas(source, "DataFrame"):
        return frame_draws(source)
    if _is_pandas(source, "Series"):  # whose index may name the chains
        draws = frame_draws(source.to_frame(UNNAMED))
        return replace(draws, points=draws.points[UNNAMED])
    if hasattr(source, "get_chain"):  # emcee: (step, walker, parameter)
        return draws_of(np.swapaxes(source.get_chain(), 0, 1))
    if hasattr(source, "get_samples"):  # NumPyro
        diverging = np.asarray(source.get_extra_fields().get("diverging", 0))
        return _chains(source.get_samples(group_by_chain=True), None, int(diverging.sum()))
    if hasattr(source, "groups") or hasattr(source, "data_vars") or hasattr(source, "dims"):
        return _labelled_draws(source)
    return _chains(source, None, 0)


def points_of(source: Any) -> Points:
    """The points of a finite space, which run along the first axis."""
    if _is_pandas(source, "DataFrame"):
        return _frame_points(source)
    if not isinstance(source, Mapping):
        return _own(_filled(source, "points"))
    arrays = {str(name): _filled(values, f"points[{name!r}]") for name, values in source.items()}
    _check_alike({name: array.shape[:1] for name, array in arrays.items()}, "number of points")
    return _own_named(arrays)


def _is_pandas(source: Any, kind: str) -> bool:
    return "pandas" in sys.modules and isinstance(source, getattr(sys.modules["pandas"], kind))


def _filled(values: Any, name: str) -> NDArray[Any]:
    array = _checks.numeric(values, name)
    if array.ndim == 0 or len(array) == 0:
        raise ValueError(f"{name} is empty or a single number: its shape is {array.shape}.")
    return array


def _check_alike(shapes: Mapping[str, tuple[int, ...]], what: str) -> tuple[int, ...]:
    if not shapes:
        raise ValueError("The mapping is empty. Give at least one parameter.")
    (first, shape), *rest = shapes.items()
    for name, other in rest:
        if other != shape:
            raise ValueError(
                f"{first!r} and {name!r} differ in their {what}: {shape} and {other}. "
                "Every parameter needs a value at every point."
            )
    return shape


def _own(array: NDArray[Any], borrowed: bool = True) -> NDArray[Any]:
    """A read-only copy, in float64 or int64, that keeps each scalar's values side by side."""
    if array.dtype.kind != "f" and array.dtype != np.uint64:
        array = array.astype(np.int64)
    elif array.size:
        rows = as_rows(array)
        rows = rows.copy() if borrowed and np.may_share_memory(rows, array) else rows
        array = np.moveaxis(rows.reshape(*array.shape[1:], -1), -1, 0)
    array.flags.writeable = False
    return array


def _own_named(columns: Mapping[str, NDArray[Any]], coordinates: Any = None) -> Named:
    named = Named(columns, coordinates) if coordinates else gather(columns)
    return named.with_arrays({name: _own(array, name in columns) for name, array in named.items()})


def _joined(values: Any, name: str) -> tuple[NDArray[Any], tuple[int, int]]:
    """An array shaped (draw,) or (chain, draw, ...) with its chains joined, and their shape."""
    array = _filled(values, name)
    if array.ndim == 1:
        return array, (1, len(array))
    chains, length = array.shape[:2]
    if length == 0:
        raise ValueError(f"{name} is empty: its shape is {array.shape}.")
    if chains > length:
        raise ValueError(
            f"{name} has shape {array.shape}, which would be {chains} chains of {length} draws. "
            "The axes must be (chain, draw, ...): pass x[None] for one chain of a vector, or "
            "x.swapaxes(0, 1) if draws come before chains."
        )
    return array.reshape(chains * length, *array.shape[2:]), (chains, length)


def _chains(source: Any, coordinates: Any, divergences: int) -> Draws:
    points: Points
    if isinstance(source, Mapping):
        parts = {str(name): _joined(x, f"draws[{name!r}]") for name, x in source.items()}
        shapes = {name: shape for name, (_, shape) in parts.items()}
        chains, length = _check_alike(shapes, "(chain, draw) shape")
        arrays = {name: array for name, (array, _) in parts.items()}
        points = _own_named(arrays, coordinates)
    else:
        array, (chains, length) = _joined(source, "draws")
        points = _own(array)
    return Draws(points, np.arange(chains + 1) * length, divergences + _divergences(points))


def _divergences(points: Points) -> int:
    names = {"divergent__", "diverging"}.intersection(as_named(points))
    return sum(int(np.count_nonzero(points[name])) for name in names)


def _labelled_draws(source: Any) -> Draws:
    """Draws from an ArviZ DataTree or InferenceData, or an xarray Dataset or DataArray."""
    divergences = 0
    if hasattr(source, "groups") and "posterior" in source:
        if "sample_stats" in source and "diverging" in source["sample_stats"]:
            divergences = int(source["sample_stats"]["diverging"].sum())
        source = source["posterior"]
    elif hasattr(source, "groups") and not getattr(source, "data_vars", None):
        raise ValueError(f"The fit has no posterior group, only {list(source)}. Pass one of them.")
    variables = getattr(source, "data_vars", None) or {source.name or "theta": source}
    arrays, coordinates = {}, {}
    for name, variable in variables.items():
        if "draw" not in variable.dims:
            raise ValueError(
                f"{name!r} has dimensions {variable.dims}, but needs 'draw', and 'chain' if there "
                "are several. Unstack or rename its dimensions."
            )
        variable = variable if "chain" in variable.dims else variable.expand_dims("chain")
        variable = variable.transpose("chain", "draw", ...)
        arrays[name] = variable.values
        coordinates[str(name)] = [list(map(str, variable[dim].values)) for dim in variable.dims[2:]]
    return _chains(arrays, coordinates, divergences)


def check_names(names: list[str]) -> None:
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise ValueError(f"{repeated[0]!r} appears twice. Give each column its own name.")


def _frame_points(frame: pd.DataFrame, borrowed: bool = True) -> Named:
    names = [str(name) for name in frame.columns]
    if frame.empty:
        raise ValueError(
            f"The table is empty: it has {len(frame)} rows of {len(names)} parameters."
        )
    check_names(names)
    if all(isinstance(dtype, np.dtype) and dtype.kind == "f" for dtype in set(frame.dtypes)):
        table = _own(frame.to_numpy(), borrowed).T  # far quicker than taking columns one by one
        named = gather(dict(zip(names, table, strict=True)), table)
        return named.with_arrays({name: _own(array, False) for name, array in named.items()})
    columns = [_checks.numeric(x, f"Column {str(name)!r}") for name, x in frame.items()]
    return _own_named(dict(zip(names, columns, strict=True)))


def frame_draws(frame: pd.DataFrame, borrowed: bool = True) -> Draws:
    """Draws from a table with a row for each, and perhaps a column or index that names chains."""
    check_names([str(name) for name in frame.columns])
    columns, order, starts = placing(frame)
    logs = _checks.floats(frame[_LOG_WEIGHT], _LOG_WEIGHT).copy() if _LOG_WEIGHT in frame else None
    if dropped := columns + [_LOG_WEIGHT] * (logs is not None):
        frame = frame.drop(columns=dropped)
    points = _frame_points(frame if order is None else frame.iloc[order], borrowed)
    return Draws(points, starts, _divergences(points), order, logs)
