"""Integrals of fitted curves, and their standard errors."""

from itertools import pairwise

import numpy as np

from lissom._inference.correlation import sum_per_curve
from lissom._kernels.records import Floats
from lissom._result.features.pieces import CurveFunction, build_pieces, divide_limits
from lissom._result.features.search import estimate_row_cost
from lissom._result.fitted_curves import FittedCurves
from lissom._result.gaps import mask_gaps
from lissom._result.grids import Limits, build_panels, get_curve_indices, get_own_limits, get_used_x
lazy from lissom._kernels.piecewise import analysis

QUADRATURE_SIZE = 4  # nodes in each panel of the grid, for the standard error
ERROR_ROW_COST = 30  # nanoseconds


def _sort_limits(limits: Limits) -> Limits:
    return Limits(np.minimum(*limits), np.maximum(*limits))


def integrate_curves(
    curves: FittedCurves, function: CurveFunction, limits: Limits, max_gap: float | None
) -> Floats:
    """Return each curve's integral; NaN if a prediction within its limits is NaN."""
    ordered = _sort_limits(limits)

    def integrate_part(part: FittedCurves, indices: slice) -> Floats:
        part_limits, count = ordered.slice_curves(indices), part.batch.curve_count
        edges = list(part_limits)
        if not (part.batch.period or part.is_inside(part_limits)):  # stored pieces stay inside
            edges[1:1] = [np.clip(end, *part_limits) for end in get_own_limits(part.batch)]
        areas = np.zeros(count)
        for low, high in pairwise(edges):
            pieces = build_pieces(part, function, Limits(low, high))
            analysis.integrate_pieces(pieces, terms := np.empty(count))
            areas += np.where(low == high, 0, terms)
        if max_gap is not None:
            panels = build_panels(get_used_x(part.batch), part_limits, part.batch.period)
            points = panels.place_points(np.array([0.5]), count)
            marks = mask_gaps(np.zeros(len(points.x)), part, points, max_gap)
            areas += sum_per_curve(marks, points.starts)
        return areas

    areas = np.concatenate(curves.map_parts(integrate_part, estimate_row_cost(curves, function)))
    return np.where(limits.low > limits.high, -areas, areas)


def compute_area_errors(curves: FittedCurves, function: CurveFunction, limits: Limits) -> Floats:
    """Return the standard error of a Gauss-Legendre sum; under a link, by the delta method."""
    ordered = _sort_limits(limits)
    nodes, weights = np.polynomial.legendre.leggauss(QUADRATURE_SIZE)

    def compute_part(part: FittedCurves, indices: slice) -> Floats:
        panels = divide_limits(part, function, ordered.slice_curves(indices), at_knots=False)
        points = panels.place_points((nodes + 1) / 2, part.batch.curve_count)
        if not len(points.x):
            return np.zeros(part.batch.curve_count)
        prediction = function.predict(part, points)
        terms = prediction.compute_se() * np.outer(panels.high - panels.low, weights / 2).ravel()
        bounds = sum_per_curve(terms, points.starts)  # the errors, if the correlations were 1
        errors = part.correlate_errors(points, 0, prediction.extrapolation)
        with np.errstate(invalid="ignore"):
            shares = np.nan_to_num(terms / bounds[get_curve_indices(points.starts)])
            scaled = bounds * np.sqrt(errors.compute_sum_variances(shares))
        return np.where(bounds == np.inf, np.inf, scaled)

    return np.concatenate(curves.map_parts(compute_part, ERROR_ROW_COST))
