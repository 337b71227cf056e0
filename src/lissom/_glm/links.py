"""Link functions, which map the mean to the linear predictor `eta`."""

from abc import ABC, abstractmethod
from math import comb
from typing import ClassVar, override

import numpy as np
lazy from scipy.special import ndtr, ndtri

from lissom._kernels.records import Floats


class Link(ABC):
    """A link function."""

    name: ClassVar[str]
    is_identity: ClassVar[bool] = False
    is_increasing: ClassVar[bool] = True

    @abstractmethod
    def apply(self, mean: Floats) -> Floats:
        """Return `eta`."""

    @abstractmethod
    def apply_inverse(self, eta: Floats) -> Floats:
        """Return the mean."""

    @abstractmethod
    def differentiate_inverse(self, eta: Floats) -> Floats:
        """Return d mean / d eta."""

    @abstractmethod
    def compute_mean_derivative(self, etas: list[Floats]) -> Floats:
        """Return the n-th derivative of the mean in x, given derivatives 0 to n of `eta`."""

    def shift_mean(self, mean: Floats, shift: Floats) -> Floats:
        """Return the mean after `shift` is added to its linear predictor."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.apply_inverse(self.apply(mean) + shift)

    def convert_interval(self, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        """Return the lower and upper mean of an interval of `eta`."""
        ends = self.apply_inverse(lower), self.apply_inverse(upper)
        return ends if self.is_increasing else ends[::-1]

    def compute_response_errors(self, eta: Floats, errors: Floats) -> Floats:
        """Convert standard errors of `eta` to those of the mean, by the delta method."""
        scaled = errors.copy()
        is_regular = (errors != 0) & (errors != np.inf)  # excludes 0 * inf
        with np.errstate(over="ignore"):
            np.multiply(errors, abs(self.differentiate_inverse(eta)), out=scaled, where=is_regular)
        return scaled


class IdentityLink(Link):
    name = "identity"
    is_identity = True

    @override
    def apply(self, mean: Floats) -> Floats:
        return mean

    @override
    def apply_inverse(self, eta: Floats) -> Floats:
        return eta

    @override
    def differentiate_inverse(self, eta: Floats) -> Floats:
        return np.ones_like(eta)

    @override
    def compute_mean_derivative(self, etas: list[Floats]) -> Floats:
        return etas[-1]

    @override
    def compute_response_errors(self, eta: Floats, errors: Floats) -> Floats:
        return errors


class LogLink(Link):
    name = "log"

    @override
    def apply(self, mean: Floats) -> Floats:
        return np.log(mean)

    @override
    def apply_inverse(self, eta: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.exp(eta)

    differentiate_inverse = apply_inverse

    @override
    def compute_mean_derivative(self, etas: list[Floats]) -> Floats:
        return _differentiate_exp(etas)[-1]

    @override
    def shift_mean(self, mean: Floats, shift: Floats) -> Floats:
        return mean * np.exp(shift)


class LogitLink(Link):
    name = "logit"

    @override
    def apply(self, mean: Floats) -> Floats:
        return np.log(mean) - np.log1p(-mean)

    @override
    def apply_inverse(self, eta: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return 1 / (1 + np.exp(-eta))

    @override
    def differentiate_inverse(self, eta: Floats) -> Floats:
        return self.apply_inverse(eta) * self.apply_inverse(-eta)

    @override
    def compute_mean_derivative(self, etas: list[Floats]) -> Floats:
        means, slopes = [self.apply_inverse(etas[0])], [self.differentiate_inverse(etas[0])]
        for order in range(len(etas) - 1):  # mean' = slope * eta', with slope = mean - mean²
            means.append(_differentiate_product(slopes, etas[1:], order))
            slopes.append(means[-1] - _differentiate_product(means, means, order + 1))
        return means[-1]

    @override
    def shift_mean(self, mean: Floats, shift: Floats) -> Floats:
        scaled = mean * np.exp(shift)
        return np.asarray(scaled / (scaled + 1 - mean))


class ProbitLink(Link):
    name = "probit"

    @override
    def apply(self, mean: Floats) -> Floats:
        return np.asarray(ndtri(mean))

    @override
    def apply_inverse(self, eta: Floats) -> Floats:
        return np.asarray(ndtr(eta))

    @override
    def differentiate_inverse(self, eta: Floats) -> Floats:
        return np.asarray(np.exp(-(eta**2) / 2) / np.sqrt(2 * np.pi))

    @override
    def compute_mean_derivative(self, etas: list[Floats]) -> Floats:
        if not (order := len(etas) - 1):
            return self.apply_inverse(etas[0])
        exponents = [-_differentiate_product(etas, etas, k) / 2 for k in range(order)]
        derivative = _differentiate_product(_differentiate_exp(exponents), etas[1:], order - 1)
        return np.asarray(derivative / np.sqrt(2 * np.pi))


class CloglogLink(Link):
    """The complementary log-log link, log(-log(1 - mean))."""

    name = "cloglog"
    MAX_ETA = 7.0  # above this, 1 - mean underflows

    @override
    def apply(self, mean: Floats) -> Floats:
        return np.log(-np.log1p(-mean))

    @override
    def apply_inverse(self, eta: Floats) -> Floats:
        return -np.expm1(-np.exp(np.minimum(eta, self.MAX_ETA)))

    @override
    def differentiate_inverse(self, eta: Floats) -> Floats:
        return self.compute_mean_derivative([eta, np.ones_like(eta)])

    @override
    def compute_mean_derivative(self, etas: list[Floats]) -> Floats:
        if len(etas) == 1:
            return self.apply_inverse(etas[0])
        hazards = _differentiate_exp([np.minimum(etas[0], self.MAX_ETA), *etas[1:]])
        return -_differentiate_exp([-hazard for hazard in hazards])[-1]


class InverseLink(Link):
    """The mean is positive, and infinite where an extrapolated `eta` is 0 or less."""

    name = "inverse"
    is_increasing = False

    @override
    def apply(self, mean: Floats) -> Floats:
        return 1 / mean

    @override
    def apply_inverse(self, eta: Floats) -> Floats:
        with np.errstate(divide="ignore", over="ignore"):
            return 1 / abs(np.maximum(eta, 0))

    @override
    def differentiate_inverse(self, eta: Floats) -> Floats:
        return -(self.apply_inverse(eta) ** 2)

    @override
    def compute_mean_derivative(self, etas: list[Floats]) -> Floats:
        means, squares = [self.apply_inverse(etas[0])], []
        with np.errstate(invalid="ignore"):
            for order in range(len(etas) - 1):  # mean' = -mean² * eta'
                squares.append(_differentiate_product(means, means, order))
                means.append(-_differentiate_product(squares, etas[1:], order))
        return means[-1]


class SqrtLink(Link):
    """The mean is 0 where an extrapolated `eta` is negative."""

    name = "sqrt"

    @override
    def apply(self, mean: Floats) -> Floats:
        return np.sqrt(mean)

    @override
    def apply_inverse(self, eta: Floats) -> Floats:
        return np.maximum(eta, 0) ** 2

    @override
    def differentiate_inverse(self, eta: Floats) -> Floats:
        return 2 * np.maximum(eta, 0)

    @override
    def compute_mean_derivative(self, etas: list[Floats]) -> Floats:
        return np.where(etas[0] < 0, 0, _differentiate_product(etas, etas, len(etas) - 1))


def _differentiate_exp(exponents: list[Floats]) -> list[Floats]:
    """Return the derivatives of exp(f) from order 0, given those of f."""
    with np.errstate(over="ignore"):
        values = [np.exp(exponents[0])]
    for order in range(len(exponents) - 1):  # exp(f)' = exp(f) * f'
        values.append(_differentiate_product(values, exponents[1:], order))
    return values


def _differentiate_product(left: list[Floats], right: list[Floats], order: int) -> Floats:
    """Apply Leibniz's rule to two lists of derivatives, each from order 0."""
    terms = [comb(order, k) * left[k] * right[order - k] for k in range(order + 1)]
    return np.asarray(np.sum(terms, axis=0))


IDENTITY, LOG, LOGIT = IdentityLink(), LogLink(), LogitLink()
PROBIT, CLOGLOG, INVERSE, SQRT = ProbitLink(), CloglogLink(), InverseLink(), SqrtLink()
