"""Resolving arguments that may name a column of `data`, and reading them as numbers."""

from collections.abc import Container, Mapping
from typing import Any, NamedTuple

from numpy.typing import NDArray

from lissom._input.arrays import read_numbers
from lissom._input.frames import Table, is_frame
from lissom._input.times import ISO_8601
from lissom._run.validation import InputError, check_weights


class NamedArgument(NamedTuple):
    """An argument, and the name of its column if it has one."""

    value: Any
    argument: str
    column: str | None = None

    @property
    def label(self) -> str:
        """The name for error messages, such as `weights (column 'w')`."""
        return self.argument if self.column is None else f"{self.argument} (column {self.column!r})"

    @property
    def name(self) -> str:
        return self.argument if self.column is None else self.column


def resolve_argument(value: Any, argument: str, table: Table | None) -> NamedArgument:
    """Return the column of `table` that `value` names, or else `value` itself."""
    if table is not None and table.is_name(value):
        return NamedArgument(table[value], argument, str(value))
    if isinstance(value, str) and not ISO_8601.fullmatch(value):
        raise TypeError(
            f"{argument} is the text {value!r}. If that names a column, pass its table as data=. "
            "If it is a date, write it in ISO 8601, such as 2024-03-31."
        )
    column = getattr(value, "name", None)
    return NamedArgument(value, argument, column if column and isinstance(column, str) else None)


def read_numeric_argument(argument: NamedArgument) -> NDArray[Any]:
    """Read weights or an offset, of any shape. The result may share the argument's memory."""
    values = read_numbers(argument.value, argument.label)
    if argument.argument == "weights":
        check_weights(values, argument.label)
    return values


def read_row_argument(argument: NamedArgument, row_count: int | None = None) -> NDArray[Any]:
    """As `read_numeric_argument`, for a 1-D argument with `row_count` values, if that is known."""
    values = read_numeric_argument(argument)
    if values.ndim != 1 or row_count not in (None, len(values)):
        raise InputError(
            f"{argument.label} must have the shape ({row_count or 'n'},), a value for each row, "
            f"but has the shape {values.shape}."
        )
    return values


def is_column_list(value: Any, table: Table | None) -> bool:
    """Whether an argument is a list of column names."""
    if table is None or not isinstance(value, list | tuple) or len(value) > len(table.names):
        return False
    return all(map(table.is_name, value)) and any(n in table for n in value)


def resolve_key_columns(by: Any, table: Table | None) -> dict[str, Any]:
    """Return the key columns that `by` holds or names."""
    if table is not None and is_column_list(by, table):
        return {str(name): table[name] for name in by}
    if is_frame(by) or isinstance(by, Mapping):
        keys = Table(by, "by")
        return {str(name): keys[name] for name in keys.names}
    if isinstance(by, list) and by and all(getattr(column, "ndim", 0) == 1 for column in by):
        columns: dict[str, Any] = {}
        for index, column in enumerate(by):
            name = resolve_argument(column, f"group_{index}", None).name
            columns[make_unique_name(name, columns)] = column
        return columns
    named = resolve_argument(by, "by", table)
    return {named.column or "group": named.value}


def make_unique_name(name: str, used_names: Container[object]) -> str:
    """Append underscores to `name` until it is not in `used_names`."""
    while name in used_names:
        name += "_"
    return name
