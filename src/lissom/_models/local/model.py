"""Fitted local regressions. They store their data, and fit at each query point on demand."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from lissom._input.batch import broadcast_to_rows
from lissom._input.sorting import compute_sort_order, sort_curves
from lissom._kernels.enums import Extrapolation, Kernel
from lissom._kernels.local import loess
from lissom._kernels.records import Floats, Indices, LocalRegressionOptions, QueryPoints, Records
from lissom._models.local.smoother import LocalSmoother, estimate_centre_cost
from lissom._models.smoothed import SmoothedCurves
from lissom._result.fitted_curves import PerCurve, divide_or_nan
from lissom._run.validation import InputError
lazy from lissom._inference.correlation import ErrorCorrelation
lazy from lissom._models.local.errors import correlate_local_errors, estimate_local_bias
lazy from lissom._result.grids import (
    Limits,
    Panels,
    build_panels,
    get_curve_indices,
    get_starts,
    get_used_x,
    thin_points,
)

ROW_COST_FRACTION = 1 / 32  # compressing a row, over the fit at a point; each part repeats it
MAX_KINKS = 1000  # of each kind, for a curve; with more rows the kinks are slight


@dataclass(eq=False, repr=False)
class LocalCurves(SmoothedCurves):
    options: LocalRegressionOptions
    window_size: PerCurve[Floats]

    @property
    def title(self) -> str:
        shape = ("constant", "linear", "quadratic")[self.options.degree]
        return f"Local {shape} regression ({self.options.kernel.name.lower()})"

    @property
    def method_statistics(self) -> dict[str, Floats]:
        return {"span" if self.options.by_span else "bandwidth": self.window_size}

    @property
    def span(self) -> Floats:
        return self.window_size if self.options.by_span else self.window_size * np.nan

    @property
    def bandwidth(self) -> Floats:
        return self.window_size * np.nan if self.options.by_span else self.window_size

    def get_smoother(self, curves: slice) -> LocalSmoother:
        """Under Cleveland's weights, and only those, rejected rows count towards a span."""
        get_rows = self.batch.get_rows if self.has_bisquare_weights else self.get_weighted_rows
        return LocalSmoother(get_rows(curves), self.options, self.inner_runner)

    def get_unapplied_weights(self, curves: slice) -> Floats | None:
        """Return the robust weights, unless `get_smoother` has already applied them."""
        return self.get_robust_weights(curves) if self.has_bisquare_weights else None

    def _compute_column(self, name: str) -> Floats:
        """Return the output of `loess.fit_at_rows` with this name."""
        column = np.empty(self.batch.row_count)

        def write_column(curves: slice) -> None:
            sizes, robust = self.window_size[curves], self.get_unapplied_weights(curves)
            output = {name: column[self.batch.get_row_slice(curves)]}
            self.get_smoother(curves).write_fit(sizes, robust, **output)

        self.map_curves(write_column, estimate_centre_cost(self.options))
        return column

    @cached_property
    def fitted_values(self) -> Floats:
        return self._compute_column("value")

    @cached_property
    def leverage(self) -> Floats:
        return self._compute_column("leverage")

    @cached_property
    def _totals(self) -> Records:
        def compute_totals(curves: slice) -> Records:
            sizes, robust = self.window_size[curves], self.get_unapplied_weights(curves)
            return self.get_smoother(curves).compute_totals(sizes, robust)

        return np.concatenate(self.map_curves(compute_totals, estimate_centre_cost(self.options)))

    def _compute_rms(self, name: str) -> Floats:
        mean_square = divide_or_nan(self._totals[name], self._totals["weight_sum"])
        return np.asarray(np.sqrt(mean_square) * self._totals["y_unit"])

    @property
    def df(self) -> Floats:
        return np.asarray(self._totals["df"])

    @property
    def rms_residual(self) -> Floats:
        return self._compute_rms("rss")

    @property
    def rms_loo_residual(self) -> Floats:
        return self._compute_rms("press")

    @property
    def residual_df_fraction(self) -> Floats:
        fraction = 1 - self.df / self._totals["row_count"]
        return np.asarray(np.where(fraction > 1e-12, fraction, np.nan))

    @cached_property
    def _row_variances(self) -> Floats:
        """Of a single curve. Both sigma and the standard errors at the rows need them."""
        points = QueryPoints(self.batch.x, self.batch.starts)
        return self._evaluate_sorted(points, 0, Extrapolation.CONSTANT, True)

    @cached_property
    def sigma_and_df(self) -> tuple[Floats, Floats]:
        """E(RSS) / sigma² = n - 2 tr L + Σ w var(fit) / sigma²."""

        def sum_weighted_variances(curves: slice) -> Floats:
            rows = self.get_weighted_rows(curves)
            if self.batch.curve_count == 1:
                variances = self._row_variances
            else:
                points, variances = QueryPoints(rows.x, rows.starts), np.empty(len(rows.y))
                self._evaluate_part(0, Extrapolation.CONSTANT, True, curves, points, variances)
            w = 1.0 if rows.w is None else broadcast_to_rows(rows, rows.w)
            with np.errstate(invalid="ignore"):
                is_used = self.batch.get_used_mask(curves) & (w > 0)
                terms = np.where(is_used, np.broadcast_arrays(w, w * variances), 0)
            return np.add.reduceat(terms, rows.starts[:-1], axis=1)

        parts = self.map_curves(sum_weighted_variances, 3 * estimate_centre_cost(self.options))
        w_sum, variance_sum = np.concatenate(parts, axis=1)
        dof = self._totals["row_count"] / self.duplication - 2 * self.df + variance_sum
        dof = np.where(dof > 1e-9 * self._totals["row_count"], dof, np.nan)
        sigma = self.rms_residual * np.sqrt(w_sum / self.duplication / dof)
        return sigma / self.sigma_shrinkage, dof

    def _evaluate_part(
        self,
        nu: int,
        extrapolation: Extrapolation,
        variances: bool,
        curves: slice,
        points: QueryPoints,
        out: Floats,
    ) -> None:
        rows, robust = self.get_smoother(curves).rows, self.get_unapplied_weights(curves)
        model = rows, robust, None, self.window_size[curves], self.options
        loess.fit_at_points(*model, points, nu, extrapolation, variances, out)

    def _evaluate_sorted(
        self, points: QueryPoints, nu: int, extrapolation: Extrapolation, variances: bool
    ) -> Floats:
        evaluate = partial(self._evaluate_part, nu, extrapolation, variances)
        point_cost = estimate_centre_cost(self.options) * (1 + 2 * variances)
        return self.map_points(evaluate, points, point_cost, ROW_COST_FRACTION * point_cost)

    def check_derivative(self, nu: int) -> None:
        if nu > self.options.degree:
            raise InputError(
                f"nu must be at most degree={self.options.degree}, since it differentiates the "
                f"local polynomial; got nu={nu}. Fit with a higher degree, or use smoothing_spline."
            )

    def evaluate_points(
        self, points: QueryPoints, nu: int, extrapolation: Extrapolation, variances: bool
    ) -> Floats:
        self.check_derivative(nu)
        x, starts = points
        order: Indices | None
        if self.batch.curve_count == 1 or len(x) != starts[-1]:
            if (order := compute_sort_order(x)) is None:
                return self._evaluate_sorted(points, nu, extrapolation, variances)
            x = x[order]
        else:
            x, order = x.copy(), np.arange(len(x))
            sort_curves(x, starts, order, self.runner.quiet)
        sorted_values = self._evaluate_sorted(QueryPoints(x, starts), nu, extrapolation, variances)
        out = np.empty_like(sorted_values)
        if len(x):
            out.reshape(-1, len(x))[:, order] = sorted_values.reshape(-1, len(x))
        return out

    def predict_values(self, points: QueryPoints, nu: int, extrapolation: Extrapolation) -> Floats:
        return self.evaluate_points(points, nu, extrapolation, variances=False)

    def compute_variances(
        self, points: QueryPoints, nu: int, extrapolation: Extrapolation
    ) -> Floats:
        batch = self.batch
        is_complete_curve = batch.curve_count == 1 and batch.stats["n"][0] == batch.row_count
        if nu == 0 and is_complete_curve and np.array_equal(points.x, batch.x):
            variances = self._row_variances.copy()
        else:
            variances = self.evaluate_points(points, nu, extrapolation, variances=True)
        return self.inflate_for_duplicates(variances, points)

    @property
    def max_error_order(self) -> int:
        return self.options.degree

    @property
    def interpolation_tolerance(self) -> float:
        """Loose, since the curve has a kink wherever a row enters or leaves the window."""
        return 1e-7

    def has_rough_errors(self, nu: int) -> bool:
        return self.options.kernel == Kernel.UNIFORM

    def correlate_errors(
        self, points: QueryPoints, nu: int, extrapolation: Extrapolation
    ) -> ErrorCorrelation:
        return correlate_local_errors(self, points, nu, extrapolation)

    def estimate_bias(self, points: QueryPoints, nu: int) -> Floats:
        return estimate_local_bias(self, points, nu)

    def split_at_knots(self, limits: Limits) -> Panels:
        """A span's half-width has a kink wherever the row that decides it changes."""
        if not self.options.by_span:
            return self.build_grid(limits)
        rows = self.get_smoother(self.batch.all_curves).rows
        sizes, grid = np.maximum(rows.stats["n"], 1), thin_points(get_used_x(self.batch), self.df)
        kinks = np.empty((2, len(sizes), min(sizes.max(), MAX_KINKS)))
        for extra_rows, centres in enumerate(kinks):
            loess.write_window_centres(rows, self.window_size + extra_rows / sizes, centres)
        is_kink = ~np.isnan(kinks)
        x = np.append(grid.x, kinks[is_kink])
        indices = np.append(get_curve_indices(grid.starts), np.nonzero(is_kink)[1])
        order = np.lexsort((x, indices))
        return build_panels(QueryPoints(x[order], get_starts(indices[order], len(sizes))), limits)
