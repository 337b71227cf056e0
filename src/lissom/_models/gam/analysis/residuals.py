"""Residuals and leverages of the rows that a model was fitted to."""

from typing import Literal, get_args

import numpy as np
lazy from scipy.special import ndtri

from lissom._inference.predictive import PredictiveDistribution
from lissom._kernels.records import Floats
from lissom._models.gam.posterior import Posterior
from lissom._run.validation import validate_choice
lazy from lissom._models.gam.model import AdditiveModel

type ResidualKind = Literal["deviance", "pearson", "quantile", "response", "working"]

MIN_SCALE = 1e-20  # in units of `eta_scale`; below it, the residuals are rounding errors
MIN_TAIL_PROBABILITY = 2.0**-53  # 1 - cdf is not resolved below it
MAX_LEVERAGE = 1 - 1e-6  # a row above it is interpolated


def compute_residuals(model: AdditiveModel, kind: str, rng: np.random.Generator) -> Floats:
    family, weights, differences = model.family, model.weights, model.sample.y - model.mean
    with np.errstate(all="ignore"):  # a mean at the bound of its domain has variance 0
        match validate_choice(kind, "kind", get_args(ResidualKind.__value__)):
            case "response":
                return differences
            case "working":
                return compute_working_residuals(model)
            case "deviance":
                deviances = np.maximum(model.compute_deviance_terms().deviance, 0)
                return np.asarray(np.sign(differences) * np.sqrt(weights * deviances))
            case "pearson":
                # A quasi-binomial distribution of one trial exists only for a scale below 1.
                scale = 0.25 if family.has_scale else 1.0
                unit = family.build_distribution(model.mean, 1.0, scale, model.theta)
                ratios = differences * np.sqrt(weights * scale / unit.compute_variance())
                return np.where(differences == 0, 0, ratios)
            case _ if family.is_least_squares:
                return np.asarray(differences * np.sqrt(weights) / model.sigma)
            case _:
                distribution = model.build_distribution(model.mean, weights)
                lower = distribution.compute_strict_cdf(model.sample.y)
                return _draw_normal_scores(lower, distribution.compute_cdf(model.sample.y), rng)


def compute_working_residuals(model: AdditiveModel) -> Floats:
    terms = model.compute_deviance_terms()
    return terms.score / terms.expected


def compute_score_residuals(model: AdditiveModel) -> Floats:
    """Return each row's score over its standard deviation, in units of `eta_scale`.

    In an exponential family with an increasing link, these are the Pearson residuals. They are
    whitened if the model has correlated noise.
    """
    terms = model.compute_deviance_terms()
    with np.errstate(all="ignore"):
        residuals = terms.score / model.eta_scale * np.sqrt(model.weights / terms.expected)
    return model.whiten_residuals(residuals)


def compute_leverages(model: AdditiveModel) -> tuple[Floats, Floats]:
    """Return the diagonal of the hat matrix, and the variances of `eta` at scale 1."""
    variances = model.design.compute_quadratic_forms(model.posterior.arrow_entries)
    leverages = model.irls_weights * variances
    if model.rho is not None:  # those of the whitened rows
        # The model's own posterior also has the uncertainty of rho.
        penalties = model.penalty, model.fixed_penalty, model.null_space
        root = Posterior(model.partition, model.gram, *penalties).dense_root
        columns = map(model.design.multiply_coefficients, root)
        roots = np.sqrt(model.weights)
        leverages = sum((model.whiten_residuals(roots * each) ** 2 for each in columns), 0 * roots)
    return np.minimum(leverages, 1), variances


def compute_deleted_residuals(model: AdditiveModel, rng: np.random.Generator) -> Floats:
    """Return the quantile residual of each row in its leave-one-out predictive distribution.

    Unlike plain quantile residuals, these remain standard normal where the leverage is large. The
    fit without a row is approximated by one IRLS step. An interpolated row has NaN.
    """
    leverages, variances = compute_leverages(model)
    remainders = np.where(leverages < MAX_LEVERAGE, 1 - leverages, np.nan)
    if model.family.is_least_squares:
        return model.whiten_residuals(compute_residuals(model, "quantile", rng)) / np.sqrt(
            remainders
        )
    scores = model.weights * model.compute_deviance_terms().score
    predictive = PredictiveDistribution(
        model.family,
        model.eta - variances * scores / remainders,
        model.sigma * np.sqrt(variances / remainders),
        model.weights,
        model.sigma**2,
        model.theta,
    )
    return _draw_normal_scores(*predictive.compute_cdf_limits(model.sample.y), rng)


def _draw_normal_scores(lower: Floats, upper: Floats, rng: np.random.Generator) -> Floats:
    """Randomise within each jump of the distribution function (Dunn and Smyth 1996)."""
    # A child stream, since simulated data often come from the same seed.
    probabilities = lower + rng.spawn(1)[0].random(len(lower)) * (upper - lower)
    return np.asarray(ndtri(probabilities.clip(MIN_TAIL_PROBABILITY, 1 - MIN_TAIL_PROBABILITY)))
