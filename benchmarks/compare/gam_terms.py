"""Each term type of an additive model beside mgcv's `gam`, at 10,000 rows."""

from functools import partial

import lissom

from ..gam_terms import TERMS, create_formula, make_grouped_data
from .harness import measure_call, measure_in_r, register_job

ROW_COUNT = 10_000
# The libraries sample different thin-plate knots, and rotate the null space of "fs" differently.
APPROXIMATE_TERMS = ("thin plate", "factor smooth")
SMOOTHS = "y ~ " + " + ".join(f"s({name}, bs='cr', k=10)" for name in "abcd")
KNOTS = "c(0, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1)"


def compare_with_gam(r_arguments, formula, **options):
    data = make_grouped_data(ROW_COUNT)
    setup = "library(mgcv); g <- factor(g); h <- factor(h)"
    return (
        measure_in_r(f"gam({r_arguments}, method = 'REML')", "fitted(result)", setup, **data),
        measure_call(lambda: lissom.gam(formula, data, **options), lambda fit: fit.fitted),
    )


def register_term(name, *arguments, **options):
    peer, tolerance = ("mgcv `gam` ≈", 0.03) if name in APPROXIMATE_TERMS else ("mgcv `gam`", 1e-3)
    job = partial(compare_with_gam, *arguments, **options)
    register_job(f"GAM term: {name}, n = {ROW_COUNT:,}", peer, 10, tolerance)(job)


for name, terms in TERMS.items():
    register_term(name, f"y ~ {terms}", create_formula(name))
register_term("null-space penalties", f"{SMOOTHS}, select = TRUE", SMOOTHS, select=True)
register_term(
    "given knots", f"y ~ s(a, bs='cr', k=10), knots = list(a = {KNOTS})", f"y ~ s(a, knots={KNOTS})"
)
