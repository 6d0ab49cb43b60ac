"""The command ``priorbounds FILE...``, which prints the summary of files of draws."""

from __future__ import annotations

import argparse
import gc
import json
import math
import os
import sys
import textwrap
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, NoReturn

from priorbounds._extras import extra
from priorbounds.draws.files import read_draws
from priorbounds.errors import AccuracyError
from priorbounds.plots import forest
from priorbounds.results import digits
from priorbounds.sources import from_draws

if TYPE_CHECKING:
    import pandas as pd


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {' '.join(message.split())}\n")


def _parser() -> _Parser:
    parser = _Parser(
        prog="priorbounds",
        description="How far could another prior move each parameter of a fit? Prints the range "
        "of every posterior mean and sd over all priors whose odds between any two sets differ "
        "from the fitted prior's by at most a factor K.",
        epilog="example: priorbounds output_*.csv -k 2",
    )
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help="CSV files of draws, a chain in each; or one .nc")
    add("-k", type=float, default=2.0, help="the factor; half to double is 4 (default: 2)")
    add("--vary", nargs="+", metavar="NAME", help="doubt only the prior of these scalars, up to 3")
    add("--plot", metavar="IMAGE", help="also draw a forest plot, in a .png, .pdf or .svg file")
    add("--variables", nargs="+", metavar="NAME", help="what to list (default: every parameter)")
    add("--level", type=float, default=0.95, help="of the credible interval (default: 0.95)")
    add("--format", choices=["table", "csv", "json"], default="table", help="(default: table)")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _parser()
    options = parser.parse_args(arguments)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            draws = read_draws(options.files)
            interval = from_draws(draws, k=options.k, vary=options.vary)
            table = interval.summary(options.variables, level=options.level)
            if options.plot:
                _draw(table, options.plot)
        except OSError as error:
            parser.error(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        except MemoryError:
            parser.error("There is not enough memory, which must be about twice the files' size.")
        except (ValueError, TypeError, ImportError, AccuracyError) as error:
            parser.error(str(error))
    if options.format == "table":
        meaning = _meaning(repr(draws), options.k, options.vary)
        text = f"{meaning}\n\n{_aligned(table, options.level)}\n"
    else:
        text = _csv(table) if options.format == "csv" else _json(table)
    try:
        print(text, end="", flush=True)
    except BrokenPipeError:  # the reader has seen enough, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    for warning in caught:
        print(f"priorbounds: warning: {warning.message}", file=sys.stderr)
    return 0


def run() -> NoReturn:
    """`main` as a process. That is too short to need the collector, which slows every import."""
    gc.disable()
    code = main()
    gc.freeze()
    sys.exit(code)


def _draw(table: pd.DataFrame, path: str) -> None:
    figure = extra("matplotlib.figure", "plot").Figure(
        (6, 1.2 + 0.27 * len(table)), layout="constrained"
    )
    forest(table, ax=figure.subplots())
    figure.savefig(path, dpi=150)


def _meaning(draws: str, k: float, vary: list[str] | None) -> str:
    priors = f"prior for {', '.join(vary)}" if vary else "prior"
    return textwrap.fill(
        f"Each range holds the posterior answer under every {priors} whose odds between any two "
        f"sets differ from the fitted prior's by at most a factor of {k:g} ({draws}).",
        width=96,
    )


def _aligned(table: pd.DataFrame, level: float) -> str:
    """Each number to the digits that its error supports."""
    rows = [
        [
            "",
            "mean",
            "mean range",
            "error",
            "sd range",
            f"{100 * level:g}% interval",
            "tipping k",
            "",
        ]
    ]
    for label, row in zip(table.index, table.to_dict("records"), strict=True):
        errors = {
            name: max(row[f"{name}_lower_error"], row[f"{name}_upper_error"])
            for name in ("mean", "sd", "interval")
        }
        mean, sd, interval = (
            f"[{digits(row[f'{name}_lower'], error)}, {digits(row[f'{name}_upper'], error)}]"
            + "?" * math.isinf(error)
            for name, error in errors.items()
        )
        tipping = digits(row["tipping_k"], row["tipping_k_error"]) + "?" * math.isinf(
            row["tipping_k_error"]
        )
        error = errors["mean"]
        note = "" if row["reliable"] else f"unreliable: {row['note']}"
        rows.append(
            [
                label,
                digits(row["mean"], error),
                mean,
                digits(error, error),
                sd,
                interval,
                tipping,
                note,
            ]
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join(
            [row[0].ljust(widths[0]), *map(str.rjust, row[1:-1], widths[1:]), row[-1]]
        ).rstrip()
        for row in rows
    ]
    legend = [
        "error: the Monte Carlo standard error of each end of the mean range.",
        "tipping k: the least factor that lets the mean change sign.",
    ]
    if any("?" in cell for row in rows for cell in row[1:]):
        legend.append("?: the draws cannot support this number; --format csv says why.")
    return "\n".join([*lines, "", *legend])


def _csv(table: pd.DataFrame) -> str:
    """A label that a spreadsheet would run as a formula gets an apostrophe."""
    guarded = table.rename(index=lambda x: f"'{x}" if x.lstrip().startswith(tuple("=+-@")) else x)
    return guarded.to_csv(lineterminator="\n")


def _json(table: pd.DataFrame) -> str:
    """JSON has no infinity, so that is the string "inf", and NaN is null."""

    def plain(value: object) -> object:
        if isinstance(value, float) and not math.isfinite(value):
            return None if math.isnan(value) else str(value)
        return value

    rows = table.to_dict("index").items()
    return json.dumps({label: {k: plain(v) for k, v in row.items()} for label, row in rows}) + "\n"
