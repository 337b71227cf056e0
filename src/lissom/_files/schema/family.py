"""A response family, with its link and its fixed theta."""

from typing import Any, override

from lissom._files.codecs import Choice, InvalidRecordError, Sizes
lazy from lissom._glm.families import get_family


class FamilyCodec(Choice):
    """Stores the arguments of `get_family`: the name alone, if the others are the defaults."""

    @override
    def encode(self, value: Any) -> Any:
        is_default = value == self._mapping[value.name]
        return value.name if is_default else [value.name, value.link.name, value.theta]

    @override
    def decode(self, state: Any, sizes: Sizes) -> Any:
        if type(state) is not list:
            return super().decode(state, sizes)
        try:
            return get_family(*state)
        except (TypeError, ValueError) as error:
            raise InvalidRecordError(f"Invalid field 'family': {error}") from None


FAMILY = FamilyCodec("lissom._glm.families:FAMILIES")
