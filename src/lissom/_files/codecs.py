"""The types of the file schema. Each converts a value to its state, and validates it when decoding.

A state is a tree of dicts and lists, whose leaves are arrays and scalars.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import MISSING, dataclass
from functools import cached_property
from inspect import signature
from pkgutil import resolve_name
from typing import Any, NamedTuple, override

import numpy as np
lazy from scipy.sparse import csr_array

from lissom._run.validation import InputError

type Sizes = dict[str, int]  # the length of each named dimension within one record
type Requirement = tuple[str, str, Any]  # a field's name, what it must satisfy, and whether it does
type Validator = Callable[[Any], Iterable[Requirement]]


class InvalidRecordError(InputError):
    """A state that violates the schema."""


class _InvalidValueError(ValueError):
    """A field's violation, to which the enclosing record adds its tag and the field's name."""


def _check(is_valid: bool, name: str, actual: object, expected: object) -> None:
    if not is_valid:
        raise _InvalidValueError(f"has {name} {actual!s:.80}, expected {expected}")


def _check_type(state: Any, *types: type) -> None:
    _check(type(state) in types, "type", type(state).__name__, types[0].__name__)


class Codec:
    """A stored type. `codec | None` also allows None."""

    def encode(self, value: Any) -> Any:
        return value

    def decode(self, state: Any, sizes: Sizes) -> Any:
        raise NotImplementedError

    def __or__(self, other: None) -> Codec:
        return Nullable(self)


@dataclass
class Nullable(Codec):
    item: Codec

    @override
    def encode(self, value: Any) -> Any:
        return None if value is None else self.item.encode(value)

    @override
    def decode(self, state: Any, sizes: Sizes) -> Any:
        return None if state is None else self.item.decode(state, sizes)


@dataclass
class Scalar(Codec):
    types: tuple[type, ...]

    @override
    def encode(self, value: Any) -> Any:
        return value if type(value) in self.types else np.asarray(value).item()

    @override
    def decode(self, state: Any, sizes: Sizes) -> Any:
        _check_type(state, *self.types)
        return state


@dataclass
class Bounded(Codec):
    """A number or an array whose values lie in a closed interval. NaN is allowed."""

    item: Codec
    minimum: float
    maximum: float = np.inf

    @override
    def encode(self, value: Any) -> Any:
        return self.item.encode(value)

    @override
    def decode(self, state: Any, sizes: Sizes) -> Any:
        values = np.asarray(value := self.item.decode(state, sizes))
        invalid = values[(values < self.minimum) | (values > self.maximum)]
        _check(not invalid.size, "value", invalid[:1], f"{self.minimum} to {self.maximum}")
        return value


@dataclass
class Choice(Codec):
    """One of some values, stored as its name. `values` may be the import path of the mapping."""

    values: Mapping[str, Any] | str

    @cached_property
    def _mapping(self) -> Any:
        return resolve_name(self.values) if isinstance(self.values, str) else self.values

    @override
    def encode(self, value: Any) -> Any:
        return list(self._mapping)[list(self._mapping.values()).index(value)]

    @override
    def decode(self, state: Any, sizes: Sizes) -> Any:
        _check(state in (names := list(self._mapping)), "value", repr(state), f"one of {names}")
        return self._mapping[state]


@dataclass
class Array(Codec):
    """An array. Dimensions of one name have one length in a record; an empty shape allows any."""

    dtype: Any  # None allows any
    shape: tuple[str, ...] = ()

    @override
    def decode(self, state: Any, sizes: Sizes) -> Any:
        _check(isinstance(state, np.ndarray), "type", type(state).__name__, "ndarray")
        ndim = len(self.shape) or max(state.ndim, 1)
        _check(state.ndim == ndim, "ndim", state.ndim, ndim)
        expected = tuple(map(sizes.setdefault, self.shape, state.shape, strict=False))
        _check(not expected or state.shape == expected, "shape", state.shape, expected)
        if self.dtype is not None and state.dtype != self.dtype:
            _check(state.dtype.newbyteorder("=") == self.dtype, "dtype", state.dtype, self.dtype)
        return np.asarray(state, self.dtype)


class Table(Array):
    """A structured array, whose columns have stable names.

    In memory it has `memory_dtype`, with the same column order; by default it is a float matrix.
    """

    def __init__(self, dimension: str, columns: Mapping[str, Any], memory_dtype: Any = None):
        super().__init__(np.dtype(list(columns.items())), (dimension,))
        self.memory_dtype = memory_dtype or np.dtype((np.float64, (len(columns),)))

    @override
    def encode(self, value: Any) -> Any:
        if value.dtype == self.dtype:
            return value
        return np.ascontiguousarray(value).view(self.dtype).reshape(len(value))

    @override
    def decode(self, state: Any, sizes: Sizes) -> Any:
        return np.ascontiguousarray(super().decode(state, sizes)).view(self.memory_dtype)


class DenseOrSparse(Codec):
    """A float vector, or a CSR matrix."""

    @override
    def encode(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return value
        return {"csr": [value.data, value.indices, value.indptr], "shape": list(value.shape)}

    @override
    def decode(self, state: Any, sizes: Sizes) -> Any:
        if type(state) is not dict:
            return float_array().decode(state, sizes)
        matrix = csr_array(tuple(state["csr"]), shape=tuple(state["shape"]), dtype=np.float64)
        matrix.check_format(full_check=True)
        return matrix


class Functions(Codec):
    """A user's functions, which only a pickle can hold."""

    @override
    def encode(self, value: Any) -> Any:
        return list(value)

    @override
    def decode(self, state: Any, sizes: Sizes) -> Any:
        _check(bool(state) and all(map(callable, state)), "value", state, "functions")
        return tuple(state)


