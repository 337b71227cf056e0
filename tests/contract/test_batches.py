"""A batch equals a loop, in every form."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import lissom
from lissom import FitWarning, Status
from tests.contract.assertions import assert_same_curve
from tests.contract.conftest import ALL_METHODS
from tests.synthetic_data import Y0, U, make_curves

X, Y = make_curves(24, 40, missing=0.15)
POINTS = np.linspace(-0.1, 1.1, 7)
TOLERANCES = {"rtol": 1e-7, "atol": 1e-7}


@pytest.fixture(params=ALL_METHODS)
def method(request):
    """With knots that do not depend on which curves are fitted together."""
    method = ALL_METHODS[request.param]
    if "basis" not in getattr(method, "keywords", {}):
        return method
    return partial(method, basis=method.keywords["basis"].fit(np.linspace(0, 1, 50)))


@pytest.mark.parametrize("missing", [0, 0.15])
@pytest.mark.parametrize("weights", [None, "shared", "per curve"])
def test_a_batch_equals_a_loop(method, missing, weights):
    x, y = make_curves(43, 40, missing=missing)
    w = np.random.default_rng(0).uniform(0.5, 2, y.shape)
    w = {None: None, "shared": w[0], "per curve": w}[weights]
    fit = method(x[::-1], y, weights=w)
    values, errors = fit(POINTS), fit.se(POINTS)
    for i in range(0, 43, 3):
        single = method(x[::-1], y[i], weights=w[i] if weights == "per curve" else w)
        assert_same_curve(fit[i], single)
        assert_allclose([values[i], errors[i]], [single(POINTS), single.se(POINTS)], **TOLERANCES)
        for name in ("fitted", "residuals", "leverage"):
            assert_allclose(getattr(fit, name)[i], getattr(single, name), **TOLERANCES)
            assert_allclose(getattr(fit[i], name), getattr(single, name), **TOLERANCES)


@pytest.mark.parametrize("axis", [0, 1, 2, -2])
def test_any_axis(method, axis):
    cube, flat = np.moveaxis(Y.reshape(4, 6, 40), -1, axis), method(X, Y)
    fit = method(X, np.asfortranarray(cube), axis=axis)
    assert_array_equal(fit.df, flat.df.reshape(4, 6))
    assert_array_equal(fit.fitted, np.moveaxis(flat.fitted.reshape(4, 6, 40), -1, axis))
    assert_array_equal(fit(POINTS), np.moveaxis(flat(POINTS).reshape(4, 6, 7), -1, axis))
    assert fit(0.5).shape == (4, 6)
    assert fit(np.ones((2, 3))).shape == [(2, 3, 4, 6), (4, 2, 3, 6), (4, 6, 2, 3)][axis]
    assert_same_curve(fit[2, -1], flat[17])
    points = np.random.default_rng(0).random((4, 6, 3))
    paired = np.moveaxis(fit(np.moveaxis(points, -1, axis), paired=True), axis, -1)
    assert_allclose(paired[2, 5], flat[17](points[2, 5]))


def test_each_curve_with_a_separate_x(method):
    rng = np.random.default_rng(0)
    x = np.where(rng.random(Y.shape) < 0.2, np.nan, rng.random(Y.shape))
    w = np.linspace(1, 2, 40)
    fit = method(x.T, Y.T, weights=w, axis=0)
    for i in (0, 9, 23):
        single = method(x[i], Y[i], weights=w)
        assert_same_curve(fit[i], single)
        assert_allclose([fit.fitted[:, i], fit[i].fitted], [single.fitted] * 2, **TOLERANCES)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_wide_frames(method, frame):
    columns = {f"gene {i}": y for i, y in enumerate(Y)}
    fit, expected = method(X, frame(columns)), method(X, Y)
    assert_array_equal(fit.fitted, expected.fitted.T)
    assert fit["gene 3"].df == fit[3].df
    assert np.asarray(fit.table()["curve"]).tolist() == list(columns)
    named = method("t", ["gene 2", "gene 5"], data=frame(columns | {"t": X}))
    assert_allclose(named.df, expected.df[[2, 5]])


def test_data_arrays_need_their_axis(method):
    cube = xr.DataArray(Y.T, dims=("time", "pixel"), coords={"time": X})
    w = xr.DataArray(np.random.default_rng(0).uniform(1, 2, Y.shape), dims=("pixel", "time"))
    fit = method(cube.time, cube, weights=w, axis="time")
    assert_array_equal(fit.df, method(X, Y, weights=w.values).df)
    with pytest.raises(ValueError, match="dimensions"):
        method(cube.time, cube)


@pytest.mark.parametrize("sparse", [scipy.sparse.csr_array, scipy.sparse.csc_matrix])
def test_sparse_y(method, sparse):
    y = np.where(Y > -0.5, Y, 0)
    fit, expected = method(X[::-1], sparse(y.T), axis=0), method(X[::-1], y.T, axis=0)
    assert_array_equal(fit.residuals, expected.residuals)
    assert_same_curve(fit[5], expected[5])


def make_long_data(keys):
    rng = np.random.default_rng(0)
    codes = rng.permutation(np.repeat(np.arange(len(keys)), rng.integers(15, 90, len(keys))))
    x = rng.random(len(codes))
    return x, np.sin(5 * x + codes) + 0.2 * rng.standard_normal(len(x)), codes


@pytest.mark.parametrize("frame", [dict, pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize(
    "keys",
    [
        np.array([-3, 2, 10, 11]),
        np.array([-100, 0, 100], np.int8),
        np.array([0, 2**62, 2**62 + 1]),
        np.array([0.5, 1.5, 7]),
        np.array(["", "B", "a", "é"]),
        np.array([False, True]),
        np.array(["2020-01-01", "2021-05-05"], "M8[us]"),
    ],
)
@pytest.mark.slow
def test_groups(method, frame, keys):
    x, y, codes = make_long_data(keys)
    data = frame({"x": x, "y": y, "key": keys[codes]})
    fit = method("x", "y", by="key", data=data)
    assert_array_equal(fit.groups, keys)
    assert_allclose(fit(data=data), fit.fitted, **TOLERANCES)
    for k, key in enumerate(keys.tolist()):
        single = method(x[codes == k], y[codes == k])
        assert_same_curve(fit[key], single)
        assert_allclose(fit(POINTS)[k], single(POINTS), **TOLERANCES)
        assert_allclose(fit.leverage[codes == k], single.leverage, **TOLERANCES)
        assert_allclose(fit(POINTS, by=key), single(POINTS), **TOLERANCES)
        assert_allclose(
            [fit.fitted[codes == k], fit[key].fitted], [single.fitted] * 2, **TOLERANCES
        )


@pytest.mark.parametrize(
    "column",
    [
        list,
        lambda keys: [np.nan if key is None else key for key in keys],
        lambda keys: pd.Categorical(keys, categories=["z", "b", "a"]),
        lambda keys: pl.Series(keys, dtype=pl.Enum(["z", "b", "a"])),
        lambda keys: pa.array(keys).dictionary_encode(),
    ],
)
def test_a_missing_key_drops_its_row(method, column):
    x, y, codes = make_long_data(range(3))
    fit = method(x, y, by=column([["a", "b", None][k] for k in codes]))
    assert fit.groups.tolist() == ["a", "b"]
    assert_array_equal(np.isnan(fit.fitted), codes == 2)
    assert_same_curve(fit["b"], method(x[codes == 1], y[codes == 1]))


def test_several_key_columns(method):
    x, y, codes = make_long_data(range(3))
    data = pd.DataFrame({"x": x, "y": y, "site": np.array(list("baa"))[codes], "n": codes})
    fit = method("x", "y", by=["site", "n"], data=data)
    assert fit.groups.tolist() == [("a", 1), ("a", 2), ("b", 0)]
    assert_same_curve(fit["b", 0], method(x[codes == 0], y[codes == 0]))
    assert fit.table().columns[:3].tolist() == ["site", "n", "n_"]
    assert_allclose(fit.table(data=data)["fit"], fit.fitted, **TOLERANCES)
    assert_allclose(fit(0.5, by=fit.groups), fit(0.5))
    with pytest.raises(KeyError, match="lists the keys"):
        fit[0]
    with pytest.warns(FitWarning, match="1 key.*'c', 0") as caught:
        values = fit([0.5, 0.5], by={"n": [0, 0], "site": ["c", "b"]})
    assert len(caught) == 1
    assert_array_equal(values, [np.nan, fit["b", 0](0.5)])


def test_invalid_curves_get_a_status_and_do_not_affect_others(method):
    y = Y.copy()
    y[1], y[9, 1:], y[10, 5] = np.nan, np.nan, np.inf
    with pytest.warns(FitWarning, match="3 of 24.*2 TOO_FEW_POINTS.*1 NON_FINITE") as caught:
        fit = method(X, y)
    assert [warning.filename for warning in caught] == [__file__]
    failed_mask = fit.status != Status.OK
    assert fit.status[failed_mask].tolist() == [Status.TOO_FEW_POINTS] * 2 + [Status.NON_FINITE]
    assert fit[10].status is Status.NON_FINITE
    for values in (fit.df, fit.sigma, fit.loocv, fit.fitted, fit(POINTS), *fit.interval(POINTS)):
        assert np.isnan(values[failed_mask]).all()
    assert_allclose(fit.fitted[~failed_mask], method(X, Y).fitted[~failed_mask], **TOLERANCES)
    assert "21 OK, 2 TOO_FEW_POINTS, 1 NON_FINITE" in fit.summary()
    assert len(fit.plot().lines) == 6


def test_a_batch_of_only_invalid_curves(method):
    with pytest.warns(FitWarning):
        fit = method(X, np.full((3, 40), np.nan))
    assert np.isnan(fit.table(POINTS)[["fit", "lower"]]).all(axis=None)
    assert "3 TOO_FEW_POINTS" in fit.summary()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*too few rows between its peaks")
def test_threads_give_bitwise_equal_results(method):
    x, y = make_curves(1500, 50, missing=0.02)
    serial, parallel = method(x, y, n_jobs=1), method(x, y, n_jobs=3)
    assert_array_equal(serial.fitted, parallel.fitted)
    assert_array_equal(serial.se(x), parallel.se(x))


def test_a_list_of_masked_curves(method):
    masked = [np.ma.array(np.nan_to_num(y, nan=1e9), mask=np.isnan(y)) for y in Y]
    assert_array_equal(method(X, masked).fitted, method(X, Y).fitted)


def test_a_grouped_fit_is_indexed_by_keys(method):
    x, y = make_curves(1, 60)
    fit = method(x, y[0], by=np.arange(60) % 3)
    for key in (slice(1, 3), [1, 2], np.array([1, 2])):
        assert_array_equal(fit[key].groups, [1, 2])
    with pytest.raises(TypeError, match="selected by one key"):
        fit[1, :]


def test_keys_of_numpys_variable_width_strings():
    keys = np.array(["b", "a"] * 50, np.dtypes.StringDType())
    assert lissom.smoothing_spline(U, Y0, by=keys).groups.tolist() == ["a", "b"]


@pytest.mark.parametrize(
    "fit",
    [
        lambda x, y: lissom.local_regression(x + np.inf, y, kernel="gaussian", robust_iterations=1),
        lambda x, y: lissom.basis_regression(x, y + np.inf, lissom.StepBasis(2), family="poisson"),
    ],
)
def test_a_batch_whose_curves_are_all_infinite(fit):
    with pytest.warns(lissom.FitWarning, match="2 NON_FINITE"):
        fit(U, np.ones((2, 100)))
