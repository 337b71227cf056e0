"""`max_gap` makes results NaN strictly inside wide gaps, and changes nothing else."""

import pickle
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lissom
from tests.contract.conftest import ALL_METHODS
from tests.synthetic_data import Y0, U, make_curves

X, Y = make_curves(20, 40, missing=0.3)
POINTS = np.concatenate([np.linspace(-0.1, 1.1, 200), X, [np.nan]])


def find_points_in_gaps(x, points, max_gap):
    x, points = np.sort(x), points[:, None]
    return ((x[:-1] < points) & (points < x[1:]) & (np.diff(x) > max_gap)).any(axis=1)


@pytest.mark.parametrize("method", ALL_METHODS.values(), ids=ALL_METHODS)
def test_only_points_inside_wide_gaps_are_masked(method):
    weights = np.arange(40) % 7
    fit, plain = method(X, Y, weights=weights, max_gap=0.08), method(X, Y, weights=weights)
    used_x = [X[~np.isnan(y) & (weights > 0)] for y in Y]
    mask = np.array([find_points_in_gaps(x, POINTS, 0.08) for x in used_x])
    if "period" in getattr(method, "keywords", {}):
        mask |= np.array([(x.min() > POINTS) | (x.max() < POINTS) for x in used_x])
    assert 0.1 < mask.mean() < 0.9
    for evaluate in (
        lambda fit: fit(POINTS),
        lambda fit: fit(POINTS, nu=1),
        lambda fit: fit.se(POINTS),
        lambda fit: fit.interval(POINTS).upper,
        lambda fit: fit.table(POINTS)["lower"].to_numpy().reshape(mask.shape),
    ):
        assert_array_equal(evaluate(fit), np.where(mask, np.nan, evaluate(plain)))
    for name in ("fitted", "residuals"):
        expected = np.where(mask[:, 200:-1], np.nan, getattr(plain, name))
        assert_array_equal(getattr(fit, name), expected)
    assert_array_equal(fit.sigma, plain.sigma)
    for copy in (fit[3], pickle.loads(pickle.dumps(fit))[3]):
        assert_allclose(copy(POINTS), fit(POINTS)[3])


def test_groups_in_any_order_with_extrapolation():
    data = {"x": [9, 0, 4, 1, 2, 8, 0, 3, 6, 7], "g": list("aaaaaabbbb")}
    data["y"] = [np.nan, 0, np.nan, 1, 2, 8, 0, 3, np.nan, np.nan]
    fit = lissom.smoothing_spline("x", "y", by="g", data=data, max_gap=3, extrapolate="linear")
    assert_allclose(fit.fitted, [9, 0, np.nan, 1, 2, 8, 0, 3, 6, 7], atol=1e-12)
    assert_allclose(fit([2.5, 2.5], by=["a", "b"]), [np.nan, 2.5])


@pytest.mark.parametrize("max_gap", [timedelta(hours=1), np.timedelta64(60, "m"), 1 / 24])
def test_a_gap_equal_to_max_gap_is_filled_despite_rounding(max_gap):
    times = pd.date_range("2024", periods=101, freq="h").delete(50)
    grid = pd.date_range(times[0], times[-1], freq="30min")
    values = lissom.smoothing_spline(times, Y0, max_gap=max_gap)(grid)
    assert np.flatnonzero(np.isnan(values)).tolist() == [99, 100, 101]


def test_a_periodic_curve_has_a_gap_across_the_cycle():
    fit = lissom.smoothing_spline(U + 4.25, Y0, period=2, max_gap=0.5)
    points = np.array([0.5, 1.2, 1.3, 2.2, 2.3, -0.5, -1.5])
    assert np.isnan(fit(points)).tolist() == [False, False, True, True, False, True, False]
    assert_allclose(fit.to_scipy()(points), fit(points))


def test_a_link_function_keeps_the_gaps():
    counts = np.where(abs(U - 0.5) < 0.1, np.nan, np.arange(100) % 4)
    basis = lissom.NaturalBasis(df=3)
    fit = lissom.basis_regression(U, counts, basis, family="poisson", max_gap=0.1)
    for values in (fit.fitted, fit(U), fit(U, nu=2), fit.se(U), *fit.interval(U)):
        assert_array_equal(np.isnan(values), np.isnan(counts))
    assert_allclose(np.exp(fit.to_scipy()(U)), fit(U))


def test_to_scipy_keeps_the_gaps():
    fit = lissom.smoothing_spline(X, Y[0], max_gap=0.08)
    assert_allclose(fit.to_scipy()(POINTS), fit(POINTS), atol=1e-12)


@pytest.mark.parametrize("max_gap", [0, -1, np.nan, [1, 2], "wide", True, timedelta(days=1)])
def test_an_invalid_max_gap_is_named(max_gap):
    with pytest.raises((lissom.InputError, TypeError), match="max_gap"):
        lissom.smoothing_spline(U, Y0, max_gap=max_gap)
