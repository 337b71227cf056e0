"""Past a limit, a call raises an error before it allocates the memory."""

import tracemalloc

import numpy as np
import pytest
from scipy.sparse import csr_array

import lissom
from lissom._run import limits
from tests.synthetic_data import Y0, U, make_curves

ROWS = np.arange(6000.0)
DATA = {"x": ROWS, "z": ROWS % 997, "y": np.sin(ROWS)}
LINE = lissom.PolynomialBasis(1)


def join_terms(pattern, count, operator):
    return operator.join(map(pattern.format, range(count)))


def make_gam_call(terms):
    return lambda: lissom.gam(f"y ~ {terms}", DATA)


@pytest.mark.parametrize(
    ("call", "limit"),
    [
        (lambda: lissom.BSplineBasis(df=10**9), "2000"),
        (lambda: lissom.NaturalBasis(ROWS), "2000"),
        (lambda: lissom.StepBasis(10**9), "2000"),
        (lambda: lissom.PiecewiseBasis(ROWS[:1000]).fit(ROWS), "2000"),
        (lambda: lissom.PolynomialBasis(31), "30"),
        (lambda: lissom.BSplineBasis(degree=16), "15"),
        (lambda: lissom.FunctionBasis([np.sin] * 64), "63"),
        (lambda: lissom.local_regression(U, Y0, degree=3), "2"),
        (lambda: lissom.smoothing_spline(U, Y0, robust_iterations=10**9), "1000"),
        (lambda: lissom.select_basis(U, Y0, [LINE], cv=10**9), "1000"),
        (lambda: lissom.basis_regression(U, U, LINE, family="poisson")(U, 1000), "30"),
        (
            lambda: lissom.smoothing_spline(*make_curves(5000, 5))(np.zeros(500_000)),
            "2,147,483,647",
        ),
        (
            lambda: lissom.smoothing_spline(*make_curves(5000, 5)).table(np.zeros(400_000)),
            "The table",
        ),
        (make_gam_call("s(x, k=1000000000)"), "2000"),
        (make_gam_call("te(x, z, k=2000)"), "5,000"),
        (make_gam_call("C(x)"), "5,000"),
        (make_gam_call("re(x) + re(I(-x))"), "5,000"),
        (make_gam_call("s(x, by=C(z))"), "5,000"),
        (make_gam_call(join_terms("re(I(z + {}))", 200, "+")), "5,000"),
        (make_gam_call("s(x, z, bs='fs', k=300)"), "50,000,000"),
        (make_gam_call(join_terms("C(z + {})", 200, "+")), "5,000"),
        (make_gam_call(join_terms("I(x + {})", 40, "*")), "100,000"),
        (make_gam_call(f"({join_terms('I(x + {})', 30, '+')})**12"), "100,000"),
        (make_gam_call("(x + z)**99999999"), "100,000"),
    ],
)
@pytest.mark.slow
def test_sizes_are_rejected_in_little_memory(call, limit):
    lissom.gam("y ~ x", DATA)  # imports are slow when traced
    tracemalloc.start()
    try:
        with pytest.raises(lissom.InputError, match=limit):
            call()
        assert tracemalloc.get_traced_memory()[1] < 200e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("member", ["fitted", "residuals", "leverage", "robust_weights"])
def test_a_sparse_y_is_not_made_dense_past_the_limit(member, monkeypatch):
    x, y = make_curves(20, 50)
    monkeypatch.setattr(limits, "MAX_ARRAY_SIZE", 999)
    with pytest.raises(lissom.InputError, match=f"{member} would hold 1,000 values"):
        getattr(lissom.smoothing_spline(x, csr_array(y)), member)
    with pytest.raises(lissom.InputError, match="would hold 1,000 values"):
        lissom.select_basis(x, csr_array(y), [LINE])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lissom.smoothing_spline(U * 1e60, Y0), r"span of x must .* but is 1e\+60"),
        (lambda: lissom.local_regression(U * 1e-60, Y0), "span of x must .* but is 1e-60"),
        (lambda: lissom.smoothing_spline(U, Y0 * 1e308), r"y runs from .* to 1\.\d+e\+308"),
        (lambda: lissom.smoothing_spline(U, Y0, weights=U * 1e90), r"weight .* but is 1e\+90"),
        (lambda: lissom.gam("y ~ x", {"x": U, "y": Y0}, weights=U * 1e90), r"but is 1e\+90"),
        (lambda: LINE.fit(U * 1e60), r"span.* 1e\+60"),
    ],
)
def test_the_violated_range_is_named(call, message):
    with pytest.raises(lissom.InputError, match=message):
        call()
