"""The `extrapolate` argument."""

import numpy as np

from lissom._input.batch import Batch
from lissom._kernels.enums import Extrapolation
from lissom._kernels.records import QueryPoints
from lissom._result.fitted_curves import FittedCurves
from lissom._run.validation import (
    InputError,
    validate_choice,
)
from lissom._typing import (
    ExtrapolationMode,
)

EXTRAPOLATION_MODES: frozendict[ExtrapolationMode, Extrapolation] = frozendict(
    {
        "linear": Extrapolation.LINEAR,
        "constant": Extrapolation.CONSTANT,
        "nan": Extrapolation.NAN,
        "raise": Extrapolation.NAN,
    }
)


def validate_extrapolate(extrapolate: str | None) -> ExtrapolationMode | None:
    if extrapolate is None:
        return None
    return validate_choice(extrapolate, "extrapolate", EXTRAPOLATION_MODES)


def resolve_extrapolation(
    mode: ExtrapolationMode | None, curves: FittedCurves, points: QueryPoints | None = None
) -> Extrapolation:
    """Return the kernels' code for `mode`. For "raise", check that `points` are in range."""
    if mode == "raise" and points is not None and not curves.batch.period:
        _check_points_in_range(curves.batch, points)
    return EXTRAPOLATION_MODES[mode] if mode else curves.default_extrapolation


def _check_points_in_range(batch: Batch, points: QueryPoints) -> None:
    x, starts = points
    curves = np.flatnonzero((np.diff(starts) > 0) & (batch.stats["status"] == 0))
    low, high = batch.stats["x_min"][curves], batch.stats["x_max"][curves]
    if not len(curves):
        return
    # Each segment of x holds one curve's points; shared points are a single segment.
    segment_starts = np.unique(starts[:-1][starts[:-1] < len(x)])
    segments = np.searchsorted(segment_starts, starts[curves] % len(x))
    for reduction in (np.fmin, np.fmax):
        extremes = reduction.reduceat(x, segment_starts)[segments]
        if (is_outside := (extremes < low) | (extremes > high)).any():
            values = np.array([extremes, low, high])[:, is_outside.argmax()]
            point, x_min, x_max = batch.layout.time_encoding.decode(values)
            raise InputError(
                f"x = {point} is outside a curve's range [{x_min}, {x_max}], and extrapolate is "
                "'raise'. Use 'linear', 'constant' or 'nan' to allow it."
            )
