"""LOWESS where reweighting rejects whole windows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from lissom import local_regression
from tests.references import load_reference

CASES = load_reference("lowess")


@pytest.mark.parametrize("iterations", [1, 2, 3])
@pytest.mark.parametrize("name", CASES)
def test_matches_r(name, iterations):
    case = CASES[name]
    fit = local_regression(case["x"], case["y"], span=case["span"], robust_iterations=iterations)
    assert_allclose(fit.fitted, case["fitted"][iterations - 1], atol=1e-6)
    assert_allclose(fit(case["x"]), fit.fitted, atol=1e-12)


def test_batch_matches_r():
    case = CASES["chirp"]
    fit = local_regression(case["x"], [case["y"]] * 20, span=case["span"], robust_iterations=2)
    assert_allclose(fit.fitted, [case["fitted"][1]] * 20, atol=1e-6)


@pytest.mark.parametrize("options", [{}, {"degree": 0}, {"degree": 2}, {"kernel": "uniform"}])
def test_rejected_interval_does_not_extrapolate(options):
    case, points = CASES["peak"], np.linspace(2.8, 3.2, 57)
    fit = local_regression(case["x"], case["y"], span=0.07, robust_iterations=1, **options)
    assert 0 < fit(points).min() <= fit(points).max() < 1.1  # the peak is 1
    assert np.isfinite(fit.se(points)).all()


@pytest.mark.parametrize("degree", [0, 1, 2])
def test_nu_above_degree_raises(degree):
    fit = local_regression(range(20), np.arange(20) ** 3, span=0.5, degree=degree)
    with pytest.raises(ValueError, match=f"nu must be at most degree={degree}"):
        fit(5, nu=degree + 1)
