"""Low-rank thin-plate splines, in coefficients that make the penalty diagonal.

Wood (2003), Thin plate regression splines, Journal of the Royal Statistical Society B 65.
"""

from collections.abc import Sequence
from itertools import combinations_with_replacement
from math import factorial, gamma, perm, pi
from typing import NamedTuple

import numpy as np
lazy from scipy.sparse.linalg import eigsh
lazy from scipy.spatial import KDTree

from lissom._kernels.gam import radial_basis
from lissom._kernels.records import Floats
from lissom._run.blas import limit_blas_threads
from lissom._run.limits import check_array_size
from lissom._run.validation import InputError

# Up to this many distinct points, each is a knot, as in mgcv. Beyond it, the knots are a sample.
MAX_KNOTS = 2000
MIN_SAMPLED_KNOTS, SAMPLED_KNOTS_PER_COLUMN = 500, 5
MAX_DENSE_EIGEN_RATIO = 6  # up to this many knots for each eigenvector, Lanczos gains nothing
RANK_TOLERANCE = 1e-14  # relative to the largest eigenvalue
CHUNK_SIZE = 2**16  # entries of the radial matrix that are held at a time


class ThinPlateBasis(NamedTuple):
    """The monomials of degree below `order`, and then combinations of radial functions."""

    centre: Floats  # subtracted from each point
    knots: Floats  # a row for each coordinate
    weights: Floats  # a row for each knot, and a column for each combination
    order: int  # of the penalised derivatives

    @property
    def monomials(self) -> list[tuple[int, ...]]:
        return list_monomials(len(self.centre), self.order)

    @property
    def size(self) -> int:
        return int(len(self.monomials) + self.weights.shape[1])

    @limit_blas_threads()  # the products are too small to gain from threads
    def evaluate(self, xs: Sequence[Floats]) -> Floats:
        """Return the value of each function at each point."""
        points, nullity = np.column_stack(xs) - self.centre, len(self.monomials)
        check_array_size(len(points) * self.size, "A thin-plate basis", "Use te(), or a smaller k.")
        columns = np.empty((len(points), self.size))
        columns[:, :nullity] = _evaluate_monomials(points, self.order)
        step = max(CHUNK_SIZE // len(self.weights), 64)
        for start in range(0, len(points), step):
            radial = _compute_radial_matrix(points[start : start + step], self.knots, self.order)
            columns[start : start + step, nullity:] = radial @ self.weights
        return columns

    def differentiate(self, x: Floats, nu: int) -> Floats:
        """Return the `nu`-th derivative of each function of a single variable."""
        t, power = (x - self.centre)[:, None], 2 * self.order - 1
        offsets, degrees = t - self.knots[0], np.arange(self.order)
        radial = perm(power, nu) * np.sign(offsets) * offsets ** max(power - nu, 0)
        monomials = [perm(degree, nu) for degree in degrees] * t ** np.maximum(degrees - nu, 0)
        return np.hstack([monomials, radial @ self.weights])


def list_monomials(dimension_count: int, order: int) -> list[tuple[int, ...]]:
    """Return the variables that multiply to each monomial of degree below `order`."""
    variables = range(dimension_count)
    return [each for n in range(order) for each in combinations_with_replacement(variables, n)]


def build_thin_plate_basis(
    xs: Sequence[Floats], k: int, order: int
) -> tuple[ThinPlateBasis, Floats, bool]:
    """Return at most `k` functions, the penalty of each, and whether a larger k gives more."""
    points = np.column_stack(xs)
    centre, points = points.mean(axis=0), points[np.lexsort(xs[::-1])]
    points = points[np.append(True, (points[1:] != points[:-1]).any(axis=1))] - centre
    nullity = len(list_monomials(len(xs), order))
    if len(points) < nullity:
        raise InputError(f"It needs at least {nullity} distinct points, but has {len(points)}.")
    if len(points) > MAX_KNOTS:
        points = _sample_knots(points, max(MIN_SAMPLED_KNOTS, SAMPLED_KNOTS_PER_COLUMN * k))
    knots = np.ascontiguousarray(points.T)
    values, vectors = _find_dominant_eigenpairs(_compute_radial_matrix(points, knots, order), k)
    # The weights of the radial functions must be orthogonal to the monomials.
    constraints = vectors.T @ _evaluate_monomials(points, order)
    feasible = np.linalg.qr(constraints, "complete")[0][:, nullity:]
    values = values * np.sign(constant := _compute_green_constant(len(xs), order))
    penalty, rotation = np.linalg.eigh(feasible.T * values @ feasible)
    # Nearly coincident points give functions that are 0 to rounding error.
    retained = np.flatnonzero(penalty > RANK_TOLERANCE * abs(values).max())[::-1]
    weights = vectors @ feasible @ rotation[:, retained]
    basis = ThinPlateBasis(centre, knots, np.ascontiguousarray(weights), order)
    return basis, np.append(np.zeros(nullity), penalty[retained] / abs(constant)), len(points) > k


def _sample_knots(points: Floats, count: int) -> Floats:
    """Sample systematically in the order of a k-d tree, which spreads the knots like the data."""
    count = min(count, MAX_KNOTS)
    order = KDTree(points, leafsize=max(len(points) // count // 2, 1)).indices
    return points[order[(2 * np.arange(count) + 1) * len(points) // (2 * count)]]


@limit_blas_threads()
def _find_dominant_eigenpairs(matrix: Floats, count: int) -> tuple[Floats, Floats]:
    """Return the `count` eigenvalues of largest magnitude, and their eigenvectors."""
    if len(matrix) > MAX_DENSE_EIGEN_RATIO * count:
        values, vectors = eigsh(matrix, count, rng=0)
    else:
        values, vectors = np.linalg.eigh(matrix)
    indices = np.argsort(-abs(values))[:count]
    return values[indices], vectors[:, indices]


def _compute_radial_matrix(points: Floats, knots: Floats, order: int) -> Floats:
    matrix = np.empty((len(points), knots.shape[1]))
    radial_basis.write_radial_matrix(points, knots, 2 * order - len(knots), matrix)
    return matrix


def _evaluate_monomials(points: Floats, order: int) -> Floats:
    monomials = list_monomials(points.shape[1], order)
    return np.column_stack([points[:, list(each)].prod(axis=1) for each in monomials])


def _compute_green_constant(d: int, m: int) -> float:
    """Return the factor that makes the radial function the Green's function of the penalty."""
    denominator = 4**m * pi ** (d / 2) * factorial(m - 1)
    if d % 2:
        return float(gamma(d / 2 - m) / denominator)
    return float(2 * (-1) ** (m + 1 + d // 2) / (denominator * factorial(m - d // 2)))
