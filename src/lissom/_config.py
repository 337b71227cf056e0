"""The version and the runtime configuration."""

import sys
from importlib.metadata import version

import numpy as np

from lissom._kernels import INSTRUCTION_SET
from lissom._run.cores import count_usable_cores

__version__ = version("lissom")


def show_config() -> None:
    """Print the versions, the instruction set in use and the default number of threads.

    The environment variable `LISSOM_INSTRUCTION_SET` selects another build of the kernels.

    Examples
    --------
    >>> import lissom
    >>> lissom.show_config()  # doctest: +ELLIPSIS
    lissom ..., Python ..., NumPy ...
    instruction set: ...
    threads: ...
    """
    print(f"lissom {__version__}, Python {sys.version.split()[0]}, NumPy {np.__version__}")
    print(f"instruction set: {INSTRUCTION_SET}")
    print(f"threads: {count_usable_cores()}")
