"""The public `Status`, which Cython generates."""

from enum import IntEnum

import pytest

from lissom import Status


def test_status_is_an_int_enum_that_rejects_unknown_values():
    assert issubclass(Status, IntEnum)
    assert Status(4) is Status.SEPARATED
    with pytest.raises(ValueError, match="99"):
        Status(99)
