"""The default smoothness, `pooled`, `sigma` and the intervals of expectiles and quantiles."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.signal import lfilter
from scipy.special import expit

import lissom
from tests.models.losses.test_levels import LOSSES, make_curves

CURVE_COUNT = 40
COMPUTE_LEVEL = {"expectile": stats.expectile, "quantile": np.quantile}


def compute_wave(x):
    return np.cos(5 * np.minimum(x, 1))


def compute_peaks(x):
    return np.exp(-(((x - 0.3) / 0.045) ** 2)) + np.exp(-(((x - 0.7) / 0.06) ** 2)) + 0.3 * x


def draw_scenario(name):
    """Return x, the true function and the noise."""
    rng = np.random.default_rng(0)
    x, noise = np.linspace(0, 1, 120), rng.normal(0, 0.25, (CURVE_COUNT, 120))
    match name:
        case "duplicates":
            return x[::2].repeat(2), compute_wave, noise[:, ::2].repeat(2, axis=1)
        case "jitter":
            return x[::12].repeat(3) + rng.normal(0, 1e-4, 30), compute_wave, noise[:, :30] / 4
        case "distant x":
            return np.append(x[1:], 100), compute_wave, noise
        case "correlated":
            return x, compute_wave, lfilter([1], [1, -0.3], noise)
        case "heavy tails":
            return x[::2], compute_wave, 0.2 * rng.standard_t(3, (CURVE_COUNT, 60))
        case "short with peaks":
            return x[::5], compute_peaks, noise[:, ::5] / 5
    return np.linspace(0, 1, 240), lambda x: compute_peaks(5 * x - 2), np.c_[noise, noise[::-1]] / 8


@pytest.mark.slow
@pytest.mark.parametrize(
    ("loss", "level"), [("expectile", 0.9), ("quantile", 0.5), ("quantile", 0.9)]
)
@pytest.mark.parametrize(
    "scenario",
    [
        "duplicates",
        "jitter",
        "distant x",
        "correlated",
        "heavy tails",
        "short with peaks",
        "narrow peaks",
    ],
)
def test_the_error_is_near_that_of_the_best_fixed_lam(scenario, loss, level):
    x, compute_truth, noise = draw_scenario(scenario)
    points = np.linspace(x.min(), x[x < 2].max(), 100)
    truth = compute_truth(points) + COMPUTE_LEVEL[loss](noise.ravel(), level)

    def compute_error(lam):
        fit = lissom.smoothing_spline(x, compute_truth(x) + noise, lam=lam, **{loss: level})
        return np.linalg.norm(fit(points) - truth, axis=1)

    best_errors = np.min([compute_error(lam) for lam in np.logspace(-8, 0, 17)], axis=0)
    ratios = compute_error("auto") / best_errors
    assert np.all(np.quantile(ratios, [0.5, 0.95, 1]) < [1.3, 2.75, 8])


def test_haze_rarely_undersmooths_an_envelope():
    rng, day = np.random.default_rng(0), np.arange(0, 365, 3)
    y = 0.2 + 0.6 * (expit((day - 130) / 10) - expit((day - 290) / 14))
    y = y + rng.normal(0, 0.01, (500, day.size))
    y *= np.where(rng.random(y.shape) < 0.35, rng.uniform(0.4, 0.9, y.shape), 1)
    y[rng.random(y.shape) < 0.25] = np.nan
    assert np.mean(lissom.smoothing_spline(day, y, expectile=0.95).df > 35) < 0.005


def test_an_expectile_follows_a_spread_that_the_mean_lacks():
    x = np.linspace(0, 1, 3000)
    spread = 1.2 + np.sin(60 * x)
    y = spread * np.random.default_rng(0).normal(size=x.size)
    assert np.corrcoef(lissom.smoothing_spline(x, y, expectile=0.9).fitted, spread)[0, 1] > 0.9


def measure_coverage(loss, level, size, distribution):
    x, rng = np.linspace(0, 1, size), np.random.default_rng(0)
    y = np.sin(6 * x) + 0.3 * distribution.rvs((100, size), random_state=rng)
    sample = distribution.ppf(np.linspace(0, 1, 50_001)[1:-1])
    truth = np.sin(6 * x) + 0.3 * COMPUTE_LEVEL[loss](sample, level)
    lower, upper = lissom.smoothing_spline(x, y, **{loss: level}).interval(x)
    return np.mean((lower < truth) & (truth < upper))


@pytest.mark.slow
@pytest.mark.parametrize("distribution", [stats.norm(), stats.t(5)], ids=["normal", "t"])
@pytest.mark.parametrize("size", [50, 200])
@pytest.mark.parametrize(
    ("loss", "level"),
    [
        *(("expectile", level) for level in (0.1, 0.9, 0.99)),
        *(("quantile", level) for level in (0.1, 0.5, 0.9)),
    ],
)
def test_intervals_cover(loss, level, size, distribution):
    assert 0.9 < measure_coverage(loss, level, size, distribution) < 0.99


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("options", [{}, {"df": 3}])
def test_sigma_is_the_standard_deviation_of_the_noise(loss, options):
    fit = lissom.smoothing_spline(*make_curves(20), **{loss: 0.95}, **options)
    assert_allclose(fit.sigma.mean(), 0.3, rtol=0.04)


@pytest.mark.parametrize("loss", LOSSES)
def test_pooling_helps_short_curves_in_any_units(loss):
    x, y = make_curves(100, 20)
    y[0] = np.nan
    truth = np.sin(2 * np.pi * x) + 0.3 * COMPUTE_LEVEL[loss](stats.norm.ppf(x[1:-1]), 0.7)
    units = np.geomspace(1e-3, 1e3, 100)[:, None]
    with pytest.warns(lissom.FitWarning, match="1 of 100"):
        separate, pooled, rescaled = (
            lissom.smoothing_spline(x, values, pooled=is_pooled, **{loss: 0.7})
            for values, is_pooled in [(y, False), (y, True), (y * units, True)]
        )
    assert np.nansum((pooled.fitted - truth) ** 2) < np.nansum((separate.fitted - truth) ** 2)
    assert np.nanstd(pooled.df) < np.nanstd(separate.df)
    assert_allclose(rescaled.fitted / units, pooled.fitted, atol=1e-3)


def test_the_pooled_middle_expectile_is_the_pooled_plain_fit():
    x, y = make_curves(30, 20)
    fit = lissom.smoothing_spline(x, y, pooled=True, expectile=0.5)
    assert_allclose(fit.lam, lissom.smoothing_spline(x, y, pooled=True).lam, rtol=1e-6)


@pytest.mark.parametrize("loss", LOSSES)
def test_noiseless_data_have_small_standard_errors(loss):
    x = np.linspace(0, 1, 60)
    line_se, wave_se = lissom.smoothing_spline(x, [2 * x, np.sin(6 * x)], **{loss: 0.9}).se(0.5)
    assert line_se < 1e-8
    assert 1e-8 < wave_se < 1e-2
