import copy
import datetime
import json
import pickle
import subprocess
import sys
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lissom
from lissom._files.saved import FORMAT
from tests.files.fixtures import DATA, DIRECTORY, PICKLED, SAVED, X, get_outputs

RELEASED = sorted([*DIRECTORY.glob("format-*/*.lissom"), *DIRECTORY.glob("format-*/*.pickle")])


def save_and_load(saved, directory):
    saved.save(directory / "file")
    return lissom.load(str(directory / "file"))


@pytest.mark.parametrize("name", SAVED)
@pytest.mark.filterwarnings("ignore::lissom.FitWarning")
def test_saving_pickling_and_copying_preserve_the_outputs(name, tmp_path):
    saved, buffers = SAVED[name](), []
    pickled = pickle.dumps(saved, 5, buffer_callback=buffers.append)
    read_only = pickle.loads(pickled, buffers=[bytes(buffer.raw()) for buffer in buffers])
    for other in (
        save_and_load(saved, tmp_path),
        read_only,
        copy.copy(saved),
        copy.deepcopy(saved),
    ):
        assert type(other) is type(saved)
        assert repr(other) == repr(saved)
        assert_allclose(get_outputs(other), get_outputs(saved), rtol=1e-12, atol=1e-15)
        if hasattr(saved, "table"):
            assert other.table().equals(saved.table())
            assert other.summary() == saved.summary()


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: f"{path.parent.name}/{path.name}")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_files_of_released_formats_open(path):
    saved = lissom.load(path) if path.suffix == ".lissom" else pickle.loads(path.read_bytes())
    assert_allclose(
        get_outputs(saved), json.loads(path.with_suffix(".json").read_text()), atol=1e-8
    )
    if hasattr(saved, "summary"):
        assert saved.summary()
        assert len(saved.table())
        assert_allclose(get_outputs(pickle.loads(pickle.dumps(saved))), get_outputs(saved))


@pytest.mark.parametrize(
    "code",
    [
        "import lissom; print(lissom.load('basis-chosen.lissom'))",
        "import pickle; print(pickle.load(open('gam.pickle', 'rb')))",
    ],
)
@pytest.mark.slow
def test_loading_in_a_fresh_interpreter(code):
    assert b"Fit: " in subprocess.check_output(
        [sys.executable, "-c", code], cwd=DIRECTORY / "format-1"
    )


def test_every_kind_has_a_file_in_the_current_format():
    assert {path.stem for path in RELEASED} <= {*SAVED, *PICKLED}
    if not (directory := DIRECTORY / f"format-{FORMAT}").exists():
        pytest.skip(f"format {FORMAT} is not released: see tests/files/fixtures.py")
    assert {path.stem for path in directory.iterdir()} == {*SAVED, *PICKLED}


def test_failed_curves_and_single_curves_of_a_batch(tmp_path):
    y = np.array([DATA["y"], X * np.nan, X * np.inf])
    x = np.where(np.arange(36) < 30, [X, X, X], np.nan)
    for method in (lissom.smoothing_spline, lissom.local_regression):
        with pytest.warns(lissom.FitWarning):
            fit = method(x, y)
        for each in (fit, *fit):
            assert_array_equal(save_and_load(each, tmp_path).fitted, each.fitted)


@pytest.mark.parametrize(
    "keys",
    [
        [False, True],
        [2**70, 2**70 + 1],
        [(1, "a"), (1, "b")],
        [b"\x00", b"\xff"],
        [Decimal("1.5"), Decimal("2.5")],
        [uuid.UUID(int=1), uuid.UUID(int=2)],
        [datetime.date(2020, 1, 1), datetime.date(2020, 1, 2)],
        [datetime.time(1), datetime.time(2)],
        [datetime.timedelta(1), datetime.timedelta(2)],
        [datetime.timedelta(-1, 2, 3), datetime.timedelta(200_000)],
        [(1, pd.Timedelta(1)), (1, pd.Timedelta(2))],
        list(pd.date_range("2020", periods=2, tz="Asia/Tokyo")),
        list(pd.period_range("2020", periods=2, freq="Q")),
        list(pd.IntervalIndex.from_breaks([0, 1.5, np.inf])),
    ],
    ids=lambda keys: type(keys[0]).__name__,
)
def test_keys_of_any_common_type(keys, tmp_path):
    fit = lissom.smoothing_spline(X, DATA["y"], by=keys * 18)
    restored = save_and_load(fit, tmp_path)
    assert restored.groups.tolist() == fit.groups.tolist()
    assert restored[keys[1]].df == fit.df[1]


def test_a_function_basis_is_pickled_but_not_saved(tmp_path):
    fit = lissom.basis_regression(X, DATA["y"], lissom.FunctionBasis([np.sin]))
    for saved in (fit, fit.basis):
        with pytest.raises(TypeError, match="FunctionBasis cannot be saved"):
            saved.save(tmp_path / "file")
    assert not list(tmp_path.iterdir())
    assert pickle.loads(pickle.dumps(fit))(0.5) == fit(0.5)


def test_a_failed_write_keeps_the_old_file(tmp_path, monkeypatch):
    def raise_disk_full(*_, **__):
        raise OSError(28, "No space left on device")

    old = save_and_load(SAVED["ols"](), tmp_path)
    monkeypatch.setattr(np.lib.format, "write_array", raise_disk_full)
    with pytest.raises(OSError, match=r"No space.*file"):
        SAVED["spline"]().save(tmp_path / "file")
    assert [path.name for path in tmp_path.iterdir()] == ["file"]
    assert repr(lissom.load(tmp_path / "file")) == repr(old)
