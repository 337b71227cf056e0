"""Converting pandas, Polars, PyArrow and xarray columns to NumPy arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import narwhals
lazy import pandas as pd
lazy import pyarrow as pa
lazy from pyarrow.compute import run_end_decode

from lissom._input.alignment import is_data_array
from lissom._input.frames import get_library
from lissom._input.times import TimeSystem, get_zone_name
from lissom._kernels.records import Indices


def unwrap_column(column: Any) -> Any:
    """Return the Arrow array inside a pandas column, or the pandas array inside a DataArray."""
    dtype = getattr(column, "dtype", None)
    if is_data_array(column) and not isinstance(dtype, np.dtype) and column.ndim == 1:
        column = column.to_index()
    library = get_library(column)
    if library == "pandas" and isinstance(dtype, pd.ArrowDtype):
        column, library = pa.array(getattr(column, "array", column)), "pyarrow"
    is_unchunked = library == "pyarrow" and isinstance(column, pa.Array)
    return pa.chunked_array([column]) if is_unchunked else column


def is_arrow_column(column: Any) -> bool:
    return get_library(column) == "pyarrow" and isinstance(column, pa.ChunkedArray)


def decode_column(column: Any) -> Any:
    """As `unwrap_column`, with Arrow's dictionaries, run lengths and views decoded."""
    column = unwrap_column(column)
    if not is_arrow_column(column):
        return column
    if pa.types.is_run_end_encoded(column.type):
        column = run_end_decode(column)
    is_dictionary = pa.types.is_dictionary(column.type)
    value_type = column.type.value_type if is_dictionary else column.type
    views = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    plain_type = next((plain for view, plain in views.items() if view == value_type), value_type)
    if is_dictionary:  # Arrow cannot take from a dictionary of views
        column = column.cast(pa.dictionary(column.type.index_type, plain_type))
    return column if column.type == plain_type else column.cast(plain_type)


def to_series(column: Any) -> narwhals.Series[Any] | None:
    """Wrap an unwrapped column of a data frame library as a narwhals Series; else None."""
    if type(column) in (list, tuple, np.ndarray):  # which narwhals is slow to reject
        return None
    if get_library(column) == "pandas" and getattr(column, "ndim", 0) == 1:
        column = pd.Series(column, copy=False)
    series = narwhals.from_native(column, series_only=True, pass_through=True)
    return series if isinstance(series, narwhals.Series) else None


def take_rows(column: Any, rows: Indices | slice) -> Any:
    """Select rows by position. Floats become NumPy arrays, and other columns keep their type."""
    if type(column) is np.ndarray:
        return column[rows]
    series = to_series(unwrap_column(column))
    if series is not None and not series.dtype.is_float():
        return series[rows].to_native()
    if isinstance(column, list | tuple):
        return column[rows] if isinstance(rows, slice) else [column[row] for row in rows]
    return to_array(column)[rows]


def to_array(value: Any, exact: bool = False) -> NDArray[Any]:
    """Convert a column or an array to a NumPy array. Zone-aware times record their zone.

    With `exact`, integers beside nulls become objects, since float64 would round them.
    """
    value = decode_column(value)
    library = get_library(value)
    if library == "pandas":
        return _convert_pandas(value, exact)
    if library in ("polars", "pyarrow") and (series := to_series(value)) is not None:
        return _convert_series(series, exact)
    if isinstance(value, list | tuple) and _contains_masked_arrays(value):
        return np.ma.stack([to_array(item) for item in value])
    array: NDArray[Any] = np.asanyarray(value)
    return array


def _convert_pandas(value: Any, exact: bool) -> NDArray[Any]:
    dtype = getattr(value, "dtype", None)
    if isinstance(dtype, np.dtype) or dtype is None:
        return np.asarray(value)
    if isinstance(dtype, pd.CategoricalDtype):
        categories, codes = to_array(dtype.categories, exact), pd.Categorical(value).codes
        if (codes < 0).any():
            if categories.dtype.kind not in "Mmf":
                categories = categories.astype(object)
            categories = np.resize(categories, len(categories) + 1).view(categories.dtype)
            categories[-1] = None
        return categories[codes]
    if isinstance(dtype, pd.DatetimeTZDtype):
        instants = pd.DatetimeIndex(value).tz_convert(None).to_numpy()
        return TimeSystem(get_zone_name(dtype.tz)).attach(instants)
    if dtype.kind in "fb" or (dtype.kind in "iu" and np.any(value.isna())):
        return np.asarray(value.to_numpy(float if dtype.kind == "f" else object, na_value=np.nan))
    return np.asarray(value.to_numpy())


def _convert_series(series: narwhals.Series[Any], exact: bool) -> NDArray[Any]:
    dtype, native = series.dtype, series.to_native()
    would_round = exact and dtype.is_integer() and series.null_count()
    # Unknown covers Arrow's extension types, such as UUIDs, whose storage is not their value.
    if would_round or dtype in (narwhals.Int128, narwhals.UInt128, narwhals.Unknown):
        return np.fromiter(series.to_list(), object, len(series))
    array = np.asarray(native.to_numpy())
    if isinstance(dtype, narwhals.Datetime):
        return TimeSystem(get_zone_name(dtype.time_zone)).attach(array)
    return array


def _contains_masked_arrays(items: Any) -> bool:
    types = set(map(type, items))
    if any(issubclass(cls, np.ma.MaskedArray) for cls in types):
        return True
    sublists = (item for item in items if type(item) in (list, tuple))
    return bool(types & {list, tuple}) and any(map(_contains_masked_arrays, sublists))
