"""The GAM's design, criterion and search."""

import pickle
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize_scalar

from lissom import FitWarning, NaturalBasis, Status, basis_regression, gam
from lissom._glm.families import FAMILIES
from lissom._input.frames import Table
from lissom._models.gam.design import build_design
from lissom._models.gam.formula.parser import parse_formula
from lissom._models.gam.observations import read_complete_rows
from lissom._models.gam.solver.estimation import fit_responses
from lissom._models.gam.terms.construction import build_terms
from lissom._run.threads import Runner

FORMULA = "y ~ s(x, k=8) + te(z, u, k=3) + g"
RUNNER = Runner(1, False)
FAMILY_NAMES = ("gaussian", "binomial", "poisson", "gamma", "negative_binomial")


def simulate_covariates(rng):
    x, z, u = rng.random((3, 150))
    return {"x": x, "z": z, "u": u, "g": np.arange(150) % 3 == 0, "w": rng.uniform(0.5, 2, 150)}


def simulate_response(rng, family, eta):
    match family:
        case "gaussian":
            return rng.normal(eta, 0.5)
        case "binomial":
            return 1.0 * (rng.logistic(2 * eta) > 0)
        case "gamma":
            return rng.gamma(4, np.exp(eta))
    mean = np.exp(eta + 1) * (1 if family == "poisson" else rng.gamma(3, 1 / 3, len(eta)))
    return 1.0 * rng.poisson(mean)


def build_test_design(data, formula=FORMULA, weights="w", allow_elimination=True):
    formula = parse_formula(formula)
    frame, weights, _ = read_complete_rows(formula, Table(data | {"y": data["x"]}), weights, None)
    built = build_terms(formula, frame, RUNNER)
    return build_design(*built, weights, frame.size, RUNNER, allow_elimination)


@pytest.mark.slow
def test_responses_share_a_design_without_changing_it():
    rng = np.random.default_rng(0)
    data = simulate_covariates(rng)
    data["w"][0] = 1e13  # a dominant weight
    design = build_test_design(data)
    snapshot = pickle.dumps([design.penalties, design.sums, design.weights])
    responses = [
        (name, simulate_response(rng, name, np.sin(6 * data["x"]))) for name in FAMILY_NAMES
    ]
    responses.append(("binomial", 1.0 * data["g"]))  # separated, which adds a ridge
    for family, y in responses[::-1]:
        y.flags.writeable = False
        estimates = fit_responses(design, y[None], FAMILIES[family], "reml", RUNNER)
        with warnings.catch_warnings(action="ignore", category=FitWarning):
            expected = gam(FORMULA, data | {"y": y}, family=family, weights="w")
        assert_array_equal(estimates.beta[0], expected._model.beta)
    assert pickle.dumps([design.penalties, design.sums, design.weights]) == snapshot


def compute_dense_score(design, y, family, method, rho):
    """The criterion by its definition, with dense matrices and IRLS to convergence."""
    x = np.column_stack(
        [design.matrix.multiply_coefficients(e) for e in np.eye(design.matrix.size)]
    )
    penalty, w, (row_count, size) = design.penalties.compute_diagonal(rho), design.weights, x.shape
    beta = np.zeros(size)
    beta[0] = np.log(y.mean()) * (family.link.name == "log")
    for _ in range(15):
        terms = family.compute_deviance_terms(y, x @ beta)
        hessian = x.T * (w * terms.observed) @ x + np.diag(penalty)
        beta += np.linalg.solve(hessian, x.T @ (w * terms.score) - penalty * beta)
    deviance, is_penalised = w @ terms.deviance, penalty > 0
    if method == "gcv":
        gram = x.T * (w * terms.expected) @ x
        df = np.trace(np.linalg.solve(gram + np.diag(penalty), gram))
        if family.has_scale:
            return row_count * np.log(deviance / (row_count - df) ** 2)
        return deviance + 2 * df
    integrated = is_penalised | (method == "reml")
    score = np.linalg.slogdet(hessian[integrated][:, integrated])[1]
    score -= np.log(penalty[is_penalised]).sum()
    deviance += penalty @ beta**2
    if not family.has_scale:
        return score + deviance

    def compute_misfit(log_scale):
        scale = np.exp(log_scale)
        saturated = family.compute_saturated_log_likelihood(y, w, scale, np.inf).sum()
        return deviance / scale - 2 * saturated - np.sum(integrated & ~is_penalised) * log_scale

    return score + minimize_scalar(compute_misfit).fun


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson", "gamma"])
@pytest.mark.parametrize("method", ["reml", "ml", "gcv"])
@pytest.mark.parametrize("formula", [FORMULA, "y ~ s(x, k=8) + g"])
def test_rho_minimises_the_criterion(family, method, formula):
    rng = np.random.default_rng(1)
    data = simulate_covariates(rng)
    y = simulate_response(rng, family, np.sin(6 * data["x"]) + np.sin(5 * data["z"]) * data["u"])
    design, family = build_test_design(data, formula), FAMILIES[family]
    (rho,) = fit_responses(design, y[None], family, method, RUNNER).rho
    score = compute_dense_score(design, y, family, method, rho)
    for step in 0.05 * np.eye(len(rho)):
        up, down = (compute_dense_score(design, y, family, method, rho + s) for s in (step, -step))
        assert abs(up - down) / 0.1 < 0.01
        assert min(up, down) > score - 1e-4


