"""Aliased columns, which earlier columns span, and the constraints that identify the model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
lazy from scipy.linalg import cho_solve
lazy from scipy.linalg.lapack import dpotrf, dtrtri

from lissom._kernels.records import Floats, Indices
from lissom._models.gam.arrow_matrix import get_coefficient_slices
from lissom._models.gam.terms.term import Term

# A column is aliased if its squared residual norm is below `TOLERANCE` times the squared sum of
# the norms that cancel in the residual. That is a few times the rounding error of X'WX.
TOLERANCE = 1e-13


class Aliasing(NamedTuple):
    """Indices and matrices are those of the dense columns."""

    columns: Indices
    null_space: Floats  # for each aliased column, a row v with X @ v = 0
    fixed_penalty: Floats  # a penalty matrix that selects one of the equivalent solutions
    information: float  # the sum of the squared norm bounds, to which that penalty is scaled


def has_full_rank(gram: Floats, norms: Floats, tolerance: float, norm_order: int = 1) -> bool:
    """Whether each column's squared residual norm exceeds `tolerance` times its cancellation.

    That is the squared `norm_order`-norm of `norms` times the coefficients of the residual.
    """
    if not len(gram):
        return True
    root, error_code = dpotrf(gram, clean=1)
    if error_code:
        return False
    cancellation = np.linalg.norm(norms[:, None] * dtrtri(root)[0], norm_order, axis=0)
    return bool(cancellation.max() < tolerance**-0.5)


def find_aliased_columns(gram: Floats, norm_bounds: Floats) -> tuple[Indices, Floats]:
    """Return the aliased columns and, for each, a null vector of X that is 1 in that column.

    This is a Cholesky factorisation that skips each column with a negligible pivot.
    """
    size = len(gram)
    if has_full_rank(gram, norm_bounds, TOLERANCE):
        return np.empty(0, np.int64), np.empty((0, size))
    root, inverse, retained = np.zeros_like(gram), np.zeros_like(gram), np.zeros(size, bool)
    for j in range(size):
        row = gram[j, j:] - root[:j, j] @ root[:j, j:]
        residual = np.append(-inverse[:j, :j] @ root[:j, j], 1)  # as coefficients of the columns
        if row[0] > TOLERANCE * (norm_bounds[: j + 1] @ abs(residual)) ** 2:
            pivot = np.sqrt(row[0])
            root[j, j:], inverse[: j + 1, j], retained[j] = row / pivot, residual / pivot, True
    null_space = np.eye(size)[~retained]
    factor = root[np.ix_(retained, retained)], False
    null_space[:, retained] = -cho_solve(factor, gram[np.ix_(retained, ~retained)]).T
    return np.flatnonzero(~retained), null_space


def resolve_aliasing(
    terms: Sequence[Term], unpenalised: Indices, gram: Floats, norm_bounds: Floats
) -> Aliasing:
    """Find the aliased columns among `unpenalised`, and a penalty that identifies the model."""
    total, norm_bounds = float(norm_bounds @ norm_bounds), norm_bounds[unpenalised]
    indices, vectors = find_aliased_columns(gram[unpenalised][:, unpenalised], norm_bounds)
    columns, null_space = unpenalised[indices], np.zeros((len(indices), len(gram)))
    if not len(columns):
        return Aliasing(columns, null_space, np.zeros_like(gram), total)
    null_space[:, unpenalised] = vectors
    # The squared cancellation, so that the penalty exceeds the rounding error of X'WX.
    information = (abs(vectors) @ norm_bounds) ** 2
    information[information == 0] = norm_bounds.max() ** 2 or 1
    constraints = _build_constraints(terms, columns, null_space)
    penalty = constraints.T * information @ constraints
    return Aliasing(columns, null_space / np.sqrt(information)[:, None], penalty, total)


def _build_constraints(terms: Sequence[Term], aliased: Indices, null_space: Floats) -> Floats:
    """Return C with C @ null_space.T = I, such that the preferred solution has C @ beta = 0.

    That solution minimises the terms' `null_space_penalty`; then an aliased coefficient is 0.
    """
    norms = np.linalg.norm(null_space, axis=1)[:, None]
    directions, penalised = null_space / norms, np.zeros_like(null_space)
    for term, columns in zip(terms, get_coefficient_slices(terms), strict=True):
        if (penalty := term.null_space_penalty) is not None:
            penalised[:, columns] = directions[:, columns] @ penalty / abs(penalty).max()
    eigenvalues, eigenvectors = np.linalg.eigh(penalised @ directions.T)
    is_positive = eigenvalues > 1e-12
    range_basis, null_basis = eigenvectors[:, is_positive], eigenvectors[:, ~is_positive]
    selector = np.zeros_like(null_space)
    selector[np.arange(len(aliased)), aliased] = norms[:, 0]
    smoothest = range_basis / eigenvalues[is_positive] @ range_basis.T @ penalised
    return np.asarray((smoothest + null_basis @ null_basis.T @ selector) / norms, np.float64)
