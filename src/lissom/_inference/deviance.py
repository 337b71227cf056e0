"""Tests of a reduction in deviance, with small-sample corrections. See docs/inference.md.

Each array has one entry per test. Deviances are divided by the larger fit's scale.
"""

from typing import NamedTuple

import numpy as np

from lissom._inference.aic import compute_scaled_gamma_deviance
from lissom._inference.nested_models import NestedComparison
from lissom._inference.tails import compute_chi_square_tail, compute_mixture_tail
from lissom._kernels.records import Floats

SMALL_SAMPLE_ROW_COUNT = 250
# GCV undersmooths more often than REML at any sample size, so that 6.5% of null p-values would be
# below 0.05. This exponent, set by simulation, restores the level and preserves their order.
GCV_EXPONENT = 0.92
MIN_POISSON_DISPERSION = 0.25  # bounds the F statistic of underdispersed counts
RANK_TOLERANCE = 1e-6


class TestResult[T = Floats](NamedTuple):
    df: T
    statistic: T  # uncorrected χ², or F where the scale is estimated
    p_value: T


@np.errstate(all="ignore")
def run_deviance_test(comparison: NestedComparison, statistic: Floats, df: Floats) -> TestResult:
    """Refer `statistic`, which is all or part of the reduction, to χ² or F on `df`."""
    factor, scale_df = _compute_correction(comparison, statistic, df)
    p_value = compute_chi_square_tail(statistic * factor, df, scale_df)
    return _make_result(comparison, df, statistic, p_value)


@np.errstate(all="ignore")
def run_smooth_test(
    comparison: NestedComparison, penalised_reduction: Floats, components: Floats, rank: Floats
) -> TestResult:
    """Run Wood's (2013) test that a term is 0, on its `rank` leading principal components.

    `components` are the term's standardised estimates, in decreasing order of variance. They are
    rescaled so that their squares sum to `penalised_reduction`, which turns Wald's statistic into
    a likelihood ratio. A fractional rank adds a cross product of the last two components. Its sign
    is arbitrary, so the p-values of both signs are averaged.
    """
    rank = np.clip(rank, 1, components.shape[1])
    integer_rank = np.floor(rank + RANK_TOLERANCE)
    fraction = np.maximum(rank - integer_rank, 0)
    lag = np.arange(components.shape[1]) - integer_rank[:, None]
    squares = components**2
    squares[~squares.any(axis=1), 0] = 1  # if all are 0, the first takes the whole reduction
    squares *= (penalised_reduction / squares.sum(axis=1))[:, None]
    last, following = (np.vecdot(squares, lag == index) for index in (-1, 0))
    statistic = np.vecdot(squares, lag < 0) + fraction * following
    factor, scale_df = _compute_correction(comparison, statistic, rank)
    p_value = compute_chi_square_tail(statistic * factor, rank, scale_df)
    if len(fractional := np.flatnonzero(fraction > RANK_TOLERANCE)):
        cross_product = np.sqrt(2 * fraction * (1 - fraction) * last) * np.sqrt(following)
        signed = (statistic + np.outer([-1, 1], cross_product)) * factor
        gap, ones = np.sqrt(1 - fraction**2), np.ones(len(rank))
        weights = np.column_stack([ones, (1 + fraction + gap) / 2, (1 + fraction - gap) / 2])
        counts = np.column_stack([integer_rank - 1, ones, ones])
        both = np.tile(fractional, 2)
        tails = compute_mixture_tail(
            signed[:, fractional].ravel(), weights[both], scale_df[both], counts[both]
        )
        p_value[fractional] = tails.reshape(2, -1).mean(axis=0)
    return _make_result(comparison, rank, statistic, p_value)


@np.errstate(all="ignore")
def run_variance_test(
    comparison: NestedComparison,
    penalised_reduction: Floats,
    weights: Floats,
    counts: Floats | float = 1.0,
) -> TestResult:
    """Run Wood's (2013) test that a term without unpenalised functions has variance 0.

    Under the null hypothesis `penalised_reduction` is a sum of χ²(`counts`) with these `weights`.
    """
    is_used = weights > 1e-12 * weights.max(axis=1, keepdims=True)
    count, mean = np.sum(is_used * counts, axis=1), np.sum(weights * is_used * counts, axis=1)
    factor, scale_df = _compute_correction(comparison, penalised_reduction, mean)
    # The residual sum of squares contains the fraction 1 - weight of each component.
    ratio = penalised_reduction * factor / scale_df
    weights = is_used * (weights - ratio[:, None] * np.maximum(1 - weights, 0))
    remaining_df = np.maximum(scale_df + mean - count, 1e-3)
    statistic = np.where(np.isinf(scale_df), penalised_reduction * factor, ratio * remaining_df)
    p_value = compute_mixture_tail(statistic, weights, remaining_df, counts)
    return _make_result(comparison, count, penalised_reduction, p_value)


