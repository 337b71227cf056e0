"""Smoothing splines from dense covariance matrices (Wahba 1978; 1990, ch. 1 and 2), in mpmath."""

from typing import NamedTuple

import mpmath
import numpy as np

DIGITS = 80


class DenseFit(NamedTuple):
    derivatives: np.ndarray  # of orders 0 to 2, at the points
    variances: np.ndarray  # of orders 0 and 1, over sigma squared
    leverage: np.ndarray
    whitened_rss: float
    reml: float


def compute_natural_kernel(s, t, s_order, t_order, _period):
    """A derivative of the generalised covariance abs(s - t)³ / 12."""
    order, distance = s_order + t_order, s - t
    factor = mpmath.ff(3, order) / 12 * (-1) ** t_order
    return factor * distance ** (3 - order) * mpmath.sign(distance)


def compute_periodic_kernel(s, t, s_order, t_order, period):
    """A derivative of the reproducing kernel, which is a Bernoulli polynomial."""
    order = s_order + t_order
    factor = -(period ** (3 - order)) * (-1) ** t_order / mpmath.factorial(4 - order)
    return factor * mpmath.bernpoly(4 - order, mpmath.frac((s - t) / period))


def build_ar1_covariance(x, w, rho):
    median_gap = mpmath.mpf(np.median(np.diff(np.unique(np.array(x, float)))))
    size = len(x)
    covariance = mpmath.diag([1 / weight for weight in w])
    for i, j in np.ndindex(size, size) if rho else ():
        correlation = mpmath.mpf(rho) ** (abs(x[i] - x[j]) / median_gap)
        covariance[i, j] = correlation / mpmath.sqrt(w[i] * w[j])
    return covariance


@mpmath.workdps(DIGITS)
def fit_dense(x, y, w, lam, points=(), *, rho=0.0, period=None):
    """Solve the universal kriging equations. With `rho`, x must be distinct."""
    x, y, w, points = ([mpmath.mpf(float(v)) for v in column] for column in (x, y, w, points))
    size, null_size, lam = len(x), 1 if period else 2, mpmath.mpf(lam)
    kernel = compute_periodic_kernel if period else compute_natural_kernel
    period = period and mpmath.mpf(period)

    def build_column(point, nu):
        polynomials = [[1, point], [0, 1], [0, 0]][nu][:null_size]
        return [kernel(point, t, nu, 0, period) / lam for t in x] + polynomials

    noise, system = build_ar1_covariance(x, w, rho), mpmath.zeros(size + null_size)
    for i in range(size):
        for j, entry in enumerate(build_column(x[i], 0)):
            system[i, j] = system[j, i] = entry + (noise[i, j] if j < size else 0)
    inverse = np.array((system**-1).tolist())
    coefficients, covariance = inverse[:, :size] @ np.array(y), np.array(noise.tolist())
    columns = [[np.array(build_column(point, nu)) for point in points] for nu in range(3)]
    variances = [
        [kernel(0, 0, nu, nu, period) / lam - column @ inverse @ column for column in columns[nu]]
        for nu in range(2)
    ]
    dual = coefficients[:size]
    return DenseFit(
        np.array([[column @ coefficients for column in row] for row in columns], float),
        np.array(variances, float),
        np.array(1 - (covariance * inverse[:size, :size]).sum(axis=1), float),
        float(dual @ covariance @ dual),
        float(
            (size - null_size) * mpmath.log(dual @ np.array(y))
            + mpmath.log(abs(mpmath.det(system)))
        ),
    )
