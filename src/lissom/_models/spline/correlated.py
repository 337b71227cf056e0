"""Smoothing splines for noise with AR(1) correlation."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, override

import numpy as np
lazy from scipy.optimize.elementwise import find_root

from lissom._kernels.enums import Criterion, Extrapolation
from lissom._kernels.records import Floats, Indices, QueryPoints
from lissom._kernels.spline import correlated, piecewise_cubic
from lissom._models.robust import MAX_DF_FRACTION
from lissom._models.spline.knots import Knots, merge_ties
from lissom._models.spline.model import SplineCurves
from lissom._models.spline.pooled import MAX_CURVES_WITH_PRIOR, write_pooled_lam_and_rho
from lissom._models.spline.problem import SplineProblem
from lissom._result.fitted_curves import PerCurve, divide_or_nan
from lissom._run.threads import split_curves
from lissom._run.validation import validate_choice
from lissom._typing import FloatLike

MAX_RHO = 0.999999
MIN_ERROR_DOF = 3  # the least at which Student's t has a variance
NEAR_TIE_FRACTION = 0.05  # of the median gap
FIT_COST, SELECTION_COST = 60, 400  # nanoseconds for a row
LOG_LAM_BRACKET = -110.0, 70.0  # for a curve whose range of x and largest weight are 1


def _sum_curves(values: Floats, starts: Indices) -> Floats:
    """Sum a value of each row over each curve. Curves may be empty."""
    curve_indices = np.arange(len(starts) - 1).repeat(np.diff(starts))
    return np.bincount(curve_indices, values, len(starts) - 1).astype(float)


def _solve(knots: Knots, lam: Floats, rho: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the columns and the norms of `correlated.fit_splines`, and each curve's df."""
    columns, norm = np.empty((4, len(knots.rows.y))), np.empty(len(lam))
    correlated.fit_splines(knots.rows, knots.tie_counts, lam, rho, columns, norm)
    df = np.clip(_sum_curves(columns[3], knots.rows.starts), 2, knots.rows.stats["n"])
    return columns, norm, np.where(np.isnan(norm), np.nan, df)


def _select_lam_by_df(knots: Knots, df: Floats, rho: Floats) -> Floats:
    """Return the `lam` at which the smoother matrix has the trace `df`, or NaN for NaN."""
    stats = knots.rows.stats
    lam: Floats = np.where((df <= 2) | (stats["n"] <= 2), np.inf, 0)
    lam[np.isnan(df) | (stats["status"] != 0)] = np.nan

    def decode_lam(log_lam: Floats, indices: Indices) -> Floats:
        width = stats["x_max"][indices] - stats["x_min"][indices]
        return np.asarray(np.exp(log_lam) * width**3 * stats["w_max"][indices])

    def compute_error(log_lam: Floats, indices: Indices) -> Floats:
        trial = np.full(len(df), np.nan)
        trial[indices] = decode_lam(log_lam, indices)
        return np.log(_solve(knots, trial, rho)[2][indices] / df[indices])

    if len(indices := np.flatnonzero((lam == 0) & (df < stats["n"]))):
        root = find_root(
            compute_error, LOG_LAM_BRACKET, args=(indices,), tolerances={"fatol": 1e-11}
        )
        # The bracket is invalid only if df is within rounding of one of its limits.
        limit = np.where(root.f_bracket[0] < 0, 0, np.inf)
        lam[indices] = np.where(root.success, decode_lam(np.asarray(root.x), indices), limit)
    return lam


def _estimate_error_dof(knot_count: Indices, df: Floats, rho: Floats) -> Floats:
    """Return the degrees of freedom of Student's t, from the effective number of residuals.

    `df` counts twice, since a fit that follows the noise also underestimates `rho`.
    """
    dof = np.maximum(knot_count * (1 - rho) / (1 + rho) - 2 * df, MIN_ERROR_DOF)
    return np.where(knot_count > 2, np.minimum(dof, knot_count - 2), np.nan)


class NoiseEstimate(NamedTuple):
    """For each curve: sigma, and the parameters of the posterior variance."""

    sigma: Floats
    dof: Floats
    lam: Floats
    gain: Floats  # the factor of the variances at `lam`


