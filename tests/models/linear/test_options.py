"""Folds, grids, penalty factors, offsets, `intercept=False` and categorical columns."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.linear_model import Lasso, Ridge
from sklearn.model_selection import KFold, ShuffleSplit, StratifiedKFold, TimeSeriesSplit

import lissom
from lissom import InputError
from lissom._models.linear import predictors
from tests.models.linear.conftest import make_regression, make_response

X, Y, W = make_regression(40, 4)
GRID = np.array([100.0, 10, 1])
FRAME = pd.DataFrame(
    {"a": X[:, 0], "g": np.array(["p", "q", "r"])[np.arange(40) % 3], "b": X[:, 1]}
)


@pytest.mark.parametrize("column_count", [4, 50])
@pytest.mark.parametrize(
    "splitter", [KFold(3), TimeSeriesSplit(3), ShuffleSplit(3, random_state=0)]
)
@pytest.mark.parametrize("method", [lissom.ridge, lissom.lasso])
def test_scores_of_a_splitter_equal_refits(method, splitter, column_count):
    x, y, w = make_regression(40, column_count)
    y[[3, 25]] = np.nan
    w_used = w * ~np.isnan(y)
    means, test_weights = [], []
    for train, test in splitter.split(x):
        lam = GRID * w_used[train].sum() / w_used.sum()
        refit = method(x[train], np.tile(y[train], (3, 1)).T, lam=lam, weights=w[train])
        squares = np.nan_to_num(refit.predict(x[test]) - y[test, None]) ** 2
        means.append(np.average(squares, 0, w_used[test]))
        test_weights.append(w_used[test].sum())
    path = method(x, y, weights=w, cv=splitter, grid=GRID[::-1]).path
    score = np.average(means, 0, test_weights)
    assert_array_equal(path.lam, GRID)
    assert_allclose(path.score, score, rtol=1e-5)
    assert_allclose(path.score_se**2, np.average((means - score) ** 2, 0, test_weights) / 2, 1e-4)


def test_labels_pairs_and_splitters_give_the_same_folds():
    y = make_response(X, "binomial")
    pairs = list(StratifiedKFold(4).split(X, y))
    labels = np.empty(40, object)
    for label, (_, test) in zip("abcd", pairs, strict=True):
        labels[test] = label
    folds = StratifiedKFold(4), pairs, iter(pairs), labels, labels.tolist(), pd.Series(labels)
    scores = [lissom.lasso(X, y, family="binomial", grid=GRID, cv=cv).path.score for cv in folds]
    assert_array_equal(scores, [scores[0]] * 6)


@pytest.mark.parametrize("method", [lissom.ridge, lissom.lasso])
def test_1se_selects_the_largest_lam_within_one_standard_error(method):
    fit = method(X, Y, lam="1se", cv=4)
    lam, coef, score = fit.path
    index = np.argmax(score <= score.min() + fit.path.score_se[score.argmin()])
    assert 0 < index < score.argmin()
    assert fit.lam == lam[index]
    assert_allclose([fit.coef, coef[index]], [method(X, Y, lam=fit.lam).coef] * 2)


def test_loocv_on_a_grid_has_the_standard_errors_of_its_rows():
    fit = lissom.ridge(X, Y, weights=W, grid=GRID)
    refits = lissom.ridge(X, np.tile(Y, (3, 1)).T, weights=W, lam=GRID)
    squares = (refits.residuals / (1 - refits.leverage)) ** 2
    score = np.average(squares, 0, W)
    assert_allclose(fit.path.score, score)
    assert_allclose(fit.path.score_se**2, np.average((squares - score) ** 2, 0, W) / 39)
    assert fit.lam == GRID[score.argmin()]


@pytest.mark.parametrize(("method", "power"), [(lissom.ridge, 0.5), (lissom.lasso, 1)])
def test_a_penalty_factor_equals_rescaling_its_column(method, power):
    factors = np.array([1, 4, 0.25, 1])
    expected = method(X / factors**power, Y).coef / factors**power
    frame = pd.DataFrame(X, columns=list("abcd"))
    for given in (factors, {"c": 0.25, "b": 4}, pd.Series(factors, frame.columns)[::-1]):
        assert_allclose(method(frame, Y, penalty_factor=given).coef, expected, rtol=1e-6)


@pytest.mark.parametrize("method", [lissom.ridge, lissom.lasso])
def test_infinite_lam_leaves_the_unpenalised_columns(method):
    fit = method(X, Y, lam=np.inf, penalty_factor=[0, 1, 0, 1])
    assert_allclose(fit.coef[::2], lissom.ols(X[:, ::2], Y).coef)
    assert fit.coef[1::2].tolist() == [0, 0]
    assert_allclose(fit.df, 3)


@pytest.mark.parametrize("method", [lissom.ols, lissom.ridge, lissom.lasso])
def test_a_gaussian_offset_is_subtracted_from_y(method):
    fit, expected = (
        method(X, Y, offset=np.where(W > 2.8, np.nan, W)),
        method(X[W <= 2.8], (Y - W)[W <= 2.8]),
    )
    assert_allclose(fit.residuals[W <= 2.8], expected.residuals)
    assert_allclose(fit.predict(X, offset=2), expected.predict(X) + 2)
    with pytest.raises(InputError, match="new rows need one"):
        fit.predict(X)


@pytest.mark.parametrize("collinearity", [1, 1e-5])
def test_ols_without_an_intercept_agrees_with_statsmodels(collinearity):
    x = collinearity * X + X[:, :1]
    fit, expected = lissom.ols(x, Y, weights=W, intercept=False), sm.WLS(Y, x, W).fit()
    assert_allclose(fit.table()[["coef", "se"]].T, [expected.params, expected.bse], rtol=1e-6)
    assert_allclose([fit.intercept, fit.df, fit.r_squared], [0, 4, expected.rsquared])
    leverage = np.sum(np.linalg.qr(x * np.sqrt(W[:, None])).Q ** 2, axis=1)
    assert_allclose(fit.se(x) ** 2, expected.scale * leverage / W, rtol=1e-6)
    assert "Intercept" not in fit.summary()


@pytest.mark.parametrize("large_weight", [1, 1e9])
@pytest.mark.parametrize("shape", [(15, 4), (8, 7), (8, 12)])
def test_ridge_without_an_intercept_agrees_with_its_definition(shape, large_weight):
    x, y, w = make_regression(*shape)
    w[0] = large_weight
    fit = lissom.ridge(x, y, weights=w, lam=3, intercept=False)
    solve = Ridge(3, fit_intercept=False, solver="svd").fit
    assert_allclose(fit.coef, solve(x, y, w).coef_, atol=1e-7)
    errors = [y[i] - x[i] @ solve(x, y, w * (w != w[i])).coef_ for i in range(len(y))]
    assert_allclose(fit.loocv, np.average(np.square(errors), 0, w), rtol=1e-5)


def test_standardising_without_an_intercept_does_not_centre():
    scale = X.std(axis=0)
    options = {"lam": 8, "intercept": False, "standardize": True}
    lasso = Lasso(0.1, fit_intercept=False, tol=1e-14, max_iter=10**6).fit(X / scale, Y)
    assert_allclose(lissom.lasso(X, Y, **options).coef, lasso.coef_ / scale, atol=1e-8)
    ridge = Ridge(8, fit_intercept=False).fit(X / scale, Y)
    assert_allclose(lissom.ridge(X, Y, **options).coef, ridge.coef_ / scale)


@pytest.mark.parametrize(
    "convert", [pd.DataFrame, pl.from_pandas, pa.table, dict, lambda f: f.astype({"g": "category"})]
)
def test_ols_codes_categories_against_their_first_level(convert):
    frame = FRAME.assign(g=FRAME["g"].mask(FRAME.index == 5))
    fit, expected = lissom.ols(convert(frame), Y), smf.ols("y ~ a + g + b", frame.assign(y=Y)).fit()
    assert fit.names == ("a", "g[q]", "g[r]", "b")
    assert_allclose(fit.coef, expected.params[["a", "g[T.q]", "g[T.r]", "b"]])
    assert_allclose(
        fit.predict(convert(frame.iloc[[7, 5], ::-1])), [expected.fittedvalues[7], np.nan]
    )
    with pytest.raises(InputError, match="level 'z', which the training rows do not have"):
        fit.predict(convert(frame.assign(g="z")))


@pytest.mark.parametrize("max_dense_size", [10**6, 0])
@pytest.mark.parametrize("method", [lissom.ridge, lissom.lasso])
def test_a_penalty_applies_to_every_level(method, max_dense_size, monkeypatch):
    monkeypatch.setattr(predictors, "MAX_DENSE_INDICATORS", max_dense_size)
    y, dummies = (
        Y + (FRAME["g"] == "p"),
        pd.get_dummies(FRAME, dtype=float).iloc[:, [0, 2, 3, 4, 1]],
    )
    fit = method(FRAME, y, penalty_factor={"g": 0.5})
    expected = method(dummies, y, penalty_factor=[1, 0.5, 0.5, 0.5, 1])
    assert fit.names == ("a", "g[p]", "g[q]", "g[r]", "b")
    assert_allclose(fit.coef, expected.coef, atol=1e-7)
    assert_allclose(fit.predict(FRAME.iloc[4]), expected.fitted[4:5])


@pytest.mark.parametrize("x", [FRAME, csr_array(X * (X > 0))])
@pytest.mark.parametrize(
    ("method", "options"),
    [(lissom.ridge, {"intercept": False}), (lissom.lasso, {"l1_ratio": 0.5, "lam": "1se"})],
)
@pytest.mark.slow
def test_every_option_is_saved(method, options, x, tmp_path):
    y, factors = np.where(make_response(X, "binomial"), "yes", "no"), np.arange(1, x.shape[1] + 1)
    fit = method(x, y, family="binomial", offset=W, penalty_factor=factors, cv=2, **options)
    fit.save(tmp_path / "fit.lissom")
    for loaded in (lissom.load(tmp_path / "fit.lissom"), pickle.loads(pickle.dumps(fit))):
        assert loaded.summary() == fit.summary()
        assert_array_equal(loaded.predict(x, offset=1), fit.predict(x, offset=1))
        assert_array_equal(loaded.residuals, fit.residuals)
    assert_array_equal(loaded.path.coef, fit.path.coef)
    assert_array_equal(pickle.loads(pickle.dumps(loaded.path)).score_se, fit.path.score_se)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lam": "loocv", "cv": 5}, "cv does not apply to lam='loocv'"),
        ({"lam": "loocv", "family": "poisson"}, "lam='loocv' does not apply to family='poisson'"),
        ({"lam": "loocv", "penalty_factor": [0, 1, 1, 1]}, "positive penalty_factor"),
        ({"lam": GRID}, "pass them as grid="),
        ({"lam": 1, "grid": GRID}, "grid does not apply to a given lam"),
        ({"grid": [1, 0]}, "grid must be positive"),
        ({"penalty_factor": [1, 1]}, r"penalty_factor must have the shape \(4,\)"),
        ({"penalty_factor": [1, 1, -1, 1]}, "penalty_factor must be 0 or more"),
        ({"penalty_factor": {"X1": 2}}, "Did you mean 'x1'"),
        ({"cv": np.zeros(40)}, "Fold 0 of cv leaves no valid row"),
        ({"cv": np.arange(39)}, "fold label for each of 40 rows"),
        ({"cv": [([0, 1], [40])]}, "row indices below 40"),
        ({"cv": [([0, 1, 1], [2])]}, "repeats row 1"),
        ({"cv": [([0, 1, 2], [3])], "lam": "1se"}, "at least 2 folds"),
    ],
)
def test_invalid_options_are_rejected(options, message):
    with pytest.raises(InputError, match=message):
        lissom.ridge(X, W, **options)
