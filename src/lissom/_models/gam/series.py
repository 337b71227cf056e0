"""The `series` and `time` arguments of `gam`: which row precedes each, and by how long."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from lissom._input.alignment import check_index_alignment
from lissom._input.arguments import is_column_list, resolve_argument
from lissom._input.frames import Table
from lissom._input.groups import factorize
from lissom._kernels.records import Floats, Indices
from lissom._models.gam.formula.model_frame import Categorical, ModelFrame, read_column
from lissom._run.validation import InputError, check_finite

LAG_TOLERANCE = 1e-6  # lags this close to 1 are 1, and lags this close to 0 are ties


class RowPairs(NamedTuple):
    """The consecutive rows of each series. Their errors have the correlation `rho**lags`."""

    rows: Indices
    previous_rows: Indices
    lags: Floats  # in units of the median gap

    def whiten(self, values: Floats, rho: float) -> Floats:
        """Return the standardised innovations of `values` (Prais and Winsten 1954)."""
        correlations, whitened = rho**self.lags, values.copy()
        whitened[self.rows] -= correlations * values[self.previous_rows]
        whitened[self.rows] /= np.sqrt(1 - correlations**2)
        return whitened

    def compute_log_determinant(self, rho: float) -> float:
        """Return that of the correlation matrix."""
        return float(np.log1p(-(rho ** (2 * self.lags))).sum())


def _pair_rows(codes: Indices, times: Floats) -> RowPairs:
    """The lags are 0 for tied times."""
    order = np.argsort(times)
    order = order[np.argsort(codes[order], kind="stable")]
    is_pair = np.diff(codes[order]) == 0
    gaps = np.diff(times[order])[is_pair]
    lags = gaps / (np.median(gaps) or 1) if len(gaps) else gaps
    lags[abs(lags - 1) < LAG_TOLERANCE], lags[lags < LAG_TOLERANCE] = 1, 0
    return RowPairs(order[1:][is_pair], order[:-1][is_pair], lags)


class SeriesOrder:
    """The rows of `frame` in time order. `covariates` names the predictors among its columns."""

    def __init__(
        self, frame: ModelFrame, covariates: list[str], table: Table, series: object, time: object
    ) -> None:
        self._frame, self._table = frame, table
        self._covariates = {
            name: values.astype(np.float64)
            for name in covariates
            if not isinstance(values := frame[name], Categorical)
        }
        all_codes = self._read_series(series)
        self._codes = all_codes if frame.rows is None else all_codes[frame.rows]
        pairs = self._find_time_covariate() if time is None else self._read_time(time)
        self._is_row_order = pairs is None
        if pairs is None:  # a dropped row is a gap
            positions = np.argsort(np.argsort(all_codes, kind="stable"))
            pairs = _pair_rows(self._codes, frame.select_complete_rows(positions))
        if not len(pairs.rows):
            raise InputError("correlation='ar1' needs a series with two rows or more.")
        self.pairs = pairs

    def _read_argument(self, value: object, name: str) -> tuple[object, str]:
        """Return a column that has a value in each fitted row, and its label."""
        frame, argument = self._frame, resolve_argument(value, name, self._table)
        columns = {f"column {each!r}": self._table[each] for each in self._covariates}
        check_index_alignment(columns | {name: argument.value})
        is_missing = read_column(argument.value, argument.name)[1]
        if len(is_missing) != frame.input_row_count:
            raise InputError(
                f"{argument.label} has {len(is_missing)} values, but data has "
                f"{frame.input_row_count} rows."
            )
        if len(rows := np.flatnonzero(frame.select_complete_rows(is_missing))):
            row = frame.get_original_index(int(rows[0]))
            raise InputError(f"{argument.label} is missing in row {row}, which the model uses.")
        return argument.value, argument.label

    def _read_series(self, series: Any) -> Indices:
        """Return a code for each input row."""
        codes = np.zeros(self._frame.input_row_count, np.int64)
        keys = series if is_column_list(series, self._table) else [series] * (series is not None)
        for key in keys:
            key_codes, levels = factorize(*self._read_argument(key, "series"))
            codes = np.unique(codes * (len(levels) + 1) + key_codes, return_inverse=True)[1]
        return codes

    def _read_time(self, time: object) -> RowPairs:
        column, label = self._read_argument(time, "time")
        is_dropped = np.ones(self._frame.input_row_count, bool)
        is_dropped[slice(None) if self._frame.rows is None else self._frame.rows] = False
        times = ModelFrame({"time": column}, {}, {"dropped": is_dropped})["time"]
        if isinstance(times, Categorical):
            raise InputError(f"{label} must hold numbers or dates, but holds labels.")
        check_finite(times, label, get_row_index=self._frame.get_original_index)
        pairs = _pair_rows(self._codes, times.astype(np.float64))
        if len(ties := np.flatnonzero(pairs.lags == 0)):
            rows = sorted(self._frame.get_original_index(int(each[ties[0]])) for each in pairs[:2])
            raise InputError(
                f"{label} is the same in rows {rows[0]} and {rows[1]} of one series. Pass the "
                "columns that tell the series apart as series=, or average the tied rows."
            )
        return pairs

    def _iterate_candidates(self) -> Iterator[tuple[str, RowPairs]]:
        """Yield the covariates that have no ties within a series."""
        for name, values in self._covariates.items():
            if (pairs := _pair_rows(self._codes, values)).lags.all():
                yield name, pairs

    def _find_time_covariate(self) -> RowPairs | None:
        """Pair the rows by the covariate that holds dates or is mostly evenly spaced, if any."""
        candidates = {
            name: pairs
            for name, pairs in self._iterate_candidates()
            if self._frame.time_encodings[name].is_time
            or np.count_nonzero(pairs.lags == 1) > max(len(pairs.lags) / 2, 2)
        }
        if len({pairs.rows.tobytes() for pairs in candidates.values()}) > 1:
            raise InputError(
                f"correlation='ar1' needs time=, since the columns {list(candidates)} could each "
                "be the time, and differ in order."
            )
        return next(iter(candidates.values()), None)

    def check_row_order(self, residuals: Floats) -> None:
        """Refuse to use the row order if `residuals` are correlated only along a covariate."""

        def compute_z_score(pairs: RowPairs) -> float:
            products = residuals[pairs.rows] * residuals[pairs.previous_rows]
            return float(products.sum() / (np.linalg.norm(products) or 1))

        if self._is_row_order and compute_z_score(self.pairs) < 3:
            for name, pairs in self._iterate_candidates():
                if compute_z_score(pairs) > max(compute_z_score(self.pairs), 0) + 4:
                    raise InputError(
                        f"correlation='ar1' needs time=: the residuals are correlated along "
                        f"{name!r}, but not in the order of the rows. Pass time={name!r} if that "
                        "is the time, or time=range(row_count) for the order of the rows."
                    )
