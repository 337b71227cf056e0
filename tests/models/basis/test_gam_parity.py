"""`basis_regression` and `gam` search separately, and must find the same optimum."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from lissom import BSplineBasis, NaturalBasis, PolynomialBasis, Status, basis_regression, gam

CRITERIA = [
    (family, method)
    for family in ("gaussian", "binomial", "poisson", "gamma", "negative_binomial")
    for method in ("reml", "gcv")
    if (family, method) != ("negative_binomial", "gcv")
]


def simulate_curve(rng, family, row_count=200, level=3.0, theta=3.0):
    x = rng.random(row_count)
    eta = np.sin(6 * x)
    mean = level * np.exp(eta)
    match family:
        case "gaussian":
            return x, eta + rng.normal(0, 0.3, row_count)
        case "binomial":
            return x, rng.binomial(1, 1 / (1 + np.exp(-2 * eta)))
        case "poisson":
            return x, rng.poisson(mean)
    noisy_mean = mean * rng.gamma(theta, 1 / theta, row_count)
    return x, noisy_mean if family == "gamma" else rng.poisson(noisy_mean)


def fit_both(x, y, family, method="reml", **options):
    basis = NaturalBasis(knots=np.quantile(x, np.linspace(0, 1, 10))[1:-1])
    return (
        gam("y ~ s(x, k=10)", {"x": x, "y": y}, family=family, method=method, **options),
        basis_regression(x, y, basis, family=family, lam=method, **options),
    )


def assert_same_fit(model, curve):
    assert_allclose(model.lam["s(x)"], curve.lam, rtol=5e-3)
    assert_allclose(model.df, curve.df, atol=5e-3)
    assert_allclose(model.fitted, curve.fitted, atol=1e-3 * np.std(curve.fitted))
    assert_allclose(1 / model.theta, 1 / curve.theta, rtol=5e-3, atol=1e-3 / curve.fitted.max())


@pytest.mark.parametrize(("family", "method"), CRITERIA)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_penalised_fits_agree(family, method, weighted, seed):
    rng = np.random.default_rng(seed)
    x, y = simulate_curve(rng, family)
    options = {"weights": rng.uniform(0.3, 3, 200), "offset": rng.normal(0, 0.1, 200)}
    assert_same_fit(*fit_both(x, y, family, method, **(options if weighted else {})))


def test_unpenalised_fits_agree_on_theta():
    x, y = simulate_curve(np.random.default_rng(0), "negative_binomial", 60)
    model = gam("y ~ ns(x, df=4)", {"x": x, "y": y}, family="negative_binomial")
    curve = basis_regression(x, y, NaturalBasis(df=4), family="negative_binomial")
    assert_allclose(model.theta, curve.theta, rtol=2e-3)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("family", "theta"),
    [("poisson", None), ("negative_binomial", 20), ("negative_binomial", 1e20)],
)
def test_counts_of_1e12(family, theta, seed):
    x, y = simulate_curve(np.random.default_rng(seed), family, level=1e12, theta=theta)
    model, curve = fit_both(x, y, family)
    assert_same_fit(model, curve)
    if theta == 20:  # at this level, the counts are gamma distributed
        gamma = fit_both(x, y, "gamma")[1]
        assert_allclose([model.df, model.lam["s(x)"]], [gamma.df, gamma.lam * model.theta], 0.01)


@pytest.mark.parametrize("seed", range(10))
def test_theta_near_the_poisson_limit(seed):
    x, y = simulate_curve(np.random.default_rng(seed), "poisson")
    model, curve = fit_both(x, y, "negative_binomial")
    assert_same_fit(model, curve)
    assert model.status is curve.status is Status.OK
    assert model.theta > 10


@pytest.mark.parametrize("seed", range(3))
def test_small_weights_do_not_change_theta_of_a_line(seed):
    x, y = simulate_curve(np.random.default_rng(seed), "negative_binomial")
    line = basis_regression(x, y, PolynomialBasis(1), family="negative_binomial")
    for fit in fit_both(x, y, "negative_binomial", weights=np.full(200, 1e-6)):
        assert_allclose([fit.df, fit.theta], [2, line.theta], rtol=2e-3)


@pytest.mark.parametrize(("family", "method"), [each for each in CRITERIA if each[0] != "binomial"])
@pytest.mark.parametrize("rows", [[7], [7, 8, 9]])
@pytest.mark.parametrize("weight", [1e13, 1e60])
def test_dominant_weights_reach_their_limit(family, method, rows, weight):
    x, y = simulate_curve(np.random.default_rng(0), family, level=30)
    weights = np.ones(200)
    weights[rows] = 1e7  # too small to be capped
    expected = fit_both(x, y, family, method, weights=weights)[1]
    weights[rows] = weight
    model, curve = fit_both(x, y, family, method, weights=weights)
    assert_same_fit(model, expected)
    assert_allclose([model.sigma, curve.sigma], expected.sigma, rtol=1e-3)
    assert_same_fit(model, curve)


def test_conflicting_dominant_weights_keep_their_deviance():
    x, y = simulate_curve(np.random.default_rng(0), "gaussian")
    x[1], y[1], weights = x[0], y[0] + 1, np.where(np.arange(200) < 2, 1e10, 1)
    for fit in fit_both(x, y, "gaussian", weights=weights):
        assert_allclose(fit.deviance, 0.5e10, rtol=1e-4)


def simulate_oscillation(seed, family):
    """Few rows of a fast signal, for which REML often has a smooth and a rough minimum."""
    rng = np.random.default_rng(seed)
    x = rng.random(25)
    eta = rng.uniform(0.5, 1.5) * np.sin(rng.uniform(10, 25) * x)
    if family == "gaussian":
        return x, eta + rng.normal(0, 0.5, 25)
    mean = 20 * np.exp(eta) * rng.gamma(8, 1 / 8, 25)
    return x, mean if family == "gamma" else rng.poisson(mean)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::lissom.FitWarning")
@pytest.mark.parametrize("method", ["reml", "gcv"])
def test_searches_agree_on_nearly_separated_data(method):
    rng, pairs = np.random.default_rng(0), []
    for _ in range(60):
        x = rng.random(25)
        y = rng.logistic(size=25) < 3 * np.sin(rng.uniform(2, 20) * x)
        pairs.append(fit_both(x, y, "binomial", method))
    assert sum(abs(model.df - curve.df) > 0.05 for model, curve in pairs) <= 2
    assert min(curve.deviance for _, curve in pairs if curve.status is Status.OK) > 1


@pytest.mark.parametrize("family", ["gamma", "poisson"])
@pytest.mark.parametrize("weight", [1e13, 1e16])
def test_adjacent_dominant_weights_are_not_separation(family, weight):
    x, weights = np.linspace(0, 1, 200), np.ones(200)
    y = np.random.default_rng(0).gamma(100, 0.3, (10, 200)) * np.exp(np.sin(6 * x))
    weights[[70, 71]] = weight
    fit = basis_regression(x, y, NaturalBasis(df=5), family=family, weights=weights)
    assert (fit.status == Status.OK).all()
    assert_allclose(fit.fitted[:, 70:72], y[:, 70:72], rtol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("family", ["gaussian", "gamma", "negative_binomial"])
def test_searches_end_in_the_same_minimum(family):
    pairs = [fit_both(*simulate_oscillation(seed, family), family) for seed in range(100)]
    assert sum(abs(model.df - curve.df) > 0.05 for model, curve in pairs) <= 1


@pytest.mark.filterwarnings("ignore:The fit is SEPARATED")
@pytest.mark.parametrize("method", ["reml", "gcv"])
@pytest.mark.parametrize("row_count", [60, 150, 1000])
def test_data_that_a_curve_separates_are_not_fitted_by_a_line(row_count, method):
    x = np.random.default_rng(0).random(row_count)
    y = np.sin(9 * x) > 0
    model = gam("y ~ s(x)", {"x": x, "y": y}, family="binomial", method=method)
    curve = basis_regression(x, y, BSplineBasis(df=12), family="binomial", lam=method)
    assert np.mean((model.fitted > 0.5) == y) > 0.93
    assert np.mean((curve.fitted > 0.5) == y) > 0.93
