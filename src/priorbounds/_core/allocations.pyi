from collections.abc import Callable
from typing import Any, TypeVar

_R = TypeVar("_R")

def watched(limit: int, function: Callable[..., _R], *arguments: Any) -> tuple[_R | None, int]: ...
