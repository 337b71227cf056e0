"""User code that `test_typing.py` type-checks. It is never run.

Each `type: ignore` marks an expected error: strict mypy reports an ignore that is unused.
"""

from datetime import date, timedelta
from pathlib import Path
from typing import Any, assert_type

import numpy as np
import pandas as pd
import polars as pl
import xarray as xr
from matplotlib.axes import Axes
from numpy.typing import NDArray
from scipy.interpolate import PPoly
from scipy.sparse import csr_array

import lissom

type Floats = NDArray[np.float64]


def fit_curves(x: Floats, frame: pd.DataFrame, table: pl.DataFrame, cube: xr.DataArray) -> None:
    fit = lissom.smoothing_spline(x, x, lam="reml", weights=[1, 2.5], extrapolate="constant")
    assert_type(fit, lissom.CurveFit)
    lissom.smoothing_spline(range(3), [1.0, None, 2.0], df=2)
    lissom.smoothing_spline([date(2025, 1, 1)], table["y"], lam=fit.lam)
    lissom.smoothing_spline(frame["x"], frame[["a", "b"]], lam=pd.Series({"a": 1.0}))
    lissom.smoothing_spline("x", "y", by=["site", "year"], data=table)
    lissom.smoothing_spline(cube["time"], cube, axis="time")
    lissom.local_regression("x", "y", data={"x": x, "y": [1, 2]}, span=0.3, kernel="gaussian")
    lissom.local_regression(frame.index, csr_array(x), bandwidth=timedelta(days=7))

    assert_type(fit.df, Floats | Any)
    assert_type(fit["a"], lissom.CurveFit)
    assert_type(fit.plot(), Axes)
    lower, upper = fit.interval(x, 0.9, "prediction", weights=2)
    print(np.mean(upper - lower), float(fit(0.5)), fit(x, nu=1)[0], fit.se(data=frame).max())
    print(f"{fit.sigma:.2f}", fit.n > 3, fit.status == lissom.Status.OK, fit.table().head())
    print([curve.x_max for curve in fit], fit("2025-01-01"), fit(pd.Timestamp.now()))
    print(fit[0].status.name, fit.groups[0])
    spline: PPoly = fit.to_scipy()
    print(spline, round(float(fit.df), 2), np.asarray(fit.status)[0])
    # The type does not say whether the fit is a batch, so these need the conversions above.
    round(fit.df, 2)  # type: ignore[arg-type]
    print(fit.status[0])  # type: ignore[index]

    lissom.smoothing_spline(x, x, lam="aic")  # type: ignore[arg-type]
    lissom.local_regression(x, x, kernel="cosine")  # type: ignore[arg-type]
    fit.predict(x, extrapolate="clamp")  # type: ignore[arg-type]
    fit.interval(x, kind="credible")  # type: ignore[arg-type]
    print(fit.edf)  # type: ignore[attr-defined]
    fit.df = 3  # type: ignore[misc]


def fit_bases(x: Floats) -> None:
    basis = lissom.BSplineBasis(df=5, period=timedelta(days=7)).fit(x)
    assert_type(basis(x, nu=1), Floats)
    print(basis(x, sparse=True).toarray(), basis.knots[0])
    candidates = [
        lissom.PolynomialBasis(3),
        lissom.StepBasis(4),
        lissom.PiecewiseBasis([0.5]),
        lissom.TruncatedPowerBasis(x),
        lissom.NaturalBasis(df=3, boundary=(0, 1)),
        lissom.FunctionBasis({"sin": np.sin, "square": lambda t: t**2}),
    ]
    assert_type(lissom.select_basis(x, x, candidates, cv=5), lissom.Selection)
    fit = lissom.basis_regression(x, x, basis, family="poisson", lam="reml", offset=np.log(x))
    assert_type(fit.basis, lissom.FrozenBasis)
    assert_type(lissom.anova(fit, fit), lissom.Anova)

    lissom.basis_regression(x, x, basis, family="Poisson")  # type: ignore[arg-type]
    lissom.basis_regression(x, x, "bspline")  # type: ignore[arg-type]
    lissom.anova(fit, x)  # type: ignore[arg-type]


def fit_additive_models(table: pl.DataFrame, ax: Axes, path: Path) -> None:
    wage = lissom.datasets.wage()
    assert_type(wage, pd.DataFrame)
    fit = lissom.gam("wage ~ s(age)", wage, family="gamma", weights="year", method="gcv")
    assert_type(fit.predict(table, scale="link"), Floats)
    assert_type(fit.interval({"age": 40}), lissom.Interval)
    assert_type(fit.partial("age", [30, 40]).effect, Floats)
    assert_type(fit.edf["s(age)"], float)
    fit.plot("age", ax)[0].set_title(fit.summary())
    fit.save(path)
    if isinstance(loaded := lissom.load(path), lissom.GAMFit):
        assert_type(loaded.aic, float)

    lissom.gam("y ~ x", "data.csv")  # type: ignore[call-overload]
    fit.se(scale="logit")  # type: ignore[arg-type]


def fit_linear_models(x: Floats, frame: pd.DataFrame) -> None:
    fit = lissom.ols(frame, frame["y"], weights=x)
    assert_type(fit.coef, Floats)
    assert_type(lissom.ridge({"a": [1, 2]}, x, lam=[1, 2]).predict([[1.0]]), Floats)
    assert_type(lissom.lasso(csr_array(x), x, lam=fit.lam).path, lissom.Path | None)
    print(fit.intercept + 1, fit.r_squared > 0.5, fit.plot().figure)
    try:
        lissom.show_config()
    except lissom.InputError as error:
        assert_type(error, lissom.InputError)

    lissom.ridge(x, x, lam="reml")  # type: ignore[arg-type]
