"""Keep BLAS on one thread during our own small matrix products.

Its threads spin after each product, and on busy cores that makes these, and any OpenMP kernel
beside them, tens of times slower. One thread also gives the same bits on every machine size.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

_LOCK = threading.Lock()
_limits: list[Any] = []  # the limit is for the whole process, so the last user to leave lifts it


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def serial_blas() -> Iterator[None]:
    """Also a decorator, as ``@serial_blas()``."""
    with _LOCK:
        _limits.append(None if _limits else _blas().limit(limits=1))
    try:
        yield
    finally:
        with _LOCK:
            if limit := _limits.pop():
                limit.restore_original_limits()
