"""Several outputs from one fit, points for each curve, and the size of Dask's blocks."""

import dask
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import lissom
from lissom.xarray import Area, Crossings, Peaks, Troughs, count_statuses
from tests.adapters.test_xarray import (
    TIMES,
    each_method,
    fit_with_accessor,
    fit_with_function,
    make_cube,
)

either_mode = pytest.mark.parametrize("is_lazy", [False, True])


def chunk_if(array, is_lazy):
    return array.chunk(row=4, time=15) if is_lazy else array


def assert_same_times(actual, expected):
    assert_array_equal(np.isnat(actual), np.isnat(expected))
    assert np.nanmax(abs(np.asarray(actual) - expected) / np.timedelta64(1, "s")) < 60


@pytest.mark.slow
@each_method
@either_mode
def test_features_equal_the_methods(method, is_lazy):
    array = make_cube()
    level, end = array.mean("time"), xr.DataArray(TIMES[30:36], {"row": array["row"]})
    features = {
        "peak": Peaks(),
        "low": Troughs(0.01, count=2, window=(None, end)),
        "rise": Crossings(chunk_if(array, is_lazy).mean("time"), "up"),
        "total": Area("2020-03-01", end),
    }
    result = fit_with_accessor(chunk_if(array, is_lazy), method, se=True, features=features)
    assert bool(result["peak"].chunks) == is_lazy
    result, fit = result.compute(), fit_with_function(array, method)
    end = end.broadcast_like(level)
    peaks = fit.find_peaks().pad(1)
    assert_same_times(result["peak"], peaks["x"][..., 0])
    assert_same_times(result["peak_se"], peaks["x_se"][..., 0])
    assert_allclose(result["peak_prominence"], peaks["prominence"][..., 0], rtol=1e-6)
    assert result["low"].dims == ("row", "column", "low_index")
    assert_same_times(result["low"], fit.find_troughs(0.01, window=(None, end)).pad(2)["x"])
    assert_same_times(result["rise"], fit.find_crossings(level, "up").pad(1)["x"][..., 0])
    expected = fit.integrate("2020-03-01", end, se=True, extrapolate="nan")
    assert_allclose([result["total"], result["total_se"]], expected, rtol=1e-6)


def test_one_fit_gives_every_output(monkeypatch):
    array, daily, shapes = make_cube(), pd.date_range(TIMES[0], TIMES[-1]), []

    def record_fit(y, **options):
        shapes.append(y.shape)
        return lissom.smoothing_spline(y=y, **options)

    monkeypatch.setattr("lissom.xarray._accessor.smoothing_spline", record_fit)
    options = {"se": True, "figures": "robust_weights", "features": {"peak": Peaks()}}
    lazy = array.chunk(row=3).lissom.smoothing_spline(
        "time", at=daily, nu=(0, 1, 2), robust_iterations=2, **options
    )
    shapes.clear()
    result = lazy.compute()
    assert shapes == [(1, 3, 5, 40)] * 2
    fit = fit_with_function(array, "smoothing_spline", robust_iterations=2, extrapolate="nan")
    for nu, name in enumerate(["fitted", "derivative_1", "derivative_2"]):
        assert_allclose(result[name], fit(daily, nu), atol=1e-7)
    assert_allclose(result["derivative_1_se"], fit.se(daily, 1), rtol=1e-6)
    assert result["derivative_2_se"].isnull().all()
    assert_allclose(result["robust_weights"].transpose("time_data", ...), fit.robust_weights)
    assert_array_equal(result["time_data"], TIMES)
    assert (result["fitted"].attrs, result["derivative_1"].attrs) == ({"units": "m"}, {})


