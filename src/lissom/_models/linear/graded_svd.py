"""The SVD of a wide X whose weighted rows differ in magnitude by many orders.

Centring and Householder QR spread the rounding error of the largest row over all the others.
Weighted Helmert contrasts remove the intercept without doing so, and the preconditioned Jacobi
SVD (Drmač and Veselić, 2008) has high relative accuracy under row and column scaling.
"""

from typing import NamedTuple

import numpy as np
lazy from scipy.linalg.lapack import dgejsv

from lissom._kernels.records import Floats
from lissom._models.linear.penalty import Penalty
from lissom._models.linear.problem import LinearProblem
from lissom._models.linear.solution import RidgeDecomposition

MAX_ROW_RATIO = 1e4  # of row norms or of sqrt(weights), up to which the faster QR is accurate


class GradedSVD(NamedTuple):
    """A decomposition, with its left singular vectors and the least-squares residuals."""

    decomposition: RidgeDecomposition
    left_vectors: Floats
    leverage_complement: Floats  # 1 - leverage
    residuals: Floats


def is_graded(problem: LinearProblem) -> bool:
    """Return whether X is wide, and its rows or weights need `decompose_graded`."""
    if problem.n - problem.sample.has_intercept >= problem.coef_count:
        return False
    norms = _compute_row_norms(problem.get_rows(slice(None))[:, 1:])
    return any(
        values.max() / MAX_ROW_RATIO > values.min(where=values > 0, initial=np.inf)
        for values in (norms, problem.sqrt_w)
    )


def compute_ridge_scales(problem: LinearProblem, penalty: Penalty, deviation: Floats) -> Floats:
    """Return the roots of a ridge's factors. `deviation` is about 0 if there is no intercept."""
    if penalty.standardize and not problem.sample.has_intercept:
        deviation = np.sqrt(problem.compute_moments(problem.sqrt_w[:, None] ** 2)[0][0, 1:])
    return np.asarray(penalty.get_column_scales(deviation) * np.sqrt(penalty.factors))


def decompose_graded(problem: LinearProblem, penalty: Penalty) -> GradedSVD:
    """Decompose the weighted and centred X, for a positive penalty."""
    x, w = problem.get_rows(slice(None))[:, 1:], problem.sqrt_w**2
    with np.errstate(over="ignore"):
        problem.check_column_scales(np.append(w.sum(), w @ x**2))
    order = np.argsort(_compute_row_norms(x))
    has_intercept, helmert = problem.sample.has_intercept, np.eye(problem.n)
    if has_intercept:
        helmert = np.empty((problem.n - 1, problem.n))
        helmert[:, order] = _build_helmert_matrix(w[order])
    contrasts = helmert * problem.sqrt_w @ (x - has_intercept * x[order[0]])
    deviation = np.linalg.norm(contrasts, axis=0) / np.sqrt(w.sum())
    penalty_factor = compute_ridge_scales(problem, penalty, deviation)
    # joba=2 selects row and column pivoting; jobr=0 and jobp=0 keep tiny singular values.
    values, right, left, scaling, _, info = dgejsv(
        (contrasts / penalty_factor).T, joba=2, jobr=0, jobp=0
    )
    if info:
        raise np.linalg.LinAlgError(f"The SVD of X did not converge: dgejsv returned {info}.")
    rank = min(_estimate_rank(contrasts), int(np.count_nonzero(values)))
    values = values[:rank] * (scaling[0] / scaling[1])
    right = right[:, :rank] * (deviation > 0)[:, None]
    used = problem.sample.get_used_mask(problem.responses[0])
    y = problem.sample.target[np.ix_(used, problem.responses)] / problem.y_scale
    projected_y = left.T @ (helmert * problem.sqrt_w @ (y - has_intercept * y[order[0]]))
    u, null_vectors = np.hsplit(helmert.T @ left, [rank])
    decomposition = RidgeDecomposition(
        float(w.sum()),
        w @ x * (has_intercept / w.sum()),
        penalty_factor,
        (right * values).T * penalty_factor,
        right / values / penalty_factor[:, None],
        values**2,
        projected_y[:rank],
    )
    complement = np.sum(null_vectors**2, axis=1)
    has_residual = complement > 1e-24 * np.sum(u**2, axis=1)
    residuals = null_vectors @ projected_y[rank:]
    return GradedSVD(decomposition, u, complement * has_residual, residuals * has_residual[:, None])


def _compute_row_norms(x: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return np.asarray(np.sqrt(np.einsum("ij,ij->i", x, x)))


def _build_helmert_matrix(w: Floats) -> Floats:
    """Return orthonormal rows: row k compares observation k + 1 with the mean of earlier ones."""
    cumulative = np.cumsum(w)
    earlier_weight, total_weight = cumulative[:-1], cumulative[1:]
    matrix = -np.tril(np.outer(np.sqrt(w[1:] / total_weight) / np.sqrt(earlier_weight), np.sqrt(w)))
    np.fill_diagonal(matrix[:, 1:], np.sqrt(earlier_weight / total_weight))
    return matrix


def _estimate_rank(matrix: Floats) -> int:
    """Return the numerical rank after Ruiz equilibration of the rows and columns."""
    for axis in (1, 0) * 8:
        largest = abs(matrix).max(axis=axis, keepdims=True)
        matrix = matrix / np.sqrt(np.where(largest > 0, largest, 1))
    return int(np.linalg.matrix_rank(matrix, rtol=1e-13))
