"""Fitted smoothing splines."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lissom._kernels.enums import Extrapolation
from lissom._kernels.records import Floats, QueryPoints, Records
from lissom._kernels.spline import piecewise_cubic, smoothing
from lissom._models.robust import MAX_DF_FRACTION
from lissom._models.smoothed import SmoothedCurves
from lissom._models.spline.selection import select_lam_by_df
from lissom._result.fitted_curves import PerCurve, PerRow, divide_or_nan
from lissom._run.validation import InputError
lazy from lissom._kernels.piecewise.pieces import SplineKnots
lazy from lissom._models.spline.posterior import PosteriorCorrelation
lazy from lissom._result.grids import Limits, Panels, build_panels, get_used_x


@dataclass(eq=False, repr=False)
class SplineCurves(SmoothedCurves):
    lam: PerCurve[Floats]
    knot_values: PerRow[Floats]
    statistics: PerCurve[Records]

    @property
    def title(self) -> str:
        return "Smoothing spline"

    @property
    def method_statistics(self) -> dict[str, Floats]:
        return {"lam": self.lam}

    @property
    def fitted_values(self) -> Floats:
        return self.knot_values

    @property
    def df(self) -> Floats:
        return np.asarray(self.statistics["df"])

    @property
    def rms_residual(self) -> Floats:
        return np.asarray(self.statistics["rms_residual"])

    @cached_property
    def used_count(self) -> Floats:
        return np.asarray(self.df + self.statistics["residual_df"]).round()

    @property
    def residual_df_fraction(self) -> Floats:
        return np.asarray(self.statistics["residual_df"] / self.used_count)

    @property
    def rms_loo_residual(self) -> Floats:
        return np.asarray(self.statistics["rms_loo_residual"])

    @cached_property
    def _sigma_refit_df(self) -> Floats:
        """The df at which to estimate sigma, for curves that have more; else NaN."""
        max_df = MAX_DF_FRACTION * self.used_count / self.duplication
        return np.where(self.df > max_df * (1 + 1e-9), max_df, np.nan)

    @cached_property
    def sigma_and_df(self) -> tuple[Floats, Floats]:
        statistics, w_sum = self.statistics.copy(), np.empty(self.batch.curve_count)

        def refit_curves(curves: slice) -> None:
            rows, df = self.get_weighted_rows(curves), self._sigma_refit_df[curves]
            w_sum[curves] = rows.stats["w_sum"]
            if (needs_refit := ~np.isnan(df)).any():
                refitted = np.empty_like(statistics[curves])
                smoothing.fit_splines(rows, select_lam_by_df(rows, df), refitted)
                statistics[curves][needs_refit] = refitted[needs_refit]

        self.map_curves(refit_curves, 5)
        independent_count = self.used_count / self.duplication
        dof = statistics["residual_df"] - (self.used_count - independent_count)
        dof = np.where(independent_count > 2, dof, np.nan)
        sigma = statistics["rms_residual"] * np.sqrt(divide_or_nan(w_sum / self.duplication, dof))
        return sigma / self.sigma_shrinkage, dof

    def _compute_columns(self, *names: str) -> Floats:
        """Refit, and return the outputs of `smoothing.fit_splines` with these names."""
        columns = np.empty((len(names), self.batch.row_count))

        def write_columns(curves: slice) -> None:
            outputs = dict(zip(names, columns[:, self.batch.get_row_slice(curves)], strict=True))
            smoothing.fit_splines(self.get_weighted_rows(curves), self.lam[curves], None, **outputs)

        self.map_curves(write_columns, 5)
        return columns

    @cached_property
    def leverage(self) -> Floats:
        return self._compute_columns("leverage").ravel()

    @cached_property
    def _derivatives(self) -> Floats:
        return self._compute_columns("slope", "curvature")

    def predict_values(self, points: QueryPoints, nu: int, extrapolation: Extrapolation) -> Floats:
        slope, curvature = self._derivatives

        def evaluate_part(curves: slice, queries: QueryPoints, out: Floats) -> None:
            row_slice = self.batch.get_row_slice(curves)
            knots = self.fitted_values[row_slice], slope[row_slice], curvature[row_slice]
            piecewise_cubic.evaluate_curves(
                self.batch.get_rows(curves), *knots, queries, nu, extrapolation, out
            )

        return self.map_points(evaluate_part, points, 5)

    @cached_property
    def _variance_lam(self) -> Floats:
        """For curves that nearly interpolate, the lam that shapes their bands; else NaN.

        Between knots Wahba's variance grows as 1/lam, which would make those bands unbounded.
        """
        lam = np.empty(self.batch.curve_count)

        def select_lam(curves: slice) -> None:
            rows, distinct_count = (
                self.get_weighted_rows(curves),
                np.empty(curves.stop - curves.start),
            )
            smoothing.count_distinct_x(rows, distinct_count)
            independent_count = self.used_count[curves] / self.duplication[curves]
            max_df = np.minimum(MAX_DF_FRACTION * independent_count, distinct_count - 0.25)
            exceeds_max = self.df[curves] > max_df * (1 + 1e-9)
            lam[curves] = select_lam_by_df(rows, np.where(exceeds_max, max_df * 2 / 3, np.nan))

        self.map_curves(select_lam, 5)
        return lam

    def compute_variances(
        self, points: QueryPoints, nu: int, extrapolation: Extrapolation
    ) -> Floats:
        if nu > 1:
            raise InputError(
                f"A smoothing spline has standard errors for nu=0 and nu=1, but got nu={nu}: "
                "the Bayesian variance of its higher derivatives is infinite."
            )
        shape_lam = self._variance_lam

        def evaluate_part(curves: slice, queries: QueryPoints, out: Floats) -> None:
            rows, lam = self.get_weighted_rows(curves), self.lam[curves]
            smoothing.compute_variances(
                rows, lam, shape_lam[curves], queries, nu, extrapolation, out
            )

        return self.inflate_for_duplicates(self.map_points(evaluate_part, points, 15, 15), points)

    @property
    def max_error_order(self) -> int:
        return 1

    def has_rough_errors(self, nu: int) -> bool:
        return nu == 1

    def correlate_errors(
        self, points: QueryPoints, nu: int, extrapolation: Extrapolation
    ) -> PosteriorCorrelation:
        rows = self.get_weighted_rows(self.batch.all_curves)
        if extrapolation == Extrapolation.CONSTANT and not rows.period:
            limits = (rows.stats[end].repeat(np.diff(points.starts)) for end in ("x_min", "x_max"))
            points = points._replace(x=np.resize(points.x, points.starts[-1]).clip(*limits))
        lam = np.fmax(self.equivalent_lam, self._variance_lam)
        return PosteriorCorrelation(rows, lam, points, nu)

    @property
    def equivalent_lam(self) -> Floats:
        """The `lam` of the plain spline whose errors have about the same correlations."""
        return self.lam

    @property
    def polynomial_degree(self) -> int:
        return 3

    def split_at_knots(self, limits: Limits) -> Panels:
        return build_panels(get_used_x(self.batch), limits, self.batch.period)

    def get_stored_pieces(self, limits: Limits, nu: int) -> SplineKnots | None:
        batch = self.batch
        if batch.period or not self.is_inside(limits):
            return None
        slope, curvature = self._derivatives
        rows = batch.get_rows(batch.all_curves)
        return SplineKnots(rows, self.fitted_values, slope, curvature, *limits, nu)

    def get_knots_and_degree(self) -> tuple[Floats, int]:
        return np.unique(self.batch.x[self.batch.get_used_mask(self.batch.all_curves)]), 3

    def get_summary_notes(self) -> list[str]:
        refit_count = np.count_nonzero(self._sigma_refit_df > 2)
        if not refit_count:
            return super().get_summary_notes()
        subject = f"{refit_count:,} curve(s) have" if self.batch.layout.shape else "The curve has"
        note = (
            f"{subject} df > {MAX_DF_FRACTION} n, so sigma comes from the fit with "
            f"df = {MAX_DF_FRACTION} n."
        )
        return [note, *super().get_summary_notes()]
