"""Changes of a smooth's coefficients that keep its penalties diagonal.

A penalty that is an identity matrix, on a null space or on the other margins of a tensor product,
depends on the norm of the coefficients. As in mgcv, that is the norm before centring, which for a
cubic spline is that of its values at the knots.
"""

import numpy as np

from lissom._kernels.records import Floats


def centre_columns(mapping: Floats, means: Floats) -> tuple[Floats, Floats]:
    """Impose the sum-to-zero constraint, given the `means` of the block's columns.

    Return the other columns less a multiple of the first, which is constant, and those multiples.
    """
    column_means = means @ mapping
    shifts = column_means[1:] / column_means[0]
    return mapping[:, 1:] - mapping[:, :1] * shifts, shifts


def _compute_orthonormalising_matrix(shifts: Floats) -> Floats:
    """Return the upper triangular matrix that applies Gram–Schmidt to centred columns."""
    gram = np.eye(len(shifts)) + np.outer(shifts, shifts)
    return np.triu(np.linalg.inv(np.linalg.cholesky(gram, upper=True)))


def orthonormalise_columns(
    mapping: Floats, penalty: Floats, shifts: Floats
) -> tuple[Floats, Floats]:
    """Return an orthonormal basis of the centred columns of one margin, and its penalty."""
    transform, nullity = _compute_orthonormalising_matrix(shifts), np.sum(penalty == 0)
    root = np.sqrt(penalty[nullity:, None]) * transform[nullity:, nullity:]
    _, singular_values, right_vectors = np.linalg.svd(root)
    transform[:, nullity:] = transform[:, nullity:] @ right_vectors[::-1].T
    return mapping @ transform, np.append(penalty[:nullity], singular_values[::-1] ** 2)


def penalise_null_space(
    mapping: Floats, penalties: Floats, shifts: Floats
) -> tuple[Floats, Floats]:
    """Add a penalty on the squared norm of the projection on the unpenalised columns.

    Marra and Wood (2011), Practical variable selection for generalized additive models,
    Computational Statistics and Data Analysis 55.
    """
    is_null = ~penalties.any(axis=0)
    transform, result = _compute_orthonormalising_matrix(shifts[is_null]), mapping.copy()
    result[:, is_null] = null_columns = mapping[:, is_null] @ transform
    result[:, ~is_null] -= np.outer(null_columns @ (shifts[is_null] @ transform), shifts[~is_null])
    return result, np.vstack([penalties, is_null])
