"""European dippers (Marzolin's data, in Lebreton et al. 1992): a real improper posterior.

Under the prior 1 / mortality, birds that are never seen again might be immortal and merely unlucky.
That is most unlikely, but it holds for every long lifetime, and so has infinite mass.
"""

import numpy as np

import priorbounds as pb

# A row for each year of release; a column for each year of first recapture, then never seen again.
RECAPTURES = np.array(
    [
        [11, 2, 0, 0, 0, 0, 9],
        [0, 24, 1, 0, 0, 0, 35],
        [0, 0, 34, 2, 0, 0, 42],
        [0, 0, 0, 45, 1, 2, 32],
        [0, 0, 0, 0, 51, 0, 37],
        [0, 0, 0, 0, 0, 52, 46],
    ]
)


def log_likelihood(p):
    waits, total = np.arange(1, 7), 0
    caught, mortality = p["capture"][:, None], 1 / p["lifetime"][:, None]
    logs = np.log(caught) + (waits - 1) * np.log1p(-caught) - waits * mortality
    for year, row in enumerate(RECAPTURES):
        seen = row[year:6] > 0
        never = np.log1p(-np.exp(logs[:, : 6 - year]).sum(axis=1).clip(max=1))
        total += logs[:, : 6 - year][:, seen] @ row[year:6][seen] + row[6] * never
    return total


prior = pb.product(lifetime=pb.scale_invariant(), capture=pb.lebesgue(pb.Real(0, 1)))
posterior = prior.update(log_likelihood)
verdict = pb.propriety(posterior)
print(verdict.reason)
shape = pb.marginal(posterior, lambda p: np.log10(p["lifetime"]), between=(0, 8))
print(shape)
bounded = pb.MeasureInterval.around(posterior, k=2).given(lambda p: p["lifetime"] < 100)
survival = bounded.mean(lambda p: np.exp(-1 / p["lifetime"]))
print("Yearly survival, given a mean lifetime under 100 years:", survival)
