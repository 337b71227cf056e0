"""Smoothing splines with `shape` and `bounds`."""

import io

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.interpolate import make_lsq_spline
from scipy.optimize import linprog

import lissom
from tests.oracles.dense_qp import assert_constraints_hold, build_problem, solve_least_squares
from tests.references import load_reference

CONSTRAINTS = [
    {"shape": "increasing"},
    {"shape": "decreasing"},
    {"shape": "concave"},
    {"shape": ("decreasing", "convex")},
    {"bounds": (-0.3, 0.6)},
    {"shape": "increasing", "bounds": (None, 0.4)},
]
DESIGNS = {
    "random": np.sort(np.random.default_rng(0).random(120)),
    "dilution": np.repeat(10.0 ** np.arange(-3, 4), 3),
    "gap": np.concatenate([np.arange(20.0), 900 + np.arange(20.0)]),
    "jittered": np.repeat(np.arange(8.0), 4) + 1e-7 * np.random.default_rng(0).random(32),
    "two rows": np.arange(2.0),
}


def make_data(row_count=25):
    rng = np.random.default_rng(1)
    x = 3 * (np.arange(row_count) + rng.uniform(0, 0.8, row_count)) / row_count
    return x, np.sin(1.4 * x) + rng.normal(0, 0.2, row_count), rng.uniform(0.5, 2, row_count)


def get_coefficients(fit, problem):
    grid = np.linspace(problem.basis.t[0], problem.basis.t[-1], 2000)
    return make_lsq_spline(grid, fit(grid), problem.basis.t).c


@pytest.mark.parametrize("constraints", CONSTRAINTS, ids=str)
def test_the_fit_solves_the_dense_quadratic_program(constraints):
    x, y, w = make_data()
    fit = lissom.smoothing_spline(x, y, weights=w, lam=0.02, **constraints)
    problem = build_problem(x, **constraints)
    expected = solve_least_squares(problem, x, y, w, 0.02)
    minimum, objective = (
        w @ (y - problem.basis(x) @ each) ** 2 + 0.02 * each @ problem.penalty @ each
        for each in (expected, get_coefficients(fit, problem))
    )
    assert -1e-9 < objective / minimum - 1 < 1e-3
    # The inequalities are also necessary only for the second derivative.
    tolerance = 1e-8 if constraints == {"shape": "concave"} else 5e-3
    assert_allclose(fit.fitted, problem.basis(x) @ expected, atol=tolerance)


def test_a_subset_of_the_knots_approximates_all_of_them():
    x, y, w = make_data(90)
    fit = lissom.smoothing_spline(x, y, weights=w, lam=0.05, shape="concave")
    problem = build_problem(x, "concave")
    assert_allclose(
        fit.fitted, problem.basis(x) @ solve_least_squares(problem, x, y, w, 0.05), atol=3e-3
    )


def test_the_leverage_is_the_derivative_of_the_fitted_value():
    x, y, w = make_data()
    responses = np.vstack([y, y + 1e-6 * np.eye(len(y))])
    fit = lissom.smoothing_spline(x, responses, weights=w, lam=0.02, shape="concave")
    expected = (fit.fitted[1:] - fit.fitted[0]).diagonal() / 1e-6
    assert_allclose(fit.leverage[0], expected, atol=1e-5)
    assert_allclose(fit.df[0], expected.sum(), atol=1e-4)


@pytest.mark.parametrize("lam", ["auto", 0, np.inf])
@pytest.mark.parametrize("design", DESIGNS)
def test_constraints_hold_across_gaps_and_beyond_the_ends(design, lam):
    x = DESIGNS[design]
    y = np.sin(np.linspace(0, 4, len(x))) + np.random.default_rng(2).normal(0, 0.2, (4, len(x)))
    for constraints in CONSTRAINTS:
        fit = lissom.smoothing_spline(x, y, lam=lam, **constraints)
        assert not fit.status.any()
        assert_constraints_hold(fit, x, **constraints)


