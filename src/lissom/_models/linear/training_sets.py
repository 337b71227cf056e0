"""The lasso's training sets: the full data, and the complement of each fold.

For a tall X, a training set is a Gram matrix: the total minus that of the fold. For a wide X,
it is X itself, with weight 0 on the fold's rows.
"""

from abc import ABC, abstractmethod
from functools import reduce
from typing import override

import numpy as np

from lissom._kernels.lasso import coordinate_descent
from lissom._kernels.records import Floats, Indices, LassoProblem
from lissom._models.linear.graded_lasso import GradedTrainingSet
from lissom._models.linear.penalty import Penalty
from lissom._models.linear.problem import GRAM_BLOCK_ROWS, LinearProblem, map_by_cost
from lissom._models.linear.row_order import rank_with_tolerance
from lissom._models.linear.splits import Fold, is_partition
from lissom._run.limits import MAX_ARRAY_SIZE

MAX_GRAM_DOMINANCE = 1e8  # of the weights, above which X'WX loses the other rows to rounding
NO_ROWS = np.empty(0)
WARM_START_RATIO = 0.8  # of successive penalties, from max_lam to the first one requested
MAX_WARM_START_STEPS = 100


class TrainingSet(ABC):
    """The sufficient statistics of one training set. `mean`, `xy` and `yy` are per response."""

    weight_sum: float
    mean: Floats
    centre: Floats
    norm: Floats
    penalty_factor: Floats
    xy: Floats
    yy: Floats

    def _set_norms(self, squares: Floats, penalty: Penalty) -> None:
        centred_squares = squares - self.weight_sum * self.centre**2
        self.norm = np.sqrt(np.where(centred_squares > 1e-13 * squares, centred_squares, 0))
        scales = penalty.get_column_scales(self.norm / np.sqrt(self.weight_sum))
        self.penalty_factor = penalty.factors * scales
        self.xy = np.ascontiguousarray(self.xy * (self.norm > 0))
        max_lam = 2 * np.max(abs(self.xy) / self.penalty_factor, axis=1)
        self.max_lam = np.where(max_lam > 0, max_lam, 1)
        self._find_duplicates()

    def _find_duplicates(self) -> None:
        """Group the centred columns that, divided by `penalty_factor`, are equal up to sign.

        The solver sees one column of each group, and its coefficient is divided equally.
        """
        self._solver_norm, self._duplicates = self.norm, np.empty(0, np.int64)
        columns = np.flatnonzero(self.norm)
        correlations = np.sort(abs(self.xy[0, columns]) / self.norm[columns])
        if not np.any(np.diff(correlations) <= 1e-12 * np.sqrt(self.yy[0])):
            return
        projections = self._project_randomly()[columns] / self.norm[columns]
        scales = (self.norm / self.penalty_factor)[columns]
        keys = rank_with_tolerance(abs(projections), 1.0) * len(columns)
        keys += rank_with_tolerance(scales, scales)
        _, first, group, sizes = np.unique_all(keys)
        is_duplicate = sizes[group] > 1
        signed_factors = np.copysign(self.penalty_factor[columns], projections)
        fractions = signed_factors[first[group]] / (signed_factors * sizes[group])
        self._duplicates, self._fractions = columns[is_duplicate], fractions[is_duplicate]
        self._representatives = columns[first[group]][is_duplicate]
        self._solver_norm = np.zeros_like(self.norm)
        self._solver_norm[columns[first]] = self.norm[columns[first]]

    def solve_path(self, response: int, lam: Floats, coef: Floats) -> tuple[bool, bool]:
        """Write a row of `coef` for each descending `lam`. Return the kernel's two flags."""
        max_lam, xy, yy = self.max_lam[response], self.xy[response], self.yy[response]
        arrays = self._get_kernel_arrays(response)
        problem = LassoProblem(*arrays, self.centre, self._solver_norm, self.penalty_factor, xy, yy)
        if 0 < lam[0] < WARM_START_RATIO**2 * max_lam:
            # From a cold start, a tiny penalty cannot tell one interpolant from another.
            step_count = (np.log(lam[0]) - np.log(max_lam)) / np.log(WARM_START_RATIO)
            warm_up = np.geomspace(max_lam, lam[0], int(min(step_count, MAX_WARM_START_STEPS)) + 1)
            lam = np.concatenate([warm_up[1:-1], lam])
        outcome = coordinate_descent.solve_path(problem, lam, coef)
        if len(self._duplicates):
            coef[:, self._duplicates] = coef[:, self._representatives] * self._fractions + 0.0
        return outcome

    def count_df(self, coef: Floats, is_unique: bool) -> int:
        """Return the rank of the columns whose `coef` is nonzero (Tibshirani and Taylor, 2012)."""
        active = np.flatnonzero((coef != 0) & (self._solver_norm > 0))
        if is_unique:
            return len(active)
        correlation = self._compute_gram(active) / np.outer(self.norm[active], self.norm[active])
        return int(np.linalg.matrix_rank(correlation, tol=1e-12, hermitian=True))

    @abstractmethod
    def _project_randomly(self) -> Floats:
        """Return the product of each centred column with one random vector of norm about 1."""

    @abstractmethod
    def _compute_gram(self, columns: Indices) -> Floats: ...

    @abstractmethod
    def _get_kernel_arrays(self, response: int) -> tuple[Floats, Floats, Floats]:
        """Return the Gram matrix or the columns, and for columns the weights and y."""

    @abstractmethod
    def compute_validation_rss(self, response: int, coef: Floats) -> Floats:
        """Return the RSS on the held-out fold for each row of `coef`."""


