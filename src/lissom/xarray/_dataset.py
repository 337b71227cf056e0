"""Applying a `BlockFitter` along a dimension, and assembling its outputs as a Dataset."""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from lissom._input.arguments import make_unique_name
from lissom._input.arrays import read_values
from lissom._input.times import convert_to_calendar, get_time_system, to_user_times
from lissom._result.curve_fit import CurveFit
from lissom._result.quantile_fit import QuantileFit
from lissom._run.validation import InputError, validate_choice
from lissom.xarray._arguments import (
    POINT_DIMENSION,
    get_point_dimension,
    is_per_curve,
    pop_array_options,
    read_curve_points,
    read_features,
    read_orders,
    read_points,
    read_x,
)
from lissom.xarray._blocks import RANGE_FIGURES, BlockFitter
from lissom.xarray._chunks import limit_chunks, merge_chunks

COMMON_FIGURES = ("n", "df", "sigma", "loocv", "gcv", *RANGE_FIGURES, "status")
BASIS_FIGURES = ("lam", "coef", "deviance", "aic", "statistic", "p_value")
_ALL_FIGURES = dict.fromkeys(
    (*COMMON_FIGURES, *BASIS_FIGURES, "rho", "span", "bandwidth", "theta", "robust_weights")
)
_RANGE_ATTRIBUTES = ("actual_range", "valid_range", "valid_min", "valid_max")


class Output(NamedTuple):
    """A variable of the result."""

    name: str
    role: str  # "fitted", "se", "x" or "", which decides its attributes
    core_dims: list[Hashable]


def fit_along(
    array: xr.DataArray,
    dim: Hashable,
    function: Callable[..., CurveFit | QuantileFit],
    at: Any,
    se: bool,
    options: dict[str, Any],
) -> xr.Dataset:
    if unsupported := options.keys() & {"axis", "by", "data"}:
        raise TypeError(f"The accessor takes no {min(unsupported)}: its curves lie along dim.")
    nu, figures = read_orders(options.pop("nu", 0)), options.pop("figures")
    figures = (figures,) if isinstance(figures, str) else figures
    figures = tuple(validate_choice(name, "figures", _ALL_FIGURES) for name in figures)
    options["x"], system = read_x(array, dim, options.get("x"))
    features, feature_arguments = read_features(array, dim, options.pop("features", None) or {})
    arguments = pop_array_options(array, dim, options) | feature_arguments
    labels: Any = None
    if is_per_curve(array, dim, at):
        arguments["at"] = read_curve_points(array, dim, at)
    elif at is not None:
        labels = read_points(at)
    points = None if labels is None else read_values(labels, "at")
    inputs = [merge_chunks(each, dim) for each in (array, *arguments.values())]
    if is_lazy := any(each.chunks for each in inputs):  # Dask runs the blocks in parallel
        options = {"n_jobs": 1, "progress": False} | options
    if options.get("pooled") and any(len(c) > 1 for each in inputs for c in each.chunks or ()):
        raise InputError(
            "pooled=True needs all the curves at once, but the Dask array has several chunks. "
            "Use .chunk(-1) or .load(), or pool a sample of the curves and pass its smoothness."
        )
    fitter = BlockFitter(
        function, options, (*arguments,), points, se, nu, figures, features, is_lazy, system
    )

    used_names = {*array.dims, *array.coords}
    term = make_unique_name("term", used_names)
    row_dim = dim if at is None else make_unique_name(f"{dim}_data", used_names)
    outputs = _list_outputs(fitter, dim, {"coef": [term], "robust_weights": [row_dim]})
    levels: Any = options.get("quantile")
    coords: dict[Hashable, Any] = (
        {make_unique_name("quantile", used_names): np.array(levels)} if np.ndim(levels) else {}
    )
    core_dims = [[*output.core_dims, *coords] for output in outputs]
    results = _apply_fitter(fitter, inputs, dim, core_dims, at is not None)
    variables: dict[str, xr.DataArray] = {}
    for (name, role, _), result in zip(outputs, results, strict=True):
        variable = result.transpose(*coords, *array.dims, ..., missing_dims="ignore")
        variable.attrs = _select_attributes(array.attrs, role)
        if role == "x" and system.calendar:
            variable.attrs = {"long_name": "days since 1970-01-01", "calendar": system.calendar}
        variables[make_unique_name(name, used_names | variables.keys())] = variable
    if "coef" in figures:
        basis = options["basis"]
        terms = [*["Intercept"] * (not basis.intercept), *basis.names]
        coords[term] = np.array(terms, object)  # as Zarr stores text
    if "robust_weights" in figures and at is not None and dim in array.coords:
        coords[row_dim] = array.indexes[dim].rename(row_dim)
    dataset = xr.Dataset(variables, attrs=dict(array.attrs)).assign_coords(coords)
    if points is None:
        return dataset if at is None else _restore_point_dimension(dataset, array, dim, at)
    if points.dtype.kind == "M" and labels.dtype.kind != "M":  # give text or objects the type of x
        if system.calendar and not get_time_system(points).calendar:
            points = convert_to_calendar(points, system.calendar, "at")
        labels = pd.Index(to_user_times(system.attach(points)))
    if dim not in dataset.dims:
        return dataset
    dataset = dataset.assign_coords({dim: (dim, labels, arguments["x"].attrs)})
    return dataset if np.ndim(at) else dataset.isel({dim: 0})


