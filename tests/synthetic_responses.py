"""Responses of the families that are not GLM defaults, drawn without lissom's own samplers."""

import numpy as np
from scipy.special import expit


def draw_tweedie(rng, mean, power=1.4, scale=1.0):
    counts = rng.poisson(mean ** (2 - power) / (scale * (2 - power)))
    shape = counts * (2 - power) / (power - 1)
    return rng.standard_gamma(shape) * scale * (power - 1) * mean ** (power - 1)


def draw_beta(rng, mean, precision=10.0):
    return rng.beta(precision * mean, precision * (1 - mean))


# Each takes the linear predictor under the default link.
SAMPLERS = {
    "quasi_poisson": lambda rng, eta: rng.poisson(rng.gamma(np.exp(eta + 2) / 2, 2)) * np.exp(-2),
    "quasi_binomial": lambda rng, eta: rng.binomial(20, draw_beta(rng, expit(eta))) / 20,
    "tweedie": lambda rng, eta: draw_tweedie(rng, np.exp(eta)),
    "beta": lambda rng, eta: draw_beta(rng, expit(eta)),
    "student_t": lambda rng, eta: eta + 0.3 * rng.standard_t(4, eta.shape),
}
