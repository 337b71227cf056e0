"""Curves fitted on a basis: their state, predictions and statistics."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import override

import numpy as np
from numpy.typing import NDArray

from lissom._basis.frozen import CallableBasis, FrozenBasis
from lissom._basis.kinds import StepBasis
from lissom._glm.families import DevianceTerms, Family
from lissom._glm.links import Link
from lissom._inference.aic import compute_scaled_gamma_deviance, compute_selection_df
from lissom._inference.nested_models import DevianceStatistics
from lissom._input.batch import Batch, broadcast_to_rows
from lissom._kernels.basis import evaluation
from lissom._kernels.enums import Criterion, Extrapolation
from lissom._kernels.glm import regression
from lissom._kernels.records import (
    ESTIMATES_DTYPE,
    CurveRows,
    Floats,
    QueryPoints,
    ShapeConstraints,
)
from lissom._models.basis import covariance, curve_tests, residuals
from lissom._models.basis.callable_evaluation import evaluate_functions
from lissom._models.basis.design import (
    RegressionDesign,
    build_design,
    check_basis_allows_constraints,
    estimate_row_cost,
    prepare_kernel_arguments,
)
from lissom._models.constraints import (
    convert_to_link_scale,
    describe_constraints,
    find_bound_crossings,
    predict_within_bounds,
)
from lissom._result.fitted_curves import FittedCurves, PerCurve, divide_or_nan
from lissom._result.summary import build_coefficient_rows, format_table
from lissom._run.limits import check_array_size
from lissom._run.threads import Runner, split_curves
lazy from lissom._inference.correlation import ErrorCorrelation
lazy from lissom._models.basis.errors import correlate_basis_errors
lazy from lissom._result.grids import Limits, Panels, build_panels

CONSTANT_BASIS = StepBasis(1, intercept=True)


def fit_curves(
    batch: Batch,
    runner: Runner,
    basis: FrozenBasis,
    family: Family,
    lam: Floats,
    theta: Floats | None,
    criterion: int = Criterion.FIXED,
    constraints: ShapeConstraints | None = None,
    scale: float = np.nan,
) -> BasisCurves:
    """Fit each curve at its `lam`, or at the one that minimises `criterion`.

    If the family `has_likelihood_scale`, a `scale` of NaN is estimated.
    """
    penalised = bool(criterion != Criterion.FIXED or np.any(lam > 0))
    design = build_design(basis, family, penalised)
    if constraints:
        check_basis_allows_constraints(basis)
    link_constraints = constraints and convert_to_link_scale(constraints, family)
    shape = batch.curve_count, design.shape[0]
    check_array_size(shape[0] * shape[1], "The coefficients", "Fit the curves in parts.")
    estimates, alpha = np.empty(batch.curve_count, ESTIMATES_DTYPE), np.empty(shape)
    estimates["lam"], estimates["theta"] = lam, np.nan if theta is None else theta
    scales = np.full(batch.curve_count, scale) if family.has_likelihood_scale else None
    inner_runner = runner.quiet if batch.curve_count == 1 else None

    def fit_slice(curves: slice) -> None:
        arguments = prepare_kernel_arguments(batch, curves, design, basis)
        part = None if scales is None else scales[curves]
        regression.fit_curves(
            *arguments,
            criterion,
            estimates[curves],
            part,
            alpha[curves],
            link_constraints,
            inner_runner,
        )

    pass_count = (1 if family.is_least_squares else 8) * (1 if criterion == Criterion.FIXED else 10)
    runner.map(fit_slice, split_curves(batch.starts, estimate_row_cost(batch, design) * pass_count))
    status = estimates["status"].astype(np.int8)
    estimated = family.has_theta and theta is None
    return BasisCurves(
        batch,
        runner,
        status,
        basis,
        family,
        penalised,
        estimated,
        estimates,
        alpha,
        int(criterion),
        constraints=constraints,
        likelihood_scale=scales,
    )


@dataclass(eq=False, repr=False)
class BasisCurves(FittedCurves):
    basis: FrozenBasis
    family: Family
    penalised: bool
    theta_estimated: bool
    estimates: PerCurve[NDArray[np.void]]  # of `ESTIMATES_DTYPE`
    alpha: PerCurve[Floats]  # the coefficients of the basis's function space
    criterion: int = 0  # the `Criterion` that selected lam
    candidate_bases: tuple[FrozenBasis, ...] = ()  # among which `basis` was selected, if any
    positive_label: str | None = None  # of a binomial response with two labels: the one coded as 1
    constraints: ShapeConstraints | None = None  # with bounds on the mean
    likelihood_scale: PerCurve[Floats | None] = None  # if the family `has_likelihood_scale`

    @property
    @override
    def title(self) -> str:
        family = self.family.name.replace("_", " ").capitalize()
        if self.link is not self.family.links[0]:
            family += f" ({self.link.name} link)"
        return (
            f"{family} regression on a {self.basis.title}{describe_constraints(self.constraints)}"
        )

    @property
    @override
    def link(self) -> Link:
        return self.family.link

    @property
    @override
    def is_gaussian(self) -> bool:
        return self.family.is_least_squares

    @property
    @override
    def default_extrapolation(self) -> Extrapolation:
        extrapolates_basis = self.basis._solver_basis.extrapolates_basis and not self.constraints
        return Extrapolation.BASIS if extrapolates_basis else Extrapolation.LINEAR

    @property
    def lam(self) -> Floats:
        return self.estimates["lam"]

    @property
    def theta(self) -> Floats:
        return self.estimates["theta"]

    @property
    @override
    def method_statistics(self) -> dict[str, Floats]:
        names = ["lam"] * self.penalised + ["theta"] * self.family.has_theta
        names += ["deviance", "aic", "statistic", "p_value"]
        return {name: getattr(self, name) for name in names}

    def get_likelihood_scale(self, curves: slice) -> Floats | None:
        return None if self.likelihood_scale is None else self.likelihood_scale[curves]

    def compute_deviance_terms(self, curves: slice, rows: CurveRows, eta: Floats) -> DevianceTerms:
        scale = 1.0 if self.likelihood_scale is None else self.likelihood_scale[curves]
        return self.family.compute_deviance_terms(
            rows.y, eta, self.theta[curves], rows.starts, scale
        )

    def refit(self, basis: FrozenBasis, lam: Floats) -> BasisCurves:
        """Fit the same data at a fixed `lam`. An estimated theta is estimated again."""
        theta = None if self.theta_estimated else self.theta
        return fit_curves(
            self.batch,
            self.runner.quiet,
            basis,
            self.family,
            lam,
            theta,
            constraints=self.constraints,
        )

    @cached_property
    def link_constraints(self) -> ShapeConstraints | None:
        return self.constraints and convert_to_link_scale(self.constraints, self.family)

    @cached_property
    def design(self) -> RegressionDesign:
        return build_design(self.basis, self.family, self.penalised)

    @property
    def row_cost(self) -> float:
        return estimate_row_cost(self.batch, self.design)

    @cached_property
    def traces(self) -> NDArray[np.void]:
        tasks = self.map_curves(partial(covariance.compute_traces, self), self.row_cost)
        return tasks[0] if len(tasks) == 1 else np.concatenate(tasks)

    @cached_property
    def _single_curve_roots(self) -> covariance.CovarianceRoots:
        return covariance.compute_roots(self, self.batch.all_curves)

    def get_roots(self, curves: slice) -> covariance.CovarianceRoots:
        """Only the root of a single curve is cached: those of a batch may not fit in memory."""
        if self.batch.curve_count == 1:
            return self._single_curve_roots
        return covariance.compute_roots(self, curves)

    def evaluate_points(
        self,
        curves: slice,
        points: QueryPoints,
        out: Floats,
        nu: int,
        extrapolation: Extrapolation,
        variances: bool = False,
    ) -> None:
        """Write derivative `nu` of the linear predictor, or its variance at scale 1."""
        table, ranks = self.get_roots(curves) if variances else (self.alpha[curves], None)
        self.evaluate_table(self.batch.stats[curves], table, ranks, points, nu, extrapolation, out)
        if not (variances or nu) and self.family.is_least_squares:
            intercepts = self.estimates["intercept"][curves]
            out += intercepts if len(intercepts) == 1 else intercepts.repeat(np.diff(points.starts))

    def evaluate_table(
        self,
        stats: NDArray[np.void],
        table: Floats,
        ranks: Floats | None,
        points: QueryPoints,
        nu: int,
        extrapolation: Extrapolation,
        out: Floats,
    ) -> None:
        """Call `evaluation.evaluate_curves`, or its counterpart for a user's functions."""
        arguments = stats, table, ranks, points, nu, extrapolation
        if isinstance(self.basis, CallableBasis):
            out[:] = evaluate_functions(self.basis, *arguments)
        else:
            evaluation.evaluate_curves(self.basis._space, *arguments, out)

    @override
    def predict_values(self, points: QueryPoints, nu: int, extrapolation: Extrapolation) -> Floats:
        return predict_within_bounds(
            self._predict_unclipped, self.link_constraints, points, nu, extrapolation
        )

    def _predict_unclipped(
        self, points: QueryPoints, nu: int, extrapolation: Extrapolation
    ) -> Floats:
        kernel = partial(self.evaluate_points, nu=nu, extrapolation=extrapolation)
        return self.map_points(kernel, points, 6)

    @override
    def compute_variances(
        self, points: QueryPoints, nu: int, extrapolation: Extrapolation
    ) -> Floats:
        kernel = partial(self.evaluate_points, nu=nu, extrapolation=extrapolation, variances=True)
        return self.map_points(kernel, points, 10 + self.design.shape[0], self.row_cost)

    @override
    def correlate_errors(
        self, points: QueryPoints, nu: int, extrapolation: Extrapolation
    ) -> ErrorCorrelation:
        return correlate_basis_errors(self, points, nu, extrapolation)

    @property
    @override
    def max_error_order(self) -> int:
        return self.polynomial_degree or 0

    @property
    @override
    def polynomial_degree(self) -> int | None:
        space = self.basis._solver_basis.space
        return None if space is None else space.terms.shape[1] - 1

    @override
    def build_grid(self, limits: Limits) -> Panels:
        if (space := self.basis._solver_basis.space) is None:
            return super().build_grid(limits)
        starts = len(space.breaks) * np.arange(self.batch.curve_count + 1)
        return build_panels(QueryPoints(space.breaks, starts), limits, space.period)

    def compute_linear_predictor(
        self, curves: slice, rows: CurveRows, extrapolation: Extrapolation = Extrapolation.NAN
    ) -> Floats:
        """Return the linear predictor at `rows`, offset included."""
        eta = np.empty(len(rows.y))
        self.evaluate_points(curves, QueryPoints(rows.x, rows.starts), eta, 0, extrapolation)
        offset = self.batch.get_offsets(curves)
        return eta if offset is None else eta + broadcast_to_rows(rows, offset)

    @cached_property
    @override
    def fitted_values(self) -> Floats:
        points = QueryPoints(self.batch.x, self.batch.starts)
        eta = self.predict_values(points, 0, Extrapolation.NAN)
        if (offset := self.batch.offset) is not None:
            eta.reshape(-1, len(offset))[:] += offset
        return self.link.apply_inverse(eta)

    @cached_property
    @override
    def leverage(self) -> Floats:
        return np.concatenate(self.map_curves(partial(residuals.compute_leverage, self), 40))

    @cached_property
    def _residual_norms(self) -> residuals.ResidualNorms:
        tasks = self.map_curves(partial(residuals.compute_residual_norms, self), 50)
        return residuals.ResidualNorms(*np.concatenate(tasks, axis=1))

    @property
    @override
    def df(self) -> Floats:
        """At most n, which rounding could otherwise exceed."""
        return np.asarray(self.traces["df"].clip(max=self.batch.stats["n"]))

    @property
    @override
    def rms_residual(self) -> Floats:
        return self._residual_norms.rms_residual

    @property
    @override
    def rms_loo_residual(self) -> Floats:
        return self._residual_norms.rms_loo_residual

    @property
    @override
    def residual_df_fraction(self) -> Floats:
        return divide_or_nan(self._residual_df, self.batch.stats["n"])

    @cached_property
    def _residual_df(self) -> Floats:
        residual_df: Floats = self.batch.stats["n"] - self.df
        return np.where(residual_df > 1e-8, residual_df, np.nan)

    @cached_property
    @override
    def sigma_and_df(self) -> tuple[Floats, Floats]:
        if not self.family.has_scale:
            ones = np.where(np.isnan(self.lam), np.nan, 1)
            is_estimated = self.family.has_free_dispersion and self.theta_estimated
            return ones, self._residual_df if is_estimated else ones * np.inf
        if self.likelihood_scale is not None:
            return np.sqrt(self.likelihood_scale) + 0 * self._residual_df, self._residual_df
        norm = self.estimates["root_deviance"]
        if not self.family.is_least_squares:
            norm = self._residual_norms.pearson
        return norm / np.sqrt(self._residual_df), self._residual_df

    @cached_property
    def deviance(self) -> Floats:
        with np.errstate(over="ignore"):
            return np.asarray(self.estimates["root_deviance"] ** 2)

    @cached_property
    def _scaled_deviance(self) -> Floats:
        """The deviance divided by the scale that AIC uses."""
        stats = self.batch.stats
        if not self.family.has_scale:
            return self.deviance
        if self.likelihood_scale is not None:
            return self.deviance / self.likelihood_scale
        if not self.family.has_gamma_scale:
            return stats["n"].astype(np.float64)
        mean_weight = divide_or_nan(stats["w_sum"], stats["n"])
        return compute_scaled_gamma_deviance(self.deviance, stats["n"] - self.df, mean_weight)

    @cached_property
    def saturated_log_likelihood(self) -> Floats:
        deviance, y_unit = self.deviance, np.ones(self.batch.curve_count)
        if self.family.is_least_squares:  # RSS may overflow, so its root is the unit of y
            deviance, y_unit = y_unit, self.estimates["root_deviance"]
        scale = self.likelihood_scale if self.family.has_scale else y_unit
        if scale is None:
            scale = divide_or_nan(deviance, self._scaled_deviance)
        task = partial(residuals.sum_saturated_log_likelihood, self, scale, y_unit)
        return np.concatenate(self.map_curves(task, 60))

    @cached_property
    def aic(self) -> Floats:
        parameter_count = self.df + self.selection_df + self.family.has_scale + self.theta_estimated
        return self._scaled_deviance - 2 * self.saturated_log_likelihood + 2 * parameter_count

    @cached_property
    def components(self) -> covariance.PenalisedComponents:
        return covariance.compute_components(self)

    @cached_property
    def selection_df(self) -> Floats:
        """The df that AIC adds for a lam that REML selected."""
        if self.criterion != Criterion.REML:
            return np.zeros(self.batch.curve_count)
        (estimates, shrinkage), scale_df = self.components, self.sigma_and_df[1] + self.df - 2
        cov = np.eye(shrinkage.shape[1])[None]
        scale_df = np.where(scale_df > 0, scale_df, np.inf)
        return compute_selection_df(estimates, cov, shrinkage[:, None], shrinkage, scale_df)

    @cached_property
    def _deviance_statistics(self) -> DevianceStatistics:
        return curve_tests.compute_deviance_statistics(self)

    def get_deviance_statistics(self) -> DevianceStatistics:
        return self._deviance_statistics

    @cached_property
    def _test_result(self) -> tuple[Floats, Floats]:
        return curve_tests.run_constant_test(self, CONSTANT_BASIS)

    @property
    def statistic(self) -> Floats:
        return self._test_result[0]

    @property
    def p_value(self) -> Floats:
        return self._test_result[1]

    @cached_property
    def coef(self) -> Floats:
        coefficient_map, intercepts = self.basis._coefficient_map, self.estimates["intercept"]
        coef: Floats = self.alpha @ coefficient_map.T
        if self.basis.intercept:
            coef += np.outer(intercepts, coefficient_map @ self.basis._solver_basis.constant)
        else:
            coef[:, 0] += intercepts
        return coef

    @cached_property
    def cov(self) -> Floats:
        cov, sigma = covariance.compute_unscaled_cov(self), self.sigma_and_df[0][:, None, None]
        is_identified = cov != np.inf
        with np.errstate(over="ignore"):  # two products, since sigma² may overflow
            np.multiply(cov, sigma, out=cov, where=is_identified)
            return np.asarray(np.multiply(cov, sigma, out=cov, where=is_identified))

    @override
    def get_knots_and_degree(self) -> tuple[Floats, int]:
        space, stats = self.basis._space, self.batch.stats[0]
        knots = np.unique(self.basis._knots)
        if space.period:
            cycles = np.arange(stats["x_min"] // space.period, stats["x_max"] // space.period + 1)
            knots = (cycles[:, None] * space.period + np.append(0, knots)).ravel()
        return knots, space.terms.shape[1] - 1

    @override
    def find_extrapolation_breaks(self) -> Floats:
        return find_bound_crossings(self.batch, self._predict_unclipped, self.link_constraints)

    def get_label_notes(self) -> list[str]:
        label = self.positive_label
        return [] if label is None else [f"Response: {label!r} counts as 1."]

    @override
    def get_summary_notes(self) -> list[str]:
        notes = self.get_label_notes() + curve_tests.get_diagnostic_notes(self)
        if self.batch.layout.shape:
            return notes
        names = self.basis.names if self.basis.intercept else ("Intercept", *self.basis.names)
        (sigma,), (sigma_df,) = self.sigma_and_df
        errors = np.sqrt(covariance.compute_unscaled_cov(self)[0].diagonal())
        np.multiply(errors, sigma, out=errors, where=errors < np.inf)
        rows = build_coefficient_rows(names, self.coef[0], errors, sigma_df)
        if len(names) == 2 and not self.basis.intercept:  # the only slope's test is the curve's
            rows[-1] = (*rows[-1][:-1], self.p_value[0])
        return ["", *format_table(rows), *notes]
