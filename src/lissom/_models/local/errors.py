"""The errors of a local regression: its smoother applied to noise, and its bias."""

from copy import replace

import numpy as np

from lissom._inference.correlation import LinearCorrelation, tile_points
from lissom._input.batch import broadcast_to_rows
from lissom._input.selection import select_indices
from lissom._kernels.core import preprocessing
from lissom._kernels.enums import Extrapolation
from lissom._kernels.records import Floats, Indices, QueryPoints
from lissom._result.grids import get_curve_indices
lazy from lissom._models.local.model import LocalCurves

# The weights of a window vary slowly, so blocks of adjacent rows can share one deviate.
BLOCKS_PER_DF, MIN_BLOCKS = 4, 12
MAX_PROBES = 256  # further blocks share the probes, with random signs
LOCAL_PROBES = 12  # enough for the blocks of one window
DIFFERENCE_STEP = 0.1  # times the range of x for each degree of freedom


def _smooth_columns(
    curves: LocalCurves, y: Floats, points: QueryPoints, nu: int, extrapolation: Extrapolation
) -> Floats:
    """Apply each curve's smoother to each row of `y`, which has a column for each of its rows."""
    batch = curves.batch
    indices = np.tile(np.arange(batch.curve_count), len(y))
    selection = select_indices(batch, indices, replace(batch.layout, order=None, groups=None))
    y = np.where(batch.get_used_mask(batch.all_curves), y, np.nan)
    copies = replace(selection.batch, y=y.ravel(), stats=selection.batch.stats.copy())
    preprocessing.compute_curve_statistics(copies.get_rows(copies.all_curves))
    copies.stats["status"] = selection.batch.stats["status"]
    smoother = curves.select_curves(selection._replace(batch=copies))
    values = smoother.predict_values(tile_points(points, len(y)), nu, extrapolation)
    return values.reshape(len(y), -1)


def correlate_local_errors(
    curves: LocalCurves, points: QueryPoints, nu: int, extrapolation: Extrapolation
) -> LinearCorrelation:
    batch = curves.batch
    rows, is_used = (
        curves.get_weighted_rows(batch.all_curves),
        batch.get_used_mask(batch.all_curves),
    )
    weights = np.where(is_used, 1.0 if rows.w is None else broadcast_to_rows(rows, rows.w), 0)
    weights = np.where(np.isfinite(weights), weights, 0)
    deviations = np.divide(1, np.sqrt(weights), out=np.zeros(len(weights)), where=weights > 0)

    def build_probes(is_local: bool) -> tuple[Indices, Floats]:
        indices, sizes = get_curve_indices(batch.starts), np.maximum(batch.stats["n"], 1)
        counts = np.minimum(sizes, BLOCKS_PER_DF * np.nan_to_num(curves.df) + MIN_BLOCKS).astype(
            int
        )
        ranks = np.cumulative_sum(is_used, include_initial=True)
        ranks = np.minimum(ranks[:-1] - ranks[batch.starts[indices]], sizes[indices] - 1)
        blocks = ranks * counts[indices] // sizes[indices]
        block_indices = blocks + np.cumulative_sum(counts, include_initial=True)[indices]
        totals = np.bincount(block_indices, weights)[block_indices]
        signs = np.where(np.random.default_rng(0).random(counts.max()) < 0.5, -1, 1)[blocks]
        return blocks % (LOCAL_PROBES if is_local else MAX_PROBES), signs * np.sqrt(
            weights / np.where(totals > 0, totals, 1)
        )

    return LinearCorrelation(
        points,
        batch.row_count,
        lambda deviates: _smooth_columns(curves, deviates * deviations, points, nu, extrapolation),
        lambda: curves.evaluate_points(points, nu, extrapolation, variances=True),
        build_probes,
    )


def estimate_local_bias(curves: LocalCurves, points: QueryPoints, nu: int) -> Floats:
    """Estimate the bias from the smoothed residuals, as Tukey's twicing does."""
    batch, mode = curves.batch, Extrapolation.CONSTANT
    residuals = np.nan_to_num(batch.get_rows(batch.all_curves).y - curves.fitted_values)
    bias: Floats = -_smooth_columns(curves, residuals[None], points, nu, mode)[0]
    if nu and curves.options.degree == 2:
        # A local quadratic's derivatives have a bias of lower order than its values.
        widths = (batch.stats["x_max"] - batch.stats["x_min"]) / curves.df
        steps = DIFFERENCE_STEP * widths.repeat(np.diff(points.starts))
        left, middle, right = (
            curves.predict_values(points._replace(x=points.x + k * steps), 0, Extrapolation.NAN)
            for k in (-1, 0, 1)
        )
        differences = (right - left) / 2 if nu == 1 else left + right - 2 * middle
        bias += np.nan_to_num(curves.predict_values(points, nu, mode) - differences / steps**nu)
    return bias
