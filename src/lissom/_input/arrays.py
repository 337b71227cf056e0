"""Converting array-likes to NumPy arrays of numbers or times, with NaN or NaT where missing."""

import datetime
import re
import sys
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import pandas as pd

from lissom._input.columns import to_array
from lissom._input.frames import Table, get_library, is_frame
from lissom._input.times import (
    ISO_8601,
    get_time_system,
    is_cftime_type,
    parse_iso_8601,
    read_cftime,
    read_datetimes,
)
from lissom._kernels.records import Floats
from lissom._run.validation import InputError, format_index

_NUMBER_TYPES = (Real, Decimal, np.bool_)
_DATE_TYPES = (datetime.date, np.datetime64)
_DURATION_TYPES = (datetime.timedelta, np.timedelta64)

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
NUMBER_PATTERN = re.compile(r"[\s$€£(]*[-+−]?[$€£]?[\d.,'’\s]*\d([eE][-+]?\d+)?[\s%$€£)]*")
DATE_PATTERN = re.compile(
    rf"\s*(\d{{1,4}}([-/.])\d\d?\2\d{{1,4}}"
    rf"|(\d\d?[-. ]+{_MONTH}|{_MONTH}\.? \d\d?)[-., ]+\d{{2,4}})"
    r"([ T]\d\d?:.*)?\s*",
    re.IGNORECASE,
)
QUANTITY_PATTERN = re.compile(
    r"\s*("
    r"[<>≤≥~]?=?\s*((usd|eur|gbp) ?)?[-+−]?[$€£¥]?\d[\d.,]*(e[-+]?\d+)?"
    r"\s*[^\d\s]{0,12}[23]?"  # 5 kg
    r"|\d+:\d\d(:\d\d)?([.,]\d+)?\s*([ap]m)?|(\d+\s*[dhms][a-z]*\s*)+"  # 12:30, 1h 5min
    r"|\d{4}[-/ ]?[qwm]?\d\d?|q?\d\d?[-/ ]\d{4}"  # 2015-03, 2015Q1, 03/2015
    rf"|{_MONTH}[-. ]+\d{{1,4}}|\d{{1,4}}[-. ]+{_MONTH}"  # Mar 2015
    r")\s*",
    re.IGNORECASE,
)


def read_values(value: Any, name: str, parse_dates: bool = True) -> NDArray[Any]:
    """Return real numbers, datetimes or timedeltas, with NaN or NaT for missing values.

    The result may be `value` itself, in its original dtype. With `parse_dates`, ISO 8601 text
    is read as datetimes.
    """
    if type(value) is np.ndarray and value.dtype.kind in "fiubMm":
        return value
    if is_frame(value):
        return _read_frame(value, name)
    try:
        array = to_array(value)
    except ValueError as error:
        raise InputError(
            f"{name} is not rectangular. Pad curves with NaN, or give them in long form with by=."
        ) from error
    if isinstance(array, np.ma.MaskedArray):
        missing_mask, array = np.ma.getmaskarray(array), np.asarray(array.data)
        if array.dtype.kind in "MmO":  # None becomes NaT among times
            array = np.where(missing_mask, np.array(None, array.dtype), array)
        elif array.dtype.kind in "fiub":
            array = np.where(missing_mask, np.nan, array)
    if array.dtype.kind in "fiubMm":
        return np.asarray(array)
    if array.dtype.kind in "OUST":
        objects = np.asarray(value if isinstance(value, list) else array, object)
        return _read_objects(objects, name, parse_dates)
    raise TypeError(f"{name} must hold real numbers, but its dtype is {array.dtype}.")


def read_numbers(value: Any, name: str) -> NDArray[Any]:
    """As `read_values`, for arguments that cannot be times."""
    array = read_values(value, name, parse_dates=False)
    if array.dtype.kind in "Mm":
        raise TypeError(f"{name} must hold numbers, but holds times ({array.dtype}).")
    return array


def read_floats(value: Any, name: str) -> Floats:
    """Return a C-contiguous float64 copy."""
    return read_numbers(value, name).astype(np.float64, order="C")


def is_sparse(value: Any) -> bool:
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(value)


def read_numeric_frame(frame: Any) -> NDArray[Any] | None:
    """Convert a frame in one call if all its columns hold plain numbers; otherwise return None."""
    if get_library(frame) in ("polars", "pyarrow"):
        return _read_float_frame(frame)
    dtypes = set(getattr(frame, "dtypes", [None]))
    is_numeric = all(isinstance(dtype, np.dtype) and dtype.kind in "fiu" for dtype in dtypes)
    return np.asarray(frame) if is_numeric else None


