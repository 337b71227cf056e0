"""Behaviour common to `ols`, `ridge` and `lasso`."""

import doctest

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

import lissom
from lissom._models.linear import predictors
from tests.models.linear.conftest import make_regression

METHODS = [lissom.ols, lissom.ridge, lissom.lasso]
X, Y, W = make_regression(80, 4)
NAMED = dict(zip(["a", "body mass", "$<b>$", "größe"], X.T, strict=True))
for_each_method = pytest.mark.parametrize("method", METHODS)


def assert_same_fit(fit, other, rtol=1e-6):
    assert_allclose([fit.intercept, *fit.coef], [other.intercept, *other.coef], rtol, 1e-9)
    assert_allclose([fit.n, fit.df, fit.sigma], [other.n, other.df, other.sigma], rtol)


@for_each_method
def test_input_is_neither_mutated_nor_referenced(method):
    x, y, w = X.copy(), Y.copy(), W.copy()
    fit = method(x, y, weights=w)
    assert_array_equal(np.column_stack([x, y, w]), np.column_stack([X, Y, W]))
    x[:] = y[:] = w[:] = 0
    assert_array_equal(fit.residuals, method(X, Y, weights=W).residuals)


@for_each_method
@pytest.mark.parametrize("x", [X, 1.0 * (X.mean(axis=0) < X)])
def test_fit_is_invariant_to_row_order(method, x):
    assert_same_fit(method(x[::-1], Y[::-1], weights=W[::-1]), method(x, Y, weights=W))


@for_each_method
def test_fit_is_invariant_to_units_and_offsets(method):
    expected = method(X, Y, weights=W).fitted
    assert_allclose(method(X * 1e-30, Y * 1e-150, weights=W * 1e-6).fitted * 1e150, expected)
    assert_allclose(method(X + 1.7e9, Y + 1e9, weights=W).fitted - 1e9, expected, atol=1e-5)


@for_each_method
@pytest.mark.parametrize("shape", [(20_000, 20), (40, 900)])
@pytest.mark.filterwarnings("ignore:Earlier columns")
def test_result_is_bitwise_identical_across_thread_counts(method, shape):
    x, y, _ = make_regression(*shape)
    assert_array_equal(method(x, y, n_jobs=1).coef, method(x, y, n_jobs=3).coef)


@for_each_method
@pytest.mark.parametrize("x", [X, 1.0 * (X.mean(axis=0) < X)])
def test_multiple_responses_match_separate_fits(method, x):
    y = np.column_stack([Y, W, 1e6 * X[:, 2] + W, Y, Y, Y])
    y[3:9, 3], y[:, 4], y[7, 5] = np.nan, np.nan, np.inf
    with pytest.warns(lissom.FitWarning, match="2 of 6 responses"):
        fit = method(x, y)
    assert fit.status.tolist() == [0, 0, 0, 0, 1, 2]
    assert np.isnan(fit.coef[4:]).all()
    for k in range(4):
        single_fit = method(x, y[:, k])
        assert_allclose(fit.fitted[:, k], single_fit.fitted, rtol=1e-6)
        assert_allclose([fit.lam[k], fit.df[k]], [single_fit.lam, single_fit.df], rtol=1e-4)
    if method is not lissom.ols:
        with pytest.warns(lissom.FitWarning):
            assert_allclose(method(x, y, lam=fit.lam).coef, fit.coef)
    assert "4 OK" in fit.summary()
    assert len(fit.table()) == 6 * 5
    assert len(fit.table(x[:3])) == 6 * 3


@for_each_method
def test_rows_with_missing_values_are_dropped(method):
    x, y, w = np.ma.array(X.copy()), Y.astype(object), W.copy()
    x[0, 1], x[1, 2], y[2], w[3], w[4], x[4], y[4] = 1e9, np.nan, None, np.nan, 0, np.inf, 1e6
    x[0, 1] = np.ma.masked
    fit = method(x, y, weights=w)
    assert_same_fit(fit, method(X[5:], Y[5:], weights=W[5:]))
    assert np.isnan(fit.fitted[:5]).tolist() == [True, True, False, False, True]


@for_each_method
@pytest.mark.parametrize(
    "convert",
    [
        np.asfortranarray,
        csr_array,
        lambda x: x.astype(">f4"),
        lambda x: x.astype(np.uint8),
        lambda x: np.repeat(x, 2, axis=1)[:, ::2],
        lambda x: x.tolist(),
        lambda x: pd.DataFrame(x).astype("Int64"),
        pl.DataFrame,
    ],
)
def test_array_types_give_the_same_fit(method, convert):
    x = np.round(8 * X + 100)
    assert_same_fit(method(convert(x), Y), method(x, Y))


