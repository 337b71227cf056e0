"""A small object of every kind that can be saved or pickled, and the outputs that identify it.

`python -m tests.files.fixtures` writes those that the current format's directory lacks. Run it
for each release that changes the format. Existing files represent what users have stored, and are
never written again.
"""

import json
import pickle
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import xarray as xr
from scipy.sparse import csr_array
from sklearn.base import BaseEstimator, clone

import lissom
import lissom.sklearn as estimators
from lissom._files.saved import FORMAT

DIRECTORY = Path(__file__).parent
rng = np.random.RandomState(0)
DATA = pd.DataFrame({"x": rng.rand(36), "z": rng.rand(36), "w": rng.randint(1, 4, 36)})
DATA["y"] = np.sin(5 * DATA["x"]) + DATA["z"] + 0.2 * rng.randn(36)
DATA["count"] = rng.negative_binomial(2, 2 / (2 + np.exp(1 + DATA["y"])))
DATA["g"] = np.resize(["a", "<b>", "größe"], 36)
DATA["day"] = pd.Timestamp("2020-01-01", tz="UTC") + pd.to_timedelta(np.arange(36), "D")
DATA.loc[5, "y"] = np.nan
X, WIDE = DATA["x"].to_numpy(), DATA[["y", "z"]].assign(line=DATA["x"] + DATA["z"] / 9)
DATA["positive"], DATA["high"] = np.exp(DATA["z"] + rng.randn(36) / 4), rng.rand(36) < X
DATA["tokyo"] = DATA["day"].dt.tz_convert("Asia/Tokyo")
DATA["key"] = np.resize(pd.date_range("2020", periods=2, tz="Asia/Tokyo"), 36)
DATA["noleap"] = xr.date_range("2100-02-10", periods=36, calendar="noleap", use_cftime=True)
DATA["grade"] = pd.Categorical(DATA["g"], ["größe", "a", "<b>"], ordered=True)
DATA["answer"] = np.where(DATA["high"], "yes", "no")
DATA[2020] = DATA["x"]
CUBE = xr.DataArray(WIDE.to_numpy(), {"site": ["c", "a", "b"]}, ("time", "site"))
FEATURES = DATA[["x", "z"]]
BASES = {
    "polynomial": lissom.PolynomialBasis(3, raw=True, intercept=True),
    "step": lissom.StepBasis([0.3, 0.6]),
    "piecewise": lissom.PiecewiseBasis([0.5], degree=2, continuity=0),
    "truncated-power": lissom.TruncatedPowerBasis(knots=[0.4, 0.7], degree=2),
    "bspline": lissom.BSplineBasis(df=5, degree=2, boundary=(0, 1)),
    "natural": lissom.NaturalBasis(knots=[0.3, 0.6]),
}
FUNCTION_BASIS = lissom.FunctionBasis([np.sin, np.cos])
FAMILY_RESPONSES = {"binomial": "high", "gamma": "positive", "negative_binomial": "count"}
KERNELS = ["tricube", "epanechnikov", "biweight", "triangular", "uniform", "gaussian"]
FORMULA = "y ~ s(x, k=5, by=g) + te(z, day, k=3) + re(w)"

