"""Reading the arguments of a curve-fitting function into a `Batch`."""

from collections.abc import Callable
from math import prod
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray
lazy from scipy.sparse import csr_array

from lissom._input.alignment import (
    LabelledAxis,
    align_array,
    check_index_alignment,
    check_row_axes,
    get_axes,
    is_data_array,
    is_default_index,
    transpose_axes,
)
from lissom._input.arguments import (
    NamedArgument,
    is_column_list,
    read_numeric_argument,
    resolve_argument,
    resolve_key_columns,
)
from lissom._input.arrays import is_sparse, read_numbers, read_values
from lissom._input.batch import Batch
from lissom._input.frames import Table, get_library, is_frame
from lissom._input.groups import Groups, group_by_code
from lissom._input.layout import Layout, Names
from lissom._input.sorting import compute_sort_order, sort_curves
from lissom._input.time_encoding import TimeEncoding
from lissom._kernels.core import preprocessing
from lissom._kernels.records import CURVE_STATISTICS_DTYPE, Floats, Indices
from lissom._run.status import Status
from lissom._run.threads import Runner, split_curves, split_rows
from lissom._run.validation import (
    WEIGHT_LIMIT,
    X_SPAN_LIMIT,
    InputError,
    check_finite,
    check_magnitude,
    validate_integer,
)

ARRAY_NAMES = Names(library="numpy")
ONLY_CURVE = slice(0, 1)

type Array = NDArray[Any]
type Reader = Callable[[Any, str], Array]  # called with a value and its label


def read_batch(
    x: Any,
    y: Any,
    weights: Any,
    by: Any,
    data: Any,
    axis: Any,
    runner: Runner,
    offset: Any = None,
    read_y: Reader = read_numbers,
    time_encoding: TimeEncoding | None = None,
) -> Batch:
    """Copy and sort the curves, and compute their statistics.

    An invalid curve raises InputError if it is the only one, and otherwise gets a status.
    """
    runner = runner.quiet
    has_options = not weights is by is data is axis is offset is time_encoding is None
    if not has_options and read_y is read_numbers and _is_plain_curve(x, y):
        # There are no names, labels or times to resolve, which would dominate a short fit.
        batch = _read_array_batch({"x": x, "y": y}, 0, runner)
        if not preprocessing.compute_curve_statistics(batch.get_rows(ONLY_CURVE)):
            return batch

    table = None if data is None else Table(data)
    y_axes: tuple[LabelledAxis, ...]
    if table is not None and is_column_list(y, table):
        check_index_alignment({f"column {name!r}": table[name] for name in y})
        labels: Array | None = np.fromiter(y, object)
        y_axes = (get_axes(table[y[0]]) or (LabelledAxis(),))[0], LabelledAxis(None, labels)
        matrix = np.array([read_y(table[name], f"y (column {name!r})") for name in y]).T
        y_argument, axis = NamedArgument(matrix, "y"), 0 if axis is None else axis
    else:
        y_argument = resolve_argument(y, "y", table)
        labels = np.fromiter(Table(y, "y").names, object) if is_frame(y) else None
        y_axes = get_axes(y_argument.value)
    arguments = {"x": resolve_argument(x, "x", table), "y": y_argument}
    keys = {} if by is None else resolve_key_columns(by, table)

    times = read_values(arguments["x"].value, arguments["x"].label)
    time_encoding = time_encoding or TimeEncoding.from_values(times, "x")
    columns = {"x": time_encoding.encode(times, "x"), "y": _read_y(y_argument, read_y)}
    for name, value in (("offset", offset), ("weights", weights)):
        if value is not None:
            arguments[name] = resolve_argument(value, name, table)
            columns[name] = read_numeric_argument(arguments[name])
    axis = _resolve_axis(axis, y_argument.value, columns["y"].ndim)
    has_labels = len(arguments) > 2 and any(get_axes(each.value) for each in arguments.values())
    if y_axes or keys or has_labels:
        _match_labels(arguments, columns, keys, y_axes, axis)

    if by is None:
        batch = _read_array_batch(columns, axis, runner)
    else:
        batch = _read_grouped_batch(columns, keys, runner)
    invalid_counts = runner.map(
        lambda curves: preprocessing.compute_curve_statistics(batch.get_rows(curves)),
        split_curves(batch.starts, 0.5),
    )
    layout = batch.layout
    if axis == 1 and labels is not None:
        labels = np.fromiter(y.index, object) if get_library(y) == "pandas" else None
    layout.time_encoding, layout.labels = time_encoding, labels
    layout.names = _collect_names(arguments, layout.groups, table)
    if y_axes and is_data_array(y_argument.value) and by is None:
        layout.set_dimensions(y_axes)
    if not layout.shape and invalid_counts[0]:
        _raise_invalid_curve(batch, columns, arguments)
    return batch


