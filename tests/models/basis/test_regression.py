"""Least squares on a basis."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import lissom
from lissom import (
    BSplineBasis,
    FunctionBasis,
    NaturalBasis,
    PolynomialBasis,
    StepBasis,
    TruncatedPowerBasis,
    basis_regression,
)
from tests.basis.test_matrices import BASIS_FACTORIES
from tests.synthetic_data import Y0, U, make_curve, make_curves

AGES = [25, 50, 80]
CUBIC = [87.1928256, 119.412537, 77.0998564], [2.01172932, 1.18667587, 16.786914]


@pytest.mark.parametrize(
    ("basis", "values", "errors"),
    [
        (
            PolynomialBasis(4),
            [88.4737963, 119.570131, 81.5710505],
            [1.66232908, 1.1303627, 13.6296418],
        ),
        (BSplineBasis([25, 40, 60]), *CUBIC),
        (TruncatedPowerBasis([25, 40, 60]), *CUBIC),
        (
            NaturalBasis(df=4),
            [86.7392071, 119.634144, 95.8846679],
            [1.68233025, 1.17754699, 8.39517859],
        ),
    ],
)
def test_matches_r_on_wages(wage, basis, values, errors):
    fit = basis_regression("age", "wage", basis, data=wage)
    assert_allclose([fit(AGES), fit.se(AGES)], [values, errors], rtol=1e-7)


def test_wage_coefficients(wage):
    fit = basis_regression("age", "wage", PolynomialBasis(4), data=wage)
    assert_allclose(fit.coef, [111.703608, 447.067853, -478.315806, 125.521686, -77.911181])
    steps = basis_regression("age", "wage", StepBasis(4), data=wage)
    assert_allclose(steps.coef, [94.158392, 23.9331495, 23.8857322, 7.6405917])
    assert steps.basis(wage.age).sum(axis=0).tolist() == [1316, 862, 72]
    assert NaturalBasis(df=4).fit(wage.age).knots.tolist() == [33.75, 42, 51]
    assert "poly4" in fit.summary()


@pytest.mark.parametrize(
    "make_basis", [*BASIS_FACTORIES, lambda **options: FunctionBasis([np.sin, np.exp], **options)]
)
@pytest.mark.parametrize("intercept", [False, True])
def test_matches_least_squares_on_the_named_columns(make_basis, intercept):
    x, y = make_curve("random", 150)
    w = np.linspace(1, 3, 150)
    fit = basis_regression(x, y + 5, make_basis(intercept=intercept), weights=w, offset=x**5)

    def build_matrix(points):
        return (
            fit.basis(points)
            if intercept
            else sm.add_constant(fit.basis(points), has_constant="add")
        )

    expected = sm.WLS(y + 5 - x**5, build_matrix(x), w).fit()
    assert_allclose(fit.coef, expected.params, rtol=1e-8)
    assert_allclose(fit.cov, expected.cov_params(), rtol=1e-7, atol=1e-12)
    assert_allclose(fit.residuals, expected.resid, atol=1e-10)
    assert_allclose([fit.deviance, fit.aic], [expected.ssr, expected.aic + 2])
    assert_allclose([fit.statistic, fit.p_value], [expected.fvalue, expected.f_pvalue], rtol=1e-6)
    points = np.linspace(-0.2, 1.2, 9)  # each basis extrapolates by its own columns
    assert_allclose(
        np.transpose(fit.interval(points)),
        expected.get_prediction(build_matrix(points)).conf_int(),
        rtol=1e-7,
    )


@pytest.mark.parametrize("make_basis", BASIS_FACTORIES)
def test_to_scipy_is_the_same_curve(make_basis):
    fit, points = basis_regression(U, Y0, make_basis()), np.linspace(0, 1, 77) + 1e-3
    assert_allclose(fit.to_scipy()(points), fit(points), atol=1e-12)


def test_knots_with_no_data_between_them():
    x = np.concatenate([np.linspace(0, 0.2, 30), np.linspace(0.8, 1, 30)])
    for make_basis in (BSplineBasis, TruncatedPowerBasis):
        fit = basis_regression(x, x**2, make_basis(np.linspace(0, 1, 11)[1:-1]))
        assert_allclose(fit(U), U**2, atol=1e-6)
        assert_allclose(fit.fitted, x**2, atol=1e-12)
        assert fit.se(0.5) == np.inf
        assert np.all(fit.se(x) < 1e-10)
        assert fit.df == 10


def test_an_empty_bin_lies_between_its_neighbours():
    fit = basis_regression([0, 0.5, 2, 2.5], [1, 3, 5, 7], StepBasis([1, 2]))
    assert_allclose(fit([0, 1.5, 2]), [2, 4, 6])
    assert_allclose(fit.se([0, 1.5, 2]), [1, np.inf, 1])
    assert np.isinf(fit.cov.diagonal()).tolist() == [False, True, False]


@pytest.mark.parametrize("basis", [PolynomialBasis(3), PolynomialBasis(6, raw=True)])
def test_powers_of_large_numbers(basis):
    years = np.arange(1990, 2021, dtype=np.int32)
    y = (years - 2000.0) ** 3 - years
    assert_allclose(basis_regression(years, y, basis).fitted, y, atol=1e-9)


def test_a_group_in_a_narrow_subrange_keeps_its_degree():
    x = np.concatenate([U, 1e3 + U])
    fit = basis_regression(x, np.tile(Y0, 2), PolynomialBasis(3), by=x > 10)
    single_fit = basis_regression(U, Y0, PolynomialBasis(3))
    assert_allclose(fit.fitted, np.tile(single_fit.fitted, 2), atol=1e-4)
    assert_allclose(fit[True].se(1e3 + U), single_fit.se(U), rtol=1e-4)


@pytest.mark.parametrize("lam", [1e-9, 1e-4, 10, np.inf])
def test_a_natural_basis_on_every_x_is_the_smoothing_spline(lam):
    x, y = make_curve("even", 40)
    fit, expected = (
        basis_regression(x, y, NaturalBasis(x[1:-1]), lam=lam),
        lissom.smoothing_spline(x, y, lam=lam),
    )
    assert_allclose([fit.fitted, fit.leverage], [expected.fitted, expected.leverage], atol=1e-10)
    assert_allclose([fit.df, fit.loocv, fit.gcv], [expected.df, expected.loocv, expected.gcv])


@pytest.mark.parametrize("criterion", ["reml", "gcv"])
def test_selected_lam_matches_the_smoothing_spline(criterion):
    x, y = np.linspace(0, 1, 40), make_curves(30, 40)[1]
    fit = basis_regression(x, y, NaturalBasis(x[1:-1]), lam=criterion)
    assert_allclose(fit.df, lissom.smoothing_spline(x, y, lam=criterion).df, atol=0.01)
    refit = basis_regression(x, y, fit.basis, lam=fit.lam)
    assert_allclose(refit.fitted, fit.fitted, atol=1e-12)


def test_only_splines_have_a_penalty():
    with pytest.raises(ValueError, match="needs a spline basis"):
        basis_regression(U, Y0, StepBasis(4), lam=1)
