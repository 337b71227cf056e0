"""Degenerate curves, options, times and tables of peaks, crossings and areas."""

import doctest
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lissom
from lissom._result.features import methods, result
from tests.result.conftest import make_waves

X = np.linspace(0, 10, 101)


def make_bump(centre, width=0.7):
    return np.exp(-0.5 * ((X - centre) / width) ** 2)


@pytest.mark.parametrize("value", [0, 0.3, 1e9])
def test_a_flat_curve_has_no_features(any_method, value):
    x = np.linspace(0, 1, 30)
    if "bounds" in getattr(any_method, "keywords", ()):
        value = min(value, 0.3)
    fit = any_method(x, np.full(30, value))
    searches = fit.find_peaks(), fit.find_troughs(), fit.find_crossings(value)
    assert [*map(len, (*searches, fit.find_crossings(0, nu=1)))] == [0] * 4
    assert_allclose(fit.integrate(0, 1), value, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("count", [1, 7])
def test_flat_counts_have_no_features(count):
    basis = lissom.BSplineBasis(df=8)
    fit = lissom.basis_regression(X, np.full(101, count), basis, family="poisson")
    for scale in ("response", "link"):
        assert not len(fit.find_peaks(scale=scale))
        assert not len(fit.find_crossings(0, nu=1, scale=scale))


def test_a_monotone_curve_has_no_extrema():
    y = np.random.default_rng(0).normal(X > 5, 0.3, (40, 101))
    fit = lissom.smoothing_spline(X, y, shape="increasing", df=15)
    assert not any(map(len, (fit.find_peaks(), fit.find_troughs(), fit.find_crossings(0, nu=1))))
    assert (fit.find_crossings(0.5).count == 1).all()


@pytest.mark.parametrize("scale", [1, 0.1, 1e-30, 7e30])
def test_a_root_at_a_knot_counts_once(scale):
    x = scale * np.arange(9.0)
    fit = lissom.smoothing_spline(x, [0, 1, 0, -1, 0, 1, 0, -1, 0], lam=0)
    assert_allclose(fit.find_crossings(0).x, x[[2, 4, 6]], rtol=1e-12)
    assert_allclose(fit.find_peaks().x, x[[1, 5]], rtol=1e-12)
    assert_allclose(fit.find_crossings(0, "Up", nu=1).x, x[[3, 7]], rtol=1e-12)
    assert not len(fit.find_crossings(1))  # the curve only touches it


def test_a_saddle_is_not_a_peak():
    fit = lissom.basis_regression(X, (X - 5) ** 3, lissom.PolynomialBasis(3))
    assert not len(fit.find_peaks())
    assert not len(fit.find_troughs())
    assert_allclose(fit.find_crossings(0).x, [5], atol=1e-4)


def test_steps():
    y = np.array([0, 2, 5, 1, 3])[np.minimum(X // 2, 4).astype(int)]
    for family in ("gaussian", "poisson"):
        fit = lissom.basis_regression(X, y + 1, lissom.StepBasis([2, 4, 6, 8]), family=family)
        peaks, crossings = fit.find_peaks(), fit.find_crossings(3.5)
        assert_allclose([peaks.x, peaks.y, peaks.prominence, peaks.width], [[5], [6], [4], [2]])
        assert_allclose(crossings.x, [4, 6, 8])
        assert np.isnan([*peaks.x_se, *crossings.x_se]).all()
        assert_allclose(fit.integrate(), 32)


def test_a_curve_that_stays_on_the_level_crosses_where_it_arrives():
    y = np.interp(X, [0, 2, 7, 10], [0, 1, 1, 2])
    fit = lissom.basis_regression(X, y, lissom.BSplineBasis(knots=[2, 3, 7], degree=1))
    assert_allclose(fit.find_crossings(1).x, [2])


def test_a_flat_top_is_one_peak_at_its_middle():
    y, basis = (
        np.interp(X, [0, 2, 7, 10], [0, 1, 1, 0]),
        lissom.BSplineBasis(knots=[2, 3, 7], degree=1),
    )
    peaks = lissom.basis_regression(X, y, basis).find_peaks()
    assert_allclose([peaks.x, peaks.y, peaks.x_se], [[4.5], [1], [np.nan]])


@pytest.mark.filterwarnings("ignore::lissom.FitWarning")
def test_a_failed_curve_has_no_features(any_method):
    x, y = make_waves(4)
    y[0], y[2, 3] = np.nan, np.inf
    fit = any_method(x, y)
    for search in (lambda fit: fit.find_peaks(), lambda fit: fit.find_crossings(-0.3)):
        batch, single = search(fit), search(fit[3])
        assert_array_equal(batch.count[[0, 2]], 0)
        for name in ("x", "x_se"):
            actual = getattr(batch, name)[batch.curve_index == 3]
            assert_allclose(actual, getattr(single, name), rtol=1e-6)
        assert search(fit[0]).table().empty
    areas = np.array(fit.integrate(0.2, 0.7, se=True))
    assert np.isnan(areas[:, [0, 2]]).all()
    assert_allclose(areas[:, 3], fit[3].integrate(0.2, 0.7, se=True))
    assert np.isnan(fit[0].integrate(se=True)).all()


def test_an_empty_result_has_its_columns():
    peaks = lissom.smoothing_spline(X, [X, -X], lam=1).find_peaks()
    assert list(peaks.table()) == ["curve", "x", "y", "x_se", "prominence", "width"]
    assert peaks.x.shape == peaks.x_se.shape == (0,)
    assert_array_equal(peaks.pad(2)["x"], np.full((2, 2), np.nan))
    assert peaks.pad()["y"].shape == (2, 0)


def test_pad_keeps_the_most_prominent_peaks_in_order():
    y = np.array([make_bump(2) + 0.5 * make_bump(5) + 2 * make_bump(8), make_bump(4)])
    fit = lissom.smoothing_spline(X, np.stack([y, y]), lam=0)
    assert_allclose(fit.find_peaks(0.1).pad(2)["x"], [[[2, 8], [4, np.nan]]] * 2, atol=0.01)
    assert_allclose(fit.find_peaks().pad(1)["x"][0, :, 0], [8, 4], atol=0.01)
    assert fit.find_crossings(0.3).pad(1)["x"][0, 0, 0] < 2


def test_relative_crossings_measure_each_flank_from_its_own_base():
    y = np.interp(X, [0, 2, 4, 7, 10], [1, 5, 2, 4, 0])
    fit = lissom.basis_regression(X, y, lissom.BSplineBasis(knots=[2, 4, 7], degree=1))
    crossings = fit.find_crossings(0.25, relative=True)
    assert_allclose(crossings.x, [0.5, 3.5, 4.75, 9.25])
    assert_allclose(crossings.y, [2, 2.75, 2.5, 1])
    assert_array_equal(crossings.direction, [1, -1, 1, -1])
    assert_allclose(fit.find_crossings(0.25, "down", relative=True, prominence=3).x, [9.0625])


def test_a_minor_peak_does_not_end_a_season():
    y = np.interp(X, [0, 4, 5, 6, 10], [0, 3.9, 3.7, 4, 0])
    fit = lissom.basis_regression(X, y, lissom.BSplineBasis(knots=[4, 5, 6], degree=1))
    assert_allclose(fit.find_crossings(0.5, relative=True).pad(2)["x"], [8 / 3.9, 8])


def test_a_window_leaves_the_data_only_with_extrapolate():
    fit = lissom.smoothing_spline(X, [X, X], lam=1)
    assert_array_equal(fit.find_crossings([12, 4], window=(None, 20)).count, [0, 1])
    assert_allclose(fit.find_crossings([12, 4], window=([0, 5], 20), extrapolate="linear").x, [12])
    assert_allclose(fit.integrate(0, [12, 10], extrapolate="nan"), [np.nan, 50])
    assert_allclose(fit.integrate([np.nan, 0], 2), [np.nan, 2])
    with pytest.raises(lissom.InputError, match="outside a curve's range"):
        fit.integrate(0, 12, extrapolate="raise")


@pytest.mark.parametrize("phase", [0, 0.01, 3.99])
def test_a_periodic_curve_has_each_peak_once(phase):
    x = np.arange(0, 12, 0.1)
    fit = lissom.smoothing_spline(x, np.cos((x - phase) * np.pi / 2), period=4, lam=1e-6)
    peaks = fit.find_peaks()
    assert_allclose([peaks.x, peaks.prominence, peaks.width], [[phase], [2], [2]], atol=1e-4)
    assert_allclose(fit.find_peaks(window=(3, 13)).x % 4, [phase] * 3, atol=1e-4)
    assert_allclose(fit.find_crossings(0.5, "up", relative=True).x, (phase + 3) % 4, atol=1e-4)


def test_nothing_is_found_in_a_wide_gap():
    y = np.where(abs(X - 7) < 1, np.nan, make_bump(2) + make_bump(7))
    fit = lissom.smoothing_spline(X, [y, y], df=20, max_gap=1)
    assert_allclose(fit.find_peaks(0.2).x, [2, 2], atol=0.01)
    assert_array_equal(np.isnan(fit.integrate(0, [5.9, 6.5], se=True)), [[False, True]] * 2)


@pytest.mark.parametrize("zone", [None, "Europe/Paris"])
def test_times_in_and_out(zone):
    start = pd.Timestamp("2024-01-01", tz=zone)
    times = (start + pd.to_timedelta(np.arange(101), "D")).as_unit("s")
    y = make_bump(4) + np.random.default_rng(0).normal(0, 0.02, 101)
    fit, plain = (lissom.smoothing_spline(x, y, df=15) for x in (times, np.arange(101)))
    peaks = fit.find_peaks(0.5, window=(times[10], times[80]))
    expected, day = plain.find_peaks(0.5, window=(10, 80)), np.timedelta64(1, "D")
    assert_allclose((pd.Timestamp(peaks.x[0]) - start) / day, expected.x)
    assert_allclose([peaks.x_se / day, peaks.width / day], [expected.x_se, expected.width], 1e-6)
    assert peaks.table()["x"][0] == peaks.x[0]
    assert pd.isna(peaks.pad(2)["x"][1])
    assert_allclose(fit.integrate(times[10], peaks.x[0]), plain.integrate(10, expected.x[0]))
    with pytest.raises(TypeError, match="low holds plain numbers"):
        fit.integrate(0, 5)


@pytest.mark.parametrize("library", [pd, pl])
def test_a_table_has_the_keys_of_the_curves(library):
    days = np.datetime64("2024-01-01") + np.arange(101).astype("m8[D]")
    columns = {"site": ["b"] * 101 + ["a"] * 101, "day": np.tile(days, 2)}
    data = library.DataFrame(columns | {"ndvi": [*make_bump(3), *make_bump(6)]})
    fit = lissom.smoothing_spline("day", "ndvi", by="site", data=data, df=20)
    table = fit.find_crossings(pd.Series({"b": 0.5, "a": 0.4}), "up").table()
    assert isinstance(table, library.DataFrame)
    assert list(table.columns) == ["site", "day", "y", "x_se", "direction"]
    assert (list(table["site"]), list(table["y"])) == (["a", "b"], [0.4, 0.5])


def test_features_can_be_pickled():
    peaks = lissom.smoothing_spline(*make_waves(3)).find_peaks()
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(peaks)).table(), peaks.table())


@pytest.mark.slow
def test_threads_do_not_change_the_bits():
    x, y = make_waves(6000)
    results = []
    for n_jobs in (1, 2):
        fit = lissom.smoothing_spline(x, y, lam=1e-4, n_jobs=n_jobs)
        peaks = fit.find_peaks()
        results.append([peaks.x, peaks.x_se, fit.integrate(se=True), fit.sample(x[:5], 3, 0)])
    for first, second in zip(*results, strict=True):
        assert_array_equal(first, second)
    assert_allclose(peaks.x[peaks.curve_index == 5999], fit[5999].find_peaks().x)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.find_peaks(-1), "prominence must be 0 or more"),
        (lambda fit: fit.find_peaks(window=(5, 2)), "low <= high"),
        (lambda fit: fit.find_peaks(window=3), "window must be a pair"),
        (lambda fit: fit.find_peaks(nu=2), "nu must be at most degree=1"),
        (lambda fit: fit.find_crossings([1, 2]), "level must be one number"),
        (lambda fit: fit.find_crossings(20, relative=True), "relative=True, level must be"),
        (lambda fit: fit.find_crossings(1, "left"), "direction must be one of 'up', 'down'"),
        (lambda fit: fit.find_crossings(1, prominence=1), "requires relative=True"),
        (lambda fit: fit.find_crossings(1).width, "Crossings have no width"),
        (lambda fit: fit.find_peaks().pad(10**10), "Reduce count"),
        (lambda fit: fit.integrate(0, np.inf), "high must be finite"),
        (lambda fit: fit.sample(X, 10**9), "size=1000000000 would hold"),
        (lambda fit: fit.interval(X, 0.9, "prediction", simultaneous=True), "simultaneous.*kind"),
    ],
)
def test_invalid_arguments(call, message):
    with pytest.raises((lissom.InputError, TypeError, AttributeError), match=message):
        call(lissom.local_regression(X, make_bump(4), span=0.3))


