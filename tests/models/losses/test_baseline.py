"""`fit_baseline` against the dense algorithms, and its default smoothness."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lissom
from tests.oracles.dense_losses import fit_airpls, fit_arpls, solve_weighted

METHODS = ["arpls", "asls", "airpls"]
BACKGROUNDS = {
    "flat": lambda x: 0 * x,
    "drift": lambda x: 0.3 * x**2 + 0.1 * np.sin(7 * x),
    "fluorescence": lambda x: 3 * np.exp(-(((x - 0.4) / 0.4) ** 2)),
    "waves": lambda x: x + 0.2 * np.sin(22 * x),
}


def make_spectra(curve_count, size=600, background="drift", noise=0.01):
    rng = np.random.default_rng(0)
    x = np.linspace(0, 1, size)
    bounds = [0.05, 0.002, 0.1], [0.95, 0.008, 1]
    centre, width, height = np.moveaxis(rng.uniform(*bounds, (curve_count, 1, 10, 3)), -1, 0)
    peaks = (height * np.exp(-(((x[:, None] - centre) / width) ** 2) / 2)).sum(axis=-1)
    baseline = BACKGROUNDS[background](x)
    return x, baseline + peaks + rng.normal(0, noise, peaks.shape), baseline


@pytest.mark.slow
@pytest.mark.parametrize(("method", "fit_dense"), [("arpls", fit_arpls), ("airpls", fit_airpls)])
def test_the_baseline_matches_the_dense_algorithm(method, fit_dense):
    _, y, _ = make_spectra(5, 150)
    x = np.arange(150.0)
    expected = [fit_dense(x, row, 300) for row in y]
    assert_allclose(lissom.fit_baseline(x, y, method, lam=300).fitted, expected, atol=1e-8)


def test_asls_is_the_spline_for_its_own_weights():
    x, (y,), _ = make_spectra(1, 150)
    fit = lissom.fit_baseline(x, y, "asls", lam=1e-4, p=0.05)
    weights = np.where(fit.residuals > 0, 0.05, 0.95)
    assert_allclose(fit.fitted, solve_weighted(x, y, weights, 1e-4), atol=1e-8)


@pytest.mark.parametrize("background", BACKGROUNDS)
@pytest.mark.parametrize(("method", "limit"), [("arpls", 0.01), ("asls", 0.04), ("airpls", 0.04)])
def test_the_default_recovers_the_background(background, method, limit):
    x, y, baseline = make_spectra(4, background=background)
    fit = lissom.fit_baseline(x, y, method)
    assert np.sqrt(np.mean((fit.fitted - baseline) ** 2)) < limit


@pytest.mark.parametrize("method", METHODS)
def test_the_default_depends_on_no_unit(method):
    x, y, _ = make_spectra(3)
    rescaled = lissom.fit_baseline(400 - 3000 * x, 1e7 + 3e4 * y, method)
    assert_allclose(
        rescaled.residuals / 3e4, lissom.fit_baseline(x, y, method).residuals, atol=1e-7
    )


@pytest.mark.parametrize("method", METHODS)
def test_df_and_lam_describe_the_same_fit(method):
    x, y, _ = make_spectra(3)
    fit = lissom.fit_baseline(x, y, method, df=12)
    refit = lissom.fit_baseline(x, y, method, lam=fit.lam)
    assert_allclose(fit.df, 12)
    assert_allclose(refit.fitted, fit.fitted, atol=1e-9)
    assert_allclose(refit.df, 12, rtol=0.1)


@pytest.mark.parametrize("method", METHODS)
def test_a_curve_does_not_depend_on_its_batch(method):
    x, y, _ = make_spectra(7, 200)
    y[0], y[1, ::3], y[2] = np.nan, np.nan, 5
    with pytest.warns(lissom.FitWarning, match="1 of 7"):
        fit = lissom.fit_baseline(x, y, method)
    assert_array_equal(fit.status, [1, 0, 0, 0, 0, 0, 0])
    assert_allclose(fit.fitted[2], 5)
    assert_allclose(fit.fitted[3], lissom.fit_baseline(x, y[3], method).fitted, atol=1e-10)
    is_used = ~np.isnan(y[1])
    complete = lissom.fit_baseline(x[is_used], y[1, is_used], method)
    assert_allclose(fit.fitted[1, is_used], complete.fitted, atol=1e-8)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "snip"}, "method must be one of"),
        ({"method": "asls", "p": 1}, "p must be between 0 and 1"),
        ({"p": 0.1}, "p requires method='asls'"),
        ({"lam": 1, "cutoff": 2}, "lam or cutoff"),
    ],
)
def test_an_error_names_the_argument(options, message):
    with pytest.raises(lissom.InputError, match=message):
        lissom.fit_baseline([0, 1, 2], [1, 3, 2], **options)


def test_the_default_keeps_broad_peaks():
    x = np.linspace(0, 1, 600)
    peaks = sum(np.exp(-(((x - centre) / 0.03) ** 2)) for centre in (0.2, 0.5, 0.8))
    y = peaks + x**2 + np.random.default_rng(0).normal(0, 0.02, (4, 600))
    assert abs(lissom.fit_baseline(x, y).fitted - x**2).max() < 0.05


def test_the_default_ignores_the_order_of_tied_rows():
    x, y, _ = make_spectra(6, 200)
    x, order = x.round(2), np.random.default_rng(0).permutation(200)
    shuffled = lissom.fit_baseline(x[order], y[:, order])
    assert_allclose(shuffled.fitted, lissom.fit_baseline(x, y).fitted[:, order], atol=1e-8)
