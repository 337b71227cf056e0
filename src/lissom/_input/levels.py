"""The levels of categorical columns, in the order that the columns declare."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import narwhals

from lissom._input.alignment import find_labels
from lissom._input.columns import is_arrow_column, to_series, unwrap_column
from lissom._input.frames import get_library
from lissom._input.groups import factorize, reorder_levels
from lissom._kernels.records import Indices


def is_categorical(column: Any) -> bool:
    series = to_series(unwrap_column(column))
    return series is not None and series.dtype in (narwhals.Categorical, narwhals.Enum)


def is_ordered(column: Any) -> bool:
    """Whether it is an ordered pandas or Arrow categorical, or a Polars Enum."""
    series = to_series(unwrap_column(column))
    return series is not None and narwhals.is_ordered_categorical(series)


def _get_declared_order(column: Any) -> list[Any]:
    """Return the declared categories; empty if their order only reflects the row order."""
    column = unwrap_column(column)
    if is_arrow_column(column):
        chunks = column.chunks if getattr(column.type, "ordered", False) else []
        return list(dict.fromkeys(v for chunk in chunks for v in chunk.dictionary.to_pylist()))
    if get_library(column) == "pandas":
        return list(getattr(getattr(column, "dtype", None), "categories", ()))
    if get_library(column) == "polars" and (series := to_series(column)) is not None:
        return list(series.dtype.categories) if isinstance(series.dtype, narwhals.Enum) else []
    return []


def read_levels(column: Any, name: str) -> tuple[Indices, NDArray[Any]]:
    """Return each row's code (-1 if missing) and the levels, as declared or else ascending."""
    codes, levels = factorize(column, name)
    if not (declared := _get_declared_order(column)):
        return codes, levels
    return reorder_levels(codes, levels, np.argsort(find_labels(declared, levels), kind="stable"))
