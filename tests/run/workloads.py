"""A fit by each method, for the tests of how lissom runs.

Each takes a curve count and a row count, fits, and returns a function that computes the results.
"""

from functools import partial

import numpy as np

import lissom
from tests.synthetic_data import make_curves

BASES = [lissom.NaturalBasis(df=3), lissom.BSplineBasis(df=8)]


def to_counts(y):
    return np.round(5 * np.exp(np.tanh(y)))


def fit_curves(method, curve_count, row_count, response=np.asarray, **options):
    x, y = make_curves(curve_count, row_count, missing=0.01)
    fit = method(x, response(y), **options)
    return lambda: np.array(fit.interval(x))


def fit_selected_basis(x, y, **options):
    return lissom.select_basis(x, y, BASES, cv=3, **options).fit


def fit_gam(curve_count, row_count, family="gaussian", **options):
    x, y = make_curves(curve_count, row_count)
    data = {
        "x": np.tile(x, curve_count),
        "z": np.arange(y.size) % 7,
        "y": to_counts(y + 3 * x).ravel(),
    }
    fit = lissom.gam("y ~ s(x, k=8) + z", data, family=family, **options)
    return lambda: np.array(fit.interval({"x": x, "z": 1}))


def fit_linear(method, curve_count, row_count, **options):
    columns = np.random.default_rng(1).standard_normal((row_count, 6))
    fit = method(columns, make_curves(curve_count, row_count)[1].T + columns[:, :1], **options)
    return lambda: np.append(fit.predict(columns), fit.sigma)


CALLS = {
    "spline": partial(fit_curves, lissom.smoothing_spline),
    "robust spline": partial(fit_curves, lissom.smoothing_spline, lam="reml", robust_iterations=2),
    "local": partial(fit_curves, lissom.local_regression),
    "lowess": partial(fit_curves, lissom.local_regression, span=0.5, robust_iterations=2),
    "gaussian": partial(fit_curves, lissom.local_regression, kernel="gaussian", bandwidth=0.1),
    "penalised": partial(fit_curves, lissom.basis_regression, basis=BASES[1], lam="reml"),
    "poisson": partial(
        fit_curves, lissom.basis_regression, response=to_counts, basis=BASES[0], family="poisson"
    ),
    "selection": partial(fit_curves, fit_selected_basis),
    "gam": fit_gam,
    "poisson gam": partial(fit_gam, family="poisson"),
    "ols": partial(fit_linear, lissom.ols),
    "ridge": partial(fit_linear, lissom.ridge),
    "lasso": partial(fit_linear, lissom.lasso),
}
