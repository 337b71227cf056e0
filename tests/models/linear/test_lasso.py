import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.linear_model import Lasso

import lissom
from lissom._kernels.lasso import coordinate_descent
from tests.models.linear.conftest import centre_data, make_regression


def assert_kkt_conditions(x, y, w, lam, coef):
    x, y = centre_data(x, y, w)
    gradient = 2 * x.T @ (w * (y - x @ coef))
    norms = np.sqrt(w @ x**2)
    tolerance = 1e-9 * lam + 1e-12 * norms * (np.sqrt(w @ y**2) + norms @ abs(coef)) + 1e-12
    assert np.all(abs(gradient) <= lam + tolerance)
    assert np.all((abs(gradient - lam * np.sign(coef)) <= tolerance)[coef != 0])


def test_hitters(hitters):
    fit = lissom.lasso(*hitters, lam=1e5)
    coef = dict(zip(fit.names, fit.coef, strict=True))
    actual = [fit.intercept, coef["AtBat"], coef["Hits"], coef["Walks"]]
    assert_allclose(actual, [79.51326, -1.326510, 4.836238, 3.982683], rtol=1e-6)
    zeros = {name for name, value in coef.items() if value == 0}
    assert zeros == {"HmRun", "Runs", "RBI", "Years", "CHmRun", "Errors"}


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("lam", [1, 30])
@pytest.mark.parametrize("shape", [(200, 15), (30, 200)])
def test_agrees_with_scikit_learn(shape, lam, standardize):
    x, y, w = make_regression(*shape)
    scale = np.sqrt(np.average(centre_data(x, y, w)[0] ** 2, 0, w)) if standardize else 1
    reference = Lasso(lam / (2 * w.sum()), tol=1e-14, max_iter=10**6).fit(x / scale, y, w)
    fit = lissom.lasso(x, y, lam=lam, weights=w, standardize=standardize)
    assert_allclose(
        [fit.intercept, *fit.coef], [reference.intercept_, *reference.coef_ / scale], atol=1e-8
    )


@given(
    st.integers(2, 60),
    st.integers(1, 90),
    st.sampled_from(["plain", "repeats", "binary", "scales", "smooth"]),
    st.integers(0, 1000),
)
@pytest.mark.slow
def test_path_satisfies_the_kkt_conditions(n, p, kind, seed):
    x, y, w = make_regression(n, p, seed)
    x = {
        "plain": x,
        "repeats": x[:, np.arange(p) // 3],
        "binary": 1.0 * (x > x.mean(axis=0) + 1),
        "scales": x * np.geomspace(1e-3, 1e4, p),
        "smooth": np.exp(-((np.linspace(0, 1, n)[:, None] - np.linspace(0, 1, p)) ** 2) * 9),
    }[kind]
    fit = lissom.lasso(x, y, weights=w, cv=3)
    assert_kkt_conditions(x, y, w, fit.lam, fit.coef)
    assert fit.path.lam.shape == (100,)
    assert fit.lam == fit.path.lam[fit.path.score.argmin()]
    assert not fit.path.coef[0].any()
    for lam, coef in zip(fit.path.lam, fit.path.coef, strict=True):
        assert_kkt_conditions(x, y, w, lam, coef)


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("p", [4, 30])
def test_scores_equal_refitting_at_the_scaled_penalty(p, standardize):
    x, y, w = make_regression(15, p)
    fit = lissom.lasso(x, y, weights=w, cv=15, standardize=standardize)
    lam, errors = fit.path.lam[::9], []
    for row in range(15):
        training_weights = w * (np.arange(15) != row)
        refit = lissom.lasso(
            x,
            np.tile(y, (len(lam), 1)).T,
            lam=lam * training_weights.sum() / w.sum(),
            weights=training_weights,
            standardize=standardize,
        )
        errors.append(refit.residuals[row] ** 2)
    assert_allclose(fit.path.score[::9], np.average(errors, 0, w))


def test_path_extends_for_small_columns_and_low_noise():
    x, _, w = make_regression(300, 4)
    y = x[:, 0] + x[:, 1] + 1e-6 * w
    assert_allclose(lissom.lasso(x * [1e6, 1, 1, 1], y).fitted, y, atol=1e-5)


def test_zero_and_infinite_lam():
    x, y, _ = make_regression(50, 4)
    fit = lissom.lasso(x, np.column_stack([y, y]), lam=[0, np.inf])
    assert_allclose(fit.coef, [lissom.ols(x, y).coef, np.zeros(4)])
    assert_allclose(fit.intercept[1], y.mean())


def test_seed_determines_the_folds():
    x, y, _ = make_regression(50, 4)
    first, repeated, other = (lissom.lasso(x, y, seed=seed).path.score for seed in (1, 1, 2))
    assert (first == repeated).all()
    assert (first != other).any()


def test_has_no_standard_errors():
    with pytest.raises(TypeError, match="lasso has no standard errors"):
        lissom.lasso(*make_regression(50, 4)[:2]).se()


@pytest.mark.parametrize("weight", [1e12, 1e20])
@pytest.mark.parametrize("column_count", [4, 50])
def test_scores_match_refits_with_a_dominant_weight(column_count, weight):
    x, y, w = make_regression(20, column_count)
    w[3] = weight
    fit = lissom.lasso(x, y, weights=w, cv=20)
    errors = []
    for row in range(20):
        training_weights = w * (np.arange(20) != row)
        lam = fit.path.lam[30] * training_weights.sum() / w.sum()
        errors.append(lissom.lasso(x, y, lam=lam, weights=training_weights).residuals[row] ** 2)
    assert_allclose(fit.path.score[30], np.average(errors, 0, w), rtol=1e-6)


def test_a_fold_that_does_not_converge_is_reported(monkeypatch):
    path, outcomes = coordinate_descent.solve_path, iter([True, False])
    monkeypatch.setattr(
        coordinate_descent, "solve_path", lambda *args: (next(outcomes, True), path(*args)[1])
    )
    x, y, _ = make_regression(50, 4)
    with pytest.warns(lissom.FitWarning, match="1 NOT_CONVERGED"):
        fit = lissom.lasso(x, np.column_stack([y, y]), n_jobs=1)
    assert fit.status.tolist() == [lissom.Status.OK, lissom.Status.NOT_CONVERGED]
