"""The distribution of a new response, averaged over the uncertainty of its linear predictor."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from scipy.optimize.elementwise import find_root

from lissom._glm.distributions import Distribution
from lissom._glm.families import Family
from lissom._kernels.records import Floats, Indices

NODE_LIMIT = 6.0  # in standard errors of eta
MIN_INTERVAL_COUNT = 10
MAX_REFINEMENT = 5  # beyond it, the noise is negligible beside the error of eta
MAX_NODE_VALUES = 1 << 20  # in memory at once
MAX_MEAN = 1e150  # its square must be finite
RELATIVE_TOLERANCE = 1e-7


@dataclass(frozen=True)
class PredictiveDistribution:
    """For each row, the mixture of the family's distributions over a normal `eta`.

    The trapezoidal rule converges geometrically for such integrals once the nodes resolve the
    narrower of the two distributions, so each row has its own number of nodes. A row whose `eta`,
    `se` or weight is not finite gives NaN.
    """

    family: Family
    eta: Floats
    se: Floats
    weights: Floats
    scale: float
    theta: float

    def compute_cdf_limits(self, y: Floats) -> tuple[Floats, Floats]:
        """Return P(Y < y) and P(Y <= y)."""
        strict, inclusive = np.full((2, len(y)), np.nan)
        for rows, nodes in self._group_rows():
            distribution, masses = self._build_distribution(rows, nodes), _compute_masses(nodes)
            strict[rows] = masses @ distribution.compute_strict_cdf(y[rows])
            inclusive[rows] = masses @ distribution.compute_cdf(y[rows])
        return strict, inclusive

    def compute_quantiles(self, probabilities: Floats) -> Floats:
        """Return the least y of each row with P(Y <= y) >= its probability."""
        quantiles = np.full(len(self.eta), np.nan)
        for rows, nodes in self._group_rows():
            quantiles[rows] = self._solve_quantiles(rows, nodes, probabilities)
        return quantiles

    def _solve_quantiles(self, rows: Indices, nodes: Floats, probabilities: Floats) -> Floats:
        masses = _compute_masses(nodes)

        def compute_excess(y: Floats, rows: Indices) -> Floats:
            cdf = masses @ self._build_distribution(rows, nodes).compute_cdf(y)
            return np.asarray(cdf - probabilities[rows])

        extremes = self._build_distribution(rows, nodes[[0, -1]])
        lower, upper = np.sort(extremes.compute_quantile(probabilities[rows]), axis=0)
        steps = np.broadcast_to(extremes.support_step, (2, len(rows)))[0]
        if not steps.any():
            options: dict[str, Any] = {"args": (rows,), "tolerances": {"xrtol": RELATIVE_TOLERANCE}}
            roots = np.asarray(find_root(compute_excess, (lower, upper), **options).x)
            return np.asarray(np.where(np.isnan(roots), lower, roots))  # NaN at a point mass
        # Bisect the indices of the support points.
        lower, upper = np.round(lower / steps), np.round(np.minimum(upper / steps, 2.0**52))
        while len(active := np.flatnonzero(lower < upper)):
            middle = (lower[active] + upper[active]) // 2
            is_below = compute_excess(middle * steps[active], rows[active]) < 0
            lower[active[is_below]] = middle[is_below] + 1
            upper[active[~is_below]] = middle[~is_below]
        return np.asarray(lower * steps)

    def _build_distribution(self, rows: Indices, nodes: Floats) -> Distribution:
        """Its parameters have the shape (nodes, rows)."""
        family = self.family
        means = family.link.apply_inverse(self.eta[rows] + nodes[:, None] * self.se[rows])
        means = means.clip(max(family.y_min, -MAX_MEAN), min(family.y_max, MAX_MEAN))
        return family.build_distribution(means, self.weights[rows], self.scale, self.theta)

    def _group_rows(self) -> Iterator[tuple[Indices, Floats]]:
        """Yield rows with the nodes, in standard errors, that resolve their noise."""
        rows = np.flatnonzero(np.isfinite(self.eta + self.se + self.weights))
        # The squared ratio of the error of eta to the noise, at two standard errors either side.
        family, se, ratios = self.family, self.se[rows], np.zeros(len(rows))
        for eta in (self.eta[rows] - 2 * se, self.eta[rows] + 2 * se):
            with np.errstate(all="ignore"):
                y = family.link.apply_inverse(eta)
                terms = family.compute_deviance_terms(y, eta, self.theta, scale=self.scale)
                ratios = np.fmax(ratios, se**2 * terms.expected * self.weights[rows] / self.scale)
        refinements = np.ceil(np.log2(1 + ratios) / 2 - 0.1).clip(0, MAX_REFINEMENT)
        for refinement in np.unique(refinements):
            node_count = MIN_INTERVAL_COUNT * 2 ** int(refinement) + 1
            group = rows[refinements == refinement]
            for part in np.array_split(group, len(group) * node_count // MAX_NODE_VALUES + 1):
                yield part, np.linspace(-NODE_LIMIT, NODE_LIMIT, node_count)


def _compute_masses(nodes: Floats) -> Floats:
    densities = np.exp(-(nodes**2) / 2)
    return np.asarray(densities / densities.sum())
