"""The banded solver beside the Kalman smoother, and the scan that leaves out trials."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from lissom import smoothing_spline
from lissom._kernels.enums import Criterion
from lissom._kernels.spline import scoring
from tests.oracles.reinsch import fit_exact_spline

LAMS = 10.0 ** np.arange(-16, 4)


def make_rows(spacing, row_count=120):
    rng = np.random.default_rng(0)
    x = {
        "even": np.linspace(0, 1, row_count),
        "random": np.sort(rng.random(row_count)),
        "lognormal": np.sort(rng.lognormal(0, 1, row_count)) / 10,
        "gap": np.linspace(0, 0.5, row_count) + 0.5 * (np.arange(row_count) > 40),
    }[spacing]
    return x, np.sin(9 * x) + 0.3 * rng.standard_normal((8, row_count)), rng.uniform(0.2, 5, len(x))


@pytest.mark.parametrize("spacing", ["even", "random", "lognormal", "gap"])
def test_solvers_agree_across_the_condition_bound(spacing):
    """A batch on one x uses the banded solver up to the bound; a single curve never does."""
    x, y, w = make_rows(spacing)
    is_identical = []
    for lam in LAMS:
        batch = smoothing_spline(x, y, lam=lam, weights=w)[0]
        single = smoothing_spline(x, y[0], lam=lam, weights=w)
        assert_allclose(batch.fitted, single.fitted, rtol=0, atol=1e-10)
        for name in ("df", "loocv", "gcv", "sigma"):
            assert_allclose(getattr(batch, name), getattr(single, name), rtol=1e-10, err_msg=name)
        is_identical.append(np.array_equal(batch.fitted, single.fitted))
    # Different rounding errors show that the range of lam did include both solvers.
    assert not all(is_identical)
    assert all(is_identical[-4:])


@pytest.mark.parametrize("lam", [1e-12, 1e-7, 1e-4, 1e-3])
def test_banded_solver_matches_high_precision(lam):
    x, y, w = make_rows("even")
    batch, exact = smoothing_spline(x, y, lam=lam, weights=w), fit_exact_spline(x, y[3], lam, w)
    assert_allclose(batch.fitted[3], exact.fitted, rtol=0, atol=1e-10)
    assert_allclose(batch.leverage[3], exact.leverage, rtol=0, atol=1e-10)


@pytest.mark.parametrize("missing_fraction", [0, 0.3])
@pytest.mark.parametrize("row_count", [20, 150])
def test_default_scan_finds_the_minimum_of_a_dense_grid(row_count, missing_fraction):
    """Two waves at distant scales give the score several minima."""
    rng = np.random.default_rng(1)
    x = np.linspace(0, 1, row_count)
    slow, fast = np.exp(rng.uniform(0, np.log(2 * row_count), (2, 200, 1)))
    amplitude, noise = np.exp(rng.uniform(-4, 0, (2, 200, 1)))
    y = np.sin(slow * x) + amplitude * np.sin(fast * x)
    y += noise * rng.standard_normal(y.shape)
    y[:, 1::2][rng.random(y[:, 1::2].shape) < 2 * missing_fraction] = np.nan
    fit = smoothing_spline(x, y)
    batch = fit._curves.batch

    def compute_scores(log_lam):
        scores = np.empty(len(y))
        trials = np.full(len(y), np.clip(log_lam, -45, 20))
        scoring.compute_scores(batch.get_rows(batch.all_curves), trials, Criterion.AUTO, scores)
        return scores

    best_scores = np.min([compute_scores(each) for each in np.arange(-28, 10, 0.25)], axis=0)
    with np.errstate(divide="ignore"):
        assert (compute_scores(np.log(fit.lam)) - best_scores).max() < 0.01