def _read_float_frame(frame: Any) -> NDArray[Any] | None:
    """As `read_numeric_frame`, for a Polars or PyArrow frame of floats. Nulls become NaN."""
    is_arrow = get_library(frame) == "pyarrow"
    dtypes = set(frame.schema.types if is_arrow else getattr(frame, "dtypes", ()))
    if not dtypes or {str(dtype) for dtype in dtypes} - {"Float32", "Float64", "float", "double"}:
        return None
    return np.asarray(frame)


def _read_frame(frame: Any, name: str) -> NDArray[Any]:
    if (matrix := read_numeric_frame(frame)) is not None:
        return matrix
    table = Table(frame, name)
    columns = {c: read_values(table[c], f"column {c!r}") for c in table.names}
    time_names = [c for c, values in columns.items() if values.dtype.kind in "Mm"]
    if 0 < len(time_names) < len(columns):
        raise TypeError(f"{name} mixes numbers with the times of its column {time_names[0]!r}.")
    array = np.array(list(columns.values())).T
    systems = [get_time_system(columns[column]) for column in time_names]
    if len({(bool(system.zone), system.calendar) for system in systems}) > 1:
        raise InputError(f"The columns of {name} mix naive and zone-aware times, or calendars.")
    return systems[0].attach(array) if systems else array


def _read_objects(array: NDArray[Any], name: str, parse_dates: bool) -> NDArray[Any]:
    flat = array.ravel()
    valid_mask = ~pd.isna(flat)
    valid_values = flat[valid_mask]
    types = set(map(type, valid_values))
    times: NDArray[Any] | None = None
    if np.timedelta64 not in types and all(issubclass(cls, _NUMBER_TYPES) for cls in types):
        return np.where(valid_mask, flat, np.nan).astype(np.float64).reshape(array.shape)
    if all(issubclass(cls, _DURATION_TYPES) for cls in types):
        times = pd.to_timedelta(valid_values).to_numpy()
    elif all(issubclass(cls, _DATE_TYPES) for cls in types):
        times = read_datetimes(valid_values, name)
    elif all(map(is_cftime_type, types)):
        times = read_cftime(valid_values, name)
    elif types == {pd.Period}:
        times = pd.PeriodIndex(valid_values).to_timestamp().to_numpy()
    elif parse_dates and all(issubclass(cls, str) for cls in types):
        times = parse_iso_8601(valid_values, name)
    if times is None:
        raise _make_non_numeric_error(array, np.flatnonzero(valid_mask), name)
    result = np.full(flat.size, "NaT", times.dtype)
    result[valid_mask] = times
    return result.reshape(array.shape)


def _make_non_numeric_error(array: NDArray[Any], indices: NDArray[Any], name: str) -> Exception:
    """Report the first value at `indices` that does not parse, or else the first non-number."""
    flat = array.ravel()
    invalid_indices = [i for i in indices if not isinstance(flat[i], _NUMBER_TYPES)]
    index = next(
        (i for i in invalid_indices if not _is_float_literal(flat[i])),
        (invalid_indices or indices)[0],
    )
    value = flat[index]
    location = f" at position {format_index(index, array.shape)}" if array.ndim else ""
    if isinstance(value, str) and DATE_PATTERN.fullmatch(value):
        return InputError(
            f"{name} has a date written as text, {str(value)!r}{location}. Only valid ISO 8601 "
            "dates, such as 2024-03-31, are times. Convert other text with pandas.to_datetime."
        )
    if isinstance(value, str):
        hint = (
            "Convert the column to numbers or dates first, with the decimal mark and the "
            "missing-value markers that it uses."
            if array.ndim
            else "To name a column, pass its table as data=."
        )
        return InputError(
            f"{name} must hold numbers, but has the text {str(value)!r}{location}. {hint}"
        )
    return TypeError(f"{name} must hold numbers, but has {value!r:.80}{location}.")


def _is_float_literal(value: Any) -> bool:
    if isinstance(value, str) and ISO_8601.fullmatch(value):
        return parse_iso_8601(np.array([value], object), "value") is not None
    try:
        float(value)
    except TypeError, ValueError:
        return False
    return True
