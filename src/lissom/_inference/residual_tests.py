"""Residual tests for overdispersion and autocorrelation, and their notes in summaries.

Each function takes one fit, or a batch whose curve k has the rows `starts[k]:starts[k + 1]`.
Rows with a NaN or a zero weight are ignored.
"""

from typing import NamedTuple

import numpy as np
lazy from scipy.special import bdtrc, chdtrc, ndtr

from lissom._glm.families import Family
from lissom._kernels.records import Floats, Indices

SIGNIFICANCE_LEVEL = 1e-3
# In large samples, smaller effects are significant but change standard errors by under 10%.
MIN_DISPERSION = 1.2
MIN_AUTOCORRELATION = 0.1


class ResidualTest(NamedTuple):
    """An estimate and its one-sided p-value for each curve; NaN where undefined."""

    estimate: Floats
    p_value: Floats


def get_overdispersion_notes(
    family: Family,
    y: Floats,
    mean: Floats,
    weights: Floats,
    df: Floats | float,
    starts: Indices | None = None,
) -> list[str]:
    """Return a summary line if Poisson or binomial responses vary more than their family allows."""
    if not (hint := family.overdispersion_hint):
        return []
    test = compute_overdispersion(family.is_proportion, y, mean, weights, df, starts)
    finding = _format_finding(test, MIN_DISPERSION, "Pearson dispersion")
    consequence = f"Standard errors and p-values are too small: consider {hint}."
    return [f"Overdispersion{finding}. {consequence}"] if finding else []


def get_autocorrelation_notes(
    residuals: Floats, starts: Indices | None = None, x: Floats | None = None, order: str = "x"
) -> list[str]:
    """Return a summary line if neighbouring residuals are positively correlated.

    `residuals` are Pearson residuals, sorted by `x` within each curve. `order` names `x`.
    """
    test = compute_autocorrelation(residuals, starts, x)
    finding = _format_finding(test, MIN_AUTOCORRELATION, "lag-1 correlation")
    consequence = "If the noise is correlated, intervals are too narrow; else the fit oversmooths."
    return [f"Residual autocorrelation along {order}{finding}. {consequence}"] if finding else []


def compute_overdispersion(
    is_binomial: bool,
    y: Floats,
    mean: Floats,
    weights: Floats,
    df: Floats | float,
    starts: Indices | None = None,
) -> ResidualTest:
    """Return Pearson's dispersion, and the score test for extra variance of `weights * y`.

    Unlike Pearson's statistic, the score is not dominated by rows with a tiny mean, and it is
    identically 0 for binary rows. Its tail is that of a scaled χ² with the same first three
    cumulants.
    """
    rows = np.flatnonzero((weights > 0) & np.isfinite(y + mean))
    curves, curve_count = _get_curve_indices(rows, starts)
    y, mean, weights = y[rows], mean[rows], weights[rows]

    def sum_by_curve(values: Floats | None) -> Floats:
        return np.bincount(curves, values, curve_count).astype(np.float64)

    with np.errstate(all="ignore"):
        residuals, variance = weights * (y - mean), weights * mean * (1 - is_binomial * mean)
        skewness = 1 - 2 * is_binomial * mean  # the third cumulant over the variance
        pair_fraction = np.maximum(1 - is_binomial / weights, 0)
        row_count = sum_by_curve(None)
        residual_df_fraction = np.where(row_count - df >= 1, 1 - df / row_count, np.nan)
        pearson = sum_by_curve(np.where(variance > 0, residuals**2 / variance, 0))
        excess = residuals**2 / residual_df_fraction[curves] - skewness * residuals - variance
        score = sum_by_curve(np.where(pair_fraction > 0, excess, 0))
        second = sum_by_curve(2 * pair_fraction * variance**2) / residual_df_fraction
        third = sum_by_curve(pair_fraction * variance**2 * (8 * variance + 4 * skewness**2))
        scale = third / residual_df_fraction**2 / (4 * second)
        score_df = np.maximum(second / (2 * scale**2), 1)  # below 1, the tail is underestimated
        p_value = chdtrc(score_df, np.maximum(score_df + score / scale, 0))
        return ResidualTest(pearson / (row_count * residual_df_fraction), p_value)


def compute_autocorrelation(
    residuals: Floats, starts: Indices | None = None, x: Floats | None = None
) -> ResidualTest:
    """Return the lag-1 correlation, tested with the empirical variance of the lagged products.

    That variance is robust to heteroscedastic or heavy-tailed noise. Rows with equal `x` are
    pooled, since their order is arbitrary.
    """
    rows = np.flatnonzero(np.isfinite(residuals))
    curves, curve_count = _get_curve_indices(rows, starts)
    residuals = residuals[rows]
    if x is not None and len(rows):
        is_first = np.append(True, (np.diff(x[rows]) != 0) | (np.diff(curves) != 0))
        ties = np.cumsum(is_first) - 1
        residuals = np.bincount(ties, residuals) / np.sqrt(np.bincount(ties))
        curves = curves[is_first]
    with np.errstate(all="ignore"):
        # Rescaled, since the fourth powers of residuals can overflow or underflow.
        residuals = residuals / np.bincount(curves, abs(residuals), curve_count)[curves]
        products = np.where(np.diff(curves) == 0, residuals[1:] * residuals[:-1], 0)
        total = np.bincount(curves[1:], products, curve_count)
        z_score = total / np.sqrt(np.bincount(curves[1:], products**2, curve_count))
        return ResidualTest(total / np.bincount(curves, residuals**2, curve_count), ndtr(-z_score))


def _get_curve_indices(rows: Indices, starts: Indices | None) -> tuple[Indices, int]:
    """Return the curve index of each of `rows`, and the number of curves."""
    if starts is None:
        return np.zeros(len(rows), np.int64), 1
    return np.repeat(np.arange(len(starts) - 1), np.diff(starts))[rows], len(starts) - 1


def _format_finding(test: ResidualTest, min_estimate: float, statistic_name: str) -> str:
    """Return an empty string unless more curves are flagged than false positives explain."""
    flagged = (test.p_value < SIGNIFICANCE_LEVEL) & (test.estimate > min_estimate)
    flagged_count, curve_count = np.count_nonzero(flagged), len(flagged)
    if not flagged_count:
        return ""
    if curve_count == 1:
        return f": {statistic_name} {test.estimate[0]:.3g}"
    tested_count = np.count_nonzero(~np.isnan(test.p_value))
    if bdtrc(flagged_count - 1, tested_count, SIGNIFICANCE_LEVEL) > 5 * SIGNIFICANCE_LEVEL:
        return ""
    median = np.median(test.estimate[flagged])
    return f" in {flagged_count:,} of {curve_count:,} curves: median {statistic_name} {median:.3g}"
