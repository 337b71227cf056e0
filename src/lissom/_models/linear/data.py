"""Reading and validating the training data of a linear model."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from scipy.sparse import csr_array, hstack

from lissom._glm.families import FAMILIES, Family
from lissom._input.alignment import check_index_alignment, get_axes, is_data_array
from lissom._input.arguments import read_row_argument, resolve_argument
from lissom._input.arrays import is_sparse, read_floats
from lissom._input.frames import Table, get_library, is_frame
from lissom._input.layout import Layout, Names
from lissom._kernels.core import preprocessing
from lissom._kernels.records import Floats
from lissom._models.linear.predictors import InputMatrix, Predictors, read_predictors
from lissom._result.prediction import read_row_values
from lissom._run.limits import MAX_PREDICTORS
from lissom._run.threads import Runner, split_rows
from lissom._run.validation import (
    WEIGHT_LIMIT,
    InputError,
    check_finite,
    check_magnitude,
    validate_boolean,
)
from lissom._typing import ArrayLike, MatrixLike

type Matrix = Floats | csr_array

MEDIAN_SAMPLE_SIZE = 15  # rows sampled for each column's median


@dataclass(eq=False, repr=False)
class LinearData:
    predictors: Predictors
    layout: Layout  # of the responses
    # [1, X - shift]; the shift avoids cancellation in cross products. Without an intercept, the
    # first column and the shift are 0.
    x: Matrix
    shift: Floats
    y: Floats  # a column for each response
    w: Floats  # 0 for the rows that no response can use
    family_name: str
    offset: Floats | None
    has_intercept: bool
    positive_label: str | None  # the label of y that is coded as 1

    @property
    def family(self) -> Family:
        return FAMILIES[self.family_name]

    @property
    def is_sparse(self) -> bool:
        return is_sparse(self.x)

    @cached_property
    def target(self) -> Floats:
        """What the solvers fit: y, less the offset of a least-squares fit."""
        if self.offset is None or not self.family.is_least_squares:
            return self.y
        return self.y - self.offset[:, None]

    def reshape_like_y(self, values: Floats) -> Floats:
        """Drop the response axis of `(rows, responses)` if the input y was 1-D."""
        return values if self.layout.shape else values[:, 0]

    def get_used_mask(self, response: int) -> NDArray[np.bool_]:
        return np.asarray((self.w > 0) & ~np.isnan(self.y[:, response]))


def to_dense(matrix: Matrix) -> Floats:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray("C")


def read_linear_data(
    user_x: MatrixLike,
    user_y: MatrixLike,
    weights: ArrayLike | None,
    user_offset: ArrayLike | None,
    family: Family,
    has_intercept: bool,
    is_penalized: bool,
    runner: Runner,
) -> LinearData:
    has_intercept = validate_boolean(has_intercept, "intercept")
    columns = user_x if isinstance(user_x, Mapping) else {}
    labelled = {f"column {name!r}": column for name, column in columns.items()}
    arguments = {"X": user_x, "y": user_y, "weights": weights, "offset": user_offset}
    check_index_alignment(labelled | arguments)
    x, predictors = read_predictors(user_x, not is_penalized, has_intercept)
    named_y, row_count = resolve_argument(user_y, "y", None), x.shape[0]
    numbers, positive_label = family.read_labelled_response(user_y, named_y.label)
    y = read_floats(numbers, named_y.label)
    if y.ndim not in (1, 2) or len(y) != row_count:
        raise InputError(
            f"y must have shape ({row_count},) or ({row_count}, responses); got {y.shape}."
        )
    if 0 in x.shape or not y.size:
        raise InputError(f"There is nothing to fit: X has the shape {x.shape}, and y {y.shape}.")
    if not is_sparse(x):
        check_predictor_count(x.shape)
    labels = np.fromiter(Table(user_y, "y").names, object) if is_frame(user_y) else None
    names = Names(y=named_y.name, library=get_library(user_x))
    layout = Layout(y.shape[1:], len(y), labels=labels, names=names)
    if is_data_array(user_y):
        layout.set_dimensions(get_axes(user_y))
    y = y.reshape(len(y), -1)
    w = np.where(np.isnan(y).all(axis=1), 0, _read_weights(weights, len(y)))
    offset = None
    if user_offset is not None:
        offset = np.full(row_count, read_row_values(user_offset, "offset", None, row_count))
        w[np.isnan(offset)] = 0
    shift = _compute_shift(x, w) if has_intercept else np.zeros(x.shape[1])
    shifted, complete = shift_rows(x, shift, has_intercept, runner)
    check_finite_rows(x, np.flatnonzero(~complete & (w > 0)), predictors)
    w[~complete] = 0
    if w.any():
        check_magnitude(w.max(), "The largest weight", WEIGHT_LIMIT)
    if not family.is_least_squares:
        values = y[np.isfinite(y) & (w > 0)[:, None]]
        if np.any((values < family.y_min) | (values > family.y_max)):
            raise family.make_domain_error(named_y.label, values.min(), values.max())
    return LinearData(
        predictors, layout, shifted, shift, y, w, family.name, offset, has_intercept, positive_label
    )


def check_predictor_count(shape: tuple[int, ...]) -> None:
    if min(shape) > MAX_PREDICTORS:
        raise InputError(f"min(X.shape) must be at most {MAX_PREDICTORS:,}; got {shape}.")


def _read_weights(weights: ArrayLike | None, row_count: int) -> Floats | float:
    if weights is None:
        return 1.0
    w = read_row_argument(resolve_argument(weights, "weights", None), row_count).astype(np.float64)
    check_finite(w, "weights")
    return np.nan_to_num(w)


def _compute_shift(x: InputMatrix, w: Floats) -> Floats:
    """Return a typical row. Of a sparse X, only the columns that are mostly nonzero are shifted."""
    if isinstance(x, np.ndarray):
        return _compute_median_row(x, w)
    shift = np.zeros(x.shape[1])
    columns = np.flatnonzero(2 * np.bincount(x.indices) > x.shape[0])
    shift[columns] = _compute_median_row(x[:, columns].toarray(), w)
    return shift


def _compute_median_row(x: NDArray[Any], w: Floats) -> Floats:
    """Return a weighted median of sampled complete rows. It shifts a constant column to 0."""
    if not w.any():
        return np.zeros(x.shape[1])
    fractions = (np.arange(MEDIAN_SAMPLE_SIZE) + 0.5) / MEDIAN_SAMPLE_SIZE
    if w.min() == w.max():
        rows = x[(fractions * len(w)).astype(np.int64)]
    else:
        cumulative = np.cumsum(w / w.max())
        rows = x[np.searchsorted(cumulative, fractions * cumulative[-1])]
    if not np.isfinite(rows).all():
        return _compute_median_row(x, w * np.isfinite(x).all(axis=1))
    return np.array(np.sort(rows, axis=0)[MEDIAN_SAMPLE_SIZE // 2], np.float64)


def shift_rows(
    x: InputMatrix, shift: Floats, has_intercept: bool, runner: Runner
) -> tuple[Matrix, NDArray[np.bool_]]:
    """Return `[has_intercept, x - shift]` and a mask of the finite rows. The others get NaN."""
    if not isinstance(x, np.ndarray):
        ones = csr_array(np.ones((x.shape[0], 1)))
        matrix = hstack([ones * has_intercept, x - ones @ csr_array(shift[None])], format="csr")
        matrix.data[np.isinf(matrix.data)] = np.nan
        return matrix, ~np.isnan(matrix @ np.zeros(matrix.shape[1]))
    shifted, complete = np.empty((len(x), 1 + len(shift))), np.empty(len(x), bool)

    def shift_block(rows: slice) -> None:
        block = np.ascontiguousarray(x[rows], np.float64)
        preprocessing.shift_rows(block, shift, shifted[rows], complete[rows])
        if not has_intercept:
            shifted[rows, 0] = 0

    runner.quiet.map(shift_block, split_rows(len(x), 5 + len(shift)), "rows")
    return shifted, complete


def check_finite_rows(x: InputMatrix, rows: NDArray[Any], predictors: Predictors) -> None:
    """Reject those of the non-finite `rows` that have no NaN; the others count as missing."""
    infinite_rows = rows[~np.isnan(abs(x[rows]).sum(axis=1))]
    if len(infinite_rows):
        row = infinite_rows[0]
        column = int(abs(to_dense(x[[row]])).argmax())
        raise InputError(
            f"X must be finite, but has {x[row, column]} at position ({row}, {column}), in the "
            f"column {predictors.names[column]!r}. Use NaN for a missing value."
        )
