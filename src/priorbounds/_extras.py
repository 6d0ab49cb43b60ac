"""Import an optional dependency."""

import importlib
from types import ModuleType


def extra(module: str, name: str) -> ModuleType:
    """``module``, or an error that names the extra which provides it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"This needs {error.name}, which comes with the extra priorbounds[{name}]. "
            f'In a clone of the project, run: pip install ".[{name}]"'
        ) from error
