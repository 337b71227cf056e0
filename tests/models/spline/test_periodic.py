"""Periodic smoothing splines."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.interpolate import CubicSpline
from scipy.sparse import csr_array

import lissom
from tests.oracles.gaussian_process import fit_dense
from tests.references import load_reference

PERIOD = 7.0
POINTS = np.array([-15.2, -1e-20, 0, 0.01, 2.5, 6.99, 7, 40.1])


def make_irregular_curve(min_gap=0.1):
    """Unsorted rows in several cycles, with a tie and a short gap across the phase 0."""
    rng = np.random.default_rng(1)
    x = rng.uniform(-10, 20, 12)
    x[:4] = 0, PERIOD - min_gap, 3, 3 + PERIOD
    return x, rng.normal(size=12), rng.uniform(0.3, 3, 12)


def make_curves(curve_count, row_count):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 3 * PERIOD, row_count)
    truth = np.exp(np.sin(2 * np.pi * x / PERIOD))
    return x, truth + rng.normal(0, 0.3, (curve_count, row_count)), truth


@pytest.mark.parametrize(("lam", "min_gap"), [(0.3, 0.1), (0.1, 1e-9), (1e9, 1e-3)])
def test_fit_matches_dense_solution(lam, min_gap):
    x, y, w = make_irregular_curve(min_gap)
    fit = lissom.smoothing_spline(x, y, weights=w, lam=lam, period=PERIOD)
    dense = fit_dense(x, y, w, lam, POINTS, period=PERIOD)
    for nu, expected in enumerate(dense.derivatives):
        assert_allclose(fit(POINTS, nu), expected, rtol=1e-10, atol=1e-15)  # y is of order 1
    for nu, expected in enumerate(dense.variances):
        assert_allclose((fit.se(POINTS, nu) / fit.sigma) ** 2, expected, rtol=1e-10)
    assert_allclose(fit.leverage, dense.leverage, atol=1e-12)
    assert_allclose(fit.fitted, fit(x), atol=1e-12)
    assert_allclose(fit.sigma**2, dense.whitened_rss / (12 - dense.leverage.sum()))
    assert_allclose(fit.loocv, np.average((fit.residuals / (1 - dense.leverage)) ** 2, weights=w))


def test_limits_are_the_interpolant_and_the_mean():
    x, y, w = (column[3:] for column in make_irregular_curve())
    order = np.argsort(x % PERIOD)
    phases, values = (x % PERIOD)[order], y[order]
    expected = CubicSpline([*phases, phases[0] + PERIOD], [*values, values[0]], bc_type="periodic")
    fit = lissom.smoothing_spline(x, y, weights=w, lam=0, period=PERIOD)
    for nu in range(4):
        assert_allclose(fit(POINTS, nu), expected(POINTS, nu), rtol=1e-9)
    assert np.all(fit.se(POINTS) < 10)
    fit = lissom.smoothing_spline(x, y, weights=w, lam=np.inf, period=PERIOD)
    assert_allclose(fit(POINTS), np.average(y, weights=w))
    assert_allclose(fit.se(POINTS), fit.sigma / np.sqrt(w.sum()))
    assert fit.df == pytest.approx(1)


@pytest.mark.parametrize("lam", [1e-3, 1e9])
def test_a_long_curve_matches_the_fourier_solution(lam):
    y = np.random.default_rng(0).normal(size=3000)
    cosine = np.cos(2 * np.pi * np.fft.rfftfreq(3000))
    sine = np.sin(np.pi * np.fft.rfftfreq(3000))
    gain = 1 / (1 + lam * 48 * sine**4 / (2 + cosine))
    fit = lissom.smoothing_spline(np.arange(3000), y, lam=lam, period=3000)
    assert_allclose(fit.fitted, np.fft.irfft(gain * np.fft.rfft(y)), atol=1e-11)
    assert_allclose(fit.leverage, np.fft.irfft(gain)[0], rtol=1e-10)


def test_reml_matches_mgcv():
    expected = load_reference("noise")["periodic"]
    fit = lissom.smoothing_spline(expected["x"], expected["y"], period=61, lam="reml")
    assert fit.df == pytest.approx(expected["df"], abs=2e-3)
    assert_allclose(fit.fitted, expected["fitted"], atol=1e-4)


@pytest.mark.parametrize("criterion", ["loocv", "gcv"])
def test_criterion_is_minimised(criterion):
    x, y, _ = make_curves(1, 60)
    fit = lissom.smoothing_spline(x, y[0], period=PERIOD, lam=criterion)
    grid = lissom.smoothing_spline(x, y.repeat(300, 0), period=PERIOD, lam=np.logspace(-9, 6, 300))
    assert getattr(fit, criterion) <= getattr(grid, criterion).min() * (1 + 1e-7)


@pytest.mark.parametrize("df", [1, 1.5, 2, 9, 39.5, 50])
def test_df_is_matched(df):
    x, y, _ = make_curves(5, 40)
    assert_allclose(lissom.smoothing_spline(x, y, df=df, period=PERIOD).df, min(df, 40), rtol=1e-9)


@pytest.mark.parametrize("lam", ["auto", "loocv", "reml"])
def test_the_origin_of_x_does_not_matter(lam):
    x, y, _ = make_curves(6, 50)
    fit, shifted = (lissom.smoothing_spline(x + s, y, period=PERIOD, lam=lam) for s in (0, -102.3))
    assert_allclose(shifted.fitted, fit.fitted, atol=5e-3)


def test_scipy_conversion_is_periodic():
    x, y, _ = make_irregular_curve()
    fit = lissom.smoothing_spline(x + 0.05, y, df=5, period=PERIOD)
    for nu in range(4):
        assert_allclose(fit.to_scipy()(POINTS, nu), fit(POINTS, nu), atol=1e-10)
    assert_array_equal(fit(POINTS, extrapolate="raise"), fit(POINTS))
    assert np.isnan([fit([np.nan, np.inf]), fit.se([np.nan, -np.inf])]).all()


@pytest.mark.parametrize("period", [pd.Timedelta(hours=24), np.timedelta64(1, "D"), 1])
def test_equal_times_of_day_are_one_knot(period):
    times = pd.date_range("2024-03-01 05:00", periods=24 * 40, freq="h")
    y = np.sin(times.hour / 4) + np.random.default_rng(0).normal(size=len(times))
    fit = lissom.smoothing_spline(times, y, period=period, lam=0)
    assert fit.df == pytest.approx(24)
    assert_allclose(fit(times), pd.Series(y).groupby(times.hour).transform("mean"), atol=1e-9)


def test_a_phase_just_below_the_period_is_the_phase_zero():
    x = np.arange(200) * 0.025
    assert lissom.smoothing_spline(x, np.sin(99 * x), period=0.1, lam=0).df == pytest.approx(4)


def test_each_curve_of_a_batch_is_independent():
    x, y, _ = make_curves(9, 50)
    x, w = np.tile(x, (9, 1)), np.random.default_rng(1).uniform(0.5, 2, 50)
    y[1, x[1] % PERIOD < 2], y[2, 1:], y[4], y[8, 7] = np.nan, np.nan, 2, np.nan
    x[3, 5], x[5], x[6, :3], x[8, 7] = -np.inf, PERIOD * np.arange(50), np.nan, -np.inf
    with pytest.warns(lissom.FitWarning, match="3 of 9"):
        fit = lissom.smoothing_spline(x, y, weights=w, period=PERIOD)
    assert fit.status.tolist() == [0, 0, 1, 2, 0, 1, 0, 0, 0]
    assert np.isnan(fit.se(POINTS)[[2, 3, 5]]).all()
    assert fit.lam[4] == np.inf
    for index in (0, 1, 4, 6, 8):
        used = np.isfinite(x[index] + y[index])
        single = lissom.smoothing_spline(
            x[index, used], y[index, used], weights=w[used], period=PERIOD
        )
        assert_allclose(fit.fitted[index], single(x[index]), atol=1e-6)
        assert_allclose(fit[index](POINTS), single(POINTS), atol=1e-6)
        assert_allclose(fit.se(POINTS)[index], single.se(POINTS), atol=1e-6)


@pytest.mark.parametrize("min_gap", [0.1, 1e-9])
@pytest.mark.parametrize("criterion", ["auto", "loocv", "gcv", "reml"])
def test_shared_filters_select_the_lam_of_single_curves(criterion, min_gap):
    x, y, _ = make_curves(80, 40)
    x[:2], w = (0, -min_gap), np.random.default_rng(1).uniform(0.5, 2, 40)
    y[:, 5] = np.nan
    options = {"period": PERIOD, "lam": criterion, "weights": w}
    singles = [lissom.smoothing_spline(x, curve, **options).df for curve in y[:20]]
    assert_allclose(lissom.smoothing_spline(x, y, **options).df[:20], singles, rtol=1e-5)


def test_input_forms_and_threads_give_the_same_fit():
    x, y, _ = make_curves(400, 60)
    fit = lissom.smoothing_spline(x, y, period=PERIOD, n_jobs=1)
    threaded = lissom.smoothing_spline(x, csr_array(y), period=PERIOD, n_jobs=2)
    assert_array_equal(threaded.fitted, fit.fitted)
    assert_array_equal(pickle.loads(pickle.dumps(fit)).se(POINTS), fit.se(POINTS))
    table = pd.DataFrame({"x": np.tile(x, 400), "y": y.ravel(), "key": np.arange(400).repeat(60)})
    table = table.sample(frac=1, random_state=0)
    grouped = lissom.smoothing_spline("x", "y", by="key", data=table, period=PERIOD)
    assert_allclose(grouped.fitted, fit.fitted.ravel()[table.index], atol=1e-9)


@pytest.mark.parametrize("smoothness", [{}, {"lam": 0.3}, {"df": 7}])
def test_robust_iterations_reject_outliers(smoothness):
    x, y, truth = make_curves(4, 150)
    outliers = np.argsort(x % PERIOD)[[0, 40, 41, 90, -1]]
    y[:, outliers] += 20
    fit = lissom.smoothing_spline(x, y, period=PERIOD, robust_iterations=3, **smoothness)
    assert_array_equal(fit.robust_weights[:, outliers], 0)
    assert abs(fit.fitted - truth).max() < 0.35


def test_intervals_hold_their_level():
    x, y, truth = make_curves(300, 60)
    lower, upper = lissom.smoothing_spline(x, y, period=PERIOD).interval(x)
    assert 0.9 < np.mean((lower < truth) & (truth < upper)) < 0.99


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *[({"period": value}, "period must be") for value in (0, -1, np.inf, np.nan, [1, 2], 1e99)],
        ({"period": np.timedelta64(1, "D")}, "period must be"),
        ({"period": 1}, "two distinct x modulo period=1"),
        ({"period": 3, "extrapolate": "nan"}, "extrapolate .* period"),
    ],
)
def test_invalid_options_are_named(options, message):
    with pytest.raises(lissom.InputError, match=message):
        lissom.smoothing_spline([0, 1, 2, 3], [1, 3, 2, 5], **options)
