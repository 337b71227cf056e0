"""asv benchmarks of `cutoff`, `pooled` and `max_gap`."""

import lissom

from . import workloads

OPTIONS = {"cutoff": {"cutoff": 0.2}, "pooled": {"pooled": True}, "max_gap": {"max_gap": 0.02}}


class Batch:
    params = [list(OPTIONS), [1, 2]]
    param_names = ["option", "threads"]

    def setup(self, option, threads):
        self.x, self.y = workloads.make_curves(10_000, 200, 0.2)

    def time_fit_and_predict(self, option, threads):
        lissom.smoothing_spline(self.x, self.y, n_jobs=threads, **OPTIONS[option])(self.x)

    peakmem_fit_and_predict = time_fit_and_predict
