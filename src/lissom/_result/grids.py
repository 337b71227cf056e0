"""Ascending points of each curve, which divide an interval into panels."""

from typing import NamedTuple

import numpy as np

from lissom._input.batch import Batch, broadcast_to_rows
from lissom._kernels.records import Floats, Indices, QueryPoints
from lissom._run.limits import check_array_size

PANELS_PER_DF, MIN_PANELS = 3, 8


class Limits(NamedTuple):
    """An interval of x for each curve. It is empty unless `low < high`."""

    low: Floats
    high: Floats

    def slice_curves(self, curves: slice) -> Limits:
        return Limits(self.low[curves], self.high[curves])


class Panels(NamedTuple):
    """Adjacent intervals, ordered by curve and then by x."""

    curve_indices: Indices
    low: Floats
    high: Floats

    def place_points(self, fractions: Floats, curve_count: int) -> QueryPoints:
        """Return the points at these `fractions` of each panel."""
        x = self.low[:, None] + (self.high - self.low)[:, None] * fractions
        # A panel is open on the right, where the curve may jump.
        x = np.minimum(x, np.nextafter(self.high, self.low)[:, None])
        return QueryPoints(x.ravel(), get_starts(self.curve_indices, curve_count) * len(fractions))


def get_starts(curve_indices: Indices, curve_count: int) -> Indices:
    return np.searchsorted(curve_indices, np.arange(curve_count + 1))


def get_curve_indices(starts: Indices) -> Indices:
    return np.arange(len(starts) - 1).repeat(np.diff(starts))


def get_own_limits(batch: Batch) -> Limits:
    """Return each curve's range of x, or one cycle; NaN for a curve that was not fitted."""
    stats = batch.stats
    limits = (0.0, batch.period) if batch.period else (stats["x_min"], stats["x_max"])
    return Limits(*(np.where(stats["status"] == 0, limit, np.nan) for limit in limits))


def get_used_x(batch: Batch) -> QueryPoints:
    rows, used = batch.get_rows(batch.all_curves), batch.get_used_mask(batch.all_curves)
    indices = np.flatnonzero(used)
    return QueryPoints(broadcast_to_rows(rows, rows.x)[indices], indices.searchsorted(rows.starts))


def thin_points(points: QueryPoints, df: Floats) -> QueryPoints:
    """Return evenly spaced ranks of each curve's points, enough to resolve a fit with `df`."""
    sizes = np.diff(points.starts)
    counts = np.minimum(sizes, PANELS_PER_DF * np.nan_to_num(df) + MIN_PANELS).astype(np.int64)
    starts = np.cumulative_sum(counts, include_initial=True)
    curves = get_curve_indices(starts)
    steps = (sizes - 1) / np.maximum(counts - 1, 1)
    ranks = np.rint((np.arange(starts[-1]) - starts[curves]) * steps[curves]).astype(np.int64)
    return QueryPoints(points.x[points.starts[curves] + ranks], starts)


def build_panels(breaks: QueryPoints, limits: Limits, period: float = 0) -> Panels:
    """Divide each curve's interval at its ascending `breaks`, which repeat with any `period`."""
    is_valid = limits.low < limits.high
    x, sizes = np.resize(breaks.x, breaks.starts[-1]), np.diff(breaks.starts)
    curves = get_curve_indices(breaks.starts)
    if period:
        first, last = (np.where(is_valid, limit // period, 0) for limit in limits)
        counts = sizes * (last - first + 1)
        check_array_size(int(16 * counts.sum()), "The cycles", "Use a shorter interval of x.")
        starts = np.cumulative_sum(counts.astype(np.int64), include_initial=True)
        curves = get_curve_indices(starts)
        cycles, ranks = np.divmod(np.arange(starts[-1]) - starts[curves], sizes[curves])
        x = x[breaks.starts[curves] + ranks] + (first[curves] + cycles) * period
    is_inside = (x > limits.low[curves]) & (x < limits.high[curves])
    x, curves = x[is_inside], curves[is_inside]
    starts, valid = get_starts(curves, len(sizes)), np.flatnonzero(is_valid)
    low = np.insert(x, starts[valid], limits.low[valid])
    high = np.insert(x, starts[valid + 1], limits.high[valid])
    is_positive = low < high
    curves = np.insert(curves, starts[valid], valid)
    return Panels(curves[is_positive], low[is_positive], high[is_positive])


def merge_panels(*parts: Panels) -> Panels:
    """Merge the panels of consecutive intervals."""
    columns = [np.concatenate(column) for column in zip(*parts, strict=True)]
    order = columns[0].argsort(kind="stable")
    return Panels(*(column[order] for column in columns))
