"""Ill-conditioned columns are fitted accurately, and aliased columns warn."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from lissom import FitWarning, gam, ols

# NIST's certified estimates and their standard deviations.
FILIP_CERTIFIED = np.array([
    (-1467.48961422980, 298.084530995537),
    (-2772.17959193342, 559.779865474950),
    (-2316.37108160893, 466.477572127796),
    (-1127.97394098372, 227.204274477751),
    (-354.478233703349, 71.6478660875927),
    (-75.1242017393757, 15.2897178747400),
    (-10.8753180355343, 2.23691159816033),
    (-1.06221498588947, 0.221624321934227),
    (-0.670191154593408e-01, 0.142363763154724e-01),
    (-0.246781078275479e-02, 0.535617408889821e-03),
    (-0.402962525080404e-04, 0.896632837373868e-05),
])  # fmt: skip
FILIP_SIGMA = 0.334801051324544e-02


def format_powers(name, degree):
    return " + ".join(f"I({name}**{power})" for power in range(1, degree + 1))


def simulate(family="gaussian", row_count=300):
    """`t` and `year` are `u` far from 0; `u` is a multiple of 1/1024, so that they are exact."""
    rng = np.random.default_rng(0)
    u, z = rng.integers(0, 1025, row_count) / 1024, rng.random(row_count)
    eta = np.sin(4 * u) + u * z
    y = {
        "gaussian": rng.normal(eta, 0.2),
        "poisson": rng.poisson(np.exp(eta + 1)),
        "binomial": rng.logistic(eta) > 0,
    }[family]
    data = {"y": y, "u": u, "z": z, "t": 1.7e9 + 86400 * u, "year": 2010 + 10 * u}
    return pd.DataFrame(data | {"g": rng.choice(list("abc"), row_count), "w": 0.5 + z[::-1]})


def test_filip_matches_certified_values():
    data = pd.read_csv(Path(__file__).with_name("filip.csv"), comment="#")
    fit, expected = gam(f"y ~ {format_powers('x', 10)}", data), gam("y ~ poly(x, 10)", data)
    assert_allclose(fit.coef, FILIP_CERTIFIED[:, 0], rtol=2e-7)
    assert_allclose(np.sqrt(fit.cov.diagonal()), FILIP_CERTIFIED[:, 1], rtol=2e-7)
    assert_allclose(fit.sigma, FILIP_SIGMA, rtol=1e-7)
    assert_allclose(fit.fitted, expected.fitted, rtol=1e-8)
    new = {"x": np.linspace(-9, -3, 25)}
    assert_allclose(fit.predict(new), expected.predict(new), rtol=1e-8)
    assert_allclose(fit.se(new), expected.se(new), rtol=1e-6)


@pytest.mark.parametrize("family", ["gaussian", "poisson", "binomial"])
@pytest.mark.parametrize(
    ("variable", "template"),
    [
        ("year", format_powers("{0}", 3)),
        ("year", format_powers("{0}", 4) + " + g + s(z, k=5)"),
        ("year", "g * ({0} + I({0}**2))"),
        ("year", "0 + g + " + format_powers("{0}", 3)),
        ("t", "{0} * z"),
        ("t", "{0} * z * g + re(g)"),
        ("t", "{0} * z * w"),
        ("t", "{0} + I({0}**2) + z"),
        ("t", "z + {0}:z + s({0}, k=6)"),
        ("t", "{0} + {0}:z + s(z, k=6)"),
        ("t", "s(z, k=6) + s(z, by={0}, lam=inf)"),
        ("t", "{0} + s(z, k=6) + s(z, by={0}, lam=inf)"),
    ],
)
def test_fit_is_invariant_to_covariate_origin(family, variable, template):
    data = simulate(family)
    fit, expected = (
        gam(f"y ~ {template.format(name)}", data, family=family, weights="w")
        for name in (variable, "u")
    )
    assert_allclose(fit.df, expected.df, atol=1e-3)
    assert_allclose(fit.predict(data[:50], "link"), expected.predict(data[:50], "link"), atol=1e-3)
    assert_allclose(fit.se(data[:50]), expected.se(data[:50]), rtol=1e-3)
    assert_allclose(fit.deviance, expected.deviance, rtol=1e-5)


def test_coefficients_tests_and_effects_match_ols():
    data = simulate()
    fit = gam("y ~ t * z", data)
    expected = ols(data[["t", "z"]].assign(product=data.t * data.z), data.y)
    assert_allclose(fit.coef, [expected.intercept, *expected.coef], rtol=1e-7)
    assert_allclose(fit.cov, expected.cov, rtol=1e-7)
    assert_allclose(fit.p_value["t:z"], gam("y ~ u * z", data).p_value["u:z"], rtol=1e-6)
    assert_allclose(fit.partial("z", data.z).effect, fit.coef[2] * (data.z - data.z.mean()))
    assert_array_equal(pickle.loads(pickle.dumps(fit)).interval(data), fit.interval(data))


def test_factor_that_nearly_determines_a_number():
    data = simulate()
    data["time"] = data.g.map({"a": 0, "b": 1e8, "c": 3e8}) + data.u
    assert_allclose(gam("y ~ time + g", data).fitted, gam("y ~ u + g", data).fitted, atol=1e-6)


def test_nearly_equal_smooths_keep_their_effects():
    data = simulate()
    data["v"] = data.u + 1e-7 * data.z
    fit = gam("y ~ s(u, lam=inf) + s(v, lam=inf)", data)
    assert_allclose(fit.fitted, gam("y ~ u + z", data).fitted, atol=1e-5)
    effects = fit.partial("s(u)", data.u).effect + fit.partial("s(v)", data.v).effect
    assert_allclose(effects + data.y.mean(), fit.fitted, atol=1e-5)


@pytest.mark.parametrize(
    ("terms", "aliased_term"),
    [
        ("u + z", "I(u - 2 * z)"),
        ("u", "I(1.7e9 + u / 3)"),
        ("u", "I((z + 0.1) - z)"),
        ("t * z", "u:z"),
        ("t + I(t**2)", "I(u**2)"),
        ("g", "I(g == 'b')"),
        ("u", "poly(year, 1)"),
    ],
)
def test_aliased_column_warns_and_gets_zero(terms, aliased_term):
    data = simulate()
    with pytest.warns(FitWarning, match="Earlier columns span the aliased column") as warnings:
        fit = gam(f"y ~ {terms} + {aliased_term}", data)
    expected = gam(f"y ~ {terms}", data)
    assert repr(fit.names[-1]) in str(warnings[0].message)
    assert fit.coef[-1] == 0
    assert_allclose([fit.fitted, fit.se()], [expected.fitted, expected.se()], atol=1e-5)


def test_smooths_of_duplicate_columns_warn():
    with pytest.warns(FitWarning, match=r"aliased column\(s\) 's\(year\).1'"):
        gam("y ~ s(u) + s(year)", simulate())


@pytest.mark.parametrize(
    "terms",
    [
        "u + s(u)",
        "s(u) + te(u, z)",
        "s(u) + s(u, by=g)",
        "z + s(u, by=z)",
        "u * z + te(z, u)",
        "ns(u, 3) + s(u)",
        "u:g + s(u)",
        "u + te(z, u, period=(1, None))",
        "s(u, by=z) + s(w, by=z)",
    ],
)
def test_overlapping_smooths_do_not_warn(terms):
    assert "Aliased" in gam(f"y ~ {terms}", simulate()).summary()
