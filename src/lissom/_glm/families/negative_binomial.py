"""The negative binomial family, with variance mean + mean² / theta."""

from typing import override

import numpy as np
lazy from scipy.special import betaln, xlogy

from lissom._glm.distributions import Distribution, build_negative_binomial
from lissom._glm.families.poisson import Poisson
from lissom._kernels.records import Floats


class NegativeBinomial(Poisson):
    """An infinite theta gives the Poisson family."""

    name = "negative_binomial"
    canonical_link = None
    has_theta = True
    overdispersion_hint = None

    @override
    def build_distribution(
        self, mean: Floats, w: Floats | float, scale: Floats | float, theta: Floats | float
    ) -> Distribution:
        return build_negative_binomial(mean, theta)

    @override
    def compute_saturated_log_likelihood(
        self, y: Floats, w: Floats, scale: Floats | float, theta: Floats | float
    ) -> Floats:
        size = np.where(np.isinf(theta), 1, theta)
        log_coefficient = -betaln(size, y + 1) - np.log(size + y)
        log_kernel = xlogy(y, y / (y + size)) - size * np.log1p(y / size)
        poisson = super().compute_saturated_log_likelihood(y, w, scale, theta)
        return np.where(np.isinf(theta), poisson, w * (log_kernel + log_coefficient))
