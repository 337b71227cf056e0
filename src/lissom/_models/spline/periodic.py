"""The `period` argument: the rows of a batch, folded into one cycle."""

from copy import replace

import numpy as np
from numpy.typing import NDArray

from lissom._basis.kinds import read_period
from lissom._input.batch import Batch
from lissom._input.sorting import sort_curves
from lissom._kernels.core import preprocessing
from lissom._kernels.records import Floats, Indices
from lissom._kernels.spline import near_ties
from lissom._run.threads import Runner, split_curves
from lissom._run.validation import X_SPAN_LIMIT, InputError, check_magnitude


def _sort_phases(
    x: Floats, starts: Indices, period: float, runner: Runner
) -> tuple[Floats, Indices]:
    """Return each curve's sorted `x` modulo `period`, and the permutation that sorts it."""
    tolerances, phases, permutation = np.empty(len(starts) - 1), np.empty(len(x)), np.arange(len(x))
    near_ties.compute_tolerances(x, starts, period, tolerances)
    near_ties.compute_phases(x, starts, period, tolerances, phases)
    sort_curves(phases, starts, permutation, runner)
    near_ties.merge_near_ties(phases, starts, tolerances)
    return phases, permutation


def fold_batch(batch: Batch, period: object, runner: Runner) -> Batch:
    """Return the batch with x modulo `period`, sorted again."""
    length, layout = read_period(period, batch.layout.time_encoding), batch.layout
    check_magnitude(length, "period", X_SPAN_LIMIT)
    is_shared = len(batch.x) < batch.row_count
    x, permutation = _sort_phases(
        batch.x, batch.starts[:2] if is_shared else batch.starts, length, runner.quiet
    )

    def permute[T: np.generic](column: NDArray[T]) -> NDArray[T]:
        if len(column) < len(x):
            return np.asarray(column[permutation % len(column)], column.dtype)
        return np.asarray(
            column.reshape(-1, len(x)).take(permutation, axis=1), column.dtype
        ).ravel()

    order = np.arange(layout.length) if layout.order is None else layout.order
    folded = Batch(
        x,
        permute(batch.y) if isinstance(batch.y, np.ndarray) else batch.y[:, permutation],
        None if batch.w is None else permute(batch.w),
        batch.starts,
        np.empty_like(batch.stats),
        replace(layout, order=permute(order)),
        period=length,
    )
    runner.quiet.map(
        lambda curves: preprocessing.compute_curve_statistics(folded.get_rows(curves)),
        split_curves(batch.starts, 0.5),
    )
    if not layout.shape and folded.stats["status"][0]:
        raise InputError(
            f"A periodic curve needs at least two distinct x modulo period={period!r}, but all "
            f"{folded.stats['n'][0]} usable rows have the same phase."
        )
    return folded
