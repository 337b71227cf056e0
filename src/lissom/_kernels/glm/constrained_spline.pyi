from collections.abc import Sequence

from lissom._kernels.records import (
    CurveRows,
    Floats,
    Indices,
    Records,
    ShapeConstraints,
    StatusCodes,
)

def constrain_splines(
    rows: CurveRows,
    lam: Floats,
    max_knot_counts: Indices,
    constraints: ShapeConstraints,
    status: StatusCodes,
    derivatives: Sequence[Floats],
    statistics: Records | None = None,
    leverage: Floats | None = None,
    expectile: float = 0,
    quantile: float = 0,
) -> None:
    """Replace each spline that violates `constraints` by the constrained minimiser of its loss.

    `derivatives` are the value, slope and curvature at each row. On entry they describe the
    unconstrained splines, as do `status`, `statistics` and `leverage`. The last two are passed
    together, and only for squared loss, which is that with `expectile` and `quantile` of 0.
    """
