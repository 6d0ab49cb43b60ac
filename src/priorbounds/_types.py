"""Names for the types that the whole package uses."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float64]
Mask: TypeAlias = NDArray[np.bool_]
Faults: TypeAlias = NDArray[np.int8]
Indices: TypeAlias = NDArray[np.intp]

#: A vectorised function of the parameter. It takes an array of points, or a mapping of them.
Function: TypeAlias = Callable[[Any], Any]
#: A function, a parameter's name or label, a constant, or None for the unnamed parameter.
Bet: TypeAlias = Function | str | float | None
