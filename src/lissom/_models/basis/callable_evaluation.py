"""The counterpart of `evaluation.evaluate_curves` for a user's functions, which need Python."""

import numpy as np
from numpy.typing import NDArray

from lissom._basis.frozen import CallableBasis
from lissom._kernels.enums import Extrapolation
from lissom._kernels.records import Floats, QueryPoints


def evaluate_functions(
    basis: CallableBasis,
    stats: NDArray[np.void],
    table: Floats,
    ranks: Floats | None,
    points: QueryPoints,
    nu: int,
    extrapolation: Extrapolation,
) -> Floats:
    curve = np.arange(len(stats)).repeat(np.diff(points.starts))
    x = np.resize(points.x, len(curve))
    if extrapolation != Extrapolation.BASIS:
        clamped = np.clip(x, stats["x_min"][curve], stats["x_max"][curve])
        # Linear extrapolation needs a slope, for which the basis raises its own error.
        nu = max(nu, int(extrapolation == Extrapolation.LINEAR and np.any(abs(clamped - x) > 0)))
        x = np.where(clamped == x, x, np.nan) if extrapolation == Extrapolation.NAN else clamped
    columns = basis.evaluate_standardised(x, nu)
    if ranks is None:
        return np.asarray(np.sum(columns * table.T[:, curve], axis=0))
    variances = np.zeros(len(x))
    for k in range(table.shape[2]):
        product = np.sum(columns * table[:, :, k].T[:, curve], axis=0)
        null_variance = np.where(
            abs(product) > 1e-7 * abs(columns).max(axis=0), np.inf, 0 * product
        )
        variances += np.where(k < ranks[curve], product**2, null_variance)
    return variances
