"""Selection of lam."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from lissom import InputError, smoothing_spline
from tests.oracles.reinsch import fit_exact_spline
from tests.synthetic_data import SPACINGS, Y0, U, make_curve, make_curves, make_noise


@pytest.mark.parametrize(
    ("criterion", "lam", "df"),
    [("loocv", 6559.48, 6.8200), ("gcv", 8306.71, 6.4715), ("reml", 5906.57, 6.9814)],
)
def test_wage(wage, criterion, lam, df):
    fit = smoothing_spline("age", "wage", data=wage, lam=criterion)
    assert_allclose([fit.lam, fit.df], [lam, df], rtol=1e-3)


def test_wage_scores(wage):
    fit = smoothing_spline("age", "wage", data=wage, lam="loocv")
    assert_allclose(fit([25, 50, 80]), [87.14616, 117.81421, 87.21030], atol=1e-3)
    assert_allclose(fit.loocv, 1593.38388, atol=1e-5)
    assert_allclose(smoothing_spline(wage.age, wage.wage, lam="gcv").gcv, 1594.40065, atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("criterion", ["loocv", "gcv"])
def test_the_search_finds_the_best_minimum_of_a_dense_grid(criterion):
    rng = np.random.default_rng(0)
    grid = np.exp(np.arange(-110, 55, 0.1))
    # The manual gives two exceptions, which are excluded here: the narrow minima of LOOCV
    # beside a far outlier, and chance gains from the slopes within near ties.
    excluded = ("nearly tied", "outlier" if criterion == "loocv" else "")
    spacings = [name for name in SPACINGS if name not in excluded]
    miss_count = 0
    for seed in range(600):
        n = int(rng.choice([6, 10, 20, 50, 120]))
        x, _ = make_curve(rng.choice(spacings), n, seed)
        t = np.argsort(np.argsort(x)) / n if seed % 2 else x
        y = np.sin(rng.uniform(0, 20) * t) + rng.choice([0, 0.3]) * np.sin(60 * t)
        y += 10 ** rng.uniform(-2, 0.5) * rng.standard_normal(n)
        dense = smoothing_spline(x, np.broadcast_to(y, (len(grid), n)), lam=grid)
        fit = smoothing_spline(x, y, lam=criterion)
        miss_count += not getattr(fit, criterion) <= np.nanmin(getattr(dense, criterion)) * (
            1 + 1e-4
        )
    assert miss_count / 600 <= 0.01


def test_reml_minimises_its_dense_definition():
    x, y = make_curve("random", 25)
    w = np.random.default_rng(1).uniform(0.5, 2, 25)

    def compute_score(lam):
        smoother = np.array([fit_exact_spline(x, unit, lam, w).fitted for unit in np.eye(25)]).T
        complement = np.eye(25) - smoother
        eigenvalues = np.sort(np.linalg.eigvals(complement).real)[2:]
        return 23 * np.log(w * y @ complement @ y) - np.log(eigenvalues).sum()

    lam = smoothing_spline(x, y, weights=w, lam="reml").lam
    assert compute_score(lam) < min(
        compute_score(lam * factor) for factor in [1e-3, 0.1, 0.99, 1.01, 10, 1e3]
    )


def test_long_curve_lam_matches_batch():
    x, y = make_curves(3, 6000)
    assert_allclose(
        [smoothing_spline(x, row).lam for row in y], smoothing_spline(x, y).lam, rtol=1e-3
    )


def test_several_minima():
    x = np.linspace(0, 1, 400)
    fit = smoothing_spline(
        x, np.sin(2 * np.pi * x) + 0.3 * np.sin(80 * np.pi * x) + 0.3 * make_noise(400), lam="loocv"
    )
    assert_allclose([fit.loocv, fit.df], [0.11506, 114], rtol=5e-3)


@pytest.mark.parametrize("scale", [1e-5, 1, 1e9])
def test_units_of_x(scale):
    fit = smoothing_spline(U * scale, Y0, lam="gcv")
    assert_allclose(
        [fit.df, fit.lam, fit.fitted[50]], [6.859, 1.364e-3 * scale**3, 0.02970], rtol=5e-4
    )


@pytest.mark.parametrize("criterion", ["loocv", "gcv", "reml"])
@pytest.mark.parametrize("weighted", [False, True])
def test_shared_filters_match_single_curve_fits(criterion, weighted):
    x, y = make_curves(200, 60)
    y[:, 7] = y[150, 30] = np.nan
    w = np.linspace(1, 4, 60) if weighted else None
    single_curve_lam = [smoothing_spline(x, row, lam=criterion, weights=w).lam for row in y]
    assert_allclose(
        smoothing_spline(x, y, lam=criterion, weights=w).lam, single_curve_lam, rtol=1e-6
    )


@pytest.mark.parametrize("spacing", SPACINGS)
def test_trace_matches_df(spacing):
    x, y = make_curve(spacing, 300)
    target_df = np.array([2, 2.0001, 2.5, 5, 11.9, 40, 250, 299.9, 300, 1e6])
    fit = smoothing_spline(x, np.tile(y, (len(target_df), 1)), df=target_df)
    assert_allclose(fit.df, np.minimum(target_df, len(np.unique(x))), rtol=1e-9)
    assert_array_equal(fit.lam[[0, -1]], [np.inf, 0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"lam": 1, "df": 3}, "not both"),
        ({"lam": -1}, "lam must be 0 or more, but got -1"),
        ({"lam": np.nan}, "lam must be 0 or more"),
        ({"lam": "aic"}, "'auto', 'loocv', 'gcv', 'reml', but got 'aic'"),
        ({"lam": [1, 2]}, "lam must be one number"),
        ({"df": 1.5}, "df must be 2 or more"),
        ({"robust_iterations": -1}, "robust_iterations"),
    ],
)
def test_invalid_arguments_raise(arguments, message):
    with pytest.raises(InputError, match=message):
        smoothing_spline(U, Y0, **arguments)


@pytest.mark.parametrize("gap", [1e-16, 1e-12, 1e-9])
@pytest.mark.parametrize("criterion", ["loocv", "gcv", "reml"])
def test_near_ties_do_not_cause_overshoot(gap, criterion):
    x = np.repeat([np.arange(10) / 10, np.arange(10) / 10 + gap], 4)
    y = np.sin(12 * x) + 0.1 * np.random.default_rng(0).standard_normal((100, 80))
    assert abs(smoothing_spline(x, y, lam=criterion)(U * 0.9)).max() < 2


@pytest.mark.parametrize("criterion", ["loocv", "gcv", "reml"])
@pytest.mark.parametrize("spacing", ["random", "nearly tied", "tied"])
def test_a_long_curve_scanned_in_threads_is_fitted_as_in_a_batch(spacing, criterion):
    x, y = make_curve(spacing, 20_000)
    y[::7] = np.nan
    one, many = (smoothing_spline(x, y, lam=criterion, n_jobs=count) for count in (1, 3))
    assert one.lam == many.lam
    assert_allclose(one.df, smoothing_spline(x, [y, y], lam=criterion).df, rtol=1e-3)


def test_long_curve_with_two_distinct_x():
    x = np.arange(5000) % 2
    assert_allclose(smoothing_spline(x, 3 * x + make_noise(5000) / 100)([0, 1]), [0, 3], atol=1e-3)
    with pytest.raises(ValueError, match="distinct"):
        smoothing_spline(x, np.where(x, 1, np.nan))