@dataclass(eq=False, repr=False)
class CorrelatedSplineCurves(SplineCurves):
    """Generalised least squares on each curve's `Knots`. There are no robust weights."""

    rho: PerCurve[Floats]
    is_rho_estimated: bool
    is_pooled: bool  # whether so many curves share lam and rho that both count as known

    @property
    @override
    def title(self) -> str:
        return "Smoothing spline with AR(1) noise"

    @property
    @override
    def method_statistics(self) -> dict[str, Floats]:
        return super().method_statistics | {"rho": self.rho}

    @property
    @override
    def equivalent_lam(self) -> Floats:
        """At long wavelengths, the noise is like white noise of its long-run variance."""
        return self.lam * (1 + self.rho) / (1 - self.rho)

    def get_noise_knots(self, curves: slice) -> Knots:
        """Return the knots from which rho and sigma are estimated.

        The model gives a near tie almost equal noise, so a single one with independent errors
        would force rho to 0. They are merged, except for plain REML or a fixed rho.
        """
        knots = merge_ties(self.batch, curves)
        if not self.is_rho_estimated or self.criterion == "reml":
            return knots
        correlated.compute_median_gaps(knots.rows, gaps := np.empty(len(knots.rows.stats)))
        return merge_ties(self.batch, curves, NEAR_TIE_FRACTION * gaps)

    def _compute_row_columns(self, curves: slice, knots: Knots, orders: range) -> list[Floats]:
        """Return the derivatives of these `orders` at the rows of `curves`, and the leverages."""
        rows = self.batch.get_rows(curves)
        (value, slope, curvature, leverage), *_ = _solve(knots, self.lam[curves], self.rho[curves])
        points, columns = QueryPoints(rows.x, rows.starts), np.zeros((len(orders) + 1, len(rows.y)))
        for nu, out in zip(orders, columns, strict=False):
            piecewise_cubic.evaluate_curves(
                knots.rows, value, slope, curvature, points, nu, Extrapolation.NAN, out
            )
        leverage_per_weight = (leverage / knots.rows.w).repeat(knots.tie_counts.astype(int))
        columns[-1, knots.used_indices] = knots.used_weights * leverage_per_weight
        columns[-1, (rows.stats["status"] != 0).repeat(np.diff(rows.starts))] = np.nan
        return list(columns)

    def write_fit(self, curves: slice, knots: Knots) -> None:
        """Write `knot_values` and `statistics`, given `lam` and `rho`."""
        rows, used = self.batch.get_rows(curves), knots.used_indices
        values, leverage = self._compute_row_columns(curves, knots, range(1))
        self.knot_values[self.batch.get_row_slice(curves)] = values
        statistics, used_starts = self.statistics[curves], np.searchsorted(used, rows.starts)
        statistics["df"] = np.minimum(_sum_curves(leverage, rows.starts), knots.rows.stats["n"])
        statistics["residual_df"] = rows.stats["n"] - statistics["df"]
        with np.errstate(invalid="ignore"):  # for curves whose status is not OK
            unit = np.maximum(rows.stats["y_max"] - rows.stats["y_min"], np.finfo(float).tiny)
            residuals = (rows.y[used] - values[used]) / unit.repeat(np.diff(used_starts))
            rss = _sum_curves(knots.used_weights * residuals**2, used_starts)
            statistics["rms_residual"] = unit * np.sqrt(divide_or_nan(rss, rows.stats["w_sum"]))
        statistics["rms_residual"][np.isnan(statistics["df"])] = np.nan
        statistics["rms_loo_residual"] = np.nan

    @override
    def _compute_columns(self, *names: str) -> Floats:
        columns = np.empty((len(names), self.batch.row_count))

        def write_columns(curves: slice) -> None:
            orders = range(1, 3 if "slope" in names else 1)
            outputs = self._compute_row_columns(curves, merge_ties(self.batch, curves), orders)
            columns[:, self.batch.get_row_slice(curves)] = outputs[: len(names)]

        self.map_curves(write_columns, FIT_COST)
        return columns

    @cached_property
    def _noise(self) -> NoiseEstimate:
        """Refit, with `lam` increased where the fit would nearly interpolate.

        If rho is estimated, the band is then scaled to allow for the uncertainty of rho and lam.
        """
        estimate = np.empty((4, self.batch.curve_count))
        is_uncertain = self.is_rho_estimated and not self.is_pooled

        def write_estimate(curves: slice) -> None:
            knots, lam, rho = self.get_noise_knots(curves), self.lam[curves], self.rho[curves]
            _, norm, df = _solve(knots, lam, rho)
            knot_count, gain = knots.rows.stats["n"], np.ones(len(lam))
            max_df = np.maximum(MAX_DF_FRACTION * knot_count, 2)
            if (needs_refit := df > max_df * (1 + 1e-9)).any():
                refit_df, gain = np.where(needs_refit, max_df, np.nan), np.maximum(df / max_df, 1)
                lam = np.fmax(lam, _select_lam_by_df(knots, refit_df, rho))
                _, norm, df = _solve(knots, lam, rho)
            dof = np.where(knot_count > 2, knot_count - df, np.nan)
            sigma = norm / np.sqrt(dof)
            if is_uncertain:
                scale, dof = np.empty(len(lam)), _estimate_error_dof(knot_count, df, rho)
                correlated.compute_error_scales(*knots[:2], lam, rho, bool(self.criterion), scale)
                gain *= np.nan_to_num(divide_or_nan(scale, sigma), nan=1) ** 2
            estimate[:, curves] = sigma, dof, lam, gain

        self.map_curves(write_estimate, SELECTION_COST if is_uncertain else FIT_COST)
        return NoiseEstimate(*estimate)

    @cached_property
    @override
    def sigma_and_df(self) -> tuple[Floats, Floats]:
        return self._noise.sigma, self._noise.dof

    @override
    def compute_variances(
        self, points: QueryPoints, nu: int, extrapolation: Extrapolation
    ) -> Floats:
        if nu > 1:
            return super().compute_variances(points, nu, extrapolation)  # raises InputError
        noise = self._noise

        def evaluate_part(curves: slice, queries: QueryPoints, out: Floats) -> None:
            knots = self.get_noise_knots(curves)
            correlated.compute_variances(
                *knots[:2], noise.lam[curves], self.rho[curves], queries, nu, extrapolation, out
            )
            out *= noise.gain[curves].repeat(np.diff(queries.starts))

        return self.map_points(evaluate_part, points, 30, FIT_COST)

    @override
    def get_summary_notes(self) -> list[str]:
        return []


