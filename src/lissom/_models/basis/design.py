"""The design of a regression on a basis, as the kernels read it."""

from typing import NamedTuple

import numpy as np
lazy from scipy.linalg import null_space

from lissom._basis.frozen import CallableBasis, FrozenBasis
from lissom._basis.spaces import compute_greville_abscissae, evaluate_piece, expand_band
from lissom._glm.families import Family
from lissom._input.batch import Batch
from lissom._kernels.records import CurveRows, Floats, FunctionSpace
from lissom._run.validation import InputError


class Coordinates(NamedTuple):
    """Columns in the coefficients of a space: unit vectors for `core`, and then `border`."""

    core: range
    border: Floats

    def to_dense(self) -> Floats:
        identity = np.eye(len(self.border), len(self.core), -self.core.start)
        return np.hstack([identity, self.border])


class RegressionDesign(NamedTuple):
    """A regression on functions whose coefficients are `alpha = coordinates.to_dense() @ beta`."""

    space: FunctionSpace | None
    columns: Floats | None  # in place of a space: the values of each function, at every x
    coordinates: Coordinates
    roughness: Floats | None  # the band of the penalty on alpha
    nullity: int  # the first columns of the border, from the constant on, span its null space
    null_space_penalty: Floats  # a band on alpha: it selects among solutions of equal deviance
    family: Family

    @property
    def shape(self) -> tuple[int, int]:
        """The sizes of alpha and of beta."""
        size, border_count = self.coordinates.border.shape
        return size, len(self.coordinates.core) + border_count

    def build_penalty(self) -> Floats:
        """Return the penalty on beta. It is exactly 0 on its null space, even at a large lam."""
        columns, start = self.coordinates.to_dense(), len(self.coordinates.core)
        if self.roughness is None:
            return np.zeros((columns.shape[1],) * 2)
        columns[:, start : start + self.nullity] = 0
        return np.asarray(columns.T @ expand_band(self.roughness) @ columns)


def build_design(basis: FrozenBasis, family: Family, penalised: bool) -> RegressionDesign:
    space, constant, free, *_ = basis._solver_basis
    if penalised:
        coordinates, nullity = _separate_null_space(basis)
    else:
        coordinates, nullity = _select_coordinates(len(constant), free, slice(None)), 0
    roughness = basis._roughness_band if penalised else None
    null_space_penalty = basis._null_space_band
    return RegressionDesign(
        space, None, coordinates, roughness, nullity, null_space_penalty, family
    )


def _select_coordinates(size: int, free: Floats | None, selection: slice) -> Coordinates:
    """Select columns of `free`, which is the identity if None. Its unit vectors form the core."""
    if free is None:
        return Coordinates(range(size)[selection], np.empty((size, 0)))
    columns = free[:, selection]
    is_unit = (np.count_nonzero(columns, axis=0) == 1) & (columns.sum(axis=0) == 1)
    rows = np.flatnonzero(columns @ is_unit)
    if not len(rows) or not rows[-1] + 1 - rows[0] == len(rows) == np.count_nonzero(is_unit):
        return Coordinates(range(0), np.ascontiguousarray(columns))
    return Coordinates(range(rows[0], rows[-1] + 1), np.ascontiguousarray(columns[:, ~is_unit]))


def check_basis_allows_constraints(basis: FrozenBasis) -> None:
    space = basis._solver_basis.space
    if space is None or space.period:
        cause = "a FunctionBasis" if space is None else "a basis with a period"
        raise InputError(f"shape and bounds cannot be combined with {cause}.")


def _separate_null_space(basis: FrozenBasis) -> tuple[Coordinates, int]:
    """Return coordinates whose border starts with the penalty's null space, and its dimension."""
    space, constant, free, knots, _ = basis._solver_basis
    if space is None or knots is None:
        raise InputError(
            "lam penalises the integral of f''², which needs a spline basis with a continuous "
            f"slope, but got a {basis.title}. Use a BSplineBasis of degree 2 or more or a "
            "NaturalBasis, or lam=0."
        )
    null_columns = [constant]
    if not space.period:
        null_columns.append(compute_greville_abscissae(space, knots[0], knots[-1]))
    coordinates = _select_coordinates(space.size, free, slice(1, None if space.period else -1))
    core, border = _constrain_continuity(space, coordinates)
    return Coordinates(core, np.column_stack([*null_columns, border])), len(null_columns)


def _constrain_continuity(space: FunctionSpace, coordinates: Coordinates) -> Coordinates:
    """Remove the jumps in value or slope that tied knots allow: their penalty is infinite."""
    degree, multiplicities = space.terms.shape[1] - 1, np.diff(space.first)
    jumps = [
        evaluate_piece(space, piece + 1, space.breaks[piece + 1], nu)
        - evaluate_piece(space, piece, space.breaks[piece + 1], nu)
        for piece in np.flatnonzero(multiplicities >= degree).tolist()
        for nu in ((0, 1) if multiplicities[piece] > degree else (1,))
    ]
    if not jumps:
        return coordinates
    # A multiplicity above degree + 1 leaves functions that are identically 0.
    zero_indices = np.setdiff1d(np.arange(space.size), space.first[:, None] + np.arange(degree + 1))
    norms = abs(np.array(jumps)).max(axis=1, keepdims=True)
    constraints = np.vstack([jumps / norms, np.eye(space.size)[zero_indices]])
    columns = coordinates.to_dense()
    return Coordinates(range(0), columns @ null_space(constraints @ columns, 1e-12))


def prepare_kernel_arguments(
    batch: Batch, curves: slice, design: RegressionDesign, basis: FrozenBasis
) -> tuple[CurveRows, Floats | None, RegressionDesign]:
    """Return the rows, offsets and design. Kernels cannot call a user's functions, so this does."""
    rows = batch.get_rows(curves)
    if isinstance(basis, CallableBasis):
        with np.errstate(all="ignore"):  # rows that are not used may hold any value
            columns = np.ascontiguousarray(basis.evaluate_standardised(rows.x))
        design = design._replace(columns=columns)
    return rows, batch.get_offsets(curves), design


def estimate_row_cost(batch: Batch, design: RegressionDesign) -> float:
    """Return the approximate time of one pass, in nanoseconds per row."""
    size = design.shape[0]
    solve_cost = size**3 / 10 if design.roughness is None else 30 * size
    return 3 + (300 + solve_cost) * batch.curve_count / batch.row_count
