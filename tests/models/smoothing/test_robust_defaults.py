"""Robust fits with automatic smoothness, against plain fits to the rows that are not outliers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lissom
from tests.synthetic_data import Y0, U

CURVE_COUNT = 40
# The true curve, and the standard deviation of the noise.
SIGNALS = {
    "wave": lambda x: (np.cos(9 * x), 0.12),
    "clean peak": lambda x: (np.exp(-(((x - 0.4) / 0.08) ** 2)), 2e-3),
    "noisy peak": lambda x: (np.exp(-(((x - 0.4) / 0.08) ** 2)), 0.03),
    "daylight": lambda x: (
        np.fmax(np.sin(13 * x) - 0.3, 0),
        0.04 * np.fmax(np.sin(13 * x) - 0.3, 0),
    ),
}


def draw_outliers(kind, shape, rng):
    sizes = rng.uniform(2, 5, shape)
    if kind == "spikes":
        return np.where(rng.random(shape) < 0.05, rng.choice([-1, 1], shape) * sizes, 0)
    if kind == "one-sided":
        return np.where(rng.random(shape) < 0.1, -sizes, 0)
    shifts = np.zeros(shape)
    shifts[:, 3 * shape[1] // 4 :][:, :3] = 3 if kind == "run" else 0
    return shifts


@pytest.mark.slow
@pytest.mark.parametrize("outliers", ["none", "spikes", "one-sided", "run"])
@pytest.mark.parametrize("signal", SIGNALS)
@pytest.mark.parametrize("design", ["even", "uneven", "short"])
def test_outliers_are_rejected_and_features_kept(fit_curves, design, signal, outliers):
    rng = np.random.default_rng(0)
    x = (
        np.sort(rng.random(200))
        if design == "uneven"
        else np.linspace(0, 1, 50 if design == "short" else 200)
    )
    truth, sigma = SIGNALS[signal](x)
    y = truth + sigma * rng.standard_normal((CURVE_COUNT, len(x)))
    shifts = draw_outliers(outliers, y.shape, rng)

    def compute_rmse(fit):
        return np.sqrt(np.mean((fit(x) - truth)[:, 3:-3] ** 2, axis=1))

    reference = fit_curves(x, np.where(shifts, np.nan, y))
    ratios = compute_rmse(fit_curves(x, y + shifts, robust_iterations=3)) / compute_rmse(reference)
    assert np.all(np.quantile(ratios, [0.5, 0.9]) < [1.3, 2.5])


def test_outliers_among_replicates_and_duplicates_are_rejected(fit_curves):
    x = np.repeat(U[::10], 10)
    y = np.sin(6 * x) + np.random.default_rng(0).normal(0, 0.1, 100)
    y[[33, 34, 35, 71]] += 3
    weights = fit_curves(np.tile(x, 2), np.tile(y, 2), robust_iterations=3).robust_weights
    assert np.flatnonzero(weights == 0).tolist() == [33, 34, 35, 71, 133, 134, 135, 171]


def test_a_step_is_kept(fit_curves):
    y = (U > 0.5) + np.random.default_rng(0).normal(0, 0.01, 100)
    assert_allclose(
        fit_curves(U, y, robust_iterations=3).fitted, fit_curves(U, y).fitted, atol=0.01
    )


@pytest.mark.parametrize(
    ("function", "setting"),
    [(lissom.smoothing_spline, "lam"), (lissom.local_regression, "span")],
)
def test_the_setting_and_the_weights_reproduce_the_fit(function, setting):
    y = np.where(np.arange(100) % 30 == 20, 4, Y0)
    fit = function(U, y, robust_iterations=2)
    refit = function(U, y, weights=fit.robust_weights, **{setting: getattr(fit, setting)})
    assert_array_equal(refit.fitted, fit.fitted)
    assert_allclose(refit.se(U), fit.se(U))
