"""Importing this gives every `xarray.DataArray` the accessor `.lissom`."""

from lissom._run.optional_imports import import_optional

import_optional("xarray", "xarray")

from lissom.xarray._accessor import Accessor  # noqa: E402
from lissom.xarray._features import Area, Crossings, Peaks, Troughs  # noqa: E402
from lissom.xarray._statuses import count_statuses  # noqa: E402

__all__ = ["Accessor", "Area", "Crossings", "Peaks", "Troughs", "count_statuses"]
