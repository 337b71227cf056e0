"""The predictions of a `GAMFit`."""

from collections.abc import Iterable
from typing import Any

import numpy as np
lazy from scipy.sparse import csr_array, vstack

from lissom._kernels.records import Floats
from lissom._models.gam.prediction import GAMPrediction
from lissom._models.gam.prediction_rows import PredictionRows
from lissom._models.gam.result.attributes import GAMAttributes
from lissom._models.gam.term_lookup import find_terms
from lissom._result.interval import Interval
from lissom._run.validation import validate_boolean
from lissom._typing import ArrayLike, DataFrameLike, IntervalKind, PredictionScale


class GAMPredictions(GAMAttributes):
    """The part of `GAMFit` that evaluates the whole model at rows."""

    def predict(
        self,
        data: DataFrameLike | None = None,
        scale: PredictionScale = "response",
        *,
        offset: ArrayLike | None = None,
        exclude: str | Iterable[str] | None = None,
    ) -> Floats:
        """Predict the mean or the linear predictor of each row.

        A level of a random term that was not in the training data has the effect 0, and warns.

        Parameters
        ----------
        data
            New rows; by default, the training rows. A scalar in a dict applies to every row.
        scale
            `"response"` for the mean, or `"link"` for the linear predictor.
        offset
            A scalar, a value for each row, or a column name. The default is the column that the
            fit's offset named. If that offset was an array, new rows require this argument.
        exclude
            The labels of terms to set to 0, such as `"re(g)"` for the population's prediction.
            `data` need not have their columns.

        Returns
        -------
        numpy.ndarray
            A value for each row; NaN where a column of the model has a missing value.

        Examples
        --------
        >>> import lissom
        >>> fit = lissom.gam("y ~ x", {"x": [0, 1, 2, 3], "y": [1.0, 3.5, 4.5, 7.0]})
        >>> fit.predict({"x": [0, 4]}).round(2)
        array([1.15, 8.75])
        """
        return self._build_prediction(data, scale, offset, exclude).compute_values()

    def se(
        self,
        data: DataFrameLike | None = None,
        scale: PredictionScale = "response",
        *,
        offset: ArrayLike | None = None,
        exclude: str | Iterable[str] | None = None,
    ) -> Floats:
        """Compute the standard errors of `predict`, which has the same parameters.

        Returns
        -------
        numpy.ndarray
            A value for each row, including the variance of any unseen random level; infinite
            for a row that is not estimable.
        """
        return self._build_prediction(data, scale, offset, exclude).compute_se()

    def interval(
        self,
        data: DataFrameLike | None = None,
        level: float = 0.95,
        kind: IntervalKind = "confidence",
        *,
        scale: PredictionScale = "response",
        offset: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        exclude: str | Iterable[str] | None = None,
        simultaneous: bool = False,
    ) -> Interval:
        """Compute intervals. The other parameters are those of `predict`.

        Parameters
        ----------
        level
            The coverage probability, between 0 and 1.
        kind
            `"confidence"` for the mean, or `"prediction"` for a new observation.
        weights
            For `kind="prediction"`, the precision weights of the new rows, or their column name.
            The default is the mean training weight. For a proportion they are the trials, and
            are required if the training rows differ in theirs.
        simultaneous
            Whether confidence intervals cover all the rows at once with probability `level`.

        Returns
        -------
        Interval
            `lower` and `upper` for each row. Confidence intervals are symmetric on the link scale.

        Examples
        --------
        >>> import lissom
        >>> fit = lissom.gam("y ~ x", {"x": [0, 1, 2, 3], "y": [1.0, 3.5, 4.5, 7.0]})
        >>> fit.interval({"x": 1.5}).upper.round(2)
        array([5.02])
        """
        prediction = self._build_prediction(data, scale, offset, exclude, simultaneous)
        return prediction.compute_interval(level, kind, weights)

    def sample(
        self,
        data: DataFrameLike | None = None,
        size: int = 1000,
        seed: int | np.random.Generator | None = None,
        *,
        kind: IntervalKind = "confidence",
        scale: PredictionScale = "response",
        offset: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        exclude: str | Iterable[str] | None = None,
    ) -> Floats:
        """Draw from the posterior, given the penalties. Other parameters are as for `interval`.

        Parameters
        ----------
        size
            The number of draws.
        seed
            Passed to `numpy.random.default_rng`.
        kind
            `"confidence"` for draws of the mean, or `"prediction"` for new observations.

        Returns
        -------
        numpy.ndarray
            An array of shape `(size, rows)`. Rows with the same unseen random level share its
            drawn effect. A row that is not estimable has NaN.

        Examples
        --------
        >>> import lissom
        >>> fit = lissom.gam("wage ~ s(age)", lissom.datasets.wage())
        >>> young, old = fit.sample({"age": [25, 50]}, 1000, seed=0).T
        >>> float((old > young).mean())
        1.0
        """
        prediction = self._build_prediction(data, scale, offset, exclude)
        return prediction.draw_samples(size, np.random.default_rng(seed), kind, weights)

    def build_design_matrix(
        self, data: DataFrameLike | None = None, *, sparse: bool = False
    ) -> Floats | Any:
        """Build the matrix whose product with `coef` is the linear predictor, less any offset.

        Parameters
        ----------
        data
            New rows; by default, the training rows.
        sparse
            Whether to return a `scipy.sparse.csr_array`, for random effects with many levels.

        Returns
        -------
        numpy.ndarray or scipy.sparse.csr_array
            A row for each row, and a column for each of `names`. An incomplete row has NaN; if
            sparse, in its first column.

        Examples
        --------
        >>> import lissom
        >>> fit = lissom.gam("y ~ x", {"x": [0, 1, 2, 3], "y": [1.0, 3.5, 4.5, 7.0]})
        >>> fit.build_design_matrix({"x": [0, 4]})
        array([[1., 0.],
               [1., 4.]])
        """
        model, rows = self._model, PredictionRows(self._model, data)
        design_rows = rows.build_design_rows()
        if not validate_boolean(sparse, "sparse"):
            return rows.restore(design_rows.to_array(model).T).T
        matrix = design_rows.to_sparse(model)
        if rows.indices is None:
            return matrix
        incomplete_row = csr_array(([np.nan], ([0], [0])), shape=(1, len(model.beta)))
        positions = np.nan_to_num(rows.restore(np.arange(float(rows.size))), nan=rows.size)
        return vstack([matrix, incomplete_row], "csr")[positions.astype(np.int64)]

    def _build_prediction(
        self,
        data: DataFrameLike | None,
        scale: PredictionScale,
        offset: ArrayLike | None,
        exclude: str | Iterable[str] | None,
        simultaneous: bool = False,
    ) -> GAMPrediction:
        excluded = [] if exclude is None else find_terms(self._model, exclude)
        return GAMPrediction(self._model, data, scale, offset, excluded, simultaneous)