SAVED = {
    "spline": lambda: lissom.smoothing_spline("x", "y", weights="w", data=DATA),
    "spline-groups": lambda: lissom.smoothing_spline(
        "day", "y", by="g", data=DATA, df=4, robust_iterations=1, extrapolate="constant"
    ),
    "spline-periodic": lambda: lissom.smoothing_spline(X, WIDE, period=0.4),
    "spline-ar1": lambda: lissom.smoothing_spline("x", "y", by="g", data=DATA, correlation="ar1"),
    "local": lambda: lissom.local_regression(X, WIDE, span=0.5, robust_iterations=1),
    "basis-sparse": lambda: lissom.basis_regression(
        X,
        csr_array([DATA["count"], DATA["count"][::-1]]),
        lissom.NaturalBasis(df=3),
        family="negative_binomial",
        offset=DATA["z"].to_numpy(),
        lam=0.01,
    ),
    "basis-chosen": lambda: (
        lissom.select_basis(X, WIDE, [lissom.PolynomialBasis(d) for d in (1, 3)]).fit
    ),
    "gam": lambda: lissom.gam(FORMULA, DATA),
    "gam-counts": lambda: lissom.gam("count ~ ns(x, 2) + g", DATA, family="poisson", offset="z"),
    "ols": lambda: lissom.ols(DATA[["x", "day"]], WIDE, weights=DATA["w"]),
    "ridge": lambda: lissom.ridge(DATA[["x", "z"]], DATA["y"], standardize=True),
    "lasso": lambda: lissom.lasso(DATA[["x", "z"]], DATA["y"]),
    "bsplines": lambda: lissom.BSplineBasis(df=4, period=1).fit(X),
    "powers": lambda: lissom.TruncatedPowerBasis(df=5).fit(X),
    "steps": lambda: lissom.StepBasis(3).fit(X),
    "spline-time-keys": lambda: lissom.smoothing_spline(
        "tokyo", "y", by=["key", "high"], data=DATA, lam=50
    ),
    "spline-polars": lambda: lissom.smoothing_spline(
        "x", "y", by="g", data=pl.from_pandas(DATA[["x", "y", "g"]]), lam="reml", n_jobs=2
    ),
    "gam-all-terms": lambda: lissom.gam(
        "y ~ s(x, k=5, period=1) + s(z, k=4, df=2, by=x) + C(w):z + cut(day, 2) - 1",
        DATA,
        weights="w",
        method="gcv",
    ),
    "gam-aliased": lambda: lissom.gam("y ~ poly(x, 2) + bs(z, df=4) + s(tokyo, lam=9) + x", DATA),
    **{
        f"local-{kernel}": partial(
            lissom.local_regression, X, DATA["y"], bandwidth=0.3, kernel=kernel, degree=index % 3
        )
        for index, kernel in enumerate(KERNELS)
    },
    **{
        f"basis-{name}": partial(lissom.basis_regression, X, DATA["y"], basis, extrapolate="nan")
        for name, basis in BASES.items()
    },
    **{
        f"basis-{family}": partial(
            lissom.basis_regression, X, DATA[response], BASES["natural"], family=family, lam="reml"
        )
        for family, response in FAMILY_RESPONSES.items()
    },
    **{
        f"gam-{family}": partial(lissom.gam, f"{response} ~ s(x, k=4)", DATA, family=family)
        for family, response in FAMILY_RESPONSES.items()
    },
    # Since format 2.
    "spline-auto-robust": lambda: lissom.smoothing_spline(X, WIDE, robust_iterations=2),
    "local-auto-robust": lambda: lissom.local_regression(X, WIDE, robust_iterations=2),
    "spline-max-gap": lambda: lissom.smoothing_spline(X, WIDE, pooled=True, max_gap=0.5),
    "spline-shape": lambda: lissom.smoothing_spline(
        X, WIDE, shape="increasing", bounds=(None, 0.5)
    ),
    "basis-shape": lambda: lissom.basis_regression(
        X, WIDE, BASES["natural"], shape="increasing", bounds=(None, 0.5)
    ),
    "spline-quantile": lambda: lissom.smoothing_spline(X, WIDE, quantile=0.8),
    "spline-quantiles": lambda: lissom.smoothing_spline(X, WIDE, quantile=[0.2, 0.8]),
    "baseline": lambda: lissom.fit_baseline(X, WIDE),
    "spline-calendar": lambda: lissom.smoothing_spline("noleap", "y", by="grade", data=DATA),
    "spline-data-array": lambda: lissom.smoothing_spline(X, CUBE, axis="time"),
    "spline-integer-name": lambda: lissom.smoothing_spline(2020, "y", by="g", data=DATA),
    "basis-labels": lambda: lissom.basis_regression(
        X, np.where(DATA["high"], "yes", "no"), BASES["step"], family="binomial"
    ),
    "gam-labels": lambda: lissom.gam("answer ~ x", DATA, family="binomial"),
    "gam-ordered-by": lambda: lissom.gam("y ~ grade + s(x) + s(x, k=4, by=grade)", DATA),
    "gam-collinear": lambda: lissom.gam("y ~ x + I(x + z / 1e6) + s(day, k=4)", DATA),
    "gam-times": lambda: lissom.gam("y ~ s(noleap, k=4) + x:tokyo", DATA),
    "gam-new-terms": lambda: lissom.gam(
        "y ~ s(x, z, k=6) + ti(x, z, k=3) + fs(x, g, k=3) + re(g:w, by=x)", DATA, select=True
    ),
    "gam-eliminated": lambda: lissom.gam("y ~ z + fs(x, day, k=3)", DATA),
    "gam-ar1": lambda: lissom.gam("y ~ s(x, k=5)", DATA, correlation="ar1", time="day"),
    "gam-shape": lambda: lissom.gam("y ~ s(x, k=5, shape='decreasing')", DATA, method="ml"),
    "gam-tweedie": lambda: lissom.gam("count ~ s(x, k=4)", DATA, family="tweedie", theta=1.5),
    "basis-student": lambda: lissom.basis_regression(X, WIDE, BASES["step"], family="student_t"),
    "gam-responses": lambda: lissom.gam("~ s(x, k=4)", DATA, y=WIDE, weights=1 + WIDE.abs()),
    "gam-sparse": lambda: lissom.gam(
        "~ s(x, k=4)", DATA, y=csr_array(DATA[["count", "w"]]), family="poisson", offset="z"
    ),
    "gam-groups": lambda: lissom.gam("y ~ s(x, k=4)", DATA, by="g"),
    "ridge-poisson": lambda: lissom.ridge(
        DATA[["x", "g"]], DATA["count"], family="poisson", offset=DATA["z"], intercept=False, cv=2
    ),
    "lasso-separated": lambda: lissom.lasso(
        DATA[["x", "high"]], DATA["answer"], family="binomial", lam=1, penalty_factor=[1, 0]
    ),
    "ols-calendar": lambda: lissom.ols(DATA[["x", "noleap"]], CUBE),
}


