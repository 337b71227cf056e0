"""Queries with very many points, or with points for few curves."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lissom
from lissom._kernels.spline import smoothing
from tests.result.conftest import make_waves


@pytest.mark.parametrize("options", [{}, {"period": 1.3}, {"extrapolate": "nan"}])
@pytest.mark.parametrize("power", [1, 8])
def test_many_points_equal_few_points(options, power):
    x, (y,) = make_waves(1)
    x = x**power
    y[x == x.min()], y[x == x.max()], x[7] = np.nan, np.nan, np.nan
    fit = lissom.smoothing_spline(x, y, df=8, **options)
    points = np.concatenate([x, np.nextafter(x, 0), np.linspace(-0.5, 1.5, 900), [1e300]])
    for nu in range(4):
        expected = np.concatenate([fit(part, nu) for part in np.array_split(points, 20)])
        assert_allclose(fit(points, nu), expected, rtol=1e-12, atol=1e-12)


def test_only_the_groups_with_points_are_visited(monkeypatch):
    x, y = make_waves(200, 20)
    fit = lissom.smoothing_spline(np.tile(x, 200), y.ravel(), by=np.arange(4000) // 20, df=5)
    expected, curve_counts = np.array(fit.interval([0.5])), []
    compute_variances = smoothing.compute_variances

    def record_call(rows, *arguments):
        curve_counts.append(len(rows.stats))
        compute_variances(rows, *arguments)

    monkeypatch.setattr(smoothing, "compute_variances", record_call)
    assert_allclose(fit.interval(0.5, by=[199, 3, 3]), expected[:, [199, 3, 3], 0])
    assert_array_equal(curve_counts, [1, 1])


@pytest.mark.parametrize("name", ["se", "interval", "table"])
def test_the_size_limit_counts_working_memory(name):
    fit = lissom.smoothing_spline(*make_waves(1000, 10), lam=1)
    with pytest.raises(lissom.InputError, match="would hold"):
        getattr(fit, name)(np.zeros(600_000))
