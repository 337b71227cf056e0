"""The model frame: the columns that a formula uses, at the rows where none is missing."""

import datetime
import re
from collections.abc import Mapping
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np
from numpy.typing import NDArray
lazy import narwhals
lazy from pandas.api.types import infer_dtype

from lissom._input.arrays import DATE_PATTERN, NUMBER_PATTERN, QUANTITY_PATTERN, read_values
from lissom._input.columns import decode_column, to_array, to_series
from lissom._input.groups import factorize
from lissom._input.levels import is_categorical, is_ordered, read_levels
from lissom._input.time_encoding import NUMERIC_ENCODING, TimeEncoding
from lissom._input.times import parse_iso_8601
from lissom._kernels.records import Floats, Indices
from lissom._run.validation import InputError

# A few quantities, such as the doses "5 mg" and "10 mg", are the levels of a factor.
MAX_QUANTITY_LEVELS = 10


class Categorical(NamedTuple):
    """A factor, as an index into `levels` for each row."""

    codes: Indices
    levels: NDArray[Any]
    column: str = ""  # set for plain text, which may be numbers that were read as text
    ordered: bool = False  # whether the column declares its levels as ordered
    reference: object = None  # the level that a fit puts first

    def take(self, rows: Indices) -> Categorical:
        return self._replace(codes=self.codes[rows])

    def drop_unused_levels(self) -> Categorical:
        is_used = np.bincount(self.codes, minlength=len(self.levels)) > 0
        if is_used.all():
            return self
        return self._replace(
            codes=(np.cumsum(is_used) - 1)[self.codes], levels=self.levels[is_used]
        )

    def make_non_numeric_error(self, source: str) -> InputError:
        levels = self.levels.tolist()
        words = (level for level in levels if not re.fullmatch(r"[-+]?[\d.]+", str(level)))
        return InputError(
            f"{source!r} must hold numbers, but has the label {next(words, levels[0])!r}. Convert "
            f"the column to numbers or dates; or, if it is a factor, write C({source})."
        )

    def is_numeric_text(self) -> bool:
        """Return whether this is plain text that is mostly numbers, times or quantities."""
        patterns = [NUMBER_PATTERN, DATE_PATTERN]
        if len(self.levels) > MAX_QUANTITY_LEVELS:
            patterns.append(QUANTITY_PATTERN)
        match_count = sum(any(p.fullmatch(str(level)) for p in patterns) for level in self.levels)
        return bool(self.column) and 2 * match_count > len(self.levels)


Variable = NDArray[Any] | Categorical
MissingMask = NDArray[np.bool_]


def read_column(column: Any, name: str, parse_dates: bool = True) -> tuple[Variable, MissingMask]:
    """Return the labels, numbers or times of a user's column, and its missing-value mask.

    With `parse_dates`, a column of ISO 8601 text is read as times.
    """
    label = f"column {name!r}"
    if type(column) is np.ndarray and column.ndim == 1 and column.dtype.kind in "fiubMm":
        return column, column != column
    kind = _classify_column(column, label)
    if kind in ("categorical", "text"):
        codes, levels = read_levels(column, label)
        if not len(levels):  # an all-missing column has no type, whatever its dtype
            return np.full(len(codes), np.nan), codes < 0
        if parse_dates and kind == "text" and isinstance(levels[0], str):
            times = parse_iso_8601(levels.astype(object), label)
            if times is not None:
                return times[codes], codes < 0
        text_column = name if kind == "text" else ""
        return Categorical(codes, levels, text_column, is_ordered(column)), codes < 0
    values = read_values(column, label)
    if values.ndim != 1:
        raise InputError(f"Column {name!r} must be 1-D, but has the shape {values.shape}.")
    is_missing = values != values
    if kind == "integer" and values.dtype.kind == "f" and not is_missing.all():
        # As floats, booleans would no longer be a factor, and long identifiers would merge.
        codes, levels = factorize(column, label)
        integers = np.array(levels.tolist())
        if integers.dtype.kind in "iub":
            values = integers[codes]
        elif len(np.unique(values[~is_missing])) < len(levels):  # identifiers of over 64 bits
            return Categorical(codes, levels), is_missing
    return values, is_missing