@pytest.mark.parametrize("module", [methods, result])
def test_docstring_examples(module):
    failed, attempted = doctest.testmod(module)
    assert attempted
    assert not failed


@pytest.mark.parametrize(("link", "rate"), [("log", 3), ("inverse", 0.1)])
def test_a_crossing_of_the_mean_is_found_at_any_magnitude(link, rate):
    x = np.linspace(0, 10, 60)
    y = np.random.default_rng(0).gamma(500, np.exp(rate * x) / 500)
    fit = lissom.basis_regression(x, y, lissom.BSplineBasis(df=6), family="gamma", link=link)
    found = fit.find_crossings(2, "up")
    assert_allclose([fit(found.x), found.y], [[2], [2]], rtol=1e-9)
    assert_allclose(found.x_se, fit.se(found.x) / fit(found.x, 1))
    assert not len(fit.find_crossings(-1))


def test_an_infinite_window_cannot_be_extrapolated():
    fit = lissom.smoothing_spline([0, 1, 2], [0, 1, 2], df=2)
    assert_allclose(fit.find_crossings(5, window=(0, 9), extrapolate="linear").x, [5])
    with pytest.raises(lissom.InputError, match="window must be finite"):
        fit.find_crossings(5, window=(0, np.inf), extrapolate="linear")
