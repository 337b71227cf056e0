import numpy as np
from numpy.typing import NDArray

from lissom._kernels.enums import Extrapolation
from lissom._kernels.records import Floats, FunctionSpace, QueryPoints

def expand_bsplines(knots: Floats, linear_ends: bool, space: FunctionSpace) -> None:
    """Write the arrays of `space` for the B-splines on a full knot vector.

    Each half of a nonempty interval is a piece, expanded about the nearer knot for high relative
    accuracy. `linear_ends` adds a linear piece at each end.
    """

def write_sparse_rows(
    space: FunctionSpace,
    x: Floats,
    nu: int,
    skip_count: int,
    values: Floats,
    columns: NDArray[np.int32],
) -> None:
    """Write CSR values and column indices, without the first `skip_count` (0 or 1) functions."""

def write_dense_rows(
    space: FunctionSpace, x: Floats, nu: int, mapping: Floats, out: Floats
) -> None:
    """Write the matrix of the functions, times `mapping`."""

def write_truncated_powers(x: Floats, knots: Floats, powers: Floats, nu: int, out: Floats) -> None:
    """Write the columns (x - knot)**power from the knot on; plain powers for a knot of -inf."""

def evaluate_curves(
    space: FunctionSpace,
    stats: NDArray[np.void],
    coefficients: Floats,
    ranks: Floats | None,
    points: QueryPoints,
    nu: int,
    extrapolation: Extrapolation,
    out: Floats,
) -> None:
    """Write each curve's derivative at its points.

    Given `ranks`, write its variance instead: `coefficients` then holds the roots that
    `regression.compute_covariances` wrote. It is infinite where the curve is not identified.
    """
