"""A sparse or wide X: the same fit as a dense one, in memory that is linear in its size."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import coo_array, csc_matrix, csr_array, random_array

import lissom
from lissom._models.linear import ridge, solvers
from tests.models.linear.conftest import FAMILIES, make_regression, make_response


def measure_peak_bytes(call):
    """Return the result, and the peak of the memory that NumPy and SciPy allocate."""
    tracemalloc.start()
    try:
        return call(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("l1_ratio", [1, 0])
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("shape", "convert"), [((80, 8), csc_matrix), ((30, 50), coo_array)])
@pytest.mark.slow
def test_sparse_fit_equals_the_dense_one(shape, convert, family, l1_ratio, monkeypatch):
    monkeypatch.setattr(solvers, "MAX_DENSIFIED_SIZE", 0)
    monkeypatch.setattr(ridge, "MAX_DECOMPOSED_SPARSE_SIZE", 0)
    x, _, w = make_regression(*shape)
    x[:, 1:] *= np.random.default_rng(0).random(x[:, 1:].shape) < 0.3
    y = make_response(x, family)
    x[:, 0] += 1e7
    x[4, 5] = np.nan
    options = {"family": family, "l1_ratio": l1_ratio, "standardize": True, "weights": w, "cv": 3}
    actual, expected = lissom.lasso(convert(x), y, **options), lissom.lasso(x, y, **options)
    assert_allclose(actual.path.score[:30], expected.path.score[:30], rtol=1e-4)
    assert_allclose(
        [actual.lam, actual.df, *actual.coef],
        [expected.lam, expected.df, *expected.coef],
        atol=1e-6,
    )
    assert_allclose(actual.predict(convert(x)), expected.fitted, rtol=1e-6)


@pytest.mark.parametrize("method", [lissom.ridge, lissom.lasso])
@pytest.mark.slow
def test_a_large_sparse_matrix_stays_sparse(method):
    x = random_array((21_000, 21_000), density=2e-4, format="csr", rng=0)
    y = x @ (np.arange(21_000) < 200) + 0.1 * np.random.default_rng(0).standard_normal(21_000)

    def fit_and_report():
        fit = method(x, y, cv=2, grid=[1, 0.5])
        return fit.summary(), fit.predict(x), fit.path

    (_, fitted, _), peak = measure_peak_bytes(fit_and_report)
    assert np.corrcoef(fitted, y)[0, 1] > 0.5
    assert peak < 200e6  # the dense matrix has 3.5 GB


@pytest.mark.parametrize("shape", [(21_000, 21_000), (10_000, 200_000)])
@pytest.mark.slow
def test_ols_rejects_a_large_sparse_matrix_before_making_it_dense(shape):
    def fit():
        with pytest.raises(lissom.InputError, match=r"at most 20,000|dense factors of X"):
            lissom.ols(csr_array(shape), np.arange(shape[0]))

    assert measure_peak_bytes(fit)[1] < 100e6


def test_an_infinite_sparse_value_is_located():
    x = np.eye(5)
    x[3, 1] = np.inf
    with pytest.raises(lissom.InputError, match=r"inf at position \(3, 1\)"):
        lissom.lasso(csr_array(x), np.arange(5))


def test_summary_of_a_wide_ridge_needs_no_square_matrix():
    fit = lissom.ridge(*make_regression(10, 3000)[:2], lam=1)
    assert measure_peak_bytes(fit.summary)[1] < 8 * 3000**2 / 10


@pytest.mark.parametrize("standardize", [False, True])
def test_standard_errors_of_a_wide_ridge_match_its_covariance(standardize):
    x, y, w = make_regression(10, 25)
    x[:, :3] *= [1e2, 1e4, 1e8]
    fit = lissom.ridge(x, y, lam=1, weights=w, standardize=standardize)
    assert_allclose(fit.table()["se"] ** 2, fit.cov.diagonal())
