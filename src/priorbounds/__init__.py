"""The exact range of a posterior answer over every prior between two measures."""

from priorbounds import asymptotic
from priorbounds.arrays import mean_bounds, ratio_bounds
from priorbounds.draws.files import read_draws
from priorbounds.errors import AccuracyError, ImproperError, ReliabilityWarning
from priorbounds.integrate.mass import log_mass, propriety
from priorbounds.interval import MeasureInterval
from priorbounds.measures.measure import Measure
from priorbounds.measures.standard import (
    counting,
    haldane,
    lebesgue,
    point_mass,
    product,
    scale_invariant,
)
from priorbounds.measures.supports import Integer, Real
from priorbounds.results import Bounds, Estimate
from priorbounds.sources import from_draws, from_weights

__all__ = [
    "AccuracyError",
    "Bounds",
    "Estimate",
    "ImproperError",
    "Integer",
    "Measure",
    "MeasureInterval",
    "Real",
    "ReliabilityWarning",
    "asymptotic",
    "counting",
    "from_draws",
    "from_weights",
    "haldane",
    "lebesgue",
    "log_mass",
    "mean_bounds",
    "point_mass",
    "product",
    "propriety",
    "ratio_bounds",
    "read_draws",
    "scale_invariant",
]
