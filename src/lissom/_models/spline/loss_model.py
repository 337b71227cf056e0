"""Smoothing splines under an asymmetric loss, stored as their working models."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import override

import numpy as np

from lissom._kernels.records import CurveRows, Floats
from lissom._kernels.spline import smoothing
from lissom._models.replicates import merge_replicates
from lissom._models.robust import MAX_DF_FRACTION
from lissom._models.spline.baseline_losses import HULL_FACTOR, AirPLS, ArPLS, AsLS
from lissom._models.spline.least_squares import SELECTION_COST
from lissom._models.spline.losses import (
    Expectile,
    LevelLoss,
    Loss,
    Quantile,
    WorkingModel,
    allocate_solution,
    average_per_curve,
    compute_values,
    fit_working_model,
    repeat_per_row,
    replace_y,
)
from lissom._models.spline.model import SplineCurves
from lissom._models.spline.problem import SplineProblem
from lissom._models.spline.selection import select_lam_by_criterion, select_lam_by_df
from lissom._result.fitted_curves import PerRow, divide_or_nan
from lissom._run.threads import split_curves
lazy from lissom._models.spline.pooled import write_pooled_lam

MAX_NOISE_RATIO = 1e6  # of the pseudo-data to the data; exceeded if residuals are rounding errors
BIAS_LAM_RATIO = 10  # the bias of a baseline is estimated by its change at lam divided by this
LOSSES: frozendict[str, type[Loss]] = frozendict(
    (loss.name, loss) for loss in (Expectile, Quantile, ArPLS, AsLS, AirPLS)
)


@dataclass(eq=False, repr=False, kw_only=True)
class LossCurves(SplineCurves):
    """See `losses.py`. Statistics such as `df` and `leverage` are those of the working model."""

    loss_name: str
    level: float
    working_y: PerRow[Floats]
    working_weights: PerRow[Floats]

    @property
    def loss(self) -> Loss:
        return LOSSES[self.loss_name](self.level)

    @property
    @override
    def title(self) -> str:
        return self.loss.title

    @override
    def get_weighted_rows(self, curves: slice) -> CurveRows:
        row_slice = self.batch.get_row_slice(curves)
        y, weights = self.working_y[row_slice], self.working_weights[row_slice]
        return replace_y(self.batch.get_rows(curves), y, weights)

    @property
    @override
    def has_prediction_interval(self) -> bool:
        return False

    @cached_property
    @override
    def duplication(self) -> Floats:
        """From the data, since a quantile's pseudo-data are equal in distinct tied rows."""
        if self.criterion != "auto":
            return super().duplication
        parts = self.map_curves(self._count_duplicates, 2)
        return np.concatenate(parts)

    def _count_duplicates(self, curves: slice) -> Floats:
        duplication = merge_replicates(self.batch.get_rows(curves)).duplication
        return np.full(curves.stop - curves.start, duplication)

    @cached_property
    def _centre(self) -> SplineCurves:
        """The default spline through the middle of the noise, whatever the level and `lam`."""
        problem = SplineProblem(self.batch, self.runner, "auto", robust_iterations=1)
        centre = problem.allocate_curves(SplineCurves)
        centre.robust_weights = weights = np.empty(self.batch.row_count)

        def fit_part(part: slice) -> None:
            row_slice = self.batch.get_row_slice(part)
            weights[row_slice], lam = self.loss.fit_centre(self.batch.get_rows(part))
            rows = centre.get_weighted_rows(part)
            # An interpolant would leave no residuals.
            max_df = MAX_DF_FRACTION * rows.stats["n"] / merge_replicates(rows).duplication
            centre.lam[part] = lam = np.fmax(lam, select_lam_by_df(rows, max_df))
            smoothing.fit_splines(rows, lam, centre.statistics[part], centre.knot_values[row_slice])

        self.map_curves(fit_part, self.loss.row_cost)
        return centre

    @property
    @override
    def noise_sigma(self) -> Floats:
        return self._centre.sigma_and_df[0] / self.loss.sigma_shrinkage

    @cached_property
    @override
    def sigma_and_df(self) -> tuple[Floats, Floats]:
        """The scale of the working model's standard errors, as docs/losses.md defines it.

        The fit's own residuals would underestimate it, since it follows the few rows in a tail.
        """
        loss, centre = self.loss, self._centre
        sigma, dof = self.noise_sigma, centre.sigma_and_df[1]
        scale = np.empty(self.batch.curve_count)

        def write_scale(part: slice) -> None:
            rows, row_slice = self.batch.get_rows(part), self.batch.get_row_slice(part)
            values, centre_values = self.fitted_values[row_slice], centre.fitted_values[row_slice]
            if isinstance(loss, LevelLoss):
                pilot = loss.linearize_at_pilot(rows, rows.y - centre_values)
                working_rms = _compute_rms(rows, pilot.rows.y - pilot.values)
                ratio = divide_or_nan(working_rms, centre.rms_residual[part])
                noise = sigma[part] * np.minimum(ratio, MAX_NOISE_RATIO)
                bias, noise_rows = average_per_curve(rows, values - pilot.values), rows
            else:
                # By Stein's lemma, the slope of arPLS's score is the square of the shrinkage.
                noise = sigma[part] / loss.sigma_shrinkage**2
                flexible = allocate_solution(rows)
                ArPLS(HULL_FACTOR).solve(rows, centre.lam[part] / BIAS_LAM_RATIO, flexible)
                bias = np.hypot(
                    _compute_rms(rows, values - centre_values),
                    _compute_rms(rows, rows.y - flexible.residuals - centre_values),
                )
                noise_rows = centre.get_weighted_rows(part)
            # Express both in the units of the working weights. The mean variance is df / w_sum.
            w_sum = self.get_weighted_rows(part).stats["w_sum"]
            noise = np.nan_to_num(noise) * np.sqrt(divide_or_nan(w_sum, noise_rows.stats["w_sum"]))
            scale[part] = np.hypot(noise, bias * np.sqrt(w_sum / self.df[part]))

        self.map_curves(write_scale, loss.row_cost)
        if isinstance(loss, LevelLoss):
            dof = np.minimum(dof, (1 + min(loss.level, 1 - loss.level) * dof) ** 2)
        return np.where(np.isnan(sigma), np.nan, scale), dof

    @override
    def get_summary_notes(self) -> list[str]:
        return ["df, loocv and gcv are those of the working model."]

    def store_model(self, curves: slice, model: WorkingModel) -> None:
        row_slice = self.batch.get_row_slice(curves)
        if self.working_y is not self.batch.y:
            self.working_y[row_slice] = model.rows.y
        self.working_weights[row_slice] = model.weights
        self.lam[curves], self.status[curves] = model.lam, model.status
        statistics, values = self.statistics[curves], self.knot_values[row_slice]
        smoothing.fit_splines(model.rows, model.lam, statistics, values)


