"""The state of a `CurveFit`, and its values for each curve and for each row."""

from functools import cached_property
from typing import Any, cast

import numpy as np

from lissom._basis.frozen import FrozenBasis
from lissom._input.layout import Layout, make_read_only
from lissom._kernels.records import Floats, QueryPoints
from lissom._result.base import Fit
from lissom._result.extrapolation import resolve_extrapolation
from lissom._result.fitted_curves import FittedCurves
from lissom._result.gaps import mask_gaps
from lissom._run.status import Status
from lissom._typing import ArrayResult, ExtrapolationMode, FloatResult, IntResult


class CurveStatistics(Fit):
    _curves: FittedCurves
    _extrapolate: ExtrapolationMode | None
    _max_gap: float | None

    def __init__(
        self,
        curves: FittedCurves,
        extrapolate: ExtrapolationMode | None = None,
        max_gap: float | None = None,
    ) -> None:
        self.__dict__.update(_curves=curves, _extrapolate=extrapolate, _max_gap=max_gap)

    @property
    def _layout(self) -> Layout:
        return self._curves.batch.layout

    def _get_attribute(self, name: str) -> Any:
        if not hasattr(type(self._curves), name) and name not in vars(self._curves):
            raise AttributeError(f"{self!r} has no {name}.")
        return getattr(self._curves, name)

    def _get_per_curve(self, name: str) -> FloatResult:
        return self._layout.reshape_per_curve(self._get_attribute(name))

    def _get_x_limit(self, name: str) -> ArrayResult:
        limits = self._layout.time_encoding.decode(self._curves.batch.stats[name])
        return self._layout.reshape_per_curve(limits)

    @property
    def df(self) -> FloatResult:
        """The trace of the smoother matrix, including the constant, per curve."""
        return self._get_per_curve("df")

    @property
    def loocv(self) -> FloatResult:
        """The weighted mean squared leave-one-out error, per curve."""
        return self._get_per_curve("loocv")

    @property
    def gcv(self) -> FloatResult:
        """The generalised cross-validation score, per curve."""
        return self._get_per_curve("gcv")

    @property
    def lam(self) -> FloatResult:
        """The penalty, per curve. Passing it as `lam=` reproduces the fit."""
        return self._get_per_curve("lam")

    @property
    def rho(self) -> FloatResult:
        """The correlation of the noise at the median gap, per curve, for `correlation="ar1"`."""
        return self._get_per_curve("rho")

    @property
    def span(self) -> FloatResult:
        """The fraction of the rows in each window, per curve."""
        return self._get_per_curve("span")

    @property
    def bandwidth(self) -> FloatResult:
        """The fixed half-width of the windows, per curve."""
        return self._get_per_curve("bandwidth")

    @property
    def coef(self) -> FloatResult:
        """The intercept, unless the basis spans it, and the column coefficients, per curve."""
        return self._get_per_curve("coef")

    @property
    def cov(self) -> FloatResult:
        """The covariance matrix of `coef`, per curve; Bayesian under a penalty."""
        return self._get_per_curve("cov")

    @property
    def deviance(self) -> FloatResult:
        """The deviance, per curve; the RSS for the Gaussian family."""
        return self._get_per_curve("deviance")

    @property
    def aic(self) -> FloatResult:
        """Akaike's information criterion, per curve."""
        return self._get_per_curve("aic")

    @property
    def theta(self) -> FloatResult:
        """The size parameter of the negative binomial family, per curve."""
        return self._get_per_curve("theta")

    @property
    def statistic(self) -> FloatResult:
        """The F or χ² statistic of the test against a constant, per curve."""
        return self._get_per_curve("statistic")

    @property
    def p_value(self) -> FloatResult:
        """The p-value of the test against a constant, per curve."""
        return self._get_per_curve("p_value")

    @property
    def basis(self) -> FrozenBasis:
        """The fitted basis that `coef` belongs to."""
        return cast(FrozenBasis, self._get_attribute("basis"))

    @property
    def n(self) -> IntResult:
        """The number of rows used, per curve."""
        return self._layout.reshape_per_curve(self._curves.batch.stats["n"])

    @property
    def sigma(self) -> FloatResult:
        """The standard deviation of the noise at weight 1, per curve."""
        return self._layout.reshape_per_curve(self._curves.noise_sigma)

    @property
    def x_min(self) -> ArrayResult:
        """The smallest `x` used, per curve; a time if the fit was made on times."""
        return self._get_x_limit("x_min")

    @property
    def x_max(self) -> ArrayResult:
        """The largest `x` used, per curve."""
        return self._get_x_limit("x_max")

    @property
    def status(self) -> Status | Any:
        """The `Status` of one curve, or an array of their integer codes for a batch."""
        codes = self._layout.reshape_per_curve(self._curves.status)
        return codes if self._layout.shape else Status(codes)

    @property
    def groups(self) -> ArrayResult:
        """The keys of `by` in ascending order, as tuples for several columns; else None."""
        groups = self._layout.groups
        return None if groups is None else make_read_only(groups.keys)

    @cached_property
    def fitted(self) -> Floats:
        """The fitted values, shaped like `y`, including rows where `y` is missing.

        Rows outside a curve's range of `x` are NaN, unless `extrapolate` was passed to the fit.
        So are rows inside a gap wider than `max_gap`.
        """
        self._curves.batch.check_dense_size("fitted")
        return self._layout.reshape_per_row(self._compute_fitted(self._extrapolate))

    def _compute_fitted(self, mode: ExtrapolationMode | None) -> Floats:
        curves, batch = self._curves, self._curves.batch
        values = curves.fitted_values if mode in (None, "nan") else self._extrapolate_fitted(mode)
        return mask_gaps(values, curves, QueryPoints(batch.x, batch.starts), self._max_gap)

    def _extrapolate_fitted(self, mode: ExtrapolationMode | None) -> Floats:
        curves, batch, values = self._curves, self._curves.batch, self._curves.fitted_values
        outside = np.flatnonzero(np.isnan(values))
        points = QueryPoints(
            batch.x[outside % len(batch.x)], np.searchsorted(outside, batch.starts)
        )
        eta = curves.predict_values(points, 0, resolve_extrapolation(mode, curves, points))
        offset = 0 if batch.offset is None else batch.offset[outside % len(batch.offset)]
        values = values.copy()
        values[outside] = curves.link.apply_inverse(eta + offset)
        return values

    @cached_property
    def residuals(self) -> Floats:
        """The residuals, `y - fitted`."""
        batch = self._curves.batch
        batch.check_dense_size("residuals")
        fitted = self._compute_fitted(None if self._extrapolate == "raise" else self._extrapolate)
        return self._layout.reshape_per_row(batch.get_rows(batch.all_curves).y - fitted)

    @cached_property
    def leverage(self) -> Floats:
        """The diagonal of the smoother matrix, shaped like `y`; 0 for rows not used."""
        self._curves.batch.check_dense_size("leverage")
        return self._layout.reshape_per_row(self._curves.leverage, 0)

    @cached_property
    def robust_weights(self) -> Floats:
        """The final bisquare weights, shaped like `y`; NaN for rows not used."""
        weights, batch = self._get_attribute("robust_weights"), self._curves.batch
        if weights is None:
            batch.check_dense_size("robust_weights")
            weights = np.where(batch.get_used_mask(batch.all_curves), 1.0, np.nan)
        return self._layout.reshape_per_row(weights)
