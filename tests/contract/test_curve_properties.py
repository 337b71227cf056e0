"""Valid data always fit, whatever the options. Invalid data raise an error or get a status."""

import re
import warnings
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.strategies import sampled_from
from scipy.sparse import csr_array

import lissom
from lissom import Status
from tests.synthetic_data import SPACINGS

SHAPES = {
    "noise": lambda rng, u: rng.standard_normal(u.shape),
    "wave": lambda rng, u: np.sin(6 * u) + 0.1 * rng.standard_normal(u.shape),
    "zero": lambda rng, u: 0 * u,
    "constant": lambda rng, u: 0 * u + 0.7,
    "line": lambda rng, u: u,
    "step": lambda rng, u: 1.0 * (u > np.median(u)),
    "spike": lambda rng, u: np.where(rng.random(u.shape) < 0.1, 1e8, u),
    "heavy tails": lambda rng, u: rng.standard_cauchy(u.shape) ** 3,
}
WEIGHTS = {
    "none": lambda rng, shape: None,
    "some zero": lambda rng, shape: rng.integers(0, 3, shape),
    "uneven": lambda rng, shape: 10 ** rng.uniform(-6, 6, shape),
    "tiny": lambda rng, shape: np.full(shape, 1e-70),
    "huge": lambda rng, shape: 1e70 * rng.random(shape),
}
RESPONSES = {
    "gaussian": lambda y: y,
    "binomial": lambda y: np.where(np.isfinite(y), y > 0.5, y),
    "poisson": lambda y: np.round(3 * abs(y)),
    "negative_binomial": lambda y: np.round(3 * abs(y)),
    "gamma": lambda y: abs(y) + 0.01,
}
FORMS = ["one", "one", "shared x", "per-curve x", "first axis", "sparse", "pandas", "polars"]
DATA_ERRORS = "nothing to fit|distinct x|must be finite|span of x must|must span"
FAILED_STATUSES = (Status.TOO_FEW_POINTS, Status.NON_FINITE)


@st.composite
def draw_curves(draw, family="gaussian"):
    """Draw the data arguments of a fitting function."""
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    n, form = draw(sampled_from([1, 2, 3, 4, 5, 9, 25, 70])), draw(sampled_from(FORMS))
    u = SPACINGS[draw(sampled_from(list(SPACINGS)))](rng, n)
    x = (u + draw(sampled_from([0, 0, -0.5, 1.7e9]))) * draw(sampled_from([1, 1, -1, 1e-40, 1e40]))
    y = SHAPES[draw(sampled_from(list(SHAPES)))](rng, np.tile(u, (3, 1)))
    if family == "gaussian":
        y = (y + draw(sampled_from([0, 0, 1e9]))) * draw(sampled_from([1, 1, 1e-150, 1e150]))
    for column in (x, y):
        special_value = draw(sampled_from([None, None, None, np.nan, np.nan, np.inf, 0.0]))
        if special_value is not None:
            column[rng.random(column.shape) < 0.15] = special_value
    y, w = RESPONSES[family](y), WEIGHTS[draw(sampled_from(list(WEIGHTS)))](rng, n)
    if form in ("pandas", "polars"):
        columns = {"x": np.tile(x, 3), "y": y.ravel(), "g": rng.choice(["a", "b", "c"], 3 * n)}
        frame = (pd if form == "pandas" else pl).DataFrame(columns)
        w = None if w is None else np.tile(w, 3)
        return {"x": "x", "y": "y", "by": "g", "data": frame, "weights": w}
    return {"x": x, "y": y, "weights": w} | {
        "one": {"y": y[0]},
        "shared x": {},
        "per-curve x": {"x": np.array([x, x[::-1], 2 * x])},
        "first axis": {"y": y.T, "axis": 0},
        "sparse": {"y": csr_array(y)},
    }[form]


def draw_option(**choices):
    """A strategy for one keyword of `choices`, with one of its values."""
    return sampled_from([{name: value} for name, values in choices.items() for value in values])


