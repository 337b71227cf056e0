"""Smoothing splines with AR(1) noise.

`rows` must have distinct x and no unused rows. `tie_counts` has, for each row, the number of tied
rows whose mean and total weight it holds. `lam` and `rho` have an entry for each curve. Except in
`select_parameters`, a curve whose status is not OK, or whose `lam` is NaN, gets NaN.
"""

from lissom._kernels.enums import Criterion, Extrapolation
from lissom._kernels.records import CurveRows, Floats, QueryPoints

def get_atanh_rho_grid() -> list[float]:
    """Return the values of atanh(rho) that a search for rho scans first."""

def compute_median_gaps(rows: CurveRows, out: Floats) -> None:
    """Write the median distance between each curve's consecutive rows."""

def select_parameters(
    rows: CurveRows, tie_counts: Floats, lam: Floats, rho: Floats, criterion: Criterion
) -> None:
    """Overwrite `lam` and `rho` with estimates. Each is NaN for all OK curves, or is fixed."""

def compute_scores(
    rows: CurveRows, tie_counts: Floats, lam: Floats, rho: Floats, criterion: Criterion, out: Floats
) -> None:
    """Write the score that `select_parameters` minimises. Scores of several curves are additive."""

def fit_splines(
    rows: CurveRows,
    tie_counts: Floats,
    lam: Floats,
    rho: Floats,
    columns: Floats,
    whitened_norm: Floats,
) -> None:
    """Write the value, slope, curvature and leverage of each row, as the four rows of `columns`.

    `whitened_norm` is the Euclidean norm of each curve's whitened residuals.
    """

def compute_error_scales(
    rows: CurveRows,
    tie_counts: Floats,
    lam: Floats,
    rho: Floats,
    is_lam_estimated: bool,
    out: Floats,
) -> None:
    """Write the sigma at which `compute_variances` allows for an estimated `rho`.

    The root mean square standard error at the rows then equals its posterior mean.
    """

def compute_variances(
    rows: CurveRows,
    tie_counts: Floats,
    lam: Floats,
    rho: Floats,
    points: QueryPoints,
    nu: int,
    extrapolation: Extrapolation,
    out: Floats,
) -> None:
    """Write the posterior variance of the value or the slope, over sigma squared."""
