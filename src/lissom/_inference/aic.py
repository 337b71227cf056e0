"""The terms of AIC that curves and additive models share."""

from typing import NamedTuple

import numpy as np

from lissom._kernels.records import Floats

PRIOR_PRECISION = 0.1  # of each log(lam); bounds its variance where REML is flat
MIN_CURVATURE = 1e-9  # of REML in log(lam); a flatter direction has no effect on the fit


class PenaltyForms(NamedTuple):
    """What AIC needs of a symmetric matrix A, for posterior covariance V and penalties S_j."""

    diagonal: Floats
    quadratic: Floats  # beta' S_j A S_k beta
    trace: Floats  # tr(S_j A S_k V)


def compute_scaled_gamma_deviance(
    deviance: Floats | float, residual_df: Floats | float, mean_weight: Floats | float
) -> Floats:
    """Return the deviance divided by the REML estimate of the scale, as in mgcv's AIC.

    That estimate is the mean deviance less its bias (McCullagh and Nelder 1989, section 8.3.6).
    """
    residual_df = np.maximum(residual_df, 1)
    mean_deviance = deviance / residual_df / mean_weight
    return np.asarray(residual_df * (2 - 6 / (6 + mean_deviance)))


def compute_selection_df(
    beta: Floats, cov: Floats, penalties: Floats, total_penalty: Floats, scale_df: Floats
) -> Floats:
    """Return the df that AIC adds for penalties estimated by REML (Wood, Pya and Säfken 2016).

    Each array has a first axis of fits, and is at scale 1. `penalties[:, j]` is the diagonal of
    estimated penalty j, and `total_penalty` that of the sum of all penalties, fixed or estimated.
    """
    gradients = penalties * beta[:, None]  # S_j @ beta
    posterior, sampling = (
        compute_penalty_forms(matrix, cov, penalties, gradients)
        for matrix in (cov, cov - cov * total_penalty[:, None] @ cov)
    )
    return compute_df_from_forms(posterior, sampling, beta, penalties, total_penalty, scale_df)


def compute_penalty_forms(
    matrix: Floats, cov: Floats, penalties: Floats, gradients: Floats
) -> PenaltyForms:
    return PenaltyForms(
        matrix.diagonal(0, -2, -1),
        gradients @ matrix @ gradients.mT,
        penalties @ (matrix * cov) @ penalties.mT,
    )


def compute_df_from_forms(
    posterior: PenaltyForms,
    sampling: PenaltyForms,
    beta: Floats,
    penalties: Floats,
    total_penalty: Floats,
    scale_df: Floats,
) -> Floats:
    """Return `compute_selection_df`, given the forms of the posterior and sampling covariances."""
    roughness = np.matvec(penalties, beta**2)
    fractions = penalties / np.where(total_penalty > 0, total_penalty, 1)[:, None]
    # The gradient and Hessian of -2 log(restricted likelihood) in log(lam), with a profiled scale.
    score = roughness + np.matvec(penalties, posterior.diagonal) - fractions.sum(axis=2)
    hessian = score[:, None] * np.eye(penalties.shape[1]) - 2 * posterior.quadratic
    hessian += fractions @ fractions.mT - posterior.trace
    hessian -= roughness[:, None] * roughness[:, :, None] / scale_df[:, None, None]
    curvatures, axes = np.linalg.eigh(hessian / 2)
    # tr(X'WX V'), where V' is the covariance that log(lam) induces in the posterior mean, and in
    # the root of the posterior covariance.
    mean_term, root_term = axes.mT @ sampling.quadratic @ axes, axes.mT @ sampling.trace @ axes
    df = mean_term.diagonal(0, 1, 2) / np.where(curvatures > MIN_CURVATURE, curvatures, np.inf)
    # For a Cholesky root, the factor is 1/4 on the diagonal and 1/2 off it. Taking 1/2 throughout
    # makes the correction independent of the basis.
    df += root_term.diagonal(0, 1, 2) / 2 / (np.maximum(curvatures, 0) + PRIOR_PRECISION)
    max_df: Floats = np.vecdot(total_penalty, sampling.diagonal)  # tr(F - FF)
    total_df: Floats = df.sum(axis=1)
    return np.maximum(np.minimum(total_df, max_df), 0)
