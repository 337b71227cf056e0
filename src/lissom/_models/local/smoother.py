"""Runs the local regression kernel on a range of curves."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lissom._kernels.enums import Kernel
from lissom._kernels.local import loess
from lissom._kernels.records import (
    LOCAL_TOTALS_DTYPE,
    CurveRows,
    Floats,
    LocalRegressionOptions,
    Records,
)
from lissom._run.threads import Runner, split_rows

MAX_PARTS = 8  # of one curve, since each part first compresses a whole window
ALL_ROWS = slice(0, 2**62)


def estimate_centre_cost(options: LocalRegressionOptions) -> float:
    """Estimate the nanoseconds that the fit at one point takes."""
    return 300 if options.kernel == Kernel.GAUSSIAN else 100


class LocalSmoother(NamedTuple):
    """Rows and options, with the methods of `loess.pyi` that fit at the rows."""

    rows: CurveRows
    options: LocalRegressionOptions
    runner: Runner | None  # parallelises a single long curve

    def _map_parts[T](self, task: Callable[[slice], T]) -> list[T]:
        if self.runner is None:
            return [task(ALL_ROWS)]
        size, cost = len(self.rows.y), estimate_centre_cost(self.options)
        return self.runner.map(task, split_rows(size, cost, size * cost / MAX_PARTS), "rows")

    def write_fit(
        self,
        sizes: Floats,
        robust: Floats | None,
        value: Floats | None = None,
        leverage: Floats | None = None,
        variance: Floats | None = None,
    ) -> None:
        """Write any of `value`, `leverage` and `variance`, for the window sizes `sizes`."""
        rows, options, _ = self
        self._map_parts(
            lambda part: loess.fit_at_rows(
                rows, robust, None, sizes, options, part, None, value, leverage, variance
            )
        )

    def compute_totals(
        self, sizes: Floats, robust: Floats | None, scored: Floats | None = None
    ) -> Records:
        """Return a `LOCAL_TOTALS_DTYPE` record for each curve."""

        def sum_part(part: slice) -> Records:
            totals = np.empty(len(sizes), LOCAL_TOTALS_DTYPE)
            loess.fit_at_rows(self.rows, robust, scored, sizes, self.options, part, totals)
            return totals

        totals, *other_parts = self._map_parts(sum_part)
        for other in other_parts:
            for name in ("df", "row_count", "weight_sum", "rss", "press"):
                totals[name] += other[name]
        return totals
