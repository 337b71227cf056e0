"""Seeded data that many tests share."""

import numpy as np


def make_noise(n):
    return np.random.RandomState(0).randn(n)


U = np.linspace(0, 1, 100)
Y0 = np.sin(6 * U) + 0.2 * make_noise(100)

SPACINGS = {
    "even": lambda rng, n: np.linspace(0, 1, n),
    "random": lambda rng, n: rng.random(n),
    "lognormal": lambda rng, n: rng.lognormal(0, 1.5, n),
    "clustered": lambda rng, n: np.arange(n) % 5 / 5 + 1e-5 * rng.standard_normal(n),
    "nearly tied": lambda rng, n: rng.random(n // 3 + 2)[np.arange(n) // 3] + 1e-13 * rng.random(n),
    "tied": lambda rng, n: rng.permutation(n) % 12 / 12,
    "outlier": lambda rng, n: np.append(rng.random(n - 1), 1e6),
}


def make_curve(spacing, n, seed=0):
    rng = np.random.default_rng(seed)
    x = np.sort(SPACINGS[spacing](rng, n))
    return x, np.sin(6 * x) + 0.3 * rng.standard_normal(n)


def make_curves(count, n, seed=0, missing=0.0):
    """Curves of varied frequency and noise on one uneven x."""
    rng = np.random.default_rng(seed)
    x = np.sort(rng.random(n))
    y = np.sin(rng.uniform(1, 15, (count, 1)) * x + rng.uniform(0, 6, (count, 1)))
    y += 10 ** rng.uniform(-1.5, 0, (count, 1)) * rng.standard_normal((count, n))
    y[rng.random(y.shape) < missing] = np.nan
    return x, y