def fit_correlated_splines(
    problem: SplineProblem, correlation: str | None, rho: FloatLike | None
) -> CorrelatedSplineCurves:
    """Fit by generalised least squares. `rho` is estimated if it is None."""
    if correlation is not None:
        validate_choice(correlation, "correlation", ["ar1"])
    batch = problem.batch
    fitted_count = int(np.count_nonzero(batch.stats["status"] == 0))
    curves = problem.allocate_curves(
        CorrelatedSplineCurves,
        rho=np.full(batch.curve_count, np.nan),
        is_rho_estimated=rho is None,
        is_pooled=problem.pooled and fitted_count > MAX_CURVES_WITH_PRIOR,
    )
    if rho is not None:
        curves.rho[:] = batch.read_parameter(rho, "rho", 0, MAX_RHO)
    is_selected = not problem.pooled and (problem.criterion is not None or rho is None)
    score = Criterion.REML if problem.criterion == "reml" else Criterion.AUTO
    if problem.pooled:
        write_pooled_lam_and_rho(curves, score)

    def fit_part(part: slice) -> None:
        knots, lam, rho = merge_ties(batch, part), curves.lam[part], curves.rho[part]
        if is_selected:
            correlated.select_parameters(*curves.get_noise_knots(part)[:2], lam, rho, score)
        if problem.df is not None:
            lam[:] = _select_lam_by_df(knots, problem.df[part], rho)
        curves.write_fit(part, knots)

    row_cost = SELECTION_COST if is_selected else FIT_COST
    problem.runner.map(fit_part, split_curves(batch.starts, row_cost))
    return curves
