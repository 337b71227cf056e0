"""The records of fitted bases."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from lissom._files.codecs import (
    BOOL,
    FLOAT,
    INT,
    STR,
    Codec,
    Field,
    Functions,
    OneOf,
    Record,
    Requirement,
    Tuple,
    float_array,
    index_array,
)
from lissom._files.schema.inputs import TIME_ENCODING
from lissom._kernels.records import MAX_PIECE_FUNCTIONS, FunctionSpace

SPACE = Record(
    "space",
    "_kernels.records:FunctionSpace",
    breaks=float_array("pieces"),
    origins=float_array("pieces"),
    scales=float_array("pieces"),
    first=index_array("pieces"),
    coefficients=Field(float_array("pieces", "order", "width"), "terms"),
    size=INT,
    period=FLOAT,
)


@SPACE.add_validator
def _check_space(space: FunctionSpace) -> Iterator[Requirement]:
    pieces, order, width = space.terms.shape
    is_supported = space.terms.size and max(order, width) <= MAX_PIECE_FUNCTIONS
    yield "coefficients", f"must have orders and widths of 1 to {MAX_PIECE_FUNCTIONS}", is_supported
    yield "first", "must index functions", (space.first >= 0) & (space.first <= space.size - width)
    yield "size", "must be at most pieces * width", space.size <= pieces * width
    yield "breaks", "must be sorted", space.breaks[:-1] <= space.breaks[1:]
    yield "period", "must be finite and non-negative", 0 <= space.period < np.inf


SOLVER_BASIS = Record(
    "solver_basis",
    "_basis.frozen:SolverBasis",
    space=SPACE | None,
    constant=float_array("functions"),
    free=float_array("functions", "free") | None,
    knots=float_array("knots") | None,
    extrapolates=Field(BOOL, "extrapolates_basis"),
)


@SOLVER_BASIS.add_validator
def _check_solver_basis(basis: Any) -> Iterator[Requirement]:
    size, free = len(basis.constant), basis.free
    yield "constant", "must match the space", basis.space is None or basis.space.size == size
    yield "free", f"must have 1 to {size} columns", free is None or 0 < free.shape[1] <= size
    yield "knots", "must include the boundary", basis.knots is None or len(basis.knots) >= 2


_SHARED: dict[str, Codec | Field] = {
    "title": STR,
    "names": Tuple(STR),
    "intercept": BOOL,
    "knots": Field(float_array("knots"), "_knots"),
    "time_encoding": Field(TIME_ENCODING, "_time_encoding"),
    "solver_basis": Field(SOLVER_BASIS, "_solver_basis"),
}
MAPPED_BASIS = Record(
    "mapped_basis",
    "_basis.frozen:MappedBasis",
    **_SHARED,
    mapping=Field(float_array("functions", "columns"), "_mapping"),
)
MAPPED_BASIS.add_check(
    "mapping",
    "must have a row for each function and a column for each name",
    lambda basis: basis._mapping.shape == (basis._space.size, basis.df),
)
POWER_BASIS = Record(
    "power_basis",
    "_basis.frozen:PowerBasis",
    **_SHARED,
    starts=Field(float_array("columns"), "_starts"),
    powers=Field(float_array("columns"), "_powers"),
)
POWER_BASIS.add_check(
    "powers",
    "must have an integer from 0 to the degree for each name",
    lambda b: len(b._powers) == b.df and np.isin(b._powers, range(b._space.terms.shape[1])),
)
FUNCTION_BASIS = Record(
    "function_basis",
    "_basis.frozen:CallableBasis",
    **_SHARED,
    functions=Field(Functions(), "_functions"),
    centers=Field(float_array(), "_centres"),
    scales=Field(float_array(), "_units"),
)
BASIS = OneOf(MAPPED_BASIS, POWER_BASIS, FUNCTION_BASIS)
