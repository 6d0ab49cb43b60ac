"""Read draws from CmdStan's CSV files, plain CSV files and NetCDF."""

from __future__ import annotations

import csv
import os
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from priorbounds import _checks
from priorbounds._extras import extra
from priorbounds._types import Indices
from priorbounds.draws.containers import Draws, check_names, draws_of, frame_draws
from priorbounds.draws.lines import Lines
from priorbounds.draws.placing import CHAIN_COLUMNS, WIDE, chain_numbers

if TYPE_CHECKING:
    import pandas as pd

PathLike = str | os.PathLike[str]
_NUMBER = re.compile(
    r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?|[-+]?(nan|inf)|NA|true|false", re.IGNORECASE
)
_WORDS = {"NA": "nan", "": "nan", "TRUE": "1", "FALSE": "0"}
_COMMA_CELL = {
    ",": re.compile(r'"[-+]?[\d.]*\d,[\d.,]*\d(?:[eE][-+]?\d+)?"'),
    **dict.fromkeys(";\t", re.compile(r"[-+]?[\d.]*,[\d.,]+")),
}
_GROUPED = re.compile(r'"?[-+]?[1-9]\d{0,2}(,\d{3})+"?')
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])")  # but not a spreadsheet's #N/A or #DIV/0!
_SETTING = re.compile(r"#\s*(\w+)\s*=\s*(\S+)")
_STAN_INDEX = re.compile(r"((?:\.\d+)+)$")


def read_draws(paths: PathLike | Iterable[PathLike]) -> Draws:
    """Read draws for `from_draws`, from one or several files.

    Each CSV file is a chain, unless it has a ``chain`` or ``.chain`` column. Of a CmdStan file,
    the warm-up rows are left out, as is the first row of a variational fit, and ``theta.1``
    becomes ``theta[1]``. A ``.nc`` file is read as ArviZ saved it, and stands alone.
    """
    import pandas as pd

    files = [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(p) for p in paths]
    if not files:
        raise ValueError("paths is empty. Give at least one file of draws.")
    if len({file.resolve() for file in files}) < len(files):
        raise ValueError("A file is given twice, which would count its draws twice.")
    if any(file.suffix == ".nc" for file in files):
        if len(files) > 1:
            raise ValueError("A NetCDF file holds all the chains of a fit. Give it alone.")
        extra("h5netcdf", "netcdf")
        with extra("xarray", "netcdf").open_datatree(files[0]) as tree:
            return draws_of(tree)
    tables: list[pd.DataFrame] = []
    chains, counted = [], 0
    for file in files:
        try:
            table = _read_table(file)
            chain = chain_numbers(table)
        except UnicodeError:
            raise ValueError(
                f"{file}: this is not UTF-8 text. Save it as a CSV file in UTF-8."
            ) from None
        except (ValueError, csv.Error) as error:
            raise ValueError(f"{file}: {error}") from None
        if tables and (odd := table.columns.symmetric_difference(tables[0].columns)).size:
            raise ValueError(
                f"{file} and {files[0]} have different columns: {_checks.some(list(odd))}. "
                "Give the chains of one fit."
            )
        tables.append(table)
        chain = np.zeros(len(table), np.intp) if chain is None else chain
        chains.append(chain + counted)
        counted += chain.max() + 1
    joined = pd.concat(tables, ignore_index=True) if tables[1:] else tables[0]
    if len(files) > 1:
        joined = joined.drop(columns=[x for x in joined.columns if x.lower() in CHAIN_COLUMNS])
        joined.index = pd.Index(np.concatenate(chains), name="chain")
    try:
        return frame_draws(joined, borrowed=False)
    except ValueError as error:
        raise ValueError(f"{_checks.some(list(map(str, files)))}: {error}") from None


