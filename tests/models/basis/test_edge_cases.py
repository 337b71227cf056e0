"""Tied knots, extreme scales and row order."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import chi2

from lissom import (
    BSplineBasis,
    FitWarning,
    FunctionBasis,
    NaturalBasis,
    PolynomialBasis,
    anova,
    basis_regression,
    select_basis,
    smoothing_spline,
)
from lissom._glm.links import LogLink
from tests.synthetic_data import Y0, U

DEGREES = [PolynomialBasis(degree) for degree in range(1, 8)]


@pytest.mark.parametrize("basis_class", [BSplineBasis, NaturalBasis])
@pytest.mark.parametrize("lam", [0.01, 1, "reml"])
def test_tied_knots_are_penalised(basis_class, lam):
    x = np.round(U * 4)  # so that up to seven quantiles tie at each value
    fit, expected = (
        basis_regression(x, Y0, basis_class(df=30), lam=lam),
        smoothing_spline(x, Y0, lam=lam),
    )
    if lam == "reml":
        assert_allclose(fit.lam, expected.lam, rtol=0.02)
        expected = smoothing_spline(x, Y0, lam=fit.lam)
    assert_allclose(fit(4 * U), expected(4 * U), atol=1e-7)
    assert_allclose(fit.df, expected.df)


@pytest.mark.parametrize("scale", [1e-170, 1e-150, 1e170])
@pytest.mark.parametrize("cv", ["loo", 5])
def test_selection_is_invariant_to_the_scale_of_y(scale, cv):
    actual, expected = (select_basis(U, y, DEGREES, cv=cv) for y in (Y0 * scale, Y0))
    assert actual.best == expected.best
    assert_allclose(actual.fit.aic - 200 * np.log(scale), expected.fit.aic)
    t_and_p = (str(each.fit.summary()).split()[-2:] for each in (actual, expected))
    assert next(t_and_p) == next(t_and_p)
    if scale == 1e-150:
        assert_allclose(actual.score_se / scale**2, expected.score_se)


def test_folds_do_not_depend_on_the_order_of_tied_rows():
    x, order = U.round(1), np.random.default_rng(0).permutation(100)
    expected = select_basis(x, Y0, DEGREES, cv=5).scores
    assert_allclose(select_basis(x[order], Y0[order], DEGREES, cv=5).scores, expected)
    assert_allclose(select_basis(x, np.array([U, Y0]), DEGREES, cv=5).scores[1], expected)


def test_anova_takes_each_curves_chosen_basis():
    y = np.array([Y0, U + Y0[::-1] ** 2])
    chosen, larger = select_basis(U, y, DEGREES).fit, PolynomialBasis(9)
    actual = anova(chosen, basis_regression(U, y, larger)).p_value[1]
    singles = [anova(chosen[k], basis_regression(U, y[k], larger)).p_value[1] for k in range(2)]
    assert_allclose(actual, singles)


@pytest.mark.parametrize("basis", [FunctionBasis([np.log]), FunctionBasis([np.log]).fit(U + 1)])
def test_a_function_that_is_not_finite_is_named(basis):
    with pytest.raises(ValueError, match="log is not finite at x = 0"):
        basis_regression(U, Y0, basis)


def test_flags_must_be_booleans():
    with pytest.raises(TypeError, match="intercept must be True or False"):
        NaturalBasis(df=3, intercept=2)
    with pytest.raises(TypeError, match="raw must be True or False"):
        PolynomialBasis(2, 3)


def test_an_exact_gamma_fit_has_an_aic():
    assert basis_regression(U, np.full(100, 3.0), NaturalBasis(df=4), family="gamma").aic < -1000


@pytest.mark.parametrize("basis", [PolynomialBasis(4), NaturalBasis(df=4), BSplineBasis(df=4)])
@pytest.mark.parametrize("n", [8, 100])
def test_separation_keeps_the_full_df(basis, n):
    x = np.linspace(0, 1, n)
    with pytest.warns(FitWarning, match="SEPARATED"):
        fit = basis_regression(x, x > 0.5, basis, family="binomial")
    assert_allclose([fit.df, fit.aic], [5, 10], atol=1e-6)
    assert_allclose(fit.statistic, 2 * n * np.log(2), rtol=1e-6)
    assert fit.p_value >= chi2.sf(fit.statistic, 4)  # after the small-sample correction


def test_rounding_does_not_raise_df_above_n():
    x, y, w = [-5e39, -3.0001e39, -1e39], [0, 1, 1], [5e4, 4e3, 1]
    with pytest.warns(FitWarning, match="SEPARATED"):
        fit = basis_regression(
            x, y, BSplineBasis(df=8), family="negative_binomial", lam=1, weights=w
        )
    assert fit.df <= 3


def test_a_covariance_may_overflow():
    x = np.linspace(0, 1e-40, 25)
    fit = basis_regression(x, np.arange(25) % 3, PolynomialBasis(4, raw=True))
    assert fit.cov[-1, -1] == np.inf
    assert fit.summary()


def test_zero_standard_error_survives_an_overflowing_mean():
    assert LogLink().compute_response_errors(np.array([1e4]), np.zeros(1)) == 0
