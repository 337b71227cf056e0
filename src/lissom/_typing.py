"""Type aliases and protocols for public signatures."""

from collections.abc import Hashable, Mapping, Sequence
from datetime import date, timedelta
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray
lazy from scipy.sparse import sparray, spmatrix


class SupportsArray(Protocol):
    """An array, column or data frame of NumPy, pandas, polars, Arrow or xarray."""

    def __array__(self) -> object: ...


class SupportsColumns(Protocol):
    """An eager data frame, such as that of pandas, polars or Arrow."""

    @property
    def columns(self) -> object: ...

    def __len__(self) -> int: ...


# A column name is a str or an int, so it is an ArrayLike too.
type Scalar = float | str | date | timedelta | np.generic
type ArrayLike = Scalar | SupportsArray | Sequence[object]
type ColumnName = Hashable
type DataFrameLike = SupportsColumns | Mapping[Any, object]
type MatrixLike = ArrayLike | DataFrameLike | sparray | spmatrix
type GroupKeys = ArrayLike | DataFrameLike
# Excludes str, so that a union with a Literal rejects a misspelled criterion.
type FloatLike = float | SupportsArray | Sequence[float] | Sequence[Sequence[float]]
type Length = float | timedelta | np.timedelta64  # along x; on times, a number is in days

type FamilyName = Literal[
    "gaussian",
    "binomial",
    "poisson",
    "gamma",
    "negative_binomial",
    "quasi_poisson",
    "quasi_binomial",
    "tweedie",
    "beta",
    "student_t",
]
type LinkName = Literal["identity", "log", "logit", "probit", "cloglog", "inverse", "sqrt"]
type KernelName = Literal[
    "tricube", "epanechnikov", "biweight", "triangular", "uniform", "gaussian"
]
type SplineCriterion = Literal["auto", "loocv", "gcv", "reml"]
type BaselineMethod = Literal["arpls", "asls", "airpls"]
type LocalCriterion = Literal["auto", "loocv", "gcv"]
type PenaltyCriterion = Literal["reml", "gcv"]
type ExtrapolationMode = Literal["linear", "constant", "nan", "raise"]
type PredictionScale = Literal["response", "link"]
type ShapeName = Literal["increasing", "decreasing", "convex", "concave"]
type Shape = ShapeName | Sequence[ShapeName]
type Bounds = tuple[float | None, float | None]
type IntervalKind = Literal["confidence", "prediction"]

# A result is an array for a batch and a scalar for one curve or point, which only the shapes of
# the inputs decide. A union with Any keeps completion and needs no isinstance() from the caller.
type FloatResult = NDArray[np.float64] | Any
type IntResult = NDArray[np.int64] | Any
# Numbers or times, as in the input.
type ArrayResult = NDArray[Any] | Any
# A data frame of the library of the input: pandas, polars or Arrow.
type DataFrameResult = Any
