"""A canonical order of the rows, from which the default folds are assigned.

The order is invariant to permuting rows or columns, and to each column's offset, scale and sign.
Rows are ranked by their standardised norm. Ties are split by colour refinement (Weisfeiler and
Leman, 1968) on the inner products of the rows, and then by y and the weights.
"""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from lissom._kernels.records import Floats, Indices
from lissom._models.linear.data import Matrix
from lissom._models.linear.problem import LinearProblem

TIE_TOLERANCE = 1e-12  # relative to the magnitude of the keys
MAX_REFINEMENTS = 4


def order_rows(problem: LinearProblem) -> Iterator[tuple[LinearProblem, Indices]]:
    """Yield subproblems with their row orders: one for each response if rows of X are tied."""
    rows = _StandardizedRows(problem)
    x_ranks = rows.refine_ranks(rank_with_tolerance(rows.squared_norms, rows.squared_norms))
    if x_ranks.max() == problem.n - 1:
        order = np.empty_like(x_ranks)
        order[x_ranks] = np.arange(problem.n)
        yield problem, order
        return
    sample = problem.sample
    weight_ranks = rank_with_tolerance(problem.sqrt_w, 0.0)
    # Tied rows are shuffled, since folds stratified by y would underestimate the error.
    shuffle_keys = np.random.default_rng(0).random(problem.n)
    for response in problem.responses:
        y_ranks = rank_with_tolerance(sample.y[sample.get_used_mask(response), response], 0.0)
        ranks = rows.refine_ranks(_split_ranks(_split_ranks(x_ranks, y_ranks), weight_ranks))
        order = np.argsort(ranks * problem.n + rows.identities)
        order = order[np.argsort(x_ranks[order] + shuffle_keys)]
        yield LinearProblem.from_sample(sample, np.array([response]), problem.runner), order


def rank_with_tolerance(keys: Floats, magnitude: Floats | float) -> Indices:
    """Return dense ranks, in which keys within `TIE_TOLERANCE * magnitude` are tied."""
    order = np.argsort(keys)
    tolerance = TIE_TOLERANCE * np.broadcast_to(magnitude, keys.shape)[order[1:]]
    ranks = np.zeros(len(keys), np.int64)
    ranks[order[1:]] = np.cumsum(np.diff(keys[order]) > tolerance)
    return ranks


def _split_ranks(primary: Indices, secondary: Indices) -> Indices:
    """Return the dense ranks of the pairs, in lexicographic order."""
    if not secondary.any():
        return primary
    return np.unique(primary * len(primary) + secondary, return_inverse=True)[1]


class _StandardizedRows:
    """Products with Z, the unweighted X with columns of mean 0 and variance 1."""

    def __init__(self, problem: LinearProblem) -> None:
        def compute_moments(rows: slice) -> Floats:
            x = problem.get_stored_rows(rows)
            squares = np.einsum("ij,ij->j", x, x) if isinstance(x, np.ndarray) else (x * x).sum(0)
            return np.array([np.ones(x.shape[0]) @ x, squares])

        self._problem = problem
        with np.errstate(all="ignore"):
            mean, mean_square = self._sum_blocks(compute_moments) / problem.n
            variance = mean_square - mean**2
            is_varying = (variance > 1e-13 * mean_square) & (variance > 1e-300)
            self._mean = np.where(is_varying, mean, 0)
            self._precision = np.where(is_varying, 1 / variance, 0)
        self.squared_norms = self._map_rows(self._compute_squared_norms)

    def _sum_blocks[T](self, task: Callable[[slice], T]) -> T:
        problem = self._problem
        return problem.map_reduce(task, problem.coef_count, block_rows=problem.stored_block_rows)

    def _map_rows(self, function: Callable[[Matrix], Floats]) -> Floats:
        get_rows = self._problem.get_stored_rows
        return np.concatenate(self._sum_blocks(lambda rows: [function(get_rows(rows))]))

    def _compute_squared_norms(self, x: Matrix) -> Floats:
        if not isinstance(x, np.ndarray):
            terms = x.copy()
            terms.data *= x.data - 2 * self._mean[x.indices]
            return np.asarray(terms @ self._precision + self._mean**2 @ self._precision)
        centred = x - self._mean
        with np.errstate(all="ignore"):  # columns that overflow are rejected later
            return np.asarray(np.square(centred, out=centred) @ self._precision)

    def _rank_projections(self, direction: Floats) -> Indices:
        """Rank the rows of `X @ direction`."""
        keys = self._map_rows(lambda x: x @ direction)
        return rank_with_tolerance(keys, abs(keys).max())

    @cached_property
    def identities(self) -> Indices:
        """Labels that only equal rows share. Unlike the ranks, they depend on the column order."""
        generic = np.random.default_rng(0).uniform(1, 2, self._problem.coef_count)
        return self._rank_projections(generic * np.sqrt(self._precision))

    def refine_ranks(self, ranks: Indices) -> Indices:
        """Split tied rows by `Z @ Z.T @ colours`, with a pseudorandom colour for each rank."""
        problem = self._problem
        for _ in range(MAX_REFINEMENTS):
            if ranks.max() == problem.n - 1 or self._has_only_duplicate_ties(ranks):
                break
            colours = np.random.default_rng(0).standard_normal(ranks.max() + 1)[ranks]
            products = self._multiply_transposed(colours - colours.mean())
            # A product that is zero but for rounding must not order the rows.
            products[products**2 * self._precision < TIE_TOLERANCE * problem.n] = 0
            refined = _split_ranks(ranks, self._rank_projections(products * self._precision))
            if refined.max() == ranks.max():
                break
            ranks = refined
        return ranks

    def _multiply_transposed(self, vector: Floats) -> Floats:
        def multiply_block(rows: slice) -> Floats:
            return np.asarray(vector[rows] @ self._problem.get_stored_rows(rows))

        return self._sum_blocks(multiply_block)

    def _has_only_duplicate_ties(self, ranks: Indices) -> bool:
        representatives = np.empty_like(ranks)
        representatives[ranks] = self.identities
        return np.array_equal(representatives[ranks], self.identities)
