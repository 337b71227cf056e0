"""Fits with a fixed window, against independent definitions."""

import datetime
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from statsmodels.nonparametric.smoothers_lowess import lowess

from lissom import local_regression
from tests.oracles.direct_local import KERNELS, compute_smoother_row, fit_directly
from tests.synthetic_data import SPACINGS, Y0, U, make_curve, make_noise


def assert_exact(x, y, rows, w=None, **options):
    """At some rows, with all rows as centres, and then as separate query points."""
    fit = local_regression(x, y, weights=w, **options)
    expected, variance = fit_directly(x, y, x[rows], w=w, **options)
    is_determined = ~np.isnan(expected)
    assert np.isfinite(fit.fitted).all()
    for values in (fit.fitted[rows], fit(x[rows])):
        assert_allclose(
            values[is_determined], expected[is_determined], rtol=1e-10, atol=1e-10 * y.std()
        )
    assert_allclose(
        (fit.se(x)[rows] / fit.sigma)[is_determined] ** 2, variance[is_determined], rtol=1e-8
    )


def select_test_rows(x):
    """The extremes, the rows beside the widest gaps, and evenly spaced rows."""
    gaps = np.argsort(np.diff(x))[-2:]
    return np.unique([0, *gaps, *(gaps + 1), *np.linspace(1, len(x) - 1, 5).astype(int)])


@pytest.mark.parametrize("spacing", SPACINGS)
@pytest.mark.parametrize("degree", [0, 1, 2])
@pytest.mark.parametrize("span", [0.01, 0.21, 0.45, 1])
@pytest.mark.slow
def test_tricube_matches_high_precision(spacing, degree, span):
    x, y = make_curve(spacing, 1500)
    assert_exact(x, y, select_test_rows(x), span=span, degree=degree)


@pytest.mark.slow
@pytest.mark.parametrize("spacing", ["random", "clustered", "lognormal", "tied"])
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("window", [{"span": 0.3}, {"bandwidth": 0.03}, {"bandwidth": 0.26}])
def test_every_kernel_matches_high_precision(spacing, kernel, window):
    x, y = make_curve(spacing, 600)
    w = np.random.default_rng(0).uniform(0.1, 10, len(x))
    assert_exact(x, y, select_test_rows(x), w, kernel=kernel, degree=2, **window)


@pytest.mark.slow
@pytest.mark.parametrize("options", [{"span": 0.4}, {"bandwidth": 0.1, "kernel": "gaussian"}])
def test_a_long_curve_in_threads(options):
    x, y = make_curve("random", 20_000)
    assert_exact(x, y, [0, 7777, 19_999], **options)


@given(
    st.integers(0, 10**6),
    st.sampled_from(list(KERNELS)),
    st.integers(0, 2),
    st.integers(0, 2),
    st.floats(0.2, 1),
)
def test_derivatives_and_their_errors_anywhere(seed, kernel, degree, nu, span):
    nu = min(nu, degree)
    x, y = make_curve("random", 150, seed)
    points = np.random.default_rng(seed).uniform(x[0], x[-1], 3)
    options = {"kernel": kernel, "degree": degree, "span": span}
    fit = local_regression(x, y, **options)
    expected, variance = fit_directly(x, y, points, nu=nu, **options)
    assert_allclose(fit(points, nu), expected, rtol=1e-9, atol=1e-9)
    assert_allclose(fit.se(points, nu), fit.sigma * np.sqrt(variance), rtol=1e-9)


def test_the_gaussian_far_from_the_data():
    x, y = make_curve("random", 200)
    x[100:] += 0.5
    points = np.linspace(x[99], x[100], 9)
    for degree in range(3):
        options = {"kernel": "gaussian", "bandwidth": 0.01, "degree": degree}
        expected = fit_directly(x, y, points, **options)[0]
        assert_allclose(local_regression(x, y, **options)(points), expected, rtol=1e-8)
    assert np.isfinite(local_regression(x, y, kernel="gaussian", bandwidth=1e-9)(points)).all()


@pytest.mark.parametrize(
    ("spacing", "options"),
    [
        ("random", {"span": 0.3}),
        ("tied", {"span": 0.5, "degree": 2}),
        ("outlier", {"span": 0.6}),
        ("lognormal", {"bandwidth": 0.9, "kernel": "gaussian", "degree": 0}),
    ],
)
def test_statistics_match_the_smoother_matrix(spacing, options):
    x, y = make_curve(spacing, 40)
    w = np.linspace(1, 3, 40)
    exact = np.array([compute_smoother_row(x, at, w=w, **options) for at in x])
    matrix = exact.astype(float)
    fit, residuals = local_regression(x, y, weights=w, **options), y - matrix @ y
    off_diagonal = matrix * (1 - np.eye(40))
    loo_residuals = y - off_diagonal @ y / (exact * (1 - np.eye(40, dtype=int))).sum(axis=1).astype(
        float
    )
    dof = np.sum((np.eye(40) - matrix) ** 2 * w[:, None] / w)
    assert_allclose(fit.leverage, np.diag(matrix), rtol=1e-9)
    assert_allclose(fit.loocv, np.average(loo_residuals**2, weights=w), rtol=1e-7)
    assert_allclose(fit.gcv, np.average(residuals**2, weights=w) / (1 - fit.df / 40) ** 2)
    assert_allclose(fit.sigma**2, w @ residuals**2 / dof)


