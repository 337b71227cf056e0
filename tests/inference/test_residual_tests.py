"""False positive rate and power of the residual tests behind the notes in summaries."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import lissom
from lissom._glm.families import get_family
from lissom._inference.residual_tests import (
    compute_autocorrelation,
    compute_overdispersion,
    get_autocorrelation_notes,
    get_overdispersion_notes,
)

CURVE_COUNT = 2000


def get_starts(array):
    return np.arange(0, array.size + 1, array.shape[1])


def fit_counts(family, row_count, intercept, trials=1, eta_sd=0):
    """Return the arguments of `get_overdispersion_notes` for a batch of simulated curves."""
    rng, x = np.random.default_rng(0), np.linspace(0, 1, row_count)
    eta = rng.normal(intercept + 2 * x, eta_sd, (CURVE_COUNT, row_count))
    y = rng.poisson(np.exp(eta)) if family == "poisson" else rng.binomial(trials, expit(eta))
    y, weights = y / trials, np.full(row_count, trials)
    fit = lissom.basis_regression(x, y, lissom.PolynomialBasis(2), family=family, weights=weights)
    return y.ravel(), fit.fitted.ravel(), np.tile(weights, CURVE_COUNT), fit.df, get_starts(y)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::lissom.FitWarning")
@pytest.mark.parametrize("row_count", [16, 100])
@pytest.mark.parametrize(
    ("family", "intercept", "trials"),
    [
        ("poisson", -3, 1),
        ("poisson", 0, 1),
        ("poisson", 8, 1),
        ("binomial", -1, 1),
        ("binomial", -1, 2),
        ("binomial", -4, 30),
    ],
)
def test_overdispersion_false_positive_rate(family, row_count, intercept, trials):
    arguments = fit_counts(family, row_count, intercept, trials)
    p_value = compute_overdispersion(family == "binomial", *arguments).p_value
    assert np.mean(p_value < 1e-3) <= 0.003
    assert get_overdispersion_notes(get_family(family), *arguments) == []


@pytest.mark.slow
@pytest.mark.parametrize(("family", "trials"), [("poisson", 1), ("binomial", 40)])
def test_overdispersion_power(family, trials):
    y, mean, weights, df, _ = arguments = fit_counts(family, 100, 0, trials, eta_sd=0.6)
    test = compute_overdispersion(family == "binomial", *arguments)
    assert np.mean(test.p_value < 1e-3) > 0.9
    variance = mean * (1 - mean) if family == "binomial" else mean
    pearson = np.sum((weights * (y - mean) ** 2 / variance).reshape(-1, 100), axis=1)
    assert_allclose(test.estimate, pearson / (100 - df))
    assert "of 2,000 curves" in get_overdispersion_notes(get_family(family), *arguments)[0]
    assert get_overdispersion_notes(get_family("gamma"), *arguments) == []


@pytest.mark.parametrize("row_count", [16, 200])
@pytest.mark.parametrize("noise", ["normal", "heavy-tailed", "skewed", "heteroscedastic"])
def test_autocorrelation_false_positive_rate(row_count, noise):
    rng, shape = np.random.default_rng(0), (CURVE_COUNT, row_count)
    residuals = {
        "normal": rng.normal(size=shape),
        "heavy-tailed": rng.standard_t(2, shape),
        "skewed": rng.lognormal(size=shape),
        "heteroscedastic": rng.normal(0, np.geomspace(1, 100, row_count), shape),
    }[noise]
    residuals -= residuals.mean(axis=1, keepdims=True)
    assert get_autocorrelation_notes(residuals.ravel(), get_starts(residuals)) == []


@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_autocorrelation_of_moving_average(scale):
    noise = np.random.default_rng(0).normal(size=(50, 201))
    residuals = noise[:, 1:] + noise[:, :-1]
    expected = np.sum(residuals[:, 1:] * residuals[:, :-1], axis=1) / np.sum(residuals**2, axis=1)
    test = compute_autocorrelation(scale * residuals.ravel(), get_starts(residuals))
    assert_allclose(test.estimate, expected)
    assert (test.p_value < 1e-3).all()
    assert f"along t: lag-1 correlation {expected[0]:.3g}" in "".join(
        get_autocorrelation_notes(np.append(residuals[0], np.nan), order="t")
    )


def test_order_within_ties_is_not_autocorrelation():
    residuals = np.sort(np.random.default_rng(0).normal(size=(50, 20))).ravel()
    assert get_autocorrelation_notes(residuals)
    assert not get_autocorrelation_notes(residuals, x=np.repeat(np.arange(50.0), 20))


@pytest.mark.parametrize("values", [[], [np.nan], [0.0, 0.0, 0.0], [1.0]])
def test_degenerate_residuals_give_no_note(values):
    values = np.array(values)
    assert get_autocorrelation_notes(values, x=values) == []
    assert (
        get_overdispersion_notes(get_family("poisson"), values, values, np.ones(len(values)), 1.0)
        == []
    )
