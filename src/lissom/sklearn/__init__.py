"""Estimators for scikit-learn. Each keeps lissom's own result as `fit_` or `bases_`."""

from lissom._run.optional_imports import import_optional

import_optional("sklearn", "sklearn")

from lissom.sklearn._additive import GAMClassifier, GAMRegressor  # noqa: E402
from lissom.sklearn._curves import (  # noqa: E402
    BaselineRegressor,
    BasisRegressor,
    LocalRegressor,
    SmoothingSplineRegressor,
)
from lissom.sklearn._linear import (  # noqa: E402
    LassoClassifier,
    LassoRegressor,
    RidgeClassifier,
    RidgeRegressor,
)
from lissom.sklearn._transformer import BasisTransformer  # noqa: E402

__all__ = [
    "BaselineRegressor",
    "BasisRegressor",
    "BasisTransformer",
    "GAMClassifier",
    "GAMRegressor",
    "LassoClassifier",
    "LassoRegressor",
    "LocalRegressor",
    "RidgeClassifier",
    "RidgeRegressor",
    "SmoothingSplineRegressor",
]