@dataclass
class Tuple(Codec):
    item: Codec
    length: int | None = None

    @override
    def encode(self, value: Any) -> Any:
        return list(map(self.item.encode, value))

    @override
    def decode(self, state: Any, sizes: Sizes) -> Any:
        _check_type(state, list)
        _check(self.length in (None, len(state)), "length", len(state), self.length)
        return tuple([self.item.decode(item, sizes) for item in state])


@dataclass
class Dict(Codec):
    """A mapping from strings, stored as pairs so that no key can be read as markup."""

    item: Codec

    @override
    def encode(self, value: Any) -> Any:
        return {"items": [[key, self.item.encode(item)] for key, item in value.items()]}

    @override
    def decode(self, state: Any, sizes: Sizes) -> Any:
        _check_type(state, dict)
        return {str(key): self.item.decode(item, sizes) for key, item in state["items"]}


class Field(NamedTuple):
    codec: Codec
    attribute: str = ""  # if it differs from the stored name
    default: Any = MISSING  # the value for states that predate the field


class Record(Codec):
    """An instance of the class at `path`, stored as `tag` with the keyword arguments as fields."""

    def __init__(self, tag: str, path: str, /, **fields: Codec | Field) -> None:
        self.tag, self.path, self.fields = tag, f"lissom.{path}", dict[str, Field]()
        self.validators: list[Validator] = []
        for name, entry in fields.items():
            field = entry if isinstance(entry, Field) else Field(entry)
            self.fields[name] = field._replace(attribute=field.attribute or name)

    def add_check(self, name: str, requirement: str, predicate: Callable[[Any], Any]) -> None:
        """Require `np.all(predicate(instance))` on load, for what field types cannot express.

        Checks run in order, so each may assume the earlier ones. A failure is reported as
        "Invalid record <tag>: field <name> <requirement>."
        """
        self.add_validator(lambda instance: [(name, requirement, predicate(instance))])

    def add_validator(self, validator: Validator) -> None:
        """Decorate a generator of `(name, requirement, is_valid)`: several checks in one function.

        It is not resumed after a failure, so each check may assume the earlier ones.
        """
        self.validators.append(validator)

    @cached_property
    def cls(self) -> Any:
        return resolve_name(self.path)

    @cached_property
    def parameter_names(self) -> list[str]:
        """The constructor's name for each field: the attribute, or else its public spelling."""
        names = signature(self.cls).parameters
        attributes = (field.attribute for field in self.fields.values())
        stored = [name if name in names else name.removeprefix("_") for name in attributes]
        if omitted := names.keys() - stored:
            raise TypeError(f"The schema of {self.tag!r} omits {self.path}.{min(omitted)}.")
        return stored

    @override
    def encode(self, value: Any) -> Any:
        self.parameter_names  # noqa: B018 (raises if the schema omits a field)
        fields = {
            name: codec.encode(getattr(value, attribute))
            for name, (codec, attribute, _) in self.fields.items()
        }
        return {"record": self.tag, "fields": fields}

    @override
    def decode(self, state: Any, sizes: Sizes) -> Any:
        _check_type(state, dict)
        _check(state["record"] == self.tag, "tag", repr(state["record"]), repr(self.tag))
        stored, values, sizes = state["fields"], [], {}
        if unknown := stored.keys() - self.fields.keys():
            raise self._create_error(f"field {min(unknown)!r} is unknown")
        for name, (codec, _, default) in self.fields.items():
            if name not in stored and default is MISSING:
                raise self._create_error(f"field {name!r} is missing")
            try:
                values.append(codec.decode(stored[name], sizes) if name in stored else default)
            except _InvalidValueError as error:
                raise self._create_error(f"field {name!r} {error}") from None
        record = self.cls(**dict(zip(self.parameter_names, values, strict=True)))
        for validator in self.validators:
            for name, requirement, is_valid in validator(record):
                if not np.asarray(is_valid).all():
                    raise self._create_error(f"field {name!r} {requirement}")
        return record

    def _create_error(self, reason: str) -> InvalidRecordError:
        return InvalidRecordError(f"Invalid record {self.tag!r}: {reason}.")


class OneOf(Codec):
    """Any of some records. Only the class of the stored one is imported."""

    def __init__(self, *records: Record) -> None:
        self.records = {record.tag: record for record in records}
        self._records_by_path = {record.path: record for record in records}

    @override
    def encode(self, value: Any) -> Any:
        path = f"{type(value).__module__}:{type(value).__qualname__}"
        if path not in self._records_by_path:
            raise TypeError(f"Cannot save or pickle {path}, which is not in the file schema.")
        return self._records_by_path[path].encode(value)

    @override
    def decode(self, state: Any, sizes: Sizes) -> Any:
        _check_type(state, dict)
        tag, tags = state["record"], list(self.records)
        _check(tag in tags, "tag", repr(tag), f"one of {tags}")
        return self.records[tag].decode(state, sizes)


BOOL, INT, FLOAT, STR = Scalar((bool,)), Scalar((int,)), Scalar((float, int)), Scalar((str,))
KEYS = Array(None)  # keys, labels or levels


def float_array(*shape: str) -> Array:
    return Array(np.dtype(np.float64), shape)


def index_array(*shape: str) -> Array:
    return Array(np.dtype(np.int64), shape)
