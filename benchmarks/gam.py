"""asv benchmarks of additive models."""

import numpy as np

import lissom

from . import workloads


class FourSmooths:
    params = [[1_000, 1_000_000], ["gaussian", "binomial"], [1, 2]]
    param_names = ["rows", "family", "threads"]

    def setup(self, rows, family, threads):
        self.data = workloads.make_additive_data(rows, family == "binomial")

    def time_fit(self, rows, family, threads):
        lissom.gam("y ~ s(a) + s(b) + s(c) + s(d)", self.data, family=family, n_jobs=threads)

    peakmem_fit = time_fit


class Surface:
    def setup(self):
        self.data = workloads.make_additive_data(100_000)
        self.fit = lissom.gam("y ~ te(a, b) + s(c)", self.data)

    def time_fit(self):
        lissom.gam("y ~ te(a, b) + s(c)", self.data)

    def time_intervals(self):
        self.fit.interval(self.data)


class RandomIntercepts:
    params = [[1_000, 100_000]]
    param_names = ["levels"]

    def setup(self, levels):
        self.data = workloads.make_additive_data(10 * levels)
        self.data["site"] = np.arange(10 * levels) % levels
        self.data["y"] += np.cos(self.data["site"])

    def time_fit_and_summary(self, levels):
        lissom.gam("y ~ s(a) + re(site)", self.data).summary()

    peakmem_fit_and_summary = time_fit_and_summary
