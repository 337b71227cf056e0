"""Converting the accessor's arguments to DataArrays that broadcast against the data."""

from collections.abc import Hashable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from lissom._input.alignment import align_array, get_axes
from lissom._input.arrays import read_values
from lissom._input.times import NAIVE, TimeSystem, get_time_system, to_user_times
from lissom._run.validation import InputError, validate_integer
from lissom.xarray._features import FeatureRequest

PER_ROW = ("x", "weights", "offset")
PER_CURVE = ("lam", "df", "cutoff", "rho", "span", "bandwidth", "theta")
POINT_DIMENSION = "__lissom_point__"  # of points that differ between the curves, inside a block


def read_x(array: xr.DataArray, dim: Hashable, x: Any) -> tuple[xr.DataArray, TimeSystem]:
    """Return `x` as numbers or naive times, which Dask can hold, and its time zone or calendar."""
    if dim not in array.dims:
        raise InputError(f"dim must be one of the dimensions {array.dims}, but got {dim!r}.")
    x = array[dim] if x is None else _to_data_array(array, dim, "x", x)
    if isinstance(x.dtype, np.dtype) and x.dtype.kind in "fiubMm":
        return x, NAIVE
    times = read_values(x, "x")
    return xr.DataArray(NAIVE.attach(times), x.coords, x.dims, attrs=x.attrs), get_time_system(
        times
    )


def pop_array_options(
    array: xr.DataArray, dim: Hashable, options: dict[str, Any]
) -> dict[str, xr.DataArray]:
    """Remove the options that vary over `array` from `options`, and return them as DataArrays."""
    arguments = {}
    for name in (*PER_ROW, *PER_CURVE):
        value = options.get(name)
        if value is not None and (name in PER_ROW or np.ndim(value) or hasattr(value, "dims")):
            # Comparing non-index coordinates with the array's would compute the lazy ones.
            argument = _to_data_array(array, dim, name, options.pop(name))
            arguments[name] = argument.reset_coords(drop=True)
    return arguments


def read_orders(nu: Any) -> int | tuple[int, ...]:
    if not np.ndim(nu):
        return validate_integer(nu, "nu")
    return tuple(dict.fromkeys(validate_integer(order, "nu") for order in nu))


def label_argument(key: str, name: str) -> str:
    """Return the name of a feature's argument, in messages and among the blocks."""
    return f"features[{key!r}].{name}"


def read_features(
    array: xr.DataArray, dim: Hashable, features: Any
) -> tuple[dict[str, FeatureRequest], dict[str, xr.DataArray]]:
    """Return the requests without their per-curve arguments, and those as DataArrays."""
    if not isinstance(features, Mapping) or not all(
        isinstance(key, str) and isinstance(request, FeatureRequest)
        for key, request in features.items()
    ):
        raise TypeError(
            "features must map names to lissom.xarray.Peaks, Troughs, Crossings or Area objects, "
            f"but got {features!r:.80}."
        )
    arguments = {}

    def pop_array(key: str, name: str, value: Any) -> Any:
        if not (np.ndim(value) or hasattr(value, "dims")):
            return value
        label = label_argument(key, name)
        arguments[label] = _to_data_array(array, dim, label, value).reset_coords(drop=True)
        return None

    requests = {key: each.map_arguments(partial(pop_array, key)) for key, each in features.items()}
    return requests, arguments


def is_per_curve(array: xr.DataArray, dim: Hashable, at: Any) -> bool:
    """Whether `at` holds separate points for the curves."""
    return isinstance(at, xr.DataArray) and any(d != dim and d in array.dims for d in at.dims)


def get_point_dimension(array: xr.DataArray, dim: Hashable, at: xr.DataArray) -> Hashable | None:
    point_dims = [d for d in at.dims if d == dim or d not in array.dims]
    if len(point_dims) > 1:
        raise InputError(f"at may have one dimension for its points, but has {point_dims}.")
    return point_dims[0] if point_dims else None


def read_curve_points(array: xr.DataArray, dim: Hashable, at: xr.DataArray) -> xr.DataArray:
    """Return each curve's own points, along `POINT_DIMENSION`."""
    point_dim, at = get_point_dimension(array, dim, at), at.reset_coords(drop=True)
    if at.dtype.kind not in "fiubMm" or not isinstance(at.dtype, np.dtype):
        at = at.copy(data=NAIVE.attach(read_values(at, "at")))
    if point_dim is None:
        return at.expand_dims(POINT_DIMENSION)
    at = at.drop_vars([point_dim], errors="ignore").rename({point_dim: POINT_DIMENSION})
    return at.chunk({POINT_DIMENSION: -1}) if at.chunks else at


def read_points(at: Any) -> pd.Index[Any]:
    if np.ndim(at) > 1 or not np.size(at):
        raise InputError(
            f"at must be one point, or 1-D and not empty, but has the shape {np.shape(at)}."
        )
    if isinstance(at, xr.DataArray):
        return (at if at.ndim else at.expand_dims("at")).to_index().rename(None)
    return pd.Index(at if np.ndim(at) else [at[()] if isinstance(at, np.ndarray) else at])


def _to_data_array(array: xr.DataArray, dim: Hashable, name: str, value: Any) -> xr.DataArray:
    """Give the per-row or per-curve argument `name` the dimension names of `array`."""
    allowed_dims = [d for d in array.dims if d != dim or name in PER_ROW]
    if isinstance(value, str):
        if value not in array.coords:
            raise InputError(f"{name} names {value!r}, but the coordinates are {[*array.coords]}.")
        value = array[value]
    if not isinstance(value, xr.DataArray):
        dims = [dim] if name in PER_ROW and np.ndim(value) == 1 else allowed_dims
        if np.shape(value) != tuple(array.sizes[d] for d in dims):
            raise InputError(
                f"{name} has the shape {np.shape(value)}, which does not fit {dict(array.sizes)}. "
                "Give a DataArray, which is matched by its dimensions."
            )
        if axes := get_axes(value):
            expected = [get_axes(array)[array.dims.index(d)] for d in dims]
            value = to_user_times(align_array(read_values(value, name), axes, expected, name))
        value = xr.DataArray(value, dims=dims)
    if not set(value.dims) <= set(allowed_dims):
        raise InputError(f"{name} has the dimensions {value.dims}, which do not fit {array.dims}.")
    is_constant = name in PER_ROW and dim not in value.dims
    return value.expand_dims({dim: array.sizes[dim]}) if is_constant else value  # type: ignore[no-any-return]
