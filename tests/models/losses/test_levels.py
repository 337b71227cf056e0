"""Expectile and quantile splines: optimality, automatic smoothness and intervals."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import lissom
from tests.oracles.dense_losses import compute_quantile_violation, solve_weighted

LOSSES = ["expectile", "quantile"]


def make_curves(curve_count, size=200, seed=0):
    x = np.linspace(0, 1, size)
    noise = np.random.default_rng(seed).normal(0, 0.3, (curve_count, size))
    return x, np.sin(2 * np.pi * x) + noise


def make_tied_rows(seed):
    rng = np.random.default_rng(seed)
    x = rng.choice(np.cumsum(rng.uniform(0.5, 2, 40)), 90)
    y = 50 + 10 * np.sin(x / 6) + 3 * rng.standard_t(3, 90)
    return x, y.round() if seed % 2 else y, rng.uniform(0.2, 5, 90)


def compute_true_curve(x, loss, level):
    sample = stats.norm.ppf(np.linspace(0, 1, 20_001)[1:-1], scale=0.3)
    return np.sin(2 * np.pi * x) + (stats.expectile if loss == "expectile" else np.quantile)(
        sample, level
    )


@pytest.mark.parametrize("level", [0.001, 0.3, 0.9])
@pytest.mark.parametrize(("seed", "lam"), list(enumerate([0.01, 1, 30, 1e4])))
def test_an_expectile_is_the_spline_for_its_own_weights(level, seed, lam):
    x, y, w = make_tied_rows(seed)
    fit = lissom.smoothing_spline(x, y, weights=w, lam=lam, expectile=level)
    factors = 2 * np.where(fit.residuals > 0, level, 1 - level)
    assert_allclose(fit.fitted, solve_weighted(x, y, factors * w, lam), atol=1e-6)


@pytest.mark.parametrize("level", [0.01, 0.5, 0.9])
@pytest.mark.parametrize(("seed", "lam"), list(enumerate([0.01, 1, 30, 1e3])))
def test_a_quantile_meets_the_optimality_conditions(level, seed, lam):
    x, y, w = make_tied_rows(seed)
    fit = lissom.smoothing_spline(x, y, weights=w, lam=lam, quantile=level)
    assert compute_quantile_violation(x, y, w, lam, level, fit.fitted) < 1e-6


def test_the_middle_expectile_is_the_plain_fit():
    x, y = make_curves(3)
    fit, plain = lissom.smoothing_spline(x, y, expectile=0.5), lissom.smoothing_spline(x, y)
    assert_allclose(fit.fitted, plain.fitted, atol=1e-7)
    assert_allclose(fit.se(x), plain.se(x), rtol=1e-6)


def test_a_periodic_expectile_is_the_periodic_spline_for_its_own_weights():
    x, y = make_curves(5)
    fit = lissom.smoothing_spline(3 * x, y, period=3.1, expectile=0.9)
    weights = np.where(fit.residuals > 0, 1.8, 0.2)
    expected = lissom.smoothing_spline(3 * x, y, period=3.1, lam=fit.lam, weights=weights)
    assert_allclose(fit([-1, 0, 3.05]), expected([-1, 0, 3.05]), atol=1e-9)


def test_a_periodic_quantile_divides_the_rows_at_its_level():
    x, y = make_curves(5)
    residuals = lissom.smoothing_spline(x, y, period=1.005, quantile=0.8).residuals
    assert ((residuals < -1e-7).sum(axis=1) <= 160).all()
    assert ((residuals < 1e-7).sum(axis=1) >= 160).all()


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("smoothness", [{}, {"df": 6}, {"cutoff": 0.4}, {"lam": "reml"}])
def test_the_smoothness_depends_on_no_unit(loss, smoothness):
    x, y = make_curves(3)
    fit = lissom.smoothing_spline(x, y, **{loss: 0.8}, **smoothness)
    rescaled = lissom.smoothing_spline(x, 1e6 + 3e4 * y, **{loss: 0.8}, **smoothness)
    assert_allclose((rescaled.fitted - 1e6) / 3e4, fit.fitted, atol=1e-5)
    refit = lissom.smoothing_spline(x, y, lam=fit.lam, **{loss: 0.8})
    assert_allclose(refit(x, nu=1), fit(x, nu=1), atol=1e-7)
    if "df" in smoothness:
        assert_allclose(fit.df, 6)


@pytest.mark.parametrize("loss", LOSSES)
def test_a_curve_does_not_depend_on_its_batch(loss):
    x, y = make_curves(9, 60)
    y[0], y[1, 1::3], y[2], y[3], y[4, 2:] = np.nan, np.nan, 5, 3 * x, np.nan
    with pytest.warns(lissom.FitWarning, match="1 of 9"):
        fit = lissom.smoothing_spline(x, y, **{loss: 0.9})
    assert_array_equal(fit.status, [1] + 8 * [0])
    assert_allclose(fit.fitted[2:5], y[2:5], atol=1e-9)
    for index in (1, 8):
        is_used = ~np.isnan(y[index])
        single = lissom.smoothing_spline(x[is_used], y[index, is_used], **{loss: 0.9})
        assert_allclose(fit[index](x), single(x), atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("loss", LOSSES)
def test_threads_give_the_same_bits(loss):
    x, y = make_curves(40)
    fits = [lissom.smoothing_spline(x, y, n_jobs=count, **{loss: 0.2}) for count in (1, 2)]
    assert_array_equal(fits[0].fitted, fits[1].fitted)


@pytest.mark.slow
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("level", [0.05, 0.5, 0.9])
def test_the_default_is_near_the_best_lam_and_its_intervals_cover(loss, level):
    x, y = make_curves(40, 300)
    truth = compute_true_curve(x, loss, level)
    fit = lissom.smoothing_spline(x, y, **{loss: level})
    errors = [
        np.linalg.norm(lissom.smoothing_spline(x, y, lam=lam, **{loss: level}).fitted - truth)
        for lam in np.median(fit.lam) * 4.0 ** np.arange(-2, 3)
    ]
    assert np.linalg.norm(fit.fitted - truth) < 1.2 * min(errors)
    lower, upper = fit.interval(x)
    assert 0.9 < np.mean((lower < truth) & (truth < upper)) < 0.99


def test_gross_outliers_barely_move_the_default_median():
    x, y = make_curves(24)
    outliers = 1e4 * (np.random.default_rng(1).random(y.shape) < 0.03)
    clean, contaminated = (
        np.linalg.norm(
            lissom.smoothing_spline(x, values, quantile=0.5).fitted - np.sin(2 * np.pi * x), axis=1
        )
        for values in (y, y + outliers)
    )
    assert contaminated.max() < 1.5 * clean.max()


def test_several_levels_are_sorted_at_every_point():
    x, y = make_curves(6, 60)
    grid, levels = np.linspace(-1.001, 2, 301), [0.95, 0.5, 0.9]
    fit = lissom.smoothing_spline(x, y, quantile=levels)
    separate = np.array([lissom.smoothing_spline(x, y, quantile=q)(grid) for q in levels])
    assert (separate[0] < separate[2]).any()
    assert_array_equal(fit(grid)[[1, 2, 0]], np.sort(separate, axis=0))
    assert_allclose(fit.fitted, fit(x), atol=1e-12)
    assert_allclose(fit(grid, nu=1), (fit(grid + 1e-7) - fit(grid)) / 1e-7, atol=1e-3)
    lower, upper = fit.interval(grid)
    assert_allclose((lower + upper) / 2, fit(grid), atol=1e-9)
    assert fit.se(grid).shape == (3, 6, 301)
    assert fit.df.shape == fit.lam.shape == fit.status.shape == (3, 6)
    assert_array_equal(pickle.loads(pickle.dumps(fit))[4](grid), fit(grid)[:, 4])


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("level", [0, 1, 90, np.nan])
def test_a_level_outside_the_unit_interval_is_rejected(loss, level):
    with pytest.raises(lissom.InputError, match=f"{loss} must be between 0 and 1"):
        lissom.smoothing_spline([0, 1, 2], [1, 3, 2], **{loss: level})


@pytest.mark.parametrize("levels", [[], [0.5, 1.5]])
def test_invalid_levels_are_rejected(levels):
    with pytest.raises(lissom.InputError, match="quantile must"):
        lissom.smoothing_spline([0, 1, 2], [1, 3, 2], quantile=levels)


def test_a_prediction_interval_is_rejected():
    fit = lissom.smoothing_spline(*make_curves(1), quantile=0.9)
    with pytest.raises(lissom.InputError, match="prediction interval"):
        fit.interval([0.5], kind="prediction")
