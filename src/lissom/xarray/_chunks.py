"""The Dask chunks in which curves are fitted."""

from collections.abc import Hashable
from math import prod

import xarray as xr
lazy import dask
lazy from dask.utils import parse_bytes


def merge_chunks(array: xr.DataArray, dim: Hashable) -> xr.DataArray:
    """Make `dim` one chunk, and shrink the other dimensions' chunks to Dask's size limit."""
    if not array.chunks or not array.size:
        return array
    # Indexing can leave empty chunks.
    chunks = {name: tuple(filter(None, sizes)) for name, sizes in array.variable.chunksizes.items()}
    if len(chunks.get(dim, ())) < 2:
        return array.chunk(chunks)
    return array.chunk(dict.fromkeys(array.dims, "auto") | {dim: -1})


def limit_chunks(inputs: list[xr.DataArray], dim: Hashable, curve_bytes: int) -> list[xr.DataArray]:
    """Split blocks until they keep Dask's size limit, given the bytes that each curve takes."""
    max_curves = max(parse_bytes(dask.config.get("array.chunk-size")) // curve_bytes, 1)
    sizes = {name: size for name, size in inputs[0].sizes.items() if name != dim}
    for array in inputs:
        for name in array.variable.chunksizes.keys() & sizes.keys():
            sizes[name] = min(sizes[name], max(array.variable.chunksizes[name]))
    if prod(sizes.values()) <= max_curves:
        return inputs
    while prod(sizes.values()) > max_curves:
        longest = max(sizes, key=sizes.__getitem__)
        sizes[longest] = (sizes[longest] + 1) // 2
    return [array.chunk({name: sizes.get(name, -1) for name in array.dims}) for array in inputs]
