"""`by`, `re`, positional arguments and offsets mean what they do in mgcv, or raise an error."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import ndtr

from lissom import FitWarning, gam

REFERENCES = json.loads(Path(__file__).with_name("formula_references.json").read_text())
DOSE_LEVELS = ["c", "a", "b"]


@pytest.fixture
def data(simulated):
    return simulated.assign(dose=pd.Categorical(simulated.g, DOSE_LEVELS, ordered=True))


@pytest.mark.parametrize("terms", [terms for terms in REFERENCES if terms != "unseen_site"])
def test_fit_matches_mgcv(data, terms):
    fit, expected = gam(f"gaussian ~ {terms}", data), REFERENCES[terms]
    assert_allclose(fit.df, expected["df"], atol=0.02)
    assert_allclose(fit.predict(data[:8]), expected["fitted"], atol=1e-3)
    assert_allclose(fit.se(data[:8]), expected["se"], rtol=5e-3)


@pytest.mark.parametrize(
    "convert",
    [
        pd.DataFrame,
        pa.Table.from_pandas,
        lambda data: pl.from_pandas(data).with_columns(pl.col("dose").cast(pl.Enum(DOSE_LEVELS))),
    ],
    ids=["pandas", "arrow", "polars"],
)
def test_ordered_by_has_no_smooth_for_reference_level(data, convert):
    fit = gam("gaussian ~ s(x) + s(x, by=dose)", convert(data))
    assert list(fit.edf) == ["dose", "s(x)", "s(x):dose[a]", "s(x):dose[b]"]
    effects = fit.partial("s(x)", data.x).effect + fit.partial("dose", data.dose).effect
    for level in "ab":
        effects += (data.dose == level) * fit.partial(f"s(x):dose[{level}]", data.x).effect
    assert np.ptp(fit.fitted - effects) < 1e-9


def test_reference_level_is_first_level_with_rows(data):
    formula = "gaussian ~ s(x) + s(x, by=dose)"
    assert list(gam(formula, data[data.g != "c"]).edf) == ["dose", "s(x)", "s(x):dose[b]"]
    assert list(gam(formula, data[data.g == "b"]).edf) == ["dose", "s(x)"]


def test_ordered_by_without_reference_curve_fits_every_level(data):
    fit, expected = (gam(f"gaussian ~ s(z) + s(x, by={by})", data) for by in ("dose", "g"))
    assert_allclose(fit.fitted, expected.fitted, atol=1e-4)


@pytest.mark.parametrize(
    "terms",
    ["s(x, by=g) + re(g)", "re(few) + s(x, by=C(few), k=4)", "te(x, z, by=g, k=3) + re(C(g))"],
)
def test_random_intercept_is_main_effect_of_by(data, terms):
    assert all(
        label.startswith(("s(", "te(", "re(")) for label in gam(f"gaussian ~ {terms}", data).edf
    )


def test_numeric_by_that_is_also_a_random_factor_is_rejected(data):
    with pytest.raises(ValueError, match=r"by=C\(few\).*by=I\(few\)"):
        gam("gaussian ~ s(x, by=few) + re(few)", data)
    assert "s(x):I(few)" in gam("gaussian ~ s(x, by=I(few)) + re(few)", data).edf


def test_dates_as_by_require_c(data):
    data["day"] = "2024-01-0" + data.few.astype(str)
    with pytest.raises(ValueError, match=r"holds dates.*by=C\(day\)"):
        gam("gaussian ~ s(x, by=day)", data)
    fit, expected = (gam(f"gaussian ~ s(x, by=C({by}), k=4)", data) for by in ("day", "few"))
    assert_allclose(fit.fitted, expected.fitted)


@pytest.mark.parametrize("term", ["s(x, 4)", "s(x, 4, by=g)", "te(x, z, 4)", "re(g, 4)"])
def test_positional_option_of_smooth_is_rejected(data, term):
    with pytest.raises(ValueError, match=r"by keyword .* argument 4"):
        gam(f"gaussian ~ {term}", data)


@pytest.mark.parametrize("term", ["ns(x, 4)", "bs(x, 4)", "poly(x, 4)"])
def test_positional_option_of_basis_is_df(data, term):
    assert gam(f"gaussian ~ {term}", data).df == 5


@pytest.mark.parametrize("method", ["predict", "se", "interval", "table"])
def test_array_offset_is_required_for_new_rows(data, method):
    fit = gam("poisson ~ x", data, family="poisson", offset=data["shift"])
    expected = gam("poisson ~ x", data, family="poisson", offset="shift")
    with pytest.raises(ValueError, match="new rows require offset="):
        getattr(fit, method)(data)
    assert_array_equal(
        getattr(fit, method)(data, offset=data["shift"]), getattr(expected, method)(data)
    )
    assert_allclose(fit.predict(data, offset=0) * np.exp(data["shift"]), fit.predict())


def test_unused_weights_and_offset_are_rejected(data):
    fit = gam("gaussian ~ x", data)
    for method in (fit.interval, fit.table):
        with pytest.raises(ValueError, match="kind='prediction'"):
            method(data, weights=2)
    for option in ("weights", "offset"):
        with pytest.raises(ValueError, match="require data"):
            fit.table(**{option: 2})


def test_unseen_level_se_matches_mgcv(data):
    fit, expected = gam("gaussian ~ s(x, k=8) + re(site)", data), REFERENCES["unseen_site"]
    new = pd.concat([data[:8].assign(site=["new", "other"] * 4), data[:8]], ignore_index=True)
    with pytest.warns(FitWarning, match=r"2 level\(s\) of 'site' .* 'new', 'other'") as warnings:
        table = fit.table(new)
    assert len(warnings) == 1
    assert_allclose(table.fit[:8], expected["fitted"], atol=1e-4)
    assert_allclose(table.se[:8], expected["se"], rtol=1e-3)
    assert_allclose(table[8:], fit.table(data[:8]))


@pytest.mark.filterwarnings("ignore:.*not in the fit")
@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_unseen_level_adds_variance_of_its_own_term(data, family):
    fit = gam(f"{family} ~ re(site, lam=4) + re(g, lam=9)", data, family=family, weights="w")
    variance = fit.cov[0, 0] + fit.sigma**2 * (1 / 4 + 1 / 9)
    assert_allclose(fit.se({"site": "new", "g": "new"}, "link") ** 2, variance)
    assert_allclose(fit.partial("re(site)", ["new"]).se, fit.sigma / 2)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*not in the fit")
@pytest.mark.parametrize(("level_count", "min_coverage"), [(4, 0.9), (8, 0.93), (30, 0.94)])
def test_prediction_interval_covers_unseen_level(level_count, min_coverage):
    rng, levels, coverages = np.random.default_rng(0), np.repeat(np.arange(level_count), 6), []
    for _ in range(150):
        y = rng.normal(0, 2, level_count)[levels] + rng.normal(size=len(levels))
        fit = gam("y ~ re(g)", {"g": levels, "y": y})
        lower, upper = fit.interval({"g": [-1]}, kind="prediction")
        coverages.append(ndtr(upper / np.sqrt(5)) - ndtr(lower / np.sqrt(5)))
    assert min_coverage < np.mean(coverages) < 0.97


@pytest.mark.parametrize("convert", [pd.to_datetime, list], ids=["datetime", "text"])
@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("day >= '2024-01-03'", "few >= 3"),
        ("'2024-01-03' == day", "few == 3"),
        ("day - '2023-12-31'", "few"),
    ],
)
def test_date_literal(data, convert, expression, expected):
    data["day"] = convert("2024-01-0" + data.few.astype(str))
    fit, expected = (gam(f"gaussian ~ I({source})", data) for source in (expression, expected))
    assert_allclose(fit.coef, expected.coef)
    assert_allclose(fit.predict(data[3:9]), expected.fitted[3:9])


@pytest.mark.parametrize("text", ["soon", "3", "", "NaT"])
def test_invalid_date_literal_is_rejected(data, text):
    with pytest.raises((TypeError, ValueError), match=f"'{text}'"):
        gam(f"gaussian ~ I(day > '{text}')", data.assign(day=pd.to_datetime(data.few, unit="D")))


def test_partial_effect_of_label_in_date_format(data):
    data["day"] = pd.Categorical("2024-01-0" + data.few.astype(str))
    fit = gam("gaussian ~ day", data)
    assert_allclose(fit.partial("day", ["2024-01-02"]).effect, fit.partial("day").effect[1])


@pytest.mark.slow
def test_random_intercepts_do_not_inflate_treatment_significance():
    rng, subject = np.random.default_rng(0), np.repeat(np.arange(8), 10)
    data = {"subject": subject, "arm": subject < 4, "x": np.tile(np.linspace(0, 1, 10), 8)}
    p_values = []
    for _ in range(80):
        data["y"] = rng.normal(np.sin(3 * data["x"]) + rng.normal(size=8)[subject], 0.3)
        fit = gam("y ~ arm + s(x, by=C(subject), k=4) + re(subject)", data)
        p_values.append(fit.p_value["arm"])
    assert np.mean(np.less(p_values, 0.05)) <= 0.15
