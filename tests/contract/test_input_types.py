"""Every common container and dtype gives the same fit as float64 arrays, or a clear error."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from lissom import InputError
from tests.contract.assertions import assert_same_curve
from tests.synthetic_data import Y0, U

INTEGER_X, INTEGER_Y = np.arange(100), np.round(40 * Y0 + 100)
MISSING_MASK = np.isin(INTEGER_X, [0, 17, 18, 60])


def make_read_only(values):
    values = values.copy()
    values.flags.writeable = False
    return values


@pytest.mark.parametrize(
    "convert",
    [
        make_read_only,
        lambda a: np.repeat(a, 3)[::3],
        lambda a: a.astype(">f8"),
        lambda a: a.astype(np.float32),
        lambda a: a.astype(np.longdouble),
        lambda a: a.astype(np.uint8),
        lambda a: a.astype(object),
        lambda a: a.tolist(),
        lambda a: [Decimal(int(value)) for value in a],
        pd.Series,
        lambda a: pd.Series(a, dtype="category"),
        pl.Series,
        pa.array,
    ],
)
def test_array_types(method, convert):
    fit = method(convert(INTEGER_X), convert(INTEGER_Y))
    assert_array_equal(fit.fitted, method(INTEGER_X.astype(float), INTEGER_Y).fitted)


def insert_none(values):
    return [None if gap else int(value) for value, gap in zip(values, MISSING_MASK, strict=True)]


@pytest.mark.parametrize("column", ["x", "y", "weights"])
@pytest.mark.parametrize(
    "insert_gaps",
    [
        lambda a: np.where(MISSING_MASK, np.nan, a),
        lambda a: np.ma.array(np.where(MISSING_MASK, 10**9, a), mask=MISSING_MASK),
        insert_none,
        lambda a: pd.array(insert_none(a), "Int64"),
        lambda a: pd.Series(insert_none(a), dtype="Float64"),
        lambda a: pd.Series(insert_none(a), dtype="int64[pyarrow]"),
        lambda a: pd.Series(insert_none(a), dtype="Int64").astype(object),
        lambda a: pl.Series(insert_none(a)),
        lambda a: pa.chunked_array([insert_none(a)]),
    ],
)
def test_a_missing_value_drops_its_row(method, column, insert_gaps):
    clean = {"x": INTEGER_X, "y": INTEGER_Y, "weights": 1 + INTEGER_X % 3}
    fit = method(**clean | {column: insert_gaps(clean[column])})
    assert_same_curve(
        fit, method(**{name: values[~MISSING_MASK] for name, values in clean.items()})
    )


def test_zero_weights_drop_their_rows(method):
    x, y = np.where(INTEGER_X == 60, 1e300, U), np.where(MISSING_MASK, 1e6, Y0)
    y[17] = np.inf
    fit = method(x, y, weights=1 - MISSING_MASK)
    assert_same_curve(fit, method(U[~MISSING_MASK], Y0[~MISSING_MASK]))
    assert_array_equal(fit.leverage[MISSING_MASK], 0)


def test_gaps_are_filled_within_the_data(method):
    y = np.where(MISSING_MASK, np.nan, Y0)
    fit = method(U, y)
    assert_allclose(fit.fitted[1:], fit(U[1:]), atol=1e-12)
    assert np.isnan(fit.fitted[0])
    assert_array_equal(np.isnan(fit.residuals), MISSING_MASK)
    assert_allclose(fit.leverage.sum(), fit.df)
    assert_allclose(method(U, y, extrapolate="linear").fitted[0], fit(0, extrapolate="linear"))
    assert_allclose(method(U, y, extrapolate="constant").fitted[0], fit.fitted[1])


@pytest.mark.parametrize("order", [INTEGER_X[::-1], np.random.default_rng(0).permutation(100)])
def test_row_order_does_not_matter(method, order):
    x, w = np.round(U, 1) + U * (INTEGER_X % 2) / 20, 1 + U
    fit, expected = method(x[order], Y0[order], weights=w[order]), method(x, Y0, weights=w)
    assert_same_curve(fit, expected)
    for name in ("fitted", "residuals", "leverage"):
        assert_allclose(getattr(fit, name), getattr(expected, name)[order], atol=1e-7)


@pytest.mark.parametrize(
    ("x", "shift", "scale", "weight"),
    [
        (INTEGER_X + 1.7e9, 0, 1, 1),
        (INTEGER_X * 1e-5, 0, 1, 1),
        (INTEGER_X * 1e9, 0, 1, 1),
        (INTEGER_X, 1e9, 1, 1),
        (INTEGER_X, 0, 1e-150, 1),
        (INTEGER_X, 0, 1e200, 1),
        (INTEGER_X, 0, 1, 1e-6),
    ],
)
def test_offsets_and_units_do_not_matter(method, x, shift, scale, weight):
    fit = method(x, INTEGER_Y * scale + shift, weights=np.full(100, weight))
    expected = method(INTEGER_X, INTEGER_Y)
    assert_allclose((fit.fitted - shift) / scale, expected.fitted, rtol=1e-6)
    assert_allclose(fit.se(x) / scale, expected.se(INTEGER_X), rtol=1e-5)


def test_inputs_are_neither_modified_nor_referenced(method):
    x, y, w = U.copy(), Y0.copy(), np.ones(100)
    x[-1] = np.nan
    fit, expected = method(x, y, weights=w), method(U[:-1], Y0[:-1])
    assert_array_equal(y, Y0)
    x[:], y[:], w[:] = 1, 2, 3
    assert_same_curve(fit, expected)


@pytest.mark.parametrize("y", [np.zeros(100), np.full(100, 0.1), 3 - 7 * U, 1e9 + U])
def test_noise_free_data_are_reproduced(method, y):
    fit = method(U, y)
    assert_allclose(fit.fitted, y, rtol=1e-14, atol=1e-12)
    assert np.isfinite([fit.df, fit.sigma, *fit.interval(0.5)]).all()
    assert np.isnan(fit.loocv) if hasattr(fit, "rho") else np.isfinite(fit.loocv)


TIMES = np.datetime64("2020-02-28T05:00:00") + np.timedelta64(3, "h") * INTEGER_X


@pytest.mark.parametrize(
    "convert",
    [
        lambda t: t,
        lambda t: t.astype("M8[ns]"),
        lambda t: t.astype("M8[h]"),
        lambda t: t.astype(">M8[ms]"),
        lambda t: t.tolist(),
        lambda t: pd.DatetimeIndex(t).tz_localize("UTC").tz_convert("Asia/Tokyo"),
        lambda t: pd.Series(t, dtype="timestamp[s][pyarrow]"),
        lambda t: list(pd.DatetimeIndex(t).tz_localize("UTC").tz_convert("America/Lima")),
        lambda t: pl.Series(t.astype("M8[us]")).dt.convert_time_zone("Europe/Oslo"),
        pa.array,
    ],
)
def test_dates_count_in_days(method, convert):
    fit, expected = method(convert(TIMES), Y0), method(INTEGER_X / 8, Y0)
    assert_allclose(fit(convert(TIMES), 1), expected(INTEGER_X / 8, 1), atol=1e-9)
    assert_allclose(fit(convert(TIMES)[5:9]), expected.fitted[5:9], atol=1e-9)
    ends = pd.to_datetime([fit.x_min, fit.x_max], utc=True).tz_convert(None)
    assert list(ends) == [TIMES[0], TIMES[-1]]


def test_durations_and_calendar_dates(method):
    expected = method(INTEGER_X, Y0).fitted
    days = [datetime.timedelta(days=int(day)) for day in INTEGER_X]
    assert_allclose(method(days, Y0).fitted, expected)
    fit = method(pl.Series([datetime.date(1999, 12, 1) + day for day in days]), Y0)
    assert_allclose(fit([datetime.date(1999, 12, 2), None]), [expected[1], np.nan])


def test_nanoseconds_keep_their_precision(method):
    times = np.datetime64("2026-05-01T12:00:00.5", "ns") + INTEGER_X * np.timedelta64(1000, "ns")
    assert_allclose(method(times, Y0).fitted, method(INTEGER_X, Y0).fitted, atol=1e-7)


def test_dates_and_numbers_do_not_mix(method):
    with pytest.raises(TypeError, match="plain numbers, but the fit was made on dates"):
        method(TIMES, Y0)(3.0)
    with pytest.raises(TypeError, match="dates, but the fit was made on plain numbers"):
        method(U, Y0)(TIMES)


@pytest.mark.parametrize("frame", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_columns_with_non_identifier_names(method, frame):
    data = frame({"年齢": U, "body mass": Y0, "class": 1 + U})
    fit = method("年齢", "body mass", weights="class", data=data)
    assert_same_curve(fit, method(U, Y0, weights=1 + U))
    assert_allclose(fit(data=data), fit.fitted, atol=1e-12)
    assert isinstance(fit.table(), pd.DataFrame if frame is dict else type(data))


def replace_value(values, value):
    return [*values[:7], value, *values[8:]]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"x": [], "y": []}, InputError, "empty"),
        ({"y": Y0 * np.nan}, InputError, "every row is missing"),
        ({"x": np.ones(100)}, InputError, "two distinct x"),
        (
            {"y": replace_value(Y0, np.inf)},
            InputError,
            "y must be finite, but has inf at position 7",
        ),
        (
            {"x": replace_value(U, -np.inf)},
            InputError,
            "x must be finite, but has -inf at position 7",
        ),
        ({"weights": replace_value(U, np.inf)}, InputError, "weights must be finite"),
        ({"weights": replace_value(U, -1)}, InputError, "negative, but has -1.0 at position 7"),
        ({"x": U * 1e200}, InputError, "span of x must be from 1e-50 to 1e50"),
        ({"y": replace_value(Y0, "n/a")}, InputError, "'n/a' at position 7"),
        (
            {"y": "v", "data": {"v": pl.Series(replace_value(["1"] * 100, "1,5"))}},
            InputError,
            "column 'v'.*'1,5'",
        ),
        ({"y": "Wage", "data": {"wage ": Y0}}, InputError, "Did you mean 'wage '"),
        ({"y": "wage"}, TypeError, "data="),
        ({"data": pl.LazyFrame({"a": [1]})}, TypeError, "eager"),
        ({"y": Y0 + 1j}, TypeError, "real numbers"),
        ({"y": Y0[:-1]}, InputError, r"x must have the shape \(99,\)"),
        ({"y": [[1, 2], [3]]}, InputError, "not rectangular"),
        ({"x": pd.Series(U), "y": pd.Series(Y0)[::-1]}, InputError, "indexes"),
        ({"axis": 1}, InputError, "axis"),
        ({"extrapolate": "cubic"}, InputError, "extrapolate must be one of"),
        ({"n_jobs": 0}, InputError, "n_jobs"),
        ({"progress": "yes"}, TypeError, "progress"),
    ],
)
def test_invalid_input_is_named(method, arguments, error, message):
    with pytest.raises(error, match=message):
        method(**{"x": U, "y": Y0} | arguments)
