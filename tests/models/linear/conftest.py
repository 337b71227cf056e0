import numpy as np
import pytest

import lissom

FAMILIES = ["gaussian", "binomial", "poisson"]


@pytest.fixture(scope="session")
def hitters():
    data = lissom.datasets.hitters()
    return data.select_dtypes("number").drop(columns="Salary"), data["Salary"]


def make_regression(n, p, seed=0):
    """Return correlated columns with nonzero means, y from the first three, and weights."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((n, p)) + 0.7 * rng.standard_normal((n, 1)) + rng.uniform(-5, 5, p)
    y = 3 + x[:, :3] @ np.array([2.0, -1, 0.5])[:p] + rng.standard_normal(n)
    return x, y, rng.uniform(0.2, 3, n)


def centre_data(x, y, w):
    return x - np.average(x, 0, w), y - np.average(y, 0, w)


def make_response(x, family, seed=0):
    """Return a y of `family` that depends on the first three columns."""
    rng = np.random.default_rng(seed)
    eta = x[:, :3] @ np.array([2.0, -1, 0.5])[: x.shape[1]]
    eta = (eta - eta.mean()) / eta.std()
    if family == "gaussian":
        return 3 + eta + rng.standard_normal(len(eta))
    return 1.0 * (rng.logistic(eta) > 0 if family == "binomial" else rng.poisson(np.exp(eta / 2)))
