"""asv benchmarks of bases, and of regression on them."""

import numpy as np
import scipy.sparse

import lissom

from . import workloads


class Matrix:
    params = [[1_000, 1_000_000], [False, True]]
    param_names = ["points", "sparse"]

    def setup(self, points, sparse):
        self.x = np.random.default_rng(0).random(points)
        self.basis = lissom.BSplineBasis(df=20).fit(self.x)

    def time_bsplines(self, points, sparse):
        self.basis(self.x, sparse=sparse)


class OneCurve:
    params = [[100, 1_000_000], ["gaussian", "binomial"], [0, "reml"]]
    param_names = ["points", "family", "lam"]

    def setup(self, points, family, lam):
        self.x, y = workloads.make_curve(points)
        self.y = np.random.default_rng(1).logistic(size=points) < y

    def time_fit(self, points, family, lam):
        lissom.basis_regression(self.x, self.y, lissom.NaturalBasis(df=8), family=family, lam=lam)

    peakmem_fit = time_fit


class PenalisedSpline:
    params = [[100, 1000]]
    param_names = ["df"]

    def setup(self, df):
        self.x, self.y = workloads.make_curve(10_000)

    def time_fit(self, df):
        return lissom.basis_regression(self.x, self.y, lissom.BSplineBasis(df=df), lam="reml").df


class PenalisedCounts:
    params = [["poisson", "quasi_poisson", "negative_binomial", "tweedie"]]
    param_names = ["family"]

    def setup(self, family):
        self.x, waves = workloads.make_curves(500)
        self.counts = np.random.default_rng(1).poisson(np.exp(1.5 + waves))

    def time_fit(self, family):
        basis = lissom.NaturalBasis(df=19)
        lissom.basis_regression(self.x, self.counts, basis, family=family, lam="reml")


class Genes:
    params = [[1, 2]]
    param_names = ["threads"]

    def setup(self, threads):
        self.time, counts, self.size = workloads.make_gene_counts(1000)
        self.counts = scipy.sparse.csr_array(counts)

    def time_fit_and_test(self, threads):
        options = {"family": "negative_binomial", "offset": self.size, "n_jobs": threads}
        return lissom.basis_regression(
            self.time, self.counts, lissom.NaturalBasis(df=5), **options
        ).p_value

    peakmem_fit_and_test = time_fit_and_test
