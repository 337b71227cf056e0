"""`InputError`, and one check for each kind of constraint on a user's argument.

A `validate_*` function returns the normalized value; a `check_*` function returns nothing. A value
of the wrong type raises `TypeError`. `name` is how the message refers to the argument.
"""

from collections.abc import Callable, Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

MIN_POSITIVE = 5e-324  # as a `minimum`, it means "positive"
WEIGHT_LIMIT, X_SPAN_LIMIT, COLUMN_LIMIT = 1e80, 1e50, 1e100  # see `check_magnitude`


class InputError(ValueError):
    """An argument, a data set or a file is invalid. The message names the cause.

    Examples
    --------
    >>> import lissom
    >>> try:
    ...     lissom.smoothing_spline([0, 1, 2], [1, 3, 2], weights=[1, -1, 1])
    ... except lissom.InputError as error:
    ...     print(error)
    weights must not be negative, but has -1 at position 1.
    """


class OutOfRangeError(InputError):
    """The data have a value that cannot be fitted. In a batch, that is the status NON_FINITE."""


def validate_choice[T: str](value: object, name: str, choices: Collection[T]) -> T:
    """Return the choice that equals `value`, ignoring letter case."""
    if isinstance(value, str):
        for choice in choices:
            if choice == value or choice.lower() == value.lower():
                return choice
    error = InputError if isinstance(value, str) else TypeError
    raise error(f"{name} must be one of {', '.join(map(repr, choices))}, but got {value!r}.")


def validate_boolean(value: object, name: str) -> bool:
    if not isinstance(value, (bool, np.bool_, Integral)) or value not in (True, False):
        raise TypeError(f"{name} must be True or False, but got {value!r}.")
    return bool(value)


def is_integer(value: object) -> bool:
    """Whether `value` is a Python or NumPy integer, and not a boolean."""
    return type(value) is int or (isinstance(value, Integral) and not isinstance(value, bool))


def validate_integer(value: Any, name: str, minimum: int = 0, maximum: int | None = None) -> int:
    if is_integer(value) and minimum <= value and (maximum is None or value <= maximum):
        return int(value)
    allowed = f"of at least {minimum}" if maximum is None else f"from {minimum} to {maximum}"
    error = InputError if is_integer(value) else TypeError
    raise error(f"{name} must be an integer {allowed}, but got {value!r}.")


def validate_fraction(value: Any, name: str) -> float:
    """Return a real number in the open interval (0, 1), such as a confidence level."""
    if isinstance(value, Real) and 0 < float(value) < 1:
        return float(value)
    error = InputError if isinstance(value, Real) else TypeError
    raise error(f"{name} must be between 0 and 1, such as 0.95, but got {value!r}.")


def check_range(values: ArrayLike, name: str, minimum: float, maximum: float = np.inf) -> None:
    """Require `minimum <= values <= maximum`, which NaN fails."""
    array = np.asarray(values)
    if array.size and not minimum <= array.min() <= array.max() <= maximum:
        allowed = "positive" if minimum == MIN_POSITIVE else f"{minimum} or more"
        allowed += f", and at most {maximum}" if maximum < np.inf else ""
        invalid = array[~((array >= minimum) & (array <= maximum))]
        raise InputError(f"{name} must be {allowed}, but got {invalid[0]}.")


def check_finite(
    values: NDArray[Any],
    name: str,
    *,
    allow_nan: bool = True,
    get_row_index: Callable[[int], int] | None = None,
) -> None:
    """Reject infinities. `get_row_index` maps an index of 1-D `values` to the user's row."""
    invalid = np.isinf(values) if allow_nan else ~np.isfinite(values)
    if invalid.any():
        hint = " Use NaN for a missing value." if allow_nan else ""
        location = _describe_first(values, invalid, get_row_index)
        raise OutOfRangeError(f"{name} must be finite, but has {location}.{hint}")


def check_weights(weights: NDArray[Any], name: str) -> None:
    """Reject negative weights. NaN marks a missing row."""
    if (negative := weights < 0).any():
        location = _describe_first(weights, negative)
        raise InputError(f"{name} must not be negative, but has {location}.")


def check_magnitude(magnitude: float, name: str, limit: float) -> None:
    """Require `1 / limit <= magnitude <= limit`, so that powers of it stay within float64.

    Use `WEIGHT_LIMIT` for the largest weight, `X_SPAN_LIMIT` for `max(x) - min(x)` of a curve or
    a smooth, and `COLUMN_LIMIT` for a column of a model matrix.
    """
    if not 1 / limit <= magnitude <= limit:
        exponent = round(np.log10(limit))
        raise OutOfRangeError(
            f"{name} must be from 1e-{exponent} to 1e{exponent}, but is {magnitude:.3g}. "
            "Rescale the data."
        )


def format_index(flat_index: int, shape: tuple[int, ...]) -> str:
    """Format a flat index as a subscript: `3`, or `(1, 2)`."""
    index = tuple(map(int, np.unravel_index(flat_index, shape or (1,))))
    return str(index[0] if len(index) == 1 else index)


def _describe_first(
    values: NDArray[Any], mask: NDArray[np.bool_], get_row_index: Callable[[int], int] | None = None
) -> str:
    index = int(mask.argmax())
    position = get_row_index(index) if get_row_index else format_index(index, values.shape)
    return f"{values.flat[index]} at position {position}"
