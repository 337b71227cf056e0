"""Refits of one model, or of a stack of them, under the null hypothesis of a term."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lissom._kernels.records import Floats, Indices
from lissom._models.gam.design import AdditiveDesign
from lissom._models.gam.fit_statistics import FitStatistics
from lissom._models.gam.solver.estimation import Estimates, NullHypothesis, fit_responses
from lissom._models.gam.wald_tests import get_test_scale
from lissom._run.threads import Runner

MIN_REFIT_EDF = 0.01  # below this, the reduction is below rounding error, and equals Wald's
MIN_THETA_EDF = 0.5  # a term with less has no effect on theta
REMOVAL_FACTOR = 1e30  # on the penalty of an eliminated term, which no constraint can index


@dataclass(frozen=True, eq=False)
class NullFitter:
    """Keeps the penalties of `fits`, whose family is not least squares."""

    fits: FitStatistics[Any]
    design: AdditiveDesign
    coefficient_map: Floats
    offsets: Floats | None
    runner: Runner

    def compute_reduction(self, columns: Indices, wald: Floats) -> tuple[Floats, Floats]:
        """Return how much `columns` reduce the penalised deviance, over the scale, for each fit.

        Also return `compute_information` of the fits without them. `wald` is Wald's statistic.
        """
        fits, family, matrix = self.fits, self.fits.family, self.design.matrix
        edf = np.atleast_1d(fits.traces[0][..., columns].sum(axis=-1))
        penalty = np.array(fits.penalty, ndmin=2)
        penalty[:, np.setdiff1d(columns, matrix.partition.dense)] *= REMOVAL_FACTOR
        null = self._refit(
            self.coefficient_map[np.isin(matrix.partition.dense, columns)],
            penalty,
            (edf > MIN_THETA_EDF) & (family.estimates_theta and not family.has_free_dispersion),
        )
        eta = np.array([matrix.multiply_coefficients(beta) for beta in null.beta])
        eta += 0 if self.offsets is None else self.offsets
        reduction = np.maximum(null.misfit - self._misfit, 0) / get_test_scale(fits)
        information = fits.compute_information(eta, null.theta)
        return np.where(edf > MIN_REFIT_EDF, reduction, wald), information

    @cached_property
    def _misfit(self) -> Floats:
        penalty = np.atleast_2d(self.fits.penalty)
        return self._refit(self.coefficient_map[:0], penalty, np.zeros(len(penalty), bool)).misfit

    def _refit(
        self, constraints: Floats, penalty: Floats, estimates_theta: np.typing.NDArray[np.bool_]
    ) -> Estimates:
        fits = self.fits
        theta, scale = np.atleast_1d(fits.theta), np.atleast_1d(fits.likelihood_scale)
        y, weights = (np.ascontiguousarray(np.atleast_2d(each)) for each in (fits.y, fits.weights))
        return fit_responses(
            self.design,
            y,
            fits.family,
            "ml" if fits.method == "ml" else "reml",
            self.runner.quiet,
            weights=weights,
            offsets=self.offsets,
            hypothesis=NullHypothesis(constraints, penalty, theta, scale, estimates_theta),
        )
