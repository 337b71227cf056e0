"""Regressors on one feature."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from datetime import timedelta
from typing import Any, Literal, Self

from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from lissom import _typing as types
from lissom._basis.frozen import FrozenBasis
from lissom._basis.kinds import Basis, BSplineBasis
from lissom._input.frames import suggest_name
from lissom._kernels.records import Floats
from lissom._models.basis.fitting import basis_regression
from lissom._models.local.fitting import local_regression
from lissom._models.spline.baseline import fit_baseline
from lissom._models.spline.fitting import smoothing_spline
from lissom._result.curve_fit import CurveFit
from lissom._run.validation import InputError, validate_fraction, validate_integer
from lissom._typing import ArrayLike, MatrixLike
from lissom.sklearn._base import LissomEstimator, read_sample_weight

DEFAULT_BASIS = BSplineBasis(df=6)


class _CurveRegressor(RegressorMixin, LissomEstimator):  # type: ignore[misc]
    _function: Callable[..., CurveFit]
    feature: int | str

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # it uses only one feature
        return tags

    def _get_options(self) -> dict[str, Any]:
        return {k: v for k, v in self.get_params(deep=False).items() if k != "feature"}

    def _read_feature(self, X: Any, reset: bool = False) -> Any:
        columns, feature = self._read_columns(X, reset), self.feature
        if not isinstance(feature, str):
            index = validate_integer(feature, "feature", -len(columns), len(columns) - 1)
            return list(columns.values())[index]
        if feature not in columns:
            raise InputError(f"X has no feature {feature!r}. {suggest_name(feature, columns)}")
        return columns[feature]

    def fit(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the curve, and store the `CurveFit` as `fit_`. Rows with a missing x are dropped.

        Parameters
        ----------
        X
            An array or a data frame, with one row per sample.
        y
            The target values.
        sample_weight
            A precision weight for each row, or a scalar.

        Returns
        -------
        self
        """
        x, weights = self._read_feature(X, reset=True), read_sample_weight(sample_weight, X)
        self.fit_ = self._function(
            x, self._read_target(X, y), weights=weights, **self._get_options()
        )
        return self

    def predict(self, X: MatrixLike) -> Floats:
        """Evaluate the curve at each row's feature.

        Parameters
        ----------
        X
            Samples with the features that `fit` saw.

        Returns
        -------
        numpy.ndarray
            One value per row; NaN where the feature is missing, or inside a gap over `max_gap`.
        """
        x = self._read_feature(X)
        return self.fit_.predict(x)


@dataclass(eq=False, repr=False)
class SmoothingSplineRegressor(_CurveRegressor):
    """`lissom.smoothing_spline` on one feature of `X`.

    Parameters
    ----------
    feature
        The position or the name of the column.
    lam, df, cutoff, robust_iterations, expectile, quantile, shape, bounds, period, correlation, rho
        As in the function. By default, `lam="auto"`. `quantile` is one level.
    extrapolate, max_gap, n_jobs
        As in the function.

    Attributes
    ----------
    fit_ : lissom.CurveFit
        The fitted curve.

    Examples
    --------
    >>> from lissom.sklearn import SmoothingSplineRegressor
    >>> X = [[x] for x in range(10)]
    >>> SmoothingSplineRegressor().fit(X, range(0, 20, 2)).predict([[2.5]]).round(6)
    array([5.])
    """

    _function = staticmethod(smoothing_spline)

    feature: int | str = 0
    _: KW_ONLY
    lam: float | types.SplineCriterion | None = None
    df: float | None = None
    cutoff: types.Length | None = None
    robust_iterations: int = 0
    expectile: float | None = None
    quantile: float | None = None
    shape: types.Shape | None = None
    bounds: types.Bounds | None = None
    period: types.Length | None = None
    correlation: Literal["ar1"] | None = None
    rho: float | None = None
    extrapolate: types.ExtrapolationMode | None = None
    max_gap: types.Length | None = None
    n_jobs: int | None = None

    def _get_options(self) -> dict[str, Any]:
        if self.quantile is not None:  # `predict` returns one value per row
            validate_fraction(self.quantile, "quantile")
        return super()._get_options()


