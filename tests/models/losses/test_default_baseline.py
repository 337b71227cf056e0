"""The default baseline on measured signals, and its worst cases on varied simulations."""

from itertools import product
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import lissom
from tests import references
from tests.models.losses.test_baseline import METHODS, make_spectra

with np.load(Path(references.__file__).with_name("spectra.npz")) as archive:
    SIGNALS = {name: values.astype(float) for name, values in archive.items()}
# Intervals of x that have no peak, and the tolerance there as a fraction of the highest peak.
BLANK_INTERVALS = {
    "calcite": ([(350, 650), (780, 1000), (1150, 1400), (1850, 4000)], 0.015),
    "polystyrene": ([(1700, 2400), (3300, 4000)], 0.005),
    "chromatogram": ([(2.5, 9), (24, 33)], 0.004),
}
X = np.linspace(0, 1, 1000)
BACKGROUNDS = {
    "slope": lambda uniform: uniform(-1, 1) * X,
    "hump": lambda uniform: uniform(1, 20) * np.exp(-(((X - uniform(0.2, 0.8)) / 0.35) ** 2)),
    "waves": lambda uniform: X + uniform(0.05, 0.4) * np.sin(uniform(12, 25) * X + uniform(0, 6)),
    "steep end": lambda uniform: uniform(1, 8) * np.exp(-X / uniform(0.04, 0.2)),
    "step": lambda uniform: uniform(0.2, 2) * expit((X - uniform(0.3, 0.7)) / uniform(0.03, 0.1)),
}
# The number of peaks, their typical width, and their shape.
PEAKS = {
    "none": (0, 1, np.zeros_like),
    "dense": (20, 0.003, lambda z: np.exp(-z * z / 2)),
    "broad": (3, 0.015, lambda z: np.exp(-z * z / 2)),
    "lorentzian": (8, 0.003, lambda z: 1 / (1 + z * z)),
    "tailing": (8, 0.003, lambda z: np.exp(-((z / np.where(z > 0, 3, 1)) ** 2) / 2)),
}


def simulate_signals(repeat_count, seed=0):
    """Return the signals and their backgrounds. Peaks are up to 1 high, and noise up to 0.03."""
    rng, signals, backgrounds = np.random.default_rng(seed), [], []
    cases = product(range(repeat_count), BACKGROUNDS.values(), PEAKS.values())
    for _, draw_background, (count, width, compute_shape) in cases:
        centres, widths, heights = rng.uniform([0.05, 0.6, 0.1], [0.95, 1.6, 1], (count, 3)).T
        peaks = compute_shape((X[:, None] - centres) / (width * widths)) @ heights
        backgrounds.append(draw_background(rng.uniform))
        signals.append(backgrounds[-1] + peaks + rng.normal(0, 10 ** rng.uniform(-3, -1.5), X.size))
    return np.array(signals), np.array(backgrounds)


def compute_rmse(fit, backgrounds):
    return np.sqrt(np.mean((fit.fitted - backgrounds) ** 2, axis=1))


@pytest.mark.slow
def test_no_simulated_background_is_missed():
    y, backgrounds = simulate_signals(4)
    assert compute_rmse(lissom.fit_baseline(X, y), backgrounds).max() < 0.06


@pytest.mark.slow
@pytest.mark.parametrize("method", ["asls", "airpls"])
def test_the_other_methods_are_near_their_best_fixed_lam(method):
    y, backgrounds = simulate_signals(2)
    fits = (lissom.fit_baseline(X, y, method, lam=lam) for lam in np.logspace(-9, -1, 13))
    best_errors = np.min([compute_rmse(fit, backgrounds) for fit in fits], axis=0)
    errors = compute_rmse(lissom.fit_baseline(X, y, method), backgrounds)
    assert (errors < 2 * best_errors + 0.01).all()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", BLANK_INTERVALS)
