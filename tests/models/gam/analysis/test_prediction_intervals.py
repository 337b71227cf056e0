"""Prediction intervals for every family."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, stats

from lissom import InputError, gam
from lissom._glm.families import get_family
from lissom._inference.predictive import PredictiveDistribution
from tests.models.gam.analysis.simulation import SAMPLERS, get_fit_options, simulate_predictions


@pytest.mark.parametrize("se", [0, 0.05, 1])
@pytest.mark.parametrize("probability", [0.025, 0.975])
@pytest.mark.parametrize(
    ("family", "step", "compute_cdf"),
    [
        ("gamma", 0, lambda y, eta: stats.gamma.cdf(y, 20, scale=np.exp(eta) / 20)),
        ("poisson", 1, lambda y, eta: stats.poisson.cdf(y, np.exp(eta))),
        (
            "binomial",
            0.1,
            lambda y, eta: stats.binom.cdf(round(10 * y), 10, 1 / (1 + np.exp(-eta))),
        ),
    ],
)
def test_quantile_matches_adaptive_quadrature(family, step, compute_cdf, probability, se):
    eta, scale = (0.3, 1) if family == "binomial" else (4, 1 if step else 0.5)
    arrays = np.array([[eta], [se], [10.0]])
    predictive = PredictiveDistribution(get_family(family), *arrays, scale, np.inf)
    (quantile,) = predictive.compute_quantiles(np.array([probability]))

    def integrate_cdf(y):
        z = np.linspace(-8, 8, 4001)
        return integrate.simpson(compute_cdf(y, eta + se * z) * stats.norm.pdf(z), x=z)

    if step:
        assert quantile / step == pytest.approx(round(quantile / step), abs=1e-12)
        assert integrate_cdf(quantile - step) < probability <= integrate_cdf(quantile)
    else:
        assert integrate_cdf(quantile) == pytest.approx(probability, abs=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("family", SAMPLERS)
def test_intervals_hold_their_level(family):
    rng = np.random.default_rng(0)
    results = [list(simulate_predictions(rng, family).values()) for _ in range(15)]
    with_limits, without_limits = np.mean(results, axis=0)
    # A discrete interval covers at least its level with its limits, and at most without them.
    assert with_limits > 0.865
    assert without_limits < 0.935


@pytest.mark.parametrize("family", SAMPLERS)
def test_intervals_are_quantiles_of_the_draws(family):
    rng = np.random.default_rng(0)
    x = rng.random(100)
    data = {"x": x, "y": SAMPLERS[family](rng, x)}
    fit, new = gam("y ~ x", data, **get_fit_options(family, 100)), {"x": [0.5, 3, np.nan]}
    lower, upper = fit.interval(new, 0.8, "prediction")
    draws = fit.sample(new, 3000, seed=0, kind="prediction")
    assert np.isnan([lower[2], upper[2], *draws[:, 2]]).all()
    for limit, probability in ((lower, 0.1), (upper, 0.9)):
        assert (np.mean(draws < limit - 1e-9, axis=0)[:2] < probability + 0.02).all()
        assert (np.mean(draws <= limit + 1e-9, axis=0)[:2] > probability - 0.02).all()


def test_proportions_need_their_trials(simulated):
    fit = gam("share ~ x", simulated, family="binomial", weights="w")
    with pytest.raises(InputError, match=r"trials.*weights="):
        fit.interval(simulated, kind="prediction")
    limits = fit.interval(simulated, 0.5, "prediction", weights="w")
    assert_array_equal(fit.interval(None, 0.5, "prediction"), limits)
    successes = limits.upper * simulated.w
    assert_allclose(successes, successes.round())


def test_counts_have_no_prediction_interval_on_the_link_scale(simulated):
    with pytest.raises(InputError, match=r"kind='prediction'.*scale='link'"):
        gam("poisson ~ x", simulated, family="poisson").interval(kind="prediction", scale="link")


def test_inestimable_row_spans_the_domain(simulated):
    data = simulated[(simulated.g != "a") | (simulated.few != 1)]
    with pytest.warns(UserWarning, match="cannot be estimated"):
        fit = gam("poisson ~ g * C(few)", data, family="poisson")
    new = {"g": "a", "few": 1}
    assert_array_equal(fit.interval(new, kind="prediction"), [[0], [np.inf]])
    assert np.isnan(fit.sample(new, 2)).all()
