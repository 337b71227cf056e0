"""Asymmetric losses, each reduced to a working model: a weighted least-squares problem.

At a loss's solution g, let psi be its score (half its derivative) and c its expected curvature.
Least squares on the pseudo-data `g + psi / c`, with weights `w * c`, has the same optimality
conditions (Cox 1983). So the plain spline of the working model reproduces g, and gives its df and
sandwich standard errors. Any criterion can select `lam` on it (Oh, Nychka and Lee 2007).
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, override
lazy from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from lissom._input.batch import broadcast_to_rows
from lissom._kernels.core import preprocessing
from lissom._kernels.enums import Status
from lissom._kernels.losses import asymmetric
from lissom._kernels.records import (
    SPLINE_STATISTICS_DTYPE,
    CurveRows,
    Floats,
    LossSolution,
    StatusCodes,
)
from lissom._kernels.spline import smoothing
from lissom._models.robust import MAX_DF_FRACTION, apply_robust_weights
from lissom._models.spline.selection import (
    INTERPOLANT_DF_FRACTION,
    select_lam_by_criterion,
    select_lam_by_df,
    select_lam_robustly,
)
from lissom._result.fitted_curves import divide_or_nan
from lissom._run.validation import validate_fraction

ROBUST_ITERATIONS, MAX_ROBUST_ERROR_RATIO = 2, 0.9  # for the centre of a quantile
# A level's lam is checked against REML if it is below the centre's by this factor, and has more df.
MAX_LAM_RATIO, MAX_UNCHECKED_DF = 4, 8
PILOT_LEVEL_FACTOR = 0.99994  # if n * level is an integer, the line can have many minimisers
MIN_SHRINKAGE = 1e-3  # positive, since lam may be inf
MAX_LOG_LAM_UNIT = 290  # of w times x cubed, to base 10

type LamSelector = Callable[[CurveRows], Floats]


class WorkingModel(NamedTuple):
    rows: CurveRows  # the pseudo-data, and the prior weights times `weights`
    weights: Floats
    lam: Floats
    status: StatusCodes


def allocate_solution(rows: CurveRows) -> LossSolution:
    return LossSolution(np.empty(len(rows.y)), np.empty(len(rows.y)), np.empty(len(rows.stats)))


def repeat_per_row[T: np.generic](rows: CurveRows, values: NDArray[T]) -> NDArray[T]:
    return values.repeat(np.diff(rows.starts))


def average_per_curve(rows: CurveRows, values: Floats) -> Floats:
    """Return the weighted mean of `values` over each curve's used rows."""
    if rows.w is not None:
        with np.errstate(invalid="ignore"):  # an unused row may hold inf, with weight 0
            values = values * broadcast_to_rows(rows, rows.w)
    curve_count = len(rows.stats)
    indices = repeat_per_row(rows, np.arange(curve_count))
    totals = np.bincount(indices, np.where(np.isfinite(values), values, 0), curve_count)
    return divide_or_nan(np.asarray(totals, float), rows.stats["w_sum"])


def replace_y(rows: CurveRows, y: Floats, weights: Floats | None = None) -> CurveRows:
    """Return `rows` with this `y`, and `w` times `weights`. A curve that overflows is invalid."""
    w = rows.w
    if weights is not None:
        w = weights if w is None else weights * broadcast_to_rows(rows, w)
    result = rows._replace(y=y, w=w, stats=np.empty_like(rows.stats))
    preprocessing.compute_curve_statistics(result)
    stats, status = result.stats, rows.stats["status"]
    if np.count_nonzero(is_rejected := stats["status"] == Status.NON_FINITE):
        # A quantile's weights have the units of 1 / y, so they may exceed the limit on a user's.
        with np.errstate(all="ignore"):
            log_unit = np.log10(stats["w_sum"]) + 3 * np.log10(stats["x_max"] - stats["x_min"])
            is_finite = np.isfinite(stats["y_max"] - stats["y_min"])
        stats["status"][is_rejected & is_finite & (abs(log_unit) < MAX_LOG_LAM_UNIT)] = Status.OK
    np.copyto(stats["status"], status, where=status != 0)
    return result


def compute_values(rows: CurveRows, lam: Floats) -> Floats:
    smoothing.fit_splines(rows, lam, value=(values := np.empty(len(rows.y))))
    return values


def _compute_loo_error(rows: CurveRows, weights: Floats | None) -> Floats:
    """The mean root of the absolute leave-one-out residuals, with robust `weights`."""
    weighted, (values, leverages) = apply_robust_weights(rows, weights), np.empty((2, len(rows.y)))
    lam = select_lam_by_criterion(weighted, "auto", None)
    max_df = np.where(lam == 0, INTERPOLANT_DF_FRACTION * weighted.stats["n"], np.nan)
    lam = np.fmax(lam, select_lam_by_df(weighted, max_df))
    smoothing.fit_splines(weighted, lam, value=values, leverage=leverages)
    return average_per_curve(rows, np.sqrt(divide_or_nan(abs(rows.y - values), 1 - leverages)))


