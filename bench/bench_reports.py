"""From a fit to a report: the ranking table, the command, and the import."""

import os
import runpy
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import models
import numpy as np
import xarray as xr
from racing import race
from scipy import stats

import priorbounds as pb


@race("ranking the priors of eight schools", psense=1)
def test_ranking():
    from arviz_stats import psense_summary

    draw = runpy.run_path(str(Path(__file__).parents[1] / "examples/eight_schools.py"))["draw"]
    draws = {
        k: x.reshape(4, 1000, *x.shape[1:]) for k, x in draw(4000, np.random.default_rng(0)).items()
    }
    groups = {
        "posterior": draws,
        "log_prior": {
            "mu": stats.norm.logpdf(draws["mu"], 0, 5),
            "tau": stats.halfcauchy.logpdf(draws["tau"], 0, 5),
        },
        "log_likelihood": {"y": stats.norm.logpdf(models.EFFECTS, draws["theta"], models.ERRORS)},
    }
    dims = ("chain", "draw", "school")
    fit = xr.DataTree.from_dict(
        {
            name: xr.Dataset({k: (dims[: x.ndim], x) for k, x in group.items()})
            for name, group in groups.items()
        }
    )
    return {
        "priorbounds": lambda: pb.from_draws(fit, k=2).rank_priors("mu"),
        "psense": lambda: psense_summary(fit),
    }


FOLDER = tempfile.TemporaryDirectory()


def python(*arguments):
    """A new process, with its bytecode cached as an install has it. An editable one has none."""
    env = os.environ | {"PYTHONPYCACHEPREFIX": FOLDER.name, "PYTHONDONTWRITEBYTECODE": ""}
    run = partial(subprocess.run, check=True, capture_output=True, env=env)
    run([sys.executable, "-m", "compileall", Path(pb.__file__).parent])
    return partial(run, [sys.executable, *arguments])


def command(rows, parameters):
    path, names = f"{FOLDER.name}/fit.csv", ["lp__", *(f"theta.{i + 1}" for i in range(parameters))]
    draws = np.random.default_rng(0).normal(size=(rows, len(names)))
    header = "# method = sample\n" + ",".join(names)
    np.savetxt(path, draws, "%.6g", ",", header=header, comments="")
    return {
        "priorbounds": python("-m", "priorbounds", path),
        "read_csv": python("-c", f"import pandas; pandas.read_csv({path!r}, comment='#')"),
    }


@race("the command on 100 MB: 10,000 draws of 1090", read_csv=1 / 1.5)
def test_command():
    return command(10_000, 1090)


@race("the command on 100 MB: 500,000 draws of 21", read_csv=1 / 1.5)
def test_command_on_long_chains():
    return command(500_000, 21)


@race("import priorbounds", numpy=0.5)
def test_import():
    return {
        "priorbounds": python("-c", "import priorbounds"),
        "numpy": python("-c", "import numpy"),
    }
