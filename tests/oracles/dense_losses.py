"""Splines under asymmetric losses, from the dense penalty matrix (Green and Silverman 1994)."""

import numpy as np
from scipy.optimize import lsq_linear
from scipy.special import expit


def build_penalty(knots):
    """Return K, for which g'Kg is the integrated squared curvature of the natural spline."""
    h = np.diff(knots)
    q = np.diff(np.diff(np.eye(len(knots)), axis=0) / h[:, None], axis=0)
    r = np.diag(h[:-1] + h[1:]) / 3 + (np.diag(h[1:-1], 1) + np.diag(h[1:-1], -1)) / 6
    return q.T @ np.linalg.solve(r, q)


def solve_weighted(x, y, w, lam):
    knots, index = np.unique_inverse(x)
    matrix = np.diag(np.bincount(index, w)) + lam * build_penalty(knots)
    return np.linalg.solve(matrix, np.bincount(index, w * y))[index]


def compute_quantile_violation(x, y, w, lam, level, fitted):
    """Return the distance of lam K g from the subdifferential of the loss, by a bounded solve."""
    knots, first, index = np.unique(x, return_index=True, return_inverse=True)
    residuals = y - fitted
    is_zero = abs(residuals) < 1e-7 * np.ptp(y)
    scores = np.where(is_zero, 0, level - (residuals < 0))
    target = lam * build_penalty(knots) @ fitted[first] - np.bincount(index, w * scores)
    matrix = (np.eye(len(knots))[:, index] * w)[:, is_zero]
    return abs(lsq_linear(matrix, target, (level - 1, level), "bvls").fun).max()


def fit_arpls(x, y, lam):
    w = np.ones(len(y))
    for _ in range(50):
        residuals = y - (baseline := solve_weighted(x, y, w, lam))
        negative = residuals[residuals < 0]
        deviation = negative.std(ddof=1)
        previous, w = w, expit(-2 * (residuals - (2 * deviation - negative.mean())) / deviation)
        if np.linalg.norm(w - previous) < 1e-3 * np.linalg.norm(previous):
            return baseline
    raise RuntimeError("arPLS did not converge in 50 iterations.")


def fit_airpls(x, y, lam):
    w = np.ones(len(y))
    for iteration in range(1, 50):
        depth = np.maximum((baseline := solve_weighted(x, y, w, lam)) - y, 0)
        if depth.sum() < 1e-3 * np.sum(y - y.min()):
            return baseline
        w = np.where(depth > 0, np.exp(iteration * depth / depth.sum()), 0)
    raise RuntimeError("airPLS did not converge in 49 iterations.")
