"""Tests of whether the residuals of neighbouring rows are positively correlated."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
lazy from scipy.spatial import KDTree
lazy from scipy.special import ndtr

from lissom._kernels.records import Floats, Indices
from lissom._models.gam.analysis.residuals import compute_score_residuals
lazy from lissom._models.gam.model import AdditiveModel

SEED = 1996  # not one that simulated data are likely to share
MAX_DRAWN_VALUES = 1 << 21
MIN_DRAW_COUNT, MAX_DRAW_COUNT = 4, 200
NEIGHBOUR_COUNT = 3  # of each row, in two or more variables
# The relative error of the normal posterior of a random level with few binary rows or small counts.
LAPLACE_UNCERTAINTY = 0.4
JITTER = 1e-9  # of each variable's range


class Residuals(NamedTuple):
    """Score residuals, and draws of the posterior error of the fit in the same units.

    Fitting removes the covariance of those errors from the residuals. It makes neighbours
    negatively correlated, strongly so within a small level of a random effect.
    """

    values: Floats  # (rows,)
    errors: Floats  # (draws, rows)
    uncertainty: float = 0  # of the errors' covariance, relative to it

    def select_rows(self, rows: Indices | slice, multipliers: Floats | float = 1.0) -> Residuals:
        values, errors = ((each * multipliers)[..., rows] for each in (self.values, self.errors))
        return self._replace(values=values, errors=errors)

    def pool_ties(self, x: Floats) -> Residuals:
        """Sort by `x`, and sum the rows with equal `x`, whose order is arbitrary."""
        _, ties, counts = np.unique(x, return_inverse=True, return_counts=True)
        sums = np.array([np.bincount(ties, each) for each in (self.values, *self.errors)])
        return self._replace(values=sums[0] / np.sqrt(counts), errors=sums[1:] / np.sqrt(counts))

    def test_pairs(self, first: Indices, second: Indices) -> tuple[float, float]:
        """Return the correlation within the pairs, and the p-value of a self-normalised sum."""
        values, errors, uncertainty = self
        products = values[first] * values[second]
        biases = np.vecdot(errors[:, first], errors[:, second], axis=0) / max(len(errors), 1)
        with np.errstate(all="ignore"):
            correlation = products.sum() / len(products) / (values @ values / len(values))
            deviation = np.hypot(np.linalg.norm(products + biases), uncertainty * biases.sum())
            return float(correlation), float(ndtr(-(products + biases).sum() / deviation))


def build_residuals(model: AdditiveModel, has_errors: bool = True) -> Residuals:
    values = compute_score_residuals(model) / np.sqrt(model.scale[0])
    errors = _draw_fit_errors(model) if has_errors else np.empty((0, model.n))
    uncertainty = 0 if model.family.is_least_squares else LAPLACE_UNCERTAINTY
    return Residuals(np.where(np.isfinite(values), values, 0), errors, uncertainty)


def _draw_fit_errors(model: AdditiveModel) -> Floats:
    count = int(np.clip(MAX_DRAWN_VALUES // model.n, MIN_DRAW_COUNT, MAX_DRAW_COUNT))
    draws = model.posterior.draw_errors(np.random.default_rng(SEED), count)
    multiply, roots = model.design.multiply_coefficients, np.sqrt(model.irls_weights)
    return np.array([model.whiten_residuals(roots * multiply(draw)) for draw in draws])


def find_neighbours(columns: Sequence[Floats]) -> tuple[Indices, Indices]:
    """Return pairs of rows that are adjacent in one variable, or nearest in several.

    Ties are broken at random, since the row order may follow another variable.
    """
    rng, row_count = np.random.default_rng(SEED), len(columns[0])
    if len(columns) == 1 or row_count <= NEIGHBOUR_COUNT:
        shuffled = rng.permutation(row_count)
        order = shuffled[np.argsort(columns[0][shuffled], kind="stable")]
        return order[:-1], order[1:]
    points = np.column_stack([(x - x.min()) / (np.ptp(x) or 1) for x in columns])
    points += JITTER * rng.random(points.shape)
    neighbours = KDTree(points).query(points, list(range(2, NEIGHBOUR_COUNT + 2)))[1]
    rows = np.arange(row_count)[:, None]
    keys = np.minimum(rows, neighbours) * row_count + np.maximum(rows, neighbours)
    return np.divmod(np.unique(keys), row_count)
