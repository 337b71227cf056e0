"""Local regression beside its peers. lissom's times include reading the fitted values."""

from functools import partial
from operator import attrgetter

import numpy as np

import lissom

from .. import workloads
from .harness import extrapolate_loop_time, measure_call, measure_in_r, register_job


def fit_lowess(x, y):
    return lissom.local_regression(x, y, span=0.15, robust_iterations=3).fitted


@register_job("LOWESS, 3 reweightings, n = 100", "R `lowess`", 2, 1e-2)
def compare_short_lowess():
    x, y = workloads.make_curve(100)
    return measure_in_r("lowess(x, y, 0.15)", "result$y", x=x, y=y), measure_call(
        lambda: fit_lowess(x, y)
    )


def compare_with_fastlowess(n, delta):
    from fastlowess import Lowess

    x, y = workloads.make_curve(n)
    model = Lowess(0.15, delta=delta, boundary_policy="noboundary", scaling_method="mar")
    return measure_call(lambda: model.fit(x, y), attrgetter("y")), measure_call(
        lambda: fit_lowess(x, y)
    )


register_job("LOWESS, n = 20,000", "fastlowess, `delta=0`", 300, 1e-5)(
    partial(compare_with_fastlowess, 20_000, 0)
)
register_job("LOWESS, n = 1e6", "fastlowess, `delta=0.01` ≈", 2, 1e-2)(
    partial(compare_with_fastlowess, 10**6, 0.01)
)


@register_job("Local quadratic with standard errors, n = 5,000", "fastloess ≈", 80, 0.02)
def compare_local_quadratic():
    from fastloess import Loess

    x, y = workloads.make_curve(5000)
    model = Loess(
        0.3, iterations=0, degree="quadratic", boundary_policy="noboundary", outputs=["se"]
    )

    def fit_with_errors():
        fit = lissom.local_regression(x, y, span=0.3, degree=2)
        return fit.fitted, fit.se(x)

    return measure_call(lambda: model.fit(x, y), attrgetter("y")), measure_call(
        fit_with_errors, lambda both: both[0]
    )


@register_job("Gaussian kernel, n = 1e6, at 401 points", "R `KernSmooth::locpoly` ≈", 3, 1e-3)
def compare_gaussian_kernel():
    x, y = workloads.make_curve(10**6)
    points = np.linspace(x[0], x[-1], 401)
    peer = measure_in_r(
        "KernSmooth::locpoly(x, y, degree = 1, bandwidth = 0.02)", "result$y", x=x, y=y
    )
    return peer, measure_call(
        lambda: lissom.local_regression(x, y, kernel="gaussian", bandwidth=0.02)(points)
    )


@register_job("20,000 LOWESS curves of 200 points", "R `lowess` loop ≈", 20, 1e-2)
def compare_lowess_batch():
    x, y = workloads.make_curves(20_000)
    loop = "vapply(seq_len(ncol(y)), function(j) lowess(x, y[, j], 0.15)$y, x)"
    peer = extrapolate_loop_time(measure_in_r(loop, "result", x=x, y=y[:1000].T), 20)
    return peer, measure_call(lambda: fit_lowess(x, y), lambda values: values[:1000])
