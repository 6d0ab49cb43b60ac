"""Call a log density on few enough points at a time.

Most that people write make a table of points by observations, which should fit in the cache. Its
size is measured, and not its time, so that the batches are the same in every run.
"""

from typing import ClassVar

import numpy as np

from priorbounds._core.allocations import watched
from priorbounds._types import Array, Function
from priorbounds.points.functions import call_scalar
from priorbounds.points.named import Points, size_of, take

# In bytes. A product of matrices needs some points to run at full speed, if there is room.
_SLIGHT, _CACHED, _ROOM, _MOST = 2**10, 2**20, 2**23, 2**26
_SOME, _ANY = 16, 2**62


class Batched:
    """A user's ``function``, which was given as the ``argument`` of that name."""

    function: Function
    argument: ClassVar[str]
    _size = 0  # until it has been measured

    def on(self, points: Points) -> Array:
        n = size_of(points)
        if not self._size and n:
            values, largest = watched(_MOST, call_scalar, self.function, points, self.argument)
            vars(self)["_size"] = _ANY if largest < _SLIGHT * n else self._measured(points, n // 2)
            if values is not None and n <= self._size:
                return values
        if n <= self._size:
            return call_scalar(self.function, points, self.argument)
        parts = (take(points, slice(i, i + self._size)) for i in range(0, n, self._size))
        return np.concatenate([call_scalar(self.function, part, self.argument) for part in parts])

    def _measured(self, points: Points, index: int) -> int:
        """The best size, from how the largest array grows. One of the data alone does not."""
        two, four = (
            watched(0, call_scalar, self.function, take(points, [index] * n), self.argument)[1]
            for n in (2, 4)
        )
        if (each := (four - two) // 2) < _SLIGHT:
            return _ANY
        return max(_CACHED // each, min(_SOME, _ROOM // each), 1)
