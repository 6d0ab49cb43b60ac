import io
import json

import numpy as np
import pandas as pd
import pytest

import priorbounds as pb
from priorbounds.command import main

DRAWS = np.random.default_rng(0).normal(1, 1, (2, 1000, 2))


@pytest.fixture
def files(tmp_path):
    paths = [str(tmp_path / f"{chain}.csv") for chain in range(2)]
    for path, rows in zip(paths, DRAWS, strict=True):
        np.savetxt(path, rows, delimiter=",", header="mu,=1+1", comments="")
    return paths


def test_csv_is_the_summary_with_labels_kept_as_text(files, capsys):
    assert main([*files, "-k", "3", "--format", "csv"]) == 0
    table = pd.read_csv(io.StringIO(capsys.readouterr().out), index_col=0)
    expected = pb.from_draws(DRAWS, k=3).summary()
    assert (list(table.index), list(table.columns)) == (["mu", "'=1+1"], list(expected.columns))
    assert table["mean_upper"].tolist() == pytest.approx(expected["mean_upper"].tolist())


def test_json(files, capsys):
    main([*files, "--format", "json", "--variables", "mu"])
    found = json.loads(capsys.readouterr().out)
    assert list(found) == ["mu"]
    assert found["mu"]["mean_lower"] == pb.mean_bounds(DRAWS[..., 0], k=2).lower


def test_the_table_says_what_it_means(files, capsys):
    main(files)
    out, err = capsys.readouterr()
    low, high = pb.mean_bounds(DRAWS[..., 0], k=2)
    assert "at most a factor of 2 (2000 draws in 2 chains)" in out
    assert f"[{low:.2f}, {high:.2f}]" in out
    assert not err


def test_unreliable_rows_are_marked_and_warned_of_once(files, capsys):
    main([*files, "-k", "1e9"])
    out, err = capsys.readouterr()
    assert out.count("unreliable: too few") == 2
    assert len(err.splitlines()) == 1


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (["-k", "0.5"], "at least 1"),
        (["gone.csv"], "gone.csv"),
        (["--variables", "nu"], "'nu'"),
        (["-k", "x"], "-k"),
    ],
)
def test_bad_input_is_one_line(files, capsys, extra, message):
    with pytest.raises(SystemExit, match="2"):
        main([*files, *extra])
    out, err = capsys.readouterr()
    assert (out, len(err.splitlines())) == ("", 1)
    assert message in err


def test_vary_and_a_plot(files, capsys, tmp_path):
    main([*files, "--vary", "mu", "--plot", str(tmp_path / "forest.svg")])
    assert "every prior for mu" in capsys.readouterr().out
    assert "range of the mean" in (tmp_path / "forest.svg").read_text()
