"""Well-conditioned piecewise-polynomial function spaces, in which fits are solved."""

from functools import cache
from math import perm

import numpy as np

from lissom._kernels.basis import evaluation
from lissom._kernels.records import Floats, FunctionSpace
from lissom._run.threads import Runner, split_rows

POLYNOMIAL_PIECES = 32
MIN_BAND_WIDTH = 4  # the kernels pad narrower bands


def build_bspline_space(
    interior: Floats, low: float, high: float, degree: int, linear_ends: bool = False
) -> FunctionSpace:
    """Build B-splines on [low, high] (de Boor, 1978), extrapolated as polynomials or linearly."""
    knots = np.empty(len(interior) + 2 * degree + 2)
    knots[: degree + 1], knots[degree + 1 : -degree - 1], knots[-degree - 1 :] = low, interior, high
    return _build_space(knots, degree, linear_ends and degree >= 2)


def build_periodic_space(
    interior: Floats, period: float, degree: int
) -> tuple[FunctionSpace, Floats]:
    """Return periodic B-splines with knots at 0 and `interior`, and the wrap-around constraint."""
    count = len(interior) + 1
    cycles, indices = np.divmod(np.arange(-degree, count + degree + 1), count)
    space = _build_space(np.append(0.0, interior)[indices] + cycles * period, degree)
    return space._replace(period=period), np.eye(count)[np.arange(space.size) % count]


def _build_space(knots: Floats, degree: int, linear_ends: bool = False) -> FunctionSpace:
    size = len(knots) - degree - 1
    interval_count = np.count_nonzero(knots[degree + 1 : size + 1] > knots[degree:size])
    count = 2 * (interval_count + linear_ends)
    first, terms = np.empty(count, np.int64), np.empty((count, degree + 1, degree + 1))
    space = FunctionSpace(np.empty(count), np.empty(count), np.empty(count), first, terms, size)
    evaluation.expand_bsplines(knots, linear_ends, space)
    return space


def build_polynomial_space(x: Floats, degree: int) -> FunctionSpace:
    """Build polynomials that are orthogonal on a sorted x, with mean square 1 (Forsythe, 1957).

    Each piece has a separate Taylor expansion, since a global one suffers cancellation.
    """
    median, half_range = x[len(x) // 2], (x[-1] - x[0]) / 2
    fractions = np.linspace(0, 1, POLYNOMIAL_PIECES + 1)
    centres = np.unique(
        [x[(fractions * (len(x) - 1)).astype(int)], x[0] + fractions * 2 * half_range]
    )
    breaks = np.append(centres[0], (centres[:-1] + centres[1:]) / 2)
    t, origins = (x - median) / half_range, (centres - median) / half_range
    terms = np.zeros((len(centres), degree + 1, degree + 1))
    terms[:, 0, 0] = 1
    previous, current, norm = np.zeros(len(x)), np.ones(len(x)), 0.0
    for j in range(degree):  # Stieltjes's recurrence, on the data and on the expansions
        following = t * current - norm * previous
        diagonal = following @ current / len(x)
        following -= diagonal * current
        next_terms = (origins[:, None] - diagonal) * terms[..., j] - norm * terms[..., j - 1]
        next_terms[:, 1:] += terms[:, :-1, j]
        norm = np.sqrt(following @ following / len(x))
        previous, current, terms[..., j + 1] = current, following / norm, next_terms / norm
    scales, first = np.full(len(centres), 1 / half_range), np.zeros(len(centres), np.int64)
    return FunctionSpace(breaks, centres, scales, first, terms, degree + 1)


def evaluate_space(
    space: FunctionSpace, x: Floats, nu: int = 0, mapping: Floats | None = None
) -> Floats:
    """Return the matrix of the functions' `nu`-th derivatives at x, times `mapping`."""
    columns = np.eye(space.size) if mapping is None else np.ascontiguousarray(mapping)
    out = np.empty((len(x), columns.shape[1]))
    Runner().map(
        lambda rows: evaluation.write_dense_rows(space, x[rows], nu, columns, out[rows]),
        split_rows(len(x), 5 + columns.shape[1]),
        "rows",
    )
    return out


def evaluate_piece(space: FunctionSpace, piece: int, x: float, nu: int) -> Floats:
    """Evaluate the `nu`-th derivatives of one piece's polynomials, at any x."""
    t, scale = (x - space.origins[piece]) * space.scales[piece], space.scales[piece]
    order, width = space.terms.shape[1:]
    factors = [perm(k, nu) * t ** (k - nu) * scale**nu for k in range(nu, order)]
    row = np.zeros(space.size)
    row[space.first[piece] : space.first[piece] + width] = factors @ space.terms[piece, nu:]
    return row


@cache
def _compute_gauss_legendre(count: int) -> tuple[Floats, Floats]:
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return (nodes + 1) / 2, weights / 2


def compute_roughness_band(space: FunctionSpace, knots: Floats) -> Floats:
    """Return the quadratic form ∫ f''² over distinct, sorted knots, as in `expand_band`."""
    order, width = space.terms.shape[1:]
    nodes, weights = _compute_gauss_legendre(max(order - 2, 1))
    lengths = (knots[1:] - knots[:-1])[:, None]
    x = (knots[:-1, None] + lengths * nodes).ravel()
    values, columns = np.zeros((2, len(x), width)), np.empty((len(x), width), np.int32)
    evaluation.write_sparse_rows(space, x, 2, 0, values[0], columns)
    values = np.hstack([*values * np.sqrt(lengths * weights).reshape(-1, 1)])
    band_width, lags = max(width, MIN_BAND_WIDTH), np.arange(width)
    products = values[:, :width, None] * values[:, lags[:, None] + lags]
    indices = columns[:, :, None] * band_width + lags
    sums = np.bincount(indices.ravel(), products.ravel(), space.size * band_width)
    return sums.reshape(space.size, band_width).astype(np.float64, copy=False)


def expand_band(band: Floats) -> Floats:
    """Return the symmetric matrix whose entry (i, i + k) is `band[i, k]`."""
    size, width = band.shape
    matrix = np.zeros((size, size))
    for lag in range(min(width, size)):
        rows = np.arange(size - lag)
        matrix[rows, rows + lag] = matrix[rows + lag, rows] = band[rows, lag]
    return matrix


def compute_greville_abscissae(space: FunctionSpace, low: float, high: float) -> Floats:
    """Return the B-spline coefficients of the line that rises from 0 at `low` to 1 at `high`."""
    degree = space.terms.shape[1] - 1
    interior = (space.breaks[1:].repeat(np.diff(space.first)) - low) / (high - low)
    knots = np.concatenate([np.zeros(degree), interior, np.ones(degree)])
    return np.asarray(np.convolve(knots, np.ones(degree), "valid") / degree)
