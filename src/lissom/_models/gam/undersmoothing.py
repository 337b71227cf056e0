"""Undersmoothing the main effects of an interaction, for its test.

A `ti` term, or a smooth by a factor beside the smooth of all the rows, can absorb the smoothing
bias of the main effects. Its test then rejects up to twice as often as its level.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from lissom._kernels.records import Floats
from lissom._models.gam.fit_statistics import FitStatistics
from lissom._models.gam.posterior import Posterior
from lissom._models.gam.terms.term import Term
lazy from lissom._models.gam.model import AdditiveModel

MAX_LAM_RATIO = 1 / 16  # doubles the edf of a cubic spline
MIN_CURVED_COLUMNS = 5  # of each main effect, about this many are shrunk by at most half


def find_main_effects(model: AdditiveModel, index: int) -> list[int]:
    """Return the smooths with an estimated lam from which the interaction `index` departs."""
    term = model.terms[index]
    block = model.blocks[term.block]
    if term.penalties is None or term.is_random:
        return []

    def is_main_effect(other: Term) -> bool:
        other_block = model.blocks[other.block]
        is_margin = other_block.variables and set(other_block.sources) < set(block.sources)
        is_by_factor = bool(block.codings) and other_block.variables == block.variables
        is_estimated = None in other.lam and other.df is None and not other.is_random
        return bool(is_margin) and (term.is_pure_interaction or is_by_factor) and is_estimated

    return [other_index for other_index, other in enumerate(model.terms) if is_main_effect(other)]


def weaken_penalties(
    model: AdditiveModel, indices: list[int], penalty: Floats, gram: Floats
) -> Floats:
    """Return `penalty` with less on the terms `indices`, for any fits on the design of `model`."""
    penalty = penalty.copy()
    for index in indices:
        own = penalty[..., model.coefficient_slices[index]]
        information = gram.diagonal(0, -2, -1)[..., model.get_dense_slice(index)]
        is_used = (own > 0) & (information > 0)
        ratios = -np.sort(np.where(is_used, -information / np.where(is_used, own, 1), np.nan))
        factor = np.fmin.reduce(ratios[..., :MIN_CURVED_COLUMNS], -1, initial=MAX_LAM_RATIO)
        own *= factor[..., None]
    return penalty


def compute_stepped_deviance(fits: FitStatistics[Any], step: Floats, penalty: Floats) -> Floats:
    """Return the deviance after the Newton `step` to the minimum under `penalty`."""
    gradient_sum = fits.penalty * fits.beta + penalty * (fits.beta + step)
    return np.asarray(np.maximum(fits.scaled_deviance - np.vecdot(step, gradient_sum), 0))


def undersmooth_main_effects(model: AdditiveModel, index: int) -> AdditiveModel:
    """Return `model` with weaker penalties on the main effects of the interaction `index`.

    The coefficients take one Newton step, which is exact for least squares.
    """
    if not (indices := find_main_effects(model, index)):
        return model
    penalty = weaken_penalties(model, indices, model.penalty, model.gram.dense)
    posterior = Posterior(
        model.partition, model.gram, penalty, model.fixed_penalty, model.null_space
    )
    gradient = posterior.split((model.penalty - penalty) * model.beta)[0]
    step = posterior.join(
        posterior.covariance.dense @ gradient, posterior.covariance.cross @ gradient
    )
    deviance = float(compute_stepped_deviance(model, step, penalty))
    return replace(model, beta=model.beta + step, penalty=penalty, scaled_deviance=deviance)
