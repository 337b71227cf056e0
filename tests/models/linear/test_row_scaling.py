"""Rows and weights that differ by many orders of magnitude, against high precision."""

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose

import lissom
from tests.models.linear.conftest import make_regression


def solve_ridge_exactly(x, y, w, lam, new_x, standardize):
    """Return coef, the LOOCV score, the leverages, and the variances at `new_x` over sigma²."""
    with mpmath.workdps(150):
        to_exact = np.vectorize(mpmath.mpf, otypes=[object])
        x, y, w, new_x = map(to_exact, (x, y, w, new_x))
        variance = w @ (x - w @ x / w.sum()) ** 2 / w.sum() if standardize else x[0] ** 0
        x, new_x = (np.insert(rows, 0, 1, axis=1) for rows in (x, new_x))
        precision = x.T * w @ x + np.diag([0, *lam * variance])
        inverse = np.array((mpmath.matrix(precision.tolist()) ** -1).tolist())
        coef, leverage = inverse @ (x.T @ (w * y)), w * np.sum(x @ inverse * x, axis=1)
        score = w @ ((y - x @ coef) / (1 - leverage)) ** 2 / w.sum()
        results = coef[1:], score, leverage, np.sum(new_x @ inverse * new_x, axis=1)
        return [np.array(result, float) for result in results]


def make_graded_data(kind, shape):
    x, y, w = make_regression(*shape)
    match kind:
        case "large row":
            x[3] *= 1e8
        case "large rows":
            x[[3, 5]] *= [[1e9], [1e6]]
        case "large value":
            x[3, 1] = 1e12
        case "large weight":
            w[3] = 1e20
        case "large weights":
            w[[3, 5]] = 1e14
        case "tiny weights":
            w[[3, 5]] = 1e-20, 1e-40
        case "large weight and replicate":
            w[3], x[1] = 1e16, x[6]
    return x, y, w


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("lam", [0.5, "loocv"])
@pytest.mark.parametrize("shape", [(8, 14), (8, 7), (12, 4)])
@pytest.mark.parametrize(
    "kind",
    [
        "large row",
        "large rows",
        "large value",
        "large weight",
        "large weights",
        "tiny weights",
        "large weight and replicate",
    ],
)
@pytest.mark.slow
def test_ridge_agrees_with_high_precision(kind, shape, lam, standardize):
    x, y, w = make_graded_data(kind, shape)
    new_x = make_regression(3, shape[1], 1)[0]
    fit = lissom.ridge(x, y, lam=lam, weights=w, standardize=standardize)
    coef, score, leverage, variance = solve_ridge_exactly(x, y, w, fit.lam, new_x, standardize)
    assert_allclose(fit.coef, coef, atol=1e-6 * abs(coef).max())
    assert_allclose(fit.loocv, score, rtol=1e-5)
    assert_allclose(fit.leverage, leverage, atol=1e-5)
    assert_allclose((fit.se(new_x) / fit.sigma) ** 2, variance, rtol=1e-5)


@pytest.mark.parametrize("factor", [1e-79, 1e-6, 1e79])
@pytest.mark.parametrize("shape", [(30, 4), (12, 30)])
@pytest.mark.parametrize("method", [lissom.ols, lissom.ridge, lissom.lasso])
@pytest.mark.filterwarnings("ignore:.*aliased")
def test_fit_is_invariant_to_the_scale_of_the_weights(method, shape, factor):
    x, y, w = make_regression(*shape)
    actual, expected = method(x, y, weights=w * factor), method(x, y, weights=w)
    assert_allclose(actual.coef, expected.coef, atol=1e-5)
    if method is not lissom.lasso:
        intervals = (fit.interval(x[:3], kind="prediction") for fit in (actual, expected))
        assert_allclose(*intervals, rtol=1e-4)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("column_count", [4, 30])
def test_lasso_lam_with_a_dominant_weight_is_not_chosen_by_rounding(column_count, seed):
    x, y, w = make_regression(15, column_count, seed)
    fits = [lissom.lasso(x, y, weights=[weight, *w[1:]]) for weight in (1e16, 1e20, 1e30)]
    assert_allclose([fit.lam for fit in fits], fits[0].lam)
    assert fits[0].df > 1


def solve_lasso_exactly(x, y, w, lam, signs):
    """Solve the KKT equations for `signs`. Return coef and the gradient divided by `lam`."""
    with mpmath.workdps(60):
        x, y, w = map(np.vectorize(mpmath.mpf, otypes=[object]), (x, y, w))
        x, y = x - w @ x / w.sum(), y - w @ y / w.sum()
        active, coef = x[:, signs != 0], np.zeros(len(signs), object)
        right_side = active.T @ (w * y) - lam / 2 * signs[signs != 0]
        solution = mpmath.lu_solve((active.T * w @ active).tolist(), right_side.tolist())
        coef[signs != 0] = list(solution)
        return np.array(coef, float), np.array(2 * x.T @ (w * (y - x @ coef)) / lam, float)


@pytest.mark.parametrize("weight", [1e8, 1e10, 1e16, 1e24])
@pytest.mark.parametrize("large_weight_count", [2, 3, 6])
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_lasso_path_extends_below_a_few_dominant_weights(seed, large_weight_count, weight):
    rng = np.random.default_rng(seed)
    x, w, true_coef = rng.normal(size=(80, 5)), np.ones(80), [3, -2, 1, 0, 0]
    w[:large_weight_count] = weight
    y = x @ true_coef + rng.normal(0, 0.5 / np.sqrt(w))
    fit = lissom.lasso(x, y, weights=w)
    assert_allclose(fit.coef, true_coef, atol=0.3)
    expected, gradient = solve_lasso_exactly(x, y, w, fit.lam, np.sign(fit.coef))
    assert_allclose(fit.coef, expected, atol=1e-6)
    assert abs(gradient).max() < 1 + 1e-6


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("shape", [(40, 6), (12, 30)])
@pytest.mark.parametrize("large_weights", [[1e12] * 2, [1e20] * 3, [1e24, 1e24, 1e12]])
def test_lasso_path_with_dominant_weights_agrees_with_high_precision(
    large_weights, shape, standardize
):
    x, y, w = make_regression(*shape)
    w[: len(large_weights)] = large_weights
    scale = np.sqrt(np.cov(x.T, aweights=w, ddof=0).diagonal()) if standardize else 1
    grid = np.geomspace(w.max(), 0.1, 7)
    path = lissom.lasso(x, y, weights=w, grid=grid, cv=2, standardize=standardize).path
    for lam, coef in zip(grid, path.coef * scale, strict=True):
        if coef.any():
            expected, gradient = solve_lasso_exactly(x / scale, y, w, lam, np.sign(coef))
            assert_allclose(coef, expected, atol=1e-6)  # x / scale is rounded
            assert abs(gradient).max() < 1 + 1e-6
    assert np.count_nonzero(path.coef[-1]) > len(large_weights)


def test_elastic_net_rejects_weights_that_its_gradient_cannot_resolve():
    x, y, w = make_regression(40, 4)
    w[:2] = 1e16
    with pytest.raises(lissom.InputError, match="largest weights"):
        lissom.lasso(x, y, weights=w, l1_ratio=0.5)
