"""The `Interval` result, and critical values of Student's t distribution."""

from typing import NamedTuple

import numpy as np
lazy from scipy.special import stdtrit

from lissom._kernels.records import Floats
from lissom._run.validation import validate_fraction
from lissom._typing import FloatResult


class Interval(NamedTuple):
    """The limits of pointwise intervals, returned by the `interval` method of a fit.

    Examples
    --------
    >>> import lissom
    >>> fit = lissom.ols([0, 1, 2, 3], [1.0, 3.5, 4.5, 7.0])
    >>> lower, upper = fit.interval([1.5])
    >>> lower.round(2), upper.round(2)
    (array([2.98]), array([5.02]))
    """

    lower: FloatResult
    """The lower limits, shaped like the prediction."""
    upper: FloatResult
    """The upper limits, shaped like the prediction."""


def compute_critical_value(level: float, df: Floats | float) -> Floats:
    """Return the two-sided t quantile for `level`; the normal quantile where `df` is infinite."""
    tail = (1 - validate_fraction(level, "level")) / 2
    unique_df, inverse = np.unique_inverse(df)
    return np.asarray(-stdtrit(unique_df, tail)[inverse])
