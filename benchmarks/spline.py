"""asv benchmarks of smoothing splines."""

import numpy as np

import lissom

from . import workloads


class OneCurve:
    params = [[100, 10_000, 1_000_000], ["uniform", "clustered"], [1e-3, "auto"]]
    param_names = ["points", "spacing", "lam"]

    def setup(self, points, spacing, lam):
        self.x, self.y = workloads.make_curve(points, spacing)

    def time_fit(self, points, spacing, lam):
        lissom.smoothing_spline(self.x, self.y, lam=lam)

    peakmem_fit = time_fit


class Batch:
    params = [[2_000, 20_000], [20, 200], [0.0, 0.2], [1, 2]]
    param_names = ["curves", "points", "missing", "threads"]

    def setup(self, curves, points, missing, threads):
        self.x, self.y = workloads.make_curves(curves, points, missing)

    def time_fit(self, curves, points, missing, threads):
        lissom.smoothing_spline(self.x, self.y, n_jobs=threads)

    peakmem_fit = time_fit


class Groups:
    def setup(self):
        self.x, self.y, self.key = workloads.make_groups(20_000)

    def time_fit(self):
        lissom.smoothing_spline(self.x, self.y, by=self.key)


class Predict:
    def setup(self):
        self.fit = lissom.smoothing_spline(*workloads.make_curve(1000))
        self.points = np.random.default_rng(0).random(1_000_000)

    def time_values(self):
        self.fit(self.points)

    def time_intervals(self):
        self.fit.interval(self.points)


def timeraw_import():
    return "import lissom", "import numpy"
