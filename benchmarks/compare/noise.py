"""Periodic splines, and fits with AR(1) noise, beside their peers."""

from functools import partial

import lissom

from .. import workloads
from ..noise import make_correlated_curves, make_series_data
from .harness import extrapolate_loop_time, measure_call, measure_in_r, register_job

SAMPLE_CURVE_COUNT = 50  # curves that mgcv is timed on


@register_job("2,000 curves with AR(1) noise", "mgcv `bam` loop, `rho` given ≈", 30, 0.1)
def compare_correlated_curves():
    x, y = make_correlated_curves(2_000, rho=0.6)
    sample = measure_in_r(
        'apply(y, 1, function(v) fitted(bam(v ~ s(x, bs = "cr", k = 20), rho = 0.6)))',
        "result",
        "library(mgcv)",
        x=x,
        y=y[:SAMPLE_CURVE_COUNT],
    )
    lissom_timing = measure_call(
        lambda: lissom.smoothing_spline(x, y, correlation="ar1"),
        lambda fit: fit.fitted[:SAMPLE_CURVE_COUNT],
    )
    return extrapolate_loop_time(sample, len(y) / SAMPLE_CURVE_COUNT), lissom_timing


def compare_with_plain_spline(make_data):
    """The period leaves a gap between the last x and the first, so the two fits are similar."""
    x, y = make_data()
    return (
        measure_call(partial(lissom.smoothing_spline, x, y, period=period), lambda fit: fit.fitted)
        for period in (None, 1.5)
    )


for name, make_data in {
    "20,000 periodic splines": partial(workloads.make_curves, 20_000),
    "Periodic spline, n = 1e5": partial(workloads.make_curve, 100_000),
}.items():
    register_job(name, "lissom without `period` ≈", 0.33, 0.1)(
        partial(compare_with_plain_spline, make_data)
    )


@register_job("GAM with AR(1) errors, n = 10,000", "mgcv `gam`, independent errors ≈", 10, 0.2)
def compare_correlated_gam():
    """`gam` has no correlation. `bam` needs rho, and `gamm` is dense in the rows of a series."""
    data = make_series_data(10_000)
    peer = measure_in_r(
        'gam(y ~ s(t, bs = "cr", k = 20) + s(x, bs = "cr", k = 20), method = "REML")',
        "fitted(result)",
        "library(mgcv)",
        **data,
    )
    fit_model = partial(lissom.gam, "y ~ s(t) + s(x)", data, correlation="ar1")
    return peer, measure_call(fit_model, lambda fit: fit.fitted)
