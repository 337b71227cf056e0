"""The layout of a GAM's coefficients, and the block arrowhead matrices that it gives.

The levels of one grouping factor have no row in common, so their part of X'WX is block diagonal.
Eliminating it by a Schur complement takes time and memory linear in the number of levels.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
lazy from scipy.linalg.lapack import dpotrf, dtrtri

from lissom._kernels.records import Floats, Indices
from lissom._models.gam.terms.term import Term


class ArrowMatrix(NamedTuple):
    """A symmetric matrix of p dense columns, and L levels of m columns. Any leading axes stack."""

    dense: Floats  # (p, p)
    cross: Floats  # (L, m, p)
    blocks: Floats  # (L, m, m)


class Partition(NamedTuple):
    """The index in beta of each column of an `ArrowMatrix`."""

    dense: Indices  # (p,)
    levels: Indices  # (L, m)


def get_coefficient_slices(terms: Sequence[Term]) -> list[slice]:
    """Return the indices of each term's coefficients."""
    return [slice(*ends) for ends in pairwise([0, *accumulate(len(term.names) for term in terms)])]


def get_dense_terms(terms: Sequence[Term]) -> list[Term]:
    return [term for term in terms if not term.is_eliminated]


def get_partition(terms: Sequence[Term]) -> Partition:
    slices = get_coefficient_slices(terms)
    indices = np.arange(sum(len(term.names) for term in terms))
    levels = [
        indices[columns].reshape(term.level_count, -1)
        for term, columns in zip(terms, slices, strict=True)
        if term.is_eliminated
    ]
    if not levels:
        return Partition(indices, np.empty((0, 0), np.int64))
    eliminated = np.hstack(levels)
    return Partition(np.delete(indices, eliminated), eliminated)


def invert_penalised(gram: Floats, diagonal: Floats) -> tuple[Floats, float]:
    """Return the inverse and the log determinant of `gram + diag(diagonal)`."""
    if not len(gram):
        return gram, 0.0
    # Rounding can make the matrix of nearly collinear columns slightly indefinite.
    for ridge in (0, 1e-14, 1e-12, 1e-10, 1e-8, 1e-6, 1e-3):
        matrix = gram.copy()
        matrix.flat[:: len(matrix) + 1] += diagonal
        if ridge:
            magnitudes = abs(matrix.diagonal())
            matrix.flat[:: len(matrix) + 1] += ridge * np.where(magnitudes > 0, magnitudes, 1)
        root, error_code = dpotrf(matrix.T, overwrite_a=1)
        if not error_code:
            log_determinant = 2 * np.log(root.diagonal()).sum()
            root = dtrtri(root, overwrite_c=1)[0]
            return root @ root.T, log_determinant
    raise np.linalg.LinAlgError("The model's terms are too nearly collinear to be fitted.")
