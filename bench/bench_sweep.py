"""What the sweep for hidden mass is worth: the spikes that it loses, and a sparser one."""

import numpy as np
import pytest
from racing import NOTES

import priorbounds as pb
from priorbounds.integrate import islands


def loses(place, sd):
    """Whether the mean misses half the mass, which is a spike beside a standard normal."""

    def log_density(t):
        return np.logaddexp(-t * t / 2, -np.square((t - place) / sd) / 2 - np.log(sd))

    found = pb.MeasureInterval.around(pb.Measure(log_density), k=1).mean()
    return abs(found.upper - place / 2) > 1e-6


@pytest.mark.parametrize("stride", [1, 2, 4])
def test_spikes(stride, monkeypatch):
    offsets, rng = islands._offsets, np.random.default_rng(0)
    monkeypatch.setattr(islands, "_offsets", lambda closer: offsets(closer)[::stride].copy())
    lost = sum(loses(5 * rng.normal(), 10 ** rng.uniform(-3, -1)) for _ in range(600))
    NOTES.append(f"A sweep of {4096 // stride} points loses {lost} of 600 spikes")
