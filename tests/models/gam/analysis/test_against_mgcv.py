"""What follows a fit agrees with mgcv; see tests/references/gam_analysis.R."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from lissom import gam
from tests.references import load_reference

REFERENCE = load_reference("gam_analysis")


@pytest.fixture(scope="module", params=REFERENCE["fits"], ids=lambda case: case["family"])
def case(request, simulated):
    expected = request.param
    formula = f"{expected['response']} ~ g + z + s(x, k=8, by=g) + re(site)"
    weights = "w" if expected["weighted"] else None
    return gam(formula, simulated, family=expected["family"], weights=weights), expected


def assert_estimates_agree(effect, se, expected):
    assert_allclose((effect - expected["effect"]) / se, 0, atol=0.01)
    assert_allclose(se, expected["se"], rtol=0.005)


@pytest.mark.parametrize("kind", ["deviance", "pearson"])
def test_residuals(case, kind):
    fit, expected = case
    assert_allclose(fit.get_residuals(kind)[:12], expected[kind], atol=2e-3)


def test_leverage(case):
    fit, expected = case
    assert_allclose(fit.leverage[:12], expected["leverage"], rtol=0.005)
    assert_allclose(fit.leverage.sum(), fit.df, rtol=1e-5)


def test_population_prediction(case, simulated):
    fit, expected = case
    table = fit.table(simulated[["g", "z", "x"]][:12], scale="link", exclude=["re(site)"])
    assert_estimates_agree(table.fit, table.se, expected["population"])


def test_difference_of_levels(case):
    fit, expected = case
    _, effect, se = fit.compare_levels("s(x)", "b", "c", REFERENCE["grid"])
    assert_estimates_agree(effect, se, expected["difference"])


def test_derivative(case):
    fit, expected = case
    _, effect, se = fit.partial("s(x):g[b]", REFERENCE["grid"], nu=1)
    assert_estimates_agree(effect, se, expected["slope"])


def test_variance_component(case):
    fit, expected = case
    assert fit.variance_components == {"re(site)": pytest.approx(expected["site_sd"], rel=0.005)}


def test_coefficient_table(case):
    fit, expected = case
    table, (coef, se, statistic, p_value) = (
        fit.tabulate_coefficients(),
        np.transpose(expected["coefficients"]),
    )
    assert table.term.tolist() == ["Intercept", "g[b]", "g[c]", "z"]
    assert_estimates_agree(table.coef, table.se, {"effect": coef, "se": se})
    assert_allclose(table.statistic, statistic, rtol=0.005, atol=0.01)
    assert_allclose(table.p_value, p_value, atol=0.01)
    assert_allclose(table.upper - table.lower, 2 * 1.96 * se, rtol=0.01)


def test_concurvity(simulated):
    formula = "gaussian ~ g + s(x, k=8) + s(u, k=8) + te(z, I(x + noise), k=4)"
    table = gam(formula, simulated, weights="w").check_fit().concurvity
    for name, expected in REFERENCE["concurvity"].items():
        assert_allclose(table[name], expected, atol=1e-3)
