"""The correlations of a smoothing spline's posterior errors."""

from dataclasses import dataclass
from typing import override

import numpy as np

from lissom._inference.correlation import ErrorCorrelation
from lissom._kernels.records import CurveRows, Floats, QueryPoints
from lissom._kernels.spline import posterior


@dataclass
class PosteriorCorrelation(ErrorCorrelation):
    """Wahba's posterior for independent noise, in time linear in the rows and the points."""

    rows: CurveRows
    lam: Floats
    points: QueryPoints
    nu: int

    @property
    def _model(self) -> tuple[CurveRows, Floats, QueryPoints, int]:
        return self.rows, self.lam, self.points, self.nu

    @override
    def draw_errors(self, rng: np.random.Generator, size: int) -> Floats:
        errors = np.empty((size, self.points.starts[-1]))
        deviates = rng.standard_normal(2 * (errors.size + 2 * size * len(self.lam)))
        posterior.correlate_deviates(self._model, deviates, errors)
        return errors

    @override
    def compute_adjacent_correlations(self) -> Floats:
        posterior.compute_adjacent_correlations(
            self._model, out := np.empty(self.points.starts[-1])
        )
        return out

    @override
    def compute_sum_variances(self, coefficients: Floats) -> Floats:
        posterior.compute_sum_variances(self._model, coefficients, out := np.empty(len(self.lam)))
        return out