def test_a_measured_signal_is_zero_between_peaks_and_keeps_its_highest(name, method):
    (x, y), (intervals, tolerance) = SIGNALS[name], BLANK_INTERVALS[name]
    corrected = lissom.fit_baseline(x, y, method).residuals
    top = corrected.argmax()
    height = y[top] - np.min(y[top - 60 : top][::-1] + y[top + 1 : top + 61]) / 2
    assert_allclose(corrected[top], height, rtol=0.04)
    for low, high in intervals:
        assert abs(corrected[(low < x) & (x < high)]).mean() < tolerance * height


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("height", [0, 0.1, 3])
def test_peaks_that_are_added_to_measured_fluorescence_are_recovered(height, method):
    x, y = SIGNALS["glass"]
    peaks = height * y.max() * np.exp(-(((x[:, None] - [520, 1350, 1600, 2900]) / 25) ** 2)).sum(1)
    corrected = lissom.fit_baseline(x, y + peaks, method).residuals
    assert np.sqrt(np.mean((corrected - peaks) ** 2)) < 0.01 * max(height, 1) * y.max()


def test_a_steep_end_with_little_noise_is_followed():
    _, y, _ = make_spectra(4, X.size, "flat", noise=0.001)
    background = 5 * np.exp(-X / 0.05)
    assert compute_rmse(lissom.fit_baseline(X, y + background), background).max() < 0.05


def test_a_distant_row_does_not_decide_the_smoothness():
    x, y, background = make_spectra(4)
    fit = lissom.fit_baseline(np.append(x, 50), np.c_[y, np.zeros(4)])
    assert np.sqrt(np.mean((fit(x) - background) ** 2)) < 0.01


@pytest.mark.parametrize("method", METHODS)
def test_sigma_is_the_noise_and_the_interval_covers(method):
    x, y, background = make_spectra(12, background="flat")
    fit = lissom.fit_baseline(x, y, method)
    lower, upper = fit.interval(x)
    assert_allclose(fit.sigma.mean(), 0.01, rtol=0.04)
    assert np.mean((lower < background) & (background < upper)) > 0.9


def test_a_short_baseline_does_not_follow_the_noise():
    x = np.linspace(0, 1, 70)
    y = np.sin(11 * x) + np.random.default_rng(0).normal(0, 0.2, (20, x.size))
    assert_allclose(np.median(lissom.fit_baseline(x, y).sigma), 0.2, rtol=0.15)


@pytest.mark.parametrize("method", METHODS)
def test_a_jump_or_a_steep_edge_gets_a_status(method):
    _, y, _ = make_spectra(4, X.size, "flat")
    y[0] += 3 * (X > 0.05)
    y[1] += 3 * expit((0.6 - X) / 0.003)
    y[3] = np.nan
    order = np.random.default_rng(0).permutation(2 * X.size) % X.size  # unsorted, with ties
    with pytest.warns(lissom.FitWarning, match="a jump or a steep edge"):
        fit = lissom.fit_baseline(X[order], y[:, order], method)
    expected = ["NOT_CONVERGED", "NOT_CONVERGED", "OK", "TOO_FEW_POINTS"]
    assert [lissom.Status(status).name for status in fit.status] == expected
    assert np.isfinite(fit.fitted[:3]).all()


def test_a_baseline_that_follows_crowded_peaks_gets_a_status():
    x = np.linspace(0, 1, 50)
    peaks = np.exp(-(((x[:, None] - [0.3, 0.42, 0.55, 0.77]) / 0.035) ** 2)) @ [0.7, 0.3, 0.5, 0.9]
    background = 7 * np.exp(-x / 0.05)
    y = background + peaks + np.random.default_rng(0).normal(0, 0.003, x.size)
    with pytest.warns(lissom.FitWarning, match="too few rows between its peaks"):
        fit = lissom.fit_baseline(x, y)
    assert fit.status == lissom.Status.NOT_CONVERGED
    assert abs(fit.fitted - background).max() > 0.2


@pytest.mark.slow
def test_the_interval_covers_varied_backgrounds():
    y, backgrounds = simulate_signals(2)
    lower, upper = lissom.fit_baseline(X, y).interval(X)
    assert 0.9 < np.mean((lower < backgrounds) & (backgrounds < upper)) < 0.99


def test_a_baseline_of_tied_rows_does_not_interpolate():
    x = np.linspace(0, 1, 20).repeat(3)
    y = np.sin(3 * x) + np.random.default_rng(0).normal(0, 0.2, (10, x.size))
    assert (lissom.fit_baseline(x, y).lam > 0).all()
