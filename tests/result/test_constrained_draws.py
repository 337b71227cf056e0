"""Posterior draws of fits with a shape or bounds."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import isotonic_regression

import lissom

X = np.linspace(0, 1, 50)
GRID = np.linspace(-0.3, 1.3, 81)
IS_INSIDE = (GRID >= 0) & (GRID <= 1)
TRUTH = np.maximum(2 * X - 1, 0) ** 2
METHODS = {
    "spline": lissom.smoothing_spline,
    "quantile": partial(lissom.smoothing_spline, quantile=0.6),
    "basis": partial(lissom.basis_regression, basis=lissom.BSplineBasis(df=7)),
}


def simulate_curves(curve_count):
    return np.random.default_rng(0).normal(TRUTH, 0.1, (curve_count, X.size))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("extrapolate", ["linear", "constant"])
def test_draws_have_the_shape_and_the_bounds(method, sign, extrapolate):
    shape = ("increasing", "convex") if sign > 0 else ("decreasing", "concave")
    y = sign * simulate_curves(3)
    y[1] = np.nan
    with pytest.warns(lissom.FitWarning):
        fit = METHODS[method](X, y, shape=shape, bounds=sorted([0, sign]))
    draws = sign * fit.sample(GRID, 50, 0, extrapolate=extrapolate)
    assert np.isnan(draws[:, 1]).all()
    draws = draws[:, ::2]
    assert 0 <= draws.min() < draws.max() <= 1
    assert np.diff(draws).min() > -1e-12
    assert np.diff(draws[..., IS_INSIDE], 2).min() > -1e-12
    slopes = sign * fit.sample(GRID[IS_INSIDE], 50, 0, nu=1)[:, ::2]
    assert slopes.min() >= 0
    assert np.diff(slopes).min() >= 0


def test_convex_draws_stay_convex_beyond_the_data():
    fit = lissom.smoothing_spline(X, simulate_curves(2), shape="convex")
    assert np.diff(fit.sample(GRID, 50, 0), 2).min() > -1e-12


def test_a_monotone_draw_is_the_isotonic_regression_of_a_free_draw():
    y, order = X + simulate_curves(1)[0] - TRUTH, np.random.default_rng(0).permutation(100) % 50
    free, fit = (lissom.smoothing_spline(X, y, df=6, shape=shape) for shape in (None, "increasing"))
    draws, free_draws = (
        each.sample(X[order], 30, 0)[:, order.argsort()[::2]] for each in (fit, free)
    )
    expected = [isotonic_regression(draw, weights=free.se(X) ** -2).x for draw in free_draws]
    assert np.diff(free_draws).min() < 0
    assert_allclose(draws, expected, atol=1e-6)


def test_bounds_apply_to_the_mean_without_its_offset():
    counts = np.random.default_rng(0).poisson(2 + 8 * TRUTH)
    basis = lissom.BSplineBasis(df=5)
    fit = lissom.basis_regression(X, counts, basis, family="poisson", bounds=(2, 8))
    draws = fit.sample(X, 100, 0, offset=np.log(10))
    assert_allclose([draws.min(), draws.max()], [20, 80])


@pytest.mark.parametrize("shape", ["increasing", "convex"])
def test_the_quantiles_of_draws_cover_the_true_curve(shape):
    truth = X + X**2
    fit = lissom.smoothing_spline(X, simulate_curves(100) - TRUTH + truth, shape=shape)
    lower, upper = np.quantile(fit.sample(X, 200, 0), [0.025, 0.975], axis=0)
    assert 0.9 < np.mean((lower < truth) & (truth < upper)) < 0.99
