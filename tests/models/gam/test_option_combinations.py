"""Terms, families and error models in combination with the calls that follow a fit."""

import pickle
from itertools import pairwise

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from lissom import InputError, gam

GRID = np.linspace(0, 1, 60)


def make_data(row_count=240):
    rng = np.random.default_rng(0)
    x, z = rng.random((2, row_count))
    groups = {"g": rng.choice(["a", "b"], row_count), "site": np.arange(row_count) % 70}
    y = rng.normal(np.maximum(2 * x - 1, 0) + np.sin(5 * z), 0.5)
    return pd.DataFrame({"x": x, "z": z, "t": np.arange(row_count) / 50, "y": y, **groups})


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("s(z, k=6)", "s(z)"),
        ("re(site, by=x)", "re(site):x"),
        ("(1 | site)", "re(site)"),
        ("s(t, k=5)", "s(t)"),
        ("s(t, k=5, period=1)", "s(t,period=1)"),
    ],
)
def test_term_is_found_by_its_text_in_the_formula(text, label):
    formula = "y ~ s(z, k=6) + (1 | site) + re(site, by=x) + s(t, k=5) + s(t, k=5, period=1)"
    fit = gam(formula, make_data())
    assert fit.edf[text] == dict(fit.edf)[label]
    assert_array_equal(fit.partial(text).effect, fit.partial(label).effect)
    assert_array_equal(fit.predict(exclude=text), fit.predict(exclude=label))


def test_other_period_or_multiplier_is_not_found():
    fit = gam("y ~ s(t, k=5) + s(t, k=5, period=1) + re(site)", make_data())
    for text in ("s(t, period=7)", "re(site, by=x)", "s(t", "s(t) + re(site)", 3):
        assert text not in fit.edf
        with pytest.raises(InputError, match="no single term"):
            fit.partial(text)


def test_text_of_a_smooth_by_a_factor_matches_every_level():
    fit, text = gam("y ~ s(x, by=g, k=5)", make_data()), "s(x, by=g, k=5)"
    assert_array_equal(fit.predict(exclude=text), fit.predict(exclude=["s(x):g[a]", "s(x):g[b]"]))
    expected = fit.compare_levels("s(x)", "a", "b").effect
    assert_array_equal(fit.compare_levels(text, "a", "b").effect, expected)
    with pytest.raises(InputError, match=r"matches 2 terms.*s\(x\):g\[b\]"):
        fit.partial("s(x)")


@pytest.mark.parametrize(
    ("spelling", "expected"), [("s(x, k=-1)", "s(x)"), ("s(x, bs='TP')", "s(x, bs='tp')")]
)
def test_default_k_and_upper_case_basis_are_accepted(spelling, expected):
    first, second = (gam(f"y ~ {term}", make_data()).coef for term in (spelling, expected))
    assert_array_equal(first, second)


@pytest.mark.slow
@pytest.mark.parametrize("term", ["s(day, k=5)", "fs(day, g)", "te(day, x, k=3)"])
def test_date_tick_labels_do_not_overlap(term):
    data = make_data().assign(day=pd.date_range("2020-01-01", periods=240, freq="2D"))
    (ax,) = gam(f"y ~ {term}", data).plot()
    ax.figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in ax.get_xticklabels()]
    plt.close(ax.figure)
    assert len(boxes) > 2
    assert not any(left.overlaps(right) for left, right in pairwise(boxes))


def test_leverages_sum_to_df_when_rho_is_estimated():
    fit = gam("y ~ s(x, k=6) + s(z, k=6)", make_data(30), correlation="ar1", time="t")
    assert fit.leverage.sum() == pytest.approx(fit.df)


def test_coefficient_limit_names_the_correlation():
    data = make_data(12_000).assign(site=np.arange(12_000) // 2)
    with pytest.raises(InputError, match=r"limit is 5,000.*correlation='ar1'"):
        gam("y ~ re(site)", data, rho=0.5, series="site")


@pytest.mark.parametrize("family", ["gamma", "tweedie"])
def test_prediction_limits_are_ordered_with_one_residual_df(family):
    data = {"x": [0, 1, 2], "y": [1.0, 2.5, 2.9]}
    lower, upper = gam("y ~ x", data, family=family).interval(data, kind="prediction")
    assert ((lower < data["y"]) & (data["y"] < upper) & np.isfinite(upper)).all()


def test_simultaneous_interval_of_an_interpolating_fit_is_nan():
    fit = gam("y ~ x", {"x": [0, 1], "y": [1.0, 3.0]})
    assert np.isnan(fit.interval(simultaneous=True)).all()


@pytest.mark.slow
def test_pointwise_bands_cover_the_slope_and_difference_of_weak_curves():
    rng, coverages = np.random.default_rng(0), []
    for _ in range(40):
        x, group = rng.random(300), rng.choice(["a", "b"], 300)
        y = rng.normal(0.15 * np.sin(6 * x) * (group == "a"), 0.5)
        fit = gam("y ~ s(x, by=g, k=8)", {"x": x, "g": group, "y": y})
        bands = fit.partial("s(x):g[a]", GRID, nu=1), fit.compare_levels("s(x)", "a", "b", GRID)
        pairs = zip(bands, (0.9 * np.cos(6 * GRID), 0.15 * np.sin(6 * GRID)), strict=True)
        coverages.append([(band.lower <= true) & (true <= band.upper) for band, true in pairs])
    assert np.mean(coverages, axis=(0, 2)).min() > 0.88


def test_edf_pickled_by_version_0_1_0_is_loaded():
    state = (
        b"ccopy_reg\n_reconstructor\n(clissom._models.gam.result\n_ByTerm\nc__builtin__\ndict\n"
        b"(dVte(x,z)\nF6.5\nstR."
    )
    assert pickle.loads(state)["te(x, z)"] == 6.5
