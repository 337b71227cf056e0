"""Smoothing splines for squared loss and independent noise."""

from functools import partial

from lissom._kernels.spline import smoothing
from lissom._models.robust import apply_robust_weights
from lissom._models.spline.model import SplineCurves
from lissom._models.spline.problem import SplineProblem
from lissom._models.spline.selection import (
    select_lam_by_criterion,
    select_lam_by_df,
    select_lam_robustly,
    write_bisquare_weights,
)
from lissom._run.threads import split_curves
lazy from lissom._models.spline.pooled import write_pooled_lam

FIT_COST, SELECTION_COST = 4, 35  # nanoseconds for a row


def fit_least_squares_splines(problem: SplineProblem) -> SplineCurves:
    batch, criterion, iterations = problem.batch, problem.criterion, problem.robust_iterations
    curves = problem.allocate_curves(SplineCurves)

    def fit_part(part: slice, is_selected: bool = False) -> None:
        rows, lam, robust = batch.get_rows(part), curves.lam[part], curves.get_robust_weights(part)
        if problem.df is not None:
            lam[:] = select_lam_by_df(rows, problem.df[part], iterations)
        if criterion is None:
            if robust is not None:
                write_bisquare_weights(rows, lam, iterations, robust)
        elif not is_selected:
            lam[:] = (
                select_lam_by_criterion(rows, criterion, curves.inner_runner)
                if robust is None
                else select_lam_robustly(rows, criterion, curves.inner_runner, iterations, robust)
            )
        statistics, values = curves.statistics[part], curves.knot_values[batch.get_row_slice(part)]
        smoothing.fit_splines(apply_robust_weights(rows, robust), lam, statistics, values)

    row_cost = (SELECTION_COST if problem.lam is None else FIT_COST) * (1 + 3 * iterations)
    parts = split_curves(batch.starts, row_cost)
    if iterations or not problem.pooled:  # each curve's outliers are found at its own lam
        problem.runner.map(fit_part, parts)
    if criterion and problem.pooled:
        write_pooled_lam(curves, criterion)
        problem.runner.map(partial(fit_part, is_selected=True), parts)
    return curves
