"""Residuals are NaN in unused rows, and in curves whose status is not OK."""

from lissom._kernels.records import CurveRows, Floats, LossSolution

def solve_expectiles(rows: CurveRows, lam: Floats, level: float, solution: LossSolution) -> None:
    """The multipliers are the weight factors: `2 * level` or `2 * (1 - level)`."""

def solve_quantiles(rows: CurveRows, lam: Floats, level: float, solution: LossSolution) -> None:
    """The multipliers are the dual variables, from `level - 1` to `level`."""

def solve_arpls(rows: CurveRows, lam: Floats, hull_factor: float, solution: LossSolution) -> None:
    """The multipliers are the weight factors: at least `hull_factor` on the lower convex hull."""

def solve_airpls(rows: CurveRows, lam: Floats, solution: LossSolution) -> None:
    """The multipliers are the weight factors of airPLS."""

def estimate_densities(
    rows: CurveRows, residuals: Floats, bandwidth: float, densities: Floats
) -> None:
    """Write each curve's density of residuals at 0, by Siddiqui's (1960) difference quotient.

    It spans `bandwidth * n**(2/3)` residuals on each side, and skips the interpolated rows. The
    quotient is taken in the logit of the level, in which a tail's quantiles are nearly linear.
    """
