"""Keys, levels and column names keep their type, value and order."""

import pickle
import uuid

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import lissom
from lissom import gam, smoothing_spline

X = np.linspace(0, 6, 31)
INTEGERS = [2**60 + offset for offset in range(3)]
UUIDS = [uuid.UUID(int=number) for number in (1, 2, 3)]
TEXTS = ["a", "b", "c"]
TIMES = list(pd.date_range("2024-01-01", periods=3, tz="Asia/Tokyo"))


def wrap_in_pandas(array):
    return pd.Series(pd.arrays.ArrowExtensionArray(array))


COLUMNS = {
    "list": (INTEGERS, list),
    "list with NaN": (INTEGERS, lambda keys: [np.nan, *keys[1:]]),
    "nullable": (INTEGERS, lambda keys: pd.Series(keys, dtype="Int64")),
    "categorical": (INTEGERS, lambda keys: pd.Series(keys, dtype="Int64").astype("category")),
    "arrow": (INTEGERS, pa.array),
    "dictionary": ([9, 10, 2**60 + 1], lambda keys: pa.array(keys).dictionary_encode()),
    "arrow in pandas": (INTEGERS, lambda keys: wrap_in_pandas(pa.array(keys).dictionary_encode())),
    "polars": (INTEGERS, pl.Series),
    "int128": ([2**70 + k for k in range(3)], lambda keys: pl.Series(keys, dtype=pl.Int128)),
    "view": (TEXTS, lambda keys: pa.array(keys, pa.string_view())),
    "view in pandas": (TEXTS, lambda keys: wrap_in_pandas(pa.array(keys, pa.string_view()))),
    "view dictionary": (
        TEXTS,
        lambda keys: pl.Series(keys, dtype=pl.Categorical).to_arrow(
            compat_level=pl.CompatLevel.newest()
        ),
    ),
    "uuid": (UUIDS, pd.Series),
    "arrow uuid": (UUIDS, lambda keys: pa.array([key and key.bytes for key in keys], pa.uuid())),
    "polars uuid": (UUIDS, lambda keys: pl.Series(keys, dtype=pl.Object)),
    "zone-aware": (TIMES, pd.Series),
    "zone-aware categorical": (TIMES, lambda keys: pd.Series(keys).astype("category")),
    "zone-aware arrow": (TIMES, pa.array),
}
Y = np.append(0, np.tile([30.0, 10, 20], 10))


@pytest.fixture(params=COLUMNS)
def keys_and_column(request):
    keys, make_column = COLUMNS[request.param]
    return keys, make_column([None, *[keys[2], keys[0], keys[1]] * 10])


def test_keys_beside_a_null(keys_and_column, tmp_path):
    keys, column = keys_and_column
    fit = smoothing_spline(X, Y, by=column)
    fit.save(tmp_path / "fit")
    for restored in (fit, lissom.load(tmp_path / "fit"), pickle.loads(pickle.dumps(fit))):
        assert restored.groups.tolist() == keys
        assert_allclose([restored[key](1) for key in keys], [10, 20, 30])
        assert restored.table()["group"].tolist() == keys
        table = restored.table(np.asarray(X), by=column)
        assert table["group"][1:4].tolist() == [keys[2], keys[0], keys[1]]
        assert_allclose(table["fit"], [np.nan, *Y[1:]])


@pytest.mark.parametrize("term", ["C(g)", "re(g)"])
def test_levels_beside_a_null(keys_and_column, term, tmp_path):
    keys, column = keys_and_column
    data = {"g": column, "y": Y + 0.01 * np.sin(9 * X)}
    gam(f"y ~ {term}", data).save(tmp_path / "fit")
    fit = lissom.load(tmp_path / "fit")
    assert list(fit.partial(term).x) == keys
    assert_allclose(fit.predict(data), [np.nan, *Y[1:]], atol=0.1)


@pytest.mark.parametrize("make_frame", [pl.DataFrame, pa.table])
def test_integer_keys_stay_integers_in_tables(make_frame):
    keys = [None, *INTEGERS * 10]
    data = make_frame({"x": X, "y": Y, "key": keys})
    table = smoothing_spline("x", "y", by="key", data=data).table(data=data)
    assert pl.DataFrame(table)["key"].to_list() == keys


@pytest.mark.parametrize("wrap", [pa.array, lambda c: wrap_in_pandas(pa.array(c)), pd.Series])
def test_declared_order_of_integer_levels(wrap):
    column = wrap(pd.Categorical([0, *[20, 3, 100] * 10], [20, 100, 3, 0], ordered=True))
    assert gam("y ~ g", {"g": column, "y": np.sin(X)}).names[1:] == ("g[100]", "g[3]", "g[0]")


@pytest.mark.parametrize(
    "names", [[1, 2, 3], [2, 0, 1], [0.5, 1.0, 2.0], TIMES, [("a", 1), ("a", 2), ("b", 1)]]
)
def test_columns_are_selected_by_name(names):
    fit = smoothing_spline(X, pd.DataFrame({name: 0 * X + k for k, name in enumerate(names)}))
    assert_allclose([fit[name](1) for name in names], [0, 1, 2], atol=1e-12)


def test_an_integer_is_a_position_only_beside_other_names():
    assert_allclose(smoothing_spline(X, pd.DataFrame({"a": X, "b": 2 * X}))[1](1), 2)
    with pytest.raises(KeyError, match="No column is called 0"):
        smoothing_spline(X, pd.DataFrame({1: X, 2: X}))[0]


def test_integer_column_names_in_data():
    data = pd.DataFrame({7: X, 8: 2 * X, 9: 3 * X, 5: X > 3})
    assert_allclose(smoothing_spline(7, [9, 8], data=data)[8](1), 2)
    fit = smoothing_spline(np.int64(7), 8, by=[5], data=data)
    assert_allclose(fit(data=data), 2 * X, atol=1e-9)
    assert fit.table(data=data).columns[:2].tolist() == [5, 7]


@pytest.mark.parametrize(
    "template", ["{} kg", "12:{:02}", "{}mg/L", "<{}", "2015Q{}", "Mar {}", "1h {}min"]
)
def test_many_quantities_are_not_a_factor(template):
    data = {"g": [template.format(k) for k in range(30)] * 2, "y": np.sin(np.arange(60))}
    with pytest.raises(ValueError, match=r"write C\(g\)"):
        gam("y ~ g", data)
    assert len(gam("y ~ C(g)", data).coef) == 30


@pytest.mark.parametrize(
    ("template", "count"), [("{} mg", 3), ("site {}", 30), ("P{:03}", 30), ("{}. HS Grad", 30)]
)
def test_labels_with_digits_are_a_factor(template, count):
    data = {"g": [template.format(k) for k in range(count)] * 2, "y": np.sin(np.arange(2 * count))}
    assert len(gam("y ~ g", data).coef) == count
