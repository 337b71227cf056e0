"""The correlations between the errors of fitted curves at different points."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import override

import numpy as np

from lissom._inference.bands import MAX_BLOCK_SIZE
from lissom._kernels.records import Floats, Indices, QueryPoints


class ErrorCorrelation(ABC):
    """The errors at each curve's points, each divided by its standard deviation.

    Arrays are flat like the points. Different curves are independent.
    """

    @abstractmethod
    def draw_errors(self, rng: np.random.Generator, size: int) -> Floats:
        """Return normal draws, in the shape `(size, points)`."""

    @abstractmethod
    def compute_adjacent_correlations(self) -> Floats:
        """Return the correlation of each point with the next; NaN for the last of a curve."""

    @abstractmethod
    def compute_sum_variances(self, coefficients: Floats) -> Floats:
        """Return the variance of each curve's sum of errors, each times its coefficient."""


@dataclass
class LinearCorrelation(ErrorCorrelation):
    """Errors that are a linear map of `deviate_count` independent normal deviates."""

    points: QueryPoints
    deviate_count: int
    map_deviates: Callable[[Floats], Floats]  # from (draws, deviate_count) to (draws, points)
    compute_variances: Callable[[], Floats]  # of the mapped deviates
    # For each deviate: a column, and its entry there. For each curve, the columns are orthonormal
    # and span the deviates that matter. If the argument is true, only nearby points are compared.
    build_probes: Callable[[bool], tuple[Indices, Floats]]

    def _map_in_blocks(self, count: int, get_deviates: Callable[[Indices], Floats]) -> Floats:
        errors = np.empty((count, self.points.starts[-1]))
        block_size = max(MAX_BLOCK_SIZE // (self.deviate_count + errors.shape[1]), 1)
        for start in range(0, count, block_size):
            indices = np.arange(start, min(start + block_size, count))
            errors[start : start + block_size] = self.map_deviates(get_deviates(indices))
        return errors

    def _compute_factor(self, is_local: bool) -> tuple[Floats, Floats]:
        """Return the response to each probe, and each point's norm over the probes."""
        columns, entries = self.build_probes(is_local)
        factor = self._map_in_blocks(
            int(columns.max()) + 1,
            lambda indices: np.where(columns == indices[:, None], entries, 0),
        )
        return factor, np.sqrt(np.einsum("ij,ij->j", factor, factor))

    @override
    def draw_errors(self, rng: np.random.Generator, size: int) -> Floats:
        errors = self._map_in_blocks(
            size, lambda indices: rng.standard_normal((len(indices), self.deviate_count))
        )
        deviations = np.sqrt(self.compute_variances())
        return np.divide(errors, deviations, out=errors, where=deviations > 0)

    @override
    def compute_adjacent_correlations(self) -> Floats:
        factor, norms = self._compute_factor(is_local=True)
        products = np.einsum("ij,ij->j", factor[:, :-1], factor[:, 1:])
        with np.errstate(all="ignore"):
            correlations = np.append(products / norms[:-1] / norms[1:], np.nan)
        correlations[self.points.starts[1:] - 1] = np.nan
        return correlations

    @override
    def compute_sum_variances(self, coefficients: Floats) -> Floats:
        factor, norms = self._compute_factor(is_local=False)
        factor *= np.divide(coefficients, norms, out=np.zeros(len(norms)), where=norms > 0)
        return np.asarray(np.sum(sum_per_curve(factor.T, self.points.starts) ** 2, axis=1))


@dataclass
class SelectedCorrelation(ErrorCorrelation):
    """Each curve has the errors of one of several candidates."""

    candidates: list[ErrorCorrelation]
    choice: Indices
    starts: Indices  # of each curve's points

    def _select_points(self, values: list[Floats]) -> Floats:
        choice = self.choice.repeat(np.diff(self.starts))
        return np.select([choice == index for index in range(len(values))], values)

    @override
    def draw_errors(self, rng: np.random.Generator, size: int) -> Floats:
        return self._select_points([errors.draw_errors(rng, size) for errors in self.candidates])

    @override
    def compute_adjacent_correlations(self) -> Floats:
        return self._select_points(
            [each.compute_adjacent_correlations() for each in self.candidates]
        )

    @override
    def compute_sum_variances(self, coefficients: Floats) -> Floats:
        variances = np.array([each.compute_sum_variances(coefficients) for each in self.candidates])
        return variances[self.choice, np.arange(len(self.choice))]


def sum_per_curve(values: Floats, starts: Indices) -> Floats:
    """Sum the rows of each curve. A curve may have none."""
    sums, has_rows = np.zeros((len(starts) - 1, *values.shape[1:])), starts[1:] > starts[:-1]
    sums[has_rows] = np.add.reduceat(values, starts[:-1][has_rows], axis=0)
    return sums


def tile_points(points: QueryPoints, count: int) -> QueryPoints:
    """Return the points of `count` consecutive copies of the curves."""
    x, starts = points
    is_shared = len(x) == starts[1] and (len(starts) == 2 or len(x) != starts[-1])
    sizes = np.tile(np.diff(starts), count)
    return QueryPoints(
        x if is_shared else np.tile(x, count), np.cumulative_sum(sizes, include_initial=True)
    )
