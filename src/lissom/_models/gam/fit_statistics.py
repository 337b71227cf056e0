"""The scale, likelihood and AIC of one additive model, or of a stack of them on one design."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from lissom._glm.families import DevianceTerms, Family
from lissom._inference.aic import compute_scaled_gamma_deviance
from lissom._inference.nested_models import DevianceStatistics, compute_information
from lissom._kernels.glm import weight_dominance
from lissom._kernels.records import Floats, Indices


class FitStatistics[T: float | Floats](ABC):
    """T is float for one model. For a stack it is an array, and other arrays gain a first axis."""

    family: Family
    method: str
    eta_scale: T
    theta: T
    likelihood_scale: T
    scaled_deviance: T
    beta: Floats
    penalty: Floats

    @abstractmethod
    def _convert(self, values: Floats | np.floating | float) -> T: ...

    @abstractmethod
    def _compute_selection_df(self, standardised_beta: Floats, reml_df: Floats) -> Floats: ...

    @property
    @abstractmethod
    def row_counts(self) -> Floats: ...

    @property
    @abstractmethod
    def y(self) -> Floats: ...

    @property
    @abstractmethod
    def weights(self) -> Floats:
        """0 for a row that a response of a stack lacks."""

    @cached_property
    @abstractmethod
    def eta(self) -> Floats: ...

    @cached_property
    @abstractmethod
    def traces(self) -> tuple[Floats, Floats]:
        """For each coefficient: the diagonal of the influence matrix F, and that of 2F - FF."""

    @cached_property
    @abstractmethod
    def estimated_penalties(self) -> Floats:
        """The diagonal of each penalty whose lam was estimated."""

    @property
    def _row_starts(self) -> Indices:
        return np.arange(0, self.y.size + 1, self.y.shape[-1])

    def compute_deviance_terms(
        self, eta: Floats | None = None, theta: Floats | None = None
    ) -> DevianceTerms:
        """At the fit, unless `eta` and `theta` are given."""
        with np.errstate(over="ignore"):
            terms = self.family.compute_deviance_terms(
                self.y.ravel(),
                (self.eta if eta is None else eta).ravel(),
                self.theta if theta is None else theta,
                self._row_starts,
                self.likelihood_scale,
            )
        return DevianceTerms(*(each.reshape(self.y.shape) for each in terms))

    @property
    def irls_weights(self) -> Floats:
        return self.weights * self.compute_deviance_terms().expected

    @cached_property
    def df(self) -> T:
        return self._convert(np.minimum(self.traces[0].sum(axis=-1), self.row_counts))

    @cached_property
    def scale(self) -> tuple[T, T]:
        """The scale in units of `eta_scale`, and its degrees of freedom."""
        family, residual_df = self.family, self.row_counts - self.df
        residual_df, scale = (
            np.where(residual_df > 1e-6, residual_df, np.nan),
            np.ones_like(residual_df),
        )
        if not (family.has_scale or family.has_free_dispersion):
            residual_df = np.inf * scale
        elif family.is_least_squares:
            scale = self.scaled_deviance / residual_df
        elif family.has_likelihood_scale:
            scale = scale * self.likelihood_scale
        elif family.has_scale:
            scale = self._sum_pearson_squares() / residual_df
        return self._convert(scale), self._convert(residual_df)

    def _sum_pearson_squares(self) -> Floats:
        """An interpolated row adds 0, even if the fit capped its weight."""
        weights, (_, scores, _, expected) = self.weights, self.compute_deviance_terms()
        squares = np.divide(scores**2, expected, out=np.zeros(scores.shape), where=expected > 0)
        pairs = zip(np.atleast_2d(self.y), np.atleast_2d(weights), strict=True)
        thresholds = [weight_dominance.measure_dominant_weights(y, w)[1] for y, w in pairs]
        is_dominant = weights > np.reshape(thresholds, (*weights.shape[:-1], 1))
        is_ignored = (weights == 0) | is_dominant & (squares < 1e-10)
        return np.asarray(np.vecdot(weights, np.where(is_ignored, 0, squares)))

    @property
    def sigma(self) -> T:
        return self._convert(np.sqrt(self.scale[0]) * self.eta_scale)

    @property
    @np.errstate(over="ignore")
    def deviance(self) -> T:
        return self._convert(np.multiply(self.scaled_deviance, self.eta_scale) * self.eta_scale)

    @property
    def _aic_deviance(self) -> Floats:
        """The deviance divided by the scale at which AIC evaluates the likelihood."""
        if self.family.has_likelihood_scale or not self.family.has_scale:
            return np.asarray(np.divide(self.deviance, self.likelihood_scale))
        if not self.family.has_gamma_scale:
            return self.row_counts
        mean_weight = self.weights.sum(axis=-1) / self.row_counts
        return compute_scaled_gamma_deviance(self.deviance, self.row_counts - self.df, mean_weight)

    @cached_property
    @np.errstate(all="ignore")
    def saturated_log_likelihood(self) -> T:
        scale = self.scaled_deviance / self._aic_deviance if self.family.has_scale else 1
        y, weights = self.y, self.weights
        parameters = (
            np.broadcast_to(each, y.shape[:-1]).repeat(y.shape[-1]) for each in (scale, self.theta)
        )
        terms = self.family.compute_saturated_log_likelihood(
            y.ravel(), weights.ravel(), *parameters
        )
        total = terms.reshape(y.shape).sum(axis=-1, where=weights > 0)
        return self._convert(total - self.row_counts * np.log(self.eta_scale))

    @property
    def aic(self) -> T:
        family = self.family
        if family.is_quasi:
            return self._convert(np.nan * self.row_counts)
        parameter_count = self.selection_df + self.df + family.has_scale + family.estimates_theta
        return self._convert(
            self._aic_deviance + 2 * (parameter_count - self.saturated_log_likelihood)
        )

    @cached_property
    def selection_df(self) -> Floats:
        """The df that AIC adds for penalties estimated by REML; with ML, REML's is close."""
        scale, scale_df = map(np.asarray, self.scale)
        if self.method == "gcv" or not self.estimated_penalties.size:
            return np.zeros_like(scale)
        is_defined = scale > 0
        beta = self.beta / np.sqrt(np.where(is_defined, scale, np.inf))[..., None]
        reml_df = np.where(is_defined, scale_df + self.df - np.sum(self.penalty == 0, axis=-1), 1)
        return np.where(is_defined, self._compute_selection_df(beta, reml_df), 0)

    def compute_information(self, eta: Floats | None = None, theta: Floats | None = None) -> Floats:
        """Return the rows of `nested_models.compute_information`, with a column for each fit."""
        expected = self.compute_deviance_terms(eta, theta).expected.ravel()
        if self.family.has_gamma_scale:  # only the weights are used; `expected` has the unit of y
            expected = np.ones(len(expected))
        thetas = self.theta if theta is None else theta
        estimated_theta = thetas if self.family.estimates_theta else None
        return compute_information(
            self.weights.ravel(), expected, estimated_theta, self._row_starts
        )

    def get_deviance_statistics(self) -> DevianceStatistics:
        penalty_count = self.estimated_penalties.shape[-2]
        figures = np.broadcast_arrays(
            np.sqrt(self.scaled_deviance) * self.eta_scale,
            *(self.df, self.traces[1].sum(axis=-1), self.sigma, self.scale[1], self.row_counts),
            self.saturated_log_likelihood if self.family.has_theta else 0,
            *self.compute_information(),
            np.sqrt(np.vecdot(self.penalty, self.beta**2)) * self.eta_scale,
            self.selection_df,
            penalty_count,
            self.method == "gcv" and penalty_count > 0,
        )
        return DevianceStatistics(self.family, *np.array(figures, np.float64))
