"""The exact range of a posterior answer over every prior between two measures."""

from priorbounds import asymptotic, families, plots
from priorbounds.arrays import mean_bounds, ratio_bounds
from priorbounds.calibration import covering_k
from priorbounds.draws.files import read_draws
from priorbounds.errors import AccuracyError, ImproperError, ReliabilityWarning
from priorbounds.interval import MeasureInterval
from priorbounds.mass import log_mass, propriety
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
from priorbounds.sampling.anywhere import sample
from priorbounds.sources import from_draws, from_weights
from priorbounds.study.results import Study, load_study
from priorbounds.study.simulate import simulate
from priorbounds.windows.curve import Marginal
from priorbounds.windows.glue import glue
from priorbounds.windows.marginal import marginal

__all__ = [
    "AccuracyError",
    "Bounds",
    "Estimate",
    "ImproperError",
    "Integer",
    "Marginal",
    "Measure",
    "MeasureInterval",
    "Real",
    "ReliabilityWarning",
    "Study",
    "asymptotic",
    "counting",
    "covering_k",
    "families",
    "from_draws",
    "from_weights",
    "glue",
    "haldane",
    "lebesgue",
    "load_study",
    "log_mass",
    "marginal",
    "mean_bounds",
    "plots",
    "point_mass",
    "product",
    "propriety",
    "ratio_bounds",
    "read_draws",
    "sample",
    "scale_invariant",
    "simulate",
]
