"""Values, standard errors and intervals, derived from a linear predictor and its uncertainty."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import override

import numpy as np

from lissom._glm.links import IDENTITY, Link
from lissom._input.alignment import check_index_alignment
from lissom._input.arguments import resolve_argument
from lissom._input.arrays import read_floats
from lissom._input.frames import Table
from lissom._kernels.records import Floats
from lissom._result.interval import Interval, compute_critical_value
from lissom._run.validation import (
    InputError,
    check_finite,
    validate_choice,
)
from lissom._typing import ArrayLike, FloatResult, IntervalKind, PredictionScale


class Prediction(ABC):
    """A model's linear predictor `eta` at some points.

    A subclass supplies `eta`, its standard errors and their degrees of freedom. Each is computed
    only by the methods that need it.
    """

    link: Link = IDENTITY  # its inverse maps eta to the requested scale

    @abstractmethod
    def compute_eta(self) -> Floats: ...

    @abstractmethod
    def compute_eta_se(self) -> Floats: ...

    @abstractmethod
    def compute_t_quantile(self, level: float, total_se: Floats) -> Floats:
        """Return the critical value, broadcastable to `eta`. `total_se` includes any noise."""

    def compute_noise_se(self, weights: ArrayLike | None) -> Floats:
        """Return the standard deviation of a new observation; by default, at the mean weight."""
        raise NotImplementedError

    def reshape(self, values: Floats) -> FloatResult:
        """Convert an array shaped like `eta` to the shape of the public result."""
        return values

    def compute_values(self) -> FloatResult:
        return self.reshape(self.link.apply_inverse(self.compute_eta()))

    def compute_se(self) -> FloatResult:
        se = self.compute_eta_se()
        if not self.link.is_identity:
            se = self.link.compute_response_errors(self.compute_eta(), se)
        return self.reshape(se)

    def compute_interval(
        self,
        level: float = 0.95,
        kind: IntervalKind = "confidence",
        weights: ArrayLike | None = None,
    ) -> Interval:
        has_noise = validate_interval_kind(kind, weights)
        limits = self.compute_limits(
            self.compute_eta(), self.compute_eta_se(), level, has_noise, weights
        )
        return Interval(*map(self.reshape, limits))

    def compute_columns(
        self, level: float, kind: IntervalKind, weights: ArrayLike | None
    ) -> dict[str, Floats]:
        """Return a table's columns, shaped like `eta`."""
        has_noise = validate_interval_kind(kind, weights)
        eta, se, link = self.compute_eta(), self.compute_eta_se(), self.link
        lower, upper = self.compute_limits(eta, se, level, has_noise, weights)
        errors = link.compute_response_errors(eta, se)
        return {"fit": link.apply_inverse(eta), "se": errors, "lower": lower, "upper": upper}

    def compute_limits(
        self, eta: Floats, se: Floats, level: float, has_noise: bool, weights: ArrayLike | None
    ) -> tuple[Floats, Floats]:
        """Return the limits of intervals that are symmetric in `eta`."""
        total_se = np.hypot(se, self.compute_noise_se(weights)) if has_noise else se
        half_width = self.compute_t_quantile(level, total_se) * total_se
        half_width[se == np.inf] = np.inf
        return self.link.convert_interval(eta - half_width, np.add(eta, half_width, out=half_width))


@dataclass
class Estimates(Prediction):
    """Precomputed values and standard errors, such as coefficients or a partial effect."""

    values: Floats
    se: Floats
    df: Floats | float

    @override
    def compute_eta(self) -> Floats:
        return self.values

    @override
    def compute_eta_se(self) -> Floats:
        return self.se

    @override
    def compute_t_quantile(self, level: float, total_se: Floats) -> Floats:
        return compute_critical_value(level, self.df)


def validate_interval_kind(kind: IntervalKind, weights: ArrayLike | None) -> bool:
    """Return whether `kind` includes the noise of a new observation."""
    has_noise = validate_choice(kind, "kind", ("confidence", "prediction")) == "prediction"
    if weights is not None and not has_noise:
        raise InputError("weights apply to new observations, and require kind='prediction'.")
    return has_noise


def resolve_link(link: Link, scale: PredictionScale) -> Link:
    """Return the link whose inverse maps the linear predictor to `scale`."""
    return link if validate_choice(scale, "scale", ("response", "link")) == "response" else IDENTITY


def convert_variances_to_se(variances: Floats, sigma: Floats | float) -> Floats:
    """Overwrite `variances` with `sigma * sqrt(variances)`; inf stays inf, even if sigma is 0."""
    se = np.sqrt(variances, out=variances)
    return np.multiply(se, sigma, out=se, where=se != np.inf)


def check_new_weights(weights: Floats) -> None:
    if np.any(weights <= 0):
        raise InputError(f"weights of new rows must be positive; got {np.nanmin(weights)}.")


def scale_noise(sigma: Floats | float, weights: Floats) -> Floats:
    """Return the standard deviation of new observations that have the precisions `weights`."""
    check_new_weights(weights)
    return sigma / np.sqrt(weights)


def read_row_values(value: ArrayLike, name: str, table: Table | None, row_count: int) -> Floats:
    """Read a scalar, or a value for each new row. It may name a column of `table`."""
    argument = resolve_argument(value, name, table)
    if table is not None and table.names:
        check_index_alignment({"data": table[table.names[0]], name: argument.value})
    values = read_floats(argument.value, argument.label)
    if values.shape not in ((), (row_count,)):
        raise InputError(
            f"{name} must be a scalar or have shape ({row_count},); got {values.shape}."
        )
    check_finite(values, argument.label)
    return values
