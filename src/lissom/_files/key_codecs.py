"""Encoding keys, labels and levels as JSON, since NumPy can only pickle an object array."""

import datetime
import math
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np
import pandas as pd
lazy import cftime

from lissom._input.times import is_cftime_type


class KeyCodec(NamedTuple):
    cls: type
    to_parts: Callable[[Any], Any]  # returns simpler keys
    from_parts: Callable[..., Any]


def _encode_isoformat(value: Any) -> list[str]:
    return [value.isoformat()]


def _encode_text(value: Any) -> list[str]:
    return [str(value)]


# Subclasses come before their bases.
KEY_CODECS = {
    "float": KeyCodec(float, _encode_text, float),
    "tuple": KeyCodec(tuple, list, lambda *parts: parts),
    "bytes": KeyCodec(bytes, lambda value: [value.hex()], bytes.fromhex),
    "decimal": KeyCodec(Decimal, _encode_text, Decimal),
    "uuid": KeyCodec(UUID, _encode_text, UUID),
    "datetime64": KeyCodec(np.datetime64, _encode_text, np.datetime64),
    "timedelta64": KeyCodec(
        np.timedelta64,
        lambda value: [int(value.astype(np.int64)), np.datetime_data(value.dtype)[0]],
        np.timedelta64,
    ),
    "timestamp": KeyCodec(pd.Timestamp, _encode_isoformat, pd.Timestamp),
    "datetime": KeyCodec(datetime.datetime, _encode_isoformat, datetime.datetime.fromisoformat),
    "date": KeyCodec(datetime.date, _encode_isoformat, datetime.date.fromisoformat),
    "time": KeyCodec(datetime.time, _encode_isoformat, datetime.time.fromisoformat),
    "duration": KeyCodec(pd.Timedelta, lambda value: [value.to_timedelta64()], pd.Timedelta),
    "timedelta": KeyCodec(
        datetime.timedelta, attrgetter("days", "seconds", "microseconds"), datetime.timedelta
    ),
    "period": KeyCodec(pd.Period, lambda v: [v.start_time, v.freqstr], pd.Period),
    "interval": KeyCodec(pd.Interval, lambda v: [v.left, v.right, v.closed], pd.Interval),
}


def encode_key(key: Any) -> Any:
    if isinstance(key, np.generic) and key.dtype.kind not in "Mm":
        key = key.item()
    if key is None or type(key) in (str, int, bool) or (type(key) is float and math.isfinite(key)):
        return key
    if is_cftime_type(type(key)):
        return ["cftime", key.calendar, key.has_year_zero, *key.timetuple()[:6], key.microsecond]
    for name, codec in KEY_CODECS.items():
        if isinstance(key, codec.cls):
            return [name, *map(encode_key, codec.to_parts(key))]
    if isinstance(key, str | int):  # a member of an enum, which equals its value
        return key
    raise TypeError(
        f"A file cannot hold the key or level {key!r:.80}, of the type {type(key).__name__}. Use "
        "text, numbers or dates; or pickle the fit."
    )


def decode_key(encoded: Any) -> Any:
    if isinstance(encoded, dict):
        raise TypeError("a key is a dict")
    if not isinstance(encoded, list):
        return encoded
    tag, *parts = encoded
    if tag == "cftime":
        return partial(cftime.datetime, calendar=parts[0], has_year_zero=parts[1])(*parts[2:])
    return KEY_CODECS[tag].from_parts(*map(decode_key, parts))
