"""Fitted bases, whose knots and scaling are fixed."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import factorial
from typing import Any, Literal, NamedTuple, overload

import numpy as np
from numpy.typing import NDArray
lazy from scipy.sparse import csr_array

from lissom._basis.spaces import (
    MIN_BAND_WIDTH,
    compute_roughness_band,
    evaluate_piece,
    evaluate_space,
    expand_band,
)
from lissom._files.saved import Serializable
from lissom._input.arrays import read_floats, read_values
from lissom._input.layout import make_read_only
from lissom._input.time_encoding import TimeEncoding
from lissom._kernels.basis import evaluation
from lissom._kernels.records import Floats, FunctionSpace
from lissom._run.limits import check_array_size
from lissom._run.threads import Runner, split_rows
from lissom._run.validation import (
    InputError,
    check_finite,
    validate_integer,
)
from lissom._typing import ArrayLike

type BasisFunction = Callable[[Floats], ArrayLike]


class SolverBasis(NamedTuple):
    """The span of a basis and the constant, in the well-conditioned form that solvers use."""

    space: FunctionSpace | None  # None for a FunctionBasis
    constant: Floats  # the coefficients of the function 1
    free: Floats | None = None  # maps free coefficients to those of the space, if it is constrained
    knots: Floats | None = None  # distinct, with the boundary; None unless f'' is integrable
    extrapolates_basis: bool = False  # whether extrapolation evaluates the functions by default


@dataclass(frozen=True, eq=False, repr=False)
class FrozenBasis(Serializable, ABC):
    """A basis whose knots and scaling are fixed, returned by `Basis.fit`.

    Calling it evaluates its matrix. `basis_regression` accepts it in place of a `Basis`.

    Examples
    --------
    >>> import lissom
    >>> basis = lissom.StepBasis([2]).fit([0, 1, 2, 3])
    >>> basis.names, basis.df
    (('[2, inf)',), 1)
    """

    title: str
    """The class name of the basis specification."""
    names: tuple[str, ...]
    """A name for each column."""
    intercept: bool
    """Whether the columns span the constant."""
    _knots: Floats
    _time_encoding: TimeEncoding
    _solver_basis: SolverBasis

    @property
    def df(self) -> int:
        """The number of columns."""
        return len(self.names)

    @property
    def knots(self) -> NDArray[Any]:
        """The interior knots, or the cuts of a step basis."""
        return make_read_only(self._time_encoding.decode(self._knots))

    @property
    def _space(self) -> FunctionSpace:
        if self._solver_basis.space is None:
            raise TypeError("A FunctionBasis has no polynomial pieces.")
        return self._solver_basis.space

    def __repr__(self) -> str:
        return f"<{self.title}, fitted, with {self.df} columns>"

    @overload
    def __call__(self, x: ArrayLike, nu: int = 0, sparse: Literal[False] = False) -> Floats: ...
    @overload
    def __call__(self, x: ArrayLike, nu: int = 0, sparse: bool = False) -> csr_array | Any: ...
    def __call__(self, x: ArrayLike, nu: int = 0, sparse: bool = False) -> Floats | csr_array:
        """Evaluate the columns, or their derivatives.

        Parameters
        ----------
        x
            The points: 1-D, or one column. A missing value gives a row with NaN.
        nu
            The order of the derivative.
        sparse
            Whether to return a sparse matrix.

        Returns
        -------
        numpy.ndarray or scipy.sparse.csr_array
            The matrix, of shape `(len(x), df)`.

        Examples
        --------
        >>> import lissom
        >>> lissom.PolynomialBasis(2, raw=True).fit([0, 1, 2])([3], nu=1)
        array([[1., 6.]])
        """
        nu = validate_integer(nu, "nu", 0, 1000)
        values = self._time_encoding.encode(read_values(x, "x"), "x")
        if values.ndim > 1 and values.size != len(values):
            raise InputError(f"x must be 1-D, or one column, but has the shape {values.shape}.")
        flat = np.ascontiguousarray(values, np.float64).ravel()
        check_finite(flat, "x")
        return self._evaluate_sparse(flat, nu) if sparse else self._evaluate_checked(flat, nu)

    def _evaluate_checked(self, x: Floats, nu: int) -> Floats:
        check_array_size(len(x) * self.df, "This matrix", "Pass sparse=True, or fewer rows.")
        return self._evaluate_dense(x, nu)

    @abstractmethod
    def _evaluate_dense(self, x: Floats, nu: int) -> Floats: ...

    def _evaluate_sparse(self, x: Floats, nu: int) -> csr_array:
        return csr_array(self._evaluate_checked(x, nu))

    @property
    @abstractmethod
    def _coefficient_map(self) -> Floats:
        """Maps the space's coefficients to the intercept, unless spanned, and the columns'."""

    @cached_property
    def _roughness_band(self) -> Floats | None:
        """The quadratic form ∫ f''², as in `expand_band`; None if it is undefined."""
        knots = self._solver_basis.knots
        return None if knots is None else compute_roughness_band(self._space, knots)

    @cached_property
    def _null_space_band(self) -> Floats:
        """The quadratic form that selects among coefficients of equal deviance."""
        constant, roughness = self._solver_basis.constant, self._roughness_band
        if not constant.all():  # not B-splines: penalise later functions more
            return np.arange(len(constant))[:, None] ** 4.0
        differences = np.zeros(
            (len(constant), MIN_BAND_WIDTH) if roughness is None else roughness.shape
        )
        differences[:-1, :2] = 1, -1
        differences[1:, 0] += 1
        if roughness is None:
            return differences
        return np.asarray(
            roughness + 1e-9 * np.sort(roughness[:, 0])[len(constant) // 2] * differences
        )

    @property
    def _null_space_penalty(self) -> Floats:
        return expand_band(self._null_space_band)


@dataclass(frozen=True, eq=False, repr=False)
class MappedBasis(FrozenBasis):
    """A basis whose columns are linear combinations of the functions of its space."""

    _mapping: Floats

    @cached_property
    def _is_selection(self) -> bool:
        """Whether the columns are the functions themselves, except perhaps the first."""
        dropped = self._space.size - self.df
        is_diagonal = dropped in (0, 1) and np.count_nonzero(self._mapping) == self.df
        return is_diagonal and bool(np.all(self._mapping.diagonal(-dropped) == 1))

    def _evaluate_dense(self, x: Floats, nu: int) -> Floats:
        return evaluate_space(self._space, x, nu, self._mapping)

    def _evaluate_sparse(self, x: Floats, nu: int) -> csr_array:
        space, width = self._space, self._space.terms.shape[2]
        check_array_size(len(x) * width + 1, "This matrix", "Pass fewer rows.")
        dropped, is_identity = space.size - self.df, self._is_selection and width <= self.df
        values, columns = np.empty((len(x), width)), np.empty((len(x), width), np.int32)
        Runner().map(
            lambda rows: evaluation.write_sparse_rows(
                space, x[rows], nu, dropped * is_identity, values[rows], columns[rows]
            ),
            split_rows(len(x), 3 * width),
            "rows",
        )
        starts = np.arange(0, values.size + 1, width, dtype=np.int32)
        shape = (len(x), self.df if is_identity else space.size)
        matrix = csr_array((values.ravel(), columns.ravel(), starts), shape=shape)
        return matrix if is_identity else matrix @ csr_array(self._mapping)

    @cached_property
    def _coefficient_map(self) -> Floats:
        columns, constant = self._mapping, self._solver_basis.constant
        if self._is_selection and constant[0] == 1:
            inverse = np.eye(len(constant))
            inverse[1:, 0] -= constant[1:] * (not self.intercept)
            return inverse
        if not self.intercept:
            columns = np.column_stack([constant, columns])
        return np.asarray(np.linalg.solve(columns.T @ columns, columns.T), np.float64)


@dataclass(frozen=True, eq=False, repr=False)
class PowerBasis(FrozenBasis):
    """A basis whose columns are powers of x and truncated powers, `(x - knot)₊^power`."""

    _starts: Floats  # each column's knot; -inf for a plain power
    _powers: Floats

    def _evaluate_dense(self, x: Floats, nu: int) -> Floats:
        out = np.empty((len(x), self.df))
        Runner().map(
            lambda rows: evaluation.write_truncated_powers(
                x[rows], self._starts, self._powers, nu, out[rows]
            ),
            split_rows(len(x), 5 + self.df),
            "rows",
        )
        return out

    @cached_property
    def _coefficient_map(self) -> Floats:
        """The first piece's Taylor series at 0, and the jumps of the derivatives at the knots."""
        space = self._space
        columns = list(zip(self._starts, self._powers.astype(int).tolist(), strict=True))
        columns = columns if self.intercept else [(-np.inf, 0), *columns]
        rows = np.zeros((len(columns), space.size))
        # Without knots all pieces are one polynomial, and the nearest to 0 is most accurate.
        first = 0 if len(self._knots) else int(abs(space.origins).argmin())
        for row, (knot, power) in enumerate(columns):
            if knot == -np.inf:
                rows[row] = evaluate_piece(space, first, 0, power)
            elif columns.index((knot, power)) == row:  # a repeated column gets 0
                right = int(np.searchsorted(space.breaks, knot, "right")) - 1
                left = int(np.searchsorted(space.breaks, knot)) - 1
                rows[row] = evaluate_piece(space, right, knot, power)
                rows[row] -= evaluate_piece(space, left, knot, power)
            rows[row] /= factorial(power)
        return rows