def _is_plain_curve(x: object, y: object) -> bool:
    if type(x) is not np.ndarray or type(y) is not np.ndarray:
        return False
    return y.ndim == 1 and x.dtype.kind in "fi" and y.dtype.kind in "fi"


def _collect_names(
    arguments: dict[str, NamedArgument], groups: Groups | None, table: Table | None
) -> Names:
    x, y = arguments["x"], arguments["y"]
    zones = {} if groups is None else dict(zip(groups.names, groups.zones or (), strict=True))
    zoned = tuple(item for item in zones.items() if item[1]) if zones else ()
    if table is None:
        return Names(x.name, y.name, get_library(y.value), zoned)
    non_text = [n for n in table.names if not isinstance(n, str) and str(n) in (x.name, *zones)]
    originals = np.fromiter(non_text, object) if non_text else None
    return Names(x.name, y.name, table.library, zoned, originals)


def _read_y(argument: NamedArgument, read: Reader) -> Any:
    y = argument.value
    if type(y) is not np.ndarray and is_sparse(y):
        if y.ndim == 2 and y.dtype.kind in "fiub":
            return y
        y = y.toarray()
    y = read(y, argument.label)
    if y.ndim == 0:
        raise InputError(f"{argument.label} must have a value for each x, but is a scalar.")
    return y


def _resolve_axis(axis: Any, y: Any, ndim: int) -> int:
    if type(y) is not np.ndarray and get_library(y) == "xarray":
        if (axis is None and ndim > 1) or (isinstance(axis, str) and axis not in y.dims):
            raise InputError(f"axis must be one of y's dimensions {y.dims}, but got {axis!r}.")
        axis = y.dims.index(axis) if isinstance(axis, str) else axis
    if axis is None:
        return 0 if is_frame(y) else ndim - 1
    return validate_integer(axis, "axis", -ndim, ndim - 1) % ndim


def _match_labels(
    arguments: dict[str, NamedArgument],
    columns: dict[str, Array],
    keys: dict[str, Any],
    y_axes: tuple[LabelledAxis, ...],
    axis: int,
) -> None:
    """Reorder the curves of `columns` to those of y, and check that all rows have its labels."""
    ndim = columns["y"].ndim
    expected = list(y_axes)
    row_axes = {}
    for name, argument in arguments.items():
        axes = list(y_axes if name == "y" else get_axes(argument.value))
        if len(axes) == ndim > 1:
            expected = expected or axes  # if y has no labels, the first argument that has some
            columns[name], axes = transpose_axes(columns[name], axes, expected, name)
            curve_axes = [*axes[:axis], LabelledAxis(axes[axis].dimension), *axes[axis + 1 :]]
            columns[name] = align_array(columns[name], curve_axes, expected, name)
            row_axes[name] = axes[axis]
        elif len(axes) == 1:
            # Beside the column names of a frame, the default index of a Series is positional.
            along_columns = axis == 1 and is_frame(arguments["y"].value) and not axes[0].dimension
            if not (along_columns and is_default_index(axes[0].labels)):
                row_axes[name] = axes[0]
    key_axes = {f"by ({name!r})": get_axes(column) for name, column in keys.items()}
    check_row_axes(row_axes | {name: axes[0] for name, axes in key_axes.items() if axes})


def _read_array_batch(columns: dict[str, Array], axis: int, runner: Runner) -> Batch:
    y = columns["y"]
    length, shape = y.shape[axis], y.shape[:axis] + y.shape[axis + 1 :]
    curve_count = prod(shape)
    for name, column in columns.items():
        if column.shape != y.shape and column.shape != (length,):
            along = f"({length},), along axis {axis}, or " if shape else ""
            matching_axes = [d for d, size in enumerate(y.shape) if column.shape == (size,)]
            raise InputError(
                f"{name} must have the shape {along}{y.shape}, as y has, but has {column.shape}."
                + (f" Did you mean axis={matching_axes[0]}?" if matching_axes else "")
            )
    if curve_count * length == 0:
        raise InputError(f"There is nothing to fit: y is empty, with the shape {y.shape}.")
    starts = np.arange(0, curve_count * length + 1, length, dtype=np.int64)
    x, order = _sort_x(columns["x"], axis, starts, runner)
    w, offset = _copy_weights_and_offset(columns, axis, order, runner)
    layout = Layout(shape, length, axis, order, names=ARRAY_NAMES)
    if isinstance(y, np.ndarray):
        y = _copy_curves(y, axis, order, runner)
    elif len(x) != length:
        raise InputError("A sparse y needs one x for all its curves.")
    else:
        y = csr_array(y if axis == 1 else y.T, dtype=float, copy=True)
        y = y if order is None else y[:, order]
    return Batch(x, y, w, starts, np.empty(curve_count, CURVE_STATISTICS_DTYPE), layout, offset)


