"""A fitted additive model, and the statistics derived from it."""

from dataclasses import dataclass
from functools import cached_property
from typing import cast, override

import numpy as np
from numpy.typing import NDArray

from lissom._glm.distributions import Distribution
from lissom._glm.families import Family
from lissom._inference.deviance import TestResult
from lissom._input.time_encoding import TimeEncoding
from lissom._kernels.records import DesignBlock, Floats, Indices
from lissom._models.gam.arrow_matrix import (
    ArrowMatrix,
    Partition,
    get_coefficient_slices,
    get_dense_terms,
    get_partition,
)
from lissom._models.gam.fit_statistics import FitStatistics
from lissom._models.gam.model_matrix import ModelMatrix
from lissom._models.gam.posterior import Posterior
from lissom._models.gam.term_tests import compute_coefficient_p_values, run_term_tests
from lissom._models.gam.terms.block import BlockSpec
from lissom._models.gam.terms.centring import compute_uncentring_matrix
from lissom._models.gam.terms.term import Term
from lissom._run.threads import Runner

ESTIMABILITY_TOLERANCE = 1e-7  # of a row's squared null-space component, times the weight sum


@dataclass(eq=False, repr=False)
class GAMData:
    """The rows that a model was fitted to."""

    design_blocks: tuple[DesignBlock, ...]
    y: Floats
    w: Floats | None
    offset: Floats | None
    rows: Indices | None  # their indices in the input, if any row was dropped
    input_row_count: int

    def select_rows(self, indices: Indices) -> GAMData:
        """Return the sample in which all the other rows are dropped."""

        def select[T: Floats | Indices | None](values: T) -> T:
            return values if values is None else cast(T, values[indices])

        blocks = tuple(
            block._replace(
                scale=select(block.scale),
                codes=select(block.codes),
                xs=tuple(map(select, block.xs)),
                columns=select(block.columns),
            )
            for block in self.design_blocks
        )
        rows = indices if self.rows is None else self.rows[indices]
        y, w, offset = select(self.y), select(self.w), select(self.offset)
        return GAMData(blocks, y, w, offset, rows, self.input_row_count)


