"""The merged rows on which "auto" selects the smoothness, for any smoother."""

from typing import NamedTuple

import numpy as np

from lissom._kernels.core import replicates
from lissom._kernels.records import CurveRows, Floats
from lissom._models.robust import apply_robust_weights


class MergedRows(NamedTuple):
    """See `replicates.merge_replicates`. The optional fields are None if no row needs merging."""

    rows: CurveRows
    factors: Floats | None = None
    scored: Floats | None = None
    duplication: Floats | float = 1.0

    def select_scored(self) -> CurveRows:
        """The merged rows that are not isolated, with the range of x that they cover."""
        if self.factors is None or self.scored is None:
            return self.rows
        return apply_robust_weights(self.rows, self.factors * self.scored, keep_range=False)


def merge_replicates(rows: CurveRows) -> MergedRows:
    """Merge ties and duplicates, and mark isolated rows."""
    if not replicates.has_irregular_rows(rows):
        return MergedRows(rows)
    y, factors, scored = np.empty((3, len(rows.y)))
    duplication = np.empty(len(rows.stats))
    replicates.merge_replicates(rows, y, factors, scored, duplication)
    return MergedRows(rows._replace(y=y), factors, scored, duplication)
