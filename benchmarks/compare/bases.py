"""Bases, and regression on them, beside their peers."""

from functools import partial
from operator import attrgetter

import numpy as np

import lissom

from .. import workloads
from .harness import (
    extrapolate_loop_time,
    measure_call,
    measure_in_peer_python,
    measure_in_r,
    register_job,
)


def make_knots(x, count):
    interior_knots = np.linspace(0, 1, count + 2)[1:-1]
    return interior_knots, np.concatenate([[x.min()] * 4, interior_knots, [x.max()] * 4])


@register_job("Sparse cubic B-spline matrix, n = 1e6, 40 knots", "SciPy `design_matrix`", 12, 1e-12)
def compare_bspline_matrix():
    from scipy.interpolate import BSpline

    x = workloads.make_curve(10**6)[0]
    interior_knots, all_knots = make_knots(x, 40)
    basis = lissom.BSplineBasis(interior_knots, intercept=True)
    peer = measure_call(lambda: BSpline.design_matrix(x, all_knots, 3), attrgetter("data"))
    return peer, measure_call(lambda: basis.fit(x)(x, sparse=True), attrgetter("data"))


@register_job("Regression spline, n = 1e6, 20 knots", "SciPy `make_lsq_spline`", 8, 1e-10)
def compare_regression_spline():
    from scipy.interpolate import make_lsq_spline

    x, y = workloads.make_curve(10**6)
    interior_knots, all_knots = make_knots(x, 20)
    peer = measure_call(lambda: make_lsq_spline(x, y, all_knots, method="norm-eq"), attrgetter("c"))
    basis = lissom.BSplineBasis(interior_knots, intercept=True)
    return peer, measure_call(lambda: lissom.basis_regression(x, y, basis), attrgetter("coef"))


def prepare_glum(matrix, y):
    from glum import GeneralizedLinearRegressor

    model = GeneralizedLinearRegressor(family="binomial", alpha=0)
    return lambda: model.fit(matrix, y), lambda fit: fit.coef_


@register_job("Logistic spline, n = 1e6, 10 knots", "glum, given the matrix", 8, 1e-3)
def compare_logistic_spline():
    x, y = workloads.make_curve(10**6)
    y = 1.0 * (np.random.default_rng(1).logistic(size=len(x)) < y)
    basis = lissom.BSplineBasis(make_knots(x, 10)[0])
    peer = measure_in_peer_python(prepare_glum, matrix=basis.fit(x)(x), y=y)
    return peer, measure_call(
        lambda: lissom.basis_regression(x, y, basis, family="binomial"), lambda fit: fit.coef[1:]
    )


@register_job("2,000 negative binomial curves of 1,500 points", "R `glm.nb` loop", 150, 1e-4)
def compare_count_curves():
    x, counts, size = workloads.make_gene_counts(2000)
    loop = "apply(y, 2, function(counts) coef(MASS::glm.nb(counts ~ B + offset(size))))"
    sample = measure_in_r(
        loop, "result", "B <- splines::ns(x, df = 5)", x=x, y=counts[:50].T, size=size
    )

    def fit_genes():
        return lissom.basis_regression(
            x, counts, lissom.NaturalBasis(df=5), family="negative_binomial", offset=size
        )

    return extrapolate_loop_time(sample, 40), measure_call(fit_genes, lambda fit: fit.coef[:50])


def prepare_gamrs(x, counts):
    from gamrs import CrTerm, Gam

    def fit_curves():
        return [Gam(terms=[CrTerm(0, k=20)], family="poisson").fit(x, y) for y in counts]

    return fit_curves, lambda models: [model.predict(x) for model in models]


@register_job("2,000 Poisson curves of 200 points, 20 coefficients, REML", "gamrs loop", 10, 0.01)
def compare_penalised_counts():
    x, waves = workloads.make_curves(2000)
    counts = np.random.default_rng(1).poisson(np.exp(1.5 + waves)).astype(float)
    sample = measure_in_peer_python(prepare_gamrs, x=x[:, None], counts=counts[:200])

    def fit_counts():
        basis = lissom.NaturalBasis(df=19)
        return lissom.basis_regression(x, counts, basis, family="poisson", lam="reml")

    return extrapolate_loop_time(sample, 10), measure_call(fit_counts, lambda fit: fit.fitted[:200])


def draw_response(family, eta):
    rng, probability = np.random.default_rng(1), 1 / (1 + np.exp(-eta))
    match family:
        case "student_t":
            return eta + rng.standard_t(4, len(eta))
        case "quasi_poisson":
            return rng.poisson(rng.gamma(3 * np.exp(eta)))
        case "tweedie":
            return rng.gamma(rng.poisson(2 * np.exp(eta / 2)), np.exp(eta / 2) / 2)
    return rng.beta(9 * probability, 9 * (1 - probability))


def compare_family(family, r_family):
    a, b = np.random.default_rng(0).random((2, 10_000))
    data = {"a": a, "b": b, "y": draw_response(family, np.sin(6 * a) + 4 * (b - 0.5) ** 2)}
    call = f"gam(y ~ s(a, bs = 'cr') + s(b, bs = 'cr'), {r_family}(), method = 'REML')"
    peer = measure_in_r(call, "fitted(result)", "library(mgcv)", **data)
    return peer, measure_call(
        lambda: lissom.gam("y ~ s(a, k=10) + s(b, k=10)", data, family=family), attrgetter("fitted")
    )


R_FAMILIES = {
    "quasi_poisson": "quasipoisson",
    "quasi_binomial": "quasibinomial",
    "tweedie": "tw",
    "beta": "betar",
    "student_t": "scat",
}
for name, r_name in R_FAMILIES.items():
    register_job(f"GAM of the {name} family, two smooths, n = 10,000", "mgcv `gam`", 10, 1e-3)(
        partial(compare_family, name, r_name)
    )
