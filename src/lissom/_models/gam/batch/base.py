"""What `GAMBatchFit` needs from a batch of fitted models."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from lissom._input.layout import Layout
from lissom._kernels.records import Floats, Indices, StatusCodes
from lissom._models.gam.batch.statistics import BatchStatistics, LikelihoodStatistics
from lissom._models.gam.model import AdditiveModel
from lissom._models.gam.prediction import GAMPrediction
from lissom._models.gam.term_lookup import find_terms
from lissom._models.gam.terms.term import Term
from lissom._run.status import Status
from lissom._typing import ArrayLike, DataFrameLike, PredictionScale

# (model, data, offset) to an array with a value for each row of `data` along its last axis
type RowFunction = Callable[[AdditiveModel, DataFrameLike | None, ArrayLike | None], Floats]


class ModelBatch(ABC):
    status: StatusCodes
    statistics: BatchStatistics
    template: AdditiveModel  # any one of the models, for what they have in common

    @property
    @abstractmethod
    def layout(self) -> Layout: ...

    @property
    def offset(self) -> Floats | None:
        """Tells whether two batches have the same offsets."""
        return self.template.sample.offset

    @property
    def names(self) -> list[str]:
        """Those of the coefficients that any model has."""
        return [name for term in self.terms for name in term.names]

    @property
    @abstractmethod
    def terms(self) -> list[Term]:
        """Every term that any model has, by first occurrence of its label."""

    @abstractmethod
    def get_model(self, index: int) -> AdditiveModel | None:
        """Return None if the model has no estimates."""

    @abstractmethod
    def compute_coefficients(self) -> Floats:
        """Return a row for each model, and a column for each of `names`."""

    @abstractmethod
    def compute_likelihood_statistics(self) -> LikelihoodStatistics: ...

    @abstractmethod
    def compute_fingerprints(self) -> Floats:
        """Return `compute_fingerprint` of each model, in a column."""

    @abstractmethod
    def compute_residuals(self) -> Floats: ...

    @abstractmethod
    def map_rows(
        self, function: RowFunction, data: DataFrameLike | None, offset: ArrayLike | None
    ) -> Floats:
        """Apply `function` to each model and its rows. Shared rows add an axis of models."""

    @abstractmethod
    def predict(
        self,
        data: DataFrameLike | None,
        scale: PredictionScale,
        offset: ArrayLike | None,
        exclude: list[str],
    ) -> Floats: ...


def build_prediction(
    model: AdditiveModel,
    data: DataFrameLike | None,
    scale: PredictionScale,
    offset: ArrayLike | None,
    exclude: list[str],
) -> GAMPrediction:
    return GAMPrediction(model, data, scale, offset, find_terms(model, exclude))


@np.errstate(all="ignore")
def compute_fingerprint(y: Floats, weights: Floats, rows: Indices) -> Floats:
    """Return two sums along the last axis, which differ if the rows, y or the weights do."""
    factors = weights * (2 + np.sin(rows))
    return np.array([factors.sum(axis=-1), np.vecdot(factors, y)])


def has_estimates(status: StatusCodes) -> np.typing.NDArray[np.bool_]:
    return np.asarray((status != Status.TOO_FEW_POINTS) & (status != Status.NON_FINITE))