def _classify_column(column: Any, label: str) -> str:
    """Return "categorical", "text", "integer" (which includes booleans) or "other"."""
    if isinstance(dtype := getattr(column, "dtype", None), np.dtype) and dtype.kind in "fMm":
        return "other"
    if np.isscalar(column) or column is None:
        raise InputError(f"{label} must have a value for each row, but is {column!r}.")
    if is_categorical(column):
        return "categorical"
    series = to_series(decode_column(column))
    if series is not None and (series.dtype.is_integer() or series.dtype == narwhals.Boolean):
        return "integer"
    # For an object column, narwhals infers the type from the first rows only.
    is_object = isinstance(dtype, np.dtypes.ObjectDType)
    if series is not None and series.dtype == narwhals.String and not is_object:
        return "text"
    values = np.fromiter(column, object) if isinstance(column, list) else to_array(column)
    if values.dtype.kind != "O":
        kind = values.dtype.kind
        return "text" if kind in "UST" else "integer" if kind in "iub" else "other"
    inferred = infer_dtype(values.ravel())
    if inferred in ("string", "bytes"):
        return "text"
    if inferred == "mixed" and any(isinstance(value, UUID) for value in values.flat):
        return "categorical"
    return "integer" if inferred in ("boolean", "integer", "integer-na") else "other"


class ModelFrame:
    """The complete rows of `columns`, with times as days.

    `time_encodings` is empty for training data, and gains an entry for each column. `missing_masks`
    has further masks of rows to omit, by name. `row_count` applies if there is no column.
    """

    def __init__(
        self,
        columns: Mapping[str, Any],
        time_encodings: dict[str, TimeEncoding],
        missing_masks: Mapping[str, MissingMask],
        row_count: int = 0,
    ) -> None:
        # New rows have times only in the columns where the training data had them.
        parse_dates = {
            name: not time_encodings or time_encodings.get(name, NUMERIC_ENCODING).is_time
            for name in columns
        }
        parsed = {name: read_column(columns[name], name, parse_dates[name]) for name in columns}
        masks = {f"column {name!r}": mask for name, (_, mask) in parsed.items()}
        masks |= missing_masks
        sizes = {len(mask): name for name, mask in masks.items()}
        if len(sizes) > 1:
            lengths = ", ".join(f"{name} has {size}" for size, name in sizes.items())
            raise InputError(f"The columns differ in their numbers of rows: {lengths}.")
        self.size = self.input_row_count = next(iter(sizes), row_count)
        self.rows: Indices | None = None  # among the input rows, if any were dropped
        if incomplete := [mask for mask in masks.values() if mask.any()]:
            self.rows = np.flatnonzero(~np.logical_or.reduce(incomplete))
            self.size = len(self.rows)
        self.empty_columns = [n for n, (_, mask) in parsed.items() if not self.size and mask.all()]
        self.time_encodings, self._columns = time_encodings, dict[str, Variable]()
        for name, (values, _) in parsed.items():
            values = values if self.rows is None else values.take(self.rows)
            if not isinstance(values, Categorical):
                values = self._encode_times(name, values)
            elif parse_dates[name] and isinstance(values.levels[0], np.datetime64 | datetime.date):
                days = self._encode_times(name, read_values(values.levels, name))
                values = values._replace(levels=days)
            time_encodings.setdefault(name, NUMERIC_ENCODING)
            self._columns[name] = values

    def _encode_times(self, name: str, values: NDArray[Any]) -> NDArray[Any]:
        time_encoding = self.time_encodings.setdefault(name, TimeEncoding.from_values(values, name))
        return time_encoding.encode(values, f"Column {name!r}")

    def get_original_index(self, row: int) -> int:
        """Return the index of a complete row among the input rows."""
        return row if self.rows is None else int(self.rows[row])

    def __getitem__(self, name: str) -> Variable:
        return self._columns[name]

    def select_complete_rows(self, values: NDArray[Any]) -> Floats:
        """Return a float64 copy of the complete rows of an input column."""
        return (values if self.rows is None else values[self.rows]).astype(np.float64)


def restore_rows(values: Floats, rows: Indices | None, row_count: int) -> Floats:
    """Expand the values at `rows` to `row_count` input rows, with NaN for the dropped ones."""
    if rows is None:
        return values
    full = np.full(row_count, np.nan)
    full[rows] = values
    return full
