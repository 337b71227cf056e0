"""The summary names the positive label, and reports overdispersion and autocorrelation."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from lissom import gam


def simulate_response(rng, family, eta):
    return {
        "gaussian": eta + 0.4 * rng.standard_t(4, len(eta)),
        "binomial": rng.logistic(eta) > 0,
        "poisson": rng.poisson(np.exp(eta)),
        "gamma": rng.gamma(1, np.exp(eta)),
        "negative_binomial": rng.poisson(rng.gamma(1, np.exp(eta))),
    }[family]


@pytest.mark.parametrize(("order", "expected"), [(None, "well"), (["well", "ill"], "ill")])
def test_positive_label(simulated, order, expected):
    labels = np.where(simulated.binomial, "ill", "well")
    data = simulated.assign(y=pd.Categorical(labels, order) if order else labels)
    fit = pickle.loads(pickle.dumps(gam("y ~ x", data, family="binomial")))
    assert f"Response: {expected!r} counts as 1." in fit.summary()
    assert fit.fitted.mean() == pytest.approx(np.mean(labels == expected))
    assert "counts as 1" not in gam("binomial ~ x", data, family="binomial").summary()


def test_overdispersed_counts(simulated):
    formula = "negative_binomial ~ s(x)"
    fit = gam(formula, simulated, family="poisson")
    pearson = np.sum(fit.residuals**2 / fit.fitted) / (fit.n - fit.df)
    assert f"Overdispersion: Pearson dispersion {pearson:.3g}." in fit.summary()
    assert "Overdispersion" not in gam(formula, simulated, family="negative_binomial").summary()


def test_overdispersed_proportions():
    rng = np.random.default_rng(0)
    data = {"x": rng.random(100), "y": rng.binomial(30, rng.beta(4, 4, 100)) / 30}
    fit = gam("y ~ x", data, family="binomial", weights=np.full(100, 30))
    assert "Overdispersion" in fit.summary()


@pytest.mark.parametrize(
    ("terms", "is_shuffled", "order"),
    [("s(x)", True, "x"), ("z + time", True, "time"), ("s(z)", False, "the row order")],
)
def test_autocorrelated_noise(terms, is_shuffled, order):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": np.arange(400), "z": rng.random(400)})
    data["time"] = pd.date_range("2020-01-01", periods=400)
    data["y"] = lfilter([1], [1, -0.6], rng.normal(size=400))
    data = data.sample(frac=1, random_state=0) if is_shuffled else data
    assert f"Residual autocorrelation along {order}:" in gam(f"y ~ {terms}", data).summary()


def test_rows_sorted_by_response_are_not_autocorrelated(simulated):
    fit = gam("gaussian ~ s(x)", simulated.sort_values("gaussian"))
    assert "autocorrelation" not in fit.summary()


@pytest.mark.slow
@pytest.mark.parametrize(
    "family", ["gaussian", "binomial", "poisson", "gamma", "negative_binomial"]
)
def test_false_positive_rate(family):
    rng, note_count = np.random.default_rng(0), 0
    for _ in range(100):
        x, z = np.sort(rng.random(150)), rng.random(150)
        data = {"x": x, "z": z, "y": simulate_response(rng, family, np.sin(5 * x) + z)}
        summary = gam("y ~ s(x, k=8) + z", data, family=family).summary()
        note_count += "Overdispersion" in summary or "autocorrelation" in summary
    assert note_count <= 1


@pytest.mark.parametrize(("k", "expected"), [(6, ["s(x):g[1]"]), (40, [])])
def test_small_k_is_reported_for_its_level_only(k, expected):
    rng = np.random.default_rng(0)
    x, g = rng.random(600), np.arange(600) % 2 == 1
    data = {"x": x, "g": g.astype(int), "y": rng.normal(g * np.sin(40 * x), 0.3)}
    summary = gam(f"y ~ s(x, by=C(g), k={k})", data).summary().replace("C(g)", "g")
    assert re.findall("k looks too small for (.*): try", summary) == expected
