"""Fits of several responses on one dense design, whose statistics are computed all at once."""

from functools import cached_property
from typing import override

import numpy as np

from lissom._inference.aic import compute_selection_df
from lissom._inference.deviance import TestResult
from lissom._kernels.records import Floats, Indices
from lissom._models.gam.arrow_matrix import get_coefficient_slices
from lissom._models.gam.batch.responses import ResponseChunk, ResponseRows
from lissom._models.gam.batch.statistics import BatchStatistics
from lissom._models.gam.design import AdditiveDesign
from lissom._models.gam.fit_statistics import FitStatistics
from lissom._models.gam.model import AdditiveModel
from lissom._models.gam.model_matrix import ModelMatrix
from lissom._models.gam.null_fits import NullFitter
from lissom._models.gam.solver.estimation import Estimates
from lissom._models.gam.undersmoothing import (
    compute_stepped_deviance,
    find_main_effects,
    weaken_penalties,
)
from lissom._models.gam.wald_tests import (
    compute_components,
    get_test_scale,
    is_small_sample,
    run_component_test,
)


def can_stack(design: AdditiveDesign) -> bool:
    """Whether every term is tested by Wood's statistic, at the estimates as they are."""
    is_penalised = design.penalties.is_penalised
    slices = get_coefficient_slices(design.terms)
    has_variance_test = any(is_penalised[part].all() and part.start < part.stop for part in slices)
    has_shape = any(term.shape for term in design.terms)
    return not (has_variance_test or has_shape or len(design.aliasing.columns))


class ModelStack(FitStatistics[Floats]):
    """The responses `indices` of `estimates`, which were fitted to `chunk`."""

    def __init__(
        self,
        template: AdditiveModel,
        design: AdditiveDesign,
        estimates: Estimates,
        chunk: ResponseChunk,
        indices: Indices | slice,
    ) -> None:
        self._template, self._design, self._chunk, self._indices = template, design, chunk, indices
        self._arguments = template, design, estimates, chunk, indices
        self.family, self.method = template.family, template.method
        self.beta, self.rho = estimates.beta[indices], estimates.rho[indices]
        self.eta_shift, self.eta_scale = estimates.eta_shift[indices], estimates.eta_scale[indices]
        self.theta, self.scaled_deviance = estimates.theta[indices], estimates.deviance[indices]
        self.penalty = design.penalties.compute_diagonal(self.rho)
        self.likelihood_scale = np.ones(len(self.beta))
        if self.family.has_likelihood_scale:
            self.likelihood_scale = estimates.scale[indices]
        self._gram, self._inverse = estimates.gram.dense[indices], estimates.inverse.dense[indices]
        self._row_counts = estimates.row_count[indices]

    @override
    def _convert(self, values: Floats | np.floating | float) -> Floats:
        return np.asarray(values)

    @property
    @override
    def row_counts(self) -> Floats:
        return self._row_counts

    @cached_property
    def _rows(self) -> ResponseRows:
        return self._chunk.select(self._indices).fill_gaps(self._template.sample)

    @property
    @override
    def y(self) -> Floats:
        return self._rows.y

    @property
    @override
    def weights(self) -> Floats:
        return self._rows.weights

    @cached_property
    @override
    def eta(self) -> Floats:
        products = multiply_rows(self._design.matrix, self.beta)
        return self.eta_shift[:, None] + self.eta_scale[:, None] * products + self._rows.offsets

    @cached_property
    @override
    def traces(self) -> tuple[Floats, Floats]:
        """For the inverse V and the penalty S, F is I - VS, and 2F - FF is I - VSVS."""
        inverse, penalty = self._inverse, self.penalty
        squares = np.einsum("rjk,rjk,rk->rj", inverse, inverse, penalty)
        return 1 - inverse.diagonal(0, 1, 2) * penalty, 1 - squares * penalty

    @cached_property
    @override
    def estimated_penalties(self) -> Floats:
        penalties = self._design.penalties
        is_estimated = np.isnan(penalties.fixed_rho)
        is_estimated[list(penalties.df_targets)] = False
        return np.exp(self.rho[:, is_estimated, None]) * penalties.diagonals[is_estimated]

    @override
    def _compute_selection_df(self, standardised_beta: Floats, reml_df: Floats) -> Floats:
        penalties = self.estimated_penalties
        return compute_selection_df(
            standardised_beta, self._inverse, penalties, self.penalty, reml_df
        )

    def _undersmooth_main_effects(self, index: int) -> ModelStack:
        """As `undersmoothing.undersmooth_main_effects`."""
        if not (indices := find_main_effects(self._template, index)):
            return self
        stack = ModelStack(*self._arguments)
        stack.penalty = weaken_penalties(self._template, indices, self.penalty, self._gram)
        stack._inverse = np.linalg.inv(
            self._gram + stack.penalty[:, None] * np.eye(self.beta.shape[1])
        )
        step = np.matvec(stack._inverse, (self.penalty - stack.penalty) * self.beta)
        stack.beta = self.beta + step
        stack.scaled_deviance = compute_stepped_deviance(self, step, stack.penalty)
        return stack

    @cached_property
    def _null_fitter(self) -> NullFitter:
        template, offsets = self._template, np.ascontiguousarray(self._rows.offsets)
        return NullFitter(self, self._design, template.coefficient_map, offsets, template.runner)

    def _run_test(self, index: int, use_refit: bool) -> TestResult:
        part = self._template.coefficient_slices[index]
        if not len(columns := np.arange(part.start, part.stop)):
            return TestResult(*np.outer([0, np.nan, np.nan], np.ones(len(self.beta))))
        beta, cov = self._template.select_term_estimates(index, self.beta, self._inverse)
        components = compute_components(beta, cov, self._gram[:, part, part], get_test_scale(self))
        if not use_refit:
            return run_component_test(self, columns, components)
        refit = self._null_fitter.compute_reduction(columns, np.nansum(components**2, axis=1))
        return run_component_test(self, columns, components, *refit)

    @cached_property
    def is_small_sample(self) -> np.typing.NDArray[np.bool_]:
        return is_small_sample(self)

    def write_statistics(self, statistics: BatchStatistics, rows: Indices) -> None:
        """All the fits must agree in `is_small_sample`."""
        statistics.write_fits(rows, self)
        for column, index in enumerate(self._template.non_intercept_terms):
            entry, part = (rows, column), self._template.coefficient_slices[index]
            test = self._undersmooth_main_effects(index)._run_test(index, self.is_small_sample[0])
            statistics.write_term(entry, self.traces[0][:, part].sum(axis=1), test)
            for number, (penalty, lam) in enumerate(self._design.penalties.term_lams[index]):
                statistics.lam[*entry, number] = (
                    np.exp(self.rho[:, penalty]) if lam is None else lam
                )


def multiply_rows(matrix: ModelMatrix, coefficients: Floats) -> Floats:
    """Return X @ beta for each row of `coefficients`, by as few passes over X as possible."""
    if len(coefficients) > matrix.size:
        return np.asarray(coefficients @ multiply_rows(matrix, np.eye(matrix.size)))
    products = np.empty((len(coefficients), matrix.row_count))
    for product, beta in zip(products, coefficients, strict=True):
        product[:] = matrix.multiply_coefficients(beta)
    return products
