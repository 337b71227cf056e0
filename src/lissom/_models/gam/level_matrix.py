"""Matrices over the coefficients of an eliminated factor, in memory linear in its levels."""

from dataclasses import dataclass

import numpy as np

from lissom._kernels.records import Floats, Indices

CANCELLATION_TOLERANCE = 1e-8  # of the trace, relative to that of the blocks
MIN_RELATIVE_VARIANCE = 1e-10  # of the eigenvalues; below it, they are equal to rounding error


def multiply_blocks(blocks: Floats, matrix: Floats) -> Floats:
    """Multiply the block diagonal matrix of `blocks`, of shape (L, m, m), by one of L · m rows."""
    stacked = matrix.reshape(*blocks.shape[:2], matrix.shape[1])
    products: Floats = np.einsum("lij,ljk->lik", blocks, stacked)
    return products.reshape(matrix.shape)


@dataclass(frozen=True, eq=False)
class LevelMatrix:
    """The square matrix `blockdiag(blocks) + left @ right.T`, for L levels of m columns each."""

    blocks: Floats  # (L, m, m)
    left: Floats  # (L · m, rank)
    right: Floats  # (L · m, rank)

    def multiply(self, matrix: Floats) -> Floats:
        return np.asarray(
            multiply_blocks(self.blocks, matrix) + self.left @ (self.right.T @ matrix)
        )

    def scale_rows(self, factors: Floats) -> LevelMatrix:
        blocks = self.blocks * factors.reshape(*self.blocks.shape[:2], 1)
        return LevelMatrix(blocks, self.left * factors[:, None], self.right)

    def select_columns(self, indices: Indices) -> LevelMatrix:
        """Return the principal submatrix of the columns `indices` of every level."""
        rows = np.arange(len(self.left)).reshape(self.blocks.shape[:2])[:, indices].ravel()
        return LevelMatrix(
            self.blocks[:, indices[:, None], indices], self.left[rows], self.right[rows]
        )

    def compute_diagonal(self) -> Floats:
        return np.asarray(self.blocks.diagonal(0, 1, 2).ravel() + np.vecdot(self.left, self.right))

    def compute_diagonal_blocks(self) -> Floats:
        shape = *self.blocks.shape[:2], self.left.shape[1]
        return np.asarray(self.blocks + self.left.reshape(shape) @ self.right.reshape(shape).mT)

    def compute_product_diagonal(self, other: LevelMatrix) -> Floats:
        """Return the diagonal of `self @ other`."""
        return np.asarray(
            np.vecdot(self.blocks, other.blocks.mT).ravel()
            + np.vecdot(self.multiply(other.left), other.right)
            + np.vecdot(self.left, multiply_blocks(other.blocks.mT, self.right))
        )

    def compute_product(self, other: LevelMatrix) -> LevelMatrix:
        """Return `self @ other`, whose rank is the sum of the two."""
        return LevelMatrix(
            self.blocks @ other.blocks,
            np.hstack([self.multiply(other.left), self.left]),
            np.hstack([other.right, multiply_blocks(other.blocks.mT, self.right)]),
        )

    def approximate_spectrum(self) -> tuple[Floats, Floats]:
        """Return two values and their multiplicities, whose first four power sums are exact.

        The eigenvalues must be real and not negative. This is Gauss quadrature of the measure that
        weights each eigenvalue by itself (Golub and Welsch 1969), so it is exact if there are at
        most two distinct positive eigenvalues. The values are NaN if the matrix is 0.
        """
        first, second, third, fourth = self._compute_power_traces()
        if not (
            first > CANCELLATION_TOLERANCE * np.trace(self.blocks, 0, 1, 2).sum() and second > 0
        ):
            return np.full(2, np.nan), np.ones(2)
        mean = second / first
        variance = max(third / first - mean**2, MIN_RELATIVE_VARIANCE * mean**2)
        third_moment = (fourth - 3 * mean * third) / first + 2 * mean**3
        deviation = np.sqrt(variance)
        jacobi = np.array([[mean, deviation], [deviation, mean + third_moment / variance]])
        values, vectors = np.linalg.eigh(jacobi)
        values = np.maximum(values, MIN_RELATIVE_VARIANCE * mean)
        return values, first * vectors[0] ** 2 / values

    def _compute_power_traces(self) -> tuple[float, float, float, float]:
        """Return the traces of the first four powers, from `right.T @ blocks^k @ left`."""
        traces, cores, power, left = [], [], self.blocks, self.left
        for _ in range(4):
            traces.append(np.trace(power, 0, 1, 2).sum())
            cores.append(self.right.T @ left)
            power, left = power @ self.blocks, multiply_blocks(self.blocks, left)
        a, b, c, d = cores
        square = a @ a
        return (
            traces[0] + a.trace(),
            traces[1] + np.trace(2 * b + square),
            traces[2] + np.trace(3 * c + 3 * a @ b + square @ a),
            traces[3] + np.trace(4 * (d + a @ c + square @ b) + 2 * b @ b + square @ square),
        )
