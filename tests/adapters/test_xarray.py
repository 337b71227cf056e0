import dask
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import lissom
import lissom.xarray
from tests.synthetic_data import make_curves

METHODS = {
    "smoothing_spline": {},
    "local_regression": {"degree": 2},
    "basis_regression": {"basis": lissom.BSplineBasis(df=6)},
}
TIMES = pd.date_range("2020-01-01", periods=40, freq="9D")
each_method = pytest.mark.parametrize("method", METHODS)


def make_cube(rows=6):
    values = make_curves(rows * 5, 40, missing=0.1)[1].T.reshape(40, rows, 5)
    coords = {"time": TIMES, "row": 10 * np.arange(rows), "doy": ("time", TIMES.day_of_year)}
    return xr.DataArray(values, coords, ("time", "row", "column"), attrs={"units": "m"})


def fit_with_accessor(array, method, **options):
    return getattr(array.lissom, method)("time", **METHODS[method], **options)


def fit_with_function(array, method, **options):
    return getattr(lissom, method)(TIMES, array, axis="time", **METHODS[method], **options)


@each_method
def test_equals_the_function_and_keeps_labels(method):
    array = make_cube()
    weights = 1 + array["doy"] % 3 + 0 * array["row"]
    result = fit_with_accessor(array, method, se=True, weights=weights)
    expected = fit_with_function(array, method, weights=weights.to_numpy()[:, 0])
    xr.testing.assert_allclose(result["fitted"], array.copy(data=expected.fitted))
    assert_allclose(result["se"], expected.se(TIMES, extrapolate="nan"), rtol=1e-6)
    for name in ("n", "df", "sigma", "loocv", "status"):
        assert_allclose(result[name], getattr(expected, name), rtol=1e-6)
    assert_array_equal(result["x_min"], expected.x_min)
    assert result.attrs == result["fitted"].attrs == array.attrs
    assert result["df"].attrs == {}
    result["fitted"][0] = 0


@each_method
@pytest.mark.parametrize("chunked", [False, True])
def test_at_other_points(method, chunked):
    at = pd.date_range("2019-12-01", periods=17, freq="MS")
    array, expected = (
        make_cube().chunk(row=2) if chunked else make_cube(),
        fit_with_function(make_cube(), method),
    )
    result = fit_with_accessor(array, method, at=at, nu=1, figures=())
    assert list(result) == ["fitted"]
    assert_array_equal(result["time"], at)
    assert_allclose(result["fitted"], expected(at, 1, extrapolate="nan"), atol=1e-9)
    one = fit_with_accessor(array, method, at=at[0], extrapolate="constant")
    assert_allclose(one["fitted"], expected(at[0], extrapolate="constant"))
    for points in (array["time"][3], array["time"][3:5]):
        selected = fit_with_accessor(array, method, at=points)["fitted"]
        xr.testing.assert_allclose(
            selected, fit_with_accessor(array, method)["fitted"].sel(time=points).drop_vars("doy")
        )


@each_method
def test_is_lazy_and_rechunks(method):
    def fail_on_compute(*_, **__):
        raise AssertionError("computed")

    array = make_cube()
    array[:, :2] = np.nan
    with dask.config.set(scheduler=fail_on_compute):
        lazy = fit_with_accessor(array.chunk(time=7, row=2), method, se=True)
    assert all(variable.chunks for variable in lazy.values())
    with pytest.warns(lissom.FitWarning, match="10 of 30"):
        eager = fit_with_accessor(array, method, se=True)
    xr.testing.assert_allclose(lazy.compute(), eager)
    assert lazy.dtypes == eager.dtypes
    xr.testing.assert_allclose(
        fit_with_accessor(array.chunk(row=1), method, se=True).compute(), eager
    )


@pytest.mark.parametrize("chunked", [False, True])
def test_parameters_and_x_for_each_curve(chunked):
    array = make_cube()
    x = array["doy"] + 0.1 * array["row"] ** 1.5
    first = array.lissom.smoothing_spline("time", x=x)
    array = array.chunk(column=2) if chunked else array
    refitted = array.lissom.smoothing_spline("time", x=x.T, lam=first["lam"].T)
    xr.testing.assert_allclose(refitted.compute(), first)
    single = array[:, 3, 1].lissom.smoothing_spline("time", x="doy")
    assert_allclose(single["df"], first["df"][3, 1], rtol=1e-4)


