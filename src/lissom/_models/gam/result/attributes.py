"""The estimates and statistics of a `GAMFit`."""

from functools import cached_property
from typing import Any

import numpy as np

from lissom._input.layout import make_read_only
from lissom._kernels.records import Floats
from lissom._models.gam.analysis.residuals import ResidualKind, compute_leverages, compute_residuals
from lissom._models.gam.formula.model_frame import restore_rows
from lissom._models.gam.model import AdditiveModel
from lissom._models.gam.term_lookup import TermDict
from lissom._result.base import Fit
from lissom._run.limits import check_array_size
from lissom._run.status import Status


class GAMAttributes(Fit):
    """The part of `GAMFit` that describes the fitted model and its rows."""

    _model: AdditiveModel

    def __init__(self, model: AdditiveModel) -> None:
        self.__dict__["_model"] = model

    def _restore_rows(self, values: Floats) -> Floats:
        sample = self._model.sample
        return make_read_only(restore_rows(values, sample.rows, sample.input_row_count))

    @property
    def n(self) -> int:
        """The number of rows used."""
        return self._model.n

    @property
    def n_dropped(self) -> int:
        """The number of rows dropped for a missing value or a zero weight."""
        return self._model.sample.input_row_count - self._model.n

    @cached_property
    def fitted(self) -> Floats:
        """The fitted mean of each row, including its offset."""
        return self._restore_rows(self._model.mean)

    @cached_property
    def residuals(self) -> Floats:
        """The response residuals, `y - fitted`."""
        return self._restore_rows(self._model.sample.y - self._model.mean)

    @cached_property
    def leverage(self) -> Floats:
        """The diagonal of the hat matrix, which sums to `df` unless a `shape` is active."""
        return self._restore_rows(compute_leverages(self._model)[0])

    def get_residuals(
        self, kind: ResidualKind = "deviance", seed: int | np.random.Generator | None = 0
    ) -> Floats:
        """Compute a residual for each row.

        Parameters
        ----------
        kind
            `"deviance"` or `"pearson"`, which include the weights and are not divided by `sigma`;
            `"quantile"`, which are standard normal if the model is right; `"response"`; or
            `"working"`, on the link scale.
        seed
            Randomises the quantile residuals of a discrete response (Dunn and Smyth 1996).

        Returns
        -------
        numpy.ndarray
            A value for each row.

        Examples
        --------
        >>> import lissom
        >>> fit = lissom.gam("y ~ 1", {"y": [2, 6]}, family="poisson")
        >>> fit.get_residuals("pearson").round(3)
        array([-1.,  1.])
        """
        return self._restore_rows(compute_residuals(self._model, kind, np.random.default_rng(seed)))

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the coefficients."""
        return tuple(name for term in self._model.terms for name in term.names)

    @cached_property
    def coef(self) -> Floats:
        """The intercept, the unpenalised terms' coefficients, and then those of the smooths."""
        return make_read_only(self._model.coef)

    @cached_property
    def cov(self) -> Floats:
        """The Bayesian covariance of `coef`, given the penalties."""
        model = self._model
        check_array_size(len(model.beta) ** 2, "cov", "Use se() or partial() for standard errors.")
        covariance = model.posterior.covariance.map_dense_columns(model.coefficient_map)
        with np.errstate(over="ignore"):
            return make_read_only(
                model.posterior.build_full_matrix(covariance) * self.sigma * self.sigma
            )

    @property
    def df(self) -> float:
        """The effective degrees of freedom of the whole model."""
        return self._model.df

    @property
    def deviance(self) -> float:
        """The deviance; the RSS for the Gaussian family."""
        return self._model.deviance

    @property
    def aic(self) -> float:
        """Akaike's information criterion, with the effective degrees of freedom."""
        return self._model.aic

    @property
    def sigma(self) -> float:
        """The square root of the scale; if Gaussian, the noise standard deviation at weight 1."""
        return self._model.sigma

    @property
    def theta(self) -> float:
        """The negative binomial size, Tweedie power, beta precision or Student's df; else NaN."""
        return self._model.theta if self._model.family.has_theta else np.nan

    @property
    def rho(self) -> float | None:
        """The lag-1 correlation of the noise under `correlation="ar1"`; otherwise None."""
        return self._model.rho

    @property
    def status(self) -> Status:
        """The `Status` of the fit."""
        return Status(self._model.status)

    @property
    def edf(self) -> dict[str, float]:
        """Each term's effective degrees of freedom."""
        model = self._model
        return TermDict({model.terms[k].label: model.get_edf(k) for k in model.non_intercept_terms})

    @property
    def lam(self) -> dict[str, float | Any]:
        """Each penalised term's lam; a tuple if it has several penalties."""
        pairs = zip(self._model.terms, self._model.lam, strict=True)
        return TermDict({term.label: lam if len(lam) > 1 else lam[0] for term, lam in pairs if lam})

    @property
    def variance_components(self) -> dict[str, float]:
        """The standard deviation of each random effect on the link scale, by its term's label.

        `fs(x, g)` has three, such as `"fs(x,g) intercept"`. That of the noise is `sigma`.
        """
        model, deviations = self._model, TermDict[float]()
        for term, lams in zip(model.terms, model.lam, strict=True):
            for name, lam in (
                zip(term.component_names, lams, strict=False) if term.is_random else ()
            ):
                deviations[f"{term.label} {name}".rstrip()] = (
                    model.sigma / lam**0.5 if lam else np.inf
                )
        return deviations

    @property
    def p_value(self) -> dict[str, float]:
        """For each term, the p-value of the test that it is zero."""
        model = self._model
        return TermDict(
            {model.terms[k].label: model.tests[k].p_value for k in model.non_intercept_terms}
        )
