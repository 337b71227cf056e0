"""asv benchmarks of the term types of additive models."""

import numpy as np

import lissom

from . import workloads

# Both lissom and mgcv read these as the same model.
TERMS = {
    "thin plate": "s(a, b, k=30)",
    "interaction": "s(a, bs='cr', k=10) + s(b, bs='cr', k=10) + ti(a, b)",
    "three-way tensor": "te(a, b, c)",
    "factor smooth": "s(a, bs='cr', k=10) + s(b, g, bs='fs', xt='cr', k=5)",
    "random slopes": "s(a, bs='cr', k=10) + s(g, bs='re') + s(g, b, bs='re')",
    "nested effects": "s(a, bs='cr', k=10) + s(g, bs='re') + s(g, h, bs='re')",
}


def make_grouped_data(row_count, level_count=30):
    """`make_additive_data` with an interaction, and with effects of two factors."""
    data, rng = workloads.make_additive_data(row_count), np.random.default_rng(1)
    g, h = rng.integers(level_count, size=row_count), rng.integers(3, size=row_count)
    effects = rng.normal(0, 0.3, (level_count, 6))
    curves = effects[g, 3] + effects[g, 4] * data["b"] + effects[g, 5] * np.sin(5 * data["b"])
    y = data["y"] + np.sin(4 * data["a"] * data["b"]) + effects[g, h] + curves
    return data | {"g": g, "h": h, "y": y}


def create_formula(name):
    """The factors are stored as integers, so the formula converts them."""
    return "y ~ " + TERMS[name].replace("g,", "factor(g),").replace("h,", "factor(h),")


class TermTypes:
    params = list(TERMS)
    param_names = ["term"]

    def setup(self, term):
        self.data = make_grouped_data(10_000)

    def time_fit(self, term):
        lissom.gam(create_formula(term), self.data)


class RandomCurves:
    params = [1_000, 10_000]
    param_names = ["levels"]

    def setup(self, levels):
        self.data = make_grouped_data(20 * levels, levels)

    def time_fit(self, levels):
        lissom.gam("y ~ s(b) + fs(b, g)", self.data)

    peakmem_fit = time_fit
