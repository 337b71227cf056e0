"""`pooled=True` selects one smoothness for a batch, from the sum of the curves' scores."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import toeplitz
from scipy.signal import lfilter

import lissom
from tests.synthetic_data import make_curves

X, Y = make_curves(12, 30, missing=0.2)
SPLINE_CRITERIA = ["auto", "reml", "loocv", "gcv"]
SMOOTHERS = {
    **{f"lam={c}": (partial(lissom.smoothing_spline, lam=c), "lam") for c in SPLINE_CRITERIA},
    "period": (partial(lissom.smoothing_spline, period=1.2), "lam"),
    "ar1": (partial(lissom.smoothing_spline, correlation="ar1"), "lam"),
    "span": (lissom.local_regression, "span"),
    "bandwidth": (partial(lissom.local_regression, bandwidth="gcv"), "bandwidth"),
}
each_smoother = pytest.mark.parametrize(("smooth", "name"), SMOOTHERS.values(), ids=SMOOTHERS)


def make_similar_curves(count, n, noise=0.4):
    rng = np.random.default_rng(1)
    x = np.linspace(0, 1, n)
    truth = np.sin(9 * x + rng.uniform(0, 7, (count, 1)))
    return x, truth, truth + noise * rng.standard_normal(truth.shape)


def compute_dense_reml(x, y, lam, rho=0.0):
    """-2 log restricted likelihood of the integrated Wiener process, with sigma profiled out."""
    low, high = np.minimum.outer(x, x), np.maximum.outer(x, x)
    covariance = toeplitz(rho ** np.arange(len(x))) + low**2 * (3 * high - low) / 6 / lam
    contrasts = np.linalg.svd(np.vander(x, 2))[0][:, 2:]
    covariance, z = contrasts.T @ covariance @ contrasts, contrasts.T @ y
    return np.linalg.slogdet(covariance)[1] + len(z) * np.log(z @ np.linalg.solve(covariance, z))


@pytest.mark.parametrize("criterion", ["reml", "loocv", "gcv"])
def test_lam_minimises_the_summed_scores(criterion):
    def sum_scores(lam):
        if criterion == "reml":
            return sum(compute_dense_reml(X[y == y], y[y == y], lam) for y in Y)
        fit = lissom.smoothing_spline(X, Y, lam=lam)
        return fit.n @ np.log(getattr(fit, criterion))

    fit = lissom.smoothing_spline(X, Y, lam=criterion, pooled=True)
    (lam,) = set(fit.lam)
    others = [*np.geomspace(1e-7, 10, 30), 0.98 * lam, 1.02 * lam]
    assert sum_scores(lam) < min(map(sum_scores, others))
    assert_array_equal(fit.fitted, lissom.smoothing_spline(X, Y, lam=lam).fitted)


@pytest.mark.parametrize("name", ["span", "bandwidth"])
def test_the_window_nearly_minimises_the_summed_scores(name):
    x, _, y = make_similar_curves(20, 60)

    def compute_mean_score(size):
        return np.log(lissom.local_regression(x, y, **{name: size}).loocv).mean()

    (size,) = set(getattr(lissom.local_regression(x, y, **{name: "loocv"}, pooled=True), name))
    assert compute_mean_score(size) < min(map(compute_mean_score, np.geomspace(0.07, 1, 40))) + 2e-3


@pytest.mark.parametrize("criterion", SPLINE_CRITERIA)
def test_copies_of_a_curve_get_its_own_lam(criterion):
    expected = lissom.smoothing_spline(X, Y[1], lam=criterion).lam
    fit = lissom.smoothing_spline(X, Y[[1, 1, 1]], lam=criterion, pooled=True)
    assert_allclose(fit.lam, expected, rtol=0.01)
    assert lissom.smoothing_spline(X, Y[1], lam=criterion, pooled=True).lam == expected


@each_smoother
def test_the_units_of_a_curve_have_no_effect(smooth, name):
    rescaled = smooth(X, Y * np.geomspace(1e-100, 1e100, 12)[:, None], pooled=True)
    assert_allclose(getattr(rescaled, name), getattr(smooth(X, Y, pooled=True), name), rtol=1e-3)


@each_smoother
def test_failed_constant_and_two_row_curves_have_no_effect(smooth, name):
    extra = np.zeros((40, 30))
    extra[0], extra[1, 5], extra[2, 2:], extra[2, 0] = np.nan, np.inf, np.nan, 1e-3
    extra[3:20] = 0.7
    with pytest.warns(lissom.FitWarning, match="2 of 52"):
        fit = smooth(X, np.vstack([extra, Y]), pooled=True)
    expected = getattr(smooth(X, Y, pooled=True), name)[0]
    assert_allclose(getattr(fit, name), [np.nan] * 2 + [expected] * 50, rtol=0.06)


@each_smoother
def test_a_batch_without_information(smooth, name):
    assert_allclose(smooth(X, np.ones((3, 30)), pooled=True).fitted, 1)
    with pytest.warns(lissom.FitWarning, match="3 of 3"):
        assert np.isnan(getattr(smooth(X, np.full((3, 30), np.nan), pooled=True), name)).all()


@each_smoother
def test_groups_equal_an_array(smooth, name):
    order = np.random.default_rng(0).permutation(Y.size)
    fit = smooth(np.tile(X, 12)[order], Y.ravel()[order], by=order // 30, pooled=True)
    assert_allclose(getattr(fit, name), getattr(smooth(X, Y, pooled=True), name), rtol=1e-6)


@pytest.mark.parametrize("smooth", [lissom.smoothing_spline, lissom.local_regression])
@pytest.mark.slow
def test_threads_give_the_same_bits(smooth):
    x, y = make_curves(2000, 40, missing=0.1)
    first, second = (smooth(x, y, pooled=True, n_jobs=count).fitted for count in (1, 3))
    assert_array_equal(first, second)


@pytest.mark.parametrize("smooth", [lissom.smoothing_spline, lissom.local_regression])
def test_similar_short_curves_gain_from_pooling(smooth):
    x, truth, y = make_similar_curves(300, 20)
    pooled, separate = smooth(x, y, pooled=True), smooth(x, y)
    assert np.mean((pooled.fitted - truth) ** 2) < 0.97 * np.mean((separate.fitted - truth) ** 2)
    lower, upper = pooled.interval(x)
    assert 0.9 < np.mean((lower < truth) & (truth < upper)) < 0.99


@pytest.mark.parametrize("smooth", [lissom.smoothing_spline, lissom.local_regression])
def test_outliers_do_not_decide_a_robust_pooled_fit(smooth):
    x, _, y = make_similar_curves(20, 80, noise=0.1)
    expected = smooth(x, y, pooled=True).df
    y[:, 10::20] += 20
    assert_allclose(smooth(x, y, pooled=True, robust_iterations=3).df, expected, rtol=0.1)


@pytest.mark.slow
def test_pooled_rho_and_lam_maximise_the_joint_likelihood():
    x, truth, y = make_similar_curves(10, 120, noise=0.2)
    y = truth + lfilter([1], [1, -0.5], y - truth)
    fit = lissom.smoothing_spline(x, y, correlation="ar1", lam="reml", pooled=True)
    (lam,), (rho,) = set(fit.lam), set(fit.rho)
    scores = [
        sum(compute_dense_reml(x, curve, lam * factor, rho + shift) for curve in y)
        for factor, shift in [(1, 0), (0.95, 0), (1.05, 0), (1, -0.01), (1, 0.01)]
    ]
    assert np.argmin(scores) == 0
    assert rho == pytest.approx(0.5, abs=0.15)
    fixed = lissom.smoothing_spline(x, y, rho=rho, lam="reml", pooled=True)
    assert_allclose(fixed.lam, lam, rtol=0.01)


def test_pooling_needs_a_criterion():
    with pytest.raises(lissom.InputError, match="pooled cannot be combined with a fixed span"):
        lissom.local_regression(X, Y, span=0.5, pooled=True)
    with pytest.raises(TypeError, match="pooled must be True or False"):
        lissom.smoothing_spline(X, Y, pooled="yes")
