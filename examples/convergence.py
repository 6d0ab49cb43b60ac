"""Theorems 5.2 and 5.4 for Cauchy data, under a class of priors whose u / l varies.

Usage: python examples/convergence.py IMAGE
"""

import sys

import numpy as np
from scipy import stats

import priorbounds as pb

prior = pb.MeasureInterval(stats.norm(0, 2), 0.5 * pb.lebesgue())
sizes = np.geomspace(3, 100_000, 12).round()
study = pb.simulate(prior, pb.families.Cauchy(scale=1), 2.0, sizes=sizes, replicates=100, rng=1981)
print(study.summary().iloc[:, :7].round(4).to_string())
if __name__ == "__main__":
    study.plot()[0].figure.savefig(sys.argv[1], dpi=110)