@dataclass(frozen=True, eq=False, repr=False)
class CallableBasis(FrozenBasis):
    """A basis of the user's functions, which solvers centre and scale."""

    _functions: Sequence[BasisFunction]
    _centres: Floats
    _units: Floats

    def _evaluate_dense(self, x: Floats, nu: int) -> Floats:
        if nu:
            raise InputError(
                "A FunctionBasis has no derivatives: nu must be 0, and extrapolate not 'linear'."
            )
        columns = call_functions(self._functions, x + self._time_encoding.origin_in_days)
        if self.intercept:
            return np.column_stack([np.where(np.isnan(x), np.nan, 1), columns])
        return columns

    def evaluate_standardised(self, x: Floats, nu: int = 0) -> Floats:
        """Return a row for the constant and for each centred and scaled function."""
        columns = self._evaluate_checked(x, nu)[:, self.intercept :]
        return np.vstack([np.ones(len(x)), ((columns - self._centres) / self._units).T.copy()])

    @cached_property
    def _coefficient_map(self) -> Floats:
        rows = np.diag(np.append(1, 1 / self._units))
        rows[0, 1:] = -self._centres / self._units
        return rows


def call_functions(functions: Sequence[BasisFunction], x: Floats) -> Floats:
    is_finite = np.isfinite(x)
    columns = np.full((len(x), len(functions)), np.nan)
    for j, function in enumerate(functions):
        values = read_floats(function(x[is_finite]), f"The result of function {j}")
        if values.shape not in ((), (np.count_nonzero(is_finite),)):
            raise InputError(
                f"Function {j} must return a number for each x; got shape {values.shape}."
            )
        columns[is_finite, j] = values
    return columns