def compare_polynomials(x, y, **options):
    bases = map(lissom.PolynomialBasis, (1, 2))
    return lissom.anova(*(lissom.basis_regression(x, y, basis, **options) for basis in bases))


def fit_estimator(estimator):
    return clone(estimator).fit(FEATURES, DATA["high"])


ESTIMATORS = [
    estimators.SmoothingSplineRegressor("z", df=4),
    estimators.LocalRegressor(span=0.6),
    estimators.BasisRegressor(BASES["natural"], family="binomial"),
    estimators.BasisTransformer(BASES["bspline"]),
    estimators.GAMRegressor("s(x, k=4, df=2) + z"),
    estimators.GAMClassifier("ns(x, 2)"),
]

PICKLED = {
    "spline": SAVED["spline"],
    "gam": SAVED["gam"],
    "local": SAVED["local"],
    "basis-sparse": SAVED["basis-sparse"],
    "lasso": SAVED["lasso"],
    "basis-function": partial(lissom.basis_regression, X, DATA["y"], FUNCTION_BASIS),
    "selection": partial(lissom.select_basis, X, WIDE, [BASES["step"], BASES["natural"]]),
    "anova-groups": partial(compare_polynomials, "tokyo", "y", by="key", data=DATA),
    "anova-columns": partial(compare_polynomials, X, WIDE),
    "path": lambda: SAVED["ridge"]().path,
    "partial": lambda: SAVED["gam-gamma"]().partial("s(x)", X),
    "interval": lambda: SAVED["spline"]().interval(X),
    "status": lambda: lissom.Status.NOT_CONVERGED,
    "warning": lambda: lissom.FitWarning("A message."),
    "unfitted-bases": lambda: [*BASES.values(), FUNCTION_BASIS],
    "unfitted-estimators": lambda: ESTIMATORS,
    "estimators": lambda: [fit_estimator(estimator) for estimator in ESTIMATORS],
}


def get_outputs(stored):
    """One flat array of what the object stores or predicts."""
    match stored:
        case list():
            outputs = map(get_outputs, stored)
        case lissom.Basis():
            outputs = [stored.fit(X)(X)]
        case lissom.FrozenBasis():
            outputs = [stored(X), stored(X, 1, sparse=True).toarray(), stored.knots]
        case lissom.CurveFit():
            query = {"data": DATA} if stored.groups is not None else {"x": X}
            outputs = [stored(**query), stored.se(**query), stored.fitted]
            outputs += [stored.leverage, stored.df]
        case lissom.QuantileFit():
            outputs = [stored.levels, stored(X), *map(get_outputs, stored.fits)]
        case lissom.GAMFit() | lissom.LinearFit():
            options = {"offset": 0} if isinstance(stored, lissom.LinearFit) else {}
            outputs = [stored.predict(DATA, **options), stored.residuals, stored.coef, stored.df]
            outputs += [] if "Lasso" in repr(stored) else [stored.se(DATA, **options)]
            outputs += [path.coef[::20]] if (path := getattr(stored, "path", None)) else []
        case lissom.GAMBatchFit():
            outputs = [stored.predict(DATA), stored.residuals, stored.coef, stored.df]
            outputs += [stored.se(DATA), stored.table()["q_value"]]
        case lissom.Selection():
            outputs = [stored.scores, stored.score_se, stored.best]
            outputs += [get_outputs([stored.fit, *stored.candidates])]
        case lissom.Anova():
            outputs = [stored.deviance, stored.df, stored.statistic, stored.table()["p_value"]]
        case BaseEstimator():
            model = stored if hasattr(stored, "n_features_in_") else fit_estimator(stored)
            methods = ["predict", "predict_proba", "transform"]
            outputs = [getattr(model, name)(FEATURES) for name in methods if hasattr(model, name)]
        case lissom.FitWarning():
            outputs = [list(str(stored).encode())]
        case lissom.Status():
            outputs = [stored is lissom.Status.NOT_CONVERGED]
        case _:  # a named tuple of arrays
            outputs = stored
    return np.concatenate([np.ravel(output) for output in outputs], dtype=float)


def write_fixtures(directory):
    directory.mkdir(exist_ok=True)
    for suffix, factories in {".lissom": SAVED, ".pickle": PICKLED}.items():
        for name, create in factories.items():
            path = directory / f"{name}{suffix}"
            if path.exists():
                continue
            stored = create()
            if suffix == ".lissom":
                stored.save(path)
            else:
                path.write_bytes(pickle.dumps(stored))
            if not (outputs := path.with_suffix(".json")).exists():
                outputs.write_text(json.dumps(get_outputs(stored).round(10).tolist()))


if __name__ == "__main__":
    write_fixtures(DIRECTORY / f"format-{FORMAT}")
