"""R and Q'y of X = QR: by Cholesky if X is well conditioned, else by blocked Householder QR.

The long factorisations are NumPy's, since SciPy's keep the GIL and so would delay Ctrl-C.
"""

from typing import NamedTuple

import numpy as np
lazy from scipy.linalg import solve_triangular
lazy from scipy.linalg.lapack import dormqr, dtrtri

from lissom._kernels.interrupt import poll_interrupt
from lissom._kernels.records import Floats, Indices
from lissom._models.linear.problem import BLOCK_SIZE, GRAM_BLOCK_ROWS, LinearProblem

# Forming X'X multiplies the rounding error by about the largest variance inflation factor (VIF).
# One step of iterative refinement removes that error.
MAX_CHOLESKY_VIF = 1e5
MAX_UNREFINED_VIF = 4
MAX_INVERSE_BLOCK = 512  # columns


class QRFactorization(NamedTuple):
    """Arrays have a row for each column that is not aliased, starting with the intercept.

    Without an intercept, that row is of a column that is orthogonal to the others and to y.
    """

    r: Floats
    projected_y: Floats  # Q'y
    pivots: Indices  # the indices of those columns
    beta: Floats  # their least-squares coefficients, in a column for each response
    rss: Floats


def factorize_qr(problem: LinearProblem) -> QRFactorization:
    """Factorise the weighted X, and solve the least-squares problem."""
    r, z, pivots, beta, rss = _solve_least_squares(problem)
    if not problem.sample.has_intercept:
        r, z, beta = (np.insert(array, 0, 0, axis=0) for array in (r, z, beta))
        pivots = np.insert(pivots, 0, 0)
        r[0, 0] = np.sqrt(problem.weight_sum)
    return QRFactorization(r, z, pivots, beta, rss)


def _solve_least_squares(problem: LinearProblem) -> QRFactorization:
    size, response_count = problem.coef_count, problem.y.shape[1]
    cholesky = _factorize_cholesky(problem) if problem.n >= size else None
    r, z, pivots, max_vif = cholesky or (*_factorize_householder(problem), np.inf)
    pivot_r = r[:, pivots]
    beta = np.zeros((size, response_count))
    beta[pivots] = solve_triangular(pivot_r, z, check_finite=False)
    tss = np.einsum("ij,ij->j", problem.y, problem.y)
    rss = tss - np.sum(z**2, axis=0)
    if max_vif < MAX_UNREFINED_VIF and np.all(rss > 0.01 * tss):
        return QRFactorization(r, z, pivots, beta[pivots], rss)

    def compute_residual_products(rows: slice) -> Floats:
        x = problem.get_weighted_rows(rows)
        residuals = problem.y[rows] - x @ beta
        return np.vstack([np.einsum("ij,ij->j", residuals, residuals), x.T @ residuals])

    sums = problem.map_reduce(compute_residual_products, size * (0.3 + 0.08 * response_count))
    rss = sums[0] if len(pivots) < problem.n else np.zeros(response_count)
    if cholesky:
        correction = solve_triangular(pivot_r, sums[1:][pivots], "T", check_finite=False)
        beta[pivots] += solve_triangular(pivot_r, correction, check_finite=False)
        z, rss = z + correction, np.maximum(rss - np.sum(correction**2, axis=0), 0)
    return QRFactorization(r, z, pivots, beta[pivots], rss)


