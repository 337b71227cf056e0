"""In every adapter, "auto" is the default smoothness, and can also be passed by name."""

import numpy as np
import pytest
import seaborn.objects as so
import xarray as xr
from numpy.testing import assert_allclose

import lissom
import lissom.xarray
from lissom.seaborn import Smooth
from lissom.sklearn import LocalRegressor, SmoothingSplineRegressor
from tests.adapters.test_seaborn import pytestmark  # noqa: F401

X = np.linspace(0, 1, 40)
Y = np.sin(7 * X) + np.random.default_rng(0).normal(0, 0.3, 40)


def fit_with_sklearn(method, options):
    estimator = SmoothingSplineRegressor if method == "smoothing_spline" else LocalRegressor
    return estimator(**options).fit(X[:, None], Y).predict(X[:, None])


def fit_with_xarray(method, options):
    return getattr(xr.DataArray(Y, {"t": X}).lissom, method)("t", **options)["fitted"]


def fit_with_dask(method, options):
    return getattr(xr.DataArray(Y, {"t": X}).chunk().lissom, method)("t", **options)["fitted"]


def fit_with_seaborn(method, options):
    stat = Smooth("spline" if method == "smoothing_spline" else "local", gridsize=40, **options)
    return so.Plot(x=X, y=Y).add(so.Line(), stat).plot()._figure.axes[0].lines[0].get_ydata()


@pytest.mark.parametrize(
    "fit", [fit_with_sklearn, fit_with_xarray, fit_with_dask, fit_with_seaborn]
)
@pytest.mark.parametrize(
    ("method", "name"),
    [("smoothing_spline", "lam"), ("local_regression", "span"), ("local_regression", "bandwidth")],
)
def test_auto_is_the_default_and_can_be_named(fit, method, name):
    expected = {
        criterion: getattr(lissom, method)(X, Y, **{name: criterion}).fitted
        for criterion in ("auto", "gcv", "loocv")
    }
    for criterion in ("gcv", "loocv"):
        assert not np.allclose(expected["auto"], expected[criterion], atol=1e-4)
    for criterion in ("auto", "gcv"):
        assert_allclose(fit(method, {name: criterion}), expected[criterion], atol=1e-6)
    if name != "bandwidth":  # the default window is a span
        assert_allclose(fit(method, {}), expected["auto"], atol=1e-6)