@dataclass(frozen=True)
class Loss(ABC):
    level: float
    name: ClassVar[str]
    row_cost: ClassVar[int] = 40  # nanoseconds for a row, at one lam
    has_pseudo_data: ClassVar[bool] = True  # or else the working model shares `y`
    sigma_shrinkage: ClassVar[float] = 1  # the effect of `fit_centre`'s weights on normal noise

    @property
    @abstractmethod
    def title(self) -> str: ...

    @abstractmethod
    def solve(self, rows: CurveRows, lam: Floats, solution: LossSolution) -> None: ...

    def linearize(self, rows: CurveRows, solution: LossSolution) -> tuple[Floats, Floats]:
        """Return the pseudo-data and the working weights at `solution`."""
        return rows.y, solution.multipliers

    @abstractmethod
    def select_lam(self, rows: CurveRows, selector: LamSelector) -> Floats:
        """Return `selector`'s result on a working model that is close to the final one."""

    @abstractmethod
    def fit_centre(self, rows: CurveRows) -> tuple[Floats, Floats]:
        """Return the weight factors and the `lam` of a spline through the middle of the noise."""


class PilotModel(NamedTuple):
    """A working model at a pilot fit. Its weights are those of `rows`, times `curvature`."""

    rows: CurveRows
    curvature: Floats  # for each curve
    values: Floats  # of the pilot


class LevelLoss(Loss):
    @property
    @override
    def title(self) -> str:
        return f"{self.name.capitalize()} spline at {self.level:g}"

    @abstractmethod
    def estimate_curvature(self, rows: CurveRows, solution: LossSolution) -> Floats: ...

    @abstractmethod
    def compute_pseudo_data(self, rows: CurveRows, solution: LossSolution, c: Floats) -> Floats:
        """Return `g + psi / c`, given the curvature `c` of each row."""

    @abstractmethod
    def fit_pilot(self, rows: CurveRows, selector: LamSelector) -> tuple[PilotModel, Floats]:
        """Return the working model on which to select `lam`, and the `lam` of the centre."""

    @override
    def linearize(self, rows: CurveRows, solution: LossSolution) -> tuple[Floats, Floats]:
        weights = repeat_per_row(rows, self.estimate_curvature(rows, solution))
        return self.compute_pseudo_data(rows, solution, weights), weights

    def linearize_at_pilot(self, rows: CurveRows, residuals: Floats) -> PilotModel:
        """Linearize at a pilot, plus the line that minimises the loss of its `residuals`.

        The working model at the loss's own fit would feed back: a fit that follows the few rows
        in a tail leaves less noise, which selects a smaller `lam`, and ends in interpolation.
        """
        line = allocate_solution(rows)
        self.solve(replace_y(rows, residuals), np.full(len(rows.stats), np.inf), line)
        curvature = self.estimate_curvature(rows, line)
        y = self.compute_pseudo_data(rows, line, repeat_per_row(rows, curvature))
        return PilotModel(replace_y(rows, y), curvature, rows.y - line.residuals)

    def limit_lam(self, rows: CurveRows, lam: Floats, centre_lam: Floats) -> Floats:
        """A few rows dominate the noise of the pseudo-data `rows`, which can mislead a score."""
        min_lam = centre_lam / MAX_LAM_RATIO
        if not (is_suspect := lam < min_lam).any():
            return lam
        rows = rows._replace(stats=rows.stats.copy())
        rows.stats["status"][~is_suspect] = Status.TOO_FEW_POINTS  # the kernels skip these curves
        min_lam = np.minimum(min_lam, select_lam_by_criterion(rows, "reml", None))
        max_df = np.full(len(lam), MAX_UNCHECKED_DF, float)
        return np.fmax(lam, np.minimum(min_lam, select_lam_by_df(rows, max_df)))

    @override
    def select_lam(self, rows: CurveRows, selector: LamSelector) -> Floats:
        # Every selector is proportional to the weights. Without `curvature`, curves share filters.
        pilot, centre_lam = self.fit_pilot(rows, selector)
        return pilot.curvature * self.limit_lam(pilot.rows, selector(pilot.rows), centre_lam)


class Expectile(LevelLoss):
    name = "expectile"

    @override
    def solve(self, rows: CurveRows, lam: Floats, solution: LossSolution) -> None:
        asymmetric.solve_expectiles(rows, lam, self.level, solution)

    @override
    def estimate_curvature(self, rows: CurveRows, solution: LossSolution) -> Floats:
        w_sum = replace_y(rows, rows.y, solution.multipliers).stats["w_sum"]
        is_valid = rows.stats["status"] == 0
        return np.asarray(
            np.divide(w_sum, rows.stats["w_sum"], out=np.ones(len(w_sum)), where=is_valid)
        )

    @override
    def compute_pseudo_data(self, rows: CurveRows, solution: LossSolution, c: Floats) -> Floats:
        return rows.y + solution.residuals * (solution.multipliers / c - 1)

    @override
    def fit_centre(self, rows: CurveRows) -> tuple[Floats, Floats]:
        return np.ones(len(rows.y)), select_lam_by_criterion(rows, "auto", None)

    @override
    def fit_pilot(self, rows: CurveRows, selector: LamSelector) -> tuple[PilotModel, Floats]:
        """The expectile midway to 0.5, which follows one-sided noise less than the mean does."""
        lam, level = selector(rows), (self.level + 0.5) / 2
        solution = allocate_solution(rows)
        Expectile(level).solve(rows, 4 * level * (1 - level) * lam, solution)
        return self.linearize_at_pilot(rows, solution.residuals), lam


