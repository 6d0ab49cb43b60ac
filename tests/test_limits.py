"""Input past each stated limit is refused before any memory is spent on it."""

import os
import subprocess
import sys

import pytest

SCRIPT = """
import itertools, resource, sys
import numpy as np, pandas, scipy.special
import priorbounds as pb

def around(support=None):
    return pb.MeasureInterval.around(pb.Measure(lambda t: 0 * t, support), k=2)

def study(family=pb.families.Normal(1), sizes=(10,), replicates=1):
    return pb.simulate(around(), family, 0.0, sizes=sizes, replicates=replicates)

draws = pb.from_draws(np.arange(100.0), k=2)
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**28,) * 2)
for call in sys.argv[1:]:
    try:
        print(call, "returned", eval(call))
    except ValueError as error:
        print(error)
"""
CALLS = {
    "pb.from_draws({'a': np.ones((1, 9, 4)), 'b': np.ones((1, 9))}, k=2, vary='a')": "limit of 3",
    "around(pb.Real(shape=3)).using(method='quadrature').mean()": "one or two parameters",
    "around(pb.Real(shape=10**5)).mean()": "limit of 100",
    "pb.Real(shape=(10**5, 10**5))": "limit of 1,000,000",
    "around().using(size=1e10)": "limit of 16,777,216",
    "around(pb.Real(shape=99)).using(size=1e7).mean()": "for 99 parameters",
    "pb.sample(pb.lebesgue(), 1e10)": "limit of 16,777,216",
    "pb.marginal(pb.lebesgue(), between=(0, 1), size=1e10)": "limit of 16,777,216",
    "draws.decide(lambda d, t: t, itertools.count())": "limit of 100,000",
    "draws.bayes_risk(lambda d, t: t, pb.Integer())": "limit of 100,000",
    "pb.glue(itertools.repeat(np.ones(99)), np.ones((10**5, 2)))": "limit of 2,000",
    "study(replicates=1e12)": "limit of 100,000,000",
    "study(sizes=range(1, 10**10))": "limit of 10,000",
    "study(sizes=[1e16])": "to 1e15",
    "study(pb.families.Cauchy(1), [1e10])": "limit of 1,000,000,000",
}


@pytest.mark.skipif(
    sys.platform != "linux" or "LD_PRELOAD" in os.environ, reason="needs a cap on address space"
)
def test_refusals_under_a_memory_cap():
    output = subprocess.check_output([sys.executable, "-c", SCRIPT, *CALLS], text=True)
    for line, message in zip(output.splitlines(), CALLS.values(), strict=True):
        assert message in line
