"""Hypothesis tests of curves fitted on a basis."""

import numpy as np

from lissom._basis.kinds import Basis
from lissom._inference.deviance import (
    TestResult,
    combine_p_values,
    run_deviance_test,
    run_smooth_test,
    run_variance_test,
)
from lissom._inference.nested_models import DevianceStatistics, compare_fits, compute_information
from lissom._inference.residual_tests import get_autocorrelation_notes, get_overdispersion_notes
from lissom._input.batch import broadcast_to_rows
from lissom._kernels.enums import Criterion, Status
from lissom._kernels.records import Floats
from lissom._models.basis.residuals import evaluate_rows
lazy from lissom._models.basis.model import BasisCurves


def _compute_information(fit: BasisCurves) -> Floats:
    if fit.family.has_scale or fit.family.has_free_dispersion:  # only the weights are used
        return np.array(np.broadcast_arrays(fit.batch.stats["w_sum"], 0, np.inf))

    def compute_slice(curves: slice) -> Floats:
        rows, w, _, terms = evaluate_rows(fit, curves)
        estimated_theta = fit.theta[curves] if fit.theta_estimated else None
        return compute_information(w, terms.expected, estimated_theta, rows.starts)

    return np.concatenate(fit.map_curves(compute_slice, 30), axis=1)


def compute_deviance_statistics(fit: BasisCurves) -> DevianceStatistics:
    penalty = np.vecdot(fit.components.shrinkage, fit.components.estimates**2)
    information, theta_fraction, theta_row_count = _compute_information(fit)
    return DevianceStatistics(
        fit.family,
        fit.estimates["root_deviance"],
        fit.df,
        fit.traces["test_df"],
        *fit.sigma_and_df,
        fit.batch.stats["n"],
        fit.saturated_log_likelihood if fit.family.has_theta else 0 * fit.df,
        information,
        theta_fraction,
        theta_row_count,
        np.sqrt(penalty) * fit.sigma_and_df[0],
        fit.selection_df,
        fit.criterion != Criterion.FIXED,
        fit.criterion == Criterion.GCV,
    )


def _run_nested_test(fit: BasisCurves, null: DevianceStatistics) -> TestResult:
    statistics = fit.get_deviance_statistics()
    comparison, rank = compare_fits(null, statistics, statistics), statistics.test_df - 1
    if not fit.penalised:
        df = np.where(rank > 1e-6, rank, np.nan)
        return run_deviance_test(comparison, comparison.reduction, df)
    estimates, shrinkage = fit.components
    reduction = np.maximum(comparison.reduction - np.vecdot(shrinkage, estimates**2), 0)
    if fit.basis._space.period:
        # Without a decomposition, each of `rank` directions has the weight 1.
        equal = np.arange(shrinkage.shape[1]) < np.maximum(rank[:, None] - 0.5, 0.5)
        weights = np.where(shrinkage.any(axis=1, keepdims=True), 1 - shrinkage, equal)
        return run_variance_test(comparison, reduction, weights)
    return run_smooth_test(comparison, reduction, estimates, rank)


def run_constant_test(fit: BasisCurves, constant_basis: Basis) -> tuple[Floats, Floats]:
    """Return the statistic and p-value against a constant, whose theta is estimated separately."""
    constant = constant_basis._build_frozen(np.array([0.0, 1.0]), fit.basis._time_encoding)
    zeros, stats = 0 * fit.df, fit.batch.stats
    null, tested = fit.refit(constant, zeros).get_deviance_statistics(), fit
    if fit.penalised and (period := fit.basis._space.period):
        # As lam grows the test has a limit, which rounding would hide. At this lam the first
        # harmonic has 0.001 df.
        max_lam = 1e3 * null.information * period**3 / (2 * np.pi) ** 4
        if np.any(fit.lam > max_lam):
            tested = fit.refit(fit.basis, np.minimum(fit.lam, max_lam))
            tested.criterion = fit.criterion
    _, statistic, p_value = _run_nested_test(tested, null)
    if fit.candidate_bases:
        tests = [_run_nested_test(fit.refit(basis, zeros), null) for basis in fit.candidate_bases]
        p_value = combine_p_values(np.array([test.p_value for test in tests]))
    is_constant = (stats["y_min"] == stats["y_max"]) & ~np.isnan(fit.df)
    is_constant &= (fit.batch.offset is None) | (fit.status != Status.OK)
    return np.where(is_constant, 0, statistic), np.where(is_constant, 1, p_value)


def get_diagnostic_notes(fit: BasisCurves) -> list[str]:
    rows, w, _, terms = evaluate_rows(fit, fit.batch.all_curves)
    x = broadcast_to_rows(rows, rows.x)
    with np.errstate(all="ignore"):
        residuals = terms.score * np.sqrt(w / terms.expected)
    residuals[~((w > 0) & np.isfinite(x))] = np.nan
    return [
        *get_overdispersion_notes(fit.family, rows.y, fit.fitted_values, w, fit.df, rows.starts),
        *get_autocorrelation_notes(residuals, rows.starts, x, fit.batch.layout.names.x),
    ]
