"""Shape-constrained fits beside their peers."""

import numpy as np

import lissom

from ..shapes import make_dose_counts, make_sigmoid_curves
from .harness import (
    extrapolate_loop_time,
    measure_call,
    measure_in_peer_python,
    measure_in_r,
    register_job,
)

SAMPLE_CURVE_COUNT = 200  # curves that gamrs is timed on


def prepare_gamrs_loop(x, y):
    from gamrs import Gam, ScTerm

    def fit_curves():
        return [Gam(terms=[ScTerm(0, "increasing")]).fit(x[:, None], row) for row in y]

    return fit_curves, lambda models: np.array([model.predict(x[:, None]) for model in models])


@register_job("2,000 increasing curves", "gamrs `ScTerm` loop ≈", 10, 0.1)
def compare_increasing_curves():
    x, y = make_sigmoid_curves(2_000)
    sample = measure_in_peer_python(prepare_gamrs_loop, x=x, y=y[:SAMPLE_CURVE_COUNT])
    lissom_timing = measure_call(
        lambda: lissom.smoothing_spline(x, y, shape="increasing"),
        lambda fit: fit.fitted[:SAMPLE_CURVE_COUNT],
    )
    return extrapolate_loop_time(sample, len(y) / SAMPLE_CURVE_COUNT), lissom_timing


@register_job(
    "Poisson GAM with an increasing smooth, n = 10,000", "mgcv `gam`, no shape ≈", 10, 0.1
)
def compare_increasing_smooth():
    data = make_dose_counts(10_000)
    peer = measure_in_r(
        'gam(y ~ s(x, bs = "cr", k = 20) + s(z, bs = "cr", k = 20), poisson, method = "REML")',
        "fitted(result)",
        "library(mgcv)",
        **data,
    )
    return peer, measure_call(
        lambda: lissom.gam("y ~ s(x, shape='increasing') + s(z)", data, family="poisson"),
        lambda fit: fit.fitted,
    )
