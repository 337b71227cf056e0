"""Selecting `lam` on a path by K-fold cross-validation."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lissom._kernels.records import Floats, Indices
from lissom._models.linear.penalty import Penalty
from lissom._models.linear.problem import LinearProblem
from lissom._models.linear.solution import CrossValidationPath, LinearSolution
from lissom._models.linear.splits import Fold
from lissom._run.validation import InputError

PATH_LENGTH = 100


class PathSolver(ABC):
    """Solves a problem and its folds. Arrays of penalties have a descending row per response."""

    def __init__(self, problem: LinearProblem, penalty: Penalty, folds: list[Fold]) -> None:
        self.problem, self.penalty, self.folds = problem, penalty, folds
        self.test_weights = np.array([np.sum(problem.sqrt_w[fold.test] ** 2) for fold in folds])

    @property
    def min_lam_ratio(self) -> float:
        """The range of the path if the columns have equal scales."""
        problem = self.problem
        return (1e-4 if problem.n > problem.coef_count else 1e-2) / problem.weight_dominance

    @abstractmethod
    def compute_lam_range(self) -> tuple[Floats, float]:
        """Return the first penalty of each response's default path, and last / first."""

    @abstractmethod
    def cross_validate(
        self, responses: Indices, lam: Floats, may_stop: bool
    ) -> tuple[Floats, NDArray[np.bool_]]:
        """Return the held-out deviances and each response's convergence flag.

        The deviances are of y / `y_scale`, in the shape `(folds, responses, penalties)`. With
        `may_stop`, they are NaN from where the path clearly overfits.
        """

    @abstractmethod
    def solve(self, lam: Floats) -> LinearSolution:
        """Solve on all rows, at one penalty for each response."""

    @abstractmethod
    def compute_path(self, lam: Floats) -> Floats:
        """Return the coefficients on all rows, of shape `(responses, penalties, columns)`."""


class SelectedLam(NamedTuple):
    lam: Floats
    path: CrossValidationPath
    converged: NDArray[np.bool_]


def select_lam(solver: PathSolver, grid: Floats | None, uses_one_se: bool) -> SelectedLam:
    """Minimise the score, or apply the one-standard-error rule (Breiman et al., 1984)."""
    problem, responses = solver.problem, np.arange(len(solver.problem.responses))
    if uses_one_se and len(solver.folds) < 2:
        raise InputError("lam='1se' needs at least 2 folds, but cv has 1.")
    if grid is None:
        lam, deviance, converged = _search_default_path(solver)
    else:
        lam = np.tile(grid, (len(responses), 1))
        deviance, converged = solver.cross_validate(responses, lam, may_stop=False)
    weights = solver.test_weights[:, None, None]
    criterion, criterion_se = average_folds(deviance, weights * _is_varying(deviance))
    best = np.nanargmin(criterion, axis=1)
    if uses_one_se:
        threshold = (criterion + np.nan_to_num(criterion_se))[responses, best]
        best = np.argmax(criterion <= threshold[:, None], axis=1)
    with np.errstate(over="ignore"):
        scores = np.multiply(average_folds(deviance, weights), problem.y_scale[:, None] ** 2)
    path = CrossValidationPath(np.where(np.isnan(criterion), np.nan, lam), *scores)
    return SelectedLam(lam[responses, best], path, converged)


def _search_default_path(solver: PathSolver) -> tuple[Floats, Floats, NDArray[np.bool_]]:
    """Cross-validate a geometric path. Repeat on a longer one if the score is still decreasing."""
    max_lam, min_lam_ratio = solver.compute_lam_range()
    lam = np.empty((len(max_lam), PATH_LENGTH))
    deviance = np.empty((len(solver.folds), *lam.shape))
    pending, converged = np.arange(len(lam)), np.ones(len(lam), bool)
    # Separable classes have a score that decreases to 0.
    min_fraction = 1e-3 if solver.problem.sample.family.is_proportion else 0
    for extension in (1, 1e-3, 1e-8):
        ratios = np.geomspace(1, min_lam_ratio * extension, PATH_LENGTH)
        lam[pending] = np.outer(max_lam[pending], ratios)
        deviance[:, pending], converged[pending] = solver.cross_validate(
            pending, lam[pending], True
        )
        criterion = np.sum(deviance * _is_varying(deviance), axis=0)
        last = criterion[:, -1]
        is_decreasing = (last < 0.99 * criterion[:, :-10].min(axis=1)) & (
            last <= criterion.min(axis=1)
        )
        pending = np.flatnonzero(is_decreasing & (last > min_fraction * criterion[:, 0]))
        if not len(pending):
            break
    return lam, deviance, converged


def _is_varying(deviance: Floats) -> NDArray[np.bool_]:
    """Return which folds count in the selection, in the shape `(folds, responses, 1)`.

    A fold with a dominant weight is fitted at lam near 0 throughout. Its deviance is constant, and
    so large that its rounding error would decide the minimum.
    """
    span = np.nanmax(deviance, axis=2) - np.nanmin(deviance, axis=2)
    is_constant = (span <= 1e-9 * deviance[:, :, 0]) & (deviance[:, :, 0] > 1e3 * span.sum(axis=0))
    return np.asarray(~is_constant)[:, :, None]


@np.errstate(all="ignore")
def average_folds(deviance: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Return the mean deviance and its standard error, over the folds of positive weight."""
    weight_sum = weights.sum(axis=0)
    mean = np.sum(deviance * (weights > 0), axis=0) / np.where(weight_sum > 0, weight_sum, 1)
    squares = np.where(weights > 0, weights * (deviance / weights - mean) ** 2, 0).sum(axis=0)
    return mean, np.sqrt(squares / weight_sum / (np.count_nonzero(weights, axis=0) - 1))
