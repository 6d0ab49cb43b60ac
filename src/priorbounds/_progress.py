"""A progress bar for work that turns out to be long."""

import time
from contextvars import ContextVar
from typing import Any, Self

_DELAY = 2.0  # seconds
_OUTERMOST: ContextVar["Progress | None"] = ContextVar("progress", default=None)


class Progress:
    """Shows on a terminal or in a notebook only. One inside another stays silent, but keeps the
    outer one alive."""

    def __init__(self, description: str, total: int | None, unit: str) -> None:
        self._options = {"desc": description, "total": total, "unit": unit}
        self._start, self._done = time.monotonic(), 0
        self._bar: Any = None

    def __enter__(self) -> Self:
        self._outer = _OUTERMOST.get()
        self._token = _OUTERMOST.set(self._outer or self)
        return self

    def advance(self, amount: int) -> None:
        self._done += amount
        if self._outer is not None:
            self._outer.advance(0)
        elif self._bar is not None:
            self._bar.update(amount)
        elif time.monotonic() - self._start > _DELAY:
            from tqdm.auto import tqdm

            options: Any = self._options
            self._bar = tqdm(initial=self._done, disable=None, leave=False, miniters=0, **options)

    def __exit__(self, *_: object) -> None:
        _OUTERMOST.reset(self._token)
        if self._bar is not None:
            self._bar.close()
