"""The smoothing spline by Reinsch's banded equations, in 100-digit arithmetic.

It solves (R + lam Q'W⁻¹Q) gamma = Q'y for the second derivatives, and takes the leverages
from the central band of that matrix's inverse, as Hutchinson and de Hoog do.
"""

from decimal import Decimal, localcontext
from typing import NamedTuple

import numpy as np


class ExactSpline(NamedTuple):
    fitted: np.ndarray
    leverage: np.ndarray
    slope: np.ndarray
    curvature: np.ndarray


def _to_decimals(values):
    return np.array([Decimal(float(value)) for value in values], object)


def fit_exact_spline(x, y, lam, w=None):
    knots, row_knot = np.unique(x, return_inverse=True)
    with localcontext(prec=100):
        row_w = _to_decimals(np.ones(len(x)) if w is None else w)
        pooled_w, pooled_wy = np.zeros((2, len(knots)), object)
        np.add.at(pooled_w, row_knot, row_w)
        np.add.at(pooled_wy, row_knot, row_w * _to_decimals(y))
        g, leverage, slope, curvature = _solve_banded(
            _to_decimals(knots), pooled_wy / pooled_w, pooled_w, Decimal(lam)
        )
        columns = (
            g[row_knot],
            (leverage / pooled_w)[row_knot] * row_w,
            slope[row_knot],
            curvature[row_knot],
        )
    return ExactSpline(*(column.astype(float) for column in columns))


def _solve_banded(x, y, w, lam):
    h = np.diff(x)
    a, c = 1 / h[:-1], 1 / h[1:]  # column j of Q is (a, b, c), from row j on
    b, v = -a - c, lam / w
    main = (h[:-1] + h[1:]) / 3 + a * a * v[:-2] + b * b * v[1:-1] + c * c * v[2:]
    first = [*(h[1:-1] / 6 + b[:-1] * a[1:] * v[1:-2] + c[:-1] * b[1:] * v[2:-1]), 0]
    second = [*(c[:-2] * a[2:] * v[2:-2]), 0, 0]
    right = a * y[:-2] + b * y[1:-1] + c * y[2:]
    m = len(main)
    d, e, f, z = np.zeros((4, m + 2), object)  # LDLᵀ; the two padding zeros serve both ends
    for j in range(m):
        d[j] = main[j] - e[j - 1] ** 2 * d[j - 1] - f[j - 2] ** 2 * d[j - 2]
        e[j] = (first[j] - f[j - 1] * e[j - 1] * d[j - 1]) / d[j]
        f[j] = second[j] / d[j]
        z[j] = right[j] - e[j - 1] * z[j - 1] - f[j - 2] * z[j - 2]
    gamma, s0, s1, s2 = np.zeros((4, m + 2), object)
    for j in reversed(range(m)):
        gamma[j] = z[j] / d[j] - e[j] * gamma[j + 1] - f[j] * gamma[j + 2]
        s2[j] = -e[j] * s1[j + 1] - f[j] * s0[j + 2]
        s1[j] = -e[j] * s0[j + 1] - f[j] * s1[j + 1]
        s0[j] = 1 / d[j] - e[j] * s1[j] - f[j] * s2[j]
    # Row i of Q is (c, b, a), in the columns i - 2, i - 1 and i.
    a, b, c = (np.roll(np.append(q, [0, 0]), k) for k, q in enumerate((a, b, c)))
    g = y - v * (a * gamma + b * np.roll(gamma, 1) + c * np.roll(gamma, 2))
    leverage = 1 - v * (
        a * a * s0
        + b * b * np.roll(s0, 1)
        + c * c * np.roll(s0, 2)
        + 2 * (a * b * np.roll(s1, 1) + b * c * np.roll(s1, 2) + a * c * np.roll(s2, 2))
    )
    curvature = np.roll(gamma, 1)
    slope = np.diff(g) / h - h * (2 * curvature[:-1] + curvature[1:]) / 6
    return g, leverage, np.append(slope, slope[-1] + h[-1] * curvature[-2] / 2), curvature
