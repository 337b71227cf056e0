"""The `max_gap` argument: no predictions inside wide gaps in the data."""

import numpy as np

from lissom._input.batch import Batch
from lissom._kernels.records import Floats, QueryPoints
from lissom._result.fitted_curves import FittedCurves
from lissom._run.validation import InputError
lazy from lissom._kernels.core import gaps


def read_max_gap(batch: Batch, max_gap: object) -> float | None:
    """Return `max_gap`, a number or a duration, in the units of `batch.x`."""
    if max_gap is None:
        return None
    length = np.asarray(batch.layout.time_encoding.encode_duration(max_gap, "max_gap"))
    if length.ndim or length.dtype.kind not in "fiu" or not length > 0:
        raise InputError(f"max_gap must be one positive length, but got {max_gap!r}.")
    return float(length)


def mask_gaps(
    values: Floats, curves: FittedCurves, points: QueryPoints, max_gap: float | None
) -> Floats:
    """Return the `values` at `points`, with NaN inside each gap that is wider than `max_gap`."""
    if max_gap is None:
        return values

    def mark_points(part: slice, queries: QueryPoints, out: Floats) -> None:
        gaps.mark_gap_points(curves.batch.get_rows(part), max_gap, queries, out)

    return np.where(curves.map_points(mark_points, points, 3, 2), np.nan, values)
