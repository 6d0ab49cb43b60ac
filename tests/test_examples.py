import json
import runpy
from pathlib import Path

import numpy as np
import pytest

import priorbounds as pb

ROOT = Path(__file__).parents[1]


def run(name):
    return runpy.run_path(str(ROOT / "examples" / f"{name}.py"))


def test_tables(capsys):
    run("tables")
    _, *rows, first, second = capsys.readouterr().out.splitlines()
    reference = json.loads((ROOT / "tests/reference/tables.json").read_text())["rows"]
    expected = [
        [row[key] for key in ("k", "gamma", "delta1", "delta2")]
        for row in reference
        if row.get("printed")
    ]
    assert np.loadtxt(rows) == pytest.approx(np.array(expected), abs=1e-12)
    assert first == "Misprint: Delta1 at k = 7 is 0.594, not 0.574."
    assert second == "Misprint: Delta1 at k = 8 is 0.572, not 0.592."


def test_the_demo_draws_have_the_posterior_means_found_by_quadrature():
    draws = run("eight_schools")["draw"](100_000, np.random.default_rng(0))
    table = pb.from_draws({name: x[None] for name, x in draws.items()}, k=1).summary().iloc[:3]
    assert np.all(abs(table["mean"] - [4.3968, 3.5977, 6.2119]) < 3 * table["mean_upper_error"])