@pytest.mark.parametrize("noise", [1e-1, 1e-4, 1e-9])
def test_least_squares_keeps_the_digits_of_a_small_deviance(noise):
    rng = np.random.default_rng(0)
    x = rng.random(200)
    residuals = noise * rng.standard_normal(200)
    fit, expected = (
        gam("y ~ s(x, lam=1e-3)", {"x": x, "y": y}) for y in (x + residuals, residuals)
    )
    assert_allclose(fit.deviance, expected.deviance, rtol=max(1e-11, 1e-14 / noise))


def test_restart_finds_the_lower_of_two_reml_minima():
    rng = np.random.default_rng(0)
    a, b, c, d = rng.random((4, 1000))
    y = rng.logistic(size=1000) < np.sin(6 * a) + 4 * (b - 0.5) ** 2 + c - 1
    formula = "y ~ " + " + ".join(f"s({name}, k=10)" for name in "abcd")
    fit = gam(formula, {"a": a, "b": b, "c": c, "d": d, "y": y}, family="binomial")
    assert fit.edf["s(d)"] < 1.01  # d has no effect; a local search ends at an edf of 3.7


def test_boundary_of_separation_is_not_preferred_to_a_close_minimum():
    rng = np.random.default_rng(11)
    x = rng.random(25)
    y = rng.logistic(3 * np.sin(12 * x)) > 0
    basis = NaturalBasis(knots=np.quantile(x, np.linspace(0, 1, 10))[1:-1])
    model = gam("y ~ s(x, k=10)", {"x": x, "y": y}, family="binomial", method="gcv")
    assert_allclose(model.df, basis_regression(x, y, basis, family="binomial", lam="gcv").df, 0.01)


@pytest.mark.slow
@pytest.mark.parametrize(("row_count", "method"), [(40, "reml"), (2000, "gcv")])
def test_data_that_a_smooth_separates_are_not_underfitted(row_count, method):
    x, z = np.random.default_rng(1).random((2, row_count))
    data = {"x": x, "z": z, "y": np.sin(9 * x) > 0}
    with warnings.catch_warnings(action="ignore", category=FitWarning):
        fit = gam("y ~ s(x, k=10) + s(z, k=6)", data, family="binomial", method=method)
    assert fit.status is Status.SEPARATED or fit.deviance < 0.5 * row_count


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "method"), [(104, "reml"), (17, "gcv"), (84, "gcv")])
@pytest.mark.parametrize("option", ["", ", df=3"])
def test_search_of_several_penalties_stops_before_separation(seed, method, option):
    rng = np.random.default_rng(seed)
    x, z, u = rng.random((3, rng.choice([16, 24, 24, 40, 60])))
    data = {"x": x, "z": z, "u": u, "y": rng.logistic(rng.choice([0, 1, 3]) * np.sin(6 * x)) > 0}
    fit = gam(f"y ~ s(x, k=6) + s(z, k=5{option}) + u", data, family="binomial", method=method)
    assert fit.status is Status.OK
    assert fit.deviance > (1 if method == "reml" else 1.9 * fit.df)
    assert not option or fit.edf["s(z)"] == pytest.approx(3, abs=0.01)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::lissom.FitWarning")
@pytest.mark.parametrize("formula", ["y ~ s(x, k=10)", "y ~ s(x) + s(z)"])
@pytest.mark.parametrize("method", ["reml", "gcv"])
def test_small_binary_fits_with_status_ok_are_not_separated(formula, method):
    rng, fits = np.random.default_rng(0), []
    for row_count in 12 * [30, 50, 80]:
        x, z = rng.random((2, row_count))
        y = rng.logistic(rng.uniform(3, 5) * np.sin(rng.uniform(8, 20) * x)) > 0
        fits.append(gam(formula, {"x": x, "z": z, "y": y}, family="binomial", method=method))
    valid_fits = [fit for fit in fits if fit.status is Status.OK]
    assert len(valid_fits) >= 34
    assert max(abs(fit.predict(scale="link")).max() for fit in valid_fits) < 700
    assert min(fit.deviance for fit in valid_fits) > 0.5


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::lissom.FitWarning")
@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize("method", ["reml", "gcv"])
def test_single_smooth_matches_basis_regression_in_small_samples(family, method):
    rng, mismatch_count = np.random.default_rng(0), 0
    for row_count in 20 * [20, 30, 50, 80, 150]:
        x = rng.random(row_count)
        y = simulate_response(rng, family, rng.uniform(0.3, 2) * np.sin(rng.uniform(2, 20) * x))
        basis = NaturalBasis(knots=np.quantile(x, np.linspace(0, 1, 10))[1:-1])
        model = gam("y ~ s(x, k=10)", {"x": x, "y": y}, family=family, method=method)
        curve = basis_regression(x, y, basis, family=family, lam=method)
        mismatch_count += abs(model.df - curve.df) > 0.05 or model.status is not curve.status
    assert mismatch_count <= 3
