"""The test of a random term in a model that has another one."""

import numpy as np
import pytest

from lissom import gam


def simulate_p_values(level_count, slope_sd, replicate_count):
    rng, group = np.random.default_rng(0), np.arange(level_count).repeat(4)
    p_values = []
    for _ in range(replicate_count):
        x = rng.uniform(-1, 1, len(group))
        intercept, slope = rng.normal(0, [[1], [slope_sd]], (2, level_count))[:, group]
        data = {"x": x, "g": group, "y": rng.normal(intercept + slope * x, 0.5)}
        p_values.append(gam("y ~ x + re(g) + re(g, by=x)", data).p_value["re(g):x"])
    return np.array(p_values)


@pytest.mark.parametrize("level_count", [15, 70])
def test_large_slopes_are_detected_beside_random_intercepts(level_count):
    assert simulate_p_values(level_count, 2, 5).max() < 1e-4


@pytest.mark.slow
@pytest.mark.parametrize("level_count", [15, 70])
def test_level_holds_beside_random_intercepts(level_count):
    p_values = simulate_p_values(level_count, 0, 150)
    assert np.isfinite(p_values).all()
    assert np.mean(p_values < 0.05) < 0.09
