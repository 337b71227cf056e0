"""Encoding times as float64 days, and decoding them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lissom._input.alignment import get_axes
from lissom._input.arrays import read_values
from lissom._input.times import (
    NAIVE,
    TimeSystem,
    convert_to_calendar,
    get_time_system,
    to_user_times,
)
from lissom._kernels.records import Floats

_KINDS = {"M": "dates", "m": "durations", "f": "plain numbers"}
_COARSE_UNITS = ("Y", "M", "W", "D", "h", "m", "generic")
SECONDS_PER_DAY = 86_400


class TimeEncoding(NamedTuple):
    """How a fit represents x. Times are days since `origin`, which preserves their precision."""

    dtype: str = "f8"
    origin: int = 0  # seconds since 1970
    zone: str | None = None  # "" for naive dates; None where not recorded, as in format 1
    calendar: str = ""  # of cftime dates

    @classmethod
    def from_values(cls, x: NDArray[Any], name: str) -> TimeEncoding:
        if x.dtype.kind not in "Mm":
            return NUMERIC_ENCODING
        system, x = get_time_system(x), _convert_to_ticks(x, name)
        valid_times = x[~np.isnat(x)]
        has_dates = valid_times.size and x.dtype.kind == "M"
        origin = int(valid_times.min().astype("M8[s]").astype(np.int64)) if has_dates else 0
        return cls(x.dtype.str[1:], origin, *system)

    @property
    def is_time(self) -> bool:
        return self.dtype != "f8"

    @property
    def origin_in_days(self) -> float:
        return self.origin / SECONDS_PER_DAY

    def encode(self, x: NDArray[Any], name: str) -> NDArray[Any]:
        """Convert times to days since `origin`. Numbers are returned unchanged."""
        if x.dtype.kind == "O":
            x = read_values(x, name)
        kind = x.dtype.kind if x.dtype.kind in "Mm" else "f"
        if kind == "f" and (not self.is_time or np.isnan(x).all()):
            return x
        if kind != self.dtype[0]:
            raise TypeError(
                f"{name} holds {_KINDS[kind]}, but the fit was made on {_KINDS[self.dtype[0]]}. "
                f"Give {_KINDS[self.dtype[0]]} here too."
            )
        x = _convert_to_ticks(self._match_system(x, name), name)
        ticks_per_second = _get_ticks_per_second(x.dtype)
        # Split off the integer seconds, so that no time unit overflows or loses precision.
        seconds, ticks = np.divmod(x.astype(np.int64), ticks_per_second)
        elapsed = (seconds.astype(np.float64) - self.origin) + ticks / ticks_per_second
        return np.where(np.isnat(x), np.nan, elapsed / SECONDS_PER_DAY)

    def _match_system(self, x: NDArray[Any], name: str) -> NDArray[Any]:
        """Convert `x` to this calendar. Raise TypeError if the conversion is ambiguous."""
        system = get_time_system(x)
        if system == (self.zone, self.calendar) or np.isnat(x).all():
            return x
        if self.zone is not None and bool(system.zone) != bool(self.zone):
            expected = f"in the time zone {self.zone}" if self.zone else "without a time zone"
            raise TypeError(
                f"{name} holds times {'with' if system.zone else 'without'} a time zone, but the "
                f"fit was made on times {expected}. Convert them, as with pandas' tz_localize."
            )
        if system.calendar == self.calendar:
            return x
        if system.calendar:
            raise TypeError(
                f"{name} has the cftime calendar {system.calendar!r}, but the fit was made on "
                f"{self.calendar or 'datetime64'!r}."
            )
        return convert_to_calendar(x, self.calendar, name)

    def encode_duration(self, value: Any, name: str) -> Any:
        """Encode a distance along x, which may be a duration if x is a time. Labels are kept."""
        lengths = read_values(value, name)
        is_duration = self.is_time and lengths.dtype.kind == "m"
        if get_axes(value):
            return value / np.timedelta64(1, "D") if is_duration else value
        return TimeEncoding("m8[s]").encode(lengths, name) if is_duration else lengths

    def decode(self, days: Floats) -> NDArray[Any]:
        """The inverse of `encode`, with the time zone or the calendar of the fit."""
        return to_user_times(self.to_times(days)) if self.is_time else days

    def to_times(self, days: Floats) -> NDArray[Any]:
        """As `decode`, in the form that `read_values` returns."""
        if not self.is_time:
            return days
        ticks_per_second = _get_ticks_per_second(np.dtype(self.dtype))
        valid_mask = np.isfinite(days)
        seconds = np.where(valid_mask, days, 0) * SECONDS_PER_DAY
        # A fraction within the rounding error of the conversion to days is 0.
        rounded = np.round(seconds)
        fraction = np.where(abs(seconds - rounded) > 4e-16 * abs(seconds), seconds - rounded, 0)
        ticks = (rounded.astype(np.int64) + self.origin) * ticks_per_second
        ticks += np.round(fraction * ticks_per_second).astype(np.int64)
        times = np.where(valid_mask, ticks.astype(self.dtype), np.array("NaT", self.dtype))
        return TimeSystem(self.zone or "", self.calendar).attach(times)

    def refine(self) -> TimeEncoding:
        """Return an encoding of at least microseconds, for times that lie between the data's."""
        is_coarse = self.dtype.endswith(("[s]", "[ms]"))
        return self._replace(dtype=f"{self.dtype[0]}8[us]") if is_coarse else self

    def to_durations(self, days: Floats) -> NDArray[Any]:
        """Convert distances along x to durations, if x is a time; NaT beyond their range."""
        if not self.is_time:
            return days
        encoding = TimeEncoding(self.dtype.lower())
        max_days = 2**62 / SECONDS_PER_DAY / _get_ticks_per_second(np.dtype(self.dtype))
        return encoding.to_times(np.where(abs(days) < max_days, days, np.nan))

    def decode_for_plotting(self, days: Floats) -> NDArray[Any]:
        """Durations and cftime dates stay in days, since matplotlib cannot plot them."""
        return days if self.dtype[0] == "m" or self.calendar else NAIVE.attach(self.to_times(days))

    def format_axis_label(self, name: str) -> str:
        if self.calendar:
            return f"{name} (days since {self.decode(np.zeros(1))[0]})"
        if self.zone not in (None, "", "UTC"):
            return f"{name} (UTC)"
        return f"{name} (days)" if self.dtype[0] == "m" else name


NUMERIC_ENCODING = TimeEncoding()


def _convert_to_ticks(x: NDArray[Any], name: str) -> NDArray[Any]:
    """Convert times to units of seconds or a fraction of one, in native byte order."""
    unit = np.datetime_data(x.dtype)[0]
    if x.dtype.kind == "m" and unit in ("Y", "M"):
        raise TypeError(f"{name} counts months or years, which have no fixed length in days.")
    return x.astype(f"{x.dtype.kind}8[{'s' if unit in _COARSE_UNITS else unit}]", copy=False)


def _get_ticks_per_second(dtype: np.dtype[Any]) -> int:
    return int(np.timedelta64(1, "s").astype(f"m8[{np.datetime_data(dtype)[0]}]").astype(np.int64))
