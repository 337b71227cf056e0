"""Smoothing splines for AR(1) noise."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import eigh, toeplitz
from scipy.signal import lfilter
from scipy.sparse import csr_array

import lissom
from lissom._kernels.enums import Criterion
from lissom._kernels.spline import correlated
from lissom._models.spline.knots import merge_ties
from tests.oracles.gaussian_process import fit_dense
from tests.references import load_reference


def make_noise(curve_count, row_count, rho, seed=0):
    """Stationary noise with the standard deviation 0.3."""
    innovations = np.random.default_rng(seed).normal(0, 0.3, (curve_count, row_count))
    innovations[:, 1:] *= np.sqrt(1 - rho**2)
    return lfilter([1], [1, -rho], innovations)


def make_curves(curve_count, row_count, rho=0.6, cycle_count=1):
    x = np.linspace(0, 1, row_count)
    truth = np.sin(2 * np.pi * cycle_count * x)
    return x, truth + make_noise(curve_count, row_count, rho), truth


def make_irregular_curve(min_gap=0.1):
    rng = np.random.default_rng(1)
    x = np.sort(rng.uniform(0, 10, 12))
    x[[1, 7]] = x[[0, 6]] + min_gap
    return np.sort(x), rng.normal(size=12), rng.uniform(0.3, 3, 12)


@pytest.mark.parametrize(
    ("rho", "lam", "min_gap"), [(0.6, 1, 0.1), (0.2, 0.3, 1e-9), (0.9999, 1e9, 1e-3)]
)
def test_fit_matches_dense_generalised_least_squares(rho, lam, min_gap):
    x, y, w = make_irregular_curve(min_gap)
    points = np.array([-1, x[0], 2.5, x[4], 7.1, x[-1], 12])
    fit = lissom.smoothing_spline(x, y, weights=w, lam=lam, rho=rho)
    dense = fit_dense(x, y, w, lam, points, rho=rho)
    for nu, expected in enumerate(dense.derivatives):
        assert_allclose(fit(points, nu), expected, atol=1e-10 * abs(expected).max(), rtol=0)
    for nu, expected in enumerate(dense.variances):
        assert_allclose((fit.se(points, nu) / fit.sigma) ** 2, expected, rtol=1e-10)
    assert_allclose(fit.leverage, dense.leverage, atol=1e-10)
    assert_allclose(fit.sigma**2, dense.whitened_rss / (12 - dense.leverage.sum()), rtol=1e-10)
    assert_allclose(fit.gcv, np.average(fit.residuals**2, weights=w) / (1 - fit.df / 12) ** 2)
    assert_allclose(fit.to_scipy()(points), fit(points), atol=1e-9)


def test_score_matches_dense_restricted_likelihood():
    x, y, w = make_irregular_curve()
    lam, rho = np.array([0.01, 1, 50]), np.array([0, 0.9, 0.4])
    batch = lissom.smoothing_spline(x, [y] * 3, weights=w, lam=1)._curves.batch
    scores, knots = np.empty(3), merge_ties(batch, batch.all_curves)
    correlated.compute_scores(knots.rows, knots.tie_counts, lam, rho, Criterion.REML, scores)
    expected = [fit_dense(x, y, w, lam[i], rho=rho[i]).reml for i in range(3)]
    assert_allclose(np.diff(scores), np.diff(expected), atol=1e-9)


@pytest.mark.parametrize("case", ["even", "uneven"])
def test_reml_matches_gamm(case):
    expected = load_reference("noise")[case]
    fit = lissom.smoothing_spline(expected["x"], expected["y"], correlation="ar1", lam="reml")
    assert fit.rho == pytest.approx(expected["rho"], abs=2e-3)
    assert fit.sigma == pytest.approx(expected["sigma"], rel=3e-3)
    assert_allclose(fit.fitted, expected["fitted"], atol=1e-3)
    fixed = lissom.smoothing_spline(expected["x"], expected["y"], lam=fit.lam, rho=fit.rho)
    assert_allclose(fixed.se(expected["x"]), expected["se"], rtol=5e-3)
    assert np.all(fit.se(expected["x"]) > fixed.se(expected["x"]))


def test_zero_rho_gives_the_plain_spline_with_ties_and_gaps():
    rng = np.random.default_rng(2)
    x, y, w = rng.integers(0, 25, 60), rng.normal(size=(5, 60)), rng.uniform(0.1, 2, (5, 60))
    y[rng.random(y.shape) < 0.3] = np.nan
    fit, plain = (lissom.smoothing_spline(x, y, weights=w, df=6, rho=rho) for rho in (0, None))
    for name in ("lam", "df", "fitted", "leverage", "gcv"):
        assert_allclose(getattr(fit, name), getattr(plain, name), rtol=1e-8, atol=1e-10)
    assert_allclose(fit(x + 0.3, 2), plain(x + 0.3, 2), atol=1e-9)


def test_tied_rows_have_the_correlation_rho():
    x, y, _ = make_irregular_curve()
    counts = np.array([1, 3, 1, 2] * 3)
    deviations = np.array([0, -1, 0, 1, 0, 2, -2] * 3)
    tied_x = x.repeat(counts) * (1 + 2e-16 * deviations.clip(0, 1))  # also ties after rounding
    fit = lissom.smoothing_spline(tied_x, y.repeat(counts) + deviations, lam=2, rho=0.5)
    dense = fit_dense(x, y, counts / (1 + 0.5 * (counts - 1)), 2, x, rho=0.5)
    assert_allclose(fit.fitted, dense.derivatives[0].repeat(counts), atol=1e-12)
    assert_allclose(fit.leverage, (dense.leverage / counts).repeat(counts), atol=1e-12)


def test_a_constant_with_ties_is_fitted_exactly():
    fit = lissom.smoothing_spline(np.arange(4).repeat(10), np.full(40, 0.1), correlation="ar1")
    assert_array_equal(fit.fitted, 0.1)
    assert (fit.lam, fit.rho, fit.sigma) == (np.inf, 0, 0)


def test_duplicated_rows_keep_the_estimates():
    x, y, _ = make_curves(4, 100)
    fit = lissom.smoothing_spline(x, y, correlation="ar1")
    doubled = lissom.smoothing_spline(np.tile(x, 2), np.tile(y, 2), correlation="ar1")
    assert_allclose(doubled.rho, fit.rho, atol=0.01)
    assert_allclose(doubled.se(x), fit.se(x), rtol=0.03)


@pytest.mark.parametrize("gap_fraction", [1e-8, 1e-2])
def test_a_near_tie_with_independent_errors_keeps_the_estimates(gap_fraction):
    x, y, _ = make_curves(4, 100, rho=0.8)
    fit = lissom.smoothing_spline(x, y, correlation="ar1")
    near_x, near_y = np.append(x, x[50] + gap_fraction * x[1]), np.c_[y, y[:, 50] + 0.3]
    near_fit = lissom.smoothing_spline(near_x, near_y, correlation="ar1")
    assert_allclose(near_fit.rho, fit.rho, atol=0.1)
    assert_allclose(near_fit.se(x), fit.se(x), rtol=0.3)
    assert_allclose(near_fit(x), fit(x), atol=0.15)


@pytest.mark.parametrize("df", [2, 2.001, 7.5, 39.9, 40, 50])
def test_df_is_matched(df):
    x, y, _ = make_curves(3, 40)
    fit = lissom.smoothing_spline(x, y, df=df, correlation="ar1")
    assert_allclose(fit.df, min(df, 40), rtol=1e-9)
    assert np.all((fit.se(x + 0.01) > 0) & (fit.se(x + 0.01) < 10))


def test_estimates_reproduce_the_fit():
    x, y, _ = make_curves(5, 80)
    fit = lissom.smoothing_spline(x, y, correlation="ar1")
    assert_array_equal(lissom.smoothing_spline(x, y, lam=fit.lam, rho=fit.rho).fitted, fit.fitted)
    assert_allclose(lissom.smoothing_spline(x, y, rho=fit.rho).lam, fit.lam, rtol=1e-9)
    refit = lissom.smoothing_spline(x, y, lam=fit.lam, correlation="ar1")
    assert_allclose(refit.rho, fit.rho, atol=2e-3)
    assert_array_equal(fit.table()["rho"], fit.rho)


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e-20, 1e200), (1e20, 1e-200)])
def test_units_do_not_matter(x_unit, y_unit):
    x, y, _ = make_curves(2, 80)
    fit = lissom.smoothing_spline(x, y, correlation="ar1")
    scaled = lissom.smoothing_spline(x * x_unit, y * y_unit, correlation="ar1")
    assert_allclose(scaled.rho, fit.rho, atol=1e-6)
    assert_allclose(scaled.se(x * x_unit) / y_unit, fit.se(x), rtol=1e-5)


def test_each_curve_of_a_batch_is_independent():
    x, y, _ = make_curves(9, 70)
    y[1, :40], y[2, 1:], y[3, 5], y[4], y[5], y[6, 2:] = np.nan, np.nan, np.inf, 2, 3 * x, np.nan
    with pytest.warns(lissom.FitWarning, match="2 of 9"):
        fit = lissom.smoothing_spline(x, y, correlation="ar1")
    assert fit.status.tolist() == [0, 0, 1, 2, 0, 0, 0, 0, 0]
    for values in (fit.rho, fit.lam, fit.df, fit.sigma, fit.fitted, fit.leverage, fit.se(x)):
        assert np.isnan(values[2:4]).all()
    assert_array_equal([fit.rho[4:7], fit.lam[4:7]], [[0] * 3, [np.inf] * 3])
    for index in (0, 1, 4, 5, 6, 8):
        single = lissom.smoothing_spline(x, y[index], correlation="ar1")
        assert_allclose(fit.fitted[index], single.fitted, atol=1e-7)
        assert_allclose(fit[index].se(x), single.se(x), atol=1e-7)
    assert "rho" in str(fit.summary())


def test_input_forms_and_threads_give_the_same_fit():
    x, y, _ = make_curves(48, 60)
    fit = lissom.smoothing_spline(60 * x, y, correlation="ar1", n_jobs=1)
    threaded = lissom.smoothing_spline(60 * x, csr_array(y), correlation="ar1", n_jobs=2)
    assert_array_equal(threaded.fitted, fit.fitted)
    assert_array_equal(pickle.loads(pickle.dumps(fit)).se(x), fit.se(x))
    times = pd.date_range("2024-01-01", periods=60, freq="h")
    table = pd.DataFrame({"t": np.tile(times, 48), "y": y.ravel(), "key": np.arange(48).repeat(60)})
    table = table.sample(frac=1, random_state=0)
    grouped = lissom.smoothing_spline("t", "y", by="key", data=table, correlation="ar1")
    assert_allclose(grouped(times), fit.fitted, atol=1e-6)


def test_a_long_curve_recovers_rho():
    x, y, truth = make_curves(1, 20_000, rho=0.8, cycle_count=5)
    fit = lissom.smoothing_spline(x, y[0], correlation="ar1")
    assert fit.rho == pytest.approx(0.8, abs=0.015)
    assert fit.sigma == pytest.approx(0.3, rel=0.04)
    assert np.std(fit.fitted - truth) < 0.05


def test_short_curves_do_not_collapse_to_a_line():
    x, y, truth = make_curves(200, 50)
    fit = lissom.smoothing_spline(x, y, correlation="ar1")
    assert fit.df.min() > 3
    assert np.std(fit.fitted - truth) < 0.9 * np.std(lissom.smoothing_spline(x, y).fitted - truth)


def test_the_prior_does_not_make_short_curves_interpolate():
    fit = lissom.smoothing_spline(np.arange(12), make_noise(200, 12, 0), correlation="ar1")
    assert np.mean(fit.df > 9) < 0.05


def compute_posterior_error(x, y):
    """The posterior mean of the root mean square standard error, densely on a fine grid."""
    n, step, line = len(x), x[1] - x[0], np.vander(x, 2)
    differences = np.diff(np.eye(n), 2, axis=0) / step
    gram = toeplitz([4, 1, *[0] * (n - 4)]) * step / 6
    penalty = differences.T @ np.linalg.solve(gram, differences)
    lams, weights, errors = np.exp(np.arange(-25, 5, 0.25))[:, None], [], []
    for rho in np.tanh((np.arange(60) + 0.5) / 60 * np.log(12 * n) / 2):
        cov = toeplitz(rho ** np.arange(n))
        eigenvalues, vectors = eigh(penalty, np.linalg.inv(cov))
        shrinkage = 1 / (1 + lams * np.append([0, 0], eigenvalues[2:]))
        rss, df = (1 - shrinkage) @ np.linalg.solve(vectors, y) ** 2, shrinkage.sum(axis=1)
        reml = np.linalg.slogdet(cov)[1] - np.log(1 - shrinkage[:, 2:]).sum(axis=1)
        reml += np.linalg.slogdet(line.T @ np.linalg.solve(cov, line))[1] + (n - 2) * np.log(rss)
        prior = (1 - 2 / df) ** 6 * (1 - df / (0.9 * n)).clip(0) / (rho + 0.1)
        weights.append(prior * np.exp(-reml / 2))
        errors.append(np.sqrt(rss / (n - 2) * (shrinkage @ (vectors**2).mean(axis=0))))
    return np.average(errors, weights=weights)


@pytest.mark.parametrize("rho", [0, 0.8])
@pytest.mark.slow
def test_the_standard_error_is_averaged_over_lam_and_rho(rho):
    x, y, _ = make_curves(3, 40, rho)
    errors = lissom.smoothing_spline(x, y, correlation="ar1").se(x)
    expected = [compute_posterior_error(x, each) for each in y]
    assert_allclose(np.sqrt(np.mean(errors**2, axis=1)), expected, rtol=0.06)  # 12 nodes of rho


def test_a_pooled_rho_counts_as_known():
    x, y, _ = make_curves(20, 40)
    fit = lissom.smoothing_spline(x, y, correlation="ar1", pooled=True)
    assert_allclose(fit.se(x), lissom.smoothing_spline(x, y, lam=fit.lam, rho=fit.rho).se(x))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("row_count", "rho", "cycle_count", "is_known"),
    [
        (200, 0, 1, False),
        (200, 0.6, 3, False),
        (200, 0.9, 3, False),
        (100, 0.9, 1, False),
        (50, 0.6, 1, False),
        (20, 0.9, 1, False),
        (50, 0.9, 3, False),
        (100, 0.9, 3, False),
        (100, 0.9, 1, True),
        (12, 0.3, 1, True),
    ],
)
def test_intervals_hold_their_level(row_count, rho, cycle_count, is_known):
    x, y, truth = make_curves(400, row_count, rho, cycle_count)
    fit = lissom.smoothing_spline(x, y, correlation="ar1", rho=rho if is_known else None)
    lower, upper = fit.interval(x)
    assert 0.9 < np.mean((lower < truth) & (truth < upper)) < 0.99


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rho": 1}, "rho must be"),
        ({"rho": -0.2}, "rho must be"),
        ({"rho": np.nan}, "rho must be"),
        ({"correlation": "ar2"}, "correlation must be"),
        ({"correlation": "ar1", "lam": "gcv"}, "lam='gcv' .* correlation"),
        ({"correlation": "ar1", "robust_iterations": 1}, "robust_iterations .* correlation"),
        ({"rho": 0.5, "period": 3}, "period .* rho"),
    ],
)
def test_invalid_options_are_named(options, message):
    with pytest.raises(lissom.InputError, match=message):
        lissom.smoothing_spline([0, 1, 2, 3], [1, 3, 2, 5], **options)
