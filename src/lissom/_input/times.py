"""Time zones, calendars and ISO 8601 text.

Every time is read into a `datetime64` array. NumPy has neither time zones nor calendars, so they
are stored in the metadata of the dtype, which indexing preserves. Zone-aware times are in UTC,
and cftime dates count microseconds since 1970-01-01 of their own calendar.
"""

import datetime
import re
import sys
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy import cftime
lazy import pandas as pd

from lissom._run.validation import InputError

ISO_8601 = re.compile(
    r"\s*\d{4}-\d\d(-\d\d([T ]\d\d(:\d\d(:\d\d(\.\d+)?)?)?"
    r"(?P<offset> ?(Z|[-+]\d\d(:?\d\d)?))?)?)?\s*"
)
CFTIME_UNITS = "microseconds since 1970-01-01"


class TimeSystem(NamedTuple):
    """The time zone or the cftime calendar of some dates. Naive Gregorian dates have neither."""

    zone: str = ""
    calendar: str = ""

    def attach(self, times: NDArray[Any]) -> NDArray[Any]:
        """A view of `times` whose dtype records this system, in place of any other."""
        if times.dtype.kind != "M":
            return times
        if not any(self):
            return times.view(times.dtype.str)
        return times.view(np.dtype(times.dtype.str, metadata={"time_system": self}))


NAIVE = TimeSystem()


def get_time_system(times: NDArray[Any]) -> TimeSystem:
    metadata = times.dtype.metadata
    system: TimeSystem = metadata.get("time_system", NAIVE) if metadata else NAIVE
    return system


def get_zone_name(zone: datetime.tzinfo | str | None) -> str:
    """The IANA name or the fixed offset of a zone; "UTC" if it has neither, and "" for None."""
    if zone is None or isinstance(zone, str):
        return zone or ""
    # The attributes of zoneinfo, pytz and dateutil.
    path = str(getattr(zone, "_filename", "")).partition("zoneinfo/")[2]
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None) or path:
        return str(name)
    if zone.utcoffset(None):
        return datetime.time(tzinfo=zone).strftime("%:z")
    return "UTC"


def to_user_times(times: NDArray[Any]) -> NDArray[Any]:
    """Timestamps for zone-aware times and cftime dates for a calendar; others are unchanged."""
    zone, calendar = get_time_system(times)
    times = NAIVE.attach(times)
    if zone:
        index = pd.DatetimeIndex(times.ravel(), tz="UTC").tz_convert(zone)
        return index.to_numpy(object).reshape(times.shape)
    if calendar:
        dates, valid_mask = np.full(times.shape, np.nan, object), ~np.isnat(times)
        ticks, inverse = np.unique(times[valid_mask].astype("M8[us]"), return_inverse=True)
        if ticks.size:
            unique_dates = cftime.num2date(ticks.view(np.int64), CFTIME_UNITS, calendar)
            dates[valid_mask] = unique_dates[inverse]
        return dates
    return times


def is_cftime_type(value_type: type) -> bool:
    return "cftime" in sys.modules and issubclass(value_type, cftime.datetime)


def read_cftime(dates: NDArray[Any], name: str) -> NDArray[Any]:
    calendar, *others = sorted({date.calendar for date in dates})
    if others:
        raise InputError(f"{name} mixes the calendars {calendar!r} and {others[0]!r}.")
    ticks = np.asarray(cftime.date2num(dates, CFTIME_UNITS, calendar), np.int64)
    return TimeSystem(calendar=calendar).attach(ticks.view("M8[us]"))


def convert_to_calendar(times: NDArray[Any], calendar: str, name: str) -> NDArray[Any]:
    """The dates of `calendar` that have the same year, month, day and time as naive `times`."""
    converted, valid_mask = times.astype("M8[us]"), ~np.isnat(times)
    create_date: Callable[..., Any] = partial(cftime.datetime, calendar=calendar)
    try:
        dates = [
            create_date(*time.timetuple()[:6], time.microsecond)
            for time in converted[valid_mask].tolist()
        ]
    except ValueError as error:
        raise InputError(f"{name} has a date outside the calendar {calendar!r}: {error}.") from None
    converted[valid_mask] = read_cftime(np.array(dates), name)
    return converted


def read_datetimes(values: NDArray[Any], name: str) -> NDArray[Any]:
    """Convert an object array of dates, none missing. Aware ones take the zone of the first."""
    aware_mask = [getattr(value, "tzinfo", None) is not None for value in values]
    _check_awareness(values, aware_mask, name)
    zone = get_zone_name(values[0].tzinfo) if aware_mask[0] else ""
    return TimeSystem(zone).attach(pd.to_datetime(values, utc=True).tz_convert(None).to_numpy())


def parse_iso_8601(texts: NDArray[Any], name: str) -> NDArray[Any] | None:
    """Parse an object array of text. Return None unless every entry is an ISO 8601 date."""
    if not ISO_8601.fullmatch(texts[0]):
        return None
    codes, unique_texts = pd.factorize(texts)
    matches = [match for text in unique_texts if (match := ISO_8601.fullmatch(text))]
    stripped = [match[0].strip() for match in matches]
    are_year_ranges = len(matches) > 1 and all(map(_is_year_range, stripped))
    if len(matches) < len(unique_texts) or are_year_ranges:
        return None
    aware_mask = [match["offset"] is not None for match in matches]
    _check_awareness(unique_texts, aware_mask, name)
    times = pd.to_datetime(stripped, format="ISO8601", utc=True, errors="coerce")
    if times.hasnans:
        return None
    system = TimeSystem("UTC" if aware_mask[0] else "")
    return system.attach(times.tz_convert(None).to_numpy()[codes])


def _is_year_range(text: str) -> bool:
    """Whether `text` names two consecutive years, as 2003-04 does. It is also a valid month."""
    return len(text) == 7 and (int(text[:4]) + 1) % 100 == int(text[5:])


def _check_awareness(values: NDArray[Any], aware_mask: list[bool], name: str) -> None:
    if any(aware_mask) and not all(aware_mask):
        aware, naive = (values[aware_mask.index(is_aware)] for is_aware in (True, False))
        raise InputError(
            f"{name} mixes times with a time zone ({aware}) and without one ({naive}). Give all "
            "of them a time zone, or none."
        )
