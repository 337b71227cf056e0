"""Derivatives, differences between levels, and their bands."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from lissom import InputError, gam
from tests.models.gam.analysis.simulation import simulate_bands

X = np.array([-0.5, 0.13, 0.52, 0.87, 1.5])


@pytest.mark.parametrize(
    "term", ["s(x)", "s(x,period=1)", "s(x,bs='tp')", "poly(x,3)", "bs(x,df=6)", "x"]
)
@pytest.mark.parametrize("nu", [1, 2])
def test_derivative_matches_finite_differences(simulated, term, nu):
    fit, step = gam(f"gaussian ~ {term} + z", simulated), 1e-6
    below, above = (fit.partial("x", X + shift, nu=nu - 1).effect for shift in (-step, step))
    assert_allclose(fit.partial("x", X, nu=nu).effect, (above - below) / (2 * step), 1e-5, 1e-6)


def test_derivative_of_a_line_is_its_coefficient(simulated):
    fit = gam("gaussian ~ day", simulated.assign(day=pd.date_range("2020-01-01", periods=500)))
    slope, expected = fit.partial("day", nu=1), fit.tabulate_coefficients().iloc[1]
    for actual, name in zip((*slope[1:], slope.lower), ("coef", "se", "lower"), strict=True):
        assert_allclose(actual, expected[name])


def test_derivative_of_a_surface_is_along_its_first_variable(simulated):
    fit = gam("gaussian ~ te(x, z)", simulated)
    below, above = (fit.partial("te(x,z)", (X + shift, X)).effect for shift in (-1e-6, 1e-6))
    assert_allclose(fit.partial("te(x,z)", (X, X), nu=1).effect, (above - below) / 2e-6, 1e-5)


def test_factor_has_no_derivative(simulated):
    with pytest.raises(InputError, match="nu=1 needs a numeric variable, but g has none"):
        gam("gaussian ~ g", simulated).partial("g", nu=1)


@pytest.mark.parametrize(
    ("terms", "name", "levels"),
    [
        ("s(x, k=6, by=g)", "s(x):g", ("c", "a")),
        ("s(x, k=6, by=g) + re(g)", "s(x)", ("c", "a")),
        ("s(x, k=6) + s(x, k=5, by=rank)", "s(x)", ("c", "a")),
        ("s(x, k=6, by=flag)", "s(x)", (True, False)),
        ("s(x, k=4, by=C(few))", "s(x)", (2, 7)),
        ("s(x, k=5) + fs(x, g, k=4)", "fs(x,g)", ("c", "a")),
        ("x + re(g) + re(g, by=x, lam=1)", "re(g):x", ("c", "a")),
        ("x * g", "x:g", ("b", "c")),
        ("ns(x, df=3) * g", "ns(x,df=3):g", ("b", "c")),
    ],
)
def test_difference_of_levels_is_that_of_the_predictions(simulated, terms, name, levels):
    data = simulated.assign(rank=pd.Categorical(simulated.g, ordered=True), flag=simulated.z > 0)
    fit = gam(f"gaussian ~ {terms} + s(u, k=5)", data)

    def build_contrast(x):
        rows = ({"x": x, "u": 1} | dict.fromkeys(("g", "rank", "flag", "few"), k) for k in levels)
        return np.subtract(*map(fit.build_design_matrix, rows))

    for nu, contrast in enumerate(
        [build_contrast(X), (build_contrast(X + 1e-6) - build_contrast(X - 1e-6)) / 2e-6]
    ):
        _, effect, se = fit.compare_levels(name, *levels, X, nu=nu)
        assert_allclose(effect, contrast @ fit.coef, 1e-5)
        assert_allclose(se**2, np.vecdot(contrast @ fit.cov, contrast), 1e-5)


def test_invalid_comparisons_are_rejected(simulated):
    fit = gam("gaussian ~ s(x, k=5, by=g) + s(z, k=5)", simulated)
    with pytest.raises(InputError, match="a curve for each level"):
        fit.compare_levels("s(z)", "a", "b")
    with pytest.raises(InputError, match="level 'd' of 'g' was not in the fit"):
        fit.compare_levels("s(x)", "a", "d")
    with pytest.raises(InputError, match="must not be missing"):
        fit.compare_levels("s(x)", "a", None)


def test_simultaneous_band_of_a_long_line_is_scheffes(simulated):
    fit = gam("gaussian ~ x * g", simulated)
    band = fit.compare_levels("x:g", "a", "b", [-5, 6], simultaneous=True)
    expected = np.sqrt(2 * stats.f.isf(0.05, 2, fit.n - fit.df))
    assert_allclose((band.upper - band.effect) / band.se, expected, atol=0.03)


def test_simultaneous_band_covers_the_posterior_draws(simulated):
    fit = gam("gaussian ~ s(x, k=10)", simulated)
    band = fit.partial("s(x)", level=0.9, simultaneous=True)
    matrix = fit.build_design_matrix({"x": band.x})[:, 1:]
    draws = np.random.default_rng(0).multivariate_normal(fit.coef, fit.cov, 4000)[:, 1:] @ matrix.T
    is_covered = ((band.lower <= draws) & (draws <= band.upper)).all(axis=1)
    assert is_covered.mean() == pytest.approx(0.9, abs=0.02)
    assert_allclose(fit.partial("x", band.x[5], level=0.9, simultaneous=True).upper, band.upper[5])


@pytest.mark.slow
def test_simultaneous_band_covers_a_curve_that_reml_often_flattens():
    rng, is_covered = np.random.default_rng(0), []
    for _ in range(50):
        x = rng.random(150)
        data = {"x": x, "y": rng.normal(x + 0.15 * np.sin(6 * x), 0.5)}
        band = gam("y ~ s(x, k=8)", data).partial("x", nu=1, simultaneous=True)
        truth = 1 + 0.9 * np.cos(6 * band.x)
        is_covered.append(np.all((band.lower <= truth) & (truth <= band.upper)))
    assert np.mean(is_covered) >= 0.88


def test_partial_is_pickled_with_its_band(simulated):
    partial = gam("gaussian ~ g", simulated).partial("g")
    assert_array_equal(pickle.loads(pickle.dumps(partial)).lower, partial.lower)


@pytest.mark.slow
def test_bands_cover_the_truth():
    rng = np.random.default_rng(0)
    results = pd.DataFrame([simulate_bands(rng, "gaussian") for _ in range(15)])
    assert results.mean().min() >= 0.9
