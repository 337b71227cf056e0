"""Time every public call at three sizes and on extreme batch shapes, and print a Markdown table.

Run `python -m benchmarks.survey.calls [keywords]`. A method is timed on a new fit, less that fit,
so it pays for all that it computes on first use.
"""

import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np

import lissom

from .. import workloads
from ..compare.harness import format_duration

SIZES = (30, 3_000, 300_000)
SPLINES = lissom.BSplineBasis(df=6)
KERNELS = ("epanechnikov", "biweight", "triangular", "uniform", "gaussian")
FAMILIES = ("binomial", "poisson", "gamma", "negative_binomial")
CURVES = {
    "spline": lissom.smoothing_spline,
    "spline, df": partial(lissom.smoothing_spline, df=5),
    "local": lissom.local_regression,
    "local, span": partial(lissom.local_regression, span=0.5),
    "basis": partial(lissom.basis_regression, basis=SPLINES),
    "basis, REML": partial(lissom.basis_regression, basis=SPLINES, lam="reml"),
}


def measure_best_time(call, prepare=tuple):
    times, start_time = [], time.perf_counter()
    while len(times) < 2 or time.perf_counter() - start_time < 0.2:
        arguments = prepare()
        start = time.perf_counter()
        call(*arguments)
        times.append(time.perf_counter() - start)
        if times[-1] > 2:
            break
    return min(times)


def simulate_response(family, eta):
    rng, mean = np.random.default_rng(1), np.exp(eta)
    return {
        "binomial": rng.random(len(eta)) < mean / (1 + mean),
        "poisson": rng.poisson(mean),
        "gamma": rng.gamma(3, mean / 3),
        "negative_binomial": rng.poisson(rng.gamma(2, mean)),
    }[family]


def generate_method_calls(name, fit, methods, directory):
    """The fit with its values, which some methods compute lazily; then each method."""
    path = Path(directory, "fit")
    methods |= {"summary": lambda f: f.summary(), "table": lambda f: f.table()}
    yield name, lambda: fit().fitted
    for method, call in (methods | {"save": lambda f: f.save(path)}).items():
        yield f"{name}: {method}", call, lambda: [fit()]
    yield f"{name}: load", lambda _: lissom.load(path), lambda: [fit().save(path)]


def generate_curve_calls(n, directory):
    import pandas as pd
    import polars as pl

    x, y = workloads.make_curve(n)
    points = np.random.default_rng(2).permutation(x)
    methods = {
        "predict": lambda f: f(points),
        "slope": lambda f: f(points, 1),
        "se": lambda f: f.se(points),
        "interval": lambda f: f.interval(points),
        "leverage": lambda f: f.leverage,
    }
    for name in ("spline", "local, span", "basis"):
        yield from generate_method_calls(
            name, partial(CURVES[name], x, y), dict(methods), directory
        )
    fits = {name: partial(CURVES[name], x, y) for name in ("spline, df", "local", "basis, REML")}
    spline, local = partial(lissom.smoothing_spline, x, y), partial(lissom.local_regression, x, y)
    fits |= {f"spline, {lam}": partial(spline, lam=lam) for lam in ("gcv", "reml", 1e-3)}
    fits |= {"spline, robust": partial(spline, robust_iterations=3)}
    fits |= {"local, robust": partial(local, robust_iterations=3)}
    fits |= {"local, quadratic": partial(local, span=0.5, degree=2)}
    fits |= {f"local, {k}": partial(local, bandwidth=0.1, kernel=k) for k in KERNELS}
    fits |= {"local, gaussian by LOOCV": partial(local, kernel="gaussian")}
    for family in FAMILIES:
        fit = partial(lissom.basis_regression, x, simulate_response(family, np.sin(6 * x)), SPLINES)
        fits[f"basis, {family}"] = partial(fit, family=family)
        fits[f"basis, {family}, REML"] = partial(fit, family=family, lam="reml")
    forms = {
        "pandas": pd.DataFrame({"x": x, "y": y}),
        "polars": pl.DataFrame({"x": x, "y": y}),
        "dates": {"x": (1e9 * x).astype("M8[s]"), "y": y},
        "unsorted": {"x": points, "y": y[np.searchsorted(x, points)]},
    }
    fits |= {f"spline, {k}": partial(CURVES["spline"], "x", "y", data=v) for k, v in forms.items()}
    yield from ((name, lambda fit=fit: fit().fitted) for name, fit in fits.items())
    yield "spline: to_scipy", lambda f: f.to_scipy(), lambda: [spline()]
    powers = [lissom.PolynomialBasis(degree) for degree in range(1, 6)]
    yield "select_basis", partial(lissom.select_basis, x, y, powers)
    yield "select_basis, 10 folds", partial(lissom.select_basis, x, y, powers, cv=10)
    yield "anova", lissom.anova, lambda: [lissom.basis_regression(x, y, basis) for basis in powers]
    others = lissom.NaturalBasis(df=6), lissom.TruncatedPowerBasis(df=6), lissom.StepBasis(6)
    for basis in (SPLINES, powers[-1], *others):
        yield f"{type(basis).__name__} matrix", lambda basis=basis: basis.fit(points)(points)


