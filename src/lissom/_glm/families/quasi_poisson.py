"""The quasi-Poisson family, with variance `scale * mean / w` (Wedderburn 1974)."""

from typing import override

import numpy as np

from lissom._glm.distributions import Distribution, build_negative_binomial
from lissom._glm.families.poisson import Poisson
from lissom._kernels.records import Floats


class QuasiPoisson(Poisson):
    name = "quasi_poisson"
    domain_description = "values of 0 or more"
    has_scale = is_quasi = True
    overdispersion_hint = None

    @override
    def build_distribution(
        self, mean: Floats, w: Floats | float, scale: Floats | float, theta: Floats | float
    ) -> Distribution:
        """Match the variance by a negative binomial count, or else by a scaled Poisson count."""
        dispersion = np.maximum(scale / w, 1e-12 * mean + 1e-290)
        divisor, excess = 1 / np.minimum(dispersion, 1), np.maximum(dispersion - 1, 1e-8)
        return build_negative_binomial(mean * divisor, mean * divisor / excess, divisor)

    @override
    def compute_saturated_log_likelihood(
        self, y: Floats, w: Floats, scale: Floats | float, theta: Floats | float
    ) -> Floats:
        return np.full(len(y), np.nan)
