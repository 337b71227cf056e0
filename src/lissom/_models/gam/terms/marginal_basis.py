"""Penalised splines in one variable, in coefficients that make the penalty diagonal."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lissom._basis.kinds import read_period
from lissom._basis.knots import read_knots
from lissom._basis.spaces import build_bspline_space, build_periodic_space
from lissom._input.arrays import read_values
from lissom._input.time_encoding import NUMERIC_ENCODING
from lissom._kernels.gam import cubic_margin
from lissom._kernels.records import Floats, FunctionSpace
from lissom._models.gam.formula.arguments import Options, broadcast_option
from lissom._models.gam.formula.expressions import get_time_encoding
from lissom._models.gam.formula.model_frame import ModelFrame
from lissom._models.gam.formula.parser import unescape_names
from lissom._run.limits import MAX_BASIS_COLUMNS
from lissom._run.validation import X_SPAN_LIMIT, InputError, check_magnitude, validate_integer


class MarginOptions(NamedTuple):
    k: int  # the maximum number of knots
    period: float | None
    knots: NDArray[Any] | None  # the user's numbers or dates


class MarginalBasis(NamedTuple):
    space: FunctionSpace
    # To the space's coefficients. The columns' values at the knots are orthonormal, and the
    # first column is constant.
    mapping: Floats
    penalty: Floats  # the integral of each column's squared second derivative
    can_add_knots: bool  # whether a larger k would give more knots


def parse_margin_options(options: Options, count: int, default_k: int) -> list[MarginOptions]:
    """Validate `k`, `period`, `knots` and `bs` for each of `count` variables."""
    sizes, periods = (broadcast_option(options, name, count) for name in ("k", "period"))
    knot_lists = [options.get("knots")] if count == 1 else options.get("knots", [None] * count)
    if not isinstance(knot_lists, list | tuple) or len(knot_lists) != count:
        raise InputError(f"knots must be a list, or None, for each variable; got {knot_lists!r}.")
    bases, margins = np.broadcast_to(np.array(options.get("bs")), count), []
    for k, period, knots, basis in zip(sizes, periods, knot_lists, bases, strict=True):
        if basis == "cc" and period is None:
            raise InputError("The cyclic basis 'cc' needs period=, such as period=24.")
        if knots is not None:
            if np.ndim(values := read_values(knots, "knots")) != 1:
                raise InputError(f"knots must be a list, but got {knots!r}. For a count, pass k.")
            knots = values
            if k not in (None, len(knots)):
                raise InputError(f"k={k} differs from the number of knots, {len(knots)}.")
            k = validate_integer(len(knots), "The number of knots", 3, MAX_BASIS_COLUMNS)
        k = validate_integer(default_k if k is None else k, "k", 3, MAX_BASIS_COLUMNS)
        period = None if period is None else read_period(period, NUMERIC_ENCODING)
        margins.append(MarginOptions(k, period, knots))
    return margins


def check_span(low: float, high: float, name: str, limit: float = X_SPAN_LIMIT) -> None:
    if low == high:
        raise InputError(
            f"A smooth needs at least two distinct values of {name!r}, but it has one."
        )
    check_magnitude(float(high) - float(low), f"The span of {name!r}", limit)


def _compute_knots(
    x: Floats, options: MarginOptions, source: str, frame: ModelFrame
) -> tuple[Floats, bool]:
    """Return all the knots, from end to end, and whether a larger k would give more."""
    k, period, user_knots = options
    sorted_x = x.copy() if period is None else x % period
    sorted_x.sort()
    check_span(sorted_x[0], sorted_x[-1], unescape_names(source))
    if user_knots is not None:
        encoding = NUMERIC_ENCODING if period else get_time_encoding(source, frame.time_encodings)
        knots = read_knots(user_knots, encoding, "knots")
        if not np.diff(knots).all():
            raise InputError(f"knots must be distinct, but got {user_knots}.")
        if period and (knots[0], knots[-1]) != (0, period):
            raise InputError(f"With period={period:g}, knots must run from 0 to {period:g}.")
        check_span(knots[0], knots[-1], "knots")
        return knots, False
    distinct_count = cubic_margin.place_knots(sorted_x, knots := np.empty(k))
    if period:
        return np.linspace(0, period, min(k, distinct_count + 1)), distinct_count > k
    return knots[:distinct_count], distinct_count > k


def build_marginal_basis(
    x: Floats, options: MarginOptions, source: str, frame: ModelFrame
) -> MarginalBasis:
    """Build a natural or cyclic cubic spline basis for the values `x` of the expression `source`.

    It spans the cubic regression spline of Wood (2017), Generalized Additive Models, section
    5.3.1, rotated to the eigenvectors of the penalty.
    """
    (knots, can_add_knots), period = _compute_knots(x, options, source, frame), options.period
    if period is None:
        space, size = build_bspline_space(knots[1:-1], knots[0], knots[-1], 3, True), len(knots)
    else:
        space, size = build_periodic_space(knots[1:-1], period, 3)[0], len(knots) - 1
    mapping, penalty = np.empty((space.size, size)), np.empty(size)
    cubic_margin.write_cubic_margin(knots, period is not None, mapping, penalty)
    return MarginalBasis(space, mapping, penalty, can_add_knots)
