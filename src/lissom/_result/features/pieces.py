"""Fitted curves as piecewise polynomials: exact for splines, and interpolated otherwise."""

from functools import cache
from itertools import pairwise
from math import factorial
from typing import NamedTuple

import numpy as np

from lissom._glm.links import Link
from lissom._input.queries import PredictionQuery
from lissom._kernels.enums import Extrapolation
from lissom._kernels.piecewise.pieces import Pieces, PieceTable
from lissom._kernels.records import Floats, QueryPoints
from lissom._result.curve_prediction import CurvePrediction
from lissom._result.extrapolation import resolve_extrapolation
from lissom._result.fitted_curves import FittedCurves
from lissom._result.grids import Limits, Panels, get_starts, merge_panels
from lissom._result.ppoly import shift_polynomials
from lissom._result.prediction import resolve_link
from lissom._typing import ExtrapolationMode, PredictionScale

INTERPOLATION_DEGREE = 8
CHEBYSHEV_NODES = np.sin(np.linspace(0, np.pi / 2, INTERPOLATION_DEGREE + 1)) ** 2  # on [0, 1]
MAX_BISECTIONS = 26
MAX_PANELS_PER_ROW, MIN_PANEL_LIMIT = 16, 4096  # these stop the refinement of rounding noise
EPSILON = np.finfo(float).eps


class CurveFunction(NamedTuple):
    """The function of x that `CurveFit.predict` evaluates with these arguments."""

    nu: int
    extrapolate: ExtrapolationMode | None
    scale: PredictionScale

    def get_link(self, curves: FittedCurves) -> Link:
        return resolve_link(curves.link, self.scale)

    def predict(self, curves: FittedCurves, points: QueryPoints) -> CurvePrediction:
        query = PredictionQuery(points, points.x, (int(points.starts[-1]),))
        return CurvePrediction(curves, query, self.nu, self.extrapolate, None, self.scale, None)

    def is_polynomial(self, curves: FittedCurves) -> bool:
        return curves.polynomial_degree is not None and self.get_link(curves).is_identity


def build_pieces(curves: FittedCurves, function: CurveFunction, limits: Limits) -> Pieces:
    """Return the pieces of each curve within its limits. A curve that is not finite has none."""
    is_exact = function.is_polynomial(curves)
    if is_exact and (pieces := curves.get_stored_pieces(limits, function.nu)) is not None:
        return pieces
    panels = divide_limits(curves, function, limits, at_knots=True)
    if not len(panels.low):
        return PieceTable(np.empty((0, 4)), np.zeros(curves.batch.curve_count + 1, np.int64))
    with np.errstate(all="ignore"):
        panels, terms = (_expand_panels if is_exact else _interpolate_panels)(
            curves, function, panels
        )
    is_finite = np.ones(curves.batch.curve_count, bool)
    is_finite[panels.curve_indices[~np.isfinite(terms.sum(axis=1))]] = False
    is_kept = is_finite[panels.curve_indices]
    table = np.column_stack([panels.low, panels.high, terms])[is_kept]
    return PieceTable(table, get_starts(panels.curve_indices[is_kept], len(is_finite)))


def divide_limits(
    curves: FittedCurves, function: CurveFunction, limits: Limits, at_knots: bool
) -> Panels:
    """Divide the limits at the knots or on the grid, and where the extrapolation changes."""
    divide = curves.split_at_knots if at_knots else curves.build_grid
    extrapolation = resolve_extrapolation(function.extrapolate, curves)
    if curves.batch.period or curves.is_inside(limits):
        return divide(limits)
    ends = np.column_stack([curves.batch.stats["x_min"], curves.batch.stats["x_max"]])
    outer = np.column_stack([np.fmin(limits.low, ends[:, 0]), np.fmax(limits.high, ends[:, 1])])
    kinks = ends
    if curves.polynomial_degree is not None:
        # A bounded curve follows its tangent only until it reaches the bound.
        starts = 2 * np.arange(len(ends) + 1)
        value, outer_value, slope = (
            curves.predict_values(QueryPoints(x.ravel(), starts), nu, extrapolation).reshape(-1, 2)
            for x, nu in ((ends, 0), (outer, 0), (ends, 1))
        )
        with np.errstate(all="ignore"):  # where the tangent reaches the value at the outer limit
            fractions = np.nan_to_num((outer_value - value) / slope / (outer - ends)).clip(0, 1)
        kinks = ends + fractions * (outer - ends)
    edges = [limits.low, kinks[:, 0], ends[:, 0], ends[:, 1], kinks[:, 1], limits.high]
    edges = [np.clip(edge, *limits) for edge in edges]
    parts = []
    for index, (low, high) in enumerate(pairwise(edges)):
        is_line = index != 2 and extrapolation != Extrapolation.BASIS  # 2 is the range of x
        if not is_line and (low < high).any():
            parts.append(divide(Limits(low, high)))
        else:
            indices = np.flatnonzero(low < high)
            parts.append(Panels(indices, low[indices], high[indices]))
    return merge_panels(*parts)


