"""Basis matrices, against R, SciPy and their definitions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.interpolate import BSpline
from scipy.sparse import csr_array

from lissom import (
    BSplineBasis,
    FunctionBasis,
    InputError,
    NaturalBasis,
    PiecewiseBasis,
    PolynomialBasis,
    StepBasis,
    TruncatedPowerBasis,
)
from tests.references import load_reference
from tests.synthetic_data import U

R = load_reference("bases")
BASIS_FACTORIES = [
    lambda **options: PolynomialBasis(4, **options),
    lambda **options: PolynomialBasis(3, raw=True, **options),
    lambda **options: StepBasis(4, **options),
    lambda **options: PiecewiseBasis([0.3, 0.6], 2, 0, **options),
    lambda **options: TruncatedPowerBasis(df=6, **options),
    lambda **options: BSplineBasis(df=7, **options),
    lambda **options: BSplineBasis(**options),
    lambda **options: BSplineBasis(df=5, period=0.7, **options),
    lambda **options: NaturalBasis(df=4, **options),
]


@pytest.mark.parametrize(
    ("name", "basis"),
    [
        ("poly", PolynomialBasis(5)),
        ("bs_df", BSplineBasis(df=7)),
        ("bs_knots", BSplineBasis([0.5, 1, 1, 2], degree=2, intercept=True)),
        ("bs_tied", BSplineBasis(df=8, intercept=True)),
        ("ns_df", NaturalBasis(df=5)),
        ("ns_line", NaturalBasis(df=1)),
        ("ns_knots", NaturalBasis([0.7, 1.5], intercept=True)),
        ("ns_boundary", NaturalBasis(df=3, boundary=[0.4, 3])),
    ],
)
def test_matches_r(name, basis):
    x = np.minimum(np.arange(20), 10) if name == "bs_tied" else R["x"]
    assert_allclose(basis.fit(x)(x), R["matrices"][name], rtol=0, atol=1e-12)


@given(st.integers(0, 10**6), st.integers(0, 15), st.integers(0, 60), st.integers(0, 3))
def test_bsplines_match_scipy(seed, degree, count, nu):
    rng = np.random.default_rng(seed)
    knots = np.sort(rng.uniform(0.01, 0.99, count).round(3))
    knots = np.unique(knots) if degree < 3 else knots
    x = np.concatenate([[0, 1], knots, rng.random(70)])
    knot_vector = np.concatenate([np.zeros(degree + 1), knots, np.ones(degree + 1)])
    splines = BSpline(knot_vector, np.eye(len(knots) + degree + 1), degree)
    # SciPy 1.13 corrupts memory when it takes a derivative far above the degree.
    expected = splines(x, nu) if nu <= degree else 0 * splines(x)
    actual = BSplineBasis(knots, degree=degree, intercept=True).fit(x)(x, nu)
    assert_allclose(actual, expected, rtol=0, atol=1e-12 * max(1, abs(expected).max()))
    assert nu or actual.min() >= 0


@pytest.mark.parametrize("make_basis", BASIS_FACTORIES)
@pytest.mark.parametrize("intercept", [False, True])
def test_rank_derivatives_and_sparse_form(make_basis, intercept):
    basis = make_basis(intercept=intercept).fit(U[::-1])
    x = np.random.default_rng(0).uniform(-0.3, 1.3, 200)
    matrix = basis(x)
    assert matrix.shape == (200, basis.df) == (200, len(set(basis.names)))
    assert (
        np.linalg.matrix_rank(np.column_stack([np.ones(200), matrix])) == basis.df + 1 - intercept
    )
    for nu in (1, 2):
        numerical = (basis(x + 1e-6, nu - 1) - basis(x - 1e-6, nu - 1)) / 2e-6
        assert_allclose(basis(x, nu), numerical, atol=1e-6)
    sparse = basis(x, 1, sparse=True)
    sparse.check_format()
    assert isinstance(sparse, csr_array)
    assert_allclose(sparse.toarray(), basis(x, 1), atol=1e-12)
    assert np.isnan(basis([np.nan])).all()
    assert basis([]).shape == basis([], sparse=True).shape == (0, basis.df)


def test_bsplines_extrapolate_linearly():
    basis = BSplineBasis(df=6).fit(U)
    assert_allclose(basis([-2, 4]), basis([0, 1]) + [[-2], [3]] * basis([0, 1], 1), atol=1e-13)


@pytest.mark.parametrize("df", [1, 2, 6])
def test_periodic_bsplines(df):
    basis = BSplineBasis(df=df, period=24, intercept=True).fit(U * 100)
    assert_allclose(basis(U * 24).sum(axis=1), 1)
    for nu in range(3):
        assert_allclose(basis(U * 24 - 48, nu), basis(U * 24, nu), atol=1e-12)
        assert_allclose(basis(24 - 1e-9, nu), basis(0, nu), atol=1e-8)


def test_high_degree_polynomials_are_orthonormal():
    x = np.random.default_rng(0).normal(size=3000)
    matrix = PolynomialBasis(25, intercept=True).fit(x)(x)
    assert_allclose(matrix.T @ matrix, np.eye(26), atol=1e-10)


def test_columns_match_their_definitions():
    x = np.array([0, 1, 2, 3], np.int32)
    assert_array_equal(StepBasis([1, 3]).fit(x)(x), [[0, 0], [1, 0], [1, 0], [0, 1]])
    assert_array_equal(TruncatedPowerBasis([1], degree=2).fit(x)(x).T, [x, x**2, [0, 0, 1, 4]])
    assert_array_equal(PiecewiseBasis([2], 1).fit(x)(x).T, [x, [0, 0, 1, 1], [0, 0, 0, 1]])
    assert_allclose(
        PolynomialBasis(6, raw=True).fit(np.arange(9))(x + 2000)[:, -1], (x + 2000.0) ** 6
    )
    basis = FunctionBasis([np.sin, lambda t: 2]).fit(x)
    assert basis.names == ("sin", "f2")
    assert_array_equal(basis(x).T, [np.sin(x), [2] * 4])


def test_knots_may_be_dates():
    dates = np.datetime64("2024-01-01") + np.arange(100, dtype="m8[D]")
    basis = NaturalBasis([np.datetime64("2024-02-10")]).fit(dates)
    assert basis.knots == dates[40]
    assert_allclose(basis(dates), NaturalBasis([40]).fit(range(100))(range(100)))


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: BSplineBasis([0.5], df=5), InputError, "not both"),
        (lambda: BSplineBasis(df=2), InputError, "df must be an integer from 3"),
        (lambda: BSplineBasis(df=10**9), InputError, "to 2000"),
        (lambda: NaturalBasis(5), TypeError, "For a count, pass df"),
        (lambda: NaturalBasis([np.nan]).fit(U), InputError, "finite"),
        (lambda: NaturalBasis([2], boundary=[0, 1]).fit(U), InputError, "around the knots"),
        (lambda: BSplineBasis(period=0).fit(U), InputError, "period"),
        (lambda: PolynomialBasis(2.5), TypeError, "degree"),
        (lambda: PolynomialBasis(3).fit([1, 2, 3]), InputError, "more distinct x"),
        (lambda: PiecewiseBasis([0.5], 2, 2), InputError, "continuity"),
        (lambda: StepBasis(3).fit([1, 1]), InputError, "two distinct"),
        (lambda: StepBasis(3).fit([1, 2, np.inf]), InputError, "position 2"),
        (lambda: FunctionBasis(np.sin), TypeError, "list"),
        (lambda: FunctionBasis([lambda t: t[1:]]).fit(U), InputError, "for each x"),
        (lambda: FunctionBasis([np.sin]).fit(U)(U, 1), InputError, "no derivatives"),
        (lambda: BSplineBasis(df=2000).fit(U)(np.zeros(2_000_000)), InputError, "sparse=True"),
    ],
)
def test_invalid_arguments(make, error, message):
    with pytest.raises(error, match=message):
        make()


def test_calling_an_unfitted_basis_raises():
    with pytest.raises(TypeError, match=r"Call \.fit\(x\) first"):
        BSplineBasis(df=3)([1, 2, 3])