class Quantile(LevelLoss):
    name = "quantile"
    row_cost = 300

    @override
    def solve(self, rows: CurveRows, lam: Floats, solution: LossSolution) -> None:
        asymmetric.solve_quantiles(rows, lam, self.level, solution)

    @override
    def estimate_curvature(self, rows: CurveRows, solution: LossSolution) -> Floats:
        """The density of the noise at the quantile, with Hall and Sheather's (1988) bandwidth."""
        z, densities = NormalDist().inv_cdf(self.level), np.empty(len(rows.stats))
        bandwidth = (1.5 * (1.96 * NormalDist().pdf(z)) ** 2 / (2 * z * z + 1)) ** (1 / 3)
        asymmetric.estimate_densities(rows, solution.residuals, bandwidth, densities)
        return densities

    @override
    def compute_pseudo_data(self, rows: CurveRows, solution: LossSolution, c: Floats) -> Floats:
        is_constant = repeat_per_row(rows, rows.stats["y_min"] == rows.stats["y_max"])
        return np.where(is_constant, rows.y, rows.y - solution.residuals + solution.multipliers / c)

    @override
    def limit_lam(self, rows: CurveRows, lam: Floats, centre_lam: Floats) -> Floats:
        """Also cap `lam`, since a noisy estimate of the density can swamp the signal."""
        density = NormalDist().pdf(NormalDist().inv_cdf(self.level))
        variance_ratio = self.level / density * (1 - self.level) / density  # for normal noise
        max_lam = MAX_LAM_RATIO * variance_ratio * centre_lam
        return np.minimum(super().limit_lam(rows, lam, centre_lam), max_lam)

    def _select_robust_weights(self, rows: CurveRows) -> Floats:
        """Reject outliers only if that predicts better, since they may be narrow peaks."""
        select_lam_robustly(rows, "auto", None, ROBUST_ITERATIONS, weights := np.empty(len(rows.y)))
        max_error = MAX_ROBUST_ERROR_RATIO * _compute_loo_error(rows, None)
        is_better = _compute_loo_error(rows, weights) < max_error
        return np.where(repeat_per_row(rows, is_better), weights, 1)

    @override
    def fit_centre(self, rows: CurveRows) -> tuple[Floats, Floats]:
        weights = self._select_robust_weights(rows)
        return weights, select_lam_by_criterion(apply_robust_weights(rows, weights), "auto", None)

    @override
    def fit_pilot(self, rows: CurveRows, selector: LamSelector) -> tuple[PilotModel, Floats]:
        weighted = apply_robust_weights(rows, self._select_robust_weights(rows))
        # An interpolant would leave no residuals from which to estimate the density.
        count, values = weighted.stats["n"], np.empty(len(rows.y))
        max_df = count * np.where(count < rows.stats["n"], MAX_DF_FRACTION, INTERPOLANT_DF_FRACTION)
        lam = np.fmax(selector(weighted), select_lam_by_df(weighted, max_df))
        statistics = np.empty(len(lam), SPLINE_STATISTICS_DTYPE)
        smoothing.fit_splines(weighted, lam, statistics, values)
        pilot = Quantile(self.level * PILOT_LEVEL_FACTOR).linearize_at_pilot(rows, rows.y - values)
        # The pilot shrinks its residuals by about this factor, which inflates their density.
        shrinkage = divide_or_nan(statistics["residual_df"], count)
        return pilot._replace(curvature=pilot.curvature * np.fmax(shrinkage, MIN_SHRINKAGE)), lam


def read_loss(expectile: object, quantile: object) -> LevelLoss | None:
    if expectile is not None:
        return Expectile(validate_fraction(expectile, "expectile"))
    return None if quantile is None else Quantile(validate_fraction(quantile, "quantile"))


def fit_working_model(
    rows: CurveRows, loss: Loss, select_lam: Floats | LamSelector
) -> WorkingModel:
    """Minimise `loss` at a fixed `lam`, or at the one that a selector gives for a working model."""
    lam = loss.select_lam(rows, select_lam) if callable(select_lam) else select_lam
    loss.solve(rows, lam, solution := allocate_solution(rows))
    y, weights = loss.linearize(rows, solution)
    rows = replace_y(rows, y, weights)
    status = np.where(solution.unconverged, Status.NOT_CONVERGED, rows.stats["status"])
    return WorkingModel(rows, weights, lam, status.astype(np.int8))
