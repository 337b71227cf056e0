"""Draws, bands and the errors of features: against dense definitions, and by simulation."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import interpolate, stats

import lissom
from lissom._kernels.enums import Extrapolation
from lissom._kernels.records import QueryPoints
from tests.result.conftest import make_waves

GRID = np.linspace(0, 1, 101)


def compute_dense_covariance(x, weights, lam, points, nu, period=None):
    """Wahba's posterior over sigma², on cubic Hermite elements with a node at each point."""
    if period:
        x, points = x % period, points % period
    nodes = np.unique(np.round([*x, *points], 12))
    count = len(nodes)
    precision = np.zeros((2 * count, 2 * count))
    for i, h in enumerate(np.diff(nodes, append=nodes[0] + period) if period else np.diff(nodes)):
        innovation = np.zeros((2, 2 * count))
        innovation[:, 2 * i : 2 * i + 2] -= [[1, h], [0, 1]]
        innovation[:, 2 * ((i + 1) % count) + np.arange(2)] += np.eye(2)
        noise = [[h**3 / 3, h**2 / 2], [h**2 / 2, h]]
        precision += lam * innovation.T @ np.linalg.solve(noise, innovation)
    rows, indices = (2 * nodes.searchsorted(np.round(each, 12)) for each in (x, points))
    np.add.at(precision, (rows, rows), weights)
    return np.linalg.inv(precision)[np.ix_(indices + nu, indices + nu)]


def to_correlations(covariance):
    return covariance / np.sqrt(np.outer(*[covariance.diagonal()] * 2))


@pytest.mark.parametrize("period", [None, 1.1])
@pytest.mark.parametrize("nu", [0, 1])
def test_a_spline_has_the_dense_posterior(nu, period):
    x, (y,) = make_waves(1)
    weights, points = np.linspace(0.5, 2, 50), np.array([0.5, -0.2, 0.31, 0.33, 1.3, x[0], 0.0])
    fit = lissom.smoothing_spline(x, y, weights=weights, lam=1e-3, period=period)
    covariance = compute_dense_covariance(x, weights * ~np.isnan(y), 1e-3, points, nu, period)
    assert_allclose(fit.se(points, nu), fit.sigma * np.sqrt(covariance.diagonal()), rtol=1e-6)
    expected = to_correlations(covariance)
    query = QueryPoints(points, np.array([0, 7]))
    errors = fit._curves.correlate_errors(query, nu, Extrapolation.LINEAR)
    assert_allclose(errors.compute_adjacent_correlations()[:-1], expected.diagonal(1), atol=1e-6)
    assert_allclose(errors.compute_sum_variances(points), points @ expected @ points, rtol=1e-6)
    assert_allclose(np.corrcoef(fit.sample(points, 10_000, 0, nu=nu).T), expected, atol=0.04)


@pytest.mark.parametrize("period", [None, 1.1])
def test_the_error_of_a_splines_area(period):
    x, (y,) = make_waves(1)
    fit, points = lissom.smoothing_spline(x, y, lam=1e-3, period=period), GRID[20:91]
    covariance = compute_dense_covariance(x, ~np.isnan(y), 1e-3, points, 0, period)
    weights = interpolate.CubicSpline(points, np.eye(71)).integrate(0.2, 0.9)
    expected = fit.sigma * np.sqrt(weights @ covariance @ weights)
    assert_allclose(fit.integrate(0.2, 0.9, se=True)[1], expected, rtol=1e-4)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_a_regression_has_the_covariance_of_its_coefficients(family):
    x, y = make_waves(2)
    basis = lissom.BSplineBasis(df=7, intercept=True)
    fit = lissom.basis_regression(x, np.round(np.exp(2 + y)), basis, family=family)
    points = np.linspace(0.1, 0.8, 4001)
    design = fit.basis(points)
    slopes = fit(points)[1][:, None] if family == "poisson" else 1
    gradient = np.trapezoid(slopes * design, points, axis=0)
    expected = np.sqrt(gradient @ fit.cov[1] @ gradient)
    assert_allclose(fit.integrate(0.1, 0.8, se=True)[1][1], expected, rtol=1e-5)
    draws = fit.sample(points[::500], 10_000, 0, scale="link")[:, 1]
    expected = to_correlations(design[::500] @ fit.cov[1] @ design[::500].T)
    assert_allclose(np.corrcoef(draws.T), expected, atol=0.04)


