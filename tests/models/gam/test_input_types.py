"""Dates, nullable and categorical columns, shifted_fit-off numbers and skewed ones."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose, assert_array_equal

from lissom import InputError, NaturalBasis, Status, anova, basis_regression, gam
from tests.synthetic_data import Y0, U, make_noise

FRAMES = [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas, lambda d: d.to_dict("list")]
DATES = pd.date_range("2020-01-01", periods=100)
MISSING_MASK = np.arange(100) == 3


def test_date_columns_are_compared_at_a_common_origin():
    stay = np.arange(100)[::-1] % 7 * 10.0
    data = {"y": Y0, "start": DATES, "end": DATES + pd.to_timedelta(stay + 1, "D"), "d": stay + 1}
    data |= {"other": DATES[::-1] + pd.Timedelta(days=21), "late": np.arange(100) <= 60}
    assert_allclose(gam("y ~ log(end - start)", data).coef, gam("y ~ log(d)", data).coef)
    assert_allclose(gam("y ~ I(other >= start)", data).coef, gam("y ~ late", data).coef)


@pytest.mark.parametrize(
    "formula", ["y ~ I(t > 50)", "y ~ sqrt(t)", "y ~ ns(t, knots=[9])", "t ~ y"]
)
def test_dates_are_not_plain_numbers(formula):
    with pytest.raises((ValueError, TypeError), match="dates"):
        gam(formula, {"t": DATES, "y": Y0})


def test_dates_as_knots_and_levels():
    data = {"t": DATES, "y": Y0, "day": DATES[np.arange(100) % 3]}
    expected = basis_regression(DATES, Y0, NaturalBasis([DATES[31]]))
    assert_allclose(gam("y ~ ns(t, knots=['2020-02-01'])", data).fitted, expected.fitted)
    fit = gam("y ~ C(day)", data)
    assert fit.names[1] == "C(day)[2020-01-02]"
    assert_array_equal(fit.partial("C(day)").x, DATES[:3])
    assert_array_equal(fit.partial("C(day)", DATES[1:3]).effect, fit.partial("C(day)").effect[1:])
    assert len(fit.plot()) == 1
    with pytest.raises(ValueError, match="level '2020-01-04'"):
        fit.predict({"day": DATES[3:4]})


@pytest.mark.parametrize("frame", FRAMES)
def test_nullable_booleans_and_large_integers_keep_their_levels(frame):
    plain = pd.DataFrame(
        {"x": U, "y": Y0, "b": make_noise(100) > 0, "id": np.arange(100) % 4 + 2**60}
    )
    data = plain.astype({"b": "boolean", "id": "Int64"})
    data.loc[3, ["b", "id"]] = pd.NA
    fit, expected = (gam("y ~ s(x, by=b) + re(id)", d) for d in (frame(data), plain[~MISSING_MASK]))
    assert fit.names == expected.names
    assert_array_equal(fit.predict(frame(data))[~MISSING_MASK], expected.fitted)


@pytest.mark.parametrize("frame", [pd.DataFrame, pa.Table.from_pandas])
def test_declared_levels_keep_their_order(frame):
    grade = pd.Categorical(
        np.where(Y0 + make_noise(100)[::-1] > 0, "high", "low"), ["low", "high"], True
    )
    data = frame(pd.DataFrame({"x": U, "grade": grade, "high": grade == "high"}))
    expected = gam("high ~ x", data, family="binomial").coef
    assert_allclose(gam("grade ~ x", data, family="binomial").coef, expected)
    curve = basis_regression("x", "grade", NaturalBasis(), data=data, family="binomial")
    assert_allclose(curve(0, scale="link"), expected[0], rtol=1e-5)
    assert gam("x ~ grade", data).names[1] == "grade[high]"


@pytest.mark.parametrize("terms", ["x * g", "g / x", "0 + g + x", "0 + g / x", "x * g * C(w)"])
def test_large_offset_in_multiplier(simulated, terms):
    formula, data = f"gaussian ~ {terms}", simulated.assign(w=simulated.w > simulated.w.median())
    shifted_fit = gam(formula, data.assign(x=data.x + 1.7e9))
    assert_allclose(shifted_fit.fitted, gam(formula, data).fitted, atol=1e-5)
    data = data.assign(x=data.x + 100)
    fit, expected = gam(formula, data), smf.ols(formula, data).fit()
    assert_allclose(np.sort(fit.coef), np.sort(expected.params), rtol=1e-6)
    assert_allclose(np.sort(fit.cov.diagonal()), np.sort(expected.bse**2), rtol=1e-6)
    if terms == "x * g":
        assert_allclose(fit.p_value["g"], expected.wald_test_terms(scalar=True).table.pvalue["g"])
        effects = [fit.partial(term, data).effect for term in fit.edf]
        assert_allclose(np.sum(effects, axis=0) + data.gaussian.mean(), fit.fitted, atol=1e-8)


def test_large_offset_in_multiplier_of_basis(simulated):
    formula = "gaussian ~ ns(z, df=3) * x"
    shifted_fit = gam(formula, simulated.assign(x=simulated.x + 1.7e9))
    assert_allclose(shifted_fit.fitted, gam(formula, simulated).fitted, atol=1e-5)


@pytest.mark.slow
def test_reml_finds_global_minimum_on_skewed_variable():
    data = {"x": np.exp(8 * np.linspace(0, 1, 200))}
    data["y"] = np.sin(9 / 8 * np.log(data["x"])) + 0.3 * make_noise(200)
    others = (gam(f"y ~ s(x, k=8, lam={lam})", data) for lam in np.exp(np.arange(0, 20, 0.5)))
    min_score = min(compute_reml_score(fit) for fit in others)
    assert compute_reml_score(gam("y ~ s(x, k=8)", data)) < min_score + 1e-3


def compute_reml_score(fit):
    """Return the REML criterion of a model with one smooth, from its definition."""
    lam, grid = fit.lam["s(x)"], np.exp(np.linspace(0, 8, 20_001))
    slopes = np.gradient(fit.predict({"x": grid}), grid, edge_order=2)
    roughness = np.sum(np.diff(slopes) ** 2 / np.diff(grid))
    log_determinant = -np.linalg.slogdet(fit.cov / fit.sigma**2)[1]
    penalised = len(fit.coef) - 2
    return (
        (fit.n - 2) * np.log(fit.deviance + lam * roughness)
        + log_determinant
        - penalised * np.log(lam)
    )


@pytest.mark.parametrize("seed", range(6))
def test_highly_dispersed_counts_converge(seed):
    rng = np.random.default_rng(seed)
    data = {"x": rng.lognormal(0, 3, 150), "g": rng.choice(["a", "b", "c"], 150)}
    data["y"] = rng.poisson(rng.gamma(1, np.exp(10 + 5 * np.sin(rng.integers(0, 4, 150) * 2.7))))
    fit = gam("y ~ g:ns(x, df=2) + s(x, k=5)", data, family="negative_binomial")
    assert fit.status is Status.OK
    assert fit.deviance > 0


def test_prediction_input_forms(simulated):
    fit = gam("gaussian ~ s(x) + g + re(few)", simulated)
    expected = fit.predict({"x": U, "g": ["b"] * 100, "few": [1] * 100})
    assert_array_equal(fit.predict({"x": U, "g": "b", "few": 1}), expected)
    assert_array_equal(fit.predict({"x": 0, "g": "b", "few": 1}), expected[:1])
    assert np.isnan(fit.predict(simulated[:2].assign(x=pd.array([None] * 2, "string")))).all()
    assert np.shape(fit.interval(simulated[:0])) == (2, 0)
    assert fit.se({"x": 1e300, "g": "b", "few": 1}) == np.inf
    with pytest.raises(ValueError, match="level '1' of 'few'"):
        fit.predict({"x": 0, "g": "b", "few": "1"})
    with pytest.raises(ValueError, match="different pandas indexes"):
        fit.predict(simulated, offset=simulated.z[::-1])


def test_dotted_numeric_and_spaced_column_names():
    data = pd.DataFrame(
        {"y": Y0, "Sepal.Length": U, 2020: U**2, "a b": make_noise(100), "ab": U**3}
    )
    fit = gam("y ~ s(Sepal.Length) + `2020` + `a b` + ab", data)
    assert list(fit.edf) == ["2020", "a b", "ab", "s(Sepal.Length)"]
    assert fit.partial("ab").x[0] == 0


def test_logical_operators_and_label_comparisons(simulated):
    data = simulated.assign(
        c=simulated.few.astype("category"), b=(simulated.few != 1) | (simulated.x > 0.5)
    )
    expected = gam("gaussian ~ b", data).coef
    assert_allclose(gam("gaussian ~ I(~((c == 1) & (x <= 0.5)))", data).coef, expected)
    assert "C(g)" not in gam("gaussian ~ g + s(x, by=C(g))", data).edf


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("x + x**2", r"write I\(x\*\*2\)"),
        ("(z + log(u)^2)", r"write I\(x\*\*2\)"),
        ("I((log(z) > 0) & (x > 0))", "must be finite"),
        ("C(log(z))", r"'log\(z\)' must be finite"),
        ("I(x > 0 and z > 0)", "write &"),
        ("s(x, 5, k=6)", "k twice"),
        ("poly(x)", "needs its degree"),
        ("poly(few, 9)", r"In the term poly\(few, 9\)"),
        (".", "name the columns"),
        ("I(x * 1e-170)", "Rescale"),
        ("blank", "Column 'blank' has no value"),
    ],
)
def test_invalid_expression_raises_input_error(simulated, terms, message):
    with pytest.raises(InputError, match=message):
        gam(f"gaussian ~ {terms}", simulated.assign(blank=None))


@pytest.mark.slow
def test_anova_false_positive_rate_for_null_random_effect():
    rng, rejections = np.random.default_rng(0), []
    for _ in range(300):
        data = {"x": U, "y": rng.normal(U), "g": rng.integers(0, 5, 100)}
        rejections.append(anova(gam("y ~ x", data), gam("y ~ x + re(g)", data)).p_value[1] < 0.05)
    assert np.mean(rejections) < 0.09


def test_anova_rejects_different_rows_with_equal_responses():
    data = {"y": np.arange(100) % 4 < 2, "x": np.where(MISSING_MASK, np.nan, U)}
    data["z"] = np.where(np.roll(MISSING_MASK, -1), np.nan, Y0)
    with pytest.raises(ValueError, match="different rows"):
        anova(gam("y ~ x", data, family="binomial"), gam("y ~ s(z)", data, family="binomial"))
