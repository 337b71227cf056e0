"""Additive models with AR(1) errors within series."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize_scalar
from scipy.signal import lfilter
from scipy.stats import multivariate_normal

import lissom
from tests.references import load_reference

REFERENCE = load_reference("gam_noise")
PANEL_FORMULA = "y ~ s(t, k=8) + s(x, k=6)"


def load_case(name):
    """Return the formula, the data and the options."""
    data = pd.DataFrame(REFERENCE["data"][name])
    if name == "lake":
        return "level ~ s(year, k=10)", data, {}
    return PANEL_FORMULA, data, {"series": "unit", "time": "t"}


def make_noise(rng, row_count, rho):
    """Stationary noise with the standard deviation 1."""
    return lfilter([np.sqrt(1 - rho**2)], [1, -rho], rng.normal(size=row_count + 200))[200:]


@pytest.mark.parametrize("name", ["lake", "panel", "gappy"])
def test_reml_matches_gamm(name):
    (formula, data, options), expected = load_case(name), REFERENCE["gamm"][name]
    fit = lissom.gam(formula, data, correlation="ar1", **options)
    assert fit.rho == pytest.approx(expected["rho"], abs=1e-3)
    assert fit.sigma == pytest.approx(expected["sigma"], rel=2e-3)
    response_sd = np.std(fit.fitted + fit.residuals)
    assert_allclose(fit.fitted, expected["fitted"], atol=1e-3 * response_sd)


@pytest.mark.parametrize("name", ["lake", "panel"])
def test_a_given_rho_matches_bam(name):
    (formula, data, options), expected = load_case(name), REFERENCE["bam"][name]
    fit = lissom.gam(formula, data, rho=expected["rho"], **options)
    assert_allclose(fit.fitted, expected["fitted"], atol=1e-3 * np.std(expected["fitted"]))
    assert_allclose(fit.se(data), expected["se"], rtol=2e-3)


def test_a_weighted_fit_at_irregular_times_matches_dense_algebra():
    rng = np.random.default_rng(0)
    unit, t = np.arange(3).repeat(20), rng.choice([1, 1, 1, 0.4, 2.5], 60).cumsum()
    w, offset, year = rng.uniform(0.5, 2, 60), rng.normal(size=60), 2000 + rng.random(60)
    data = {"y": offset + make_noise(rng, 60, 0.7), "year": year, "t": t, "unit": unit}
    options = {"weights": w, "offset": offset, "series": "unit", "time": "t"}
    fit = lissom.gam("y ~ year + I(year**2)", data, correlation="ar1", **options)
    design, y = np.vander(year - 2000, 3), data["y"] - offset

    def fit_dense(rho):
        cov = rho ** abs(t - t[:, None]) * (unit == unit[:, None]) / np.sqrt(w * w[:, None])
        weighted = np.linalg.solve(cov, design)
        fitted = design @ np.linalg.solve(design.T @ weighted, y @ weighted)
        rss = (y - fitted) @ np.linalg.solve(cov, y - fitted)
        reml = 57 * np.log(rss) + np.linalg.slogdet(cov)[1]
        return reml + np.linalg.slogdet(design.T @ weighted)[1], fitted, rss, cov

    expected_rho = minimize_scalar(lambda rho: fit_dense(rho)[0], bounds=(0.01, 0.99)).x
    assert fit.rho == pytest.approx(expected_rho, abs=1e-3)
    _, fitted, rss, cov = fit_dense(fit.rho)
    assert_allclose(fit.fitted - offset, fitted, atol=1e-7)
    assert fit.sigma**2 == pytest.approx(rss / 57)
    assert fit.deviance == pytest.approx(w @ (y - fitted) ** 2)
    assert fit.aic == pytest.approx(10 - 2 * multivariate_normal.logpdf(y, fitted, cov * rss / 60))


def test_zero_rho_gives_the_independent_fit():
    formula, data, options = load_case("gappy")
    fit, plain = lissom.gam(formula, data, rho=0, **options), lissom.gam(formula, data)
    assert plain.rho is None
    assert_allclose(fit.se(data), plain.se(data), rtol=1e-4)
    assert fit.aic == pytest.approx(plain.aic, abs=1e-3)
    assert fit.p_value == pytest.approx(plain.p_value, rel=1e-2, abs=0)


def test_an_exact_line_stays_a_line():
    fit = lissom.gam("y ~ s(t)", {"t": np.arange(30), "y": np.arange(30.0)}, correlation="ar1")
    assert fit.df == pytest.approx(2, abs=0.01)


def test_every_form_of_the_rows_gives_the_same_fit():
    formula, data, options = load_case("gappy")
    expected = lissom.gam(formula, data, correlation="ar1", **options)
    data["date"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(6 * data["t"], "h")
    data["site"], data["depth"] = data["unit"] // 2, np.where(data["unit"] % 2, "deep", "shallow")
    shuffled = data.sample(frac=1, random_state=0)
    for forms in (
        options,
        {"series": "unit"},  # t is the one evenly spaced covariate
        {"series": ["site", "depth"], "time": "date"},
        {"series": shuffled["unit"].to_numpy(), "time": shuffled["t"].to_numpy()},
    ):
        fit = lissom.gam(formula, shuffled, correlation="ar1", **forms)
        assert fit.rho == pytest.approx(expected.rho, abs=1e-6)
        assert_allclose(fit.se(data), expected.se(data), rtol=1e-5)


def test_without_a_time_the_rows_are_in_order_and_a_dropped_row_is_a_gap():
    _, data, options = load_case("panel")
    data.loc[[0, 7, 8, 50], "y"] = np.nan
    interleaved = data.sort_values(["t", "unit"])
    fit = lissom.gam("y ~ s(x)", interleaved, correlation="ar1", series="unit")
    expected = lissom.gam("y ~ s(x)", data.dropna(), correlation="ar1", **options)
    assert fit.rho == pytest.approx(expected.rho, abs=1e-6)


def test_shuffled_rows_at_irregular_times_need_a_time():
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"t": np.sort(rng.random(300)), "y": make_noise(rng, 300, 0.8)})
    assert lissom.gam("y ~ s(t)", data, correlation="ar1").rho > 0.7
    with pytest.raises(lissom.InputError, match="Pass time='t'"):
        lissom.gam("y ~ s(t)", data.sample(frac=1, random_state=0), correlation="ar1")


@pytest.mark.slow
def test_random_intercepts_are_told_apart_from_correlated_errors():
    rng = np.random.default_rng(2)
    unit, t = np.divmod(np.arange(80 * 15), 15)
    y = np.sin(t / 3) + rng.normal(size=80)[unit] + make_noise(rng, len(t), 0.5)
    data = {"y": y, "t": t, "unit": unit}
    fit = lissom.gam("y ~ s(t, k=8) + re(unit)", data, correlation="ar1", series="unit")
    assert fit.rho == pytest.approx(0.5, abs=0.07)
    assert fit.sigma == pytest.approx(1, abs=0.07)


def test_a_saved_fit_keeps_its_errors_and_tests():
    formula, data, options = load_case("gappy")
    fit, file = lissom.gam(formula, data, correlation="ar1", **options), io.BytesIO()
    fit.save(file)
    file.seek(0)
    loaded = lissom.load(file)
    assert_array_equal(loaded.se(data), fit.se(data))
    assert str(loaded.summary()) == str(fit.summary())
    assert "rho" in str(fit.summary())


@pytest.mark.slow
def test_a_trend_test_holds_its_level():
    """With rho taken as known, it rejects over 20%."""
    rng, t = np.random.default_rng(3), np.arange(100)
    responses = [{"t": t, "y": make_noise(rng, 100, 0.9)} for _ in range(200)]
    fits = [lissom.gam("y ~ s(t, k=10)", data, correlation="ar1") for data in responses]
    p_values = np.array([list(fit.p_value.values()) for fit in fits])
    assert 0.01 <= np.mean(p_values < 0.05) <= 0.08


@pytest.mark.slow
def test_intervals_hold_their_level():
    rng, data = np.random.default_rng(4), {"t": np.linspace(0, 1, 150)}
    truth, covered = 3 * np.sin(2 * np.pi * data["t"]), []
    for _ in range(100):
        data["y"] = truth + make_noise(rng, 150, 0.7)
        lower, upper = lissom.gam("y ~ s(t, k=10)", data, correlation="ar1").interval(data)
        covered.append((lower < truth) & (truth < upper))
    assert 0.9 < np.mean(covered) < 0.99


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rho": 1}, "rho must be"),
        ({"correlation": "ar2"}, "correlation must be"),
        ({"correlation": "ar1", "family": "gamma"}, "correlation.*family='gamma'"),
        ({"correlation": "ar1", "method": "gcv"}, "correlation.*method"),
        ({"series": "unit"}, "series.*correlation"),
        ({"correlation": "ar1", "time": "t"}, r"time \(column 't'\) is the same in rows"),
        ({"correlation": "ar1", "time": [1, 2]}, "time has 2 values"),
        ({"correlation": "ar1", "time": ["a"] * 160}, "time must hold numbers or dates"),
        ({"correlation": "ar1", "series": [np.nan] * 160}, "series is missing in row 0"),
        ({"correlation": "ar1", "series": range(160)}, "two rows or more"),
    ],
)
def test_invalid_options_are_named(options, message):
    with pytest.raises(lissom.InputError, match=message):
        lissom.gam("I(y + 5) ~ s(t)", load_case("panel")[1], **options)


def test_two_possible_times_are_ambiguous():
    data = {"a": np.arange(9), "b": np.arange(9) * 4 % 9, "y": np.sin(np.arange(9))}
    with pytest.raises(lissom.InputError, match=r"needs time=.*\['a', 'b'\]"):
        lissom.gam("y ~ a + b", data, correlation="ar1")


def test_anova_refuses_correlated_errors():
    data = load_case("lake")[1]
    fits = [lissom.gam(f"level ~ {term}", data, rho=0.5) for term in ("year", "s(year)")]
    with pytest.raises(lissom.InputError, match=r"anova.*correlation"):
        lissom.anova(fits)
