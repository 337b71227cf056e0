"""The validated arguments that every variant of the smoothing spline takes."""

from typing import Any, NamedTuple

import numpy as np

from lissom._input.batch import Batch
from lissom._kernels.records import SPLINE_STATISTICS_DTYPE, Floats
from lissom._models.spline.model import SplineCurves
from lissom._run.threads import Runner


class SplineProblem(NamedTuple):
    """Exactly one of `criterion`, `lam` and `df` is not None. Arrays have a value per curve."""

    batch: Batch
    runner: Runner
    criterion: str | None = None
    lam: Floats | None = None
    df: Floats | None = None
    robust_iterations: int = 0
    has_cutoff: bool = False  # whether `lam` was converted from a cutoff
    pooled: bool = False  # whether `criterion` selects one `lam` for several curves

    def allocate_curves[T: SplineCurves](self, cls: type[T], **fields: Any) -> T:
        """Return a `cls` with uninitialized results. `fields` are those that `cls` adds."""
        batch, lam = self.batch, self.lam
        if lam is None:
            (lam := np.empty(batch.curve_count)).fill(np.nan)  # np.full is slow for a single curve
        return cls(
            batch,
            self.runner,
            status=batch.stats["status"].astype(np.int8),
            knot_values=np.empty(batch.row_count),
            lam=lam,
            statistics=np.empty(batch.curve_count, SPLINE_STATISTICS_DTYPE),
            robust_weights=np.empty(batch.row_count) if self.robust_iterations else None,
            criterion=self.criterion,
            **fields,
        )
