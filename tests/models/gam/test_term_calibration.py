"""The tests of interactions, surfaces, random terms and selected smooths hold their level."""

import numpy as np
import pytest

from lissom import gam

MAIN_EFFECTS = "s(x, k=8) + s(z, k=8)"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("terms", "label", "select"),
    [
        (f"{MAIN_EFFECTS} + ti(x, z, k=4)", "ti(x,z)", False),
        ("s(u, z, k=10)", "s(u,z)", False),
        ("fs(u, g)", "fs(u,g)", False),
        ("re(g, by=u)", "re(g):u", False),
        ("s(u, k=8)", "s(u)", True),
    ],
)
def test_p_value_holds_its_level_and_has_power(terms, label, select):
    def compute_p_value(y):
        return gam(f"y ~ {terms}", data | {"y": y}, select=select, n_jobs=1).p_value[label]

    rng = np.random.default_rng(0)
    x, z, u = rng.random((3, 200))
    data = {"x": x, "z": (x + z) / 2, "u": u, "g": np.arange(200) % 6}
    # With correlated variables, the smoothing bias of a main effect resembles an interaction.
    mean = np.sin(5 * x) + np.exp(data["z"]) if MAIN_EFFECTS in terms else 0 * x
    p_values = np.array([compute_p_value(y) for y in rng.normal(mean, 0.5, (500, 200))])
    assert 0.02 <= np.mean(p_values < 0.05) <= 0.075
    effect = 20 * x * data["z"] if MAIN_EFFECTS in terms else u * data["g"]
    assert compute_p_value(rng.normal(mean + effect, 0.5)) < 1e-3