@np.errstate(all="ignore")
def combine_p_values(p_values: Floats) -> Floats:
    """Return the Cauchy combination (Liu and Xie 2020) along the first axis, ignoring NaN.

    Its tail is calibrated for any correlation between the tests.
    """
    # A discrete test's p-value of 1 would otherwise dominate the sum.
    quantiles = 1 / np.tan(np.pi * np.minimum(p_values, 0.99))
    count = np.count_nonzero(~np.isnan(p_values), axis=0)
    return np.asarray(np.arctan2(1, np.nansum(quantiles, axis=0) / count) / np.pi)


def _make_result(
    comparison: NestedComparison, df: Floats, statistic: Floats, p_value: Floats
) -> TestResult:
    p_value = np.where(comparison.used_gcv, p_value**GCV_EXPONENT, p_value)
    is_chi_square = np.isinf(comparison.scale_df) & (df > 0)
    return TestResult(df, np.where(is_chi_square, statistic, statistic / df), p_value)


def _compute_correction(
    comparison: NestedComparison, statistic: Floats, df: Floats
) -> tuple[Floats, Floats]:
    """Return the factor that gives `statistic` the distribution of df · F, and F's second df."""
    family, residual_df = comparison.family, comparison.scale_df
    residual_sum, factor = residual_df, np.ones(len(df))
    has_scale = family.has_scale or family.has_free_dispersion
    if not has_scale:
        factor = 1 / _compute_bartlett_factor(comparison, df)
        if family.has_theta:
            gain, residual_df = _convert_to_f_statistic(comparison, comparison.reduction * factor)
            residual_sum, factor = residual_df, factor * gain
    elif family.has_gamma_scale:
        # Pearson's scale is too skewed for an F test in a small sample; the REML scale is not.
        mean_weight = comparison.information / comparison.row_count
        is_small = (comparison.row_count < SMALL_SAMPLE_ROW_COUNT) & (mean_weight < np.inf)
        deviance = comparison.deviance * comparison.scale
        scaled_deviance = compute_scaled_gamma_deviance(deviance, residual_df, mean_weight)
        residual_sum = np.where(is_small, comparison.deviance, residual_sum)
        factor = np.where(is_small, scaled_deviance / np.maximum(residual_df, 1), 1)
    # The untested part of the reduction returns to the residuals, and each estimated penalty costs
    # one df. Otherwise penalties that were selected for fitting noise deflate the scale.
    residual_sum = residual_sum + np.maximum(comparison.reduction - statistic, 0) * factor
    residual_df = residual_df + np.minimum(comparison.df - comparison.null_df - df, 0)
    residual_df -= np.minimum(has_scale * comparison.penalty_count, residual_df / 2)
    residual_df = np.where(residual_df > 0, residual_df, np.nan)
    return factor * np.where(np.isinf(residual_df), 1, residual_df / residual_sum), residual_df


def _compute_bartlett_factor(comparison: NestedComparison, df: Floats) -> Floats:
    """Return the ratio of a likelihood ratio's null mean to `df`, for a family of counts.

    The first-order term is Williams's (1976). The coefficient of the second-order term, which
    accounts for near separation, was set by simulation. The fraction of the variance that is due
    to theta needs no correction here, since the F statistic covers it.
    """
    information = comparison.information / (1 - comparison.theta_fraction)
    first_order = (2 * comparison.null_df + df) / information
    return 1 + first_order / 6 + ((comparison.null_df + df) / information) ** 2 / 4


def _convert_to_f_statistic(
    comparison: NestedComparison, reduction: Floats
) -> tuple[Floats, Floats]:
    """Return df · F / `reduction` and F's second df, for fits that each estimated theta.

    Theta acts as a Gaussian variance that cannot fall below the Poisson variance. If s is the mean
    squared residual in units of that bound, -2 log-likelihood per row is log(s) for s > 1 and
    s - 1 otherwise. Inverting that gives s for both fits, and so the classical F statistic.
    """
    count = comparison.theta_row_count
    row_fraction = np.minimum(count / comparison.row_count, 1)
    residual_df = count - comparison.df * row_fraction
    step = np.clip(reduction / count, 1e-12, 300)
    null_score = -np.log1p(-comparison.theta_fraction)
    interior_step = np.minimum(step, null_score)
    boundary_step = step - interior_step
    dispersion = np.maximum(1 - boundary_step * row_fraction, MIN_POISSON_DISPERSION)
    gain = (np.expm1(interior_step) + boundary_step) / dispersion / step * residual_df / count
    return np.where(np.isinf(count), 1, gain), residual_df