def _read_table(file: Path) -> pd.DataFrame:
    lines = Lines(file.read_bytes())
    if b"\0" in lines.data:
        raise UnicodeError
    filled = lines.numeric()
    others = {i: lines[i] for i in np.flatnonzero(~filled).tolist()}
    comments = {i: line for i, line in others.items() if _COMMENT.match(line)}
    filled[[i for i, line in others.items() if i not in comments and line.lstrip(' \t,;"')]] = True
    rows = np.flatnonzero(filled)
    settings = {m[1]: m[2] for line in comments.values() if (m := _SETTING.match(line))}
    if len(rows) < 2:
        raise ValueError("there are no draws. It needs a header, and a row of numbers for each.")
    separator = _separator([lines[i] for i in rows[:12][-2:]])
    header = _find_header(lines, rows[:12].tolist(), separator)
    rows = rows[rows > header]
    names = _cells(lines[header].lstrip("#"), separator)
    if "lp__" in names:
        names = [_STAN_INDEX.sub(lambda m: f"[{m[1][1:].replace('.', ',')}]", n) for n in names]
        if settings and rows[-1] == len(lines) - 1:
            raise ValueError(f"the file is cut off in line {len(lines)}. Let the sampler finish.")
        rows = _stan_draws(rows, comments, settings)
    return _parse(lines, rows, names, separator)


def _cells(line: str, separator: str) -> list[str]:
    return [
        cell.strip()
        for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    ]


def _separator(lines: list[str]) -> str:
    bare = [re.sub(r'"[^"]*"', "", line) for line in lines]
    return next((mark for mark in ";\t" if all(mark in line for line in bare)), ",")


def _find_header(lines: Lines, rows: list[int], separator: str) -> int:
    """The line that names the columns: the last before the numbers. Any above it are titles."""

    def filled(line: str) -> list[str]:
        return list(filter(None, _cells(line, separator)))

    table = [filled(lines[row]) for row in rows]
    full = min(2, max(map(len, table[-2:])))  # a title may be one number, such as a year
    for position, cells in enumerate(table):
        numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)
        counted = position == 0 and cells == list(map(str, range(len(cells))))  # as pandas names
        if len(cells) < full or 2 * numbers < len(cells) or counted:
            continue
        if position:
            # A row with some numbers, under one as long, is a draw with gaps or faults.
            while position > 1 and len(table[position - 2]) >= len(table[position - 1]):
                if not any(map(_NUMBER.fullmatch, table[position - 1])):
                    break
                position -= 1
            if position > 1 and len(table[position - 2]) == len(table[position - 1]) > 2:
                raise ValueError(
                    f"lines {rows[position - 2] + 1} and {rows[position - 1] + 1} both look like "
                    "headers. Keep the names, and delete any row of units or of labels."
                )
            return rows[position - 1]
        if numbers < len(cells):
            break
        if rows[0] and len(filled(lines[rows[0] - 1].lstrip("#"))) == len(cells):
            return rows[0] - 1  # a comment, as numpy.savetxt writes it
        raise ValueError("there is no header. The first row must name the columns.")
    return rows[0]


