"""Importing optional dependencies."""

from importlib import import_module
from typing import Any


def import_optional(module: str, extra: str) -> Any:
    """Import `module`. If it is missing, the error names the `extra` that installs it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"This needs {module.partition('.')[0]}, which comes with the extra lissom[{extra}].",
            name=error.name,
        ) from error
