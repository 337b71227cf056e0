"""Simulated fits of each family, whose responses do not come from lissom's distributions."""

import numpy as np
from scipy.special import expit

from lissom import gam

TRIAL_COUNT = 20


def _draw_beta(rng, eta):
    return rng.beta(15 * expit(eta), 15 * expit(-eta))


def _draw_tweedie(rng, eta):
    """Power 1.5 and scale 1: a Poisson number of exponential variables."""
    root = np.exp(eta / 2)
    return rng.gamma(rng.poisson(2 * root), root / 2)


SAMPLERS = {
    "gaussian": lambda rng, eta: rng.normal(eta, 0.5),
    "binomial": lambda rng, eta: rng.binomial(TRIAL_COUNT, expit(eta)) / TRIAL_COUNT,
    "poisson": lambda rng, eta: rng.poisson(np.exp(eta + 2)),
    "gamma": lambda rng, eta: rng.gamma(3, np.exp(eta) / 3),
    "negative_binomial": lambda rng, eta: rng.poisson(rng.gamma(4, np.exp(eta + 2) / 4)),
    "quasi_poisson": lambda rng, eta: rng.poisson(rng.gamma(np.exp(eta + 2) / 2, 2)),
    "quasi_binomial": lambda rng, eta: (
        rng.binomial(TRIAL_COUNT, _draw_beta(rng, eta)) / TRIAL_COUNT
    ),
    "tweedie": _draw_tweedie,
    "beta": _draw_beta,
    "student_t": lambda rng, eta: eta + 0.4 * rng.standard_t(5, len(eta)),
}


def get_fit_options(family, row_count):
    weights = np.full(row_count, TRIAL_COUNT) if family in ("binomial", "quasi_binomial") else None
    return {"family": family, "weights": weights}


def simulate_checks(rng, family):
    """Return whether each test rejects a correct model at the 5% level."""
    (x, z, u), group = rng.random((3, 200)), np.arange(200) // 10
    eta = 0.7 * np.sin(5 * x) + z * u + rng.normal(0, 0.4, 20)[group]
    data = {"x": x, "z": z, "u": u, "g": group, "y": SAMPLERS[family](rng, eta)}
    formula = "y ~ s(x, k=8) + te(z, u, k=3) + re(g)"
    check = gam(formula, data, **get_fit_options(family, 200)).check_fit()
    curve, surface = check.basis_dimension.p_value
    p_values = {
        "Normality": check.normality.p_value,
        "Overdispersion": check.overdispersion.p_value,
        "`k` of `s`": curve,
        "`k` of `te`": surface,
        "Autocorrelation": check.autocorrelation.p_value.iloc[-1],
    }
    return {name: np.nan if np.isnan(p) else p < 0.05 for name, p in p_values.items()}


def simulate_bands(rng, family, amplitude=1):
    """Return the coverage of 95% bands."""
    x, group = rng.random(300), rng.choice(["a", "b"], 300)
    eta = amplitude * np.sin(6 * x) * np.where(group == "a", 1, -0.5)
    data = {"x": x, "g": group, "y": SAMPLERS[family](rng, eta)}
    fit = gam("y ~ s(x, by=g)", data, **get_fit_options(family, 300))
    grid, coverage = np.linspace(x.min(), x.max(), 50), {}
    for suffix, summarise, simultaneous in (("", np.mean, False), (", simultaneous", np.all, True)):
        slope = fit.partial("s(x):g[a]", grid, nu=1, simultaneous=simultaneous)
        difference = fit.compare_levels("s(x)", "a", "b", grid, simultaneous=simultaneous)
        for name, band, truth in (
            ("Slope", slope, 6 * amplitude * np.cos(6 * grid)),
            ("Difference", difference, 1.5 * amplitude * np.sin(6 * grid)),
        ):
            coverage[name + suffix] = summarise((band.lower <= truth) & (truth <= band.upper))
    return coverage


def simulate_predictions(rng, family):
    """Return the coverage of 90% prediction intervals."""
    x = rng.random(160)
    y = SAMPLERS[family](rng, np.sin(6 * x))
    fit = gam("y ~ s(x, k=8)", {"x": x[:60], "y": y[:60]}, **get_fit_options(family, 60))
    lower, upper = fit.interval({"x": x[60:]}, 0.9, "prediction")
    margins = np.minimum(y[60:] - lower, upper - y[60:])
    return {"With its limits": np.mean(margins > -1e-9), "Without": np.mean(margins > 1e-9)}