def _stan_draws(rows: Indices, comments: dict[int, str], settings: dict[str, str]) -> Indices:
    """The rows of a CmdStan file that are draws."""
    method, thin = settings.get("method", "sample"), max(int(settings.get("thin", 1)), 1)
    if method in ("optimize", "diagnose"):
        raise ValueError(f"this is the output of Stan's {method} method, which makes no draws.")
    if method == "variational":
        return rows[1:]
    adapted = next((i for i, line in comments.items() if "Adaptation terminated" in line), None)
    fixed = settings.get("algorithm") == "fixed_param"
    if adapted is not None:
        rows = rows[rows > adapted]
    elif settings.get("save_warmup") in ("1", "true") and not fixed:
        rows = rows[-(-int(settings.get("num_warmup", settings.get("warmup", 0))) // thin) :]
    expected = -(-int(settings.get("num_samples", 0)) // thin)
    if method == "sample" and len(rows) < expected:
        raise ValueError(
            f"the file is cut off: it has {len(rows)} of the {expected} draws that its header "
            "promises. Let the sampler finish."
        )
    return rows


def _parse(lines: Lines, rows: Indices, names: list[str], separator: str) -> pd.DataFrame:
    """A table of floats. Columns of row names, which have no name, and of words are left out."""
    import pandas as pd

    if not len(rows):
        raise ValueError("there are no draws under the header.")
    used = [i for i, name in enumerate(names) if name and name != "Unnamed: 0"]
    if (values := lines.table(rows, separator, len(names))) is None:
        texts = _with_decimal_points([lines[i] for i in rows], rows.tolist(), separator)
        values = Lines("\n".join(texts).encode()).table(np.arange(len(rows)), separator, len(names))
    if values is None:  # the slow way, which reads empty cells and says what is wrong
        used = _without_remarks(texts, names, used, separator)
        both = zip(texts, rows.tolist(), strict=True)
        values = np.array([_row(text, row, names, used, separator) for text, row in both]).T
    elif len(used) < len(names):
        values = values[used]
    table = pd.DataFrame(values.T, columns=[names[i] for i in used], copy=False)
    check_names(list(table.columns))
    return table


def _without_remarks(
    lines: list[str], names: list[str], used: list[int], separator: str
) -> list[int]:
    """The columns but those that hold nothing except words."""
    remarks = {i: Counter[str]() for i in used if names[i].lower() not in CHAIN_COLUMNS}
    for line in lines:
        cells = dict(enumerate(_cells(line, separator) if remarks else []))
        for i in cells.keys() & remarks.keys():
            remarks[i][cells[i]] += 1
            if not cells[i] or re.search(r"\d", cells[i]) or _NUMBER.fullmatch(cells[i]):
                del remarks[i]
    for i, words in remarks.items():
        if 1 < len(words) < len(lines) and len(set(words.values())) == 1:
            raise ValueError(
                f"column {names[i]!r} splits the rows evenly among {_checks.some(list(words))}, "
                f"which may be different quantities. {WIDE} If they are chains, name it 'chain'."
            )
    return [i for i in used if i not in remarks]


def _with_decimal_points(lines: list[str], rows: list[int], separator: str) -> list[str]:
    """The lines with any decimal commas turned into points, unless they may group thousands."""
    marked = '"' if separator == "," else ","
    found = {
        i: _COMMA_CELL[separator].findall(line) for i, line in enumerate(lines) if marked in line
    }
    first = next((i for i, cells in found.items() if cells), None)
    if first is None:
        return lines
    grouped = all(_GROUPED.fullmatch(cell) for cells in found.values() for cell in cells)
    if any("." in line for line in lines) or (grouped and separator != ";"):
        raise ValueError(
            f"line {rows[first] + 1} has {found[first][0]}, where the comma may be a decimal mark "
            "or may group thousands. Save the numbers with decimal points and no grouping."
        )
    return [_COMMA_CELL[separator].sub(lambda m: m[0].replace(",", "."), line) for line in lines]


def _row(line: str, row: int, names: list[str], used: list[int], separator: str) -> list[float]:
    cells = _cells(line, separator)
    if len(cells) <= max(used, default=0) or any(cells[len(names) :]):
        cause = "The file is cut off or damaged."
        if len(cells) > len(names):
            cause = "Name every column, and use semicolons if the numbers have decimal commas."
        raise ValueError(f"line {row + 1} has {len(cells)} cells under {len(names)} names. {cause}")
    values = []
    for i in used:
        try:
            values.append(
                float(_WORDS.get(cells[i].upper(), cells[i].replace("\N{MINUS SIGN}", "-")))
            )
        except ValueError:
            raise ValueError(
                f"line {row + 1} has {cells[i]!r} under {names[i]!r}, which is not a number."
            ) from None
    return values
