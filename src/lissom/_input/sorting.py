"""Sorting each curve's rows by x, with NaN last."""

import numpy as np

from lissom._kernels.core import preprocessing
from lissom._kernels.records import Floats, Indices
from lissom._run.threads import Runner, split_curves

# Above this row count, NumPy's SIMD sort outweighs the cost of a Python call per curve.
MIN_NUMPY_SORT_SIZE = 1000


def sort_curves(x: Floats, starts: Indices, order: Indices, runner: Runner) -> None:
    """Sort x within each curve, in place, and permute `order` to match."""

    def sort_part(curves: slice) -> None:
        bounds = starts[curves.start : curves.stop + 1]
        for curve in np.flatnonzero(np.diff(bounds) > MIN_NUMPY_SORT_SIZE):
            rows = slice(bounds[curve], bounds[curve + 1])
            if (ascending := compute_sort_order(x[rows])) is not None:
                x[rows], order[rows] = x[rows][ascending], order[rows][ascending]
        rows = slice(bounds[0], bounds[-1])
        preprocessing.sort_within_curves(x[rows], bounds - bounds[0], order[rows])

    runner.map(sort_part, split_curves(starts, 15))


def compute_sort_order(x: Floats) -> Indices | None:
    """Return the indices that sort one curve's x, or None if it is sorted."""
    if preprocessing.is_sorted(x):
        return None
    missing = np.isnan(x)
    if not missing.any():
        return np.argsort(x)
    valid_rows = np.flatnonzero(~missing)  # NaN disables NumPy's SIMD sort
    return np.concatenate([valid_rows[np.argsort(x[valid_rows])], np.flatnonzero(missing)])
