"""Many responses on one design: each gets the fit that it would get alone."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from lissom import Status, gam
from lissom._glm.families import FAMILIES
from lissom._kernels import interrupt
from lissom._models.gam.solver import estimation
from lissom._models.gam.solver.estimation import NullHypothesis, fit_responses, fit_sums
from lissom._run.progress import ProgressBar
from lissom._run.threads import Runner

from .test_solver import (
    FAMILY_NAMES,
    FORMULA,
    RUNNER,
    build_test_design,
    simulate_covariates,
    simulate_response,
)

FIELDS = ("status", "beta", "rho", "theta", "deviance", "df", "score", "row_count", "eta_scale")


def simulate_batch(family, response_count, formula=FORMULA):
    rng = np.random.default_rng(0)
    data = simulate_covariates(rng)
    etas = [np.sin(frequency * data["x"]) for frequency in rng.uniform(0, 9, response_count)]
    y = np.array([simulate_response(rng, family, eta) for eta in etas])
    return rng, data, build_test_design(data, formula), y


def compute_eta(design, estimates, index):
    linear = design.matrix.multiply_coefficients(estimates.beta[index])
    return estimates.eta_shift[index] + estimates.eta_scale[index] * linear


@pytest.mark.parametrize("family", FAMILY_NAMES)
@pytest.mark.parametrize("formula", [FORMULA, "y ~ s(x, k=8) + g", "y ~ x + s(x, k=6) + g"])
def test_response_is_independent_of_the_others_and_of_threads(family, formula):
    rng, data, design, y = simulate_batch(family, 12, formula)
    y[[2, 3]] = np.where(rng.random((2, 150)) < 0.2, np.nan, y[[2, 3]])
    y[5, data["g"]], y[7], y[8], y[9, 1:], y[10, 0] = np.nan, 1, np.nan, np.nan, np.inf
    batch = fit_responses(design, y, FAMILIES[family], "reml", Runner(2, False))
    assert batch.status[8:11].tolist() == [*2 * [Status.TOO_FEW_POINTS], Status.NON_FINITE]
    assert np.isnan(batch.beta[8:11]).all()
    for index in range(len(y)):
        alone = fit_responses(design, y[[index]], FAMILIES[family], "reml", RUNNER)
        for name in FIELDS:
            assert_array_equal(getattr(batch, name)[index], getattr(alone, name)[0])
        assert_array_equal(batch.inverse.dense[index], alone.inverse.dense[0])
        assert (index in batch.aliasing) == bool(alone.aliasing)
    assert len(batch.aliasing[5].columns) == len(design.aliasing.columns) + 1


@pytest.mark.parametrize("family", FAMILY_NAMES)
@pytest.mark.parametrize("method", ["reml", "ml"])
def test_gaps_weights_and_offsets_match_a_fit_of_the_complete_rows(family, method):
    formula = "y ~ bs(x, knots=[0.3, 0.6]) + re(site) + g"  # the span does not depend on the rows
    rng = np.random.default_rng(2)
    data = simulate_covariates(rng) | {"site": np.arange(150) % 7}
    data["x"][:2] = 0, 1
    offsets, weights = rng.normal(0, 0.3, (3, 150)), rng.integers(1, 4, (3, 150)) * 1.0
    eta = np.sin(4 * data["x"]) + np.cos(data["site"])
    y = np.array([simulate_response(rng, family, eta + offset) for offset in offsets])
    y[0, 10:40], weights[1, 20:50], offsets[2, 30:60] = np.nan, 0, np.nan
    design = build_test_design(data, formula, None)
    options = {"weights": weights, "offsets": offsets}
    estimates = fit_responses(design, y, FAMILIES[family], method, RUNNER, **options)
    for index in range(3):
        rows = data | {"y": y[index], "w": weights[index], "shift": offsets[index]}
        expected = gam(formula, rows, family=family, weights="w", offset="shift", method=method)
        assert estimates.row_count[index] == expected.n
        assert_allclose(estimates.df[index], expected.df, atol=2e-3)
        eta = expected.predict(data | {"shift": np.zeros(150)}, scale="link")
        assert_allclose(compute_eta(design, estimates, index), eta, atol=1e-3)


def test_dominant_weight_of_one_response_is_capped():
    _, data, design, y = simulate_batch("gaussian", 2)
    weights = np.tile(data["w"], (2, 1))
    weights[1, 0] = 1e18
    estimates = fit_responses(design, y, FAMILIES["gaussian"], "reml", RUNNER, weights=weights)
    for index in range(2):
        expected = gam(FORMULA, data | {"y": y[index], "w": weights[index]}, weights="w")
        assert_allclose(compute_eta(design, estimates, index), expected.fitted, atol=1e-4)


@pytest.mark.parametrize("family", ["binomial", "poisson", "negative_binomial"])
def test_response_without_events_is_separated(family):
    _, _, design, y = simulate_batch(family, 3)
    y[0], y[1], y[2, 0] = 0, np.arange(150) == 7, -1
    estimates = fit_responses(design, y, FAMILIES[family], "reml", RUNNER)
    assert estimates.status.tolist() == [*2 * [Status.SEPARATED], Status.NON_FINITE]
    assert np.isfinite(estimates.beta[:2]).all()
    assert estimates.separation_direction[:2].any(axis=1).all()


@pytest.mark.parametrize("method", ["reml", "ml", "gcv"])
def test_sums_give_the_fit_of_their_rows(method):
    _, _, design, y = simulate_batch("gaussian", 1)
    x = np.column_stack(
        [design.matrix.multiply_coefficients(e) for e in np.eye(design.matrix.size)]
    )
    weighted = design.weights * y[0]
    sums = design.sums._replace(gradient=weighted @ x, deviance=weighted @ y[0])
    expected = fit_responses(design, y, FAMILIES["gaussian"], method, RUNNER)
    eta = compute_eta(design, fit_sums(design, sums, 150, method), 0)
    assert_allclose(eta, compute_eta(design, expected, 0), atol=1e-6)


@pytest.mark.parametrize("family", ["binomial", "poisson", "gamma", "negative_binomial"])
@pytest.mark.parametrize("estimates_theta", [True, False])
def test_null_hypothesis_matches_the_model_without_the_term(family, estimates_theta):
    _, data, design, y = simulate_batch(family, 3, "y ~ g + z + s(x, k=8)")
    full = fit_responses(design, y, FAMILIES[family], "reml", RUNNER)
    constraints = np.eye(design.matrix.size)[[1]]
    hypothesis = NullHypothesis(
        constraints,
        design.penalties.compute_diagonal(full.rho),
        full.theta,
        full.scale,
        np.full(3, estimates_theta),
    )
    null = fit_responses(design, y, FAMILIES[family], "reml", RUNNER, hypothesis=hypothesis)
    for index in range(3):
        formula = f"y ~ z + s(x, k=8, lam={np.exp(full.rho[index, 0])})"
        is_fixed = family == "negative_binomial" and not estimates_theta
        theta = min(full.theta[index], 1e7) if is_fixed else None
        expected = gam(formula, data | {"y": y[index]}, family=family, weights="w", theta=theta)
        assert_allclose(compute_eta(design, null, index), expected.predict(scale="link"), atol=1e-3)
        assert_allclose(null.deviance[index], expected.deviance, rtol=1e-3)
    assert (null.misfit > full.misfit).all() or estimates_theta


@pytest.mark.parametrize(("family", "response_count"), [("gaussian", 4000), ("poisson", 500)])
def test_kernel_polls_for_an_interrupt_within_one_part(family, response_count, monkeypatch):
    _, _, design, y = simulate_batch(family, 1)

    def raise_interrupt():
        raise KeyboardInterrupt

    monkeypatch.setattr(interrupt, "poll_interrupt", raise_interrupt)
    monkeypatch.setattr(estimation, "split_rows", lambda count, cost: [slice(0, count)])
    with pytest.raises(KeyboardInterrupt):
        fit_responses(design, y.repeat(response_count, axis=0), FAMILIES[family], "reml", RUNNER)


@pytest.mark.slow
def test_passes_over_a_nearly_empty_response_are_limited(monkeypatch):
    rng = np.random.default_rng(0)
    data = {
        "x": rng.random(500),
        "g": rng.choice(list("abc"), 500),
        "lineage": rng.random(500) < 0.5,
    }
    design = build_test_design(data, "y ~ g + s(x, k=8, by=lineage)", None)
    offsets, counts = rng.normal(0, 0.4, 500), []
    monkeypatch.setattr(ProgressBar, "update_count", lambda bar, count: counts.append(count))
    for index in range(20):
        y = (np.arange(500) == index) * (1.0 + index % 8)
        family = FAMILIES["negative_binomial"]
        estimates = fit_responses(design, y[None], family, "reml", Runner(1, True), offsets=offsets)
        assert estimates.status[0] == Status.SEPARATED
    assert 240 < max(counts) < 1000
