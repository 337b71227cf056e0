"""Residuals, and the tests of `check_fit`: their level, and that each finds its fault."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal, stats

from lissom import InputError, gam
from lissom._models.gam.analysis.fit_check import run_normality_test
from tests.models.gam.analysis.simulation import SAMPLERS, simulate_checks


def test_quantile_residuals_lie_within_the_jumps_of_the_distribution(simulated):
    data = simulated.assign(x=simulated.x.mask(simulated.index == 3))
    fit = gam("poisson ~ s(x, k=5)", data, family="poisson")
    probabilities = stats.norm.cdf(fit.get_residuals("quantile"))
    low, high = (stats.poisson.cdf(data.poisson - k, fit.fitted) for k in (1, 0))
    positions = np.delete((probabilities - low) / (high - low), 3)
    assert np.isnan([probabilities[3], fit.leverage[3]]).all()
    assert stats.kstest(positions, "uniform").pvalue > 0.01
    assert_array_equal(fit.get_residuals("quantile"), fit.get_residuals("Quantile"))
    assert (fit.get_residuals("quantile", seed=1) != fit.get_residuals("quantile")).all()


def test_randomisation_is_independent_of_data_from_the_same_seed():
    rng = np.random.default_rng(0)
    x = rng.random(500)
    fit = gam("y ~ x", {"x": x, "y": rng.random(500) < 0.5}, family="binomial")
    assert abs(np.corrcoef(x, fit.get_residuals("quantile", seed=0))[0, 1]) < 0.15


def test_working_and_response_residuals(simulated):
    fit = gam("gamma ~ x", simulated, family="gamma")
    assert_allclose(fit.get_residuals("response"), fit.residuals)
    assert_allclose(fit.get_residuals("working"), fit.residuals / fit.fitted)
    with pytest.raises(InputError, match="kind must be one of 'deviance'"):
        fit.get_residuals("student")


def test_leverage_is_the_sensitivity_of_the_fit(simulated):
    formula, shifted = "gaussian ~ s(x, lam=0.01) + re(site, lam=5)", simulated.copy()
    shifted.loc[7, "gaussian"] += 1
    before, after = (gam(formula, data, weights="w") for data in (simulated, shifted))
    assert_allclose(before.leverage[7], after.fitted[7] - before.fitted[7])


def test_normality_statistic_matches_scipy():
    for seed in range(12):
        values = np.random.default_rng(seed).standard_t(8, 80)
        expected, actual = stats.anderson(values, method="interpolate"), run_normality_test(values)
        assert actual.estimate == pytest.approx(expected.statistic)
        assert np.clip(actual.p_value, 0.01, 0.15) == pytest.approx(expected.pvalue, rel=0.25)


@pytest.mark.slow
def test_each_test_holds_its_level():
    rng = np.random.default_rng(0)
    results = [simulate_checks(rng, family) for family in SAMPLERS for _ in range(10)]
    is_rejected = np.array([list(each.values()) for each in results])
    limits = stats.binom.isf(0.002, np.isfinite(is_rejected).sum(axis=0), 0.05)
    assert (np.nansum(is_rejected, axis=0) <= limits).all()
    assert 0.01 < np.nanmean(is_rejected) < 0.07


def test_small_basis_is_found_for_its_term_only():
    x, z, u, v, noise = np.random.default_rng(0).random((5, 600))
    data = {"x": x, "z": z, "u": u, "v": v}
    for signal_values, expected in ((np.sin(40 * x), "s(x)"), (np.sin(20 * u * v), "te(u,v)")):
        fit = gam("y ~ s(x, k=6) + s(z) + te(u, v, k=3)", data | {"y": signal_values + noise})
        table = fit.check_fit().basis_dimension
        assert table.term[table.p_value < 0.001].tolist() == [expected]
        assert table.max_edf.tolist() == [5, 19, 8]


def test_autocorrelation_within_small_random_levels_is_found():
    rng = np.random.default_rng(0)
    noise = signal.lfilter([1], [1, -0.6], rng.normal(size=(200, 30)))[:, -5:]
    data = {"y": (noise + rng.normal(0, 2, (200, 1))).ravel(), "g": np.arange(1000) // 5}
    ((order, correlation, p_value),) = gam("y ~ re(g)", data).check_fit().autocorrelation.values
    assert order == "the row order"
    assert correlation < 0.15  # the fitted intercepts absorb it
    assert p_value < 0.001


@pytest.mark.slow
def test_many_small_levels_of_counts_raise_no_false_alarm():
    rng, group = np.random.default_rng(0), np.arange(15_000) // 3
    y = rng.poisson(np.exp(rng.normal(0.5, 0.7, 5000)[group]))
    check = gam("y ~ re(g)", {"y": y, "g": group}, family="poisson").check_fit()
    assert min(check.normality.p_value, *check.autocorrelation.p_value) > 0.001


def test_modelled_autocorrelation_is_not_reported():
    rng = np.random.default_rng(0)
    data = {"x": np.arange(300.0), "y": signal.lfilter([1], [1, -0.7], rng.normal(size=300))}
    independent, correlated = (gam("y ~ ns(x, 3)", data, rho=rho) for rho in (None, 0.7))
    assert independent.check_fit().autocorrelation.p_value.max() < 1e-6
    assert correlated.check_fit().autocorrelation.p_value.min() > 0.01
    assert correlated.leverage.sum() == pytest.approx(4)


def test_wrong_family_is_found(simulated):
    assert gam("gamma ~ s(x)", simulated).check_fit().normality.p_value < 1e-6
    fit = gam("negative_binomial ~ s(x)", simulated, family="poisson")
    dispersion, p_value = fit.check_fit().overdispersion
    assert dispersion == pytest.approx(np.sum(fit.get_residuals("pearson") ** 2) / (fit.n - fit.df))
    assert p_value < 1e-6


def test_concurvity_ignores_random_and_aliased_columns(simulated):
    fit = gam("gaussian ~ x + s(x) + s(twin) + s(u) + re(site)", simulated)
    worst = fit.check_fit().concurvity.set_index("term").worst
    assert worst["s(twin)"] > 0.99
    assert worst["s(u)"] < 0.5


def test_summary_and_tables(simulated):
    data = pl.from_pandas(simulated.rename(columns={"x": "<x>"}))
    check = gam("poisson ~ s(`<x>`)", data, family="poisson").check_fit()
    assert isinstance(check.concurvity, pl.DataFrame)
    for text in ("Normality", "Overdispersion", "along <x>", "k_index", "worst"):
        assert text in repr(check)
    assert repr(pickle.loads(pickle.dumps(check))) == repr(check)
    assert "<x>" not in check._repr_html_()
    assert "Concurvity" not in repr(gam("gaussian ~ g", simulated).check_fit())


def test_interpolating_model_is_rejected():
    with pytest.raises(InputError, match="interpolates"):
        gam("y ~ x", pd.DataFrame({"x": [0, 1, 2], "y": [1, 3, 5]})).check_fit()
