"""Points whose parameters have names, and the labels of their scalar entries."""

from __future__ import annotations

import difflib
import itertools
import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from priorbounds._checks import some

#: The label of a parameter that has no name.
UNNAMED = "theta"

Coordinates: TypeAlias = Sequence[Sequence[str]]
_RECORDS = ("lprior", "log_lik", "diverging")
_LABEL = re.compile(r"([^\[\]]+)\[(.+)\]")


class UnknownNameError(KeyError, ValueError):
    """No parameter has this name. A mapping must raise KeyError, and bad input ValueError."""

    def __str__(self) -> str:
        return str(self.args[0])


class Named(Mapping[str, NDArray[Any]]):
    """Arrays by name, with points along the first axis. A label such as ``theta[2]`` also works.

    ``coordinates`` holds the source's own indices for the axes of an array, where it had any.
    Parameters that are ``fixed`` can be looked up, but are not what a question is about.
    """

    def __init__(
        self,
        arrays: Mapping[str, NDArray[Any]],
        coordinates: Mapping[str, Coordinates] | None = None,
        fixed: Collection[str] = (),
    ) -> None:
        self._arrays = dict(arrays)
        self._coordinates = dict(coordinates or {})
        self.free = [name for name in arrays if name not in fixed]

    def __getitem__(self, key: str) -> NDArray[Any]:
        if key in self._arrays:
            return self._arrays[key]
        match = _LABEL.fullmatch(key) if isinstance(key, str) else None
        if match and match[1] in self._arrays:
            array, labels = self._arrays[match[1]], self.labels(match[1])
            wanted = key if key in labels else re.sub(r",\s+", ",", key)
            if wanted in labels:
                index: Any = np.unravel_index(labels.index(wanted), array.shape[1:])
                return array[:, *index]
            raise UnknownNameError(f"There is no {key!r}. The labels are {some(labels)}.")
        close = difflib.get_close_matches(str(key), self._arrays, n=1)
        hint = f"Did you mean {close[0]!r}?" if close else f"The names are {some(list(self))}."
        raise UnknownNameError(f"There is no parameter named {key!r}. {hint}")

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)

    def __repr__(self) -> str:
        return repr(self._arrays)

    def labels(self, key: str) -> list[str]:
        """The label of each scalar in a parameter, in C order."""
        return labels_of(key, self[key].shape[1:], self._coordinates.get(key))

    def with_arrays(self, arrays: Mapping[str, NDArray[Any]]) -> Named:
        """Other points of the same parameters."""
        return Named(arrays, self._coordinates, self._arrays.keys() - self.free)


Points: TypeAlias = NDArray[Any] | Named


def as_named(points: Points) -> Named:
    """The points by name, with `UNNAMED` for a parameter that has none."""
    return points if isinstance(points, Named) else Named({UNNAMED: points})


def size_of(points: Points) -> int:
    return len(points if isinstance(points, np.ndarray) else next(iter(points.values())))


def take(points: Points, index: Any) -> Points:
    """Some of the points."""
    if isinstance(points, Named):
        return points.with_arrays({name: array[index] for name, array in points.items()})
    selected: NDArray[Any] = points[index]
    return selected


def show(points: Points, index: int) -> str:
    """One point, for a message."""
    with np.printoptions(threshold=8, edgeitems=3, precision=6):
        return some([f"{name} = {array[index]}" for name, array in as_named(points).items()])


def labels_of(
    name: str, shape: tuple[int, ...], coordinates: Coordinates | None = None
) -> list[str]:
    if not shape:
        return [name]
    axes = coordinates or [[str(i) for i in range(size)] for size in shape]
    return [f"{name}[{','.join(index)}]" for index in itertools.product(*axes)]


def is_parameter(name: str) -> bool:
    """Whether a summary lists this name unasked. Sampler output and log densities are left out."""
    return not name.endswith("__") and name.partition("[")[0] not in _RECORDS


def gather(columns: Mapping[str, NDArray[Any]], table: NDArray[Any] | None = None) -> Named:
    """Join scalars labelled ``theta[1]``, ``theta[2]``, ... into arrays, where they fill one.

    If the columns are the rows of a ``table``, those that are in order there are not copied.
    """
    places = {label: i for i, label in enumerate(columns)}
    groups: dict[str, dict[tuple[str, ...], str]] = {}
    for label, column in columns.items():
        match = _LABEL.fullmatch(label)
        if match and column.ndim == 1 and match[1] not in columns:
            index = tuple(part.strip() for part in match[2].split(","))
            if groups.setdefault(match[1], {}).setdefault(index, label) != label:
                raise ValueError(f"{label!r} appears twice. Give each column its own name.")
        else:
            groups[label] = {(): label}
    arrays, coordinates = {}, {}
    for name, labels in groups.items():
        axes = [_in_order(indices) for indices in zip(*labels, strict=False)]
        shape = tuple(map(len, axes))
        if shape and math.prod(shape) == len(labels) and len(set(map(len, labels))) == 1:
            own = [labels[index] for index in itertools.product(*axes)]
            first = places[own[0]]
            if table is not None and all(places[x] == i for i, x in enumerate(own, first)):
                rows = table[first : first + len(own)]
            else:
                rows = np.stack([columns[label] for label in own])
            arrays[name], coordinates[name] = np.moveaxis(rows.reshape(*shape, -1), -1, 0), axes
        else:
            arrays.update({label: columns[label] for label in labels.values()})
    return Named(arrays, coordinates)


def _in_order(indices: Sequence[str]) -> list[str]:
    distinct = list(dict.fromkeys(indices))
    return sorted(distinct, key=int) if all(map(str.isdecimal, distinct)) else distinct