def _list_outputs(
    fitter: BlockFitter, dim: Hashable, figure_dims: dict[str, list[Hashable]]
) -> list[Output]:
    """Describe the arrays that `fitter` returns, in order."""
    outputs = []
    for nu in fitter.nu if isinstance(fitter.nu, tuple) else [fitter.nu]:
        is_renamed = nu and isinstance(fitter.nu, tuple)
        names = [f"derivative_{nu}", f"derivative_{nu}_se"] if is_renamed else ["fitted", "se"]
        outputs += [Output(name, "" if nu else name, [dim]) for name in names[: 1 + fitter.se]]
    for name in fitter.figures:
        outputs.append(Output(name, "x" * (name in RANGE_FIGURES), figure_dims.get(name, [])))
    for key, request in fitter.features.items():
        dims: list[Hashable] = [f"{key}_index"] if request.has_dimension else []
        for suffix, column in request.get_columns(fitter.se).items():
            outputs.append(Output(key + suffix, "x" * (column == "x"), dims))
    if not outputs:
        raise InputError("nu, figures and features are all empty, so there is nothing to return.")
    return outputs


def _restore_point_dimension(
    dataset: xr.Dataset, array: xr.DataArray, dim: Hashable, at: xr.DataArray
) -> xr.Dataset:
    """Give the points of each curve the dimension that they have in `at`, if any."""
    if dim not in dataset.dims:
        return dataset
    if (point_dim := get_point_dimension(array, dim, at)) is None:
        return dataset.isel({dim: 0})
    dataset = dataset.rename_dims({dim: point_dim}) if point_dim != dim else dataset
    return dataset.assign_coords(
        {point_dim: at[point_dim].variable} if point_dim in at.coords else {}
    )


def _apply_fitter(
    fitter: BlockFitter,
    inputs: list[xr.DataArray],
    dim: Hashable,
    core_dims: list[list[Hashable]],
    has_points: bool,
) -> tuple[xr.DataArray, ...]:
    """Return a DataArray for each output, whose core dimensions are in `core_dims`."""
    dtypes, sizes = None, dict[Hashable, int]()
    input_dims = [[d for d in each.dims if d in (dim, POINT_DIMENSION)] for each in inputs]
    if fitter.is_lazy:  # An all-NaN curve gives the output types, and raises for invalid options.
        length = inputs[0].sizes[dim]
        blocks = [
            np.ones([each.sizes[d] for d in dims], each.dtype)
            for each, dims in zip(inputs[1:], input_dims[1:], strict=True)
        ]
        outputs = fitter(np.full(length, np.nan), *blocks)
        dtypes = [each.dtype for each in outputs]
        for dims, output in zip(core_dims, outputs, strict=True):
            sizes.update(zip(dims, output.shape, strict=True))
        if not fitter.options.get("pooled"):
            inputs = limit_chunks(inputs, dim, max(8 * length, sum(o.nbytes for o in outputs)))
    results = xr.apply_ufunc(
        fitter if len(core_dims) > 1 else lambda *blocks: fitter(*blocks)[0],
        *inputs,
        input_core_dims=input_dims,
        output_core_dims=core_dims,
        exclude_dims={dim} if has_points else set(),
        keep_attrs=True,
        dask="parallelized",
        output_dtypes=dtypes,
        dask_gufunc_kwargs={"output_sizes": sizes},
    )
    return tuple(results) if len(core_dims) > 1 else (results,)


def _select_attributes(attributes: dict[Any, Any], role: str) -> dict[Any, Any]:
    """Return the attributes of the data that also describe a variable of the result."""
    if role == "fitted":  # it may exceed the range, and readers mask such values
        return {key: value for key, value in attributes.items() if key not in _RANGE_ATTRIBUTES}
    return {"units": attributes["units"]} if role == "se" and "units" in attributes else {}
