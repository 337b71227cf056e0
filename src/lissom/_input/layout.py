"""The shape, order and labels of the input curves, which results are restored to."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from numbers import Number
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lissom._input.alignment import (
    LabelledAxis,
    align_array,
    find_labels,
    get_axes,
    is_default_index,
)
from lissom._input.arrays import read_floats, read_values
from lissom._input.groups import Groups
from lissom._input.time_encoding import NUMERIC_ENCODING, TimeEncoding
from lissom._kernels.records import Floats, Indices
from lissom._run.validation import InputError, check_range


class Names(NamedTuple):
    """The user's column names and data frame library."""

    x: str = "x"
    y: str = "y"
    library: str = "pandas"  # of the caller's data frames
    zones: tuple[tuple[str, str], ...] = ()  # the time zone of each column that has one
    non_text: NDArray[Any] | None = None  # the column names in use that are not text, such as 2020


@dataclass(eq=False)
class Layout:
    shape: tuple[int, ...]  # of a value for each curve: () for one curve
    length: int  # of y along its axis
    axis: int = 0
    # For each sorted row, its index along the axis. None if the input was sorted.
    order: Indices | None = None
    groups: Groups | None = None
    labels: NDArray[Any] | None = None  # the columns of a wide data frame
    time_encoding: TimeEncoding = NUMERIC_ENCODING
    names: Names = field(default_factory=Names)
    # If y is a DataArray: the name and the coordinate of each dimension in `shape`.
    dimensions: tuple[str, ...] = ()
    coordinates: tuple[NDArray[Any] | None, ...] = ()

    @property
    def curve_axes(self) -> tuple[LabelledAxis, ...]:
        """The labelled axes of a per-curve array."""
        if self.dimensions:
            return tuple(map(LabelledAxis, self.dimensions, self.coordinates, strict=True))
        labels = self.labels if self.groups is None else self.groups.keys
        return (LabelledAxis(None, labels),) * len(self.shape)

    def set_dimensions(self, axes: tuple[LabelledAxis, ...]) -> None:
        """Record the dimensions of a DataArray y, other than `axis`."""
        axes = axes[: self.axis] + axes[self.axis + 1 :]
        self.dimensions = tuple(str(axis.dimension) for axis in axes)
        self.coordinates = tuple(None if a.labels is None else np.array(a.labels) for a in axes)

    def reshape_per_curve(self, values: NDArray[Any]) -> Any:
        """Reshape per-curve values to `shape`, or to a scalar for one curve."""
        if not self.shape and values.ndim == 1:
            return values[0] if values.dtype.kind in "Mm" else values.item()
        return make_read_only(values.reshape(self.shape + values.shape[1:]))

    def reshape_per_row(self, values: Floats, fill_value: float = np.nan) -> Floats:
        """Restore sorted rows to the order and shape of y. Rows without a key get `fill_value`."""
        if self.groups is not None:
            if self.order is None:
                return make_read_only(values)
            rows = np.full(self.length, fill_value, np.float64)
            rows[self.order] = values
            return make_read_only(rows)
        rows = values.reshape(*self.shape, self.length)
        if self.order is not None:
            unsorted = np.empty_like(rows)
            if self.order.size == self.length:
                unsorted[..., self.order] = rows
            else:
                np.put_along_axis(unsorted, self.order.reshape(rows.shape), rows, axis=-1)
            rows = unsorted
        return make_read_only(
            rows if self.axis == len(self.shape) else np.moveaxis(rows, -1, self.axis)
        )

    def read_parameter(
        self, value: Any, name: str, invalid_mask: NDArray[np.bool_], minimum: float, maximum: float
    ) -> Floats:
        """Broadcast a scalar or per-curve argument to a flat array, and check its range.

        The curves in `invalid_mask` are not checked, and get NaN.
        """
        values = self.read_per_curve(value, name)
        check_range(values[~invalid_mask], name, minimum, maximum)
        values[invalid_mask] = np.nan
        return values

    def read_per_curve(self, value: Any, name: str) -> Floats:
        """Broadcast a scalar or per-curve number to a flat array."""
        return self._broadcast_to_curves(read_floats(value, name), get_axes(value), name)

    def read_x_per_curve(self, value: Any, name: str) -> Floats:
        """As `read_per_curve`, for a position along x, which may be a time."""
        values = self.time_encoding.encode(read_values(value, name), name)
        return self._broadcast_to_curves(np.array(values, np.float64), get_axes(value), name)

    def _broadcast_to_curves(
        self, values: Floats, axes: tuple[LabelledAxis, ...], name: str
    ) -> Floats:
        if values.ndim == 0:
            values = np.full(self.shape, values)
        elif axes:
            values = align_array(values, axes, self.curve_axes, name)
        if values.shape != self.shape:
            each = f" or one for each curve, in the shape {self.shape}" if self.shape else ""
            raise InputError(f"{name} must be one number{each}, but has the shape {values.shape}.")
        return values.ravel()

    def get_index(self, key: Any) -> int:
        """Return the flat index of the curve that `fit[key]` selects."""
        if self.groups is not None:
            parts = key if isinstance(key, tuple) else (key,)
            if any(isinstance(part, slice) or not isinstance(part, Hashable) for part in parts):
                raise TypeError(
                    f"A curve of a grouped fit is selected by one key, but got {key!r:.80}. For "
                    "several, pass a list of keys, a slice or a mask."
                )
            if (group_index := self.groups.get_index(key)) < 0:
                raise KeyError(f"No group has the key {key!r}. fit.groups lists the keys.")
            return group_index
        if not self.shape:
            raise TypeError("This fit is a single curve, so it cannot be indexed.")
        if self.labels is not None and _is_label(key, self.labels):
            matches = np.flatnonzero(find_labels([key], self.labels) == 0)
            if len(matches) != 1:
                count = f"{len(matches)} columns are" if len(matches) else "No column is"
                raise KeyError(f"{count} called {key!r}.")
            return int(matches[0])
        index = key if isinstance(key, tuple) else (key,)
        is_positional = all(isinstance(i, int | np.integer) for i in index)
        if not is_positional or len(index) != len(self.shape):
            raise TypeError(
                f"A curve of a batch of the shape {self.shape} is selected by {len(self.shape)} "
                f"integer(s), but got {key!r}."
            )
        if any(not -size <= i < size for i, size in zip(index, self.shape, strict=True)):
            raise IndexError(f"Curve {key!r} is outside a batch of the shape {self.shape}.")
        return int(np.ravel_multi_index(index, self.shape, mode="wrap"))

    def extract_curve(self, rows: slice) -> Layout:
        """Return the layout of the single curve that has the sorted `rows`."""
        order = self.order
        if order is not None and (self.groups is not None or order.size != self.length):
            order = np.argsort(np.argsort(order[rows]))
        length = rows.stop - rows.start
        return Layout((), length, order=order, time_encoding=self.time_encoding, names=self.names)

    def get_key_columns(self) -> dict[str, NDArray[Any]]:
        """Return the columns that identify each curve in a table."""
        if self.groups is not None:
            return dict(zip(self.groups.names, self.groups.columns, strict=True))
        if self.labels is not None:
            return {"curve": self.labels}
        indices = np.indices(self.shape, np.int64)
        if len(self.shape) == 1:
            return {"curve": indices[0]}
        return {f"curve_{d}": index.ravel() for d, index in enumerate(indices)}


def _is_label(key: Any, labels: NDArray[Any]) -> bool:
    """An integer is a position, unless the labels are numbers other than the positions."""
    if isinstance(key, int | np.integer):
        return any(isinstance(label, Number) for label in labels) and not is_default_index(labels)
    return isinstance(key, Hashable) and not isinstance(key, slice)


def make_read_only(array: NDArray[Any]) -> NDArray[Any]:
    view = array.view()
    view.flags.writeable = False
    return view