BASES = sampled_from(
    [
        lissom.PolynomialBasis(1),
        lissom.PolynomialBasis(4, raw=True),
        lissom.StepBasis(4),
        lissom.PiecewiseBasis([0.3, 0.6], degree=1),
        lissom.TruncatedPowerBasis(df=5),
        lissom.BSplineBasis(df=8),
        lissom.BSplineBasis(df=5, degree=2, intercept=True),
        lissom.BSplineBasis(df=4, period=1),
        lissom.NaturalBasis(df=3),
        lissom.FunctionBasis([np.sin, np.cos]),
    ]
)


def split_curves(data):
    """The x, y and weights of the rows that each curve uses, in the order of the fit."""
    x, y, weights = data["x"], data["y"], 1 if data["weights"] is None else data["weights"]
    if "data" in data:
        x, y, keys = (np.asarray(data["data"][name]) for name in "xyg")
        columns = np.array(np.broadcast_arrays(x, y, weights))
        tables = [columns[:, keys == key] for key in np.unique(keys)]
    else:
        y = y.toarray() if isinstance(y, csr_array) else y.T if "axis" in data else y
        tables = np.stack(np.broadcast_arrays(x, np.atleast_2d(y), weights), axis=1)
    return [table[:, ~np.isnan(table).any(axis=0) & (table[2] > 0)] for table in tables]


def is_valid_curve(rows, min_distinct_count=2):
    """The documented requirements: finite values, and enough distinct x in the allowed range."""
    return bool(
        np.isfinite(rows).all()
        and len(np.unique(rows[0])) >= min_distinct_count
        and 1e-50 < np.ptp(rows[0]) < 1e50
    )


def get_min_distinct_count(bases):
    return max(b.degree + 1 if isinstance(b, lissom.PolynomialBasis) else 2 for b in bases)


def fit_or_reject(function, data, min_distinct_count=2, option_errors=None):
    """The result, or None after an error that the data or `option_errors` (a regex) justify."""
    valid_mask = [is_valid_curve(rows, min_distinct_count) for rows in split_curves(data)]
    with warnings.catch_warnings(action="ignore", category=lissom.FitWarning):
        try:
            result = function(**data)
        except ValueError as error:
            is_data_error = not any(valid_mask) and re.search(DATA_ERRORS, str(error))
            if is_data_error or (option_errors and re.search(option_errors, str(error))):
                return None
            raise
    statuses = np.atleast_1d(getattr(result, "fit", result).status)
    assert not np.isin(statuses[valid_mask], FAILED_STATUSES).any()
    return result


def check_fit(fit):
    if fit is None:  # `fit_or_reject` has checked that the rejection is justified
        return
    assert fit.summary()
    assert len(fit.table()) == np.size(fit.df)
    assert fit.fitted.shape == fit.residuals.shape == fit.leverage.shape
    for curve in fit if np.ndim(fit.df) else [fit]:
        if curve.status in FAILED_STATUSES:
            assert np.isnan([curve.df, curve(0.5), curve.se(0.5)]).all()
        else:
            check_curve(curve)


def check_curve(curve):
    low, high = curve.x_min, curve.x_max
    inside = np.clip(np.linspace(low, high, 7), low, high)
    points = np.append(inside, [2 * low - high, 2 * high - low])
    # Active constraints remove degrees of freedom, but sigma uses those of the free fit.
    free_df = getattr(curve._curves, "unconstrained_statistics", {"df": curve.df})["df"]
    assert free_df > 0
    assert 0 <= curve.df < curve.n * (1 + 1e-6)
    assert np.isfinite(curve.residuals).sum() >= curve.n
    assert np.isfinite(curve.leverage).all()
    assert np.isfinite(curve(inside, scale="link")).all()
    assert not np.isnan(curve(points)).any()
    assert len(curve.table(points)) == len(points)
    if np.isnan(curve.sigma) and hasattr(curve, "rho"):  # which uses only the means of ties
        assert curve._curves.get_noise_knots(slice(0, 1)).rows.stats["n"] <= 2
    elif np.isnan(curve.sigma):
        # No row is left to estimate it, apart from copies of others.
        copy_ratio = np.max(getattr(curve._curves, "duplication", 1))
        assert free_df > np.count_nonzero(curve.leverage) / copy_ratio - 1
    else:
        lower, upper = curve.interval(points)
        assert (curve.se(points) >= 0).all()
        assert (lower <= upper).all()


