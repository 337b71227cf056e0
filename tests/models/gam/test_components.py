"""The compiled principal components of Wood's test, against LAPACK."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from lissom._kernels.gam import components


def run_kernel(beta, cov, gram):
    out = np.empty_like(beta)
    components.compute_components(beta, cov, gram, out)
    return out


@pytest.mark.parametrize("size", [1, 2, 3, 9, 30])
@pytest.mark.parametrize("fit_count", [1, 11])
def test_components_match_a_singular_value_decomposition(size, fit_count):
    rng = np.random.default_rng(size)
    x = rng.standard_normal((fit_count, 60, size)) * 10.0 ** rng.uniform(-1, 1, size)
    gram, beta = x.mT @ x, rng.standard_normal((fit_count, size))
    cov = np.linalg.inv(gram + np.diag(np.geomspace(0.1, 1e5, size)))
    vectors, roots, _ = np.linalg.svd(x @ np.linalg.cholesky(cov), full_matrices=False)
    expected = np.vecmat(np.matvec(x, beta), vectors) / roots
    assert_allclose(abs(run_kernel(beta, cov, gram)), abs(expected), rtol=1e-6, atol=1e-8)


def test_a_singular_gram_matrix_and_a_failed_fit_give_nan():
    x = np.random.default_rng(0).standard_normal((20, 4))
    x[:, 1] = x[:, 0]
    gram, cov = np.array([x.T @ x, np.full((4, 4), np.nan)]), np.array([np.eye(4)] * 2)
    result = run_kernel(np.ones((2, 4)), cov, gram)
    assert np.isnan(result).tolist() == [[False, False, False, True], [True] * 4]
    assert_allclose(np.nansum(result[0] ** 2), 4)
