"""The statistics of fits that tests between nested fits need. Arrays have one entry per curve."""

from typing import NamedTuple

import numpy as np

from lissom._glm.families import Family
from lissom._kernels.records import Floats, Indices


class DevianceStatistics(NamedTuple):
    """The statistics of one fit."""

    family: Family
    root_deviance: Floats
    df: Floats
    test_df: Floats  # tr(2F - FF) of the smoother F; equals df without a penalty
    sigma: Floats
    sigma_df: Floats  # infinite where the scale is known
    row_count: Floats
    saturated_log_likelihood: Floats  # 0 unless it depends on theta
    information: Floats  # this and the next two are the results of `compute_information`
    theta_fraction: Floats
    theta_row_count: Floats
    root_penalty: Floats  # the square root of the penalty that was added to the deviance
    selection_df: Floats  # the result of `compute_selection_df`
    penalty_count: Floats | int  # of estimated penalties
    used_gcv: Floats | bool


class NestedComparison(NamedTuple):
    """The statistics of a fit and of a null fit that is nested in it."""

    family: Family
    reduction: Floats  # of the deviance, divided by the scale
    deviance: Floats  # of the fit that gives the scale, divided by the scale
    scale: Floats
    scale_df: Floats  # infinite where the scale is known
    row_count: Floats
    null_df: Floats  # tr(2F - FF) of the null fit
    df: Floats
    information: Floats  # this and the next two are the null fit's `compute_information`
    theta_fraction: Floats
    theta_row_count: Floats
    used_gcv: Floats  # whether GCV selected a penalty of the tested terms
    penalty_count: Floats  # of all the estimated penalties


@np.errstate(all="ignore")
def compute_information(
    weights: Floats, unit_information: Floats, theta: Floats | float | None, starts: Indices
) -> Floats:
    """Return three rows of statistics, for the curves that `starts` delimits.

    They are the sum of the IRLS weights; the mean fraction of the variance that is due to `theta`;
    and the effective number of rows that estimate `theta` (Kish's, but at least half of the rows).
    `theta` is None unless it was estimated.
    """
    unit_information = np.where(weights > 0, unit_information, 0)
    powers = weights * unit_information ** np.arange(3)[:, None]
    weight_sum, information, square_sum = np.add.reduceat(powers, starts[:-1], axis=1)
    if theta is None:
        return np.array([information, *np.broadcast_to([[0], [np.inf]], (2, len(information)))])
    # A row's information is theta · mean / (mean + theta).
    theta_fraction = np.minimum(information / weight_sum / theta, 1 - 1e-16)
    row_count = np.fmax(information**2 / square_sum, weight_sum / 2)
    return np.array([information, theta_fraction, row_count])


@np.errstate(all="ignore")
def compare_fits(
    first: DevianceStatistics, second: DevianceStatistics, largest: DevianceStatistics
) -> NestedComparison:
    """Take the fit with fewer df as the null fit, curve by curve. `largest` gives the scale."""
    is_ordered = first.df <= second.df
    is_free = first.family.has_free_dispersion  # then each fit has its own theta and scale
    before, after = (
        each.root_deviance / (each if is_free else largest).sigma for each in (first, second)
    )
    reduction = (before - after) * (before + after) + 2 * (
        second.saturated_log_likelihood - first.saturated_log_likelihood
    )
    reduction, scale_df = np.where(is_ordered, reduction, -reduction), largest.sigma_df
    if is_free:
        scale_df = np.minimum(first.sigma_df, second.sigma_df)
        null_scale_df = np.maximum(first.sigma_df, second.sigma_df)
        reduction = _convert_likelihood_ratio(reduction, null_scale_df, scale_df, first.row_count)
    return NestedComparison(
        family=first.family,
        reduction=np.maximum(reduction, 0),
        deviance=(largest.root_deviance / largest.sigma) ** 2,
        scale=largest.sigma**2,
        scale_df=scale_df,
        row_count=first.row_count,
        null_df=np.where(is_ordered, first.test_df, second.test_df),
        df=np.maximum(first.df, second.df),
        information=np.where(is_ordered, first.information, second.information),
        theta_fraction=np.where(is_ordered, first.theta_fraction, second.theta_fraction),
        theta_row_count=np.where(is_ordered, first.theta_row_count, second.theta_row_count),
        used_gcv=np.where(is_ordered, second.used_gcv, first.used_gcv),
        penalty_count=np.maximum(first.penalty_count, second.penalty_count),
    )


def _convert_likelihood_ratio(
    ratio: Floats, null_scale_df: Floats, scale_df: Floats, row_count: Floats
) -> Floats:
    """Return df · F, given 2 log(likelihood ratio) at each fit's REML scale.

    This is exact for the Gaussian family, where -2 log L is `scale_df + n log(RSS / scale_df)`.
    """
    log_rss_ratio = (ratio - null_scale_df + scale_df) / row_count + np.log(
        null_scale_df / scale_df
    )
    return np.where(np.isinf(scale_df), ratio, scale_df * np.expm1(np.minimum(log_rss_ratio, 300)))
