"""asv benchmarks of local regression."""

import lissom

from . import workloads


class OneCurve:
    params = [[100, 10_000, 1_000_000], ["uniform", "clustered", "tied"], ["tricube", "gaussian"]]
    param_names = ["points", "spacing", "kernel"]

    def setup(self, points, spacing, kernel):
        self.x, self.y = workloads.make_curve(points, spacing)

    def time_fit(self, points, spacing, kernel):
        return lissom.local_regression(self.x, self.y, span=0.15, kernel=kernel).fitted

    peakmem_fit = time_fit


class Inference:
    def setup(self):
        self.x, self.y = workloads.make_curve(50_000)

    def time_automatic_span(self):
        return lissom.local_regression(self.x, self.y).fitted

    def time_standard_errors(self):
        lissom.local_regression(self.x, self.y, span=0.3, degree=2).se(self.x)

    peakmem_standard_errors = time_standard_errors


class Batch:
    params = [[2_000, 20_000], [0.0, 0.2], [1, 2]]
    param_names = ["curves", "missing", "threads"]

    def setup(self, curves, missing, threads):
        self.x, self.y = workloads.make_curves(curves, missing=missing)

    def time_lowess(self, curves, missing, threads):
        fit = lissom.local_regression(
            self.x, self.y, span=0.15, robust_iterations=3, n_jobs=threads
        )
        return fit.fitted

    peakmem_lowess = time_lowess
