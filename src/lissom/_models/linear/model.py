"""A fitted linear model, and the statistics derived from it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lissom._inference.nested_models import DevianceStatistics
from lissom._kernels.records import Floats, Indices, StatusCodes
from lissom._models.linear.data import LinearData, Matrix, to_dense
from lissom._models.linear.penalty import Penalty
from lissom._models.linear.problem import LinearProblem
from lissom._models.linear.ridge import compute_loocv
from lissom._models.linear.solution import CrossValidationPath, LinearSolution
from lissom._models.linear.solvers import compute_path_coef
from lissom._result.fitted_curves import divide_or_nan
from lissom._run.blas import limit_blas_threads
from lissom._run.limits import check_array_size
from lissom._run.threads import Runner, split_rows


class LinearMethod(NamedTuple):
    title: str
    has_lam: bool = True
    selects_variables: bool = False


OLS = LinearMethod("Least squares", has_lam=False)
RIDGE = LinearMethod("Ridge regression")
LASSO = LinearMethod("Lasso", selects_variables=True)
METHODS = frozendict(ols=OLS, ridge=RIDGE, lasso=LASSO)  # the keys are part of the file format


@dataclass(eq=False, repr=False)
class LinearModel:
    """The fields are the complete state. Statistics have an entry or a row for each response."""

    method: LinearMethod
    l1_ratio: float
    standardize: bool
    penalty_factor: Floats | None  # None in the files of version 0.1.0
    sample: LinearData
    runner: Runner
    status: StatusCodes
    solutions: tuple[LinearSolution, ...]

    @property
    def column_count(self) -> int:
        return len(self.sample.shift)

    @property
    def penalty(self) -> Penalty:
        factors = np.ones(self.column_count) if self.penalty_factor is None else self.penalty_factor
        return Penalty(
            self.l1_ratio if self.method.selects_variables else 0, self.standardize, factors
        )

    @property
    def title(self) -> str:
        family = self.sample.family
        title = (
            "Elastic net"
            if self.method.selects_variables and self.l1_ratio < 1
            else self.method.title
        )
        return title if family.is_least_squares else f"{title} ({family.name})"

    @property
    def has_se(self) -> bool:
        """Whether there are standard errors and leverages."""
        has_decompositions = all(each.decomposition is not None for each in self.solutions)
        return has_decompositions and not self.method.selects_variables

    def gather_solutions(
        self, extract: Callable[[LinearSolution], ArrayLike], *shape: int
    ) -> Floats:
        """Collect `extract` of each solution, with NaN for the responses that were not fitted."""
        values = np.full((len(self.status), *shape), np.nan)
        for solution in self.solutions:
            values[solution.responses] = extract(solution)
        return values

    def gather_field(self, name: str) -> Floats:
        return self.gather_solutions(lambda solution: getattr(solution, name))

    @property
    def _is_used(self) -> NDArray[np.bool_]:
        return ~np.isnan(self.sample.y) & (self.sample.w > 0)[:, None]

    @cached_property
    def n(self) -> Indices:
        return np.asarray(np.sum(self._is_used, axis=0))

    @cached_property
    def coef(self) -> Floats:
        return self.gather_solutions(lambda solution: solution.coef, self.column_count)

    @cached_property
    def intercept(self) -> Floats:
        return np.asarray(self.gather_field("level") - self.coef @ self.sample.shift)

    @cached_property
    def residual_df(self) -> Floats:
        residual_df = self.gather_field("residual_df")
        return np.where(residual_df > 0, residual_df, np.nan)

    @property
    def sigma_df(self) -> Floats:
        """The df of t tests and intervals; infinite if the scale is known."""
        return self.residual_df if self.sample.family.has_scale else np.full(len(self.n), np.inf)

    @cached_property
    def sigma(self) -> Floats:
        if not self.sample.family.has_scale:
            return self.gather_solutions(lambda _: 1)
        return self.gather_field("residual_norm") / np.sqrt(self.residual_df)

    @property
    def deviance(self) -> Floats:
        with np.errstate(over="ignore"):
            return self.gather_field("residual_norm") ** 2

    @cached_property
    @np.errstate(all="ignore")
    def aic(self) -> Floats:
        sample, family = self.sample, self.sample.family
        w = np.broadcast_to(sample.w[:, None], sample.y.shape)
        terms = family.compute_saturated_log_likelihood(sample.y, w, 1.0, np.inf)
        deviance = self.deviance
        if family.has_scale:  # at its maximum-likelihood estimate, RSS / n
            log_scale = 2 * np.log(self.gather_field("residual_norm")) - np.log(self.n)
            deviance = self.n * (1 + log_scale)
        parameter_count = self.gather_field("df") + family.has_scale
        return np.asarray(
            deviance - 2 * terms.sum(axis=0, where=self._is_used) + 2 * parameter_count
        )

    def get_anova_inputs(self) -> tuple[Floats, DevianceStatistics]:
        """Return y and the weights of the used rows, and the statistics of a least-squares fit."""
        sample, is_used = self.sample, self._is_used.T
        w = np.broadcast_to(sample.w, is_used.shape)
        df, zeros = self.gather_field("df"), np.zeros(len(self.status))
        statistics = DevianceStatistics(
            family=sample.family,
            root_deviance=self.gather_field("residual_norm"),
            df=df,
            test_df=df,
            sigma=self.sigma,
            sigma_df=self.sigma_df,
            row_count=self.n.astype(np.float64),
            saturated_log_likelihood=zeros,
            information=np.asarray(w.sum(axis=1, where=is_used)),
            theta_fraction=zeros,
            theta_row_count=zeros + np.inf,
            root_penalty=zeros,
            selection_df=zeros,
            penalty_count=0,
            used_gcv=False,
        )
        return np.array([sample.y.T[is_used], w[is_used]]), statistics

    @cached_property
    def r_squared(self) -> Floats:
        ratio = divide_or_nan(self.gather_field("residual_norm"), self.gather_field("total_norm"))
        return 1 - ratio**2

    @cached_property
    def beta(self) -> Floats:
        return np.vstack([self.gather_field("level"), self.coef.T])

    def compute_variances(self, x: Matrix) -> Floats:
        """Return the variances of `x @ beta` divided by sigma²; posterior ones if lam > 0."""
        out = np.full((x.shape[0], len(self.status)), np.nan)

        def write_variances(rows: slice) -> None:
            block = to_dense(x[rows])
            for solution in self.solutions:
                decomposition = solution.get_decomposition()
                centred = block[:, 1:] - block[:, :1] * decomposition.centre
                filter_factors = decomposition.compute_filter_factors(solution.lam)
                variances = (centred @ decomposition.whitening_matrix) ** 2 @ filter_factors
                variances += block[:, :1] ** 2 / decomposition.weight_sum
                if not decomposition.is_full_rank:
                    is_penalized = bool(solution.lam.any())
                    null_part = decomposition.project_on_null_space(centred, is_penalized)
                    squares = np.sum(null_part**2, axis=1, keepdims=True)
                    variances += _compute_prior_variance(squares, solution.lam)
                out[rows, solution.responses] = variances

        rank = min(self.column_count, len(self.sample.y))
        parts = split_rows(
            x.shape[0], 10 + self.column_count * rank * max(len(self.solutions), 1) / 20
        )
        with limit_blas_threads():
            self.runner.quiet.map(write_variances, parts, "rows")
        return out

    @cached_property
    def leverage(self) -> Floats:
        variances = np.where(self._is_used, self.compute_variances(self.sample.x), 0)
        w = self.sample.w[:, None]
        if not (family := self.sample.family).is_least_squares:
            offset = 0 if self.sample.offset is None else self.sample.offset[:, None]
            slopes = family.link.differentiate_inverse(self.sample.x @ self.beta + offset)
            w = np.where(self._is_used, w * slopes, 0)  # the IRLS weights of a canonical link
        return np.minimum(variances * w, 1) + 0 * self.gather_field("lam")

    @cached_property
    def loocv(self) -> Floats:
        if not self.sample.family.is_least_squares:
            raise TypeError(f"loocv does not apply to family={self.sample.family.name!r}.")

        def compute_score(solution: LinearSolution) -> Floats:
            problem = LinearProblem.from_sample(self.sample, solution.responses, self.runner.quiet)
            decomposition = solution.get_decomposition()
            return compute_loocv(problem, decomposition, solution.lam, self.penalty)

        with limit_blas_threads():
            return self.gather_solutions(compute_score)

    def _factor_covariance(self, solution: LinearSolution) -> tuple[Floats, Floats | None]:
        """Return the row-space factor of the covariance of (intercept, coef).

        Return also the centred origin, if the covariance has a part in the null space of X. Without
        a penalty it has none, since the coefficients of aliased columns are fixed at 0.
        """
        decomposition = solution.get_decomposition()
        origin = -(self.sample.shift + decomposition.centre)
        whitening_matrix = decomposition.whitening_matrix
        row_factor = np.vstack([origin @ whitening_matrix, whitening_matrix])
        is_fixed = self.sample.family.is_least_squares and not solution.lam.any()
        return row_factor, None if decomposition.is_full_rank or is_fixed else origin

    @cached_property
    def parameter_se(self) -> Floats:
        """The standard errors of the intercept and the coefficients; NaN for aliased columns."""

        def compute_variances(solution: LinearSolution) -> Floats:
            decomposition = solution.get_decomposition()
            row_factor, origin = self._factor_covariance(solution)
            result = row_factor**2 @ decomposition.compute_filter_factors(solution.lam)
            if origin is not None:
                squares = decomposition.compute_null_squares(origin)
                result += _compute_prior_variance(squares[:, None], solution.lam)
            result[0] += self.sample.has_intercept / decomposition.weight_sum
            result[1 + solution.aliased] = np.nan
            return np.asarray(result.T)

        variances = self.gather_solutions(compute_variances, self.column_count + 1)
        return np.sqrt(variances) * self.sigma[:, None]

    @cached_property
    def cov(self) -> Floats:
        size = self.column_count + 1
        check_array_size(
            4 * len(self.status) * size**2, "Computing cov", "Use coef_se, or fit fewer responses."
        )

        def compute_covariances(solution: LinearSolution) -> Floats:
            decomposition = solution.get_decomposition()
            row_factor, origin = self._factor_covariance(solution)
            lam = solution.lam
            filter_factors = decomposition.compute_filter_factors(lam)
            result: Floats = row_factor * filter_factors.T[:, None] @ row_factor.T
            if origin is not None:
                contrasts = np.vstack([origin, np.eye(self.column_count)])
                null_factor = decomposition.project_on_null_space(contrasts, is_penalized=True)
                result += _compute_prior_variance(null_factor @ null_factor.T, lam[:, None, None])
            result[:, 0, 0] += self.sample.has_intercept / decomposition.weight_sum
            return result

        sigma = self.sigma[:, None, None]
        with np.errstate(over="ignore"):
            return self.gather_solutions(compute_covariances, size, size) * sigma * sigma

    @cached_property
    def cv_path(self) -> CrossValidationPath | None:
        if not self.solutions or (first := self.solutions[0].cv_path) is None:
            return None

        def stack_path(solution: LinearSolution) -> Floats:
            assert solution.cv_path is not None
            lam, score, score_se = solution.cv_path
            return np.stack([lam, score, np.nan * lam if score_se is None else score_se], axis=1)

        stacked = self.gather_solutions(stack_path, 3, first.lam.shape[1]).transpose(1, 0, 2)
        return CrossValidationPath(*stacked[:, :, ~np.isnan(stacked[0]).all(axis=0)])

    def compute_path_coef(self, lam: Floats) -> Floats:
        def compute_path(solution: LinearSolution) -> Floats:
            problem = LinearProblem.from_sample(self.sample, solution.responses, self.runner.quiet)
            return compute_path_coef(problem, self.penalty, solution, lam[solution.responses])

        check_array_size(lam.size * self.column_count, "The path", "Fit fewer responses at a time.")
        with limit_blas_threads():
            return self.gather_solutions(compute_path, lam.shape[1], self.column_count)


def _compute_prior_variance(squares: Floats, lam: Floats) -> Floats:
    """Return `squares / lam`, the variance in the null space of X. It is infinite at lam = 0."""
    with np.errstate(all="ignore"):
        return np.where(squares == 0, 0, squares / lam)
