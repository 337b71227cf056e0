"""Labelled arguments are aligned by label or rejected, and never paired by position."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import lissom
import lissom.xarray
from lissom import smoothing_spline

RNG = np.random.default_rng(0)
X = np.linspace(0, 6, 20)
COORDINATES = {"row": [10, 20, 30], "site": ["a", "b", "c"], "t": X}
CUBE = xr.DataArray(np.sin(X) + RNG.normal(0, 0.2, (3, 3, 20)), COORDINATES)
WEIGHTS = CUBE.copy(data=RNG.uniform(0.1, 9, CUBE.shape))
LAM = CUBE.isel(t=0, drop=True).copy(data=RNG.uniform(0.1, 9, (3, 3)))
CURVE = CUBE.isel(row=0, site=0, drop=True)
FRAME = CUBE.isel(row=0).to_pandas().T.reset_index(drop=True)


def shuffle_curves(array):
    return array.isel(row=[2, 0, 1], site=[1, 0, 2]).transpose(*array.dims[::-1])


@pytest.mark.parametrize(
    "call",
    [
        lambda other: smoothing_spline(other, CURVE),
        lambda other: smoothing_spline(X, CURVE, weights=abs(other)),
        lambda other: smoothing_spline(CURVE.t, CURVE.values, weights=abs(other)),
        lambda other: smoothing_spline(X, CUBE, weights=abs(other), axis="t"),
        lambda other: smoothing_spline(X, CURVE, by=other > 0),
        lambda other: smoothing_spline(X, CURVE).predict(CURVE.t, offset=other),
        lambda other: lissom.basis_regression(X, CURVE, lissom.NaturalBasis(), offset=other),
        lambda other: lissom.gam("y ~ x", {"x": other, "y": CURVE}),
        lambda other: lissom.ols(other, CURVE),
        lambda other: lissom.ridge({"x": other}, CURVE),
    ],
)
def test_rows_with_other_coordinates_or_dimensions_are_rejected(call):
    call(CURVE)
    with pytest.raises(ValueError, match="different coordinates"):
        call(CURVE[::-1])
    with pytest.raises(ValueError, match=r"dimension 'depth'|along 'depth'"):
        call(CURVE.rename(t="depth"))


def test_a_pandas_index_is_compared_with_a_coordinate():
    smoothing_spline(pd.Series(X), CURVE)
    with pytest.raises(ValueError, match="different coordinates"):
        smoothing_spline(CURVE.t, CURVE.to_series()[::-1])


def test_data_arrays_are_aligned_to_the_curves():
    expected = smoothing_spline(X, CUBE.values, lam=LAM.values, weights=WEIGHTS.values)
    fit = smoothing_spline(
        X, CUBE, lam=shuffle_curves(LAM), weights=shuffle_curves(WEIGHTS), axis="t"
    )
    assert_array_equal(fit.fitted, expected.fitted)
    with pytest.raises(ValueError, match="labels of lam"):
        smoothing_spline(X, CUBE, lam=LAM.assign_coords(row=[0, 1, 2]), axis="t")
    with pytest.raises(ValueError, match="must have the dimensions"):
        smoothing_spline(X, CUBE, weights=WEIGHTS.rename(row="band"), axis="t")


def test_prediction_arguments_are_aligned_after_saving(tmp_path):
    fit = smoothing_spline(X, CUBE, axis="t")
    fit.save(tmp_path / "fit")
    shuffled = shuffle_curves(WEIGHTS)
    for restored in (fit, lissom.load(tmp_path / "fit"), pickle.loads(pickle.dumps(fit))):
        assert_array_equal(restored(shuffled, paired=True), fit(WEIGHTS.values, paired=True))
        assert_allclose(
            restored(WEIGHTS, paired=True, offset=shuffled),
            fit(WEIGHTS.values, paired=True) + WEIGHTS.values,
        )
        assert_allclose(restored(CUBE.t, offset=shuffled), fit(X) + WEIGHTS.values)
        assert_array_equal(
            restored.interval(X, kind="prediction", weights=shuffled),
            fit.interval(X, kind="prediction", weights=WEIGHTS.values),
        )


@pytest.mark.parametrize("make_frame", [pd.DataFrame, pl.from_pandas])
def test_frame_columns_are_aligned(make_frame):
    weights = FRAME**2
    expected = smoothing_spline(X, FRAME.values, lam=1, weights=weights.values, axis=0)
    shuffled = make_frame(weights[["c", "a", "b"]])
    fit = smoothing_spline(X, make_frame(FRAME), lam=1, weights=shuffled)
    assert_array_equal(fit.fitted, expected.fitted)
    assert_array_equal(fit(shuffled, paired=True), expected(weights.values, paired=True))
    by_name = smoothing_spline(X, list("abc"), lam=1, weights=shuffled, data=make_frame(FRAME))
    assert_array_equal(by_name.fitted, expected.fitted)
    with pytest.raises(ValueError, match="labels of weights"):
        smoothing_spline(X, FRAME, weights=make_frame(weights.add_suffix("_weight")))


def test_arguments_are_aligned_to_each_other_if_y_has_no_labels():
    fits = [
        smoothing_spline(FRAME, FRAME.values**2, axis=0, lam=1, weights=abs(FRAME[list(names)]))
        for names in ("abc", "cab")
    ]
    assert_array_equal(fits[0].fitted, fits[1].fitted)


def test_bandwidths_follow_their_labels():
    days = pd.Series({"c": 3.0, "a": 1.0, "b": 2.0})
    assert lissom.local_regression(X, FRAME, bandwidth=days).bandwidth.tolist() == [1, 2, 3]
    fit = lissom.local_regression(
        pd.to_timedelta(X, "D"), FRAME, bandwidth=pd.to_timedelta(days, "D")
    )
    assert fit.bandwidth.tolist() == [1, 2, 3]


def test_the_accessor_aligns_pandas_arguments():
    array = CUBE.isel(row=0).chunk(site=1)
    result = array.lissom.smoothing_spline("t", lam=pd.Series({"c": 3.0, "a": 1.0, "b": 2.0}))
    assert result["lam"].values.tolist() == [1, 2, 3]


def test_linear_models_match_the_columns_of_a_data_array():
    features = CUBE.isel(row=1).T
    fit = lissom.ols(features, CURVE)
    assert fit.names == ("a", "b", "c")
    assert_allclose(fit.predict(features[:, ::-1]), fit.fitted)
    assert_allclose(fit.predict(features[3, ::-1]), fit.fitted[3])
    assert lissom.ols(features.to_dataset("site").drop_vars("row"), CURVE).names == fit.names


def test_key_columns_with_one_name_are_both_used():
    dates = pd.Series(pd.date_range("2020-01-01", periods=731))
    fit = smoothing_spline(dates, np.arange(731), by=[dates.dt.year, dates.dt.month])
    assert len(fit.groups) == 24


def test_key_columns_are_not_swapped_at_prediction():
    fit = smoothing_spline(X, CURVE.values, by={"a": X > 3, "b": np.arange(20) % 2})
    with pytest.raises(ValueError, match="must give the keys"):
        fit([1], by={"b": [0], "c": [1]})
