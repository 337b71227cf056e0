"""Additive models with `s(x, shape=...)`."""

import io

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.interpolate import CubicSpline
from scipy.optimize import LinearConstraint, minimize
from scipy.special import expit

import lissom
from tests.oracles.dense_qp import build_problem, list_signs
from tests.references import load_reference

KNOTS = np.linspace(0, 1, 8)
GRID = np.linspace(-0.5, 1.5, 2001)


def make_data(family="gaussian", row_count=300, seed=0):
    rng = np.random.default_rng(seed)
    x, z = np.linspace(0, 1, row_count), rng.random(row_count)
    mean = np.exp(eta := np.sin(7 * x) / 2 + x + z / 2)
    y = {
        "binomial": rng.binomial(1, expit(3 * eta - 2)),
        "quasi_binomial": rng.binomial(9, expit(eta - 1)) / 9,
        "beta": rng.beta(9 * expit(eta - 1), 9 * expit(1 - eta)),
        "gamma": rng.gamma(9, mean / 9),
        "negative_binomial": rng.negative_binomial(5, 5 / (5 + mean)),
        "gaussian": rng.normal(eta, 0.3),
        "student_t": eta + 0.2 * rng.standard_t(4, row_count),
    }.get(family, rng.poisson(mean))
    return {"x": x, "z": z, "y": y, "g": np.where(z > 0.5, "a", "b")}


def assert_shape_holds(values, shape):
    for nu, sign in list_signs(shape):
        assert (sign * np.diff(values, nu)).min() > -1e-10 * (1 + np.ptp(values))


def solve_dense_problem(data, shape, target, w, lam):
    """Fit a natural spline, by its values at the knots, and a slope in z."""
    problem = build_problem(KNOTS, shape)
    natural = CubicSpline(KNOTS, np.eye(len(KNOTS)), bc_type="natural")(data["x"])
    mapping = np.pad(np.linalg.lstsq(problem.basis(data["x"]), natural)[0], ((0, 0), (0, 1)))
    design, normals = np.c_[natural, data["z"]], (problem.normals @ mapping).round(12)
    hessian = design.T * w @ design + lam * mapping.T @ problem.penalty @ mapping
    inverse_root = np.linalg.inv(np.linalg.cholesky(hessian)).T
    centre = (w * target) @ design @ inverse_root
    result = minimize(
        lambda point: (np.sum((point - centre) ** 2) / 2, point - centre),
        np.zeros(len(centre)),
        jac=True,
        method="SLSQP",
        constraints=LinearConstraint(normals @ inverse_root, -1e-10),
        tol=1e-12,
    )
    return design @ inverse_root @ result.x


@pytest.mark.parametrize("shape", ["increasing", "convex", ("increasing", "concave")], ids=str)
@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson", "gamma"])
def test_the_fit_is_a_fixed_point_of_dense_constrained_scoring(family, shape):
    data = make_data(family)
    formula = f"y ~ s(x, knots={KNOTS.tolist()}, lam=0.01, shape={shape!r}) + z"
    fit = lissom.gam(formula, data, family=family)
    eta, mean = fit.predict(data, scale="link"), fit.fitted
    derivative = {"gaussian": 1 + 0 * mean, "binomial": mean * (1 - mean)}.get(family, mean)
    w = derivative**2 / (mean**2 if family == "gamma" else derivative)
    expected = solve_dense_problem(data, shape, eta + (data["y"] - mean) / derivative, w, 0.01)
    # The inequalities are also necessary only for the second derivative.
    assert_allclose(eta, expected, atol=2e-3 if shape == "increasing" else 1e-5)
    if family == "gaussian":
        assert fit.deviance == pytest.approx(fit.residuals @ fit.residuals)


@pytest.mark.parametrize(
    ("family", "link"),
    [
        ("negative_binomial", None),
        ("quasi_poisson", None),
        ("quasi_binomial", None),
        ("tweedie", None),
        ("beta", None),
        ("student_t", None),
        ("binomial", "cloglog"),
        ("gamma", "inverse"),
    ],
)
def test_the_mean_has_the_shape_in_every_family(family, link):
    data, new = make_data(family), {"x": GRID[500:1501], "z": np.full(1001, 0.5)}
    fit, free = (
        lissom.gam(f"y ~ s(x{option}) + z", data, family=family, link=link)
        for option in (", shape='increasing'", "")
    )
    assert np.diff(free.predict(new)).min() < 0
    assert_shape_holds(fit.predict(new), "increasing")
    assert fit.status == 0
    scores = fit._model.compute_deviance_terms().score
    assert_allclose([scores.sum(), scores @ data["z"]], 0, atol=1e-4 * np.linalg.norm(scores))


