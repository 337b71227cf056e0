"""Smoothing splines with a shape or bounds, at the `lam` of the unconstrained spline."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, ClassVar, override

import numpy as np

from lissom._kernels.enums import Extrapolation
from lissom._kernels.glm import constrained_spline
from lissom._kernels.records import Floats, QueryPoints, Records, ShapeConstraints
from lissom._kernels.spline import piecewise_cubic, smoothing
from lissom._models.constraints import (
    describe_constraints,
    find_bound_crossings,
    predict_within_bounds,
)
from lissom._models.spline.loss_model import LossCurves
from lissom._models.spline.losses import replace_y
from lissom._models.spline.model import SplineCurves
from lissom._result.fitted_curves import PerCurve, PerRow, divide_or_nan
from lissom._run.threads import split_curves

MIN_KNOTS, MAX_KNOTS, KNOTS_PER_DF = 30, 1000, 4
ROW_COST = 500  # nanoseconds


@dataclass(eq=False, repr=False, kw_only=True)
class ConstrainedSplineCurves(SplineCurves):
    """`statistics` and `knot_leverages` hold the active constraints fixed."""

    unconstrained_class: ClassVar[type[SplineCurves]] = SplineCurves

    constraints: ShapeConstraints
    knot_slopes: PerRow[Floats]
    knot_curvatures: PerRow[Floats]
    knot_leverages: PerRow[Floats]
    unconstrained_statistics: PerCurve[Records]

    @property
    @override
    def title(self) -> str:
        return super().title + describe_constraints(self.constraints)

    @property
    @override
    def link_constraints(self) -> ShapeConstraints:
        return self.constraints

    @cached_property
    @override
    def _derivatives(self) -> Floats:
        return np.array([self.knot_slopes, self.knot_curvatures])

    @override
    def predict_values(self, points: QueryPoints, nu: int, extrapolation: Extrapolation) -> Floats:
        predict = super().predict_values
        return predict_within_bounds(predict, self.constraints, points, nu, extrapolation)

    @override
    def find_extrapolation_breaks(self) -> Floats:
        return find_bound_crossings(self.batch, super().predict_values, self.constraints)

    @cached_property
    @override
    def leverage(self) -> Floats:
        return self.knot_leverages

    @cached_property
    def _unconstrained(self) -> SplineCurves:
        state = _get_state(self, self.unconstrained_class)
        state["statistics"] = self.unconstrained_statistics
        return self.unconstrained_class(**state)

    @override
    def compute_variances(
        self, points: QueryPoints, nu: int, extrapolation: Extrapolation
    ) -> Floats:
        """For values, the mean of the variances with and without the active constraints.

        The first ignores that the active set is random, and the second that it reduces the error.
        """
        variances = self._unconstrained.compute_variances(points, nu, extrapolation)
        if nu:
            return variances
        ratios = divide_or_nan(self.knot_leverages, self._unconstrained.leverage)

        def smooth_ratios(curves: slice, queries: QueryPoints, out: Floats) -> None:
            y = ratios[self.batch.get_row_slice(curves)]
            rows = replace_y(self.get_weighted_rows(curves), y)
            value, slope, curvature = np.empty((3, len(y)))
            smoothing.fit_splines(rows, self.lam[curves], None, value, slope, curvature)
            piecewise_cubic.evaluate_curves(
                rows, value, slope, curvature, queries, 0, Extrapolation.CONSTANT, out
            )

        return variances * (1 + self.map_points(smooth_ratios, points, 5, 10).clip(0, 1)) / 2


@dataclass(eq=False, repr=False, kw_only=True)
class ConstrainedLossCurves(ConstrainedSplineCurves, LossCurves):
    unconstrained_class = LossCurves


def _get_state(curves: SplineCurves, cls: type[SplineCurves]) -> dict[str, Any]:
    return {field.name: getattr(curves, field.name) for field in fields(cls)}


def constrain_splines(
    free: SplineCurves, constraints: ShapeConstraints, expectile: float = 0, quantile: float = 0
) -> ConstrainedSplineCurves:
    """Refit the curves that violate `constraints`, reusing the arrays of `free`.

    `expectile` or `quantile` is the level of the loss that `free` minimises, if it is asymmetric.
    """
    batch = free.batch
    slopes, curvatures, leverages = np.empty((3, batch.row_count))
    cls = ConstrainedLossCurves if expectile or quantile else ConstrainedSplineCurves
    curves = cls(
        **_get_state(free, type(free)),
        constraints=constraints,
        knot_slopes=slopes,
        knot_curvatures=curvatures,
        knot_leverages=leverages,
        unconstrained_statistics=free.statistics.copy(),
    )

    def fit_part(part: slice) -> None:
        rows, lam, indices = (
            curves.get_weighted_rows(part),
            curves.lam[part],
            batch.get_row_slice(part),
        )
        derivatives = values, _, _ = (
            curves.knot_values[indices],
            slopes[indices],
            curvatures[indices],
        )
        smoothing.fit_splines(rows, lam, None, *derivatives, leverages[indices])
        df: Floats = np.nan_to_num(curves.df[part])
        knot_counts = (KNOTS_PER_DF * df).clip(MIN_KNOTS, MAX_KNOTS)
        options = lam, knot_counts.astype(np.int64), constraints, curves.status[part]
        if expectile or quantile:
            unconstrained = np.array(derivatives)
            constrained_spline.constrain_splines(
                batch.get_rows(part), *options, derivatives, expectile=expectile, quantile=quantile
            )
            derivatives = tuple(unconstrained)  # the working model gives only the statistics
        constrained_spline.constrain_splines(
            rows, *options, derivatives, curves.statistics[part], leverages[indices]
        )
        values.clip(constraints.low, constraints.high, out=values)  # for rounding errors

    curves.runner.map(fit_part, split_curves(batch.starts, ROW_COST * (20 if quantile else 1)))
    return curves
