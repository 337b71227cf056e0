"""Penalised splines, which are solved as banded systems, against dense linear algebra."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize_scalar

from lissom import BSplineBasis, NaturalBasis, basis_regression
from tests.synthetic_data import make_curve

BASES = {
    "cubic": BSplineBasis(df=25, intercept=True),
    "quadratic": BSplineBasis(df=12, degree=2, intercept=True),
    "quintic": BSplineBasis(df=12, degree=5, intercept=True),
    "periodic": BSplineBasis(df=15, period=1, intercept=True),
    "natural": NaturalBasis(df=90, intercept=True),
    "three columns": NaturalBasis(df=3, intercept=True),
}


def compute_roughness(basis, low, high):
    nodes, weights = np.polynomial.legendre.leggauss(5)
    knots = np.concatenate([[low], basis.knots, [high]])
    half_widths = np.diff(knots)[:, None] / 2
    curvatures = basis((knots[:-1, None] + half_widths * (nodes + 1)).ravel(), nu=2)
    return curvatures.T * (half_widths * weights).ravel() @ curvatures


def fit_poisson(matrix, y, penalty):
    """Return the coefficients, X'WX and the penalised deviance."""
    coef = np.linalg.lstsq(matrix, np.full(len(y), np.log(y.mean())))[0]
    for _ in range(15):
        mean = np.exp(matrix @ coef)
        gram = matrix.T * mean @ matrix
        coef += np.linalg.solve(gram + penalty, matrix.T @ (y - mean) - penalty @ coef)
    return coef, gram, 2 * np.sum(mean - y * np.log(mean)) + coef @ penalty @ coef


@pytest.mark.parametrize("name", BASES)
def test_a_penalised_fit_matches_its_dense_definition(name):
    x, wave = make_curve("random", 700)
    y, basis = np.random.default_rng(0).poisson(np.exp(1 + wave)), BASES[name].fit(x)
    fit, matrix = basis_regression(x, y, basis, family="poisson", lam=0.01), basis(x)
    penalty = 0.01 * compute_roughness(basis, *((0, 1) if name == "periodic" else x[[0, -1]]))
    coef, gram, _ = fit_poisson(matrix, y, penalty)
    cov = np.linalg.inv(gram + penalty)
    smoother = cov @ gram
    assert_allclose(fit.coef, coef, atol=1e-8)
    assert_allclose(fit.cov, cov, atol=1e-9)
    assert_allclose(fit.df, np.trace(smoother), rtol=1e-8)
    test_df = fit._curves.traces["test_df"]
    assert_allclose(test_df, np.trace(2 * smoother - smoother @ smoother), rtol=1e-7)


def test_the_scan_that_stops_early_finds_the_minimum_of_reml():
    x, _ = make_curve("random", 200)
    # A weak fast wave gives a second local minimum, at a small lam.
    y = np.random.default_rng(0).poisson(20 * np.exp(np.sin(3 * x) + 0.2 * np.sin(45 * x)))
    basis = BASES["cubic"].fit(x)
    matrix, roughness = basis(x), compute_roughness(basis, *x[[0, -1]])

    def compute_reml(log_lam):
        penalty = np.exp(log_lam) * roughness
        _, gram, deviance = fit_poisson(matrix, y, penalty)
        return deviance + np.linalg.slogdet(gram + penalty)[1] - 23 * log_lam

    best = min(np.arange(-14.0, 6), key=compute_reml)
    expected = minimize_scalar(compute_reml, bounds=(best - 1, best + 1)).x
    fit = basis_regression(x, y, basis, family="poisson", lam="reml")
    assert_allclose(np.log(fit.lam), expected, atol=2e-3)


def test_a_thousand_functions_give_the_fit_of_two_hundred():
    x, y = make_curve("even", 5000)
    small, large = (basis_regression(x, y, BSplineBasis(df=df), lam="reml") for df in (200, 1000))
    assert_allclose(large.fitted, small.fitted, atol=1e-4)
    assert_allclose(large.df, small.df, rtol=1e-3)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_a_long_curve_is_summed_in_parts(family):
    x, wave = make_curve("random", 120_000)
    y, basis = 1.0 * (wave > 0.4 * np.cos(1e4 * x) ** 2 + np.sin(1e5 * x)), BSplineBasis(df=6)
    y[::7] = np.nan
    one, two = (basis_regression(x, y, basis, family=family, n_jobs=count) for count in (1, 2))
    assert_array_equal(one.coef, two.coef)
    assert_allclose(np.nan_to_num(y - one.fitted) @ one.basis(x), 0, atol=1e-7)


@pytest.mark.parametrize("lam", [1e-4, "reml"])
@pytest.mark.parametrize("seed", range(8))
def test_nearly_tied_knots_do_not_displace_the_unpenalised_line(lam, seed):
    rng = np.random.default_rng(seed)
    x = np.sort(rng.random(5).repeat(3) + 1e-13 * rng.random(15))
    y = np.sin(6 * x) + 0.2 * rng.standard_normal((40, 15))
    fit = basis_regression(x, y, BSplineBasis(df=12), lam=lam)
    assert np.all(np.var(y - fit.fitted, axis=1) <= np.var(y, axis=1))
    assert_allclose(np.mean(y - fit.fitted, axis=1), 0, atol=1e-3)
