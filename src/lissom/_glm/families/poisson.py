"""The Poisson family."""

from typing import ClassVar, override

import numpy as np
lazy from scipy import stats
lazy from scipy.special import gammaln, xlogy

from lissom._glm.distributions import Distribution, ScipyDistribution
from lissom._glm.families.base import Family
from lissom._glm.links import IDENTITY, LOG, SQRT, Link
from lissom._kernels.records import Floats


class Poisson(Family):
    name = "poisson"
    links = LOG, IDENTITY, SQRT
    canonical_link: ClassVar[Link | None] = LOG
    y_min, y_max = 0, 1e100
    domain_description = "counts of 0 or more"
    overdispersion_hint: ClassVar[str | None] = "family='negative_binomial'"

    @property
    @override
    def is_count(self) -> bool:
        return self.link is LOG

    @override
    def build_distribution(
        self, mean: Floats, w: Floats | float, scale: Floats | float, theta: Floats | float
    ) -> Distribution:
        return ScipyDistribution(stats.poisson, (np.maximum(mean, 0),))

    @override
    def compute_saturated_log_likelihood(
        self, y: Floats, w: Floats, scale: Floats | float, theta: Floats | float
    ) -> Floats:
        return np.asarray(w * (xlogy(y, y) - y - gammaln(y + 1)))

    @override
    def estimate_deviance_rounding(self, y_max: Floats) -> Floats:
        return 1e-14 * np.nan_to_num(y_max, posinf=0)