def test_a_local_regression_has_the_covariance_of_its_weights():
    rng = np.random.default_rng(0)
    x, weights, points = rng.random(150), rng.uniform(0.5, 2, 150), GRID[20:91]
    smooth = partial(lissom.local_regression, x, span=0.3, weights=weights)
    fit, factor = smooth(rng.normal(size=150)), smooth(np.diag(weights**-0.5))(points).T
    expected = fit.sigma * np.linalg.norm(np.trapezoid(factor, points, axis=0))
    assert_allclose(fit.integrate(0.2, 0.9, se=True)[1], expected, rtol=0.03)
    draws = fit.sample(points[::10], 5000, 0)
    assert_allclose(np.corrcoef(draws.T), to_correlations(factor[::10] @ factor[::10].T), atol=0.06)


@pytest.mark.parametrize("nu", [0, 1])
def test_the_quantiles_of_draws_are_the_intervals(any_method, nu):
    fit, points = any_method(*make_waves(2, 30)), [0.7, -0.1, 0.3, np.nan]
    draws = fit.sample(points, 2000, 1, nu=nu)
    assert draws.shape == (2000, 2, 4)
    assert np.isnan(draws[..., 3]).all()
    lower, upper = fit.interval(points, 0.8, nu=nu)
    coverage = ((lower <= draws) & (draws <= upper)).mean(axis=0)[:, :3]
    assert coverage.min() > 0.765
    assert coverage.max() < 0.835 or fit._curves.link_constraints  # a projection narrows the draws
    assert abs(np.corrcoef(draws[:, :, 0].T)[0, 1]) < 0.1


def test_draws_follow_the_seed_and_the_shape_of_a_prediction():
    x, y = make_waves(3)
    fit = lissom.smoothing_spline(x, y.T, axis=0)
    assert fit.sample(size=4).shape == (4, 50, 3)
    assert_array_equal(fit.sample(0.5, 4, seed=1), fit.sample(0.5, 4, np.random.default_rng(1)))
    assert (fit.sample(0.5, 4, seed=1) != fit.sample(0.5, 4, seed=2)).all()
    grouped = lissom.local_regression(
        np.tile(x, 3), y.ravel() + np.arange(150) // 50 * 100, by=np.arange(150) // 50
    )
    assert_allclose(grouped.sample([0.4, 0.4], 5, by=[2, 0]), [[200, 0]] * 5, atol=3)


@pytest.mark.parametrize("nu", [0, 1])
def test_a_band_covers_the_posterior(polynomial_method, nu):
    fit = polynomial_method(*make_waves(1, 80))[0]
    grid = np.linspace(fit.x_min, fit.x_max, int(30 * fit.df))
    draws, (lower, upper) = (
        fit.sample(grid, 1000, 0, nu=nu),
        fit.interval(grid, 0.9, nu=nu, simultaneous=True),
    )
    coverage = ((lower <= draws) & (draws <= upper)).all(axis=1).mean()
    assert coverage > 0.87
    assert coverage < 0.975 or fit._curves.link_constraints  # a projection narrows the draws


def test_the_band_of_a_line_is_within_scheffes():
    fit = lissom.smoothing_spline(GRID, np.random.default_rng(0).normal(GRID), df=2)
    for nu, low, high in [(0, 2.4, np.sqrt(2 * stats.f.ppf(0.95, 2, 99))), (1, 1.98, 2)]:
        upper = fit.interval(0.5, nu=nu, simultaneous=True).upper
        assert low < (upper - fit(0.5, nu)) / fit.se(0.5, nu) < high


@pytest.mark.filterwarnings("ignore::lissom.FitWarning")
def test_a_band_does_not_depend_on_the_batch(any_method):
    x, y = make_waves(3)
    y[0] = np.nan
    fit = any_method(x, y)
    band = np.array(fit.interval(GRID, simultaneous=True))
    assert np.isnan(band[:, 0]).all()
    assert np.isnan(fit[0].interval(GRID, simultaneous=True)).all()
    assert_allclose(band[:, 2, ::10], fit[2].interval(GRID[::10], simultaneous=True), atol=1e-7)
    assert_array_equal(fit.table(GRID, simultaneous=True)["upper"], band[1].ravel())


