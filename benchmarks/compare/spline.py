"""Smoothing splines beside their peers."""

from functools import partial
from operator import attrgetter

import numpy as np

import lissom

from .. import workloads
from .harness import measure_call, measure_in_r, register_job

get_fitted = attrgetter("fitted")
SAMPLE_CURVE_COUNT = 1000  # curves that gamfit is timed on


def compare_with_r(n):
    x, y = workloads.make_curve(n)
    peer = measure_in_r("smooth.spline(x, y)", "predict(result, x)$y", x=x, y=y)
    return peer, measure_call(lambda: lissom.smoothing_spline(x, y), get_fitted)


register_job("Spline, automatic λ, n = 100", "R `smooth.spline` ≈", 12, 0.1)(
    partial(compare_with_r, 100)
)
register_job("Spline, automatic λ, n = 1e4", "R `smooth.spline` ≈", 25, 0.01)(
    partial(compare_with_r, 10_000)
)


@register_job("Spline, automatic λ, n = 1e6", "scatter-smooth ≈", 35, 0.01)
def compare_long_spline():
    from scatter_smooth import SplineSmoother

    x, y = workloads.make_curve(1_000_000)

    def peer():
        smoother = SplineSmoother(x)
        smoother.solve_gcv(y)
        return smoother

    return measure_call(peer, lambda s: s.predict(x)), measure_call(
        lambda: lissom.smoothing_spline(x, y), get_fitted
    )


@register_job("Spline, fixed λ, n = 1e6", "scatter-smooth ≈", 12, 0.01)
def compare_long_fixed_spline():
    from scatter_smooth import SplineSmoother

    x, y = workloads.make_curve(1_000_000)

    def peer():
        smoother = SplineSmoother(x, lamval=1.0)
        smoother.smooth(y)
        return smoother

    lissom_timing = measure_call(lambda: lissom.smoothing_spline(x, y, lam=1.0), get_fitted)
    return measure_call(peer, lambda s: s.predict(x)), lissom_timing


def measure_gamfit(x, y, sizes, curve_count):
    """gamfit uses every core itself, so its sample is scaled up by the number of curves."""
    from gamfit.reml import gaussian_reml_fit_positions_batched as fit

    starts = np.concatenate([[0], np.cumsum(sizes)]).astype(np.uintp)
    sample = measure_call(lambda: fit(x, y[:, None], starts), lambda result: result["fitted"])
    return sample._replace(seconds=sample.seconds * curve_count / len(sizes))


def compare_batch(missing):
    x, y = workloads.make_curves(100_000, missing=missing)
    observed = ~np.isnan(y[:SAMPLE_CURVE_COUNT])
    rows = np.broadcast_to(x, observed.shape)[observed], y[:SAMPLE_CURVE_COUNT][observed]
    lissom_timing = measure_call(
        lambda: lissom.smoothing_spline(x, y), lambda fit: fit.fitted[:SAMPLE_CURVE_COUNT][observed]
    )
    return measure_gamfit(*rows, observed.sum(axis=1), len(y)), lissom_timing


register_job("100,000 splines of 200 points, λ for each", "gamfit ≈", 30, 0.2)(
    partial(compare_batch, 0.0)
)
register_job("100,000 splines, 20% missing, λ for each", "gamfit ≈", 15, 0.2)(
    partial(compare_batch, 0.2)
)


@register_job("100,000 splines, fixed λ", "SciPy `make_smoothing_spline`", 12, 1e-6)
def compare_fixed_batch():
    from scipy.interpolate import make_smoothing_spline

    x, y = workloads.make_curves(100_000)
    peer = measure_call(
        lambda: make_smoothing_spline(x, y, lam=1e-4, axis=1), lambda s: s(x)[:SAMPLE_CURVE_COUNT]
    )
    lissom_timing = measure_call(
        lambda: lissom.smoothing_spline(x, y, lam=1e-4), lambda fit: fit.fitted[:SAMPLE_CURVE_COUNT]
    )
    return peer, lissom_timing


@register_job("20,000 splines in groups of 20–200 rows", "gamfit ≈", 20, 0.2)
def compare_groups():
    x, y, key = workloads.make_groups(20_000)
    sample = key < SAMPLE_CURVE_COUNT
    lissom_timing = measure_call(
        lambda: lissom.smoothing_spline(x, y, by=key), lambda fit: fit.fitted[sample]
    )
    return measure_gamfit(x[sample], y[sample], np.bincount(key[sample]), 20_000), lissom_timing


@register_job("Spline of 1,000 knots at 1e6 unsorted points", "SciPy `PPoly`", 30, 1e-12)
def compare_prediction():
    fit = lissom.smoothing_spline(*workloads.make_curve(1000))
    points, pieces = np.random.default_rng(1).random(1_000_000), fit.to_scipy()
    return measure_call(lambda: pieces(points)), measure_call(lambda: fit(points))
