"""Improper priors that stay improper after the data (Taraldsen, Tufto and Lindqvist 2021)."""

import numpy as np
from scipy import stats

import priorbounds as pb

print("No events in one unit of time, under the prior 1 / rate")
rate = pb.MeasureInterval.around(pb.scale_invariant(), k=2).update(lambda rate: -rate)
print(" ", pb.propriety(rate.lower).reason)
print("  P(rate > 1 | rate > 0.01):", rate.given(lambda r: r > 0.01).probability(lambda r: r > 1))
later = rate.update(lambda rate: 3 * np.log(rate) - rate)
print("  After 3 events in the next unit, the mean rate:", later.mean())


def binomial(successes, trials):
    return lambda p: successes * np.log(p) + (trials - successes) * np.log1p(-p)


print("\nHaldane's prior, and 10 trials")
for successes in (0, 10, 3):
    posterior = pb.haldane().update(binomial(successes, 10))
    print(f"  {successes:2} successes:", pb.propriety(posterior).reason)


def conditional(prior):
    posterior = pb.MeasureInterval.around(prior, k=1).update(binomial(0, 10))
    return posterior.given(lambda p: p > 0.01).probability(lambda p: p > 0.1).upper


print("\nP(p > 0.1 | p > 0.01) after no successes, as a Beta(e, e) prior becomes vague")
vague = {e: conditional(stats.beta(e, e)) for e in (1, 0.1, 0.01, 0.001, 0.0001)}
for e, chance in vague.items():
    print(f"  e = {e:<7g} {chance:.6f}")
haldane = conditional(pb.haldane())
print(f"  Haldane     {haldane:.6f}")
