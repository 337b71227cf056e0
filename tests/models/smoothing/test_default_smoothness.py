"""The default smoothness against a known truth, on the designs that bias cross-validation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

import lissom
from tests.oracles.reinsch import fit_exact_spline
from tests.synthetic_data import Y0, U, make_curve

CURVE_COUNT = 100


def repeat_design(x, replicate_count, jitter, rng):
    rows = np.tile(np.repeat(x, replicate_count), (CURVE_COUNT, 1))
    return rows + jitter * rng.standard_normal(rows.shape)


def compute_wave(x):
    return np.cos(5 * np.minimum(x, 1))


def compute_dose_response(x):
    return expit(9 * x - 4)


def compute_saturation(x):
    return x / (x + 0.2)


def compute_concentration(hours):
    return np.exp(-0.1 * hours) - np.exp(-1.4 * hours)


def compute_seasons(x):
    return np.sin(2 * np.pi * 12 * x)


def draw_dilutions(rng):
    doses = repeat_design(np.geomspace(0.01, 1, 7), 2, 0, rng)
    return doses * rng.normal(1, 0.002, doses.shape)


def draw_distant_row(rng):
    return np.c_[rng.random((CURVE_COUNT, 120)), np.full(CURVE_COUNT, 300)]


SAMPLING_HOURS = np.array([0, 0.25, 0.5, 1, 2, 3.5, 5, 7, 9, 12, 24])
# How to draw x, the true curve, the noise, and the last x at which the error counts.
SCENARIOS = {
    "short": (lambda rng: rng.random((CURVE_COUNT, 15)), compute_wave, 0.25, 1),
    "long": (lambda rng: rng.random((CURVE_COUNT, 150)), compute_wave, 0.25, 1),
    "distant row": (draw_distant_row, compute_wave, 0.2, 1),
    "pairs": (lambda rng: repeat_design(U[::20], 2, 3e-3, rng), compute_dose_response, 0.03, 2),
    "octets": (lambda rng: repeat_design(U[::16], 8, 1e-5, rng), compute_dose_response, 0.05, 2),
    "dilutions": (draw_dilutions, compute_saturation, 0.01, 2),
    "kinetics": (
        lambda rng: repeat_design(SAMPLING_HOURS, 1, 0.01, rng),
        compute_concentration,
        0.05,
        25,
    ),
    "seasons": (lambda rng: repeat_design(U, 1, 0, rng), compute_seasons, 0.3, 1),
}


@pytest.mark.slow
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_the_error_is_near_that_of_the_best_fixed_smoothness(fit_curves, scenario):
    draw_x, compute_truth, sigma, last_x = SCENARIOS[scenario]
    rng = np.random.default_rng(0)
    x = draw_x(rng)
    y = compute_truth(x) + rng.normal(0, sigma, x.shape)
    points = np.linspace(x.min(axis=1), np.where(x < last_x, x, 0).max(axis=1), 150, axis=1)

    def compute_rmse(**options):
        errors = fit_curves(x, y, **options)(points, paired=True) - compute_truth(points)
        return np.sqrt(np.mean(errors**2, axis=1))

    is_spline = fit_curves is lissom.smoothing_spline
    name, grid = (
        ("lam", np.logspace(-9, 2, 34)) if is_spline else ("span", np.geomspace(0.02, 1, 25))
    )
    ratios = compute_rmse() / np.min([compute_rmse(**{name: value}) for value in grid], axis=0)
    assert np.all(np.quantile(ratios, [0.5, 0.95, 1]) < [1.3, 2.75, 8])


def test_the_spline_minimises_its_dense_definition():
    x = np.linspace(0, 1, 15) ** 1.3
    y = np.sin(6 * x) + 0.2 * np.random.default_rng(0).standard_normal(15)

    def compute_score(lam):
        smoother = np.array([fit_exact_spline(x, unit, lam).fitted for unit in np.eye(15)]).T
        complement = np.eye(15) - smoother
        eigenvalues = np.sort(np.linalg.eigvals(complement).real)[2:]
        reml = 13 * np.log(y @ complement @ y) - np.log(eigenvalues).sum()
        loocv = np.mean((complement @ y / complement.diagonal()) ** 2)
        return reml + 15 * np.log(loocv) - 2 * np.log(smoother.trace() - 1.5)

    lam = lissom.smoothing_spline(x, y).lam
    assert compute_score(lam) < min(compute_score(lam * k) for k in [0.01, 0.98, 1.02, 100])
    assert lam == lissom.smoothing_spline(x, y, lam="auto").lam


def test_close_replicates_do_not_overshoot(fit_curves):
    x = np.repeat(np.arange(5), 2) + np.tile([0, 0.01], 5)
    fit = fit_curves(x, [1, -2, 9, 13, 52, 49, 88, 93, 101, 95])
    assert -15 < fit(np.linspace(0, 4, 200)).min() < fit(np.linspace(0, 4, 200)).max() < 110


@pytest.mark.parametrize("copy_count", [2, 3])
@pytest.mark.parametrize("x", [U[::5], U, np.repeat(U[::11], 3)], ids=["short", "long", "tied"])
def test_copies_of_every_row_change_neither_curve_nor_band(x, copy_count):
    y = np.sin(6 * x) + np.random.default_rng(0).normal(0, 0.3, len(x))
    original = lissom.smoothing_spline(x, y)
    copied = lissom.smoothing_spline(np.tile(x, copy_count), np.tile(y, copy_count))
    assert_allclose(copied.sigma, original.sigma, rtol=1e-3)
    assert_allclose(copied.interval(U), original.interval(U), atol=1e-3)


@pytest.mark.parametrize("duplicated_count", [0, 20, 60])
def test_bands_cover_despite_duplicates(fit_curves, duplicated_count):
    rng = np.random.default_rng(1)
    x, rows = np.linspace(0, 1, 60), np.r_[:60, rng.permutation(60)[:duplicated_count]]
    y = np.sin(3 * x) + rng.normal(0, 0.3, (400, 60))
    fit = fit_curves(x[rows], y[:, rows])
    lower, upper = fit.interval(x)
    assert 0.87 < np.mean((lower < np.sin(3 * x)) & (np.sin(3 * x) < upper)) < 0.98
    assert_allclose(fit.sigma.mean(), 0.3, rtol=0.05)


@pytest.mark.parametrize("replicate_count", [2, 30])
def test_equal_counts_are_not_taken_for_duplicates(replicate_count):
    x = np.repeat(U[::2], replicate_count)
    fit = lissom.smoothing_spline(x, np.random.default_rng(0).poisson(0.5 + x, (100, len(x))))
    fixed_lam_fit = lissom.smoothing_spline(x, fit.fitted + fit.residuals, lam=fit.lam)
    assert np.mean(fit.se(0.5) / fixed_lam_fit.se(0.5)) < 1.03


def test_precise_replicates_are_followed(fit_curves):
    rng = np.random.default_rng(0)
    means = rng.standard_normal(12)
    fit = fit_curves(np.repeat(np.arange(12), 20), np.repeat(means, 20) + rng.normal(0, 0.1, 240))
    assert_allclose(fit(np.arange(12)), means, atol=0.1)


@pytest.mark.parametrize("options", [{"bandwidth": "auto"}, {"kernel": "gaussian"}, {"degree": 2}])
def test_a_distant_row_does_not_decide_any_window(options):
    fit = lissom.local_regression(np.append(U, 50), np.append(Y0, 0), **options)
    assert_allclose(fit(U), lissom.local_regression(U, Y0, **options)(U), atol=0.1)


def test_distant_rows_do_not_bias_collinear_data(fit_curves):
    assert_allclose(fit_curves(np.append(U, [50, 90]), np.append(U, [1, 1]))(U), U, atol=1e-3)
    assert_allclose(fit_curves(U, 2 * U).df, 2, atol=0.7)


@pytest.mark.parametrize("iterations", [0, 2])
@pytest.mark.parametrize("spacing", ["tied", "nearly tied", "outlier"])
def test_the_order_of_rows_does_not_matter(fit_curves, spacing, iterations):
    x, y = make_curve(spacing, 120)
    y[::25] += 4
    order = np.random.default_rng(0).permutation(120)
    fit = fit_curves(x, y, robust_iterations=iterations)
    assert_allclose(
        fit_curves(x[order], y[order], robust_iterations=iterations).fitted,
        fit.fitted[order],
        atol=1e-5,
    )


@pytest.mark.parametrize("iterations", [0, 2])
@pytest.mark.parametrize("unit", [1e-300, 1e290])
def test_the_units_of_y_do_not_matter(fit_curves, unit, iterations):
    y = np.where(np.arange(100) == 40, 5, Y0)
    expected = fit_curves(U, y, robust_iterations=iterations).df
    assert_allclose(fit_curves(U, unit * y, robust_iterations=iterations).df, expected, rtol=1e-4)


def test_pooling_is_independent_of_other_curves(fit_curves):
    x, y = np.stack([U, U.round(1), np.append(U[:-1], 9)]), np.stack([Y0, Y0, Y0])
    assert_allclose(fit_curves(x, y).df, [fit_curves(*row).df for row in zip(x, y, strict=True)])


def test_held_out_bike_hours_are_predicted_as_well_as_by_loocv(bikeshare):
    is_held_out = (bikeshare.day + bikeshare.hr) % 10 == 0

    def compute_error(lam):
        fit = lissom.smoothing_spline(
            "hr", "bikers", by="day", data=bikeshare[~is_held_out], lam=lam
        )
        return np.std(fit(data=bikeshare[is_held_out]) - bikeshare.bikers[is_held_out])

    assert compute_error(None) < 1.05 * compute_error("loocv")


def test_the_summary_reports_correlated_residuals(fit_curves):
    oversmoothing = {"df": 3} if fit_curves is lissom.smoothing_spline else {"span": 1}
    assert "autocorrelation" in fit_curves(U, np.sin(30 * U), **oversmoothing).summary()
    assert "autocorrelation" not in fit_curves(U, Y0).summary()


def test_saving_keeps_the_bands_of_duplicated_rows(fit_curves, tmp_path):
    fit = fit_curves(np.tile(U, 2), np.tile(Y0, 2), robust_iterations=1)
    fit.save(tmp_path / "fit.lissom")
    assert_array_equal(lissom.load(tmp_path / "fit.lissom").interval(U), fit.interval(U))


@pytest.mark.parametrize(("x_jitter", "y_jitter"), [(1e-8, 0), (0, 1e-7), (0, 0.01)])
def test_inexact_copies_are_not_interpolated(fit_curves, x_jitter, y_jitter):
    rng = np.random.default_rng(0)
    x = rng.random((40, 20))
    y = np.sin(6 * x) + rng.normal(0, 0.3, x.shape)
    copies = (
        x + x_jitter * rng.standard_normal(x.shape),
        y + y_jitter * rng.standard_normal(x.shape),
    )
    fit = fit_curves(np.hstack([x, copies[0]]), np.hstack([y, copies[1]]))
    assert_allclose(np.mean(fit.df), np.mean(fit_curves(x, y).df), atol=1)