@dataclass(eq=False, repr=False)
class AdditiveModel(FitStatistics[float]):
    """The linear predictor is `eta_shift + eta_scale * X @ beta`.

    Construction does no work. `fixed_penalty`, `null_space`, `aliased` and `coefficient_map` index
    the dense columns of `partition`, which are all the columns unless a factor is eliminated.
    """

    formula: str
    response: str
    family: Family
    method: str
    library: str
    offset_column: str | None
    time_encodings: dict[str, TimeEncoding]
    blocks: tuple[BlockSpec, ...]
    terms: tuple[Term, ...]
    sample: GAMData
    runner: Runner
    eta_shift: float
    eta_scale: float
    beta: Floats
    gram: ArrowMatrix
    penalty: Floats  # the diagonal of the total penalty
    fixed_penalty: Floats  # a matrix that identifies aliased and separated columns
    null_space: Floats  # the directions of beta that the data do not determine
    aliased: Indices
    lam: tuple[tuple[float, ...], ...]
    theta: float
    scaled_deviance: float  # in units of `eta_scale`
    status: int
    positive_label: str | None = None  # of a binomial response with two labels: the one coded as 1
    likelihood_scale: float = 1.0  # the solver's estimate, if `family.has_likelihood_scale`

    @property
    def n(self) -> int:
        return len(self.sample.y)

    @override
    def _convert(self, values: Floats | np.floating | float) -> float:
        return float(values)

    @property
    @override
    def row_counts(self) -> Floats:
        return np.array(self.n, np.float64)

    @property
    @override
    def y(self) -> Floats:
        return self.sample.y

    @cached_property
    def coefficient_slices(self) -> list[slice]:
        return get_coefficient_slices(self.terms)

    @property
    def non_intercept_terms(self) -> list[int]:
        """The indices of all the terms but the intercept."""
        return [k for k, term in enumerate(self.terms) if not term.is_intercept]

    @cached_property
    def design(self) -> ModelMatrix:
        return ModelMatrix(self.sample.design_blocks, self.terms, self.n, self.runner)

    @cached_property
    def partition(self) -> Partition:
        return get_partition(self.terms)

    def get_dense_slice(self, index: int) -> slice:
        """Return the indices of a term's coefficients among the dense columns."""
        columns = self.coefficient_slices[index]
        return slice(*self.partition.dense.searchsorted([columns.start, columns.stop]).tolist())

    def get_level_indices(self, index: int) -> Indices:
        """Return the indices of an eliminated term's coefficients among those of one level."""
        columns, first_level = self.coefficient_slices[index], self.partition.levels[0]
        return np.arange(*first_level.searchsorted([columns.start, columns.stop]))

    @cached_property
    def posterior(self) -> Posterior:
        return Posterior(
            self.partition, self.gram, self.penalty, self.fixed_penalty, self.null_space
        )

    @cached_property
    @override
    def traces(self) -> tuple[Floats, Floats]:
        return self.posterior.compute_traces()

    def get_edf(self, index: int) -> float:
        return float(self.traces[0][self.coefficient_slices[index]].sum())

    @cached_property
    @override
    def eta(self) -> Floats:
        eta = self.eta_shift + self.eta_scale * self.design.multiply_coefficients(self.beta)
        return eta if self.sample.offset is None else eta + self.sample.offset

    @cached_property
    def mean(self) -> Floats:
        return self.family.link.apply_inverse(self.eta)

    @property
    @override
    def weights(self) -> Floats:
        return np.ones(self.n) if self.sample.w is None else self.sample.w

    def build_distribution(self, mean: Floats, weights: Floats) -> Distribution:
        return self.family.build_distribution(mean, weights, self.sigma**2, self.theta)

    def find_inestimable_rows(self, null_squares: Floats) -> NDArray[np.bool_]:
        """`null_squares` has each row's sum of squared products with `null_space`."""
        return null_squares * self.weights.sum() > ESTIMABILITY_TOLERANCE

    @cached_property
    @override
    def estimated_penalties(self) -> Floats:
        diagonals = []
        for term, columns, lams in zip(self.terms, self.coefficient_slices, self.lam, strict=True):
            if term.penalties is not None and term.df is None:
                for diagonal, user_lam, lam in zip(term.penalties, term.lam, lams, strict=True):
                    if user_lam is None and lam < np.inf:
                        diagonals.append(np.zeros(len(self.beta)))
                        diagonals[-1][columns] = lam * diagonal
        return np.reshape(diagonals, (-1, len(self.beta)))

    @override
    def _compute_selection_df(self, standardised_beta: Floats, reml_df: Floats) -> Floats:
        penalties, df = self.estimated_penalties, float(reml_df) + len(self.aliased)
        return np.array(self.posterior.compute_selection_df(standardised_beta, penalties, df))

    @cached_property
    def coefficient_map(self) -> Floats:
        """Maps beta to the coefficients of the uncentred columns, in units of `eta_scale`."""
        return compute_uncentring_matrix(self.blocks, get_dense_terms(self.terms))

    def get_term_estimates(self, index: int) -> tuple[Floats, Floats]:
        """Return a dense term's part of `coefficient_map @ beta`, and its covariance at scale 1."""
        beta = self.beta[self.partition.dense]
        return self.select_term_estimates(index, beta, self.posterior.covariance.dense)

    def select_term_estimates(self, index: int, beta: Floats, cov: Floats) -> tuple[Floats, Floats]:
        """As `get_term_estimates`, for the dense columns of any fits on this design."""
        columns = self.get_dense_slice(index)
        if self.terms[index].penalties is not None and not self.is_transformed:
            return beta[..., columns], cov[..., columns, columns]
        used = np.flatnonzero(self.coefficient_map[columns].any(axis=0))
        rows = self.coefficient_map[columns, used]
        return beta[..., used] @ rows.T, rows @ cov[..., used[:, None], used] @ rows.T

    @cached_property
    def is_transformed(self) -> bool:
        return any(term.transform is not None for term in self.terms)

    @cached_property
    def coef(self) -> Floats:
        """The coefficients of the uncentred columns, in the units of the linear predictor."""
        (dense, eliminated), inverse = self.posterior.split(self.beta), self.posterior.covariance[0]
        dense[[j for j in self.aliased if not inverse[j, j]]] = 0  # remove rounding error
        coef = self.eta_scale * self.posterior.join(self.coefficient_map @ dense, eliminated)
        coef[0] += self.eta_shift
        return coef

    @cached_property
    def tests(self) -> list[TestResult[float]]:
        return run_term_tests(self)

    @property
    def coefficient_p_values(self) -> list[float]:
        return compute_coefficient_p_values(self)

    @property
    def rho(self) -> float | None:
        """The lag-1 correlation of the noise, if the model has one."""
        return None

    def whiten_residuals(self, residuals: Floats) -> Floats:
        """Remove the correlation that the model expects of residuals with equal variances."""
        return residuals
