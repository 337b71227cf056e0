"""Phases of x, and ties that rounding has separated.

Curve c has the entries `starts[c]:starts[c + 1]` of `x`, which are sorted, with any NaN last.
"""

from lissom._kernels.records import Floats, Indices

def compute_tolerances(x: Floats, starts: Indices, period: float, out: Floats) -> None:
    """Write each curve's largest difference of two x that counts as a rounding error.

    `period` is 0 if there is none.
    """

def compute_phases(
    x: Floats, starts: Indices, period: float, tolerances: Floats, out: Floats
) -> None:
    """Write `x` modulo `period`. An infinite x gives inf, so that its curve stays NON_FINITE."""

def merge_near_ties(x: Floats, starts: Indices, tolerances: Floats) -> None:
    """Overwrite each run of x whose gaps are within its curve's tolerance by its first value."""
