"""Distributions of the response, for quantile residuals, draws and prediction intervals."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, override

import numpy as np
lazy from scipy import stats

from lissom._kernels.records import Floats

LATTICE_TOLERANCE = 1e-3  # a proportion times its trials is an integer only up to rounding
MAX_TRIALS = 1e12  # a proportion of this many is continuous
MIN_MEAN = 1e-300  # SciPy rejects a degenerate distribution
MAX_SIZE_RATIO = 1e8  # of theta to the mean; beyond it, the success probability rounds to 1


class Distribution(ABC):
    """Independent distributions, one for each element of their broadcast parameters."""

    @property
    def support_step(self) -> Floats | float:
        """The spacing of the values of a discrete distribution, and otherwise 0."""
        return 0.0

    @abstractmethod
    def compute_variance(self) -> Floats: ...

    @abstractmethod
    def compute_cdf(self, y: Floats) -> Floats:
        """Return P(Y <= y)."""

    @abstractmethod
    def compute_strict_cdf(self, y: Floats) -> Floats:
        """Return P(Y < y). A randomised quantile residual lies between the two probabilities."""

    @abstractmethod
    def compute_quantile(self, probability: Floats | float) -> Floats: ...

    @abstractmethod
    def draw_sample(self, rng: np.random.Generator) -> Floats:
        """Return one draw from each distribution."""


@dataclass(frozen=True)
class ScipyDistribution(Distribution):
    """The distribution of `X / divisor`, where X has a distribution of `scipy.stats`."""

    generator: Any  # not frozen, which takes a millisecond
    parameters: tuple[Floats | float, ...]
    divisor: Floats | float = 1.0

    @property
    @override
    def support_step(self) -> Floats | float:
        return isinstance(self.generator, stats.rv_discrete) / self.divisor

    @override
    def compute_variance(self) -> Floats:
        return np.asarray(self.generator.var(*self.parameters) / self.divisor**2)

    @override
    def compute_cdf(self, y: Floats) -> Floats:
        x = (y + LATTICE_TOLERANCE * self.support_step) * self.divisor
        return np.asarray(self.generator.cdf(x, *self.parameters))

    @override
    def compute_strict_cdf(self, y: Floats) -> Floats:
        x = (y - LATTICE_TOLERANCE * self.support_step) * self.divisor
        return np.asarray(self.generator.cdf(x, *self.parameters))

    @override
    def compute_quantile(self, probability: Floats | float) -> Floats:
        return np.asarray(self.generator.ppf(probability, *self.parameters) / self.divisor)

    @override
    def draw_sample(self, rng: np.random.Generator) -> Floats:
        return np.asarray(self.generator.rvs(*self.parameters, random_state=rng) / self.divisor)


@dataclass(frozen=True)
class RoundedDistribution(Distribution):
    """A continuous distribution rounded to multiples of `1 / divisor`."""

    continuous: Distribution
    divisor: Floats

    @property
    @override
    def support_step(self) -> Floats | float:
        return np.where(self.divisor < MAX_TRIALS, 1 / self.divisor, 0)

    @override
    def compute_variance(self) -> Floats:
        """Before rounding."""
        return self.continuous.compute_variance()

    @override
    def compute_cdf(self, y: Floats) -> Floats:
        return self.continuous.compute_cdf(y + 0.5 / self.divisor)

    @override
    def compute_strict_cdf(self, y: Floats) -> Floats:
        return self.continuous.compute_cdf(y - 0.5 / self.divisor)

    @override
    def compute_quantile(self, probability: Floats | float) -> Floats:
        return np.rint(self.continuous.compute_quantile(probability) * self.divisor) / self.divisor

    @override
    def draw_sample(self, rng: np.random.Generator) -> Floats:
        return np.rint(self.continuous.draw_sample(rng) * self.divisor) / self.divisor


def build_beta(mean: Floats, precision: Floats | float) -> Distribution:
    mean = np.clip(mean, 1e-100, 1 - 1e-16)
    return ScipyDistribution(stats.beta, (mean * precision, (1 - mean) * precision))


def build_negative_binomial(
    mean: Floats, theta: Floats | float, divisor: Floats | float = 1.0
) -> Distribution:
    """Return the distribution of a count of variance `mean + mean² / theta`, over `divisor`."""
    mean = np.maximum(mean, MIN_MEAN)
    size = np.clip(theta, MIN_MEAN, MAX_SIZE_RATIO * mean)
    return ScipyDistribution(stats.nbinom, (size, size / (size + mean)), divisor)
