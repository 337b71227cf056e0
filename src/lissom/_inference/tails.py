"""Upper tail probabilities of quadratic forms in normal variables, for many tests at once.

Each statistic is divided by an independent χ² over its `scale_df`, which may be infinite.
"""

import numpy as np
lazy from scipy.special import chdtrc, fdtrc, log_ndtr

from lissom._kernels.records import Floats

MAX_SCALE_DF = 1e9  # treated as infinite
MAX_NEWTON_ITERATIONS = 60


def compute_chi_square_tail(statistic: Floats, df: Floats, scale_df: Floats) -> Floats:
    """Return P(χ²(df) > statistic · χ²(scale_df) / scale_df)."""
    statistic, df, scale_df = np.broadcast_arrays(statistic, df, scale_df)
    tails, is_known = np.empty(statistic.shape), scale_df >= MAX_SCALE_DF
    with np.errstate(all="ignore"):
        tails[is_known] = chdtrc(df[is_known], statistic[is_known])
        tails[~is_known] = fdtrc(df[~is_known], scale_df[~is_known], (statistic / df)[~is_known])
    return tails


def compute_mixture_tail(
    statistic: Floats, weights: Floats, scale_df: Floats, counts: Floats | float = 1.0
) -> Floats:
    """Return P(Σⱼ weights[:, j] · χ²(counts[:, j]) > statistic · χ²(scale_df) / scale_df).

    The saddlepoint approximation (Kuonen 1999) is divided by its relative error for the scaled χ²
    with the same two moments, which makes it exact for equal weights.
    """
    scale_df = np.minimum(scale_df, MAX_SCALE_DF)
    counts = np.broadcast_to(counts, weights.shape)
    with np.errstate(all="ignore"):
        positive = np.maximum(weights, 0)
        mean = np.sum(counts * positive, axis=1)
        df = mean**2 / np.sum(counts * positive**2, axis=1)
        matched = (statistic + np.sum(counts * (positive - weights), axis=1)) * df / mean
        mixture = _approximate_log_tail(statistic, weights, counts, scale_df)
        reference = _approximate_log_tail(matched, np.ones((len(df), 1)), df[:, None], scale_df)
        ratio = np.where(np.isfinite(mixture - reference), np.exp(mixture - reference), 1)
        exact = compute_chi_square_tail(matched, df, scale_df)
        p_value = np.where(exact > 0, np.minimum(exact * ratio, 1), exact)
        return np.where(weights.max(axis=1) <= 0, 1.0 * (statistic <= 0), p_value)


def _approximate_log_tail(
    statistic: Floats, weights: Floats, counts: Floats, scale_df: Floats
) -> Floats:
    """Use Barndorff-Nielsen's r* formula. Return NaN at the mean, where it is singular."""
    weights = np.vstack([weights.T, -statistic / scale_df])
    counts = np.vstack([counts.T, scale_df])
    point = _find_saddlepoint(weights, counts)
    signed_root = np.sign(point) * np.sqrt(np.sum(counts * np.log1p(-point * weights), axis=0))
    wald = point * np.sqrt(np.sum(counts * (weights / (1 - point * weights)) ** 2, axis=0) / 2)
    log_tail = log_ndtr(-signed_root - np.log(wald / signed_root) / signed_root)
    return np.asarray(np.where(abs(signed_root) > 1e-3, log_tail, np.nan))


def _find_saddlepoint(weights: Floats, counts: Floats) -> Floats:
    """Solve Σ counts · weights / (1 - t · weights) = 0 in each column; t is twice the saddlepoint.

    Newton's method runs on the sum times the denominators of its two nearest poles, which is
    almost linear. A step that leaves the bracket is replaced by bisection.
    """
    min_weight, max_weight = weights.min(axis=0), weights.max(axis=0)
    lower, upper, point = 1 / min_weight, 1 / max_weight, np.zeros(weights.shape[1])
    for _ in range(MAX_NEWTON_ITERATIONS):
        ratios = weights / (1 - point * weights)
        value, slope = np.sum(counts * ratios, axis=0), np.sum(counts * ratios**2, axis=0)
        if not np.any(value**2 > 1e-20 * slope):
            break
        lower, upper = np.where(value > 0, lower, point), np.where(value > 0, point, upper)
        trial = point - value / (slope - value * (ratios.min(axis=0) + ratios.max(axis=0)))
        point = np.where((lower <= trial) & (trial <= upper), trial, (lower + upper) / 2)
    return point
