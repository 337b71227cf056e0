"""Time zones, cftime calendars and ISO 8601 text, in every function."""

import datetime
import pickle
from zoneinfo import ZoneInfo

import cftime
import dateutil.tz
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import lissom
import lissom.xarray
from lissom import gam, smoothing_spline
from lissom.sklearn import BasisTransformer, GAMRegressor, SmoothingSplineRegressor

DAYS = np.arange(40.0)
Y = np.sin(DAYS / 6) + 0.1 * np.cos(7 * DAYS)
NAIVE = pd.date_range("2024-03-10", periods=40)
AWARE = NAIVE.tz_localize("UTC").tz_convert("Europe/Berlin")
CALENDARS = ["noleap", "360_day", "all_leap", "julian", "standard"]
BASIS = lissom.NaturalBasis(df=4)


def to_frame(x):
    return pd.DataFrame({"t": x})


# Each takes the x of a fit and new x, and returns predictions.
MODELS = {
    "spline": lambda x, new: smoothing_spline(x, Y)(new),
    "local": lambda x, new: lissom.local_regression(x, Y, span=0.31)(new),
    "basis": lambda x, new: BASIS.fit(x)(new),
    "regression": lambda x, new: lissom.basis_regression(x, Y, BASIS.fit(x))(new),
    "gam": lambda x, new: gam("y ~ s(t)", {"t": x, "y": Y}).predict({"t": new}),
    "ols": lambda x, new: lissom.ols({"t": x}, Y).predict({"t": new}),
    "regressor": lambda x, new: (
        SmoothingSplineRegressor().fit(to_frame(x), Y).predict(to_frame(new))
    ),
    "gam regressor": lambda x, new: GAMRegressor().fit(to_frame(x), Y).predict(to_frame(new)),
    "transformer": lambda x, new: BasisTransformer().fit(to_frame(x)).transform(to_frame(new)),
    "xarray": lambda x, new: (
        xr.DataArray(Y, {"t": pd.Index(x)}, "t")
        .chunk()
        .lissom.smoothing_spline("t", at=new)["fitted"]
    ),
}


def make_calendar_dates(calendar):
    return xr.date_range("2100-02-10", periods=40, calendar=calendar, use_cftime=True)


@pytest.fixture(params=MODELS)
def predict(request):
    return MODELS[request.param]


@pytest.mark.parametrize(
    "times",
    [
        AWARE,
        pd.array(AWARE, pd.ArrowDtype(pa.timestamp("ns", "Europe/Berlin"))),
        NAIVE.strftime("%Y-%m-%d"),
        np.array([time.isoformat() for time in AWARE]),
        make_calendar_dates("360_day"),
    ],
    ids=["aware", "arrow", "text", "text with offsets", "cftime"],
)
def test_times_count_in_days(predict, times):
    assert_allclose(predict(times, times[5:9]), predict(DAYS, DAYS[5:9]), atol=1e-7)


def test_naive_and_aware_times_do_not_mix(predict):
    for x, new in ((AWARE, NAIVE), (NAIVE, AWARE), (AWARE, NAIVE.strftime("%Y-%m-%d"))):
        with pytest.raises(TypeError, match="time zone"):
            predict(x, new)


@pytest.mark.parametrize("convert", [lambda time: time, str])
def test_one_column_does_not_mix_naive_and_aware_times(convert):
    with pytest.raises(ValueError, match="mixes times with a time zone"):
        smoothing_spline([convert(time) for time in (*NAIVE[:20], *AWARE[20:])], Y)


def test_naive_keys_do_not_select_aware_groups():
    fit = smoothing_spline(DAYS, Y, by=AWARE[:2].repeat(20))
    assert fit[AWARE[1].isoformat()].x_min == 20
    with pytest.raises(TypeError, match="time zone"):
        fit[NAIVE[1]]
    with pytest.raises(TypeError, match="time zone"):
        fit([1], by=NAIVE[:1])