class _GramTrainingSet(TrainingSet):
    def __init__(
        self,
        problem: LinearProblem,
        products: Floats,
        fold: Fold,
        fold_products: Floats,
        penalty: Penalty,
    ) -> None:
        """Each matrix is `[[X'WX, X'Wy], [0, y'Wy]]`, of the training rows or of the fold."""
        self._problem, self._test, self._fold_products = problem, fold.test, fold_products
        self._size = size = problem.coef_count
        self.weight_sum = float(products[0, 0])
        self.centre, self.mean = np.split(products[0, 1:] / self.weight_sum, [size - 1])
        centred = products[1:size, 1:] - np.outer(self.centre, products[0, 1:])
        self._gram, self.xy = centred[:, : size - 1].copy(), centred[:, size - 1 :].T
        self.yy = np.maximum(products[size, size:] - self.weight_sum * self.mean**2, 0)
        self._set_norms(products.diagonal()[1:size], penalty)

    @override
    def _get_kernel_arrays(self, response: int) -> tuple[Floats, Floats, Floats]:
        return self._gram, NO_ROWS, NO_ROWS

    @override
    def _project_randomly(self) -> Floats:
        direction = np.random.default_rng(0).standard_normal(len(self.norm))
        direction /= np.where(self.norm > 0, self.norm, np.inf)
        return np.asarray(self._gram @ direction / self._size)

    @override
    def _compute_gram(self, columns: Indices) -> Floats:
        return self._gram[np.ix_(columns, columns)]

    @override
    def compute_validation_rss(self, response: int, coef: Floats) -> Floats:
        size, products = self._size, self._fold_products
        beta = np.column_stack([self.mean[response] - coef @ self.centre, coef])
        gradient_terms = beta @ products[:size, :size] - 2 * products[:size, size + response]
        rss: Floats = np.einsum("ij,ij->i", gradient_terms, beta) + products[size, size + response]
        if (mask := rss < 1e-10 * products[size, size + response]).any():  # cancellation
            rss[mask] = self._problem.compute_rss(self._test, response, beta[mask, 0], coef[mask])
        return rss


