"""The solution of a linear model for responses that have the same valid rows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lissom._kernels.records import Floats, Indices


class RidgeDecomposition(NamedTuple):
    """The weighted, centred X as `U @ gram_root`, with orthonormal `U = X @ whitening_matrix`.

    Under a penalty U holds the left singular vectors, each shrunk by `lam / (eigenvalues + lam)`.
    """

    weight_sum: float
    centre: Floats
    penalty_factor: Floats  # each coefficient's factor in the penalty
    gram_root: Floats
    whitening_matrix: Floats
    eigenvalues: Floats  # the squared singular values
    projected_y: Floats  # U'y, in a column for each response

    def compute_shrinkage(self, lam: Floats) -> Floats:
        """Return `lam / (eigenvalues + lam)`, of shape `(rank, *lam.shape)`."""
        eigenvalues = self.eigenvalues.reshape(-1, *[1] * lam.ndim)
        with np.errstate(divide="ignore", over="ignore"):
            return np.asarray(1 / (1 + eigenvalues / lam))

    def compute_filter_factors(self, lam: Floats) -> Floats:
        """Return the Tikhonov filter factors: 1 - shrinkage, computed without cancellation."""
        eigenvalues = self.eigenvalues.reshape(-1, *[1] * lam.ndim)
        return np.asarray(eigenvalues / (eigenvalues + lam))

    def compute_null_squares(self, origin: Floats) -> Floats:
        """Return the squared norms of the null-space parts of `origin` and each unit vector."""
        leverage = np.einsum("jk,kj->j", self.whitening_matrix, self.gram_root)
        squares = np.append(0, (1 - leverage) / self.penalty_factor**2)
        # 1 - leverage cancels for the columns near the row space. There are at most about `rank`.
        columns = np.flatnonzero(leverage > 0.9)
        rows = np.zeros((1 + len(columns), len(leverage)))
        rows[0], rows[1 + np.arange(len(columns)), columns] = origin, 1
        squares[np.append(0, 1 + columns)] = np.sum(self.project_on_null_space(rows, True) ** 2, 1)
        return squares

    def project_on_null_space(self, x: Floats, is_penalized: bool) -> Floats:
        """Return the null-space component of centred rows, divided by `penalty_factor`.

        Without a penalty any such component makes a variance infinite, so the tolerance is wider.
        """
        coordinates = x @ self.whitening_matrix
        residuals = x - coordinates @ self.gram_root
        if is_penalized:
            tolerance = 1e-14 * (abs(x) + abs(coordinates) @ abs(self.gram_root))
        else:
            norms = np.linalg.norm(coordinates, axis=1), np.linalg.norm(self.gram_root, axis=0)
            tolerance = 1e-7 * (abs(x) + np.outer(*norms))
        return np.asarray(np.where(abs(residuals) > tolerance, residuals, 0) / self.penalty_factor)

    @property
    def is_full_rank(self) -> bool:
        return len(self.gram_root) == len(self.centre)


class CrossValidationPath(NamedTuple):
    """The cross-validation scores: a row for each response, with descending `lam`."""

    lam: Floats  # NaN after the end of a path that stopped early
    score: Floats
    score_se: Floats | None  # None in the files of version 0.1.0


@dataclass(eq=False, repr=False)
class LinearSolution:
    """Arrays have an entry or a row for each of `responses`."""

    responses: Indices
    n: int
    level: Floats  # the prediction at `LinearData.shift`
    coef: Floats
    lam: Floats
    df: Floats
    residual_df: Floats
    residual_norm: Floats  # the roots of the deviances, which would underflow for a tiny y
    total_norm: Floats
    converged: Floats
    aliased: Indices
    decomposition: RidgeDecomposition | None  # None if there are no standard errors
    cv_path: CrossValidationPath | None
    is_separated: bool = False

    def get_decomposition(self) -> RidgeDecomposition:
        if self.decomposition is None:
            raise TypeError(
                "A lasso has no standard errors or leverages: variable selection invalidates "
                "them. Use ridge, or ols on independent rows. A ridge has none either if X is "
                "large and sparse, or if a penalty_factor is 0."
            )
        return self.decomposition
