"""Expanding features in a basis."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from lissom._basis.frozen import FrozenBasis
from lissom._basis.kinds import Basis
from lissom._input.arrays import read_values
from lissom._run.validation import InputError
from lissom._typing import ArrayLike, FloatResult, MatrixLike
from lissom.sklearn._base import LissomEstimator, read_sample_weight
from lissom.sklearn._curves import DEFAULT_BASIS


@dataclass(eq=False, repr=False)
class BasisTransformer(TransformerMixin, LissomEstimator):  # type: ignore[misc]
    """Expands each column in a basis that is fitted to that column.

    A column that is constant in the fit has no basis, and gives no columns.

    Parameters
    ----------
    basis
        By default, `BSplineBasis(df=6)`. A fitted basis is used unchanged for every column.
    sparse_output
        Whether `transform` returns a CSR array.

    Attributes
    ----------
    bases_ : list
        The `lissom.FrozenBasis` of each column, or None for a constant column.

    Examples
    --------
    >>> import lissom
    >>> from lissom.sklearn import BasisTransformer
    >>> BasisTransformer(lissom.NaturalBasis(df=2)).fit_transform([[0], [1], [2], [4]]).shape
    (4, 2)
    """

    _result_attribute = "bases_"

    basis: Basis | FrozenBasis | None = None
    _: KW_ONLY
    sparse_output: bool = False

    def fit(self, X: MatrixLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit a basis to each column. Rows of weight 0 do not affect the knots.

        Parameters
        ----------
        X
            An array or a data frame, with one row per sample.
        y
            Ignored.
        sample_weight
            A precision weight for each row, or a scalar.

        Returns
        -------
        self
        """
        columns, weights = self._read_columns(X, reset=True), read_sample_weight(sample_weight, X)
        rows = slice(None) if weights is None else weights > 0
        bases = [self._fit_basis(name, x, rows) for name, x in columns.items()]
        if not any(bases):
            raise InputError("X needs a feature with two distinct values, but all are constant.")
        self.bases_ = bases
        return self

    def _fit_basis(self, name: str, column: Any, rows: Any) -> FrozenBasis | None:
        basis = DEFAULT_BASIS if self.basis is None else self.basis
        x = read_values(column, f"The feature {name!r}")[rows]
        if isinstance(basis, FrozenBasis):
            return basis
        valid_x = x[~np.isnan(x)]
        if np.all(valid_x == valid_x[:1]):
            return None
        try:
            return basis.fit(x)
        except ValueError as error:
            raise InputError(f"For the feature {name!r}: {error}") from None

    def transform(self, X: MatrixLike) -> FloatResult:
        """Evaluate each feature's basis, and concatenate the columns.

        Parameters
        ----------
        X
            Samples with the features that `fit` saw.

        Returns
        -------
        numpy.ndarray or scipy.sparse.csr_array
            The columns that `get_feature_names_out` names.
        """
        pairs = zip(self._read_columns(X).values(), self.bases_, strict=True)
        blocks: list[Any] = [basis(x, sparse=self.sparse_output) for x, basis in pairs if basis]
        if len(blocks) == 1:
            return blocks[0]
        return sparse.hstack(blocks, "csr") if self.sparse_output else np.hstack(blocks)

    def get_feature_names_out(self, input_features: Iterable[str] | None = None) -> NDArray[Any]:
        """Return the names of the output columns.

        Parameters
        ----------
        input_features
            The names of the input columns; by default, those that `fit` saw.

        Returns
        -------
        numpy.ndarray
            Strings such as `age[bs1]`.
        """
        check_is_fitted(self)
        names = self._get_feature_names() if input_features is None else list(input_features)
        if len(names) != self.n_features_in_:
            raise InputError(f"input_features should have length equal to {self.n_features_in_}.")
        if hasattr(self, "feature_names_in_") and names != self._get_feature_names():
            raise InputError("input_features is not equal to feature_names_in_.")
        pairs = zip(names, self.bases_, strict=True)
        labels = [f"{name}[{term}]" for name, basis in pairs if basis for term in basis.names]
        return np.array(labels, object)
