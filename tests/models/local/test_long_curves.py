"""The paths that keep long curves linear in time, against the direct definition."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from lissom import local_regression
from tests.oracles.direct_local import fit_directly
from tests.synthetic_data import make_curve

pytestmark = pytest.mark.slow


def assert_exact_at_points(x, y, points, indices, tolerance=1e-10, w=None, nu=0, **options):
    """Evaluate at all the points together, and compare those at `indices`."""
    fit = local_regression(x, y, weights=w, **options)
    expected, variance = fit_directly(x, y, points[indices], w=w, nu=nu, **options)
    assert_allclose(fit(points, nu)[indices], expected, rtol=tolerance, atol=tolerance)
    assert_allclose(fit.se(points, nu)[indices], fit.sigma * variance**0.5, rtol=10 * tolerance)


@pytest.mark.parametrize("degree", [0, 1, 2])
@pytest.mark.parametrize("bandwidth", [0.04, 0.3])
def test_the_gaussian_on_a_grid_across_a_gap(degree, bandwidth):
    x, y = make_curve("random", 1200)
    x[600:] += 2.5
    points, indices = np.linspace(0, 3.5, 3501), [540, 700, 1100, 1748, 1753, 2400, 2900]
    options = {"kernel": "gaussian", "bandwidth": bandwidth, "degree": degree}
    assert_exact_at_points(x, y, points, indices, 1e-9, **options)


@pytest.mark.parametrize("kernel", ["tricube", "epanechnikov"])
def test_a_quadratic_on_a_grid_up_to_a_distant_row(kernel):
    """Distances of 1e9 are rounded by 1e-7, and rows within 1e-6 count as ties."""
    x, y = make_curve("even", 1500)
    x[-1] = 1e9
    points, indices = np.linspace(0, 1e9, 1000), [1, 200, 480, 520, 900]
    assert_exact_at_points(x, y, points, indices, 1e-5, span=0.4, degree=2, kernel=kernel)


def test_the_gaussian_beside_a_dominant_weight():
    x, y = make_curve("random", 1500)
    w = np.where(np.arange(1500) == 0, 1e14, 1.0)
    assert_exact_at_points(x, y, x, [3, 400, 700, 1499], w=w, kernel="gaussian", bandwidth=0.05)


@pytest.mark.parametrize(("degree", "nu"), [(0, 0), (1, 0), (1, 1), (2, 2)])
@pytest.mark.parametrize("origin", [0, 1.7e9])
def test_the_gaussian_at_many_centres(degree, nu, origin):
    x, y = make_curve("random", 1000)
    x = origin + 100 * x
    options = {"kernel": "gaussian", "bandwidth": 8, "degree": degree}
    assert_exact_at_points(x, y, x, [0, 17, 333, 960, 999], 1e-11, nu=nu, **options)


@pytest.mark.parametrize("spacing", ["random", "lognormal", "clustered"])
@pytest.mark.parametrize(
    "options",
    [
        {"span": 0.5},
        {"span": 0.9, "degree": 2},
        {"span": 0.4, "kernel": "uniform"},
        {"bandwidth": 0.3, "kernel": "triangular", "degree": 0},
    ],
)
def test_wide_windows_with_missing_and_dominant_rows(spacing, options):
    x, y = make_curve(spacing, 8000)
    rng = np.random.default_rng(0)
    w = rng.choice([0, 1, 3, 1e5], len(x), p=[0.1, 0.6, 0.299, 0.001])
    w[[0, -1]], is_used = 1, w > 0
    is_used[[0, -1]] = True
    rows = [0, 1500, 3001, 4998, 7999]
    expected, _ = fit_directly(x[is_used], y[is_used], x[rows], w=w[is_used], **options)
    fit = local_regression(x, y, weights=w, **options)
    assert_allclose(fit.fitted[rows], expected, atol=1e-11)
