"""Slices and masks of a batch, and predictions at a fit's own rows."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import lissom
from tests.result.conftest import make_waves


def assert_same_curves(actual, expected):
    actual = pickle.loads(pickle.dumps(actual))  # this validates the file's schema
    for name in ("df", "fitted", "residuals", "sigma", "x_min"):
        assert_allclose(getattr(actual, name), getattr(expected, name), atol=1e-9, strict=True)
    assert_allclose(actual.se([0.3, 0.6]), expected.se([0.3, 0.6]), strict=True)


@pytest.mark.parametrize("key", [(slice(1, 3),), slice(None, None, -2), [2], np.arange(4) != 1])
def test_a_selection_is_a_batch(any_method, key):
    fit = any_method(*make_waves(4))
    part = pickle.loads(pickle.dumps(fit[key]))
    for name in ("df", "fitted", "sigma", "status"):
        assert_allclose(getattr(part, name), getattr(fit, name)[key], atol=1e-9, strict=True)
    assert_allclose(part.interval([0.5]), [limit[key] for limit in fit.interval([0.5])], atol=1e-9)


@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("key", [1, (slice(1, 3), 0), (2, [1, 0]), (slice(None), slice(1))])
def test_each_dimension_is_indexed(axis, key):
    rng = np.random.default_rng(0)
    x, y, weights = np.moveaxis(rng.random((3, 3, 2, 20)), -1, axis + 1)
    fit = lissom.smoothing_spline(x, y, weights=weights, axis=axis, df=4)
    keys = [*(key if isinstance(key, tuple) else (key, slice(None)))]
    new_axis = sum(not isinstance(k, int) for k in keys[:axis])

    def select(array):
        array = np.moveaxis(array, axis, -1)[keys[0]]
        return np.moveaxis(array[..., keys[1], :], -1, new_axis)

    x, y, weights = map(select, (x, y, weights))
    assert_same_curves(
        fit[key], lissom.smoothing_spline(x, y, weights=weights, axis=new_axis, df=4)
    )


def test_a_mask_is_aligned_with_a_data_array():
    x, y = make_waves(6)
    cube = xr.DataArray(y.reshape(2, 3, 50), {"b": [5, 6, 7]}, ("a", "b", "t"))
    fit, mask = lissom.smoothing_spline(x, cube, df=4, axis="t"), cube.isel(t=1) > y[2, 1]
    assert_same_curves(fit[mask.T], lissom.smoothing_spline(x, y[mask.values.ravel()], df=4))
    levels = xr.DataArray([0.1, 0.2], {"b": [7, 6]})
    assert_array_equal(fit[0, 1:].find_crossings(levels).pad(1)["y"], [[0.2], [0.1]])


@pytest.mark.parametrize(
    "key", [["c", "a"], slice(0, 3, 2), pd.Series({"b": False, "a": True, "c": True})]
)
@pytest.mark.parametrize("is_sorted", [False, True])
def test_groups_keep_their_keys_and_row_order(key, is_sorted):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"g": rng.choice([*"abc"], 90), "x": rng.random(90), "y": rng.random(90)})
    data = data.sort_values(["g", "x"]) if is_sorted else data
    part = lissom.smoothing_spline("x", "y", by="g", data=data, df=4)[key]
    assert list(part.groups) == ["a", "c"]
    assert_same_curves(
        part, lissom.smoothing_spline("x", "y", by="g", data=data[data.g != "b"], df=4)
    )
    assert part(0.5, by="c") == part["c"](0.5)


def test_columns_keep_their_labels():
    x, y = make_waves(3)
    fit = lissom.local_regression(x, pd.DataFrame(y.T, columns=[*"abc"]))
    assert list(fit[["c", "a"]].table()["curve"]) == ["c", "a"]
    assert fit[1:]["c"].df == fit["c"].df


def test_sparse_rows_offsets_and_levels_are_selected():
    rng, x = np.random.default_rng(0), np.linspace(0, 1, 30)
    counts, offset = rng.poisson(2, (4, 30)), rng.random(30)
    options = {"basis": lissom.NaturalBasis(df=3), "family": "poisson", "offset": offset}
    fit = lissom.basis_regression(x, scipy.sparse.csr_array(counts), **options)
    assert_same_curves(fit[1::2], lissom.basis_regression(x, counts[1::2], **options))
    assert_allclose(fit(), fit.fitted)
    levels = lissom.smoothing_spline(x, counts, quantile=[0.2, 0.8])
    assert_allclose(levels[1:3](), levels.fitted[:, 1:3], atol=1e-9)


def test_each_curve_keeps_its_best_basis():
    x, y = make_waves(3)
    y[1] = x + 0.01 * (-1) ** np.arange(50)
    fit = lissom.select_basis(x, y, [lissom.PolynomialBasis(1), lissom.NaturalBasis(df=7)]).fit
    assert len(set(fit.df.round())) == 2
    assert_allclose(pickle.loads(pickle.dumps(fit[1:])).fitted, fit.fitted[1:])
    assert_allclose(fit.find_crossings(0.5).x, [x for c in fit for x in c.find_crossings(0.5).x])
    assert_allclose(
        np.transpose(fit.integrate(-0.1, 1, se=True)),
        [c.integrate(-0.1, 1, se=True) for c in fit],
        1e-6,
    )
    assert_allclose(fit.sample(0.5, 2000, 0).std(axis=0), fit.se(0.5), rtol=0.1)


@pytest.mark.parametrize(
    ("key", "message"),
    [
        (np.zeros(3, bool), "selects no curves"),
        (slice(2, 2), "selects no curves"),
        ([True, False], r"shape \(3,\)"),
        ([5], "out of bounds"),
        ([0.5], "integers, slices or boolean masks"),
    ],
)
def test_invalid_selections(key, message):
    with pytest.raises((IndexError, TypeError), match=message):
        lissom.smoothing_spline(*make_waves(3))[key]


def test_no_x_means_the_fits_own_rows(any_method):
    x, y = make_waves(3)
    y[0, x.argmin()] = np.nan
    fit = any_method(x, y.T, axis=0)
    assert_allclose(fit(), fit.fitted, atol=1e-12)
    options = {"extrapolate": "nan"} if not fit._curves.batch.period else {}
    assert_allclose(fit(nu=1), fit(x, 1, **options), atol=1e-9)
    assert_allclose(fit.se(), fit.se(x, **options))
    assert_allclose(fit.interval(), fit.interval(x, **options))


def test_own_rows_of_groups_take_arguments_in_the_order_of_y():
    rng = np.random.default_rng(0)
    (x, y, weights), keys = rng.random((3, 60)), rng.choice([1, 2, np.nan], 60)
    fit = lissom.smoothing_spline(x, y, by=keys, df=4)
    options = {"kind": "prediction", "weights": weights}
    assert_allclose(fit.interval(**options), fit.interval(x, by=keys, **options))
