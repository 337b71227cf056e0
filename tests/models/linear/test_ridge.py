import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lissom
from tests.models.linear.conftest import centre_data, make_regression

SHAPES = [(60, 5), (25, 24), (20, 70)]


def test_hitters(hitters):
    fit = lissom.ridge(*hitters, lam=1e4)
    assert fit.n == 263
    assert_allclose(fit.coef[:3], [-1.516917618, 4.819263702, -0.127396937], atol=1e-9)


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("lam", [1e-3, 1, 500])
@pytest.mark.parametrize("shape", SHAPES)
def test_equals_the_definition(shape, lam, standardize):
    x, y, w = make_regression(*shape)
    x[:, 4] = 10 * x[:, 3]
    fit = lissom.ridge(x, y, lam=lam, weights=w, standardize=standardize)
    variances = np.average(centre_data(x, y, w)[0] ** 2, 0, w) if standardize else np.ones(shape[1])
    a = np.column_stack([np.ones(len(y)), x])
    inverse = np.linalg.inv(a.T * w @ a + lam * np.diag([0, *variances]))
    leverage = np.sum(a @ inverse * a, axis=1) * w
    assert_allclose([fit.intercept, *fit.coef], inverse @ a.T @ (w * y), rtol=1e-6, atol=1e-8)
    assert_allclose(fit.leverage, leverage)
    assert_allclose(fit.df, leverage.sum())
    assert_allclose(fit.sigma**2, w @ fit.residuals**2 / (len(y) - fit.df), rtol=1e-6)
    assert_allclose(fit.cov / fit.sigma**2, inverse, rtol=1e-6, atol=1e-8 * inverse.max())
    assert_allclose(fit.coef_se**2, fit.cov.diagonal()[1:])
    new = np.column_stack([np.ones(4), make_regression(4, shape[1], 1)[0]])
    assert_allclose((fit.se(new[:, 1:]) / fit.sigma) ** 2, np.sum(new @ inverse * new, 1), 1e-6)


@pytest.mark.parametrize("lam", [1e-12, 0.5, np.inf])
@pytest.mark.parametrize("shape", SHAPES)
def test_loocv_equals_refitting(shape, lam):
    x, y, w = make_regression(*shape)
    rows = np.arange(len(y))
    held_out = [lissom.ridge(x, y, lam=lam, weights=w * (rows != i)).fitted[i] for i in rows]
    assert_allclose(
        lissom.ridge(x, y, lam=lam, weights=w).loocv, np.average((y - held_out) ** 2, 0, w)
    )


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("shape", SHAPES)
def test_selected_lam_minimises_loocv(shape, seed):
    x, y, w = make_regression(*shape, seed)
    fit = lissom.ridge(x, y, weights=w)
    grid = np.append(np.geomspace(1e-8, 1e8, 300), fit.lam * np.array([0.98, 1.02]))
    scores = lissom.ridge(x, np.tile(y, (302, 1)).T, lam=grid, weights=w).loocv
    assert fit.loocv <= scores.min() * (1 + 1e-9)
    path_fit = lissom.ridge(x, np.tile(y, (50, 1)).T, lam=fit.path.lam, weights=w)
    assert_allclose(fit.path.score, path_fit.loocv)
    assert_allclose(fit.path.coef, path_fit.coef, atol=1e-12)


def test_no_penalty_is_least_squares():
    x, y, _ = make_regression(50, 4)
    assert_array_equal(lissom.ridge(x, y, lam=0).coef, lissom.ols(x, y).coef)
    mixed = lissom.ridge(x, np.column_stack([y, y]), lam=[0, np.inf])
    assert_allclose(mixed.coef, [lissom.ols(x, y).coef, np.zeros(4)])


@pytest.mark.parametrize("shape", [(30, 6), (6, 9)])
def test_badly_scaled_columns(shape):
    x, y, w = make_regression(*shape)
    x *= np.resize([1, 1e18, 1e-3], shape[1])
    with mpmath.workdps(100):
        a = mpmath.matrix(np.column_stack([w**0, x]).tolist())
        penalty = mpmath.diag([0] + [0.01] * shape[1])
        exact = np.array(mpmath.lu_solve(a.T * a + penalty, a.T * mpmath.matrix(y)).tolist(), float)
    assert_allclose(lissom.ridge(x, y, lam=0.01).coef, exact[1:, 0], rtol=1e-8)


@pytest.mark.parametrize("lam", [0, 2])
@pytest.mark.parametrize("kind", ["value", "fill value", "row", "weights"])
def test_loocv_with_dominant_rows(kind, lam):
    x, y, w = make_regression(20, 4)
    y[0] = np.nan
    if kind == "weights":
        w[[3, 5]] = 1e14
    elif kind == "row":
        x[3] *= 1e8
    else:
        x[3, 1] = 1e9 if kind == "value" else 1e20
    rows = np.arange(1, 20)
    held_out = [
        lissom.ridge(x, y, lam=lam, weights=w * (np.arange(20) != i)).fitted[i] for i in rows
    ]
    expected = np.average((y[rows] - held_out) ** 2, 0, w[rows])
    assert_allclose(lissom.ridge(x, y, lam=lam, weights=w).loocv, expected, rtol=1e-6)


@pytest.mark.parametrize("method", [lissom.ridge, lissom.lasso])
def test_zero_lam_reports_aliasing_in_a_mixed_batch(method):
    x, y, _ = make_regression(30, 2)
    with pytest.warns(lissom.FitWarning, match="aliased.*'x1'"):
        fit = method(x[:, [0, 0, 1]], np.column_stack([y, y]), lam=[0, 1])
    assert_allclose(fit.coef[0], np.insert(lissom.ols(x, y).coef, 1, 0))


@pytest.mark.parametrize("noise", [1, 1e-9])
@pytest.mark.parametrize("max_scale", [1, 8])
def test_scores_in_a_low_rank_basis_equal_those_without_it(max_scale, noise):
    x, y, w = make_regression(2000, 60)
    x, y = x * np.geomspace(1, max_scale, 60), x[:, 0] + noise * y
    actual = lissom.ridge(x, y, weights=w)
    expected = lissom.ridge(x, np.column_stack([y, y]), weights=w)  # several responses use no basis
    assert_allclose(actual.path.score, expected.path.score[0], rtol=1e-9)
    assert_allclose(actual.loocv, expected.loocv[0], rtol=1e-6)
