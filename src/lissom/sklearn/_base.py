"""Reading `X`, `y` and weights by scikit-learn's options."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from lissom._input.frames import Table, is_frame
from lissom._kernels.records import Floats
from lissom._run.validation import InputError
from lissom._typing import MatrixLike, PredictionScale


class LissomEstimator(BaseEstimator):  # type: ignore[misc]
    """The columns of a data frame keep their types, so they may be dates or factors."""

    _result_attribute = "fit_"

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, self._result_attribute)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _validate_features(self, X: Any, reset: bool = False) -> Any:
        """Return a data frame unchanged, and anything else as a matrix."""
        if reset:  # if this fit fails, the previous result must not be used with the new features
            self.__dict__.pop(self._result_attribute, None)
        else:
            check_is_fitted(self)
        if is_frame(X):
            return validate_data(self, X, reset=reset, skip_check_array=True)
        tags = self.__sklearn_tags__().input_tags
        return validate_data(
            self,
            X,
            reset=reset,
            accept_sparse=tags.sparse and "csr",
            ensure_all_finite="allow-nan" if tags.allow_nan else True,
            ensure_min_samples=1 + reset,
        )

    def _read_columns(self, X: Any, reset: bool = False) -> dict[str, Any]:
        if is_frame(x := self._validate_features(X, reset)):
            table = Table(x, "X")
            columns = [table[name] for name in table.names]
        else:
            columns = list(x.T)
        return dict(zip(self._get_feature_names(), columns, strict=True))

    def _get_feature_names(self) -> list[str]:
        names = getattr(self, "feature_names_in_", None)
        return [f"x{j}" for j in range(self.n_features_in_)] if names is None else list(names)

    def _read_target(self, X: Any, y: Any, dtype: Any = np.float64) -> Any:
        """Return `y` as an array, since scikit-learn pairs rows by position."""
        if y is None:
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        y = check_array(column_or_1d(y, warn=True), dtype=dtype, ensure_2d=False, input_name="y")
        check_consistent_length(X, y)
        return y


class BinaryClassifier(ClassifierMixin, LissomEstimator):  # type: ignore[misc]
    """A model of the log odds of `classes_[1]`."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = False
        return tags

    def _predict(self, X: MatrixLike, scale: PredictionScale) -> Floats:
        raise NotImplementedError

    def _read_classes(self, X: Any, y: Any) -> NDArray[np.bool_]:
        """Set `classes_`, and return which rows have the second class."""
        labels = self._read_target(X, y, dtype=None)
        check_classification_targets(labels)
        self.classes_ = np.unique(labels)
        if len(self.classes_) != 2:
            raise InputError(
                f"Only binary classification is supported, but y has {len(self.classes_)} "
                "class(es). For more, wrap this in OneVsRestClassifier."
            )
        return np.asarray(labels == self.classes_[1])

    def decision_function(self, X: MatrixLike) -> Floats:
        """Predict the log odds of `classes_[1]`.

        Parameters
        ----------
        X
            Samples with the features that `fit` saw.

        Returns
        -------
        numpy.ndarray
            One value per row; NaN for a row with a missing value.
        """
        return self._predict(X, "link")

    def predict_proba(self, X: MatrixLike) -> Floats:
        """Predict the probability of each class.

        Parameters
        ----------
        X
            Samples with the features that `fit` saw.

        Returns
        -------
        numpy.ndarray
            A column for each of `classes_`.
        """
        return np.asarray(expit(self.decision_function(X)[:, None] * [-1, 1]))

    def predict(self, X: MatrixLike) -> NDArray[Any]:
        """Predict the more probable class. A row with a missing value is an error.

        Parameters
        ----------
        X
            Samples with the features that `fit` saw.

        Returns
        -------
        numpy.ndarray
            One of `classes_` per row.
        """
        odds = self.decision_function(X)
        if np.isnan(odds).any():
            raise InputError(f"Row {np.isnan(odds).argmax()} of X holds NaN, so it has no class.")
        return np.asarray(self.classes_[(odds > 0).astype(int)])


def read_sample_weight(sample_weight: Any, X: Any) -> Any:
    if sample_weight is None:
        return None
    if np.isscalar(sample_weight) or getattr(sample_weight, "shape", None) == ():
        sample_weight = np.full(X.shape[0] if hasattr(X, "shape") else len(X), sample_weight)
    weights = check_array(
        sample_weight, ensure_2d=False, ensure_non_negative=True, input_name="sample_weight"
    )
    check_consistent_length(X, weights)
    if weights.ndim != 1 or not weights.any():
        raise InputError("sample_weight must be 1-D, with a weight that is not zero.")
    return weights
