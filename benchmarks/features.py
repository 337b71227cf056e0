"""asv benchmarks of peaks, crossings, areas, bands and draws."""

from functools import partial

import numpy as np

import lissom

from . import workloads

METHODS = {
    "spline": (partial(lissom.smoothing_spline, lam=1e-3), 10_000),
    "basis": (partial(lissom.basis_regression, basis=lissom.BSplineBasis(df=12)), 2_000),
    "local": (partial(lissom.local_regression, span=0.2), 200),
}
GRID = np.linspace(0, 1, 200)


class Batch:
    params = [list(METHODS), [1, 2]]
    param_names = ["method", "threads"]

    def setup(self, method, threads):
        fit_curves, curve_count = METHODS[method]
        self.fit = fit_curves(*workloads.make_curves(curve_count), n_jobs=threads)

    def time_peaks(self, method, threads):
        self.fit.find_peaks()

    def time_crossings_with_errors(self, method, threads):
        self.fit.find_crossings(0.5, relative=True).pad(1)

    def time_areas(self, method, threads):
        self.fit.integrate()

    def time_areas_with_errors(self, method, threads):
        self.fit.integrate(0, 1, se=True)

    def time_pointwise_band(self, method, threads):
        self.fit.interval(GRID)

    def time_simultaneous_band(self, method, threads):
        self.fit.interval(GRID, simultaneous=True)

    peakmem_peaks = time_peaks


class OneSpline:
    params = [[100, 10_000, 100_000]]
    param_names = ["points"]

    def setup(self, points):
        self.fit = lissom.smoothing_spline(*workloads.make_curve(points))

    def time_peaks(self, points):
        self.fit.find_peaks()

    def time_draws(self, points):
        self.fit.sample(GRID, 1000, seed=0)
