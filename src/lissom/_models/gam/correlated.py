"""Additive models whose errors are AR(1) within series, by generalised least squares."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple, override

import numpy as np

from lissom._glm.families import Family
from lissom._inference.deviance import TestResult
from lissom._inference.nested_models import DevianceStatistics
from lissom._kernels.records import Floats
from lissom._kernels.spline import correlated
from lissom._models.gam.arrow_matrix import ArrowMatrix
from lissom._models.gam.design import AdditiveDesign
from lissom._models.gam.model import AdditiveModel
from lissom._models.gam.posterior import Posterior
from lissom._models.gam.series import RowPairs, SeriesOrder
from lissom._models.gam.shapes import impose_shapes
from lissom._models.gam.solver.estimation import Estimates, fit_sums
from lissom._models.gam.solver.whitened_sums import WhitenedSums
from lissom._models.pooled_search import minimise_on_grid
from lissom._models.spline.correlated import MAX_RHO
from lissom._run.validation import InputError, check_range, validate_choice

# The posterior of rho is cut at these probabilities. Its upper tail decides the p-values.
NODE_EDGES = np.array([0, 0.3, 0.65, 0.88, 0.97, 1])
MIN_VARIANCE = 1e-26  # of y scaled to [-1, 1]; it keeps the criterion from fitting rounding errors
MIN_POSTERIOR_WIDTH = 0.05  # between the first node and the last in atanh(rho); else rho is known


class ConditionalFit(NamedTuple):
    """The fields of an `AdditiveModel` of the whitened rows at one rho, and its probability."""

    probability: float
    beta: Floats
    gram: ArrowMatrix
    penalty: Floats
    fixed_penalty: Floats
    scaled_deviance: float


@dataclass(eq=False, repr=False, kw_only=True)
class CorrelatedModel(AdditiveModel):
    """`gram` is that of the whitened rows, but `scaled_deviance` is the ordinary one."""

    pairs: RowPairs
    error_correlation: float
    is_rho_estimated: bool
    whitened_deviance: float
    conditional_fits: tuple[ConditionalFit, ...]  # empty if rho is known

    @property
    @override
    def rho(self) -> float:
        return self.error_correlation

    @override
    def whiten_residuals(self, residuals: Floats) -> Floats:
        return self.pairs.whiten(residuals, self.rho)

    @cached_property
    def _whitened(self) -> AdditiveModel:
        return AdditiveModel(**_get_fields(self, scaled_deviance=self.whitened_deviance))

    @cached_property
    def _mixture(self) -> list[tuple[float, AdditiveModel]]:
        mixture = []
        for fit in self.conditional_fits:
            changes = fit._asdict()
            mixture.append((changes.pop("probability"), replace(self._whitened, **changes)))
        return mixture or [(1.0, self._whitened)]

    @cached_property
    @override
    def posterior(self) -> Posterior:
        """Its covariance is the mean squared error of `beta` over the posterior of rho."""
        posterior = super().posterior
        if self.conditional_fits and self.scale[0] > 0:
            mean_square = np.zeros_like(self.gram.dense)
            for probability, model in self._mixture:
                shift, covariance = model.beta - self.beta, model.posterior.covariance.dense
                mean_square += probability * (model.scale[0] * covariance + np.outer(shift, shift))
            posterior.covariance = posterior.covariance._replace(dense=mean_square / self.scale[0])
        return posterior

    @cached_property
    @override
    def traces(self) -> tuple[Floats, Floats]:
        return self._whitened.traces

    @cached_property
    @override
    def scale(self) -> tuple[float, float]:
        return self._whitened.scale

    @property
    @override
    def aic(self) -> float:
        log_determinant = self.pairs.compute_log_determinant(self.rho)
        return self._whitened.aic + log_determinant + 2 * self.is_rho_estimated

    @override
    def get_deviance_statistics(self) -> DevianceStatistics:
        raise InputError(
            "anova cannot compare fits with correlation='ar1', whose deviances are not nested. "
            "Use the p-values of the terms, or compare the AIC."
        )

    @cached_property
    @override
    def tests(self) -> list[TestResult[float]]:
        """The statistics are those at the estimate, and the p-values are posterior means."""
        p_values = self._average(lambda model: [test.p_value for test in model.tests])
        pairs = zip(self._whitened.tests, p_values, strict=True)
        return [test._replace(p_value=p_value) for test, p_value in pairs]

    @property
    @override
    def coefficient_p_values(self) -> list[float]:
        return self._average(lambda model: model.coefficient_p_values)

    def _average(self, get_values: Callable[[AdditiveModel], list[float]]) -> list[float]:
        terms = [probability * np.array(get_values(model)) for probability, model in self._mixture]
        return list(map(float, np.sum(terms, axis=0)))


def _get_fields(model: AdditiveModel, **changes: object) -> dict[str, Any]:
    return {field.name: getattr(model, field.name) for field in fields(AdditiveModel)} | changes


def read_rho(correlation: object, rho: object, family: Family, method: str) -> float | None:
    """Validate the options of a model with AR(1) errors. Return None if rho is to be estimated."""
    if correlation is not None:
        validate_choice(correlation, "correlation", ["ar1"])
    if not family.is_least_squares:
        raise InputError(
            f"correlation='ar1' needs family='gaussian' with the identity link, but got "
            f"family={family.name!r} with link={family.link.name!r}."
        )
    if rho is None and method == "gcv":
        raise InputError("correlation='ar1' needs method='reml' or 'ml', unless rho is given.")
    if rho is None:
        return None
    if not isinstance(rho, Real):
        raise TypeError(f"rho must be one number, but got {rho!r:.80}.")
    check_range(float(rho), "rho", 0, MAX_RHO)
    return float(rho)


def _compute_posterior_nodes(scores: dict[float, float], estimate: float) -> Floats:
    """Return the median of atanh(rho) between each two `NODE_EDGES`, given scores of some values.

    The signed root of the likelihood ratio is nearly linear, so that is what is interpolated.
    """
    positions, values = np.array(sorted(scores.items())).T
    roots = np.sign(positions - estimate) * np.sqrt(np.maximum(values - scores[estimate], 0))
    grid = np.linspace(positions[:-1], positions[1:], 50, endpoint=False).T.ravel()
    # Jeffreys' prior of rho is proportional to 1 / sqrt(1 - rho²).
    density = np.exp(-(np.interp(grid, positions, roots) ** 2) / 2) / np.cosh(grid)
    cumulative = np.append(0, np.cumsum(np.diff(grid) * (density[1:] + density[:-1])))
    medians = (NODE_EDGES[1:] + NODE_EDGES[:-1]) / 2
    return np.asarray(np.interp(medians * cumulative[-1], cumulative, grid))


def _estimate_rho(
    compute_score: Callable[[float], float], row_count: int
) -> tuple[float, list[tuple[float, float]]]:
    """Return the minimiser, and each node of its posterior with its probability, if it is wide."""
    scores: dict[float, float] = {}  # by atanh(rho)

    def score_setting(setting: float) -> float:
        """`setting` is exp(-atanh(rho)), which makes the smaller rho win a tie."""
        position = abs(math.log(setting))
        scores[position] = compute_score(math.tanh(position))
        return scores[position] / row_count

    setting = minimise_on_grid(score_setting, np.exp(-np.array(correlated.get_atanh_rho_grid())))
    score_setting(setting)
    positions = _compute_posterior_nodes(scores, estimate := abs(math.log(setting)))
    nodes = zip(np.tanh(positions).tolist(), np.diff(NODE_EDGES).tolist(), strict=True)
    return math.tanh(estimate), list(nodes) if np.ptp(positions) > MIN_POSTERIOR_WIDTH else []


def fit_correlated_model(
    design: AdditiveDesign, model: AdditiveModel, order: SeriesOrder, rho: float | None
) -> CorrelatedModel:
    """Refit `model`, which has independent errors and no shapes yet. `design` must be dense."""
    residuals, pairs = (model.sample.y - model.eta) / model.eta_scale, order.pairs
    order.check_row_order(residuals * np.sqrt(model.weights))
    sums = WhitenedSums(design, residuals, pairs, model.runner)
    deviance_floor = MIN_VARIANCE * float(np.median(model.weights)) * model.n

    def fit_at(rho: float) -> Estimates:
        whitened = sums.compute_sums(rho)
        whitened = whitened._replace(deviance=whitened.deviance + deviance_floor)
        return fit_sums(design, whitened, model.n, model.method, model.beta)

    def build_model(rho: float) -> AdditiveModel:
        estimates = fit_at(rho)
        fit = replace(
            model,
            beta=estimates.beta[0],
            gram=ArrowMatrix(*(part[0] for part in estimates.gram)),
            penalty=design.penalties.compute_diagonal(estimates.rho[0]),
            lam=design.penalties.get_term_lams(estimates.rho[0]),
            scaled_deviance=max(float(estimates.deviance[0]) - deviance_floor, 0),
            status=int(estimates.status[0]),
        )
        return impose_shapes(fit)

    def compute_score(trial: float) -> float:
        return float(fit_at(trial).score[0]) + pairs.compute_log_determinant(trial)

    conditional_fits, is_estimated = [], rho is None
    if rho is None:
        rho, nodes = _estimate_rho(compute_score, model.n)
        for node, probability in nodes:
            fit = build_model(node)
            values = (getattr(fit, name) for name in ConditionalFit._fields[1:])
            conditional_fits.append(ConditionalFit(probability, *values))
    fit = build_model(rho)
    residuals -= design.matrix.multiply_coefficients(fit.beta - model.beta)
    return CorrelatedModel(
        **_get_fields(fit, scaled_deviance=float(model.weights @ residuals**2)),
        pairs=pairs,
        error_correlation=rho,
        is_rho_estimated=is_estimated,
        whitened_deviance=fit.scaled_deviance,
        conditional_fits=tuple(conditional_fits),
    )
