"""Reading the points of a prediction, and restoring its results to their shape."""

from dataclasses import dataclass
from math import prod
from typing import Any, override

import numpy as np
from numpy.typing import NDArray

from lissom._input.alignment import (
    LabelledAxis,
    align_array,
    check_index_alignment,
    check_row_axes,
    get_axes,
    transpose_axes,
)
from lissom._input.arguments import resolve_argument, resolve_key_columns
from lissom._input.arrays import read_floats, read_values
from lissom._input.batch import Batch
from lissom._input.frames import Table
from lissom._input.groups import Groups, group_by_code
from lissom._input.layout import Layout
from lissom._kernels.records import Floats, Indices, QueryPoints
from lissom._run.limits import check_array_size
from lissom._run.status import emit_fit_warning
from lissom._run.validation import InputError


@dataclass(eq=False)
class PredictionQuery:
    """The points of a prediction. Results are flat, by curve, until `reshape_result`."""

    points: QueryPoints
    user_x: NDArray[Any]  # the caller's x; with paired=True, its axis comes last
    shape: tuple[int, ...]  # of the results, curves first
    axes: tuple[int, ...] = ()  # the output positions of the last dimensions of `shape`
    order: Indices | None = None  # with keys: the caller's row of each point
    keys: dict[str, Any] | None = None
    table: Table | None = None
    x_axes: tuple[LabelledAxis, ...] = ()  # of x; with paired=True, only that of its points
    layout: Layout | None = None  # without keys: it labels the other axes of a result
    offset: Floats | None = None  # the default, for each point

    def reshape_result(self, flat: Floats) -> Any:
        """Restore flat per-point values to the output shape and order."""
        if self.order is not None:
            values = np.full(self.shape, np.nan)
            values[self.order] = flat
            return values
        values = flat.reshape(self.shape)
        if not self.axes:
            return values[()]
        return np.moveaxis(values, range(-len(self.axes), 0), self.axes)

    def repeat_per_point(self, per_curve: Floats) -> Floats:
        return np.repeat(per_curve, np.diff(self.points.starts))

    def read_per_point(self, value: Any, argument: str) -> Floats:
        """Broadcast an argument that is scalar, or shaped like x or the result, to each point."""
        resolved = resolve_argument(value, argument, self.table)
        values = read_floats(resolved.value, resolved.label)
        axes = get_axes(resolved.value)
        if len(axes) == len(self.x_axes) == 1:
            check_row_axes({"x": self.x_axes[0], argument: axes[0]})
        elif axes:
            expected = self.x_axes
            if self.layout is not None and len(axes) == len(self.shape):
                point_ndim = len(self.shape) - len(self.layout.shape)
                expected = _insert_axes(self.layout, self.x_axes or (LabelledAxis(),) * point_ndim)
            values = align_array(values, axes, expected, argument)
        is_x_shared = len(self.points.x) != self.points.starts[-1]
        is_like_x = is_x_shared and values.shape == self.user_x.shape
        if self.axes and values.ndim == len(self.shape) and not is_like_x:
            values = np.moveaxis(values, self.axes, range(-len(self.axes), 0))
        if values.shape not in ((), self.user_x.shape, self.shape):
            raise InputError(
                f"{argument} must be one number, or be shaped like x or like the result, but has "
                f"the shape {np.shape(resolved.value)}."
            )
        flat = np.broadcast_to(values, self.shape).ravel()
        return flat if self.order is None else flat[self.order]


class RowQuery(PredictionQuery):
    """The rows of a fit. Results and per-point arguments are shaped like y."""

    layout: Layout

    @override
    def reshape_result(self, flat: Floats) -> Any:
        return np.array(self.layout.reshape_per_row(flat))

    @override
    def read_per_point(self, value: Any, argument: str) -> Floats:
        row_count, layout = int(self.points.starts[-1]), self.layout
        indices = layout.reshape_per_row(np.arange(row_count, dtype=np.float64), -1)
        values = read_floats(value, argument)
        if values.shape == (layout.length,) and layout.groups is None:
            values = values.reshape(-1, *[1] * (len(layout.shape) - layout.axis))
        elif values.shape not in ((), indices.shape):
            raise InputError(
                f"{argument} must be one number, or be shaped like x or like y, but has the shape "
                f"{values.shape}."
            )
        flat = np.empty(row_count + 1)  # the last entry takes the rows that have no key
        flat[indices.astype(np.int64)] = values
        return flat[:-1]


def build_row_query(batch: Batch) -> RowQuery:
    batch.check_dense_size("a prediction at its rows")
    offset = None if batch.offset is None else np.resize(batch.offset, batch.row_count)
    points, shape = QueryPoints(batch.x, batch.starts), (batch.row_count,)
    return RowQuery(points, batch.x, shape, layout=batch.layout, offset=offset)


