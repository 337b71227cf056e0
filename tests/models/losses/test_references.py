"""Baselines against pybaselines, and quantiles against R's quantreg."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import lissom
from tests.references import load_reference

BASELINES, QUANTILES = load_reference("baselines"), load_reference("quantiles")


@pytest.mark.parametrize("method", ["arpls", "asls", "airpls"])
def test_a_baseline_matches_pybaselines(method):
    fit = lissom.fit_baseline(range(400), BASELINES["y"], method, lam=BASELINES["lam"])
    assert_allclose(fit.fitted, BASELINES[method], atol=1e-5)


@pytest.mark.parametrize("expected", QUANTILES["fits"], ids=lambda fit: str(fit["level"]))
def test_a_quantile_matches_quantreg(expected):
    def fit_quantile(**options):
        x, y = QUANTILES["x"], QUANTILES["y"]
        return lissom.smoothing_spline(x, y, quantile=expected["level"], **options).fitted

    weights, truth = QUANTILES["w"], np.array(expected["truth"])
    assert_allclose(fit_quantile(weights=weights, lam=np.inf), expected["line"], atol=1e-7)
    assert_allclose(
        fit_quantile(weights=weights, lam=QUANTILES["lam"]), expected["spline"], atol=1e-5
    )
    assert np.linalg.norm(fit_quantile() - truth) < 1.1 * np.linalg.norm(expected["rqss"] - truth)
