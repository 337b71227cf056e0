"""`gam(by=key)` against the fit of each group alone."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lissom
from lissom import FitWarning, InputError, Status, anova, gam
from tests.models.gam.batch.conftest import assert_entry_equals_fit

FORMULA = "y ~ lineage + s(t)"


@pytest.fixture
def data(cells, y):
    cells.loc[3, "t"] = np.nan
    return cells.assign(y=y[:, 2], w=1 + cells["z"])


@pytest.mark.parametrize(
    "convert", [lambda frame: frame, pl.from_pandas, pa.table, lambda frame: frame.to_dict("list")]
)
def test_each_group_gets_its_own_fit(data, convert):
    options = {"weights": "w", "offset": "log_size"}
    batch = gam(FORMULA, convert(data), by="batch", **options)
    assert batch.groups.tolist() == ["a", "b", "c"]
    for index, (key, rows) in enumerate(data.groupby("batch")):
        alone = gam(FORMULA, rows, **options)
        assert_entry_equals_fit(batch, index, alone)
        assert_allclose(batch[key].fitted, alone.fitted)
        assert_allclose(batch.fitted[rows.index], alone.fitted)
        assert_allclose(batch.residuals[rows.index], alone.residuals)
        assert_allclose(batch.se()[rows.index], alone.se())


def test_arrays_as_keys_weights_and_offset(data):
    arrays = {"weights": data["w"].to_numpy(), "offset": data["log_size"].tolist()}
    actual = gam(FORMULA, data, by=data["batch"].to_numpy(), **arrays)
    expected = gam(FORMULA, data, by="batch", weights="w", offset="log_size")
    assert_array_equal(actual.fitted, expected.fitted)


def test_a_trend_and_a_daily_cycle_for_each_device():
    rng, hours = np.random.default_rng(0), np.tile(np.arange(480), 2)
    device = np.repeat(["late", "early"], 480)
    days = hours / 24 + 300 * (device == "late")
    truth = np.sin(days / 5) + np.where(device == "late", 1, 2) * np.cos(2 * np.pi * days)
    data = {"days": days, "device": device, "y": truth + rng.normal(0, 0.2, 960)}
    batch = gam("y ~ s(days) + s(days, period=1)", data, by="device")
    assert abs(batch.fitted - truth).max() < 0.2


def test_correlated_errors_in_each_group(data):
    data = data.dropna().assign(step=np.arange(len(data) - 1))
    batch = gam(FORMULA, data, by="batch", correlation="ar1", time=data["step"])
    alone = gam(FORMULA, data[data["batch"] == "b"], correlation="ar1", time="step")
    assert_entry_equals_fit(batch, 1, alone)


def test_predictions_follow_the_key_columns(data):
    batch = gam("y ~ s(t)", data, by=["batch", "lineage"])
    new = {"t": [0.2, 0.5, 0.9], "batch": ["c", "d", "a"], "lineage": "left"}
    with pytest.warns(FitWarning, match=r"1 key\(s\) were not fitted"):
        predictions = batch.predict(new)
    everywhere = batch.predict({"t": new["t"]})
    assert_array_equal(predictions, [everywhere[0, 4], np.nan, everywhere[2, 0]])
    assert_array_equal(everywhere[:, 4], batch["c", "left"].predict({"t": new["t"]}))


def test_groups_that_cannot_be_fitted_get_a_status(data):
    data.loc[0, "batch"], data.loc[1, "batch"] = "single", None
    data.loc[data.index[data["batch"] == "b"][5], "y"] = np.inf
    data.loc[data["batch"] == "c", "y"] = 2.0
    with pytest.warns(FitWarning, match="3 of 4 groups are not OK.* For 'b': .*must be finite"):
        batch = gam(FORMULA, data, by="batch")
    assert batch.status.tolist() == [
        0,
        Status.NON_FINITE,
        Status.CONSTANT_RESPONSE,
        Status.TOO_FEW_POINTS,
    ]
    assert_entry_equals_fit(batch, 0, gam(FORMULA, data[data["batch"] == "a"]))
    assert np.isnan(batch.p_value["s(t)"][1:]).all()
    assert np.isnan(batch.fitted[:2]).all()


def test_a_mistake_in_the_formula_raises(data):
    with pytest.raises(InputError, match="no column 'x'"):
        gam("y ~ s(x)", data, by="batch")
    with pytest.raises(InputError, match="must hold numbers"):
        gam("y ~ log(lineage)", data, by="batch")


def test_a_group_may_lack_a_level(data):
    data = data.assign(
        site=np.where((data["batch"] == "a") & (data["z"] > 0.7), "x", data["lineage"])
    )
    batch = gam("y ~ site + s(t, by=site)", data, by="batch")
    assert np.isnan(batch.edf["s(t):site[x]"]).tolist() == [False, True, True]
    assert_entry_equals_fit(batch, 1, batch["b"])


def test_anova_and_saving(data):
    fits = [gam(formula, data, by="batch") for formula in ("y ~ s(t)", "y ~ s(t) + z + lineage")]
    assert_allclose(anova(fits).p_value[:, 2], anova([fit["c"] for fit in fits]).p_value)
    fits[1].save(file := io.BytesIO())
    loaded = lissom.load(io.BytesIO(file.getvalue()))
    pd.testing.assert_frame_equal(loaded.table(), fits[1].table(), check_exact=True)
    assert_array_equal(loaded.predict(data), fits[1].fitted)
