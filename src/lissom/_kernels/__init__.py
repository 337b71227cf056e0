"""Compiled kernels, grouped by method and built once for each instruction set."""

import os
from importlib import import_module
from types import ModuleType

from lissom._kernels.cpu import get_instruction_sets

AVAILABLE = get_instruction_sets()
INSTRUCTION_SET = os.environ.get("LISSOM_INSTRUCTION_SET") or AVAILABLE[-1]
if INSTRUCTION_SET not in AVAILABLE:
    raise ImportError(
        f"LISSOM_INSTRUCTION_SET is {INSTRUCTION_SET!r}, but this processor runs only "
        f"{', '.join(AVAILABLE)}."
    )


def import_kernel(package: str, name: str) -> ModuleType:
    """Import the build of the module `name` for `INSTRUCTION_SET`.

    Each subpackage uses this as its `__getattr__`, so that `from lissom._kernels.spline import
    smoothing` gives a build such as `smoothing_avx2`. Type checkers read `smoothing.pyi`.
    """
    try:
        return import_module(f"{package}.{name}_{INSTRUCTION_SET}")
    except ModuleNotFoundError as error:
        raise AttributeError(name) from error
