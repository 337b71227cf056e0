"""The Gaussian family."""

from typing import override

import numpy as np
lazy from scipy import stats

from lissom._glm.distributions import MIN_MEAN, Distribution, ScipyDistribution
from lissom._glm.families.base import Family
from lissom._glm.links import IDENTITY, INVERSE, LOG, SQRT
from lissom._kernels.records import Floats


class Gaussian(Family):
    name = "gaussian"
    links = IDENTITY, LOG, INVERSE, SQRT
    canonical_link = IDENTITY
    domain_description = "numbers"
    has_scale = True

    @property
    @override
    def is_least_squares(self) -> bool:
        return self.link.is_identity

    @override
    def build_distribution(
        self, mean: Floats, w: Floats | float, scale: Floats | float, theta: Floats | float
    ) -> Distribution:
        sd: Floats = np.asarray(np.sqrt(scale / w))
        return ScipyDistribution(stats.norm, (mean, sd.clip(MIN_MEAN)))

    @override
    def compute_saturated_log_likelihood(
        self, y: Floats, w: Floats, scale: Floats | float, theta: Floats | float
    ) -> Floats:
        return -0.5 * np.log(2 * np.pi * scale / w) + 0 * y  # NaN where y is missing

    @override
    def estimate_deviance_rounding(self, y_max: Floats) -> Floats:
        """In units of `y_max` squared. A squared error has no cancellation."""
        return np.full(len(y_max), 1e-26)
