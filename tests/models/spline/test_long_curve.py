"""A single long curve, which is smoothed with a block of rows in each SIMD lane."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from lissom import smoothing_spline
from tests.oracles.reinsch import fit_exact_spline
from tests.synthetic_data import make_curve


@pytest.mark.parametrize("n", [1024, 1025, 1407])
@pytest.mark.parametrize(
    ("spacing", "lam"), [("random", 1e-13), ("clustered", 1e-6), ("tied", 1e-3), ("lognormal", 1e4)]
)
@pytest.mark.slow
def test_matches_high_precision(n, spacing, lam):
    x, y = make_curve(spacing, n)
    w = np.random.default_rng(0).uniform(0.1, 10, n)
    w[120:400] = 0  # covers two whole blocks
    is_used = w > 0
    fit = smoothing_spline(x, y, lam=lam, weights=w)
    exact = fit_exact_spline(x[is_used], y[is_used], lam, w[is_used])
    assert_allclose(fit.fitted[is_used], exact.fitted, atol=1e-10)
    assert_allclose(fit.leverage[is_used], exact.leverage, atol=1e-12)
    assert_allclose(fit(x[is_used], 1), exact.slope, atol=1e-9 * abs(exact.slope).max())
    assert_allclose(fit.df, exact.leverage.sum())
    loo_residuals = (y[is_used] - exact.fitted) / (1 - exact.leverage)
    assert_allclose(fit.loocv, np.average(loo_residuals**2, weights=w[is_used]), rtol=1e-6)


@pytest.mark.parametrize("lam", [0, 1e-35, 1e-20, np.inf])
def test_matches_a_batch_at_extreme_lam(lam):
    x, y = make_curve("random", 1500)
    y[[0, 1, 700, -1]] = np.nan
    batch = smoothing_spline(x, np.stack([y, -y]), lam=lam)
    assert_allclose(smoothing_spline(x, y, lam=lam).fitted, batch.fitted[0], atol=1e-8)