def invert_triangular(r: Floats) -> Floats:
    """Invert an upper triangular matrix, recursively by halves if it is large."""
    poll_interrupt()
    if len(r) <= MAX_INVERSE_BLOCK:
        return np.asarray(dtrtri(r)[0])
    inverse, top, bottom = np.zeros(r.shape), slice(len(r) // 2), slice(len(r) // 2, None)
    for half in (top, bottom):
        inverse[half, half] = invert_triangular(r[half, half])
    inverse[top, bottom] = -inverse[top, top] @ r[top, bottom] @ inverse[bottom, bottom]
    return inverse


def _factorize_cholesky(problem: LinearProblem) -> tuple[Floats, Floats, Indices, float] | None:
    """Return R, Q'y, the pivots and the largest VIF; or None if X is ill conditioned."""
    size = problem.coef_count
    products = problem.map_reduce(
        problem.compute_cross_products,
        size * (size + 2 * problem.y.shape[1]) / 40,
        block_rows=GRAM_BLOCK_ROWS,
    )
    squares = products.diagonal()
    problem.check_column_scales(squares)
    pivots = np.flatnonzero(squares)
    if not len(pivots):
        return None
    try:
        pivot_r = np.linalg.cholesky(products[np.ix_(pivots, pivots)], upper=True)
    except np.linalg.LinAlgError:
        return None
    inverse = invert_triangular(pivot_r)
    scaled = inverse * np.sqrt(squares[pivots, None])
    vifs = np.einsum("ij,ij->i", scaled, scaled)
    if not vifs.max() < MAX_CHOLESKY_VIF:
        return None
    r = np.zeros((len(pivots), size))
    r[:, pivots] = pivot_r
    return r, inverse.T @ products[pivots, size:], pivots, vifs[pivots > 0].max(initial=1)


def _factorize_householder(problem: LinearProblem) -> tuple[Floats, Floats, Indices]:
    size = problem.coef_count
    augmented = problem.map_reduce(
        lambda rows: _reduce_block(problem.get_weighted_rows(rows), problem.y[rows]),
        size * size / 5,
        lambda *pair: _reduce_block(*np.hsplit(np.vstack(pair), [size])),
        block_rows=max(8 * size, BLOCK_SIZE // size),
    )
    with np.errstate(all="ignore"):
        squares = np.einsum("ij,ij->j", augmented[:, :size], augmented[:, :size])
    problem.check_column_scales(squares)
    # The tolerance is the rounding error of the factorisation plus that of the unshifted data.
    offsets = abs(np.append(0, problem.sample.shift)) * np.sqrt(squares[0])
    pivots = _drop_aliased(augmented, np.sqrt(squares), 5e-14 * np.sqrt(squares) + 3e-16 * offsets)
    return augmented[: len(pivots), :size], augmented[: len(pivots), size:], pivots


def _reduce_block(x: Floats, y: Floats) -> Floats:
    """Return `[R, Q'y]`."""
    with np.errstate(all="ignore"):
        reflectors, tau = np.linalg.qr(x, mode="raw")
    rank = len(tau)
    rotated = dormqr("L", "T", reflectors[:rank].T, tau, y, 64 * (y.shape[1] + 65))[0]
    return np.hstack([np.triu(reflectors.T[:rank]), rotated[:rank]])


def _drop_aliased(augmented: Floats, norms: Floats, rounding_errors: Floats) -> Indices:
    """Reduce `[R, Q'y]` to row echelon form in place, and return the pivot columns."""
    pivots: list[int] = []
    for j in range(len(norms)):
        poll_interrupt()
        if (row := len(pivots)) == len(augmented):
            break
        subcolumn = augmented[row : j + 1, j]
        residual_norm, tolerance = np.linalg.norm(subcolumn), rounding_errors[j]
        if tolerance < residual_norm < 1e-3 * norms[j]:
            # A nearly dependent column inherits the rounding error of those it depends on.
            coefficients = solve_triangular(
                augmented[:row, pivots], augmented[:row, j], check_finite=False
            )
            tolerance = np.hypot(tolerance, np.linalg.norm(coefficients * rounding_errors[pivots]))
        if residual_norm <= tolerance:
            subcolumn[:] = 0
            continue
        if len(subcolumn) > 1:
            householder_vector = subcolumn / residual_norm
            householder_vector[0] += np.copysign(1, householder_vector[0])
            trailing_block = augmented[row : j + 1, j:]
            trailing_block -= np.outer(
                householder_vector / abs(householder_vector[0]), householder_vector @ trailing_block
            )
            subcolumn[1:] = 0
        pivots.append(j)
    return np.array(pivots, np.int64)
