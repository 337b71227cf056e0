"""Standard errors of the x of a crossing or an extremum, by the delta method.

Each is the root of a derivative, so its error is that of the derivative, over its slope.
"""

import numpy as np

from lissom._kernels.records import Floats, QueryPoints, Records
from lissom._result.features.pieces import CurveFunction
from lissom._result.features.search import get_feature_points
from lissom._result.fitted_curves import FittedCurves, slice_points
from lissom._result.grids import get_curve_indices, get_own_limits

# Times the range of x for each degree of freedom. The curvature needs the wider step, since noise
# sharpens a peak.
SLOPE_STEP, CURVATURE_STEP = 0.1, 0.5
ROW_COST = 10  # nanoseconds


def compute_location_errors(
    curves: FittedCurves, function: CurveFunction, records: Records, is_extremum: bool
) -> Floats:
    """Return NaN where no derivative has a standard error, or the root is not simple."""
    order = function.nu + is_extremum
    max_order = curves.max_error_order if function.get_link(curves).is_identity else 0
    # The slope of a local polynomial is not the derivative of the fitted curve.
    is_direct = order <= max_order and not (is_extremum and curves.polynomial_degree is None)
    is_mean_extremum = is_extremum and order == 1 and curves.polynomial_degree is not None
    all_points = get_feature_points(records, curves.batch)

    def compute_part(part: FittedCurves, indices: slice) -> Floats:
        points, rows = slice_points(all_points, indices)
        slopes = records["slope"][rows]
        if not len(points.x) or order > max_order + 1:
            return np.full(len(points.x), np.nan)
        if is_direct:
            errors = _compute_rms_errors(part, function._replace(nu=order), points)
        elif is_mean_extremum:  # where eta' = 0, the mean's slope depends on nothing else
            prediction = function.predict(part, points)
            errors = function._replace(nu=1, scale="link").predict(part, points).compute_se()
            errors = prediction.link.compute_response_errors(prediction.compute_eta(), errors)
        else:
            errors, secant_slopes = _estimate_by_secants(
                part, function._replace(nu=order - 1), points
            )
            slopes = np.where(np.isnan(slopes), np.nan, secant_slopes)
        if is_direct and not np.isnan(fractions := records["fraction"][rows]).all():
            # The level is estimated too, at points whose errors are nearly independent of this one.
            for name, weights in (("peak_x", fractions), ("base_x", 1 - fractions)):
                ends = points._replace(x=records[name][rows].copy())
                errors = np.hypot(errors, weights * _compute_rms_errors(part, function, ends))
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray(np.where(slopes == 0, np.nan, errors / abs(slopes)))

    return np.concatenate(curves.map_parts(compute_part, ROW_COST))


def _compute_rms_errors(
    curves: FittedCurves, function: CurveFunction, points: QueryPoints
) -> Floats:
    errors: Floats = function.predict(curves, points).compute_se()
    bias = curves.estimate_bias(points, function.nu)
    return errors if bias is None else np.hypot(errors, bias)


def _estimate_by_secants(
    curves: FittedCurves, function: CurveFunction, points: QueryPoints
) -> tuple[Floats, Floats]:
    """Return the error of the function's slope, and its curvature, from finite differences."""
    indices = get_curve_indices(points.starts)
    low, high = (limit[indices] for limit in get_own_limits(curves.batch))
    resolutions = (high - low) / np.maximum(curves.df[indices], 1)
    function = function._replace(extrapolate="constant")

    def surround_points(steps: Floats, offsets: list[int]) -> QueryPoints:
        centres = points.x if curves.batch.period else np.clip(points.x, low + steps, high - steps)
        x = centres[:, None] + steps[:, None] * np.array(offsets)
        return QueryPoints(x.ravel(), len(offsets) * points.starts)

    pairs = surround_points(steps := SLOPE_STEP * resolutions, [-1, 1])
    prediction = function.predict(curves, pairs)
    left, right = prediction.compute_se().reshape(-1, 2).T
    correlation = curves.correlate_errors(pairs, function.nu, prediction.extrapolation)
    correlations = correlation.compute_adjacent_correlations()[::2].clip(-1, 1)
    with np.errstate(invalid="ignore"):
        unshared = np.nan_to_num(np.sqrt(2 * (1 - correlations) * left) * np.sqrt(right))
        errors = np.hypot(left - right, unshared)
    if (bias := curves.estimate_bias(pairs, function.nu)) is not None:
        errors = np.hypot(errors, bias[1::2] - bias[::2])
    triples = surround_points(wide_steps := CURVATURE_STEP * resolutions, [-1, 0, 1])
    left, middle, right = function.predict(curves, triples).compute_values().reshape(-1, 3).T
    return errors / (2 * steps), (left + right - 2 * middle) / wide_steps**2
