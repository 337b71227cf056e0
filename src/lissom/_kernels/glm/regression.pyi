import numpy as np
from numpy.typing import NDArray

from lissom._kernels.records import CurveRows, Floats, Indices, ShapeConstraints

def fit_curves(
    rows: CurveRows,
    offset: Floats | None,
    record: object,
    criterion: int,
    estimates: NDArray[np.void],
    scales: Floats | None,
    coefficients: Floats,
    constraints: ShapeConstraints | None,
    runner: object,
) -> None:
    """Fit each curve at its fixed lam, or at the lam that minimises the `Criterion`.

    `estimates` has `ESTIMATES_DTYPE`. On entry it holds lam and theta; a theta of NaN is
    estimated. The linear predictor is the intercept plus the functions times `coefficients`.
    `scales` is likewise the scale of a family that `has_likelihood_scale`. `record` is a
    `RegressionDesign`.
    `constraints` apply to it in each curve's range of x, at the lam selected without them.
    A `runner` that is not None sums a long curve's rows in threads.
    """

def compute_covariances(
    rows: CurveRows,
    offset: Floats | None,
    record: object,
    estimates: NDArray[np.void],
    scales: Floats | None,
    coefficients: Floats,
    traces: NDArray[np.void],
    roots: Floats | None,
    constraints: ShapeConstraints | None,
) -> None:
    """Write each fit's rank, tr F and tr(2F - FF), and a root of its covariance at scale 1.

    A root's columns from the rank on are null vectors of the Hessian.
    """

def compute_row_terms(
    family: object,
    thetas: Floats,
    scales: Floats,
    starts: Indices,
    y: Floats,
    eta: Floats,
    out: Floats,
) -> None:
    """Write four rows: the deviance, score, and observed and expected weight, at weight 1."""

def compute_saturated_scores(
    family: object,
    thetas: Floats,
    scales: Floats,
    starts: Indices,
    y: Floats,
    w: Floats,
    out: Floats,
) -> None:
    """Write each row's -2 log L at a deviance of 0, for a family that has a theta."""
