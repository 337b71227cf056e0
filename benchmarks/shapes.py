"""asv benchmarks of fits with a shape or bounds."""

import numpy as np

import lissom

OPTIONS = {
    "increasing": {"shape": "increasing"},
    "convex": {"shape": "convex"},
    "bounds": {"bounds": (0, 1)},
}


def make_sigmoid_curves(curve_count, point_count=200):
    """Noisy logistic curves, whose flat ends make almost every unconstrained fit decrease."""
    x = np.linspace(0, 1, point_count)
    noise = np.random.default_rng(0).normal(0, 0.2, (curve_count, point_count))
    return x, 1 / (1 + np.exp(10 - 20 * x)) + noise


def make_dose_counts(row_count):
    """Counts that are a sigmoid in x and a wave in z."""
    rng = np.random.default_rng(0)
    x, z = rng.random((2, row_count))
    return {"x": x, "z": z, "y": rng.poisson(np.exp(1 / (1 + np.exp(10 - 20 * x)) + np.sin(6 * z)))}


class Batch:
    params = [list(OPTIONS), [1, 2]]
    param_names = ["constraint", "threads"]

    def setup(self, constraint, threads):
        self.x, self.y = make_sigmoid_curves(2_000)

    def time_spline(self, constraint, threads):
        lissom.smoothing_spline(self.x, self.y, n_jobs=threads, **OPTIONS[constraint])

    peakmem_spline = time_spline

    def time_basis_regression(self, constraint, threads):
        basis = lissom.BSplineBasis(df=12)
        lissom.basis_regression(self.x, self.y, basis, n_jobs=threads, **OPTIONS[constraint])


class AdditiveModel:
    params = [[1_000, 10_000, 100_000]]
    param_names = ["rows"]

    def setup(self, rows):
        self.data = make_dose_counts(rows)

    def time_fit(self, rows):
        lissom.gam("y ~ s(x, shape='increasing') + s(z)", self.data, family="poisson")
