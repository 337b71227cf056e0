"""The boundaries and messages of the shared argument checks."""

import numpy as np
import pytest

from lissom import InputError
from lissom._run import validation as v


@pytest.mark.parametrize(
    ("check", "valid", "invalid", "message"),
    [
        (lambda n: v.validate_integer(n, "k", 1, 3), [1, np.int8(3)], [0, 4], "k .* from 1 to 3"),
        (lambda s: v.validate_choice(s, "kind", ["a"]), ["A", np.str_("a")], ["b"], "one of 'a'"),
        (lambda p: v.validate_fraction(p, "level"), [1e-9, 0.99], [0, 1, np.nan], "level must"),
        (lambda x: v.check_range(x, "df", 2, 5), [2, [2, 5], []], [1.9, [3, 6], np.nan], "df must"),
        (lambda x: v.check_range(x, "h", v.MIN_POSITIVE), [1e-320, np.inf], [0], "h must be posit"),
        (lambda x: v.check_weights(np.array([1, x]), "w"), [0, np.nan], [-1e-9], "position 1"),
        (lambda x: v.check_finite(np.array([[1, x]]), "X"), [np.nan], [-np.inf], r"\(0, 1\)"),
        (lambda x: v.check_finite(np.array(x), "x", allow_nan=False), [1.0], [np.nan], "has nan"),
        (lambda x: v.check_magnitude(x, "w", 1e80), [1e-80, 1e80], [0, 2e80, np.nan], "1e-80 to"),
    ],
)
def test_boundaries(check, valid, invalid, message):
    for value in valid:
        check(value)
    for value in invalid:
        with pytest.raises(InputError, match=message):
            check(value)


@pytest.mark.parametrize(
    ("validate", "value"),
    [
        (v.validate_integer, True),
        (v.validate_integer, 2.0),
        (v.validate_boolean, "yes"),
        (v.validate_boolean, 2),
        (v.validate_boolean, np.array([True, False])),
        (v.validate_fraction, "0.5"),
    ],
)
def test_a_wrong_type_is_a_type_error(validate, value):
    with pytest.raises(TypeError, match="option must be"):
        validate(value, "option")


def test_a_position_is_mapped_to_the_input_row():
    with pytest.raises(InputError, match="inf at position 11"):
        v.check_finite(np.array([0, np.inf]), "x", get_row_index=lambda index: 10 + index)