def generate_model_calls(n, directory):
    data = workloads.make_additive_data(n)
    data["g"] = np.resize(np.array(list("abc"), object), n)
    methods = {"predict": lambda f: f.predict(data), "interval": lambda f: f.interval(data)}
    formula = "y ~ s(a, k=10) + s(b, k=10)"
    yield from generate_method_calls("gam", partial(lissom.gam, formula, data), methods, directory)
    for terms in ("te(a, b)", "s(a, by=g)", "s(a) + re(g)", "s(a, period=1)", "ns(a, 4) * g"):
        yield f"gam, {terms}", partial(lissom.gam, f"y ~ {terms}", data)
    yield "gam, GCV", partial(lissom.gam, formula, data, method="gcv")
    for family in FAMILIES:
        counts = data | {"y": simulate_response(family, np.sin(6 * data["a"]))}
        yield f"gam, {family}", partial(lissom.gam, formula, counts, family=family)
    x, y = workloads.make_linear_data(n, 20)
    for fit in (lissom.ols, lissom.ridge, lissom.lasso):
        methods = {"predict": lambda f: f.predict(x)}
        methods |= {} if fit is lissom.lasso else {"interval": lambda f: f.interval(x)}
        yield from generate_method_calls(fit.__name__, partial(fit, x, y), methods, directory)


def generate_batch_calls(shape, directory):
    if shape == "uneven groups":
        rng = np.random.default_rng(0)
        key = rng.permutation(np.arange(5000).repeat(5 + 500_000 // np.arange(1, 5001) ** 2))
        x = rng.random(len(key))
        y, options = np.sin(6 * x) + rng.standard_normal(len(x)), {"by": key}
    else:
        (x, y), options = workloads.make_curves(*shape), {}
    grid = np.linspace(0, 1, 12)
    methods = {"predict": lambda f: f(grid), "se": lambda f: f.se(grid)}
    for name, fit in CURVES.items():
        if name in ("spline", "local, span", "basis"):
            yield from generate_method_calls(
                name, partial(fit, x, y, **options), dict(methods), directory
            )
        else:
            yield name, lambda fit=fit: fit(x, y, **options).fitted


def print_table(calls, columns, keywords):
    print("\n| Call |", " | ".join(map(str, columns)), "|\n|---|" + "--:|" * len(columns))
    with tempfile.TemporaryDirectory() as directory:
        for row in zip(*(calls(column, directory) for column in columns), strict=True):
            if all(word in f"{calls.__name__} {row[0][0]}" for word in keywords):
                times = (format_duration(measure_best_time(*timed)) for _, *timed in row)
                print(f"| {row[0][0]} |", " | ".join(times), "|", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", lissom.FitWarning)
    print_table(generate_curve_calls, SIZES, sys.argv[1:])
    print_table(generate_model_calls, SIZES, sys.argv[1:])
    print_table(generate_batch_calls, [(10**6, 12), (10, 10**6), "uneven groups"], sys.argv[1:])