@pytest.mark.parametrize(
    "zone",
    [
        ZoneInfo("America/Lima"),
        dateutil.tz.gettz("Europe/London"),
        dateutil.tz.tzutc(),
        dateutil.tz.tzoffset(None, -19_800),
        datetime.timezone(datetime.timedelta(hours=2), "custom"),
    ],
)
def test_results_keep_the_time_zone(zone, tmp_path):
    times = AWARE.tz_convert(zone)
    fit = smoothing_spline(times, Y)
    fit.save(tmp_path / "fit")
    for restored in (fit, lissom.load(tmp_path / "fit"), pickle.loads(pickle.dumps(fit))):
        ends = restored.x_max, restored.table()["x_max"][0], restored.table(times)["x"].iloc[-1]
        assert {end.isoformat() for end in ends} == {times[-1].isoformat()}
        assert_allclose(restored(restored.x_max), fit.fitted[-1])
        with pytest.raises(TypeError, match="time zone"):
            restored(NAIVE)
    assert fit.summary()
    assert fit.plot().lines


@pytest.mark.parametrize("times", [AWARE, make_calendar_dates("noleap")])
def test_knots_and_partial_effects_can_be_passed_back(times):
    basis = BASIS.fit(times)
    assert_allclose(lissom.NaturalBasis(basis.knots).fit(times)(times), basis(times), atol=1e-9)
    fit = gam("y ~ s(t)", {"t": times, "y": Y})
    partial = fit.partial("s(t)")
    assert partial.x[0] == times[0]
    assert_allclose(fit.partial("s(t)", partial.x).effect, partial.effect)
    assert len(fit.plot()) == 1


@pytest.mark.parametrize("calendar", CALENDARS)
def test_calendars_are_kept_lazily(calendar, tmp_path):
    times = make_calendar_dates(calendar)
    values = np.array([2 * DAYS, np.where(DAYS < 3, np.nan, 2 * DAYS), np.nan * DAYS])
    array = xr.DataArray(values, {"time": times}, ("pixel", "time")).chunk(pixel=1, time=7)
    result = array.lissom.basis_regression("time", BASIS, at=["2100-03-01", "2100-03-02"], nu=1)
    assert result["fitted"].chunks
    assert_allclose(result["fitted"][:2], 2)
    assert result.indexes["time"].calendar == times.calendar
    result.to_zarr(tmp_path / "result.zarr", consolidated=False)
    stored = xr.open_zarr(tmp_path / "result.zarr", consolidated=False)
    assert_allclose(stored["fitted"][:2], 2)
    for name, expected in {"x_min": times[[0, 3]], "x_max": times[[-1, -1]]}.items():
        days, attributes = stored[name].values, stored[name].attrs
        dates = cftime.num2date(days[:2], attributes["long_name"], attributes["calendar"])
        assert dates.tolist() == expected.tolist()
        assert np.isnan(days[2])


def test_calendars_survive_saving(tmp_path):
    times = make_calendar_dates("360_day")
    smoothing_spline(times, DAYS, by=times[:2].repeat(20)).save(tmp_path / "fit")
    fit = lissom.load(tmp_path / "fit")[times[1]]
    assert fit.x_min == fit.table()["x_min"][0] == times[20]
    assert_allclose(fit("2100-03-01"), 21)
    assert fit.summary()
    assert fit.plot().lines
    with pytest.raises(TypeError, match="calendar 'noleap'"):
        fit(make_calendar_dates("noleap"))
    with pytest.raises(ValueError, match="outside the calendar"):
        fit("2100-03-31")


def test_iso_text_with_gaps_and_months():
    months = pd.date_range("2001-01-01", periods=40, freq="MS")
    text = pl.Series([None, *months.strftime("%Y-%m")[1:]])
    assert_array_equal(
        smoothing_spline(text, Y).fitted[1:], smoothing_spline(months[1:], Y[1:]).fitted
    )
    assert_allclose(
        gam("y ~ t", {"t": text, "y": Y}).fitted[1:], lissom.ols({"t": months[1:]}, Y[1:]).fitted
    )


@pytest.mark.parametrize(
    "texts",
    [
        ["2024-01-01", "2024-02-30"],
        ["2024-01-01", "n/a"],
        ["2003-04", "2004-05"],
        ["03/04/2024"] * 2,
    ],
)
def test_invalid_or_ambiguous_text_is_rejected(texts):
    with pytest.raises(ValueError, match="|".join(texts[:1] if len(texts[0]) == 7 else texts[1:])):
        smoothing_spline(texts, [1, 2])


def test_a_label_that_looks_like_a_date_stays_a_label():
    fit = gam("y ~ visit", {"visit": ["baseline", "2024-01-01"] * 20, "y": Y})
    assert_allclose(fit.predict({"visit": ["2024-01-01"]}), Y[1::2].mean())
