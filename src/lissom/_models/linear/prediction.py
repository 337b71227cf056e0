"""Predictions of a linear model."""

from typing import override

import numpy as np

from lissom._input.alignment import check_index_alignment
from lissom._kernels.records import Floats
from lissom._models.linear.data import check_finite_rows, shift_rows
from lissom._models.linear.model import LinearModel
from lissom._result.interval import compute_critical_value
from lissom._result.prediction import (
    Prediction,
    convert_variances_to_se,
    read_row_values,
    resolve_link,
    scale_noise,
)
from lissom._run.limits import check_array_size
from lissom._run.validation import InputError
from lissom._typing import ArrayLike, MatrixLike, PredictionScale


class LinearPrediction(Prediction):
    """`eta` has shape `(rows, responses)`. If `X` is None, the rows are the training rows."""

    def __init__(
        self,
        model: LinearModel,
        X: MatrixLike | None,
        offset: ArrayLike | None,
        scale: PredictionScale,
    ) -> None:
        sample = model.sample
        self.model, self.user_x, self.user_offset, self.x = model, X, offset, sample.x
        self.link = resolve_link(sample.family.link, scale)
        if X is not None:
            x = sample.predictors.read_new_rows(X)
            self.x, is_finite = shift_rows(x, sample.shift, sample.has_intercept, model.runner)
            check_finite_rows(x, np.flatnonzero(~is_finite), sample.predictors)
        self.row_count = self.x.shape[0]
        check_array_size(self.row_count * len(model.status), "The result", "Predict fewer rows.")

    def _read_row_values(self, values: ArrayLike, name: str) -> Floats:
        check_index_alignment({"X": self.user_x, name: values})
        return read_row_values(values, name, None, self.row_count).reshape(-1, 1)

    @override
    def compute_eta(self) -> Floats:
        eta = np.asarray(self.x @ self.model.beta)
        if self.user_offset is not None:
            return eta + self._read_row_values(self.user_offset, "offset")
        if (offset := self.model.sample.offset) is None:
            return eta
        if self.user_x is not None:
            raise InputError(
                "The fit has an offset, so new rows need one. Pass offset=, even if 0."
            )
        return eta + offset[:, None]

    @override
    def compute_eta_se(self) -> Floats:
        return convert_variances_to_se(self.model.compute_variances(self.x), self.model.sigma)

    @override
    def compute_t_quantile(self, level: float, total_se: Floats) -> Floats:
        return compute_critical_value(level, self.model.sigma_df)

    @override
    def compute_noise_se(self, weights: ArrayLike | None) -> Floats:
        model = self.model
        if not (family := model.sample.family).is_least_squares:
            raise InputError(f"kind='prediction' does not apply to family={family.name!r}.")
        if weights is None:
            mean_weights = model.gather_solutions(
                lambda solution: solution.get_decomposition().weight_sum / solution.n
            )
            return scale_noise(model.sigma, mean_weights)
        return scale_noise(model.sigma, self._read_row_values(weights, "weights"))

    @override
    def reshape(self, values: Floats) -> Floats:
        return self.model.sample.reshape_like_y(values)
