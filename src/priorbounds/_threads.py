"""Sharing out the threads among our own work, NumPy's and BLAS's."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from functools import cache
from typing import Any, TypeVar

from priorbounds._core import runtime

T = TypeVar("T")
R = TypeVar("R")

_LOCK = threading.Lock()
_limits: list[Any] = []  # the limit is for the whole process, so the last user to leave lifts it


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS on one thread during our own small matrix products. Also a decorator.

    Its threads spin after each product, and on busy cores that makes these, and any OpenMP kernel
    beside them, tens of times slower. One thread also gives the same bits on every machine size.
    """
    with _LOCK:
        _limits.append(None if _limits else _blas().limit(limits=1))
    try:
        yield
    finally:
        with _LOCK:
            if limit := _limits.pop():
                limit.restore_original_limits()


def in_parallel(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """For work in NumPy or pandas, which release the GIL but have no threads of their own."""
    threads = runtime.max_threads()
    if threads == 1 or len(items) < threads:
        return list(map(function, items))
    context = copy_context()
    with ThreadPoolExecutor(threads, initializer=runtime.one_thread) as pool:
        return list(pool.map(lambda item: context.copy().run(function, item), items))
