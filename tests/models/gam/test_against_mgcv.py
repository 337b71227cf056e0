"""Additive models agree with R's mgcv, except where a test below explains a difference."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from lissom import FitWarning, Status, gam
from lissom._inference import deviance
from tests.references import load_reference

GRADUATES = {"age": [25, 50, 80], "year": [2006] * 3, "education": ["4. College Grad"] * 3}
HIGH_EARNERS = "I(wage > 250) ~ year + s(age, k=10) + education"

CASES = load_reference("gams")
LOCAL_MINIMUM = "gamma ~ te(x, z) + s(few)", "gcv"


def parametrize_cases(predicate):
    cases = [case for case in CASES if predicate(case)]
    assert cases
    return pytest.mark.parametrize("case", cases, ids=lambda c: f"{c['formula']}, {c['method']}")


def is_local_minimum(case):
    return (case["formula"], case["method"]) == LOCAL_MINIMUM


def has_deflated_scale(case):
    """Three smooths with an estimated scale, one of which has a p-value in the far tail."""
    is_above_floor = case["weighted"] or case["method"] == "gcv"  # the floor on p-values, 1e-4
    return case["formula"] == "gaussian ~ s(x, k=8, by=g) + z" and is_above_floor


def has_pearson_likelihood(case):
    return (case["family"], case["method"]) == ("gamma", "gcv") and not is_local_minimum(case)


def fit_case(case, data):
    weights, offset = "w" if case["weighted"] else None, "shift" if case["offset"] else None
    options = {"family": case["family"], "method": case["method"]}
    fit = gam(case["formula"], data, weights=weights, offset=offset, **options)
    assert fit.status is Status.OK
    return fit


def compute_p_value_ratios(fit, case):
    """Divide by mgcv's p-values, after applying the documented exponent for GCV to those."""
    expected = np.power(case["p_value"], 0.92 if case["method"] == "gcv" else 1)
    return np.maximum([fit.p_value[term] for term in fit.lam], 1e-4) / np.maximum(expected, 1e-4)


@parametrize_cases(lambda case: not is_local_minimum(case))
def test_simulated_models(simulated, case):
    fit = fit_case(case, simulated)
    response_sd = simulated[case["formula"].split()[0]].std()
    assert_allclose(fit.fitted[:12], case["fitted"], atol=1e-3 * response_sd, rtol=0)
    assert_allclose(fit.se(scale="link")[:12], case["se"], rtol=0.01)
    assert_allclose([fit.edf[term] for term in fit.lam], case["edf"], atol=0.02)
    assert_allclose([fit.sigma**2, fit.theta], [case["scale"], case["theta"] or np.nan], rtol=2e-3)
    if not has_deflated_scale(case):
        assert_allclose(compute_p_value_ratios(fit, case), 1, rtol=0.1)
    if not has_pearson_likelihood(case):
        assert_allclose(fit.aic, case["aic"], atol=1)


@parametrize_cases(is_local_minimum)
def test_gcv_is_below_the_local_minimum_of_mgcv(simulated, case):
    fit = fit_case(case, simulated)
    assert fit.n * fit.deviance / (fit.n - fit.df) ** 2 < case["score"] - 1e-5


@parametrize_cases(has_deflated_scale)
def test_p_values_exceed_mgcv_only_by_the_scale_correction(simulated, case, monkeypatch):
    """Selected penalties deflate the scale, which mgcv does not correct."""
    assert 1.1 < compute_p_value_ratios(fit_case(case, simulated), case).max() < 1.3
    monkeypatch.setattr(deviance, "_compute_correction", lambda c, *_: (1, c.scale_df))
    assert_allclose(compute_p_value_ratios(fit_case(case, simulated), case), 1, rtol=0.1)


@parametrize_cases(has_pearson_likelihood)
def test_gamma_aic_differs_from_mgcv_only_by_the_scale(simulated, case):
    """With GCV, mgcv evaluates the likelihood at Pearson's scale; lissom always uses REML's."""
    fit = fit_case(case, simulated)

    def compute_aic(shape):
        log_densities = stats.gamma.logpdf(simulated["gamma"], shape, scale=fit.fitted / shape)
        return -2 * log_densities.sum() + 2 * (fit.df + 1)

    assert_allclose(compute_aic(1 / fit.sigma**2), case["aic"], atol=0.1)
    assert_allclose(fit.aic, min(map(compute_aic, np.linspace(1.5, 2.5, 50))), atol=1)


def test_wages_on_natural_splines(wage):
    fit = gam("wage ~ ns(year, df=4) + ns(age, df=5) + education", wage)
    assert_allclose(fit.predict(GRADUATES), [105.314697, 131.333764, 109.178366])
    assert_allclose(fit.se(GRADUATES), [2.35708954, 2.11338791, 8.45242133])


def test_wages_on_smooths(wage):
    fit = gam("wage ~ s(year, k=5) + s(age, k=10) + education", wage)
    assert_allclose([fit.edf["s(year)"], fit.edf["s(age)"]], [1.195, 5.084], atol=0.02)
    assert_allclose(
        fit.predict(GRADUATES), [104.3165, 129.5015, 106.7911], atol=1e-3 * wage.wage.std()
    )
    assert_allclose(fit.se(GRADUATES), [2.1139, 1.7462, 9.7070], rtol=5e-3)
    assert_allclose(fit.sigma**2, 1235.52, rtol=1e-5)
    assert_allclose(fit.p_value["s(year)"], 0.00053, rtol=0.1)


def test_high_earners(wage):
    fit = gam(HIGH_EARNERS, wage[wage.education != "1. < HS Grad"], family="binomial")
    assert_allclose([fit.edf["s(age)"], fit.p_value["s(age)"]], [3.410, 0.045], atol=1e-3)
    assert_allclose(fit.predict(GRADUATES, "link"), [-5.2201, -3.1985, -4.3743], atol=1e-3)
    assert_allclose(fit.se(GRADUATES, "link"), [0.7209, 0.2613, 1.7385], atol=1e-3)
    with pytest.warns(FitWarning, match="SEPARATED.*'1. < HS Grad' of 'education'"):
        separated = gam(HIGH_EARNERS, wage, family="binomial")
    assert separated.status is Status.SEPARATED
    assert_allclose(separated.predict(GRADUATES, "link"), fit.predict(GRADUATES, "link"), atol=0.01)


def test_bike_counts(bikeshare):
    formula = "bikers ~ s(hr, k=12, period=24) + s(temp, k=10) + workingday"
    fit = gam(formula, bikeshare, family="negative_binomial")
    assert_allclose(
        [fit.edf["s(hr)"], fit.edf["s(temp)"], fit.theta], [9.979, 6.596, 3.155], atol=2e-3
    )
    assert "k looks too small for s(hr)" in fit.summary()
    assert "too small for s(temp)" not in fit.summary()


@pytest.mark.slow
@pytest.mark.parametrize("scale", [1, 1e-150])
def test_a_noise_term_is_rarely_significant_and_bands_cover(scale):
    rng, rejected, covered = np.random.default_rng(0), [], []
    for _ in range(1000):
        x, z = rng.random((2, 200))
        truth = np.sin(6 * x) * scale
        fit = gam("y ~ s(x) + s(z)", {"x": x, "z": z, "y": truth + rng.normal(0, 0.5, 200) * scale})
        lower, upper = fit.interval()
        rejected.append(fit.p_value["s(z)"] < 0.05)
        covered.append(np.mean((lower < truth) & (truth < upper)))
    assert 0.03 <= np.mean(rejected) <= 0.08
    assert 0.92 <= np.mean(covered) <= 0.98
