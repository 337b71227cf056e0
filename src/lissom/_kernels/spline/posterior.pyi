"""Each call concerns the posterior errors of the value or the slope, scaled to variance 1.

`model` is `(rows, lam, points, nu)`. A curve gets NaN if its status is not OK or its `lam` is NaN.
"""

from lissom._kernels.records import CurveRows, Floats, QueryPoints

type _Model = tuple[CurveRows, Floats, QueryPoints, int]

def compute_adjacent_correlations(model: _Model, out: Floats) -> None:
    """Write the correlation of each point with the next; NaN for the last of a curve."""

def compute_sum_variances(model: _Model, coefficients: Floats, out: Floats) -> None:
    """Write the variance of each curve's sum of errors, each times its coefficient."""

def correlate_deviates(model: _Model, deviates: Floats, out: Floats) -> None:
    """Write a draw into each row of `out`, from 2 * (points + 2 * curves) normal `deviates`."""
