"""Basis regressions with `shape` and `bounds`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

import lissom
from tests.oracles.dense_qp import assert_constraints_hold, build_problem, solve_least_squares

X = np.linspace(0, 1, 80)
KNOTS = np.linspace(0, 1, 7)
BASIS = lissom.BSplineBasis(KNOTS[1:-1])
FAMILIES = "gaussian", "binomial", "poisson", "gamma", "negative_binomial"


def draw_response(family, eta):
    rng, mean = np.random.default_rng(0), np.exp(eta)
    return {
        "gaussian": rng.normal(eta, 0.3),
        "binomial": rng.binomial(1, expit(eta)),
        "poisson": rng.poisson(mean),
        "gamma": rng.gamma(5, mean / 5),
        "negative_binomial": rng.negative_binomial(2, 2 / (2 + mean)),
    }[family]


@pytest.mark.parametrize("lam", [0, 1e-3])
@pytest.mark.parametrize("shape", ["convex", "increasing"])
@pytest.mark.parametrize("family", FAMILIES)
def test_the_fit_is_a_fixed_point_of_dense_constrained_scoring(family, shape, lam):
    y = draw_response(family, np.sin(7 * X) + X)
    fit = lissom.basis_regression(X, y, BASIS, family=family, lam=lam, shape=shape)
    eta, mean = fit(X, scale="link"), fit.fitted
    derivative = {"gaussian": 1 + 0 * X, "binomial": mean * (1 - mean)}.get(family, mean)
    variance = mean**2 if family == "gamma" else derivative
    if family == "negative_binomial":
        variance = mean + mean**2 / fit.theta
    problem, working_y = build_problem(KNOTS, shape), eta + (y - mean) / derivative
    expected = solve_least_squares(problem, X, working_y, derivative**2 / variance, lam)
    assert_allclose(eta, problem.basis(X) @ expected, atol=1e-6 if shape == "convex" else 5e-3)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(
    ("basis", "lam"),
    [
        (lissom.BSplineBasis(df=12), "reml"),
        (lissom.NaturalBasis(df=5), 0),
        (lissom.BSplineBasis(df=5, degree=1), 0),
        (lissom.BSplineBasis([0.5] * 4, boundary=(0.1, 0.9)), 0),
        (lissom.PolynomialBasis(4), 0),
        (lissom.StepBasis(4), 0),
    ],
    ids=["penalised", "natural", "linear", "discontinuous", "polynomial", "step"],
)
def test_constraints_hold_at_every_x(basis, lam, family):
    y = draw_response(family, np.tile(np.sin(5 * X) / 2, (3, 1)))
    for constraints in {"shape": "decreasing"}, {"shape": "concave"}, {"bounds": (0.3, 0.55)}:
        fit = lissom.basis_regression(X, y, basis, family=family, lam=lam, **constraints)
        assert_constraints_hold(fit, X, **constraints)


def test_bounds_constrain_the_coefficients_and_not_only_the_predictions():
    y = draw_response("gaussian", 5 + np.sin(7 * X))
    fit = lissom.basis_regression(X, y, BASIS, bounds=(4.5, 5.5))
    problem = build_problem(KNOTS, bounds=(4.5, 5.5))
    expected = problem.basis(X) @ solve_least_squares(problem, X, y, np.ones(len(X)), 0)
    assert_allclose(fit.coef[0] + fit.basis(X) @ fit.coef[1:], expected, atol=3e-3)


def test_the_leverage_averages_the_constrained_and_unconstrained_derivatives():
    y = draw_response("gaussian", np.sin(7 * X))
    fit = lissom.basis_regression(X, np.vstack([y, y + 1e-6 * np.eye(80)]), BASIS, shape="convex")
    derivatives = (fit.fitted[1:] - fit.fitted[0]).diagonal() / 1e-6
    expected = (derivatives + lissom.basis_regression(X, y, BASIS).leverage) / 2
    assert_allclose(fit.leverage[0], expected, atol=1e-5)
    assert_allclose(fit.df[0], expected.sum(), atol=1e-4)


def test_unidentified_coefficients_do_not_prevent_convergence():
    x, y = (
        np.repeat(10.0 ** np.arange(-3, 4), 3),
        draw_response("gaussian", np.sin(X[::-1][:21] * 20)),
    )
    for constraints in {"shape": "increasing"}, {"bounds": (-0.3, 0.5)}:
        fit = lissom.basis_regression(x, y, lissom.BSplineBasis(df=10), **constraints)
        assert_constraints_hold(fit, x, **constraints)


def test_a_monotone_fit_with_unordered_coefficients_is_unchanged():
    y, basis = (X - 0.47) ** 3 + 1e-9 * X, lissom.BSplineBasis(df=3)
    free = lissom.basis_regression(X, y, basis)
    assert (np.diff(free.coef[1:]) < 0).any()
    assert_array_equal(lissom.basis_regression(X, y, basis, shape="increasing").coef, free.coef)


@pytest.mark.slow
@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
def test_a_true_shape_reduces_the_error_and_keeps_the_coverage(family):
    truth = 3 * np.maximum(2 * X - 1, 0) ** 2 - 0.5
    y = draw_response(family, np.tile(truth, (300, 1)))
    fit, free = (
        lissom.basis_regression(X, y, BASIS, family=family, lam="reml", shape=shape)
        for shape in ("increasing", None)
    )
    error, free_error = (
        np.median(np.mean((each(X, scale="link") - truth) ** 2, 1)) for each in (fit, free)
    )
    assert error < free_error
    lower, upper = fit.interval(X, scale="link")
    assert 0.9 < np.mean((lower <= truth) & (truth <= upper)) < 0.99


@pytest.mark.parametrize(
    ("basis", "options", "message"),
    [
        (lissom.FunctionBasis([np.sin]), {"shape": "convex"}, "shape .* FunctionBasis"),
        (lissom.BSplineBasis(df=4, period=1), {"shape": "convex"}, "shape .* period"),
        (BASIS, {"family": "binomial", "bounds": (1, 2)}, "bounds.*binomial"),
        (BASIS, {"family": "poisson", "bounds": (None, 0)}, "bounds.*poisson"),
    ],
)
def test_an_error_names_both_arguments(basis, options, message):
    with pytest.raises(lissom.InputError, match=message):
        lissom.basis_regression(X, X > 0.5, basis, **options)
