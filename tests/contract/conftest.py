"""The fixture `method`, which runs a test for each curve-fitting configuration."""

from functools import partial

import pytest

import lissom

METHODS = {
    "spline": lissom.smoothing_spline,
    "spline by df": partial(lissom.smoothing_spline, df=5),
    "robust spline": partial(lissom.smoothing_spline, lam="reml", robust_iterations=2),
    "ar1 spline": partial(lissom.smoothing_spline, correlation="ar1"),
    "concave spline": partial(lissom.smoothing_spline, shape="concave"),
    "expectile spline": partial(lissom.smoothing_spline, expectile=0.8),
    "quantile spline": partial(lissom.smoothing_spline, quantile=0.7),
    "baseline": lissom.fit_baseline,
    "local": lissom.local_regression,
    "lowess": partial(lissom.local_regression, span=0.4, robust_iterations=3),
    "gaussian": partial(lissom.local_regression, kernel="gaussian", degree=2),
    "natural": partial(lissom.basis_regression, basis=lissom.NaturalBasis(df=4)),
    "penalised": partial(lissom.basis_regression, basis=lissom.BSplineBasis(df=12), lam="reml"),
}
# These have an option in the units of x or y, so they suit only data of order 1.
UNIT_SCALE_METHODS = {
    "spline by cutoff": partial(lissom.smoothing_spline, cutoff=0.3),
    "periodic spline": partial(lissom.smoothing_spline, period=1.7),
    "bounded spline": partial(lissom.smoothing_spline, bounds=(-0.5, 0.8)),
}
ALL_METHODS = METHODS | UNIT_SCALE_METHODS


@pytest.fixture(params=METHODS)
def method(request):
    return METHODS[request.param]
