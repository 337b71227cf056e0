"""The behaviour that all `CurveFit` objects share."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import lissom
from tests.synthetic_data import Y0, U, make_curves

OUTSIDE = np.array([-0.5, 1.25])


def test_extrapolation(method):
    fit = method(U, Y0)
    value, slope = fit([0, 1]), fit([0, 1], 1)
    assert_allclose(fit(OUTSIDE), value + slope * (OUTSIDE - [0, 1]))
    assert_allclose(fit(OUTSIDE, 1), slope)
    if not repr(fit).startswith("<CurveFit: Local linear"):  # which has no second derivative
        assert_array_equal(fit(OUTSIDE, 2), 0)
    assert np.all(fit.se(OUTSIDE) > fit.se([0, 1]))
    assert_allclose(fit(OUTSIDE, extrapolate="constant"), value)
    assert_array_equal(fit(OUTSIDE, 1, extrapolate="constant"), 0)
    assert_allclose(fit.se(OUTSIDE, extrapolate="constant"), fit.se([0, 1]))
    assert np.isnan(fit.interval(OUTSIDE, extrapolate="nan")).all()
    assert_allclose(fit([0, 1, np.nan], extrapolate="raise"), [*value, np.nan])
    with pytest.raises(lissom.InputError, match=r"x = 1\.25 is outside"):
        method(U, Y0, extrapolate="raise")([0.5, 1.25])


def test_extrapolate_raise_checks_each_curves_range(method):
    fit = method(np.array([U, U + 5]), np.array([Y0, Y0]), extrapolate="raise")
    assert_allclose(fit([[0.5], [5.5]], paired=True), [fit[0]([0.5]), fit[1]([5.5])])
    with pytest.raises(lissom.InputError, match="outside"):
        fit(0.5)


def test_shapes_of_points(method):
    fit = method(U, Y0)
    assert isinstance(fit(0.5), float)
    assert fit([]).shape == fit.se([]).shape == (0,)
    assert_array_equal(fit(U.reshape(4, 25).T), fit(U).reshape(4, 25).T)
    assert np.isnan([fit(np.nan), fit(np.nan, 1), fit.se(np.nan)]).all()


def test_threaded_prediction_matches_serial(method):
    fit, points = method(U, Y0), np.random.default_rng(0).uniform(-0.1, 1.1, 150_000)
    assert_allclose(fit(points)[::1000], fit(points[::1000]), atol=1e-10)
    assert_allclose(fit.se(points)[::1000], fit.se(points[::1000]), atol=1e-10)


def test_a_fit_is_frozen(method):
    fit = method(*make_curves(3, 30))
    with pytest.raises(AttributeError, match="frozen"):
        fit.df = 3
    for values in (fit.fitted, fit.df, fit.n, fit.status):
        with pytest.raises(ValueError, match="read-only"):
            values[0] = 0


def test_tables(method):
    x, y = make_curves(6, 30)
    fit = method(x, y.reshape(2, 3, 30).transpose(2, 0, 1), axis=0)
    assert_array_equal(fit.table().df, fit.df.ravel())
    row = fit.table([0.2, 0.7], level=0.8).query("curve_0 == 1 and curve_1 == 2 and x == 0.7")
    curve = fit[1, 2]
    expected = [curve(0.7), curve.se(0.7), *curve.interval(0.7, 0.8)]
    assert_allclose(row[["fit", "se", "lower", "upper"]].to_numpy(), [expected])
    assert [curve.df for curve in fit] == fit.df.ravel().tolist()


def test_plot_labels_are_not_parsed_as_mathtext(method):
    data = pd.DataFrame({"$a_$": U, r"$\b$": Y0, "k": np.tile(["_$^$", "<b>"], 50)})
    ax = method("$a_$", r"$\b$", by="k", data=data).plot()
    ax.figure.canvas.draw()
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("$a_$", r"$\b$")
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["<b>", "_$^$"]


def test_a_plot_of_dates_shows_the_curve(method):
    dates = np.datetime64("2020-01-01") + np.arange(100, dtype="m8[D]")
    fit = method(dates, Y0)
    x, y = fit.plot().lines[0].get_data()
    assert (x[0], x[-1]) == (dates[0], dates[-1])
    assert_allclose(y, fit(x))


@pytest.mark.parametrize("iteration_count", [0, 2])
@pytest.mark.parametrize(
    ("function", "parameter"),
    [
        (lissom.smoothing_spline, "lam"),
        (lissom.local_regression, "span"),
        (lissom.local_regression, "bandwidth"),
    ],
)
def test_selected_parameter_reproduces_the_fit(function, parameter, iteration_count):
    x, y = make_curves(60, 15, missing=0.1)
    y[4] = np.nan
    with pytest.warns(lissom.FitWarning):
        fit = function(x, y, robust_iterations=iteration_count, **{parameter: "loocv"})
    with pytest.warns(lissom.FitWarning):
        refit = function(x, y, weights=fit.robust_weights, **{parameter: getattr(fit, parameter)})
    assert_array_equal(refit.fitted, fit.fitted)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"level": 95}, "level must be between 0 and 1"),
        ({"kind": "credible"}, "kind must be one of"),
        ({"nu": -1}, "nu must be"),
        ({"by": [1]}, "made with by"),
        ({"paired": True}, "paired=True, x must have the shape"),
        ({"weights": 2}, "kind='prediction'"),
    ],
)
def test_invalid_arguments(method, arguments, message):
    with pytest.raises(lissom.InputError, match=message):
        method(U, Y0).interval(0.5, **arguments)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_tables_keep_time_zones(method, frame):
    times = pd.date_range("2020-01-01", periods=100, freq="h", tz="Asia/Tokyo", unit="us")
    data = frame(pd.DataFrame({"t": times, "y": Y0, "day": times[0]}))
    table = method("t", "y", by="day", data=data).table(data=data)
    assert table["t"].equals(data["t"])
    assert table["day"].equals(data["day"])


def test_durations_are_plotted_in_days(method):
    ax = method(pd.to_timedelta(np.arange(100), "h"), Y0).plot()
    assert (ax.get_xlabel(), ax.lines[0].get_xdata()[-1]) == ("x (days)", 99 / 24)


def test_per_curve_series_is_aligned_by_label():
    keys = np.repeat(["a", "b"], 50)
    fit = lissom.smoothing_spline(U, Y0, by=keys, lam=pd.Series({"b": 1, "a": 1000}))
    assert fit.lam.tolist() == [1000, 1]
    with pytest.raises(lissom.InputError, match="labels of lam"):
        lissom.smoothing_spline(U, Y0, by=keys, lam=pd.Series({"b": 1, "c": 1000}))


@pytest.mark.parametrize("function", [lissom.smoothing_spline, lissom.local_regression])
@pytest.mark.slow
def test_reweighting_leaves_sigma_unbiased(function):
    x = np.linspace(0, 1, 1000)
    y = np.sin(6 * x) + 0.2 * np.random.default_rng(0).standard_normal((40, 1000))
    assert_allclose(function(x, y, robust_iterations=3).sigma.mean(), 0.2, rtol=0.02)


@pytest.mark.parametrize(
    ("kind", "weights"), [("confidence", None), ("prediction", None), ("prediction", [0.5, 4])]
)
@pytest.mark.parametrize("model", ["curve", "gam", "linear"])
def test_every_fit_class_gives_the_textbook_interval_of_a_line(model, kind, weights):
    w, new_x = 1 + U, np.array([0.2, 1.5])
    fit, points = {
        "curve": (lissom.basis_regression(U, Y0, lissom.PolynomialBasis(1), weights=w), new_x),
        "gam": (lissom.gam("y ~ x", {"x": U, "y": Y0}, weights=w), {"x": new_x}),
        "linear": (lissom.ols(U, Y0, weights=w), new_x),
    }[model]
    coef, inverse = np.polyfit(U, Y0, 1, w=np.sqrt(w), cov="unscaled")
    variance = w @ (Y0 - np.polyval(coef, U)) ** 2 / (len(U) - 2)
    rows = np.vander(new_x, 2)
    mean, se = rows @ coef, np.sqrt(variance * np.sum(rows @ inverse * rows, axis=1))
    noise = variance / np.array(weights or w.mean()) * (kind == "prediction")
    lower, upper = stats.t.interval(0.8, len(U) - 2, mean, np.sqrt(se**2 + noise))
    assert_allclose([fit.predict(points), fit.se(points)], [mean, se])
    assert_allclose(fit.interval(points, 0.8, kind, weights=weights), [lower, upper])
    table = fit.table(points, 0.8, kind, weights=weights)
    assert_allclose(table[["fit", "se", "lower", "upper"]].T, [mean, se, lower, upper])
    with pytest.raises(lissom.InputError, match="must be positive"):
        fit.interval(points, kind="prediction", weights=[1, 0])
