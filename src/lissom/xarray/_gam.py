"""Fitting one additive model along a dimension, for each position in the other dimensions."""

from collections.abc import Hashable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from lissom._inference.false_discovery import compute_q_values
from lissom._input.alignment import check_index_alignment
from lissom._input.arguments import make_unique_name
from lissom._input.frames import Table
from lissom._models.gam.batch.result import GAMBatchFit
from lissom._models.gam.fitting import gam
from lissom._run.status import mark_partial_batch
from lissom._run.validation import InputError, validate_choice
from lissom.xarray._arguments import pop_array_options
from lissom.xarray._chunks import limit_chunks, merge_chunks

TERM_FIGURES = ("edf", "p_value", "q_value")
DEFAULT_FIGURES = (
    "fitted",
    "n",
    "df",
    "sigma",
    "theta",
    "deviance",
    *TERM_FIGURES,
    "coef",
    "status",
)
_ALL_FIGURES = (*DEFAULT_FIGURES, "se", "aic")


@dataclass(frozen=True)
class GAMBlockFitter:
    """The function that `apply_ufunc` calls. The fitted dimension is last in each block."""

    formula: str
    columns: dict[str, Any]
    options: dict[str, Any]
    argument_names: tuple[str, ...]  # of the blocks after y
    at: Any
    figures: tuple[str, ...]
    is_lazy: bool

    def fit_block(self, y: NDArray[Any], *blocks: NDArray[Any]) -> GAMBatchFit:
        def to_matrix(block: NDArray[Any]) -> NDArray[Any]:
            return np.broadcast_to(block, y.shape).reshape(-1, y.shape[-1]).T

        arguments: dict[str, Any] = {
            name: block.ravel() if block.size == y.shape[-1] else to_matrix(block)
            for name, block in zip(self.argument_names, blocks, strict=True)
        }
        return gam(self.formula, self.columns, y=to_matrix(y), **self.options | arguments)

    def get_figure(self, fit: GAMBatchFit, name: str) -> NDArray[Any]:
        """The first axis has the responses."""
        if name in ("fitted", "se"):
            # New rows have no offset, unless the formula computes one from them.
            offset = 0.0 if self.at is not None and "offset" in self.argument_names else None
            return (fit.se if name == "se" else fit.predict)(self.at, offset=offset).T
        if name in TERM_FIGURES:  # q-values need all the blocks, so they come later
            values = fit.edf if name == "edf" else fit.p_value
            return np.reshape([*values.values()], (len(values), len(fit))).T
        return np.array(getattr(fit, name))

    def __call__(self, y: NDArray[Any], *blocks: NDArray[Any]) -> tuple[NDArray[Any], ...]:
        with mark_partial_batch() if self.is_lazy else nullcontext():
            fit = self.fit_block(y, *blocks)
        figures = (self.get_figure(fit, name) for name in self.figures)
        return tuple(values.reshape(y.shape[:-1] + values.shape[1:]) for values in figures)


