"""Formulas, term types and their partial effects."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose, assert_array_equal

import lissom
from lissom import FitWarning, InputError, Status, anova, gam
from tests.synthetic_data import Y0, U, make_curve, make_noise

FULL_FORMULA = (
    "gaussian ~ s(x, by=g) + te(z, u) + re(site) + s(hour, period=24) + ns(noise, df=2) + few"
)


@pytest.mark.parametrize(
    "terms",
    ["x + g", "x * g", "g:x", "g * site", "0 + g + x", "C(few) + x:z", "np.log(u) + I(x ** 2)"],
)
def test_unpenalised_terms_match_statsmodels(simulated, terms):
    fit, expected = (
        gam(f"gaussian ~ {terms}", simulated, weights="w"),
        smf.wls(f"gaussian ~ {terms}", simulated, weights=simulated.w).fit(),
    )
    assert_allclose(np.sort(fit.coef), np.sort(expected.params), rtol=1e-8)
    assert_allclose(np.sort(fit.cov.diagonal()), np.sort(expected.bse**2), rtol=1e-8)
    assert_allclose(fit.predict(simulated), expected.fittedvalues)
    assert_allclose(fit.aic, expected.aic + 2)


@pytest.mark.parametrize("lam", [1e-6, 1e-2, np.inf])
def test_smooth_with_all_knots_matches_smoothing_spline(lam):
    x, y = make_curve("random", 30)
    fit, expected = (
        gam(f"y ~ s(x, k=50, lam={lam})", {"x": x, "y": y}),
        lissom.smoothing_spline(x, y, lam=lam),
    )
    assert_allclose(fit.predict({"x": U * 2 - 0.5}), expected(U * 2 - 0.5), atol=1e-8)
    assert_allclose([fit.df, fit.lam["s(x)"]], [expected.df, lam])


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_target_df_is_met_with_other_estimated_terms(simulated, family):
    fit = gam(
        f"{family} ~ s(x, df=4) + s(twin, df=2.5) + s(u, df=1) + s(z)", simulated, family=family
    )
    assert_allclose([fit.edf[term] for term in ("s(x)", "s(twin)", "s(u)")], [4, 2.5, 1], atol=2e-3)
    assert fit.status is Status.OK


@pytest.mark.parametrize("frame", [lambda d: dict(d.items()), pl.from_pandas, pa.Table.from_pandas])
@pytest.mark.slow
def test_fit_is_invariant_to_frame_library_and_row_order(simulated, frame):
    shuffled = simulated.sample(frac=1, random_state=0)
    fit, expected = gam(FULL_FORMULA, frame(shuffled)), gam(FULL_FORMULA, simulated)
    assert_allclose(fit.fitted, expected.fitted[shuffled.index], atol=1e-6)
    assert_allclose(fit.se(frame(simulated)), expected.se(), atol=1e-6)


@pytest.mark.slow
def test_missing_rows_and_zero_weights_are_dropped_and_counted(simulated):
    data = simulated.astype({"few": "Int64"})
    data.loc[3, "x"], data.loc[5, "g"], data.loc[7, "few"], data.loc[9, "gaussian"] = [None] * 4
    data.loc[11, ["w", "z", "gaussian"]] = 0, 1e6, 1e6
    fit, expected = (
        gam(FULL_FORMULA, data, weights="w"),
        gam(FULL_FORMULA, simulated.drop([3, 5, 7, 9, 11]), weights="w"),
    )
    assert (fit.n, fit.n_dropped) == (495, 5)
    assert_array_equal(fit.fitted[~np.isnan(fit.fitted)], expected.fitted)
    assert np.flatnonzero(np.isnan(fit.predict(data))).tolist() == [3, 5, 7]
    assert "5 rows dropped" in fit.summary()
    assert gam("I(gaussian > 0) ~ x", data, family="binomial").n == 498


@pytest.mark.slow
def test_fit_is_bitwise_invariant_to_thread_count():
    x, y = make_curve("random", 60_000)
    data = {"x": x, "z": make_noise(60_000), "y": y > 0}
    one, two = (gam("y ~ s(x) + s(z)", data, family="binomial", n_jobs=n) for n in (1, 2))
    assert_array_equal(one.coef, two.coef)


@pytest.mark.parametrize(
    ("x", "y", "w"), [(U * 1e-5, Y0, 1), (U * 1e9 + 1.7e9, Y0 + 1e6, 1), (U, Y0 * 1e-150, 1e-6)]
)
def test_fit_is_invariant_to_units(x, y, w):
    fit = gam(
        "y ~ s(x) + z", {"x": x, "y": y, "z": make_noise(100)[::-1] + 1e9}, weights=np.full(100, w)
    )
    expected = gam("y ~ s(x) + z", {"x": U, "y": Y0, "z": make_noise(100)[::-1]})
    assert_allclose([fit.df, fit.p_value["z"]], [expected.df, expected.p_value["z"]], rtol=1e-5)


def test_dates_are_encoded_as_days():
    dates = pd.date_range("2020-01-01", periods=100, tz="UTC")
    fit, expected = (
        gam("y ~ s(t)", {"t": dates, "y": Y0}),
        gam("y ~ s(t)", {"t": range(100), "y": Y0}),
    )
    assert_allclose(fit.predict({"t": dates.tz_convert("Asia/Tokyo")[50:]}), expected.fitted[50:])
    assert pd.Timestamp(fit.partial("s(t)").x[0]).value == dates[0].value
    with pytest.raises(TypeError, match="made on dates"):
        fit.predict({"t": [1.0]})


def test_non_identifier_and_reserved_column_names():
    data = {
        "body mass": U,
        "年齢": make_noise(100),
        "s": U**2,
        "class": np.tile(["a", "b"], 50),
        "$y$": Y0,
    }
    fit = gam("`$y$` ~ s(`body mass`) + 年齢 + s(s, k=4) + class", data)
    assert list(fit.edf) == ["年齢", "class", "s(body mass)", "s(s)"]


@pytest.mark.parametrize("method", ["reml", "gcv"])
@pytest.mark.parametrize("y", [2 - 3 * U[:10], np.full(10, 7.0)])
def test_more_knots_than_data(method, y):
    fit = gam("y ~ s(x)", {"x": U[:10], "y": y}, method=method)
    assert_allclose(fit.fitted, y, atol=1e-12)
    assert_allclose(fit.df, 2, atol=1e-3)
    for distinct in (2, 5):
        assert (
            gam("y ~ s(x)", {"x": np.arange(100) % distinct, "y": Y0}, method=method).df
            <= distinct + 1e-9
        )


def test_aliased_columns_warn_and_leave_fit_unchanged(simulated):
    data = simulated.assign(again=2 * simulated.x, one=1.0)
    with pytest.warns(FitWarning, match=r"aliased column\(s\) 'again', 'one', which"):
        fit = gam("gaussian ~ x + again + one + s(x)", data)
    expected = gam("gaussian ~ s(x)", data)
    assert_allclose([fit.fitted, fit.se()], [expected.fitted, expected.se()], atol=1e-6)
    assert "Aliased with earlier columns: again, one, s(x).1" in fit.summary()
    assert fit.se({"x": [0.5], "again": [0], "one": [1]}) == np.inf


def test_knots_with_no_data_between_them():
    x = np.concatenate([np.linspace(0, 0.2, 30), np.linspace(0.8, 1, 30)])
    fit = gam(f"y ~ bs(x, knots={(np.arange(1, 10) / 10).tolist()})", {"x": x, "y": x**2})
    assert_allclose(fit.predict({"x": U}), U**2, atol=1e-6)
    assert np.isinf(fit.se({"x": [0.1, 0.5]})).tolist() == [False, True]


@pytest.mark.parametrize(("y", "family"), [(U > 0.5, "binomial"), (0 * U, "poisson")])
def test_separation(y, family):
    with pytest.warns(FitWarning, match="SEPARATED"):
        fit = gam("y ~ s(x)", {"x": U, "y": y}, family=family)
    assert_allclose(fit.fitted, y, atol=1e-3)


def test_level_order_and_unseen_levels(simulated):
    data = simulated.assign(g=pd.Categorical(simulated.g, ["c", "unused", "a", "b"]))
    fit = gam("gaussian ~ g + re(site)", data)
    assert fit.names[:3] == ("Intercept", "g[a]", "g[b]")
    with pytest.warns(FitWarning, match="not in the fit"):
        assert_allclose(fit.predict({"g": ["c"], "site": ["new"]}), fit.coef[0])
    with pytest.raises(ValueError, match="level 'unused' of 'g'"):
        fit.predict({"g": ["unused"], "site": ["a"]})


def test_offset_column_is_required_for_prediction(simulated):
    fit = gam("poisson ~ s(x)", simulated, family="poisson", offset="shift")
    assert_allclose(fit.predict(simulated), fit.fitted)
    assert_allclose(fit.predict(simulated, offset=0) * np.exp(simulated["shift"]), fit.fitted)
    with pytest.raises(ValueError, match="no column 'shift'"):
        fit.predict(simulated[["x"]])


def test_partial_effects_are_centred_and_sum_to_fit(simulated):
    fit = gam("gaussian ~ s(x) + te(z, u) + g + few + poly(noise, 2)", simulated)
    at = {"s(x)": "x", "te(z, u)": ["z", "u"], "g": "g", "few": "few", "poly(noise)": "noise"}
    effects = [fit.partial(term, simulated[columns]).effect for term, columns in at.items()]
    assert_allclose(np.mean(effects, axis=1), 0, atol=1e-12)
    assert_allclose(np.sum(effects, axis=0) + simulated.gaussian.mean(), fit.fitted)
    assert fit.partial("g").x.tolist() == ["a", "b", "c"]
    assert_allclose(fit.partial("few", simulated.few.mean() + 1).se, np.sqrt(fit.cov[3, 3]))
    with pytest.raises(ValueError, match=r"Did you mean 's\(x\)'"):
        fit.partial("s(xx)")


def test_partial_effect_is_nan_at_missing_points(simulated):
    fit = gam("gaussian ~ s(x, k=5) + g", simulated)
    for label, points in {"s(x)": [0.5, np.nan], "g": ["b", None]}.items():
        _, effect, se = fit.partial(label, points)
        assert_array_equal(np.isnan([effect, se]), [[False, True]] * 2)


def test_adjusted_r_squared_matches_statsmodels(simulated):
    formula, data = "gaussian ~ x + z", simulated[:8]
    expected = smf.ols(formula, data).fit().rsquared_adj
    assert f"R-sq.(adj) = {expected:.3g} " in str(gam(formula, data).summary())


@pytest.mark.slow
def test_summary_table_and_plot(simulated):
    fit = gam(
        FULL_FORMULA + " + g:few + g:C(w) + s(u, by=z)", simulated.assign(g=simulated.g + "$_$")
    )
    panels = fit.plot(residuals=True)
    panels[0].figure.canvas.draw()
    assert len(panels) == len(fit.edf) == len(fit.table())
    assert_allclose(fit.table().edf.sum() + 1, fit.df)
    assert "Approximate significance of smooth terms" in fit.summary()


def test_anova_between_models(wage):
    fits = [gam(f"wage ~ {terms}", wage) for terms in ("age", "poly(age, 2)")]
    third = lissom.basis_regression("age", "wage", lissom.PolynomialBasis(3), data=wage)
    expected = anova(
        *(
            lissom.basis_regression("age", "wage", lissom.PolynomialBasis(k), data=wage)
            for k in (1, 2, 3)
        )
    )
    assert_allclose(anova(*fits, third).statistic, expected.statistic)
    assert anova(fits[0], gam("wage ~ s(age)", wage)).p_value[1] < 1e-20


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("gaussian ~ s(nois)", "no column 'nois'. Did you mean 'noise'"),
        ("gaussian ~ s(x", "cannot be read"),
        ("s(x) + z", "one response"),
        ("gaussian + z ~ x", "one response"),
        ("gaussian ~ s(x, kk=3)", r"s\(x, kk=3\).*no argument 'kk'. Did you mean 'k'"),
        ("gaussian ~ s(x, k=2)", "k must be an integer from 3"),
        ("gaussian ~ s(x, k=few)", "k must be a literal"),
        ("gaussian ~ s(x, z, u, few)", "takes 1 to 3 unquoted"),
        ("gaussian ~ s(x, lam=-1)", "lam must be 0 or more"),
        ("gaussian ~ s(x, df=0.5)", "df must be 1 or more"),
        ("gaussian ~ s(x, df=3, lam=1)", "not both"),
        ("gaussian ~ s(x, by='g')", "unquoted column name"),
        ("gaussian ~ te(x, z, k=(3, 4, 5))", "a number for each variable"),
        ("gaussian ~ ns(x, 2):ns(z, 2):ns(u, 2)", "may multiply 2 bases"),
        ("gaussian ~ s(x):g", "by="),
        ("gaussian ~ s(x) + s(x, k=5)", "twice"),
        ("gaussian ~ s(g)", "'g' must hold numbers, but has the label 'a'"),
        ("gaussian ~ text", "'text' must hold numbers, but has the label '0,"),
        ("gaussian ~ sin(x)", "add it to the data as a column"),
        ("gaussian ~ I(x.sum())", "Unsupported expression"),
        ("gaussian ~ log(z)", r"'log\(z\)' must be finite"),
        ("gaussian ~ I(log(z) > 0)", "must be finite"),
        ("gaussian ~ te(x, z, k=400)", "limit is 5,000"),
    ],
)
def test_invalid_formula_raises_input_error(simulated, formula, message):
    with pytest.raises(InputError, match=message):
        gam(formula, simulated.assign(text=simulated.x.map(lambda x: f"{x:.2f}".replace(".", ","))))


def test_formula_executes_no_code(simulated, tmp_path):
    with pytest.raises(ValueError, match="Unsupported expression"):
        gam(f"gaussian ~ x + open({str(tmp_path / 'made')!r}, 'w')", simulated)
    assert not list(tmp_path.iterdir())


def test_term_lookup_ignores_spaces(wage):
    edf = lissom.gam("wage ~ te(age, year)", wage).edf
    assert "te(age, year)" in edf
    assert edf.get("te(age, year)") == edf["te(age,year)"]
    assert "s(age)" not in edf
    assert edf.get("s(age)", 7) == 7


@pytest.mark.parametrize("name", ["s(age)", "s(age):education"])
def test_plotting_a_smooth_by_a_factor_draws_every_level(wage, name):
    panels = lissom.gam("wage ~ s(age, by=education, k=5) + s(year)", wage).plot(name)
    assert sum(ax.get_ylabel().startswith("s(age):education[") for ax in panels) == 5


def test_aliased_column_has_nan_statistics(wage):
    with pytest.warns(FitWarning, match="aliased"):
        fit = lissom.gam("wage ~ age + a", wage.assign(a=2 * wage.age))
    assert ["a", "0", "nan", "nan", "nan"] in map(str.split, fit.summary().splitlines())
