"""Peaks beside SciPy's loop, and a simultaneous band beside a pointwise one."""

import numpy as np

import lissom

from .. import workloads
from .harness import extrapolate_loop_time, measure_call, register_job

CURVE_COUNT, SAMPLE_CURVE_COUNT = 10_000, 1000


@register_job("Peaks of 10,000 curves, with the fit", "SciPy `roots` loop, with no fit", 10, 1e-9)
def compare_peaks():
    x, y = workloads.make_curves(CURVE_COUNT)
    sample = lissom.smoothing_spline(x, y[:SAMPLE_CURVE_COUNT], lam=1e-3, extrapolate="nan")
    splines = [curve.to_scipy() for curve in sample]

    def select_maxima(all_roots):
        pairs = zip(splines, map(np.sort, all_roots), strict=True)
        return np.concatenate([roots[spline(roots, 2) < 0] for spline, roots in pairs])

    peer = measure_call(lambda: [spline.derivative().roots() for spline in splines], select_maxima)
    return extrapolate_loop_time(peer, CURVE_COUNT / SAMPLE_CURVE_COUNT), measure_call(
        lambda: lissom.smoothing_spline(x, y, lam=1e-3).find_peaks(),
        lambda peaks: peaks.x[peaks.curve_index < SAMPLE_CURVE_COUNT],
    )


@register_job("Simultaneous bands of 10,000 splines", "lissom's pointwise bands", 0.5, 1e-9)
def compare_bands():
    x, y = workloads.make_curves(CURVE_COUNT)
    fit = lissom.smoothing_spline(x, y)
    return tuple(
        measure_call(lambda s=simultaneous: fit.interval(x, simultaneous=s), sum)
        for simultaneous in (False, True)
    )
