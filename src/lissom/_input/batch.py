"""`Batch`: a float64 copy of the input curves, each sorted by x."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lissom._input.layout import Layout
from lissom._kernels.records import CurveRows, Floats, Indices
from lissom._run.limits import check_array_size


@dataclass(eq=False)
class Batch:
    """The fields of `CurveRows` for all the curves. `y` may be CSR, with one row per curve."""

    x: Floats
    y: Any
    w: Floats | None
    starts: Indices
    stats: NDArray[np.void]
    layout: Layout
    offset: Floats | None = None  # laid out like w
    period: float = 0.0  # if not 0, x holds phases in [0, period)

    @property
    def curve_count(self) -> int:
        return len(self.stats)

    @property
    def row_count(self) -> int:
        return int(self.starts[-1])

    @property
    def all_curves(self) -> slice:
        return slice(0, self.curve_count)

    def check_dense_size(self, name: str) -> None:
        """Reject a per-row result that would be too large for a sparse y."""
        if not isinstance(self.y, np.ndarray):
            check_array_size(self.row_count, f"For this sparse y, {name}", "Fit fewer curves.")

    def get_row_slice(self, curves: slice) -> slice:
        return slice(int(self.starts[curves.start]), int(self.starts[curves.stop]))

    def get_rows(self, curves: slice) -> CurveRows:
        """Return a range of curves as dense arrays, for a kernel."""
        is_dense = isinstance(self.y, np.ndarray)
        if is_dense and curves.stop - curves.start == len(self.stats):
            return CurveRows(self.x, self.y, self.w, self.starts, self.stats, self.period)
        row_slice = self.get_row_slice(curves)
        x = self.slice_column(self.x, row_slice)
        if is_dense:
            y = self.y[row_slice]
        else:
            y = np.where(np.isnan(x), np.nan, self.y[curves].toarray()).ravel()
        w = None if self.w is None else self.slice_column(self.w, row_slice)
        starts = self.starts[curves.start : curves.stop + 1] - row_slice.start
        return CurveRows(x, y, w, starts, self.stats[curves], self.period)

    def get_used_mask(self, curves: slice) -> NDArray[np.bool_]:
        """Return which rows have a y and a positive weight."""
        rows = self.get_rows(curves)
        has_y: NDArray[np.bool_] = ~np.isnan(rows.y)
        return has_y if rows.w is None else has_y & broadcast_to_rows(rows, rows.w > 0)

    def get_weights(self, curves: slice) -> Floats:
        """Return each row's weight, or 0 if the row is not used."""
        rows = self.get_rows(curves)
        weights = 1.0 if rows.w is None else broadcast_to_rows(rows, rows.w)
        return np.where(self.get_used_mask(curves), weights, 0)

    def get_offsets(self, curves: slice) -> Floats | None:
        row_slice = self.get_row_slice(curves)
        return None if self.offset is None else self.slice_column(self.offset, row_slice)

    def slice_column(self, column: Floats, row_slice: slice) -> Floats:
        """Return `column[row_slice]`, or all of `column` if the curves share it."""
        return column[row_slice] if len(column) == self.row_count else column

    def read_parameter(
        self, value: Any, name: str, minimum: float, maximum: float = np.inf
    ) -> Floats:
        """Read a scalar or per-curve argument: see `Layout.read_parameter`."""
        if not self.layout.shape and type(value) is float and minimum <= value <= maximum:
            return np.array([value])
        return self.layout.read_parameter(value, name, self.stats["status"] != 0, minimum, maximum)

    def extract_curve(self, index: int) -> Batch:
        """Return one curve as a single-curve batch."""
        curves = slice(index, index + 1)
        layout = self.layout.extract_curve(self.get_row_slice(curves))
        return Batch(*self.get_rows(curves)[:5], layout, self.get_offsets(curves), self.period)


def broadcast_to_rows(rows: CurveRows, column: NDArray[Any]) -> NDArray[Any]:
    """Tile a column that the curves share, so that it has an entry for every row."""
    return column if len(column) == len(rows.y) else np.tile(column, len(rows.stats))
