import numpy as np
from numpy.testing import assert_allclose


def assert_same_curve(fit, expected, points=None, tolerance=1e-7):
    """Assert that two single-curve fits have the same values, errors and statistics."""
    if points is None:
        points = np.linspace(expected.x_min - 0.1, expected.x_max + 0.1, 17)
    tolerances = {"rtol": tolerance, "atol": tolerance}
    assert_allclose(fit(points), expected(points), **tolerances)
    assert_allclose(fit.se(points), expected.se(points), **tolerances)
    for name in ("n", "df", "sigma", "loocv", "gcv"):
        assert_allclose(getattr(fit, name), getattr(expected, name), err_msg=name, **tolerances)
