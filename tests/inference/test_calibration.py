"""Tests are calibrated, and curves and additive models agree on them and on AIC."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

from lissom import BSplineBasis, NaturalBasis, anova, basis_regression, gam, select_basis
from lissom._inference.tails import compute_mixture_tail
from lissom._models.gam.term_tests import compute_coefficient_p_values

pytestmark = pytest.mark.filterwarnings("ignore::lissom.FitWarning")

SAMPLERS = {
    "gaussian": lambda rng, eta: rng.normal(eta, 0.5),
    "binomial": lambda rng, eta: 1.0 * (rng.logistic(size=eta.shape) < eta - 0.5),
    "poisson": lambda rng, eta: rng.poisson(2 * np.exp(eta)),
    "gamma": lambda rng, eta: rng.gamma(2, np.exp(eta)),
    "negative_binomial": lambda rng, eta: rng.poisson(rng.gamma(3, 15 * np.exp(eta))),
}


def assert_calibrated(p_values):
    assert 0.025 <= np.mean(p_values < 0.05) <= 0.068
    assert np.mean(p_values < 0.001) <= 0.003


def simulate(family, shape, amplitude=0.0):
    rng = np.random.default_rng(0)
    x = rng.random(shape[-1])
    return x, SAMPLERS[family](rng, np.broadcast_to(amplitude * np.sin(6 * x), shape))


@pytest.mark.slow
@pytest.mark.parametrize("family", SAMPLERS)
def test_short_curves_are_calibrated(family):
    x, y = simulate(family, (4000, 24))
    assert_calibrated(basis_regression(x, y, NaturalBasis(df=4), family=family).p_value)


@pytest.mark.slow
@pytest.mark.parametrize("offset_sd", [0, 0.7])
def test_counts_near_the_poisson_limit_are_calibrated(offset_sd):
    rng = np.random.default_rng(0)
    x, offset = np.geomspace(1, 100, 16), rng.normal(0, offset_sd, 16)
    y = rng.poisson(rng.gamma(5, np.exp(offset), (3000, 16)))
    fit = basis_regression(x, y, NaturalBasis(df=4), family="negative_binomial", offset=offset)
    assert_calibrated(fit.p_value)


@pytest.mark.parametrize("family", ["binomial", "poisson", "negative_binomial"])
def test_weights_of_counts_act_as_repeated_rows(family):
    x, y = simulate(family, (30,), 0.3)
    options = {"basis": NaturalBasis(df=2).fit(x), "family": family}
    weighted = basis_regression(x, y, weights=np.full(30, 2), **options)
    repeated = basis_regression(x.repeat(2), y.repeat(2), **options)
    assert_allclose(weighted.p_value, repeated.p_value, rtol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("lam", ["reml", "gcv"])
@pytest.mark.parametrize("period", [None, 1])
def test_a_selected_penalty_is_calibrated(lam, period):
    x, y = simulate("gaussian", (4000, 30))
    assert_calibrated(basis_regression(x, y, BSplineBasis(df=9, period=period), lam=lam).p_value)


@pytest.mark.slow
def test_a_selected_basis_is_calibrated():
    x, y = simulate("gaussian", (4000, 30))
    fit = select_basis(x, y, [NaturalBasis(df=df) for df in range(1, 7)]).fit
    assert_calibrated(fit.p_value)
    assert_allclose(pickle.loads(pickle.dumps(fit[3])).p_value, fit.p_value[3])


@pytest.mark.slow
def test_a_factor_in_a_small_model_is_calibrated():
    rng, groups, p_values = np.random.default_rng(0), np.array(list("abcd") * 4), []
    for _ in range(400):
        data = {"g": groups, "y": SAMPLERS["negative_binomial"](rng, np.zeros(16))}
        p_values.append(gam("y ~ g", data, family="negative_binomial").p_value["g"])
    assert 0.025 <= np.mean(np.less(p_values, 0.05)) <= 0.068


@pytest.mark.parametrize("family", SAMPLERS)
@pytest.mark.parametrize("is_penalised", [False, True])
def test_curves_and_additive_models_agree(family, is_penalised):
    x, y = simulate(family, (80,), 1.5 if family == "binomial" else 0.5)
    weights = None if family == "binomial" else 1.0 + np.arange(80) % 2
    options = {"family": family, "weights": weights}
    if is_penalised:
        basis, term = NaturalBasis(knots=np.quantile(x, np.linspace(0, 1, 8))[1:-1]), "s(x, k=8)"
    else:
        basis, term = NaturalBasis(df=3), "ns(x, df=3)"
    curve = basis_regression(x, y, basis, lam="reml" if is_penalised else 0, **options)
    model = gam(f"y ~ {term}", {"x": x, "y": y}, **options)
    assert_allclose(curve.aic, model.aic, atol=0.05)
    assert_allclose(curve.sigma, model.sigma, rtol=1e-3)
    assert_allclose([curve.p_value], list(model.p_value.values()), rtol=0.05)


def test_aic_counts_only_estimated_penalties():
    x, y = simulate("gaussian", (60,), 1)
    selected = basis_regression(x, y, BSplineBasis(df=9), lam="reml")
    fixed = basis_regression(x, y, BSplineBasis(df=9), lam=selected.lam)
    assert 0.1 < selected.aic - fixed.aic < 2
    assert pickle.loads(pickle.dumps(selected)).aic == selected.aic


def test_anova_of_one_added_term_is_that_terms_test():
    x, y = simulate("gaussian", (60,), 1)
    data = {"x": x, "y": y + 0.2 * (np.arange(60) % 5), "g": np.arange(60) % 5}
    smaller, larger = gam("y ~ s(x)", data), gam("y ~ s(x) + re(g)", data)
    assert anova(smaller, larger).p_value[1] == larger.p_value["re(g)"]
    assert anova(larger, smaller).test_df[1] == 4


def test_anova_of_several_added_terms_uses_the_test_of_a_random_effect():
    x, y = simulate("gaussian", (60,))
    data = {"x": x, "y": y + 0.3 * (np.arange(60) % 5), "g": np.arange(60) % 5, "u": x[::-1]}
    larger = gam("y ~ x + u + re(g)", data)
    p_value = anova(gam("y ~ x", data), larger).p_value[1]
    assert larger.p_value["re(g)"] < p_value <= 2 * larger.p_value["re(g)"]


@pytest.mark.parametrize("family", SAMPLERS)
def test_a_coefficient_has_the_p_value_of_its_column_as_a_term(family):
    x, y = simulate(family, (30,))
    group = np.array(list("abc") * 10)
    data = {"x": x, "y": y, "g": group, "b": 1.0 * (group == "b"), "c": 1.0 * (group == "c")}
    actual = compute_coefficient_p_values(gam("y ~ x + g", data, family=family)._model)
    expected = gam("y ~ x + b + c", data, family=family).p_value
    assert_allclose(actual[1:], list(expected.values()), rtol=1e-4)


def test_a_summary_names_the_positive_label():
    x, y = simulate("binomial", (60,))
    fit = basis_regression(x, np.where(y, "yes", "no"), NaturalBasis(df=2), family="binomial")
    assert "'yes' counts as 1" in pickle.loads(pickle.dumps(fit)).summary()


@pytest.mark.parametrize("shape", [(200,), (5, 200)])
def test_a_summary_reports_overdispersion_and_autocorrelation(shape):
    def summarise(x, y, family):
        return basis_regression(x, y, NaturalBasis(df=2), family=family).summary()

    assert "Overdispersion" in summarise(*simulate("negative_binomial", shape), "poisson")
    assert "Overdispersion" not in summarise(*simulate("poisson", shape), "poisson")
    x, y = simulate("gaussian", shape)
    assert "autocorrelation" in summarise(x, y + np.sin(50 * x), "gaussian")
    assert "autocorrelation" not in summarise(x, y, "gaussian")


@pytest.mark.parametrize("count", [1, 4, 300])
@pytest.mark.parametrize("p", [0.9, 0.05, 1e-8, 1e-60])
def test_the_tail_of_a_mixture_of_equal_weights(count, p):
    x, weights = np.full(2, stats.chi2.isf(p, count)), np.full((2, count), 2.0)
    actual = compute_mixture_tail(2 * x, weights, np.array([np.inf, 9]))
    assert_allclose(actual, [p, stats.f.sf(x[0] / count, count, 9)], rtol=1e-4)


@pytest.mark.parametrize("x", [0.1, 1.3, 5, 20, 200])
def test_the_tail_of_a_mixture_of_unequal_weights(x):
    def compute_conditional_tail(angle):
        return np.exp(-x / 2 / (np.cos(angle) ** 2 + 0.3 * np.sin(angle) ** 2))

    expected = integrate.quad(compute_conditional_tail, 0, np.pi, epsabs=0)[0] / np.pi
    actual = compute_mixture_tail(np.array([x]), np.array([[1, 0.3]]), np.array([np.inf]))
    assert_allclose(actual, expected, rtol=0.08)
