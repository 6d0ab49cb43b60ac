"""The file of a study: an SQLite database, whose transactions make each chunk all or nothing.

Format 1 has ``PRAGMA user_version = 1`` and two tables. ``header`` holds one JSON text. ``chunks``
holds the number of a first replicate, and the results from there on as little-endian float64,
shaped (field, replicate, size, quantity).
"""

from __future__ import annotations

import json
import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from priorbounds._types import Array

PathLike = str | os.PathLike[str]
VERSION = 1
_APPLICATION = int.from_bytes(b"PrBd")


@dataclass(frozen=True)
class Store:
    connection: sqlite3.Connection

    def header(self) -> dict[str, Any]:
        return dict(json.loads(self.connection.execute("SELECT json FROM header").fetchone()[0]))

    def read_into(self, table: Array) -> None:
        for first, data in self.connection.execute("SELECT first, data FROM chunks"):
            chunk = np.frombuffer(data, "<f8").reshape(len(table), -1, *table.shape[2:])
            table[:, first : first + chunk.shape[1]] = chunk

    def add(self, first: int, chunk: Array) -> None:
        with self.connection:
            data = chunk.astype("<f8").tobytes()
            self.connection.execute("INSERT OR REPLACE INTO chunks VALUES (?, ?)", (first, data))


@contextmanager
def opened(path: PathLike) -> Iterator[Store]:
    """An existing file, which is left as it is unless a chunk is added."""
    if not Path(path).is_file():
        raise FileNotFoundError(f"There is no study at {path}.")
    try:
        with closing(sqlite3.connect(path, timeout=60)) as connection:
            marks = [
                connection.execute(f"PRAGMA {x}").fetchone()[0]
                for x in ("application_id", "user_version")
            ]
            if marks[0] != _APPLICATION:
                raise ValueError(f"{path} is not a priorbounds study. It has been left as it was.")
            if marks[1] > VERSION:
                raise ValueError(
                    f"{path} is in format {marks[1]}, from a later priorbounds. Upgrade to open it."
                )
            yield Store(connection)
    except sqlite3.OperationalError as error:
        raise OSError(f"{path} could not be read or written: {error}.") from None
    except sqlite3.DatabaseError as error:
        raise ValueError(f"{path} is not a priorbounds study, or is damaged: {error}.") from None


def create(path: PathLike, header: dict[str, Any], table: Array | None = None) -> None:
    """Write a whole file, which takes the place of any other only once it is complete."""
    with tempfile.TemporaryDirectory(dir=Path(path).parent) as folder:
        draft = Path(folder) / "study"
        with closing(sqlite3.connect(draft)) as connection:
            connection.executescript(
                f"PRAGMA application_id = {_APPLICATION}; PRAGMA user_version = {VERSION};"
                "CREATE TABLE header (json TEXT);"
                "CREATE TABLE chunks (first INTEGER PRIMARY KEY, data BLOB);"
            )
            with connection:
                connection.execute("INSERT INTO header VALUES (?)", (json.dumps(header),))
            step = header["chunk"] * max(
                1, 2**20 // (header["chunk"] * len(header["sizes"]) * len(header["labels"]))
            )
            for first in range(0, header["replicates"] if table is not None else 0, step):
                assert table is not None
                Store(connection).add(first, table[:, first : first + step])
        os.replace(draft, path)
