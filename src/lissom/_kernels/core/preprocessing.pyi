import numpy as np
from numpy.typing import NDArray

from lissom._kernels.records import CurveRows, Floats, Indices

def group_rows(codes: Indices, starts: Indices, order: Indices) -> None:
    """Write the rows in order of their codes, and where each code starts; -1 goes last."""

def is_sorted(x: Floats, starts: Indices | None = None) -> bool:
    """Whether each curve's x ascends, with any NaN last."""

def sort_within_curves(x: Floats, starts: Indices, order: Indices) -> None:
    """Sort each curve's x in place, with any NaN last, and move `order` along with it."""

def compute_curve_statistics(rows: CurveRows) -> int:
    """Write `rows.stats`, set y to NaN where x is, and count the curves that are not OK."""

def shift_rows(x: Floats, shift: Floats, shifted: Floats, complete: NDArray[np.bool_]) -> None:
    """Write a 1 and each row less `shift`; or NaN, if the row is not `complete` and finite."""
