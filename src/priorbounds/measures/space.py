"""The whole parameter space: supports by name, seen as a flat list of coordinates."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np

from priorbounds import _checks
from priorbounds._lazy import lazy
from priorbounds._types import Array, Mask
from priorbounds.measures.supports import Integer, Real
from priorbounds.points.named import UNNAMED, Named, Points, labels_of

Support: TypeAlias = Real | Integer


@dataclass(frozen=True, eq=False)
class Space:
    """The free ``parts`` of a parameter, and the values of those that have been fixed."""

    parts: Mapping[str, Support]
    named: bool
    fixed: Mapping[str, Array] = field(default_factory=dict)

    @classmethod
    def of(cls, support: Any) -> Space:
        parts = dict(support) if isinstance(support, Mapping) else {UNNAMED: support}
        for name, part in parts.items():
            if not isinstance(part, Real | Integer) or not isinstance(name, str):
                raise TypeError(
                    "support must be a pb.Real, a pb.Integer or a dict of them by name, "
                    f"but holds {part!r:.60}."
                )
        if not parts:
            raise ValueError("support is empty. Give at least one parameter.")
        return cls(parts, isinstance(support, Mapping))

    @property
    def support(self) -> Support | dict[str, Support]:
        return dict(self.parts) if self.named else self.parts[UNNAMED]

    @lazy
    def slices(self) -> dict[str, slice]:
        """The coordinates of each part."""
        slices, start = {}, 0
        for name, part in self.parts.items():
            slices[name] = slice(start, start := start + math.prod(part.shape))
        return slices

    @lazy
    def size(self) -> int:
        return sum(math.prod(part.shape) for part in self.parts.values())

    @lazy
    def axes(self) -> list[Support]:
        """The support of each coordinate."""
        return [part for part in self.parts.values() for _ in range(math.prod(part.shape))]

    @lazy
    def has_integers(self) -> bool:
        return any(isinstance(part, Integer) for part in self.parts.values())

    @lazy
    def labels(self) -> list[str]:
        return [x for name, part in self.parts.items() for x in labels_of(name, part.shape)]

    def points(self, coordinates: Array) -> Points:
        """What a user's function takes, from coordinates shaped (point, coordinate)."""
        n = len(coordinates)
        shape = (self.size,) if self.named else self.parts[UNNAMED].shape
        coordinates = coordinates.reshape(n, *shape)  # a view, which may be locked
        coordinates.setflags(write=False)
        if not self.named:
            return coordinates
        arrays = {
            name: coordinates[:, self.slices[name]].reshape(n, *part.shape)
            for name, part in self.parts.items()
        }
        fixed = {name: np.broadcast_to(x, (n, *x.shape)) for name, x in self.fixed.items()}
        return Named(arrays | fixed, fixed=fixed)

    def coordinates(self, points: Any, name: str, partial: bool = False) -> Array:
        """The reverse of `points`, for one point or many. If ``partial``, NaN fills in a name."""
        if (
            self.named
            and isinstance(points, list | tuple)
            and all(isinstance(p, Mapping) for p in points)
        ):
            return np.vstack(
                [np.empty((0, self.size)), *(self.coordinates(p, name, partial) for p in points)]
            )
        if isinstance(points, Mapping) != self.named:
            if not self.named or len(self.parts) > 1:
                wanted = (
                    f"a mapping from {', '.join(self.parts)} to values"
                    if self.named
                    else "an array"
                )
                raise TypeError(f"{name} must be {wanted}, not {type(points).__name__}.")
            points = dict.fromkeys(self.parts, points)
        given = points if self.named else {UNNAMED: points}
        unknown = set(given) - set(self.parts) - set(self.fixed)
        if unknown or not (partial or set(self.parts) <= set(given)):
            raise ValueError(f"{name} has the names {list(given)}, but needs {list(self.parts)}.")
        blocks = []
        for key, part in self.parts.items():
            values = _checks.floats(given.get(key, np.full(part.shape, np.nan)), name)
            if values.shape[values.ndim - len(part.shape) :] != part.shape:
                raise ValueError(
                    f"{name} has shape {values.shape}, but one {key} has {part.shape}."
                )
            blocks.append(values.reshape(-1, math.prod(part.shape)))
        n = max(map(len, blocks))
        if any(len(block) not in (1, n) for block in blocks):
            raise ValueError(f"The entries of {name} differ in their number of points.")
        return np.hstack([np.broadcast_to(block, (n, block.shape[1])) for block in blocks])

    def contains(self, points: Points) -> Mask:
        inside = []
        for name, part in self.parts.items():
            x = points[name] if isinstance(points, Named) else points
            within = (x >= part.low) & (x <= part.high)
            within &= x == np.round(x) if isinstance(part, Integer) else True
            inside.append(within.reshape(len(x), -1).all(axis=1))
        return np.asarray(np.all(inside, axis=0))

    def hull(self, other: Space) -> Space:
        """The least space that holds both."""
        alike = self.named == other.named and self.parts.keys() == other.parts.keys()
        alike &= repr(self.fixed) == repr(other.fixed)
        if not alike or any(
            (type(part), part.shape) != (type(other.parts[name]), other.parts[name].shape)
            for name, part in self.parts.items()
        ):
            raise ValueError(
                f"The measures are on different spaces, {self} and {other}. They need the same "
                "names, shapes and kinds of support."
            )
        parts = {
            name: replace(
                part,
                low=min(part.low, other.parts[name].low),
                high=max(part.high, other.parts[name].high),
            )
            for name, part in self.parts.items()
        }
        return replace(self, parts=parts)

    def fixing(self, values: Mapping[str, Any]) -> Space:
        fixed = dict(self.fixed)
        for name, value in values.items():
            if not self.named or name not in self.parts:
                known = f"The names are {list(self.parts)}." if self.named else "None has a name."
                raise ValueError(f"There is no free parameter named {name!r} to fix. {known}")
            fixed[name], part = _checks.floats(value, name).copy(), self.parts[name]
            if fixed[name].shape != part.shape or not Space.of(part).contains(fixed[name][None])[0]:
                raise ValueError(f"{name} = {value!r} is not a point of its support, {part}.")
        parts = {name: part for name, part in self.parts.items() if name not in fixed}
        if not parts:
            raise ValueError("Fixing every parameter leaves no measure. Leave at least one free.")
        return Space(parts, True, fixed)

    def __repr__(self) -> str:
        fixed = "".join(f", given {name} = {value}" for name, value in self.fixed.items())
        return f"{self.support}{fixed}"
