"""The loop that all weighting schemes share."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import lissom
from lissom._kernels.core import preprocessing
from lissom._kernels.records import CURVE_STATISTICS_DTYPE, CurveRows
from lissom._kernels.robust import reweighting
from lissom._models.robust import iterate_weights
from tests.synthetic_data import Y0, U, make_curves


def make_rows(x, y):
    starts = np.arange(len(y) + 1) * len(x)
    rows = CurveRows(x, y.ravel(), None, starts, np.empty(len(y), CURVE_STATISTICS_DTYPE))
    preprocessing.compute_curve_statistics(rows)
    return rows


def compute_bisquare_weights(residuals):
    return np.maximum(1 - (residuals / (6 * np.median(abs(residuals)))) ** 2, 0) ** 2


def test_each_curve_stops_once_its_weights_converge():
    rows, weights, active_masks = make_rows(U, np.stack([Y0, Y0])), np.empty(200), []

    def write_fit(rows, weights, values, variances):
        """The fit of the second curve changes until the fourth iteration."""
        active_masks.append((rows.stats["status"] == 0).tolist())
        values[:] = np.repeat([0, min(len(active_masks), 4) / 10], 100)

    iterate_weights(rows, write_fit, reweighting.update_bisquare_weights, 1000, weights)
    assert active_masks == [[True, True]] * 2 + [[False, True]] * 3
    assert_allclose(weights, np.r_[*map(compute_bisquare_weights, [Y0, Y0 - 0.4])])
    assert not rows.stats["status"].any()


def test_early_stopping_reaches_the_fixed_point():
    x, y = make_curves(5, 80)
    y[:, [10, 50]] += 6
    fit = lissom.smoothing_spline(x, y, lam=1e-4, robust_iterations=1000)
    expected = [compute_bisquare_weights(residuals) for residuals in fit.residuals]
    assert_allclose(fit.robust_weights, expected, rtol=0, atol=1e-9)


def test_a_newly_rejected_row_prevents_convergence():
    rows = make_rows(np.arange(5.0), np.array([[1.0, -1, 1, -1, 50]]))
    weights = compute_bisquare_weights(rows.y) + 1e-30
    assert reweighting.update_bisquare_weights(rows, np.zeros(5), None, 1e-10, weights) == 1
    assert reweighting.update_bisquare_weights(rows, np.zeros(5), None, 1e-10, weights) == 0


def test_weights_that_leave_one_distinct_x_are_discarded():
    rows, weights = make_rows(np.array([0.0, 0, 0, 1]), np.array([[1.0, -1, 1, 50]])), np.ones(4)
    reweighting.update_bisquare_weights(rows, np.zeros(4), None, 0, weights)
    assert_array_equal(weights, 1)


def test_weights_are_independent_of_other_curves(fit_curves):
    x, y = make_curves(6, 80, missing=0.1)
    y[::2, [10, 50]] += 6
    expected = [fit_curves(x, row, robust_iterations=8).robust_weights for row in y]
    assert_allclose(fit_curves(x, y, robust_iterations=8).robust_weights, expected, atol=1e-6)
