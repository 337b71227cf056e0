"""Concurvity: how well the other terms can reproduce a smooth."""

import numpy as np
lazy from scipy.linalg import eigvalsh

from lissom._kernels.records import Floats
from lissom._models.gam.arrow_matrix import invert_penalised
from lissom._models.gam.model import AdditiveModel

RIDGE = 1e-10  # of each column's squared norm; keeps the Gram matrix of a sparse region invertible


def compute_concurvity(model: AdditiveModel, indices: list[int]) -> Floats:
    """Return the worst and the observed concurvity of each term in `indices`, as two rows.

    Each is the fraction of a function's sum of squares at the data that lies in the span of the
    other terms: for the worst function of the basis, and for the fitted one, as in
    mgcv. Random terms are left out, since they span every variable that is constant by level.
    """
    if not indices:
        return np.empty((2, 0))
    is_used = np.concatenate([np.full(len(t.names), not t.is_random) for t in model.terms])
    is_used[model.partition.dense[model.aliased]] = False
    is_dense_used = is_used[model.partition.dense]
    gram = model.design.compute_gram(None).gram[np.ix_(is_dense_used, is_dense_used)]
    norms = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1))
    gram = gram / norms / norms[:, None] + RIDGE * np.eye(len(gram))
    inverse, beta = invert_penalised(gram, np.zeros(len(gram)))[0], model.beta[is_used] * norms
    measures, columns = np.full((2, len(indices)), np.nan), np.flatnonzero(is_used)
    for position, index in enumerate(indices):
        part = model.coefficient_slices[index]
        term = slice(*columns.searchsorted([part.start, part.stop]))
        if beta[term].any():
            # The Gram matrix of the term's residuals on the other columns.
            residual = invert_penalised(inverse[term, term], np.zeros(term.stop - term.start))[0]
            own, coefficients = gram[term, term], beta[term]
            measures[:, position] = (
                1 - eigvalsh(residual, own)[0],
                1 - coefficients @ residual @ coefficients / (coefficients @ own @ coefficients),
            )
    return measures.clip(0, 1)