def _sort_x(
    user_x: Array, axis: int, starts: Indices, runner: Runner
) -> tuple[Floats, Indices | None]:
    x = _copy_curves(user_x, axis, None, runner)
    if user_x.ndim == 1:
        order = compute_sort_order(x)
        return (x, None) if order is None else (_copy_curves(x, 0, order, runner), order)
    if preprocessing.is_sorted(x, starts):
        return x, None
    order = np.tile(np.arange(starts[1]), len(starts) - 1)
    sort_curves(x, starts, order, runner)
    return x, order


def _copy_curves(array: Array, axis: int, order: Indices | None, runner: Runner) -> Floats:
    """Return a flat float64 copy, with the curves concatenated and their rows in `order`."""
    if array.ndim == 1:
        if order is None:
            return array.astype(np.float64)
        if len(order) < 50_000:
            return array[order].astype(np.float64, copy=False)
        flat = np.empty(len(order))
        runner.map(
            lambda rows: np.copyto(flat[rows], array[order[rows]]), split_rows(len(order), 4)
        )
        return flat
    length = array.shape[axis]
    source = np.moveaxis(array, axis, -1).reshape(-1, length)
    target = np.empty(source.shape)

    def copy_part(curves: slice) -> None:
        if order is None:
            target[curves] = source[curves]
        elif len(order) == length:
            target[curves] = source[curves].take(order, axis=1)
        else:
            indices = order.reshape(-1, length)[curves]
            target[curves] = np.take_along_axis(source[curves], indices, 1)

    runner.map(copy_part, split_rows(len(source), length))
    return target.ravel()


def _copy_weights_and_offset(
    columns: dict[str, Array], axis: int, order: Indices | None, runner: Runner
) -> tuple[Floats | None, Floats | None]:
    """Copy the weights and the offset. A NaN or infinite offset is also stored as the weight."""
    w = _copy_curves(columns["weights"], axis, order, runner) if "weights" in columns else None
    offset = _copy_curves(columns["offset"], axis, order, runner) if "offset" in columns else None
    if offset is None or np.isfinite(offset).all():
        return w, offset
    size = max(len(offset), 0 if w is None else len(w))
    w, row_offsets = np.resize(1.0 if w is None else w, size), np.resize(offset, size)
    return np.where((w > 0) & ~np.isfinite(row_offsets), abs(row_offsets), w), offset


def _read_grouped_batch(columns: dict[str, Array], keys: dict[str, Any], runner: Runner) -> Batch:
    groups, codes = Groups.from_columns(keys)
    for name, column in columns.items():
        if column.shape != codes.shape:
            raise InputError(
                f"With by, {name} must be 1-D with a value for each of the {len(codes)} keys, "
                f"but has the shape {column.shape}."
            )
    if not len(groups):
        raise InputError("There is nothing to fit: by holds no key.")
    starts, order = group_by_code(codes, len(groups))
    x = _copy_curves(columns["x"], 0, order, runner)
    sort_curves(x, starts, order, runner)
    y = _copy_curves(columns["y"], 0, order, runner)
    w, offset = _copy_weights_and_offset(columns, 0, order, runner)
    layout = Layout((len(groups),), len(codes), order=order, groups=groups)
    return Batch(x, y, w, starts, np.empty(len(groups), CURVE_STATISTICS_DTYPE), layout, offset)


def _raise_invalid_curve(
    batch: Batch, columns: dict[str, Array], arguments: dict[str, NamedArgument]
) -> NoReturn:
    """Raise InputError with the cause of the status of the batch's only curve."""
    stats = batch.stats[0]
    if stats["n"] == 0:
        raise InputError("There is nothing to fit: every row is missing (NaN) or has weight 0.")
    if stats["status"] == Status.TOO_FEW_POINTS:
        raise InputError(
            f"A curve needs at least two distinct x, but all {stats['n']} usable rows have "
            f"x = {batch.layout.time_encoding.decode(stats['x_min'])}."
        )
    is_missing = np.isnan(np.array(list(columns.values()))).any(axis=0)
    used_mask = ~is_missing & (columns.get("weights", 1) > 0)
    for name, column in columns.items():
        check_finite(np.where(used_mask, column, 0), arguments[name].label)
    x_span = float(stats["x_max"]) - float(stats["x_min"])
    check_magnitude(stats["w_max"], "The largest weight", WEIGHT_LIMIT)
    check_magnitude(x_span, f"The span of {arguments['x'].label}", X_SPAN_LIMIT)
    raise InputError(
        f"The data are out of range: x spans {x_span:.3g}, and {arguments['y'].label} runs from "
        f"{stats['y_min']:.3g} to {stats['y_max']:.3g}. Rescale the data."
    )
