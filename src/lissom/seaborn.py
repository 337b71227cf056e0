"""A stat for `seaborn.objects`."""

from dataclasses import KW_ONLY, dataclass, fields
from functools import partial
from inspect import signature
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from lissom._models.local.fitting import local_regression
from lissom._models.spline.baseline import fit_baseline
from lissom._models.spline.fitting import smoothing_spline
from lissom._run.optional_imports import import_optional
from lissom._run.validation import InputError, validate_choice, validate_fraction, validate_integer
from lissom._typing import (
    BaselineMethod,
    Bounds,
    KernelName,
    LocalCriterion,
    Shape,
    SplineCriterion,
)

import_optional("seaborn.objects", "seaborn")

from seaborn.objects import Stat  # noqa: E402

__all__ = ["Smooth"]

_METHODS: dict[Any, Any] = {
    "spline": smoothing_spline,
    "local": local_regression,
    **{name: partial(fit_baseline, method=name) for name in get_args(BaselineMethod.__value__)},
}
_PARAMETERS = {method: signature(function).parameters for method, function in _METHODS.items()}


@dataclass
class Smooth(Stat):  # type: ignore[misc]
    """Each group's smooth curve, for a `Line`, and its confidence band, for a `Band`.

    A variable called `weight` gives precision weights.

    Parameters
    ----------
    method
        `"spline"`, `"local"`, or a method of `lissom.fit_baseline`, such as `"arpls"`.
    level
        The confidence level of the band.
    simultaneous
        Whether `level` applies to each whole curve, and not to each point.
    gridsize
        The number of points on each curve.
    lam, df, cutoff, expectile, quantile, shape, bounds, period, correlation, rho
        As in `lissom.smoothing_spline`. By default, `lam="auto"`. `quantile` is one level.
    span, bandwidth, degree, kernel
        As in `lissom.local_regression`. By default, `span="auto"`.
    robust_iterations, pooled, max_gap
        As in both functions. Pooling is over all the groups and facets.
    p
        As in `lissom.fit_baseline`, which also takes `lam`, `df`, `cutoff` and `max_gap`.

    Examples
    --------
    >>> import seaborn.objects as so
    >>> from lissom.seaborn import Smooth
    >>> plot = so.Plot(x=[0, 1, 2, 3, 4], y=[1, 3, 2, 5, 4])
    >>> plot = plot.add(so.Band(), Smooth(df=3)).add(so.Line(), Smooth(df=3))
    """

    method: Literal["spline", "local"] | BaselineMethod = "spline"
    level: float = 0.95
    gridsize: int = 200
    lam: float | SplineCriterion | None = None
    df: float | None = None
    span: float | LocalCriterion | None = None
    bandwidth: float | LocalCriterion | None = None
    degree: int | None = None
    kernel: KernelName | None = None
    robust_iterations: int = 0
    _: KW_ONLY
    cutoff: float | None = None
    simultaneous: bool = False
    pooled: bool = False
    max_gap: float | None = None
    expectile: float | None = None
    quantile: float | None = None
    p: float | None = None
    shape: Shape | None = None
    bounds: Bounds | None = None
    period: float | None = None
    correlation: Literal["ar1"] | None = None
    rho: float | None = None

    def __post_init__(self) -> None:
        self.method = validate_choice(self.method, "method", _METHODS)
        validate_integer(self.gridsize, "gridsize", 2, 100_000)
        if self.quantile is not None:
            validate_fraction(self.quantile, "quantile")
        for name in self._get_options():
            if name not in _PARAMETERS[self.method]:
                method = next(method for method in _METHODS if name in _PARAMETERS[method])
                raise InputError(f"{name} needs method={method!r}.")

    def _get_options(self) -> dict[str, Any]:
        """Return the arguments of the fitting function that differ from their defaults."""
        return {
            field.name: value
            for field in fields(self)
            if field.name not in ("method", "level", "gridsize", "simultaneous")
            and (value := getattr(self, field.name)) is not field.default
        }

    def __call__(self, data: pd.DataFrame, groupby: Any, orient: str, scales: Any) -> pd.DataFrame:
        """Fit all groups in one call. A group that cannot be fitted is omitted, with a warning."""
        response = "y" if orient == "x" else "x"
        bounds = {"lower": f"{response}min", "upper": f"{response}max"}
        keys = [name for name in groupby.order if name in data and name not in ("x", "y")]
        # A log scale makes 0 infinite, and seaborn does not draw such rows.
        data = data[np.isfinite(data[["x", "y"]].to_numpy(float)).all(axis=1)]
        data = data.dropna(subset=keys) if keys else data
        if data.empty:
            return pd.DataFrame(columns=[*keys, orient, response, *bounds.values()])
        grouped = data.groupby(keys or np.zeros(len(data)), sort=False, observed=True)
        fit = _METHODS[self.method](
            data[orient],
            data[response],
            by=grouped.ngroup(),
            weights=data.get("weight"),
            **self._get_options(),
        )
        limits = fit.x_min, fit.x_max
        if self.period is not None:  # x_min and x_max are phases
            limits = grouped[orient].min().to_numpy(), grouped[orient].max().to_numpy()
        grid = np.linspace(*limits, self.gridsize, axis=1)
        band = fit.table(grid, self.level, simultaneous=self.simultaneous, paired=True)
        curves: pd.DataFrame = grouped.head(1)[keys].iloc[band["group"]].reset_index(drop=True)
        curves[orient], curves[response] = grid.ravel(), band["fit"]
        # seaborn drops rows that are not finite, so a curve without a band would vanish.
        for bound, name in bounds.items():
            curves[name] = band[bound].where(np.isfinite(band[bound]), band["fit"])
        if self.max_gap is not None:  # a mark is drawn across dropped rows, but not across groups
            curves["group"] = band["group"] + band["fit"].isna().cumsum()
        return curves.dropna(subset=[response])
