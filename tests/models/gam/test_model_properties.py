"""Valid input fits with finite results; invalid input raises an error that names the cause."""

import re
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from lissom import FitWarning, InputError, gam

TERMS = [
    "s(x)", "s(z, k=5)", "s(x, by=g, k=4)", "s(z, by=x, k=4)", "s(z, by=b, k=3)", "te(x, z, k=3)",
    "te(z, x, k=3, by=g)", "s(z, period=1, k=6)", "s(x, df=3)", "s(z, lam=0, k=6)", "s(t, k=4)",
    "s(x, lam=inf)", "re(g)", "re(t)", "g", "x", "z", "b", "t", "g:x", "g * b", "x * z", "C(z)",
    "ns(x, df=3)", "bs(z, df=6)", "poly(z, 2)", "cut(x, 3)", "g:ns(z, df=2)", "log(x)", "I(z > 0)",
    "I(g == 'a')", "0",
]  # fmt: skip
INVALID_TERMS = {
    "s(g)": "must hold numbers",
    "x ** 2": "For the power of a variable",
    "s(x, k=)": "cannot be read",
    "absent": "no column 'absent'",
}
COLUMNS = {
    "uniform": lambda rng, n: rng.random(n),
    "few values": lambda rng, n: rng.integers(0, 3, n),
    "mostly zero": lambda rng, n: rng.random(n) * (rng.random(n) < 0.3),
    "skewed": lambda rng, n: rng.lognormal(0, 2, n),
    "large offset": lambda rng, n: rng.random(n) + 1e9,
    "tiny": lambda rng, n: rng.normal(0, 1e-12, n),
    "constant": lambda rng, n: np.ones(n),
    "missing values": lambda rng, n: np.where(rng.random(n) < 0.3, np.nan, rng.random(n)),
}
RESPONSES = {
    "gaussian": lambda rng, eta: rng.normal(eta, rng.choice([0, 1])) * rng.choice([1, 1e-100]),
    "binomial": lambda rng, eta: rng.logistic(eta) > 0,
    "poisson": lambda rng, eta: rng.poisson(np.exp(eta + rng.choice([-2, 1, 9]))),
    "gamma": lambda rng, eta: rng.gamma(rng.choice([0.5, 1e4]), np.exp(eta)),
    "negative_binomial": lambda rng, eta: rng.poisson(rng.gamma(1, np.exp(eta + 1))),
}


@st.composite
def draw_problem(draw):
    def draw_choice(*choices):
        return draw(st.sampled_from(choices))

    rng, n = np.random.default_rng(draw(st.integers(0, 999))), draw_choice(80, 30, 9, 4, 2, 1, 0)
    x, z = (COLUMNS[draw_choice(*COLUMNS)](rng, n) for _ in range(2))
    family, eta = (
        draw_choice(*RESPONSES),
        draw_choice(1, 0, 5) * np.sin(6 * x.argsort().argsort() / max(n, 1)),
    )
    data = pd.DataFrame({"x": x, "z": draw_choice(z, x), "y": RESPONSES[family](rng, eta)})
    data["g"] = pd.Series(rng.choice(["a", "b", "c", None], n)).astype(
        draw_choice("category", "string")
    )
    data["b"] = pd.array(rng.choice([True, False, True, None], n), "boolean")
    data["t"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 9, n), "D")
    terms = draw(
        st.lists(st.sampled_from([*TERMS, *INVALID_TERMS]), min_size=1, max_size=3, unique=True)
    )
    options = {
        "family": family,
        "method": draw_choice("reml", "gcv"),
        "weights": draw_choice(None, rng.integers(0, 4, n)),
    }
    return terms, data, draw_choice(pd.DataFrame, pl.from_pandas), options


def get_expected_errors(terms, data, options):
    """A message pattern for each reason to reject the input; empty if it is valid."""
    errors = [INVALID_TERMS[term] for term in terms if term in INVALID_TERMS]
    if options["family"] == "negative_binomial" and options["method"] == "gcv":
        errors.append("needs method='reml'")
    if terms == ["0"]:
        errors.append("formula")
    labels = [re.sub(r", (k|df|lam|period)=[^,)]*", "", term) for term in terms]
    if len(set(labels)) < len(labels):
        errors.append("twice")
    if options["weights"] is not None:
        data = data[options["weights"] > 0]
    data = data.dropna(subset=re.findall(r"\b[xzgbt]\b", " ".join(terms)))
    if data.empty:
        errors.append("nothing to fit")
    if "log(x)" in terms and (data.x <= 0).any():
        errors.append("must be finite")
    for term in terms:
        if match := re.search(r"\b(s|te|ns|bs|cut|poly)\(([xzt])(?:, ([xz]))?", term):
            function, *names = filter(None, match.groups())
            values = data[names] % 1 if "period=1" in term else data[names]
            if values.nunique().min() < (3 if function == "poly" else 2):
                errors.append("distinct")
    return errors


@pytest.mark.slow
@settings(max_examples=400)
@given(draw_problem())
def test_valid_input_fits_and_invalid_input_raises(problem):
    terms, data, convert, options = problem
    formula, errors = f"y ~ {' + '.join(terms)}", get_expected_errors(terms, data, options)
    if errors:
        with pytest.raises(InputError, match="|".join(errors)):
            gam(formula, convert(data), **options)
        return
    with warnings.catch_warnings(action="ignore", category=FitWarning):
        fit = gam(formula, convert(data), **options)
    assert_finite_results(fit, convert(data))


def assert_finite_results(fit, data):
    row_indices = np.flatnonzero(~np.isnan(fit.fitted))
    rows = data.iloc[row_indices] if isinstance(data, pd.DataFrame) else data[row_indices]
    assert len(row_indices) == fit.n
    assert np.isfinite([*fit.fitted[row_indices], *fit.coef, fit.deviance]).all()
    assert -1e-6 <= fit.df <= fit.n
    assert not np.isnan(fit.aic)
    assert_allclose(fit.predict(rows), fit.fitted[row_indices], rtol=1e-9)
    assert "Formula" in fit.summary()
    if fit.df < fit.n - 0.01:
        assert np.isfinite(fit.se(rows, "link")).all()
        for term, edf in fit.edf.items():
            assert np.isfinite(fit.partial(term).effect).all()
            assert edf > -1e-3
            assert edf < 0.01 or 0 <= fit.p_value[term] <= 1
