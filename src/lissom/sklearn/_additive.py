"""Additive models."""

import re
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import RegressorMixin

from lissom._input.arguments import make_unique_name
from lissom._kernels.records import Floats
from lissom._models.gam.fitting import gam
from lissom._models.gam.formula.model_frame import Categorical, read_column
from lissom._models.gam.formula.parser import split_formula
from lissom._run.validation import InputError
from lissom._typing import (
    ArrayLike,
    FamilyName,
    LinkName,
    MatrixLike,
    PenaltyCriterion,
    PredictionScale,
)
from lissom.sklearn._base import BinaryClassifier, LissomEstimator, read_sample_weight


def _extract_terms(formula: str) -> str:
    """Return the right-hand side. The response is `y`, so the left may only name it."""
    if not isinstance(formula, str):
        raise TypeError(f"formula must be a string or None; got {type(formula).__name__}.")
    response, terms = split_formula(formula)
    if not re.fullmatch(r"[\w.]*|`[^`]*`", response):
        raise InputError(
            f"formula cannot compute the response {response!r}, since the response is y. "
            "Transform y, or use TransformedTargetRegressor."
        )
    return terms


@dataclass(eq=False, repr=False)
class _GAMEstimator(LissomEstimator):
    formula: str | None = None
    _: KW_ONLY
    k: int = 20
    method: PenaltyCriterion | Literal["ml"] = "reml"
    select: bool = False
    n_jobs: int | None = None

    def _read_data(self, X: Any, reset: bool = False) -> dict[str, Any]:
        """Return the columns by name, with ` replaced by ', since a formula cannot quote it."""
        data = {name.replace("`", "'"): x for name, x in self._read_columns(X, reset).items()}
        if len(data) < self.n_features_in_:
            raise InputError("Two columns of X differ only in ` and '. Rename one.")
        return data

    def _fit_gam(self, data: dict[str, Any], y: Any, weights: Any, **options: Any) -> None:
        response = make_unique_name("y", data)
        if self.formula is None:
            rows = slice(None) if weights is None else weights > 0
            terms = " + ".join(self._get_default_term(*item, rows) for item in data.items())
        else:
            terms = _extract_terms(self.formula)
        self.fit_ = gam(
            f"{response} ~ {terms}",
            data | {response: y},
            weights=weights,
            method=self.method,
            select=self.select,
            n_jobs=self.n_jobs,
            **options,
        )

    def _get_default_term(self, name: str, column: Any, rows: Any) -> str:
        """Return a smooth for a numeric column of three or more values, else a linear term."""
        x = read_column(column, name)[0]
        if isinstance(x, Categorical) or not len(x := x[rows]):
            return f"`{name}`"
        is_interior = (np.fmin.reduce(x) < x) & (x < np.fmax.reduce(x))
        return f"s(`{name}`, k={self.k})" if is_interior.any() else f"`{name}`"

    def _predict(self, X: MatrixLike, scale: PredictionScale) -> Floats:
        data = self._read_data(X)  # first, since it raises NotFittedError
        return np.asarray(self.fit_.predict(data, scale))


@dataclass(eq=False, repr=False, kw_only=True)
class GAMRegressor(RegressorMixin, _GAMEstimator):  # type: ignore[misc]
    """A generalized additive model, fitted by `lissom.gam`.

    Parameters
    ----------
    formula
        The terms, such as `"s(age) + education"`. The columns of an array are `x0`, `x1` and so
        on. By default each column gets a smooth, unless it is a factor or has just two values.
    k
        The number of knots of those default smooths.
    family, link, theta, method, select, correlation, rho, n_jobs
        As in `lissom.gam`.
    series, time
        As in `lissom.gam`, but only as names of columns of `X`.

    Attributes
    ----------
    fit_ : lissom.GAMFit
        The fitted model.

    Examples
    --------
    >>> import lissom
    >>> from lissom.sklearn import GAMRegressor
    >>> wage = lissom.datasets.wage()
    >>> model = GAMRegressor("s(age) + education").fit(wage, wage["wage"])
    >>> model.predict(wage).shape
    (3000,)
    """

    family: FamilyName = "gaussian"
    link: LinkName | None = None
    theta: float | None = None
    correlation: Literal["ar1"] | None = None
    rho: float | None = None
    series: str | list[str] | None = None
    time: str | None = None

    def fit(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model, and store the `GAMFit` as `fit_`.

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
        data, target = self._read_data(X, reset=True), self._read_target(X, y)
        names = "family", "link", "theta", "correlation", "rho", "series", "time"
        options = {name: getattr(self, name) for name in names}
        self._fit_gam(data, target, read_sample_weight(sample_weight, X), **options)
        return self

    def predict(self, X: MatrixLike) -> Floats:
        """Predict the mean of the response.

        Parameters
        ----------
        X
            Samples with the features that `fit` saw.

        Returns
        -------
        numpy.ndarray
            One value per row; NaN for a row with a missing value.
        """
        return self._predict(X, "response")


class GAMClassifier(_GAMEstimator, BinaryClassifier):
    """A logistic `lissom.gam` for two classes.

    Parameters
    ----------
    formula, k, method, select, n_jobs
        As in `GAMRegressor`.

    Attributes
    ----------
    classes_ : numpy.ndarray
        The two classes, in ascending order.
    fit_ : lissom.GAMFit
        The fitted model of the log odds of `classes_[1]`.

    Examples
    --------
    >>> import lissom
    >>> from lissom.sklearn import GAMClassifier
    >>> wage = lissom.datasets.wage()
    >>> model = GAMClassifier("s(age) + year").fit(wage, wage["wage"] > 150)
    >>> model.predict_proba(wage).shape
    (3000, 2)
    """

    def fit(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the log odds of `classes_[1]`, and store the `GAMFit` as `fit_`.

        Parameters
        ----------
        X
            An array or a data frame, with one row per sample.
        y
            The class of each row.
        sample_weight
            A precision weight for each row, or a scalar.

        Returns
        -------
        self
        """
        data, is_second_class = self._read_data(X, reset=True), self._read_classes(X, y)
        self._fit_gam(
            data, is_second_class, read_sample_weight(sample_weight, X), family="binomial"
        )
        return self
