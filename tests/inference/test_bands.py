"""Critical values of simultaneous bands, against closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

from lissom._inference.bands import (
    compute_tube_critical_value,
    draw_scale_ratios,
    simulate_critical_value,
)


def build_arc(angle):
    angles = np.linspace(0, angle, 60)
    return (
        np.column_stack([np.cos(angles), np.sin(angles)]) * np.geomspace(1e-200, 1e200, 60)[:, None]
    )


@pytest.mark.parametrize("level", [0.05, 0.5, 0.95, 0.9999])
def test_tube_critical_value_solves_its_equation(level):
    def compute_excess(c, length, df):
        power = np.exp(-(c**2) / 2) if np.isinf(df) else (1 + c**2 / df) ** (-df / 2)
        return length / np.pi * power + 2 * stats.t.sf(c, df) - (1 - level)

    length, df = np.meshgrid([0, 0.1, 5, 1e4], [1, 3.5, 200, np.inf])
    solve = np.vectorize(lambda *args: optimize.brentq(compute_excess, 0, 1e12, args))
    assert_allclose(compute_tube_critical_value(length, level, df), solve(length, df), rtol=1e-7)


def test_simulation_ignores_rows_without_a_direction():
    factor = np.vstack([build_arc(2.0), [[np.nan, 1], [0, 0], [np.inf, 1]]])
    assert_allclose(simulate_critical_value(factor, 0.9), simulate_critical_value(factor[:60], 0.9))


@pytest.mark.parametrize("df", [8, np.inf])
def test_simulation_gives_the_scheffe_value_on_a_half_circle(df):
    expected = np.sqrt(2 * stats.f.ppf(0.95, 2, min(df, 1e9)))
    assert_allclose(simulate_critical_value(build_arc(np.pi), 0.95, df), expected, rtol=0.02)


def test_simulation_gives_the_sidak_value_for_independent_points():
    expected = stats.norm.isf((1 - 0.9 ** (1 / 5)) / 2)
    assert_allclose(simulate_critical_value(np.eye(5, 9), 0.9), expected, rtol=0.02)


def test_undefined_df_gives_nan():
    ratios = draw_scale_ratios(np.random.default_rng(0), np.array([np.nan, np.inf]), 3)
    assert_allclose(ratios, [[np.nan, 1]] * 3)
    assert np.isnan(compute_tube_critical_value(np.array([np.nan, 1]), 0.95, [3, np.nan])).all()
