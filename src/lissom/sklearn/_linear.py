"""Ridge, lasso and elastic net."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from lissom._kernels.records import Floats
from lissom._models.linear.fitting import (
    LassoCriterion,
    LinearFamilyName,
    RidgeCriterion,
    lasso,
    ridge,
)
from lissom._models.linear.penalty import PenaltyFactors
from lissom._models.linear.result import LinearFit
from lissom._models.linear.splits import FoldsLike
from lissom._typing import ArrayLike, FloatLike, MatrixLike, PredictionScale
from lissom.sklearn._base import BinaryClassifier, LissomEstimator, read_sample_weight


@dataclass(eq=False, repr=False, kw_only=True)
class _LinearEstimator(LissomEstimator):
    """The parameters have the names of the function's arguments."""

    _fit_function: ClassVar[Callable[..., LinearFit]]
    standardize: bool = False
    penalty_factor: PenaltyFactors | None = None
    intercept: bool = True
    grid: FloatLike | None = None
    cv: FoldsLike | None = None
    seed: int = 0
    n_jobs: int | None = None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _fit_linear(self, X: Any, y: Any, sample_weight: Any, **options: Any) -> None:
        weights = read_sample_weight(sample_weight, X)
        options |= self.get_params(deep=False)
        self.fit_ = fit = self._fit_function(X, y, weights=weights, **options)
        self.coef_, self.intercept_, self.lam_ = fit.coef, fit.intercept, fit.lam

    def _predict(self, X: MatrixLike, scale: PredictionScale) -> Floats:
        x = self._validate_features(X)  # first, since it raises NotFittedError
        return self.fit_.predict(x, scale)


@dataclass(eq=False, repr=False, kw_only=True)
class _LinearRegressor(RegressorMixin, _LinearEstimator):  # type: ignore[misc]
    family: LinearFamilyName = "gaussian"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.family != "gaussian"
        return tags

    def fit(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model, and store the `LinearFit` as `fit_`.

        Parameters
        ----------
        X
            An array, a sparse matrix or a data frame, with one row per sample.
        y
            The target values.
        sample_weight
            A precision weight for each row, or a scalar.

        Returns
        -------
        self
        """
        x = self._validate_features(X, reset=True)
        self._fit_linear(x, self._read_target(x, y), sample_weight)
        return self

    def predict(self, X: MatrixLike) -> Floats:
        """Predict the mean of the response; NaN for a row with a missing value."""
        return self._predict(X, "response")


class _LinearClassifier(_LinearEstimator, BinaryClassifier):
    def fit(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the log odds of `classes_[1]`, and store the `LinearFit` as `fit_`.

        Parameters
        ----------
        X
            An array, a sparse matrix or a data frame, with one row per sample.
        y
            The class of each row.
        sample_weight
            A weight for each row, or a scalar.

        Returns
        -------
        self
        """
        x = self._validate_features(X, reset=True)
        self._fit_linear(x, self._read_classes(x, y), sample_weight, family="binomial")
        return self


@dataclass(eq=False, repr=False, kw_only=True)
class RidgeRegressor(_LinearRegressor):
    """A ridge regression, fitted by `lissom.ridge`.

    Parameters
    ----------
    lam, family, standardize, penalty_factor, intercept, grid, cv, seed, n_jobs
        As in `lissom.ridge`.

    Attributes
    ----------
    coef_ : numpy.ndarray
        The coefficients, named by `fit_.names`.
    intercept_, lam_ : float
        The intercept, and the penalty that was given or selected.
    fit_ : lissom.LinearFit
        The fitted model.

    Examples
    --------
    >>> import lissom
    >>> from lissom.sklearn import RidgeRegressor
    >>> wage = lissom.datasets.wage()
    >>> X = wage[["age", "year", "education"]]
    >>> RidgeRegressor(standardize=True).fit(X, wage["wage"]).coef_.shape
    (7,)
    """

    lam: FloatLike | RidgeCriterion = "auto"
    _fit_function = staticmethod(ridge)


@dataclass(eq=False, repr=False, kw_only=True)
class LassoRegressor(_LinearRegressor):
    """A lasso or an elastic net, fitted by `lissom.lasso`.

    Parameters
    ----------
    lam, l1_ratio, family, standardize, penalty_factor, intercept, grid, cv, seed, n_jobs
        As in `lissom.lasso`.

    Attributes
    ----------
    coef_ : numpy.ndarray
        The coefficients, named by `fit_.names`.
    intercept_, lam_ : float
        The intercept, and the penalty that was given or selected.
    fit_ : lissom.LinearFit
        The fitted model.

    Examples
    --------
    >>> import lissom
    >>> from lissom.sklearn import LassoRegressor
    >>> wage = lissom.datasets.wage()
    >>> X = wage[["age", "year", "education"]]
    >>> LassoRegressor(standardize=True).fit(X, wage["wage"]).coef_.shape
    (7,)
    """

    lam: FloatLike | LassoCriterion = "cv"
    l1_ratio: float = 1.0
    _fit_function = staticmethod(lasso)


@dataclass(eq=False, repr=False, kw_only=True)
class RidgeClassifier(_LinearClassifier):
    """A logistic `lissom.ridge` for two classes.

    Parameters
    ----------
    lam, standardize, penalty_factor, intercept, grid, cv, seed, n_jobs
        As in `lissom.ridge`.

    Attributes
    ----------
    classes_ : numpy.ndarray
        The two classes, in ascending order.
    coef_ : numpy.ndarray
        The coefficients, named by `fit_.names`.
    intercept_, lam_ : float
        The intercept, and the penalty that was given or selected.
    fit_ : lissom.LinearFit
        The fitted model.

    Examples
    --------
    >>> import lissom
    >>> from lissom.sklearn import RidgeClassifier
    >>> wage = lissom.datasets.wage()
    >>> X = wage[["age", "year", "education"]]
    >>> RidgeClassifier(standardize=True).fit(X, wage["wage"] > 150).coef_.shape
    (7,)
    """

    lam: FloatLike | RidgeCriterion = "auto"
    _fit_function = staticmethod(ridge)


@dataclass(eq=False, repr=False, kw_only=True)
class LassoClassifier(_LinearClassifier):
    """A logistic `lissom.lasso` or elastic net for two classes.

    Parameters
    ----------
    lam, l1_ratio, standardize, penalty_factor, intercept, grid, cv, seed, n_jobs
        As in `lissom.lasso`.

    Attributes
    ----------
    classes_ : numpy.ndarray
        The two classes, in ascending order.
    coef_ : numpy.ndarray
        The coefficients, named by `fit_.names`.
    intercept_, lam_ : float
        The intercept, and the penalty that was given or selected.
    fit_ : lissom.LinearFit
        The fitted model.

    Examples
    --------
    >>> import lissom
    >>> from lissom.sklearn import LassoClassifier
    >>> wage = lissom.datasets.wage()
    >>> X = wage[["age", "year", "education"]]
    >>> LassoClassifier(standardize=True).fit(X, wage["wage"] > 150).coef_.shape
    (7,)
    """

    lam: FloatLike | LassoCriterion = "cv"
    l1_ratio: float = 1.0
    _fit_function = staticmethod(lasso)
