"""The quasi-binomial family, with variance `scale * mean * (1 - mean) / w` (Wedderburn 1974)."""

from typing import override

import numpy as np

from lissom._glm.distributions import MAX_TRIALS, Distribution, RoundedDistribution, build_beta
from lissom._glm.families.binomial import Binomial
from lissom._kernels.records import Floats

MIN_DISCRETE_SCALE = 0.5  # successes in `w` trials have a scale near 1 or above


class QuasiBinomial(Binomial):
    name = "quasi_binomial"
    domain_description = "proportions from 0 to 1, or two labels"
    has_scale = is_quasi = True
    overdispersion_hint = None

    @override
    def build_distribution(
        self, mean: Floats, w: Floats | float, scale: Floats | float, theta: Floats | float
    ) -> Distribution:
        """Match the variance by a beta distribution, rounded to whole trials if y is discrete."""
        precision = np.maximum(w / np.maximum(scale, 1e-12 * w) - 1, 1e-3)
        trials = np.where(scale > MIN_DISCRETE_SCALE, np.maximum(np.rint(w), 1), MAX_TRIALS)
        return RoundedDistribution(build_beta(mean, precision), trials)

    @override
    def compute_saturated_log_likelihood(
        self, y: Floats, w: Floats, scale: Floats | float, theta: Floats | float
    ) -> Floats:
        return np.full(len(y), np.nan)