@pytest.mark.parametrize("iterations", [0, 1, 3])
@pytest.mark.parametrize(("n", "span"), [(31, 0.5), (100, 0.15), (2000, 2 / 3)])
def test_matches_statsmodels(n, span, iterations):
    x, y = make_curve("random", n)
    y[::17] += 2
    expected = lowess(y, x, frac=span, it=iterations, delta=0, return_sorted=False)
    fit = local_regression(x, y, span=span, robust_iterations=iterations)
    assert_allclose(fit.fitted, expected, atol=1e-10)


@pytest.mark.parametrize(
    ("degree", "values", "errors", "sigma", "df"),
    [
        (
            1,
            [86.2017997, 117.824933, 100.195275],
            [1.72749829, 1.21249154, 5.86883214],
            39.9289733,
            4.9019478,
        ),
        (
            2,
            [87.2257211, 116.790352, 79.0620054],
            [1.75964119, 1.66715405, 11.2018293],
            39.8938351,
            7.87910014,
        ),
    ],
)
def test_matches_r_loess_on_wages(wage, degree, values, errors, sigma, df):
    fit = local_regression("age", "wage", data=wage, span=0.5, degree=degree)
    assert_allclose(fit([25, 50, 80]), values, rtol=1e-8)
    assert_allclose(fit.se([25, 50, 80]), errors, rtol=1e-8)
    assert_allclose([fit.sigma, fit.df], [sigma, df], rtol=1e-8)


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_window_full_of_ties(kernel):
    x = np.repeat([0, 1, 2, 3], 10)
    fit = local_regression(x, x**2 + np.tile(np.arange(10), 4), span=0.2, kernel=kernel)
    assert_allclose(fit([0, 1, 2, 3]), [4.5, 5.5, 8.5, 13.5])
    assert 7 <= fit(1.5).round(12) < 7.1
    assert_allclose(fit.leverage, 0.1)


def test_few_distinct_values_for_a_quadratic():
    x = np.log10(np.repeat(np.arange(1, 9), [40, 20, 10, 10, 5, 5, 5, 5]))
    fit = local_regression(x, x + 0.1 * make_noise(100), span=0.3, degree=2)
    assert np.isfinite(fit.interval(np.linspace(0, 0.9, 50))).all()
    assert_allclose(fit(x[[0, 40]]), [0.031254, 0.261522], atol=1e-6)


def test_degenerate_windows_widen_to_the_nearest_rows():
    x, y = make_curve("even", 20)
    points = np.linspace(0, 1, 77)
    assert_allclose(local_regression(x, y, bandwidth=1e-3)(points), np.interp(points, x, y))
    assert_allclose(local_regression([0, 2], [1, 5], degree=2)([0, 1, 3]), [1, 3, 7])


@pytest.mark.parametrize("span", [0.2, 0.3, 0.4, 0.5, 2 / 3])
def test_reweighting_exact_data(span):
    x = np.arange(30.0)
    step = local_regression(x, x >= 15, span=span, robust_iterations=3).fitted
    assert_allclose(step, 1 - step[::-1], atol=1e-9)
    spiked = local_regression(x, np.where(x == 15, 100, x), span=span, robust_iterations=3)
    assert_allclose(spiked.fitted, x, atol=1e-9)


def test_standard_errors_take_linear_memory():
    x, y = make_curve("random", 50_000)
    tracemalloc.start()
    errors = local_regression(x, y, span=0.5, degree=2).se(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * y.nbytes
    assert 0.002 < errors.min() < errors.max() < 0.01


def test_a_bandwidth_may_be_a_duration():
    dates = np.datetime64("2020-01-01") + np.arange(100, dtype="m8[D]")
    fit = local_regression(dates, Y0, bandwidth=datetime.timedelta(weeks=2))
    assert fit.bandwidth == 14
    assert_allclose(fit.fitted, local_regression(U, Y0, bandwidth=14 / 99).fitted)


@pytest.mark.parametrize("options", [{"span": 0.2}, {"degree": 2}, {"span": 0.25, "degree": 2}])
def test_x_that_differ_by_rounding_are_ties(options):
    x = np.repeat([np.arange(10) * 0.1, np.arange(10) / 10], 4)
    y, points = np.sin(12 * x) + 0.1 * make_noise(80), np.linspace(0, 0.9, 91)
    assert_allclose(
        local_regression(x, y, **options)(points),
        local_regression(x.round(9), y, **options)(points),
        atol=1e-9,
    )


@pytest.mark.parametrize("options", [{"span": 0.03}, {"span": 0.1, "kernel": "uniform"}])
def test_rounding_at_a_windows_edge_does_not_matter(options):
    integers, tenths = (local_regression(np.arange(100) * unit, Y0, **options) for unit in (1, 0.1))
    assert_allclose(tenths(np.arange(100) * 0.1, 1) / 10, integers(np.arange(100), 1), atol=1e-9)


def test_a_huge_y_stays_within_its_windows():
    y = np.where(np.arange(100) == 50, 1e20, Y0)
    assert_allclose(
        local_regression(U, y, span=0.1).fitted[:30], local_regression(U, Y0, span=0.1).fitted[:30]
    )


@pytest.mark.parametrize("unit", [1e-49, 1, 1e45])
def test_isolated_gaussian_windows_at_any_scale(unit):
    x, y = np.array([0, 1, 2, 1e3]) * unit, [0, 1, 0, 2]
    fit = local_regression(x, y, span=0.3, kernel="gaussian", degree=2)
    assert_allclose(fit.fitted, y, atol=1e-12)
    nearest = local_regression(x, y, bandwidth=1e-300, kernel="gaussian", degree=0)
    assert_allclose(nearest(np.array([1.2, 900]) * unit), [1, 2])
