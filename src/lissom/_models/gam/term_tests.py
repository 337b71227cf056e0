"""Tests that the terms and coefficients of an additive model are 0."""

from dataclasses import replace

import numpy as np

from lissom._inference.deviance import (
    TestResult,
    run_variance_test,
)
from lissom._inference.nested_models import NestedComparison
from lissom._kernels.records import Floats
from lissom._models.gam.arrow_matrix import invert_penalised
from lissom._models.gam.design import assemble_design
from lissom._models.gam.level_matrix import LevelMatrix, multiply_blocks
from lissom._models.gam.null_fits import NullFitter
from lissom._models.gam.posterior import Covariance, compute_root
from lissom._models.gam.wald_tests import (
    LARGE_SAMPLE_INFORMATION,
    compare_with_null,
    compute_components,
    get_test_scale,
    is_small_sample,
    run_component_test,
)
from lissom._run.status import Status
lazy from lissom._models.gam.model import AdditiveModel
lazy from lissom._models.gam.undersmoothing import undersmooth_main_effects

UNDEFINED = TestResult[float](0, np.nan, np.nan)


def run_term_tests(model: AdditiveModel) -> list[TestResult[float]]:
    """Test each term. The result for the intercept is `UNDEFINED`."""
    null_fitter = _build_null_fitter(model)
    return [
        UNDEFINED
        if term.is_intercept
        else _run_test(undersmooth_main_effects(model, index), index, slice(None), null_fitter)
        for index, term in enumerate(model.terms)
    ]


def compute_coefficient_p_values(model: AdditiveModel) -> list[float]:
    """Test each coefficient of the unpenalised terms as if it were a term."""
    null_fitter = _build_null_fitter(model)
    return [
        model.tests[index].p_value
        if len(term.names) == 1 and not term.is_intercept
        else _run_test(model, index, slice(k, k + 1), null_fitter).p_value
        for index, term in enumerate(model.terms)
        if term.penalties is None
        for k in range(len(term.names))
    ]


def _build_null_fitter(model: AdditiveModel) -> NullFitter | None:
    """Return None if Wald's statistic is accurate."""
    # The standard error of a diverging coefficient grows faster than it (Hauck and Donner 1977).
    if model.status != Status.SEPARATED and not is_small_sample(model):
        return None
    sample, runner = model.sample, model.runner
    design = assemble_design(
        model.blocks, sample.design_blocks, model.terms, sample.w, model.n, runner
    )
    # The model's own also holds its active shape constraints.
    aliasing = design.aliasing._replace(fixed_penalty=model.fixed_penalty)
    design = replace(design, aliasing=aliasing)
    return NullFitter(model, design, model.coefficient_map, sample.offset, runner)