@either_mode
@pytest.mark.parametrize("point_dim", ["time", "visit", None])
def test_each_curve_may_have_its_own_points(is_lazy, point_dim):
    array = make_cube()
    times = TIMES.to_numpy()[np.arange(18).reshape(3, 6) + 9] + np.timedelta64(2, "D")
    at = xr.DataArray(times, {point_dim or "": [*"abc"], "row": array["row"]})
    at = at if point_dim else at[0]
    result = chunk_if(array, is_lazy).lissom.smoothing_spline(
        "time", at=at.chunk(2) if is_lazy else at, df=6
    )
    fit = fit_with_function(array, "smoothing_spline", df=6)
    expected = fit(np.broadcast_to(times[..., None], (3, 6, 5)), paired=True)
    if point_dim:
        assert list(result[point_dim].values) == [*"abc"]
    actual = result["fitted"].transpose(..., "row", "column")
    assert_allclose(actual, expected if point_dim else expected[0], strict=True)


def test_levels_and_calendars():
    times = xr.date_range("2001-01-01", periods=40, freq="9D", calendar="360_day", use_cftime=True)
    array = make_cube(2).assign_coords(time=times).chunk(row=1)
    result = array.lissom.smoothing_spline(
        "time", quantile=[0.2, 0.8], nu=(), figures=(), features={"peak": Peaks()}
    )
    assert result["peak"].dims == ("quantile", "row", "column")
    assert result["peak"].attrs["calendar"] == "360_day"
    peaks = lissom.smoothing_spline(
        np.arange(40) * 9, array[:, 1, 0].values, quantile=0.8
    ).find_peaks()
    assert_allclose(result["peak"][1, 1, 0], 31 * 360 + peaks.pad(1)["x"][0])


@pytest.mark.slow
def test_blocks_are_sized_by_their_output():
    array = xr.DataArray(dask.array.zeros((46, 2000, 2000), chunks=(46, 500, 500)), dims=[*"tyx"])
    result = array.lissom.smoothing_spline("t", at=np.linspace(0, 45, 3650), nu=(0, 1), se=True)
    block_bytes = sum(np.prod(v.data.chunksize) * v.dtype.itemsize for v in result.values())
    assert 2**25 < block_bytes <= 2**27
    assert all(len(set(sizes[:-1])) <= 1 for sizes in result["se"].chunks)  # as Zarr requires
    assert array.lissom.smoothing_spline("t")["df"].data.chunksize == (500, 500)


def test_split_blocks_give_the_same_result():
    array = make_cube()
    options = {"lam": 10.0 + array["row"], "at": pd.date_range(TIMES[0], TIMES[-1])}
    with dask.config.set({"array.chunk-size": "20 kB"}):
        lazy = array.chunk().lissom.smoothing_spline("time", **options)
    assert lazy["fitted"].data.npartitions > 4
    xr.testing.assert_allclose(lazy.compute(), array.lissom.smoothing_spline("time", **options))


def test_failed_curves_are_counted_lazily():
    array = make_cube()
    array[:, 0], array[3, 1, 1] = np.nan, np.inf
    result = array.chunk(row=1).lissom.smoothing_spline("time", features={"peak": Peaks()}, se=True)
    counts = count_statuses(result)
    assert counts.chunks
    assert counts.to_series().loc[["OK", "TOO_FEW_POINTS", "NON_FINITE"]].tolist() == [24, 5, 1]
    assert result["peak"][0].isnull().all()
    with pytest.raises(lissom.InputError, match="Include 'status' in figures"):
        count_statuses(result[["df"]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": [Peaks()]}, "features must map names"),
        ({"features": {"a": Peaks(count=0)}}, "count must be an integer"),
        ({"features": {"a": Crossings(1, "left")}}, "direction must be"),
        ({"features": {"a": Crossings([1, 2])}}, r"features\['a'\].level has the shape"),
        ({"at": xr.DataArray(np.ones((6, 1, 1)), dims=("row", "a", "b"))}, "one dimension"),
        ({"nu": (), "figures": ()}, "nothing to return"),
    ],
)
def test_invalid_requests_fail_at_once(options, message):
    with pytest.raises((lissom.InputError, TypeError), match=message):
        make_cube().chunk(row=2).lissom.smoothing_spline("time", **options)
