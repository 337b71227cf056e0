"""A regression problem: responses that have the same valid rows, and share X's factorisation."""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, Self

import numpy as np

from lissom._kernels.interrupt import poll_interrupt
from lissom._kernels.lasso import gram
from lissom._kernels.records import Floats, Indices, StatusCodes
from lissom._models.linear.data import LinearData, Matrix, to_dense
from lissom._result.fitted_curves import divide_or_nan
from lissom._run.status import Status
from lissom._run.threads import Runner, split_rows
from lissom._run.validation import InputError, check_finite

BLOCK_SIZE = 2**17  # values, so that a block of rows stays in the cache
GRAM_BLOCK_ROWS = 2048  # the kernel divides these further
MIN_WEIGHT_DOMINANCE = 1e3  # below which it is ignored
MAX_TASKS = 16  # each holds a result as large as the Gram matrix


@dataclass(eq=False, repr=False)
class LinearProblem:
    """The valid rows of `sample` for some responses, with y centred, scaled and weighted."""

    sample: LinearData
    runner: Runner
    responses: Indices
    rows: Indices | None  # the indices of the valid rows; None if all are valid
    sqrt_w: Floats  # the square roots of their weights
    y: Floats  # (y - y_offset) / y_scale * sqrt_w
    y_offset: Floats
    y_scale: Floats
    is_weighted: bool

    @classmethod
    def from_sample(cls, sample: LinearData, responses: Indices, runner: Runner) -> Self:
        used = sample.get_used_mask(responses[0])
        rows = None if used.all() else np.flatnonzero(used)
        row_index = slice(None) if rows is None else rows
        w, y = sample.w[row_index], sample.target.take(responses, axis=1)[row_index]
        y_offset, y_scale = np.zeros(len(responses)), np.ones(len(responses))
        if sample.family.is_least_squares:
            low, high = y.min(axis=0), y.max(axis=0)
            if sample.has_intercept:
                y_offset = np.clip((w / w.sum()) @ y, low, high)
            else:
                low, high = np.minimum(low, 0), np.maximum(high, 0)
            y_scale = np.where(high > low, np.ldexp(1.0, np.frexp(high / 2 - low / 2)[1] - 1), 1.0)
        sqrt_w = np.sqrt(w)
        y /= y_scale
        y -= y_offset / y_scale
        y *= sqrt_w[:, None]
        is_weighted = bool((w != 1).any())
        return cls(sample, runner, responses, rows, sqrt_w, y, y_offset, y_scale, is_weighted)

    @property
    def n(self) -> int:
        return len(self.y)

    @property
    def coef_count(self) -> int:
        """The number of columns, including the intercept's."""
        return int(self.sample.x.shape[1])

    @property
    def weight_sum(self) -> float:
        return float(self.sqrt_w @ self.sqrt_w)

    @property
    def mean(self) -> Floats:
        """The fit of the intercept alone, which is rounding error since y is centred."""
        return np.asarray(self.sqrt_w @ self.y * (self.sample.has_intercept / self.weight_sum))

    @cached_property
    def weight_dominance(self) -> float:
        """The largest factor by which a few large weights inflate a column's sum of squares.

        Those rows are too few to determine the coefficients, but they set where a path starts. The
        other rows affect the fit only at penalties that are smaller by this factor.
        """
        sqrt_w, index = self.sqrt_w, -1 - min(self.coef_count, self.n // 2)
        if sqrt_w.max() ** 2 <= MIN_WEIGHT_DOMINANCE * sqrt_w.min() ** 2:
            return 1
        capped = np.minimum(sqrt_w, np.partition(sqrt_w, index)[index])
        w = np.column_stack([sqrt_w, capped]) ** 2
        squares = self.compute_moments(w)[1][:, 1:] * w.sum(axis=0)[:, None]
        dominance = float(np.nanmax(divide_or_nan(*squares), initial=1))
        return dominance if dominance > MIN_WEIGHT_DOMINANCE else 1

    def get_stored_rows(self, index: slice | Indices) -> Matrix:
        """Return the valid rows at `index`, which are sparse if X is."""
        return self.sample.x[index if self.rows is None else self.rows[index]]

    def get_rows(self, index: slice | Indices) -> Floats:
        return to_dense(self.get_stored_rows(index))

    def get_weighted_rows(self, index: slice | Indices) -> Floats:
        """Return the valid rows at `index`, each multiplied by the square root of its weight."""
        x = self.get_rows(index)
        return x * self.sqrt_w[index, None] if self.is_weighted else x

    def split_blocks(self, part: slice, block_rows: int | None = None) -> Iterator[slice]:
        block_rows = max(block_rows or BLOCK_SIZE // self.coef_count, 256)
        for start in range(part.start, part.stop, block_rows):
            poll_interrupt()
            yield slice(start, min(start + block_rows, part.stop))

    @property
    def stored_block_rows(self) -> int:
        """The block size for `get_stored_rows`. Slicing a sparse matrix has a large overhead."""
        scale = 16 if self.sample.is_sparse else 1
        return scale * BLOCK_SIZE * len(self.sample.y) // max(self.sample.x.size, 1)

    def map_reduce[T](
        self,
        task: Callable[[slice], T],
        cost: float,
        merge: Callable[[T, T], T] = operator.add,
        block_rows: int | None = None,
    ) -> T:
        """Reduce `task` over the row blocks in a fixed order. `cost` is in nanoseconds per row."""
        parts = split_rows(self.n, cost, cost * max(self.n / MAX_TASKS, block_rows or 256))

        def reduce_part(part: slice) -> T:
            return reduce(merge, map(task, self.split_blocks(part, block_rows)))

        return reduce(merge, self.runner.map(reduce_part, parts, "rows"))

    def compute_cross_products(self, index: slice | Indices) -> Floats:
        """Return `[X'WX, X'Wy]` for the rows at `index`."""
        indices = np.arange(index.start, index.stop) if isinstance(index, slice) else index
        x, rows = self.sample.x, indices if self.rows is None else self.rows[indices]
        if not isinstance(x, np.ndarray):
            x, rows = to_dense(x[rows]), np.arange(len(rows))
        return compute_gram(x, rows, np.arange(x.shape[1]), self.sqrt_w[index], self.y[index])

    def compute_rss(self, rows: Indices, response: int, level: Floats, coef: Floats) -> Floats:
        """Return the RSS of `rows`, for each value of `level` and row of `coef`."""
        beta, rss = np.column_stack([level, coef]), np.zeros(len(coef))
        for block in self.split_blocks(slice(0, len(rows))):
            fitted = beta @ self.get_weighted_rows(rows[block]).T
            rss += np.sum((self.y[rows[block], response] - fitted) ** 2, axis=1)
        return rss

    def compute_moments(self, w: Floats) -> tuple[Floats, Floats]:
        """Return the columns' variances and mean squares, in a row for each column of weights."""

        def sum_powers(rows: slice) -> Floats:
            x: Any = self.get_stored_rows(rows)
            with np.errstate(all="ignore"):
                return np.array([x.T @ w[rows], (x * x).T @ w[rows]])

        size = self.sample.x.size / len(self.sample.y)
        block_rows = self.stored_block_rows
        sums = self.map_reduce(sum_powers, 10 + size * (1 + w.shape[1] / 5), block_rows=block_rows)
        mean, mean_square = (sums / w.sum(axis=0)).transpose(0, 2, 1).copy()
        self.check_column_scales(mean_square.max(axis=0) * self.weight_sum)
        variance = mean_square - mean**2
        return np.where(variance > 1e-13 * mean_square, variance, 0), mean_square

    def check_column_scales(self, squares: Floats) -> None:
        """Raise InputError if a column's sum of squares is near overflow or underflow."""
        with np.errstate(over="ignore"):
            mean_squares = squares / self.weight_sum
        columns = np.flatnonzero(~((mean_squares >= 1e-200) & (mean_squares <= 1e200)))
        if len(columns):
            x = self.sample.x[:, columns]
            is_nonzero = ((x if self.rows is None else x[self.rows]) != 0).sum(axis=0) > 0
            for j in columns[is_nonzero][:1]:
                name = self.sample.predictors.names[j - 1]
                raise InputError(
                    f"The range of column {name!r} must be between 1e-100 and 1e100. Rescale it."
                )


def compute_gram(
    x: Floats, rows: Indices, columns: Indices, sqrt_w: Floats, y: Floats | None = None
) -> Floats:
    """Return `[X'WX, X'Wy]` of some rows and columns of `x`. `y` already includes `sqrt_w`."""
    y = np.empty((len(rows), 0)) if y is None else np.ascontiguousarray(y)
    out = np.empty((len(columns), len(columns) + y.shape[1]))
    gram.compute_products(np.ascontiguousarray(x), rows, columns, sqrt_w, y, out)
    return out


def map_by_cost[S, T](
    runner: Runner, task: Callable[[S], T], items: Sequence[S], cost: float
) -> list[T]:
    """Apply `task` to each fold or block, in parallel. `cost` is the total, in nanoseconds."""
    parts = split_rows(len(items), 1 + cost / max(len(items), 1))
    results = runner.map(lambda part: list(map(task, items[part])), parts, "folds")
    return [result for part in results for result in part]


def group_responses(sample: LinearData) -> tuple[StatusCodes, list[Indices]]:
    """Return each response's status, and the valid responses grouped by their missing rows."""
    y = sample.y if sample.w.all() else sample.y[sample.w > 0]
    is_missing = np.isnan(y)
    status = np.where(np.isinf(y).any(axis=0), Status.NON_FINITE, Status.OK).astype(np.int8)
    status[len(y) - is_missing.sum(axis=0) < 2] = Status.TOO_FEW_POINTS
    if not sample.layout.shape and status[0]:
        used = sample.get_used_mask(0)
        check_finite(np.where(used, sample.y[:, 0], 0), sample.layout.names.y)
        raise InputError(
            f"There is nothing to fit: {used.sum()} of the {len(used)} rows have no missing value "
            "(NaN) and a positive weight; at least 2 are required."
        )
    groups: dict[bytes, list[int]] = {}
    patterns = np.packbits(is_missing, axis=0).T
    for response in np.flatnonzero(status == 0).tolist():
        groups.setdefault(patterns[response].tobytes(), []).append(response)
    return status, [np.array(responses) for responses in groups.values()]
