"""A study that other processes can import, and a bet that kills the process evaluating it."""

import os
import signal
from dataclasses import dataclass
from pathlib import Path

import priorbounds as pb
from priorbounds._core import runtime


def run(k=2, **changes):
    prior = pb.MeasureInterval.around(pb.haldane(), k=k)
    settings = {"truth": 0.2, "sizes": [3, 30, 300, 3000], "replicates": 600, "rng": 7}
    return pb.simulate(prior, pb.families.Bernoulli(), **settings | changes)


@dataclass
class Fatal:
    """The parameter itself. The first process but ``spared`` to use it ``after`` times dies."""

    marker: Path
    spared: int
    after: int = 1
    since: Path | None = None  # uses count only once this checkpoint has some results

    def __call__(self, t):
        self.after -= self.since is None or bool(
            self.since.exists() and pb.load_study(self.since).finished.any()
        )
        if os.getpid() != self.spared and self.after <= 0 and not self.marker.exists():
            self.marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return t


def threads(t):
    return 0 * t + runtime.max_threads()
