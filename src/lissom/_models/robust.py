"""Iterative reweighting, for any smoother and any weight function."""

from collections.abc import Callable

import numpy as np

from lissom._input.batch import broadcast_to_rows
from lissom._kernels.core import preprocessing
from lissom._kernels.enums import Status
from lissom._kernels.records import CurveRows, Floats
from lissom._kernels.robust import reweighting

TOO_FEW_POINTS = Status.TOO_FEW_POINTS.value  # NumPy compares a plain int faster
MAX_DF_FRACTION = 0.75  # the largest df / n at which the residuals still estimate sigma
# Bisquare weights shrink the root mean square of normal noise by this factor: the root of
# E[(1 - (z/c)²)² z²], with c six times the median of |z|.
BISQUARE_CONSISTENCY_FACTOR = 0.8304
WEIGHT_TOLERANCE = 1e-10  # a curve has converged once no weight changes by more

# (rows, robust weights, values, variances): writes the fit into the last two.
type FitFunction = Callable[[CurveRows, Floats | None, Floats, Floats], None]
# (rows, values, variances, tolerance, robust weights): see `reweighting.pyi`.
type WeightFunction = Callable[[CurveRows, Floats, Floats, float, Floats], int]


def apply_robust_weights(
    rows: CurveRows, weights: Floats | None, keep_range: bool = True
) -> CurveRows:
    """Multiply `rows.w` by `weights`. If `keep_range`, rejected rows count for x_min and x_max."""
    if weights is None:
        return rows
    w = weights if rows.w is None else weights * broadcast_to_rows(rows, rows.w)
    result = rows._replace(w=w, stats=np.empty_like(rows.stats))
    preprocessing.compute_curve_statistics(result)
    is_emptied = (result.stats["status"] == TOO_FEW_POINTS) & (rows.stats["status"] == 0)
    for name in ("status", "x_min", "x_max") if keep_range else ("status",):
        result.stats[name] = rows.stats[name]
    result.stats["status"][is_emptied] = TOO_FEW_POINTS
    return result


def iterate_weights(
    rows: CurveRows,
    write_fit: FitFunction,
    update_weights: WeightFunction,
    max_iterations: int,
    weights: Floats,
    initialize: Callable[[CurveRows, Floats], None] | None = None,
) -> None:
    """Alternate `write_fit` and `update_weights`, and write the result into `weights`.

    The weights start at 1, or as `initialize` sets them, and are NaN in unused rows. Each curve
    stops on its own at `WEIGHT_TOLERANCE`, so its result does not depend on the other curves.
    """
    stats = np.empty(len(rows.stats), rows.stats.dtype)  # a copy, which marks converged curves
    reweighting.start_reweighting(rows, weights, stats)
    if initialize:
        initialize(rows, weights)
    rows = CurveRows(rows.x, rows.y, rows.w, rows.starts, stats, rows.period)
    values, variances = np.empty(len(weights)), np.empty(len(weights))
    for iteration in range(max_iterations):
        write_fit(rows, weights if iteration or initialize else None, values, variances)
        if not update_weights(rows, values, variances, WEIGHT_TOLERANCE, weights):
            break


def select_robustly(
    rows: CurveRows,
    select: Callable[[CurveRows], Floats],
    write_fit: Callable[[CurveRows, Floats, Floats, Floats], None],
    max_iterations: int,
    weights: Floats,
    reselects: bool = True,
) -> Floats:
    """Reweight by local scale, and return the smoothness that `select` then chooses.

    A score would make the fit follow a run of outliers, and so mask them. So the initial weights
    come from a filter that needs no fit. `write_fit` takes (rows, settings, values, variances).
    Unless `reselects`, each fit in the loop keeps the smoothness of the first.
    """
    settings: Floats | None = None

    def select_and_fit(rows: CurveRows, weights: Floats | None, *outputs: Floats) -> None:
        nonlocal settings
        rows = apply_robust_weights(rows, weights)
        if reselects or settings is None:
            settings = select(rows)
        write_fit(rows, settings, *outputs)

    update, initialize = reweighting.update_local_scale_weights, reweighting.reject_spikes
    iterate_weights(rows, select_and_fit, update, max_iterations, weights, initialize)
    return select(apply_robust_weights(rows, weights))
