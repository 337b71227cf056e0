"""Searching each curve of a batch for its extrema or its crossings."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lissom._input.batch import Batch
from lissom._kernels.enums import Extrapolation
from lissom._kernels.piecewise.pieces import Pieces
from lissom._kernels.records import Floats, QueryPoints, Records
from lissom._result.extrapolation import resolve_extrapolation
from lissom._result.features.pieces import CurveFunction, build_pieces
from lissom._result.fitted_curves import FittedCurves
from lissom._result.gaps import mask_gaps
from lissom._result.grids import Limits, get_own_limits, get_starts
from lissom._run.validation import InputError

# The struct `Feature` of `piecewise/analysis.pyx`.
FEATURE_DTYPE = np.dtype(
    [("curve_index", np.int64)]
    + [(name, np.float64) for name in ("x", "y", "slope", "direction", "prominence", "width")]
    + [(name, np.float64) for name in ("fraction", "peak_x", "base_x")]  # of a relative crossing
)
ROUNDING_TOLERANCE = 1e-14  # relative to the magnitude of a curve
RANGE_TOLERANCE = 1e-10  # relative to its range
DERIVATIVE_GAIN = 100  # by which a derivative amplifies rounding errors, over a range of 1
CYCLE_TOLERANCE = 1e-9  # of a period
EXACT_ROW_COST, INTERPOLATED_ROW_COST = 2, 100  # nanoseconds

# (pieces, atol, rtol, the curves' indices) -> records
type Search = Callable[[Pieces, Floats, float, slice], bytes]


def read_limits(
    curves: FittedCurves, low: Any, high: Any, names: tuple[str, str], function: CurveFunction
) -> Limits:
    """Read limits of x, which are numbers or times, for all curves or for each."""
    batch, limits = curves.batch, list(get_own_limits(curves.batch))
    for index, value in enumerate((low, high)):
        if value is not None:
            values = batch.layout.read_x_per_curve(value, names[index])
            limits[index] = np.where(batch.stats["status"] == 0, values, np.nan)
    points = QueryPoints(np.column_stack(limits).ravel(), 2 * np.arange(batch.curve_count + 1))
    resolve_extrapolation(function.extrapolate, curves, points)
    return Limits(*limits)


def read_window(curves: FittedCurves, window: Any, function: CurveFunction) -> Limits:
    """Return the part of `window` in which each curve is searched."""
    own_limits = get_own_limits(curves.batch)
    if window is None:
        return own_limits
    if isinstance(window, str) or not hasattr(window, "__len__") or len(window) != 2:
        raise TypeError(f"window must be a pair (low, high), but got {window!r:.80}.")
    limits = read_limits(curves, window[0], window[1], ("window[0]", "window[1]"), function)
    if all(limit is not None for limit in window) and (limits.low > limits.high).any():
        raise InputError(f"window must have low <= high, but got {window!r:.80}.")
    bounds: Floats = np.array(limits)
    if function.extrapolate == "linear" and not curves.batch.period and np.isinf(bounds).any():
        raise InputError(f"window must be finite if extrapolate='linear', but got {window!r:.80}.")
    if curves.batch.period or function.extrapolate not in (None, "nan"):
        return Limits(*np.where(np.isinf(bounds), np.array(own_limits), bounds))
    return Limits(*(np.clip(limit, *own_limits) for limit in limits))


def estimate_row_cost(curves: FittedCurves, function: CurveFunction) -> float:
    return EXACT_ROW_COST if function.is_polynomial(curves) else INTERPOLATED_ROW_COST


def search_curves(
    curves: FittedCurves,
    function: CurveFunction,
    limits: Limits,
    max_gap: float | None,
    search: Search,
) -> Records:
    """Run `search` in threads, and return its records of `FEATURE_DTYPE`."""
    period, rtol = curves.batch.period, RANGE_TOLERANCE
    if not function.is_polynomial(curves):
        rtol = max(rtol, 10 * curves.interpolation_tolerance)
    # A cycle has no ends, so its peaks are measured against the adjacent cycles.
    extended = Limits(limits.low - period, limits.high + period)

    def search_part(part: FittedCurves, indices: slice) -> Records:
        pieces = build_pieces(part, function, extended.slice_curves(indices))
        atol = _estimate_rounding_errors(part, function)
        records = np.frombuffer(search(pieces, atol, rtol, indices), FEATURE_DTYPE).copy()
        records["curve_index"] += indices.start
        return records

    parts = curves.map_parts(search_part, estimate_row_cost(curves, function))
    records = np.concatenate(parts, dtype=FEATURE_DTYPE)
    if period:
        low, high = (limit[records["curve_index"]] for limit in limits)
        shifted = records["x"] + CYCLE_TOLERANCE * period
        records["x"] = np.maximum(records["x"], low)
        records = records[(low <= shifted) & (shifted < high)]
    if max_gap is not None:
        points = get_feature_points(records, curves.batch)
        records = records[~np.isnan(mask_gaps(points.x, curves, points, max_gap))]
    return records


def get_feature_points(records: Records, batch: Batch) -> QueryPoints:
    return QueryPoints(records["x"].copy(), get_starts(records["curve_index"], batch.curve_count))


def _estimate_rounding_errors(curves: FittedCurves, function: CurveFunction) -> Floats:
    stats, link = curves.batch.stats, function.get_link(curves)
    if curves.link.is_identity:
        magnitudes = np.maximum(-stats["y_min"], stats["y_max"])
    else:  # The coefficients come from an iteration, and y may be scaled by an offset.
        points = QueryPoints(stats["x_min"].copy(), np.arange(len(stats) + 1))
        eta = curves.predict_values(points, 0, Extrapolation.NAN)
        magnitudes = 100 * (abs(link.apply_inverse(eta)) + link.is_identity)
    with np.errstate(all="ignore"):
        gains = (DERIVATIVE_GAIN / (stats["x_max"] - stats["x_min"])) ** function.nu
        return np.asarray(ROUNDING_TOLERANCE * magnitudes * gains)
