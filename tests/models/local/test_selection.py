"""Selection of the span or the bandwidth."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from lissom import InputError, local_regression
from tests.synthetic_data import Y0, U, make_curves, make_noise


def compute_grid_minimum(x, y, criterion, name, grid, **options):
    dense = local_regression(x, np.tile(y, (len(grid), 1)), **{name: grid}, **options)
    scores = getattr(dense, criterion)
    return np.nanmin(scores[dense.df <= 0.75 * len(x)] if criterion == "gcv" else scores)


@pytest.mark.slow
@pytest.mark.parametrize("criterion", ["loocv", "gcv"])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("span", {}),
        ("span", {"degree": 2}),
        ("span", {"degree": 0, "kernel": "biweight"}),
        ("bandwidth", {}),
        ("bandwidth", {"kernel": "gaussian"}),
    ],
)
@pytest.mark.parametrize("n", [20, 120])
def test_the_search_comes_within_one_per_cent_of_a_dense_grid(criterion, name, options, n):
    x, y = make_curves(40, n)
    grid = np.arange(1, n + 1) / n if name == "span" else np.geomspace(1e-3, 20, 200)
    scores = getattr(local_regression(x, y, **{name: criterion}, **options), criterion)
    best = np.array([compute_grid_minimum(x, row, criterion, name, grid, **options) for row in y])
    assert np.mean(scores <= 1.01 * best) >= 0.95


@pytest.mark.parametrize(
    ("name", "options"), [("span", {}), ("bandwidth", {}), ("bandwidth", {"kernel": "gaussian"})]
)
def test_several_minima(name, options):
    x = np.linspace(0, 1, 400)
    y = np.sin(2 * np.pi * x) + 0.3 * np.sin(80 * np.pi * x) + 0.3 * make_noise(400)
    grid = np.arange(1, 401) / 400 if name == "span" else np.geomspace(1e-3, 2, 400)
    fit = local_regression(x, y, **{name: "loocv"}, **options)
    assert fit.loocv <= compute_grid_minimum(x, y, "loocv", name, grid, **options) * (1 + 1e-4)
    assert fit.df > 60


@pytest.mark.parametrize("criterion", ["loocv", "gcv"])
@pytest.mark.parametrize("kernel", ["tricube", "gaussian"])
def test_noise_is_not_interpolated(criterion, kernel):
    rng = np.random.default_rng(0)
    x, y = rng.random((300, 60)), rng.standard_normal((300, 60))
    fit = local_regression(x, y, kernel=kernel, bandwidth=criterion)
    assert fit.df.max() <= 45
    assert np.median(fit.df) < 3


def test_exact_data_get_the_widest_window():
    assert local_regression(U, 2 * U).span == 1


@pytest.mark.parametrize("options", [{}, {"kernel": "gaussian"}])
def test_outliers_do_not_bias_window_selection(options):
    y = Y0.copy()
    y[[30, 31, 32, 70]] += 20
    clean = local_regression(U, Y0, **options)
    fit = local_regression(U, y, robust_iterations=3, **options)
    assert_allclose(fit.fitted, clean.fitted, atol=0.2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"span": 0.5, "bandwidth": 1}, "not both"),
        ({"span": 0}, "span must be positive, and at most 1, but got 0"),
        ({"span": 30}, "at most 1"),
        ({"bandwidth": -1}, "bandwidth must be positive"),
        ({"span": "reml"}, "'loocv', 'gcv'"),
        ({"degree": 3}, "degree must be an integer from 0 to 2"),
        ({"kernel": "cosine"}, "kernel must be one of"),
    ],
)
def test_invalid_arguments_raise(arguments, message):
    with pytest.raises(InputError, match=message):
        local_regression(U, Y0, **arguments)


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"degree": 2}, {"kernel": "gaussian"}])
def test_skipped_trials_hide_no_minimum(options, monkeypatch):
    """A weak ripple on a wave has a second minimum, between any two trials of the first pass."""
    rng = np.random.default_rng(0)
    x, frequencies = np.sort(rng.random(1000)), np.geomspace(20, 600, 24)[:, None]
    truth = np.sin(6 * x) + rng.uniform(0.1, 0.4, (24, 1)) * np.sin(frequencies * x)
    y = truth + 0.3 * rng.standard_normal(truth.shape)
    fit = local_regression(x, y, **options)
    monkeypatch.setattr("lissom._models.local.selection.MAX_DIP", np.inf)
    assert_allclose(fit.loocv, local_regression(x, y, **options).loocv, rtol=0.005)
