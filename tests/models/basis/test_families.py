"""Logistic, count and gamma regression."""

import warnings
from functools import partial
from typing import get_args

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from lissom import (
    BSplineBasis,
    FitWarning,
    InputError,
    NaturalBasis,
    PolynomialBasis,
    Status,
    basis_regression,
)
from lissom._glm.families import FAMILIES
from lissom._typing import FamilyName
from tests.references import load_reference
from tests.synthetic_data import U

R = load_reference("bases")
NATURAL = NaturalBasis(df=4)


def fit_reference_data(family, **options):
    return basis_regression(
        "t", family, NATURAL, family=family, weights="w", offset="offset", data=R["data"], **options
    )


@pytest.mark.parametrize("family", R["fits"])
def test_matches_r(family):
    fit, expected = fit_reference_data(family), R["fits"][family]
    assert_allclose(fit.coef, expected["coef"], rtol=1e-6)
    assert_allclose(np.sqrt(fit.cov.diagonal()), expected["se"], rtol=1e-6)
    assert_allclose(fit.deviance, expected["deviance"], rtol=1e-6)
    assert_allclose(fit.leverage, expected["leverage"], rtol=1e-6)
    gain = (expected["null_deviance"] - expected["deviance"]) / fit.sigma**2
    fixed = fit_reference_data(family, theta=fit.theta) if family == "negative_binomial" else fit
    assert_allclose(fixed.statistic, gain / (4 if FAMILIES[family].has_scale else 1), rtol=1e-6)
    if family != "gamma":  # there R counts weights as repeats, and not as precisions
        assert_allclose(fit.aic, expected["aic"])
    if family == "negative_binomial":
        assert_allclose(fit.theta, expected["theta"], rtol=1e-6)
        assert_allclose(fixed.coef, fit.coef)
    assert_allclose(fit(data=R["data"], offset="offset"), fit.fitted)


@pytest.mark.parametrize("family", R["fits"])
def test_the_terms_are_derivatives_of_the_deviance(family):
    y, eta = np.array(R["data"][family], float), np.linspace(-4, 4, 120)
    low, mid, high = (
        FAMILIES[family].compute_deviance_terms(y, eta + step, 1.7) for step in (-1e-5, 0, 1e-5)
    )
    assert_allclose(mid.score, (low.deviance - high.deviance) / 4e-5, rtol=1e-6, atol=1e-8)
    assert_allclose(mid.observed, (low.score - high.score) / 2e-5, rtol=1e-6)


def test_family_names_match_the_public_type():
    assert set(get_args(FamilyName.__value__)) == set(FAMILIES)


@pytest.mark.parametrize("family", [FAMILIES[name] for name in R["fits"]], ids=R["fits"])
def test_capabilities_match_the_kernel(family):
    y, eta = np.array(R["data"][family.name], float), np.linspace(-4, 4, 120)
    terms, other_theta = (family.compute_deviance_terms(y, eta, theta) for theta in (1.7, 5))
    assert family.has_canonical_link == np.allclose(terms.observed, terms.expected)
    assert family.has_theta != np.allclose(terms.deviance, other_theta.deviance)
    assert family.is_least_squares == np.allclose(terms.deviance, (y - eta) ** 2)
    mean = family.link.apply_inverse(eta)
    assert_allclose(family.compute_deviance_terms(mean, eta, 1.7).score, 0, atol=1e-12)
    assert_allclose(family.link.shift_mean(mean, 0.3), family.link.apply_inverse(eta + 0.3))


def test_the_summary_of_one_slope_reports_the_p_value_of_the_curve():
    fit = basis_regression(range(8), [0, 1, 0, 2, 1, 3, 2, 5], PolynomialBasis(1), family="poisson")
    (slope_row,) = (line for line in str(fit.summary()).splitlines() if "poly1" in line)
    assert_allclose(float(slope_row.split()[-1]), fit.p_value, rtol=0.01)


def test_the_negative_binomial_deviance_at_a_mean_that_overflows():
    deviance = (
        FAMILIES["negative_binomial"]
        .compute_deviance_terms(np.array([5.0]), np.array([1000.0]), 1.0)
        .deviance
    )
    assert_allclose(deviance, 2 * (5 * (np.log(5) - 1000) - 6 * (np.log(6) - 1000)))


@pytest.mark.parametrize("n", [20, 100])
def test_theta_of_spike_curves_is_the_global_optimum(n):
    rng = np.random.default_rng(0)
    y = rng.poisson(2, (200, n))
    y[np.arange(200), rng.integers(3, n - 3, 200)] = 10 ** rng.integers(1, 6, 200)
    fit = partial(basis_regression, range(n), y, BSplineBasis(df=5), family="negative_binomial")
    with warnings.catch_warnings(action="ignore", category=FitWarning):
        grid, estimated = [fit(theta=theta) for theta in np.geomspace(0.1, 10, 9)], fit()
    diverged = grid[0].fitted.max(axis=1) > 20 * y.max(axis=1)
    assert_array_equal(estimated.status, np.where(diverged, Status.SEPARATED, Status.OK))
    best = np.min([each.aic + 2 for each in grid], axis=0)
    assert np.all(estimated.aic[~diverged] <= best[~diverged] + 1e-6)


