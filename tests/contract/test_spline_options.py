"""Any two options of `smoothing_spline` work together, or raise an error that names both."""

from inspect import signature
from itertools import combinations

import numpy as np
import pytest

import lissom
from tests.synthetic_data import make_curves

X, Y = make_curves(3, 30, missing=0.1)
OPTIONS = [
    *(("lam", value) for value in ("auto", "reml", "loocv", "gcv", 1e-3)),
    ("df", 5),
    ("cutoff", 0.3),
    ("pooled", True),
    ("robust_iterations", 2),
    ("expectile", 0.8),
    ("quantile", 0.7),
    ("shape", "concave"),
    ("bounds", (-0.5, 0.5)),
    ("period", 0.8),
    ("correlation", "ar1"),
    ("rho", 0.3),
    ("extrapolate", "constant"),
    ("max_gap", 0.1),
]
PAIRS = [dict(pair) for pair in combinations(OPTIONS, 2) if pair[0][0] != pair[1][0]]
REQUIRED_PAIRS = [
    {"shape", "quantile"},
    {"bounds", "expectile"},
    {"period", "expectile"},
    {"period", "robust_iterations"},
    {"pooled", "robust_iterations"},
]
POINTS = np.linspace(-0.5, 1.5, 50)


def test_every_option_is_listed():
    data_arguments = {"x", "y", "weights", "by", "data", "axis", "n_jobs", "progress"}
    assert signature(lissom.smoothing_spline).parameters.keys() - data_arguments == set(
        dict(OPTIONS)
    )


def predict_or_get_error(options):
    try:
        return lissom.smoothing_spline(X, Y, **options)(POINTS)
    except lissom.InputError as error:
        return str(error)


@pytest.mark.parametrize("options", PAIRS, ids=str)
def test_a_pair_works_or_is_rejected_by_name(options):
    result = predict_or_get_error(options)
    if isinstance(result, str):
        assert set(options) not in REQUIRED_PAIRS
        assert all(name in result for name in options)
    else:
        assert np.isfinite(result).mean() > 0.7
        for name in options.keys() - {"correlation", "robust_iterations"}:  # none is ignored
            if options[name] != "auto":
                others = {key: value for key, value in options.items() if key != name}
                assert not np.array_equal(result, predict_or_get_error(others), equal_nan=True)


def test_several_quantile_levels_keep_a_monotone_shape_but_reject_convexity():
    fit = lissom.smoothing_spline(X, Y, quantile=[0.4, 0.5, 0.6], shape="increasing")
    assert np.diff(fit(POINTS)).min() > -1e-9
    with pytest.raises(lissom.InputError, match=r"shape='convex' .* several quantile levels"):
        lissom.smoothing_spline(X, Y, quantile=[0.4, 0.6], shape="convex")