@pytest.mark.parametrize("constraints", [{"shape": ["increasing", "convex"]}, {"bounds": (0, 30)}])
def test_a_feasible_fit_is_unchanged(constraints):
    x = make_data(200)[0]
    free = lissom.smoothing_spline(x, np.exp(x), df=8)
    fit = lissom.smoothing_spline(x, np.exp(x), df=8, **constraints)
    assert_array_equal(fit.fitted, free.fitted)
    assert_array_equal(fit.df, free.df)
    assert_allclose(fit.se(x), free.se(x), rtol=1e-12)


def test_a_violation_between_rows_is_removed():
    x, y = np.arange(6.0), np.array([0, 0.01, 0.02, 1, 1.01, 1.02])
    assert lissom.smoothing_spline(x, y, lam=0)(np.linspace(0, 5, 99), nu=1).min() < -0.1
    assert_constraints_hold(
        lissom.smoothing_spline(x, y, lam=0, shape="increasing"), x, "increasing"
    )


def test_extrapolation_becomes_constant_at_a_bound():
    x = np.arange(5.0)
    fit, points = lissom.smoothing_spline(x, x, bounds=(-1, 10)), [-50, -0.5, 7, 11, 50]
    for curve in fit, fit.to_scipy():
        assert_allclose(curve(points), [-1, -0.5, 7, 10, 10])
        assert_allclose(curve(points, nu=1), [0, 1, 1, 0, 0], atol=1e-12)


def test_a_batch_with_gaps_equals_its_curves_on_any_number_of_threads():
    rng, x = np.random.default_rng(3), np.linspace(0, 1, 80)
    y = np.where(rng.random((200, 80)) < 0.2, np.nan, np.sin(3 * x) + rng.normal(0, 0.2, (200, 80)))
    y[5] = np.nan
    with pytest.warns(lissom.FitWarning):
        serial, fit = (lissom.smoothing_spline(x, y, shape="increasing", n_jobs=n) for n in (1, 2))
    assert_array_equal(serial.fitted, fit.fitted)
    assert np.flatnonzero(fit.status).tolist() == [5]
    for index in 0, 6:
        used = ~np.isnan(y[index])
        curve = lissom.smoothing_spline(x[used], y[index, used], shape="increasing")
        assert_allclose(fit.interval(x).upper[index], curve.interval(x).upper, atol=1e-6)
        assert_allclose(fit[index](x), curve(x), atol=1e-6)


@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_the_fit_does_not_depend_on_units(unit):
    x, y, _ = make_data()
    expected = lissom.smoothing_spline(x, y, df=7, shape="increasing", bounds=(0.2, None))
    fit = lissom.smoothing_spline(
        1e6 + 1e3 * x, unit * y, df=7, shape="increasing", bounds=(0.2 * unit, None)
    )
    assert_allclose(fit.fitted / unit, expected.fitted, atol=1e-6)


@pytest.mark.parametrize(
    ("function", "constraints"),
    [
        (lambda x: 1 / (1 + np.exp(10 - 20 * x)), {"shape": "increasing"}),
        (lambda x: np.maximum(2 * x - 1, 0) ** 2, {"shape": ("increasing", "convex")}),
        (lambda x: 0 * x, {"shape": "decreasing"}),
        (lambda x: np.maximum(2 * x - 1, 0) ** 2, {"bounds": (0, None)}),
    ],
)
@pytest.mark.slow
def test_a_true_constraint_reduces_the_error_and_keeps_the_coverage(function, constraints):
    x = np.linspace(0, 1, 100)
    truth = function(x)
    y = truth + np.random.default_rng(4).normal(0, 0.2, (500, 100))
    fit, free = lissom.smoothing_spline(x, y, **constraints), lissom.smoothing_spline(x, y)
    assert np.mean((fit.fitted - truth) ** 2) < np.mean((free.fitted - truth) ** 2)
    lower, upper = fit.interval(x)
    is_covered = (lower <= truth) & (truth <= upper)
    assert 0.9 < is_covered.mean() < 0.99
    assert 0.9 < is_covered[:, x < 0.4].mean() < 0.99  # where the constraint binds


