"""Imposing a fit's shape and bounds on its posterior draws."""

import numpy as np

from lissom._kernels.enums import Extrapolation
from lissom._kernels.piecewise import projection
from lissom._kernels.records import Floats, QueryPoints, ShapeConstraints
from lissom._result.fitted_curves import FittedCurves
from lissom._result.grids import get_curve_indices, get_own_limits, get_starts

MIN_RELATIVE_SE = 1e-100  # keeps the weights finite


def _differentiate_constraints(constraints: ShapeConstraints, nu: int) -> ShapeConstraints:
    """Return what `constraints` imply for the derivative of the order `nu`."""
    for _ in range(nu):
        sign = constraints.slope_sign
        low, high = 0 if sign > 0 else -np.inf, 0 if sign < 0 else np.inf
        constraints = ShapeConstraints(constraints.curvature_sign, 0, low, high)
    return constraints


def constrain_draws(
    curves: FittedCurves,
    points: QueryPoints,
    nu: int,
    extrapolation: Extrapolation,
    se: Floats,
    draws: Floats,
) -> None:
    """Project `draws` of the linear predictor, without its offset, in place."""
    if curves.link_constraints is None:
        return
    constraints = _differentiate_constraints(curves.link_constraints, nu)
    indices = np.flatnonzero(se > 0)
    if (constraints.slope_sign or constraints.curvature_sign) and len(indices):
        limits = np.column_stack(get_own_limits(curves.batch))
        x, owners = np.resize(points.x, len(se))[indices], get_curve_indices(points.starts)[indices]
        if extrapolation == Extrapolation.CONSTANT:
            x = x.clip(*limits[owners].T)
        order = np.lexsort((x, owners))
        indices, x, owners = indices[order], x[order], owners[order]
        is_first = (np.diff(x, prepend=np.nan) != 0) | (np.diff(owners, prepend=-1) != 0)
        np.minimum.at(min_se := np.full(len(limits), np.inf), owners, se[indices])
        weights = np.maximum(min_se[owners] / se[indices], MIN_RELATIVE_SE)[is_first] ** 2
        distinct = QueryPoints(x[is_first], get_starts(owners[is_first], len(limits)))
        values = draws.take(indices[is_first], axis=1)
        projection.project_draws(distinct, weights, limits, constraints, values)
        draws[:, indices] = values[:, is_first.cumsum() - 1]
    draws.clip(constraints.low, constraints.high, out=draws)
