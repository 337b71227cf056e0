"""Factorizing the key columns of `by`, and looking up groups by key."""

import datetime
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray
lazy import narwhals
lazy import pandas as pd

from lissom._input.alignment import normalize_key
from lissom._input.columns import decode_column, to_array, to_series
from lissom._input.frames import FRAME_LIBRARIES, get_library
from lissom._input.times import (
    ISO_8601,
    NAIVE,
    TimeSystem,
    get_time_system,
    get_zone_name,
    to_user_times,
)
from lissom._kernels.core import preprocessing
from lissom._kernels.records import Indices
from lissom._run.validation import InputError


def factorize(column: Any, name: str) -> tuple[Indices, NDArray[Any]]:
    """Return each row's code (-1 if missing), and the distinct keys in ascending order.

    Zone-aware times are returned as Timestamps.
    """
    codes, levels = _factorize_column(column, name)
    return codes, to_user_times(levels)


def _factorize_column(column: Any, name: str) -> tuple[Indices, NDArray[Any]]:
    column = decode_column(column)
    if get_library(column) in FRAME_LIBRARIES:
        codes, levels = _factorize_series(column, name)
    else:
        codes, levels = _factorize_array(to_key_array(column), name)
    if levels.dtype.kind in "OUT" and len(levels) and isinstance(levels[0], str):
        _check_ambiguous_labels(levels.tolist(), name)
    return codes, levels


def _check_ambiguous_labels(labels: list[str], name: str) -> None:
    """Reject labels that differ only in outer whitespace or in Unicode normalization."""
    normalized = [normalize("NFC", label).strip() for label in labels]
    if normalized == labels:
        return
    first_by_key: dict[str, str] = {}
    for label, key in zip(labels, normalized, strict=True):
        if (first := first_by_key.setdefault(key, label)) != label:
            raise InputError(
                f"{name} has the labels {first!a} and {label!a}, which differ only in spaces "
                "around them or in how an accent is encoded. Strip or normalise the column."
            )


def _factorize_array(keys: NDArray[Any], name: str) -> tuple[Indices, NDArray[Any]]:
    if keys.ndim != 1:
        raise InputError(f"{name} must hold one key per row, but has the shape {keys.shape}.")
    if keys.dtype.kind in "iu" and keys.size and int(keys.max()) - int(keys.min()) < keys.size:
        minimum = keys.min()
        offsets = np.subtract(keys, minimum, dtype=np.int64, casting="unsafe")
        is_present = np.bincount(offsets) > 0
        levels = np.flatnonzero(is_present).astype(keys.dtype) + minimum
        return offsets if is_present.all() else (np.cumsum(is_present) - 1)[offsets], levels
    keys = keys.astype(object) if keys.dtype.kind == "T" else keys
    if keys.dtype.kind in "US":
        levels, codes = np.unique(keys, return_inverse=True)
        return codes, levels
    try:
        codes, levels = pd.factorize(keys.astype(keys.dtype.newbyteorder("="), copy=False))
        order = np.argsort(levels)
    except TypeError as error:
        raise TypeError(f"The keys of {name} must be of one sortable type: {error}.") from error
    return reorder_levels(codes, get_time_system(keys).attach(levels), order)


def to_key_array(column: Any) -> NDArray[Any]:
    if isinstance(column, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(column), np.array(None), column.data.astype(object))
    if isinstance(column, list | tuple):
        # NumPy would turn a NaN into "nan" beside text, and round integers beside floats.
        types = set(map(type, column))
        if types <= {int, float, bool}:
            array = np.array(column)
            if int not in types or array.dtype.kind != "f" or not (abs(array) >= 2**53).any():
                return array
        return np.fromiter(column, object, len(column))
    return to_array(column, exact=True)


def reorder_levels(
    codes: Indices, levels: NDArray[Any], order: Indices
) -> tuple[Indices, NDArray[Any]]:
    """Return the codes and the levels after `levels` is permuted by `order`. -1 stays -1."""
    ranks = np.full(len(levels) + 1, -1)
    ranks[order] = np.arange(len(levels))
    return ranks[codes], levels[order]


def _factorize_series(column: Any, name: str) -> tuple[Indices, NDArray[Any]]:
    """Encode text with the column's own library, which avoids creating a string for each row."""
    series = to_series(column)
    if series is None or series.dtype not in (narwhals.String, narwhals.Categorical, narwhals.Enum):
        return _factorize_array(to_key_array(column), name)
    match get_library(column):
        case "pandas":
            indices = pd.factorize(column)[0]
        case "polars":
            indices = series.cast(narwhals.Categorical).to_native().to_physical().cast(int)
            indices = indices.fill_null(-1).to_numpy()
        case _:
            indices = column.dictionary_encode().combine_chunks().indices.fill_null(-1).to_numpy()
    # Only one row of each distinct value is converted and sorted.
    sample_rows = np.full(indices.max(initial=-1) + 2, -1)
    sample_rows[indices] = np.arange(len(indices))
    is_present = sample_rows >= 0
    is_present[-1] = False  # the entry of missing values
    distinct = to_key_array(series[sample_rows[is_present]].to_native())
    codes = np.full(len(sample_rows), -1)
    codes[is_present], levels = _factorize_array(distinct, name)
    return codes[indices], levels


