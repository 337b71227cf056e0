"""`DataArray.lissom.gam` against `gam(y=matrix)`."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import lissom.xarray
from lissom import FitWarning, InputError, Status
from tests.adapters.test_dask_cluster import client, compute_on_cluster  # noqa: F401

FORMULA = "~ site + s(age, k=6)"


def make_scans(row_count=6):
    rng = np.random.default_rng(0)
    age, site = rng.uniform(20, 80, 90), rng.choice(["a", "b"], 90)
    values = rng.standard_normal((row_count, 90, 4))
    values[0] += np.sin(age / 10)[:, None]
    values[1, :20, 2] = np.nan
    coords = {"age": ("subject", age), "site": ("subject", site), "column": list("wxyz")}
    return xr.DataArray(values, coords, ("row", "subject", "column"))


def fit_matrix(array, **options):
    y = array.transpose("subject", ...).to_numpy().reshape(90, -1)
    data = {name: array[name].to_numpy() for name in ("age", "site")}
    return lissom.gam(FORMULA, data, y=y, **options)


@pytest.mark.parametrize("chunks", [None, {"row": 4, "subject": 50, "column": 3}])
def test_matches_the_function(chunks):
    array = make_scans()
    expected = fit_matrix(array)
    result = (array.chunk(chunks) if chunks else array).lissom.gam("subject", FORMULA, se=True)
    assert bool(result["q_value"].chunks) == bool(chunks)
    assert result["fitted"].dims == array.dims
    result = result.compute().transpose("subject", "row", "column", ...)
    for name in ("edf", "p_value", "q_value"):
        for term, values in getattr(expected, name).items():
            assert_allclose(result[name].sel(term=term).values.ravel(), values, rtol=1e-7)
    assert_allclose(result["fitted"].values.reshape(90, -1), expected.fitted, atol=1e-9)
    assert_allclose(result["se"].values.reshape(90, -1), expected.se(), rtol=1e-7)
    assert_allclose(result["coef"].values.reshape(24, -1), expected.coef, atol=1e-9)


def test_covariates_weights_offset_and_new_rows():
    array = make_scans()
    weights, offset = 1 + abs(array.fillna(0)), array["age"] / 50
    data = pd.DataFrame({name: array[name] for name in ("age", "site")}).assign(shift=offset)
    at = {"age": [30, 60], "site": "b"}
    bare = array.drop_vars(["age", "site"]).chunk(row=2)
    result = bare.lissom.gam("subject", FORMULA, data, at=at, weights=weights, offset="shift")
    matrix = weights.transpose("subject", ...).to_numpy().reshape(90, -1)
    expected = fit_matrix(array, weights=matrix, offset=offset.to_numpy()).predict(at, offset=0)
    assert_allclose(result["fitted"].transpose("subject", ...).values.reshape(2, -1), expected)


def test_an_empty_block_gets_statuses():
    array = make_scans().where(lambda values: values["row"] != 3)
    lazy = array.chunk(row=1).lissom.gam("subject", FORMULA, se=True).compute()
    assert (lazy["status"][3] == Status.TOO_FEW_POINTS).all()
    with pytest.warns(FitWarning, match="4 of 24 responses"):
        xr.testing.assert_allclose(lazy, array.lissom.gam("subject", FORMULA, se=True))


def test_dates_and_a_single_figure():
    time = pd.date_range("2020-01-01", periods=60, tz="Europe/Paris")
    array = xr.DataArray(np.random.default_rng(1).poisson(4, 60), {"time": time})
    result = array.lissom.gam("time", "~ s(time)", family="poisson", figures="aic")
    expected = lissom.gam("y ~ s(time)", {"time": time, "y": array.values}, family="poisson")
    assert_allclose(result["aic"], expected.aic)


def test_mistakes_raise_before_anything_is_computed():
    array = make_scans().chunk(row=1).assign_coords(subject=np.arange(90))
    with pytest.raises(InputError, match="no column 'height'"):
        array.lissom.gam("subject", "~ s(height)")
    with pytest.raises(InputError, match="subject"):
        array.lissom.gam("subject", "~ z", pd.DataFrame({"z": range(90)})[::-1])


@pytest.mark.slow
@pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)
def test_a_zarr_cube_on_a_cluster(client, tmp_path):  # noqa: F811
    array = make_scans(60).assign_coords(site=lambda a: a["site"].astype(object), column=range(4))
    encoding = {"volume": {"chunks": (5, 90, 4)}}
    array.to_dataset(name="volume").to_zarr(tmp_path / "in", consolidated=False, encoding=encoding)
    stored = xr.open_zarr(tmp_path / "in", consolidated=False)["volume"]
    result = compute_on_cluster(client, stored.lissom.gam("subject", FORMULA), stop_a_worker=False)
    xr.testing.assert_allclose(result, array.lissom.gam("subject", FORMULA))
