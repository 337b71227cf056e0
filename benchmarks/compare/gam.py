"""Additive models beside their peers."""

from functools import partial

import numpy as np

import lissom

from .. import workloads
from .harness import (
    Timing,
    extrapolate_loop_time,
    measure_call,
    measure_in_peer_python,
    measure_in_r,
    register_job,
)

FORMULA = "y ~ " + " + ".join(f"s({name}, k=10)" for name in "abcd")


def measure_gam(data, family):
    return measure_call(lambda: lissom.gam(FORMULA, data, family=family), lambda fit: fit.fitted)


def prepare_gamrs_smooths(x, y, family):
    from gamrs import CrTerm, Gam

    def fit():
        return Gam(terms=[CrTerm(j, k=10) for j in range(4)], family=str(family)).fit(x, y)

    return fit, lambda model: model.predict(x)


def compare_with_gamrs(family):
    data = workloads.make_additive_data(1000, family == "binomial")
    x = np.column_stack([data[name] for name in "abcd"])
    peer = measure_in_peer_python(prepare_gamrs_smooths, x=x, y=data["y"], family=family)
    return peer, measure_gam(data, family)


def compare_with_bam(family):
    data = workloads.make_additive_data(10**6, family == "binomial")
    formula = FORMULA.replace("k=10", "k=10, bs='cr'")
    call = f"bam({formula}, family = {family}(), discrete = TRUE, nthreads = 2)"
    return measure_in_r(call, "fitted(result)", "library(mgcv)", **data), measure_gam(data, family)


register_job("Gaussian GAM, four smooths, n = 1,000", "gamrs", 2, 1e-3)(
    partial(compare_with_gamrs, "gaussian")
)
# gamrs stops at a local minimum of REML, where the smooth without effect has 3.7 df and not 1.
register_job("Logistic GAM, four smooths, n = 1,000", "gamrs ≈", 4, 0.25)(
    partial(compare_with_gamrs, "binomial")
)
for name, family, goal in (("Gaussian", "gaussian", 50), ("Logistic", "binomial", 20)):
    register_job(f"{name} GAM, four smooths, n = 1e6", "mgcv `bam` ≈", goal, 0.01)(
        partial(compare_with_bam, family)
    )


def prepare_gamrs_levels(x, y):
    from gamrs import CrTerm, Gam, ReTerm

    def fit():
        model = Gam(terms=[CrTerm(0, k=10), ReTerm(1)]).fit(x, y)
        model.summary()
        return model

    return fit, lambda model: model.predict(x)


@register_job("GAM with 1,000 random intercepts, n = 20,000, and its summary", "gamrs", 20, 0.01)
def compare_random_intercepts():
    rng = np.random.default_rng(0)
    x, site = rng.random(20_000), rng.integers(0, 1000, 20_000)
    y = rng.normal(np.sin(6 * x) + rng.normal(0, 0.5, 1000)[site])

    def fit():
        model = lissom.gam("y ~ s(x, k=10) + re(site)", {"x": x, "site": site, "y": y})
        model.summary()
        return model

    peer = measure_in_peer_python(prepare_gamrs_levels, x=np.column_stack([x, site]), y=y)
    return peer, measure_call(fit, lambda model: model.fitted)


def prepare_gamrs_loop(x, y, smooth_count, peer_family):
    from gamrs import CrTerm, Gam, ParametricTerm

    terms = [CrTerm(j, k=10) if j < smooth_count else ParametricTerm(j) for j in range(x.shape[1])]

    def fit_each():
        return [Gam(terms=terms, family=str(peer_family)).fit(x, response) for response in y]

    return fit_each, lambda models: [model.predict(x) for model in models]


def compare_responses(formula, data, y, family, sample_count, **peer_arguments):
    """lissom also computes the p-values, and gamrs does not. `y` has a column for each response."""
    sample = measure_in_peer_python(
        prepare_gamrs_loop, y=y[:, :sample_count].T.copy(), **peer_arguments
    )

    def fit():
        result = lissom.gam(formula, data, y=y, family=family)
        return result, result.p_value

    seconds, fitted = measure_call(fit, lambda result: result[0].fitted[:, :sample_count])
    return extrapolate_loop_time(sample, y.shape[1] / sample_count), Timing(seconds, fitted.T)


@register_job("5,000 Gaussian responses of 900 rows, with p-values", "gamrs loop", 20, 0.005)
def compare_gaussian_responses():
    rng = np.random.default_rng(0)
    t, u, v = x = rng.random((3, 900))
    y = rng.normal(np.outer(np.sin(6 * t), rng.normal(size=5000)) + (u - v)[:, None])
    formula, data = "~ s(t, k=10) + u + v", {"t": t, "u": u, "v": v}
    peer_arguments = {"x": x.T.copy(), "smooth_count": 1, "peer_family": "gaussian"}
    return compare_responses(formula, data, y, "gaussian", 500, **peer_arguments)


@register_job(
    "500 negative binomial responses of 4,000 rows, with p-values", "gamrs loop", 20, 0.005
)
def compare_count_responses():
    rng = np.random.default_rng(0)
    (t, u), batch = rng.random((2, 4000)), rng.integers(0, 3, 4000)
    columns = np.column_stack([np.ones(4000), np.sin(6 * t), u**2, batch == 1, batch == 2])
    mean = np.exp(1 + columns @ rng.normal(0, 0.5, (5, 500)))
    y = rng.poisson(rng.gamma(3, mean / 3)).astype(float)
    formula, data = "~ s(t, k=10) + s(u, k=10) + C(batch)", {"t": t, "u": u, "batch": batch}
    x = np.column_stack([t, u, columns[:, 3:]])
    peer_arguments = {"x": x, "smooth_count": 2, "peer_family": "nb"}
    return compare_responses(formula, data, y, "negative_binomial", 20, **peer_arguments)
