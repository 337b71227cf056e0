"""The seven basis specifications. `fit` converts each to a `FrozenBasis`."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import pairwise
from numbers import Integral
from typing import NoReturn

import numpy as np

from lissom._basis.frozen import (
    BasisFunction,
    CallableBasis,
    FrozenBasis,
    MappedBasis,
    PowerBasis,
    SolverBasis,
    call_functions,
)
from lissom._basis.knots import (
    check_column_count,
    check_knots_or_df,
    compute_boundary,
    compute_knots,
    compute_quantile_knots,
    format_knot,
    read_knots,
)
from lissom._basis.spaces import (
    build_bspline_space,
    build_periodic_space,
    build_polynomial_space,
    evaluate_space,
)
from lissom._input.arrays import read_values
from lissom._input.time_encoding import TimeEncoding
from lissom._kernels.records import Floats
from lissom._run.limits import (
    MAX_BASIS_COLUMNS,
    MAX_BASIS_FUNCTIONS,
    MAX_POLYNOMIAL_DEGREE,
    MAX_SPLINE_DEGREE,
)
from lissom._run.validation import (
    X_SPAN_LIMIT,
    InputError,
    check_finite,
    check_magnitude,
    validate_boolean,
    validate_integer,
)
from lissom._typing import ArrayLike, Scalar

NO_KNOTS = np.empty(0)


@dataclass(frozen=True, eq=False)
class Basis(ABC):
    """The base class of basis specifications, which define columns as functions of x.

    Pass an instance to `basis_regression`, or call `fit` to evaluate its matrix.

    Parameters
    ----------
    intercept
        Whether the columns span the constant too. Keyword only.

    References
    ----------
    Hastie, T., Tibshirani, R. and Friedman, J. (2009). *The Elements of Statistical Learning*,
    2nd edition, section 5.1.

    Examples
    --------
    >>> import lissom
    >>> isinstance(lissom.NaturalBasis(df=4), lissom.Basis)
    True
    """

    _: KW_ONLY
    intercept: bool = False

    def __post_init__(self) -> None:
        validate_boolean(self.intercept, "intercept")

    def fit(self, x: ArrayLike) -> FrozenBasis:
        """Determine the knots and the scaling from `x`.

        Parameters
        ----------
        x
            Numbers or times, in any order. Missing values are ignored.

        Returns
        -------
        FrozenBasis
            The fitted basis, which evaluates the matrix at any points.

        Examples
        --------
        >>> import lissom
        >>> lissom.BSplineBasis(df=5).fit(range(10))([1, 2, 3]).shape
        (3, 5)
        """
        raw_values = read_values(x, "x")
        encoding = TimeEncoding.from_values(raw_values, "x")
        values = encoding.encode(raw_values, "x").astype(np.float64, copy=False)
        if self._needs_only_range and values.size:
            limits = np.array([values.min(), values.max()])
            if np.isfinite(limits).all():
                return self._fit_sorted(limits, encoding)
        check_finite(values, "x")
        values = np.sort(values, axis=None)
        return self._fit_sorted(values[: np.searchsorted(values, np.inf)], encoding)

    @property
    def _needs_only_range(self) -> bool:
        """Whether `_build_frozen` reads only the first and the last x."""
        return False

    def __call__(self, *arguments: object, **keywords: object) -> NoReturn:
        raise TypeError(
            f"This {type(self).__name__} is not fitted. Call .fit(x) first, as in basis.fit(x)(x)."
        )

    def _fit_sorted(self, x: Floats, encoding: TimeEncoding) -> FrozenBasis:
        if not len(x) or x[0] == x[-1]:
            raise InputError(f"A basis needs at least two distinct x, but got {min(len(x), 1)}.")
        check_magnitude(float(x[-1]) - float(x[0]), "The span of x", X_SPAN_LIMIT)
        return self._build_frozen(x, encoding)

    @abstractmethod
    def _build_frozen(self, x: Floats, encoding: TimeEncoding) -> FrozenBasis:
        """Build the basis for a sorted x with at least two distinct values."""

    def _build_mapped_basis(
        self,
        names: Iterable[str],
        knots: Floats,
        encoding: TimeEncoding,
        basis: SolverBasis,
        mapping: Floats,
    ) -> MappedBasis:
        title = type(self).__name__
        return MappedBasis(title, tuple(names), self.intercept, knots, encoding, basis, mapping)

    def _build_power_basis(
        self, knots: Floats, encoding: TimeEncoding, basis: SolverBasis, degree: int, min_power: int
    ) -> PowerBasis:
        """Build powers up to `degree`, and truncated powers from `min_power` at each knot."""
        columns = [(-np.inf, power) for power in range(1 - self.intercept, degree + 1)]
        columns += [(knot, power) for knot in knots for power in range(min_power, degree + 1)]
        if not columns:
            raise InputError(f"{self!r} has no column. Pass knots, or a degree of 1 or more.")
        names = tuple(_format_power_name(knot, power, encoding) for knot, power in columns)
        title, (starts, powers) = type(self).__name__, np.array(columns).T.copy()
        return PowerBasis(title, names, self.intercept, knots, encoding, basis, starts, powers)

    def _build_piecewise_basis(
        self, knots: Floats, x: Floats, encoding: TimeEncoding, degree: int, continuity: int
    ) -> PowerBasis:
        check_column_count(degree + len(knots) * (degree - continuity))
        (low, high), distinct = compute_boundary(knots, x), np.unique(knots)
        space = build_bspline_space(distinct.repeat(degree - continuity), low, high, degree)
        penalty_knots = np.concatenate([[low], distinct, [high]]) if continuity >= 1 else None
        basis = SolverBasis(
            space, np.ones(space.size), knots=penalty_knots, extrapolates_basis=True
        )
        return self._build_power_basis(knots, encoding, basis, degree, continuity + 1)


def _format_power_name(knot: float, power: int, encoding: TimeEncoding) -> str:
    if knot == -np.inf:
        return ("1", "x")[power] if power < 2 else f"x^{power}"
    label = format_knot(knot, encoding)
    return f"(x - {label})+^{power}" if power else f"x >= {label}"


@dataclass(frozen=True, eq=False)
class PolynomialBasis(Basis):
    """Polynomials in x.

    Parameters
    ----------
    degree
        The highest power.
    raw
        Whether the columns are plain powers. By default they are orthonormal on the training x,
        as in R's `poly`.
    intercept
        Whether the columns span the constant too. Keyword only.

    References
    ----------
    Forsythe, G. E. (1957). Generation and use of orthogonal polynomials for data-fitting with a
    digital computer. *Journal of the SIAM* 5, 74–88.

    Examples
    --------
    >>> import lissom
    >>> lissom.PolynomialBasis(3, raw=True).fit([0, 1, 2, 3])([2])
    array([[2., 4., 8.]])
    """

    degree: int
    raw: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        validate_boolean(self.raw, "raw")
        validate_integer(self.degree, "degree", 1 - self.intercept, MAX_POLYNOMIAL_DEGREE)

    def _build_frozen(self, x: Floats, encoding: TimeEncoding) -> FrozenBasis:
        if (distinct := np.count_nonzero(np.diff(x)) + 1) <= self.degree:
            raise InputError(f"degree={self.degree} requires more distinct x; got {distinct}.")
        identity = np.eye(self.degree + 1)
        space = build_polynomial_space(x, self.degree)
        basis = SolverBasis(space, identity[0], extrapolates_basis=True)
        if self.raw:
            return self._build_power_basis(NO_KNOTS, encoding, basis, self.degree, 0)
        names = tuple(f"poly{j}" for j in range(1 - self.intercept, self.degree + 1))
        mapping = identity[:, 1 - self.intercept :] / np.sqrt(len(x))
        return self._build_mapped_basis(names, NO_KNOTS, encoding, basis, mapping)


@dataclass(frozen=True, eq=False)
class StepBasis(Basis):
    """Indicators of bins that are closed on the left.

    The first bin is the baseline, and has a column only with `intercept=True`.

    Parameters
    ----------
    cuts
        The interior bin edges, or the number of bins of equal width.
    intercept
        Whether the columns span the constant too. Keyword only.

    References
    ----------
    Hastie, T., Tibshirani, R. and Friedman, J. (2009). *The Elements of Statistical Learning*,
    2nd edition, section 5.2.

    Examples
    --------
    >>> import lissom
    >>> lissom.StepBasis([1, 3]).fit([0, 4]).names
    ('[1, 3)', '[3, inf)')
    """

    cuts: ArrayLike

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.cuts, Integral):
            validate_integer(self.cuts, "cuts", 2 - self.intercept, MAX_BASIS_COLUMNS)
        else:
            check_knots_or_df(self.cuts, None, 0)

    def _build_frozen(self, x: Floats, encoding: TimeEncoding) -> FrozenBasis:
        if isinstance(self.cuts, Integral):
            cuts = x[0] + (x[-1] - x[0]) * np.arange(1, int(self.cuts)) / int(self.cuts)
        else:
            cuts = np.unique(read_knots(self.cuts, encoding, "cuts"))
        if not len(cuts) and not self.intercept:
            raise InputError("cuts must hold at least one value.")
        space = build_bspline_space(cuts, *compute_boundary(cuts, x), 0)
        edges = ["-inf", *(format_knot(cut, encoding) for cut in cuts), "inf"]
        names = tuple(f"[{low}, {high})" for low, high in pairwise(edges))[1 - self.intercept :]
        mapping = np.eye(space.size)[:, 1 - self.intercept :]
        basis = SolverBasis(space, np.ones(space.size))
        return self._build_mapped_basis(names, cuts, encoding, basis, mapping)


@dataclass(frozen=True, eq=False)
class PiecewiseBasis(Basis):
    """Piecewise polynomials.

    The columns are `x` to `x^degree`, and `(x - knot)₊^j` for each knot and `j > continuity`.

    Parameters
    ----------
    knots
        The interior knots.
    degree
        The degree of each piece.
    continuity
        The highest continuous derivative. With -1, the function may jump at the knots.
    intercept
        Whether the columns span the constant too. Keyword only.

    References
    ----------
    Hastie, T., Tibshirani, R. and Friedman, J. (2009). *The Elements of Statistical Learning*,
    2nd edition, section 5.2.

    Examples
    --------
    >>> import lissom
    >>> lissom.PiecewiseBasis([2], degree=1).fit([0, 4]).names
    ('x', 'x >= 2', '(x - 2)+^1')
    """

    knots: ArrayLike
    degree: int = 3
    continuity: int = -1

    def __post_init__(self) -> None:
        super().__post_init__()
        validate_integer(self.degree, "degree", 0, MAX_SPLINE_DEGREE)
        validate_integer(self.continuity, "continuity", -1, self.degree - 1)
        check_knots_or_df(self.knots, None, self.degree)

    def _build_frozen(self, x: Floats, encoding: TimeEncoding) -> FrozenBasis:
        knots = read_knots(self.knots, encoding, "knots")
        return self._build_piecewise_basis(knots, x, encoding, self.degree, self.continuity)


@dataclass(frozen=True, eq=False)
class TruncatedPowerBasis(Basis):
    """Splines with the columns `x` to `x^degree`, and `(x - knot)₊^degree` for each knot.

    Parameters
    ----------
    knots
        The interior knots.
    df
        In place of `knots`, the number of columns. The knots are then quantiles of x.
    degree
        The degree of the spline.
    intercept
        Whether the columns span the constant too. Keyword only.

    References
    ----------
    Hastie, T., Tibshirani, R. and Friedman, J. (2009). *The Elements of Statistical Learning*,
    2nd edition, section 5.2.

    Examples
    --------
    >>> import lissom
    >>> lissom.TruncatedPowerBasis([1], degree=2).fit([0, 4])([3])
    array([[3., 9., 4.]])
    """

    knots: ArrayLike | None = None
    df: int | None = None
    degree: int = 3

    def __post_init__(self) -> None:
        super().__post_init__()
        validate_integer(self.degree, "degree", 0, MAX_SPLINE_DEGREE)
        check_knots_or_df(self.knots, self.df, self.degree + self.intercept)

    def _build_frozen(self, x: Floats, encoding: TimeEncoding) -> FrozenBasis:
        knots = compute_knots(self.knots, self.df, self.degree + self.intercept, x, encoding)[0]
        return self._build_piecewise_basis(knots, x, encoding, self.degree, self.degree - 1)


@dataclass(frozen=True, eq=False)
class BSplineBasis(Basis):
    """B-splines, as in R's `bs`, but extrapolated linearly outside the boundary.

    Parameters
    ----------
    knots
        The interior knots.
    df
        In place of `knots`, the number of columns. The knots are then quantiles of x.
    degree
        The degree of the spline.
    period
        The period of a periodic spline, as a number or a duration. 0 is then a knot too.
    boundary
        The two boundary knots; by default, the range of x. Keyword only.
    intercept
        Whether the columns span the constant too. Keyword only.

    References
    ----------
    de Boor, C. (1978). *A Practical Guide to Splines*.

    Examples
    --------
    >>> import lissom
    >>> lissom.BSplineBasis([1], degree=1, intercept=True).fit([0, 2])([0.5])
    array([[0.5, 0.5, 0. ]])
    """

    knots: ArrayLike | None = None
    df: int | None = None
    degree: int = 3
    period: Scalar | None = None
    _: KW_ONLY
    boundary: ArrayLike | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        validate_integer(self.degree, "degree", 0, MAX_SPLINE_DEGREE)
        check_knots_or_df(self.knots, self.df, self._min_df)
        if self.period is not None and self.boundary is not None:
            raise InputError("Pass period or boundary, not both: a periodic basis has no boundary.")

    @property
    def _min_df(self) -> int:
        return self.intercept + (self.degree if self.period is None else 0)

    @property
    def _needs_only_range(self) -> bool:
        return self.knots is not None

    def _build_frozen(self, x: Floats, encoding: TimeEncoding) -> FrozenBasis:
        if self.period is None:
            knots, low, high = compute_knots(
                self.knots, self.df, self._min_df, x, encoding, self.boundary
            )
            space, free = build_bspline_space(knots, low, high, self.degree, linear_ends=True), None
        else:
            low, high = 0.0, read_period(self.period, encoding)
            if self.knots is None:
                count = (self.df or self.degree + self.intercept) - self._min_df
                knots = compute_quantile_knots(np.sort(x % high), count, low, high)
            else:
                knots = np.sort(read_knots(self.knots, encoding, "knots") % high)
                knots = knots[knots > 0]
            space, free = build_periodic_space(knots, high, self.degree)
        mapping = (np.eye(space.size) if free is None else free)[:, 1 - self.intercept :]
        if not mapping.shape[1]:
            raise InputError(f"{self!r} has no column. Pass knots or df.")
        penalty_knots = np.unique([low, *knots, high]) if self.degree > 1 else None
        is_periodic = self.period is not None
        basis = SolverBasis(space, np.ones(space.size), free, penalty_knots, is_periodic)
        names = (f"bs{j + 1}" for j in range(mapping.shape[1]))
        return self._build_mapped_basis(names, knots, encoding, basis, mapping)


def read_period(period: object, encoding: TimeEncoding) -> float:
    length = np.asarray(encoding.encode_duration(period, "period"))
    if length.ndim or length.dtype.kind not in "fiu" or not 0 < length < np.inf:
        raise InputError(f"period must be one positive length, but got {period!r}.")
    return float(length)


@dataclass(frozen=True, eq=False)
class NaturalBasis(Basis):
    """Natural cubic splines, as in R's `ns`, which are linear outside the boundary.

    Parameters
    ----------
    knots
        The interior knots.
    df
        In place of `knots`, the number of columns. The knots are then quantiles of x.
    boundary
        The two boundary knots; by default, the range of x. Keyword only.
    intercept
        Whether the columns span the constant too. Keyword only.

    References
    ----------
    Hastie, T., Tibshirani, R. and Friedman, J. (2009). *The Elements of Statistical Learning*,
    2nd edition, section 5.2.1.

    Examples
    --------
    >>> import lissom
    >>> lissom.NaturalBasis(df=2).fit([0, 1, 2, 3, 4]).knots
    array([2.])
    """

    knots: ArrayLike | None = None
    df: int | None = None
    _: KW_ONLY
    boundary: ArrayLike | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_knots_or_df(self.knots, self.df, 1 + self.intercept)

    @property
    def _needs_only_range(self) -> bool:
        return self.knots is not None

    def _build_frozen(self, x: Floats, encoding: TimeEncoding) -> FrozenBasis:
        knots, low, high = compute_knots(
            self.knots, self.df, 1 + self.intercept, x, encoding, self.boundary
        )
        space = build_bspline_space(knots, low, high, 3, linear_ends=True)
        curvatures, dropped = evaluate_space(space, np.array([low, high]), 2), 1 - self.intercept
        mapping = np.zeros((space.size, space.size - 2 - dropped))
        mapping[dropped:] = np.linalg.qr(curvatures[:, dropped:].T, "complete")[0][:, 2:]
        # The solver eliminates the two outermost coefficients, so the rest keep local support.
        free = np.eye(space.size)[:, 1:-1]
        free[0], free[-1] = (
            -curvatures[0, 1:-1] / curvatures[0, 0],
            -curvatures[1, 1:-1] / curvatures[1, -1],
        )
        basis = SolverBasis(space, np.ones(space.size), free, np.unique([low, *knots, high]))
        names = (f"ns{j + 1}" for j in range(mapping.shape[1]))
        return self._build_mapped_basis(names, knots, encoding, basis, mapping)


@dataclass(frozen=True, eq=False)
class FunctionBasis(Basis):
    """User-defined functions of x.

    Parameters
    ----------
    functions
        A list of functions, or a dict of them by column name. Each maps a float array to an array
        of the same shape. Dates are passed as days since 1970.
    intercept
        Whether the columns span the constant too. Keyword only.

    References
    ----------
    Hastie, T., Tibshirani, R. and Friedman, J. (2009). *The Elements of Statistical Learning*,
    2nd edition, section 5.1.

    Examples
    --------
    >>> import lissom
    >>> import numpy as np
    >>> lissom.FunctionBasis([np.sin, np.cos]).fit([0, 1]).names
    ('sin', 'cos')
    """

    functions: Sequence[BasisFunction] | Mapping[str, BasisFunction]

    def __post_init__(self) -> None:
        super().__post_init__()
        is_collection = isinstance(self.functions, Sequence | Mapping)
        if not is_collection or not all(map(callable, self._function_tuple)):
            raise TypeError(f"functions must be a list or dict of functions; got {self.functions}.")
        validate_integer(len(self.functions), "The number of functions", 1, MAX_BASIS_FUNCTIONS)

    @property
    def _function_tuple(self) -> tuple[BasisFunction, ...]:
        if isinstance(self.functions, Mapping):
            return tuple(self.functions.values())
        return tuple(self.functions)

    @property
    def _names(self) -> tuple[str, ...]:
        if isinstance(self.functions, Mapping):
            return tuple(map(str, self.functions))
        names = [getattr(function, "__name__", "") for function in self.functions]
        return tuple(
            name if name.isidentifier() and names.count(name) == 1 else f"f{j + 1}"
            for j, name in enumerate(names)
        )

    def _build_frozen(self, x: Floats, encoding: TimeEncoding) -> FrozenBasis:
        columns = evaluate_finite_columns(self._function_tuple, self._names, x, encoding)
        low, high = columns.min(axis=0), columns.max(axis=0)
        names = ("1", *self._names)[1 - self.intercept :]
        basis = SolverBasis(None, np.eye(len(self.functions) + 1)[0], extrapolates_basis=True)
        common = "FunctionBasis", names, self.intercept, NO_KNOTS, encoding, basis
        centres, scales = (low + high) / 2, np.where(high > low, high - low, 1)
        return CallableBasis(*common, self._function_tuple, centres, scales)


def evaluate_finite_columns(
    functions: Sequence[BasisFunction],
    names: Sequence[str],
    x: Floats,
    encoding: TimeEncoding,
) -> Floats:
    """Evaluate the user's functions at the training x, where they must be finite."""
    with np.errstate(all="ignore"):
        columns = call_functions(functions, x + encoding.origin_in_days)
    if not np.isfinite(columns).all():
        row, column = np.argwhere(~np.isfinite(columns))[0].tolist()
        point = format_knot(x[row], encoding)
        raise InputError(f"The function {names[column]} is not finite at x = {point}.")
    return columns
