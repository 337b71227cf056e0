from lissom._kernels.records import CurveRows, Floats, QueryPoints

def mark_gap_points(rows: CurveRows, max_gap: float, points: QueryPoints, out: Floats) -> None:
    """Write 1 for each point strictly inside a gap wider than `max_gap`, and 0 for the others."""

def compute_densities(rows: CurveRows, max_gaps: Floats, out: Floats) -> None:
    """Write each curve's weight per unit of x, counting a gap as at most its `max_gaps` wide."""
