"""The levels of a batch's tests down to 0.1%, its false-discovery rate, and its power."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

from lissom import FitWarning, gam
from tests.models.gam.batch.conftest import draw_responses, make_cells


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "row_count", "response_count"),
    [("gaussian", 60, 10_000), ("gaussian", 400, 10_000), ("negative_binomial", 500, 2000)],
)
def test_null_terms_hold_their_level(family, row_count, response_count):
    cells = make_cells(row_count)
    cells["lineage"] = pd.Categorical(cells["lineage"], ordered=True)
    eta = 0.7 * np.sin(5 * cells["z"]) + 0.5 * (cells["batch"] == "a")
    y = draw_responses(family, np.tile(eta, (response_count, 1)).T, np.random.default_rng(0))
    formula = "~ batch + lineage + s(t, k=8) + s(z, k=8) + s(z, k=8, by=lineage)"
    p_values = gam(formula, cells, y=y, family=family).p_value
    for term in ("s(t)", "lineage", "s(z):lineage[right]"):
        assert 0.03 < np.mean(p_values[term] < 0.05) < 0.07, term
        for level in (0.01, 0.001):
            assert np.sum(p_values[term] < level) <= binom.isf(1e-3, response_count, 1.2 * level)


@pytest.mark.slow
def test_q_values_control_the_false_discovery_rate_despite_a_batch_effect():
    cells, rng = make_cells(300), np.random.default_rng(1)
    cells["batch"] = rng.random(300) < cells["t"]
    changes = np.arange(8000) % 5 == 0
    eta = np.outer(cells["batch"], rng.normal(0, 0.5, 8000))
    eta += np.outer(np.sin(5 * cells["t"]), 0.2 * changes)
    fit = gam("~ batch + s(t, k=8)", cells, y=draw_responses("gaussian", eta, rng))
    is_discovered = fit.q_value["s(t)"] < 0.05
    assert np.mean(~changes[is_discovered]) < 0.055
    assert np.mean(is_discovered[changes]) > 0.8


@pytest.mark.parametrize("family", ["poisson", "negative_binomial", "binomial"])
def test_a_response_that_is_zero_in_one_condition_is_significant(family):
    """Wald's statistic tends to 0 there, however large the sample."""
    cells = make_cells(3000)
    y = draw_responses(family, np.zeros((3000, 2)), np.random.default_rng(2))
    y[cells["lineage"] == "left", 0] = 0
    with pytest.warns(FitWarning, match="1 SEPARATED"):
        fit = gam("~ lineage + s(t)", cells, y=y, family=family)
    assert fit.p_value["lineage"][0] < 1e-50
    assert fit[0].p_value["lineage"] < 1e-50
    assert fit.p_value["s(t)"][0] > 0.01


@pytest.mark.parametrize("family", ["quasi_binomial", "quasi_poisson"])
@pytest.mark.filterwarnings("ignore:.*SEPARATED:lissom.FitWarning")
def test_a_single_event_is_not_significant(family):
    y = np.eye(200)[:, :60]
    fit = gam("~ s(t)", make_cells(200), y=y, family=family)
    assert np.mean(fit.p_value["s(t)"] < 0.05) < 0.1
