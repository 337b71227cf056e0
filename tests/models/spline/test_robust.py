"""Robust reweighting."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from lissom import smoothing_spline
from tests.oracles.reinsch import fit_exact_spline
from tests.synthetic_data import Y0, U


def test_follows_clevelands_definition():
    y, w = Y0.copy(), np.ones(100)
    y[[20, 61]] += 3
    for _ in range(2):
        residuals = y - smoothing_spline(U, y, lam=1e-3, weights=w)(U)
        w = np.maximum(1 - (residuals / (6 * np.median(abs(residuals)))) ** 2, 0) ** 2
    fit = smoothing_spline(U, y, lam=1e-3, robust_iterations=2)
    assert_allclose(fit.robust_weights, w, atol=1e-12)
    assert_allclose(fit.fitted[w > 0], fit_exact_spline(U[w > 0], y[w > 0], 1e-3, w[w > 0]).fitted)


@pytest.mark.parametrize("criterion", ["loocv", "gcv", "reml"])
@pytest.mark.parametrize("rows", [[30], [30, 31, 32], [5, 20, 21, 50, 70, 71, 90]])
@pytest.mark.parametrize("size", [3, 50, 1e4])
def test_outliers_do_not_bias_lam_selection(criterion, rows, size):
    y = Y0.copy()
    y[rows] += size
    clean = smoothing_spline(U, Y0, lam=criterion)
    fit = smoothing_spline(U, y, lam=criterion, robust_iterations=3)
    assert np.all(fit.robust_weights[rows] == 0)
    assert clean.df / 2 < fit.df < 2 * clean.df
    assert abs(fit.fitted - clean.fitted).max() < 0.2


def test_a_spike_on_exact_data_is_ignored():
    y = np.arange(30.0)
    y[15] = 100
    assert_allclose(
        smoothing_spline(range(30), y, robust_iterations=3).fitted, range(30), atol=1e-9
    )


def test_rejected_last_row_is_within_the_x_range():
    y = Y0.copy()
    y[-1] += 2.5
    fit = smoothing_spline(U, y, df=7, robust_iterations=4)
    assert fit.robust_weights[-1] == 0
    assert_allclose(fit.fitted[-1], 2 * fit.fitted[-2] - fit.fitted[-3], atol=1e-3)
    assert_allclose(fit.df, 7, atol=0.01)
