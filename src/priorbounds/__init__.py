"""The exact range of a posterior answer over every prior between two measures."""

from priorbounds import asymptotic
from priorbounds.arrays import mean_bounds, ratio_bounds
from priorbounds.draws.files import read_draws
from priorbounds.errors import AccuracyError, ImproperError, ReliabilityWarning
from priorbounds.interval import MeasureInterval
from priorbounds.measures.supports import Integer, Real
from priorbounds.results import Bounds, Estimate
from priorbounds.sources import from_draws, from_weights

__all__ = [
    "AccuracyError",
    "Bounds",
    "Estimate",
    "ImproperError",
    "Integer",
    "MeasureInterval",
    "Real",
    "ReliabilityWarning",
    "asymptotic",
    "from_draws",
    "from_weights",
    "mean_bounds",
    "ratio_bounds",
    "read_draws",
]
