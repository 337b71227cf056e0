import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit


def make_cells(row_count, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "t": rng.random(row_count),
            "z": rng.random(row_count),
            "batch": rng.choice(["a", "b", "c"], row_count),
            "lineage": rng.choice(["left", "right"], row_count),
            "donor": rng.integers(0, 8, row_count),
            "log_size": rng.normal(0, 0.3, row_count),
        }
    )


def draw_responses(family, eta, rng):
    mean = np.exp(eta)
    match family:
        case "gaussian":
            return eta + 0.5 * rng.standard_normal(eta.shape)
        case "student_t":
            return eta + 0.5 * rng.standard_t(4, eta.shape)
        case "binomial" | "quasi_binomial":
            return 1.0 * (rng.random(eta.shape) < expit(eta))
        case "poisson":
            return rng.poisson(mean)
        case "negative_binomial" | "quasi_poisson":
            return rng.negative_binomial(2, 2 / (2 + mean))
        case "gamma":
            return rng.gamma(3, mean / 3)
        case "tweedie":
            return rng.gamma(2 * rng.poisson(mean), 0.5)
        case "beta":
            return rng.beta(10 * expit(eta), 10 * expit(-eta))


def assert_entry_equals_fit(batch, index, fit, tolerance=1e-6):
    """Compare the arrays of a batch, at one index, with a single fit."""
    close = {"rtol": tolerance, "atol": tolerance}
    assert (batch.status[index], batch.n[index]) == (fit.status, fit.n)
    for name in ("df", "deviance", "sigma", "theta", "aic"):
        assert_allclose(getattr(batch, name)[index], getattr(fit, name), err_msg=name, **close)
    for label in fit.edf:
        assert_allclose(batch.edf[label][index], fit.edf[label], err_msg=label, **close)
        p_values = batch.p_value[label][index], fit.p_value[label]
        assert_allclose(*np.log(np.maximum(p_values, 1e-300)), err_msg=label, **close)
    columns = [batch.names.index(name) for name in fit.names]
    assert_allclose(batch.coef[index, columns], fit.coef, **close)


@pytest.fixture
def cells():
    return make_cells(400)


@pytest.fixture
def y(cells):
    eta = np.outer(np.sin(5 * cells["t"]), [0, 0.5, 1, 2])
    return draw_responses("gaussian", eta, np.random.default_rng(1))
