"""Every call writes NaN for a curve whose status is not OK, or whose setting is NaN.

`robust` multiplies the weights, but not the count of rows in a window. Where it comes from
`replicates.pool_rows`, so does `scored`, which otherwise is None.
"""

from lissom._kernels.enums import Extrapolation
from lissom._kernels.records import CurveRows, Floats, LocalRegressionOptions, QueryPoints, Records

def fit_at_points(
    rows: CurveRows,
    robust: Floats | None,
    scored: Floats | None,
    settings: Floats,
    options: LocalRegressionOptions,
    points: QueryPoints,
    nu: int,
    extrapolation: Extrapolation,
    variances: bool,
    out: Floats,
) -> None:
    """Write a derivative, or its variance over sigma squared, at points that ascend."""

def fit_at_rows(
    rows: CurveRows,
    robust: Floats | None,
    scored: Floats | None,
    settings: Floats,
    options: LocalRegressionOptions,
    part: slice,
    totals: Records | None,
    value: Floats | None = None,
    leverage: Floats | None = None,
    variance: Floats | None = None,
) -> None:
    """Write the outputs that are not None, at the rows in `part` of each curve.

    `totals` has `LOCAL_TOTALS_DTYPE`. `variance` is the leverage per unit of weight, which is
    defined at zero weight too.
    """

def compute_spacings(
    rows: CurveRows, degree: int, typical: Floats, min_loocv_bandwidth: Floats
) -> None:
    """Write each curve's typical gap, and the bandwidth below which its LOOCV is undefined."""

def write_widest_gaps(rows: CurveRows, edges: Floats) -> None:
    """Write the ends of each curve's widest gaps, in the shape (curves, gaps, 2); else NaN."""

def write_window_centres(rows: CurveRows, spans: Floats, centres: Floats) -> None:
    """Write a sample of the points whose window has a row at both edges, for each curve."""
