"""A fitted spline as SciPy's piecewise polynomial."""

from math import factorial

import numpy as np
lazy from scipy.interpolate import PPoly

from lissom._kernels.enums import Extrapolation
from lissom._kernels.records import Floats, QueryPoints
from lissom._result.extrapolation import resolve_extrapolation
from lissom._result.fitted_curves import FittedCurves
from lissom._result.gaps import mask_gaps
from lissom._typing import ExtrapolationMode


def shift_polynomials(terms: Floats, shifts: Floats) -> None:
    """Move the origin of each column's polynomial by its shift, in place, by Horner's method."""
    degree = len(terms) - 1
    for order in range(degree):
        for k in range(degree - 1, order - 1, -1):
            terms[k] += terms[k + 1] * shifts


def to_ppoly(
    curves: FittedCurves, extrapolate: ExtrapolationMode | None, max_gap: float | None
) -> PPoly:
    """Convert a single curve. An extra piece at each end reproduces its extrapolation."""
    knots, degree = curves.get_knots_and_degree()
    low, high = (curves.batch.stats[0][end] for end in ("x_min", "x_max"))
    extrapolation = resolve_extrapolation(extrapolate, curves)
    if extrapolation == Extrapolation.BASIS and len(knots):
        low, high = min(low, knots[0]), max(high, knots[-1])
    if period := curves.batch.period:
        high, extrapolation = low + period, Extrapolation.NAN
    origin = curves.batch.layout.time_encoding.origin_in_days
    if max_gap is not None:  # a piece includes its left end, which is not inside the gap
        x = curves.batch.x[curves.batch.get_used_mask(curves.batch.all_curves)]
        is_wide = np.diff(x, append=high) > max_gap
        gap_starts = np.nextafter(x[is_wide] + origin, np.inf) - origin
        knots = np.unique(np.concatenate([knots, gap_starts, x[np.roll(is_wide, 1)]]))
    breaks: Floats = np.concatenate([[low], knots[(knots > low) & (knots < high)], [high]])
    if extrapolation != Extrapolation.NAN:
        breaks = np.union1d(breaks, curves.find_extrapolation_breaks())
        breaks = np.concatenate([[breaks[0] - (high - low)], breaks, [breaks[-1] + (high - low)]])
    # Expand about the midpoint of each piece, where rounding cannot select an adjacent piece.
    midpoints = np.minimum((breaks[:-1] + breaks[1:]) / 2, np.nextafter(breaks[1:], -np.inf))
    points = QueryPoints(midpoints, np.array([0, len(midpoints)], np.int64))
    orders = range(degree + 1)
    terms = np.array([curves.predict_values(points, nu, extrapolation) for nu in orders])
    terms /= [[float(factorial(nu))] for nu in orders]
    # Coefficients at the level of rounding error would give PPoly spurious roots.
    with np.errstate(over="ignore", invalid="ignore"):
        magnitudes = abs(terms) * (high - low) ** np.arange(degree + 1)[:, None]
    terms[1:][magnitudes[1:] < 1e-16 * np.maximum.accumulate(magnitudes)[:-1]] = 0
    shift_polynomials(terms, breaks[:-1] - midpoints)
    terms = mask_gaps(terms, curves, points, max_gap)
    is_extended = extrapolation != Extrapolation.NAN
    return PPoly(terms[::-1], breaks + origin, extrapolate="periodic" if period else is_extended)
