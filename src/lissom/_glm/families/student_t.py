"""Student's t family: (y - mean) / sqrt(scale) has theta degrees of freedom."""

from typing import override

import numpy as np
lazy from scipy import stats

from lissom._glm.distributions import Distribution, ScipyDistribution
from lissom._glm.families.base import Family
from lissom._glm.links import IDENTITY, INVERSE, LOG
from lissom._kernels.records import Floats


class StudentT(Family):
    name = "student_t"
    links = IDENTITY, LOG, INVERSE
    y_min, y_max = -1e100, 1e100
    domain_description = "numbers from -1e100 to 1e100"
    has_scale = has_likelihood_scale = has_theta = True
    theta_range = 1, 1e12

    @override
    def build_distribution(
        self, mean: Floats, w: Floats | float, scale: Floats | float, theta: Floats | float
    ) -> Distribution:
        return ScipyDistribution(stats.t, (theta, mean, np.sqrt(scale)))

    @override
    def estimate_deviance_rounding(self, y_max: Floats) -> Floats:
        return 1e-26 * np.nan_to_num(y_max, posinf=0) ** 2
