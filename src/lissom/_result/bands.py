"""Critical values of bands that cover a whole curve."""

import numpy as np

from lissom._inference.bands import compute_tube_critical_value
from lissom._inference.correlation import sum_per_curve
from lissom._kernels.enums import Extrapolation
from lissom._kernels.records import Floats, Indices, QueryPoints
from lissom._result.fitted_curves import FittedCurves
from lissom._result.grids import Panels, get_curve_indices, get_own_limits

FINE_POINT_COUNT = 3  # in each panel, for rough errors and for the bias
MAX_REFINEMENT = 25  # of a grid, beyond which the maximum of a rough process hardly grows
# The estimate of bias / se is itself smoothed, and noise alone explains part of it. Both constants
# were chosen by simulation.
BIAS_GAIN, BIAS_ALLOWANCE = 1.25, 0.75
ROW_COST = 10  # nanoseconds


def compute_band_critical_values(
    curves: FittedCurves, nu: int, level: float, point_counts: Indices
) -> Floats:
    """Apply the tube formula over each curve's own range.

    The length of the tube is the sum of the angles between the errors at adjacent points of a grid.
    """
    sigma, dof = curves.sigma_and_df

    def compute_part(part: FittedCurves, indices: slice) -> Floats:
        panels = part.build_grid(get_own_limits(part.batch))
        if not len(panels.low):
            return np.full((2, part.batch.curve_count), np.nan)
        is_rough = part.has_rough_errors(nu)
        grid = _divide_panels(part, panels, FINE_POINT_COUNT if is_rough else part.band_point_count)
        errors = part.correlate_errors(grid, nu, Extrapolation.NAN)
        angles = np.arccos(errors.compute_adjacent_correlations().clip(-1, 1))
        lengths = sum_per_curve(np.nan_to_num(angles), grid.starts)
        if is_rough:  # the length grows as the root of the number of points
            refinement = point_counts[indices] / np.maximum(np.diff(grid.starts), 1)
            lengths *= np.sqrt(refinement.clip(1, MAX_REFINEMENT))
        return np.array([lengths, _estimate_bias_margins(part, panels, nu, sigma[indices])])

    lengths, margins = np.concatenate(curves.map_parts(compute_part, ROW_COST), axis=1)
    return np.asarray(compute_tube_critical_value(lengths, level, dof) + margins)


def _divide_panels(curves: FittedCurves, panels: Panels, count: int) -> QueryPoints:
    """Return `count` points in each panel, and the end of each curve's last panel."""
    x, starts = panels.place_points(np.arange(count) / count, curves.batch.curve_count)
    stops = starts[1:][has_points := np.diff(starts) > 0]
    x = np.insert(x, stops, panels.high[stops // count - 1])
    return QueryPoints(x, starts + np.cumulative_sum(has_points, include_initial=True))


def _estimate_bias_margins(curves: FittedCurves, panels: Panels, nu: int, sigma: Floats) -> Floats:
    """Return each curve's largest bias, in standard errors (Sun and Loader 1994)."""
    ratios = np.zeros(curves.batch.curve_count)
    grid = panels.place_points(np.arange(FINE_POINT_COUNT) / FINE_POINT_COUNT, len(ratios))
    if (bias := curves.estimate_bias(grid, nu)) is None:
        return ratios
    variances = curves.compute_variances(grid, nu, Extrapolation.NAN)
    with np.errstate(all="ignore"):
        np.fmax.at(ratios, get_curve_indices(grid.starts), abs(bias) / np.sqrt(variances))
        return np.nan_to_num(BIAS_GAIN * ratios / sigma - BIAS_ALLOWANCE, posinf=0).clip(0)
