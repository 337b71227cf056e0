"""The three baseline methods, and their default smoothness."""

from collections.abc import Callable
from typing import override

import numpy as np

from lissom._kernels.losses import asymmetric, baseline_scoring
from lissom._kernels.records import CurveRows, Floats, LossSolution
from lissom._kernels.spline import smoothing
from lissom._models.spline.losses import (
    Expectile,
    LamSelector,
    Loss,
    allocate_solution,
    average_per_curve,
    fit_working_model,
    repeat_per_row,
)
from lissom._models.spline.selection import select_lam_by_df
from lissom._result.fitted_curves import divide_or_nan

SELECTION_COUNT = 2  # how often `lam` is matched to new weights
# docs/losses.md defines the score of the default smoothness.
CANDIDATE_DF = np.geomspace(4, 256, 13)
MAX_DF_FRACTION = 0.7
NOISE_FLOOR, ROUGHNESS_FLOOR = 1e-3, 1000
END_WEIGHT, DEPTH_WEIGHT, ROUGHNESS_WEIGHT, DF_WEIGHT = 0.6, 0.2, 0.5, 0.007
OVERFIT_WEIGHT, UNDERFIT_WEIGHT, MAX_SCORE_DROP = 0.6, 0.2, 0.3
HULL_FACTOR = 0.5
MIN_NOISE_FACTOR = 0.1  # rows with a smaller weight factor are peaks, and do not count for sigma
NOT_CONVERGED_PENALTY = 1e3


def _select_best(lam: Floats, scores: Floats) -> Floats:
    best_indices = np.where(np.isnan(scores), np.inf, scores).argmin(axis=0)
    return np.asarray(lam[best_indices, np.arange(lam.shape[1])])


class BaselineLoss(Loss):
    """`level` is `p` for asLS, and for arPLS the least weight factor on the lower convex hull."""

    row_cost = 70
    sigma_shrinkage = 0.92

    @property
    def typical_weight(self) -> float:
        """The approximate mean of the final weights, which relates `lam` to df."""
        return 1

    @override
    def select_lam(self, rows: CurveRows, selector: LamSelector) -> Floats:
        lam = selector(rows)
        for _ in range(SELECTION_COUNT):
            lam = selector(fit_working_model(rows, self, lam).rows)
        return lam

    @override
    def fit_centre(self, rows: CurveRows) -> tuple[Floats, Floats]:
        lam, solution = fit_default_arpls(rows)
        return np.where(solution.multipliers < MIN_NOISE_FACTOR, 0, solution.multipliers), lam

    def select_nearest_lam(self, rows: CurveRows, reference: Floats) -> Floats:
        """Return the candidate `lam` whose residuals are nearest to `reference`."""
        y_range = repeat_per_row(rows, rows.stats["y_max"] - rows.stats["y_min"])

        def compute_distance(solution: LossSolution, _df: Floats) -> Floats:
            errors = divide_or_nan(solution.residuals - reference, y_range)
            return average_per_curve(rows, (errors**2) ** 2)  # stresses the loss of a peak's height

        return _select_best(*self._score_candidates(rows, compute_distance))

    def _score_candidates(
        self, rows: CurveRows, compute_score: Callable[[LossSolution, Floats], Floats]
    ) -> tuple[Floats, Floats]:
        """Return `lam` and `compute_score(solution, df)`, with a row for each candidate."""
        smoothing.count_distinct_x(rows, distinct_count := np.empty(len(rows.stats)))
        df = np.minimum.outer(CANDIDATE_DF, np.fmax(MAX_DF_FRACTION * distinct_count, 3))
        solution, (lam, scores) = allocate_solution(rows), np.empty((2, *df.shape))
        for index, candidate_df in enumerate(df):
            lam[index] = self.typical_weight * select_lam_by_df(rows, candidate_df)
            self.solve(rows, lam[index], solution)
            scores[index] = compute_score(solution, candidate_df)
            scores[index] += NOT_CONVERGED_PENALTY * solution.unconverged
        return lam, scores


class ArPLS(BaselineLoss):
    name, title = "arpls", "arPLS baseline"
    has_pseudo_data = False

    @override
    def solve(self, rows: CurveRows, lam: Floats, solution: LossSolution) -> None:
        asymmetric.solve_arpls(rows, lam, self.level, solution)

    def select_default_lam(self, rows: CurveRows) -> Floats:
        """Return the candidate `lam` that leaves a sparse signal over a smooth baseline."""
        baseline_scoring.estimate_noise(rows, floors := np.empty(len(rows.stats)))
        floors += NOISE_FLOOR

        def compute_score(solution: LossSolution, df: Floats) -> Floats:
            measures = size, end_excess, depth, root_penalty = np.empty((4, len(rows.stats)))
            baseline_scoring.measure_baselines(rows, solution, floors, measures)
            # On even x from 0 to 1, lam = sum(w) / (64 (df - 1)⁴) (Silverman 1984).
            roughness = root_penalty * 8 * (df - 1) ** 2
            return np.asarray(
                np.log(size)
                + END_WEIGHT * np.log(end_excess + floors)
                + DEPTH_WEIGHT * np.log(depth + NOISE_FLOOR)
                + ROUGHNESS_WEIGHT * np.log(roughness + ROUGHNESS_FLOOR * floors)
                + DF_WEIGHT * df
                - OVERFIT_WEIGHT * np.log1p(-df / np.maximum(rows.stats["n"], df + 1))
            )

        lam, scores = self._score_candidates(rows, compute_score)
        # If the next larger lam scores much worse, this one has begun to underfit too.
        scores[1:] += UNDERFIT_WEIGHT * (scores[:-1] - scores[1:]).clip(0, MAX_SCORE_DROP)
        return _select_best(lam, scores)


def fit_default_arpls(rows: CurveRows) -> tuple[Floats, LossSolution]:
    loss, solution = ArPLS(HULL_FACTOR), allocate_solution(rows)
    loss.solve(rows, lam := loss.select_default_lam(rows), solution)
    return lam, solution


class AirPLS(BaselineLoss):
    name, title = "airpls", "airPLS baseline"
    has_pseudo_data = False
    typical_weight = 0.3

    @override
    def solve(self, rows: CurveRows, lam: Floats, solution: LossSolution) -> None:
        asymmetric.solve_airpls(rows, lam, solution)


class AsLS(BaselineLoss):
    """An expectile whose weights, `p` and `1 - p`, are half those of `Expectile`."""

    name, title = "asls", "asLS baseline"

    @property
    @override
    def typical_weight(self) -> float:
        return min(5 * self.level, 5 * (1 - self.level), 0.5)

    @override
    def solve(self, rows: CurveRows, lam: Floats, solution: LossSolution) -> None:
        asymmetric.solve_expectiles(rows, 2 * lam, self.level, solution)
        solution.multipliers[:] /= 2

    @override
    def linearize(self, rows: CurveRows, solution: LossSolution) -> tuple[Floats, Floats]:
        return Expectile(self.level).linearize(rows, solution)
