"""`pooled=True`: the search for one setting that minimises the sum of a batch's scores."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lissom._kernels.core import batch_search
from lissom._kernels.records import Floats
from lissom._models.smoothed import SmoothedCurves
from lissom._run.threads import split_curves

MAX_REFINEMENT_STEPS = 16


@dataclass
class PooledScore[T]:
    """A function of some settings: the geometric mean over all rows of their curves' scores.

    `score_part(data, *settings)` returns `n log(score)` for each curve in a range, so the units of
    a curve's y have no effect. Scores are relative to those of the first call, which also replace
    any that are undefined, so that a short curve cannot exclude a setting for all the others.
    """

    curves: SmoothedCurves
    prepare_part: Callable[[slice], T]  # returns the data of a range of curves
    score_part: Callable[..., Floats]
    row_cost: float  # of `score_part`, in nanoseconds

    def __post_init__(self) -> None:
        self._parts = split_curves(self.curves.batch.starts, self.row_cost)
        self.data = self.curves.runner.quiet.map(self.prepare_part, self._parts)
        self._data_by_part = dict(zip(self._parts, self.data, strict=True))
        self._reference: Floats | None = None

    def __call__(self, *settings: float | None) -> float:
        def score_part(part: slice) -> Floats:
            return self.score_part(self._data_by_part[part], *settings)

        scores = np.concatenate(self.curves.runner.quiet.map(score_part, self._parts))
        if self._reference is None:
            self._reference = scores
        is_defined = np.isfinite(scores) & np.isfinite(self._reference)
        change = (scores[is_defined] - self._reference[is_defined]).sum()
        return float(np.exp(change / max(self.curves.batch.stats["n"].sum(), 1)))


def minimise_on_grid(
    compute_score: Callable[[float], float], grid: Floats, is_nonsmooth: bool = False
) -> float:
    """Scan a descending positive `grid` and refine. A minimum at one of its ends is exact."""
    search = batch_search.BatchSearch(1, is_integer=False, is_nonsmooth=is_nonsmooth)
    for trial in grid[:, None]:
        search.record_trials(trial, np.array([compute_score(trial[0])]))
    trial = np.empty(1)
    for _ in range(MAX_REFINEMENT_STEPS):
        if search.propose_trials(trial):
            search.record_trials(trial, np.array([compute_score(trial[0])]))
    search.write_best(trial)
    return float(next((end for end in grid[[0, -1]] if abs(end / trial[0] - 1) < 1e-12), trial[0]))
