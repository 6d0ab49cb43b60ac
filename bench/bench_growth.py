"""Time and memory at a usual size and at ten times that, each in a process of its own."""

import subprocess
import sys

import numpy as np
import pytest
from racing import NOTES

SCRIPT = """
import sys, time, warnings, numpy as np, pandas, scipy.special, priorbounds as pb
def memory(kind):
    return next(int(x.split()[1]) for x in open("/proc/self/status") if x.startswith(kind)) / 1e3
warnings.simplefilter("ignore")
n, rng, folder = int(sys.argv[1]), np.random.default_rng(0), sys.argv[2]
x = {}
before, start = memory("VmRSS"), time.perf_counter()
{}
print(time.perf_counter() - start, memory("VmHWM") - before)
"""
JOBS = {
    "values": (10**7, "rng.normal(size=n)", "pb.mean_bounds(x, k=2)"),
    "parameters": (10**4, "rng.normal(size=(4, 250, n))", "pb.from_draws(x, k=2).summary()"),
    "observations": (
        10**6,
        "rng.standard_cauchy(n)",
        "pb.MeasureInterval.around(pb.lebesgue(), k=2)"
        ".update(pb.families.Cauchy(1).likelihood(x)).mean()",
    ),
    "observations in a user's function": (
        10**5,
        "rng.normal(size=n)",
        "pb.MeasureInterval.around(pb.lebesgue(), k=2)"
        ".update(lambda t: -np.square(x - t[:, None]).sum(axis=1) / 2).mean()",
    ),
    "MB of file": (100, "f'{folder}/fit.csv'", "pb.from_draws(pb.read_draws(x), k=2).summary()"),
}


def write(path, megabytes):
    """The first column is drawn afresh, or the draws would count as copies."""
    rng = np.random.default_rng(0)
    rows = [",".join(f"{x:.6g}" for x in row) for row in rng.normal(size=(1000, 108)).tolist()]
    with path.open("w") as file:
        file.write(",".join(f"theta[{i}]" for i in range(109)) + "\n")
        for first in rng.normal(size=(megabytes, 1000)).tolist():
            file.writelines(f"{x:.9g},{row}\n" for x, row in zip(first, rows, strict=True))


@pytest.mark.parametrize("job", JOBS)
def test_growth(job, tmp_path):
    usual, setup, work = JOBS[job]
    figures, path = [], tmp_path / "fit.csv"
    for n in (usual, 10 * usual):
        if "file" in job:
            write(path, n)
        command = [sys.executable, "-c", SCRIPT.format(setup, work), str(n), tmp_path]
        seconds, megabytes = map(float, subprocess.check_output(command).split())
        figures.append(f"{n:g} {job}: {seconds:.3g} s and {megabytes:.0f} MB more")
    path.unlink(missing_ok=True)
    NOTES.append("; ".join(figures))