@pytest.mark.parametrize("family", ["gaussian", "poisson", "binomial"])
def test_the_fit_is_close_to_that_of_scam(family):
    """The penalties differ, so the fits agree only to a fraction of the standard error."""
    reference = load_reference("shapes")
    expected = reference["additive"][family]
    data = {"x": reference["x"], "z": reference["z"], "y": expected["y"]}
    fit = lissom.gam("y ~ s(x, k=15, shape='increasing') + s(z, k=10)", data, family=family)
    assert_shape_holds(fit.predict({"x": GRID, "z": 0 * GRID}, scale="link"), "increasing")
    eta, scam_eta = fit.predict(data, scale="link"), np.array(expected["eta"])
    assert np.median(abs(eta - scam_eta) / fit.se(data, scale="link")) < 0.6
    assert np.std(eta - expected["truth"]) < 1.1 * np.std(scam_eta - expected["truth"])


def test_a_feasible_fit_is_unchanged():
    data = make_data()
    data["y"] += 10 * data["x"]
    fit, free = (lissom.gam(f"y ~ s(x{each})", data) for each in (", shape='increasing'", ""))
    assert_array_equal([fit.fitted, fit.se(data)], [free.fitted, free.se(data)])


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_the_opposite_shape_gives_a_constant(family):
    data = make_data(family)
    data["y"] = 1.0 * (data["x"] > 0.3) if family == "binomial" else 5 * data["x"]
    data["y"][[5, -5]] = 1, 0
    fit = lissom.gam("y ~ s(x, shape='decreasing')", data, family=family)
    assert_allclose(fit.predict({"x": GRID}), data["y"].mean(), atol=0.05)
    assert next(iter(fit.p_value.values())) > 0.01


def test_each_smooth_and_each_level_has_its_shape_beyond_the_data():
    fit = lissom.gam("y ~ s(x, by=g, shape='increasing') + s(z, shape='concave')", make_data())
    for level in "ab":
        fixed = {"x": 0 * GRID, "z": 0 * GRID, "g": [level] * len(GRID)}
        assert_shape_holds(fit.predict(fixed | {"x": GRID}), "increasing")
        assert_shape_holds(fit.predict(fixed | {"z": GRID}), "concave")


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_eliminated_levels_give_the_dense_fit(family, monkeypatch):
    data = make_data(family) | {"unit": np.arange(300) % 100}
    formula = "y ~ s(x, lam=0.01, shape='increasing') + re(unit, lam=5)"
    monkeypatch.setattr("lissom._models.gam.design.MIN_ELIMINATED_SIZE", 1)
    fit = lissom.gam(formula, data, family=family)
    assert fit._model.partition.levels.size
    monkeypatch.setattr("lissom._models.gam.design.MIN_ELIMINATED_SIZE", np.inf)
    dense = lissom.gam(formula, data, family=family)
    assert_allclose(fit.fitted, dense.fitted, rtol=1e-5)
    assert_allclose(fit.se(data), dense.se(data), rtol=1e-5)


def test_a_shape_works_with_correlated_errors_and_is_saved():
    data = make_data()
    fit = lissom.gam("y ~ s(x, shape='increasing')", data, correlation="ar1")
    assert_shape_holds(fit.predict({"x": GRID}), "increasing")
    for each in (fit, lissom.gam("y ~ s(x, shape='increasing')", data)):
        each.save(file := io.BytesIO())
        file.seek(0)
        assert_array_equal(lissom.load(file).interval(data), each.interval(data))


@pytest.mark.filterwarnings("ignore::lissom.FitWarning")
def test_a_linear_term_in_the_same_variable_allows_only_convexity():
    data = make_data()
    with pytest.raises(lissom.InputError, match=r"shape of s.* is not identifiable"):
        lissom.gam("y ~ x + s(x, shape='increasing')", data)
    fit, expected = (lissom.gam(f"y ~ {x} s(x, shape='concave')", data) for x in ("x +", ""))
    assert_allclose(fit.fitted, expected.fitted, atol=1e-5)


@pytest.mark.slow
def test_a_true_shape_reduces_the_error_and_keeps_the_levels():
    rng, data = np.random.default_rng(1), make_data(row_count=200)
    truth, errors, covered, p_values = expit(20 * data["x"] - 10), [], [], []
    for _ in range(150):
        data["y"] = rng.normal(truth, 0.3)
        fit = lissom.gam("y ~ s(x, shape='increasing') + s(z, shape='increasing')", data)
        free = lissom.gam("y ~ s(x) + s(z)", data)
        errors.append([np.mean((each.fitted - truth) ** 2) for each in (fit, free)])
        lower, upper = fit.interval(data)
        covered.append((lower < truth) & (truth < upper))
        p_values.append(list(fit.p_value.values())[1])
    error, free_error = np.mean(errors, axis=0)
    assert error < 0.9 * free_error
    assert 0.9 < np.mean(covered) < 0.99
    assert np.mean(np.array(p_values) < 0.05) < 0.08
