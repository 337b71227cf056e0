"""Degenerate data, for every method and for an additive model of one smooth."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

import lissom
from tests.contract.conftest import METHODS
from tests.synthetic_data import Y0, U, make_noise

CANDIDATES = [lissom.PolynomialBasis(1), lissom.NaturalBasis(df=3)]
FITS = METHODS | {
    "selected": lambda x, y: lissom.select_basis(x, y, CANDIDATES).fit,
    "gam": lambda x, y: lissom.gam("y ~ s(x)", {"x": x, "y": y}),
}
X_WITH_GAP = np.append(np.linspace(0, 0.2, 30), np.linspace(0.8, 1, 30))
SPACINGS = {
    "heavy ties": np.append(np.zeros(40), np.arange(1, 11)),
    "near ties": np.sort(np.append(np.arange(20), 10 + 1e-13)),
    "four values": np.repeat(np.arange(4), 10),
    "few values": np.log10(np.repeat(np.arange(1, 9), [40, 20, 10, 10, 5, 5, 5, 5])),
    "tied quantiles": np.minimum(np.arange(20), 10),
    "a gap": X_WITH_GAP,
    "years": np.arange(1990, 2021, dtype=np.int32),
    "tiny": np.arange(4),
}


@pytest.fixture(params=FITS)
def fit(request):
    return FITS[request.param]


@pytest.mark.parametrize("x", SPACINGS.values(), ids=SPACINGS)
def test_degenerate_spacings(fit, x):
    line = 3 - 2.0 * x
    assert_allclose(fit(x, line).fitted, line, atol=1e-8)
    assert_allclose(fit(x, np.full(len(x), 0.1)).fitted, 0.1)
    y = make_noise(len(x))
    assert abs(fit(x, y).residuals).max() < np.ptp(y)


def test_near_ties_are_like_ties(fit):
    tied = np.sort(np.append(np.arange(20), 10.0))
    y = np.sin(tied / 3) + 0.2 * make_noise(21)
    assert_allclose(fit(SPACINGS["near ties"], y).fitted, fit(tied, y).fitted, atol=0.02)


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        ([], [], "nothing to fit"),
        (U, Y0 * np.nan, "nothing to fit"),
        (np.ones(100), Y0, "two distinct"),
        (U, np.where(np.arange(100) == 7, np.inf, Y0), "position 7"),
        (U, [*Y0[1:], "1,5"], "'1,5'"),
    ],
)
def test_the_error_names_the_cause(fit, x, y, message):
    with pytest.raises(lissom.InputError, match=message):
        fit(x, y)


@pytest.mark.parametrize(
    "convert",
    [
        lambda a: np.repeat(a, 3)[::3],
        lambda a: a.astype(">f8"),
        lambda a: a.astype(np.float32),
        lambda a: a.astype(np.uint8),
        lambda a: np.ma.array(np.append(a, 1e9), mask=np.arange(101) == 100),
        lambda a: [*a, None],
    ],
)
def test_array_types_and_masked_values(fit, convert):
    x, y = np.arange(100.0), np.round(40 * Y0 + 100)
    assert_allclose(fit(convert(x), convert(y)).fitted[:100], fit(x, y).fitted)


@pytest.mark.parametrize("lam", [1e9, np.inf])
def test_a_huge_penalty_gives_the_least_squares_line(lam):
    line = np.polyval(np.polyfit(U, Y0, 1), U)
    for fit in (
        lissom.basis_regression(U, Y0, lissom.BSplineBasis(df=12), lam=lam),
        lissom.gam(f"y ~ s(x, lam={lam})", {"x": U, "y": Y0}),
    ):
        assert_allclose(fit.fitted, line, atol=1e-9)
        assert_allclose(fit.df, 2)


def test_an_additive_model_continues_linearly():
    fit = FITS["gam"](U, Y0)
    for end, step in ((0, -1), (1, 1)):
        at, near, far = fit.predict({"x": end + step * np.array([0, 1e-6, 0.5])})
        assert_allclose((far - at) / 0.5, (near - at) / 1e-6, rtol=1e-6)


@pytest.mark.parametrize(
    "smoother",
    [lissom.smoothing_spline, partial(lissom.basis_regression, basis=lissom.NaturalBasis(df=4))],
)
@pytest.mark.parametrize("unit", [1e-6, 1, 1e9])
def test_a_line_has_no_false_roots_in_scipy(smoother, unit):
    x = np.linspace(0, 1, 50)
    assert_allclose(smoother(x * unit, x + 0.5).to_scipy().roots(extrapolate=False), [-unit / 2])
