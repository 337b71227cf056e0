"""Every adapter passes each option of the curve functions on."""

import numpy as np
import pandas as pd
import pytest
import seaborn.objects as so
import xarray as xr
from numpy.testing import assert_allclose

import lissom
from lissom.seaborn import Smooth
from lissom.sklearn import BaselineRegressor, BasisRegressor, SmoothingSplineRegressor
from tests.adapters import test_auto_smoothness as adapters
from tests.adapters.test_auto_smoothness import X, Y
from tests.adapters.test_seaborn import draw_stat, pytestmark  # noqa: F401
from tests.adapters.test_xarray import TIMES, make_cube

SPLINE_OPTIONS = [
    {"cutoff": 0.2},
    {"expectile": 0.9},
    {"quantile": 0.8},
    {"shape": "decreasing"},
    {"bounds": (None, 0.5)},
    {"period": 0.7},
    {"correlation": "ar1"},
    {"rho": 0.5},
]


@pytest.mark.parametrize("adapter", ["sklearn", "xarray", "dask", "seaborn"])
@pytest.mark.parametrize("options", SPLINE_OPTIONS, ids=str)
def test_a_spline_option_equals_the_function(adapter, options):
    expected = lissom.smoothing_spline(X, Y, **options).fitted
    assert not np.allclose(expected, lissom.smoothing_spline(X, Y).fitted, atol=1e-4)
    result = getattr(adapters, f"fit_with_{adapter}")("smoothing_spline", options)
    assert_allclose(result, expected, atol=1e-6)


@pytest.mark.parametrize("method", ["smoothing_spline", "local_regression"])
def test_max_gap_in_sklearn(method):
    assert np.isfinite(adapters.fit_with_sklearn(method, {"max_gap": 0.01})).all()
    model = BasisRegressor(max_gap=0.01).fit(X[:, None], Y)
    assert np.isnan(model.predict([[0], [0.01]])).tolist() == [False, True]


def test_constraints_of_basis_regression():
    options = {"basis": lissom.BSplineBasis(df=6), "shape": "decreasing", "bounds": (None, 0.4)}
    expected = lissom.basis_regression(X, Y, **options).fitted
    assert expected.max() == pytest.approx(0.4)
    assert_allclose(BasisRegressor(**options).fit(X[:, None], Y).predict(X[:, None]), expected)
    assert_allclose(adapters.fit_with_dask("basis_regression", options), expected)


@pytest.mark.slow
def test_baselines_equal_the_function():
    options = {"method": "asls", "p": 0.05, "cutoff": 0.5}
    results = [
        BaselineRegressor(**options).fit(X[:, None], Y).predict(X[:, None]),
        adapters.fit_with_dask("fit_baseline", options),
        draw_stat(so.Plot(x=X, y=Y), Smooth(gridsize=40, **options))[0][0][1],
    ]
    assert_allclose(results, [lissom.fit_baseline(X, Y, **options).fitted] * 3, atol=1e-6)
    with pytest.raises(lissom.InputError, match="pooled needs method='spline'"):
        Smooth("arpls", pooled=True)


@pytest.mark.parametrize("chunks", [None, {"row": 1}])
@pytest.mark.parametrize("at", [None, TIMES[10:15]])
@pytest.mark.slow
def test_quantile_levels_are_a_dimension(chunks, at):
    cube, levels = make_cube(2), [0.9, 0.1, 0.5]
    array = cube.chunk(chunks) if chunks else cube
    result = array.lissom.smoothing_spline("time", quantile=levels, lam=1e4, at=at, se=True)
    options = {"quantile": levels, "lam": 1e4, "extrapolate": "nan"}
    expected = lissom.smoothing_spline(TIMES, cube, axis="time", **options)
    assert result["fitted"].dims == ("quantile", *cube.dims)
    assert result["quantile"].values.tolist() == levels
    assert_allclose(result["fitted"], expected(TIMES if at is None else at), atol=1e-6)
    assert_allclose(result["df"], expected.df, rtol=1e-5)


def test_adapters_of_one_curve_reject_several_levels():
    with pytest.raises(TypeError, match="quantile"):
        SmoothingSplineRegressor(quantile=[0.1, 0.9]).fit(X[:, None], Y)
    with pytest.raises(TypeError, match="quantile"):
        Smooth(quantile=[0.1, 0.9])


def test_durations_and_per_curve_values_on_a_lazy_array():
    cube = make_cube()
    cutoff = (cube["row"] + 60).astype("m8[D]").broadcast_like(cube[0]).reset_coords(drop=True)
    options = {"cutoff": cutoff, "max_gap": pd.Timedelta("10D")}
    result = cube.chunk(row=2).lissom.smoothing_spline("time", **options)
    expected = lissom.smoothing_spline(TIMES, cube, axis="time", **options)
    assert_allclose(result["fitted"], expected.fitted)
    assert (result["fitted"].isnull() == cube.isnull()).all()


def test_rho_is_a_figure_of_correlated_fits():
    cube = make_cube(2)
    result = cube.chunk(row=1).lissom.smoothing_spline("time", correlation="ar1")
    expected = lissom.smoothing_spline(TIMES, cube, axis="time", correlation="ar1")
    assert_allclose(result["rho"], expected.rho, atol=1e-6)
    refit = cube.lissom.smoothing_spline("time", rho=result["rho"], lam=result["lam"])
    xr.testing.assert_allclose(refit["fitted"], result["fitted"])


@pytest.mark.parametrize("method", ["smoothing_spline", "local_regression"])
@pytest.mark.slow
def test_xarray_pools_the_whole_array_or_refuses(method):
    cube = make_cube()
    expected = getattr(lissom, method)(TIMES, cube, axis="time", pooled=True).fitted
    for array in (cube, cube.chunk(-1), cube.chunk(time=10)):
        assert_allclose(getattr(array.lissom, method)("time", pooled=True)["fitted"], expected)
    for array, weights in [(cube.chunk(row=2), None), (cube, xr.ones_like(cube).chunk(row=2))]:
        with pytest.raises(lissom.InputError, match=r"pooled=True .* several chunks"):
            getattr(array.lissom, method)("time", pooled=True, weights=weights)


@pytest.mark.slow
def test_seaborn_pools_the_groups(wage):
    plot = so.Plot(wage, x="age", y="wage", color="jobclass")
    lines, _ = draw_stat(plot, Smooth(pooled=True))
    fits = lissom.smoothing_spline("age", "wage", by="jobclass", data=wage, pooled=True)
    for (x, y), key in zip(lines, wage["jobclass"].unique(), strict=True):
        assert_allclose(y, fits[key](x))


@pytest.mark.slow
def test_seaborn_draws_nothing_across_a_gap():
    plot = so.Plot(x=np.tile(X + (X > 0.5), 2), y=np.tile(Y, 2), color=np.repeat(["a", "b"], 40))
    lines, bands = draw_stat(plot, Smooth(max_gap=0.1))
    expected = [[0, 0.48], [1.52, 2]] * 2
    assert_allclose([[x.min(), x.max()] for x, _ in lines], expected, atol=0.01)
    assert_allclose([[band[:, 0].min(), band[:, 0].max()] for band in bands], expected, atol=0.01)
