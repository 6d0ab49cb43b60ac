"""The lines of a text file, kept as bytes, so that only those that are looked at cost anything."""

from __future__ import annotations

import io
from typing import Any

import numpy as np

from priorbounds._core.operands import copy_rows
from priorbounds._threads import in_parallel
from priorbounds._types import Array, Indices, Mask

_NEWLINE = ord("\n")
_PIECE = 2**20  # bytes that one thread parses at a time


class Lines:
    """Line i runs from ``starts[i]`` to the newline before ``starts[i + 1]``."""

    def __init__(self, data: bytes) -> None:
        data = data.removeprefix("\N{BYTE ORDER MARK}".encode())
        self.data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data
        self._codes = np.frombuffer(self.data, np.uint8)
        ends = [
            start + 1 + np.flatnonzero(self._codes[start : start + 2**18] == _NEWLINE)
            for start in range(0, len(self.data), 2**18)
        ]
        self.starts = np.concatenate([[0], *ends, [len(self.data) + 1]])

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, i: int) -> str:
        return self.data[self.starts[i] : self.starts[i + 1] - 1].decode()

    def numeric(self) -> Mask:
        """Which lines plainly begin with a number, and so are neither blank nor comments."""
        found = np.diff(self.starts) > 2
        first, second = (self._codes[self.starts[:-1][found] + i] for i in (0, 1))
        digit = (first - ord("0") < 10) | (second - ord("0") < 10)
        found[found] = digit & (first != ord("#"))
        return found

    def table(self, rows: Indices, separator: str, columns: int) -> Array | None:
        """Some lines as floats shaped (column, row), unless a cell is missing or no number."""
        import pandas as pd

        # Before 3.1, pandas' quick parser drops digits, and all of them after 17 zeros.
        exact = tuple(map(int, pd.__version__.split(".")[:2])) >= (3, 1)
        options: dict[str, Any] = {} if exact else {"float_precision": "round_trip"}
        options |= {
            "header": None,
            "dtype": float,
            "low_memory": False,
            "skipinitialspace": True,
            "skip_blank_lines": False,
        }
        options |= {"keep_default_na": False, "na_values": ["nan", "-nan", "NaN", "NA"]}
        found = np.empty((columns, len(rows)))

        def parse(part: Indices) -> None:
            own = rows[part]
            runs = np.split(own, np.flatnonzero(np.diff(own) > 1) + 1)
            codes = np.concatenate(
                [self._codes[self.starts[x[0]] : self.starts[x[-1] + 1]] for x in runs]
            )
            marks = np.flatnonzero(codes == ord(separator))
            counts = marks.searchsorted(np.cumsum(self.starts[own + 1] - self.starts[own]))
            codes[marks] = _NEWLINE  # one long column is parsed in memory order, without the GIL
            cells = pd.read_csv(io.BytesIO(codes.data), **options).to_numpy()
            if cells.shape[1] > 1 or np.any(np.diff(counts, prepend=0) != columns - 1):
                raise ValueError
            copy_rows(cells.reshape(len(part), columns).T, 1, found[:, part[0] : part[-1] + 1])

        pieces = np.flatnonzero(np.diff(self.starts[rows] // _PIECE)) + 1
        try:
            in_parallel(parse, np.split(np.arange(len(rows)), pieces))
        except ValueError:
            return None
        return found
