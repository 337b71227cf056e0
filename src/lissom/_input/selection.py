"""The curves that `fit[key]` selects, and the batch that holds them."""

from copy import replace
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lissom._input.alignment import LabelledAxis, align_array, get_axes
from lissom._input.batch import Batch
from lissom._input.groups import Groups, to_key_array
from lissom._input.layout import Layout
from lissom._kernels.records import Floats, Indices


class CurveSelection(NamedTuple):
    """Some curves of a batch. Slices select views."""

    curves: slice | Indices
    rows: slice | Indices
    batch: Batch  # of the selected curves


def select_range(batch: Batch, curves: slice) -> CurveSelection:
    """Select consecutive curves, without their labels."""
    layout = replace(batch.layout, shape=(curves.stop - curves.start,), groups=None)
    part = Batch(*batch.get_rows(curves)[:5], layout, batch.get_offsets(curves), batch.period)
    return CurveSelection(curves, batch.get_row_slice(curves), part)


def select_curve(batch: Batch, index: int) -> CurveSelection:
    curves = slice(index, index + 1)
    return CurveSelection(curves, batch.get_row_slice(curves), batch.extract_curve(index))


def select_indices(batch: Batch, curves: Indices, layout: Layout) -> CurveSelection:
    """Select curves in any order. `layout` describes them, but has the batch's `order`."""
    sizes = np.diff(batch.starts)[curves]
    starts = np.cumulative_sum(sizes, include_initial=True)
    rows = np.arange(starts[-1]) + (batch.starts[curves] - starts[:-1]).repeat(sizes)
    is_grouped = batch.layout.groups is not None

    def gather(column: Any) -> Any:
        is_shared = column is None or len(column) != batch.row_count
        return column if is_shared else column[rows]

    layout = replace(layout, order=gather(layout.order))
    if is_grouped:
        layout.length = len(rows)
        layout.order = (rows if layout.order is None else layout.order).argsort().argsort()
    y: Floats = batch.y[rows if isinstance(batch.y, np.ndarray) else curves]
    x, w, offset = map(gather, (batch.x, batch.w, batch.offset))
    selected = Batch(x, y, w, starts, batch.stats[curves], layout, offset, batch.period)
    return CurveSelection(curves, rows, selected)


def select_by_key(batch: Batch, key: Any) -> CurveSelection:
    """Select one curve by its key, or a batch by slices, masks or lists."""
    layout = batch.layout
    is_positional = layout.groups is None and layout.labels is None
    keys = key if isinstance(key, tuple) and is_positional else (key,)
    if not layout.shape or (len(keys) >= len(layout.shape) and not any(map(_is_multiple, keys))):
        return select_curve(batch, layout.get_index(key))
    indices = np.arange(prod(layout.shape)).reshape(layout.shape)
    if len(layout.shape) > 1 and not isinstance(key, tuple) and np.ndim(key) > 1:
        indices = indices[_read_mask(key, layout.curve_axes, layout.shape)]
        axis = min(layout.axis, 1)
        layout = replace(layout, shape=indices.shape, axis=axis, dimensions=(), coordinates=())
    else:
        if len(keys) > len(layout.shape):
            raise IndexError(f"Got {len(keys)} indices for a batch of the shape {layout.shape}.")
        for dimension, axis_key in reversed(list(enumerate(keys))):
            positions = _read_positions(layout, dimension, axis_key)
            indices = indices.take(positions, dimension)
            layout = _take_dimension(layout, dimension, positions)
    if not indices.size:
        raise IndexError(f"{key!r:.80} selects no curves, and a fit must have at least one.")
    return select_indices(batch, indices.ravel(), layout)


def _is_multiple(key: Any) -> bool:
    return isinstance(key, slice | list | range) or (hasattr(key, "__array__") and np.ndim(key) > 0)


def _read_mask(
    key: Any, axes: tuple[LabelledAxis, ...], shape: tuple[int, ...]
) -> NDArray[np.bool_]:
    mask = align_array(np.asarray(key), get_axes(key), axes, "the mask")
    if mask.dtype != bool or mask.shape != shape:
        raise IndexError(
            f"A mask must be boolean with the shape {shape}, but is {mask.dtype} with the shape "
            f"{mask.shape}."
        )
    return mask


def _read_positions(layout: Layout, dimension: int, key: Any) -> Indices:
    """Return the positions along one dimension; 0-D for an integer."""
    positions = np.arange(layout.shape[dimension])
    if isinstance(key, slice):
        selected = positions[key]
    elif (keys := _read_keys(key)).dtype == bool:
        selected = positions[_read_mask(key, (layout.curve_axes[dimension],), positions.shape)]
    elif layout.groups is not None or layout.labels is not None:
        selected = np.fromiter(map(layout.get_index, keys), np.int64)
    elif keys.dtype.kind in "iu" or not keys.size:
        selected = positions[keys.astype(np.int64)]
    else:
        raise TypeError(
            f"Curves of a batch of the shape {layout.shape} are selected by integers, slices or "
            f"boolean masks, but got {key!r:.80}."
        )
    return np.asarray(selected) if layout.groups is None else np.unique(selected)


def _read_keys(key: Any) -> NDArray[Any]:
    is_sequence = isinstance(key, list) and not all(isinstance(k, np.generic) for k in key)
    return to_key_array(key) if is_sequence else np.asarray(key)


def _take_dimension(layout: Layout, dimension: int, positions: Indices) -> Layout:
    def take[T](items: tuple[T, ...], item: T) -> tuple[T, ...]:
        return items[:dimension] + (item,) * positions.ndim + items[dimension + 1 :]

    layout = replace(layout, shape=take(layout.shape, positions.size))
    if not positions.ndim and dimension < layout.axis:
        layout.axis -= 1
    if layout.labels is not None:
        layout.labels = layout.labels[positions]
    if (groups := layout.groups) is not None:
        columns = tuple(column[positions] for column in groups.columns)
        layout.groups = Groups(groups.names, columns, groups.zones)
    if layout.dimensions:
        labels = layout.coordinates[dimension]
        layout.coordinates = take(layout.coordinates, None if labels is None else labels[positions])
        layout.dimensions = take(layout.dimensions, layout.dimensions[dimension])
    return layout
