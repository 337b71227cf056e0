from lissom._kernels.enums import Criterion
from lissom._kernels.records import CurveRows, Floats

def compute_log_lam_ranges(rows: CurveRows, out: Floats) -> None:
    """Write `upper`, `typical` and `lower` of each `LogLambdaRange` as the three rows of `out`.

    They are NaN for a curve whose fit does not depend on lam, or whose status is not OK.
    """

def compute_scores(rows: CurveRows, log_lam: Floats, criterion: Criterion, out: Floats) -> None:
    """Write the scores on the scale of -2 log likelihood; NaN where `log_lam` is NaN."""
