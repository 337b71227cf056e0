"""`Features`: the peaks, troughs or crossings of a fit."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from lissom._input.layout import Layout, make_read_only
from lissom._input.times import to_user_times
from lissom._kernels.records import Floats, Indices, Records
from lissom._result.features.location_errors import compute_location_errors
from lissom._result.features.pieces import CurveFunction
from lissom._result.grids import get_starts
from lissom._result.tables import make_table, merge_columns
from lissom._run.limits import check_array_size
from lissom._run.validation import validate_integer
from lissom._typing import ArrayResult, DataFrameResult, IntResult
lazy from lissom._result.curve_statistics import CurveStatistics

type FeatureKind = Literal["peaks", "troughs", "crossings"]


@dataclass(frozen=True, eq=False, repr=False)
class Features:
    """Points of fitted curves, returned by `find_peaks`, `find_troughs` and `find_crossings`.

    Each array has an entry for each point, ordered by curve and then by `x`. If the fit was made on
    times, `x` holds times, and `x_se` and `width` hold durations.

    Examples
    --------
    >>> import lissom
    >>> y = [[0, 2, 0, 0, 0], [0, 1, 2, 3, 4], [0, 3, 0, 3, 0]]
    >>> peaks = lissom.smoothing_spline([0, 1, 2, 3, 4], y, lam=0).find_peaks(prominence=1)
    >>> peaks.curve_index, peaks.count
    (array([0, 2, 2]), array([1, 0, 2]))
    >>> peaks.pad(2)["x"].round(1)
    array([[0.9, nan],
           [nan, nan],
           [0.9, 3.1]])
    """

    _fit: CurveStatistics
    _kind: FeatureKind
    _function: CurveFunction
    _records: Records

    @property
    def _layout(self) -> Layout:
        return self._fit._layout

    @property
    def _column_names(self) -> tuple[str, ...]:
        extra = ("direction",) if self._kind == "crossings" else ("prominence", "width")
        return "x", "y", "x_se", *extra

    @cached_property
    def _location_errors(self) -> Floats:
        is_extremum = self._kind != "crossings"
        return compute_location_errors(
            self._fit._curves, self._function, self._records, is_extremum
        )

    def _get_floats(self, name: str) -> Floats:
        if name not in self._column_names:
            raise AttributeError(f"{self._kind.capitalize()} have no {name}.")
        return self._location_errors if name == "x_se" else self._records[name].copy()

    def _encode_column(self, name: str, values: Floats) -> NDArray[Any]:
        encoding = self._layout.time_encoding.refine()
        if name == "x":
            return encoding.to_times(values)
        return encoding.to_durations(values) if name in ("x_se", "width") else values

    def _get_column(self, name: str) -> NDArray[Any]:
        return make_read_only(to_user_times(self._encode_column(name, self._get_floats(name))))

    @property
    def curve_index(self) -> Indices:
        """The index of each point's curve, in the flattened per-curve values such as `fit.df`."""
        return np.asarray(make_read_only(self._records["curve_index"]))

    @cached_property
    def x(self) -> ArrayResult:
        """The position. For a flat top it is the middle."""
        return self._get_column("x")

    @cached_property
    def y(self) -> Floats:
        """The value of the curve, or of the derivative `nu`."""
        return self._get_column("y")

    @cached_property
    def x_se(self) -> ArrayResult:
        """The standard error of `x`. It is NaN at a flat top or a jump."""
        return self._get_column("x_se")

    @cached_property
    def prominence(self) -> Floats:
        """For an extremum, its height over the higher of its two bases, as in SciPy."""
        return self._get_column("prominence")

    @cached_property
    def width(self) -> ArrayResult:
        """For an extremum, its width at half its prominence."""
        return self._get_column("width")

    @cached_property
    def direction(self) -> Floats:
        """For a crossing, 1 where the curve rises and -1 where it falls."""
        return self._get_column("direction")

    @property
    def count(self) -> IntResult:
        """The number of points, per curve; 0 for a curve that was not fitted."""
        counts = np.bincount(self.curve_index, minlength=self._fit._curves.batch.curve_count)
        return self._layout.reshape_per_curve(counts)

    def __len__(self) -> int:
        return len(self._records)

    def __repr__(self) -> str:
        return f"<Features: {len(self):,} {self._kind} of {self._fit!r}>"

    def table(self) -> DataFrameResult:
        """Tabulate the points.

        Returns
        -------
        DataFrame
            A row for each point, with the keys of its curve. It is of the same library as the
            input, or pandas for arrays.
        """
        names, keys = self._layout.names, self._layout.get_key_columns()
        columns = {
            name: self._encode_column(name, self._get_floats(name)) for name in self._column_names
        }
        keys = {name: column[self.curve_index] for name, column in keys.items()}
        table = merge_columns(keys, {names.x: columns.pop("x")}, columns)
        return make_table(table, names, names.library)

    def pad(self, count: int | None = None) -> dict[str, NDArray[Any]]:
        """Return the same number of points for each curve, padded with NaN or NaT.

        Parameters
        ----------
        count
            The number of points for each curve; by default, the most that any has. A curve that
            has more keeps the most prominent peaks, or the first crossings. Relative crossings
            rank as their peaks do.

        Returns
        -------
        dict of numpy.ndarray
            `x`, `y`, `x_se` and the other columns. Each is shaped like a per-curve value, with a
            last axis of length `count` that is ordered by `x`.
        """
        if count is None:
            count = int(np.max(self.count))
        columns = self._pad_floats(validate_integer(count, "count"), self._column_names)
        return {
            name: to_user_times(self._encode_column(name, values))
            for name, values in columns.items()
        }

    def _pad_floats(self, count: int, names: tuple[str, ...]) -> dict[str, Floats]:
        curve_count, indices = self._fit._curves.batch.curve_count, self.curve_index
        check_array_size(len(names) * curve_count * count, "The padded arrays", "Reduce count.")

        def rank_within_curves(indices: Indices) -> Indices:
            return np.arange(len(indices)) - get_starts(indices, curve_count)[indices]

        by_prominence = np.lexsort((-self._records["prominence"], indices))
        kept = np.sort(by_prominence[rank_within_curves(indices) < count])
        padded = np.full((len(names), curve_count, count), np.nan)
        columns = [self._get_floats(name)[kept] for name in names]
        padded[:, indices[kept], rank_within_curves(indices[kept])] = columns
        return dict(zip(names, padded.reshape(len(names), *self._layout.shape, count), strict=True))
