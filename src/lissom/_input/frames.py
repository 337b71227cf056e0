"""Column lookup and construction for pandas, Polars and PyArrow data frames."""

import difflib
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from functools import cached_property
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import narwhals
lazy import pandas as pd

from lissom._input.times import NAIVE, get_time_system, to_user_times
from lissom._run.validation import InputError

FRAME_LIBRARIES = ("pandas", "polars", "pyarrow")


def get_library(value: object) -> str:
    """Return the data frame library of the value's type or its bases, or else its package."""
    return "numpy" if type(value) is np.ndarray else _get_type_library(type(value))


def _get_type_library(value_type: type) -> str:
    packages = [cls.__module__.partition(".")[0] for cls in value_type.__mro__]
    return next((name for name in packages if name in FRAME_LIBRARIES), packages[0])


def is_frame(value: object) -> bool:
    return hasattr(type(value), "columns")


def suggest_name(name: object, names: Iterable[Hashable]) -> str:
    """Return a sentence that suggests the closest of `names`, or else lists them."""
    names_by_key = {str(other).strip().casefold(): other for other in names}
    matches = difflib.get_close_matches(str(name).strip().casefold(), names_by_key, n=1)
    if matches:
        return f"Did you mean {names_by_key[matches[0]]!r}?"
    listing = ", ".join(map(repr, list(names_by_key.values())[:20]))
    return f"The choices are {listing}{', ...' if len(names_by_key) > 20 else ''}."


class Table:
    """The named columns of an eager data frame or a dict."""

    def __init__(self, data: Any, argument: str = "data") -> None:
        self._argument = argument
        self.library = get_library(data)
        if isinstance(data, Mapping):
            # The coordinates of an xarray Dataset are not among its keys.
            self.names, self._get_column = list(getattr(data, "variables", data)), data.__getitem__
        elif self.library == "pandas" and is_frame(data):
            self.names, self._get_column = data.columns.tolist(), data.__getitem__
        else:
            frame = narwhals.from_native(data, eager_only=True, pass_through=True)
            if not isinstance(frame, narwhals.DataFrame):
                raise TypeError(
                    f"{argument} must be an eager data frame or a dict of arrays, but got "
                    f"{type(data).__name__}. Collect or compute a lazy frame first."
                )
            self.names = list(frame.columns)
            self._get_column = lambda name: frame.get_column(name).to_native()

    def __getitem__(self, name: Hashable) -> Any:
        """A name that is not text, such as 2020, is also found by its text."""
        if name not in self:
            name = self._names_by_text.get(name, name)
        if (count := self._name_counts[name]) != 1:
            problem = f"no column {name!r}. {self._suggest_column(name)}"
            problem = f"{count} columns called {name!r}; rename them." if count else problem
            raise InputError(f"{self._argument} has {problem}")
        return self._get_column(name)

    def __contains__(self, name: Hashable) -> bool:
        return name in self._name_counts

    @cached_property
    def _name_counts(self) -> Counter[Hashable]:
        return Counter(self.names)

    @cached_property
    def _names_by_text(self) -> dict[Hashable, Hashable]:
        return {str(name): name for name in self.names}

    def _suggest_column(self, name: Hashable) -> str:
        if len(self.names) == 1 and re.search(r"[;,|\t]", only := str(self.names[0])):
            return f"Its only column is {only!r:.200}. Was it read with the wrong separator?"
        return suggest_name(name, self.names)

    def is_name(self, value: object) -> bool:
        if isinstance(value, int | np.integer | tuple) and not isinstance(value, bool):
            # A tuple may also hold data, such as arrays, which cannot be hashed.
            parts = value if isinstance(value, tuple) else ()
            return all(isinstance(part, Hashable) for part in parts) and value in self
        return isinstance(value, str)


def make_frame(
    columns: Mapping[str, NDArray[Any]], library: str, zones: Iterable[tuple[str, str]] = ()
) -> Any:
    """Create a data frame of `library`, or of pandas if `library` is not in `FRAME_LIBRARIES`.

    A datetime column keeps its time zone. If it has none and `zones` names it, it holds UTC and is
    converted to that zone.
    """
    systems = {name: get_time_system(values) for name, values in columns.items()}
    zone_names = dict(zones) | {
        name: system.zone for name, system in systems.items() if system.zone
    }
    columns = {
        name: to_user_times(values) if systems[name].calendar else NAIVE.attach(values)
        for name, values in columns.items()
    }
    if library in ("polars", "pyarrow"):
        arrays = {name: _to_arrow_compatible(values) for name, values in columns.items()}
        frame = narwhals.from_dict(arrays, backend=import_module(library)).to_native()
    else:
        frame = pd.DataFrame(columns, copy=True)
    for name, zone in zone_names.items():
        if name in columns and columns[name].dtype.kind == "M":
            local = narwhals.col(name).dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
            frame = narwhals.from_native(frame).with_columns(local).to_native()
    return frame


def _to_arrow_compatible(values: NDArray[Any]) -> Any:
    """Return a copy that Polars and PyArrow both accept."""
    if values.dtype.kind == "O":
        return values.tolist()
    if values.dtype.kind in "Mm" and np.datetime_data(values.dtype)[0] not in ("us", "ns"):
        return values if values.dtype == "M8[D]" else values.astype(f"{values.dtype.kind}8[us]")
    return values.copy()
