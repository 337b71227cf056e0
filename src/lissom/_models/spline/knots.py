"""The distinct x of each curve, with ties that rounding has separated merged again."""

from typing import NamedTuple

import numpy as np

from lissom._input.batch import Batch, broadcast_to_rows
from lissom._kernels.records import CurveRows, Floats, Indices
from lissom._kernels.spline import near_ties


class Knots(NamedTuple):
    """One row for each distinct x in use, with the weighted mean of y and the total weight."""

    rows: CurveRows
    tie_counts: Floats  # the number of used rows of each knot
    used_indices: Indices  # of those rows, in order
    used_weights: Floats


def merge_ties(batch: Batch, curves: slice, min_gap: Floats | float = 0) -> Knots:
    """Return the knots of a range of curves. A curve whose status is not OK has none.

    Rows are also tied if they are at most `min_gap` apart.
    """
    rows, weights = batch.get_rows(curves), batch.get_weights(curves)
    stats = rows.stats.copy()
    used = np.flatnonzero((weights > 0) & (stats["status"] == 0).repeat(np.diff(rows.starts)))
    x, y, weights = broadcast_to_rows(rows, rows.x)[used], rows.y[used], weights[used]
    used_starts, tolerances = np.searchsorted(used, rows.starts), np.empty(len(stats))
    near_ties.compute_tolerances(x, used_starts, 0, tolerances)
    near_ties.merge_near_ties(x, used_starts, np.fmax(tolerances, min_gap))
    is_first = np.diff(x, prepend=np.nan) != 0
    is_first[used_starts[used_starts < len(x)]] = True
    firsts = np.flatnonzero(is_first)
    starts, counts = np.searchsorted(firsts, used_starts), np.diff(firsts, append=len(x))
    stats["n"], w = np.diff(starts), weights
    if len(firsts) < len(x):
        w = np.add.reduceat(weights, firsts)
        x, y = x[firsts], np.add.reduceat(y * (weights / w.repeat(counts)), firsts)
        # Rounding must not move a mean outside the range of y, which may be a single value.
        y = np.clip(y, *(stats[name].repeat(stats["n"]) for name in ("y_min", "y_max")))
        x[starts[1:][stats["n"] > 0] - 1] = stats["x_max"][stats["n"] > 0]
    return Knots(CurveRows(x, y, w, starts, stats), counts.astype(float), used, weights)
