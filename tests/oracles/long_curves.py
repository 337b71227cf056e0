"""Compare long curves with the high-precision oracles, and print a Markdown table.

Run `python -m tests.oracles.long_curves [rows]`. A million rows take about ten minutes.
"""

import sys
from itertools import product

import numpy as np
from scipy.interpolate import make_smoothing_spline

import lissom
from tests.oracles.direct_local import fit_directly
from tests.oracles.reinsch import fit_exact_spline
from tests.synthetic_data import make_curve


def compute_error(actual, exact, unit=1):
    return np.nanmax(abs(actual - exact)) / unit


def measure_splines(n):
    values, leverages = [], []
    for spacing, lam in product(["even", "random", "clustered", "nearly tied"], [1e-12, 1]):
        x, y = make_curve(spacing, n)
        fit, exact = lissom.smoothing_spline(x, y, lam=lam), fit_exact_spline(x, y, lam)
        values.append(compute_error(fit.fitted, exact.fitted, y.std()))
        leverages.append(compute_error(fit.leverage, exact.leverage))
    yield "Smoothing spline: fitted values", n, max(values)
    yield "Smoothing spline: leverages", n, max(leverages)


def measure_scipy_splines(n):
    x, y = make_curve("random", n)
    actual = make_smoothing_spline(x, y, lam=1)(x)
    yield (
        "SciPy's smoothing spline",
        n,
        compute_error(actual, fit_exact_spline(x, y, 1).fitted, y.std()),
    )


def measure_local_regressions(n):
    errors = []
    for spacing, span in product(["random", "lognormal", "clustered", "tied"], [0.01, 0.5]):
        x, y = make_curve(spacing, n)
        rows, options = [0, np.diff(x).argmax(), n // 3], {"span": span, "degree": 2}
        exact = fit_directly(x, y, x[rows], **options)[0]
        if not np.isnan(exact).all():  # too few distinct x in each window
            actual = lissom.local_regression(x, y, **options).fitted[rows]
            errors.append(compute_error(actual, exact, y.std()))
    yield "Local quadratic: fitted values", n, max(errors)


if __name__ == "__main__":
    size = int(sys.argv[1]) if sys.argv[1:] else 10**6
    print("| Result | Rows | Largest error |\n|---|--:|--:|")
    for measure in (
        measure_splines(size),
        measure_local_regressions(size),
        measure_scipy_splines(10_000),
    ):
        for name, rows, max_error in measure:
            print(f"| {name} | {rows:,} | {max_error:.0e} |", flush=True)
