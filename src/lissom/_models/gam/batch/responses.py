"""Reading a matrix of responses, and any weights and offsets that differ between them."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy from scipy.sparse import csr_array

from lissom._input.alignment import align_array, check_index_alignment, get_axes
from lissom._input.arguments import NamedArgument, is_column_list, read_numeric_argument
from lissom._input.arrays import is_sparse, read_numbers
from lissom._input.frames import Table, is_frame
from lissom._input.layout import Layout, Names
from lissom._kernels.records import Floats, Indices
from lissom._models.gam.model import GAMData
from lissom._run.threads import Runner, split_rows
from lissom._run.validation import InputError


class ResponseRows(NamedTuple):
    """As `ResponseChunk`, with the design's weights and offset. A gap has the weight 0."""

    y: Floats
    weights: Floats
    offsets: Floats


class ResponseChunk(NamedTuple):
    """Dense arrays with a row for each response, and a column for each row of the design."""

    y: Floats
    weights: Floats | None
    offsets: Floats | None

    def select(self, indices: Indices | slice) -> ResponseChunk:
        y, weights, offsets = self
        return ResponseChunk(
            y[indices],
            None if weights is None else weights[indices],
            None if offsets is None else offsets[indices],
        )

    def get_offsets(self, sample: GAMData) -> Floats | None:
        return sample.offset if self.offsets is None else self.offsets

    def fill_gaps(self, sample: GAMData) -> ResponseRows:
        """A gap gets another y of its response, so that every term of the deviance is finite."""
        weights = sample.w if self.weights is None else self.weights
        offsets = np.broadcast_to(
            0.0 if (o := self.get_offsets(sample)) is None else o, self.y.shape
        )
        weights = np.broadcast_to(1.0 if weights is None else weights, self.y.shape)
        is_used = (weights > 0) & ~np.isnan(self.y) & ~np.isnan(offsets)
        if is_used.all():
            return ResponseRows(self.y, np.ascontiguousarray(weights), offsets)
        first_y = np.take_along_axis(self.y, is_used.argmax(axis=1, keepdims=True), 1)
        return ResponseRows(
            np.where(is_used, self.y, first_y),
            np.where(is_used, weights, 0),
            np.where(is_used, offsets, 0),
        )


@dataclass(frozen=True, eq=False)
class ResponseMatrix:
    """Copies with a row for each response, and a column for each input row. `y` may be CSR."""

    y: Any
    weights: Floats | None
    offsets: Floats | None
    layout: Layout

    def get_chunk(self, responses: slice, rows: Indices | None) -> ResponseChunk:
        y = self.y[responses]
        y = y if isinstance(y, np.ndarray) else y.astype(np.float64).toarray()
        others = (
            None if each is None else each[responses] for each in (self.weights, self.offsets)
        )
        arrays = (
            each if each is None or rows is None else each.take(rows, 1) for each in (y, *others)
        )
        return ResponseChunk._make(arrays)


def is_matrix(value: object) -> bool:
    """Whether weights or an offset have a column for each response."""
    return is_frame(value) or (not isinstance(value, str) and np.ndim(value) == 2)  # type: ignore[arg-type]


def read_response_matrix(
    y: Any, weights: Any, offset: Any, table: Table, runner: Runner
) -> ResponseMatrix:
    """`weights` and `offset` are matrices or None. A list of names selects columns of `table`."""
    labels: NDArray[Any] | None = None
    if is_column_list(y, table):
        labels = np.fromiter(y, object)
        values = np.array([read_numbers(table[name], f"y (column {name!r})") for name in y]).T
    else:
        labels = np.fromiter(Table(y, "y").names, object) if is_frame(y) else None
        values = y if is_sparse(y) else read_numbers(y, "y")
    if values.ndim != 2 or not values.shape[1] or values.dtype.kind not in "fiub":
        raise InputError(
            f"y must hold numbers in the shape (rows, responses), but has the shape {values.shape} "
            f"and the dtype {values.dtype}. Name a single response in the formula instead."
        )
    first_column = {f"column {name!r}": table[name] for name in table.names[:1]}
    check_index_alignment(first_column | {"y": y, "weights": weights, "offset": offset})
    weight_matrix, offset_matrix = [
        None if value is None else _transpose(_read_like_y(value, name, y, values.shape), runner)
        for name, value in (("weights", weights), ("offset", offset))
    ]
    layout = Layout(
        values.shape[1:], values.shape[0], labels=labels, names=Names(library=table.library)
    )
    return ResponseMatrix(_transpose(values, runner), weight_matrix, offset_matrix, layout)


def _read_like_y(value: Any, name: str, y: Any, shape: tuple[int, ...]) -> NDArray[Any]:
    values = read_numeric_argument(
        NamedArgument(value.toarray() if is_sparse(value) else value, name)
    )
    if values.shape != shape:
        raise InputError(
            f"{name} must have the shape {shape[:1]}, or {shape} as y has, but has {values.shape}."
        )
    axes, y_axes = get_axes(value), get_axes(y)
    return align_array(values, axes, y_axes, name) if axes and y_axes else values


def _transpose(matrix: Any, runner: Runner) -> Any:
    """Return a copy with each column contiguous. A sparse one keeps its dtype, to save memory."""
    if is_sparse(matrix):
        return csr_array(matrix.T.tocsr(copy=True))
    target = np.empty(matrix.shape[::-1])
    runner.map(
        lambda columns: np.copyto(target[columns], matrix[:, columns].T),
        split_rows(len(target), 2 * len(matrix) + 1),
    )
    return target
