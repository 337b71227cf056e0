"""The additive estimators pass their formulas and options to `gam`."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

from lissom import gam
from lissom.sklearn import GAMClassifier, GAMRegressor

RNG = np.random.default_rng(0)
X = pd.DataFrame({"x": 3 * RNG.random(90), "t": RNG.permutation(90), "g": np.arange(90) % 3})
Y = RNG.poisson(5 * np.exp(np.sin(X.x))) + 1


@pytest.mark.parametrize("prefix", ["", "~", "y ~"])
def test_negation_is_not_the_tilde_of_the_formula(prefix):
    model = GAMRegressor(f"{prefix} I(~(x > 1))").fit(X, Y)
    assert_array_equal(model.predict(X), gam("y ~ I(x <= 1)", X.assign(y=Y)).predict(X))


@pytest.mark.parametrize(
    "options",
    [
        {"select": True, "method": "ml"},
        {"family": "negative_binomial", "link": "sqrt", "theta": 9.0},
        {"correlation": "ar1", "rho": 0.4, "series": "g", "time": "t"},
    ],
)
def test_regressor_passes_options(options):
    model = clone(GAMRegressor("s(x)", **options)).fit(X, Y)
    assert_array_equal(model.fit_.coef, gam("y ~ s(x)", X.assign(y=Y), **options).coef)


def test_classifier_passes_select():
    model = GAMClassifier("s(x)", select=True).fit(X, Y > 9)
    expected = gam("y ~ s(x)", X.assign(y=Y > 9), family="binomial", select=True)
    assert_array_equal(model.fit_.coef, expected.coef)
