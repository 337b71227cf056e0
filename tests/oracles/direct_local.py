"""Local regression from its definition, one window at a time, in 80-digit arithmetic."""

from decimal import Decimal, localcontext
from math import factorial, floor

import numpy as np

KERNELS = {
    "tricube": lambda u: (1 - u**3) ** 3,
    "epanechnikov": lambda u: 1 - u**2,
    "biweight": lambda u: (1 - u**2) ** 2,
    "triangular": lambda u: 1 - u,
    "uniform": lambda u: 1 + 0 * u,
    "gaussian": lambda u: np.array([(-t * t / 2).exp() for t in u]),
}


def to_decimals(values):
    return np.array([Decimal(float(value)) for value in values], object)


def compute_smoother_row(
    x, centre, *, span=None, bandwidth=None, degree=1, kernel="tricube", w=None, nu=0
):
    """The multipliers of y that give the derivative at a point; None if it is undetermined."""
    with localcontext(prec=80):
        d = to_decimals(x) - Decimal(float(centre))
        h = Decimal(bandwidth) if span is None else sorted(abs(d))[floor(span * len(x) + 1e-7) - 1]
        inside = abs(d) < (35 * h if kernel == "gaussian" else h)
        if kernel == "uniform":  # its edge belongs to it, and distances that round alike are ties
            inside = abs(x - centre) <= float(h) + 1e-15
        inside &= True if w is None else w > 0
        if len(np.unique(x[inside])) <= degree:
            return None
        d = d[inside]
        weight = KERNELS[kernel](abs(d) / h) * (1 if w is None else to_decimals(w[inside]))
        # Gram-Schmidt on the powers, carrying each polynomial's derivative at the point.
        row, basis, power = 0, [], 1 + 0 * d
        for j in range(degree + 1):
            column, derivative = power, factorial(j) * (j == nu)
            for other, other_derivative, norm in basis:
                projection = (weight * column * other).sum() / norm
                column, derivative = (
                    column - projection * other,
                    derivative - projection * other_derivative,
                )
            basis.append((column, derivative, (weight * column * column).sum()))
            row, power = row + weight * column * derivative / basis[-1][2], power * d
    full = np.zeros(len(x), object)
    full[inside] = row
    return full


def fit_directly(x, y, points, **options):
    """Values, and variances over sigma squared. NaN where the window has too few distinct x."""
    values, variances = np.full((2, len(points)), np.nan)
    w = options.get("w")
    inverse_w = 1 if w is None else np.divide(1, w, out=np.zeros(len(x)), where=w > 0)
    for i, centre in enumerate(points):
        if (row := compute_smoother_row(x, centre, **options)) is not None:
            with localcontext(prec=80):
                values[i] = (row * to_decimals(y)).sum()
            variances[i] = (row.astype(float) ** 2 * inverse_w).sum()
    return values, variances