def _run_test(
    model: AdditiveModel, index: int, subset: slice, null_fitter: NullFitter | None
) -> TestResult[float]:
    """Test that the coefficients `subset` of term `index` are 0."""
    columns = np.arange(len(model.beta))[model.coefficient_slices[index]][subset]
    scale = get_test_scale(model)
    if not len(columns) or np.isnan(scale[0]):
        return UNDEFINED
    # 1. Wald's statistic.
    if is_eliminated := model.terms[index].is_eliminated:
        beta = model.beta[columns] / np.sqrt(scale)
        wald = float(beta @ _compute_level_precision(model, index).multiply(beta[:, None])[:, 0])
    else:
        (beta, cov), dense = model.get_term_estimates(index), model.get_dense_slice(index)
        gram = model.gram.dense[dense, dense]
        components = compute_components(beta[subset], cov[subset, subset], gram, scale)
        if np.isnan(components[0, 0]):
            return UNDEFINED
        beta, wald = beta[subset] / np.sqrt(scale), float(np.nansum(components**2))
    # 2. Where that is inaccurate, the reduction of the penalised deviance replaces it.
    reduction, information = np.array([wald]), LARGE_SAMPLE_INFORMATION
    if (
        index
        and model.terms[0].is_intercept
        and model.sample.offset is None
        and not np.ptp(model.y)
    ):
        reduction[0] = 0  # the intercept fits a constant y, and leaves only rounding errors
    elif null_fitter is not None and not model.terms[index].is_intercept:
        if null_fitter.fits is not model:  # it is undersmoothed
            null_fitter = replace(null_fitter, fits=model)
        reduction, information = null_fitter.compute_reduction(columns, reduction)
    # 3. The null distribution.
    if is_eliminated or model.penalty[columns].all():
        comparison = compare_with_null(model, columns, reduction, information)
        beta = beta * np.sqrt(reduction / wald if wald else 1)
        test_variance = _test_eliminated_variance if is_eliminated else _test_dense_variance
        result = test_variance(model, index, beta, comparison)
        if (count := model.estimated_penalties[:, columns].any(axis=1).sum()) > 1:
            # Each estimated variance is a chance to reject, so apply Šidák's correction.
            with np.errstate(divide="ignore"):
                result = result._replace(p_value=-np.expm1(count * np.log1p(-result.p_value)))
    else:
        result = run_component_test(model, columns, components, reduction, information)
    return TestResult(*(float(field[0]) for field in result))


def _test_dense_variance(
    model: AdditiveModel, index: int, beta: Floats, comparison: NestedComparison
) -> TestResult:
    """Test a fully penalised term, by the distribution of its estimates if its variance is 0.

    The statistic is Wald's, so the weights of its null distribution are at most 1. mgcv's differs
    if the model has another random term, and then has less power.
    """
    columns = model.get_dense_slice(index)
    cov = model.posterior.covariance.dense[columns, columns]
    precision = invert_penalised(cov, np.zeros(len(cov)))[0]
    root, null_cov = compute_root(precision), _compute_null_covariance(model, index)
    weights = np.linalg.eigvalsh(root @ null_cov.dense[columns, columns] @ root.T).astype(
        np.float64
    )
    return run_variance_test(comparison, np.array([beta @ precision @ beta]), weights[None])


def _compute_null_covariance(model: AdditiveModel, index: int) -> Covariance:
    """Return the estimates' covariance if the random terms other than term `index` are noise."""
    is_noise = np.concatenate([np.full(len(t.names), t.is_random) for t in model.terms])
    is_noise[model.coefficient_slices[index]] = False
    return model.posterior.compute_null_covariance(model.penalty * ~is_noise)


def _compute_level_precision(model: AdditiveModel, index: int) -> LevelMatrix:
    """Invert the covariance of an eliminated term, by Woodbury's identity."""
    cov = model.posterior.covariance.levels.select_columns(model.get_level_indices(index))
    blocks = np.asarray(np.linalg.inv(cov.blocks), np.float64)
    left, right = multiply_blocks(blocks, cov.left), multiply_blocks(blocks, cov.right)
    capacitance = np.eye(left.shape[1]) + cov.right.T @ left
    return LevelMatrix(blocks, -left @ np.linalg.inv(capacitance), right)


def _test_eliminated_variance(
    model: AdditiveModel, index: int, beta: Floats, comparison: NestedComparison
) -> TestResult:
    """Run `_test_dense_variance` in time linear in the levels.

    The weights of the null distribution are replaced by two values with the same four cumulants.
    """
    precision = _compute_level_precision(model, index)
    null_cov = _compute_null_covariance(model, index).levels
    statistic = beta @ precision.multiply(beta[:, None])
    product = precision.compute_product(null_cov.select_columns(model.get_level_indices(index)))
    weights, counts = product.approximate_spectrum()
    result = run_variance_test(comparison, statistic, weights[None], counts[None])
    # The sum of `counts` underestimates the rank if the levels differ in size.
    statistic = statistic if np.isinf(model.scale[1]) else statistic / len(beta)
    return TestResult(np.array([float(len(beta))]), statistic, result.p_value)
