"""The two forms in which the kernels take piecewise polynomials."""

from typing import NamedTuple

from lissom._kernels.records import CurveRows, Floats, Indices


class PieceTable(NamedTuple):
    """A row is `low, high, *terms`: the polynomial Σ terms[k] t^k of t = (x - low) / (high - low).

    Each curve's pieces are adjacent, in order and finite.
    """

    table: Floats
    starts: Indices


class SplineKnots(NamedTuple):
    """The derivative `nu` of cubic splines. Limits are NaN, or within [x_min, x_max]."""

    rows: CurveRows
    value: Floats
    slope: Floats
    curvature: Floats
    low: Floats
    high: Floats
    nu: int


type Pieces = PieceTable | SplineKnots
