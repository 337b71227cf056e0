"""Wood's (2013) test of a dense term, for one model or for a stack of them on one design."""

from typing import Any

import numpy as np

from lissom._inference.deviance import SMALL_SAMPLE_ROW_COUNT, TestResult, run_smooth_test
from lissom._inference.nested_models import NestedComparison
from lissom._kernels.gam import components as kernel
from lissom._kernels.records import Floats, Indices
from lissom._models.gam.fit_statistics import FitStatistics

MIN_SCALE = 1e-300
MIN_LEAST_SQUARES_SCALE = 1e-28  # in units of `eta_scale`; the rounding error of an exact fit
LARGE_SAMPLE_INFORMATION = np.array([[np.inf], [0], [np.inf]])  # see `compute_information`


def is_small_sample(fits: FitStatistics[Any]) -> np.typing.NDArray[np.bool_]:
    """Wald's statistic needs no refit, and is accurate for least squares or in large samples."""
    if fits.family.is_least_squares:
        return np.zeros(fits.beta.shape[:-1], bool)
    information = fits.weights if fits.family.has_gamma_scale else fits.irls_weights
    if fits.family.has_scale and not fits.family.has_gamma_scale:  # it has the unit of y
        information /= np.maximum(fits.scale[0], MIN_SCALE)[..., None]
    return np.asarray(np.minimum(4 * information, 1).sum(axis=-1) < SMALL_SAMPLE_ROW_COUNT)


def get_test_scale(fits: FitStatistics[Any]) -> Floats:
    scale: Floats = np.atleast_1d(fits.scale[0])
    if fits.family.is_quasi:
        # Pearson's scale collapses with few events, but a 0/1 variable has the variance μ(1 - μ).
        y, weights = fits.y, fits.weights
        is_binary = ((y == 0) | (y == 1)).all(axis=-1)
        scale = np.maximum(scale, is_binary * np.vecdot(weights, 1 - y) / fits.row_counts)
    return np.maximum(scale, MIN_LEAST_SQUARES_SCALE if fits.family.is_least_squares else MIN_SCALE)


def compute_components(beta: Floats, cov: Floats, gram: Floats, scale: Floats) -> Floats:
    """Return the standardised principal components of a term's values, in a row for each fit.

    `cov` is at scale 1. A component without variance is NaN.
    """
    size = beta.shape[-1]
    components = np.empty((len(scale), size))
    kernel.compute_components(
        np.ascontiguousarray(beta / np.sqrt(scale)[:, None]),
        np.ascontiguousarray(cov),
        np.ascontiguousarray(gram) if size > 1 else np.ones(len(scale)),
        components,
    )
    return components


def compare_with_null(
    fits: FitStatistics[Any],
    columns: Indices,
    reduction: Floats,
    information: Floats = LARGE_SAMPLE_INFORMATION,
) -> NestedComparison:
    """`reduction` is that of the penalised deviance by `columns`, over the scale."""
    scale, penalties, test_traces = get_test_scale(fits), fits.estimated_penalties, fits.traces[1]
    roughness = np.vecdot(fits.penalty[..., columns], fits.beta[..., columns] ** 2)
    statistics = {
        "reduction": reduction + roughness / scale,
        "deviance": np.divide(fits.scaled_deviance, scale),
        "scale": scale,
        "scale_df": fits.scale[1],
        "row_count": fits.row_counts,
        "null_df": test_traces.sum(axis=-1) - test_traces[..., columns].sum(axis=-1),
        "df": fits.df,
        "information": information[0],
        "theta_fraction": information[1],
        "theta_row_count": information[2],
        "used_gcv": fits.method == "gcv" and penalties[..., columns].any(),
        "penalty_count": penalties.shape[-2],
    }
    arrays = {name: np.full(len(scale), value, np.float64) for name, value in statistics.items()}
    return NestedComparison(fits.family, **arrays)


def run_component_test(
    fits: FitStatistics[Any],
    columns: Indices,
    components: Floats,
    reduction: Floats | None = None,
    information: Floats = LARGE_SAMPLE_INFORMATION,
) -> TestResult:
    """Test a term that has unpenalised functions. By default `reduction` is Wald's statistic."""
    is_defined = ~np.isnan(components)
    components = np.where(is_defined, components, 0)
    rank: Floats = is_defined.sum(axis=1).astype(np.float64)
    if reduction is None:
        reduction = np.vecdot(components, components)
    if fits.penalty[..., columns].any():
        rank = np.minimum(rank, fits.traces[1][..., columns].sum(axis=-1))
    comparison = compare_with_null(fits, columns, reduction, information)
    test = run_smooth_test(comparison, reduction, components, rank)
    undefined = 0, np.nan, np.nan
    return TestResult(*map(np.where, [is_defined[:, 0]] * 3, test, undefined, strict=True))
