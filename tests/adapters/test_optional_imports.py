import importlib
import sys

import pytest

import lissom


@pytest.mark.parametrize("extra", ["sklearn", "xarray", "seaborn"])
def test_a_missing_extra_is_named(extra, monkeypatch):
    for module in (extra, f"{extra}.objects"):
        monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.delitem(sys.modules, f"lissom.{extra}", raising=False)
    with pytest.raises(ModuleNotFoundError, match=rf"lissom\[{extra}\]"):
        importlib.import_module(f"lissom.{extra}")


def test_plots_name_their_extra(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "matplotlib.pyplot", None)
        with pytest.raises(ModuleNotFoundError, match=r"lissom\[plot\]"):
            lissom.ridge([1, 2, 3, 4], [1, 3, 2, 5]).plot()
