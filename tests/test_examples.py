import json
import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy import integrate, stats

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


def test_improper_posteriors(capsys):
    found = run("improper_posteriors")
    out = capsys.readouterr().out
    assert " 0 successes: The mass is infinite as theta -> 0." in out
    assert "10 successes: The mass is infinite as theta -> 1." in out
    assert " 3 successes: The mass is finite" in out
    grid = stats.gamma(3, scale=0.5).ppf((np.arange(10**5) + 0.5) / 10**5)
    assert tuple(found["later"].mean()) == pytest.approx(tuple(pb.mean_bounds(grid, k=2)), abs=1e-4)
    above = [integrate.quad(lambda p: (1 - p) ** 9 / p, low, 1)[0] for low in (0.1, 0.01)]
    assert found["haldane"] == pytest.approx(above[0] / above[1], rel=1e-9)
    for e, chance in found["vague"].items():
        assert chance == pytest.approx(np.divide(*stats.beta(e, 10 + e).sf([0.1, 0.01])), rel=1e-8)


def test_convergence(capsys):
    last = run("convergence")["study"].summary().iloc[-1]
    assert last["half_width_over_sd"] == pytest.approx(last["gamma"], rel=0.01)


def test_dippers(capsys):
    found = run("dippers")
    assert found["verdict"].reason == "The mass is infinite as lifetime -> inf."
    assert (found["shape"].ends, found["shape"].values[-1] / np.log(10)) == (
        ("falling", "flat"),
        pytest.approx(-68.5, abs=0.06),
    )
    assert 0.55 < found["survival"].lower < found["survival"].upper < 0.57


def test_butterflies(capsys, monkeypatch, tmp_path):
    monkeypatch.setattr("sys.argv", ["", str(tmp_path / "figure.png"), "24"])
    monkeypatch.setenv("MPLBACKEND", "agg")
    found = run("butterflies")
    found["ax"].figure.clear()
    assert "Simulated data" in capsys.readouterr().out
    assert found["shape"].ends == ("falling", "flat")
    assert found["plain"].max() < 4
    assert 15 < found["lifetime"].lower < found["lifetime"].upper < 60