def _compute_rms(rows: CurveRows, values: Floats) -> Floats:
    """Return each curve's weighted root mean square, scaled so that no square overflows."""
    unit = np.where(rows.stats["status"] == 0, rows.stats["y_max"], np.nan) - rows.stats["y_min"]
    scaled = divide_or_nan(values, repeat_per_row(rows, unit))
    return np.asarray(unit * np.sqrt(average_per_curve(rows, scaled**2)))


def _rescale_to_lam(rows: CurveRows, model: WorkingModel, selected_lam: Floats) -> WorkingModel:
    """Return the working model of the same curves for which `selected_lam` becomes `model.lam`."""
    is_finite = (model.lam > 0) & (model.lam < np.inf) & (selected_lam < np.inf)
    ratio = np.nan_to_num(divide_or_nan(model.lam, np.where(is_finite, selected_lam, 0)), nan=1)
    values, ratios = compute_values(model.rows, model.lam), repeat_per_row(rows, ratio)
    y, weights = values + (model.rows.y - values) / ratios, model.weights * ratios
    return model._replace(rows=replace_y(rows, y, weights), weights=weights)


def select_working_model(problem: SplineProblem, loss: Loss, part: slice) -> WorkingModel:
    """Fit the curves of `part`. A `df` or a `cutoff` describes the working model."""
    rows = problem.batch.get_rows(part)
    if problem.df is not None:
        select_lam = partial(select_lam_by_df, df=problem.df[part])
        model = fit_working_model(rows, loss, select_lam)
        return _rescale_to_lam(rows, model, select_lam(model.rows))
    if problem.lam is None:
        criterion = problem.criterion or "auto"
        select = partial(select_lam_by_criterion, criterion=criterion, runner=None)
        return fit_working_model(rows, loss, select)
    if not problem.has_cutoff:
        return fit_working_model(rows, loss, problem.lam[part])
    lam_per_weight = divide_or_nan(problem.lam[part], rows.stats["w_sum"])
    return fit_working_model(rows, loss, lambda working: lam_per_weight * working.stats["w_sum"])


def _select_pooled_lam(problem: SplineProblem, loss: LevelLoss, criterion: str) -> Floats:
    """Return each curve's `lam`, from the summed scores of the working models at the pilots."""
    batch, curvature = problem.batch, np.empty(problem.batch.curve_count)
    pilots = _allocate_loss_curves(problem, loss)
    pilots.working_weights[:] = 1
    select = partial(select_lam_by_criterion, criterion=criterion, runner=None)

    def fit_part(part: slice) -> None:
        pilot, _ = loss.fit_pilot(batch.get_rows(part), select)
        pilots.working_y[batch.get_row_slice(part)], curvature[part] = pilot.rows.y, pilot.curvature

    problem.runner.map(fit_part, split_curves(batch.starts, loss.row_cost + SELECTION_COST))
    write_pooled_lam(pilots, criterion)
    if isinstance(loss, Expectile) and (is_valid := pilots.status == 0).any():
        curvature[:] = curvature[is_valid].mean()  # a quantile's has the units of each curve's 1/y
    return pilots.lam * curvature


def _allocate_loss_curves(problem: SplineProblem, loss: Loss) -> LossCurves:
    batch = problem.batch
    shares_y = not loss.has_pseudo_data and problem.df is None  # `_rescale_to_lam` changes y
    shares_y &= isinstance(batch.y, np.ndarray)  # not sparse
    return problem._replace(lam=None).allocate_curves(
        LossCurves,
        loss_name=loss.name,
        level=loss.level,
        working_y=batch.y if shares_y else np.empty(batch.row_count),
        working_weights=np.empty(batch.row_count),
    )


def fit_loss_splines(problem: SplineProblem, loss: Loss) -> LossCurves:
    batch, curves = problem.batch, _allocate_loss_curves(problem, loss)
    if problem.pooled and problem.criterion and isinstance(loss, LevelLoss):
        lam = _select_pooled_lam(problem, loss, problem.criterion)
        problem = problem._replace(criterion=None, lam=lam)

    def fit_part(part: slice) -> None:
        curves.store_model(part, select_working_model(problem, loss, part))

    is_fixed = problem.lam is not None and not problem.has_cutoff
    row_cost = loss.row_cost if is_fixed else 3 * (loss.row_cost + SELECTION_COST)
    problem.runner.map(fit_part, split_curves(batch.starts, row_cost))
    return curves
