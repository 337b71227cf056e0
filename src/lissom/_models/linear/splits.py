"""The folds of `ridge` and `lasso`: seeded ones, or those that the caller gives as `cv`."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from lissom._input.alignment import check_index_alignment
from lissom._input.groups import factorize
from lissom._kernels.records import Indices
from lissom._models.folds import assign_folds
from lissom._models.linear.data import LinearData
from lissom._models.linear.problem import LinearProblem
from lissom._models.linear.row_order import order_rows
from lissom._run.validation import InputError, validate_integer
from lissom._typing import ArrayLike, MatrixLike


@runtime_checkable
class Splitter(Protocol):
    """A cross-validator of scikit-learn."""

    def split(self, X: Any, y: Any, /) -> Iterable[tuple[ArrayLike, ArrayLike]]: ...


type FoldsLike = int | ArrayLike | Splitter | Iterable[tuple[ArrayLike, ArrayLike]]


class Fold(NamedTuple):
    """Ascending row indices. In K-fold cross-validation the two are equal."""

    test: Indices  # the rows that are scored
    excluded: Indices  # the rows that are not fitted


def is_partition(folds: list[Fold], row_count: int) -> bool:
    """Return whether each row is held out by exactly one fold, and fitted by all others."""
    if not folds or not all(np.array_equal(*fold) for fold in folds):
        return False
    counts = np.bincount(np.concatenate([fold.test for fold in folds]), minlength=row_count)
    return bool((counts == 1).all())


def read_folds(cv: Any, user_x: MatrixLike, sample: LinearData) -> int | list[Fold]:
    """Return the number of seeded folds, or the caller's folds of the input rows."""
    if isinstance(cv, str) or not isinstance(cv, Iterable | Splitter):
        return validate_integer(cv, "cv", 2)
    row_count = len(sample.y)
    if isinstance(cv, Splitter):
        # Stratified splitters reject NaN. The rows that have it are dropped from the folds later.
        y = np.where(np.isfinite(sample.y), sample.y, np.nanmin(sample.y))
        cv = cv.split(user_x, sample.reshape_like_y(y))
    if isinstance(cv, Iterator):
        cv = list(cv)
    if isinstance(cv, list | tuple) and all(isinstance(pair, list | tuple) for pair in cv):
        return [_read_split(pair, index, row_count) for index, pair in enumerate(cv)]
    check_index_alignment({"X": user_x, "cv": cv})
    codes, labels = factorize(cv, "cv")
    if codes.shape != (row_count,):
        raise InputError(
            f"cv must have a fold label for each of {row_count} rows; got {len(codes)}."
        )
    if (is_missing := (codes < 0) & (sample.w > 0)).any():
        raise InputError(f"cv has no fold label at position {is_missing.argmax()}.")
    return _build_partition(codes, len(labels))


def _read_split(pair: Any, index: int, row_count: int) -> Fold:
    if len(pair) != 2:
        raise InputError(
            f"Split {index} of cv must be a pair (train, test); got {len(pair)} items."
        )
    counts = []
    for rows in map(np.asarray, pair):
        if rows.dtype == bool and rows.shape == (row_count,):
            rows = np.flatnonzero(rows)
        is_index = rows.ndim == 1 and (rows.dtype.kind in "iu" or not rows.size)
        if not is_index or np.any((rows < 0) | (rows >= row_count)):
            raise InputError(f"Split {index} of cv must hold row indices below {row_count}.")
        counts.append(np.bincount(rows.astype(np.int64), minlength=row_count))
    if np.max(counts) > 1:
        raise InputError(f"Split {index} of cv repeats row {np.max(counts, axis=0).argmax()}.")
    return Fold(np.flatnonzero(counts[1]), np.flatnonzero(counts[0] == 0))


def _build_partition(codes: Indices, fold_count: int) -> list[Fold]:
    tests = (np.flatnonzero(codes == code) for code in range(fold_count))
    return [Fold(test, test) for test in tests]


def split_problem(
    problem: LinearProblem, cv: int | list[Fold], seed: int
) -> Iterator[tuple[LinearProblem, list[Fold]]]:
    """Yield subproblems with the folds of their valid rows."""
    if not isinstance(cv, int):
        yield problem, _restrict_folds(problem, cv)
        return
    fold_count = min(cv, problem.n)
    for subproblem, order in order_rows(problem):
        if not problem.sample.family.is_least_squares:
            # Stratify by y > 0. The rarer class comes first, so its counts differ by at most 1.
            is_positive = subproblem.y[order, 0] > 0
            is_common = is_positive == (is_positive.mean() > 0.5)
            order = order[np.argsort(is_common, stable=True)]
        codes = np.empty(problem.n, np.int64)
        codes[order] = assign_folds(problem.n, fold_count, seed)
        yield subproblem, _build_partition(codes, fold_count)


def _restrict_folds(problem: LinearProblem, folds: list[Fold]) -> list[Fold]:
    used = problem.sample.get_used_mask(problem.responses[0])
    indices = np.cumsum(used) - 1
    folds = [Fold(*(indices[rows[used[rows]]] for rows in fold)) for fold in folds]
    for index, fold in enumerate(folds):
        if len(fold.excluded) == problem.n and len(fold.test):
            raise InputError(f"Fold {index} of cv leaves no valid row to fit.")
    if not (folds := [fold for fold in folds if len(fold.test)]):
        raise InputError("cv holds out no valid row.")
    return folds
