"""The requests that the accessor's option `features` takes."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import replace
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any, ClassVar, Self, cast, override

from lissom._kernels.records import Floats
from lissom._result.curve_fit import CurveFit
from lissom._result.features.methods import Direction, Window
from lissom._run.validation import validate_integer
from lissom._typing import ArrayLike, FloatLike, PredictionScale


@dataclass(frozen=True, eq=False)
class FeatureRequest(ABC):
    @abstractmethod
    def get_columns(self, se: bool) -> dict[str, str]:
        """Return the column behind each variable, by the suffix of the variable's name."""

    @abstractmethod
    def compute_columns(self, fit: CurveFit, se: bool) -> dict[str, Floats]:
        """Return those columns, with times in days."""

    @property
    def has_dimension(self) -> bool:
        """Whether each curve has several values."""
        return False

    def get_arguments(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def map_arguments(self, convert: Callable[[str, Any], Any]) -> Self:
        """Replace each argument, and each limit of a window, by `convert(name, value)`."""
        arguments = {
            name: tuple(convert(f"{name}[{i}]", limit) for i, limit in enumerate(value))
            if name == "window" and isinstance(value, tuple | list)
            else convert(name, value)
            for name, value in self.get_arguments().items()
        }
        return cast(Self, replace(self, **arguments))


@dataclass(frozen=True, eq=False, kw_only=True)
class _Search(FeatureRequest):
    method_name: ClassVar[str]
    extra_columns: ClassVar[tuple[str, ...]]

    count: int | None = None
    window: Window | None = None
    nu: int = 0
    scale: PredictionScale = "response"

    @property
    @override
    def has_dimension(self) -> bool:
        return self.count is not None

    @override
    def get_columns(self, se: bool) -> dict[str, str]:
        extra = {f"_{name}": name for name in self.extra_columns}
        return {"": "x"} | ({"_se": "x_se"} if se else {}) | extra

    @override
    def compute_columns(self, fit: CurveFit, se: bool) -> dict[str, Floats]:
        arguments = self.get_arguments()
        count = arguments.pop("count")
        features = getattr(fit, self.method_name)(**arguments)
        count = 1 if count is None else validate_integer(count, "count", 1)
        columns = features._pad_floats(count, tuple(self.get_columns(se).values()))
        return {name: v if self.has_dimension else v[..., 0] for name, v in columns.items()}


@dataclass(frozen=True, eq=False)
class Peaks(_Search):
    """Each curve's most prominent peak, or its `count` most prominent, in order of `x`.

    The other arguments are those of `CurveFit.find_peaks`, and may be DataArrays. Under the key
    `name`, the variables are `name` for `x`, `name_se`, `name_y`, `name_prominence` and
    `name_width`. `count` adds the dimension `name_index`.

    Examples
    --------
    >>> import xarray as xr
    >>> from lissom.xarray import Peaks
    >>> array = xr.DataArray([0, 2, 2, 0], dims="time")
    >>> result = array.lissom.smoothing_spline("time", lam=0, features={"top": Peaks()})
    >>> result["top"].round(2).item(), result["top_y"].round(2).item()
    (1.5, 2.3)
    """

    method_name = "find_peaks"
    extra_columns = ("y", "prominence", "width")

    prominence: FloatLike | None = None


@dataclass(frozen=True, eq=False)
class Troughs(Peaks):
    """As `Peaks`, for `CurveFit.find_troughs`."""

    method_name = "find_troughs"


@dataclass(frozen=True, eq=False)
class Crossings(_Search):
    """Each curve's first crossing, or its first `count`; if `relative`, of its main peaks.

    The other arguments are those of `CurveFit.find_crossings`, and may be DataArrays. Under the key
    `name`, the variables are `name` for `x`, `name_se` and `name_y`. `count` adds the dimension
    `name_index`.
    """

    method_name = "find_crossings"
    extra_columns = ("y",)

    level: FloatLike
    direction: Direction | None = None
    _: KW_ONLY
    relative: bool = False
    prominence: FloatLike | None = None


@dataclass(frozen=True, eq=False)
class Area(FeatureRequest):
    """Each curve's integral, as `name` and `name_se` under the key `name`.

    The arguments are those of `CurveFit.integrate`, and may be DataArrays. The area is NaN if a
    limit lies beyond the curve's data, unless `extrapolate` is given.
    """

    low: ArrayLike | None = None
    high: ArrayLike | None = None
    _: KW_ONLY
    scale: PredictionScale = "response"

    @override
    def get_columns(self, se: bool) -> dict[str, str]:
        return {"": "area"} | ({"_se": "area_se"} if se else {})

    @override
    def compute_columns(self, fit: CurveFit, se: bool) -> dict[str, Floats]:
        arguments: dict[str, Any] = self.get_arguments() | {
            "extrapolate": fit._extrapolate or "nan"
        }
        if not se:
            return {"area": fit.integrate(**arguments)}
        return dict(zip(("area", "area_se"), fit.integrate(**arguments, se=True), strict=True))
