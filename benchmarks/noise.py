"""asv benchmarks of periodic splines, and of splines for AR(1) noise."""

import numpy as np
from scipy.signal import lfilter

import lissom

from . import workloads

OPTIONS = {"plain": {}, "periodic": {"period": 1.01}, "ar1": {"correlation": "ar1"}}


def make_correlated_curves(curve_count, rho, point_count=200):
    """Waves of many frequencies on evenly spaced x, with AR(1) noise."""
    rng = np.random.default_rng(0)
    x = np.linspace(0, 1, point_count)
    noise = lfilter([0.2], [1, -rho], rng.standard_normal((curve_count, point_count)))
    return x, np.sin(rng.uniform(2, 12, (curve_count, 1)) * x) + noise


def make_series_data(row_count):
    """A trend, a predictor and AR(1) noise."""
    (t, (y,)), x = (
        make_correlated_curves(1, 0.6, row_count),
        np.random.default_rng(1).random(row_count),
    )
    return {"t": t, "x": x, "y": y + np.sin(6 * x)}


class Batch:
    params = [list(OPTIONS), [0.0, 0.2], [1, 2]]
    param_names = ["model", "missing", "threads"]

    def setup(self, model, missing, threads):
        self.x, self.y = workloads.make_curves(2_000, 200, missing)

    def time_fit(self, model, missing, threads):
        lissom.smoothing_spline(self.x, self.y, n_jobs=threads, **OPTIONS[model])

    peakmem_fit = time_fit


class OneCurve:
    params = [list(OPTIONS), [100, 10_000, 100_000]]
    param_names = ["model", "points"]

    def setup(self, model, points):
        self.x, self.y = workloads.make_curve(points)

    def time_fit(self, model, points):
        lissom.smoothing_spline(self.x, self.y, **OPTIONS[model])

    def time_fit_and_intervals(self, model, points):
        lissom.smoothing_spline(self.x, self.y, **OPTIONS[model]).interval(self.x)


class AdditiveModel:
    params = [[1_000, 10_000, 100_000]]
    param_names = ["rows"]

    def setup(self, rows):
        self.data = make_series_data(rows)

    def time_fit_and_summary(self, rows):
        lissom.gam("y ~ s(t) + s(x)", self.data, correlation="ar1").summary()
