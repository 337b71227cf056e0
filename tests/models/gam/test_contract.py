"""Invariance of a GAM to row order, units, threads and later mutation of the input."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from lissom import gam

FAMILIES = ("gaussian", "binomial", "poisson", "gamma", "negative_binomial")
FORMULA = "y ~ s(x, k=8) + te(z, u, k=3) + re(site) + g * v"


def simulate(family, row_count=400):
    rng = np.random.default_rng(0)
    x, z, u, v = rng.random((4, row_count))
    site, g = rng.integers(0, 8, row_count), rng.choice(["a", "b"], row_count)
    eta = np.sin(6 * x) + np.sin(3 * z) * u**2 + np.cos(site) / 2 + v * (g == "b")
    y = {
        "gaussian": rng.normal(eta, 0.3),
        "binomial": rng.random(row_count) < 1 / (1 + np.exp(-eta)),
        "poisson": rng.poisson(np.exp(eta)),
        "gamma": rng.gamma(4, np.exp(eta) / 4),
        "negative_binomial": rng.poisson(rng.gamma(2, np.exp(eta))),
    }[family]
    x[3] = np.nan
    w, shift = rng.integers(0, 4, row_count), rng.normal(0, 0.1, row_count)
    return {"y": y, "x": x, "z": z, "u": u, "v": v, "site": site, "g": g, "w": w, "shift": shift}


def fit_model(data, family, **options):
    return gam(FORMULA, data, family=family, weights="w", offset="shift", **options)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_input_is_neither_modified_nor_referenced(family):
    data, original = simulate(family), simulate(family)
    data["x"][3] = original["x"][3] = 0.5  # dropping rows would copy the columns anyway
    data["w"] = original["w"] + 1.0
    original["w"] = data["w"].copy()
    fit, expected = fit_model(data, family), fit_model(original, family)
    fit.interval(data)
    for name, column in data.items():
        assert_array_equal(column, original[name])
        column[:] = column[0]
    assert_array_equal([fit.residuals, fit.se()], [expected.residuals, expected.se()])
    assert fit.summary() == expected.summary()


@pytest.mark.parametrize("family", FAMILIES)
def test_fit_is_invariant_to_row_order(family):
    data, order = simulate(family), np.random.default_rng(1).permutation(400)
    fit, expected = (
        fit_model({k: v[order] for k, v in data.items()}, family),
        fit_model(data, family),
    )
    assert_allclose(fit.fitted, expected.fitted[order], rtol=1e-6, atol=1e-6)
    assert_allclose(fit.se(), expected.se()[order], rtol=1e-5)
    assert_allclose(list(fit.p_value.values()), list(expected.p_value.values()), rtol=1e-4)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("scale", "origin"), [(1e-9, 0), (1e9, 0), (100, 1.7e9)])
def test_fit_is_invariant_to_covariate_units(family, scale, origin):
    data = simulate(family)
    transformed = data | {name: data[name] * scale + origin for name in "xzuv"}
    fit, expected = fit_model(transformed, family), fit_model(data, family)
    assert_allclose(fit.predict(transformed, "link"), expected.predict(data, "link"), atol=1e-4)
    assert_allclose(fit.se(transformed), expected.se(data), rtol=1e-3)
    assert_allclose(list(fit.edf.values()), list(expected.edf.values()), atol=1e-3)


@pytest.mark.parametrize("family", ["gaussian", "gamma"])
@pytest.mark.parametrize(("scale", "weight"), [(1e-150, 1), (1e150, 1e-6), (1, 1e60)])
def test_fit_is_invariant_to_response_and_weight_units(family, scale, weight):
    data = simulate(family) | {"shift": np.zeros(400)}
    fit = fit_model(data | {"y": data["y"] * scale, "w": data["w"] * weight}, family)
    expected = fit_model(data, family)
    assert_allclose(fit.fitted / scale, expected.fitted, rtol=1e-3, atol=1e-4)
    assert_allclose(fit.se() / scale, expected.se(), rtol=1e-3)
    assert_allclose(fit.aic - 2 * fit.n * np.log(scale), expected.aic, atol=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
def test_fit_is_invariant_to_thread_count(family):
    data = simulate(family, 40_000)
    serial, parallel = (fit_model(data, family, n_jobs=n_jobs) for n_jobs in (1, 2))
    assert_array_equal(serial.cov, parallel.cov)
    assert_array_equal(serial.interval(data), parallel.interval(data))