def test_a_plot_draws_the_band():
    fit = lissom.smoothing_spline(*make_waves(1))[0]
    axes = fit.plot(simultaneous=True)
    upper = fit.interval(axes.lines[0].get_xdata(), simultaneous=True).upper
    assert_allclose(axes.collections[0].get_paths()[0].vertices[:, 1].max(), upper.max())


def test_the_errors_of_positions_follow_the_delta_method():
    fit = lissom.smoothing_spline(*make_waves(1))[0]
    peaks, crossings = fit.find_peaks(), fit.find_crossings(0.2)
    assert_allclose(peaks.x_se, fit.se(peaks.x, 1) / -fit(peaks.x, 2))
    assert_allclose(crossings.x_se, fit.se(crossings.x) / abs(fit(crossings.x, 1)))


def compute_season(x, nu=0):
    z = (x - 0.5) / 0.15
    return np.exp(-(z**2) / 2) * (-z / 0.15 if nu else 1)


SEASON_METHODS = {
    "spline": lissom.smoothing_spline,
    "robust": partial(lissom.smoothing_spline, robust_iterations=2),
    "ar1": partial(lissom.smoothing_spline, correlation="ar1"),
    "periodic": partial(lissom.smoothing_spline, period=1.01),
    "median": partial(lissom.smoothing_spline, quantile=0.5),
    "local": lissom.local_regression,
    "quadratic": partial(lissom.local_regression, degree=2),
    "natural": partial(lissom.basis_regression, basis=lissom.NaturalBasis(df=8)),
    "penalised": partial(lissom.basis_regression, basis=lissom.BSplineBasis(df=20), lam="reml"),
    "poisson": partial(
        lissom.basis_regression, basis=lissom.BSplineBasis(df=12), lam="reml", family="poisson"
    ),
}


def measure_coverages(name, curve_count=500, seed=0):
    rng, shape = np.random.default_rng(seed), (curve_count, len(GRID))
    noise = rng.normal(0, 0.1, shape)
    for i in range(1, len(GRID) if name == "ar1" else 0):
        noise[:, i] = 0.5 * noise[:, i - 1] + np.sqrt(0.75) * noise[:, i]
    y, scale = compute_season(GRID) + noise, {"scale": "link"}
    if name == "poisson":
        y = rng.poisson(np.exp(compute_season(GRID) + 4), shape)
        scale, shift = {"scale": "link"}, 4
    else:
        shift = 0
    fit, coverages = SEASON_METHODS[name](GRID, y), {}
    for nu in (0, 1):
        lower, upper = fit.interval(GRID, nu=nu, simultaneous=True, **scale)
        truth = compute_season(GRID, nu) + shift * (nu == 0)
        coverages[f"band {nu}"] = ((lower <= truth) & (truth <= upper)).all(axis=1).mean()
    base = compute_season(0)
    searches = {
        "crossing": (fit.find_crossings(0.5 + shift, "up", **scale), 0.5),
        "start": (fit.find_crossings(0.5, "up", relative=True, **scale), (1 + base) / 2),
        "peak": (fit.find_peaks(), 1),
        "ascent": (fit.find_peaks(nu=1, window=(0.1, 0.6), **scale), np.exp(-0.5)),
    }
    for key, (features, height) in searches.items():
        first = features.pad(1)
        errors = first["x"] - (0.5 - 0.15 * np.sqrt(-2 * np.log(height)))
        coverages[key] = (abs(errors) < 1.96 * first["x_se"]).mean()
    area, se = fit.integrate(0.1, 0.45, se=True, **scale)
    truth = 0.15 * np.sqrt(2 * np.pi) * np.ptp(stats.norm.cdf([0.1, 0.45], 0.5, 0.15))
    return coverages | {"area": (abs(area - truth - 0.35 * shift) < 1.96 * se).mean()}


@pytest.mark.slow
@pytest.mark.parametrize("name", SEASON_METHODS)
def test_coverage_of_a_season(name):
    coverages = measure_coverages(name)
    assert min(coverages["band 0"], coverages["band 1"]) >= 0.92
    for key in ("crossing", "start", "area"):
        assert 0.9 <= coverages[key] <= 0.99, key
    assert coverages["peak"] >= 0.9


def test_a_fit_without_residual_df_has_nan_draws():
    basis = lissom.BSplineBasis(df=12)
    fit = lissom.basis_regression([0, 1, 3], [1, 2, 1], basis, lam=1e-3)
    assert np.isnan(fit.sample(0.5, 100, 0)).all()