class _ColumnTrainingSet(TrainingSet):
    def __init__(
        self, problem: LinearProblem, columns: Floats, fold: Fold, penalty: Penalty
    ) -> None:
        self._columns, self._test = columns, fold.test
        self._w = problem.sqrt_w**2
        self._test_w, self._w[fold.excluded] = self._w[fold.test], 0
        self.weight_sum = float(self._w.sum())
        y = problem.y.T / problem.sqrt_w
        self.centre, self.mean = columns @ self._w / self.weight_sum, y @ self._w / self.weight_sum
        self._y = np.ascontiguousarray(y - self.mean[:, None])
        self.xy, self.yy = (self._y * self._w) @ columns.T, self._y**2 @ self._w
        squares = np.einsum("ji,ji,i->j", columns, columns, self._w)
        self._set_norms(squares, penalty)

    @override
    def _get_kernel_arrays(self, response: int) -> tuple[Floats, Floats, Floats]:
        return self._columns, self._w, self._y[response]

    @override
    def _project_randomly(self) -> Floats:
        direction = np.random.default_rng(0).standard_normal(len(self._w)) * np.sqrt(self._w)
        products = self._columns @ direction - self.centre * direction.sum()
        return np.asarray(products / np.sqrt(len(self._w)))

    @override
    def _compute_gram(self, columns: Indices) -> Floats:
        centred = self._columns[columns] - self.centre[columns, None]
        return np.asarray(centred * self._w @ centred.T)

    @override
    def compute_validation_rss(self, response: int, coef: Floats) -> Floats:
        active = np.flatnonzero(coef.any(axis=0))
        x = self._columns[np.ix_(active, self._test)] - self.centre[active, None]
        return np.asarray((coef[:, active] @ x - self._y[response, self._test]) ** 2 @ self._test_w)


class TrainingSets:
    def __init__(self, problem: LinearProblem, folds: list[Fold], penalty: Penalty) -> None:
        self._problem, self._folds, self._penalty = problem, folds, penalty
        size = problem.coef_count
        self._uses_gram = problem.n > size and len(folds) * size**2 < MAX_ARRAY_SIZE // 8
        if problem.weight_dominance > MAX_GRAM_DOMINANCE:
            return
        if self._uses_gram:
            self._is_partition = is_partition(folds, problem.n)
            tests, cost = [fold.test for fold in folds], problem.n * size**2 / 40
            self._products = map_by_cost(problem.runner, self._sum_products, tests, cost)
            if self._is_partition:
                self._total = reduce(np.add, self._products)
            else:
                self._total = problem.map_reduce(
                    self._compute_products, size**2 / 40, block_rows=GRAM_BLOCK_ROWS
                )
            squares = self._total.diagonal()[:size]
        else:
            self._columns = problem.get_rows(slice(None))[:, 1:].T.copy()
            x = problem.get_weighted_rows(slice(None))
            with np.errstate(all="ignore"):
                squares = np.einsum("ij,ij->j", x, x)
        problem.check_column_scales(squares)

    def _compute_products(self, index: slice | Indices) -> Floats:
        problem = self._problem
        squares = np.append(np.zeros(problem.coef_count), np.sum(problem.y[index] ** 2, axis=0))
        return np.vstack([problem.compute_cross_products(index), squares])

    def _sum_products(self, rows: Indices) -> Floats:
        blocks = self._problem.split_blocks(slice(0, len(rows)), GRAM_BLOCK_ROWS)
        return reduce(np.add, (self._compute_products(rows[block]) for block in blocks))

    def _compute_training_products(self, fold: int) -> Floats:
        def get_squares(products: Floats) -> Floats:
            return np.append(products[:-1].diagonal(), products[-1])

        if not self._is_partition:
            rows = np.arange(self._problem.n)
            return self._sum_products(np.delete(rows, self._folds[fold].excluded))
        fold_products = self._products[fold]
        if np.any(get_squares(fold_products) > 0.99 * get_squares(self._total)):  # cancellation
            return reduce(np.add, (other for other in self._products if other is not fold_products))
        return self._total - fold_products

    def build_training_set(self, fold: int | None) -> TrainingSet | GradedTrainingSet:
        """Return the training set that excludes `fold`; for None, the full data."""
        problem, penalty = self._problem, self._penalty
        rows = Fold(*np.empty((2, 0), np.int64)) if fold is None else self._folds[fold]
        if problem.weight_dominance > MAX_GRAM_DOMINANCE:
            return GradedTrainingSet(problem, rows, penalty)
        if not self._uses_gram:
            return _ColumnTrainingSet(problem, self._columns, rows, penalty)
        if fold is None:
            return _GramTrainingSet(problem, self._total, rows, NO_ROWS, penalty)
        products = self._compute_training_products(fold)
        return _GramTrainingSet(problem, products, rows, self._products[fold], penalty)
