"""Signals for which no smoothness gives a reliable baseline. docs/losses.md defines both tests."""

import numpy as np
from numpy.typing import NDArray

from lissom._inference.correlation import sum_per_curve
from lissom._input.batch import Batch
from lissom._kernels.losses import baseline_scoring
from lissom._kernels.records import Floats, LossSolution
from lissom._kernels.spline import smoothing
from lissom._models.spline.baseline_losses import NOISE_FLOOR
from lissom._models.spline.knots import Knots, merge_ties
from lissom._models.spline.losses import repeat_per_row, replace_y

MIN_CROWDED_DF, MIN_ROWS_PER_DF = 15, 3
MAX_CROWDED_NOISE = 0.025  # of the range of y; more noise explains a high df without any peak
RUN_THRESHOLD, MIN_JUMP = 3, 8  # in standard deviations of the noise
MIN_RUN_ROWS, MIN_RUN_FRACTION, BLOCK_COUNT = 12, 0.05, 6
MIN_ASYMMETRY = 2
MIN_RISE, MAX_PRIOR_RISE, MAX_DRIFT = 0.5, 0.5, 0.6  # of the height of a jump


def _detect_jumps(knots: Knots, residuals: Floats, noise: Floats) -> NDArray[np.bool]:
    """Find runs of positive residuals in which y rises abruptly, and then stays at that level.

    The baseline passes below a jump as if it were a peak. The minimum of each block of a run
    excludes the true peaks.
    """
    rows, stats = knots.rows, knots.rows.stats
    noise = (noise + NOISE_FLOOR) * (stats["y_max"] - stats["y_min"])
    is_above = residuals > repeat_per_row(rows, RUN_THRESHOLD * noise)
    edges = np.union1d(np.flatnonzero(is_above[1:] != is_above[:-1]) + 1, rows.starts)
    starts, sizes = edges[:-1], np.diff(edges)
    curves = rows.starts.searchsorted(starts, "right") - 1
    min_sizes = np.maximum(MIN_RUN_FRACTION * stats["n"][curves], MIN_RUN_ROWS)
    is_run = is_above[starts] & (sizes >= min_sizes)
    starts, sizes, curves = starts[is_run], sizes[is_run], curves[is_run]
    blocks = starts[:, None] + sizes[:, None] * np.arange(BLOCK_COUNT + 1) // BLOCK_COUNT
    y_minima, residual_minima = (
        np.minimum.reduceat(np.append(values, 0), blocks.ravel()).reshape(blocks.shape).T[:-1]
        for values in (rows.y, residuals)
    )
    # The rows that adjoin each run, and those half of its size further out.
    neighbours = starts - 1 + np.array([-sizes // 2, 0 * sizes, sizes + 1, 3 * sizes // 2 + 1])
    neighbours = neighbours.clip(rows.starts[curves], rows.starts[curves + 1] - 1)
    y_minima[[0, -1]], baselines = rows.y[neighbours[1:3]], (rows.y - residuals)[neighbours]
    has_jump = np.zeros(len(stats), bool)
    for step in (1, -1):
        levels, (_, height, *_, opposite_height, _) = y_minima[::step], residual_minima[::step]
        is_jump = height > np.maximum(MIN_JUMP * noise[curves], MIN_ASYMMETRY * opposite_height)
        is_jump &= levels[1] - levels[0] > MIN_RISE * height
        is_jump &= baselines[::step][1] - baselines[::step][0] < MAX_PRIOR_RISE * height
        has_jump[curves[is_jump & (np.ptp(levels[1:], axis=0) < MAX_DRIFT * height)]] = True
    return has_jump


def detect_unreliable_baselines(
    batch: Batch, part: slice, lam: Floats, solution: LossSolution
) -> NDArray[np.bool]:
    """Return whether each arPLS `solution` has a jump, or too few rows between its peaks."""
    rows, knots = batch.get_rows(part), merge_ties(batch, part)
    used, counts = knots.used_indices, knots.tie_counts.astype(np.int64)
    first_rows = used[counts.cumsum() - counts]
    residuals = solution.residuals[first_rows] + (knots.rows.y - rows.y[first_rows])
    leverages = np.empty(len(rows.y))
    smoothing.fit_splines(replace_y(rows, rows.y, solution.multipliers), lam, leverage=leverages)
    df = sum_per_curve(np.nan_to_num(leverages), rows.starts)
    df_limit = np.maximum(knots.rows.stats["n"] / MIN_ROWS_PER_DF, MIN_CROWDED_DF)
    baseline_scoring.estimate_noise(knots.rows, noise := np.empty(len(lam)))
    is_crowded: NDArray[np.bool] = (df > df_limit) & (noise < MAX_CROWDED_NOISE)
    return is_crowded | _detect_jumps(knots, residuals, noise)