@for_each_method
@pytest.mark.parametrize("make_frame", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.slow
def test_names_are_kept_and_matched(method, make_frame):
    fit = method(make_frame(NAMED), Y)
    assert fit.names == tuple(NAMED)
    assert type(fit.table()) is type(make_frame(NAMED))
    shuffled = make_frame({"other": ["text"] * 80} | dict(reversed(NAMED.items())))
    assert_allclose(fit.predict(shuffled), fit.fitted)
    assert_allclose(fit.predict(X[3]), fit.fitted[3])
    assert "<b>" not in fit._repr_html_()
    np.ravel(fit.plot())[0].figure.canvas.draw()
    with pytest.raises(ValueError, match="no column 'a'"):
        fit.predict(make_frame({"A ": Y}))


@for_each_method
def test_dates_are_converted_to_days(method):
    days = pd.Series(pd.date_range("2020-01-01", periods=80, tz="UTC"))
    fit = method(pd.DataFrame({"day": days, "a": X[:, 0]}), Y + np.arange(80))
    assert_allclose(fit.coef, method(np.c_[:80, X[:, 0]], Y + np.arange(80)).coef, rtol=1e-6)
    later = pd.DataFrame({"day": days.dt.tz_convert("Asia/Tokyo"), "a": X[:, 0]})
    assert_allclose(fit.predict(later), fit.fitted)
    with pytest.raises(TypeError, match="made on dates"):
        fit.predict(later.assign(day=1.0))


@for_each_method
def test_data_without_noise(method):
    assert_allclose(method(X, X @ [1, 2, 0, 3] + 4).coef, [1, 2, 0, 3], atol=1e-6)
    constant_fit = method(X, np.full(80, 0.1), weights=W)
    assert (
        constant_fit.intercept,
        constant_fit.df if method is not lissom.ols else 1,
    ) == pytest.approx((0.1, 1))
    assert not constant_fit.coef.any()


@pytest.mark.parametrize("method", METHODS[1:])
@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("n", [80, 4])
def test_a_constant_column_gets_zero(method, standardize, n):
    x = np.column_stack([X, np.full(80, 0.1), X[:, 0]])[:n]
    fit = method(x, Y[:n], weights=W[:n], standardize=standardize, lam=0.1)
    assert fit.coef[4] == 0
    assert np.isfinite(fit.fitted).all()


@for_each_method
@pytest.mark.parametrize(
    ("x", "y", "options", "message"),
    [
        (X[:0], Y[:0], {}, "nothing to fit"),
        (X, Y * np.nan, {}, "0 of the 80 rows"),
        (X * np.nan, Y, {}, "0 of the 80 rows"),
        (X, Y[1:], {}, r"y must have shape \(80,\)"),
        (X, np.where(Y[7] == Y, np.inf, Y), {}, "y must be finite, but has inf at position 7"),
        (np.where(X[7, 2] == X, np.inf, X), Y, {}, r"position \(7, 2\)"),
        (X * [1, 1e200, 1, 1], Y, {}, "range of column 'x1'"),
        (X * [1, 1e-200, 1, 1], Y, {}, "range of column 'x1'"),
        (X, Y, {"weights": -W}, "must not be negative"),
        (pd.DataFrame({"a": ["1,5", *Y[1:]]}), Y, {}, "column 'a'.*'1,5'"),
        (pd.DataFrame(X), pd.Series(Y)[::-1], {}, "different pandas indexes"),
    ],
)
def test_invalid_input_raises_a_specific_error(method, x, y, options, message):
    with pytest.raises(ValueError, match=message):
        method(x, y, **options)


EXTREME_VALUES = st.sampled_from([0, 1, 1, -1, 0.1, 3, 1e-9, 1e9, np.nan])


@for_each_method
@given(data=st.data(), n=st.integers(1, 9), p=st.integers(1, 7))
@pytest.mark.filterwarnings("ignore:Earlier columns")
@pytest.mark.slow
def test_extreme_values_fit_given_two_valid_rows(method, data, n, p):
    x, y, w = (data.draw(arrays(float, shape, elements=EXTREME_VALUES)) for shape in ((n, p), n, n))
    used = ~np.isnan(x.sum(axis=1) + y) & (abs(w) > 0)
    if used.sum() < 2:
        with pytest.raises(ValueError, match="nothing to fit"):
            method(x, y, weights=abs(w))
    else:
        fit = method(x, y, weights=abs(w))
        assert np.isfinite([*fit.coef, *fit.fitted[used], fit.df]).all()
        assert fit.summary()


@pytest.mark.parametrize("name", ["ols", "ridge", "lasso", "LinearFit", "Path"])
def test_docstring_examples(name):
    examples = doctest.DocTestParser().get_doctest(getattr(lissom, name).__doc__, {}, name, None, 0)
    result = doctest.DocTestRunner().run(examples)
    assert result.attempted > 0
    assert result.failed == 0


def test_a_labelled_row_is_matched_by_name(hitters):
    fit = lissom.ols(*hitters)
    assert_allclose(fit.predict(hitters[0].iloc[1, ::-1]), fit.fitted[1:2])


@pytest.mark.parametrize(("weight", "message"), [(np.inf, "finite"), (0, "positive")])
def test_invalid_weight_of_a_new_row_is_rejected(weight, message):
    with pytest.raises(ValueError, match=f"must be {message}"):
        lissom.ols(X, Y).interval(X[:2], kind="prediction", weights=[1, weight])


def test_duplicate_string_names_are_rejected():
    x, y, _ = make_regression(20, 2)
    with pytest.raises(ValueError, match="more than one column called '1'"):
        lissom.ols({1: x[:, 0], "1": x[:, 1]}, y)


def test_a_covariance_beyond_the_range_of_floats_is_infinite():
    x, y, _ = make_regression(20, 2)
    assert np.isinf(lissom.ols(x, 1e200 * y).cov).all()


@pytest.mark.parametrize("make_frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_new_numeric_columns_are_read_in_one_call(make_frame, monkeypatch):
    fit = lissom.ridge(make_frame(NAMED), Y)
    monkeypatch.setattr(predictors, "read_values", None)  # which reads one column
    new = make_frame({"other": ["text"] * 80} | dict(reversed(NAMED.items())))
    assert_allclose(fit.predict(new), fit.fitted)
