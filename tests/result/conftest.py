"""Fits of a noisy wave, for each way of fitting curves."""

from functools import partial

import numpy as np
import pytest

import lissom
from tests.contract.conftest import ALL_METHODS

LOCAL_NAMES = ("local", "lowess", "gaussian")
POLYNOMIAL_METHODS = {
    name: method for name, method in ALL_METHODS.items() if name not in LOCAL_NAMES
} | {
    "interpolant": partial(lissom.smoothing_spline, lam=0),
    "polynomial": partial(lissom.basis_regression, basis=lissom.PolynomialBasis(9)),
    "quintic": partial(lissom.basis_regression, basis=lissom.BSplineBasis(df=9, degree=5)),
    "broken line": partial(lissom.basis_regression, basis=lissom.BSplineBasis(df=7, degree=1)),
}


def compute_wave(x):
    return np.sin(11 * x) + 0.4 * x


def make_waves(curve_count, row_count=50, seed=0, noise=0.2):
    """Unsorted, tied and gappy rows on [0, 1]."""
    rng = np.random.default_rng(seed)
    x = rng.random(row_count).round(2)
    y = compute_wave(x) + rng.normal(0, noise, (curve_count, row_count))
    y[rng.random(y.shape) < 0.1] = np.nan
    return x, y


@pytest.fixture(params=POLYNOMIAL_METHODS)
def polynomial_method(request):
    return POLYNOMIAL_METHODS[request.param]


@pytest.fixture(params=ALL_METHODS)
def any_method(request):
    return ALL_METHODS[request.param]
