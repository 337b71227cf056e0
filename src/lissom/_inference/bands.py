"""Critical values of simultaneous bands, and the random deviates of posterior draws.

A covariance factor has the shape `(points, rank)`, and `factor @ factor.T` is the covariance
at the points. Only its rows' directions matter. Rows that are zero or not finite are ignored.
"""

import numpy as np
lazy from scipy.special import stdtr, stdtrit

from lissom._kernels.records import Floats
from lissom._run.validation import validate_fraction

SIMULATION_SIZE = 20_000  # gives a 95% critical value a standard error of about 0.01
SIMULATION_SEED = 1994
MAX_BLOCK_SIZE = 1 << 20  # simulated values in memory at once
MAX_SECANT_STEPS = 50


def draw_scale_ratios(rng: np.random.Generator, df: Floats | float, size: int) -> Floats:
    """Draw `sqrt(df / χ²)`, which turns normal deviates into t deviates; 1 for an infinite `df`.

    The result has the shape `(size, *df.shape)`.
    """
    is_finite = np.isfinite(df)
    finite_df = np.where(is_finite, df, 1)
    ratios = np.sqrt(finite_df / rng.chisquare(finite_df, (size, *np.shape(df))))
    return np.where(is_finite, ratios, np.where(np.isnan(df), np.nan, 1))


def normalise_rows(factor: Floats) -> Floats:
    """Scale each row to unit length. An ignored row becomes zero."""
    with np.errstate(all="ignore"):
        rows = factor / abs(factor).max(axis=-1, keepdims=True, initial=0)  # squares may overflow
        rows /= np.linalg.norm(rows, axis=-1, keepdims=True)
    return np.where(np.isfinite(rows), rows, 0)


def simulate_critical_value(factor: Floats, level: float, df: float = np.inf) -> float:
    """Return the `level` quantile of `max |error| / se` over the rows of one covariance factor.

    `df` is that of the estimated scale. The seed is fixed, so the result is reproducible
    (Ruppert, Wand and Carroll 2003, section 6.5).
    """
    pointwise = -stdtrit(df, (1 - validate_fraction(level, "level")) / 2)
    rows, rng = normalise_rows(factor), np.random.default_rng(SIMULATION_SEED)
    if rows.shape[1] > len(rows):
        rows = np.linalg.qr(rows.T, mode="r").T
    maxima = draw_scale_ratios(rng, df, SIMULATION_SIZE)
    block_size = max(MAX_BLOCK_SIZE // max(len(rows), 1), 1)
    for start in range(0, SIMULATION_SIZE, block_size):
        block = maxima[start : start + block_size]
        errors = rng.standard_normal((len(block), rows.shape[1])) @ rows.T
        block *= abs(errors).max(axis=1, initial=0)
    return float(np.maximum(np.quantile(maxima, level), pointwise))


def compute_tube_critical_value(length: Floats | float, level: float, df: Floats | float) -> Floats:
    """Solve `length / π · (1 + c² / df)^(-df / 2) + P(|t| > c) = 1 - level` for c.

    This is the tube formula of Sun and Loader (1994), an upper bound on the probability that a
    band along a path of this `length` fails. Length 0 gives the pointwise critical value.
    """
    alpha = 1 - validate_fraction(level, "level")
    length, df = np.broadcast_arrays(length, np.minimum(df, 1e15))
    # Solve for q = -log of the power, in which the logarithm of the bound is nearly linear.
    q = np.log((length / np.pi + 1) / alpha)
    previous_q, previous_excess = q + 1, None
    with np.errstate(all="ignore"):
        for _ in range(MAX_SECANT_STEPS):
            value = np.sqrt(df * np.expm1(2 * q / df))
            excess = np.log((length / np.pi * np.exp(-q) + 2 * stdtr(df, -value)) / alpha)
            if not (abs(excess) > 1e-10).any():
                break
            slope = -1 if previous_excess is None else (excess - previous_excess) / (q - previous_q)
            previous_q, previous_excess = q, excess
            q = np.where(abs(excess) > 1e-10, np.maximum(q - excess / slope, q / 10), q)
    return np.asarray(value)
