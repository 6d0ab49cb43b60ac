"""The exceptions and the warning of this package."""

import inspect
import os
import warnings
from typing import Any


class ImproperError(ValueError):
    """A question has no answer, because a mass that it needs is infinite."""


def improper(where: str, lower_only: bool) -> ImproperError:
    """The error for a measure whose mass is infinite in some limit, such as "rate -> 0"."""
    return ImproperError(
        f"The {'lower ' * lower_only}measure has infinite mass as {where}, so it cannot be "
        "normalised. Condition on a set of finite mass with .given(...), or view its shape with "
        "pb.marginal(...)."
    )


class AccuracyError(RuntimeError):
    """The wanted accuracy was not reached. ``estimate`` holds the best one found, or None."""

    def __init__(self, message: str, estimate: Any = None) -> None:
        super().__init__(message)
        self.estimate = estimate


class ReliabilityWarning(UserWarning):
    """The points that the user supplied cannot support an answer."""


def warn_unreliable(message: str) -> None:
    """Warn, pointing at the first line outside this package."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_code.co_filename.startswith(os.path.dirname(__file__) + os.sep):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, ReliabilityWarning, stacklevel=level)


def no_marginal(where: str) -> ImproperError:
    return ImproperError(
        f"The bet has no marginal: with it held in the range, the mass is infinite as {where}. "
        "Take the marginal of the parameter that diverges, or bound that with .given(...)."
    )
