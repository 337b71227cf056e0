"""asv benchmarks of linear models."""

import numpy as np
from scipy.sparse import random_array

import lissom

from . import workloads


def make_logistic_data(n, p):
    """The columns of `make_linear_data`, and the sign of its response."""
    x, y = workloads.make_linear_data(n, p)
    return x, 1.0 * (y > 0)


class Tuned:
    params = [["ols", "ridge", "lasso"], [(100, 10), (50_000, 180)], [1, 2]]
    param_names = ["method", "shape", "threads"]

    def setup(self, method, shape, threads):
        self.x, self.y = workloads.make_linear_data(*shape)

    def time_fit(self, method, shape, threads):
        getattr(lissom, method)(self.x, self.y, n_jobs=threads)

    peakmem_fit = time_fit


class Wide:
    params = ["ridge", "lasso"]
    param_names = ["method"]

    def setup(self, method):
        self.x, self.y = workloads.make_linear_data(300, 5000)

    def time_fit(self, method):
        getattr(lissom, method)(self.x, self.y)


class WideReport:
    def setup(self):
        self.x, self.y = workloads.make_linear_data(100, 12_000)

    def time_summary(self):
        lissom.ridge(self.x, self.y).summary()

    peakmem_summary = time_summary


class Logistic:
    params = [[1, 0.5, 0], [(300, 20), (30_000, 150), (200, 2000)]]
    param_names = ["l1_ratio", "shape"]

    def setup(self, l1_ratio, shape):
        self.x, self.y = make_logistic_data(*shape)

    def time_fit(self, l1_ratio, shape):
        lissom.lasso(self.x, self.y, family="binomial", l1_ratio=l1_ratio)


class Sparse:
    def setup(self):
        self.x = random_array((20_000, 20_000), density=1e-3, format="csr", rng=0)
        self.y = self.x[:, :400].sum(axis=1) + np.random.default_rng(0).standard_normal(20_000)

    def time_lasso(self):
        lissom.lasso(self.x, self.y)

    peakmem_lasso = time_lasso


class Gaps:
    params = [300, 3000]
    param_names = ["responses"]

    def setup(self, responses):
        rng = np.random.default_rng(0)
        self.x, self.y = rng.standard_normal((1000, 5)), rng.standard_normal((1000, responses))
        self.y[rng.random(self.y.shape) < 0.05] = np.nan

    def time_ols(self, responses):
        lissom.ols(self.x, self.y)