def test_coefficients_are_named():
    result = fit_with_accessor(make_cube(), "basis_regression")
    assert_allclose(
        result["coef"].sel(term="bs2"),
        fit_with_function(make_cube(), "basis_regression").coef[..., 2],
    )


def test_a_block_takes_one_thread(monkeypatch):
    monkeypatch.setattr(
        "lissom._run.threads.count_usable_cores", lambda: pytest.fail("asked for cores")
    )
    result = fit_with_accessor(make_cube(1000).chunk(row=500), "smoothing_spline").compute()
    assert (result["status"] == 0).all()


def test_invalid_options_fail_before_computing():
    with pytest.raises(ValueError, match="dim must be one of"):
        make_cube().lissom.smoothing_spline("t")
    with pytest.raises(ValueError, match="kernel must be one of"):
        make_cube().chunk().lissom.local_regression("time", kernel="box")
    with pytest.raises(ValueError, match="align"):
        fit_with_accessor(
            make_cube(), "smoothing_spline", weights=make_cube().assign_coords(row=np.arange(6))
        )


@each_method
@pytest.mark.parametrize("chunked", [False, True])
def test_time_zones(method, chunked):
    zoned = TIMES.tz_localize("UTC").tz_convert("Asia/Tokyo")
    array = make_cube().assign_coords(time=zoned)
    array = array.chunk(row=2) if chunked else array
    assert_allclose(
        fit_with_accessor(array, method)["fitted"],
        fit_with_accessor(make_cube(), method)["fitted"],
        rtol=1e-6,
    )
    result = fit_with_accessor(array, method, at=zoned[5:9])
    assert result.indexes["time"].equals(zoned[5:9])
    assert_allclose(
        result["fitted"], fit_with_accessor(make_cube(), method, at=TIMES[5:9])["fitted"], rtol=1e-6
    )


def test_empty_chunks_and_one_lazy_curve():
    for array, chunks in (
        (make_cube(), {"row": (2, 0, 4)}),
        (make_cube()[:, 0, 0], {"time": (0, 40)}),
    ):
        lazy, eager = (
            fit_with_accessor(each, "smoothing_spline") for each in (array.chunk(chunks), array)
        )
        xr.testing.assert_allclose(lazy.compute(), eager)
        assert lazy.dtypes == eager.dtypes


@pytest.mark.parametrize("family", ["poisson", "gamma", "binomial"])
def test_a_block_outside_the_family_gets_statuses(family):
    array = 0.5 + 0.4 * np.sin(make_cube())
    array[:, 0] = -1 - np.arange(40)[:, None] % 2
    options = {"family": family, "weights": 10 + array["row"]}
    with pytest.warns(lissom.FitWarning, match="5 NON_FINITE"):
        eager = fit_with_accessor(array, "basis_regression", **options)
    lazy = fit_with_accessor(array.chunk(row=1), "basis_regression", **options)
    xr.testing.assert_allclose(lazy.compute(), eager)


def test_lazy_labels_are_rejected():
    with pytest.raises(TypeError, match="requires a numeric or boolean Dask array"):
        fit_with_accessor(
            xr.where(make_cube() > 0, "yes", "no").chunk(), "basis_regression", family="binomial"
        )


def test_used_names_get_an_underscore_and_round_trip_through_zarr(tmp_path):
    result = fit_with_accessor(
        make_cube().rename(row="term", column="df").chunk(term=2), "basis_regression"
    )
    assert result["coef"].dims == ("term", "df", "term_")
    assert result["df_"].dims == ("term", "df")
    result.to_zarr(tmp_path / "out", consolidated=False)
    xr.testing.assert_equal(xr.open_zarr(tmp_path / "out", consolidated=False), result)


@pytest.mark.parametrize(
    "options", [{"figures": ["leverage"]}, {"weights": 2}, {"axis": 0}, {"at": []}, {"at": "x"}]
)
def test_an_invalid_option_is_named(options):
    with pytest.raises((TypeError, ValueError), match=rf"\b{next(iter(options))}\b"):
        fit_with_accessor(make_cube(), "smoothing_spline", **options)


def test_attributes_describe_their_variable():
    attributes = {"units": "K", "standard_name": "air_temperature", "valid_range": [150, 350]}
    array = xr.DataArray(280 + np.sin(np.arange(30)), dims="t", attrs=attributes)
    result = array.lissom.smoothing_spline("t", se=True)
    assert result["fitted"].attrs == {"units": "K", "standard_name": "air_temperature"}
    assert result["se"].attrs == {"units": "K"}
