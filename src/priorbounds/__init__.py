"""The exact range of a posterior answer over every prior between two measures.

Each public name is imported when first used. Type checkers read them from ``__init__.pyi``.
"""

import importlib
from typing import Any

# OpenMP is loaded now, since threadpoolctl cannot limit a library that is loaded later.
from priorbounds._core import runtime  # noqa: F401

_PUBLIC = {
    "": ["asymptotic", "families", "plots"],
    "arrays": ["mean_bounds", "ratio_bounds"],
    "covering": ["covering_k"],
    "draws.files": ["read_draws"],
    "errors": ["AccuracyError", "ImproperError", "ReliabilityWarning"],
    "interval": ["MeasureInterval"],
    "mass": ["log_mass", "propriety"],
    "measures.measure": ["Measure"],
    "measures.standard": [
        "counting",
        "haldane",
        "lebesgue",
        "point_mass",
        "product",
        "scale_invariant",
    ],
    "measures.supports": ["Integer", "Real"],
    "results": ["Bounds", "Estimate"],
    "sampling.anywhere": ["sample"],
    "sources": ["from_draws", "from_weights"],
    "study.results": ["Study", "load_study"],
    "study.simulate": ["simulate"],
    "windows.curve": ["Marginal"],
    "windows.glue": ["glue"],
    "windows.marginal": ["marginal"],
}
_HOMES = {name: module for module, names in _PUBLIC.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = importlib.import_module(f"{__name__}.{_HOMES[name] or name}")
    globals()[name] = getattr(module, name) if _HOMES[name] else module
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
