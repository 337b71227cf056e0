import mpmath
import numpy as np
import pandas as pd
import pytest
import scipy.linalg
import statsmodels.api as sm
from numpy.testing import assert_allclose

import lissom
from tests.models.linear.conftest import make_regression
from tests.synthetic_data import U


def solve_ols_exactly(x, y):
    with mpmath.workdps(60):
        a = mpmath.matrix(sm.add_constant(x).tolist())
        return np.array(mpmath.lu_solve(a.T * a, a.T * mpmath.matrix(list(y))), float).ravel()


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("perturbation", [1, 1e-4])
def test_agrees_with_statsmodels(weighted, perturbation):
    x, y, w = make_regression(9000, 12)
    x[:, 5] = x[:, 4] + perturbation * x[:, 5]
    w = w if weighted else np.ones(len(y))
    fit, reference = lissom.ols(x, y, weights=w), sm.WLS(y, sm.add_constant(x), w).fit()
    assert_allclose([fit.intercept, *fit.coef], reference.params, rtol=1e-8)
    assert_allclose(fit.cov, reference.cov_params(), rtol=1e-6, atol=1e-12)
    assert_allclose(
        [fit.coef_se, fit.t_value], [reference.bse[1:], reference.tvalues[1:]], rtol=1e-8
    )
    assert_allclose(fit.p_value, reference.pvalues[1:], rtol=1e-6)
    assert_allclose(
        [fit.r_squared, fit.sigma**2, fit.df], [reference.rsquared, reference.scale, 13]
    )
    assert_allclose(fit.table()[["lower", "upper"]], reference.conf_int(), rtol=1e-7)
    new = reference.get_prediction(sm.add_constant(x[:9] + 1), weights=w[:9])
    assert_allclose(fit.se(x[:9] + 1), new.se_mean)
    assert_allclose(fit.interval(x[:9] + 1, 0.9), new.conf_int(alpha=0.1).T)
    band = fit.interval(x[:9] + 1, kind="prediction", weights=w[:9])
    assert_allclose(band, new.conf_int(obs=True).T)
    q = np.linalg.qr(sm.add_constant(x) * np.sqrt(w)[:, None])[0]
    assert_allclose(fit.leverage, np.sum(q**2, axis=1))
    assert_allclose(fit.loocv, np.average((fit.residuals / (1 - fit.leverage)) ** 2, weights=w))


def test_longley():
    data = sm.datasets.longley.load_pandas()
    fit = lissom.ols(data.exog, data.endog)
    exact = solve_ols_exactly(data.exog.to_numpy(), data.endog)
    assert_allclose([fit.intercept, *fit.coef], exact, rtol=1e-12)


@pytest.mark.parametrize("noise", [0, 1e-3])
@pytest.mark.parametrize("condition", 10.0 ** np.arange(1, 13))
@pytest.mark.slow
def test_is_as_accurate_as_householder(condition, noise):
    rng, errors, reference_errors = np.random.default_rng(0), [], []
    for _ in range(7):
        left, right = (np.linalg.qr(rng.standard_normal((n, 6)))[0] for n in (50, 6))
        x = left * np.geomspace(1, 1 / condition, 6) @ right
        y = x @ rng.standard_normal(6) + noise * rng.standard_normal(50)
        exact, fit = solve_ols_exactly(x, y)[1:], lissom.ols(x, y)
        q, r = np.linalg.qr(sm.add_constant(x))
        errors.append(np.linalg.norm(fit.coef - exact))
        reference_errors.append(
            np.linalg.norm(scipy.linalg.solve_triangular(r, q.T @ y)[1:] - exact)
        )
        assert not fit.aliased
    assert np.median(errors) <= 10 * np.median(reference_errors)


def test_badly_scaled_columns():
    e = np.random.RandomState(0).randn(100)
    assert_allclose(lissom.ols(np.column_stack([1e7 * U, e]), U + e).coef, [1e-7, 1], rtol=1e-13)


@pytest.mark.parametrize("n", [40, 30_000])
def test_aliased_columns_are_named(n):
    x, y, w = make_regression(n, 3)
    start = 1.7e9 + 1e7 * x[:, 2]
    frame = pd.DataFrame({"a": x[:, 0], "again": x[:, 0], "flat": 0.1, "start": start})
    frame["end"] = start + 30 * x[:, 1]
    frame["duration"] = frame["end"] - start
    frame["sum"] = 0.1 * frame["a"] + frame["start"] / 3
    with pytest.warns(lissom.FitWarning, match="'again', 'flat', 'duration', 'sum'"):
        fit = lissom.ols(frame, y, weights=w)
    expected = lissom.ols(frame[["a", "start", "end"]], y, weights=w)
    assert fit.aliased == ("again", "flat", "duration", "sum")
    assert "again, flat" in fit.summary()
    assert_allclose(fit.predict(frame), expected.fitted, atol=1e-7)
    assert_allclose(fit.se(frame), expected.se(), rtol=1e-6)
    assert_allclose([fit.df, fit.sigma, fit.loocv], [4, expected.sigma, expected.loocv])
    assert np.isnan(fit.coef_se).tolist() == [name in fit.aliased for name in fit.names]
    assert np.isinf(fit.se(frame.assign(again=frame["a"] + 1))).all()


def test_more_columns_than_rows_interpolate():
    x, y, _ = make_regression(8, 20)
    with pytest.warns(lissom.FitWarning, match="'x7'"):
        fit = lissom.ols(x, y)
    assert_allclose(fit.fitted, y)
    assert fit.df == 8
    assert np.isnan([fit.sigma, fit.loocv]).all()