def group_by_code(codes: Indices, count: int) -> tuple[Indices, Indices]:
    """Counting sort: return each code's start offset, and the row order without codes of -1."""
    starts, order = np.empty(count + 1, np.int64), np.empty(len(codes), np.int64)
    preprocessing.group_rows(np.ascontiguousarray(codes, np.int64), starts, order)
    return starts, order[: starts[-1]]


@dataclass(frozen=True, eq=False)
class Groups:
    """The key of each curve: a column for each name."""

    names: tuple[str, ...]
    columns: tuple[NDArray[Any], ...]  # datetime64 is in UTC if the column has a time zone
    zones: tuple[str, ...] | None = None  # "" for none; None where not recorded, as in format 1

    @classmethod
    def from_columns(cls, columns: Mapping[str, Any]) -> tuple[Groups, Indices]:
        """Return the groups of key columns, and each row's group (-1 if a key is missing)."""
        (codes, first), *others = (
            _factorize_column(c, f"column {n!r}") for n, c in columns.items()
        )
        keys = [first]
        for column_codes, levels in others:
            if len(column_codes) != len(codes):
                raise InputError(f"by has columns of {len(codes)} and {len(column_codes)} rows.")
            valid_mask = (codes >= 0) & (column_codes >= 0)
            pair_codes, pairs = factorize((codes * len(levels) + column_codes)[valid_mask], "by")
            codes = np.full(len(codes), -1)
            codes[valid_mask] = pair_codes
            keys = [*(key[pairs // len(levels)] for key in keys), levels[pairs % len(levels)]]
        zones = tuple(map(_get_zone, keys))
        return cls(tuple(columns), tuple(map(NAIVE.attach, keys)), zones), codes

    def __len__(self) -> int:
        return len(self.columns[0])

    @cached_property
    def keys(self) -> NDArray[Any]:
        """An array of the keys, or of tuples of them."""
        zones = self.zones or ("",) * len(self.columns)
        arrays = [
            to_user_times(TimeSystem(z).attach(c)) for c, z in zip(self.columns, zones, strict=True)
        ]
        if len(arrays) == 1:
            return arrays[0]
        columns = (c if c.dtype.kind in "Mm" else c.tolist() for c in arrays)
        return np.fromiter(zip(*columns, strict=True), object, len(self))

    @cached_property
    def _index_by_key(self) -> dict[tuple[Any, ...], int]:
        keys = zip(*(map(_to_lookup_key, column) for column in self.columns), strict=True)
        return {key: index for index, key in enumerate(keys)}

    def get_index(self, key: Any) -> int:
        """Return the index of the group with `key`, or -1."""
        parts = key if len(self.columns) > 1 and isinstance(key, tuple) else (key,)
        if len(parts) != len(self.columns):
            return -1
        lookup_key = tuple(map(self._read_key, parts, range(len(parts)), strict=True))
        return self._index_by_key.get(lookup_key, -1)

    def _read_key(self, key: Any, column_index: int) -> Any:
        """Normalize one column's part of a key. ISO 8601 text may name a time."""
        column = self.columns[column_index]
        if not isinstance(column[0], np.datetime64 | datetime.date):
            return normalize_key(key)
        is_iso_text = isinstance(key, str) and ISO_8601.fullmatch(key)
        key = pd.Timestamp(key) if is_iso_text else normalize_key(key)
        if (
            isinstance(key, pd.Timestamp)
            and self.zones is not None
            and bool(self.zones[column_index]) != bool(key.tzinfo)
        ):
            raise TypeError(
                f"The key {key} and the keys of {self.names[column_index]!r} must both have a "
                "time zone, or neither."
            )
        return _to_lookup_key(key)

    def get_indices(self, others: Groups) -> Indices:
        """Return the index in these groups of each key of `others`, or -1."""
        fitted_keys, keys = self.columns[0], others.columns[0]
        is_comparable = len(self.columns) == 1 and self.zones == others.zones
        if not is_comparable or fitted_keys.dtype != keys.dtype or fitted_keys.dtype == object:
            return np.fromiter(map(self.get_index, others.keys), np.int64, len(keys))
        indices = np.minimum(np.searchsorted(fitted_keys, keys), len(fitted_keys) - 1)
        return np.where(fitted_keys[indices] == keys, indices, -1)


def _get_zone(keys: NDArray[Any]) -> str:
    if keys.dtype == object and len(keys) and isinstance(keys[0], datetime.datetime):
        return get_zone_name(keys[0].tzinfo)
    return get_time_system(keys).zone


def _to_lookup_key(key: Any) -> Any:
    """As `normalize_key`, with zone-aware times in naive UTC, as `Groups.columns` has them."""
    key = normalize_key(key)
    is_aware = isinstance(key, datetime.datetime) and key.tzinfo
    return pd.Timestamp(key).tz_convert(None) if is_aware else key
