"""The matrix of a linear model, from an array or from named columns."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy import narwhals
lazy from scipy.sparse import csr_array, hstack

from lissom._input.alignment import check_index_alignment, find_labels, is_data_array
from lissom._input.arrays import is_sparse, read_numbers, read_numeric_frame, read_values
from lissom._input.frames import Table, is_frame, suggest_name
from lissom._input.levels import is_categorical, read_levels
from lissom._input.time_encoding import TimeEncoding
from lissom._kernels.records import Indices
from lissom._models.gam.formula.model_frame import Categorical, read_column
from lissom._run.validation import InputError

type InputMatrix = NDArray[Any] | csr_array

MAX_DENSE_INDICATORS = 2**24  # values, beyond which categorical columns make X sparse


class Factor(NamedTuple):
    """A categorical column, coded by an indicator for each level but a reference."""

    levels: NDArray[Any]
    has_reference: bool  # the first level

    @property
    def coded_levels(self) -> NDArray[Any]:
        return self.levels[int(self.has_reference) :]

    def encode_codes(self, codes: Indices) -> csr_array:
        """Return the indicators. A missing value, which has the code -1, gives NaN."""
        rows = np.flatnonzero(codes != 0) if self.has_reference else np.arange(len(codes))
        values = np.where(codes[rows] < 0, np.nan, 1)
        columns = np.maximum(codes[rows] - self.has_reference, 0)
        return csr_array((values, (rows, columns)), shape=(len(codes), len(self.coded_levels)))

    def encode_labels(self, column: Any, label: str) -> csr_array:
        codes, levels = read_levels(column, label)
        indices = find_labels(self.levels.tolist(), levels.tolist())
        if (indices < 0).any():
            level = levels.tolist()[indices.argmin()]
            raise InputError(
                f"The {label} has the level {level!r}, which the training rows do not have. "
                f"{suggest_name(level, self.levels.tolist())}"
            )
        return self.encode_codes(np.append(indices, -1)[codes])


class Predictors(NamedTuple):
    """The names and encodings of the training columns."""

    names: tuple[str, ...]  # of the coefficients
    has_names: bool  # False if the names are generated
    time_encodings: dict[str, TimeEncoding]
    factors: dict[str, Factor]
    source_names: tuple[str, ...] | None  # of the input's columns, if there are factors

    def get_source_names(self) -> tuple[str, ...]:
        return self.source_names or self.names

    def count_source_columns(self) -> list[int]:
        """Return the number of coefficients of each input column."""
        counts = {name: len(factor.coded_levels) for name, factor in self.factors.items()}
        return [counts.get(name, 1) for name in self.get_source_names()]

    def read_new_rows(self, data: Any) -> InputMatrix:
        """Read new rows. Columns are matched by name if both the rows and the fit have names."""
        if is_data_array(data) and data.ndim == 1 and data.dims[0] in data.indexes:
            data = data.to_series()
        data = _convert_data_array(data)
        if self.has_names and len(self.names) > 1 and _is_labelled_row(data):
            data = {key: [value] for key, value in data.items()}
        if self.has_names and _is_table(data):
            table, keys = Table(data, "X"), list(self.get_source_names())
            return _read_table(data, table, keys, dict(self.time_encodings), self.factors)
        if self.factors and not is_sparse(data) and np.shape(data)[-1:] != (len(self.names),):
            raise InputError(
                f"X must have named columns, since {next(iter(self.factors))!r} is categorical."
            )
        if _is_table(data):
            table = Table(data, "X")
            x = _read_table(data, table, _get_keys(data, table), {}, {})
        else:
            x = _read_array(data)
        if np.ndim(data) == 1 and x.shape[0] == len(self.names):
            x = x.T if isinstance(x, np.ndarray) else x.T.tocsr()
        if x.shape[1] != len(self.names):
            raise InputError(f"X must have {len(self.names)} columns, but has {x.shape[1]}.")
        return x


def read_predictors(
    data: Any, uses_references: bool = False, has_intercept: bool = True
) -> tuple[InputMatrix, Predictors]:
    """Read X. The matrix may share the input's memory, and keeps its dtype.

    With `uses_references`, factors drop their first level, so that they are not collinear.
    """
    data = _convert_data_array(data)
    if not _is_table(data):
        x = _read_array(data)
        return x, Predictors(tuple(f"x{j}" for j in range(x.shape[1])), False, {}, {}, None)
    table, time_encodings = Table(data, "X"), dict[str, TimeEncoding]()
    keys = _get_keys(data, table)
    names = tuple(map(str, keys))
    if len(set(names)) < len(names):
        ((name, _),) = Counter(names).most_common(1)
        raise InputError(f"X has more than one column called {name!r}. Rename them.")
    if (matrix := read_numeric_frame(data)) is not None:
        return matrix, Predictors(names, True, {}, {}, None)
    factors: dict[str, Factor] = {}
    for key in keys:
        if (levels := _read_factor_levels(table[key], str(key))) is not None:
            has_reference = uses_references and len(levels) > 1 and (has_intercept or bool(factors))
            factors[str(key)] = Factor(levels, has_reference)
    x = _read_table(data, table, keys, time_encodings, factors)
    coef_names = {
        name: [f"{name}[{level}]" for level in factor.coded_levels.tolist()]
        for name, factor in factors.items()
    }
    expanded = tuple(each for name in names for each in coef_names.get(name, [name]))
    return x, Predictors(expanded, True, time_encodings, factors, names if factors else None)


def _get_keys(data: Any, table: Table) -> list[Any]:
    """Return the keys of the predictors, which exclude the coordinates of a Dataset."""
    return list(data) if isinstance(data, Mapping) else table.names


def _read_factor_levels(column: Any, name: str) -> NDArray[Any] | None:
    """Return the levels of a categorical or of text, unless that is numbers or dates as text."""
    if isinstance(dtype := getattr(column, "dtype", None), np.dtype) and dtype.kind in "fiubMm":
        return None
    values = read_column(column, name)[0]
    if not isinstance(values, Categorical) or not (values.column or is_categorical(column)):
        return None
    return None if values.is_numeric_text() else values.levels


def _convert_data_array(data: Any) -> Any:
    """Convert a 2-D DataArray whose columns have a coordinate to a data frame."""
    if is_data_array(data) and data.ndim == 2 and data.dims[1] in data.indexes:
        return data.to_pandas()
    return data


def _is_table(data: Any) -> bool:
    return is_frame(data) or isinstance(data, Mapping)


def _is_labelled_row(data: Any) -> bool:
    """Return whether `data` is a Series, such as `frame.iloc[0]`."""
    return hasattr(data, "items") and getattr(data, "ndim", None) == 1


def _read_array(data: Any) -> InputMatrix:
    if is_sparse(data):
        if data.dtype.kind not in "fiub":
            raise TypeError(f"X must hold real numbers, but its dtype is {data.dtype}.")
        matrix = csr_array(data.reshape(-1, 1) if data.ndim == 1 else data, dtype=float, copy=True)
        matrix.sum_duplicates()
        return matrix
    x = read_numbers(data, "X")
    if x.ndim > 2:
        raise InputError(f"X must have a row for each observation, but has the shape {x.shape}.")
    return x if x.ndim == 2 else x.reshape(-1, 1)


def _read_table(
    data: Any,
    table: Table,
    keys: list[Any],
    encodings: dict[str, TimeEncoding],
    factors: dict[str, Factor],
) -> InputMatrix:
    """Read columns, with times in days since 1970. Add missing entries to `encodings`."""
    is_numeric = not factors and not any(encoding.is_time for encoding in encodings.values())
    if is_numeric and (x := _read_numeric_columns(data, table, keys)) is not None:
        return x
    if isinstance(data, Mapping):
        check_index_alignment({f"column {key!r}": table[key] for key in keys})
    blocks: list[Any] = []
    for key in keys:
        label = f"column {key!r}"
        if str(key) in factors:
            blocks.append(factors[str(key)].encode_labels(table[key], label))
            continue
        values = read_values(table[key], label)
        encoding = encodings.setdefault(
            str(key), TimeEncoding.from_values(values, label)._replace(origin=0)
        )
        blocks.append(encoding.encode(values, label))
    shapes = {block.shape[:1] if is_sparse(block) else block.shape for block in blocks}
    if len(shapes) != 1 or len(next(iter(shapes))) != 1:
        raise InputError(f"X needs 1-D columns of one length, but their shapes are {shapes}.")
    if not factors:
        return np.array(blocks, np.float64).T
    if sum(np.prod(block.shape) - block.size for block in blocks) > MAX_DENSE_INDICATORS:
        columns = [block if is_sparse(block) else csr_array(block[:, None]) for block in blocks]
        return hstack(columns, format="csr", dtype=np.float64)
    return np.column_stack([block.toarray() if is_sparse(block) else block for block in blocks])


def _read_numeric_columns(data: Any, table: Table, keys: list[Any]) -> NDArray[Any] | None:
    """Convert the columns `keys` of a data frame in one call, if they all hold plain numbers."""
    if not is_frame(data):
        return None
    indices = {str(name): index for index, name in enumerate(table.names)}
    if len(indices) < len(table.names) or not indices.keys() >= set(map(str, keys)):
        return None
    selected = [indices[str(key)] for key in keys]
    if selected != list(indices.values()):
        data = narwhals.from_native(data)[:, selected].to_native()
    return read_numeric_frame(data)
