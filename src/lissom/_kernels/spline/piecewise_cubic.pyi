from lissom._kernels.enums import Extrapolation
from lissom._kernels.records import CurveRows, Floats, QueryPoints

def evaluate_curves(
    rows: CurveRows,
    value: Floats,
    slope: Floats,
    curvature: Floats,
    points: QueryPoints,
    nu: int,
    extrapolation: Extrapolation,
    out: Floats,
) -> None:
    """Write the `nu`-th derivative of each curve at its points."""
