"""asv benchmarks of expectiles, quantiles and baselines."""

import numpy as np

import lissom

from . import workloads


def make_spectra(curve_count):
    rng, x = np.random.default_rng(0), np.arange(1_000.0)
    y = np.sin(x / 300) + rng.normal(0, 0.02, (curve_count, x.size))
    for centres in rng.uniform(50, 950, (8, curve_count, 1)):
        y += np.exp(-(((x - centres) / 6) ** 2))
    return x, y


class Levels:
    params = [["expectile", "quantile"], [200, 2_000]]
    param_names = ["loss", "points"]

    def setup(self, loss, points):
        self.x, self.y = workloads.make_curves(2_000, points)

    def time_fit(self, loss, points):
        lissom.smoothing_spline(self.x, self.y, **{loss: 0.9})

    peakmem_fit = time_fit


class Baselines:
    params = [["arpls", "asls", "airpls"], [1e5, None]]
    param_names = ["method", "lam"]

    def setup(self, method, lam):
        self.x, self.y = make_spectra(4_000)

    def time_fit(self, method, lam):
        lissom.fit_baseline(self.x, self.y, method, lam=lam)

    peakmem_fit = time_fit
