"""The base class of response families."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lissom._glm.distributions import Distribution
from lissom._glm.links import Link
from lissom._input.arrays import read_numbers
from lissom._kernels.glm import regression
from lissom._kernels.records import Floats, Indices
from lissom._run.validation import MIN_POSITIVE, OutOfRangeError


class DevianceTerms(NamedTuple):
    """Each row's unit deviance, and its derivatives in the linear predictor."""

    deviance: Floats
    score: Floats  # -1/2 times the first derivative
    observed: Floats  # 1/2 times the second derivative: the observed information
    expected: Floats  # the mean of `observed`: the Fisher information


@dataclass(frozen=True)
class Family(ABC):
    """A response distribution and its link (McCullagh and Nelder 1989, chapter 2).

    Other code branches on the capabilities below, never on `name`. In the methods, `w` has the
    prior weights, and `scale` and `theta` are scalars or have one value for each row.
    """

    link: Link
    theta: float | None = None  # None if it is estimated, or if the family has none

    name: ClassVar[str]
    links: ClassVar[tuple[Link, ...]]  # the valid links; the first is the default
    canonical_link: ClassVar[Link | None] = None
    y_min: ClassVar[float] = -np.inf
    y_max: ClassVar[float] = np.inf
    domain_description: ClassVar[str]

    # The dispersion is estimated. Otherwise it is 1.
    has_scale: ClassVar[bool] = False
    # The solver estimates the scale by (restricted) likelihood, and Pearson's is not used.
    has_likelihood_scale: ClassVar[bool] = False
    # The likelihood depends on the scale as the gamma family's does, and not as the Gaussian's.
    has_gamma_scale: ClassVar[bool] = False
    # The deviance and the saturated likelihood depend on an extra parameter, theta.
    has_theta: ClassVar[bool] = False
    theta_range: ClassVar[tuple[float, float]] = MIN_POSITIVE, np.inf  # of a user's value
    # Only the mean and the variance are modelled, so there is no likelihood and no AIC.
    is_quasi: ClassVar[bool] = False
    # y is a proportion of `weights` trials, or holds two labels.
    is_proportion: ClassVar[bool] = False
    # What a summary recommends for overdispersed data; None if the model absorbs overdispersion.
    overdispersion_hint: ClassVar[str | None] = None

    @property
    def has_canonical_link(self) -> bool:
        """Whether the observed information equals the expected information."""
        return self.link is self.canonical_link

    @property
    def is_least_squares(self) -> bool:
        """Whether the deviance is the RSS: one solve fits it, and y may be centred and scaled."""
        return False

    @property
    def is_count(self) -> bool:
        """Whether y is a count under the log link, so that a mean far above max(y) has diverged."""
        return False

    @property
    def estimates_theta(self) -> bool:
        return self.has_theta and self.theta is None

    @property
    def has_free_parameters(self) -> bool:
        """Whether the solver estimates theta or the scale, which GCV cannot do."""
        return self.estimates_theta or self.has_likelihood_scale

    @property
    def has_free_dispersion(self) -> bool:
        """Whether those parameters absorb any misfit, as a Gaussian variance does."""
        return self.has_likelihood_scale

    def read_response(self, value: object, label: str) -> NDArray[Any]:
        return self.read_labelled_response(value, label)[0]

    def read_labelled_response(self, value: object, label: str) -> tuple[NDArray[Any], str | None]:
        """Return y as numbers and, if it held two labels, the label that is coded as 1."""
        return read_numbers(value, label), None

    def make_domain_error(self, label: str, y_min: float, y_max: float) -> OutOfRangeError:
        invalid_value = y_min if y_min < self.y_min else y_max
        return OutOfRangeError(
            f"The {self.name} family needs {self.domain_description}, "
            f"but {label} has {invalid_value:g}."
        )

    def compute_deviance_terms(
        self,
        y: Floats,
        eta: Floats,
        theta: Floats | float = np.inf,
        starts: Indices | None = None,
        scale: Floats | float = 1.0,
    ) -> DevianceTerms:
        """Here `theta` and `scale` are scalars, or have a value for each curve of `starts`.

        The terms are not divided by `scale`. Only those of Student's t depend on it.
        """
        out = np.empty((4, len(y)))
        starts = np.array([0, len(y)], np.int64) if starts is None else starts
        thetas, scales = (np.full(len(starts) - 1, each, np.float64) for each in (theta, scale))
        regression.compute_row_terms(self, thetas, scales, starts, y, eta, out)
        return DevianceTerms(*out)

    def compute_saturated_log_likelihood(
        self, y: Floats, w: Floats, scale: Floats | float, theta: Floats | float
    ) -> Floats:
        """Return each row's log-likelihood at a deviance of 0. The default is the kernel's."""
        parameters = np.array([np.broadcast_to(each, len(y)) for each in (theta, scale)], float)
        is_used = (w > 0) & np.isfinite(y) & np.isfinite(parameters).all(axis=0)
        parameters, out = parameters[:, is_used], np.empty(np.count_nonzero(is_used))
        starts = np.flatnonzero(np.diff(parameters, prepend=0).any(axis=0))
        thetas, scales = np.ascontiguousarray(parameters[:, starts])
        regression.compute_saturated_scores(
            self, thetas, scales, np.append(starts, len(out)), y[is_used], w[is_used], out
        )
        result = np.full(len(y), np.nan)
        result[is_used] = -out / 2
        return result

    def compute_log_likelihood(
        self, y: Floats, eta: Floats, w: Floats, scale: float, theta: float
    ) -> Floats:
        """Return each row's log-likelihood."""
        deviance = self.compute_deviance_terms(y, eta, theta, scale=scale).deviance
        saturated = self.compute_saturated_log_likelihood(y, w, scale, theta)
        return saturated - w * deviance / (2 * scale)

    @abstractmethod
    def build_distribution(
        self, mean: Floats, w: Floats | float, scale: Floats | float, theta: Floats | float
    ) -> Distribution:
        """Return the distribution of y. The arguments broadcast.

        Weights are precisions or trials, except in the families where they count repeated rows
        and so have no effect here: Poisson, negative binomial, beta and Student's t.
        """

    def estimate_deviance_rounding(self, y_max: Floats) -> Floats:
        """Return the absolute rounding error of a unit deviance, for each curve's max |y|."""
        return np.full(len(y_max), 1e-14)