def _expand_panels(
    curves: FittedCurves, function: CurveFunction, panels: Panels
) -> tuple[Panels, Floats]:
    """Expand about each midpoint, where rounding cannot select an adjacent piece."""
    points = panels.place_points(np.array([0.5]), curves.batch.curve_count)
    extrapolation = resolve_extrapolation(function.extrapolate, curves)
    widths = panels.high - panels.low
    orders = range(max((curves.polynomial_degree or 0) - function.nu, 1) + 1)
    terms = np.array(
        [
            curves.predict_values(points, function.nu + k, extrapolation) * widths**k / factorial(k)
            for k in orders
        ]
    )
    shift_polynomials(terms, (panels.low - points.x) / widths)
    return panels, terms.T


@cache
def _build_interpolation_maps() -> tuple[Floats, Floats]:
    """From values at the nodes to Chebyshev coefficients, and from those to powers."""
    size = INTERPOLATION_DEGREE + 1
    vandermonde = np.polynomial.chebyshev.chebvander(2 * CHEBYSHEV_NODES - 1, size - 1)
    to_powers = np.zeros((size, size))
    for k in range(size):
        polynomial = np.polynomial.Chebyshev.basis(k, domain=[0, 1])
        to_powers[k, : k + 1] = polynomial.convert(kind=np.polynomial.Polynomial).coef
    return np.linalg.inv(vandermonde).T, to_powers


def _interpolate_panels(
    curves: FittedCurves, function: CurveFunction, panels: Panels
) -> tuple[Panels, Floats]:
    """Interpolate at Chebyshev points, and bisect until the last coefficients are negligible."""
    to_chebyshev, to_powers = _build_interpolation_maps()
    count, parts = curves.batch.curve_count, []
    limit = MAX_PANELS_PER_ROW * curves.batch.stats["n"] + MIN_PANEL_LIMIT
    limit += 4 * np.bincount(panels.curve_indices, minlength=count)
    lowest, highest = np.full(count, np.inf), np.full(count, -np.inf)
    for depth in range(MAX_BISECTIONS + 1):
        indices, low, high = panels
        points = panels.place_points(CHEBYSHEV_NODES, count)
        values = function.predict(curves, points).compute_values().reshape(len(low), -1)
        np.minimum.at(lowest, indices, values[:, INTERPOLATION_DEGREE // 2])
        np.maximum.at(highest, indices, values[:, INTERPOLATION_DEGREE // 2])
        first, differences = values[:, 0], values - values[:, :1]
        coefficients = np.einsum("ij,jk->ik", differences, to_chebyshev)
        x_resolution = EPSILON * np.maximum(-low, high) / (high - low)
        tolerance = curves.interpolation_tolerance * (highest - lowest)[indices]
        tolerance += 16 * (EPSILON * abs(first) + x_resolution * abs(coefficients[:, 1]))
        is_open = abs(coefficients[:, -1]) + abs(coefficients[:, -2]) > tolerance
        is_open &= (np.bincount(indices[is_open], minlength=count) < limit)[indices]
        terms = np.einsum("ij,jk->ik", coefficients, to_powers)
        # An interpolant would overshoot at a jump.
        is_jump = (x_resolution > 1e-3) | (is_open & (depth == MAX_BISECTIONS))
        terms[is_jump], terms[is_jump, 1] = 0, differences[is_jump, -1]
        terms[:, 0] = first
        is_open &= ~is_jump
        parts.append([column[~is_open] for column in (*panels, terms)])
        if not is_open.any():
            break
        edges = np.column_stack([low, low + (high - low) / 2, high])[is_open]
        panels = Panels(indices[is_open].repeat(2), edges[:, :2].ravel(), edges[:, 1:].ravel())
    indices, low, high, terms = map(np.concatenate, zip(*parts, strict=True))
    order = np.lexsort((low, indices))
    return Panels(indices[order], low[order], high[order]), terms[order]
