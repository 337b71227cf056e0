"""Seeded data for the benchmarks."""

import numpy as np

SPACINGS = {
    "uniform": lambda rng, n: rng.random(n),
    "even": lambda rng, n: np.linspace(0, 1, n),
    "lognormal": lambda rng, n: rng.lognormal(0, 1, n) / 10,
    "clustered": lambda rng, n: rng.integers(0, 5, n) / 5 + 1e-4 * rng.standard_normal(n),
    "tied": lambda rng, n: rng.integers(0, 50, n) / 50,
}


def make_curve(n, spacing="uniform"):
    rng = np.random.default_rng(0)
    x = np.sort(SPACINGS[spacing](rng, n))
    return x, np.sin(6 * x) + 0.3 * rng.standard_normal(n)


def make_curves(curves, points=200, missing=0.0):
    """Waves of many frequencies and noise levels, on one unevenly spaced x."""
    rng = np.random.default_rng(0)
    x = np.sort(rng.random(points))
    y = np.empty((curves, points))
    for block in np.array_split(y, curves // 1000 + 1):  # keeps the peak memory low
        frequency, noise = rng.uniform([2, 0.05], [20, 0.5], (len(block), 2)).T[..., None]
        block[:] = np.sin(frequency * x) + noise * rng.standard_normal(block.shape)
        block[rng.random(block.shape) < missing] = np.nan
    return x, y


def make_groups(count, min_rows=20, max_rows=200):
    """Ragged curves in long form, a group at a time, with x unsorted."""
    rng = np.random.default_rng(0)
    key = np.repeat(np.arange(count), rng.integers(min_rows, max_rows + 1, count))
    x = rng.random(len(key))
    y = np.sin(rng.uniform(2, 20, count)[key] * x) + 0.3 * rng.standard_normal(len(key))
    return x, y, key


def make_gene_counts(count, cells=1500):
    """Pseudotime, overdispersed counts with a row for each gene, and log library sizes."""
    rng = np.random.default_rng(0)
    time, log_size = rng.random(cells), rng.normal(0, 0.3, cells)
    intercept, amplitude, frequency, theta = rng.uniform(
        [-1, 0, 2, 0.5], [3, 1, 8, 5], (count, 4)
    ).T[..., None]
    mean = np.exp(log_size + intercept + amplitude * np.sin(frequency * time))
    return time, rng.negative_binomial(theta, theta / (theta + mean)), log_size


def make_additive_data(n, binary=False):
    """Four predictors: two nonlinear, one linear and one without effect."""
    rng = np.random.default_rng(0)
    a, b, c, d = rng.random((4, n))
    eta = np.sin(6 * a) + 4 * (b - 0.5) ** 2 + c - 1
    y = 1.0 * (rng.logistic(size=n) < eta) if binary else eta + rng.standard_normal(n)
    return {"a": a, "b": b, "c": c, "d": d, "y": y}


def make_linear_data(n, p):
    """Correlated columns, of which ten have nonzero coefficients."""
    rng = np.random.default_rng(0)
    x = rng.standard_normal((n, p)) + 0.5 * rng.standard_normal((n, 1))
    return x, x[:, :10] @ rng.standard_normal(10) + 2 * rng.standard_normal(n)
