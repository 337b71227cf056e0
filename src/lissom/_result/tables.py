"""Tables of fitted curves, as columns."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lissom._input.arguments import make_unique_name
from lissom._input.frames import get_library, make_frame
from lissom._input.groups import to_key_array
from lissom._input.layout import Layout, Names
from lissom._input.queries import PredictionQuery
from lissom._input.times import get_time_system
from lissom._result.fitted_curves import FittedCurves
from lissom._result.summary import get_curve_statistics

type TableColumns = dict[str, NDArray[Any]]


def merge_columns(*parts: Mapping[str, NDArray[Any]]) -> TableColumns:
    """Merge columns in order. A duplicate name gets trailing underscores."""
    columns: TableColumns = {}
    for part in parts:
        for name, values in part.items():
            columns[make_unique_name(name, columns)] = values
    return columns


def make_table(columns: TableColumns, names: Names, library: str) -> Any:
    """Build a data frame of `library`. In pandas, non-string column names regain their type."""
    frame = make_frame(columns, library, names.zones)
    if names.non_text is not None and get_library(frame) == "pandas":
        return frame.rename(columns={str(name): name for name in names.non_text})
    return frame


def build_curve_table(curves: FittedCurves) -> TableColumns:
    """Return a table with a row for each curve."""
    layout, stats = curves.batch.layout, curves.batch.stats
    limits = {name: layout.time_encoding.to_times(stats[name]) for name in ("x_min", "x_max")}
    return merge_columns(
        layout.get_key_columns(), get_curve_statistics(curves) | limits | {"status": curves.status}
    )


def build_prediction_table(
    layout: Layout, query: PredictionQuery, results: TableColumns
) -> TableColumns:
    """Return a table with a row for each curve and point, or for each point that has a key."""
    if query.keys is not None:
        keys = {name: to_key_array(column) for name, column in query.keys.items()}
        results = {name: query.reshape_result(values) for name, values in results.items()}
    else:
        point_count = query.points.starts[1]
        keys = {name: key.repeat(point_count) for name, key in layout.get_key_columns().items()}
    x = get_time_system(query.user_x).attach(np.resize(query.user_x, len(results["fit"])))
    return merge_columns(keys, {layout.names.x: x}, results)
