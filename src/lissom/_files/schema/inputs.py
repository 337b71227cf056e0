"""The records of the fitted data."""

from collections.abc import Iterator
from math import prod

import numpy as np

from lissom._files.codecs import (
    FLOAT,
    INT,
    KEYS,
    STR,
    Array,
    Bounded,
    DenseOrSparse,
    Field,
    Record,
    Requirement,
    Table,
    Tuple,
    float_array,
    index_array,
)
from lissom._kernels.records import CURVE_STATISTICS_DTYPE
from lissom._run.status import Status
from lissom._run.threads import split_curves
lazy from lissom._input.batch import Batch
lazy from lissom._input.layout import Layout
lazy from lissom._kernels.core import preprocessing

TIME_ENCODING = Record(
    "time_encoding",
    "_input.time_encoding:TimeEncoding",
    dtype=STR,
    origin=INT,
    zone=Field(STR | None, default=None),
    calendar=Field(STR, default=""),
)
TIME_ENCODING.add_check(
    "dtype", "must be f8 or a time", lambda t: not t.is_time or np.dtype(t.dtype).kind in "Mm"
)
GROUPS = Record(
    "groups",
    "_input.groups:Groups",
    names=Tuple(STR),
    columns=Tuple(Array(None, ("groups",))),
    zones=Field(Tuple(STR) | None, default=None),
)
GROUPS.add_check(
    "names",
    "must have one entry per column and zone",
    lambda groups: (
        0 < len(groups.names) == len(groups.columns) == len(groups.zones or groups.names)
    ),
)
NAMES = Record(
    "names",
    "_input.layout:Names",
    x=STR,
    y=STR,
    library=STR,
    zones=Tuple(Tuple(STR, 2)),
    non_text=Field(KEYS | None, default=None),
)
LAYOUT = Record(
    "layout",
    "_input.layout:Layout",
    shape=Tuple(Bounded(INT, 1)),
    length=Bounded(INT, 1),
    axis=Bounded(INT, 0),
    order=Bounded(index_array("rows"), 0) | None,
    groups=GROUPS | None,
    labels=KEYS | None,
    time_encoding=TIME_ENCODING,
    names=NAMES,
    dimensions=Field(Tuple(STR), default=()),
    coordinates=Field(Tuple(KEYS | None), default=()),
)


@LAYOUT.add_validator
def _check_layout(layout: Layout) -> Iterator[Requirement]:
    order, shape = layout.order, layout.shape
    yield "axis", "must be at most len(shape)", layout.axis <= len(shape)
    yield "order", "must be below length", order is None or order < layout.length
    yield "groups", "must match shape", layout.groups is None or shape == (len(layout.groups),)
    yield "labels", "must match shape", layout.labels is None or shape == layout.labels.shape
    is_aligned = len(layout.dimensions) == len(layout.coordinates) in (0, len(shape))
    yield "dimensions", "must match shape and coordinates", is_aligned


STATISTICS = dict.fromkeys(["n", "status"], "i8") | dict.fromkeys(
    ["x_min", "x_max", "y_min", "y_max", "w_sum", "w_max"], "f8"
)
BATCH = Record(
    "batch",
    "_input.batch:Batch",
    x=float_array("x"),
    y=DenseOrSparse(),
    w=float_array("w") | None,
    starts=index_array("bounds"),
    statistics=Field(Table("curves", STATISTICS, CURVE_STATISTICS_DTYPE), "stats"),
    layout=LAYOUT,
    offset=float_array("offset") | None,
    period=Field(FLOAT, default=0.0),
)


@BATCH.add_validator
def _check_batch(batch: Batch) -> Iterator[Requirement]:
    yield "period", "must be finite and non-negative", 0 <= batch.period < np.inf
    layout, sizes = batch.layout, np.diff(batch.starts)
    is_per_curve = batch.stats.shape == sizes.shape == (prod(layout.shape),)
    yield "statistics", "must match starts and the layout's shape", is_per_curve
    is_increasing = batch.starts[0] == 0 and np.all(batch.starts[:-1] < batch.starts[1:])
    yield "starts", "must increase from 0", is_increasing
    is_rectangular = np.all(sizes == layout.length)
    yield "starts", "must match the layout's length", is_rectangular or layout.groups is not None
    lengths = (batch.row_count, layout.length) if is_rectangular else (batch.row_count,)
    columns = {"x": batch.x, "w": batch.w, "offset": batch.offset, "layout.order": layout.order}
    for name, column in columns.items():
        yield name, f"must have a length in {lengths}", column is None or len(column) in lengths
    is_dense = isinstance(batch.y, np.ndarray)
    y_shape = (batch.row_count,) if is_dense else (batch.curve_count, len(batch.x))
    yield "y", f"must have the shape {y_shape}", batch.y.shape == y_shape
    for rows in map(batch.get_rows, split_curves(batch.starts, 2)):
        x_starts = rows.starts[:2] if len(rows.x) < len(rows.y) else rows.starts
        yield "x", "must be sorted within each curve", preprocessing.is_sorted(rows.x, x_starts)
        is_phase = (rows.x >= 0) & (rows.x < batch.period) | ~(rows.x < np.inf)
        yield "x", "must lie in [0, period)", not batch.period or is_phase
        expected = np.empty_like(rows.stats)
        preprocessing.compute_curve_statistics(rows._replace(stats=expected))
        # A model may also mark a curve as NON_FINITE, for a y outside its family's domain.
        expected["status"][rows.stats["status"] == Status.NON_FINITE] = Status.NON_FINITE
        for name in STATISTICS:
            pair = rows.stats[name], expected[name]
            is_equal = np.array_equal(*pair) or np.allclose(
                *pair, rtol=1e-9 if name == "w_sum" else 0, atol=0, equal_nan=True
            )
            yield f"statistics.{name}", "must match the data", is_equal