def test_logistic_regression_matches_r_on_wages(wage):
    fit = basis_regression(wage.age, wage.wage > 250, PolynomialBasis(4), family="binomial")
    ages, link = [25, 50, 80], np.array([-8.03107878, -3.46019416, -15.5026818])
    errors = np.array([1.73241257, 0.187435809, 8.2550715])
    assert_allclose(
        [fit(ages, scale="link"), fit.se(ages, scale="link")], [link, errors], rtol=1e-6
    )
    upper = stats.logistic.cdf(link + stats.norm.ppf(0.975) * errors)
    assert_allclose(fit.interval(ages).upper, upper, rtol=1e-5)
    assert_allclose(fit.se(ages), errors * stats.logistic.pdf(link), rtol=1e-5)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize("nu", [1, 2, 3])
def test_derivatives_of_the_mean(family, nu):
    fit, x = fit_reference_data(family), np.array([0.1, 0.4, 0.9])
    assert_allclose(fit(x, nu), (fit(x + 1e-6, nu - 1) - fit(x - 1e-6, nu - 1)) / 2e-6, rtol=1e-6)


@pytest.mark.parametrize("labels", [["no", "yes"], [1, 2], [-1.0, 1.0], [False, True]])
def test_two_labels(labels):
    success = np.random.default_rng(0).random(100) < U
    y = pd.Series([*(labels[int(each)] for each in success[:-1]), None])
    expected = basis_regression(U[:-1], success[:-1] * 1.0, NATURAL, family="binomial")
    assert_allclose(basis_regression(U, y, NATURAL, family="binomial").coef, expected.coef)


@pytest.mark.parametrize(
    "basis", [PolynomialBasis(1), PolynomialBasis(4), NATURAL, BSplineBasis(df=9)]
)
def test_separation(basis):
    with pytest.warns(FitWarning, match="SEPARATED"):
        fit = basis_regression(U, U > 0.5, basis, family="binomial")
    assert fit.status is Status.SEPARATED
    assert_allclose(fit.fitted, U > 0.5, atol=1e-6)
    assert np.isfinite([fit(U, scale="link"), *fit.interval(U)]).all()


@pytest.mark.parametrize("lam", [0, "reml"])
def test_genes_from_a_sparse_matrix(lam):
    rng = np.random.default_rng(0)
    time, size = rng.random(400), rng.normal(0, 0.4, 400)
    mean = np.exp(size + 1 + np.sin(6 * time) * (np.arange(60) < 20)[:, None])
    counts = rng.negative_binomial(3, 3 / (3 + mean))
    counts[57], counts[58], counts[59, 0] = rng.binomial(4, 0.5, 400), 0, -1
    size[7] = np.nan
    options = {"family": "negative_binomial", "lam": lam}
    with pytest.warns(FitWarning, match="1 NON_FINITE.*1 SEPARATED"):
        fit = basis_regression(
            time, scipy.sparse.csc_array(counts.T), NATURAL, axis=0, offset=size, **options
        )
    assert (fit.status[58], fit.p_value[58], fit.theta[57]) == (Status.SEPARATED, 1, np.inf)
    assert fit.p_value[:20].max() < 1e-20
    assert np.mean(fit.p_value[20:57] < 0.05) < 0.12
    assert 2.7 < np.median(fit.theta[:57]) < 3.4
    has_offset = ~np.isnan(size)
    single_fit = basis_regression(
        time[has_offset], counts[3, has_offset], NATURAL, offset=size[has_offset], **options
    )
    assert_allclose(fit.coef[3], single_fit.coef, rtol=1e-6)
    assert_array_equal(fit[3].plot().lines[0].get_ydata() > 0, True)


@pytest.mark.parametrize("family", ["binomial", "poisson", "gamma"])
def test_gcv_minimises_its_definition(family):
    def compute_score(lam):
        fit = basis_regression(
            "t", family, BSplineBasis(df=12), family=family, weights="w", data=R["data"], lam=lam
        )
        gcv, ubre = fit.deviance / (120 - fit.df) ** 2, fit.deviance + 2 * fit.df
        return fit.lam, gcv if family == "gamma" else ubre

    lam, best = compute_score("gcv")
    scores = [compute_score(lam * factor)[1] for factor in (1e-3, 0.1, 0.9, 1.1, 10, 1e3)]
    assert best <= min(scores) * (1 + 1e-4)


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (U - 1, {"family": "poisson"}, "counts of 0 or more, but y has -1"),
        (U, {"family": "gamma"}, "positive values, but y has 0"),
        (3 * U, {"family": "binomial"}, "proportions.* has 3"),
        (list("abcd") * 25, {"family": "binomial"}, "two labels, but y has 4"),
        (U, {"family": "logit"}, "family must be one of"),
        (U, {"theta": 2}, "theta requires"),
        (U, {"offset": np.where(U > 0.5, -np.inf, 0)}, "offset must be finite.*position 50"),
    ],
)
def test_invalid_arguments_raise_input_error(y, options, message):
    with pytest.raises(InputError, match=message):
        basis_regression(U, y, NATURAL, **options)
