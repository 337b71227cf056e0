"""The Tweedie family, with variance `scale * mean**theta / w`, for a theta between 1 and 2."""

from dataclasses import dataclass
from typing import override

import numpy as np
lazy from scipy.optimize.elementwise import find_root
lazy from scipy.special import gammainc, gammaln

from lissom._glm.distributions import MIN_MEAN, Distribution
from lissom._glm.families.base import Family
from lissom._glm.links import IDENTITY, INVERSE, LOG, SQRT
from lissom._kernels.records import Floats

SERIES_HALF_WIDTH = 7  # in standard deviations of the Poisson count
MAX_RATE = 1e9  # beyond this, the logarithm of a Poisson probability cancels


class Tweedie(Family):
    name = "tweedie"
    links = LOG, IDENTITY, INVERSE, SQRT
    y_min, y_max = 0, 1e100
    domain_description = "values of 0 or more"
    has_scale = has_likelihood_scale = has_theta = True
    theta_range = 1.01, 1.99

    @override
    def build_distribution(
        self, mean: Floats, w: Floats | float, scale: Floats | float, theta: Floats | float
    ) -> Distribution:
        mean = np.maximum(mean, MIN_MEAN)
        rate = np.clip(w * mean ** (2 - theta) / (scale * (2 - theta)), MIN_MEAN, MAX_RATE)
        shape = (2 - theta) / (theta - 1)
        return CompoundPoisson(*np.broadcast_arrays(rate, shape, mean / (rate * shape)))


@dataclass(frozen=True)
class CompoundPoisson(Distribution):
    """The sum of a Poisson number, of mean `rate`, of gamma variables."""

    rate: Floats
    shape: Floats
    scale: Floats

    @override
    def compute_variance(self) -> Floats:
        return self.rate * self.shape * (1 + self.shape) * self.scale**2

    @override
    def compute_cdf(self, y: Floats) -> Floats:
        return np.where(
            y < 0, 0, _compute_cdf(np.maximum(y, 0) / self.scale, self.rate, self.shape)
        )

    @override
    def compute_strict_cdf(self, y: Floats) -> Floats:
        return np.where(y == 0, 0, self.compute_cdf(y))

    @override
    def compute_quantile(self, probability: Floats | float) -> Floats:
        def compute_excess(log_y: Floats, rate: Floats, shape: Floats, target: Floats) -> Floats:
            return _compute_cdf(np.exp(log_y), rate, shape) - target

        # Cantelli's inequality brackets the quantile.
        mean, sd = self.rate * self.shape, np.sqrt(self.rate * self.shape * (1 + self.shape))
        with np.errstate(divide="ignore", invalid="ignore"):
            root_odds = np.sqrt(probability / (1 - np.asarray(probability)))
            bracket = np.log(np.maximum([mean - sd / root_odds, mean + sd * root_odds], MIN_MEAN))
            result = find_root(
                compute_excess,
                tuple(bracket),
                args=(self.rate, self.shape, probability),
                tolerances={"xatol": 1e-9},
            )
        return np.where(
            result.f_bracket[0] * result.f_bracket[1] > 0, 0, np.exp(result.x) * self.scale
        )

    @override
    def draw_sample(self, rng: np.random.Generator) -> Floats:
        return rng.standard_gamma(rng.poisson(np.nan_to_num(self.rate)) * self.shape) * self.scale


def _compute_cdf(y: Floats, rate: Floats, shape: Floats) -> Floats:
    """At scale 1. Where the terms vary slowly with the count, a stride loses no accuracy."""
    half_width = SERIES_HALF_WIDTH * (np.sqrt(rate) + 1)
    first = np.maximum(np.floor(rate - half_width), 1)
    stride = np.where(first > 1, np.maximum(np.floor(np.sqrt(rate / (1 + shape))), 1), 1)
    term_count = np.fmax.reduce((rate + half_width - first) / stride, None, initial=0)
    total = np.exp(-rate)
    for index in range(int(term_count) + 1):
        count = first + index * stride
        probability = stride * np.exp(count * np.log(rate) - rate - gammaln(count + 1))
        total = total + probability * gammainc(count * shape, y)
    return np.minimum(total, 1)
