"""Validation, placement and formatting of knots."""

import re
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lissom._input.arrays import read_values
from lissom._input.time_encoding import TimeEncoding
from lissom._kernels.records import Floats
from lissom._run.limits import MAX_BASIS_COLUMNS
from lissom._run.validation import (
    InputError,
    check_finite,
    validate_integer,
)
from lissom._typing import ArrayLike


def format_values(values: NDArray[Any]) -> list[str]:
    """Format knots or levels as text. Dates omit a time of midnight."""
    if values.dtype.kind == "M":
        values = np.datetime_as_string(values, "auto")
    return [_format_value(value) for value in values]


def _format_value(value: Any) -> str:
    if hasattr(value, "timetuple"):  # zone-aware and cftime dates
        return re.sub(r"T00:00:00([-+][\d:]+)?$", "", value.isoformat())
    return str(value)


def compute_quantiles(x: Floats, count: int) -> Floats:
    """Return evenly spaced interior quantiles of a sorted x (Hyndman and Fan's type 7)."""
    positions = np.arange(1, count + 1) * (len(x) - 1) / (count + 1)
    indices = positions.astype(np.int64)
    low, high = x[indices], x[np.minimum(indices + 1, len(x) - 1)]
    return np.minimum(low + (positions - indices) * (high - low), high)


def compute_quantile_knots(x: Floats, count: int, low: float, high: float) -> Floats:
    """Return quantiles strictly within (low, high). Those on a limit move inward, as in R."""
    inside = x[np.searchsorted(x, low) : np.searchsorted(x, high, "right")]
    if not len(inside):
        raise InputError("No x lies within the boundary, so knots cannot be placed at quantiles.")
    knots = compute_quantiles(inside, count)
    knots[knots == low] += (knots[knots > low].min(initial=high) - low) / 8
    knots[knots == high] -= (high - knots[knots < high].max(initial=low)) / 8
    if count and not low < knots[0] <= knots[-1] < high:
        raise InputError(f"Cannot place {count} knots in [{low}, {high}] at float64 precision.")
    return knots


def read_knots(knots: ArrayLike, time_encoding: TimeEncoding, name: str) -> Floats:
    """Return the user's knots, in the units of the fit and in ascending order."""
    values = time_encoding.encode(read_values(knots, name), name).astype(np.float64)
    if values.ndim > 1:
        raise InputError(f"{name} must be 1-D, but has the shape {values.shape}.")
    check_finite(values, name, allow_nan=False)
    return np.sort(values, axis=None)


def compute_boundary(knots: Floats, x: Floats) -> tuple[float, float]:
    """Return the range of a sorted x, extended if necessary so that all knots are interior."""
    low, high = float(x[0]), float(x[-1])
    width = high - low
    if len(knots) and knots[0] <= low:
        low = knots[0] - width
    if len(knots) and knots[-1] >= high:
        high = knots[-1] + width
    return low, high


def compute_knots(
    knots: ArrayLike | None,
    df: int | None,
    min_df: int,
    x: Floats,
    encoding: TimeEncoding,
    boundary: ArrayLike | None = None,
) -> tuple[Floats, float, float]:
    """Return the interior knots and the two boundary knots. `min_df` is df without any knot."""
    interior = np.empty(0) if knots is None else read_knots(knots, encoding, "knots")
    low, high = compute_boundary(interior, x)
    if boundary is not None:
        limits = read_knots(boundary, encoding, "boundary")
        is_ordered = len(limits) == 2 and limits[0] < limits[1]
        if not is_ordered or np.any((interior <= limits[0]) | (interior >= limits[1])):
            raise InputError(f"boundary must be two values around the knots, but got {boundary!r}.")
        low, high = limits
    return interior if df is None else compute_quantile_knots(x, df - min_df, low, high), low, high


def check_column_count(column_count: int) -> None:
    validate_integer(column_count, "The number of basis columns", 0, MAX_BASIS_COLUMNS)


def check_knots_or_df(knots: Any, df: int | None, min_df: int) -> None:
    """Validate the arguments of `compute_knots` that do not depend on x."""
    if knots is not None and df is not None:
        raise InputError("Pass knots or df, not both: df determines the knots.")
    if df is not None:
        validate_integer(df, "df", max(min_df, 1), MAX_BASIS_COLUMNS)
    elif isinstance(knots, Integral):
        raise TypeError(
            f"knots must be a list of positions, but got {knots}. For a count, pass df."
        )
    elif knots is not None:
        check_column_count(
            min_df + len(knots if isinstance(knots, range) else np.atleast_1d(knots))
        )


def format_knot(knot: float, encoding: TimeEncoding) -> str:
    return (
        format_values(encoding.decode(np.array([knot])))[0] if encoding.is_time else f"{knot:.12g}"
    )
