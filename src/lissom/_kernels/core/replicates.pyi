from lissom._kernels.records import CurveRows, Floats

def has_irregular_rows(rows: CurveRows) -> bool:
    """Whether `merge_replicates` could change any row."""

def merge_replicates(
    rows: CurveRows, y: Floats, factors: Floats, scored: Floats, duplication: Floats
) -> None:
    """Write the rows on which "auto" chooses the smoothness.

    Rows that are merged give their mean `y` and their total weight to one of them, and the
    others get the weight factor 0. `scored` is 0 at isolated rows, and 1 elsewhere. A curve's
    `duplication` is its number of rows over the number that are not copies of another.
    """
