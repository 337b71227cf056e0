"""Peaks, crossings and areas, against SciPy's roots, integrals and peak measurements."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, optimize, signal

import lissom
from tests.result.conftest import compute_wave, make_waves

EXACT = {"rtol": 0, "atol": 1e-9}


def get_range(fit):
    return (0, period) if (period := fit._curves.batch.period) else (fit.x_min, fit.x_max)


def find_sign_changes(function, low, high, point_count=40_001):
    grid = np.linspace(low, high, point_count)
    values = function(grid)
    grid, signs = grid[abs(values) > 1e-9], np.sign(values[abs(values) > 1e-9])
    indices = np.flatnonzero(signs[1:] != signs[:-1])
    roots = [optimize.brentq(function, *grid[i : i + 2], xtol=1e-14) for i in indices]
    return np.array(roots), signs[indices + 1]


@pytest.mark.parametrize("nu", [0, 1])
def test_crossings(polynomial_method, nu):
    fit, levels = polynomial_method(*make_waves(3)), np.array([0.1, 0.3, -0.3])
    crossings = fit.find_crossings(levels, nu=nu)
    for index, curve in enumerate(fit):
        polynomial = curve.to_scipy()
        x, signs = find_sign_changes(
            lambda x, f=polynomial, level=levels[index]: f(x, nu) - level, *get_range(curve)
        )
        is_own = (crossings.curve_index == index) & (crossings.x > get_range(curve)[0])
        assert_allclose(crossings.x[is_own], x, **EXACT)
        assert_array_equal(crossings.direction[is_own], signs)
    assert len(crossings) > 1


@pytest.mark.parametrize("sign", [1, -1])
def test_extrema(polynomial_method, sign):
    fit = polynomial_method(*make_waves(3))
    extrema = fit.find_peaks() if sign > 0 else fit.find_troughs()
    for index, curve in enumerate(fit):
        polynomial, is_own = curve.to_scipy(), extrema.curve_index == index
        roots, signs = find_sign_changes(polynomial.derivative(), *get_range(curve))
        x = roots[signs == -sign]
        assert_allclose(extrema.y[is_own], polynomial(x), **EXACT)
        is_isolated = abs(polynomial(x + 1e-3) - polynomial(x)) > 1e-10  # not a flat top
        assert_allclose(extrema.x[is_own][is_isolated], x[is_isolated], **EXACT)


def test_peaks_are_the_roots_of_the_derivative():
    fit = lissom.smoothing_spline(*make_waves(1, 300), lam=1e-7)[0]
    roots = fit.to_scipy().derivative().roots(extrapolate=False)
    roots = np.sort(roots[(roots > fit.x_min) & (roots < fit.x_max)])
    assert len(roots) > 20
    assert_allclose(np.sort([*fit.find_peaks().x, *fit.find_troughs().x]), roots, **EXACT)


@pytest.mark.parametrize("window", [None, (0.23, 0.9)])
def test_prominence_and_width(window):
    fit = lissom.smoothing_spline(*make_waves(1, 200, noise=1), df=35)[0]
    grid = np.linspace(*(window or get_range(fit)), 100_001)
    indices, expected = signal.find_peaks(fit(grid), prominence=0.1, width=0)
    peaks = fit.find_peaks(0.1, window=window)
    assert 2 < len(peaks) < len(fit.find_peaks())
    assert_allclose(peaks.x, grid[indices], atol=1e-5)
    assert_allclose(peaks.prominence, expected["prominences"], atol=1e-7)
    assert_allclose(peaks.width, expected["widths"] * (grid[1] - grid[0]), atol=1e-7)


@pytest.mark.parametrize("extrapolate", [None, "constant"])
def test_areas(polynomial_method, extrapolate):
    fit = polynomial_method(*make_waves(3))
    fit = lissom.CurveFit(fit._curves, extrapolate) if not fit._curves.batch.period else fit
    for low, high in [([0.2, 0.9, 0.5], [0.83, 0.1, 0.5]), ([-0.1, 1.05, 0.3], [1.2, 1.1, 0.6])]:
        expected = [c.to_scipy().integrate(a, b) for c, a, b in zip(fit, low, high, strict=True)]
        assert_allclose(fit.integrate(low, high), expected, rtol=1e-10, atol=1e-9)
    expected = [curve.to_scipy().integrate(*get_range(curve)) for curve in fit]
    assert_allclose(fit.integrate(), expected, **EXACT)


def test_the_area_of_a_bounded_curve_stops_growing_at_the_bound():
    fit = lissom.smoothing_spline([0, 1, 2, 3], [0, 1, 2, 3], df=2, bounds=(-1, 5))
    assert_allclose(fit.integrate(-4, 8), -3 + (25 - 1) / 2 + 15, **EXACT)


@pytest.mark.parametrize("family", ["poisson", "binomial", "gamma"])
@pytest.mark.parametrize("scale", ["response", "link"])
def test_either_scale_of_a_regression(family, scale):
    rng, x = np.random.default_rng(1), np.linspace(0, 1, 200)
    counts = rng.poisson(np.exp(compute_wave(x)), (2, 200))
    y = {"poisson": counts, "binomial": counts > 1, "gamma": counts + 0.5}[family]
    fit = lissom.basis_regression(x, y, lissom.BSplineBasis(df=8), family=family)
    curve, level = fit[1], fit(0.3, scale=scale)[1] + 0.01
    for nu in range(3):
        crossings = fit.find_crossings(level, nu=nu, scale=scale)
        expected, _ = find_sign_changes(lambda x, nu=nu: curve(x, nu, scale=scale) - level, 0, 1)
        assert_allclose(crossings.x[crossings.curve_index == 1], expected, **EXACT)
    roots, signs = find_sign_changes(lambda x: curve(x, 1, scale=scale), 0, 1)
    peaks = curve.find_peaks(scale=scale)
    assert_allclose([peaks.x, peaks.y], [roots[signs < 0], curve(peaks.x, scale=scale)], **EXACT)
    area, _ = integrate.quad(curve, -0.01, 0.9, (), points=fit.basis.knots, epsabs=1e-12)
    assert_allclose(fit.integrate(-0.01, 0.9)[1], area, **EXACT)


def test_a_function_basis():
    x, y = make_waves(1)
    basis = lissom.FunctionBasis([lambda x: np.sin(11 * x), lambda x: np.cos(11 * x)])
    fit = lissom.basis_regression(x, y[0], basis)
    constant, sine, cosine = fit.coef
    phase = np.arctan2(sine, cosine)
    assert_allclose(fit.find_peaks().x, (phase + 2 * np.pi * np.arange(2)) / 11, **EXACT)
    assert_allclose(fit.integrate(0, 2 * np.pi / 11), constant * 2 * np.pi / 11, **EXACT)
    assert (fit.find_peaks().x_se > 0).all()


@pytest.mark.parametrize(
    "options", [{}, {"span": 0.3, "robust_iterations": 2}, {"kernel": "gaussian", "degree": 2}]
)
def test_local_regression_is_within_its_tolerance(options):
    fit = lissom.local_regression(*make_waves(2), **options)
    curve = fit[1]
    grid = np.linspace(curve.x_min, curve.x_max, 50_001)
    values = curve(grid)
    tolerance = {"rtol": 0, "atol": 1e-6 * np.ptp(values)}
    crossings, peaks = fit.find_crossings(0.2), fit.find_peaks(0.01)
    assert crossings.count[1] == np.count_nonzero(np.diff(values > 0.2))
    assert_allclose(curve(crossings.x[crossings.curve_index == 1]), 0.2, **tolerance)
    indices, _ = signal.find_peaks(values, prominence=0.01)
    assert_allclose(peaks.x[peaks.curve_index == 1], grid[indices], atol=1e-4)
    assert_allclose(peaks.y[peaks.curve_index == 1], curve(peaks.x)[-len(indices) :], **tolerance)
    assert_allclose(fit.integrate()[1], np.trapezoid(values, grid), **tolerance)
    assert_allclose(curve(curve.find_crossings(1, nu=1).x, nu=1), 1, atol=1e-4)
