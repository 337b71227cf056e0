"""The searches return the bytes of an array of `FEATURE_DTYPE`.

Values of a curve count as equal within its `atol`, plus `rtol` times their range.
"""

from lissom._kernels.piecewise.pieces import Pieces
from lissom._kernels.records import Floats

def find_peaks(
    pieces: Pieces,
    atol: Floats,
    rtol: float,
    sign: float,
    min_prominence: Floats,
    fraction: Floats | None = None,
) -> bytes:
    """Find the interior maxima of `sign` times each curve. `slope` holds their curvature.

    Given `fraction`, return instead where each flank is at that fraction of its height.
    """

def find_crossings(pieces: Pieces, atol: Floats, rtol: float, level: Floats) -> bytes:
    """Find where each curve passes from one side of its `level` to the other."""

def integrate_pieces(pieces: Pieces, out: Floats) -> None:
    """Write the integral of each curve over its pieces; NaN if it has none."""
