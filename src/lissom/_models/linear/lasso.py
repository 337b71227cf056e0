"""The least-squares lasso (Tibshirani, 1996), from sufficient statistics."""

from typing import override

import numpy as np
from numpy.typing import NDArray

from lissom._kernels.records import Floats, Indices
from lissom._models.linear.graded_lasso import GradedTrainingSet
from lissom._models.linear.penalty import Penalty
from lissom._models.linear.problem import LinearProblem, map_by_cost
from lissom._models.linear.selection import PathSolver
from lissom._models.linear.solution import LinearSolution
from lissom._models.linear.splits import Fold
from lissom._models.linear.training_sets import TrainingSet, TrainingSets
from lissom._run.threads import split_rows


class LassoSolver(PathSolver):
    """The problem must have an intercept, and positive penalty factors."""

    def __init__(self, problem: LinearProblem, penalty: Penalty, folds: list[Fold]) -> None:
        super().__init__(problem, penalty, folds)
        self._training_sets = TrainingSets(problem, folds, penalty)
        self._full_set = self._training_sets.build_training_set(None)

    @override
    def compute_lam_range(self) -> tuple[Floats, float]:
        full_set = self._full_set
        # The path extends far enough for the column of smallest scale to become active.
        scales = (full_set.norm / full_set.penalty_factor)[full_set.norm > 0]
        ratio = self.min_lam_ratio * (scales.min() / scales.max() if len(scales) else 1)
        return full_set.max_lam * self.problem.y_scale, ratio

    @override
    def cross_validate(
        self, responses: Indices, lam: Floats, may_stop: bool
    ) -> tuple[Floats, NDArray[np.bool_]]:
        training_sets, size = self._training_sets, self.problem.coef_count
        lam_per_weight = lam / self.problem.y_scale[responses, None] / self._full_set.weight_sum
        converged = np.empty((len(self.folds), len(responses)), bool)

        def score_fold(fold: int) -> Floats:
            training = training_sets.build_training_set(fold)
            coef, rss = np.empty((lam.shape[1], size - 1)), []
            for index, k in enumerate(responses):
                penalties = lam_per_weight[index] * training.weight_sum
                converged[fold, index] = training.solve_path(k, penalties, coef)[0]
                rss.append(training.compute_validation_rss(k, coef))
            return np.array(rss)

        cost = 2000 * size * converged.size
        rss = map_by_cost(self.problem.runner, score_fold, range(len(self.folds)), cost)
        return np.array(rss), np.asarray(converged.all(axis=0))

    @override
    def solve(self, lam: Floats) -> LinearSolution:
        return _build_solution(self.problem, self._full_set, lam)

    @override
    def compute_path(self, lam: Floats) -> Floats:
        coef = np.empty((*lam.shape, self.problem.coef_count - 1))
        for k, y_scale in enumerate(self.problem.y_scale):
            self._full_set.solve_path(k, lam[k] / y_scale, coef[k])
        return coef * self.problem.y_scale[:, None, None]


def _build_solution(
    problem: LinearProblem, full_set: TrainingSet | GradedTrainingSet, lam: Floats
) -> LinearSolution:
    response_count, y_scale = len(lam), problem.y_scale
    coef = np.zeros((response_count, problem.coef_count - 1))
    converged, df = np.ones(response_count), np.ones(response_count)

    def solve(part: slice) -> None:
        for k in range(part.start, part.stop):
            scaled_lam = lam[k, None] / y_scale[k]
            if 0 < scaled_lam[0] < full_set.max_lam[k]:
                converged[k], is_unique = full_set.solve_path(k, scaled_lam, coef[k, None])
                df[k] += full_set.count_df(coef[k], is_unique)

    parts = split_rows(response_count, 1000 * problem.coef_count)
    problem.runner.quiet.map(solve, parts, "responses")
    level = full_set.mean - coef @ full_set.centre
    beta = np.vstack([level, coef.T])

    def compute_rss(rows: slice) -> Floats:
        residuals = problem.y[rows] - problem.get_weighted_rows(rows) @ beta
        return np.asarray(np.sum(residuals**2, axis=0))

    rss = problem.map_reduce(compute_rss, problem.coef_count * (0.2 + 0.04 * response_count))
    return LinearSolution(
        responses=problem.responses,
        n=problem.n,
        level=problem.y_offset + y_scale * level,
        coef=coef * y_scale[:, None],
        lam=lam,
        df=df,
        residual_df=problem.n - df,
        residual_norm=y_scale * np.sqrt(rss),
        total_norm=y_scale * np.sqrt(full_set.yy),
        converged=converged,
        aliased=np.empty(0, np.int64),
        decomposition=None,
        cv_path=None,
    )
