"""The records that Python and the kernels exchange. Each dtype has a C struct of equal layout."""

from math import prod
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from lissom._kernels.enums import Kernel

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
StatusCodes = NDArray[np.int8]
# A structured array. As NDArray[np.void], arithmetic on its fields takes mypy minutes.
Records = Any

MAX_PIECE_FUNCTIONS = 64  # functions on one piece: see `basis/function_space.pxd`

# For each curve, over the rows that it uses: those with a y and a positive weight.
CURVE_STATISTICS_DTYPE = np.dtype(
    [
        ("n", np.int64),
        ("status", np.int64),
        ("x_min", np.float64),
        ("x_max", np.float64),
        ("y_min", np.float64),
        ("y_max", np.float64),
        ("w_sum", np.float64),
        ("w_max", np.float64),
    ]
)
# For each spline: the trace, n minus the trace, and two weighted root mean squares.
SPLINE_STATISTICS_DTYPE = np.dtype(
    [(name, np.float64) for name in ("df", "residual_df", "rms_residual", "rms_loo_residual")]
)
# For each local regression: five sums over the scored rows, with residuals in units of `y_unit`.
LOCAL_TOTALS_DTYPE = np.dtype(
    [(name, np.float64) for name in ("df", "row_count", "weight_sum", "rss", "press", "y_unit")]
)


class CurveRows(NamedTuple):
    """Curves end to end, each sorted by x. Curve i is `y[starts[i]:starts[i + 1]]`.

    An `x` or `w` that is shorter than `y` is shared by all the curves.
    """

    x: Floats
    y: Floats
    w: Floats | None
    starts: Indices
    stats: Records
    period: float = 0  # if not 0, x lies in [0, period), and the curves are periodic


class QueryPoints(NamedTuple):
    """Where to evaluate each curve, laid out like `CurveRows` but in any order."""

    x: Floats
    starts: Indices


class LossSolution(NamedTuple):
    """The output of a solver in `losses/asymmetric.pyi`."""

    residuals: Floats
    multipliers: Floats
    unconverged: Floats  # for each curve, 1 or 0


class LocalRegressionOptions(NamedTuple):
    """The options of a local regression that all its curves share."""

    kernel: Kernel
    degree: int
    by_span: bool  # whether a window size is a span, or else a bandwidth


class FunctionSpace(NamedTuple):
    """Functions that are polynomials between `breaks`, with few nonzero on any piece.

    Piece i starts at `breaks[i]`; the first and the last are unbounded.
    There, function `first[i] + j` is the sum of `terms[i, k, j] * t**k`, where
    `t = (x - origins[i]) * scales[i]`.
    """

    breaks: Floats
    origins: Floats
    scales: Floats
    first: Indices
    terms: Floats
    size: int  # the number of functions
    period: float = 0  # if not 0, x is taken modulo this


class ShapeConstraints(NamedTuple):
    """The signs of a curve's first two derivatives, 0 if unconstrained, and its bounds."""

    slope_sign: int
    curvature_sign: int
    low: float
    high: float


# The structs `CurveEstimates` and `CurveTraces` of `glm/regression.pyx`.
ESTIMATES_DTYPE = np.dtype(
    [(name, np.float64) for name in ("intercept", "root_deviance", "lam", "theta", "status")]
)
TRACES_DTYPE = np.dtype([(name, np.float64) for name in ("rank", "df", "test_df")])


class DesignBlock(NamedTuple):
    """Some columns of an additive model, at its rows.

    They are every product of a level's indicator and a function of each space, times `scale`.
    """

    size: int
    scale: Floats | None
    codes: Indices | None
    spaces: tuple[FunctionSpace, ...]  # at most three
    xs: tuple[Floats, ...]
    columns: Floats | None = None  # in place of spaces: the values of each function at `xs`
    # If a row has a level unseen in training: its multiplier, where `scale` is 0; else 0.
    unseen_scale: Floats | None = None

    def has_valid_shape(self, rows: int) -> bool:
        """Whether every array has `rows` entries, and `codes` are within range."""
        if self.columns is None:
            function_count = prod(space.size for space in self.spaces)
            is_consistent = len(self.xs) == len(self.spaces) <= 3
        else:
            function_count = self.columns.shape[1]
            is_consistent = len(self.columns) == rows and bool(self.xs) and not self.spaces
        levels, remainder = divmod(self.size, function_count or self.size + 1)
        arrays = [a for a in (self.scale, self.codes, *self.xs) if a is not None]
        return (
            is_consistent
            and levels > 0 == remainder
            and all(array.shape == (rows,) for array in arrays)
            and (self.codes is None or bool(np.all((self.codes >= 0) & (self.codes < levels))))
        )


class Response(NamedTuple):
    y: Floats | None  # None for all 1
    w: Floats | None
    offset: Floats | None
    family: object  # a `Family`
    theta: float = np.inf
    scale: float = 1.0  # if the family `has_likelihood_scale`


class ModelRows(NamedTuple):
    """The model matrix of a GAM; see `gam/model_rows.pxd`. Its dense columns come first."""

    row_count: int
    parts: list[slice]  # the ranges of rows that threads sum
    blocks: list[DesignBlock]
    dense_size: int
    # Each is kron(eye(level_count), matrix), as (first row, first column, level_count, matrix).
    mappings: list[tuple[int, int, int, Floats]]
    level_count: int
    codes: Indices | None
    level_values: Floats  # (columns of one level, row_count)


class Identification(NamedTuple):
    """What the estimation of a GAM needs to know about its aliased columns."""

    fixed_penalty: Floats | None  # on the dense columns
    aliased_count: int
    target_shrinkage: Floats  # for each penalty: the df that it must remove, or NaN
    information: float  # the sum of the dense columns' squared norm bounds


class AliasingResolver(Protocol):
    """Receives float64 arrays for a response whose aliasing differs from the design's."""

    def resolve_response(self, index: int, gram: bytes, norm_bounds: bytes) -> Identification: ...
    def set_fixed_penalty(self, index: int, fixed_penalty: bytes) -> None: ...


class GAMProblem(NamedTuple):
    """What the responses of a GAM share, in the column order of `ModelRows`."""

    method: str
    diagonals: Floats  # a row for each penalty
    fixed_rho: Floats
    identification: Identification
    aliasing: AliasingResolver
    # X'WX under the shared weights as one array, and its norm bounds.
    gram: Floats
    norm_bounds: Floats


class GAMHypothesis(NamedTuple):
    """`estimation.NullHypothesis`, with a stiff penalty in place of the constraints."""

    penalty: Floats
    diagonal: Floats
    theta: Floats
    scale: Floats
    estimates_theta: Floats  # 0 or 1


class GAMResponses(NamedTuple):
    """Each array is one row that all the responses share, or has a row for each."""

    y: Floats
    w: Floats | None
    typical_w: Floats | None
    offset: Floats | None
    family: object  # a `Family`
    has_intercept: bool
    hypothesis: GAMHypothesis | None


class LassoProblem(NamedTuple):
    """One response's lasso. Products are of the weighted and centred columns and y."""

    matrix: Floats  # the Gram matrix if `w` is empty; else a row for each column, not centred
    w: Floats
    y: Floats  # centred, and as long as w
    centre: Floats
    norm: Floats  # 0 keeps a column out
    penalty_factor: Floats  # each coefficient's factor in the penalty
    xy: Floats
    yy: float
