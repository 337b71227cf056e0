"""Replacing ill-conditioned unpenalised columns by their residuals on earlier columns.

X'WX squares the condition number of X, which loses columns such as the cube of a year. Those few
columns are orthogonalised on the rows instead, by classical Gram–Schmidt with
reorthogonalisation. The model is the same, and every other column stays sparse.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lissom._kernels.enums import Weighting
from lissom._kernels.records import Floats, Indices, Response
from lissom._models.gam.model_matrix import (
    GAUSSIAN,
    ModelMatrix,
    WorkingSums,
    get_coefficient_slices,
)
from lissom._models.gam.solver.aliasing import TOLERANCE, has_full_rank
from lissom._models.gam.terms.block import BlockSpec
from lissom._models.gam.terms.overlap import find_overlapping_columns
from lissom._models.gam.terms.term import Term

# A column is ill-conditioned if its squared residual norm is below this fraction of the squared
# norms that cancel to leave it. X'WX then keeps at least ten digits of every other column.
CONDITION_TOLERANCE = 1e-6
# A column's rounding error, relative to its norm and to the norm of its centre; as in `ols`.
ARITHMETIC_ERROR = 5e-14
REPRESENTATION_ERROR = 3e-16
PROJECTION_COUNT = 2


def orthogonalize_terms(
    matrix: ModelMatrix,
    blocks: Sequence[BlockSpec],
    terms: Sequence[Term],
    weights: Floats | None,
    sums: WorkingSums,
) -> list[Term] | None:
    """Return the terms with their `transform` set, or None if no column needs one."""
    columns, centres = _get_unpenalised_columns(blocks, terms)
    if _is_well_conditioned(sums, columns, centres):
        return None
    # Columns that two terms share by construction are left to `resolve_aliasing`.
    is_checked = ~np.isin(columns, list(find_overlapping_columns(blocks, terms)))
    columns, centres = columns[is_checked], centres[is_checked]
    if not is_checked.all() and _is_well_conditioned(sums, columns, centres):
        return None
    transform = np.eye(matrix.size)
    transform[np.ix_(columns, columns)] = _compute_transform(
        matrix, weights, sums, columns, centres
    )
    is_changed = (transform != np.eye(matrix.size)).any(axis=0)
    if not is_changed.any():
        return None
    return [
        replace(term, transform=transform[: part.stop, part].copy())
        if is_changed[part].any()
        else term
        for term, part in zip(terms, get_coefficient_slices(terms), strict=True)
    ]


def _get_unpenalised_columns(
    blocks: Sequence[BlockSpec], terms: Sequence[Term]
) -> tuple[Indices, Floats]:
    """Return the indices of the columns, and the centre that was subtracted from each."""
    counts = [len(term.names) for term in terms]
    penalties = [
        np.zeros(count) if term.penalties is None else term.penalties.sum(axis=0)
        for term, count in zip(terms, counts, strict=True)
    ]
    (columns,) = (np.concatenate(penalties) == 0).nonzero()
    return columns, np.array([blocks[term.block].centre for term in terms]).repeat(counts)[columns]


def _is_well_conditioned(sums: WorkingSums, columns: Indices, centres: Floats) -> bool:
    # The first column is the intercept if there is one, and otherwise approximates its norm.
    centre_errors = REPRESENTATION_ERROR * abs(centres) * sums.norm_bounds[:1]
    norms = sums.norm_bounds[columns] + centre_errors / CONDITION_TOLERANCE
    # In the 1-norm, every factor with a thousand levels would count as ill-conditioned.
    return has_full_rank(sums.gram[columns][:, columns], norms, CONDITION_TOLERANCE, norm_order=2)


def _compute_transform(
    matrix: ModelMatrix,
    weights: Floats | None,
    sums: WorkingSums,
    columns: Indices,
    centres: Floats,
) -> Floats:
    """Return an upper triangular T such that X[:, columns] @ T is well conditioned or aliased.

    This is a Cholesky factorisation of T'X'WXT, which recomputes each small pivot from the rows.
    """

    def project_on_columns(coefficients: Floats) -> tuple[Floats, float]:
        """X'Wv and the norm of v, for the combination v of the first columns."""
        beta = np.zeros(matrix.size)
        beta[columns[: len(coefficients)]] = coefficients
        response = Response(matrix.multiply_coefficients(beta), weights, None, GAUSSIAN)
        products = matrix.compute_sums(response, Weighting.UNWEIGHTED)
        return products.gradient[columns], float(np.sqrt(products.deviance))

    size = len(columns)
    gram, norms = sums.gram[np.ix_(columns, columns)], sums.norm_bounds[columns]
    constant_norm = np.sqrt(matrix.row_count if weights is None else weights.sum())
    data_errors = np.hypot(ARITHMETIC_ERROR * norms, REPRESENTATION_ERROR * centres * constant_norm)
    errors = data_errors.copy()  # like `norms`, of the transformed columns
    transform, root, inverse = np.eye(size), np.zeros_like(gram), np.zeros_like(gram)
    for j in np.flatnonzero(norms):
        row = gram[j, j:] - root[:j, j] @ root[:j, j:]
        residual = np.append(-inverse[:j, :j] @ root[:j, j], 1)  # in the transformed columns
        cancelled = np.linalg.norm(norms[: j + 1] * residual)
        error = errors[: j + 1] @ abs(residual)
        if row[0] <= CONDITION_TOLERANCE * cancelled**2 + 2 * error * norms[j]:
            earlier, combination = transform[:j, :j], transform[: j + 1, : j + 1] @ residual
            for _ in range(PROJECTION_COUNT):
                components = project_on_columns(combination)[0][:j] @ earlier @ inverse[:j, :j]
                combination[:j] -= earlier @ (inverse[:j, :j] @ components)
            products, norm = project_on_columns(combination)
            error = np.linalg.norm(data_errors[: j + 1] * combination)
            if norm <= error:
                # Aliased. Zero the column if `find_aliased_columns` could miss that.
                transform[j, j] = error**2 < 0.01 * TOLERANCE * cancelled**2
                continue
            transform[: j + 1, j], norms[j], errors[j] = combination, norm, error
            row, residual = np.append(norm**2, products[j + 1 :]), np.append(np.zeros(j), 1)
        root[j, j:], inverse[: j + 1, j] = row / np.sqrt(row[0]), residual / np.sqrt(row[0])
    return transform
