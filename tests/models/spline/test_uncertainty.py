"""Sigma, standard errors and intervals."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from lissom import smoothing_spline
from tests.synthetic_data import Y0, U, make_curve


def test_errors_at_the_data_come_from_the_leverages():
    x, y = make_curve("tied", 80)
    w = np.linspace(1, 9, 80)
    fit = smoothing_spline(x, y, weights=w, df=6)
    assert_allclose(fit.sigma**2, np.sum(w * fit.residuals**2) / 74)
    assert_allclose(fit.se(x), fit.sigma * np.sqrt(fit.leverage / w))
    assert_allclose(fit.interval(x, 0.9).upper, fit.fitted + stats.t.ppf(0.95, 74) * fit.se(x))
    deviations = np.sqrt(fit.se(x) ** 2 + fit.sigma**2 / np.array([[5.0], [2.0]]))
    for weights, expected in zip([None, 2], deviations, strict=True):
        lower = fit.interval(x, kind="prediction", weights=weights).lower
        assert_allclose(lower, fit.fitted - stats.t.ppf(0.975, 74) * expected)


def test_errors_anywhere_match_the_dense_posterior():
    x, y = make_curve("random", 20)
    lam, points = 1e-2, np.linspace(-0.4, 1.3, 23)
    fit = smoothing_spline(x, y, lam=lam)

    def compute_prior(s, t):
        """The covariance of an integrated Wiener process from -1, over sigma squared."""
        low, high = np.minimum.outer(s, t) + 1, np.maximum.outer(s, t) + 1
        return low**2 * (3 * high - low) / 6 / lam

    def compute_posterior(query):
        line = np.vander(x, 2)
        system = np.block([[compute_prior(x, x) + np.eye(20), line], [line.T, np.zeros((2, 2))]])
        cross = np.vstack([compute_prior(x, query), np.vander(query, 2).T])
        return compute_prior(query, query) - cross.T @ np.linalg.solve(system, cross)

    assert_allclose(
        fit.se(points), fit.sigma * np.sqrt(np.diag(compute_posterior(points))), rtol=1e-9
    )
    step = np.array([-1e-4, 1e-4])
    slope = [np.sign(step) @ compute_posterior(p + step) @ np.sign(step) / 4e-8 for p in points]
    assert_allclose(fit.se(points, 1), fit.sigma * np.sqrt(slope), rtol=2e-3)


def test_sigma_near_interpolation_comes_from_a_refit():
    fit, refit = smoothing_spline(U, Y0, lam=0), smoothing_spline(U, Y0, df=75)
    assert_allclose(fit.sigma, refit.sigma)
    assert_allclose(fit.se(U), fit.sigma)
    assert np.all(fit.se(U[:-1] + 0.005) < 2 * fit.sigma)
    assert "df = 0.75 n" in fit.summary()


def test_bikeshare_band_widths_are_bounded(bikeshare):
    fit = smoothing_spline("hr", "bikers", by="day", data=bikeshare)
    lower, upper = fit.interval(np.linspace(0, 23, 231), extrapolate="nan")
    days = bikeshare.groupby("day").bikers
    assert np.nanmin(upper - lower) > 1
    assert np.all(np.nanmax(upper - lower, axis=1) < days.max() - days.min())


@pytest.mark.slow
@pytest.mark.parametrize("criterion", ["loocv", "gcv", "reml"])
@pytest.mark.parametrize(("n", "min_coverage"), [(12, 0.9), (25, 0.9), (50, 0.92), (400, 0.92)])
def test_intervals_cover(criterion, n, min_coverage):
    rng = np.random.default_rng(n)
    x = rng.random((1500, n))
    truth = np.sin(rng.uniform(2, 9, (1500, 1)) * x)
    fit = smoothing_spline(x, truth + 0.3 * rng.standard_normal(x.shape), lam=criterion)
    lower, upper = fit.interval(x, paired=True)
    assert min_coverage <= np.mean((lower < truth) & (truth < upper)) <= 0.98


def test_the_second_derivative_has_no_standard_error():
    with pytest.raises(ValueError, match="nu=0 and nu=1"):
        smoothing_spline(U, Y0).se(0.5, 2)
