"""The `shape` and `bounds` arguments, and the extrapolation of a bounded curve."""

from collections.abc import Callable
from numbers import Real

import numpy as np

from lissom._glm.families import Family
from lissom._input.batch import Batch
from lissom._kernels.enums import Extrapolation
from lissom._kernels.records import Floats, QueryPoints, ShapeConstraints
from lissom._run.validation import InputError, validate_choice

type Predictor = Callable[[QueryPoints, int, Extrapolation], Floats]

# The order of the derivative that each shape constrains, and its sign.
SHAPES = frozendict(increasing=(1, 1), decreasing=(1, -1), convex=(2, 1), concave=(2, -1))


def _read_signs(shape: object) -> tuple[int, int]:
    names = shape if isinstance(shape, list | tuple) and shape else [shape]
    signs = {1: 0, 2: 0}
    for name in names:
        nu, sign = SHAPES[validate_choice(name, "shape", SHAPES)]
        if signs[nu] == -sign:
            raise InputError(f"shape={shape!r} is contradictory: it has opposite shapes.")
        signs[nu] = sign
    return signs[1], signs[2]


def _read_bounds(bounds: object) -> tuple[float, float]:
    match bounds.tolist() if isinstance(bounds, np.ndarray) else bounds:
        case [Real() | None as first, Real() | None as second]:
            low = -np.inf if first is None else float(first)
            high = np.inf if second is None else float(second)
        case _:
            raise TypeError(
                f"bounds must be a pair (low, high) of numbers or None, but got {bounds!r:.80}."
            )
    if not low < high:
        raise InputError(f"bounds must have low < high, but got {bounds!r}.")
    return low, high


def read_constraints(shape: object, bounds: object) -> ShapeConstraints | None:
    if shape is None and bounds is None:
        return None
    signs = (0, 0) if shape is None else _read_signs(shape)
    return ShapeConstraints(*signs, *_read_bounds((None, None) if bounds is None else bounds))


def describe_constraints(constraints: ShapeConstraints | None) -> str:
    """Return the suffix of a fit's title."""
    if constraints is None:
        return ""
    parts = [name for name, (nu, sign) in SHAPES.items() if constraints[nu - 1] == sign]
    if _has_bounds(constraints):
        parts.append(f"within [{constraints.low:g}, {constraints.high:g}]")
    return "".join(f", {part}" for part in parts)


def convert_to_link_scale(constraints: ShapeConstraints, family: Family) -> ShapeConstraints:
    """Convert constraints on the mean. A bound outside the range of the mean becomes infinite."""
    low, high = bounds = np.array([constraints.low, constraints.high])
    min_mean, max_mean = np.sort(family.link.apply_inverse(np.array([-np.inf, np.inf])))
    if low >= max_mean or high <= min_mean:
        raise InputError(
            f"bounds=({low:g}, {high:g}) exclude every mean of family={family.name!r}, "
            f"which lies in ({min_mean:g}, {max_mean:g})."
        )
    sign = 1 if family.link.is_increasing else -1
    limits, is_inside = (
        np.array([-np.inf, np.inf]) * sign,
        (min_mean < bounds) & (bounds < max_mean),
    )
    limits[is_inside] = family.link.apply(bounds[is_inside])
    return ShapeConstraints(
        sign * constraints.slope_sign, sign * constraints.curvature_sign, *sorted(limits.tolist())
    )


def _has_bounds(constraints: ShapeConstraints) -> bool:
    return constraints.low > -np.inf or constraints.high < np.inf


def predict_within_bounds(
    predict: Predictor,
    constraints: ShapeConstraints | None,
    points: QueryPoints,
    nu: int,
    extrapolation: Extrapolation,
) -> Floats:
    """Predict a curve whose linear extrapolation becomes constant where it reaches a bound."""
    result = predict(points, nu, extrapolation)
    if constraints is None or not _has_bounds(constraints) or nu > 1:
        return result
    if nu == 0:
        return np.clip(result, constraints.low, constraints.high, out=result)
    values = predict(points, 0, extrapolation)
    is_extrapolated = values != predict(points, 0, Extrapolation.CONSTANT)
    result[is_extrapolated & ((values < constraints.low) | (values > constraints.high))] = 0
    return result


def find_bound_crossings(
    batch: Batch, predict: Predictor, constraints: ShapeConstraints | None
) -> Floats:
    """Return the x at which the linear extrapolation of a single curve reaches a bound."""
    if constraints is None:
        return np.empty(0)
    ends = np.array([batch.stats[0]["x_min"], batch.stats[0]["x_max"]])
    points = QueryPoints(ends, np.array([0, 2], np.int64))
    values, slopes = (predict(points, nu, Extrapolation.LINEAR) for nu in range(2))
    bounds = np.where(slopes * [-1, 1] > 0, constraints.high, constraints.low)
    with np.errstate(all="ignore"):
        distances = (bounds - values) / slopes
    # A more distant crossing is due to the rounding error in a slope of 0.
    return np.asarray((ends + distances)[abs(distances) < 1e6 * np.ptp(ends)])
