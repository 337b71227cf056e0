"""The elastic-net penalty of `ridge` and `lasso`."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from lissom._input.alignment import get_axes, is_default_index
from lissom._input.arrays import read_floats
from lissom._input.frames import suggest_name
from lissom._kernels.records import Floats
from lissom._models.linear.predictors import Predictors
from lissom._run.validation import COLUMN_LIMIT, InputError, check_range
from lissom._typing import FloatLike

type PenaltyFactors = FloatLike | Mapping[str, float]


class Penalty(NamedTuple):
    """`Σ factors * (l1_ratio * |b| + (1 - l1_ratio) * b²)`, with b the scaled coefficients."""

    l1_ratio: float
    standardize: bool
    factors: Floats

    def get_column_scales(self, deviation: Floats) -> Floats:
        """Return what multiplies each coefficient, given the columns' standard deviations."""
        return np.where(self.standardize & (deviation > 0), deviation, 1)


def read_penalty_factors(value: PenaltyFactors | None, predictors: Predictors) -> Floats:
    """Return a factor for each coefficient. The levels of a categorical column share theirs."""
    if value is None:
        return np.ones(len(predictors.names))
    names, axes = predictors.get_source_names(), get_axes(value)
    if len(axes) == 1 and axes[0].labels is not None and not is_default_index(axes[0].labels):
        value = dict(zip(axes[0].labels, read_floats(value, "penalty_factor"), strict=True))
    if isinstance(value, Mapping):
        by_name = {str(name): factor for name, factor in value.items()}
        if unknown := by_name.keys() - names:
            raise InputError(
                f"penalty_factor names {min(unknown)!r}, which is not a column of X. "
                f"{suggest_name(min(unknown), names)}"
            )
        value = [by_name.get(name, 1) for name in names]
    factors = read_floats(value, "penalty_factor")
    if factors.shape != (len(names),):
        raise InputError(
            f"penalty_factor must have the shape ({len(names)},), a value for each column of X, "
            f"but has the shape {factors.shape}."
        )
    check_range(factors, "penalty_factor", 0, COLUMN_LIMIT)
    if not factors.any():
        raise InputError("penalty_factor is 0 for every column. For no penalty, pass lam=0.")
    return factors.repeat(predictors.count_source_columns())
