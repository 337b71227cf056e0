"""Every call writes NaN for a curve whose status is not OK, or whose `lam` or `df` is NaN."""

from lissom._kernels.enums import Criterion, Extrapolation
from lissom._kernels.records import CurveRows, Floats, QueryPoints, Records

def select_lam_by_score(rows: CurveRows, criterion: Criterion, lam: Floats) -> None:
    """Write the penalty that minimises `criterion`."""

class ParallelScan:
    """`select_lam_by_score` for one OK curve, in steps, so that threads can share its scan."""

    def __init__(self, rows: CurveRows, criterion: Criterion) -> None: ...
    def count_sweeps(self) -> int:
        """The number of sweeps in the current pass."""

    def score_sweeps(self, part: slice) -> None:
        """Score the trials of some of the sweeps."""

    def finish_pass(self, is_first: bool) -> None:
        """Record the scores of a pass, once all its sweeps have run. There are two passes."""

    def refine_lam(self) -> float:
        """The penalty, after both passes."""

def select_lam_by_trace(rows: CurveRows, df: Floats, lam: Floats) -> None:
    """Write the penalty at which the smoother's trace is `df`."""

def count_distinct_x(rows: CurveRows, distinct: Floats) -> None:
    """Write how many distinct x each curve uses."""

def fit_splines(
    rows: CurveRows,
    lam: Floats,
    statistics: Records | None = None,
    value: Floats | None = None,
    slope: Floats | None = None,
    curvature: Floats | None = None,
    leverage: Floats | None = None,
    variance: Floats | None = None,
) -> None:
    """Write the outputs that are not None. `slope` and `curvature` require each other.

    `statistics` has `SPLINE_STATISTICS_DTYPE`, and the others have an entry for each row. `value`
    is NaN outside [x_min, x_max]. `variance` is the leverage per unit of weight, which is defined
    at zero weight too.
    """

def compute_variances(
    rows: CurveRows,
    lam: Floats,
    shape_lam: Floats,
    points: QueryPoints,
    nu: int,
    extrapolation: Extrapolation,
    out: Floats,
) -> None:
    """Write the posterior variance of the value or the slope, over sigma squared.

    Where `shape_lam` is not NaN, the variance has the shape that it has at that penalty, and
    is scaled to be exact at the data.
    """
