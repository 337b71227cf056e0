"""Simulate the level and the power of the tests, for the tables in docs/inference.md.

Run `python -m benchmarks.survey.calibration curves|gam|power DRAW_COUNT`. It uses only the public
API, so it also measures an older version.
"""

import sys
import warnings

import numpy as np

import lissom
from lissom import BSplineBasis, NaturalBasis, PolynomialBasis, basis_regression

# Each draws responses whose linear predictor is a constant plus eta.
SAMPLERS = {
    "gaussian": lambda rng, eta: rng.normal(eta, 0.6),
    "binomial": lambda rng, eta: 1.0 * (rng.logistic(size=eta.shape) < eta - 0.85),
    "poisson": lambda rng, eta: rng.poisson(3 * np.exp(eta)),
    "gamma": lambda rng, eta: rng.gamma(3, np.exp(eta)),
    "negative_binomial": lambda rng, eta: rng.poisson(rng.gamma(3, 3 * np.exp(eta))),
}


def run_anova(x, y, **options):
    bases = PolynomialBasis(1), NaturalBasis(df=4)
    return lissom.anova(*(basis_regression(x, y, basis, **options) for basis in bases)).p_value[1]


def run_selection(x, y, **options):
    bases = [NaturalBasis(df=df) for df in (1, 2, 4)]
    return lissom.select_basis(x, y, bases, cv=3, **options).fit.p_value


def make_curve_test(basis, lam=0):
    return lambda x, y, **options: basis_regression(x, y, basis, lam=lam, **options).p_value


CURVE_TESTS = {
    "No penalty": make_curve_test(NaturalBasis(df=4)),
    "REML": make_curve_test(BSplineBasis(df=9), "reml"),
    "GCV": make_curve_test(BSplineBasis(df=9), "gcv"),
    "`anova`": run_anova,
    "`select_basis`": run_selection,
}


def format_rates(p_values):
    return f"{100 * np.mean(p_values < 0.05):.1f} / {100 * np.mean(p_values < 0.001):.2f}"


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*cells):
    print_row(*cells)
    print_row(*["---"] * len(cells))


def measure_curves(rng, draw_count):
    designs = {
        "16": (rng.random(16), np.zeros(16)),
        "24, skewed": (rng.lognormal(size=24), rng.normal(-0.5, 0.5, 24)),
        "60": (rng.random(60), np.zeros(60)),
    }
    print_header("Family", "Rows", *CURVE_TESTS)
    for family, sample in SAMPLERS.items():
        for label, (x, offset) in designs.items():
            y = sample(rng, np.tile(offset, (draw_count, 1)))
            options = {"family": family, "offset": offset if offset.any() else None}
            p_values = [run_test(x, y, **options) for run_test in CURVE_TESTS.values()]
            print_row(family, label, *map(format_rates, p_values))


def measure_gam(rng, draw_count):
    terms, row_count = ["s(z)", "u", "re(g)"], 24
    print_header("Family", *(f"`{term}`" for term in terms), "`anova`")
    for family, sample in SAMPLERS.items():
        p_values = np.empty((draw_count, len(terms) + 1))
        for row in p_values:
            x, z, u = rng.random((3, row_count))
            y = sample(rng, x - 0.5)
            data = {"x": x, "z": z, "u": u, "g": np.arange(row_count) % 4, "y": y}
            null = lissom.gam("y ~ x", data, family=family)
            fit = lissom.gam("y ~ x + s(z, k=5) + u + re(g)", data, family=family)
            row[:] = [*(fit.p_value[term] for term in terms), lissom.anova(null, fit).p_value[1]]
        print_row(family, *map(format_rates, p_values.T))


def measure_power(rng, draw_count):
    """Measure the power at the threshold that rejects 5% of the null draws."""
    tests, x = ["No penalty", "REML"], np.linspace(0, 1, 24)
    print_header("Family", *tests)
    for family, sample in SAMPLERS.items():
        signal = (2 if family == "binomial" else 0.55) * np.sin(6 * x)
        null, alternative = (sample(rng, np.tile(eta, (draw_count, 1))) for eta in (0 * x, signal))
        powers = []
        for run_test in (CURVE_TESTS[name] for name in tests):
            threshold = np.nanquantile(run_test(x, null, family=family), 0.05)
            powers.append(f"{np.mean(run_test(x, alternative, family=family) < threshold):.0%}")
        print_row(family, *powers)


if __name__ == "__main__":
    warnings.simplefilter("ignore", lissom.FitWarning)
    warnings.simplefilter("error", RuntimeWarning)
    measure = {"curves": measure_curves, "gam": measure_gam, "power": measure_power}[sys.argv[1]]
    measure(np.random.default_rng(0), int(sys.argv[2]))
