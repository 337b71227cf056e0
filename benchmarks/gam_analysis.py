"""asv benchmarks of what follows the fit of an additive model."""

import io
import pickle

import numpy as np

import lissom

from . import workloads


class Analysis:
    params = ["gaussian", "binomial"]
    param_names = ["family"]

    def setup(self, family):
        self.data = workloads.make_additive_data(10_000, family == "binomial")
        self.fit = lissom.gam("y ~ s(a) + s(b) + te(c, d)", self.data, family=family)

    def time_check(self, family):
        self.fit.check_fit().summary()

    def time_design_matrix(self, family):
        self.fit.build_design_matrix(self.data)

    def time_draws(self, family):
        self.fit.sample(self.data, 100, seed=0)

    def time_prediction_intervals(self, family):
        self.fit.interval(self.data, kind="prediction")

    def time_simultaneous_derivative(self, family):
        self.fit.partial("s(a)", nu=1, simultaneous=True)


class RandomLevels:
    params = [1_000, 100_000]
    param_names = ["levels"]

    def setup(self, levels):
        rng, group = np.random.default_rng(0), np.arange(3 * levels) % levels
        x = rng.random(len(group))
        y = rng.normal(np.sin(6 * x) + rng.normal(size=levels)[group])
        self.fit = lissom.gam("y ~ s(x) + re(g)", {"x": x, "g": group, "y": y})
        self.pickled = pickle.dumps(self.fit)

    def time_load_and_summary(self, levels):
        pickle.loads(self.pickled).summary()  # a new copy has no cached statistics

    peakmem_load_and_summary = time_load_and_summary

    def time_interval_of_one_row(self, levels):
        self.fit.interval({"x": 0.5, "g": 7})

    def track_file_size(self, levels):
        self.fit.save(file := io.BytesIO())
        return len(file.getvalue())

    track_file_size.unit = "bytes"


class LinearTerms:
    params = [50, 500]
    param_names = ["terms"]

    def setup(self, terms):
        names = ["y", *(f"x{index}" for index in range(terms))]
        columns = np.random.default_rng(0).normal(size=(len(names), 5000))
        self.data = dict(zip(names, columns, strict=True))
        self.fit = lissom.gam("y ~ " + " + ".join(names[1:]), self.data)

    def time_intervals(self, terms):
        self.fit.interval(self.data)