def fit_gam_along(
    array: xr.DataArray,
    dim: Hashable,
    formula: str,
    data: Any,
    at: Any,
    se: bool,
    figures: str | Sequence[str],
    options: dict[str, Any],
) -> xr.Dataset:
    if unsupported := options.keys() & {"y", "by"}:
        raise TypeError(f"The accessor takes no {min(unsupported)}: its responses lie along dim.")
    names = [*([figures] if isinstance(figures, str) else figures), *["se"] * se]
    names = [*dict.fromkeys(validate_choice(name, "figures", _ALL_FIGURES) for name in names)]
    if not names:
        raise InputError("figures is empty, so there is nothing to return.")
    columns = _read_covariates(array, dim, data)
    row_options = {
        name: np.asarray(columns[value]) if isinstance(value, str) and value in columns else value
        for name in ("weights", "offset")
        if (value := options.pop(name, None)) is not None
    }
    arguments = pop_array_options(array, dim, row_options)
    inputs = [merge_chunks(each, dim) for each in (array, *arguments.values())]
    if is_lazy := any(each.chunks for each in inputs):  # Dask runs the blocks in parallel
        options = {"n_jobs": 1, "progress": False} | options
    fitter = GAMBlockFitter(formula, columns, options, (*arguments,), at, (*names,), is_lazy)

    # An all-NaN response gives the terms and the output types, and raises for invalid options.
    length, used_names = array.sizes[dim], {*array.dims, *array.coords}
    with mark_partial_batch():
        probe = fitter.fit_block(np.full((1, length), np.nan), *np.ones((len(arguments), length)))
    samples = [fitter.get_figure(probe, name) for name in names]
    term, coefficient = (make_unique_name(name, used_names) for name in ("term", "coefficient"))
    dims: dict[str, list[Hashable]] = {"fitted": [dim], "se": [dim], "coef": [coefficient]}
    dims |= {name: [term] for name in TERM_FIGURES}
    core_dims = [dims.get(name, []) for name in names]
    if is_lazy:
        inputs = limit_chunks(inputs, dim, max(8 * length, sum(each.nbytes for each in samples)))
    sizes = {d[0]: sample.shape[1] for d, sample in zip(core_dims, samples, strict=True) if d}
    results = xr.apply_ufunc(
        fitter if len(names) > 1 else lambda *blocks: fitter(*blocks)[0],
        *inputs,
        input_core_dims=[[dim]] * len(inputs),
        output_core_dims=core_dims,
        exclude_dims=set() if at is None else {dim},
        keep_attrs=False,
        dask="parallelized",
        output_dtypes=[sample.dtype for sample in samples],
        dask_gufunc_kwargs={"output_sizes": sizes},
    )
    variables = dict(zip(names, results if len(names) > 1 else [results], strict=True))
    if "q_value" in variables:
        variables["q_value"] = _adjust_p_values(variables["q_value"], term)
    dataset = xr.Dataset(
        {make_unique_name(name, used_names): values for name, values in variables.items()},
        attrs=dict(array.attrs),
    )
    labels = {term: [*probe.edf], coefficient: [*probe.names]}
    coords = {name: np.array(values, object) for name, values in labels.items() if name in sizes}
    return dataset.assign_coords(coords).transpose(*array.dims, ..., missing_dims="ignore")


def _read_covariates(array: xr.DataArray, dim: Hashable, data: Any) -> dict[str, Any]:
    """Return the coordinates along `dim`, and the columns of `data`, which take precedence."""
    if dim not in array.dims:
        raise InputError(f"dim must be one of the dimensions {array.dims}, but got {dim!r}.")
    along = [name for name, values in array.coords.items() if values.dims == (dim,)]
    columns = {str(name): array[name].reset_coords(drop=True).compute() for name in [dim, *along]}
    table = Table({} if data is None else data)
    own_columns = {str(name): table[name] for name in table.names}
    if dim in array.indexes:
        check_index_alignment({f"the coordinate {dim!r}": columns[str(dim)]} | own_columns)
    return {name: values.to_index() for name, values in columns.items()} | own_columns


def _adjust_p_values(p_values: xr.DataArray, term: Hashable) -> xr.DataArray:
    """Each term's p-values form one block, over all the other dimensions."""
    dims = [name for name in p_values.dims if name != term]

    def adjust_block(block: NDArray[Any]) -> NDArray[Any]:
        flat = block.reshape(len(block), prod(block.shape[1:]))
        return compute_q_values(flat).reshape(block.shape)

    merged = p_values.chunk(dict.fromkeys(dims, -1)) if p_values.chunks else p_values
    q_values: xr.DataArray = xr.apply_ufunc(
        adjust_block,
        merged,
        input_core_dims=[dims],
        output_core_dims=[dims],
        dask="parallelized",
        output_dtypes=[np.float64],
    )
    return q_values.chunk(p_values.variable.chunksizes) if p_values.chunks else q_values