@dataclass(eq=False, repr=False)
class BaselineRegressor(_CurveRegressor):
    """`lissom.fit_baseline` on one feature of `X`. It predicts the baseline under the peaks.

    Parameters
    ----------
    feature
        The position or the name of the column.
    method, lam, df, cutoff, p, extrapolate, max_gap, n_jobs
        As in the function.

    Attributes
    ----------
    fit_ : lissom.CurveFit
        The fitted baseline.

    Examples
    --------
    >>> from lissom.sklearn import BaselineRegressor
    >>> X, y = [[x] for x in range(7)], [1.0, 2.1, 2.9, 14.0, 5.1, 5.9, 7.0]
    >>> BaselineRegressor().fit(X, y).predict([[3]]).round()
    array([4.])
    """

    _function = staticmethod(fit_baseline)

    feature: int | str = 0
    _: KW_ONLY
    method: types.BaselineMethod = "arpls"
    lam: float | None = None
    df: float | None = None
    cutoff: types.Length | None = None
    p: float | None = None
    extrapolate: types.ExtrapolationMode | None = None
    max_gap: types.Length | None = None
    n_jobs: int | None = None


@dataclass(eq=False, repr=False)
class LocalRegressor(_CurveRegressor):
    """`lissom.local_regression` on one feature of `X`.

    Parameters
    ----------
    feature
        The position or the name of the column.
    span, bandwidth, degree, kernel, robust_iterations, extrapolate, max_gap, n_jobs
        As in the function. By default, `span="auto"`.

    Attributes
    ----------
    fit_ : lissom.CurveFit
        The fitted curve.

    Examples
    --------
    >>> from lissom.sklearn import LocalRegressor
    >>> X = [[x] for x in range(10)]
    >>> LocalRegressor(span=0.8).fit(X, range(0, 20, 2)).predict([[2.5]]).round(6)
    array([5.])
    """

    _function = staticmethod(local_regression)

    feature: int | str = 0
    _: KW_ONLY
    span: float | types.LocalCriterion | None = None
    bandwidth: float | timedelta | types.LocalCriterion | None = None
    degree: int = 1
    kernel: types.KernelName = "tricube"
    robust_iterations: int = 0
    extrapolate: types.ExtrapolationMode | None = None
    max_gap: types.Length | None = None
    n_jobs: int | None = None


@dataclass(eq=False, repr=False)
class BasisRegressor(_CurveRegressor):
    """`lissom.basis_regression` on one feature of `X`.

    Parameters
    ----------
    feature
        The position or the name of the column.
    basis
        By default, `BSplineBasis(df=6)`.
    family, lam, shape, bounds, theta, extrapolate, max_gap, n_jobs
        As in the function.

    Attributes
    ----------
    fit_ : lissom.CurveFit
        The fitted curve.

    Examples
    --------
    >>> from lissom.sklearn import BasisRegressor
    >>> X = [[x] for x in range(10)]
    >>> BasisRegressor().fit(X, range(0, 20, 2)).predict([[2.5]]).round(6)
    array([5.])
    """

    _function = staticmethod(basis_regression)

    basis: Basis | FrozenBasis | None = None
    feature: int | str = 0
    _: KW_ONLY
    family: types.FamilyName = "gaussian"
    lam: float | types.PenaltyCriterion = 0
    shape: types.Shape | None = None
    bounds: types.Bounds | None = None
    theta: float | None = None
    extrapolate: types.ExtrapolationMode | None = None
    max_gap: types.Length | None = None
    n_jobs: int | None = None

    def _get_options(self) -> dict[str, Any]:
        return super()._get_options() | {
            "basis": DEFAULT_BASIS if self.basis is None else self.basis
        }
