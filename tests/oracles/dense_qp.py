"""Dense spline problems whose constraints are imposed on a fine grid, solved with SciPy."""

from typing import NamedTuple

import numpy as np
from scipy.interpolate import BSpline
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls

SIGNS = {"increasing": (1, 1), "decreasing": (1, -1), "convex": (2, 1), "concave": (2, -1)}


class DenseProblem(NamedTuple):
    """The constraints are `normals @ coefficients >= limits`."""

    basis: BSpline
    penalty: np.ndarray
    normals: np.ndarray
    limits: np.ndarray


def list_signs(shape):
    return [SIGNS[name] for name in ([shape] if isinstance(shape, str) else shape)]


def build_problem(knots, shape=(), bounds=(None, None)):
    basis = BSpline(np.pad(knots, 3, "edge"), np.eye(len(knots) + 2), 3)
    widths = np.diff(knots)
    nodes = knots[:-1] + widths * (1 + np.array([[-1], [1]]) / np.sqrt(3)) / 2
    root = basis(nodes.ravel(), 2) * np.sqrt(np.tile(widths, 2) / 2)[:, None]
    grid = np.unique(np.linspace(knots[:-1], knots[1:], 2000 // len(knots)))
    blocks = [(sign * basis(grid, nu), 0) for nu, sign in list_signs(shape)]
    blocks += [
        (sign * basis(grid), sign * bound)
        for sign, bound in zip((1, -1), bounds, strict=True)
        if bound is not None
    ]
    normals = np.vstack([block for block, _ in blocks])
    limits = np.repeat([limit for _, limit in blocks], len(grid))
    norms = np.linalg.norm(normals, axis=1)
    return DenseProblem(basis, root.T @ root, normals / norms[:, None], limits / norms)


def solve_least_squares(problem, x, y, w, lam):
    """Return the coefficients, by least distance programming (Lawson and Hanson 1974, ch. 23)."""
    design = problem.basis(x)
    factor = cholesky(design.T * w @ design + lam * problem.penalty)
    target = solve_triangular(factor, design.T @ (w * y), trans="T")
    normals = solve_triangular(factor, problem.normals.T, trans="T")
    matrix = np.vstack([normals, problem.limits - target @ normals])
    unit = np.eye(len(matrix))[-1]
    residual = matrix @ nnls(matrix, unit, maxiter=100_000)[0] - unit
    return solve_triangular(factor, target - residual[:-1] / residual[-1])


def assert_constraints_hold(fit, x, shape=(), bounds=(None, None)):
    """On a grid that resolves every interval of x, and extends beyond both ends."""
    knots = np.unique([*x, x.min() - 3 * np.ptp(x), x.max() + 3 * np.ptp(x)])
    grid = np.unique(np.linspace(knots[:-1], knots[1:], 25))
    for nu, sign in list_signs(shape):
        values = sign * fit(grid, nu=nu - 1, scale="link") * np.ptp(x) ** (nu - 1)
        decrease = np.maximum.accumulate(values, axis=-1) - values
        assert decrease.max() < 1e-8 * (1 + abs(values).max())
    low, high = bounds
    assert low is None or fit(grid).min() >= low - 1e-15
    assert high is None or fit(grid).max() <= high + 1e-15