@pytest.mark.slow
@settings(max_examples=100)
@given(
    draw_curves(),
    draw_option(
        lam=[None, "loocv", "gcv", "reml", 0, 1e-300, 1, 1e300, np.inf], df=[2, 2.001, 4, 1000]
    ),
    sampled_from([0, 0, 3]),
)
def test_smoothing_splines(data, smoothness, robust):
    function = partial(lissom.smoothing_spline, **smoothness, robust_iterations=robust)
    check_fit(fit_or_reject(function, data))


@pytest.mark.slow
@settings(max_examples=40)
@pytest.mark.parametrize(
    "options",
    [
        {"cutoff": 0.3},
        {"shape": ("increasing", "concave")},
        {"bounds": (0, 1)},
        {"expectile": 0.9},
        {"quantile": 0.2},
        {"pooled": True},
        {"pooled": True, "lam": "loocv", "robust_iterations": 2},
        {"pooled": True, "span": "auto"},
        {"pooled": True, "bandwidth": "gcv"},
        {"correlation": "ar1"},
        {"correlation": "ar1", "pooled": True},
        {"rho": 0.9, "df": 4},
    ],
    ids=str,
)
@given(data=draw_curves())
def test_further_options(data, options):
    is_local = options.keys() & {"span", "bandwidth"}
    function = lissom.local_regression if is_local else lissom.smoothing_spline
    check_fit(fit_or_reject(partial(function, **options), data))


@pytest.mark.slow
@settings(max_examples=100)
@given(
    draw_curves(),
    draw_option(
        span=[None, "loocv", "gcv", 1e-9, 0.3, 1], bandwidth=["loocv", "gcv", 1e-300, 0.2, 1e300]
    ),
    sampled_from(["tricube", "epanechnikov", "biweight", "triangular", "uniform", "gaussian"]),
    st.integers(0, 2),
    sampled_from([0, 0, 3]),
)
def test_local_regression(data, window, kernel, degree, robust):
    options = window | {"kernel": kernel, "degree": degree, "robust_iterations": robust}
    check_fit(fit_or_reject(partial(lissom.local_regression, **options), data))


@pytest.mark.slow
@settings(max_examples=100)
@given(
    st.data(),
    sampled_from(list(RESPONSES)),
    BASES,
    sampled_from([0, 0, 0, 1, np.inf, "reml", "gcv"]),
)
def test_basis_regression(source, family, basis, lam):
    data = source.draw(draw_curves(family))
    function = partial(lissom.basis_regression, basis=basis, family=family, lam=lam)
    is_penalizable = isinstance(
        basis, lissom.BSplineBasis | lissom.NaturalBasis | lissom.TruncatedPowerBasis
    )
    option_errors = None if lam == 0 or is_penalizable else "needs a spline basis"
    check_fit(fit_or_reject(function, data, get_min_distinct_count([basis]), option_errors))


@pytest.mark.slow
@settings(max_examples=50)
@given(st.data(), sampled_from(list(RESPONSES)), st.lists(BASES, min_size=1, max_size=3))
def test_select_basis(source, family, bases):
    data = source.draw(draw_curves(family))
    cv = source.draw(sampled_from([2, 10, "loo"] if family == "gaussian" else [2, 10]))
    selection = fit_or_reject(
        partial(lissom.select_basis, candidates=bases, family=family, cv=cv),
        data,
        get_min_distinct_count(bases),
    )
    check_fit(selection and selection.fit)
