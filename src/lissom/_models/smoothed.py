"""The base class of fitted smoothing splines and local regressions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lissom._inference.residual_tests import get_autocorrelation_notes
from lissom._input.batch import broadcast_to_rows
from lissom._kernels.records import CurveRows, Floats, QueryPoints
from lissom._models.replicates import merge_replicates
from lissom._models.robust import BISQUARE_CONSISTENCY_FACTOR, apply_robust_weights
from lissom._result.fitted_curves import FittedCurves, PerRow

MAX_DIAGNOSED_ROWS = 1_000_000  # the summary tests whole curves, up to this many rows


@dataclass(eq=False, repr=False, kw_only=True)
class SmoothedCurves(FittedCurves):
    robust_weights: PerRow[Floats | None]
    criterion: str | None = None  # the score that chose the smoothness, if any

    def get_robust_weights(self, curves: slice) -> Floats | None:
        robust = self.robust_weights
        return None if robust is None else robust[self.batch.get_row_slice(curves)]

    def get_weighted_rows(self, curves: slice) -> CurveRows:
        """Return the rows of `curves`, with `w` multiplied by the robust weights."""
        return apply_robust_weights(self.batch.get_rows(curves), self.get_robust_weights(curves))

    @property
    def has_bisquare_weights(self) -> bool:
        return self.robust_weights is not None and self.criterion is None

    @property
    def band_point_count(self) -> int:
        return 1

    @property
    def sigma_shrinkage(self) -> float:
        return BISQUARE_CONSISTENCY_FACTOR if self.has_bisquare_weights else 1.0

    @cached_property
    def duplication(self) -> Floats:
        """Each curve's rows per independent row. Only "auto" allows for duplicates."""
        duplication = np.ones(self.batch.curve_count)

        def write_duplication(curves: slice) -> None:
            duplication[curves] = merge_replicates(self.get_weighted_rows(curves)).duplication

        if self.criterion == "auto":
            self.map_curves(write_duplication, 2)
        return duplication

    def inflate_for_duplicates(self, variances: Floats, points: QueryPoints) -> Floats:
        """Scale `variances` in place, since duplicates add weight but no information."""
        if (self.duplication > 1).any():
            variances *= self.duplication.repeat(np.diff(points.starts))
        return variances

    def get_summary_notes(self) -> list[str]:
        curve_count = np.searchsorted(self.batch.starts, MAX_DIAGNOSED_ROWS).item()
        curves = slice(0, min(curve_count, self.batch.curve_count))
        rows = self.get_weighted_rows(curves)
        with np.errstate(invalid="ignore"):
            residuals = rows.y - self.fitted_values[self.batch.get_row_slice(curves)]
            if rows.w is not None:
                residuals *= broadcast_to_rows(rows, np.sqrt(np.where(rows.w > 0, rows.w, np.nan)))
        x, x_name = broadcast_to_rows(rows, rows.x), self.batch.layout.names.x
        return get_autocorrelation_notes(residuals, rows.starts, x, x_name)
