"""The beta family, with variance `mean * (1 - mean) / (1 + theta)`."""

from typing import override

import numpy as np

from lissom._glm.distributions import Distribution, build_beta
from lissom._glm.families.base import Family
from lissom._glm.links import CLOGLOG, LOGIT, PROBIT
from lissom._kernels.records import Floats


class Beta(Family):
    name = "beta"
    links = LOGIT, PROBIT, CLOGLOG
    y_min, y_max = 1e-300, 1 - 2**-53
    domain_description = "values strictly between 0 and 1 (quasi_binomial allows both ends)"
    has_theta = True
    theta_range = 1e-2, 1e7

    @property
    @override
    def has_free_dispersion(self) -> bool:
        return self.estimates_theta

    @override
    def build_distribution(
        self, mean: Floats, w: Floats | float, scale: Floats | float, theta: Floats | float
    ) -> Distribution:
        return build_beta(mean, theta)

    @override
    def estimate_deviance_rounding(self, y_max: Floats) -> Floats:
        return np.full(len(y_max), 1e-7)  # at the largest theta
