"""`cutoff` is the wavelength whose amplitude the spline halves."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import lissom
from tests.synthetic_data import Y0, U

RNG = np.random.default_rng(0)


def measure_gain(x, wavelength, window=(100, 200), **options):
    """The amplitude of the fit of a unit sinusoid, away from the ends."""
    fit = lissom.smoothing_spline(x, np.sin(2 * np.pi * x / wavelength), **options)
    grid = np.linspace(*window, 1000, endpoint=False)
    return 2 * np.mean(fit(grid) * np.sin(2 * np.pi * grid / wavelength))


@pytest.mark.parametrize(
    "x",
    [
        np.arange(0, 300, 2.0),
        np.arange(0, 3000, 0.1),
        np.arange(300.0).repeat(3),
        RNG.uniform(0, 300, 6000),
        np.append(np.arange(300.0), np.arange(5000.0, 5300)),
        np.append(np.arange(300.0), 1e6),
    ],
    ids=["coarse", "fine", "tied", "random", "outage", "distant row"],
)
@pytest.mark.parametrize("weight", [1, 1e-6])
def test_the_gain_is_one_half_at_any_sampling(x, weight):
    gain = measure_gain(x, 20, cutoff=20, weights=np.full(len(x), weight))
    assert gain == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize(("wavelength", "expected"), [(10, 1 / 17), (50, 1 / (1 + 0.4**4))])
def test_the_gain_is_a_fourth_order_low_pass(wavelength, expected):
    assert measure_gain(np.arange(300.0), wavelength, cutoff=20) == pytest.approx(expected, 1e-3)


def test_the_gain_of_a_periodic_spline():
    gain = measure_gain(np.arange(320.0), 20, cutoff=20, period=40)
    assert gain == pytest.approx(0.5, abs=1e-4)


def test_each_curve_has_its_own_density_and_cutoff():
    y = np.tile(Y0[:99], (4, 1))
    y[1, 1::2] = y[3] = np.nan
    with pytest.warns(lissom.FitWarning, match="1 of 4"):
        fit = lissom.smoothing_spline(np.arange(99), y, cutoff=[10, 10, 20, 10])
    assert_allclose(fit.lam, np.array([1, 0.5, 16, np.nan]) * (10 / (2 * np.pi)) ** 4)


@pytest.mark.parametrize("cutoff", [timedelta(days=2), np.timedelta64(48, "h"), 2])
def test_a_duration_on_dates(cutoff):
    fit = lissom.smoothing_spline(pd.date_range("2024", periods=100, freq="6h"), Y0, cutoff=cutoff)
    assert_allclose(fit.fitted, lissom.smoothing_spline(np.arange(100), Y0, cutoff=8).fitted)


@pytest.mark.parametrize(("cutoff", "df"), [(5e-324, 100), (1e-200, 100), (1e300, 2), (np.inf, 2)])
def test_the_limits_are_the_interpolant_and_the_line(cutoff, df):
    assert lissom.smoothing_spline(U, Y0, cutoff=cutoff).df == pytest.approx(df)


@pytest.mark.parametrize("cutoff", [0, -1, np.nan, [1, 2], "auto", timedelta(days=1)])
def test_an_invalid_cutoff_is_named(cutoff):
    with pytest.raises((lissom.InputError, TypeError), match="cutoff"):
        lissom.smoothing_spline(U, Y0, cutoff=cutoff)
