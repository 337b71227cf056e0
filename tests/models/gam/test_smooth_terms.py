"""Thin-plate splines, tensor products, given knots, selection and random terms."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.interpolate import CubicSpline, RBFInterpolator

import lissom
from lissom import FitWarning, InputError, gam
from lissom._basis.spaces import evaluate_space
from lissom._models.gam.formula.model_frame import ModelFrame
from lissom._models.gam.terms import thin_plate_basis
from lissom._models.gam.terms.marginal_basis import MarginOptions, build_marginal_basis

NEW_TERMS = [
    "s(x, z, k=12)",
    "s(x, bs='tp', by=g, k=5)",
    "s(x, z, noise, k=14)",
    "ti(x, z, k=4)",
    "te(x, z, u, k=3)",
    "fs(x, g)",
    "fs(hour, g, period=24)",
    "re(site, by=x)",
    "re(g:few)",
    "s(x, knots=[0.1, 0.4, 0.9])",
]


@pytest.mark.parametrize("term", NEW_TERMS)
def test_term_is_saved_and_loaded(simulated, term):
    fit = gam(f"gaussian ~ {term}", simulated)
    fit.save(file := io.BytesIO())
    restored = lissom.load(io.BytesIO(file.getvalue()))
    assert restored.summary() == fit.summary()
    assert_array_equal(restored.se(simulated[::7]), fit.se(simulated[::7]))
    assert_allclose(restored.predict(simulated[::7]), fit.fitted[::7], atol=1e-10)


@pytest.mark.parametrize("term", NEW_TERMS)
def test_fit_is_invariant_to_row_order_and_origin(simulated, term):
    shuffled = simulated.sample(frac=1, random_state=0).assign(z=lambda data: data.z + 1e5)
    fit, expected = (gam(f"gaussian ~ {term}", data) for data in (shuffled, simulated))
    assert_allclose(fit.fitted, expected.fitted[shuffled.index], atol=1e-5)


def test_thin_plate_of_full_rank_matches_scipy(simulated):
    data, new, lam = simulated[:40], simulated[40:60], 0.003
    fit = gam(f"gaussian ~ s(x, z, k=50, lam={lam})", data)
    expected = RBFInterpolator(data[["x", "z"]], data.gaussian, smoothing=8 * np.pi * lam)
    assert_allclose(fit.predict(new), expected(new[["x", "z"]]), atol=1e-8)


def test_thin_plate_in_one_variable_matches_smoothing_spline(simulated):
    data, x = simulated[:25], np.linspace(-0.5, 1.5, 9)
    fit = gam("gaussian ~ s(x, bs='tp', k=25, lam=0.002)", data)
    expected = lissom.smoothing_spline(data.x, data.gaussian, lam=0.002)
    assert_allclose(fit.predict({"x": x}), expected(x), atol=1e-7)


@pytest.mark.parametrize("order", [1, 2, 3])
def test_thin_plate_derivative_matches_difference_quotient(simulated, order):
    basis = thin_plate_basis.build_thin_plate_basis([simulated.x.values[:50]], 8, order)[0]
    x, step = np.array([-0.3, 0.1234, 0.7777]), 1e-6
    values = [basis.evaluate([x + step]), basis.evaluate([x - step])]
    for nu in (1, 2):
        assert_allclose(basis.differentiate(x, nu), np.subtract(*values) / 2 / step, atol=1e-6)
        values = [basis.differentiate(x + shift, nu) for shift in (step, -step)]


def test_thin_plate_is_invariant_to_rotation(simulated):
    x, z = simulated.x, simulated.noise
    rotated = simulated.assign(x=0.6 * x + 0.8 * z, noise=0.8 * x - 0.6 * z)
    fit, expected = (gam("gaussian ~ s(x, noise)", data) for data in (rotated, simulated))
    assert_allclose(fit.fitted, expected.fitted, atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("layout", ["random", "grid"])
def test_sampled_knots_give_nearly_the_same_surface(monkeypatch, layout):
    rng = np.random.default_rng(0)
    x, z = rng.random((2, 1296)) if layout == "random" else np.indices((54, 24)).reshape(2, -1) / 54
    data = {"x": x, "z": z, "y": np.sin(6 * x) * np.cos(4 * z) + rng.normal(0, 0.3, len(x))}
    expected = gam("y ~ s(x, z)", data).fitted
    monkeypatch.setattr(thin_plate_basis, "MAX_KNOTS", 1000)
    assert 0 < np.std(gam("y ~ s(x, z)", data).fitted - expected) < 0.02 * data["y"].std()


def test_thin_plate_on_degenerate_points(simulated):
    data = simulated.assign(again=2 * simulated.x, one=1.0, pair=simulated.few % 2)
    with pytest.warns(FitWarning, match="aliased"):
        fit = gam("gaussian ~ s(x, again)", data)
    assert np.corrcoef(fit.fitted, gam("gaussian ~ s(x)", data).fitted)[0, 1] > 0.99
    with pytest.raises(InputError, match="two distinct values of 'one'"):
        gam("gaussian ~ s(x, one)", data)
    with pytest.raises(InputError, match="at least 3 distinct points, but has 2"):
        gam("gaussian ~ s(pair, I(2 * pair))", data)


def test_summary_notes_thin_plate_in_different_units(simulated):
    assert "use te()" in gam("gaussian ~ s(x, hour, k=8)", simulated).summary()
    assert "use te()" not in gam("gaussian ~ s(x, noise, k=8)", simulated).summary()


def test_unpenalised_anova_decomposition_spans_tensor_product(simulated):
    variables = ["x", "z", "u", "x, z", "x, u", "z, u", "x, z, u"]
    parts = " + ".join(f"ti({each}, k=3, lam=0)" for each in variables)
    fit = gam(f"gaussian ~ {parts}", simulated)
    assert_allclose(fit.fitted, gam("gaussian ~ te(x, z, u, k=3, lam=0)", simulated).fitted)
    assert_allclose(fit.df, 27)


def test_interaction_has_no_main_effect(simulated):
    fit = gam("gaussian ~ s(x) + s(z) + ti(x, z)", simulated)
    for z in (-1, 2):
        effect = fit.partial("ti(x,z)", simulated[["x"]].assign(z=z)).effect
        assert abs(effect.mean()) < 1e-12 < 1e-3 < effect.std()


def test_given_knots_span_natural_basis(simulated):
    fit = gam("gaussian ~ s(x, knots=[0.9, 0.1, 0.3, 0.4], lam=0)", simulated)
    expected = gam("gaussian ~ ns(x, knots=[0.3, 0.4], boundary=[0.1, 0.9])", simulated)
    assert_allclose(fit.fitted, expected.fitted)


def test_knots_may_be_dates_or_given_for_each_margin(simulated):
    data = simulated.assign(day=pd.Timestamp("2023-12-31") + pd.to_timedelta(simulated.few, "D"))
    fit = gam(
        "gaussian ~ te(day, x, knots=[['2024-01-01', '2024-01-03', '2024-01-07'], None])", data
    )
    expected = gam("gaussian ~ te(few, x, knots=[[1, 3, 7], None])", data)
    assert_allclose(fit.fitted, expected.fitted, atol=1e-7)
    assert len(fit.coef) == 15


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("s(x, knots=5)", "For a count, pass k"),
        ("s(x, knots=[0, 1])", "number of knots must be an integer from 3"),
        ("s(x, knots=[0, 1, 1])", "must be distinct"),
        ("s(x, knots=[0, 1, 2], k=4)", "k=4 differs"),
        ("s(x, knots=[0, 1, 2], period=3)", "from 0 to 3"),
        ("te(x, z, knots=[0, 1, 2])", "for each variable"),
        ("s(x, shape='increasing', period=1)", "shape cannot be combined with period"),
        ("s(x, shape='up')", "shape must be one of"),
        ("s(x, z, shape='convex')", "needs a cubic spline"),
        ("s(x, z, k=3)", "k must be an integer from 4"),
        ("s(x, z, m=1)", "m must be an integer from 2"),
    ],
)
def test_invalid_option_raises_input_error(simulated, term, message):
    with pytest.raises(InputError, match=message):
        gam(f"gaussian ~ {term}", simulated)


def test_trend_and_cycles_in_one_variable():
    days = np.arange(24 * 28) / 24
    time = pd.date_range("2024-01-01", periods=len(days), freq="h")
    daily, weekly = np.sin(2 * np.pi * days), np.cos(2 * np.pi * days / 7)
    y = np.random.default_rng(0).normal(days**2 / 300 + daily + weekly, 0.1)
    fit = gam("y ~ s(t, k=5) + s(t, period=1) + s(t, period=7)", {"t": time, "y": y})
    assert list(fit.edf) == ["s(t)", "s(t,period=1)", "s(t,period=7)"]
    assert_allclose(fit.partial("s(t, period=1)", time).effect, daily, atol=0.05)
    assert_allclose(fit.partial("s(t, period=7)", time).effect, weekly, atol=0.05)


def test_random_slopes_match_generalised_least_squares(simulated):
    fit = gam("gaussian ~ re(site, lam=2) + re(site, by=z, lam=5)", simulated)
    z, site, y = simulated.z.values, simulated.site.to_numpy(), simulated.gaussian.values
    covariance = (site == site[:, None]) * (1 / 2 + np.outer(z, z) / 5)
    weights = np.linalg.solve(covariance + np.eye(len(y)), np.column_stack([np.ones_like(y), y]))
    mean = weights[:, 1].sum() / weights[:, 0].sum()
    assert_allclose(fit.fitted, mean + covariance @ weights @ [-mean, 1])


def test_random_interaction_has_only_observed_combinations(simulated):
    data = simulated[(simulated.g != "a") | (simulated.few < 3)]
    fit = gam("gaussian ~ re(g:few, lam=3)", data)
    expected = gam("gaussian ~ re(cell, lam=3)", data.assign(cell=data.g + data.few.astype(str)))
    assert_allclose(fit.coef, expected.coef)
    assert fit.names[1:4] == ("re(g:few)[a:1]", "re(g:few)[a:2]", "re(g:few)[b:1]")
    with pytest.warns(FitWarning, match="1 level.* 'a:5'"):
        values = fit.predict({"g": ["a", "a"], "few": [2.0, 5.0]})
    assert_allclose(values, [fit.coef[0] + fit.coef[2], fit.coef[0]])
    with pytest.raises(InputError, match="ambiguous levels"):
        gam("y ~ re(a:b)", {"a": ["p:q", "p"], "b": ["r", "q:r"], "y": [0, 1]})


@pytest.mark.parametrize("term", ["re(site, by=z, lam=4)", "fs(z, site, lam=[3, 4, 5])"])
def test_unseen_level_has_the_variance_of_a_level_without_information(simulated, term):
    data = pd.concat([simulated, simulated[:1].assign(site="new", w=1e-12)], ignore_index=True)
    data["w"] = np.minimum(data.w, 1)
    new = {"site": "new", "z": [-4, 0, 1.5]}
    fit, expected = (gam(f"gaussian ~ {term}", each, weights="w") for each in (data[:-1], data))
    with pytest.warns(FitWarning, match="not in the fit"):
        table = fit.table(new)
    assert_allclose(table.fit, fit.coef[0])
    assert_allclose(table.se / fit.sigma, expected.se(new) / expected.sigma, rtol=5e-3)


def test_factor_smooth_is_main_effect_of_by_but_random_slope_is_not(simulated):
    assert "g" not in gam("gaussian ~ s(x, k=4, by=g) + fs(z, g)", simulated).edf
    assert "g" in gam("gaussian ~ s(x, k=4, by=g) + re(g, by=z)", simulated).edf


@pytest.mark.slow
@pytest.mark.parametrize("terms", ["re(g) + re(g, by=x)", "re(g:h)", "fs(x, g, k=3)"])
def test_saved_size_is_linear_in_the_levels(terms):
    def measure_size(level_count):
        x, y = np.random.default_rng(0).random((2, 4 * level_count))
        rows = np.arange(len(x))
        return len(
            pickle.dumps(gam(f"y ~ {terms}", {"x": x, "y": y, "g": rows // 4, "h": rows % 2}))
        )

    assert measure_size(6000) < 11 * measure_size(600)


@pytest.mark.parametrize("boundary", ["natural", "periodic"])
@pytest.mark.parametrize("knot_count", [3, 4, 15])
def test_margin_on_uneven_knots_matches_scipy(boundary, knot_count):
    knots = np.append(0, np.geomspace(1e-5, 1, knot_count - 1))
    options = MarginOptions(knot_count, 1.0 if boundary == "periodic" else None, knots)
    space, mapping, penalty, _ = build_marginal_basis(knots, options, "x", ModelFrame({}, {}, {}))
    values = evaluate_space(space, knots, 0, mapping)
    distinct, rounding_error = values[: len(penalty)], 1e-14 * abs(mapping).max()
    assert_allclose(distinct.T @ distinct, np.eye(len(penalty)), atol=rounding_error)
    values[-1] = values[0] if options.period else values[-1]
    expected, widths = CubicSpline(knots, values, bc_type=boundary), np.diff(knots)
    x = knots[:-1] + widths / 3
    assert_allclose(evaluate_space(space, x, 0, mapping), expected(x), rtol=1e-7, atol=1e-9)
    left, right = expected(knots[:-1], 2), expected(knots[1:], 2)
    integrals = widths @ (left**2 + left * right + right**2) / 3
    assert_allclose(penalty, integrals, rtol=1e-6, atol=1e-9)