def read_query(layout: Layout, x: Any, data: Any, by: Any, paired: bool) -> PredictionQuery:
    table = None if data is None else Table(data)
    if table is not None:
        x = layout.names.x if x is None else x
        if by is None and layout.groups is not None:
            names = layout.groups.names
            by = names[0] if len(names) == 1 else {name: table[name] for name in names}
    elif x is None:
        raise TypeError("Give the points as x, or a table that holds them as data=.")
    resolved = resolve_argument(x, "x", table)
    values = read_values(resolved.value, resolved.label)
    axes = get_axes(resolved.value)
    if by is None:
        query = (_build_paired_query if paired else _build_shared_query)(layout, values, axes)
    elif paired:
        raise InputError("Give by or paired=True, not both.")
    else:
        keys = resolve_key_columns(_expand_keys(layout, by, table, values.size), table)
        labelled_keys = {f"by ({name!r})": key for name, key in keys.items()}
        check_index_alignment({"x": resolved.value} | labelled_keys)
        query = _build_keyed_query(layout, values, keys)
        query.x_axes = next(filter(None, map(get_axes, (resolved.value, *keys.values()))), ())
    query.table = table
    return query


def _expand_keys(layout: Layout, by: Any, table: Table | None, row_count: int) -> Any:
    """Repeat a scalar key for every row, and split tuple keys into a column for each part."""
    names = layout.groups.names if layout.groups else ()
    is_tuple_key = isinstance(by, tuple) and len(by) == len(names) > 1
    if table is None and (np.isscalar(by) or hasattr(by, "toordinal") or is_tuple_key):
        by = [by] * row_count
    if len(names) > 1 and isinstance(by, list | np.ndarray) and set(map(type, by)) == {tuple}:
        return dict(zip(names, zip(*by, strict=True), strict=True))
    return by


def _encode_points(layout: Layout, x: NDArray[Any]) -> Floats:
    return np.ascontiguousarray(layout.time_encoding.encode(x, "x"), np.float64).ravel()


def _build_points(layout: Layout, x: NDArray[Any], point_count: int) -> QueryPoints:
    count = prod(layout.shape)
    hint = "Predict in parts, or give each curve separate points with by= or paired=True."
    check_array_size(count * point_count, "The result", hint)
    return QueryPoints(
        _encode_points(layout, x), np.arange(count + 1, dtype=np.int64) * point_count
    )


def _build_shared_query(
    layout: Layout, x: NDArray[Any], x_axes: tuple[LabelledAxis, ...]
) -> PredictionQuery:
    is_last = layout.groups is not None or layout.axis == len(layout.shape)
    axes = () if is_last else tuple(range(layout.axis, layout.axis + x.ndim))
    points = _build_points(layout, x, x.size)
    return PredictionQuery(points, x, layout.shape + x.shape, axes, x_axes=x_axes, layout=layout)


def _insert_axes(layout: Layout, point_axes: tuple[LabelledAxis, ...]) -> tuple[LabelledAxis, ...]:
    """The axes of a result: those of the curves, and `point_axes` in place of the axis of y."""
    curve_axes, axis = layout.curve_axes, layout.axis if layout.groups is None else 1
    return curve_axes[:axis] + point_axes + curve_axes[axis:]


def _build_paired_query(
    layout: Layout, x: NDArray[Any], x_axes: tuple[LabelledAxis, ...]
) -> PredictionQuery:
    axis = layout.axis if layout.groups is None else 1
    if len(x_axes) == len(layout.shape) + 1:
        result_axes = _insert_axes(layout, (LabelledAxis(),))
        x, axes = transpose_axes(x, x_axes, result_axes, "x")
        x = align_array(x, axes, result_axes, "x")
        x_axes = (axes[axis],)
    if x.ndim != len(layout.shape) + 1 or x.shape[:axis] + x.shape[axis + 1 :] != layout.shape:
        expected_shape = ", ".join(map(str, (*layout.shape[:axis], "any", *layout.shape[axis:])))
        raise InputError(
            f"With paired=True, x must have the shape ({expected_shape}), but has {x.shape}."
        )
    moved_x = np.moveaxis(x, axis, -1)
    points = _build_points(layout, moved_x, x.shape[axis])
    return PredictionQuery(points, moved_x, moved_x.shape, (axis,), x_axes=x_axes, layout=layout)


def _build_keyed_query(layout: Layout, x: NDArray[Any], keys: dict[str, Any]) -> PredictionQuery:
    groups = layout.groups
    if groups is None:
        raise InputError("by needs a fit that was made with by. For a batch, use paired=True.")
    if set(keys) == set(groups.names):
        keys = {name: keys[name] for name in groups.names}
    if len(keys) != len(groups.names) or any(
        name != expected and name in groups.names
        for name, expected in zip(keys, groups.names, strict=True)
    ):
        raise InputError(f"by must give the keys {groups.names}, but gives {tuple(keys)}.")
    keys = dict(zip(groups.names, keys.values(), strict=True))
    query_groups, codes = Groups.from_columns(keys)
    if x.shape not in ((), codes.shape):
        raise InputError(
            f"x must have a value for each of the {len(codes)} keys, but has {x.shape}."
        )
    curve_indices = np.append(groups.get_indices(query_groups), -1)
    if unknown := query_groups.keys[curve_indices[:-1] < 0].tolist():
        emit_fit_warning(
            f"{len(unknown)} key(s) were not fitted and give NaN, such as {unknown[0]!r}."
        )
    starts, order = group_by_code(curve_indices[codes], len(groups))
    points = QueryPoints(_encode_points(layout, np.broadcast_to(x, codes.shape)[order]), starts)
    return PredictionQuery(points, x, codes.shape, order=order, keys=keys)
