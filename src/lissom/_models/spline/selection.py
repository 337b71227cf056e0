"""Selection of each curve's `lam`, with and without robust weights."""

from functools import partial

import numpy as np

from lissom._kernels.enums import Criterion
from lissom._kernels.records import CurveRows, Floats
from lissom._kernels.robust import reweighting
from lissom._kernels.spline import smoothing
from lissom._models.replicates import merge_replicates
from lissom._models.robust import apply_robust_weights, iterate_weights, select_robustly
from lissom._run.threads import Runner, split_rows

SWEEP_COST = 25  # nanoseconds for a row
DF_MATCHING_ITERATIONS = 3  # how often the lam for a fixed df is updated for new robust weights
INTERPOLANT_DF_FRACTION = 0.95  # an interpolant has no residuals, so this df / n replaces it


def write_bisquare_weights(rows: CurveRows, lam: Floats, iterations: int, weights: Floats) -> None:
    """Write Cleveland's weights for the splines with a fixed `lam`."""

    def write_fit(rows: CurveRows, weights: Floats | None, values: Floats, _: Floats) -> None:
        smoothing.fit_splines(apply_robust_weights(rows, weights), lam, value=values)

    iterate_weights(rows, write_fit, reweighting.update_bisquare_weights, iterations, weights)


def select_lam_by_df(rows: CurveRows, df: Floats, iterations: int = 0) -> Floats:
    """Return the `lam` at which the fit, after `iterations` of reweighting, has the trace `df`."""
    lam = np.empty(len(df))
    smoothing.select_lam_by_trace(rows, df, lam)
    for _ in range(DF_MATCHING_ITERATIONS if iterations else 0):
        write_bisquare_weights(rows, lam, iterations, weights := np.empty(len(rows.y)))
        smoothing.select_lam_by_trace(apply_robust_weights(rows, weights), df, lam)
    return lam


def _minimise_score(rows: CurveRows, criterion: Criterion, runner: Runner | None) -> Floats:
    lam = np.empty(len(rows.stats))
    if runner is None or rows.stats["status"][0]:
        smoothing.select_lam_by_score(rows, criterion, lam)
    else:
        scan = smoothing.ParallelScan(rows, criterion)
        for is_first in (True, False):
            parts = split_rows(scan.count_sweeps(), SWEEP_COST * len(rows.y))
            runner.map(scan.score_sweeps, parts, "sweeps")
            scan.finish_pass(is_first)
        lam[0] = scan.refine_lam()
    return lam


def select_lam_by_criterion(rows: CurveRows, criterion: str, runner: Runner | None) -> Floats:
    """Return the `lam` that minimises a score. `runner` parallelises a single long curve."""
    if criterion != "auto":
        return _minimise_score(rows, Criterion[criterion.upper()], runner)
    merged = merge_replicates(rows)
    lam = _minimise_score(merged.select_scored(), Criterion.AUTO, runner)
    if merged.scored is not None and (is_line := lam == np.inf).any():
        # The scored rows are collinear, but the isolated ones need not be.
        rows = apply_robust_weights(merged.rows, merged.factors)
        lam[is_line] = _minimise_score(rows, Criterion.AUTO, runner)[is_line]
    return lam


def select_lam_robustly(
    rows: CurveRows, criterion: str, runner: Runner | None, iterations: int, weights: Floats
) -> Floats:
    """Like `select_lam_by_criterion`, with up to `iterations` updates of the robust `weights`."""

    def write_fit(rows: CurveRows, lam: Floats, values: Floats, variances: Floats) -> None:
        df = np.where(lam == 0, INTERPOLANT_DF_FRACTION * rows.stats["n"], np.nan)
        lam = np.fmax(lam, select_lam_by_df(rows, df))
        smoothing.fit_splines(rows, lam, value=values, variance=variances)

    select = partial(select_lam_by_criterion, criterion=criterion, runner=runner)
    return select_robustly(rows, select, write_fit, iterations, weights)
