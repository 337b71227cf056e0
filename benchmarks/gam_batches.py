"""asv benchmarks of additive models for many responses or groups."""

import numpy as np
from scipy.sparse import csr_array

import lissom

from . import workloads


class Responses:
    params = [["gaussian", "negative_binomial"], [1, 2]]
    param_names = ["family", "threads"]

    def setup(self, family, threads):
        time, counts, log_size = workloads.make_gene_counts(500)
        self.cells, self.counts = {"time": time, "log_size": log_size}, csr_array(counts.T)

    def time_fit(self, family, threads):
        options = {"family": family, "offset": "log_size", "n_jobs": threads}
        lissom.gam("~ s(time, k=10)", self.cells, y=self.counts, **options)

    peakmem_fit = time_fit


class Groups:
    def setup(self):
        self.data = workloads.make_additive_data(100_000) | {"device": np.arange(100_000) % 200}

    def time_fit(self):
        lissom.gam("y ~ s(a) + s(b)", self.data, by="device")
