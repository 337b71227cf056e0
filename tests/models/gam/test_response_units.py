"""Tests of terms do not depend on the unit of the response."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from lissom import anova, gam


@pytest.mark.parametrize("link", ["inverse", "identity"])
def test_gamma_p_values_do_not_depend_on_the_unit(link):
    rng = np.random.default_rng(0)
    x, z = rng.random((2, 120))
    y, p_values = rng.gamma(8, 2 + np.sin(5 * x)), []
    for unit in (1e-6, 1, 1e6):
        data = {"x": x, "z": z, "y": unit * y}
        null, fit = (
            gam(f"y ~ {terms}", data, family="gamma", link=link) for terms in ("s(x)", "s(x) + z")
        )
        p_values.append([*fit.p_value.values(), anova(null, fit).p_value[1]])
    assert_allclose(p_values, [p_values[1]] * 3, rtol=1e-3)
