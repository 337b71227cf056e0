"""Shapes and bounds of a basis regression whose link decreases."""

import numpy as np

import lissom


def test_the_constraints_apply_to_the_mean_under_the_inverse_link():
    x = np.linspace(0, 1, 120)
    y = np.random.default_rng(0).gamma(20, (2 + 2 * x + np.sin(9 * x) / 2) / 20)
    basis, options = lissom.BSplineBasis(df=8), {"family": "gamma", "link": "inverse", "lam": 0}
    free = lissom.basis_regression(x, y, basis, **options).fitted
    assert np.diff(free).min() < 0
    assert free.max() > 3.5
    fit = lissom.basis_regression(x, y, basis, shape="increasing", bounds=(0, 3.5), **options)
    assert np.diff(fit.fitted).min() > -1e-10
    assert fit.fitted[0] < 2.5
    assert abs(fit.fitted[-1] - 3.5) < 1e-9
