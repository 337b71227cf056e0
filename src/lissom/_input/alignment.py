"""Matching the labelled axes of pandas objects, data frames and DataArrays."""

import datetime
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy import pandas as pd

from lissom._kernels.records import Indices
from lissom._run.validation import InputError

POSITIONAL_ADVICE = "Align them, or pass their .to_numpy() to pair them by position."


class LabelledAxis(NamedTuple):
    """One axis of an argument. Only xarray names its dimensions."""

    dimension: str | None = None
    labels: Any = None  # a pandas Index or a 1-D array


def _is_instance(value: Any, module: str, *type_names: str) -> bool:
    """`isinstance`, without importing the module."""
    return module in sys.modules and isinstance(
        value, tuple(getattr(sys.modules[module], name) for name in type_names)
    )


def is_data_array(value: Any) -> bool:
    return _is_instance(value, "xarray", "DataArray")


def get_axes(value: Any) -> tuple[LabelledAxis, ...]:
    """Return the axes of a labelled value, or () for an unlabelled one."""
    if type(value) is np.ndarray:
        return ()
    if _is_instance(value, "pandas", "Series", "DataFrame"):
        return tuple(LabelledAxis(None, index) for index in value.axes)
    if is_data_array(value):
        return tuple(LabelledAxis(str(dim), value.indexes.get(dim)) for dim in value.dims)
    if hasattr(type(value), "columns"):
        names = value.column_names if hasattr(type(value), "column_names") else value.columns
        return LabelledAxis(), LabelledAxis(None, np.fromiter(names, object))
    return ()


def normalize_key(key: Any) -> Any:
    """Give equal times of different libraries one hashable form; other keys are unchanged."""
    if isinstance(key, tuple):
        return tuple(map(normalize_key, key))
    if isinstance(key, np.datetime64 | datetime.date):
        return pd.Timestamp(key)
    return pd.Timedelta(key) if isinstance(key, np.timedelta64) else key


def find_labels(labels: Iterable[Any], keys: Iterable[Any]) -> Indices:
    """Return the index of each key in `labels`, or -1."""
    indices = {normalize_key(label): index for index, label in enumerate(labels)}
    return np.fromiter((indices.get(normalize_key(key), -1) for key in keys), np.int64)


def is_default_index(labels: Any) -> bool:
    """Whether the labels are 0, 1, 2 and so on, which pandas assigns to unlabelled data."""
    return _are_equal(labels, pd.RangeIndex(len(labels)))


def _are_equal(first: Any, second: Any) -> bool:
    first, second = (x if isinstance(x, pd.Index) else pd.Index(x) for x in (first, second))
    return bool(first.equals(second))


def check_index_alignment(columns: Mapping[str, Any]) -> None:
    """Raise InputError unless the first axes of all labelled values have the same labels."""
    check_row_axes({name: axes[0] for name, value in columns.items() if (axes := get_axes(value))})


def check_row_axes(axes: Mapping[str, LabelledAxis]) -> None:
    """Raise InputError unless the axes agree in their dimension names and their labels."""
    dimensions = {axis.dimension: name for name, axis in axes.items() if axis.dimension}
    if len(dimensions) > 1:
        (first, first_name), (second, second_name), *_ = dimensions.items()
        raise InputError(
            f"{first_name} lies along the dimension {first!r}, but {second_name} along "
            f"{second!r}. {POSITIONAL_ADVICE}"
        )
    labelled = {name: axis for name, axis in axes.items() if axis.labels is not None}
    _check_equal_labels({n: a for n, a in labelled.items() if not a.dimension}, "pandas indexes")
    if dimensions:
        # Beside a coordinate, a default pandas index is positional.
        explicit = {
            n: a for n, a in labelled.items() if a.dimension or not is_default_index(a.labels)
        }
        _check_equal_labels(explicit, "coordinates")


def _check_equal_labels(axes: Mapping[str, LabelledAxis], description: str) -> None:
    names = list(axes)
    for name in names[1:]:
        if not _are_equal(axes[name].labels, axes[names[0]].labels):
            raise InputError(
                f"{names[0]} and {name} have different {description}. {POSITIONAL_ADVICE}"
            )


def transpose_axes(
    array: NDArray[Any], axes: Sequence[LabelledAxis], expected: Sequence[LabelledAxis], name: str
) -> tuple[NDArray[Any], list[LabelledAxis]]:
    """Move named dimensions to their `expected` positions. The others keep their order."""
    dimensions = [axis.dimension for axis in axes]
    required = [axis.dimension for axis in expected if axis.dimension]
    if not any(dimensions) or not required or dimensions == required:
        return array, list(axes)
    if not set(required) <= set(dimensions):
        raise InputError(
            f"{name} must have the dimensions {tuple(required)}, but has {tuple(dimensions)}."
        )
    others = (index for index, dimension in enumerate(dimensions) if dimension not in required)
    order = [dimensions.index(a.dimension) if a.dimension else next(others) for a in expected]
    return array.transpose(order), [axes[index] for index in order]


def align_array(
    array: NDArray[Any], axes: Sequence[LabelledAxis], expected: Sequence[LabelledAxis], name: str
) -> NDArray[Any]:
    """Transpose and reorder an array, which has `axes`, to the `expected` dimensions and labels.

    The caller checks the shape: an array with another number of axes is returned unchanged.
    """
    if not axes or len(axes) != len(expected):
        return array
    array, axes = transpose_axes(array, axes, expected, name)
    for position, (axis, target) in enumerate(zip(axes, expected, strict=True)):
        if axis.labels is None or target.labels is None or _are_equal(axis.labels, target.labels):
            continue
        order = find_labels(axis.labels, target.labels)
        if np.array_equal(np.sort(order), np.arange(len(axis.labels))):
            array = array.take(order, position)
        elif axis.dimension or not is_default_index(axis.labels):
            raise InputError(
                f"The labels of {name} must hold the key of each curve or row, once: expected "
                f"{_format_labels(target.labels)}, got {_format_labels(axis.labels)}. "
                f"{POSITIONAL_ADVICE}"
            )
    return array


def _format_labels(labels: Any) -> str:
    return f"[{', '.join(map(str, labels[:5]))}{', ...' * (len(labels) > 5)}]"
