"""The posterior covariance of a GAM's coefficients, at scale 1.

With G = X'WX and the penalty S, it is inv(G + S) = blockdiag(0, B) + Z V Z'. B inverts each level's
block, U = B @ cross, Z = [I; -U], and V inverts the Schur complement in the dense columns. If no
factor is eliminated, B and U are empty and V is the whole covariance.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lissom._inference.aic import PenaltyForms, compute_df_from_forms, compute_penalty_forms
from lissom._kernels.records import Floats
from lissom._models.gam.arrow_matrix import ArrowMatrix, Partition, invert_penalised
from lissom._models.gam.level_matrix import LevelMatrix, multiply_blocks


class Covariance(NamedTuple):
    """A symmetric matrix over p dense columns and the L · m eliminated ones."""

    dense: Floats  # (p, p)
    cross: Floats  # (L · m, p)
    levels: LevelMatrix

    def get_arrow_entries(self) -> ArrowMatrix:
        """Return the entries that the variance of a row needs: all but those between levels."""
        blocks = self.levels.compute_diagonal_blocks()
        return ArrowMatrix(
            self.dense, self.cross.reshape(*blocks.shape[:2], len(self.dense)), blocks
        )

    def map_dense_columns(self, mapping: Floats) -> Covariance:
        """Return the covariance after `mapping` is applied to the dense coefficients."""
        return Covariance(mapping @ self.dense @ mapping.T, self.cross @ mapping.T, self.levels)


class Posterior:
    """The arguments are fields of `AdditiveModel`. Vectors are in the order of its `beta`."""

    def __init__(
        self,
        partition: Partition,
        gram: ArrowMatrix,
        penalty: Floats,
        fixed_penalty: Floats,
        null_space: Floats,
    ) -> None:
        self.partition, self.gram, self.penalty = partition, gram, penalty
        self.fixed_penalty, self.null_space = fixed_penalty, null_space
        self.level_inverse = np.linalg.inv(self._add_to_blocks(penalty))  # B
        cross = gram.cross.reshape(partition.levels.size, len(gram.dense))
        self.loadings = multiply_blocks(self.level_inverse, cross)  # U
        self.reduced_gram = gram.dense - cross.T @ self.loadings

    def _add_to_blocks(self, diagonal: Floats) -> Floats:
        levels = self.partition.levels
        return self.gram.blocks + diagonal[levels][..., None] * np.eye(levels.shape[1])

    def split(self, values: Floats) -> tuple[Floats, Floats]:
        """Return the dense and the eliminated entries along the last axis."""
        return values[..., self.partition.dense], values[..., self.partition.levels.ravel()]

    def join(self, dense: Floats, eliminated: Floats) -> Floats:
        """Invert `split`."""
        values = np.empty((*dense.shape[:-1], len(self.penalty)))
        values[..., self.partition.dense] = dense
        values[..., self.partition.levels.ravel()] = eliminated
        return values

    @cached_property
    def covariance(self) -> Covariance:
        """It is 0 in the directions of `null_space`."""
        null_space, penalty = self.null_space, self.penalty[self.partition.dense]
        inverse = invert_penalised(self.reduced_gram + self.fixed_penalty, penalty)[0]
        if len(null_space):
            null_precision = null_space @ self.fixed_penalty @ null_space.T
            inverse -= null_space.T @ np.linalg.solve(null_precision, null_space)
            is_zero = inverse.diagonal() < 1e-14 * (null_space**2).sum(axis=0)
            inverse[is_zero], inverse[:, is_zero] = 0, 0
        product = self.loadings @ inverse
        return Covariance(
            inverse, -product, LevelMatrix(self.level_inverse, product, self.loadings)
        )

    @cached_property
    def arrow_entries(self) -> ArrowMatrix:
        return self.covariance.get_arrow_entries()

    @cached_property
    def dense_root(self) -> Floats:
        """R with R'R = V."""
        return compute_root(self.covariance.dense)

    @cached_property
    def level_roots(self) -> Floats:
        """For each level, R with RR' = B."""
        return np.asarray(np.linalg.cholesky(self.level_inverse), np.float64)

    def draw_errors(self, rng: np.random.Generator, count: int) -> Iterator[Floats]:
        """Yield `count` draws of the coefficients less their mean."""
        for dense in rng.standard_normal((count, len(self.dense_root))) @ self.dense_root:
            levels = multiply_blocks(self.level_roots, rng.standard_normal((len(self.loadings), 1)))
            yield self.join(dense, levels[:, 0] - self.loadings @ dense)

    def build_full_matrix(self, covariance: Covariance) -> Floats:
        """Return every entry, which takes memory quadratic in the levels."""
        dense, cross, levels = covariance
        square = levels.multiply(np.eye(len(cross)))
        return self.join(self.join(dense, cross.T).T, self.join(cross, square).T)

    def compute_null_covariance(self, omitted_penalty: Floats) -> Covariance:
        """Return the covariance of the estimates if some penalised coefficients are really 0.

        `omitted_penalty` is `penalty` at those, and 0 at the ones that follow their prior. For the
        posterior covariance C, the result is C - C @ diag(omitted_penalty) @ C, without that
        cancellation.
        """
        remaining = self.penalty - omitted_penalty
        dense = self.reduced_gram + np.diag(self.split(remaining)[0])
        return self._compute_sandwich(dense, self._add_to_blocks(remaining), omitted_penalty)

    def compute_prior_covariance(self, penalty: Floats) -> Covariance:
        """Return C @ diag(penalty) @ C: the part of C due to the prior of some coefficients."""
        blocks = penalty[self.partition.levels][..., None] * np.eye(self.level_inverse.shape[1])
        return self._compute_sandwich(np.diag(self.split(penalty)[0]), blocks, -penalty)

    def _compute_sandwich(self, dense: Floats, blocks: Floats, penalty: Floats) -> Covariance:
        """Return C M C, for a matrix M whose level blocks are `blocks`.

        With P = diag(penalty) in the levels, the levels' rows of M Z must be P U, and Z'MZ must be
        `dense` - U'PU.
        """
        inverse, cross, _ = self.covariance
        loadings, level_inverse = self.loadings, self.level_inverse
        weighted = self.split(penalty)[1][:, None] * loadings
        dense = inverse @ (dense - loadings.T @ weighted) @ inverse
        shrunk = multiply_blocks(level_inverse, weighted)
        product_cross = shrunk @ inverse - loadings @ dense
        levels = LevelMatrix(
            level_inverse @ blocks @ level_inverse,
            np.hstack([-product_cross, cross]),
            np.hstack([loadings, shrunk]),
        )
        return Covariance(dense, product_cross, levels)

    def compute_traces(self) -> tuple[Floats, Floats]:
        """Return the diagonal of F = inv(G + S) @ G, and that of 2F - FF."""
        inverse, cross, _ = self.covariance
        dense_penalty, level_penalty = self.split(self.penalty)
        dense = inverse @ self.reduced_gram
        # The columns without a penalty are known exactly, even where the weights have vanished.
        exact, null_space = np.eye(len(dense)), self.null_space
        if len(null_space):
            constraints = null_space @ self.fixed_penalty
            exact -= null_space.T @ np.linalg.solve(constraints @ null_space.T, constraints)
        dense[:, dense_penalty == 0] = exact[:, dense_penalty == 0]
        upper = -level_penalty[:, None] * cross  # transposed
        lower = self.loadings - self.loadings @ dense
        levels = LevelMatrix(self.level_inverse @ self.gram.blocks, -self.loadings, upper)
        edf, products = self.join(dense.diagonal(), levels.compute_diagonal()), upper * lower
        return edf, 2 * edf - self.join(
            np.vecdot(dense, dense.T) + products.sum(axis=0),
            levels.compute_product_diagonal(levels) + products.sum(axis=1),
        )

    def compute_selection_df(self, beta: Floats, penalties: Floats, scale_df: float) -> float:
        """Return `aic.compute_selection_df`, for the diagonals `penalties` that were estimated."""
        posterior, sampling = (
            self._compute_penalty_forms(matrix, beta, penalties)
            for matrix in (self.covariance, self.compute_null_covariance(self.penalty))
        )
        arrays = beta[None], penalties[None], self.penalty[None], np.array([scale_df])
        return float(compute_df_from_forms(posterior, sampling, *arrays)[0])

    def _compute_penalty_forms(
        self, matrix: Covariance, beta: Floats, penalties: Floats
    ) -> PenaltyForms:
        """Add the terms of the eliminated columns to the forms of the dense ones."""
        covariance = self.covariance
        dense_penalties, level_penalties = self.split(penalties)
        dense_gradients, level_gradients = self.split(penalties * beta)
        diagonal, quadratic, trace = compute_penalty_forms(
            matrix.dense, covariance.dense, dense_penalties, dense_gradients
        )
        mixed = level_gradients @ matrix.cross @ dense_gradients.T
        quadratic += mixed + mixed.T + level_gradients @ matrix.levels.multiply(level_gradients.T)
        mixed = level_penalties @ (matrix.cross * covariance.cross) @ dense_penalties.T
        trace += mixed + mixed.T
        for index in np.flatnonzero(level_penalties.any(axis=1)):
            scaled = matrix.levels.scale_rows(level_penalties[index])
            trace[index] += level_penalties @ covariance.levels.compute_product_diagonal(scaled)
        diagonal = self.join(diagonal, matrix.levels.compute_diagonal())
        return PenaltyForms(diagonal[None], quadratic[None], trace[None])


def compute_root(matrix: Floats) -> Floats:
    """Return R with R'R = matrix, which may be singular."""
    scale = np.sqrt(abs(matrix.diagonal()))
    scale[scale == 0] = 1
    values, vectors = np.linalg.eigh(matrix / scale / scale[:, None])
    return np.asarray(np.sqrt(np.maximum(values, 0))[:, None] * vectors.T * scale)
