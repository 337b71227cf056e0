"""The gamma family."""

from typing import override

import numpy as np
lazy from scipy import stats
lazy from scipy.special import gammaln

from lissom._glm.distributions import Distribution, ScipyDistribution
from lissom._glm.families.base import Family
from lissom._glm.links import IDENTITY, INVERSE, LOG, SQRT
from lissom._kernels.records import Floats

MIN_STIRLING_SHAPE = 1e4  # above this, gammaln(shape) cancels and Stirling's series is exact


class Gamma(Family):
    name = "gamma"
    links = LOG, INVERSE, IDENTITY, SQRT
    canonical_link = INVERSE
    y_min = 1e-300
    domain_description = "positive values"
    has_scale = has_gamma_scale = True

    @override
    def build_distribution(
        self, mean: Floats, w: Floats | float, scale: Floats | float, theta: Floats | float
    ) -> Distribution:
        return ScipyDistribution(stats.gamma, (w / scale, 0, mean * scale / w))

    @override
    def compute_saturated_log_likelihood(
        self, y: Floats, w: Floats, scale: Floats | float, theta: Floats | float
    ) -> Floats:
        shape = w / scale
        clipped = np.minimum(shape, MIN_STIRLING_SHAPE)
        direct = clipped * (np.log(clipped) - 1) - gammaln(clipped)
        series = np.log(shape / (2 * np.pi)) / 2 - 1 / (12 * shape)
        return np.asarray(np.where(shape < MIN_STIRLING_SHAPE, direct, series) - np.log(y))
