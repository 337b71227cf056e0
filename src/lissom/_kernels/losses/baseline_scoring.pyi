from lissom._kernels.records import CurveRows, Floats, LossSolution

def estimate_noise(rows: CurveRows, noise: Floats) -> None:
    """Write each curve's standard deviation from second differences, over its range of y."""

def measure_baselines(
    rows: CurveRows, solution: LossSolution, floors: Floats, measures: Floats
) -> None:
    """Write four rows of `measures`, with a column per curve, in units of its range of y.

    They are the geometric mean of `abs(residual) + floor`; the root mean square of the positive
    residuals that fall monotonically from either end; that of the negative residuals; and the root
    of the penalty over the sum of the weights.
    """
