"""Simultaneous bands of an additive model, and pointwise bands of derivatives and differences.

REML often shrinks a weak curve to a straight line, and the posterior given that penalty then rules
out any curvature. A band from it covered such a curve in a third of simulations. So the band's
width comes from a posterior in which each estimated penalty leaves some curvature possible.
"""

import numpy as np
lazy from scipy.sparse import csr_array, hstack

from lissom._inference.bands import simulate_critical_value
from lissom._kernels.records import Floats
from lissom._models.gam.analysis.design_rows import DesignRows, compute_row_norms
from lissom._models.gam.model import AdditiveModel
from lissom._models.gam.posterior import Posterior
from lissom._run.validation import InputError

MAX_FACTOR_SIZE = 10**7  # points times coefficients; each costs 20,000 operations
# The least prior variance of a smooth's smoothest penalised function, over its sampling variance.
MIN_PRIOR_RATIO = 8


class SimultaneousBand:
    """A band over `rows`. `unseen` has the error factors of any levels that the fit lacks."""

    def __init__(
        self, model: AdditiveModel, rows: DesignRows, level: float, df: float, *unseen: csr_array
    ) -> None:
        self.model, self.posterior, self.unseen = model, _relax_posterior(model), unseen
        dense, sparse = self._compute_factors(rows)
        sparse = sparse[:, np.unique(sparse.indices)]
        column_count = dense.shape[1] + sparse.shape[1]
        if len(dense) * column_count > MAX_FACTOR_SIZE:
            raise InputError(
                f"simultaneous=True allows {MAX_FACTOR_SIZE:,} points times coefficients; got "
                f"{len(dense):,} times {column_count:,}. Pass fewer points or levels."
            )
        factor = np.hstack([dense, sparse.toarray()])
        self.critical_value = simulate_critical_value(factor, level, df)

    def compute_half_widths(self, rows: DesignRows, se: Floats) -> Floats:
        """`se` has the rows' own standard errors, which are a lower bound."""
        norms = compute_row_norms(*self._compute_factors(rows))
        return self.critical_value * np.maximum(se, self.model.sigma * norms)

    def _compute_factors(self, rows: DesignRows) -> tuple[Floats, csr_array]:
        dense, sparse = rows.compute_error_factors(self.model, self.posterior)
        return dense, csr_array(hstack([sparse, *self.unseen], "csr"))


def compute_relaxed_se(model: AdditiveModel, rows: DesignRows) -> Floats:
    """Return the standard errors of `rows` under the capped penalties."""
    factors = rows.compute_error_factors(model, _relax_posterior(model))
    return model.sigma * compute_row_norms(*factors)


def _relax_posterior(model: AdditiveModel) -> Posterior:
    """Lower each smooth's estimated penalties to at most those of `MIN_PRIOR_RATIO`."""
    posterior, penalty = model.posterior, model.penalty.copy()
    information = np.zeros(len(penalty))
    information[model.partition.dense] = model.gram.dense.diagonal()
    for term, columns, fitted in zip(model.terms, model.coefficient_slices, model.lam, strict=True):
        if term.penalties is None or term.is_random or term.df is not None:
            continue
        lams = np.array(fitted)
        for index, diagonal in enumerate(term.penalties):
            if term.lam[index] is None and diagonal.any():
                ratios = information[columns][diagonal > 0] / diagonal[diagonal > 0]
                lams[index] = min(lams[index], ratios.max() / MIN_PRIOR_RATIO or np.inf)
        if np.isfinite(lams).all():
            penalty[columns] = np.minimum(penalty[columns], lams @ term.penalties)
    return Posterior(
        model.partition, model.gram, penalty, posterior.fixed_penalty, posterior.null_space
    )
