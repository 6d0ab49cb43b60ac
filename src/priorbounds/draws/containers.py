"""Turn whatever holds a user's points or draws into arrays with points along the first axis."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from priorbounds import _checks
from priorbounds._types import Indices
from priorbounds.points.functions import as_rows
from priorbounds.points.named import Named, Points, gather, size_of

if TYPE_CHECKING:
    import pandas as pd

# Columns that place a draw, as R, CmdStanPy and ArviZ name them. They are not parameters.
CHAIN_COLUMNS = (".chain", "chain", "chain__", "Chain")
ORDER_COLUMNS = (".iteration", ".draw", "draw", "draw__", "iter__", "iteration", "Iteration")


@dataclass(frozen=True, repr=False)
class Draws:
    """Draws with their chains end to end: chain c runs from ``starts[c]`` to ``starts[c + 1]``.

    ``order`` gives each draw's row in its source, where the rows had to be rearranged.
    """

    points: Points
    starts: Indices
    divergences: int = 0
    order: Indices | None = None

    def __repr__(self) -> str:
        chains = len(self.starts) - 1
        return f"{self.starts[-1]} draws in {chains} chain{'s' * (chains > 1)}"


def draws_of(source: Any) -> Draws:
    """Draws from any container that `from_draws` takes."""
    if isinstance(source, Draws):
        return source
    if _is_frame(source):
        return frame_draws(source)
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
    if _is_frame(source):
        return _frame_points(source)
    if not isinstance(source, Mapping):
        return _own(_filled(source, "points"))
    arrays = {str(name): _filled(values, f"points[{name!r}]") for name, values in source.items()}
    _check_alike({name: array.shape[:1] for name, array in arrays.items()}, "number of points")
    return _own_named(arrays)


def _is_frame(source: Any) -> bool:
    return "pandas" in sys.modules and isinstance(source, sys.modules["pandas"].DataFrame)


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
    recorded = isinstance(points, Named) and "divergent__" in points
    return int(np.count_nonzero(points["divergent__"])) if recorded else 0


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
    placing = {}
    for name in CHAIN_COLUMNS + ORDER_COLUMNS:
        if name in frame.columns or name in frame.index.names:
            placing[name] = (
                frame[name] if name in frame.columns else frame.index.get_level_values(name)
            )
    if dropped := frame.columns.intersection(list(placing)).tolist():
        frame = frame.drop(columns=dropped)
    chain = np.zeros(len(frame), np.intp)
    if name := next((name for name in CHAIN_COLUMNS if name in placing), ""):
        chain = placing[name].factorize()[0]
        _checks.refuse(
            chain < 0, np.full(len(chain), np.nan), f"{name} is missing", "Each draw needs a chain."
        )
    keys = [np.asarray(placing[name]) for name in ORDER_COLUMNS if name in placing][:1]
    if keys and not name:  # a count that starts again marks chains that were joined
        restarts = keys[0][1:] < keys[0][:-1]
        if np.all(keys[0][1:][restarts] == keys[0][:1]):
            chain[1:] = np.cumsum(restarts)
    ranked = np.lexsort([*keys, chain])
    order = None if np.all(np.diff(ranked) > 0) else ranked
    points = _frame_points(frame if order is None else frame.iloc[order], borrowed)
    starts = np.append(0, np.cumsum(np.bincount(chain)))
    if len(starts) - 1 > size_of(points) / (len(starts) - 1):
        raise ValueError(
            f"The table has {len(starts) - 1} chains in {len(frame)} rows, which is more chains "
            f"than draws in each. Check its column {name or 'of draw numbers'!r}."
        )
    return Draws(points, starts, _divergences(points), order)