@pytest.mark.parametrize(
    ("constraints", "error"),
    [
        ({"shape": ("increasing", "decreasing")}, lissom.InputError),
        ({"shape": ["convex", "concave"]}, lissom.InputError),
        ({"shape": "monotone"}, lissom.InputError),
        ({"shape": ()}, TypeError),
        ({"bounds": (1, 0)}, lissom.InputError),
        ({"bounds": (0, np.nan)}, lissom.InputError),
        ({"bounds": 0}, TypeError),
        ({"bounds": ("0", 1)}, TypeError),
    ],
)
def test_an_error_names_the_invalid_argument(constraints, error):
    with pytest.raises(error, match=f"^{next(iter(constraints))}"):
        lissom.smoothing_spline([0, 1, 2], [0, 1, 2], **constraints)


def test_bounded_expectiles_solve_their_own_weighted_problem():
    x, y, w = make_data()
    fit = lissom.smoothing_spline(x, y, weights=w, lam=0.02, expectile=0.9, bounds=(-0.3, 0.9))
    problem, weights = build_problem(x, bounds=(-0.3, 0.9)), w * np.where(y > fit.fitted, 1.8, 0.2)
    expected = solve_least_squares(problem, x, y, weights, 0.02)
    assert_allclose(fit.fitted, problem.basis(x) @ expected, atol=2e-3)
    assert_constraints_hold(fit, x, bounds=(-0.3, 0.9))


@pytest.mark.parametrize("level", [0.1, 0.5, 0.9])
def test_concave_quantiles_have_no_feasible_descent_direction(level):
    """With the penalty linearised at the fit, the fit must solve the linear program."""
    x, y, w = make_data()
    fit = lissom.smoothing_spline(x, y, weights=w, lam=0.1, quantile=level, shape="concave")
    problem, identity = build_problem(x, "concave"), np.eye(len(x))
    coefficients = get_coefficients(fit, problem)
    costs = 2 * np.concatenate([0.1 * problem.penalty @ coefficients, level * w, (1 - level) * w])
    solution = linprog(
        costs,
        np.pad(-problem.normals, [(0, 0), (0, 2 * len(x))]),
        -problem.limits,
        np.hstack([problem.basis(x), identity, -identity]),
        y,
        [(each - 0.1, each + 0.1) for each in coefficients] + [(0, None)] * 2 * len(x),
    )
    residuals = y - fit.fitted
    objective = costs @ np.concatenate([coefficients, residuals.clip(0), (-residuals).clip(0)])
    assert_allclose(objective, solution.fun, atol=1e-4)
    assert_constraints_hold(fit, x, "concave")


@pytest.mark.parametrize("options", [{}, {"quantile": 0.8}, {"robust_iterations": 2}])
def test_a_saved_fit_keeps_its_constraints(options):
    x, y, _ = make_data()
    fit = lissom.smoothing_spline(x, y, shape="increasing", bounds=(0, None), **options)
    fit.save(file := io.BytesIO())
    loaded, points = lissom.load(io.BytesIO(file.getvalue())), np.linspace(-5, 5, 30)
    assert_array_equal(loaded.interval(points), fit.interval(points))
    assert_constraints_hold(loaded, x, "increasing", (0, None))


@pytest.mark.parametrize(
    ("basis", "shape"),
    [
        ("mpi", "increasing"),
        ("mpd", "decreasing"),
        ("cx", "convex"),
        ("cv", "concave"),
        ("micv", ("increasing", "concave")),
    ],
)
def test_the_fit_is_close_to_that_of_scam(basis, shape):
    """The penalties differ, so the fits agree only to a fraction of sigma, which is 0.3."""
    reference = load_reference("shapes")
    x, expected = reference["x"], reference["curves"][basis]
    constrained, free = (
        np.std(lissom.smoothing_spline(x, expected["y"], shape=each).fitted - expected["eta"])
        for each in (shape, None)
    )
    assert constrained <= min(free, 0.15 * 0.3)
