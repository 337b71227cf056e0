"""Counting the curves of a result by their status."""

import numpy as np
import xarray as xr

from lissom._run.status import Status
from lissom._run.validation import InputError


def count_statuses(result: xr.Dataset | xr.DataArray) -> xr.DataArray:
    """Count the curves that have each `Status`.

    Parameters
    ----------
    result
        A result of the accessor, or its variable `status`.

    Returns
    -------
    xarray.DataArray
        The counts along the dimension `status`, labelled by name. It is lazy if the result
        is, so `dask.compute` can evaluate it with the result, in one pass.

    Examples
    --------
    >>> import xarray as xr
    >>> from lissom.xarray import count_statuses
    >>> array = xr.DataArray([[1, 3, 2], [1, None, None]], dims=("site", "time")).astype(float)
    >>> counts = count_statuses(array.chunk().lissom.smoothing_spline("time")).compute()
    >>> counts.sel(status="TOO_FEW_POINTS").item()
    1
    """
    if isinstance(result, xr.Dataset) and "status" not in result.data_vars:
        raise InputError("result has no variable 'status'. Include 'status' in figures.")
    codes = (result["status"] if isinstance(result, xr.Dataset) else result).variable
    counts = (codes == xr.Variable("status", np.array(list(Status), np.int8))).sum(codes.dims)
    return xr.DataArray(counts, {"status": [status.name for status in Status]}, name="count")
