"""The binomial family, and responses of two labels."""

from typing import Any, ClassVar, override

import numpy as np
from numpy.typing import NDArray
lazy from scipy import stats
lazy from scipy.special import gammaln, xlog1py, xlogy

from lissom._glm.distributions import Distribution, ScipyDistribution
from lissom._glm.families.base import Family
from lissom._glm.links import CLOGLOG, IDENTITY, LOG, LOGIT, PROBIT
from lissom._input.arrays import read_numbers
from lissom._input.frames import is_frame
from lissom._input.levels import read_levels
from lissom._kernels.records import Floats, Indices
from lissom._run.validation import InputError


class Binomial(Family):
    name = "binomial"
    links = LOGIT, PROBIT, CLOGLOG, LOG, IDENTITY
    canonical_link = LOGIT
    y_min, y_max = 0, 1
    domain_description = "0 or 1, two labels, or proportions with the trials as weights"
    is_proportion = True
    overdispersion_hint: ClassVar[str | None] = "family='quasi_binomial', or a random effect in gam"

    @override
    def read_labelled_response(self, value: Any, label: str) -> tuple[NDArray[Any], str | None]:
        """Of two labels, or two numbers that are not proportions, the last is coded as 1."""
        try:
            y = read_numbers(value, label)
        except ValueError:
            if is_frame(value):
                raise
            shape = np.shape(value)
            codes, levels = read_levels(np.ravel(value) if len(shape) > 1 else value, label)
            return encode_binary_labels(codes, levels, label).reshape(shape), str(levels[1])
        if np.fmin.reduce(y, None, initial=1) < 0 or np.fmax.reduce(y, None, initial=0) > 1:
            levels = np.unique(y[~np.isnan(y)])
            if len(levels) == 2 and np.isfinite(levels).all():
                return np.where(np.isnan(y), np.nan, y == levels[1]), f"{levels[1]:g}"
        return y, None

    @override
    def build_distribution(
        self, mean: Floats, w: Floats | float, scale: Floats | float, theta: Floats | float
    ) -> Distribution:
        trials = np.maximum(np.rint(w), 1)
        return ScipyDistribution(stats.binom, (trials, np.clip(mean, 0, 1)), trials)

    @override
    def compute_saturated_log_likelihood(
        self, y: Floats, w: Floats, scale: Floats | float, theta: Floats | float
    ) -> Floats:
        log_coefficient = gammaln(w + 1) - gammaln(w * y + 1) - gammaln(w - w * y + 1)
        return np.asarray(log_coefficient + w * (xlogy(y, y) + xlog1py(1 - y, -y)))


def encode_binary_labels(codes: Indices, levels: NDArray[Any], label: str) -> Floats:
    """Return 1 for the second of two levels, 0 for the first, and NaN for a missing value."""
    if len(levels) != 2:
        examples = ", ".join(map(repr, levels[:5].tolist()))
        raise InputError(
            f"The binomial family needs two labels, but {label} has {len(levels)}: {examples}."
        )
    return np.where(codes < 0, np.nan, codes)
