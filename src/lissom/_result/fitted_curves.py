"""The interface between a curve-fitting method and `CurveFit`."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import get_origin

import numpy as np

from lissom._glm.links import IDENTITY, Link
from lissom._input.batch import Batch
from lissom._input.selection import CurveSelection, select_range
from lissom._kernels.enums import Extrapolation
from lissom._kernels.records import Floats, Indices, QueryPoints, ShapeConstraints, StatusCodes
from lissom._run.threads import Runner, split_curves, split_rows
lazy from lissom._inference.correlation import ErrorCorrelation
lazy from lissom._kernels.piecewise.pieces import Pieces
lazy from lissom._result.grids import Limits, Panels, build_panels, get_used_x, thin_points

MIN_THREADED_ROWS = 4000  # rows of one curve
SPARSE_QUERY_RATIO = 32  # curves for each point, beyond which only those with points are visited

# `select_curves` indexes the fields that are annotated with these aliases, unless they are None.
type PerCurve[T] = T
type PerRow[T] = T
type PointKernel = Callable[[slice, QueryPoints, Floats], object]


@dataclass(eq=False, repr=False)
class FittedCurves(ABC):
    """The fitted curves of a batch, in flat arrays in the order of the batch.

    The fields are the complete state. Everything else is computed from them on first use.
    """

    batch: Batch
    runner: Runner
    status: PerCurve[StatusCodes]

    @property
    @abstractmethod
    def title(self) -> str: ...

    @property
    @abstractmethod
    def method_statistics(self) -> dict[str, Floats]:
        """The method-specific statistics of each curve, for summaries and tables."""

    @property
    @abstractmethod
    def fitted_values(self) -> Floats:
        """The fitted value at each row; NaN outside a curve's range of x."""

    @property
    @abstractmethod
    def df(self) -> Floats: ...

    @property
    @abstractmethod
    def rms_residual(self) -> Floats:
        """sqrt(RSS / sum of weights). The RSS itself would underflow for a tiny y."""

    @property
    @abstractmethod
    def rms_loo_residual(self) -> Floats:
        """The weighted root mean square of the leave-one-out residuals."""

    @property
    @abstractmethod
    def residual_df_fraction(self) -> Floats:
        """1 - df / n."""

    @property
    @abstractmethod
    def sigma_and_df(self) -> tuple[Floats, Floats]:
        """Sigma, and its degrees of freedom."""

    @property
    @abstractmethod
    def leverage(self) -> Floats: ...

    @abstractmethod
    def predict_values(
        self, points: QueryPoints, nu: int, extrapolation: Extrapolation
    ) -> Floats: ...

    @abstractmethod
    def compute_variances(
        self, points: QueryPoints, nu: int, extrapolation: Extrapolation
    ) -> Floats:
        """Return the variances of `predict_values`, divided by sigma²."""

    @abstractmethod
    def correlate_errors(
        self, points: QueryPoints, nu: int, extrapolation: Extrapolation
    ) -> ErrorCorrelation:
        """Return the correlations of the errors whose variances `compute_variances` gives."""

    @property
    @abstractmethod
    def max_error_order(self) -> int:
        """The highest derivative that has a standard error."""

    def check_derivative(self, nu: int) -> None:  # noqa: B027
        """Raise InputError if the curves have no derivative of the order `nu`."""

    def has_rough_errors(self, nu: int) -> bool:
        """Whether the errors of the derivative `nu` are nowhere differentiable."""
        return False

    @property
    def band_point_count(self) -> int:
        """The points in each panel of `build_grid` that resolve differentiable errors."""
        return 2

    def estimate_bias(self, points: QueryPoints, nu: int) -> Floats | None:
        """Return the smoothing bias, unless the variances allow for it or the model has none."""
        return None

    @property
    def polynomial_degree(self) -> int | None:
        """The degree of the linear predictor, if it is a piecewise polynomial."""
        return None

    @property
    def interpolation_tolerance(self) -> float:
        """The accuracy, relative to their range, to which polynomials approximate other curves."""
        return 1e-12

    def build_grid(self, limits: Limits) -> Panels:
        """Divide the limits into panels, over which the curves and their errors vary little."""
        return build_panels(thin_points(get_used_x(self.batch), self.df), limits, self.batch.period)

    def split_at_knots(self, limits: Limits) -> Panels:
        """Divide the limits into panels, on which each curve is a polynomial, or else smooth."""
        return self.build_grid(limits)

    def get_stored_pieces(self, limits: Limits, nu: int) -> Pieces | None:
        """Return the derivative `nu` within the limits, if that needs no evaluation."""
        return None

    def is_inside(self, limits: Limits) -> bool:
        """Whether each curve's interval is empty, or within its range of x."""
        stats, (low, high) = self.batch.stats, limits
        return not ((low < high) & ((low < stats["x_min"]) | (high > stats["x_max"]))).any()

    @property
    def noise_sigma(self) -> Floats:
        """The standard deviation of the noise, which `CurveFit.sigma` reports."""
        return self.sigma_and_df[0]

    @property
    def is_gaussian(self) -> bool:
        """Whether the model is y = curve + Gaussian noise."""
        return True

    @property
    def link(self) -> Link:
        """Predictions and variances are on the link scale, `fitted_values` on the response's."""
        return IDENTITY

    @property
    def link_constraints(self) -> ShapeConstraints | None:
        """The shape and the bounds of the linear predictor, if it has any."""
        return None

    @property
    def default_extrapolation(self) -> Extrapolation:
        """The extrapolation for `extrapolate=None`."""
        return Extrapolation.LINEAR

    @property
    def has_prediction_interval(self) -> bool:
        """Whether the curve is the mean of y, so that new observations are centred on it."""
        return True

    def get_knots_and_degree(self) -> tuple[Floats, int]:
        """Return the first curve's distinct knots, and its polynomial degree."""
        raise TypeError(f"to_scipy requires a spline; got a {self.title.lower()}.")

    def find_extrapolation_breaks(self) -> Floats:
        """Return the x at which the first curve's linear extrapolation changes its slope."""
        return np.empty(0)

    def get_summary_notes(self) -> list[str]:
        """Return the lines that follow the statistics in a summary."""
        return []

    @cached_property
    def loocv(self) -> Floats:
        with np.errstate(over="ignore"):
            return np.where(np.isfinite(self.rms_loo_residual), self.rms_loo_residual, np.nan) ** 2

    @cached_property
    def gcv(self) -> Floats:
        with np.errstate(over="ignore"):
            return divide_or_nan(self.rms_residual, self.residual_df_fraction) ** 2

    def select_curves(self, selection: CurveSelection) -> FittedCurves:
        """Return a batch that holds only the selected curves."""
        indices: dict[object, object] = {PerCurve: selection.curves, PerRow: selection.rows}
        parts = {
            field.name: value[indices[alias]]
            for field in fields(self)
            if (alias := get_origin(field.type)) in indices
            and (value := getattr(self, field.name)) is not None
        }
        return replace(self, batch=selection.batch, **parts)

    def map_parts[T](
        self, task: Callable[[FittedCurves, slice], T], cost: float, starts: Indices | None = None
    ) -> list[T]:
        """Run `task(part, indices)` on ranges of curves, each as a batch of its own.

        What a part caches is freed with it. `cost` is in nanoseconds for a row, or for a unit of
        the cumulative `starts`.
        """

        def run_part(indices: slice) -> T:
            part = self.select_curves(select_range(self.batch, indices))
            part.runner = Runner(n_jobs=1, progress=False)
            return task(part, indices)

        if self.batch.curve_count == 1:
            return [task(self, self.batch.all_curves)]
        ranges = split_curves(self.batch.starts if starts is None else starts, cost)
        return self.runner.quiet.map(run_part, ranges)

    @property
    def inner_runner(self) -> Runner | None:
        """The runner for parallelism within a curve; None unless the batch is one long curve."""
        is_long_curve = self.batch.curve_count == 1 and self.batch.row_count >= MIN_THREADED_ROWS
        return self.runner.quiet if is_long_curve else None

    def map_curves[T](self, task: Callable[[slice], T], cost: float) -> list[T]:
        """Run a task on ranges of curves, whose rows take about `cost` nanoseconds each."""
        return self.runner.quiet.map(task, split_curves(self.batch.starts, cost))

    def map_points(
        self, kernel: PointKernel, points: QueryPoints, point_cost: float, row_cost: float = 0
    ) -> Floats:
        """Run `kernel(curves, points, out)` in threads. The costs are in nanoseconds."""
        x, starts = points
        out = np.empty(starts[-1])

        def evaluate_points(part: slice) -> None:
            bounds = np.array([0, part.stop - part.start], np.int64)
            kernel(self.batch.all_curves, QueryPoints(x[part], bounds), out[part])

        def evaluate_curves(curves: slice) -> None:
            curve_points, outputs = slice_points(points, curves)
            kernel(curves, curve_points, out[outputs])

        if len(out) * SPARSE_QUERY_RATIO < self.batch.curve_count:
            indices = np.unique(starts.searchsorted(np.arange(len(out)), "right") - 1)
            self.runner.quiet.map(evaluate_curves, [slice(i, i + 1) for i in indices.tolist()])
        elif self.batch.curve_count > 1:
            cumulative_cost = starts + (self.batch.starts * (row_cost / point_cost)).astype(
                np.int64
            )
            self.runner.quiet.map(evaluate_curves, split_curves(cumulative_cost, point_cost))
        else:
            # Each task repeats the per-row work, which must stay a small fraction of its cost.
            min_cost = 4 * self.batch.row_count * row_cost
            self.runner.quiet.map(
                evaluate_points, split_rows(len(out), point_cost, min_cost), "points"
            )
        return out


def slice_points(points: QueryPoints, curves: slice) -> tuple[QueryPoints, slice]:
    """Return the points of a range of curves, and the range of their results."""
    x, starts = points
    bounds = starts[curves.start : curves.stop + 1]
    outputs = slice(bounds[0], bounds[-1])
    return QueryPoints(x[outputs] if len(x) == starts[-1] else x, bounds - bounds[0]), outputs


def divide_or_nan(numerator: Floats, denominator: Floats) -> Floats:
    """Return the quotient where `denominator` is positive, and NaN elsewhere."""
    quotient = np.full(np.shape(numerator), np.nan)
    np.divide(numerator, denominator, out=quotient, where=denominator > 0)
    return quotient
