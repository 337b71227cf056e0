"""Fits at a fixed lam, against independent definitions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.interpolate import CubicSpline, make_smoothing_spline

from lissom import smoothing_spline
from tests.oracles.reinsch import fit_exact_spline
from tests.synthetic_data import SPACINGS, Y0, U, make_curve, make_noise


@pytest.mark.parametrize("spacing", SPACINGS)
@pytest.mark.parametrize("lam", [0, 1e-40, 1e-20, 1e-12, 1e-6, 1e-2, 1e3, 1e12, 1e25])
@pytest.mark.slow
def test_values_and_leverages_match_high_precision(spacing, lam):
    x, y = make_curve(spacing, 1200)
    w = 10 ** np.random.default_rng(1).uniform(-3, 3, len(x))
    fit, exact = smoothing_spline(x, y, lam=lam, weights=w), fit_exact_spline(x, y, lam, w)
    assert_allclose(fit.fitted, exact.fitted, rtol=0, atol=1e-11 * y.std())
    assert_allclose(fit.leverage, exact.leverage, rtol=0, atol=1e-11)
    assert_allclose(fit.df, exact.leverage.sum(), rtol=1e-11)


@pytest.mark.slow
@pytest.mark.parametrize("spacing", ["random", "nearly tied"])
def test_long_curve_matches_high_precision(spacing):
    x, y = make_curve(spacing, 30_000)
    fit, exact = smoothing_spline(x, y, lam=0.3), fit_exact_spline(x, y, 0.3)
    assert_allclose(fit.fitted, exact.fitted, rtol=0, atol=1e-11)
    assert_allclose(fit.leverage, exact.leverage, rtol=1e-10)


@pytest.mark.parametrize("spacing", SPACINGS)
@pytest.mark.parametrize("lam", [0, 1e-20, 1e-9, 1e-3, 1e3])
def test_derivatives_match_high_precision(spacing, lam):
    x, y = make_curve(spacing, 90)
    fit, exact = smoothing_spline(x, y, lam=lam), fit_exact_spline(x, y, lam)
    for nu, expected in [(1, exact.slope), (2, exact.curvature)]:
        assert_allclose(fit(x, nu), expected, rtol=0, atol=1e-8 * abs(expected).max())


@pytest.mark.parametrize("spacing", SPACINGS)
@pytest.mark.parametrize("lam", [0, 1e-20, 1e-9, 1e-3])
def test_values_between_knots_match_high_precision(spacing, lam):
    x, y = make_curve(spacing, 90)
    exact, h = fit_exact_spline(x, y, lam), np.diff(x)
    middle = x[:-1] + h / 2
    is_wide = h > 1e-6
    g, curvature = exact.fitted, exact.curvature
    expected = (g[:-1] + g[1:]) / 2 - h**2 * (curvature[:-1] + curvature[1:]) / 16
    actual = smoothing_spline(x, y, lam=lam)(middle)
    assert_allclose(actual[is_wide], expected[is_wide], rtol=0, atol=1e-8 * abs(expected).max())


@pytest.mark.parametrize("nu", range(5))
def test_matches_scipy_between_the_knots(nu):
    points = np.linspace(0, 1, 333)
    expected = make_smoothing_spline(U, Y0, lam=1e-4)(points, nu)
    assert_allclose(smoothing_spline(U, Y0, lam=1e-4)(points, nu), expected, atol=1e-7, rtol=1e-7)


def test_zero_lam_interpolates():
    x, y = make_curve("random", 30)
    points = np.linspace(x[0], x[-1], 200)
    expected = CubicSpline(x, y, bc_type="natural")(points)
    assert_allclose(smoothing_spline(x, y, lam=0)(points), expected, atol=1e-10)


@given(st.integers(0, 10**6), st.integers(4, 25), st.floats(-8, 3))
def test_loocv_equals_refitting_without_each_row(seed, n, log_lam):
    rng = np.random.default_rng(seed)
    x = np.append(rng.integers(0, 15, n - 3) / 15, [0.11, 0.52, 0.93])
    y, w, lam = rng.standard_normal(n), rng.uniform(0.1, 5, n), 10**log_lam
    errors = [
        y[i]
        - smoothing_spline(x[training_mask], y[training_mask], weights=w[training_mask], lam=lam)(
            x[i]
        )
        for i, training_mask in enumerate(~np.eye(n, dtype=bool))
    ]
    fit = smoothing_spline(x, y, weights=w, lam=lam)
    assert_allclose(fit.loocv, np.average(np.square(errors), weights=w), rtol=1e-8)
    rss = np.sum(w * fit.residuals**2)
    assert_allclose(fit.gcv, rss / w.sum() / (1 - fit.df / n) ** 2, rtol=1e-7)


@pytest.mark.parametrize("lam", [1e3, 1e6, 1e9, np.inf])
def test_large_lam_converges_to_the_line(lam):
    fit = smoothing_spline(U, Y0, lam=lam)
    distance = abs(fit.fitted - np.polyval(np.polyfit(U, Y0, 1), U)).max()
    assert_allclose(distance, 0.0286 / lam, rtol=5e-3, atol=1e-14)
    assert 2 - 1e-12 <= fit.df < 2 + 1 / lam + 1e-12


@pytest.mark.parametrize("gap", [1e-9, 1e-13, 0])
def test_near_ties(gap):
    x = np.sort([*range(20), 10 + gap])
    fit = smoothing_spline(x, np.sin(x / 3) + 0.2 * make_noise(21), lam=1)
    assert_allclose([fit(10), fit(10, 1)], [-0.0684168, -0.300691], atol=5e-7)


def test_heavy_ties():
    x = np.append(np.zeros(40), np.arange(1, 11))
    fit = smoothing_spline(x, np.sqrt(x), df=4)
    assert_allclose(fit([0, 5, 10]), [0.009545, 2.273146, 3.168388], atol=1e-6)


def test_tiny_curves():
    fit = smoothing_spline([0, 1, 2, 3], [0, 1, 0, 2], lam=1)
    assert_allclose(fit.fitted, [0.061625, 0.462185, 0.890756, 1.585434], atol=1e-6)
    two = smoothing_spline([0, 2], [1, 5])
    assert_allclose([*two([-1, 1, 3]), two.df], [-1, 3, 7, 2])
    assert np.isnan([two.sigma, two.loocv, two.gcv]).all()
    assert smoothing_spline([0, 1, 3], [1, 5, 2]).lam == np.inf  # every penalty ties


@pytest.mark.parametrize("extrapolate", [None, "constant", "nan"])
def test_to_scipy_is_the_same_curve(extrapolate):
    x, y = make_curve("tied", 60)
    fit = smoothing_spline(x, y, df=5, extrapolate=extrapolate)
    points = np.linspace(-3, 4, 301) + 1e-3
    for nu in range(4):
        assert_allclose(fit.to_scipy()(points, nu), fit(points, nu), atol=1e-10)
