"""Curves with a few small counts among many zeros."""

import numpy as np
import pytest

from lissom import BSplineBasis, NaturalBasis, PolynomialBasis, Status, basis_regression, gam

pytestmark = pytest.mark.filterwarnings("ignore::lissom.FitWarning")
X = np.sort(np.random.default_rng(0).random(400))


def simulate_counts(curve_count):
    rng, counts = np.random.default_rng(1), np.zeros((curve_count, len(X)))
    for curve in counts:
        rows = rng.choice(len(X), rng.integers(1, 7), replace=False)
        curve[rows] = rng.integers(1, 4, len(rows))
    return counts


@pytest.mark.parametrize("family", ["poisson", "negative_binomial"])
@pytest.mark.parametrize("basis", [NaturalBasis(df=5), BSplineBasis(df=8), PolynomialBasis(4)])
@pytest.mark.slow
def test_unpenalised_means_are_bounded(family, basis):
    fit = basis_regression(X, simulate_counts(200), basis, family=family)
    assert fit.fitted[fit.status == Status.OK].max() <= 60


@pytest.mark.parametrize("offset", [None, np.full(len(X), -9.0)], ids=["no_offset", "offset"])
@pytest.mark.parametrize("family", ["poisson", "negative_binomial"])
@pytest.mark.parametrize("basis", [BSplineBasis(df=8), BSplineBasis(df=8, period=0.9)])
@pytest.mark.slow
def test_unpenalised_means_are_bounded_between_rows(family, basis, offset):
    counts = simulate_counts(300)
    fit = basis_regression(X, counts, basis, family=family, offset=offset)
    eta = fit(np.linspace(X[0], X[-1], 3000), scale="link") + (0 if offset is None else offset[0])
    is_ok = fit.status == Status.OK
    assert is_ok.sum() > 10
    assert np.all(eta.max(axis=1)[is_ok] <= np.log(20 * counts.max(axis=1)[is_ok]) + 0.01)


@pytest.mark.parametrize(("ratio", "expected"), [(19, Status.OK), (21, Status.SEPARATED)])
def test_status_changes_where_the_mean_in_a_gap_exceeds_the_limit(ratio, expected):
    x = np.array([-2, -1.5, -1, 1, 3])  # the peak is at 0, and the largest y is 1
    fit = basis_regression(x, ratio ** (1.0 - x**2), PolynomialBasis(2), family="poisson")
    assert fit.status is expected


@pytest.mark.parametrize("family", ["poisson", "negative_binomial"])
def test_reml_does_not_follow_separation(family):
    fit = basis_regression(X, simulate_counts(60), BSplineBasis(df=10), family=family, lam="reml")
    assert (fit.status == Status.OK).all()
    assert fit(np.linspace(X[0], X[-1], 1000)).max() <= 60


@pytest.mark.parametrize("family", ["poisson", "negative_binomial"])
@pytest.mark.parametrize("formula", ["y ~ s(x)", "y ~ ns(x, df=5)"])
@pytest.mark.slow
def test_gam_means_are_bounded(family, formula):
    for y in simulate_counts(15):
        assert gam(formula, {"x": X, "y": y}, family=family).fitted.max() <= 60
